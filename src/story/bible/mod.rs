//! The story bible: what the director has planned. Nothing in it has happened until a turn tells it.

mod checks;
mod pacing;
mod plan;

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::world::spelled;
use super::{Kind, Level, Look, NONE, Record, Story, Trait, names};
pub use checks::{is_name, weaknesses};
pub use pacing::Lead;
pub use plan::{Plan, Review, Task};

spelled! {
    Act { Exposition "exposition", Rising "rising action", Climax "climax", Falling "falling action", Resolution "resolution" }
}

/// It is also the form of the player's file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bible {
    pub title: String,
    pub a_plot: String,
    pub b_plot: String,
    pub arc: BTreeMap<Act, String>,
    /// The player's character is the first.
    pub characters: Vec<Role>,
    pub places: Vec<Location>,
    /// In order: those that are past, and then those ahead.
    pub beats: Vec<Beat>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    pub name: String,
    pub personality: String,
    pub belief: String,
    pub motive: String,
    pub speech: String,
    /// No prompt holds it but that of the beat which reveals it.
    pub secret: String,
    /// A descriptor, which becomes their pin.
    pub look: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub name: String,
    pub level: Level,
    pub inside: bool,
    #[serde(default)]
    pub within: String,
    pub look: String,
    /// Between commas.
    pub objects: String,
}

/// Turns name their beats by this. A beat that has none yet has the default.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct BeatId(pub u32);

/// One with no place is a sketch, which stands for its whole act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Beat {
    #[serde(default)]
    pub id: BeatId,
    pub act: Act,
    #[serde(default)]
    pub place: String,
    /// Besides the player's character.
    #[serde(default)]
    pub cast: Vec<String>,
    pub pressure: String,
    #[serde(default)]
    pub feeling: String,
    /// Whose secret comes out.
    #[serde(default)]
    pub reveals: String,
}

impl Beat {
    pub fn sketch(act: Act, pressure: &str) -> Self {
        Self {
            id: BeatId::default(),
            act,
            place: String::new(),
            cast: Vec::new(),
            pressure: pressure.to_owned(),
            feeling: String::new(),
            reveals: String::new(),
        }
    }

    pub fn line(&self) -> String {
        let place = [&self.place]
            .into_iter()
            .filter(|place| !place.is_empty())
            .map(|place| format!("at {place}"));
        let cast = (!self.cast.is_empty()).then(|| format!("with {}", self.cast.join(" and ")));
        let staging: Vec<_> = [self.act.word().to_owned()]
            .into_iter()
            .chain(place)
            .chain(cast)
            .collect();
        format!("({}) {}", staging.join(", "), self.pressure)
    }
}

impl Bible {
    pub fn role(&self, name: &str) -> Option<&Role> {
        names::only_match(name, &self.characters, |role| &role.name)
    }

    pub fn location(&self, name: &str) -> Option<&Location> {
        names::only_match(name, &self.places, |place| &place.name)
    }

    /// The descriptor that pins a planned newcomer, as a call writes it.
    pub fn descriptor(&self, kind: Kind, name: &str) -> Option<String> {
        if kind == Kind::Character {
            let look = Look::parse(kind, checks::plain(&self.role(name)?.look)?)?;
            let labelled = |(part, phrase): (Trait, &str)| format!("{}: {phrase}", part.name());
            return Some(look.traits().map(labelled).collect::<Vec<_>>().join(", "));
        }
        let place = self.location(name)?;
        Some(format!(
            "{}; is: {} {}; within: {}; objects: {}",
            checks::plain(&place.look)?,
            if place.inside { "inside" } else { "outside" },
            place.level.word(),
            checks::plain(&place.within).unwrap_or(NONE),
            checks::plain(&place.objects)?,
        ))
    }

    /// The beats that `story` has begun or passed over, and those ahead.
    pub fn divide(&self, story: &Story) -> (&[Beat], &[Beat]) {
        let begun: HashSet<_> = begun(story).collect();
        let last = self.beats.iter().rposition(|beat| begun.contains(&beat.id));
        self.beats.split_at(last.map_or(0, |index| index + 1))
    }

    /// The acts that still need a beat. An opening scene that was told with no plan is the exposition.
    pub fn acts_ahead(&self, story: &Story) -> &'static [Act] {
        let first = match self.divide(story).0.last() {
            Some(beat) => beat.act as usize + 1,
            None => usize::from(story.last_turn().is_some()),
        };
        &Act::ALL[first..]
    }

    /// `new`, but with every beat that is past as it was. `new` may have been written some turns ago.
    pub fn succeeded_by(&self, mut new: Self, story: &Story) -> Self {
        let past = self.divide(story).0;
        let reached = past.last().map(|beat| beat.act);
        let highest = begun(story)
            .chain(self.beats.iter().map(|beat| beat.id))
            .max();
        let (mut next, mut taken) = (highest.unwrap_or_default(), HashSet::new());
        new.beats
            .retain(|beat| Some(beat.act) >= reached && !past.iter().any(|old| old.id == beat.id));
        for beat in &mut new.beats {
            if !self.beats.iter().any(|old| old.id == beat.id) || !taken.insert(beat.id) {
                next.0 = next.0.saturating_add(1);
                beat.id = next;
            }
        }
        new.beats.splice(..0, past.iter().cloned());
        new
    }
}

fn begun(story: &Story) -> impl Iterator<Item = BeatId> {
    let leads = story.turns().filter_map(|turn| turn.briefing.lead.as_ref());
    leads.flat_map(|lead| lead.beats.iter().copied())
}

pub fn is_dead(name: &str, record: &Record) -> bool {
    record
        .find(Kind::Character, name)
        .is_some_and(|entry| record.world().is_dead(entry.id))
}
