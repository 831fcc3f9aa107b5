//! The guided picture call: the shot, newcomers' pins, what has changed in the world, and its sounds.

use anyhow::Result;

use super::field::{Field, one_of};
use super::form::{EDIT, PAINT};
use super::stale::Stale;
use super::writer::{Mark, Writer};
use crate::story::bible::is_name;
use crate::story::guards::{Guard, is_vague};
use crate::story::{
    Aspect, EntryId, Kind, Level, MOST_IN_SHOT, NONE, Offer, Ruling, TIME, Trait, Values,
};

/// Every rule of `grammars/picture.gbnf` that a field may be under.
pub const RULES: &str = "style | player | action | name | cast | age | build | skin | hair | eyes | mark | dress | prop | scenery | objects | wants | gets | opens | fact";
/// How planners go from one name to the next. The engine always writes the first.
const SEPARATORS: [&str; 3] = [";", ",", " and"];
/// Of the planner's own choosing, and one fewer where the engine has asked for some. A small planner takes all it is given.
const MOST_CHANGES: usize = 2;

/// Rules on each part as it is written, so that the next is offered only what then exists.
pub struct PictureCall<'w, 'a, 'l> {
    writer: &'w mut Writer<'a, 'l>,
    narration: &'w str,
    ruling: Ruling,
    stale: Stale,
}

impl<'w, 'a, 'l> PictureCall<'w, 'a, 'l> {
    pub fn new(writer: &'w mut Writer<'a, 'l>, narration: &'w str, stale: Stale) -> Self {
        Self {
            ruling: Ruling::new(writer.story.record()),
            writer,
            narration,
            stale,
        }
    }

    pub fn write(mut self) -> Result<()> {
        let (script, story) = (self.writer.script, self.writer.story);
        let (edit, fresh) = (
            script.form.open_call(EDIT, "detail"),
            script.form.open_call(PAINT, "action"),
        );
        let shown = match story
            .last_turn()
            .filter(|_| story.allows_retouch(self.narration))
        {
            Some(last)
                if self
                    .writer
                    .prefers(&edit, &fresh, script.settings.bias.edit_image)? =>
            {
                self.writer.force(&edit);
                self.field("action", &[])?;
                self.ruling.enter(last.shot.place, &last.shot.characters);
                last.shot.characters.clone()
            }
            _ => self.shot()?,
        };
        self.upkeep(&shown)
    }

    /// Gives those who are in it.
    fn shot(&mut self) -> Result<Vec<EntryId>> {
        let form = self.writer.script.form;
        if self.ruling.record.is_blank() {
            self.writer.force(&form.open_call(PAINT, "style"));
            match self.ruling.record.style() {
                "" => _ = self.field("style", &[])?,
                chosen => self.writer.force(&self.writer.script.spell(chosen)),
            }
            self.writer.force(&form.next_argument("player"));
            let hero = self.writer.bible.characters.first().filter(|hero| {
                is_name(&hero.name, &[])
                    && self
                        .ruling
                        .record
                        .find(Kind::Character, &hero.name)
                        .is_none()
            });
            let name = match hero.filter(|_| !self.writer.is_replaying()) {
                Some(hero) => {
                    self.writer.force(&self.writer.script.spell(&hero.name));
                    hero.name.clone()
                }
                None => self.field("player", &[" (", ","])?,
            };
            self.meet(Kind::Character, &name)?;
            self.writer.force(&form.next_argument("action"));
        } else {
            self.writer.force(&form.open_call(PAINT, "action"));
        }
        self.field("action", &[])?;
        self.writer.force(&form.next_argument("characters"));
        let shown = self.characters()?;
        self.writer.force(&form.next_argument("place"));
        let name = self.field("name", &[" (", ","])?;
        let place = self.meet(Kind::Place, &name)?;
        self.ruling.enter(place, &shown);
        Ok(shown)
    }

    fn upkeep(&mut self, shown: &[EntryId]) -> Result<()> {
        let form = self.writer.script.form;
        self.writer.force(&form.next_argument("change"));
        let written = self.writer.trace.written_tokens;
        self.changes(shown)?;
        self.writer.force(&form.next_argument("fact"));
        let start = self.writer.hold()?;
        let fact = self.field("fact", &[])?;
        if !self.ruling.establish(&fact, self.narration) && fact != NONE {
            self.withdraw(&start, NONE);
        }
        let trace = &mut self.writer.trace;
        trace.upkeep_tokens += trace.written_tokens - written;
        self.sounds()
    }

