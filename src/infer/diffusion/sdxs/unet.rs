//! SDXS's UNet: Stable Diffusion's with three levels, one layer a level and no middle block.

use candle_core::{Context, Result, Tensor, bail};
use candle_nn::VarBuilder;
use serde::Deserialize;

use super::spatial::SpatialTransformer;
use super::{LATENT_CHANNELS, LATENT_HEIGHT, LATENT_WIDTH};
use crate::infer::diffusion::Watch;
use crate::infer::diffusion::resnet::{Resnet, Stage, timestep_waves};
use crate::infer::kernels::{Activation, Conv, Geometry, GroupNorm, join_channels};

/// Which blocks have attention is read from the tensors' names.
#[derive(Deserialize)]
pub struct Config {
    block_out_channels: Vec<u16>,
    layers_per_block: u8,
    /// Despite its name, the number of heads.
    attention_head_dim: Heads,
    pub cross_attention_dim: usize,
    pub norm_num_groups: usize,
    pub norm_eps: f32,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Heads {
    Everywhere(usize),
    ByLevel(Vec<usize>),
}

/// One resolution. Each has a quarter of the pixels of the one above.
#[derive(Clone, Copy)]
pub struct Level {
    pub channels: usize,
    pub heads: usize,
    pub pixels: usize,
}

impl Config {
    fn levels(&self) -> Result<Vec<Level>> {
        let count = self.block_out_channels.len();
        if !(1..=LATENT_HEIGHT.ilog2() as usize + 1).contains(&count) {
            bail!("a latent {LATENT_HEIGHT} high cannot have {count} levels")
        }
        let level = |(depth, &channels): (usize, &u16)| {
            let heads = match &self.attention_head_dim {
                Heads::Everywhere(heads) => heads,
                Heads::ByLevel(heads) => heads
                    .get(depth)
                    .context("attention_head_dim is too short")?,
            };
            let pixels = (LATENT_HEIGHT >> depth) * (LATENT_WIDTH >> depth);
            Ok(Level {
                channels: channels.into(),
                heads: *heads,
                pixels,
            })
        };
        self.block_out_channels
            .iter()
            .enumerate()
            .map(level)
            .collect()
    }
}

pub struct Unet {
    /// The width of the encoded prompt that it takes.
    pub context_channels: usize,
    conv_in: Conv,
    down_blocks: Vec<Block>,
    up_blocks: Vec<Block>,
    conv_norm_out: GroupNorm,
    conv_out: Conv,
}

/// The layers at one level, and the move to the next.
struct Block {
    layers: Vec<Layer>,
    resample: Option<Conv>,
}

struct Layer {
    resnet: Resnet,
    attention: Option<SpatialTransformer>,
}

impl Unet {
    /// Loads a UNet that only ever runs at `timestep`.
    pub fn load(config: &Config, vb: VarBuilder, timestep: u16) -> Result<Self> {
        if vb.contains_tensor("mid_block.resnets.0.conv1.weight") {
            bail!("this UNet has a middle block, so it is not SDXS")
        }
        let levels = config.levels()?;
        let Level {
            channels, pixels, ..
        } = levels[0];
        let conv_in = Conv::load(vb.pp("conv_in"), LATENT_CHANNELS, channels, Geometry::SAME)?;
        let time = time_embedding(vb.pp("time_embedding"), channels, timestep)?;
        let mut loader = Loader {
            config,
            time,
            channels,
            skips: vec![channels],
        };
        let down = levels.iter().enumerate().map(|(index, &level)| {
            loader.down_block(
                vb.pp("down_blocks").pp(index),
                level,
                index + 1 == levels.len(),
            )
        });
        let down_blocks = down.collect::<Result<_>>()?;
        let up = levels.iter().rev().enumerate().map(|(index, &level)| {
            loader.up_block(
                vb.pp("up_blocks").pp(index),
                level,
                index + 1 == levels.len(),
            )
        });
        let up_blocks = up.collect::<Result<_>>()?;
        let norm = GroupNorm::load(
            vb.pp("conv_norm_out"),
            channels,
            config.norm_num_groups,
            config.norm_eps,
        )?;
        let conv_out = Conv::load(vb.pp("conv_out"), channels, LATENT_CHANNELS, Geometry::SAME)?;
        Ok(Self {
            context_channels: config.cross_attention_dim,
            conv_in,
            down_blocks,
            up_blocks,
            conv_norm_out: norm.then(Activation::Silu),
            conv_out: conv_out.tuned_for(pixels),
        })
    }

