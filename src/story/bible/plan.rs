//! The bible with the director's list of what is still to do.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Act, Beat, BeatId, Bible, is_dead};
use crate::story::world::spelled;
use crate::story::{Change, Direction, Kind, Manner, Shift, Story, Tier, Turn, prose};

spelled! {
    /// The most urgent first. The sketch is the arc's first draft, which is used before any critic has seen it.
    Task { Sketch "sketch", Heed "direction", Arc "arc", Characters "characters", Places "places", Beats "beats", Revise "revision" }
}

const BUILD: [Task; 4] = [Task::Arc, Task::Characters, Task::Places, Task::Beats];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    pub bible: Bible,
    pub due: BTreeSet<Task>,
    /// The next task sees this many steps of the story. Were it to see each new turn, it would begin again at each.
    pub basis: usize,
    pub review: Review,
    /// The beats ahead allow for this many steps, or are being revised to.
    checked: usize,
    /// Whether `tell` has made its second draft.
    pub is_polished: bool,
    /// How many of the course's sequels, directions and bibles it has taken in.
    sequels: usize,
    directions: usize,
    bibles: usize,
    last_turn: Option<usize>,
}

/// A revision that is under way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// How play left the plan.
    pub causes: Vec<String>,
    /// The index of the next window's first beat.
    pub from: usize,
}

impl Plan {
    /// Takes in what `story` has done since the last task. It needs no model.
    pub fn notice(&mut self, story: &Story) {
        let (course, before) = (story.record().course(), self.due.clone());
        let is_longer =
            std::mem::replace(&mut self.last_turn, course.last_turn) != course.last_turn;
        let needs_beats = story
            .turns_left()
            .is_none_or(|left| is_longer && left > Act::ALL.len());
        let is_reopened = is_longer && story.last_turn().is_some_and(Turn::is_epilogue);
        let is_spent = needs_beats
            && (is_reopened || self.due.is_empty() && self.bible.divide(story).1.is_empty());
        if course.sequels.len() != self.sequels
            || is_spent
            || self.due.is_empty() && self.bible.arc.is_empty()
        {
            *self = Self {
                due: [Task::Sketch].into_iter().chain(BUILD).collect(),
                basis: story.steps().len(),
                sequels: course.sequels.len(),
                directions: course.directions.len(),
                bibles: self.bibles,
                last_turn: self.last_turn,
                ..Self::default()
            };
        }
        if let Some(bible) = course
            .bibles
            .last()
            .filter(|_| course.bibles.len() != self.bibles)
        {
            let lacks = [
                false,
                bible.characters.is_empty(),
                bible.places.is_empty(),
                bible.beats.iter().all(|beat| {
                    beat.place.is_empty()
                        && (bible.places.is_empty()
                            || bible.arc.get(&beat.act) == Some(&beat.pressure))
                }),
            ];
            self.due = BUILD
                .into_iter()
                .zip(lacks)
                .filter_map(|(task, lacks)| lacks.then_some(task))
                .collect();
            self.bible = self.bible.succeeded_by((**bible).clone(), story);
            (self.bibles, self.basis, self.checked) = (
                course.bibles.len(),
                story.steps().len(),
                story.steps().len(),
            );
        }
        if course.directions.len() > self.directions {
            self.due.insert(Task::Heed);
        }
        if self.due.iter().all(|task| *task == Task::Revise) {
            self.review_if_left(story);
        }
        if self.due != before {
            self.basis = story.steps().len();
        }
    }

    /// Nothing is planned for an epilogue.
    pub fn next_task(&self, story: &Story) -> Option<Task> {
        self.due.first().copied().filter(|_| {
            story.last_turn().is_none() || story.turns_left().is_none_or(|left| left > 1)
        })
    }

    /// The story as the next task sees it.
    pub fn story_seen(&self, story: &Story) -> Story {
        story.first_steps(self.basis.min(story.steps().len()))
    }