    fn sounds(&mut self) -> Result<()> {
        let choices = self
            .ruling
            .record
            .sound_choices(self.writer.sounds, self.narration);
        for (index, (layer, names)) in choices.into_iter().enumerate() {
            let before = if index == 0 {
                self.writer.script.form.next_argument("sound")
            } else {
                "; ".to_owned()
            };
            self.writer.force(&format!("{before}{}: ", layer.word()));
            self.choose(&names)?;
        }
        Ok(())
    }

    /// Takes what the rules refused out of the turn, or the planner would go on as if it were true.
    fn withdraw(&mut self, start: &Mark, instead: &str) {
        if !self.writer.is_replaying() {
            self.writer.go_back(start);
            self.writer.force(instead);
        }
    }

    fn characters(&mut self) -> Result<Vec<EntryId>> {
        let mut shown = Vec::new();
        loop {
            let name = self.field(
                if shown.is_empty() { "cast" } else { "name" },
                &[&SEPARATORS[..], &[" ("]].concat(),
            )?;
            if name.eq_ignore_ascii_case(NONE) {
                return Ok(shown);
            }
            let id = self.meet(Kind::Character, &name)?;
            if shown.contains(&id) {
                return Ok(shown);
            }
            shown.push(id);
            if shown.len() == MOST_IN_SHOT || !self.goes_on()? {
                return Ok(shown);
            }
            self.writer.force("; ");
        }
    }

    /// Follows a name that is new with its descriptor, the bible's if it has one. A known one gets none, whatever the planner meant.
    fn meet(&mut self, kind: Kind, name: &str) -> Result<EntryId> {
        let start = self.writer.mark();
        if self.ruling.known(kind, name).is_none() {
            self.writer.force(" (");
            match self
                .writer
                .bible
                .descriptor(kind, name)
                .filter(|_| !self.writer.is_replaying())
            {
                Some(planned) => self.writer.force(&self.writer.script.spell(&planned)),
                None if kind == Kind::Character => self.look()?,
                None => self.site()?,
            }
            self.writer.force(")");
        }
        Ok(self
            .ruling
            .meet(kind, &format!("{name}{}", self.writer.text_since(&start)))?)
    }

    /// Without the labels, a small planner loses count and puts hair where skin goes.
    fn look(&mut self) -> Result<()> {
        for (index, part) in Trait::OF_CHARACTER.into_iter().enumerate() {
            self.writer.force(&format!(
                "{}{}: ",
                if index == 0 { "" } else { ", " },
                part.name()
            ));
            self.phrase(part)?;
        }
        Ok(())
    }

    fn site(&mut self) -> Result<()> {
        self.field("scenery", &[";", ")"])?;
        self.writer.force("; is: ");
        self.choose(&["inside", "outside"])?;
        self.writer.force(" ");
        self.choose(&Level::WORDS[..Level::World as usize])?;
        self.writer.force("; within: ");
        self.field("name", &[";", ",", ")"])?;
        self.writer.force("; objects: ");
        self.field("objects", &[";", ")"]).map(drop)
    }

    /// A trait's phrase, drawn again with another first word while it is vague.
    fn phrase(&mut self, part: Trait) -> Result<()> {
        if part == Trait::Age || !self.writer.is_on(Guard::Vague) {
            return self.field(part.name(), &[",", ")"]).map(drop);
        }
        let start = self.writer.hold()?;
        for redraws in 0.. {
            let phrase = self.field(part.name(), &[",", ")"])?;
            if !is_vague(part, &phrase) || !self.writer.may_redraw(redraws) {
                break;
            }
            self.stale.avoid_opening(part, &phrase);
            self.writer.send_back(Guard::Vague, &phrase, &start);
        }
        Ok(())
    }

