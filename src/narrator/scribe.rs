//! Requests beside the story: one message, and a reply of labelled lines that the planner fills in.
//!
//! Each has a planner of its own, on the same weights. So it comes out the same whenever there is
//! time for it, and one that is interrupted goes on from the line that it was writing.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::field::{Field, one_of};
use super::script::Script;
use super::stale::opening;
use super::templates::GrammarFile;
use super::writer::{spread_stages, whole_characters};
use super::{Listener, Progress};
use crate::config::Spread;
use crate::infer::planner::{BATCH, Interrupt, Interrupted, Planner, Sampler, Token};
use crate::story::prose;

/// Tokens of room for a reply. A longer one is read again on a larger planner.
const REPLY_ROOM: usize = 1024;
/// Ends a line whose grammar has no bound.
const LINE_TOKENS: usize = 400;

/// Where the lines of finished requests are kept.
pub trait Drafts {
    fn get(&self, key: &str) -> Option<Vec<String>>;
    fn put(&self, key: &str, lines: &[String]);
}

#[derive(Default)]
pub struct Scribe {
    pub interrupt: Interrupt,
    in_hand: Reply,
}

#[derive(Default)]
struct Reply {
    key: String,
    planner: Option<Planner>,
    tokens: Vec<Token>,
    /// The end of the last line, which has no tokens yet.
    unread: String,
    lines: Vec<String>,
}

/// What a request needs.
pub struct Desk<'a, 'l> {
    pub scribe: &'a mut Scribe,
    pub script: &'a Script,
    pub planner: &'a Planner,
    pub drafts: Option<&'a dyn Drafts>,
    pub listener: &'a mut Listener<'l>,
}

/// A reply being written. Lines that were written before an interruption come back at no cost.
pub struct Page<'p, 'a, 'l> {
    desk: &'p mut Desk<'a, 'l>,
    seed: u64,
    /// Those of a request that was finished before.
    stored: Option<Vec<String>>,
    lines: usize,
    /// Since the last line that the planner wrote.
    forced: String,
    /// The reply so far.
    pub text: String,
    /// The sentences among its lines.
    pub sentences: Vec<String>,
}

/// How one line is written.
pub struct Line<'a> {
    pub file: &'a GrammarFile,
    pub rule: &'a str,
    pub spread: &'a Spread,
    pub avoided: &'a [String],
    /// Ends it before the planner does.
    pub is_enough: &'a dyn Fn(&str) -> bool,
}

impl<'a> Line<'a> {
    pub fn new(file: &'a GrammarFile, rule: &'a str, spread: &'a Spread) -> Self {
        Self {
            file,
            rule,
            spread,
            avoided: &[],
            is_enough: &|_| false,
        }
    }
}

impl<'a, 'l> Desk<'a, 'l> {
    /// `fill` asks for the reply's lines. Given the same lines, it must ask for the same next one.
    pub fn ask<T>(
        &mut self,
        message: &str,
        seed: u64,
        fill: impl FnOnce(&mut Page) -> Result<T>,
    ) -> Result<T> {
        let (before, after) = &self.script.frame.aside;
        let forced = format!("{before}{}{after}", self.script.guardrails.defuse(message));
        let request = (
            env!("CARGO_PKG_VERSION"),
            &self.script.templates.bible_grammar.rules,
            seed,
            message,
        );
        let key = hex::encode(Sha256::digest(format!("{request:?}")));
        let stored = self.drafts.and_then(|drafts| drafts.get(&key));
        let is_new = stored.is_none();
        if is_new && self.scribe.in_hand.key != key {
            self.scribe.in_hand = Reply {
                key,
                ..Reply::default()
            };
        }
        let answer = fill(&mut Page {
            desk: self,
            seed,
            stored,
            lines: 0,
            forced,
            text: String::new(),
            sentences: Vec::new(),
        })?;
        if is_new {
            let reply = std::mem::take(&mut self.scribe.in_hand);
            self.drafts
                .inspect(|drafts| drafts.put(&reply.key, &reply.lines));
        }
        Ok(answer)
    }
}

