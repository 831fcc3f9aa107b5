//! The small files beside Kokoro's weights: the voices and the phoneme vocabulary.

use std::{collections::HashMap, fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::STYLE;
use crate::infer::speech::unusable;

/// A voice has one style for each length of passage, up to this many phonemes.
const LENGTHS: usize = 510;

pub struct Styles(Vec<f32>);

impl Styles {
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| unusable(path, "a Kokoro voice"))
    }

    fn read(path: &Path) -> Result<Self> {
        let bytes = fs::read(path)?;
        let whole = bytes.len() >= LENGTHS * STYLE * 4 && bytes.len() % (STYLE * 4) == 0;
        ensure!(whole, "{} bytes are not {LENGTHS} styles", bytes.len());
        let values: Vec<f32> = bytes
            .as_chunks()
            .0
            .iter()
            .map(|&b| f32::from_le_bytes(b))
            .collect();
        // Real styles stay within a few units of zero; other data read as floats does not.
        ensure!(
            values.iter().all(|value| value.abs() < 100.0),
            "its values are out of range"
        );
        Ok(Self(values))
    }

    pub fn for_length(&self, phonemes: usize) -> &[f32; STYLE] {
        &self.0.as_chunks().0[phonemes.clamp(1, LENGTHS) - 1]
    }
}

/// The part of `tokenizer.json` that matters: one id for each character.
#[derive(Deserialize)]
pub struct Vocabulary {
    vocab: HashMap<char, u32>,
}

impl Vocabulary {
    pub fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Tokenizer {
            model: Vocabulary,
        }
        let read = || anyhow::Ok(serde_json::from_slice::<Tokenizer>(&fs::read(path)?)?.model);
        read().with_context(|| unusable(path, "Kokoro's tokenizer"))
    }

    pub fn encode(&self, phonemes: &str) -> Result<Vec<u32>> {
        let id = |phoneme: char| {
            let id = self.vocab.get(&phoneme).copied();
            id.with_context(|| format!("tokenizer.json lacks {phoneme:?}; download it again"))
        };
        phonemes.chars().map(id).collect()
    }
}
