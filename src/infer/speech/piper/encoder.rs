//! The text encoder: a transformer that knows positions only relative to each other.

use anyhow::Result;
use candle_core::{D, Tensor};
use candle_nn::ops::softmax_last_dim;

use crate::infer::kernels::LayerNorm;
use crate::infer::kernels::conv1d::{Activation, Config, Conv1d};
use crate::infer::speech::layers::{conv, each, numbered};
use crate::infer::speech::onnx::Scope;

pub struct Encoder {
    embedding: Tensor,
    layers: Vec<Layer>,
    proj: Conv1d,
}

struct Layer {
    attention: Attention,
    norms: [LayerNorm; 2],
    widen: Conv1d,
    narrow: Conv1d,
}

struct Attention {
    query: Conv1d,
    key: Conv1d,
    value: Conv1d,
    output: Conv1d,
    /// Both `[offsets, channels of a head]`, for the neighbours within a window.
    relative_keys: Tensor,
    relative_values: Tensor,
}

/// The exporter spelled this norm out in plain ops.
pub fn layer_norm(scope: &Scope) -> Result<LayerNorm> {
    Ok(LayerNorm::new(
        scope.at("Mul").weight(1)?,
        scope.at("Add_1").weight(1)?,
        1e-5,
    ))
}

impl Encoder {
    pub fn load(scope: &Scope) -> Result<Self> {
        let (table, encoder) = (scope.at("emb/Gather").weight(0)?, scope.at("encoder"));
        let count = each(&encoder, "attn_layers", "conv_q/Conv", |_| Ok(()))?.len();
        let layer = |index| {
            let part = |name| encoder.at(format!("{name}.{index}"));
            // The graph pads these in nodes of their own.
            let padded = |name| {
                let node = part("ffn_layers").at(name).at("Conv");
                let weight = node.weight(1)?;
                let config = Config {
                    padding: weight.dim(2)? / 2,
                    ..Config::default()
                };
                anyhow::Ok(Conv1d::new(&weight, node.weight(2)?, config)?)
            };
            Ok(Layer {
                attention: Attention::load(&part("attn_layers"))?,
                norms: [
                    layer_norm(&part("norm_layers_1"))?,
                    layer_norm(&part("norm_layers_2"))?,
                ],
                widen: padded("conv_1")?,
                narrow: padded("conv_2")?,
            })
        };
        Ok(Self {
            embedding: (&table * (table.dim(1)? as f64).sqrt())?,
            layers: numbered(count, layer)?,
            proj: conv(&scope.at("proj"))?,
        })
    }

    /// Each id's hidden state, mean and standard deviation: `[ids, channels]`.
    pub fn forward(&self, ids: &[u32]) -> Result<(Tensor, Tensor, Tensor)> {
        let mut x = self
            .embedding
            .embedding(&Tensor::new(ids, self.embedding.device())?)?;
        for layer in &self.layers {
            x = layer.norms[0].forward(&layer.attention.forward_plus(&x)?)?;
            let (wide, relu) = (x.apply(&layer.widen)?, Activation::LeakyRelu(0.0).into());
            x = layer.norms[1].forward(&layer.narrow.fused(&wide, &relu, Some(&x))?)?;
        }
        let halves = x.apply(&self.proj)?.chunk(2, 1)?;
        Ok((x, halves[0].contiguous()?, halves[1].exp()?))
    }
}

impl Attention {
    fn load(scope: &Scope) -> Result<Self> {
        Ok(Self {
            query: conv(&scope.at("conv_q"))?,
            key: conv(&scope.at("conv_k"))?,
            value: conv(&scope.at("conv_v"))?,
            output: conv(&scope.at("conv_o"))?,
            relative_keys: scope.at("Pad").weight(0)?.squeeze(0)?,
            relative_values: scope.at("Pad_5").weight(0)?.squeeze(0)?,
        })
    }

    /// What `x` draws from itself, plus `x`.
    fn forward_plus(&self, x: &Tensor) -> Result<Tensor> {
        let (tokens, (offsets, size)) = (x.dim(0)?, self.relative_keys.dims2()?);
        // [heads, tokens, size]
        let heads = |layer: &Conv1d| {
            x.apply(layer)?
                .reshape((tokens, (), size))?
                .transpose(0, 1)?
                .contiguous()
        };
        let query = (heads(&self.query)? / (size as f64).sqrt())?;
        // Keys are padded by half a window at each end, so that every neighbour has a column.
        let neighbours = (0..tokens as u32).flat_map(|token| token..token + offsets as u32);
        let neighbours = Tensor::from_iter(neighbours, x.device())?
            .reshape((1, tokens, offsets))?
            .repeat((query.dim(0)?, 1, 1))?;
        let pad = |scores: &Tensor| scores.pad_with_zeros(D::Minus1, offsets / 2, offsets / 2);
        let nearby = query.broadcast_matmul(&self.relative_keys.t()?)?;
        let scores =
            pad(&query.matmul(&heads(&self.key)?.t()?)?)?.scatter_add(&neighbours, &nearby, 2)?;
        let weights = softmax_last_dim(&scores.narrow(2, offsets / 2, tokens)?.contiguous()?)?;
        let nearby = pad(&weights)?
            .gather(&neighbours, 2)?
            .broadcast_matmul(&self.relative_values)?;
        let mixed = (weights.matmul(&heads(&self.value)?)? + nearby)?.transpose(0, 1)?;
        Ok(self
            .output
            .fused(&mixed.reshape((tokens, ()))?, &Default::default(), Some(x))?)
    }
}
