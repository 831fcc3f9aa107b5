//! A recorded Response 1, whose tokens stand in for the sampler's picks. It is how `bench` gets a
//! real turn's work out of any weights.

use std::collections::HashMap;

use anyhow::{Context, Result};

use crate::infer::planner::{Token, Vocabulary};

pub struct Prompter {
    /// The turn's text, from its request to the end of Response 1.
    turn: String,
    /// By the byte at which each starts.
    tokens: HashMap<usize, Token>,
}

impl Prompter {
    pub fn new(turn: String, vocabulary: &Vocabulary) -> Result<Self> {
        let mut end = 0;
        let placed = |token| {
            let start = end;
            end += vocabulary.piece(token).len();
            (start, token)
        };
        Ok(Self {
            tokens: vocabulary.encode(&turn)?.into_iter().map(placed).collect(),
            turn,
        })
    }

    /// The token that follows `so_far`, the turn's text.
    pub fn next(&self, so_far: &[u8], vocabulary: &Vocabulary) -> Result<Token> {
        // Forced text may have ended inside a token.
        let token = match (
            self.tokens.get(&so_far.len()),
            self.turn.get(so_far.len()..),
        ) {
            (None, Some(rest)) => vocabulary.encode(rest)?.first().copied(),
            (token, _) => token.copied(),
        };
        token
            .filter(|_| self.turn.as_bytes().starts_with(so_far))
            .with_context(|| {
                let last = String::from_utf8_lossy(&so_far[so_far.len().saturating_sub(80)..]);
                format!("the recorded turn doesn't fit the protocol, at {last:?}")
            })
    }
}
