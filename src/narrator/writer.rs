//! The turn in progress. The engine forces text, the planner draws tokens, and both land in one list.

use std::collections::HashSet;

use anyhow::Result;

use super::chapters::{Summaries, recap};
use super::context::Context;
use super::prompter::Prompter;
use super::script::Script;
use super::{Listener, Narrator, Progress};
use crate::config::{SamplerSettings, Spread};
use crate::infer::planner::{Grammar, Planner, Sampler, Stage, Token};
use crate::story::bible::Bible;
use crate::story::guards::Guard;
use crate::story::sound::Sound;
use crate::story::{Action, Redraw, StepId, Story, Trace};

/// Turns of narration that the penalties are given. Their own settings may look back over fewer.
const REMEMBERED_TURNS: usize = 30;
/// Sentences and pins that may each use all their redraws in one turn.
const REDRAWN_IN_A_TURN: usize = 3;
/// A trained planner has a favourite. With the flat scores of random weights, the sampler would try
/// the whole vocabulary against the grammar.
const RECORDED_LEAD: f32 = 100.0;

/// What a token is for, which sets its sampler and its biases.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The first token of Response 1.
    Opening,
    Prose,
    Bookkeeping,
}

pub struct Writer<'a, 'l> {
    pub planner: &'a mut Planner,
    pub script: &'a Script,
    pub story: &'a Story,
    pub action: &'a Action,
    pub trace: Trace,
    pub prompter: Option<Prompter>,
    pub sounds: &'a [Sound],
    pub bible: &'a Bible,
    context: &'a mut Context,
    listener: &'a mut Listener<'l>,
    prose: Sampler,
    bookkeeping: Sampler,
    /// Kept from the penalties, which would otherwise teach the planner to misspell them.
    name_tokens: HashSet<Token>,
    tokens: Vec<Token>,
    /// Forced text that follows `tokens`. It stays text until the next draw, so that neighbouring
    /// pieces are tokenized together, as the model saw them in training.
    pending: String,
    /// The turn's text so far. It may end inside a character.
    transcript: Vec<u8>,
}

/// A point of the turn to read from, or to go back to.
#[derive(Clone)]
pub struct Mark {
    tokens: usize,
    pending: String,
    transcript: usize,
}

impl<'a, 'l> Writer<'a, 'l> {
    pub fn new(
        narrator: &'a mut Narrator,
        story: &'a Story,
        action: &'a Action,
        id: StepId,
        listener: &'a mut Listener<'l>,
    ) -> Result<Self> {
        let Narrator {
            planner,
            script,
            context,
            bible,
            ..
        } = narrator;
        let settings = &script.settings;
        let seed = id.seed(story.seed);
        let seed = ((seed ^ seed >> 32) as u32).wrapping_mul(4);
        let names = story
            .record()
            .entries()
            .iter()
            .flat_map(|entry| entry.name.split(' '));
        let names: String = names
            .filter(|word| word.starts_with(char::is_uppercase))
            .flat_map(|word| ["\n", word, " ", word])
            .collect();
        let mut writer = Self {
            prose: Sampler::new(planner, &prose_stages(&settings.sampler), seed),
            bookkeeping: Sampler::new(planner, &spread_stages(&settings.bookkeeping, None), !seed),
            name_tokens: planner.vocabulary().encode(&names)?.into_iter().collect(),
            planner,
            script,
            story,
            action,
            context,
            listener,
            trace: Trace::default(),
            prompter: None,
            sounds: &[],
            bible,
            tokens: Vec::new(),
            pending: String::new(),
            transcript: Vec::new(),
        };
        // The worked example and the action count as said, so that a small planner recites neither.
        let example = writer
            .script
            .templates
            .example
            .iter()
            .map(|turn| turn.calls.text.as_str());
        let recent: Vec<_> = story
            .turns()
            .rev()
            .take(REMEMBERED_TURNS)
            .map(|turn| turn.narration())
            .collect();
        for text in example
            .chain(recent.into_iter().rev())
            .chain([action.text.as_str()])
        {
            writer
                .planner
                .vocabulary()
                .encode(text)?
                .into_iter()
                .for_each(|token| writer.remember(token));
        }
        Ok(writer)
    }

    /// Adds text for the planner to read. Special tokens in it are real.
    pub fn force(&mut self, text: &str) {
        self.pending.push_str(text);
        self.transcript.extend(text.as_bytes());
    }

    /// Takes back a forced character that usually shares a token with what follows, for the
    /// planner to write itself. Left alone at the end, it would skew the next draw.
    pub fn take_back_joint(&mut self) -> String {
        if !self.pending.ends_with([' ', ')']) {
            return String::new();
        }
        self.transcript.pop();
        self.pending.pop().into_iter().collect()
    }

