//! The norm and activation before a convolution. On the CPU they are applied to each block of rows
//! as the convolution reads it, so their result never makes a trip through memory.

use std::f32::consts::FRAC_1_PI;

use candle_core::{Module, Result, Tensor, bail};
use rayon::prelude::*;

use super::Geometry;
use crate::infer::kernels::buffer::vectorized;

const EPSILON: f64 = 1e-5;
/// Rows that one task adds up for the norm.
const BLOCK: usize = 512;

/// Standardises each channel over time, then applies `gain` and `bias`, both `[channels]`.
pub struct InstanceNorm {
    pub gain: Tensor,
    pub bias: Tensor,
}

#[derive(Clone, Copy, Default)]
pub enum Activation<'a> {
    #[default]
    Identity,
    /// With this slope, between 0 and 1, below zero.
    LeakyRelu(f32),
    /// `x + sin²(αx) / α`, with `α` as `[channels]`.
    Snake(&'a Tensor),
}

#[derive(Default)]
pub struct Prelude<'a> {
    pub norm: Option<InstanceNorm>,
    pub activation: Activation<'a>,
}

impl<'a> From<Activation<'a>> for Prelude<'a> {
    fn from(activation: Activation<'a>) -> Self {
        Self {
            norm: None,
            activation,
        }
    }
}

/// The unfused form, in stock ops.
impl Module for Prelude<'_> {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let mut x = x.clone();
        if let Some(InstanceNorm { gain, bias }) = &self.norm {
            let centred = x.broadcast_sub(&x.mean(0)?)?;
            let deviation = (centred.sqr()?.mean(0)? + EPSILON)?.sqrt()?;
            x = centred
                .broadcast_mul(&(gain / deviation)?)?
                .broadcast_add(bias)?;
        }
        match self.activation {
            Activation::Identity => Ok(x),
            Activation::LeakyRelu(slope) => x.maximum(&(&x * f64::from(slope))?),
            Activation::Snake(alpha) => {
                x.broadcast_mul(alpha)?.sin()?.sqr()?.broadcast_div(alpha)? + x
            }
        }
    }
}

enum Curve {
    Leaky(f32),
    /// `α / π` and `1 / α` for each channel.
    Snake(Vec<f32>, Vec<f32>),
}

/// The input as the convolution sees it: after the prelude, and with zeros around it.
pub(super) struct Source<'a> {
    x: &'a [f32],
    padding: usize,
    has_norm: bool,
    scale: Vec<f32>,
    shift: Vec<f32>,
    curve: Curve,
}

impl<'a> Source<'a> {
    pub fn new(x: &'a [f32], geometry: Geometry, prelude: &Prelude) -> Result<Self> {
        let channels = geometry.inputs;
        let per_channel = |tensor: &Tensor| match tensor.dims() {
            [len] if *len == channels => tensor.to_vec1::<f32>(),
            dims => bail!("the prelude has {dims:?} values for {channels} channels"),
        };
        let (scale, shift) = match &prelude.norm {
            Some(norm) => fold_norm(x, &per_channel(&norm.gain)?, &per_channel(&norm.bias)?),
            None => (vec![1.0; channels], vec![0.0; channels]),
        };
        let curve = match prelude.activation {
            Activation::Identity => Curve::Leaky(1.0),
            Activation::LeakyRelu(slope) => Curve::Leaky(slope),
            Activation::Snake(alpha) => {
                let pairs = per_channel(alpha)?
                    .into_iter()
                    .map(|a| (a * FRAC_1_PI, a.recip()));
                let (rates, depths) = pairs.unzip();
                Curve::Snake(rates, depths)
            }
        };
        Ok(Self {
            x,
            padding: geometry.config.padding,
            has_norm: prelude.norm.is_some(),
            scale,
            shift,
            curve,
        })
    }

    pub fn padded_rows(&self) -> usize {
        self.x.len() / self.scale.len() + 2 * self.padding
    }

