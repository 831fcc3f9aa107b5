//! Plain layers, each loaded from the nodes that its PyTorch module left in the graph.
//! Every signal is `[time, channels]`.

use anyhow::{Result, ensure};
use candle_core::{Module, Tensor};
use candle_nn::LayerNorm;

use crate::infer::kernels::conv1d::{Activation, Config, Conv1d};
use crate::infer::kernels::lstm::Recurrence;
use crate::infer::speech::onnx::Scope;

/// Loads `count` numbered layers.
pub fn numbered<T>(count: usize, load: impl Fn(usize) -> Result<T>) -> Result<Vec<T>> {
    (0..count).map(load).collect()
}

/// Loads the layers called `name.0`, `name.1` and so on, as long as each has the node `probe`.
pub fn each<T>(
    scope: &Scope,
    name: &str,
    probe: &str,
    load: impl Fn(&Scope) -> Result<T>,
) -> Result<Vec<T>> {
    let layers = (0..).map(|index| scope.at(format!("{name}.{index}")));
    layers
        .take_while(|layer| layer.at(probe).exists())
        .map(|layer| load(&layer))
        .collect()
}

/// The node's bias, which is its third input, or zeros if it has none.
fn bias(node: &Scope, weight: &Tensor, outputs: usize) -> Result<Tensor> {
    if node.has_input(2)? {
        node.weight(2)
    } else {
        Ok(Tensor::zeros(outputs, weight.dtype(), weight.device())?)
    }
}

pub fn conv(scope: &Scope) -> Result<Conv1d> {
    let node = scope.at("Conv");
    let config = Config {
        padding: node.attribute("pads")?,
        stride: node.attribute("strides")?,
        dilation: node.attribute("dilations")?,
    };
    let weight = node.weight(1)?;
    Ok(Conv1d::new(
        &weight,
        bias(&node, &weight, weight.dim(0)?)?,
        config,
    )?)
}

/// `weight` is `[outputs, inputs]`.
pub fn dense(weight: &Tensor, bias: Tensor) -> Result<Conv1d> {
    Ok(Conv1d::new(&weight.unsqueeze(2)?, bias, Config::default())?)
}

pub fn linear(scope: &Scope) -> Result<Conv1d> {
    dense(
        &scope.at("MatMul").weight(1)?.t()?,
        scope.at("Add").weight(0)?,
    )
}

pub fn layer_norm(scope: &Scope, epsilon: f64) -> Result<LayerNorm> {
    let node = scope.at("LayerNormalization");
    Ok(LayerNorm::new(node.weight(1)?, node.weight(2)?, epsilon))
}

/// A transposed convolution, as a plain one that writes `stride` output rows side by side.
pub struct Upsample {
    conv: Conv1d,
    outputs: usize,
    stride: usize,
    padding: usize,
}

impl Upsample {
    pub fn load(scope: &Scope) -> Result<Self> {
        let node = scope.at("ConvTranspose");
        let (weight, stride) = (node.weight(1)?, node.attribute("strides")?);
        let (inputs, outputs, kernel) = weight.dims3()?;
        ensure!(
            stride > 0 && kernel >= stride,
            "a stride of {stride} skips samples"
        );
        let taps = kernel / stride;
        let bias = bias(&node, &weight, outputs)?.repeat(stride)?;
        let weight = weight
            .reshape((inputs, outputs, taps, stride))?
            .flip(&[2])?;
        let weight = weight
            .permute((3, 1, 0, 2))?
            .reshape((stride * outputs, inputs, taps))?;
        let config = Config {
            padding: taps - 1,
            ..Config::default()
        };
        let conv = Conv1d::new(&weight, bias, config)?;
        Ok(Self {
            conv,
            outputs,
            stride,
            padding: node.attribute("pads")?,
        })
    }

    /// The rows of input, to each side, that this many rows of output depend on.
    pub fn margin(&self, rows: usize) -> usize {
        (rows + self.padding).div_ceil(self.stride)
    }

    pub fn forward(&self, x: &Tensor, activation: Activation) -> Result<Tensor> {
        let y = self
            .conv
            .fused(x, &activation.into(), None)?
            .reshape(((), self.outputs))?;
        Ok(y.narrow(0, self.padding, y.dim(0)?.saturating_sub(2 * self.padding))?)
    }
}

/// A bidirectional LSTM. Its output is the forward states beside the backward ones.
pub struct BiLstm {
    forward: Direction,
    backward: Direction,
}

struct Direction {
    input: Conv1d,
    recurrence: Recurrence,
}

impl BiLstm {
    pub fn load(scope: &Scope) -> Result<Self> {
        let node = scope.at("LSTM");
        let (input, recurrent, biases) = (node.weight(1)?, node.weight(2)?, node.weight(3)?);
        let direction = |index: usize| -> Result<Direction> {
            // ONNX keeps the input's bias and the state's end to end.
            let bias = biases.get(index)?.reshape((2, ()))?.sum(0)?;
            Ok(Direction {
                input: dense(&input.get(index)?, bias)?,
                recurrence: Recurrence::new(&recurrent.get(index)?)?,
            })
        };
        Ok(Self {
            forward: direction(0)?,
            backward: direction(1)?,
        })
    }
}

impl Module for BiLstm {
    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let run = |way: &Direction, x: &Tensor| x.apply(&way.input)?.apply(&way.recurrence);
        let (forward, backward) = rayon::join(
            || run(&self.forward, x),
            || run(&self.backward, &x.contiguous()?.flip(&[0])?)?.flip(&[0]),
        );
        Tensor::cat(&[forward?, backward?], 1)
    }
}
