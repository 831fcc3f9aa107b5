//! The decoder of TAESD, the tiny autoencoder: nothing but 3×3 convolutions and ReLU.

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;
use serde::Deserialize;

use super::{LATENT_CHANNELS, LATENT_HEIGHT, LATENT_WIDTH};
use crate::infer::diffusion::Watch;
use crate::infer::kernels::{Activation, Conv, Geometry};

/// Three doublings take a latent to a picture.
const STAGES: usize = 4;
/// Latents are squashed softly into this range.
const LATENT_LIMIT: f64 = 3.0;

#[derive(Deserialize)]
pub struct Config {
    decoder_block_out_channels: [usize; STAGES],
    num_decoder_blocks: [usize; STAGES],
    scaling_factor: Option<f64>,
}

pub struct Taesd {
    layers: Vec<Layer>,
    scaling_factor: f64,
}

enum Layer {
    Conv(Conv),
    /// Three convolutions, with the input added before the last ReLU.
    Block(Box<[Conv; 3]>),
}

impl Taesd {
    pub fn load(config: &Config, vb: VarBuilder) -> Result<Self> {
        let (vb, widths) = (vb.pp("decoder.layers"), config.decoder_block_out_channels);
        let first = Conv::load(vb.pp(0), LATENT_CHANNELS, widths[0], Geometry::SAME)?;
        let mut layers = vec![Layer::Conv(first.then(Activation::Relu))];
        // The checkpoint's numbering also counts the first ReLU and each upsampling.
        let mut index = 2;
        for (stage, channels) in widths.into_iter().enumerate() {
            let pixels = (LATENT_HEIGHT << stage) * (LATENT_WIDTH << stage);
            for _ in 0..config.num_decoder_blocks[stage] {
                let conv = |name| {
                    let conv =
                        Conv::load(vb.pp(index).pp(name), channels, channels, Geometry::SAME);
                    conv.map(|conv| conv.tuned_for(pixels).then(Activation::Relu))
                };
                layers.push(Layer::Block(Box::new([
                    conv("conv.0")?,
                    conv("conv.2")?,
                    conv("conv.4")?,
                ])));
                index += 1;
            }
            let conv = if stage + 1 < STAGES {
                let weight = vb
                    .pp(index + 1)
                    .get((widths[stage + 1], channels, 3, 3), "weight")?;
                index += 2;
                Conv::new(&weight, None, Geometry::DOUBLE)?.tuned_for(4 * pixels)
            } else {
                Conv::load(vb.pp(index), channels, 3, Geometry::SAME)?.tuned_for(pixels)
            };
            layers.push(Layer::Conv(conv));
        }
        Ok(Self {
            layers,
            scaling_factor: config.scaling_factor.unwrap_or(1.0),
        })
    }

    /// `[height, width, 4]` to `[8 × height, 8 × width, 3]`, with black at 0 and white at 1.
    pub fn decode(&self, latent: &Tensor, watch: &Watch) -> anyhow::Result<Tensor> {
        let mut x = ((latent / (self.scaling_factor * LATENT_LIMIT))?.tanh()? * LATENT_LIMIT)?;
        for layer in &self.layers {
            watch()?;
            x = match layer {
                Layer::Conv(conv) => conv.forward(&x)?,
                Layer::Block(convs) => {
                    let hidden = convs[1].forward(&convs[0].forward(&x)?)?;
                    convs[2].forward_plus(&hidden, &x)?
                }
            };
        }
        Ok(x)
    }
}
