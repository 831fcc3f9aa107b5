//! Activation functions, written without calls or branches so that loops over them vectorise.
//! All of them pass NaN on, so that a broken model is noticed at its output.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use candle_core::{Result, Tensor};
use serde::Deserialize;

use super::buffer::vectorized;
use super::stock;

/// Named as Hugging Face configs name them.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    Silu,
    /// The exact form, with the error function.
    Gelu,
    /// CLIP's `x · sigmoid(1.702 x)`.
    QuickGelu,
    Sigmoid,
    Tanh,
}

impl Activation {
    /// By itself, where there is no convolution to fuse it with.
    pub fn of(self, x: &Tensor) -> Result<Tensor> {
        if !x.device().is_cpu() {
            return stock::finish(x.clone(), None, Some(self), None);
        }
        let mut values = x.flatten_all()?.to_vec1()?;
        vectorized(
            #[inline(always)]
            || self.apply(&mut values),
        );
        Tensor::from_vec(values, x.shape(), x.device())
    }

    #[inline(always)]
    pub(super) fn apply(self, values: &mut [f32]) {
        let values = values.iter_mut();
        match self {
            Self::Relu => values.for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x }),
            Self::Silu => values.for_each(|x| *x /= 1.0 + exp(-*x)),
            Self::Gelu => values.for_each(|x| *x *= 0.5 + 0.5 * erf(*x * FRAC_1_SQRT_2)),
            Self::Sigmoid => values.for_each(|x| *x = 1.0 / (1.0 + exp(-*x))),
            Self::Tanh => values.for_each(|x| *x = 2.0 / (1.0 + exp(-2.0 * *x)) - 1.0),
            Self::QuickGelu => values.for_each(|x| *x /= 1.0 + exp(-1.702 * *x)),
        }
    }
}

/// eˣ as 2ⁿ·eʳ with a small r, to about seven digits. The argument is held within ±60, which keeps
/// products of the result clear of the slow subnormal range.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Adding 1.5 × 2²³ rounds to a whole number, and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    // ln 2 in two parts, the first short enough that multiplying by n is exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const TAYLOR: [f32; 6] = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let x = x.clamp(-60.0, 60.0);
    let rounded = x.mul_add(LOG2_E, ROUND);
    let n = rounded - ROUND;
    let r = n.mul_add(-LN_2[1], n.mul_add(-LN_2[0], x));
    let series = TAYLOR
        .into_iter()
        .fold(1.0f32 / 720.0, |sum, c| sum.mul_add(r, c));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Abramowitz and Stegun's formula 7.1.26, good to about 2e-7.
#[inline(always)]
fn erf(x: f32) -> f32 {
    const TERMS: [f32; 4] = [-1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let t = 1.0 / x.abs().mul_add(0.327_591_1, 1.0);
    let series = TERMS
        .into_iter()
        .fold(1.061_405_4f32, |sum, c| sum.mul_add(t, c));
    (1.0 - series * t * exp(-x * x)).copysign(x)
}
