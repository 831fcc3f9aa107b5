//! The past as the planner has it: an append-only list of tokens.
//!
//! Steps are only ever added or taken off the end. A list that fills gives way to its successor:
//! a recap and the latest steps, which a second planner has been reading in idle time.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::script::Script;
use super::{Listener, Progress};
use crate::infer::planner::{Planner, Snapshots, Token};
use crate::story::{Step, StepId, Story};

/// Tokens left free for the next turn. A longer turn makes its own room, while the player waits.
const TURN_ROOM: usize = 900;
/// Bounds the work of a rebuild, however long the campaign.
const MOST_REREAD_STEPS: usize = 40;

/// Gives the tokens that stand in for a story, in about this many at most.
pub type Recap<'a> = dyn FnMut(&Story, usize) -> Result<Vec<Token>> + 'a;

#[derive(Clone)]
pub struct Context {
    tokens: Vec<Token>,
    /// The length of the system prompt, which no rebuild touches.
    head: usize,
    capacity: usize,
    /// Where each step ends in `tokens`. The first may be a recap, under the last step that it covers.
    ends: Vec<(StepId, usize)>,
}

/// What follows the system prompt, as it is kept beside the planner's state.
#[derive(Serialize, Deserialize)]
struct Kept {
    /// Each step's id, digest and tokens.
    steps: Vec<(StepId, u64, Vec<i32>)>,
}

impl Context {
    pub fn new(planner: &Planner, script: &Script) -> Result<Self> {
        let tokens = planner.vocabulary().encode(&script.frame.head)?;
        let (head, capacity) = (tokens.len(), planner.capacity());
        ensure!(
            head + 2 * TURN_ROOM <= capacity,
            "the system prompt takes {head} of the planner's {capacity} tokens, which leaves no room to play; raise planner.context, and a server's -c"
        );
        Ok(Self {
            tokens,
            head,
            capacity,
            ends: Vec::new(),
        })
    }

    pub fn tokens(&self) -> &[Token] {
        &self.tokens
    }

    /// Without the system prompt.
    pub fn past(&self) -> &[Token] {
        &self.tokens[self.head..]
    }

    pub fn is_full(&self) -> bool {
        self.past().len() > self.room()
    }

    /// For another campaign, whose steps have the same ids.
    pub fn clear(&mut self) {
        self.tokens.truncate(self.head);
        self.ends.clear();
    }

    pub fn push(&mut self, id: StepId, tokens: &[Token]) {
        self.tokens.extend(tokens);
        self.ends.push((id, self.tokens.len()));
    }

    /// Makes the context end where `story` does, keeping all that they share. If that is nothing
    /// recent, it is left empty, and the answer is no.
    pub fn follow(&mut self, story: &Story, script: &Script, planner: &Planner) -> Result<bool> {
        let mut recent = story
            .steps()
            .iter()
            .enumerate()
            .rev()
            .take(MOST_REREAD_STEPS);
        let shared = recent.find_map(|(index, step)| {
            Some((
                index,
                self.ends.iter().position(|(id, _)| *id == step.id())?,
            ))
        });
        let Some((index, kept)) = shared else {
            self.clear();
            return Ok(false);
        };
        self.ends.truncate(kept + 1);
        self.tokens.truncate(self.ends[kept].1);
        for (id, tokens) in encode_steps(story, index + 1, script, planner)? {
            self.push(id, &tokens);
        }
        Ok(true)
    }

    /// What will replace this context, once it is three quarters full. Later steps only add to
    /// its end, so it can be read a little at a time.
    pub fn successor(&self, story: &Story, recap: &mut Recap) -> Result<Option<Self>> {
        let share = self.room() / 8;
        let Some((_, due)) = self
            .ends
            .iter()
            .find(|(_, end)| end - self.head > 6 * share)
        else {
            return Ok(None);
        };
        let cut = self.ends.partition_point(|(_, end)| end + share < *due);
        let last_dropped = self.ends[cut].0;
        let then = story.first_steps(
            story
                .steps()
                .partition_point(|step| step.id() <= last_dropped),
        );
        let mut successor = self.clone();
        successor.clear();
        successor.push(last_dropped, &recap(&then, share)?);
        self.steps()
            .skip(cut + 1)
            .for_each(|(id, tokens)| successor.push(id, tokens));
        Ok(Some(successor))
    }

    /// Starts again from the system prompt, at half the room that a turn of `in_flight` tokens leaves.
    pub fn rebuild(
        &mut self,
        story: &Story,
        script: &Script,
        planner: &Planner,
        in_flight: usize,
        recap: &mut Recap,
    ) -> Result<()> {
        let steps = story.steps();
        let room = self.room().saturating_sub(in_flight) / 2;
        let recap_room = room / 3;
        let mut kept = encode_steps(
            story,
            steps.len().saturating_sub(MOST_REREAD_STEPS),
            script,
            planner,
        )?;
        let length = |kept: &[(StepId, Vec<Token>)]| {
            kept.iter().map(|(_, tokens)| tokens.len()).sum::<usize>()
        };
        if kept.len() < steps.len() || length(&kept) > room {
            while length(&kept) > room - recap_room {
                kept.remove(0);
            }
        }
        if let dropped @ [.., last] = &steps[..steps.len() - kept.len()] {
            kept.insert(
                0,
                (
                    last.id(),
                    recap(&story.first_steps(dropped.len()), recap_room)?,
                ),
            );
        }
        self.clear();
        kept.into_iter()
            .for_each(|(id, tokens)| self.push(id, &tokens));
        Ok(())
    }

