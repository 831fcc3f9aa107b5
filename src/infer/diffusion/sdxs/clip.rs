//! CLIP's text encoder.

use std::path::Path;

use candle_core::{Result, Tensor, bail};
use candle_nn::VarBuilder;
use serde::Deserialize;

use super::chunks::CHUNK_TOKENS;
use super::tokenizer::Chunk;
use crate::infer::checkpoint::Rows;
use crate::infer::kernels::Mask;
use crate::infer::kernels::transformer::{Encoder, EncoderConfig, EncoderNames};

const POSITIONS: usize = CHUNK_TOKENS + 2;
const NAMES: EncoderNames = EncoderNames {
    layers: "encoder.layers",
    norms: ["layer_norm1", "layer_norm2"],
    attention: [
        "self_attn.q_proj",
        "self_attn.k_proj",
        "self_attn.v_proj",
        "self_attn.out_proj",
    ],
    feed_forward: ["mlp.fc1", "mlp.fc2"],
    final_norm: "final_layer_norm",
};

#[derive(Deserialize)]
pub struct Config {
    vocab_size: usize,
    #[serde(flatten)]
    encoder: EncoderConfig,
}

pub struct Clip {
    token_embedding: Rows,
    position_embedding: Tensor,
    encoder: Encoder,
}

impl Clip {
    /// The encoder must know the tokenizer's `vocab_size` tokens, and give the UNet its `channels`.
    pub fn load(
        config: &Config,
        vb: VarBuilder,
        weights: &Path,
        vocab_size: usize,
        channels: usize,
    ) -> Result<Self> {
        if config.vocab_size < vocab_size || config.encoder.hidden_size.get() != channels {
            bail!("vocab.json needs {vocab_size} tokens, and the UNet needs {channels} channels")
        }
        let vb = vb.pp("text_model");
        let tokens = "text_model.embeddings.token_embedding.weight";
        Ok(Self {
            token_embedding: Rows::open(weights, tokens, [config.vocab_size, channels])?,
            position_embedding: vb.get(
                (POSITIONS, channels),
                "embeddings.position_embedding.weight",
            )?,
            encoder: Encoder::load(&vb, &config.encoder, &NAMES, Mask::Causal)?,
        })
    }

    /// Encodes each chunk on its own, and joins them into `[1, 77 × chunks, channels]`.
    pub fn encode(&self, chunks: &[Chunk]) -> Result<Tensor> {
        let device = self.position_embedding.device();
        let x = self
            .token_embedding
            .get(chunks.as_flattened(), device)?
            .reshape((chunks.len(), POSITIONS, ()))?
            .broadcast_add(&self.position_embedding)?;
        self.encoder.forward(x)?.flatten_to(1)?.unsqueeze(0)
    }
}
