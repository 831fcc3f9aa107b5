//! Joins the memory to the save, which keeps what is slow to make again: vectors and summaries.

use std::path::PathBuf;

use anyhow::Result;

use super::Table;
use crate::campaign::{MediaKind, Shared};
use crate::memory::{Memo, Memory, Store, Triggers};
use crate::narrator::{Progress, Reminder, Summaries};
use crate::story::{Action, StepId, Story, prose};

pub struct Recollection(Memory, Triggers);

impl Recollection {
    /// An embedder that is missing or broken is a notice.
    pub fn new(embedder: Option<Result<PathBuf>>, table: &Table) -> Result<Self> {
        let whole = embedder
            .transpose()
            .and_then(|folder| Memory::new(folder.as_deref()));
        let memory = whole.or_else(|trouble| {
            table.notice(&trouble.context("Old facts are found by their words alone"));
            Memory::new(None)
        });
        memory.map(|memory| Self(memory, Triggers::default()))
    }

    /// Turns to another campaign, and gives the summaries that it has saved.
    pub fn open(&mut self, campaign: &Shared) -> Result<Summaries> {
        self.0.clear()?;
        self.1 = Triggers::default();
        let saved = campaign.lock().all_media(MediaKind::Summary)?.into_iter();
        Ok(saved
            .map(|(turn, text)| (turn, prose::one_line(&String::from_utf8_lossy(&text))))
            .collect())
    }

    pub fn follow(
        &mut self,
        campaign: &Shared,
        story: &Story,
        watch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<()> {
        self.0.follow(story, &InSave(campaign), watch)
    }

    pub fn bearing_on(&self, action: &Action, story: &Story) -> Result<Vec<Reminder>> {
        let reminder = |memo: &Memo| Reminder {
            gist: memo.text.clone(),
            line: memo.line(story.record()),
            turn: Some(memo.turn),
        };
        Ok(self
            .0
            .recall(action, story)?
            .into_iter()
            .map(reminder)
            .collect())
    }

    pub fn lore_for(&mut self, action: &Action, story: &Story) -> Vec<Vec<String>> {
        self.1.lines(action, story)
    }

    /// The index of a fact, given by its number from 1 or in any words.
    pub fn find_fact(&self, query: &str) -> Result<Option<usize>> {
        query.parse::<usize>().map_or_else(
            |_| self.0.find_fact(query),
            |number| Ok(number.checked_sub(1)),
        )
    }
}

/// A summary that can't be saved is written again another time.
pub fn keep_summary(campaign: &Shared, progress: Progress) {
    if let Progress::Summarised { turn, summary } = progress {
        _ = campaign
            .lock()
            .attach(turn, MediaKind::Summary, summary.as_bytes());
    }
}

struct InSave<'a>(&'a Shared);

impl Store for InSave<'_> {
    fn get(&self, step: StepId) -> Option<Vec<u8>> {
        self.0.lock().media(step, MediaKind::Meanings).ok()?
    }

    fn put(&self, step: StepId, vectors: &[u8]) {
        _ = self.0.lock().attach(step, MediaKind::Meanings, vectors);
    }
}