impl Page<'_, '_, '_> {
    /// Text that the engine writes.
    pub fn put(&mut self, text: &str) {
        self.text += text;
        self.forced += &self.desk.script.guardrails.defuse(text);
    }

    pub fn given(&mut self, label: &str, value: &str) -> String {
        self.put(&format!("{label}: {value}\n"));
        value.to_owned()
    }

    /// Under a rule of `grammars/bible.gbnf`, with the sampler for prose.
    pub fn words(&mut self, label: &str, rule: &str, avoided: &[String]) -> Result<String> {
        let script = self.desk.script;
        self.write(
            label,
            &Line {
                avoided,
                ..Line::new(
                    &script.templates.bible_grammar,
                    rule,
                    &script.settings.sampler.spread,
                )
            },
        )
    }

    /// It can't open as an earlier one of this reply does, or a small planner would write the same one throughout.
    pub fn sentence(&mut self, label: &str) -> Result<String> {
        let sentence = self.words(label, "sentence", &openings(&self.sentences))?;
        self.sentences.push(sentence.clone());
        Ok(sentence)
    }

    /// A sentence that opens with `subject`, and goes on unlike any of `earlier`.
    pub fn deed(&mut self, label: &str, subject: &str, earlier: &[String]) -> Result<String> {
        let (script, avoided) = (self.desk.script, openings(earlier));
        self.put(&format!("{label}: {subject}"));
        let line = Line {
            avoided: &avoided,
            ..Line::new(
                &script.templates.bible_grammar,
                "deed",
                &script.settings.sampler.spread,
            )
        };
        let sentence = format!("{subject} {}", self.go_on(" ", &line)?);
        self.sentences.push(sentence.clone());
        Ok(sentence)
    }

    /// One sentence, after an opening quotation mark.
    pub fn quoted(&mut self, label: &str, avoided: &[String]) -> Result<String> {
        let script = self.desk.script;
        self.put(&format!("{label}: \""));
        self.go_on(
            "",
            &Line {
                avoided,
                ..Line::new(
                    &script.templates.bible_grammar,
                    "spoken",
                    &script.settings.sampler.spread,
                )
            },
        )
    }

    /// Gives the index of one of `options`.
    pub fn choose(&mut self, label: &str, options: &[impl AsRef<str>]) -> Result<usize> {
        let script = self.desk.script;
        let options: Vec<_> = options
            .iter()
            .map(|option| script.guardrails.defuse(option.as_ref()))
            .collect();
        if let [only] = &options[..] {
            self.given(label, only);
            return Ok(0);
        }
        let chosen = self.write(
            label,
            &Line::new(
                &script.templates.bible_grammar,
                &one_of(&options),
                &script.settings.bookkeeping,
            ),
        )?;
        Ok(options
            .iter()
            .position(|option| *option == chosen)
            .unwrap_or_default())
    }

    /// With an empty `label`, the line is the whole reply.
    pub fn write(&mut self, label: &str, line: &Line) -> Result<String> {
        let (colon, joint) = if label.is_empty() {
            ("", "")
        } else {
            (":", " ")
        };
        self.put(&format!("{label}{colon}"));
        self.go_on(joint, line)
    }

    /// Ends a line that [`Self::put`] has begun.
    pub fn go_on(&mut self, joint: &str, line: &Line) -> Result<String> {
        while self.stored.is_none() && self.lines == self.desk.scribe.in_hand.lines.len() {
            // The listener says whether an interrupt was meant for this request.
            match self.draw(line, joint) {
                Err(error) if error.is::<Interrupted>() => {}
                outcome => outcome?,
            }
        }
        let lines = self
            .stored
            .as_ref()
            .unwrap_or(&self.desk.scribe.in_hand.lines);
        let value = prose::one_line(lines.get(self.lines).map_or("", String::as_str));
        self.lines += 1;
        self.forced.clear();
        self.text += &format!("{joint}{value}\n");
        Ok(value)
    }

    /// Adds a line to the reply in hand, or else leaves it as it was.
    fn draw(&mut self, line: &Line, joint: &str) -> Result<()> {
        let Desk {
            scribe,
            script,
            planner,
            listener,
            ..
        } = &mut *self.desk;
        let (reply, vocabulary) = (&mut scribe.in_hand, planner.vocabulary());
        let mut watch = |_, _| listener(Progress::Writing);
        watch(0, 0)?;
        let mut tokens = [
            &reply.tokens[..],
            &vocabulary.encode(&format!("{}{}", reply.unread, self.forced))?,
        ]
        .concat();
        let own = match reply
            .planner
            .take()
            .filter(|own| own.capacity() >= tokens.len() + LINE_TOKENS)
        {
            Some(own) => reply.planner.insert(own),
            None => reply.planner.insert(
                planner.yielding_twin(tokens.len() + REPLY_ROOM, scribe.interrupt.clone())?,
            ),
        };
        while !own.is_remote() && own.keep_shared(&tokens)? < tokens.len() {
            own.read(
                &tokens[..tokens.len().min(own.tokens().len() + BATCH)],
                &mut watch,
            )?;
            own.hold()?;
        }
        let mut grammar =
            Field::bookkeeping(line.file, line.rule, &["\n"]).grammar(planner, joint)?;
        let seed = (self.seed as u32)
            .wrapping_mul(1009)
            .wrapping_add(self.lines as u32)
            .wrapping_mul(4);
        let mut sampler = Sampler::new(planner, &spread_stages(line.spread, None), seed);
        let (mut written, mut kept, end) = (Vec::new(), 0, tokens.len() + LINE_TOKENS);
        while tokens.len() < end {
            own.read(&tokens, &mut watch)?;
            let with = |token| [&written[..], &vocabulary.piece(token)].concat();
            let admits = |text: &[u8]| {
                script.guardrails.admits(text)
                    && !line
                        .avoided
                        .iter()
                        .any(|stale| whole_characters(text).contains(stale))
            };
            let drawn = own.draw(|mut logits, _| {
                script.guardrails.mask(&mut logits, true);
                Ok(sampler.draw(&logits, Some(&mut grammar), |token| admits(&with(token))))
            })?;
            let Some(token) = drawn else {
                break;
            };
            grammar.accept(token);
            written = with(token);
            if written.contains(&b'\n') || (line.is_enough)(whole_characters(&written)) {
                break;
            }
            tokens.push(token);
            kept = written.len();
        }
        let value = whole_characters(&written)
            .lines()
            .next()
            .unwrap_or_default();
        reply.unread = format!("{}\n", value.get(kept..).unwrap_or_default());
        reply.tokens = tokens;
        reply.lines.push(value.to_owned());
        Ok(())
    }
}

/// Those that are long enough to tell a copy by.
pub fn openings<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    texts
        .into_iter()
        .map(|text| opening(text))
        .filter(|start| start.matches(' ').count() > 1)
        .collect()
}
