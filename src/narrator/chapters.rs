//! Summaries of whole chapters, and the recap that stands in for turns that no longer fit.
//!
//! A summary is written from the chapter alone, and never touches a fact.

use std::collections::HashMap;

use anyhow::Result;

use super::recall;
use super::scribe::{Desk, Line, Scribe};
use super::script::Script;
use super::{Listener, Progress};
use crate::infer::planner::{Planner, Token};
use crate::story::{Direction, EntryId, StepId, Story, Turn, prose};

/// Older chapters come back only by recall.
const RECAPPED_CHAPTERS: usize = 3;
/// The sentence that passes this many words is the summary's last.
const SUMMARY_WORDS: usize = 25;
/// Ends one that has no sentence.
const SUMMARY_BYTES: usize = 360;
const RECAPPED_FACTS: usize = 10;

/// By the last turn of each chapter.
pub type Summaries = HashMap<StepId, String>;

#[derive(Default)]
pub struct Chapters {
    pub summaries: Summaries,
    pub scribe: Scribe,
}

impl Chapters {
    /// Writes the summaries that a recap of `story` would lack.
    pub fn summarise(
        &mut self,
        story: &Story,
        script: &Script,
        planner: &Planner,
        listener: &mut Listener,
    ) -> Result<()> {
        for turns in story.chapters().iter().rev().take(RECAPPED_CHAPTERS) {
            let turn = turns[turns.len() - 1].id;
            if !self.summaries.contains_key(&turn) {
                let summary =
                    self.write(turns, turn.seed(story.seed), script, planner, listener)?;
                let heard = listener(Progress::Summarised {
                    turn,
                    summary: &summary,
                });
                self.summaries.insert(turn, summary);
                heard?;
            }
        }
        Ok(())
    }

    pub fn recap(
        &mut self,
        story: &Story,
        room: usize,
        script: &Script,
        planner: &Planner,
        listener: &mut Listener,
    ) -> Result<Vec<Token>> {
        self.summarise(story, script, planner, listener)?;
        recap(story, &self.summaries, room, script, planner)
    }

    fn write(
        &mut self,
        turns: &[&Turn],
        seed: u64,
        script: &Script,
        planner: &Planner,
        listener: &mut Listener,
    ) -> Result<String> {
        let is_enough = &|text: &str| {
            text.len() >= SUMMARY_BYTES
                || prose::ends_sentence(text) && text.split(' ').count() >= SUMMARY_WORDS
        };
        let line = Line {
            is_enough,
            ..Line::new(
                &script.templates.chapter_grammar,
                "summary",
                &script.settings.bookkeeping,
            )
        };
        let mut desk = Desk {
            scribe: &mut self.scribe,
            script,
            planner,
            drafts: None,
            listener,
        };
        let text = desk.ask(&script.chapter(turns)?, seed, |page| page.write("", &line))?;
        Ok(prose::sentences(&text)
            .into_iter()
            .filter(|sentence| prose::ends_sentence(sentence))
            .collect::<Vec<_>>()
            .join(" "))
    }
}

/// The story as it stands, as far as it fits in `room` tokens. The rest still holds, since the engine owns the record.
pub fn recap(
    story: &Story,
    summaries: &Summaries,
    mut room: usize,
    script: &Script,
    planner: &Planner,
) -> Result<Vec<Token>> {
    let (record, world) = (story.record(), story.record().world());
    let pin = |id| record.get(id).map(|entry| entry.line());
    let chapters = story.chapters();
    let earlier = chapters
        .iter()
        .rev()
        .take(RECAPPED_CHAPTERS)
        .filter_map(|turns| summaries.get(&turns.last()?.id));
    let mut fitting = |lines: &mut dyn Iterator<Item = String>| {
        recall::fitting(lines, &mut room, &planner.vocabulary())
    };
    let first = fitting(
        &mut [record.style_line()]
            .into_iter()
            .chain(pin(EntryId::PLAYER))
            .chain(record.course().standing().iter().map(Direction::line)),
    )?;
    let scene = fitting(&mut record.scene_lines().into_iter())?;
    let mut earlier = fitting(
        &mut earlier
            .filter(|summary| !summary.is_empty())
            .map(|summary| format!("EARLIER: {summary}")),
    )?;
    let pins = fitting(
        &mut world
            .here()
            .into_iter()
            .chain(
                world
                    .present()
                    .into_iter()
                    .filter(|id| *id != EntryId::PLAYER),
            )
            .filter_map(pin),
    )?;
    // Facts from before the opening scene come only by recall.
    let mut facts = fitting(
        &mut world
            .facts()
            .iter()
            .rev()
            .take(RECAPPED_FACTS)
            .filter(|fact| fact.turn > 0)
            .map(|fact| format!("FACT: {}", fact.text)),
    )?;
    earlier.reverse();
    facts.reverse();
    planner.vocabulary().encode(&script.recap(
        &story.premise,
        &[first, pins, earlier, facts, scene].concat(),
    )?)
}
