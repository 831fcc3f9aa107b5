//! The coupling flow, run backwards: half of the channels say what to take from the other half.

use anyhow::{Context, Result};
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
    /// Each a residual's projection and a skip's. The last is only a skip's.
    outputs: Vec<Vec<Conv>>,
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
                outputs: each(&scope, "enc/res_skip_layers", "Conv", squares)?,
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
        let mut x = given.apply(&self.pre)?.unsqueeze(0)?; // [1, frames, channels]
        let mut skips = x.zeros_like()?;
        for (Gate([value, gate]), outputs) in self.gates.iter().zip(&self.outputs) {
            let gated = value.forward_times(&x, &gate.forward(&x)?)?;
            for (output, sum) in outputs.iter().rev().zip([&mut skips, &mut x]) {
                *sum = output.forward_plus(&gated, sum)?;
            }
        }
        Ok(skips.squeeze(0)?.apply(&self.post)?)
    }
}

impl Gate {
    fn load(scope: &Scope) -> Result<Self> {
        let [value, gate]: [Conv; 2] = squares(scope)?
            .try_into()
            .ok()
            .context("a gate must have two halves")?;
        Ok(Self([
            value.then(Activation::Tanh),
            gate.then(Activation::Sigmoid),
        ]))
    }
}

/// A convolution, cut into those that each have as many outputs as inputs.
fn squares(scope: &Scope) -> Result<Vec<Conv>> {
    let node = scope.at("Conv");
    let weight = node.weight(1)?;
    let (_, inputs, taps) = weight.dims3()?;
    let (weights, biases) = (
        weight.reshape(((), inputs, inputs, 1, taps))?,
        node.weight(2)?.reshape(((), inputs))?,
    );
    let geometry = Geometry {
        kernel: [1, taps],
        padding: [0, taps / 2],
        ..Geometry::POINT
    };
    numbered(weights.dim(0)?, |index| {
        Ok(Conv::new(
            &weights.get(index)?,
            Some(biases.get(index)?),
            geometry,
        )?)
    })
}
