//! The second draft of a finished story: repeated sentences in other words, and lines in their speakers' manner.
//!
//! The record stays as the first draft made it, so a rewording holds only if it keeps close to the old words.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use serde_json::json;

use super::Director;
use crate::story::bible::Bible;
use crate::story::guards::Judge;
use crate::story::{Record, Story, Turn, dialogue, prose};

/// A run of this many words that was told before is a repeat.
const PHRASE_WORDS: usize = 4;
/// Of sentences, and of lines, in one turn.
const MOST_REWORDED: usize = 2;

impl Director<'_, '_> {
    /// A narration for `turn`, which follows `story` and leaves `record`. `told` gathers the phrases of the new draft.
    pub fn second_draft(
        &mut self,
        turn: &Turn,
        story: &Story,
        record: &Record,
        bible: &Bible,
        told: &mut HashSet<Vec<String>>,
    ) -> Result<String> {
        let (judge, mut sentences, mut tries) =
            (Judge::new(story, &turn.action), Vec::<String>::new(), 0);
        for old in prose::sentences(turn.narration()) {
            let before = sentences.join(" ") + " ";
            let repeats = |text: &str| phrases(text).iter().any(|phrase| told.contains(phrase));
            let mut sentence = old.to_owned();
            if tries < MOST_REWORDED
                && repeats(old)
                && !prose::outside_speech(&before, old).contains('"')
            {
                tries += 1;
                let message = self.render("reword", json!({"sentence": old}))?;
                let stale: Vec<_> = phrases(old)
                    .iter()
                    .filter(|phrase| told.contains(*phrase))
                    .map(|phrase| phrase.join(" "))
                    .collect();
                let new = self.0.ask(&message, story.seed, |page| {
                    page.quoted("In other words", &stale)
                })?;
                if keeps_close(old, &new)
                    && !repeats(&new)
                    && judge.objections(&before, &new).is_empty()
                {
                    sentence = new;
                }
            }
            told.extend(phrases(&sentence));
            sentences.push(sentence);
        }
        let mut text = sentences.join(" ");
        for (span, line) in self
            .in_character(&text, record, bible, story.seed)?
            .into_iter()
            .rev()
        {
            text.replace_range(span, &line);
        }
        Ok(text)
    }

    /// New words for some of the lines of `text`, without their quotation marks or their last stop.
    fn in_character(
        &mut self,
        text: &str,
        record: &Record,
        bible: &Bible,
        seed: u64,
    ) -> Result<Vec<(Range<usize>, String)>> {
        let spoken = dialogue::lines(text, record)
            .into_iter()
            .filter_map(|line| Some((line.span, bible.role(record.name(line.speaker?))?)));
        let mut changes = Vec::new();
        for (span, role) in spoken.take(MOST_REWORDED) {
            let is_mark = |c: char| !c.is_alphanumeric();
            let (opened, old) = (
                text[span.clone()].trim_start_matches(is_mark),
                text[span.clone()].trim_matches(is_mark),
            );
            if [old, &role.personality, &role.speech].contains(&"")
                || prose::sentences(old).len() > 1
            {
                continue;
            }
            let message = self.render("voice", json!({"name": role.name, "personality": role.personality, "speech": role.speech, "line": text[span.clone()]}))?;
            let new = self.0.ask(&message, seed, |page| {
                page.quoted(&format!("{} says", role.name), &[])
            })?;
            let start = span.end - opened.len();
            changes.extend(keeps_close(old, &new).then(|| {
                (
                    start..start + old.len(),
                    new.trim_matches(is_mark).to_owned(),
                )
            }));
        }
        Ok(changes)
    }
}

/// About as long, in the same person, with the same names and denials, and with a third of the telling words.
fn keeps_close(old: &str, new: &str) -> bool {
    let names = |text: &str| {
        let capitals = text
            .split(' ')
            .zip(text.split(' ').skip(1))
            .filter(|(before, word)| {
                !prose::ends_sentence(before) && word.starts_with(char::is_uppercase)
            });
        capitals
            .flat_map(|(_, word)| prose::words(word))
            .collect::<Vec<_>>()
    };
    let has_all = |text: &str, names: Vec<String>| {
        names
            .iter()
            .all(|name| prose::words(text).any(|word| word == *name))
    };
    let stance = |text: &str| {
        let has = |wanted: fn(&str) -> bool| prose::words(text).any(|word| wanted(&word));
        [
            has(|word| word.starts_with("you")),
            has(|word| matches!(word, "no" | "not" | "never") || word.ends_with("n't")),
        ]
    };
    let (before, after) = (prose::stems(old), prose::stems(new));
    (old.len() / 2..=2 * old.len()).contains(&new.len())
        && has_all(new, names(old))
        && has_all(old, names(new))
        && stance(old) == stance(new)
        && 3 * before.iter().filter(|stem| after.contains(stem)).count() >= before.len().max(1)
}

fn phrases(text: &str) -> Vec<Vec<String>> {
    let words: Vec<_> = prose::words(text).collect();
    let is_telling =
        |phrase: &&[String]| phrase.iter().filter(|word| !prose::is_filler(word)).count() > 1;
    words
        .windows(PHRASE_WORDS)
        .filter(is_telling)
        .map(Vec::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::keeps_close;

    #[test]
    fn a_rewording_holds_only_if_it_tells_the_same() {
        let old = "You hand the brass key to Nim in the rain.";
        assert!(keeps_close(
            old,
            "Under the rain, you pass Nim the brass key."
        ));
        for other in [
            "Under the rain, you pass Tobias the brass key.",
            "Under the rain, she hands Nim the brass key.",
            "In the rain, you never hand Nim the brass key.",
            "You watch Nim eat a whole pie by the stove.",
            "You and Nim.",
        ] {
            assert!(!keeps_close(old, other), "{other}");
        }
    }
}