    /// Draws a token to follow `written`, the bytes of the present field or response, and doesn't
    /// add it yet. `admits` sees `written` with the token's text. `None` means that nothing is allowed.
    pub fn draw(
        &mut self,
        purpose: Purpose,
        mut grammar: Option<&mut Grammar>,
        written: &[u8],
        admits: &dyn Fn(&str) -> bool,
    ) -> Result<Option<Token>> {
        self.catch_up()?;
        let rails = &self.script.guardrails;
        let recorded = self
            .prompter
            .as_ref()
            .map(|prompter| prompter.next(&self.transcript, &self.planner.vocabulary()))
            .transpose()?;
        let sampler = if purpose == Purpose::Prose {
            &mut self.prose
        } else {
            &mut self.bookkeeping
        };
        self.trace.written_tokens += 1;
        let drawn = self.planner.draw(|mut logits, vocabulary| {
            rails.mask(&mut logits, grammar.is_some());
            match purpose {
                Purpose::Opening => {
                    let opener = rails.opener.0 as usize;
                    let unbiased = chance(&logits, opener);
                    logits[opener] += self.script.settings.bias.tool_call;
                    self.trace.opener_chance = [unbiased, chance(&logits, opener)];
                }
                Purpose::Prose => rails.favour(&mut logits, &self.tokens),
                Purpose::Bookkeeping => {}
            }
            if let Some(token) = recorded {
                logits[token.0 as usize] += RECORDED_LEAD;
            }
            Ok(sampler.draw(&logits, grammar.as_deref_mut(), |token| {
                let text = [written, &vocabulary.piece(token)].concat();
                Some(token) == recorded
                    || vocabulary.is_special(token)
                    || rails.admits(&text) && admits(whole_characters(&text))
            }))
        })?;
        let token = recorded.or(drawn);
        grammar
            .zip(token)
            .into_iter()
            .for_each(|(grammar, token)| grammar.accept(token));
        Ok(token)
    }

    /// Draws the first token of Response 1, without adding it. Anything but the opener is a repair.
    pub fn opens_with_call(&mut self) -> Result<bool> {
        let first = self.draw(Purpose::Opening, None, &[], &|_| true)?;
        let is_opener = first == Some(self.script.guardrails.opener);
        if !is_opener {
            let text = self.planner.vocabulary().decode(first.as_slice());
            self.trace
                .repairs
                .push(format!("Response 1 opened with {text:?}, not a call"));
        }
        Ok(is_opener)
    }

    /// Whether the planner would go on with `other` rather than `usual`, once `bias` is added where they part. It adds neither.
    pub fn prefers(&mut self, other: &str, usual: &str, bias: f32) -> Result<bool> {
        let start = self.mark();
        let spell = |text| {
            self.planner
                .vocabulary()
                .encode(&format!("{}{text}", self.pending))
        };
        let (other, usual) = (spell(other)?, spell(usual)?);
        let Some(fork) = other.iter().zip(&usual).position(|(a, b)| a != b) else {
            return Ok(false);
        };
        self.pending.clear();
        self.tokens.extend(&usual[..fork]);
        self.catch_up()?;
        self.trace.written_tokens += 1;
        let choices = [other[fork], usual[fork]];
        let drawn = self.planner.draw(|mut logits, _| {
            logits[choices[0].0 as usize] += bias;
            Ok(self.bookkeeping.draw_among(&logits, &choices))
        })?;
        self.go_back(&start);
        Ok(drawn == Some(choices[0]) && !self.is_replaying())
    }

    /// Adds a drawn token.
    pub fn keep(&mut self, token: Token, purpose: Purpose) -> Result<()> {
        self.tokens.push(token);
        self.transcript
            .extend(self.planner.vocabulary().piece(token));
        if purpose == Purpose::Prose {
            self.remember(token);
        }
        (self.listener)(Progress::Writing)
    }

    pub fn report(&mut self, progress: Progress) -> Result<()> {
        (self.listener)(progress)
    }

    pub fn is_replaying(&self) -> bool {
        self.prompter.is_some()
    }

    /// The least and the most. A recorded narration is as long as it is.
    pub fn word_limits(&self) -> (usize, usize) {
        let limits = &self.script.settings.narration;
        if self.is_replaying() {
            (0, usize::from(u16::MAX))
        } else {
            (limits.min_words, limits.max_words)
        }
    }

    pub fn is_on(&self, guard: Guard) -> bool {
        let guards = &self.script.settings.guards;
        match guard {
            Guard::Repeats => guards.repeats,
            Guard::Agency => guards.agency,
            Guard::Menus => guards.menus,
            Guard::Dead => guards.dead,
            Guard::Pins => guards.pins,
            Guard::Vague => guards.vague,
        }
    }

