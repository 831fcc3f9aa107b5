//! 1-D convolution over `[time, channels]`, fused with the norm and activation before it and the
//! residual sum after it. The CPU runs custom ops; any other device runs candle's own.

mod direct;
mod prelude;
#[cfg(test)]
mod tests;
mod winograd;

use candle_core::{CpuStorage, CustomOp1, CustomOp2, Layout, Module, Result, Shape, Tensor, bail};

use super::buffer::{Output, fill_rows, with_values};
use super::matrix::{PANEL, Packed};
use prelude::Source;
pub use prelude::{Activation, InstanceNorm, Prelude};

/// Wider layers see few rows, so reading their weights costs more than multiplying by them, and
/// Winograd's weights are up to 2.3 times larger.
const WINOGRAD_MAX_CHANNELS: usize = 256;

#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// Zero rows at each end, added after the prelude.
    pub padding: usize,
    pub stride: usize,
    pub dilation: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            padding: 0,
            stride: 1,
            dilation: 1,
        }
    }
}

#[derive(Clone, Copy)]
struct Geometry {
    outputs: usize,
    inputs: usize,
    kernel: usize,
    config: Config,
}

enum Weights {
    Direct(Packed),
    Winograd(Packed),
    Stock(Tensor),
}

/// With a kernel of one, this is a linear layer.
pub struct Conv1d {
    geometry: Geometry,
    weights: Weights,
    bias: Tensor,
}

impl Conv1d {
    /// `weight` is `[outputs, inputs, kernel]` and `bias` is `[outputs]`.
    pub fn new(weight: &Tensor, bias: Tensor, config: Config) -> Result<Self> {
        let (outputs, inputs, kernel) = weight.dims3()?;
        let empty = weight.elem_count() == 0 || config.stride == 0 || config.dilation == 0;
        if empty || bias.dims() != [outputs] {
            bail!("no convolution has weight {weight:?}, bias {bias:?} and {config:?}");
        }
        let geometry = Geometry {
            outputs,
            inputs,
            kernel,
            config,
        };
        let weights = if weight.device().is_cpu() {
            let narrow = inputs.max(outputs) <= WINOGRAD_MAX_CHANNELS;
            with_values(weight, |values| {
                if narrow && kernel >= 3 && config.stride == 1 {
                    Weights::Winograd(winograd::pack(values, geometry))
                } else {
                    Weights::Direct(direct::pack(values, geometry))
                }
            })?
        } else {
            Weights::Stock(weight.contiguous()?)
        };
        Ok(Self {
            geometry,
            weights,
            bias,
        })
    }

    pub fn padding(&self) -> usize {
        self.geometry.config.padding
    }

    /// `conv(prelude(x)) + residual`, from `[time, inputs]` to `[new time, outputs]`.
    pub fn fused(
        &self,
        x: &Tensor,
        prelude: &Prelude,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let x = x.contiguous()?;
        let op = Fused {
            conv: self,
            prelude,
        };
        match (&self.weights, residual) {
            (Weights::Stock(weight), None) => self.stock(&prelude.forward(&x)?, weight),
            (Weights::Stock(weight), Some(sum)) => self.stock(&prelude.forward(&x)?, weight)? + sum,
            (_, None) => x.apply_op1_no_bwd(&op),
            (_, Some(sum)) => x.apply_op2_no_bwd(&sum.contiguous()?, &op),
        }
    }

    fn stock(&self, x: &Tensor, weight: &Tensor) -> Result<Tensor> {
        let Config {
            padding,
            stride,
            dilation,
        } = self.geometry.config;
        let x = x.t()?.unsqueeze(0)?.contiguous()?; // [1, inputs, time]
        let y = x.conv1d(weight, padding, stride, dilation, 1)?;
        y.squeeze(0)?.t()?.broadcast_add(&self.bias)?.contiguous()
    }
}

impl Module for Conv1d {
    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.fused(x, &Prelude::default(), None)
    }
}

struct Fused<'a> {
    conv: &'a Conv1d,
    prelude: &'a Prelude<'a>,
}

