//! The convolution layer. A linear layer is one with a 1×1 kernel, and a sequence is a picture of
//! height 1.

use candle_core::{Device, Result, Tensor, bail};
use candle_nn::VarBuilder;

use super::buffer::{Output, with_values};
use super::finish::Finish;
use super::matrix::Packed;
use super::{Activation, direct, stock, winograd};

/// How a kernel moves over its input. Pairs are height, then width.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub kernel: [usize; 2],
    pub padding: [usize; 2],
    pub stride: usize,
    /// Read the input as if each pixel were repeated 2×2, without making that copy.
    pub upsample: bool,
}

impl Geometry {
    pub const POINT: Self = Self {
        kernel: [1, 1],
        padding: [0, 0],
        stride: 1,
        upsample: false,
    };
    /// 3×3, keeping the size.
    pub const SAME: Self = Self {
        kernel: [3, 3],
        padding: [1, 1],
        ..Self::POINT
    };
    pub const HALVE: Self = Self {
        stride: 2,
        ..Self::SAME
    };
    pub const DOUBLE: Self = Self {
        upsample: true,
        ..Self::SAME
    };

    pub(super) fn taps(self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    fn output_size(self, size: [usize; 2]) -> Option<[usize; 2]> {
        let side = |axis: usize| {
            let padded = (size[axis] << usize::from(self.upsample)) + 2 * self.padding[axis];
            Some(
                padded
                    .checked_sub(self.kernel[axis])?
                    .checked_div(self.stride)?
                    + 1,
            )
        };
        Some([side(0)?, side(1)?])
    }
}

/// Maps `[height, width, inputs]` to `[height', width', outputs]`.
pub struct Conv {
    weights: Weights,
    bias: Tensor,
    inputs: usize,
    geometry: Geometry,
    activation: Option<Activation>,
    by_winograd: bool,
}

enum Weights {
    Taps(Packed),
    Stock(Tensor),
}

impl Conv {
    /// `weight` is `[outputs, inputs, kernel height, kernel width]`, as PyTorch stores it.
    pub fn new(weight: &Tensor, bias: Option<Tensor>, geometry: Geometry) -> Result<Self> {
        let (outputs, inputs, height, width) = weight.dims4()?;
        let bias = match bias {
            Some(bias) => bias,
            None => Tensor::zeros(outputs, weight.dtype(), weight.device())?,
        };
        if [height, width] != geometry.kernel
            || bias.dims() != [outputs]
            || weight.elem_count() == 0
        {
            bail!(
                "weights {:?} and bias {:?} do not fit {geometry:?}",
                weight.dims(),
                bias.dims()
            )
        }
        let weights = if weight.device().is_cpu() {
            let taps = geometry.taps();
            Weights::Taps(with_values(weight, |values| {
                let value = |tap, input, output| values[(output * inputs + input) * taps + tap];
                Packed::new(taps, inputs, outputs, value)
            })?)
        } else {
            Weights::Stock(stock::channels_last(weight)?)
        };
        Ok(Self {
            weights,
            bias,
            inputs,
            geometry,
            activation: None,
            by_winograd: false,
        })
    }

    /// Reads `weight` and `bias`.
    pub fn load(vb: VarBuilder, inputs: usize, outputs: usize, geometry: Geometry) -> Result<Self> {
        let [height, width] = geometry.kernel;
        let weight = vb.get((outputs, inputs, height, width), "weight")?;
        Self::new(&weight, Some(vb.get(outputs, "bias")?), geometry)
    }

    /// Reads a linear layer's `weight`, and its `bias` if it has one. Checkpoints store some
    /// projections as 1×1 convolutions, so that shape is taken too.
    pub fn linear(vb: VarBuilder, inputs: usize, outputs: usize) -> Result<Self> {
        let weight = vb.get_unchecked("weight")?;
        let shape = [outputs, inputs, 1, 1];
        if weight.dims() != shape && weight.dims() != &shape[..2] {
            bail!(
                "{}.weight is {:?}, not {:?}",
                vb.prefix(),
                weight.dims(),
                &shape[..2]
            )
        }
        let bias = vb
            .contains_tensor("bias")
            .then(|| vb.get(outputs, "bias"))
            .transpose()?;
        Self::new(&weight.reshape(&shape)?, bias, Geometry::POINT)
    }

