//! Finds the facts and old moments that bear on an action: by words, and by meaning.
//!
//! The index follows the story's path, so what is undone is forgotten.

mod meanings;
mod memo;
mod triggers;
mod words;

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::story::{Action, EntryId, Manner, Step, StepId, Story};
use meanings::Meanings;
pub use meanings::Store;
pub use memo::{Memo, Source};
pub use triggers::Triggers;
use words::Words;

/// Memos that are compared word against word: the closest as wholes, and as many best matches by words.
const SHORTLIST: usize = 150;
/// A memo's score is its likeness to the action, plus these at most.
const WORDS_WEIGHT: f32 = 0.02;
const FACT_BONUS: f32 = 0.08;
const SCENE_BONUS: f32 = 0.02;
/// Recalling costs the player a wait, so what scores lower, or this far under the best, is left out.
const LOWEST_SCORE: f32 = 0.52;
const WIDEST_GAP: f32 = 0.2;
const MOST_FOUND: usize = 24;

pub struct Memory {
    memos: Vec<Memo>,
    steps: Vec<(StepId, Tally)>,
    words: Words,
    meanings: Option<Meanings>,
    /// The name that `meanings` reads as "I".
    player: Option<String>,
}

/// Up to the end of a step.
#[derive(Clone, Copy, Default)]
struct Tally {
    memos: usize,
    turns: usize,
    facts: usize,
}

impl Memory {
    /// Without an embedder's folder, it finds by words alone.
    pub fn new(embedder: Option<&Path>) -> Result<Self> {
        Ok(Self {
            memos: Vec::new(),
            steps: Vec::new(),
            words: Words::new()?,
            meanings: embedder.map(Meanings::load).transpose()?,
            player: None,
        })
    }

    /// Call it before following another campaign's story.
    pub fn clear(&mut self) -> Result<()> {
        self.keep(0)
    }

    /// Takes in the steps that are new. `watch` may stop it between two sentences, and what is done stays done.
    pub fn follow(
        &mut self,
        story: &Story,
        store: &dyn Store,
        watch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let shared = self
            .steps
            .iter()
            .zip(story.steps())
            .take_while(|((id, ..), step)| *id == step.id())
            .count();
        let player = story
            .record()
            .get(EntryId::PLAYER)
            .map(|entry| entry.name.clone());
        let shared = if player == self.player { shared } else { 0 };
        self.keep(shared)?;
        self.player = player;
        story.steps()[shared..]
            .iter()
            .try_for_each(|step| self.take_in(step, story, store, watch))
    }

    /// What bears on `action` in the present scene, the best first.
    pub fn recall(&self, action: &Action, story: &Story) -> Result<Vec<&Memo>> {
        let last = story
            .last_turn()
            .filter(|_| action.manner == Manner::Continue);
        let query = last.map_or(action.text.as_str(), |turn| {
            turn.fact().unwrap_or(turn.narration())
        });
        let here = story.record().world().here();
        self.search(query, |memo| {
            let fact = if matches!(memo.source, Source::Fact(_)) {
                FACT_BONUS
            } else {
                0.0
            };
            Some(
                fact + if memo.place.is_some() && memo.place == here {
                    SCENE_BONUS
                } else {
                    0.0
                },
            )
        })
    }

    /// The index of the fact that `query` most likely means.
    pub fn find_fact(&self, query: &str) -> Result<Option<usize>> {
        let found = self.search(query, |memo| memo.fact().map(|_| 0.0))?;
        Ok(found.first().and_then(|memo| memo.fact()))
    }

    /// `bonus` leaves a memo out by giving `None`.
    fn search(&self, query: &str, bonus: impl Fn(&Memo) -> Option<f32>) -> Result<Vec<&Memo>> {
        let by_words = self.words.search(query, SHORTLIST)?;
        // Of a sentence said many times, only the latest takes a place.
        let mut said = HashSet::new();
        let mut allowed: Vec<_> = self
            .memos
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, memo)| said.insert((&memo.text, memo.fact().is_some())))
            .filter_map(|(index, memo)| Some((index, bonus(memo)?)))
            .collect();
        let mut found: Vec<_> = match &self.meanings {
            Some(meanings) => {
                let query = meanings.query(query)?;
                allowed.sort_by_cached_key(|(index, bonus)| {
                    (-1e6 * (meanings.rough_likeness(&query, *index) + bonus)) as i32
                });
                let shortlist = allowed
                    .into_iter()
                    .enumerate()
                    .filter(|(rank, (index, _))| *rank < SHORTLIST || by_words.contains_key(index));
                let score = |index, bonus: f32| {
                    bonus
                        + meanings.likeness(&query, index)
                        + WORDS_WEIGHT * by_words.get(&index).unwrap_or(&0.0)
                };
                shortlist
                    .map(|(_, (index, bonus))| (&self.memos[index], score(index, bonus)))
                    .filter(|(_, score)| *score >= LOWEST_SCORE)
                    .collect()
            }
            None => allowed
                .into_iter()
                .filter_map(|(index, bonus)| {
                    Some((&self.memos[index], bonus + by_words.get(&index)?))
                })
                .collect(),
        };
        found.sort_by(|a, b| b.1.total_cmp(&a.1));
        // Facts are set against facts, or an action that echoes the last turn would hide them all.
        let floor = |memo: &Memo| {
            let mut rivals = found
                .iter()
                .filter(|(rival, _)| memo.fact().is_none() || rival.fact().is_some());
            rivals.next().map_or(0.0, |(_, best)| best - WIDEST_GAP)
        };
        Ok(found
            .iter()
            .filter(|(memo, score)| *score >= floor(memo))
            .take(MOST_FOUND)
            .map(|(memo, _)| *memo)
            .collect())
    }

    fn take_in(
        &mut self,
        step: &Step,
        story: &Story,
        store: &dyn Store,
        watch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        let before = self.tally();
        let turns = before.turns + usize::from(step.turn().is_some());
        let memos = Memo::of_step(step, turns, before.facts, story.record());
        if let Some(meanings) = &mut self.meanings {
            let texts: Vec<_> = memos
                .iter()
                .map(|memo| memo.in_first_person(self.player.as_deref()))
                .collect();
            meanings.add(step.id(), &texts, store, watch)?;
        }
        self.words.add(self.memos.len(), &memos)?;
        let facts = before.facts + memos.iter().filter_map(Memo::fact).count();
        self.memos.extend(memos);
        self.steps.push((
            step.id(),
            Tally {
                memos: self.memos.len(),
                turns,
                facts,
            },
        ));
        Ok(())
    }

    fn tally(&self) -> Tally {
        self.steps
            .last()
            .map(|(_, tally)| *tally)
            .unwrap_or_default()
    }

    fn keep(&mut self, steps: usize) -> Result<()> {
        self.steps.truncate(steps);
        let memos = self.tally().memos;
        self.memos.truncate(memos);
        self.meanings
            .iter_mut()
            .for_each(|meanings| meanings.truncate(memos));
        self.words.truncate(memos)
    }
}
