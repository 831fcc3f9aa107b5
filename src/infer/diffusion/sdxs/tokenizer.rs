//! CLIP's tokenizer, built from `vocab.json` and `merges.txt`.
//!
//! No special token is registered with it, so `<|endoftext|>` in a prompt is ordinary text.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::chunks::{self, CHUNK_TOKENS, Ending};
use crate::infer::checkpoint::read_json;
use crate::infer::tokenizer;

/// Every chunk costs a pass of CLIP. Real prompts take four at most.
const MAX_TOKENS: usize = 16 * CHUNK_TOKENS;
/// Far more than [`MAX_TOKENS`] of real text, and checked first so that a huge prompt costs nothing.
const MAX_BYTES: usize = 32 * 1024;

const START: &str = "<|startoftext|>";
const END: &str = "<|endoftext|>";
const END_OF_WORD: &str = "</w>";
const WORDS: &str = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+";

/// The start token, up to 75 of the prompt's, the end token, and padding.
pub type Chunk = [u32; CHUNK_TOKENS + 2];

type Vocab = HashMap<String, u32>;
type Merges = Vec<(String, String)>;

pub struct Tokenizer {
    /// One more than the largest id.
    pub vocab_size: usize,
    words: tokenizers::Tokenizer,
    start: u32,
    end: u32,
    pad: u32,
}

impl Tokenizer {
    pub fn load(folder: &Path) -> Result<Self> {
        let vocab_file = folder.join("vocab.json");
        let vocab: Vocab = read_json(&vocab_file)?;
        let id = |token: &str| {
            let id = vocab.get(token).copied();
            id.with_context(|| format!("{} lacks the token {token}", vocab_file.display()))
        };
        let (start, end, pad) = (id(START)?, id(END)?, id(&pad_token(folder)?)?);
        let vocab_size = vocab.values().max().map_or(0, |&id| id as usize + 1);
        let merges_file = folder.join("merges.txt");
        let words = read_merges(&merges_file, &vocab)
            .and_then(|merges| assemble(vocab, merges))
            .with_context(|| {
                format!("cannot read {} with its vocab.json", merges_file.display())
            })?;
        Ok(Self {
            vocab_size,
            words,
            start,
            end,
            pad,
        })
    }

    pub fn encode(&self, prompt: &str) -> Result<Vec<Chunk>> {
        let too_long = |size: usize, limit: usize, unit: &str| {
            format!(
                "the picture prompt is {size} {unit} long, and the limit is {limit}; shorten it"
            )
        };
        ensure!(
            prompt.len() <= MAX_BYTES,
            too_long(prompt.len(), MAX_BYTES, "bytes")
        );
        let ids = tokenizer::ids(&self.words, prompt, &tokenizer::bare())?;
        ensure!(
            ids.len() <= MAX_TOKENS,
            too_long(ids.len(), MAX_TOKENS, "tokens")
        );
        let endings: Vec<_> = ids
            .iter()
            .map(|id| ending(&self.words.id_to_token(*id).unwrap_or_default()))
            .collect();
        let chunks = chunks::split(&endings).into_iter();
        Ok(chunks.map(|range| self.frame(&ids[range])).collect())
    }

    fn frame(&self, ids: &[u32]) -> Chunk {
        let mut chunk = [self.pad; CHUNK_TOKENS + 2];
        chunk[0] = self.start;
        chunk[1..=ids.len()].copy_from_slice(ids);
        chunk[ids.len() + 1] = self.end;
        chunk
    }
}

fn ending(token: &str) -> Ending {
    match token.strip_suffix(END_OF_WORD) {
        Some(text) if text.ends_with(['.', ',']) => Ending::Descriptor,
        Some(_) => Ending::Word,
        None => Ending::Nothing,
    }
}

/// Either file may name the pad token, as a string or as an object, and neither has to exist.
fn pad_token(folder: &Path) -> Result<String> {
    let files = ["special_tokens_map.json", "tokenizer_config.json"].map(|name| folder.join(name));
    for file in files.iter().filter(|file| file.exists()) {
        let config: Value = read_json(file)?;
        let token = &config["pad_token"];
        if let Some(text) = token.as_str().or(token["content"].as_str()) {
            return Ok(text.into());
        }
    }
    Ok(END.into())
}

/// Checks each merge against the vocabulary, because the library panics on some that are not in it.
fn read_merges(file: &Path, vocab: &Vocab) -> Result<Merges> {
    let text = std::fs::read_to_string(file)?;
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("#version"));
    let merge = |line: &str| match line.split_once(' ') {
        Some((a, b)) if vocab.contains_key(&format!("{a}{b}")) => Ok((a.into(), b.into())),
        _ => bail!("{line:.40} is not a pair whose join is in vocab.json"),
    };
    let merges: Merges = lines.map(merge).collect::<Result<_>>()?;
    ensure!(!merges.is_empty(), "it is empty");
    Ok(merges)
}

fn assemble(vocab: Vocab, merges: Merges) -> Result<tokenizers::Tokenizer> {
    // Inverted: the matches are kept, and the spaces between them are removed.
    let words = json!({"type": "Split", "pattern": {"Regex": WORDS}, "behavior": "Removed", "invert": true});
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "use_regex": false});
    let file = json!({
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [words, bytes]},
        "model": {"type": "BPE", "vocab": vocab, "merges": merges, "end_of_word_suffix": END_OF_WORD},
    });
    tokenizer::parse(&file.to_string())
}
