//! iSTFTNet: raises the decoder's features to a short-time spectrum, and inverts that to samples.

use anyhow::Result;
use candle_core::{Module, Tensor};

use super::source::{BINS, HOP, WINDOW};
use super::styled::SnakeBlock;
use crate::infer::kernels::conv1d::{Activation, Conv1d, mean};
use crate::infer::speech::layers::{Upsample, conv, numbered};
use crate::infer::speech::onnx::Scope;

const RESBLOCKS: usize = 3;

pub struct Generator {
    stages: [Stage; 2],
    conv_post: Conv1d,
    istft: Upsample,
}

/// One rise in rate, by 10 and then by 6.
struct Stage {
    up: Upsample,
    noise_conv: Conv1d,
    noise_res: SnakeBlock,
    resblocks: Vec<SnakeBlock>,
}

impl Generator {
    pub fn load(scope: &Scope) -> Result<Self> {
        Ok(Self {
            stages: [Stage::load(scope, 0)?, Stage::load(scope, 1)?],
            conv_post: conv(&scope.at("conv_post"))?,
            istft: Upsample::load(&scope.at("istft/stft"))?,
        })
    }

    /// `features` is `[2 * frames, 512]` and `source` is `[120 * frames + 1, 22]`.
    pub fn forward(&self, features: &Tensor, source: &Tensor, style: &Tensor) -> Result<Vec<f32>> {
        let [coarse, fine] = &self.stages;
        let x = coarse.up.forward(features, Activation::LeakyRelu(0.1))?; // [20 * frames, 256]
        let x = coarse.refine(&x, source, style)?;
        let x = fine.up.forward(&x, Activation::LeakyRelu(0.1))?; // [120 * frames, 128]
        // A centred spectrum has one row more than it has hops: reflect one in.
        let x = fine.refine(&Tensor::cat(&[&x.narrow(0, 1, 1)?, &x], 0)?, source, style)?;
        self.invert(
            &self
                .conv_post
                .fused(&x, &Activation::LeakyRelu(0.01).into(), None)?,
        )
    }

    /// Each row is 11 log magnitudes, then 11 values whose sines are the phases.
    fn invert(&self, spectrum: &Tensor) -> Result<Vec<f32>> {
        let magnitude = spectrum.narrow(1, 0, BINS)?.exp()?;
        let phase = spectrum.narrow(1, BINS, BINS)?.sin()?;
        let parts = [(&magnitude * phase.cos()?)?, (&magnitude * phase.sin()?)?];
        let samples = self
            .istft
            .forward(&Tensor::cat(&parts, 1)?, Activation::Identity)?;
        let samples = samples.narrow(0, WINDOW / 2, (spectrum.dim(0)? - 1) * HOP)?;
        // The file's inverse basis is divided by the overlap.
        Ok((samples * (WINDOW / HOP) as f64)?
            .flatten_all()?
            .to_vec1()?)
    }
}

impl Stage {
    fn load(scope: &Scope, index: usize) -> Result<Self> {
        Ok(Self {
            up: Upsample::load(&scope.at(format!("ups.{index}")))?,
            noise_conv: conv(&scope.at(format!("noise_convs.{index}")))?,
            noise_res: SnakeBlock::load(&scope.at(format!("noise_res.{index}")))?,
            resblocks: numbered(RESBLOCKS, |n| {
                SnakeBlock::load(&scope.at(format!("resblocks.{}", RESBLOCKS * index + n)))
            })?,
        })
    }

    /// Adds the source, then averages blocks with kernels of 3, 7 and 11.
    fn refine(&self, x: &Tensor, source: &Tensor, style: &Tensor) -> Result<Tensor> {
        let x = (x + self
            .noise_res
            .forward(&self.noise_conv.forward(source)?, style)?)?;
        let blocks = self.resblocks.iter().map(|block| block.forward(&x, style));
        Ok(mean(&blocks.collect::<Result<Vec<_>>>()?)?)
    }
}
