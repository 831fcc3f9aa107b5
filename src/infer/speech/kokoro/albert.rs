//! PL-BERT: an ALBERT over phonemes, which gives the prosody predictor its sense of the sentence.

use anyhow::Result;
use candle_core::{Module, Tensor};
use candle_nn::{LayerNorm, ops::softmax_last_dim};

use crate::infer::kernels::conv1d::Conv1d;
use crate::infer::speech::layers::{layer_norm, linear};
use crate::infer::speech::onnx::Scope;

/// ALBERT runs one layer this many times.
const PASSES: usize = 12;
const HEADS: usize = 12;
const EPSILON: f64 = 1e-12;

pub struct Albert {
    word_embeddings: Tensor,
    /// With the one token type already added.
    position_embeddings: Tensor,
    embedding_norm: LayerNorm,
    mapping_in: Conv1d,
    query: Conv1d,
    key: Conv1d,
    value: Conv1d,
    dense: Conv1d,
    attention_norm: LayerNorm,
    ffn: Conv1d,
    ffn_output: Conv1d,
    full_layer_norm: LayerNorm,
}

impl Albert {
    pub fn load(scope: &Scope) -> Result<Self> {
        let table = |name: &str| {
            scope
                .at(format!("embeddings/{name}_embeddings/Gather"))
                .weight(0)
        };
        let layer = scope.at("encoder/albert_layer_groups.0/albert_layers.0");
        Ok(Self {
            word_embeddings: table("word")?,
            position_embeddings: table("position")?.broadcast_add(&table("token_type")?.get(0)?)?,
            embedding_norm: layer_norm(&scope.at("embeddings/LayerNorm"), EPSILON)?,
            mapping_in: linear(&scope.at("encoder/embedding_hidden_mapping_in"))?,
            query: linear(&layer.at("attention/query"))?,
            key: linear(&layer.at("attention/key"))?,
            value: linear(&layer.at("attention/value"))?,
            dense: linear(&layer.at("attention/dense"))?,
            attention_norm: layer_norm(&layer.at("attention/LayerNorm"), EPSILON)?,
            ffn: linear(&layer.at("ffn"))?,
            ffn_output: linear(&layer.at("ffn_output"))?,
            full_layer_norm: layer_norm(&layer.at("full_layer_layer_norm"), EPSILON)?,
        })
    }

    /// `[tokens]` to `[tokens, 768]`.
    pub fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let positions = self.position_embeddings.narrow(0, 0, ids.dim(0)?)?;
        let embedded = (self.word_embeddings.embedding(ids)? + positions)?;
        let mut x = embedded
            .apply(&self.embedding_norm)?
            .apply(&self.mapping_in)?;
        for _ in 0..PASSES {
            x = (self.attend(&x)? + x)?.apply(&self.attention_norm)?;
            let hidden = self.ffn.forward(&x)?.gelu()?;
            x = (self.ffn_output.forward(&hidden)? + x)?.apply(&self.full_layer_norm)?;
        }
        Ok(x)
    }

    fn attend(&self, x: &Tensor) -> Result<Tensor> {
        let (tokens, width) = x.dims2()?;
        // [heads, tokens, 64]
        let heads = |layer: &Conv1d| {
            x.apply(layer)?
                .reshape((tokens, HEADS, ()))?
                .transpose(0, 1)?
                .contiguous()
        };
        let query = (heads(&self.query)? / ((width / HEADS) as f64).sqrt())?;
        let weights = softmax_last_dim(&query.matmul(&heads(&self.key)?.t()?)?)?;
        let mixed = weights.matmul(&heads(&self.value)?)?.transpose(0, 1)?;
        Ok(self.dense.forward(&mixed.reshape((tokens, width))?)?)
    }
}