impl Fused<'_> {
    fn output_shape(&self, input: &Layout) -> Result<Shape> {
        let Geometry {
            outputs,
            inputs,
            kernel,
            config,
        } = self.conv.geometry;
        let (time, channels) = input.shape().dims2()?;
        let span = (kernel - 1) * config.dilation + 1;
        match (time + 2 * config.padding).checked_sub(span) {
            Some(room) if channels == inputs && time > 0 => {
                Ok((room / config.stride + 1, outputs).into())
            }
            _ => bail!("[{time}, {channels}] does not fit {inputs} channels and a span of {span}"),
        }
    }

    fn run(
        &self,
        x: &[f32],
        residual: Option<&[f32]>,
        shape: Shape,
    ) -> Result<(CpuStorage, Shape)> {
        let (geometry, time) = (self.conv.geometry, shape.dim(0)?);
        let source = Source::new(x, geometry, self.prelude)?;
        let out = Output::new(shape.elem_count());
        let sink = Sink {
            bias: self.conv.bias.to_vec1()?,
            residual,
            time,
            out,
        };
        match &self.conv.weights {
            Weights::Direct(weights) => direct::convolve(weights, geometry, &source, &sink),
            Weights::Winograd(weights) => winograd::convolve(weights, geometry, &source, &sink),
            Weights::Stock(_) => bail!("the weights are not on the CPU"),
        }
        // SAFETY: both algorithms write every panel of every row.
        Ok((CpuStorage::F32(unsafe { sink.out.into_vec() }), shape))
    }
}

/// The values of a contiguous tensor.
fn values<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    Ok(&storage.as_slice()?[layout.start_offset()..][..layout.shape().elem_count()])
}

impl CustomOp1 for Fused<'_> {
    fn name(&self) -> &'static str {
        "conv1d-fused"
    }

    fn cpu_fwd(&self, x: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        self.run(values(x, layout)?, None, self.output_shape(layout)?)
    }
}

impl CustomOp2 for Fused<'_> {
    fn name(&self) -> &'static str {
        "conv1d-fused-residual"
    }

    fn cpu_fwd(
        &self,
        x: &CpuStorage,
        layout: &Layout,
        residual: &CpuStorage,
        residual_layout: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let shape = self.output_shape(layout)?;
        if residual_layout.shape() != &shape {
            bail!(
                "the residual is {:?}, not {shape:?}",
                residual_layout.shape()
            );
        }
        self.run(
            values(x, layout)?,
            Some(values(residual, residual_layout)?),
            shape,
        )
    }
}

/// The result, `[time, outputs]`, and what is added to the products on their way to it.
struct Sink<'a> {
    bias: Vec<f32>,
    residual: Option<&'a [f32]>,
    time: usize,
    out: Output,
}

impl Sink<'_> {
    /// Finishes one panel of row `t`.
    ///
    /// # Safety
    /// No other thread may be writing the same panel of the same row.
    #[inline(always)]
    unsafe fn write(&self, products: &mut [f32], t: usize, panel: usize) {
        let bias = &self.bias[panel * PANEL..];
        let products = &mut products[..bias.len().min(PANEL)];
        let at = t * self.bias.len() + panel * PANEL;
        products
            .iter_mut()
            .zip(bias)
            .for_each(|(sum, bias)| *sum += bias);
        if let Some(residual) = self.residual {
            products
                .iter_mut()
                .zip(&residual[at..])
                .for_each(|(sum, x)| *sum += x);
        }
        // SAFETY: the caller has this range alone.
        unsafe { self.out.write(at, products) }
    }
}

/// Of three `[time, channels]` signals, as vocoders average their blocks, in one pass.
pub fn mean(signals: &[Tensor]) -> Result<Tensor> {
    let [a, b, c] = signals else {
        bail!("{} signals are not three", signals.len())
    };
    if !a.device().is_cpu() || a.dims() != b.dims() || a.dims() != c.dims() {
        return (a + b + c)? / 3.0;
    }
    let (time, channels) = a.dims2()?;
    let average = |a: &[f32], b: &[f32], c: &[f32]| {
        fill_rows(time, channels, |t, row| {
            let [a, b, c] = [a, b, c].map(|signal| &signal[t * channels..]);
            for (slot, (a, (b, c))) in row.iter_mut().zip(a.iter().zip(b.iter().zip(c))) {
                *slot = (a + b + c) * (1.0 / 3.0);
            }
        })
    };
    let values = with_values(a, |a| {
        with_values(b, |b| with_values(c, |c| average(a, b, c)))
    })???;
    Tensor::from_vec(values, a.shape(), a.device())
}
