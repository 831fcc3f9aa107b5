//! The UNet's transformer, in which pixels attend to each other and then to the prompt.

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;

use super::unet::{Config, Level};
use crate::infer::kernels::transformer::Attention;
use crate::infer::kernels::{Activation, Conv, Geometry, GroupNorm, LayerNorm, Mask};

// diffusers fixes these, whatever the config's `norm_eps` says.
const GROUP_NORM_EPS: f32 = 1e-6;
const LAYER_NORM_EPS: f32 = 1e-5;

pub struct SpatialTransformer {
    norm: GroupNorm,
    proj_in: Conv,
    norm1: LayerNorm,
    attn1: Attention,
    norm2: LayerNorm,
    attn2: Attention,
    norm3: LayerNorm,
    ff: GatedFeedForward,
    proj_out: Conv,
}

impl SpatialTransformer {
    pub fn load(vb: VarBuilder, config: &Config, level: Level) -> Result<Self> {
        let (block, channels) = (vb.pp("transformer_blocks.0"), level.channels);
        let layer_norm = |name| LayerNorm::load(block.pp(name), channels, LAYER_NORM_EPS);
        let attention = |name, context| {
            let names = ["to_q", "to_k", "to_v", "to_out.0"];
            Attention::load(
                &block.pp(name),
                names,
                channels,
                context,
                level.heads,
                Mask::All,
            )
        };
        Ok(Self {
            norm: GroupNorm::load(
                vb.pp("norm"),
                channels,
                config.norm_num_groups,
                GROUP_NORM_EPS,
            )?,
            proj_in: Conv::linear(vb.pp("proj_in"), channels, channels)?,
            norm1: layer_norm("norm1")?,
            attn1: attention("attn1", channels)?,
            norm2: layer_norm("norm2")?,
            attn2: attention("attn2", config.cross_attention_dim)?,
            norm3: layer_norm("norm3")?,
            ff: GatedFeedForward::load(block.pp("ff.net"), channels)?,
            proj_out: Conv::linear(vb.pp("proj_out"), channels, channels)?,
        })
    }

    /// `picture` is `[height, width, channels]`, and so is the result.
    pub fn forward(&self, picture: &Tensor, context: &Tensor) -> Result<Tensor> {
        let x = self.proj_in.forward(&self.norm.forward(picture)?)?;
        let x = x.flatten_to(1)?.unsqueeze(0)?; // [1, pixels, channels]
        let normed = self.norm1.forward(&x)?;
        let x = self.attn1.forward_plus(&normed, &normed, &x)?;
        let x = self
            .attn2
            .forward_plus(&self.norm2.forward(&x)?, context, &x)?;
        let x = self.ff.forward_plus(&self.norm3.forward(&x)?, &x)?;
        self.proj_out
            .forward_plus(&x.reshape(picture.shape())?, picture)
    }
}

/// GEGLU. The checkpoint stacks `value` and `gate` in one matrix.
struct GatedFeedForward {
    value: Conv,
    gate: Conv,
    output: Conv,
}

impl GatedFeedForward {
    fn load(vb: VarBuilder, channels: usize) -> Result<Self> {
        let wide = 4 * channels;
        let weight = vb
            .get((2 * wide, channels), "0.proj.weight")?
            .reshape((2, wide, channels, 1, 1))?;
        let bias = vb.get(2 * wide, "0.proj.bias")?.reshape((2, wide))?;
        let half = |index| Conv::new(&weight.get(index)?, Some(bias.get(index)?), Geometry::POINT);
        Ok(Self {
            value: half(0)?,
            gate: half(1)?.then(Activation::Gelu),
            output: Conv::linear(vb.pp("2"), wide, channels)?,
        })
    }

    fn forward_plus(&self, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        let gated = self.value.forward_times(x, &self.gate.forward(x)?)?;
        self.output.forward_plus(&gated, residual)
    }
}
