//! The transformer layers that CLIP, ViT and the UNet share. They differ only in sizes and names.

use std::num::NonZeroUsize;

use candle_core::{Result, Tensor, bail};
use candle_nn::VarBuilder;
use serde::Deserialize;

use super::{Activation, Conv, LayerNorm, Mask, attention};

/// Attention with its four projections.
pub struct Attention {
    query: Conv,
    key: Conv,
    value: Conv,
    output: Conv,
    heads: usize,
    mask: Mask,
}

impl Attention {
    /// `names` are those of the query, key, value and output projections. The keys and values come
    /// from a sequence of `context` channels.
    pub fn load(
        vb: &VarBuilder,
        names: [&str; 4],
        channels: usize,
        context: usize,
        heads: usize,
        mask: Mask,
    ) -> Result<Self> {
        if !channels.is_multiple_of(heads) {
            bail!(
                "{}: {channels} channels do not make {heads} heads",
                vb.prefix()
            )
        }
        Ok(Self {
            query: Conv::linear(vb.pp(names[0]), channels, channels)?,
            key: Conv::linear(vb.pp(names[1]), context, channels)?,
            value: Conv::linear(vb.pp(names[2]), context, channels)?,
            output: Conv::linear(vb.pp(names[3]), channels, channels)?,
            heads,
            mask,
        })
    }

    /// What `x` draws from `context`, plus `residual`. All are `[batch, tokens, channels]`.
    pub fn forward_plus(&self, x: &Tensor, context: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.attend_plus(x, &self.keys_and_values(context)?, self.mask, residual)
    }

    /// What a decoder keeps of `context`, so as not to work it out again for each token.
    pub fn keys_and_values(&self, context: &Tensor) -> Result<[Tensor; 2]> {
        Ok([self.key.forward(context)?, self.value.forward(context)?])
    }

    pub fn attend_plus(
        &self,
        x: &Tensor,
        [k, v]: &[Tensor; 2],
        mask: Mask,
        residual: &Tensor,
    ) -> Result<Tensor> {
        let mixed = attention(&self.query.forward(x)?, k, v, self.heads, mask)?;
        self.output.forward_plus(&mixed, residual)
    }
}

/// The keys of a transformers `config.json` that shape an [`Encoder`].
#[derive(Deserialize)]
pub struct EncoderConfig {
    pub hidden_size: NonZeroUsize,
    pub intermediate_size: NonZeroUsize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: NonZeroUsize,
    pub hidden_act: Activation,
    pub layer_norm_eps: f32,
}

/// What a checkpoint calls the parts of an [`Encoder`].
pub struct EncoderNames {
    pub layers: &'static str,
    pub norms: [&'static str; 2],
    pub attention: [&'static str; 4],
    pub feed_forward: [&'static str; 2],
    pub final_norm: &'static str,
}

/// A stack of pre-norm transformer layers, and the norm after them.
pub struct Encoder {
    layers: Vec<Layer>,
    final_norm: LayerNorm,
}

struct Layer {
    norms: [LayerNorm; 2],
    attention: Attention,
    widen: Conv,
    narrow: Conv,
}

impl Encoder {
    pub fn load(
        vb: &VarBuilder,
        config: &EncoderConfig,
        names: &EncoderNames,
        mask: Mask,
    ) -> Result<Self> {
        let (channels, wide) = (config.hidden_size.get(), config.intermediate_size.get());
        let heads = config.num_attention_heads.get();
        let norm = |vb| LayerNorm::load(vb, channels, config.layer_norm_eps);
        let layer = |index| {
            let vb = vb.pp(names.layers).pp(index);
            let [widen, narrow] = names.feed_forward.map(|name| vb.pp(name));
            Ok(Layer {
                norms: [norm(vb.pp(names.norms[0]))?, norm(vb.pp(names.norms[1]))?],
                attention: Attention::load(&vb, names.attention, channels, channels, heads, mask)?,
                widen: Conv::linear(widen, channels, wide)?.then(config.hidden_act),
                narrow: Conv::linear(narrow, wide, channels)?,
            })
        };
        Ok(Self {
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            final_norm: norm(vb.pp(names.final_norm))?,
        })
    }

    /// `[batch, tokens, channels]` in and out.
    pub fn forward(&self, mut x: Tensor) -> Result<Tensor> {
        for layer in &self.layers {
            let normed = layer.norms[0].forward(&x)?;
            x = layer.attention.forward_plus(&normed, &normed, &x)?;
            let wide = layer.widen.forward(&layer.norms[1].forward(&x)?)?;
            x = layer.narrow.forward_plus(&wide, &x)?;
        }
        self.final_norm.forward(&x)
    }
}
