//! klein's VAE: between pixels, and the patches that the transformer works on.

use candle_core::{Result, Tensor, bail};
use candle_nn::VarBuilder;
use serde::Deserialize;

use crate::infer::diffusion::resnet::{Resnet, Stage};
use crate::infer::diffusion::{HEIGHT, WIDTH, Watch};
use crate::infer::kernels::{Activation, Conv, Geometry, GroupNorm, Mask, attention};

const STAGES: usize = 4;
/// A patch is 2×2 latents, and a latent is 8×8 pixels.
pub const PATCH_PIXELS: usize = 16;
const NORM_EPS: f32 = 1e-6;

#[derive(Deserialize)]
pub struct Config {
    block_out_channels: [usize; STAGES],
    layers_per_block: u8,
    latent_channels: usize,
    norm_num_groups: usize,
    batch_norm_eps: f64,
}

pub struct Vae {
    encoder: Vec<Layer>,
    decoder: Vec<Layer>,
    /// Of each channel of a patch.
    mean: Tensor,
    deviation: Tensor,
}

enum Layer {
    Conv(Conv),
    /// Pads below and to the right only.
    Halve(Conv),
    Norm(GroupNorm),
    Resnet(Box<Resnet>),
    /// With its query, key, value and output layers.
    Attention(GroupNorm, Box<[Conv; 4]>),
}

impl Vae {
    pub fn load(config: &Config, vb: VarBuilder) -> Result<Self> {
        if config.latent_channels > usize::from(u16::MAX) {
            bail!("latent_channels is too large")
        }
        let statistic = |name| vb.pp("bn").get(4 * config.latent_channels, name);
        Ok(Self {
            encoder: config.encoder(&vb)?,
            decoder: config.decoder(&vb)?,
            mean: statistic("running_mean")?,
            deviation: (statistic("running_var")? + config.batch_norm_eps)?.sqrt()?,
        })
    }

    pub fn channels(&self) -> usize {
        self.mean.elem_count()
    }

    /// `[16 × height, 16 × width, 3]` to `[height, width, channels]`.
    pub fn encode(&self, colours: &Tensor, watch: &Watch) -> anyhow::Result<Tensor> {
        // The other half is the variance, which an edit doesn't sample.
        let latent = run(&self.encoder, colours, watch)?.narrow(2, 0, self.channels() / 4)?;
        let (height, width, channels) = latent.dims3()?;
        let patches = latent
            .reshape((height / 2, 2, width / 2, 2, channels))?
            .permute((0, 2, 4, 1, 3))?
            .flatten_from(2)?;
        Ok(patches
            .broadcast_sub(&self.mean)?
            .broadcast_div(&self.deviation)?)
    }

    /// The other way, with colours from -1 to 1.
    pub fn decode(&self, patches: &Tensor, watch: &Watch) -> anyhow::Result<Tensor> {
        let (height, width, channels) = patches.dims3()?;
        let patches = patches
            .broadcast_mul(&self.deviation)?
            .broadcast_add(&self.mean)?;
        let latent = patches
            .reshape((height, width, channels / 4, 2, 2))?
            .permute((0, 3, 1, 4, 2))?;
        run(
            &self.decoder,
            &latent.reshape((2 * height, 2 * width, ()))?,
            watch,
        )
    }
}

fn run(layers: &[Layer], x: &Tensor, watch: &Watch) -> anyhow::Result<Tensor> {
    layers.iter().try_fold(x.clone(), |x, layer| {
        watch()?;
        Ok(layer.forward(&x)?)
    })
}

impl Layer {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Conv(conv) => conv.forward(x),
            Self::Halve(conv) => conv.forward(&x.pad_with_zeros(0, 0, 1)?.pad_with_zeros(1, 0, 1)?),
            Self::Norm(norm) => norm.forward(x),
            Self::Resnet(resnet) => resnet.forward(x),
            Self::Attention(norm, layers) => {
                let normed = norm.forward(x)?;
                let part =
                    |index: usize| layers[index].forward(&normed)?.reshape((1, (), x.dim(2)?));
                let mixed = attention(&part(0)?, &part(1)?, &part(2)?, 1, Mask::All)?;
                layers[3].forward_plus(&mixed.reshape(x.shape())?, x)
            }
        }
    }
}

