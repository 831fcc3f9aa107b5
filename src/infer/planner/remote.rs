//! A planner on another machine. Bans, grammars and samplers run here, on a copy of its vocabulary.

use std::collections::HashSet;
use std::io::BufWriter;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, ensure};
use candle_core::quantized::gguf_file::{self, Value};
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_sys_2::{LLAMA_TOKEN_TYPE_CONTROL, LLAMA_TOKEN_TYPE_NORMAL};
use regex::bytes::Regex;

use super::local::load_model;
use super::server::{Completion, Server};
use super::{Scores, Token};

/// Of a token whose probability is too small for the server's floats.
const LEAST_LOGIT: f32 = -110.0;

/// One planner's use of a server.
pub struct Session {
    pub remote: Arc<Remote>,
    /// The last prompt, if the server is known to have it.
    sent: Option<Vec<Token>>,
}

pub struct Remote {
    server: Server,
    /// A vocabulary with no weights.
    pub mirror: LlamaModel,
    pub chat_template: String,
    pub capacity: usize,
    /// The server's name for its model.
    name: String,
    newline: Token,
}

impl Remote {
    /// `context` is capped at what one of the server's slots holds.
    pub fn connect(server: Server, context: u32) -> Result<Self> {
        let (properties, size) = (server.properties()?, server.vocabulary_size()?);
        let newline = *server
            .tokenize("\n", false)?
            .last()
            .context("the planner's server has no token for a new line")?;
        // The only request that gives every token's bytes.
        let Completion {
            model: name,
            completion_probabilities: [all],
            ..
        } = server.complete(&[newline], size, newline, &mut || Ok(()))?;
        let mut candidates = all.top_logprobs;
        candidates.sort_by_key(|candidate| candidate.id);
        ensure!(
            candidates.iter().map(|candidate| candidate.id).eq(0..size),
            "the planner's server didn't give its whole vocabulary; update llama-server"
        );
        let mut pieces: Vec<_> = candidates
            .into_iter()
            .map(|candidate| (is_markup(&candidate.bytes), candidate.bytes))
            .collect();
        let unspelled = (0..size).filter(|id| pieces[*id].1.is_empty());
        let spellings = server.detokenize(
            &unspelled
                .flat_map(|id| [Token(id as i32), newline])
                .collect::<Vec<_>>(),
        )?;
        for ((_, piece), spelling) in pieces
            .iter_mut()
            .filter(|(_, piece)| piece.is_empty())
            .zip(spellings.split('\n'))
        {
            piece.extend(spelling.as_bytes());
        }
        let id_of = |spelling: &str| {
            pieces.iter().position(|(is_special, piece)| {
                *is_special && !piece.is_empty() && piece == spelling.as_bytes()
            })
        };
        let (bos, eos) = (id_of(&properties.bos_token), id_of(&properties.eos_token));
        let adds_bos = bos.is_some()
            && server
                .tokenize("", true)?
                .first()
                .map(|token| token.0 as usize)
                == bos;
        let ends = [("bos_token_id", bos), ("eos_token_id", eos)]
            .into_iter()
            .filter_map(|(key, id)| Some((key, Value::U32(id? as u32))));
        Ok(Self {
            mirror: mirror(
                &pieces,
                ends.chain([("add_bos_token", Value::Bool(adds_bos))]),
            )?,
            chat_template: properties.chat_template,
            // The server wants room for its own pick.
            capacity: (context as usize).min(
                properties
                    .default_generation_settings
                    .n_ctx
                    .saturating_sub(2),
            ),
            server,
            name,
            newline,
        })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        let tokens = self.server.tokenize(text, false)?;
        ensure!(
            tokens
                .iter()
                .all(|token| (0..self.mirror.n_vocab()).contains(&token.0)),
            Changed
        );
        Ok(tokens)
    }
}

impl Session {
    pub fn new(remote: Arc<Remote>) -> Self {
        Self { remote, sent: None }
    }

