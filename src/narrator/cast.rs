//! Fresh names for newcomers. Left alone, planners call everyone Elara or Kael.

use serde::Deserialize;

use crate::story::{CHAPTER_TURNS, Record, Story, prose};

const OFFERED: usize = 3;

/// `prompts/names.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Names {
    setting: Vec<Setting>,
}

/// Each is words between spaces.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Setting {
    cues: String,
    given: String,
    family: String,
}

impl Names {
    /// Names that share no word with anyone or anywhere in `record`. They come only
    /// before a chapter: a small planner that is offered names each turn brings on someone new each turn.
    pub fn offer(&self, story: &Story, record: &Record) -> Vec<String> {
        if !record.world().turn().is_multiple_of(CHAPTER_TURNS) {
            return Vec::new();
        }
        self.fresh(story, record, OFFERED)
    }

    pub fn fresh(&self, story: &Story, record: &Record, count: usize) -> Vec<String> {
        let premise: Vec<_> = prose::words(&story.premise).collect();
        let cued = |setting: &&Setting| {
            setting
                .cues
                .split_whitespace()
                .filter(|cue| {
                    premise
                        .iter()
                        .any(|word| word == cue || word.strip_suffix('s') == Some(cue))
                })
                .count()
        };
        let Some(setting) = self.setting.iter().rev().max_by_key(cued) else {
            return Vec::new();
        };
        let taken: std::collections::HashSet<_> = record
            .entries()
            .iter()
            .flat_map(|entry| entry.name.split(' '))
            .collect();
        let round = record.world().turn() / CHAPTER_TURNS;
        let pick = |words: &'_ str, seed: u64| -> Vec<String> {
            let mut unused: Vec<_> = words
                .split_whitespace()
                .filter(|word| !taken.contains(word))
                .collect();
            let start = ((seed % 1009) as usize + OFFERED * round) % unused.len().max(1);
            unused.rotate_left(start);
            unused.into_iter().take(count).map(String::from).collect()
        };
        let names = pick(&setting.given, story.seed)
            .into_iter()
            .zip(pick(&setting.family, story.seed / 3));
        names
            .map(|(given, family)| format!("{given} {family}"))
            .collect()
    }
}
