//! Finding imported lore, by its keys.

use std::cmp::Reverse;
use std::collections::HashMap;

use regex::Regex;

use crate::story::lore::{Lore, MOST_PATTERNS, pattern};
use crate::story::{Action, Manner, Story, prose};

/// Entries in a turn, and lines of one that the action calls up and of any other.
const MOST_ENTRIES: usize = 64;
const MOST_ASKED_LINES: usize = 40;
const MOST_OTHER_LINES: usize = 4;
/// A longer sentence is cut between words, or it would never fit the budget.
const LONGEST_LINE: usize = 240;

/// The patterns that have been compiled, by key.
#[derive(Default)]
pub struct Triggers(HashMap<String, Option<Regex>>);

/// A text, and the same in lower case.
struct Scanned(String, String);

impl Triggers {
    /// The lines of each entry that `action` and the last narration call up. Entries and lines come best first.
    pub fn lines(&mut self, action: &Action, story: &Story) -> Vec<Vec<String>> {
        let books = story.record().imports();
        let guests = books
            .iter()
            .filter_map(|book| book.guest.as_ref())
            .filter(|_| action.manner == Manner::Opening);
        let entrances: Vec<_> = guests
            .map(|guest| format!("{} is in this scene.", guest.name))
            .collect();
        let asked = [&action.text]
            .into_iter()
            .chain(&entrances)
            .cloned()
            .collect::<Vec<_>>()
            .join("\n");
        let lately = format!(
            "{}\n{asked}",
            story.last_turn().map_or("", |turn| turn.narration())
        );
        let [asked, lately] =
            [asked, lately].map(|text| Scanned(text.clone(), text.to_lowercase()));
        let mut called = Vec::new();
        for lore in books.iter().flat_map(|book| &book.entries) {
            let found = self.count(&lore.keys, lore, &lately);
            if lore.is_constant
                || found > 0
                    && lore.logic.holds(
                        self.count(&lore.secondary_keys, lore, &lately),
                        lore.secondary_keys.len(),
                    )
            {
                called.push((self.count(&lore.keys, lore, &asked) > 0, lore));
            }
        }
        called.sort_by_key(|(is_asked, lore)| Reverse((*is_asked, lore.order)));
        let stems = prose::stems(&asked.0);
        let excerpts = called.iter().take(MOST_ENTRIES).map(|(is_asked, lore)| {
            excerpt(
                lore,
                &stems,
                if *is_asked {
                    MOST_ASKED_LINES
                } else {
                    MOST_OTHER_LINES
                },
            )
        });
        entrances
            .into_iter()
            .map(|line| vec![line])
            .chain(excerpts)
            .collect()
    }

    fn count(&mut self, keys: &[String], lore: &Lore, text: &Scanned) -> usize {
        let is_there =
            |key: &&String| match key.starts_with('/').then(|| self.pattern(key)).flatten() {
                Some(pattern) => pattern.is_match(&text.0),
                None if lore.is_case_sensitive => has_word(&text.0, key),
                None => has_word(&text.1, &key.to_lowercase()),
            };
        keys.iter().filter(is_there).count()
    }

    fn pattern(&mut self, key: &str) -> Option<&Regex> {
        if self.0.len() < MOST_PATTERNS && !self.0.contains_key(key) {
            self.0
                .insert(key.to_owned(), pattern(key).and_then(Result::ok));
        }
        self.0.get(key)?.as_ref()
    }
}

/// As a whole word, or its plural. Scripts that have no capitals mostly have no spaces either, and match anywhere.
fn has_word(text: &str, key: &str) -> bool {
    let joins = |c: char| c.is_lowercase() || c.is_uppercase() || c.is_ascii_digit();
    let is_whole = |(at, _): (usize, &str)| {
        let after = &text[at + key.len()..];
        let opens = !(key.starts_with(joins) && text[..at].ends_with(joins));
        opens && !(key.ends_with(joins) && after.trim_prefix('s').starts_with(joins))
    };
    !key.is_empty() && text.contains(key) && text.match_indices(key).any(is_whole)
}

/// The sentences that share most with the action, and else the first. A question says nothing.
fn excerpt(lore: &Lore, stems: &[String], most: usize) -> Vec<String> {
    let sentences = lore
        .text
        .lines()
        .flat_map(prose::sentences)
        .filter(|sentence| !sentence.trim_end_matches(['"', '”']).ends_with('?'));
    let mut lines: Vec<_> = sentences
        .flat_map(|sentence| textwrap::wrap(sentence, LONGEST_LINE))
        .collect();
    lines.sort_by_cached_key(|line| {
        Reverse(
            prose::stems(line)
                .iter()
                .filter(|stem| stems.contains(stem))
                .count()
                .min(2),
        )
    });
    let titled = |line: &str| match line.to_lowercase().contains(&lore.title.to_lowercase()) {
        true => prose::one_line(line),
        false => prose::one_line(&format!("{}: {line}", lore.title)),
    };
    lines.iter().take(most).map(|line| titled(line)).collect()
}
