//! The blocks that a voice steers: its style vector sets the gain and bias of their norms (AdaIN).

use std::f64::consts::FRAC_1_SQRT_2;

use anyhow::Result;
use candle_core::{Module, Tensor};

use crate::infer::kernels::conv1d::{Activation, Conv1d, InstanceNorm, Prelude};
use crate::infer::speech::layers::{conv, dense, numbered};
use crate::infer::speech::onnx::Scope;

/// Turns a style, `[1, 128]`, into a gain and a bias for each channel.
pub struct Modulation {
    fc: Conv1d,
}

impl Modulation {
    pub fn load(scope: &Scope) -> Result<Self> {
        let node = scope.at("fc/Gemm");
        Ok(Self {
            fc: dense(&node.weight(1)?, node.weight(2)?)?,
        })
    }

    pub fn gain_and_bias(&self, style: &Tensor) -> Result<(Tensor, Tensor)> {
        let halves = self.fc.forward(style)?.reshape((2, ()))?;
        Ok(((halves.get(0)? + 1.0)?, halves.get(1)?))
    }

    fn prelude<'a>(&self, style: &Tensor, activation: Activation<'a>) -> Result<Prelude<'a>> {
        let (gain, bias) = self.gain_and_bias(style)?;
        Ok(Prelude {
            norm: Some(InstanceNorm { gain, bias }),
            activation,
        })
    }
}

/// What a [`LeakyBlock`] does to the shape of its input.
#[derive(Clone, Copy, PartialEq)]
pub enum Reshape {
    Nothing,
    Channels,
    /// New channels, and twice the rows.
    ChannelsAndRate,
}

/// The residual block of the prosody predictor and the decoder.
pub struct LeakyBlock {
    norm1: Modulation,
    pool: Option<Pool>,
    conv1: Conv1d,
    norm2: Modulation,
    conv2: Conv1d,
    conv1x1: Option<Conv1d>,
}

impl LeakyBlock {
    const ACTIVATION: Activation<'static> = Activation::LeakyRelu(0.2);

    pub fn load(scope: &Scope, reshape: Reshape) -> Result<Self> {
        let pool = (reshape == Reshape::ChannelsAndRate).then(|| Pool::load(&scope.at("pool")));
        let conv1x1 = (reshape != Reshape::Nothing).then(|| conv(&scope.at("conv1x1")));
        Ok(Self {
            norm1: Modulation::load(&scope.at("norm1"))?,
            pool: pool.transpose()?,
            conv1: conv(&scope.at("conv1"))?,
            norm2: Modulation::load(&scope.at("norm2"))?,
            conv2: conv(&scope.at("conv2"))?,
            conv1x1: conv1x1.transpose()?,
        })
    }

    pub fn forward(&self, x: &Tensor, style: &Tensor) -> Result<Tensor> {
        let shortcut = x.apply(&self.conv1x1.as_ref())?;
        let first = self.norm1.prelude(style, Self::ACTIVATION)?;
        let (hidden, shortcut) = match &self.pool {
            None => (self.conv1.fused(x, &first, None)?, shortcut),
            Some(pool) => {
                let doubled = pool.forward(&first.forward(x)?)?;
                (
                    self.conv1.forward(&doubled)?,
                    interleave(&shortcut, &shortcut)?,
                )
            }
        };
        let second = self.norm2.prelude(style, Self::ACTIVATION)?;
        Ok((self.conv2.fused(&hidden, &second, Some(&shortcut))? * FRAC_1_SQRT_2)?)
    }
}

/// Doubles the rate: a transposed convolution of each channel alone, with kernel 3 and stride 2.
struct Pool {
    /// `[3, channels]`
    taps: Tensor,
    bias: Tensor,
}

impl Pool {
    fn load(scope: &Scope) -> Result<Self> {
        let node = scope.at("ConvTranspose");
        Ok(Self {
            taps: node.weight(1)?.squeeze(1)?.t()?.contiguous()?,
            bias: node.weight(2)?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let tap = |x: &Tensor, index: usize| x.broadcast_mul(&self.taps.get(index)?);
        let next = x.pad_with_zeros(0, 0, 1)?.narrow(0, 1, x.dim(0)?)?;
        let between = (tap(x, 2)? + tap(&next, 0)?)?;
        Ok(interleave(&tap(x, 1)?, &between)?.broadcast_add(&self.bias)?)
    }
}

fn interleave(even: &Tensor, odd: &Tensor) -> Result<Tensor> {
    Ok(Tensor::cat(&[even, odd], 1)?.reshape(((), even.dim(1)?))?)
}

/// The residual block of the generator, where nearly all of Kokoro's arithmetic is.
pub struct SnakeBlock {
    pairs: Vec<[SnakeConv; 2]>,
}

struct SnakeConv {
    adain: Modulation,
    alpha: Tensor,
    conv: Conv1d,
}

impl SnakeBlock {
    pub fn load(scope: &Scope) -> Result<Self> {
        let layer = |pair: usize, side: usize| -> Result<SnakeConv> {
            // The exporter numbers a block's products in order, and each layer has three.
            let times_alpha = match 3 * (2 * pair + side - 1) {
                0 => scope.at("Mul"),
                number => scope.at(format!("Mul_{number}")),
            };
            Ok(SnakeConv {
                adain: Modulation::load(&scope.at(format!("adain{side}.{pair}")))?,
                alpha: times_alpha.weight(0)?.flatten_all()?,
                conv: conv(&scope.at(format!("convs{side}.{pair}")))?,
            })
        };
        Ok(Self {
            pairs: numbered(3, |pair| Ok([layer(pair, 1)?, layer(pair, 2)?]))?,
        })
    }

    pub fn forward(&self, x: &Tensor, style: &Tensor) -> Result<Tensor> {
        self.pairs.iter().try_fold(x.clone(), |x, [first, second]| {
            second.forward(&first.forward(&x, style, None)?, style, Some(&x))
        })
    }
}

impl SnakeConv {
    fn forward(&self, x: &Tensor, style: &Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
        let prelude = self.adain.prelude(style, Activation::Snake(&self.alpha))?;
        Ok(self.conv.fused(x, &prelude, residual)?)
    }
}
