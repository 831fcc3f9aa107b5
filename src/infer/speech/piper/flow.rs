//! The coupling flow, run backwards: half of the channels say what to take from the other half.

use anyhow::Result;
use candle_core::Tensor;

use crate::infer::kernels::conv1d::Conv1d;
use crate::infer::kernels::{Activation, Conv, Geometry};
use crate::infer::speech::layers::{conv, each, numbered};
use crate::infer::speech::onnx::Scope;

const COUPLINGS: usize = 4;

pub struct Flow(Vec<Coupling>);

/// A WaveNet between two projections.
struct Coupling {
    pre: Conv1d,
    gates: Vec<Gate>,
    /// Each gives a residual and a skip, side by side; the last, only a skip.
    outputs: Vec<Conv1d>,
    post: Conv1d,
}

/// `tanh(a) × sigmoid(b)`. The checkpoint stacks both in one convolution.
struct Gate([Conv; 2]);

impl Flow {
    pub fn load(scope: &Scope) -> Result<Self> {
        let coupling = |index| {
            let scope = scope.at(format!("flows.{}", 2 * (COUPLINGS - 1 - index)));
            Ok(Coupling {
                pre: conv(&scope.at("pre"))?,
                gates: each(&scope, "enc/in_layers", "Conv", Gate::load)?,
                outputs: each(&scope, "enc/res_skip_layers", "Conv", conv)?,
                post: conv(&scope.at("post"))?,
            })
        };
        numbered(COUPLINGS, coupling).map(Self)
    }

    /// `[frames, channels]` in and out.
    pub fn reverse(&self, mut x: Tensor) -> Result<Tensor> {
        for coupling in &self.0 {
            let halves = x.contiguous()?.flip(&[1])?.chunk(2, 1)?;
            x = Tensor::cat(
                &[&halves[0], &(&halves[1] - coupling.shift(&halves[0])?)?],
                1,
            )?;
        }
        Ok(x)
    }
}

impl Coupling {
    fn shift(&self, given: &Tensor) -> Result<Tensor> {
        let mut x = given.apply(&self.pre)?;
        let (channels, mut skips) = (x.dim(1)?, x.zeros_like()?);
        for (Gate([value, gate]), output) in self.gates.iter().zip(&self.outputs) {
            let row = x.unsqueeze(0)?; // [1, frames, channels]
            let both = value
                .forward_times(&row, &gate.forward(&row)?)?
                .squeeze(0)?
                .apply(output)?;
            skips = (skips + both.narrow(1, both.dim(1)?.saturating_sub(channels), channels)?)?;
            x = (x + both.narrow(1, 0, channels)?)?;
        }
        Ok(skips.apply(&self.post)?)
    }
}

impl Gate {
    fn load(scope: &Scope) -> Result<Self> {
        let node = scope.at("Conv");
        let (weight, biases) = (node.weight(1)?, node.weight(2)?.reshape((2, ()))?);
        let (_, inputs, taps) = weight.dims3()?;
        let weights = weight.reshape((2, (), inputs, 1, taps))?;
        let geometry = Geometry {
            kernel: [1, taps],
            padding: [0, taps / 2],
            ..Geometry::POINT
        };
        let half = |index| Conv::new(&weights.get(index)?, Some(biases.get(index)?), geometry);
        Ok(Self([
            half(0)?.then(Activation::Tanh),
            half(1)?.then(Activation::Sigmoid),
        ]))
    }
}
