//! HiFi-GAN: raises a latent to the sample rate in stages.

use anyhow::{Result, ensure};
use candle_core::Tensor;

use crate::infer::kernels::Activation::Tanh;
use crate::infer::kernels::conv1d::{Activation, Conv1d, mean};
use crate::infer::speech::layers::{Upsample, conv, each, numbered};
use crate::infer::speech::onnx::Scope;

const LEAKY: Activation = Activation::LeakyRelu(0.1);
/// In each stage, side by side, with kernels of different sizes.
const BLOCKS: usize = 3;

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
        let mut x = latent.apply(&self.conv_pre)?;
        for (up, blocks) in self.ups.iter().zip(self.blocks.chunks(BLOCKS)) {
            let raised = up.forward(&x, LEAKY)?;
            x = mean(
                &blocks
                    .iter()
                    .map(|block| block.forward(&raised))
                    .collect::<Result<Vec<_>>>()?,
            )?;
        }
        let samples = self
            .conv_post
            .fused(&x, &Activation::LeakyRelu(0.01).into(), None)?;
        Ok(Tanh.of(&samples)?.flatten_all()?.to_vec1()?)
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