    /// First what the world can't do without, then the planner's own proposals until one is refused.
    fn changes(&mut self, shown: &[EntryId]) -> Result<()> {
        let (before, record) = (self.writer.story.record(), &self.ruling.record);
        // An imported character has a pin before they first appear.
        let is_unmet = |id| {
            before.world().people().get(id).is_none_or(|person| {
                person.alive && person.place.is_none() && person.wants.is_none()
            })
        };
        let newcomers = shown
            .iter()
            .filter(|id| **id != EntryId::PLAYER && is_unmet(*id));
        let time = record
            .world()
            .hour()
            .is_none()
            .then(|| (TIME.to_owned(), Aspect::Now));
        let due = newcomers.flat_map(|id| {
            [Aspect::Stance, Aspect::Wants].map(|aspect| (record.name(*id).to_owned(), aspect))
        });
        let due: Vec<_> = time.into_iter().chain(due).collect();
        for (index, (subject, aspect)) in due.iter().enumerate() {
            let mut offers = self.ruling.offers(self.narration);
            offers.retain(|offer| offer.subject == *subject);
            offers
                .iter_mut()
                .for_each(|offer| offer.aspects.retain(|(word, _)| *word == aspect.word()));
            self.writer.force(if index == 0 { "" } else { "; " });
            self.change(&offers, false)?;
        }
        for index in due.len()..due.len() + MOST_CHANGES - usize::from(!due.is_empty()) {
            if index > 0 && !self.goes_on()? {
                break;
            }
            let start = self.writer.hold()?;
            self.writer.force(if index == 0 { "" } else { "; " });
            if !self.change(&self.ruling.offers(self.narration), index == 0)? {
                if self.writer.text_since(&start) != NONE {
                    self.withdraw(&start, if index == 0 { NONE } else { "" });
                }
                break;
            }
        }
        Ok(())
    }

    /// Writes one of `offers`, and says whether it holds.
    fn change(&mut self, offers: &[Offer], may_be_none: bool) -> Result<bool> {
        let offers: Vec<_> = offers
            .iter()
            .filter(|offer| !offer.aspects.is_empty())
            .collect();
        let subjects = offers
            .iter()
            .map(|offer| offer.subject.as_str())
            .chain((may_be_none || offers.is_empty()).then_some(NONE));
        let Some(offer) = offers.get(self.choose(&subjects.collect::<Vec<_>>())?) else {
            return Ok(false);
        };
        let start = self.writer.mark();
        self.writer.force(" (");
        let (aspect, values) = &offer.aspects[self.choose(
            &offer
                .aspects
                .iter()
                .map(|(aspect, _)| *aspect)
                .collect::<Vec<_>>(),
        )?];
        self.writer.force(": ");
        let part = Trait::OF_CHARACTER
            .into_iter()
            .find(|part| part.name() == *aspect);
        match values {
            Values::OneOf(values) => {
                _ = self.choose(&values.iter().map(String::as_str).collect::<Vec<_>>())?
            }
            Values::Free => {
                let phrase = self.field(aspect, &[if part.is_some() { "," } else { ";" }, ")"])?;
                if part.is_some_and(|part| is_vague(part, &phrase))
                    && self.writer.is_on(Guard::Vague)
                {
                    return Ok(false);
                }
            }
        }
        self.writer.force(")");
        Ok(self.ruling.propose(
            &format!("{}{}", offer.subject, self.writer.text_since(&start)),
            self.narration,
        ))
    }

    /// Writes one of `options`, and gives its index. The engine finishes it once it is the only one left.
    fn choose(&mut self, options: &[&str]) -> Result<usize> {
        let script = self.writer.script;
        let spelled: Vec<_> = options.iter().map(|option| script.spell(option)).collect();
        let begun = |text: &str| {
            spelled
                .iter()
                .filter(|option| option.starts_with(text))
                .count()
        };
        let (body, closers) = (one_of(&spelled), [" (", ")", ";", script.form.value_end()]);
        let written = match spelled.len() {
            1 => String::new(),
            _ => {
                Field::bookkeeping(&script.templates.picture_grammar, &body, &closers)
                    .write_until(self.writer, &|text| begun(text) == 1)?
                    .0
            }
        };
        let whole = spelled.iter().position(|option| *option == written);
        let index = whole
            .or_else(|| {
                spelled
                    .iter()
                    .position(|option| option.starts_with(&written))
            })
            .unwrap_or_default();
        self.writer
            .force(spelled[index].strip_prefix(&written).unwrap_or_default());
        Ok(index)
    }

    /// Whether the planner wants another item in a list.
    fn goes_on(&mut self) -> Result<bool> {
        Ok(self
            .field_and_closer("", &SEPARATORS)?
            .1
            .is_some_and(|closer| SEPARATORS.contains(&closer)))
    }

    fn field(&mut self, body: &str, closers: &[&'static str]) -> Result<String> {
        Ok(self.field_and_closer(body, closers)?.0)
    }

    /// The planner may also close any field by ending the whole argument.
    fn field_and_closer(
        &mut self,
        body: &str,
        closers: &[&'static str],
    ) -> Result<(String, Option<&'static str>)> {
        let script = self.writer.script;
        let closers = [closers, &[script.form.value_end()]].concat();
        Field::bookkeeping(&script.templates.picture_grammar, body, &closers)
            .avoiding(&self.stale.in_field(body))
            .write_until(self.writer, &|_| false)
    }
}
