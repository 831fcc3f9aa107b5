//! What the player has asked of the story as a whole: its length, their directions, and their own bible.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bible::Bible;
use super::world::spelled;
use super::{NONE, Refusal};

const MOST_TURNS: usize = 1000;
/// The latest directions are in every prompt, so they are few and short.
const MOST_STANDING: usize = 5;
const LONGEST_DIRECTION: usize = 300;
/// The last turns of a story open no new hooks.
const CLOSING_TURNS: usize = 3;

/// In turns, the epilogue included. The default is endless.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Length(pub Option<usize>);

impl Length {
    pub const NAMED: [(&str, Self); 3] = [
        ("endless", Self(None)),
        ("one-shot", Self(Some(12))),
        ("chapter", Self(Some(36))),
    ];
}

impl FromStr for Length {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let named = Self::NAMED
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text));
        let turns = text
            .parse()
            .ok()
            .filter(|turns| (1..=MOST_TURNS).contains(turns));
        named
            .map(|(_, length)| length)
            .or(turns.map(|turns| Self(Some(turns))))
            .ok_or_else(|| {
                Refusal(format!(
                    "a length is one-shot, chapter, endless, or from 1 to {MOST_TURNS} turns"
                ))
            })
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = Self::NAMED.into_iter().find(|(_, length)| length == self);
        match (name, self.0) {
            (Some((name, _)), None) => f.write_str(name),
            (Some((name, _)), Some(turns)) => write!(f, "{name}, {turns} turns"),
            (None, turns) => write!(f, "{} turns", turns.unwrap_or_default()),
        }
    }
}

spelled! {
    /// What a direction is about. Each lies downstream of those before it.
    Tier { Arc "arc", Characters "characters", Places "places", Beats "beats", Telling "telling" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Direction {
    pub text: String,
    /// `None` leaves it to the director.
    pub tier: Option<Tier>,
}

impl FromStr for Direction {
    type Err = Refusal;

    /// Plain words, which may follow a tier and a colon.
    fn from_str(text: &str) -> Result<Self, Refusal> {
        let labelled = text
            .split_once(':')
            .and_then(|(label, rest)| Some((Some(Tier::parse(label)?), rest.trim())));
        let (tier, text) = labelled.unwrap_or((
            text.eq_ignore_ascii_case(NONE).then_some(Tier::Telling),
            text,
        ));
        if !(1..=LONGEST_DIRECTION).contains(&text.chars().count()) {
            return Err(Refusal(format!(
                "a direction has from 1 to {LONGEST_DIRECTION} characters"
            )));
        }
        Ok(Self {
            text: text.to_owned(),
            tier,
        })
    }
}

impl Direction {
    pub fn lifts_the_others(&self) -> bool {
        self.text.eq_ignore_ascii_case(NONE)
    }

    /// As the narrator reads it.
    pub fn line(&self) -> String {
        if self.lifts_the_others() {
            "My earlier directions no longer hold.".to_owned()
        } else {
            format!("DIRECTION: {}", self.text)
        }
    }
}

/// A change of the course.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Plot {
    /// From this turn on.
    Lasts(Length),
    Direction(Direction),
    /// A new story in the same world, with its premise, and as long as the last.
    Sequel(String),
    Bible(Box<Bible>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Course {
    /// The turns of the stories before this one.
    earlier_turns: usize,
    pub last_turn: Option<usize>,
    /// The premise of each.
    pub sequels: Vec<String>,
    pub directions: Vec<Direction>,
    /// The bibles that the player has loaded.
    pub bibles: Vec<Arc<Bible>>,
}

impl Course {
    /// After `turn`. `None` for an endless story.
    pub fn turns_left(&self, turn: usize) -> Option<usize> {
        Some(self.last_turn?.saturating_sub(turn))
    }

    pub fn is_closing(&self, turn: usize) -> bool {
        self.turns_left(turn)
            .is_some_and(|left| left < CLOSING_TURNS)
    }

    /// Those that still hold, oldest first.
    pub fn standing(&self) -> &[Direction] {
        let recent = &self.directions[self.directions.len().saturating_sub(MOST_STANDING)..];
        recent
            .rsplit(Direction::lifts_the_others)
            .next()
            .unwrap_or_default()
    }

    pub(super) fn apply(&mut self, plot: &Plot, turn: usize) {
        match plot {
            Plot::Lasts(length) => {
                self.last_turn = length.0.map(|turns| turn.saturating_add(turns))
            }
            Plot::Direction(direction) => self.directions.push(direction.clone()),
            Plot::Sequel(premise) => {
                self.sequels.push(premise.clone());
                self.last_turn = Some(2 * turn - std::mem::replace(&mut self.earlier_turns, turn));
            }
            Plot::Bible(bible) => self.bibles.push(Arc::new((**bible).clone())),
        }
    }
}
