//! A sentence's meaning as vectors, from sentence-transformers' BERT with mean pooling.

use std::path::Path;

use anyhow::Result;
use candle_core::{Device, Tensor};
use candle_transformers::models::bert::{BertEncoder, BertModel, Config};
use tokenizers::{EncodeOptions, Tokenizer, TruncationParams};

use super::checkpoint::read_model;
use super::tokenizer;

/// What all-MiniLM-L6-v2 was trained on. The rest of a longer text is left out.
const MOST_TOKENS: usize = 128;

/// The last layers blur each word into its sentence, so words are taken from under them.
const UPPER_LAYERS: usize = 3;

/// Begins each piece of a word but its first.
const CONTINUATION: &str = "##";

pub struct Embedder {
    tokenizer: Tokenizer,
    lower: BertModel,
    upper: BertEncoder,
}

/// Vectors of length 1, so that the dot product of two is their cosine.
pub struct Meaning {
    pub whole: Vec<f32>,
    /// Each word or punctuation mark, in lower case and without accents, as it is used here.
    pub words: Vec<(String, Vec<f32>)>,
}

impl Embedder {
    /// Loads `config.json`, `tokenizer.json` and `model.safetensors` from `folder`.
    pub fn load(folder: &Path) -> Result<Self> {
        let tokenizer = tokenizer::read(&folder.join("tokenizer.json"))?;
        read_model(
            folder,
            "model.safetensors",
            &Device::Cpu,
            |config: &Config, vb| {
                let with = |num_hidden_layers| Config {
                    num_hidden_layers,
                    ..config.clone()
                };
                let cut = config.num_hidden_layers.saturating_sub(UPPER_LAYERS);
                let renumbered = vb.clone().rename_f(move |name: &str| {
                    let moved = (0..UPPER_LAYERS).find_map(|layer| {
                        Some((layer + cut, name.strip_prefix(&format!("layer.{layer}."))?))
                    });
                    moved.map_or(name.to_owned(), |(layer, rest)| {
                        format!("encoder.layer.{layer}.{rest}")
                    })
                });
                Ok(Self {
                    tokenizer,
                    lower: BertModel::load(vb, &with(cut))?,
                    upper: BertEncoder::load(renumbered, &with(UPPER_LAYERS))?,
                })
            },
        )
    }

    pub fn embed(&self, text: &str) -> Result<Meaning> {
        let options = EncodeOptions::default()
            .without_padding()
            .with_truncation(TruncationParams::new(MOST_TOKENS));
        let ids = tokenizer::ids(&self.tokenizer, text, &options)?;
        let pieces: Vec<_> = ids
            .iter()
            .map(|id| self.tokenizer.id_to_token(*id).unwrap_or_default())
            .collect();
        let ids = Tensor::new(ids, &Device::Cpu)?.unsqueeze(0)?;
        // [1, tokens, channels]
        let states = self.lower.forward(&ids, &ids.zeros_like()?, None)?;
        let unmasked = Tensor::new(0f32, &Device::Cpu)?;
        // The first piece and the last frame the text.
        let inner = pieces
            .get(1..pieces.len().saturating_sub(1))
            .unwrap_or_default();
        let (mut words, mut first) = (Vec::new(), 1);
        for word in inner.chunk_by(|_, next| next.starts_with(CONTINUATION)) {
            words.push((
                word.concat().replace(CONTINUATION, ""),
                pool(&states.narrow(1, first, word.len())?)?,
            ));
            first += word.len();
        }
        Ok(Meaning {
            whole: pool(&self.upper.forward(&states, &unmasked)?)?,
            words,
        })
    }
}

/// [1, tokens, channels] to the direction of their mean.
fn pool(tokens: &Tensor) -> candle_core::Result<Vec<f32>> {
    let sum = tokens.sum((0, 1))?;
    sum.broadcast_div(&sum.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
}
