//! Layer norm and group norm, and the join of two inputs that a UNet feeds to the latter.

use candle_core::{D, Device, Result, Tensor, bail};
use candle_nn::VarBuilder;
use rayon::prelude::*;

use super::buffer::{fill_rows, vectorized, with_values};
use super::{Activation, stock};

/// Normalises the last axis.
pub struct LayerNorm {
    weight: Tensor,
    bias: Tensor,
    eps: f32,
}

impl LayerNorm {
    pub fn new(weight: Tensor, bias: Tensor, eps: f32) -> Self {
        Self { weight, bias, eps }
    }

    pub fn load(vb: VarBuilder, channels: usize, eps: f32) -> Result<Self> {
        Ok(Self {
            weight: vb.get(channels, "weight")?,
            bias: vb.get(channels, "bias")?,
            eps,
        })
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if !x.device().is_cpu() {
            return stock::layer_norm(x, &self.weight, &self.bias, self.eps);
        }
        let (weight, bias) = (self.weight.to_vec1::<f32>()?, self.bias.to_vec1::<f32>()?);
        map_rows(
            x,
            weight.len(),
            #[inline(always)]
            |row, out| {
                let mean = sum(row, |x| x) / row.len() as f32;
                let variance = sum(row, |x| (x - mean) * (x - mean)) / row.len() as f32;
                let scale = (variance + self.eps).sqrt().recip();
                for ((out, x), (weight, bias)) in
                    out.iter_mut().zip(row).zip(weight.iter().zip(&bias))
                {
                    *out = (x - mean) * scale * weight + bias;
                }
            },
        )
    }
}

/// Normalises each group of channels over a whole `[height, width, channels]` picture, in two passes.
pub struct GroupNorm {
    weight: Tensor,
    bias: Tensor,
    groups: usize,
    eps: f32,
    activation: Option<Activation>,
}

impl GroupNorm {
    pub fn load(vb: VarBuilder, channels: usize, groups: usize, eps: f32) -> Result<Self> {
        if channels == 0 || !channels.is_multiple_of(groups) {
            bail!(
                "{}: {channels} channels do not make {groups} groups",
                vb.prefix()
            )
        }
        let (weight, bias) = (vb.get(channels, "weight")?, vb.get(channels, "bias")?);
        Ok(Self {
            weight,
            bias,
            groups,
            eps,
            activation: None,
        })
    }

    /// Applies `activation` in the same pass.
    pub fn then(self, activation: Activation) -> Self {
        Self {
            activation: Some(activation),
            ..self
        }
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        if !x.device().is_cpu() {
            let x = stock::group_norm(x, &self.weight, &self.bias, self.groups, self.eps)?;
            return stock::finish(x, None, self.activation, None);
        }
        let (mut scale, mut shift) = (self.weight.to_vec1::<f32>()?, self.bias.to_vec1::<f32>()?);
        let channels = scale.len();
        let moments = with_values(x, |values| channel_moments(values, channels))?;
        let (size, count) = (
            channels / self.groups,
            (x.elem_count() / self.groups) as f64,
        );
        for (group, moments) in moments.chunks(size).enumerate() {
            let [mean, square] = [0, 1].map(|i| moments.iter().map(|m| m[i]).sum::<f64>() / count);
            let deviation = ((square - mean * mean).max(0.0) + f64::from(self.eps)).sqrt();
            for channel in group * size..(group + 1) * size {
                scale[channel] /= deviation as f32;
                shift[channel] -= mean as f32 * scale[channel];
            }
        }
        map_rows(
            x,
            channels,
            #[inline(always)]
            |row, out| {
                for ((out, x), (scale, shift)) in
                    out.iter_mut().zip(row).zip(scale.iter().zip(&shift))
                {
                    *out = x * scale + shift;
                }
                if let Some(activation) = self.activation {
                    activation.apply(out);
                }
            },
        )
    }
}

/// Each channel's sum and sum of squares, in `f64` because the variance is their difference.
/// Blocks are added in a fixed order, so the result does not depend on the number of threads.
fn channel_moments(values: &[f32], channels: usize) -> Vec<[f64; 2]> {
    let blocks = values.par_chunks(64 * channels).map(|block| {
        let (mut sums, mut squares) = (vec![0.0; channels], vec![0.0; channels]);
        vectorized(
            #[inline(always)]
            || {
                for row in block.chunks_exact(channels) {
                    for ((sum, square), &x) in sums.iter_mut().zip(&mut squares).zip(row) {
                        *sum += f64::from(x);
                        *square += f64::from(x) * f64::from(x);
                    }
                }
            },
        );
        [sums, squares]
    });
    let blocks: Vec<[Vec<f64>; 2]> = blocks.collect();
    let total = |channel: usize| [0, 1].map(|i| blocks.iter().map(|b| b[i][channel]).sum());
    (0..channels).map(total).collect()
}

/// Joins two pictures of one size along their channels.
pub fn join_channels(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let ((height, width, first), second) = (a.dims3()?, b.dim(2)?);
    if !a.device().is_cpu() || b.dims() != [height, width, second] {
        return Tensor::cat(&[a, b], 2);
    }
    let joined = with_values(a, |a| {
        with_values(b, |b| {
            fill_rows(height * width, first + second, |pixel, out| {
                out[..first].copy_from_slice(&a[pixel * first..][..first]);
                out[first..].copy_from_slice(&b[pixel * second..][..second]);
            })
        })
    })??;
    Tensor::from_vec(joined, (height, width, first + second), &Device::Cpu)
}

fn map_rows(x: &Tensor, width: usize, map: impl Fn(&[f32], &mut [f32]) + Sync) -> Result<Tensor> {
    if width == 0 || x.dim(D::Minus1)? != width {
        bail!("{:?} does not fit a norm of {width} channels", x.dims())
    }
    let mapped = with_values(x, |values| {
        fill_rows(values.len() / width, width, |index, out| {
            vectorized(
                #[inline(always)]
                || map(&values[index * width..][..width], out),
            );
        })
    })?;
    Tensor::from_vec(mapped, x.shape(), &Device::Cpu)
}

/// The sum of `term(x)`, in whatever order vectorises.
#[inline(always)]
fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    values
        .iter()
        .fold(0.0, |sum, &x| sum.algebraic_add(term(x)))
}