    /// Predicts the noise in a `[32, 64, 4]` latent, given a `[1, tokens, channels]` prompt.
    pub fn forward(
        &self,
        latent: &Tensor,
        context: &Tensor,
        watch: &Watch,
    ) -> anyhow::Result<Tensor> {
        let mut x = self.conv_in.forward(latent)?;
        // Every result on the way down is joined to one layer's input on the way up.
        let mut skips = vec![x.clone()];
        for block in &self.down_blocks {
            for layer in &block.layers {
                watch()?;
                x = layer.forward(&x, context)?;
                skips.push(x.clone());
            }
            if let Some(downsample) = &block.resample {
                x = downsample.forward(&x)?;
                skips.push(x.clone());
            }
        }
        for block in &self.up_blocks {
            for layer in &block.layers {
                watch()?;
                let skip = skips.pop().context("no skip is left")?;
                x = layer.forward(&join_channels(&x, &skip)?, context)?;
            }
            if let Some(upsample) = &block.resample {
                x = upsample.forward(&x)?;
            }
        }
        Ok(self.conv_out.forward(&self.conv_norm_out.forward(&x)?)?)
    }
}

impl Layer {
    fn forward(&self, x: &Tensor, context: &Tensor) -> Result<Tensor> {
        let x = self.resnet.forward(x)?;
        match &self.attention {
            Some(attention) => attention.forward(&x, context),
            None => Ok(x),
        }
    }
}

/// Follows the widths of `x` and of the skips through [`Unet::forward`].
struct Loader<'a> {
    config: &'a Config,
    time: Tensor,
    channels: usize,
    skips: Vec<usize>,
}

impl Loader<'_> {
    fn down_block(&mut self, vb: VarBuilder, level: Level, last: bool) -> Result<Block> {
        let mut block = Block {
            layers: Vec::new(),
            resample: None,
        };
        for index in 0..self.config.layers_per_block {
            block.layers.push(self.layer(&vb, index, level, 0)?);
            self.skips.push(self.channels);
        }
        if !last {
            let vb = vb.pp("downsamplers.0.conv");
            block.resample = Some(Conv::load(
                vb,
                self.channels,
                self.channels,
                Geometry::HALVE,
            )?);
            self.skips.push(self.channels);
        }
        Ok(block)
    }

    fn up_block(&mut self, vb: VarBuilder, level: Level, last: bool) -> Result<Block> {
        let mut block = Block {
            layers: Vec::new(),
            resample: None,
        };
        for index in 0..=self.config.layers_per_block {
            let skip = self.skips.pop().context("no skip is left")?;
            block.layers.push(self.layer(&vb, index, level, skip)?);
        }
        if !last {
            let vb = vb.pp("upsamplers.0.conv");
            let conv = Conv::load(vb, self.channels, self.channels, Geometry::DOUBLE)?;
            block.resample = Some(conv.tuned_for(4 * level.pixels));
        }
        Ok(block)
    }

    fn layer(&mut self, vb: &VarBuilder, index: u8, level: Level, skip: usize) -> Result<Layer> {
        let inputs = std::mem::replace(&mut self.channels, level.channels) + skip;
        let stage = Stage {
            channels: level.channels,
            pixels: level.pixels,
            groups: self.config.norm_num_groups,
            eps: self.config.norm_eps,
        };
        let resnet = Resnet::load(vb.pp("resnets").pp(index), stage, inputs, Some(&self.time))?;
        let vb = vb.pp("attentions").pp(index);
        let attends = vb.contains_tensor("proj_in.weight");
        let attention = attends.then(|| SpatialTransformer::load(vb, self.config, level));
        Ok(Layer {
            resnet,
            attention: attention.transpose()?,
        })
    }
}

/// The embedding of `timestep` as every block takes it, after SiLU: `[1, 4 × channels]`.
fn time_embedding(vb: VarBuilder, channels: usize, timestep: u16) -> Result<Tensor> {
    let linear_1 = candle_nn::linear(channels, 4 * channels, vb.pp("linear_1"))?;
    let linear_2 = candle_nn::linear(4 * channels, 4 * channels, vb.pp("linear_2"))?;
    let waves = timestep_waves(timestep.into(), channels, vb.device())?;
    waves.apply(&linear_1)?.silu()?.apply(&linear_2)?.silu()
}
