//! When the director works, and where its plan is kept: with the step at which it was made, so that undoing rewinds it too.

use std::collections::HashSet;

use anyhow::Result;

use super::play::Play;
use super::{Event, Stage};
use crate::campaign::{MediaKind, Shared};
use crate::narrator::{Drafts, Listener, Narrator};
use crate::story::bible::{Plan, Task};
use crate::story::{Action, Calls, Edit, Manner, Step, StepId, Story, Turn};

/// Replies that are kept: enough for any stage, and for the second draft of a chapter.
const MOST_DRAFTS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    /// While nothing else is to be done. Nobody ever waits for the director.
    Idle,
    /// One task before each action, so that piped actions give the same story however fast they come.
    Lockstep,
    /// Everything before each turn, the first included.
    Ahead,
}

pub struct Backroom<'a> {
    pub narrator: &'a mut Narrator,
    pub campaign: &'a Shared,
    pub story: &'a Story,
}

impl Backroom<'_> {
    /// The plan, with what the story has done since. The narrator follows it from here on.
    pub fn plan(&mut self) -> Result<Plan> {
        let mut plan = Plan::default();
        if self.narrator.settings().director.enabled && self.story.head().is_some() {
            plan = self.campaign.lock().plan(self.story)?;
            plan.notice(self.story);
        }
        self.narrator.bible.clone_from(&plan.bible);
        Ok(plan)
    }

    /// Does the next task, if there is one, and says which it was.
    pub fn advance(&mut self, listener: &mut Listener) -> Result<Option<Task>> {
        let mut plan = self.plan()?;
        self.keep(&plan)?;
        let task = self.work(&mut plan, listener)?;
        self.keep(&plan)?;
        self.narrator.bible = plan.bible;
        Ok(task)
    }

    /// Leaves the plan as it is, and the next task's replies ready.
    pub fn rehearse(&mut self, listener: &mut Listener) -> Result<()> {
        let mut plan = self.plan()?;
        self.work(&mut plan, listener).map(drop)
    }

    pub fn keep(&self, plan: &Plan) -> Result<()> {
        let mut campaign = self.campaign.lock();
        match self.story.head() {
            Some(head) if *plan != Plan::default() && *plan != campaign.plan(self.story)? => {
                campaign.attach(head, MediaKind::Plan, &serde_json::to_vec(plan)?)
            }
            _ => Ok(()),
        }
    }

    fn work(&mut self, plan: &mut Plan, listener: &mut Listener) -> Result<Option<Task>> {
        let (task, drafts) = (
            plan.next_task(self.story),
            InSave::new(self.campaign, self.story),
        );
        if let Some(task) = task {
            self.narrator
                .director(&drafts, listener)
                .work(task, plan, self.story)?;
        }
        Ok(task)
    }
}

