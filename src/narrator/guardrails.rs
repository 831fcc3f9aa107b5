//! Guardrails at the token level: bans and biases on the way out, and no markup on the way in.

use anyhow::{Context, Result};
use memchr::memmem::Finder;

use super::form::{CLOSER, OPENER};
use crate::config::BiasSettings;
use crate::infer::planner::{Token, Vocabulary};

pub struct Guardrails {
    /// The first token of a call: all of `<tool_call>` for Qwen, and `<` for a model without tools.
    pub opener: Token,
    /// Never drawn: tokens that hold a banned string, and special ones such as `<think>`.
    banned: Vec<Token>,
    /// Special tokens that are drawn only outside a field: call tags, and the end of a reply.
    syntax: Vec<Token>,
    bans: Vec<Finder<'static>>,
    /// The spellings of special tokens that have no `<` or `[` to blunt.
    bare_specials: Vec<String>,
    favours: Vec<(Vec<Token>, f32)>,
}

impl Guardrails {
    pub fn new(vocabulary: &Vocabulary, bias: &BiasSettings) -> Result<Self> {
        let spellings = |(text, bias): (&String, &f32)| {
            let spaced = text
                .starts_with(char::is_alphanumeric)
                .then(|| format!(" {text}"));
            [Some(text.clone()), spaced]
                .into_iter()
                .flatten()
                .map(|text| Ok((vocabulary.encode(&text)?, *bias)))
                .collect::<Vec<_>>()
        };
        let mut rails = Self {
            opener: *vocabulary
                .encode(OPENER)?
                .first()
                .context("the planner has no token to open a call")?,
            banned: Vec::new(),
            syntax: Vec::new(),
            bans: bias
                .ban
                .iter()
                .map(|ban| Finder::new(ban).into_owned())
                .collect(),
            bare_specials: Vec::new(),
            favours: bias
                .tokens
                .iter()
                .flat_map(spellings)
                .collect::<Result<_>>()?,
        };
        for token in vocabulary.tokens() {
            let piece = vocabulary.piece(token);
            let special = vocabulary.is_special(token);
            if vocabulary.ends_reply(token)
                || piece == OPENER.as_bytes()
                || piece == CLOSER.as_bytes()
            {
                rails.syntax.push(token);
            } else if special || rails.holds_ban(&piece) {
                rails.banned.push(token);
            }
            if special && piece.len() > 1 && !piece.contains(&b'<') && !piece.contains(&b'[') {
                rails
                    .bare_specials
                    .push(String::from_utf8_lossy(&piece).into_owned());
            }
        }
        Ok(rails)
    }

    /// Outside text, changed so that no part of it becomes a special token or call syntax.
    /// llama.cpp turns `<tool_call>` into the real token even when told not to parse specials.
    /// Square brackets go too, or the planner would see placeholders to imitate.
    pub fn defuse(&self, text: &str) -> String {
        let blunt = text
            .replace('<', "‹")
            .replace('>', "›")
            .replace('[', "(")
            .replace(']', ")");
        self.bare_specials.iter().fold(blunt, |text, special| {
            text.replace(
                special,
                &special
                    .chars()
                    .map(String::from)
                    .collect::<Vec<_>>()
                    .join(" "),
            )
        })
    }

    /// Also catches a ban that is spelled across tokens, or byte by byte.
    pub fn holds_ban(&self, text: &[u8]) -> bool {
        self.bans.iter().any(|ban| ban.find(text).is_some())
    }

    /// Whether `text` is free of bans, and is UTF-8 as far as it goes.
    pub fn admits(&self, text: &[u8]) -> bool {
        !self.holds_ban(text)
            && !str::from_utf8(text).is_err_and(|error| error.error_len().is_some())
    }

    pub fn mask(&self, logits: &mut [f32], in_field: bool) {
        for token in self
            .banned
            .iter()
            .chain(if in_field { &self.syntax[..] } else { &[] })
        {
            logits[token.0 as usize] = f32::NEG_INFINITY;
        }
    }

    /// Applies `bias.tokens` after `written`. Text of several tokens is favoured at each step, but
    /// avoided only at its last, so that avoiding "Elara" leaves "Elf" alone.
    pub fn favour(&self, logits: &mut [f32], written: &[Token]) {
        for (spelling, bias) in &self.favours {
            let step = (0..spelling.len())
                .rev()
                .find(|&step| written.ends_with(&spelling[..step]));
            if let Some(step) = step.filter(|step| *bias > 0.0 || step + 1 == spelling.len()) {
                logits[spelling[step].0 as usize] += bias;
            }
        }
    }
}