    /// Applies `activation` to the output, after any residual is added.
    pub fn then(self, activation: Activation) -> Self {
        Self {
            activation: Some(activation),
            ..self
        }
    }

    /// Picks the faster method for outputs of about this many pixels. Any size still works.
    pub fn tuned_for(self, pixels: usize) -> Self {
        Self {
            by_winograd: winograd::pays(self.geometry, self.inputs, pixels),
            ..self
        }
    }

    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        self.run(x, None, None)
    }

    /// `activation(conv(x) + residual)`
    pub fn forward_plus(&self, x: &Tensor, residual: &Tensor) -> Result<Tensor> {
        self.run(x, Some(residual), None)
    }

    /// `activation(conv(x)) × gate`
    pub fn forward_times(&self, x: &Tensor, gate: &Tensor) -> Result<Tensor> {
        self.run(x, None, Some(gate))
    }

    fn run(&self, x: &Tensor, residual: Option<&Tensor>, gate: Option<&Tensor>) -> Result<Tensor> {
        let shape = self.output_shape(x)?;
        if let Some(other) = residual.or(gate).filter(|other| other.dims() != shape) {
            bail!(
                "cannot combine {:?} with an output of {shape:?}",
                other.dims()
            )
        }
        let (convolve, weights): (fn(&Input, &Packed, &Finish), _) = match &self.weights {
            Weights::Taps(taps) if self.by_winograd => (winograd::convolve, taps),
            Weights::Taps(taps) => (direct::convolve, taps),
            Weights::Stock(weight) => {
                let sums = stock::conv(x, weight, &self.bias, self.geometry)?;
                return stock::finish(sums, residual, self.activation, gate);
            }
        };
        let (bias, zeros) = (self.bias.to_vec1()?, vec![0.0; self.inputs]);
        let (size, output_size) = ([x.dim(0)?, x.dim(1)?], [shape[0], shape[1]]);
        let output = Output::new(shape.iter().product());
        with_values(x, |values| {
            with_values(residual.or(gate).unwrap_or(x), |other| {
                let input = Input {
                    values,
                    size,
                    zeros: &zeros,
                    geometry: self.geometry,
                    output_size,
                };
                let finish = Finish {
                    bias: &bias,
                    residual: residual.map(|_| other),
                    activation: self.activation,
                    gate: gate.map(|_| other),
                    output: &output,
                };
                convolve(&input, weights, &finish);
            })
        })??;
        // SAFETY: both methods write every value.
        Tensor::from_vec(unsafe { output.into_vec() }, &shape, &Device::Cpu)
    }

    fn output_shape(&self, x: &Tensor) -> Result<[usize; 3]> {
        let (height, width, channels) = x.dims3()?;
        match self.geometry.output_size([height, width]) {
            Some([height, width]) if channels == self.inputs => {
                Ok([height, width, self.bias.elem_count()])
            }
            _ => bail!(
                "{:?} does not fit {} inputs and {:?}",
                x.dims(),
                self.inputs,
                self.geometry
            ),
        }
    }
}

/// A convolution's input, seen through its padding and upsampling.
pub(super) struct Input<'a> {
    values: &'a [f32],
    size: [usize; 2],
    zeros: &'a [f32],
    pub geometry: Geometry,
    pub output_size: [usize; 2],
}

impl Input<'_> {
    /// The channels at a position counted from the corner of the padding; zeros outside the input.
    #[inline(always)]
    pub fn padded(&self, y: usize, x: usize) -> &[f32] {
        let Geometry {
            padding, upsample, ..
        } = self.geometry;
        let y = y.wrapping_sub(padding[0]) >> usize::from(upsample);
        let x = x.wrapping_sub(padding[1]) >> usize::from(upsample);
        if y < self.size[0] && x < self.size[1] {
            let channels = self.zeros.len();
            &self.values[(y * self.size[1] + x) * channels..][..channels]
        } else {
            self.zeros
        }
    }
}