    /// Has the planner read it all and then `preamble`, with a bookmark after the system prompt and after each step.
    ///
    /// Batches never span two steps. Rounding depends on where batches fall, so otherwise the story
    /// would depend on how far reading had come when the next command arrived.
    pub fn read(
        &self,
        preamble: &[Token],
        planner: &mut Planner,
        snapshots: &Snapshots,
        listener: &mut Listener,
    ) -> Result<()> {
        let head = &self.tokens[..self.head];
        let all = [&self.tokens, preamble].concat();
        // Nothing is kept of another preamble, or this one's batches would depend on it.
        let is_on_course = planner.shared_length(&all) == planner.tokens().len().min(all.len());
        if planner.keep_shared(if is_on_course { &all } else { &self.tokens })? < self.head {
            snapshots.recover(planner, ids(head), |()| Some(()));
        }
        let known = planner.tokens().len();
        if planner.is_remote() {
            return planner.read(&all, &mut |done, total| {
                listener(Progress::Reading { done, total })
            });
        }
        let stops = [self.head]
            .into_iter()
            .chain(self.ends.iter().map(|(_, end)| *end));
        for stop in
            stops.filter(|stop| *stop > known || *stop == known && known == self.tokens.len())
        {
            planner.read(&self.tokens[..stop], &mut |done, unread| {
                listener(Progress::Reading {
                    done: stop - unread + done - known,
                    total: self.tokens.len() - known,
                })
            })?;
            planner.bookmark();
            if stop == self.head && stop > known {
                // A full disk only means reading it again next time.
                _ = snapshots.keep(planner, ids(head), ());
            }
        }
        planner.read(&all, &mut |_, _| listener(Progress::Writing))
    }

    /// Keeps this context and the planner's state for the next time that `story` is opened.
    pub fn put_away(&self, story: &Story, planner: &Planner, snapshots: &Snapshots) -> Result<()> {
        let step = |(id, tokens)| Some((id, digest(story.step(id)?), ids(tokens)));
        let steps: Vec<_> = self.steps().map_while(step).collect();
        if steps.is_empty() || planner.tokens().is_empty() {
            return Ok(());
        }
        snapshots.keep(planner, self.key(story), Kept { steps })
    }

    /// Takes up what was put away, as far as `story` still has the same steps.
    pub fn take_out(&mut self, story: &Story, planner: &mut Planner, snapshots: &Snapshots) {
        self.clear();
        let steps = snapshots.recover(planner, self.key(story), |kept: Kept| {
            let unchanged = |(id, then, _): &(StepId, u64, _)| {
                story.step(*id).is_some_and(|step| digest(step) == *then)
            };
            Some(
                kept.steps
                    .into_iter()
                    .take_while(unchanged)
                    .collect::<Vec<_>>(),
            )
            .filter(|steps| !steps.is_empty())
        });
        for (id, _, tokens) in steps.into_iter().flatten() {
            self.push(id, &tokens.into_iter().map(Token).collect::<Vec<_>>());
        }
    }

    fn key(&self, story: &Story) -> impl Hash + use<> {
        (
            ids(&self.tokens[..self.head]),
            story.seed,
            story.premise.clone(),
        )
    }

    fn room(&self) -> usize {
        self.capacity - self.head - TURN_ROOM
    }

    fn steps(&self) -> impl Iterator<Item = (StepId, &[Token])> {
        let starts = [self.head]
            .into_iter()
            .chain(self.ends.iter().map(|(_, end)| *end));
        starts
            .zip(&self.ends)
            .map(|(start, (id, end))| (*id, &self.tokens[start..*end]))
    }
}

fn ids(tokens: &[Token]) -> Vec<i32> {
    tokens.iter().map(|token| token.0).collect()
}

/// Tells a step from one of the same id in a copy of the campaign.
fn digest(step: &Step) -> u64 {
    let mut hasher = DefaultHasher::new();
    format!(
        "{:?}",
        (
            step.changes(),
            step.turn().map(|turn| (&turn.action, &turn.calls))
        )
    )
    .hash(&mut hasher);
    hasher.finish()
}

/// The steps from index `first` on.
fn encode_steps(
    story: &Story,
    first: usize,
    script: &Script,
    planner: &Planner,
) -> Result<Vec<(StepId, Vec<Token>)>> {
    if first == story.steps().len() {
        return Ok(Vec::new());
    }
    let mut before = story.first_steps(first);
    let encode = |step: &std::sync::Arc<Step>| {
        let text = script.past_step(step, &before)?;
        before.push(step.clone());
        Ok((step.id(), planner.vocabulary().encode(&text)?))
    };
    story.steps()[first..].iter().map(encode).collect()
}
