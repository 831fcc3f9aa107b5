//! Choosing what to remind the planner of, within the budget. What it can still see costs nothing.

use anyhow::Result;

use super::script::Script;
use crate::infer::planner::Vocabulary;
use crate::story::{Action, Entry, EntryId, Record, Thing, prose};

/// Memories that outrank any pin.
const FIRST_MEMORIES: usize = 3;
/// Of those whom an action names.
const MOST_NAMED: usize = 3;
/// That are tried against the budget.
const MOST_LORE_LINES: usize = 16;

/// Something that the planner should know for this turn.
pub struct Reminder {
    /// If the context holds this, the planner knows already.
    pub gist: String,
    pub line: String,
    /// `None` for what holds now.
    pub turn: Option<usize>,
}

impl From<String> for Reminder {
    fn from(line: String) -> Self {
        Self {
            gist: line.clone(),
            line,
            turn: None,
        }
    }
}

/// The lines to recall, oldest first, and their tokens. `memories` come best first, and `seen` is the context.
pub fn choose(
    mut memories: Vec<Reminder>,
    action: &Action,
    record: &Record,
    seen: &str,
    script: &Script,
    vocabulary: &Vocabulary,
) -> Result<(Vec<String>, usize)> {
    let (world, present) = (record.world(), record.world().present());
    let named = record
        .pins()
        .filter(|entry| entry.id != EntryId::PLAYER && entry.is_called_in(&action.text));
    let named: Vec<_> = named.take(MOST_NAMED).collect();
    let absent = named
        .iter()
        .filter(|entry| !present.contains(&entry.id))
        .filter_map(|entry| record.whereabouts(entry.id));
    let typed: Vec<_> = prose::words(&action.text).collect();
    let is_near = |thing: &&Thing| record.scene().any(|entry| entry.id == thing.holder);
    let has_namesake_near = |name: &str| {
        world
            .things()
            .iter()
            .filter(is_near)
            .any(|thing| thing.name.ends_with(name))
    };
    let wanted = world
        .things()
        .iter()
        .filter(|thing| {
            prose::words(&thing.name).all(|word| typed.contains(&word))
                && !has_namesake_near(&thing.name)
        })
        .take(MOST_NAMED);
    let wanted = wanted.map(|thing| {
        format!(
            "Not here, but with {}: {}",
            record.name(thing.holder),
            thing.name
        )
    });
    let pin = |entry: &Entry| Reminder {
        gist: entry.look.descriptor(),
        line: entry.line(),
        turn: None,
    };
    let later = memories.split_off(FIRST_MEMORIES.min(memories.len()));
    let ranked = absent
        .chain(wanted)
        .map(Reminder::from)
        .chain(memories)
        .chain(named.iter().copied().map(pin))
        .chain(later);

    let (mut lines, mut spent) = (Vec::<String>::new(), 0);
    let mut turns = Vec::new();
    for Reminder { gist, line, turn } in ranked {
        let known = is_seen(&gist, seen, script) || lines.contains(&line);
        let turn = turn.unwrap_or(usize::MAX);
        let at = turns.partition_point(|earlier| *earlier <= turn);
        let with = [&lines[..at], &[line], &lines[at..]].concat();
        let cost = || anyhow::Ok(vocabulary.encode(&script.recall(&with)?)?.len());
        if let Some(cost) = (!known)
            .then(cost)
            .transpose()?
            .filter(|cost| *cost <= script.settings.memory.tokens)
        {
            (lines, spent) = (with, cost);
            turns.insert(at, turn);
        }
    }
    Ok((lines, spent))
}

/// The pins of the scene that `seen` lacks, within a budget of their own.
pub fn lost_pins(
    record: &Record,
    seen: &str,
    script: &Script,
    vocabulary: &Vocabulary,
) -> Result<Vec<String>> {
    let mut room = script.settings.memory.tokens;
    let lost = record
        .scene()
        .filter(|entry| !is_seen(&entry.look.descriptor(), seen, script));
    fitting(lost.map(Entry::line), &mut room, vocabulary)
}

/// The imported lines that `seen` lacks, within a budget of their own, and their tokens.
pub fn lore(
    entries: Vec<Vec<String>>,
    seen: &str,
    script: &Script,
    vocabulary: &Vocabulary,
) -> Result<(Vec<String>, usize)> {
    let mut room = script.settings.memory.lore_tokens;
    let unseen = |lines: Vec<String>| {
        lines
            .into_iter()
            .filter(|line| !is_seen(line, seen, script))
            .enumerate()
    };
    // Each entry's best line comes before any entry's second.
    let mut ranked: Vec<_> = entries.into_iter().flat_map(unseen).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let lines = fitting(
        ranked
            .into_iter()
            .map(|(_, line)| line)
            .take(MOST_LORE_LINES),
        &mut room,
        vocabulary,
    )?;
    Ok((lines, script.settings.memory.lore_tokens - room))
}

/// Those of `lines` that fit in `room`, which then has that many tokens fewer.
pub fn fitting(
    lines: impl Iterator<Item = String>,
    room: &mut usize,
    vocabulary: &Vocabulary,
) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for line in lines {
        if let Some(left) = room.checked_sub(vocabulary.encode(&line)?.len()) {
            *room = left;
            kept.push(line);
        }
    }
    Ok(kept)
}

fn is_seen(gist: &str, seen: &str, script: &Script) -> bool {
    let gist = script.guardrails.defuse(gist);
    seen.contains(&gist) || seen.contains(&script.form.escape(&gist))
}
