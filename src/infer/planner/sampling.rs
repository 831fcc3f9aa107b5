//! Drawing one token, under a grammar.

use anyhow::{Result, anyhow};
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_2::token::data_array::LlamaTokenDataArray;

use super::{Planner, Token, backend};

/// A token this far under the best one is 160,000 times less likely, and isn't worth checking.
const NEGLIGIBLE_LOGITS: f32 = 12.0;
/// After a band this wide, the search goes on only if it has found nothing.
const WIDEST_NEEDED: usize = 4096;
/// Candidates gathered when there is no top-k.
const UNLIMITED_POOL: usize = 2048;
/// Candidates gathered beyond top-k, to take the places of those that penalties push down.
const SPARE_POOL: usize = 24;

/// One of llama.cpp's samplers. They apply in the order given.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Penalties {
        last_n: i32,
        repeat: f32,
        frequency: f32,
        presence: f32,
    },
    Dry {
        multiplier: f32,
        base: f32,
        allowed_length: i32,
        last_n: i32,
    },
    TopK(i32),
    TopP(f32),
    MinP(f32),
    Xtc {
        probability: f32,
        threshold: f32,
    },
    Temperature(f32),
}

/// A GBNF grammar, and how far into it the text has come.
pub struct Grammar(LlamaSampler);

impl Grammar {
    pub fn new(planner: &Planner, gbnf: &str, root: &str) -> Result<Self> {
        let grammar = LlamaSampler::grammar(planner.model(), gbnf, root);
        grammar
            .map(Self)
            .map_err(|_| anyhow!(backend::take_errors()))
    }

    /// Steps over a token. One that it doesn't allow, which would make llama.cpp abort, leaves it where it is.
    pub fn accept(&mut self, token: Token) {
        let mut only = LlamaTokenDataArray::new(vec![LlamaTokenData::new(token, 0.0, 0.0)], false);
        only.apply_sampler(&mut self.0);
        if only.data[0].logit().is_finite() {
            self.0.accept(token);
        }
    }
}

pub struct Sampler {
    chain: LlamaSampler,
    pool: usize,
    /// Kept between draws, as it holds the whole vocabulary.
    ranked: Vec<LlamaTokenData>,
}

impl Sampler {
    pub fn new(planner: &Planner, stages: &[Stage], seed: u32) -> Self {
        // To llama.cpp, the largest seed means a random one.
        let seed = seed >> 1;
        let model = planner.model();
        let chain = stages.iter().map(|stage| match *stage {
            Stage::Penalties {
                last_n,
                repeat,
                frequency,
                presence,
            } => LlamaSampler::penalties(model.n_vocab(), last_n, repeat, frequency, presence),
            Stage::Dry {
                multiplier,
                base,
                allowed_length,
                last_n,
            } => LlamaSampler::dry(model, multiplier, base, allowed_length, last_n, [""; 0]),
            Stage::TopK(k) => LlamaSampler::top_k(k),
            Stage::TopP(p) => LlamaSampler::top_p(p, 1),
            Stage::MinP(p) => LlamaSampler::min_p(p, 1),
            Stage::Xtc {
                probability,
                threshold,
            } => LlamaSampler::xtc(probability, threshold, 1, seed + 1),
            Stage::Temperature(temperature) => LlamaSampler::temp(temperature),
        });
        let pool = stages.iter().find_map(|stage| match stage {
            Stage::TopK(k @ 1..) => Some(*k as usize + SPARE_POOL),
            _ => None,
        });
        let chain = LlamaSampler::chain(chain.chain([LlamaSampler::dist(seed)]), true);
        Self {
            chain,
            pool: pool.unwrap_or(UNLIMITED_POOL),
            ranked: Vec::new(),
        }
    }

    /// Counts a token toward the penalties.
    pub fn remember(&mut self, token: Token) {
        self.chain.accept(token);
    }

    /// Draws among the tokens that the grammar and `admits` both allow.
    ///
    /// Checking a whole vocabulary against a grammar can cost as much as the model does, so
    /// tokens are checked from the likeliest down, in widening bands, until the pool is full.
    pub fn draw(
        &mut self,
        logits: &[f32],
        mut grammar: Option<&mut Grammar>,
        admits: impl Fn(Token) -> bool,
    ) -> Option<Token> {
        self.ranked.clear();
        let scored = logits
            .iter()
            .zip(0..)
            .filter(|(logit, _)| logit.is_finite());
        self.ranked
            .extend(scored.map(|(logit, id)| LlamaTokenData::new(Token(id), *logit, 0.0)));
        let mut pool: Vec<LlamaTokenData> = Vec::new();
        let (mut unchecked, mut width) = (&mut self.ranked[..], 2 * self.pool);
        while !unchecked.is_empty() && pool.len() < self.pool {
            let last = width.min(unchecked.len()) - 1;
            let floor = unchecked
                .select_nth_unstable_by(last, likeliest_first)
                .1
                .logit();
            let (band, rest) = unchecked.split_at_mut(last + 1);
            let mut band = LlamaTokenDataArray::new(band.to_vec(), false);
            if let Some(grammar) = &mut grammar {
                band.apply_sampler(&mut grammar.0);
            }
            pool.extend(
                band.data
                    .iter()
                    .filter(|candidate| candidate.logit().is_finite() && admits(candidate.id())),
            );
            let is_enough = |candidate: &LlamaTokenData| {
                width >= WIDEST_NEEDED || candidate.logit() - floor > NEGLIGIBLE_LOGITS
            };
            if pool.iter().any(is_enough) {
                break;
            }
            (unchecked, width) = (rest, 8 * width);
        }
        self.pick(pool)
    }

    pub fn draw_among(&mut self, logits: &[f32], choices: &[Token]) -> Option<Token> {
        let scored = choices
            .iter()
            .map(|token| LlamaTokenData::new(*token, logits[token.0 as usize], 0.0));
        self.pick(
            scored
                .filter(|candidate| candidate.logit().is_finite())
                .collect(),
        )
    }

    fn pick(&mut self, mut pool: Vec<LlamaTokenData>) -> Option<Token> {
        // llama.cpp aborts on an empty list.
        pool.first()?;
        pool.sort_unstable_by(likeliest_first);
        LlamaTokenDataArray::new(pool, false)
            .with_sampler(&mut self.chain)
            .selected_token()
    }
}

fn likeliest_first(a: &LlamaTokenData, b: &LlamaTokenData) -> std::cmp::Ordering {
    b.logit().total_cmp(&a.logit()).then(a.id().cmp(&b.id()))
}