    /// Fills `out` with the padded rows from `first` on. Rows past the end are zero.
    pub fn read(&self, first: usize, out: &mut [f32]) {
        vectorized(
            #[inline(always)]
            || self.fill(first, out),
        );
    }

    #[inline(always)]
    fn fill(&self, first: usize, out: &mut [f32]) {
        let Source {
            x,
            padding,
            has_norm,
            scale,
            shift,
            curve,
        } = self;
        // With few channels, a row at a time is mostly overhead.
        let inside = first
            .checked_sub(*padding)
            .and_then(|t| x.get(t * scale.len()..)?.get(..out.len()));
        if let (false, Curve::Leaky(slope), Some(x)) = (has_norm, curve, inside) {
            return out
                .iter_mut()
                .zip(x)
                .for_each(|(slot, x)| *slot = x.max(x * slope));
        }
        for (out, padded) in out.chunks_exact_mut(scale.len()).zip(first..) {
            let row = padded.checked_sub(*padding);
            let Some(row) = row.and_then(|t| x.get(t * scale.len()..(t + 1) * scale.len())) else {
                out.fill(0.0);
                continue;
            };
            let normed = row
                .iter()
                .zip(scale)
                .zip(shift)
                .map(|((x, a), b)| x * a + b);
            let slots = out.iter_mut().zip(normed);
            match curve {
                Curve::Leaky(slope) => slots.for_each(|(slot, x)| *slot = x.max(x * slope)),
                Curve::Snake(rates, depths) => {
                    for ((slot, x), (rate, depth)) in slots.zip(rates.iter().zip(depths)) {
                        *slot = x + sin_pi_squared(x * rate) * depth;
                    }
                }
            }
        }
    }
}

/// `sin²(πx)`. The series has no constant term, so the error stays relative as `x` nears zero,
/// where snake divides by an `α` as small as 1e-4.
#[inline(always)]
fn sin_pi_squared(x: f32) -> f32 {
    /// Taylor's series of `sin(πr) / r` in `r²`, highest power first: within 1e-7 for |r| ≤ ½.
    const SERIES: [f32; 6] = [
        -0.007_370_431,
        0.082_145_89,
        -0.599_264_5,
        2.550_164,
        -5.167_712_7,
        std::f32::consts::PI,
    ];
    let r = x - x.round_ties_even();
    let sine = r * SERIES[1..]
        .iter()
        .fold(SERIES[0], |sum, term| sum * (r * r) + term);
    sine * sine
}

/// The instance norm of `x` as one scale and one shift a channel.
fn fold_norm(x: &[f32], gain: &[f32], bias: &[f32]) -> (Vec<f32>, Vec<f32>) {
    let channels = gain.len();
    // Blocks are summed in order, so the result does not depend on the number of threads.
    let blocks: Vec<_> = x
        .par_chunks(BLOCK * channels)
        .map(|rows| {
            vectorized(
                #[inline(always)]
                || moments(rows, channels),
            )
        })
        .collect();
    let time = (x.len() / channels) as f64;
    let fold = |c: usize| {
        let mean = blocks.iter().map(|(sums, _)| sums[c]).sum::<f64>() / time;
        let power = blocks.iter().map(|(_, squares)| squares[c]).sum::<f64>() / time;
        let scale = f64::from(gain[c]) / ((power - mean * mean).max(0.0) + EPSILON).sqrt();
        (scale as f32, (f64::from(bias[c]) - mean * scale) as f32)
    };
    (0..channels).map(fold).unzip()
}

/// Each channel's sum and sum of squares, in f64 so that one pass is accurate enough.
#[inline(always)]
fn moments(rows: &[f32], channels: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut sums, mut squares) = (vec![0f64; channels], vec![0f64; channels]);
    for row in rows.chunks_exact(channels) {
        for ((sum, square), &x) in sums.iter_mut().zip(&mut squares).zip(row) {
            *sum += f64::from(x);
            *square += f64::from(x) * f64::from(x);
        }
    }
    (sums, squares)
}
