//! Each kernel in candle's own ops: what runs on a GPU, and what the CPU kernels are tested against.

use candle_core::{D, DType, Result, Tensor};
use candle_nn::ops;

use super::{Activation, Geometry, Mask};

/// `weight` from PyTorch's `[outputs, inputs, kernel height, kernel width]` to what [`conv`] takes.
pub fn channels_last(weight: &Tensor) -> Result<Tensor> {
    weight.permute((0, 2, 3, 1))?.contiguous()
}

/// `x` is `[height, width, inputs]`. It is one matrix product, of each pixel's neighbours laid side
/// by side. candle's `conv2d` is the same product, but would need a transpose on each side.
pub fn conv(x: &Tensor, weight: &Tensor, bias: &Tensor, geometry: Geometry) -> Result<Tensor> {
    let Geometry {
        kernel,
        padding,
        stride,
        upsample,
    } = geometry;
    let mut x = x.contiguous()?;
    if upsample {
        let (height, width, _) = x.dims3()?;
        let wider = Tensor::cat(&[&x, &x], 2)?.reshape((height, 1, ()))?;
        x = Tensor::cat(&[&wider, &wider], 1)?.reshape((2 * height, 2 * width, ()))?;
    }
    let x = x
        .pad_with_zeros(0, padding[0], padding[0])?
        .pad_with_zeros(1, padding[1], padding[1])?;
    let (height, width, _) = x.dims3()?;
    let size = [height + 1 - kernel[0], width + 1 - kernel[1]];
    // In reading order, a tap's inputs are one run of pixels. Windows that wrap round an edge are cut afterwards.
    let pixels = x.flatten_to(1)?.pad_with_zeros(0, 0, kernel[1] - 1)?;
    let tap = |tap| {
        pixels.narrow(
            0,
            tap / kernel[1] * width + tap % kernel[1],
            size[0] * width,
        )
    };
    let windows = Tensor::cat(
        &(0..geometry.taps()).map(tap).collect::<Result<Vec<_>>>()?,
        1,
    )?;
    let sums = windows.matmul(&weight.flatten_from(1)?.t()?)?;
    let mut sums = sums
        .reshape((size[0], width, ()))?
        .narrow(1, 0, size[1])?
        .broadcast_add(bias)?;
    // Few layers have a stride, so they work out every pixel and keep some.
    for axis in (0..2).filter(|_| stride > 1) {
        let kept = Tensor::arange_step(0, size[axis] as u32, stride as u32, sums.device())?;
        sums = sums.index_select(&kept, axis)?;
    }
    Ok(sums)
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
    let pixels = x.flatten_to(1)?;
    let (count, channels) = pixels.dims2()?;
    let ones = Tensor::ones((1, count), x.dtype(), x.device())?;
    // [groups, 1]. On CUDA, `sum` would give each group a single block of threads.
    let mean = |values: &Tensor| {
        ones.matmul(values)?
            .reshape((groups, ()))?
            .mean_keepdim(D::Minus1)?
            / count as f64
    };
    let by_channel = |values: Tensor| {
        values
            .broadcast_as((groups, channels / groups))?
            .flatten_all()
    };
    let centred = pixels.broadcast_sub(&by_channel(mean(&pixels)?)?)?;
    let deviation = (mean(&centred.sqr()?)? + f64::from(eps))?.sqrt()?;
    centred
        .broadcast_mul(&(weight / by_channel(deviation)?)?)?
        .broadcast_add(bias)?
        .reshape(x.shape())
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
    let mut scores = split(&(q / (size as f64).sqrt())?)?.matmul(&split(k)?.t()?)?;
    if mask == Mask::Causal {
        let seen = Tensor::tril2(queries.max(keys), DType::F32, q.device())?;
        scores = scores.broadcast_add(&seen.narrow(0, 0, queries)?.narrow(1, 0, keys)?.log()?)?;
    }
    let mixed = ops::softmax_last_dim(&scores)?.matmul(&split(v)?)?;
    mixed.transpose(1, 2)?.reshape(q.shape())
}
