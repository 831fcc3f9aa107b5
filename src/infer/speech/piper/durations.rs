//! The stochastic duration predictor: two values of noise for each phoneme, bent by splines into the logarithm of its length.

use anyhow::{Result, ensure};
use candle_core::{Module, Tensor};

use super::encoder::layer_norm;
use crate::infer::kernels::Activation::Gelu;
use crate::infer::kernels::LayerNorm;
use crate::infer::kernels::conv1d::Conv1d;
use crate::infer::speech::layers::{conv, numbered};
use crate::infer::speech::onnx::Scope;

/// A spline is the identity outside plus and minus this.
const BOUND: f32 = 5.0;
/// The least share of a bin, and the least slope at a knot.
const LEAST: f32 = 1e-3;

pub struct Durations {
    condition: Stack,
    splines: Vec<Stack>,
    shift: f32,
    scale: f32,
}

/// Depthwise convolutions of growing dilation, between two projections.
struct Stack {
    pre: Conv1d,
    layers: Vec<Layer>,
    proj: Conv1d,
}

struct Layer {
    /// `[taps, channels]`
    depthwise: Tensor,
    bias: Tensor,
    dilation: usize,
    norms: [LayerNorm; 2],
    pointwise: Conv1d,
}

impl Durations {
    pub fn load(scope: &Scope) -> Result<Self> {
        let first = |node: &str, input| {
            anyhow::Ok(
                scope
                    .at(node)
                    .weight(input)?
                    .flatten_all()?
                    .get(0)?
                    .to_scalar::<f32>()?,
            )
        };
        Ok(Self {
            condition: Stack::load(scope)?,
            splines: numbered(3, |index| {
                Stack::load(&scope.at(format!("flows.{}", 7 - 2 * index)))
            })?,
            shift: first("flows.0/Sub", 1)?,
            scale: first("flows.0/Exp", 0)?.exp(),
        })
    }

    /// The frames that each row of `hidden` lasts, before rounding.
    pub fn forward(
        &self,
        hidden: &Tensor,
        [mut bent, mut given]: [Vec<f32>; 2],
    ) -> Result<Vec<f32>> {
        let condition = self.condition.forward(hidden, None)?;
        let scale = (condition.dim(1)? as f32).sqrt().recip();
        for spline in &self.splines {
            let input = Tensor::from_slice(&given, (given.len(), 1), hidden.device())?;
            let shapes = spline.forward(&input, Some(&condition))?.to_vec2::<f32>()?;
            ensure!(
                shapes[0].len() % 3 == 2,
                "a spline can't have {} parameters",
                shapes[0].len()
            );
            bent.iter_mut()
                .zip(&shapes)
                .for_each(|(value, shape)| *value = invert(*value, shape, scale));
            (bent, given) = (given, bent);
        }
        // The last to be bent.
        Ok(given
            .iter()
            .map(|value| ((value - self.shift) * self.scale).exp())
            .collect())
    }
}

impl Stack {
    fn load(scope: &Scope) -> Result<Self> {
        let layer = |index| {
            let part = |name| scope.at(format!("convs/{name}.{index}"));
            let node = part("convs_sep").at("Conv");
            Ok(Layer {
                depthwise: node.weight(1)?.squeeze(1)?.t()?.contiguous()?,
                bias: node.weight(2)?,
                dilation: node.attribute("dilations")?,
                norms: [layer_norm(&part("norms_1"))?, layer_norm(&part("norms_2"))?],
                pointwise: conv(&part("convs_1x1"))?,
            })
        };
        Ok(Self {
            pre: conv(&scope.at("pre"))?,
            layers: numbered(3, layer)?,
            proj: conv(&scope.at("proj"))?,
        })
    }

    fn forward(&self, x: &Tensor, condition: Option<&Tensor>) -> Result<Tensor> {
        let mut x = self.pre.fused(x, &Default::default(), condition)?;
        for layer in &self.layers {
            let (time, taps) = (x.dim(0)?, layer.depthwise.dim(0)?);
            let padded =
                x.pad_with_zeros(0, taps / 2 * layer.dilation, taps / 2 * layer.dilation)?;
            let sum = (0..taps).try_fold(layer.bias.clone(), |sum, tap| {
                let shifted = padded.narrow(0, tap * layer.dilation, time)?;
                shifted
                    .broadcast_mul(&layer.depthwise.get(tap)?)?
                    .broadcast_add(&sum)
            })?;
            let mixed = Gelu
                .of(&layer.norms[0].forward(&sum)?)?
                .apply(&layer.pointwise)?;
            x = (Gelu.of(&layer.norms[1].forward(&mixed)?)? + x)?;
        }
        Ok(self.proj.forward(&x)?)
    }
}

/// The inverse of a monotonic rational-quadratic spline (Durkan and others, 2019). `shape` is its bins' widths and
/// heights, each before `scale` and a softmax, and then the slopes at its inner knots, before a softplus.
fn invert(y: f32, shape: &[f32], scale: f32) -> f32 {
    if y.abs() >= BOUND {
        return y;
    }
    let bins = shape.len().div_ceil(3);
    let knots = |logits: &[f32]| -> Vec<f32> {
        let total: f32 = logits.iter().map(|logit| (logit * scale).exp()).sum();
        let share =
            |logit: &f32| LEAST + (1.0 - LEAST * bins as f32) * (logit * scale).exp() / total;
        (0..=bins)
            .map(|knot| BOUND * (2.0 * logits[..knot].iter().map(share).sum::<f32>() - 1.0))
            .collect()
    };
    let (xs, ys) = (knots(&shape[..bins]), knots(&shape[bins..2 * bins]));
    let bin = ys[1..bins].partition_point(|knot| *knot <= y);
    let slope_at = |knot: usize| {
        if knot.is_multiple_of(bins) {
            1.0
        } else {
            LEAST + shape[2 * bins + knot - 1].exp().ln_1p()
        }
    };
    let (width, height, rise) = (xs[bin + 1] - xs[bin], ys[bin + 1] - ys[bin], y - ys[bin]);
    let (slope, left) = (height / width, slope_at(bin));
    let bend = rise * (left + slope_at(bin + 1) - 2.0 * slope);
    let (a, b, c) = (
        height * (slope - left) + bend,
        height * left - bend,
        -slope * rise,
    );
    xs[bin] + width * 2.0 * c / (-b - (b * b - 4.0 * a * c).sqrt())
}
