//! A field: a stretch of a response that the planner writes, under a grammar.
//!
//! The planner ends a field by drawing a token that holds a closer, such as the `"` in `."}}`.
//! That token is never fed back. The engine takes the text before the closer, and then writes
//! what must follow, whichever closer it was.

use anyhow::{Context, Result, ensure};

use super::templates::GrammarFile;
use super::writer::{Mark, Purpose, Writer, whole_characters};
use crate::infer::planner::{Grammar, Planner, Token};

/// Only a player's own unbounded grammar can run this long.
const MOST_TOKENS: usize = 3000;

pub struct Field<'a> {
    file: &'a GrammarFile,
    /// A GBNF expression over the file's rules.
    body: &'a str,
    closers: &'a [&'static str],
    supplied_rules: String,
    purpose: Purpose,
    may_close: &'a dyn Fn(&str) -> bool,
    avoided: &'a [String],
}

/// A field being written.
pub struct Pen<'a> {
    field: &'a Field<'a>,
    /// Text that the field opens with, and that is no part of its value.
    joint: String,
    start: Mark,
    grammar: Grammar,
    kept: Vec<Token>,
    written: Vec<u8>,
}

pub enum Stroke {
    /// Drawn, and not kept yet.
    Token(Token),
    Closed(&'static str),
    /// Bans can leave no way on, and then the field ends where it stands.
    Stuck,
}

impl<'a> Field<'a> {
    pub fn bookkeeping(file: &'a GrammarFile, body: &'a str, closers: &'a [&'static str]) -> Self {
        Self {
            file,
            body,
            closers,
            supplied_rules: String::new(),
            purpose: Purpose::Bookkeeping,
            may_close: &|_| true,
            avoided: &[],
        }
    }

    /// `quote` is a quotation mark as the call form writes it.
    pub fn narration(
        file: &'a GrammarFile,
        quote: &str,
        closers: &'a [&'static str],
        may_close: &'a dyn Fn(&str) -> bool,
    ) -> Self {
        let supplied_rules = format!("quote ::= {}", literal(quote));
        Self {
            file,
            body: "narration",
            closers,
            supplied_rules,
            purpose: Purpose::Prose,
            may_close,
            avoided: &[],
        }
    }

    /// Strings that the value can't hold.
    pub fn avoiding(self, avoided: &'a [String]) -> Self {
        Self { avoided, ..self }
    }

    /// `joint` is text that the field must open with, and that is no part of its value.
    pub fn grammar(&self, planner: &Planner, joint: &str) -> Result<Grammar> {
        let Self {
            file,
            body,
            supplied_rules,
            ..
        } = self;
        let (joint, closers) = (literal(joint), one_of(self.closers));
        let gbnf = format!(
            "{}\n{supplied_rules}\nwhole-field ::= {joint} ({body}) ({closers}) .*\n",
            file.rules
        );
        Grammar::new(planner, &gbnf, "whole-field")
            .with_context(|| format!("{} doesn't parse", file.name))
    }

    pub fn begin(&'a self, writer: &mut Writer) -> Result<Pen<'a>> {
        let joint = writer.take_back_joint();
        Ok(Pen {
            field: self,
            grammar: self.grammar(writer.planner, &joint)?,
            joint,
            start: writer.mark(),
            kept: Vec::new(),
            written: Vec::new(),
        })
    }

    /// The value, and the closer if the planner chose one. The engine ends it as soon as it is `enough`.
    pub fn write_until(
        &self,
        writer: &mut Writer,
        enough: &dyn Fn(&str) -> bool,
    ) -> Result<(String, Option<&'static str>)> {
        let mut pen = self.begin(writer)?;
        loop {
            match pen.draw(writer, &|_| true)? {
                Stroke::Token(token) => pen.keep(writer, token)?,
                Stroke::Closed(closer) => return Ok((pen.value().to_owned(), Some(closer))),
                Stroke::Stuck => break,
            }
            if pen.is_settled() && enough(pen.value()) {
                break;
            }
        }
        pen.check(writer)?;
        Ok((pen.value().to_owned(), None))
    }

    /// The first closer from byte `from` on that no backslash escapes.
    fn find_closer(&self, text: &str, from: usize) -> Option<(usize, &'static str)> {
        let found = self.closers.iter().filter_map(|closer| {
            let (at, _) = text
                .match_indices(closer)
                .find(|(at, _)| *at >= from && !text[..*at].ends_with('\\'))?;
            Some((at, *closer))
        });
        found.min()
    }
}

