//! A recorded campaign, and the calls that a planner would have written for it.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::story::sound::Sound;
use crate::story::{
    Action, Calls, EntryId, Kind, MOST_IN_SHOT, Manner, NONE, Record, Ruling, Trait, prose,
};

#[derive(Deserialize)]
pub struct Recorded {
    pub premise: String,
    style: String,
    player: String,
    /// A name, and a phrase for each trait.
    characters: Vec<Map<String, Value>>,
    places: Vec<Place>,
    pub turns: Vec<RecordedTurn>,
}

#[derive(Deserialize)]
struct Place {
    name: String,
    look: String,
}

#[derive(Deserialize)]
pub struct RecordedTurn {
    action: String,
    pub narration: String,
    pub picture: String,
    place: String,
    present: Vec<String>,
    /// In plain words.
    changes: Vec<String>,
}

impl Recorded {
    /// The first `turns` turns, going round again as often as it takes.
    pub fn replay(&self, turns: usize, sounds: &[Sound]) -> Result<Vec<(Action, Calls)>> {
        ensure!(!self.turns.is_empty(), "it has no turns");
        let mut record = Record::default();
        let call = |(index, turn): (usize, &RecordedTurn)| {
            let mut calls = self
                .calls(turn, &record)
                .with_context(|| format!("in turn {}", index + 1))?;
            let choices = Ruling::of(&calls, &record)?
                .0
                .record
                .sound_choices(sounds, &calls.text);
            let likeliest = choices
                .iter()
                .map(|(layer, names)| format!("{}: {}", layer.word(), names[0]));
            calls.sound = likeliest.collect::<Vec<_>>().join("; ");
            record = Ruling::of(&calls, &record)?.0.record;
            Ok((Action::new(Manner::Do, &prose::typed(&turn.action)?), calls))
        };
        self.turns
            .iter()
            .cycle()
            .take(turns)
            .enumerate()
            .map(call)
            .collect()
    }

    fn calls(&self, turn: &RecordedTurn, record: &Record) -> Result<Calls> {
        let (mut ruling, mut calls) = (Ruling::new(record), Calls::default());
        let mut meet = |kind, name: &str| {
            let mention = match (ruling.record.find(kind, name), kind) {
                (Some(_), _) => name.to_owned(),
                (None, Kind::Character) => format!("{name} ({})", self.look(name)?),
                (None, _) => format!("{name} ({})", self.site(name)?),
            };
            anyhow::Ok((ruling.meet(kind, &mention)?, mention))
        };
        if record.is_blank() {
            (calls.style, calls.player) =
                (plain(&self.style), meet(Kind::Character, &self.player)?.1);
        }
        let cast = turn
            .present
            .iter()
            .take(MOST_IN_SHOT)
            .map(|name| meet(Kind::Character, name));
        let (shown, mentions): (Vec<_>, Vec<_>) = cast.collect::<Result<_>>()?;
        let (place, mention) = meet(Kind::Place, &turn.place)?;
        ruling.enter(place, &shown);

        // The first change is the turn's fact. Each other one becomes a hook or a wish, whichever the rules take.
        let text = prose::one_line(&turn.narration);
        let mut told = turn.changes.iter().map(|change| plain(change));
        let fact = told.next().unwrap_or(NONE.to_owned());
        let mut changes = Vec::from_iter(record.is_blank().then(|| "time (now: night)".to_owned()));
        let others: Vec<_> = shown
            .iter()
            .filter(|id| **id != EntryId::PLAYER)
            .map(|id| {
                (
                    record.get(*id).is_none(),
                    ruling.record.name(*id).to_owned(),
                )
            })
            .collect();
        for (_, name) in others.iter().filter(|(is_new, _)| *is_new) {
            let wish = told.next().unwrap_or("to be left alone".to_owned());
            changes.extend([
                format!("{name} (stance: wary)"),
                format!("{name} (wants: {wish})"),
            ]);
        }
        changes
            .iter()
            .for_each(|change| _ = ruling.propose(change, &text));
        for change in told.take(2) {
            let wishes = others
                .iter()
                .map(|(_, name)| format!("{name} (wants: {change})"));
            let mut forms = [format!("hook (opens: {change})")]
                .into_iter()
                .chain(wishes);
            changes.extend(forms.find(|form| ruling.propose(form, &text)));
        }
        Ok(Calls {
            text,
            action: plain(&turn.picture),
            characters: listed(&mentions),
            place: mention,
            change: listed(&changes),
            fact,
            ..calls
        })
    }

    /// With the words that the grammar would have made the planner write.
    fn look(&self, name: &str) -> Result<String> {
        let character = self
            .characters
            .iter()
            .find(|character| character.get("name").is_some_and(|theirs| theirs == name));
        let phrase = |part: Trait| {
            let phrase = character.and_then(|character| character.get(part.name())?.as_str());
            let phrase = plain(phrase.with_context(|| format!("{name} has no {}", part.name()))?)
                .replace(',', "");
            let (before, after) = match part {
                Trait::Build => ("", " build"),
                Trait::Mark => ("with ", ""),
                Trait::Dress => ("wearing ", ""),
                Trait::Prop => ("holding ", ""),
                _ => ("", ""),
            };
            Ok(format!(
                "{}: {before}{}{after}",
                part.name(),
                phrase.trim_start_matches(before).trim_end_matches(after)
            ))
        };
        Ok(Trait::OF_CHARACTER
            .into_iter()
            .map(phrase)
            .collect::<Result<Vec<_>>>()?
            .join(", "))
    }

    /// The last things to see double as its objects.
    fn site(&self, name: &str) -> Result<String> {
        let place = self.places.iter().find(|place| place.name == name);
        let look = plain(
            &place
                .with_context(|| format!("{name} isn't among the places"))?
                .look,
        );
        let objects: Vec<_> = look.rsplit(", ").take(2).collect();
        Ok(format!(
            "{look}; is: inside room; within: Old Town; objects: {}",
            objects.join(", ")
        ))
    }
}

/// Without the marks that give an argument its structure.
fn plain(text: &str) -> String {
    prose::one_line(&text.replace([';', ':', '(', ')', '"'], ""))
}

fn listed(items: &[String]) -> String {
    if items.is_empty() {
        NONE.to_owned()
    } else {
        items.join("; ")
    }
}