impl Config {
    fn stage(&self, depth: usize) -> Stage {
        Stage {
            channels: self.block_out_channels[depth],
            pixels: (WIDTH * HEIGHT) as usize >> (2 * depth),
            groups: self.norm_num_groups,
            eps: NORM_EPS,
        }
    }

    fn encoder(&self, root: &VarBuilder) -> Result<Vec<Layer>> {
        let (vb, moments, mut channels) = (
            root.pp("encoder"),
            2 * self.latent_channels,
            self.block_out_channels[0],
        );
        let mut layers = vec![Layer::Conv(Conv::load(
            vb.pp("conv_in"),
            3,
            channels,
            Geometry::SAME,
        )?)];
        for depth in 0..STAGES {
            let vb = vb.pp("down_blocks").pp(depth);
            layers.extend(resnets(
                &vb,
                self.stage(depth),
                &mut channels,
                self.layers_per_block.into(),
            )?);
            if depth + 1 < STAGES {
                let geometry = Geometry {
                    padding: [0, 0],
                    ..Geometry::HALVE
                };
                layers.push(Layer::Halve(Conv::load(
                    vb.pp("downsamplers.0.conv"),
                    channels,
                    channels,
                    geometry,
                )?));
            }
        }
        layers.extend(middle(&vb, self.stage(STAGES - 1))?);
        layers.extend(end(&vb, self.stage(STAGES - 1), moments)?);
        layers.push(Layer::Conv(Conv::linear(
            root.pp("quant_conv"),
            moments,
            moments,
        )?));
        Ok(layers)
    }

    fn decoder(&self, root: &VarBuilder) -> Result<Vec<Layer>> {
        let (vb, latents, mut channels) = (
            root.pp("decoder"),
            self.latent_channels,
            self.block_out_channels[STAGES - 1],
        );
        let mut layers = vec![
            Layer::Conv(Conv::linear(root.pp("post_quant_conv"), latents, latents)?),
            Layer::Conv(Conv::load(
                vb.pp("conv_in"),
                latents,
                channels,
                Geometry::SAME,
            )?),
        ];
        layers.extend(middle(&vb, self.stage(STAGES - 1))?);
        for depth in (0..STAGES).rev() {
            let (vb, stage) = (vb.pp("up_blocks").pp(STAGES - 1 - depth), self.stage(depth));
            layers.extend(resnets(
                &vb,
                stage,
                &mut channels,
                usize::from(self.layers_per_block) + 1,
            )?);
            if depth > 0 {
                let conv = Conv::load(
                    vb.pp("upsamplers.0.conv"),
                    channels,
                    channels,
                    Geometry::DOUBLE,
                )?;
                layers.push(Layer::Conv(conv.tuned_for(4 * stage.pixels)));
            }
        }
        layers.extend(end(&vb, self.stage(0), 3)?);
        Ok(layers)
    }
}

/// They take `channels` to the stage's.
fn resnets(
    vb: &VarBuilder,
    stage: Stage,
    channels: &mut usize,
    count: usize,
) -> Result<Vec<Layer>> {
    let resnet = |index| {
        let inputs = std::mem::replace(channels, stage.channels);
        Ok(Layer::Resnet(
            Resnet::load(vb.pp("resnets").pp(index), stage, inputs, None)?.into(),
        ))
    };
    (0..count).map(resnet).collect()
}

fn middle(vb: &VarBuilder, stage: Stage) -> Result<Vec<Layer>> {
    let (vb, mut channels) = (vb.pp("mid_block"), stage.channels);
    let mut layers = resnets(&vb, stage, &mut channels, 2)?;
    let vb = vb.pp("attentions.0");
    let linear = |name| Conv::linear(vb.pp(name), channels, channels);
    let linears = [
        linear("to_q")?,
        linear("to_k")?,
        linear("to_v")?,
        linear("to_out.0")?,
    ];
    layers.insert(
        1,
        Layer::Attention(stage.norm(vb.pp("group_norm"), channels)?, linears.into()),
    );
    Ok(layers)
}

fn end(vb: &VarBuilder, stage: Stage, outputs: usize) -> Result<[Layer; 2]> {
    let norm = stage.norm(vb.pp("conv_norm_out"), stage.channels)?;
    let conv = Conv::load(vb.pp("conv_out"), stage.channels, outputs, Geometry::SAME)?;
    Ok([Layer::Norm(norm.then(Activation::Silu)), Layer::Conv(conv)])
}