impl Play<'_> {
    pub(super) fn backroom(&mut self) -> Backroom<'_> {
        Backroom {
            narrator: self.narrator,
            campaign: self.campaign,
            story: self.story,
        }
    }

    /// What the director owes before an action. If it fails, the story goes on without it.
    pub(super) fn keep_pace(&mut self) -> Result<()> {
        match self.pace {
            Pace::Ahead => self.finish_plan(),
            Pace::Lockstep if self.story.last_turn().is_some() => {
                self.wait_for_task().map(drop).or_else(|trouble| {
                    self.table.still_wants(self.request)?;
                    self.table
                        .notice(&trouble.context("The director has failed"));
                    Ok(())
                })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish_plan(&mut self) -> Result<()> {
        while self.wait_for_task()? {}
        Ok(())
    }

    fn wait_for_task(&mut self) -> Result<bool> {
        let (table, request) = (self.table, self.request);
        if let Some(task) = self.backroom().plan()?.next_task(self.story) {
            table.emit(Event::Busy(Stage::Directing(task)));
        }
        let task = self
            .backroom()
            .advance(&mut |_| table.still_wants(request))?;
        Ok(task.map(|task| table.emit(Event::Directed(task))).is_some())
    }

    /// The hero's next action, as the director would play it.
    pub(super) fn next_move(&mut self) -> Result<Action> {
        if self.story.turns_left() == Some(1) {
            return Ok(Action::new(Manner::Continue, ""));
        }
        self.table.emit(Event::Busy(Stage::Moving));
        let (bible, drafts) = (
            self.backroom().plan()?.bible,
            InSave::new(self.campaign, self.story),
        );
        let text = self
            .narrator
            .director(&drafts, &mut |_| self.table.still_wants(self.request))
            .next_move(&bible, self.story)?;
        Ok(Action::new(
            if text.is_empty() {
                Manner::Continue
            } else {
                Manner::Do
            },
            text,
        ))
    }

    /// Tells the whole story again as a new branch, with the same changes and other words. It is done only once.
    pub(super) fn second_draft(&mut self) -> Result<()> {
        let (mut plan, drafts) = (
            self.backroom().plan()?,
            InSave::new(self.campaign, self.story),
        );
        if plan.is_polished {
            return Ok(());
        }
        let (steps, total) = (self.story.steps(), self.story.turns().count());
        let settled = steps
            .iter()
            .take_while(|step| step.turn().is_none())
            .count();
        let (mut draft, mut told, mut plans) =
            (self.story.first_steps(settled), HashSet::new(), Vec::new());
        for (step, id) in steps[settled..]
            .iter()
            .zip((self.next_id(self.story)?.0..).map(StepId))
        {
            let earlier = self.campaign.lock().media(step.id(), MediaKind::Plan)?;
            plans.extend(earlier.map(|json| (id, MediaKind::Plan, json)));
            let Some(turn) = step.turn() else {
                draft.push(Step::Edit(Edit {
                    id,
                    changes: step.changes().to_vec(),
                }));
                continue;
            };
            let mut record = draft.record().clone();
            record.apply(&turn.changes);
            self.table.emit(Event::Busy(Stage::Redrafting {
                turn: record.world().turn(),
                total,
            }));
            let text = self
                .narrator
                .director(&drafts, &mut |_| self.table.still_wants(self.request))
                .second_draft(turn, &draft, &record, &plan.bible, &mut told)?;
            let calls = Calls {
                text,
                ..turn.calls.clone()
            };
            draft.push(Step::from(Turn {
                id,
                responses: self.narrator.responses(&calls, &record)?,
                calls,
                ..turn.clone()
            }));
        }
        plan.is_polished = true;
        let polished = serde_json::to_vec(&plan)?;
        plans.extend(draft.head().map(|head| (head, MediaKind::Plan, polished)));
        self.commit(draft, None, &plans, Event::Moved)
    }
}

/// A reply that can't be kept is written again another time.
pub struct InSave<'a> {
    campaign: &'a Shared,
    first: StepId,
}

impl<'a> InSave<'a> {
    pub fn new(campaign: &'a Shared, story: &Story) -> Self {
        Self {
            campaign,
            first: story
                .steps()
                .first()
                .map_or(StepId::FIRST, |step| step.id()),
        }
    }

    /// The newest first.
    fn all(&self) -> Vec<(String, Vec<String>)> {
        let json = self
            .campaign
            .lock()
            .media(self.first, MediaKind::Drafts)
            .ok()
            .flatten();
        json.and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default()
    }
}

impl Drafts for InSave<'_> {
    fn get(&self, key: &str) -> Option<Vec<String>> {
        self.all()
            .into_iter()
            .find(|(known, _)| known == key)
            .map(|(_, lines)| lines)
    }

    fn put(&self, key: &str, lines: &[String]) {
        let all: Vec<_> = [(key.to_owned(), lines.to_vec())]
            .into_iter()
            .chain(self.all())
            .take(MOST_DRAFTS)
            .collect();
        if let Ok(json) = serde_json::to_vec(&all) {
            _ = self
                .campaign
                .lock()
                .attach(self.first, MediaKind::Drafts, &json);
        }
    }
}