    /// For something that has been drawn again `redraws` times already.
    pub fn may_redraw(&self, redraws: usize) -> bool {
        let most = self.script.settings.guards.redraws;
        !self.is_replaying()
            && redraws < most
            && self.trace.redraws.len() < REDRAWN_IN_A_TURN * most
    }

    /// Takes back `text`, which was written since `mark`.
    pub fn send_back(&mut self, guard: Guard, text: &str, mark: &Mark) {
        // The token that ended it was drawn, and not kept.
        self.trace.upkeep_tokens += self.tokens.len() - mark.tokens + 1;
        self.trace.redraws.push(Redraw {
            guard,
            text: text.to_owned(),
        });
        self.go_back(mark);
    }

    /// A mark that costs nothing to draw from again, until the next hold.
    pub fn hold(&mut self) -> Result<Mark> {
        let joint = self.take_back_joint();
        self.catch_up()?;
        self.planner.hold()?;
        self.force(&joint);
        Ok(self.mark())
    }

    pub fn mark(&self) -> Mark {
        Mark {
            tokens: self.tokens.len(),
            pending: self.pending.clone(),
            transcript: self.transcript.len(),
        }
    }

    pub fn since(&self, mark: &Mark) -> &[u8] {
        &self.transcript[mark.transcript..]
    }

    pub fn text_since(&self, mark: &Mark) -> &str {
        whole_characters(self.since(mark))
    }

    pub fn go_back(&mut self, mark: &Mark) {
        self.tokens.truncate(mark.tokens);
        self.pending.clone_from(&mark.pending);
        self.transcript.truncate(mark.transcript);
    }

    /// Hands the turn to the context. What was forced last is read later, with the next read-ahead.
    pub fn finish(mut self, id: StepId) -> Result<Trace> {
        self.encode_pending()?;
        self.context.push(id, &self.tokens);
        Ok(Trace {
            read_tokens: self.planner.take_read_tokens(),
            ..self.trace
        })
    }

    fn encode_pending(&mut self) -> Result<()> {
        if !self.pending.is_empty() {
            self.tokens.extend(
                self.planner
                    .vocabulary()
                    .encode(&std::mem::take(&mut self.pending))?,
            );
        }
        Ok(())
    }

    /// Has the planner read all that is forced.
    pub fn catch_up(&mut self) -> Result<()> {
        self.encode_pending()?;
        if self.context.tokens().len() + self.tokens.len() > self.planner.capacity() {
            let (script, planner) = (self.script, &*self.planner);
            let mut recap =
                |then: &Story, room| recap(then, &Summaries::new(), room, script, planner);
            self.context
                .rebuild(self.story, script, planner, self.tokens.len(), &mut recap)?;
        }
        let all = [self.context.tokens(), &self.tokens].concat();
        self.planner.read(&all, &mut |done, total| {
            (self.listener)(Progress::Reading { done, total })
        })
    }

    fn remember(&mut self, token: Token) {
        if !self.name_tokens.contains(&token) {
            self.prose.remember(token);
        }
    }
}

/// The softmax at `index`. It is 0 where the model gave no finite scores.
fn chance(logits: &[f32], index: usize) -> f32 {
    (1.0 / logits
        .iter()
        .map(|logit| (logit - logits[index]).exp())
        .sum::<f32>())
    .max(0.0)
}

/// `bytes` without a character that a token boundary has cut.
pub fn whole_characters(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// In llama.cpp's usual order, so that presets from its other front ends mean the same here.
fn prose_stages(sampler: &SamplerSettings) -> Vec<Stage> {
    let penalties = Stage::Penalties {
        last_n: sampler.penalty_last_n,
        repeat: sampler.repeat_penalty,
        frequency: sampler.frequency_penalty,
        presence: sampler.presence_penalty,
    };
    let dry = Stage::Dry {
        multiplier: sampler.dry_multiplier,
        base: sampler.dry_base,
        allowed_length: sampler.dry_allowed_length,
        last_n: sampler.dry_last_n,
    };
    let xtc = Stage::Xtc {
        probability: sampler.xtc_probability,
        threshold: sampler.xtc_threshold,
    };
    [
        vec![penalties, dry],
        spread_stages(&sampler.spread, Some(xtc)),
    ]
    .concat()
}

pub fn spread_stages(spread: &Spread, xtc: Option<Stage>) -> Vec<Stage> {
    let cuts = [
        Stage::TopK(spread.top_k),
        Stage::TopP(spread.top_p),
        Stage::MinP(spread.min_p),
    ];
    cuts.into_iter()
        .chain(xtc)
        .chain([Stage::Temperature(spread.temperature)])
        .collect()
}