impl Pen<'_> {
    /// `admits` sees the field's text with a token's.
    pub fn draw(&mut self, writer: &mut Writer, admits: &dyn Fn(&str) -> bool) -> Result<Stroke> {
        let (field, before, from) = (self.field, self.written.len(), self.joint.len());
        let admits = |text: &str| {
            admits(text)
                && !field.avoided.iter().any(|stale| holds(text, stale))
                && field.find_closer(text, from).is_none_or(|(at, _)| {
                    text.get(before..at).is_some() && (field.may_close)(&text[..at])
                })
        };
        let drawn = writer.draw(
            field.purpose,
            Some(&mut self.grammar),
            &self.written,
            &admits,
        )?;
        let Some(token) = drawn.filter(|_| self.kept.len() < MOST_TOKENS) else {
            return Ok(Stroke::Stuck);
        };
        let bytes = [&self.written[..], &writer.planner.vocabulary().piece(token)].concat();
        let text = whole_characters(&bytes);
        let Some((at, closer)) = field.find_closer(text, from) else {
            return Ok(Stroke::Token(token));
        };
        // Only a recorded closer can have begun in a token that is kept already.
        let rest = text.get(before..at).unwrap_or_else(|| {
            writer.go_back(&self.start);
            &text[..at]
        });
        writer.force(rest);
        self.written = text[..at].into();
        Ok(Stroke::Closed(closer))
    }

    pub fn keep(&mut self, writer: &mut Writer, token: Token) -> Result<()> {
        self.kept.push(token);
        self.written
            .extend(writer.planner.vocabulary().piece(token));
        writer.keep(token, self.field.purpose)
    }

    /// Tokens kept so far.
    pub fn tokens(&self) -> usize {
        self.kept.len()
    }

    /// Keeps only the first `tokens`. A grammar can't step back, so it is run again.
    pub fn go_back(&mut self, writer: &Writer, tokens: usize) -> Result<()> {
        self.kept.truncate(tokens);
        self.grammar = self.field.grammar(writer.planner, &self.joint)?;
        self.kept
            .iter()
            .for_each(|token| self.grammar.accept(*token));
        self.written = self
            .kept
            .iter()
            .flat_map(|token| writer.planner.vocabulary().piece(*token))
            .collect();
        Ok(())
    }

    /// Whether the text ends neither inside a character nor inside an escape.
    pub fn is_settled(&self) -> bool {
        str::from_utf8(&self.written).is_ok_and(|text| !text.ends_with('\\'))
    }

    /// For a field that the planner may not have closed: is it usable as it stands?
    pub fn check(&self, writer: &mut Writer) -> Result<()> {
        ensure!(
            self.is_settled() && (self.field.body.is_empty() || !self.value().trim().is_empty()),
            "the planner has no token left to write; loosen bias.ban or {}",
            self.field.file.name
        );
        if self.written.is_empty() {
            writer.force(&self.joint);
        }
        Ok(())
    }

    fn value(&self) -> &str {
        whole_characters(&self.written)
            .get(self.joint.len()..)
            .unwrap_or_default()
    }
}

/// Only the first letter's case counts: kept from "Marr", a small planner writes "MarR".
fn holds(text: &str, stale: &str) -> bool {
    let is_at = |(at, _)| {
        text.get(at..at + stale.len())
            .is_some_and(|found: &str| found.eq_ignore_ascii_case(stale))
    };
    stale
        .chars()
        .next()
        .is_some_and(|first| text.match_indices(first).any(is_at))
}

/// A GBNF expression for any one of `texts`, whatever they hold.
pub fn one_of(texts: &[impl AsRef<str>]) -> String {
    texts
        .iter()
        .map(|text| literal(text.as_ref()))
        .collect::<Vec<_>>()
        .join(" | ")
}

fn literal(text: &str) -> String {
    format!(
        "\"{}\"",
        text.chars()
            .map(|c| format!("\\U{:08X}", u32::from(c)))
            .collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn capitals_inside_a_name_dont_disguise_it() {
        let texts = ["Old MarR", "Marr", "marred", "Mar", "Maé"];
        assert_eq!(
            texts.map(|text| super::holds(text, "Marr")),
            [true, true, false, false, false]
        );
    }
}
