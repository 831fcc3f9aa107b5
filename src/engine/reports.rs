//! The long answers: help, the record, branches, and the inspector.

use anyhow::Result;

use super::Report;
use super::command::COMMANDS;
use super::play::{Play, last_turn};
use super::{chronicle, sounds};
use crate::campaign::Campaign;
use crate::narrator::Narrator;
use crate::story::{Entry, Record, StepId, Story, Trace, Turn, prose};

/// Every retry leaves a branch behind, so only the newest are listed.
const MOST_BRANCHES: usize = 40;

#[derive(Clone, Debug, PartialEq)]
pub struct Sheet {
    pub title: &'static str,
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub text: String,
    /// A command about this row, for the player to finish and send.
    pub offer: Option<String>,
}

impl From<String> for Row {
    fn from(text: String) -> Self {
        Self { text, offer: None }
    }
}

impl Sheet {
    pub fn help() -> Self {
        Self::of_text(
            "Commands",
            COMMANDS.map(|(usage, what)| format!("{usage:22}{what}")),
        )
    }

    pub fn record(record: &Record) -> Self {
        let row = |text, offer| Row {
            text,
            offer: Some(offer),
        };
        let pin = |entry: &Entry| {
            let shares_name = record
                .entries()
                .iter()
                .any(|other| other.name == entry.name && other.id != entry.id);
            let name = if shares_name || entry.name.contains(':') {
                format!("#{}", entry.id.0)
            } else {
                entry.name.clone()
            };
            row(
                entry.line(),
                format!("/pin {name}: {}", entry.look.descriptor()),
            )
        };
        let style = row(record.style_line(), format!("/style {}", record.style()));
        Self {
            title: "The record",
            rows: [style].into_iter().chain(record.pins().map(pin)).collect(),
        }
    }

    pub fn text(&self) -> String {
        self.rows
            .iter()
            .map(|row| row.text.as_str())
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub(super) fn of_text(title: &'static str, lines: impl IntoIterator<Item = String>) -> Self {
        Self {
            title,
            rows: lines.into_iter().map(Row::from).collect(),
        }
    }
}

pub fn write(report: Report, play: &mut Play) -> Result<Sheet> {
    let Play {
        story,
        campaign,
        narrator,
        recollection,
        studio,
        ..
    } = play;
    Ok(match report {
        Report::Help => Sheet::help(),
        Report::Record => Sheet::record(story.record()),
        Report::World => Sheet::world(story.record()),
        Report::Recap => chronicle::recap(story, narrator.summaries()),
        Report::Facts => Sheet::facts(story.record()),
        Report::Why(query) => {
            recollection.follow(campaign, story, &mut || {
                play.table.still_wants(play.request)
            })?;
            chronicle::why(story, recollection.find_fact(&query)?)?
        }
        Report::Branches => Sheet {
            title: "Branches",
            rows: branches(&campaign.lock(), story)?,
        },
        Report::Voices => sounds::cast(story.record(), studio),
        Report::Sounds => sounds::layers(story.record(), studio),
        Report::LastTurn => Sheet::of_text("The last turn", inspect(last_turn(story)?, narrator)),
        Report::Context => Sheet::of_text(
            "The planner's context",
            narrator.context_text().lines().map(String::from),
        ),
    })
}

fn branches(campaign: &Campaign, story: &Story) -> Result<Vec<Row>> {
    let tree = campaign.tree()?;
    let line = |name: String, step: StepId| {
        let opening = match tree.turn_at(step) {
            Some(turn) => prose::sentences(campaign.turn(turn)?.narration())
                .first()
                .map(|opening| (*opening).to_owned()),
            None => None,
        };
        let here = if story.head() == Some(step) {
            " (you are here)"
        } else {
            ""
        };
        let text = format!(
            "{name}: turn {}{here}. {}",
            tree.turn_number(step),
            opening.unwrap_or_default()
        );
        anyhow::Ok(Row {
            text,
            offer: Some(format!("/goto {name}")),
        })
    };
    let ends = tree
        .ends()
        .into_iter()
        .take(MOST_BRANCHES)
        .map(|step| (step.0.to_string(), step));
    campaign
        .bookmarks()?
        .into_iter()
        .chain(ends)
        .map(|(name, step)| line(name, step))
        .collect()
}

fn inspect(turn: &Turn, narrator: &Narrator) -> Vec<String> {
    let Trace {
        requests,
        read_tokens,
        written_tokens,
        repairs,
        opener_chance,
        first_word_ms,
        whole_ms,
        recalled_tokens,
        redraws,
        ..
    } = &turn.trace;
    let (seconds, [unbiased, biased]) = (
        |ms: &u64| *ms as f64 / 1000.0,
        opener_chance.map(|chance| 100.0 * chance),
    );
    let mut lines = vec![
        format!(
            "Tokens: {read_tokens} read, {recalled_tokens} of them recalled, and {written_tokens} written."
        ),
        format!(
            "Time: first word after {:.1} s, whole after {:.1} s.",
            seconds(first_word_ms),
            seconds(whole_ms)
        ),
        format!(
            "Chance of opening with a call: {unbiased:.1}% without the bias, {biased:.1}% with it."
        ),
        format!(
            "Prompts: {}.",
            narrator.prompts_for(turn.action.manner).join(", ")
        ),
        format!("Repairs: {}.", repairs.len()),
    ];
    if *written_tokens == 0 {
        lines = vec!["You wrote this narration, so nothing was sent.".to_owned()];
    }
    lines.extend(repairs.iter().cloned());
    lines.extend(redraws.iter().map(|redraw| {
        format!(
            "Sent back by guards.{}: {}",
            redraw.guard.word(),
            redraw.text
        )
    }));
    let sections = [
        (
            "Request 1, after the context that /inspect all shows",
            &requests[0],
        ),
        ("Response 1", &turn.responses[0]),
        ("Request 2, after Response 1", &requests[1]),
        ("Response 2", &turn.responses[1]),
        ("Picture prompt", &turn.picture_prompt),
    ];
    for (title, text) in sections.into_iter().filter(|(_, text)| !text.is_empty()) {
        lines.extend([String::new(), format!("{title}:")]);
        lines.extend(text.trim_end().lines().map(|line| format!("  {line}")));
    }
    lines
}
