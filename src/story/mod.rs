//! The story as plain data: steps, the changes they make, and the record those add up to.

pub mod bible;
mod casting;
mod course;
pub mod described;
pub mod dialogue;
pub mod dice;
mod edits;
mod evidence;
pub mod guards;
mod look;
pub mod lore;
mod names;
mod proposals;
pub mod prose;
mod record;
mod retouch;
mod rules;
pub mod sound;
mod standing;
mod step;
mod tree;
mod world;

use std::sync::Arc;

pub use casting::Part;
pub use course::{Course, Direction, Length, Plot, Tier};
pub use edits::Correction;
pub use look::{Look, Trait};
pub use names::calling_words;
pub use proposals::{Aspect, HOOK, Offer, TIME, Values};
pub use record::{Change, Entry, EntryId, Kind, Record};
pub use rules::{Calls, MOST_IN_SHOT, NONE, Objection, Ruling, Shot};
pub use standing::Pressure;
pub use step::{Action, Briefing, Edit, Manner, Redraw, Step, StepId, Trace, Turn};
pub use tree::{Node, Tree};
pub use world::{Fact, Hook, Hour, Level, Person, Shift, Site, Stance, Thing, World};

/// Each run of this many turns is a chapter.
pub const CHAPTER_TURNS: usize = 10;

/// A request that can't be met, with what the player can do about it. Nothing has gone wrong.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl From<&str> for Refusal {
    fn from(why: &str) -> Self {
        Self(why.to_owned())
    }
}

/// One path through a campaign's tree of steps.
///
/// The record is always what the changes of `steps` add up to. A copy shares its steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Story {
    pub premise: String,
    pub seed: u64,
    steps: Vec<Arc<Step>>,
    record: Record,
}

impl Story {
    pub fn new(premise: String, seed: u64) -> Self {
        Self {
            premise,
            seed,
            steps: Vec::new(),
            record: Record::default(),
        }
    }

    pub fn steps(&self) -> &[Arc<Step>] {
        &self.steps
    }

    pub fn step(&self, id: StepId) -> Option<&Step> {
        let index = self
            .steps
            .binary_search_by_key(&id, |step| step.id())
            .ok()?;
        Some(&self.steps[index])
    }

    pub fn turns(&self) -> impl DoubleEndedIterator<Item = &Turn> {
        self.steps.iter().filter_map(|step| step.turn())
    }

    pub fn last_turn(&self) -> Option<&Turn> {
        self.turns().next_back()
    }

    /// The turns of each whole chapter.
    pub fn chapters(&self) -> Vec<Vec<&Turn>> {
        let turns: Vec<_> = self.turns().collect();
        turns
            .as_chunks::<CHAPTER_TURNS>()
            .0
            .iter()
            .map(Vec::from)
            .collect()
    }

    /// The epilogue included. `None` for an endless story.
    pub fn turns_left(&self) -> Option<usize> {
        self.record.course().turns_left(self.record.world().turn())
    }

    pub fn head(&self) -> Option<StepId> {
        self.steps.last().map(|step| step.id())
    }

    pub fn record(&self) -> &Record {
        &self.record
    }

    pub fn push(&mut self, step: impl Into<Arc<Step>>) {
        let step = step.into();
        self.record.apply(step.changes());
        self.steps.push(step);
    }

    /// The story as it stood after its first `count` steps.
    pub fn first_steps(&self, count: usize) -> Self {
        let mut earlier = Self::new(self.premise.clone(), self.seed);
        self.steps[..count]
            .iter()
            .for_each(|step| earlier.push(step.clone()));
        earlier
    }

    /// The story before its last turn, and the player's changes since that turn.
    pub fn before_last_turn(&self) -> (Self, Vec<Change>) {
        let last = self
            .steps
            .iter()
            .rposition(|step| step.turn().is_some())
            .unwrap_or(self.steps.len());
        let since = self
            .steps
            .iter()
            .skip(last + 1)
            .flat_map(|step| step.changes())
            .cloned();
        (self.first_steps(last), since.collect())
    }

    /// A turn with the edits that follow it, any of which may hold its picture.
    pub fn scene(&self, turn: StepId) -> Vec<StepId> {
        let later = self.steps[self.steps.partition_point(|step| step.id() <= turn)..].iter();
        [turn]
            .into_iter()
            .chain(
                later
                    .take_while(|step| step.turn().is_none())
                    .map(|step| step.id()),
            )
            .collect()
    }

    /// Visits each step with the number of turns so far, and the record as that step left it.
    pub fn replay(&self, mut visit: impl FnMut(usize, &Step, &Record)) {
        let (mut turns, mut record) = (0, Record::default());
        for step in &self.steps {
            record.apply(step.changes());
            turns += usize::from(step.turn().is_some());
            visit(turns, step, &record);
        }
    }
}
