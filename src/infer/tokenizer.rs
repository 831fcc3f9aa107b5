//! Hugging Face's tokenizers, with this crate's errors. The planner has llama.cpp's.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use serde::Deserialize;
use tokenizers::{EncodeOptions, Tokenizer};

/// The library makes a table as long as the largest id, so a damaged one could take all memory.
const MOST_TOKENS: u32 = 1 << 21;

#[derive(Deserialize)]
struct Ids {
    model: Model,
    #[serde(default)]
    added_tokens: Vec<Added>,
}

#[derive(Deserialize)]
struct Model {
    vocab: HashMap<String, u32>,
}

#[derive(Deserialize)]
struct Added {
    id: u32,
}

pub fn read(file: &Path) -> Result<Tokenizer> {
    let read = || parse(&std::fs::read_to_string(file)?);
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// `json` is as in a `tokenizer.json`.
pub fn parse(json: &str) -> Result<Tokenizer> {
    let Ids {
        model,
        added_tokens,
    } = serde_json::from_str(json)?;
    let mut ids = model
        .vocab
        .into_values()
        .chain(added_tokens.iter().map(|added| added.id));
    ensure!(
        ids.all(|id| id < MOST_TOKENS),
        "a token's id is over {MOST_TOKENS}"
    );
    tokenizers::from_str(json).map_err(Error::from_boxed)
}

/// The text's own tokens, whatever padding, cutting or framing the tokenizer's file asks for.
pub fn bare() -> EncodeOptions {
    EncodeOptions::no_specials()
        .without_padding()
        .without_truncation()
}

pub fn ids(tokenizer: &Tokenizer, text: &str, options: &EncodeOptions) -> Result<Vec<u32>> {
    let encodings = tokenizer.encode(text, options).wait();
    Ok(encodings.map_err(Error::from_boxed)?[0].ids().to_vec())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_huge_id_is_refused() {
        let json = r#"{"version": "1.0", "model": {"type": "BPE", "vocab": {"a": 3000000}, "merges": []}}"#;
        assert!(super::parse(json).is_err_and(|error| error.to_string().contains("id is over")));
    }
}