    /// What follows `tokens`, as far as the likeliest `count`, and how many of them the server had to read.
    pub(super) fn score(
        &mut self,
        tokens: &[Token],
        count: usize,
        watch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<(Scores, usize)> {
        let Remote {
            server,
            mirror,
            name,
            newline,
            ..
        } = &*self.remote;
        let (size, mut read) = (mirror.n_vocab() as usize, 0);
        // With a hybrid model, llama-server b9222 aborts on a prompt that is wholly in its cache. So its cache is first given another end.
        if self
            .sent
            .take()
            .is_none_or(|sent| tokens.len() == sent.len() || !tokens.starts_with(&sent))
            && let [before @ .., last] = tokens
        {
            let other =
                Token((last.0 + rand::random_range(1..mirror.n_vocab().max(2))) % mirror.n_vocab());
            read += server
                .complete(&[before, &[other]].concat(), 1, *newline, watch)?
                .timings
                .prompt_n
                .saturating_sub(1);
        }
        let Completion {
            model,
            timings,
            completion_probabilities: [next],
        } = server.complete(tokens, count.min(size), *newline, watch)?;
        ensure!(
            model == *name
                && next
                    .top_logprobs
                    .iter()
                    .all(|candidate| candidate.id < size),
            Changed
        );
        self.sent = Some(tokens.to_vec());
        let known = next
            .top_logprobs
            .iter()
            .map(|candidate| (candidate.id, candidate.logprob.max(LEAST_LOGIT)));
        let guess = known
            .clone()
            .map(|(_, logit)| logit)
            .fold(0.0, f32::min)
            .next_down();
        let mut logits = vec![guess; size];
        known.for_each(|(id, logit)| logits[id] = logit);
        Ok((
            Scores {
                logits,
                partial: (count < size).then_some((count, guess)),
            },
            read + timings.prompt_n,
        ))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the planner's server now has another model; start Talewright again")]
struct Changed;

/// The server doesn't mark tokens such as `<think>`, but no tokenizer makes a whole tag out of plain text.
fn is_markup(piece: &[u8]) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(<.*[A-Za-z].*>|\[/?[A-Z_]{3,}\d*\])?$").expect("the pattern is valid")
    });
    TAG.is_match(piece)
}

/// llama.cpp takes a vocabulary only from a file. RWKV's kind needs no merges, and can hold any bytes.
fn mirror<'a>(
    pieces: &[(bool, Vec<u8>)],
    more: impl Iterator<Item = (&'a str, Value)>,
) -> Result<LlamaModel> {
    let mut taken = HashSet::new();
    let (mut texts, mut types) = (Vec::new(), Vec::new());
    for (id, (is_special, piece)) in pieces.iter().enumerate() {
        // llama.cpp aborts on two tokens of one spelling. A byte token may repeat a letter, and has its escape for that.
        let spellings = [escaped(piece, false), escaped(piece, true)];
        let spelling = spellings
            .into_iter()
            .find(|spelling| !spelling.is_empty() && taken.insert(spelling.clone()));
        let kind = if *is_special || spelling.is_none() {
            LLAMA_TOKEN_TYPE_CONTROL
        } else {
            LLAMA_TOKEN_TYPE_NORMAL
        };
        texts.push(Value::String(
            spelling.unwrap_or_else(|| format!(r"\<unused {id}>")),
        ));
        types.push(Value::I32(kind as i32));
    }
    let vocabulary = [
        ("model", Value::String("rwkv".to_owned())),
        ("tokens", Value::Array(texts)),
        ("token_type", Value::Array(types)),
    ];
    let mut metadata: Vec<_> = vocabulary
        .into_iter()
        .chain(more)
        .map(|(key, value)| (format!("tokenizer.ggml.{key}"), value))
        .collect();
    metadata.push((
        "general.architecture".to_owned(),
        Value::String("llama".to_owned()),
    ));
    let mut file = BufWriter::new(tempfile::NamedTempFile::new()?);
    gguf_file::write(
        &mut file,
        &metadata
            .iter()
            .map(|(key, value)| (key.as_str(), value))
            .collect::<Vec<_>>(),
        &[],
    )?;
    load_model(
        file.into_inner()?.path(),
        LlamaModelParams::default().with_vocab_only(true),
    )
}

fn escaped(piece: &[u8], every_byte: bool) -> String {
    let spell = |byte: &u8| match byte {
        b' '..=b'~' if !every_byte && *byte != b'\\' => char::from(*byte).to_string(),
        _ => format!(r"\x{byte:02x}"),
    };
    piece.iter().map(spell).collect()
}
