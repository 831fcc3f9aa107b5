//! HiFi-GAN: raises a latent to the sample rate in stages.

use anyhow::{Result, ensure};
use candle_core::Tensor;
use rayon::prelude::*;

use crate::infer::kernels::Activation::Tanh;
use crate::infer::kernels::conv1d::{Activation, Conv1d, mean};
use crate::infer::speech::layers::{Upsample, conv, each, numbered};
use crate::infer::speech::onnx::Scope;

const LEAKY: Activation = Activation::LeakyRelu(0.1);
/// In each stage, side by side, with kernels of different sizes.
const BLOCKS: usize = 3;
/// Rows of the first stage that go through the later ones together. Whole, their signals take tens of megabytes,
/// which the system would map and clear anew for each layer.
const TILE: usize = 192;

pub struct Vocoder {
    conv_pre: Conv1d,
    ups: Vec<Upsample>,
    blocks: Vec<Block>,
    conv_post: Conv1d,
}

/// Residual steps. In a `high` voice, each has a convolution of `inner` before its own.
struct Block {
    inner: Vec<Conv1d>,
    steps: Vec<Conv1d>,
}

impl Vocoder {
    pub fn load(scope: &Scope) -> Result<Self> {
        let ups = each(scope, "ups", "ConvTranspose", Upsample::load)?;
        ensure!(!ups.is_empty(), "the vocoder has no stage");
        let block = |index| {
            let convs = |name| each(&scope.at(format!("resblocks.{index}")), name, "Conv", conv);
            let inner = convs("convs1")?;
            let steps = convs(if inner.is_empty() { "convs" } else { "convs2" })?;
            ensure!(!steps.is_empty(), "the vocoder has no block {index}");
            Ok(Block { inner, steps })
        };
        Ok(Self {
            conv_pre: conv(&scope.at("conv_pre"))?,
            blocks: numbered(BLOCKS * ups.len(), block)?,
            ups,
            conv_post: conv(&scope.at("conv_post"))?,
        })
    }

    /// `[frames, channels]` to 256 samples a frame.
    pub fn forward(&self, latent: &Tensor) -> Result<Vec<f32>> {
        let x = self.stage(0, &latent.apply(&self.conv_pre)?)?;
        let (rows, margin) = (x.dim(0)?, self.margin());
        let tiles = rows.div_ceil(TILE).next_multiple_of(2).min(rows);
        let tile = |index: usize| {
            let (from, to) = (rows * index / tiles, rows * (index + 1) / tiles);
            let (first, last) = (from.saturating_sub(margin), rows.min(to + margin));
            let raised = (1..self.ups.len())
                .try_fold(x.narrow(0, first, last - first)?, |x, stage| {
                    self.stage(stage, &x)
                })?;
            let samples =
                self.conv_post
                    .fused(&raised, &Activation::LeakyRelu(0.01).into(), None)?;
            let rate = samples.dim(0)? / (last - first);
            Ok(Tanh
                .of(&samples.narrow(0, (from - first) * rate, (to - from) * rate)?)?
                .flatten_all()?
                .to_vec1()?)
        };
        Ok((0..tiles)
            .into_par_iter()
            .map(tile)
            .collect::<Result<Vec<Vec<f32>>>>()?
            .concat())
    }

    fn stage(&self, index: usize, x: &Tensor) -> Result<Tensor> {
        let raised = self.ups[index].forward(x, LEAKY)?;
        let blocks = self.blocks[BLOCKS * index..][..BLOCKS]
            .iter()
            .map(|block| block.forward(&raised));
        Ok(mean(&blocks.collect::<Result<Vec<_>>>()?)?)
    }

    /// The rows of the first stage, to each side, that a sample depends on.
    fn margin(&self) -> usize {
        let reach = |block: &Block| {
            block
                .inner
                .iter()
                .chain(&block.steps)
                .map(Conv1d::padding)
                .sum::<usize>()
        };
        let later = self
            .ups
            .iter()
            .zip(self.blocks.chunks(BLOCKS))
            .skip(1)
            .rev();
        later.fold(self.conv_post.padding(), |margin, (up, blocks)| {
            up.margin(margin + blocks.iter().map(reach).max().unwrap_or(0))
        })
    }
}

impl Block {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let mut x = x.clone();
        for (index, step) in self.steps.iter().enumerate() {
            let inner = self
                .inner
                .get(index)
                .map(|inner| inner.fused(&x, &LEAKY.into(), None))
                .transpose()?;
            x = step.fused(inner.as_ref().unwrap_or(&x), &LEAKY.into(), Some(&x))?;
        }
        Ok(x)
    }
}
