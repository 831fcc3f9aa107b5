//! Hugging Face's tokenizers, with this crate's errors. The planner has llama.cpp's.

use std::path::Path;

use anyhow::{Context, Error, Result};
use tokenizers::{EncodeOptions, Tokenizer};

pub fn read(file: &Path) -> Result<Tokenizer> {
    tokenizers::from_file(file)
        .map_err(Error::from_boxed)
        .with_context(|| format!("cannot read {}", file.display()))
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
