//! Each kernel in candle's own ops: what runs on a GPU, and what the CPU kernels are tested against.

use candle_core::{DType, Result, Tensor};
use candle_nn::ops;

use super::{Activation, Geometry, Mask};

/// `x` is `[height, width, inputs]`; `weight` is `[outputs, inputs, kernel height, kernel width]`.
pub fn conv(x: &Tensor, weight: &Tensor, bias: &Tensor, geometry: Geometry) -> Result<Tensor> {
    let (height, width, _) = x.dims3()?;
    let mut x = x.permute((2, 0, 1))?.unsqueeze(0)?.contiguous()?;
    if geometry.upsample {
        x = x.upsample_nearest2d(2 * height, 2 * width)?;
    }
    let [down, across] = geometry.padding;
    let x = x
        .pad_with_zeros(2, down, down)?
        .pad_with_zeros(3, across, across)?;
    let sums = x.conv2d(weight, 0, geometry.stride, 1, 1)?;
    sums.squeeze(0)?
        .permute((1, 2, 0))?
        .contiguous()?
        .broadcast_add(bias)
}

/// `activation(x + residual) × gate`
pub fn finish(
    mut x: Tensor,
    residual: Option<&Tensor>,
    activation: Option<Activation>,
    gate: Option<&Tensor>,
) -> Result<Tensor> {
    if let Some(residual) = residual {
        x = (x + residual)?;
    }
    let x = match activation {
        None => x,
        Some(Activation::Relu) => x.relu()?,
        Some(Activation::Silu) => x.silu()?,
        Some(Activation::Gelu) => x.gelu_erf()?,
        Some(Activation::Sigmoid) => ops::sigmoid(&x)?,
        Some(Activation::Tanh) => x.tanh()?,
        Some(Activation::QuickGelu) => (ops::sigmoid(&(&x * 1.702)?)? * x)?,
    };
    match gate {
        Some(gate) => x * gate,
        None => Ok(x),
    }
}

pub fn layer_norm(x: &Tensor, weight: &Tensor, bias: &Tensor, eps: f32) -> Result<Tensor> {
    ops::layer_norm(&x.contiguous()?, weight, bias, eps)
}

/// `x` is `[height, width, channels]`.
pub fn group_norm(
    x: &Tensor,
    weight: &Tensor,
    bias: &Tensor,
    groups: usize,
    eps: f32,
) -> Result<Tensor> {
    let norm =
        candle_nn::GroupNorm::new(weight.clone(), bias.clone(), x.dim(2)?, groups, eps.into())?;
    let x = x.permute((2, 0, 1))?.unsqueeze(0)?.apply(&norm)?;
    x.squeeze(0)?.permute((1, 2, 0))?.contiguous()
}

/// Shapes are as for [`super::attention`].
pub fn attention(q: &Tensor, k: &Tensor, v: &Tensor, heads: usize, mask: Mask) -> Result<Tensor> {
    let ((batch, queries, channels), keys) = (q.dims3()?, k.dim(1)?);
    let size = channels / heads;
    // [batch, heads, rows, size]
    let split = |x: &Tensor| {
        x.reshape((batch, (), heads, size))?
            .transpose(1, 2)?
            .contiguous()
    };
    let mut scores = (split(q)?.matmul(&split(k)?.t()?)? / (size as f64).sqrt())?;
    if mask == Mask::Causal {
        let seen = Tensor::tril2(queries.max(keys), DType::F32, q.device())?;
        scores = scores.broadcast_add(&seen.narrow(0, 0, queries)?.narrow(1, 0, keys)?.log()?)?;
    }
    let mixed = ops::softmax_last_dim(&scores)?.matmul(&split(v)?)?;
    mixed.transpose(1, 2)?.reshape(q.shape())
}
