//! A narration that is still being written, cut into sides: stretches for one voice.

use crate::story::dialogue::{self, Emotion, Line};
use crate::story::{EntryId, Record, prose};

/// A speech is held back for its "says Nim" only this long, or the voice would fall silent.
const MOST_HELD_WORDS: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Side {
    pub text: String,
    /// `None` for the narrator.
    pub speaker: Option<EntryId>,
    pub emotion: Emotion,
    pub ends_sentence: bool,
}

/// The sides that it gives hold every word that it is given, once and in order.
#[derive(Default)]
pub struct Sides {
    text: String,
    /// The bytes that have been given out.
    given: usize,
}

impl Sides {
    /// Adds whole sentences or clauses, and gives what can be spoken now.
    pub fn push(&mut self, piece: &str, record: &Record) -> Vec<Side> {
        self.text.push_str(piece);
        let lines = dialogue::lines(&self.text, record);
        let is_held = |line: &&Line| {
            line.awaits_tag && self.text[line.span.start..].split(' ').count() < MOST_HELD_WORDS
        };
        let end = lines
            .last()
            .filter(is_held)
            .map_or(self.text.len(), |line| line.span.start);
        self.give(end.max(self.given), &lines)
    }

    /// What was held back.
    pub fn finish(&mut self, record: &Record) -> Vec<Side> {
        self.give(self.text.len(), &dialogue::lines(&self.text, record))
    }

    fn give(&mut self, end: usize, lines: &[Line]) -> Vec<Side> {
        // A line that the narrator reads plainly stays in its sentence.
        let acted: Vec<_> = lines
            .iter()
            .filter(|line| line.speaker.is_some() || line.emotion != Emotion::Neutral)
            .collect();
        let mut at = std::mem::replace(&mut self.given, end);
        let mut sides = Vec::new();
        for sentence in prose::sentences(&self.text[at..end]) {
            at = end - self.text[at..end].trim_start().len();
            let last = at + sentence.len();
            while at < last {
                let line = acted.iter().find(|line| line.span.contains(&at));
                let bounds = acted
                    .iter()
                    .flat_map(|line| [line.span.start, line.span.end]);
                let next = bounds.filter(|bound| *bound > at).fold(last, usize::min);
                sides.push(Side {
                    text: self.text[at..next].trim().to_owned(),
                    speaker: line.and_then(|line| line.speaker),
                    emotion: line.map_or(Emotion::Neutral, |line| line.emotion),
                    ends_sentence: next == last && prose::ends_sentence(sentence),
                });
                at = next;
            }
        }
        sides
    }
}
