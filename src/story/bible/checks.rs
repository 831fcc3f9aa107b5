//! What code can check of a bible, whoever wrote it.

use super::{Act, Bible};
use crate::story::rules::{LONGEST_DESCRIPTOR, LONGEST_NAME};
use crate::story::{Kind, NONE, Story, names, prose};

/// All the characters and places go into the director's prompts.
const MOST_ENTRIES: usize = 20;
const MOST_BEATS: usize = 200;

impl Bible {
    /// What makes it unsound for the rest of `story`. A section may be missing altogether.
    pub fn flaws(&self, story: &Story) -> Vec<String> {
        if self.characters.len().max(self.places.len()) > MOST_ENTRIES
            || self.beats.len() > MOST_BEATS
        {
            return vec![format!(
                "it is over the limit of {MOST_ENTRIES} characters, {MOST_ENTRIES} places or {MOST_BEATS} beats"
            )];
        }
        let mut flaws = Flaws::default();
        let acts = Act::ALL
            .iter()
            .map(|act| (act.word(), self.arc.get(act).map_or("", String::as_str)));
        flaws.fields(
            "the arc",
            [
                ("title", &*self.title),
                ("a_plot", &self.a_plot),
                ("b_plot", &self.b_plot),
            ]
            .into_iter()
            .chain(acts),
        );
        flaws.names(self.characters.iter().map(|role| &role.name));
        flaws.names(self.places.iter().map(|place| &place.name));
        self.check_entries(&mut flaws, story);
        self.check_beats(&mut flaws, story);
        flaws.0
    }

    fn check_entries(&self, flaws: &mut Flaws, story: &Story) {
        for role in &self.characters {
            let secret = (!role.secret.is_empty()).then_some(("secret", &*role.secret));
            let fields = [
                ("personality", &*role.personality),
                ("belief", &role.belief),
                ("motive", &role.motive),
                ("speech", &role.speech),
                ("look", &role.look),
            ];
            flaws.fields(&role.name, fields.into_iter().chain(secret));
            let has_look = story.record().find(Kind::Character, &role.name).is_some()
                || self.descriptor(Kind::Character, &role.name).is_some();
            flaws.unless(has_look, || format!("the look of {} must be eight phrases between commas, the first like \"30-year-old woman\"", role.name));
        }
        for place in &self.places {
            flaws.fields(
                &place.name,
                [("look", &*place.look), ("objects", &place.objects)],
            );
            flaws.unless(self.descriptor(Kind::Place, &place.name).is_some(), || {
                format!(
                    "{} can't have brackets, colons or semicolons in its look or objects",
                    place.name
                )
            });
            let is_enclosed = self
                .location(&place.within)
                .is_some_and(|outer| outer.level > place.level);
            flaws.unless(place.within.is_empty() || is_enclosed, || {
                format!(
                    "{} is within {}, which is no larger place of the bible",
                    place.name, place.within
                )
            });
        }
    }

    fn check_beats(&self, flaws: &mut Flaws, story: &Story) {
        let (record, (past, ahead)) = (story.record(), self.divide(story));
        for (number, beat) in (past.len() + 1..).zip(ahead) {
            let (name, is_sketch) = (format!("beat {number}"), beat.place.is_empty());
            let feeling =
                (!is_sketch || !beat.feeling.is_empty()).then_some(("feeling", &*beat.feeling));
            flaws.fields(
                &name,
                [("pressure", &*beat.pressure)].into_iter().chain(feeling),
            );
            let is_known = is_sketch
                || self.location(&beat.place).is_some()
                || record.find(Kind::Place, &beat.place).is_some();
            flaws.unless(is_known, || {
                format!("{name} is at {}, which is no known place", beat.place)
            });
            for who in &beat.cast {
                flaws.unless(
                    self.role(who).is_some() || record.find(Kind::Character, who).is_some(),
                    || format!("{name} has {who}, who is no known character"),
                );
            }
            let has_secret = self
                .role(&beat.reveals)
                .is_some_and(|role| !role.secret.is_empty());
            flaws.unless(beat.reveals.is_empty() || has_secret, || {
                format!("{name} reveals {}, who has no secret", beat.reveals)
            });
        }
        flaws.unless(ahead.is_sorted_by_key(|beat| beat.act), || {
            "the beats are not in the order of their acts".to_owned()
        });
        for act in self.acts_ahead(story) {
            flaws.unless(
                self.beats.is_empty() || ahead.iter().any(|beat| beat.act == *act),
                || format!("the {} has no beat", act.word()),
            );
        }
    }
}

#[derive(Default)]
struct Flaws(Vec<String>);

impl Flaws {
    fn unless(&mut self, holds: bool, flaw: impl FnOnce() -> String) {
        self.0.extend((!holds).then(flaw));
    }

    fn fields<'a>(&mut self, owner: &str, fields: impl IntoIterator<Item = (&'a str, &'a str)>) {
        for (field, text) in fields {
            self.unless(!text.trim().is_empty(), || {
                format!("{owner} has no {field}")
            });
            self.unless(text.chars().count() <= LONGEST_DESCRIPTOR, || {
                format!("the {field} of {owner} is over {LONGEST_DESCRIPTOR} characters")
            });
        }
    }

    fn names<'a>(&mut self, all: impl Iterator<Item = &'a String>) {
        let mut taken = Vec::new();
        for name in all {
            self.unless(is_name(name, &taken), || {
                format!("\"{name}\" is used twice, or is not a name in words alone")
            });
            taken.push(name.clone());
        }
    }
}

/// Whether a call could write `name`, and mean by it none of `taken`.
pub fn is_name(name: &str, taken: &[String]) -> bool {
    let key = names::key(name);
    plain(name).is_some()
        && !name.contains(',')
        && name.chars().count() <= LONGEST_NAME
        && !key.is_empty()
        && key != [NONE]
        && !taken.iter().any(|other| names::key(other) == key)
}

/// Text with none of the marks that give a call's argument its structure.
pub(super) fn plain(text: &str) -> Option<&str> {
    let is_mark = |c| "()[]<>;:\"\\".contains(c) || prose::is_hidden(c);
    Some(text.trim()).filter(|text| {
        !text.is_empty() && !text.contains(is_mark) && text.chars().count() <= LONGEST_DESCRIPTOR
    })
}

/// What is poor in a draft's sentences, though not unsound.
pub fn weaknesses(sentences: &[String]) -> Vec<String> {
    let stems: Vec<_> = sentences
        .iter()
        .map(|sentence| prose::stems(sentence))
        .collect();
    let weakness = |(index, sentence): (usize, &String)| {
        let is_cut = prose::words(sentence).last().is_some_and(|word| {
            [
                "a", "an", "the", "and", "but", "or", "of", "their", "that", "as",
            ]
            .contains(&&*word)
        });
        let echoes = |earlier: &Vec<String>| {
            4 * stems[index]
                .iter()
                .filter(|stem| earlier.contains(stem))
                .count()
                > 3 * stems[index].len()
        };
        if is_cut {
            Some("a sentence ran too long; keep each one short".to_owned())
        } else {
            stems[..index]
                .iter()
                .any(echoes)
                .then(|| "two sentences said the same thing; make each one new".to_owned())
        }
    };
    sentences.iter().enumerate().filter_map(weakness).collect()
}