    pub fn next_direction<'a>(&self, story: &'a Story) -> Option<&'a Direction> {
        story.record().course().directions.get(self.directions)
    }

    /// The next direction is about `tier`, so that and all below it are due again.
    pub fn heed(&mut self, tier: Tier, story: &Story) {
        self.directions = self.directions.saturating_add(1);
        self.due.extend(&BUILD[tier as usize..]);
        if self.next_direction(story).is_none() {
            self.due.remove(&Task::Heed);
        }
        self.basis = story.steps().len();
    }

    /// Takes the bible that `task` has written. A revision goes on from the beat at `next_window`.
    pub fn finish(
        &mut self,
        task: Task,
        mut bible: Bible,
        next_window: Option<usize>,
        story: &Story,
    ) {
        // An act that began while the task was under way isn't begun again.
        let reached = self.bible.divide(story).0.last().map(|beat| beat.act);
        bible.beats.retain(|beat| {
            Some(beat.act) != reached
                || beat.id != BeatId::default()
                || beat.act == Act::Rising && !beat.place.is_empty()
        });
        self.bible = self.bible.succeeded_by(bible, story);
        self.due.remove(&task);
        if task == Task::Beats {
            self.due.remove(&Task::Revise);
            self.checked = self.basis;
        }
        if let Some(from) = next_window {
            self.review.from = from;
            self.due.insert(Task::Revise);
        }
        if task != Task::Sketch {
            self.basis = story.steps().len();
        }
        // Beats that are planned before the story begins have no play to correct them, so they are all gone over once.
        if task == Task::Beats && story.last_turn().is_none() {
            self.review = Review::default();
            self.due.insert(Task::Revise);
        }
    }

    /// A revision that is under way begins again.
    fn review_if_left(&mut self, story: &Story) {
        let causes = self.departures(story);
        if !causes.is_empty() {
            (self.review, self.basis, self.checked) = (
                Review { causes, from: 0 },
                story.steps().len(),
                story.steps().len(),
            );
            self.due.insert(Task::Revise);
        }
    }

    /// The ways in which play has left the plan.
    fn departures(&self, story: &Story) -> Vec<String> {
        let (record, (past, ahead)) = (story.record(), self.bible.divide(story));
        let steps = story.steps().get(self.checked..).unwrap_or_default();
        let fresh: Vec<_> = steps.iter().filter_map(|step| step.turn()).collect();
        if ahead.is_empty() {
            return Vec::new();
        }
        let has_death = steps
            .iter()
            .flat_map(|step| step.changes())
            .any(|change| matches!(change, Change::World(Shift::Life { .. })));
        let dead: BTreeSet<_> = ahead
            .iter()
            .flat_map(|beat| &beat.cast)
            .filter(|name| has_death && is_dead(name, record))
            .collect();
        let mut causes: Vec<_> = dead
            .into_iter()
            .map(|name| format!("{name} is dead."))
            .collect();
        let authored = fresh
            .iter()
            .rfind(|turn| turn.action.manner == Manner::Story);
        causes.extend(authored.map(|turn| format!("This has happened: {}", turn.action.text)));
        let places: Vec<_> = story
            .turns()
            .rev()
            .take(2)
            .map(|turn| turn.shot.place)
            .collect();
        if let ([here, before], false) = (&places[..], fresh.is_empty()) {
            let is_here = |beat: &Beat| {
                record
                    .find(Kind::Place, &beat.place)
                    .is_some_and(|place| place.id == *here)
            };
            if here != before && !past.last().into_iter().chain(ahead.first()).any(is_here) {
                causes.push(format!(
                    "The hero has gone to {} instead.",
                    record.name(*here)
                ));
            }
        }
        causes.extend(missed(&fresh).map(|pressure| format!("This never happened: {pressure}")));
        causes
    }
}

/// The pressure of the latest beat, if its first two turns have told under a quarter of its words.
fn missed<'a>(turns: &[&'a Turn]) -> Option<&'a String> {
    let [.., first, second] = turns else {
        return None;
    };
    let pressure = first.briefing.lead.as_ref()?.pressures.first()?;
    let (wanted, told) = (
        prose::stems(pressure),
        prose::stems(&format!("{} {}", first.narration(), second.narration())),
    );
    (4 * wanted.iter().filter(|stem| told.contains(stem)).count() < wanted.len())
        .then_some(pressure)
}
