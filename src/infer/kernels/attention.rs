//! Multi-head attention, a few queries at a time, so that the scores never leave the cache.

use candle_core::{Device, Result, Tensor, bail};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::activation::exp;
use super::buffer::{LINE, Output, with_scratch, with_values};
use super::matrix::{PANEL, Packed, Sums, TILE_ROWS};
use super::stock;

const TASK_QUERIES: usize = 8 * TILE_ROWS;

/// Which keys a query sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mask {
    All,
    /// Those up to its own position.
    Causal,
}

/// `q` is `[batch, queries, channels]`, and so is the result; `k` and `v` are `[batch, keys, channels]`.
pub fn attention(q: &Tensor, k: &Tensor, v: &Tensor, heads: usize, mask: Mask) -> Result<Tensor> {
    let ((batch, queries, channels), keys) = (q.dims3()?, k.dim(1)?);
    let fits = k.dims() == [batch, keys, channels] && v.dims() == k.dims();
    if !fits || k.elem_count() == 0 || !channels.is_multiple_of(heads) {
        bail!(
            "{heads} heads cannot attend from {:?} to {:?} and {:?}",
            q.dims(),
            k.dims(),
            v.dims()
        )
    }
    if !q.device().is_cpu() {
        return stock::attention(q, k, v, heads, mask);
    }
    let (size, output) = (channels / heads, Output::new(q.elem_count()));
    let scale = (size as f32).sqrt().recip();
    let attend = |q: &[f32], k: &[f32], v: &[f32]| {
        (0..batch * heads).into_par_iter().for_each(|index| {
            let start = |rows: usize| index / heads * rows * channels + index % heads * size;
            let (k, v) = (&k[start(keys)..], &v[start(keys)..]);
            let head = Head {
                keys: Packed::new(1, size, keys, |_, i, key| k[key * channels + i] * scale),
                values: Packed::new(1, keys, size, |_, key, i| v[key * channels + i]),
                start: start(queries),
                channels,
                mask,
            };
            let rows: Vec<_> = q[head.start..].chunks(channels).take(queries).collect();
            let tasks = rows.par_chunks(TASK_QUERIES).enumerate();
            tasks.for_each(|(task, rows)| head.attend(task * TASK_QUERIES, rows, &output));
        });
    };
    with_values(q, |q| {
        with_values(k, |k| with_values(v, |v| attend(q, k, v)))
    })???;
    // SAFETY: the heads cover every channel of every query.
    Tensor::from_vec(unsafe { output.into_vec() }, q.shape(), &Device::Cpu)
}

struct Head {
    /// `[size, keys]`, already scaled.
    keys: Packed,
    /// `[keys, size]`
    values: Packed,
    /// Where this head's first query lies in `q`, and so in the output.
    start: usize,
    channels: usize,
    mask: Mask,
}

impl Head {
    /// `queries` are consecutive, from position `first`.
    fn attend(&self, first: usize, queries: &[&[f32]], output: &Output) {
        let (keys, stride) = (self.values.depth(), self.keys.panels() * PANEL);
        with_scratch(queries.len() * (stride + PANEL), |scratch| {
            let (scores, mixed) = scratch.split_at_mut(queries.len() * stride);
            for panel in 0..self.keys.panels() {
                let sums = Sums {
                    values: &mut scores[panel * PANEL..],
                    stride,
                    accumulate: false,
                };
                self.keys.multiply(0, panel, queries, sums);
            }
            for (query, scores) in (first..).zip(scores.chunks_exact_mut(stride)) {
                let seen = if self.mask == Mask::Causal {
                    keys.min(query + 1)
                } else {
                    keys
                };
                let whole = seen.next_multiple_of(LINE);
                scores[seen..whole].fill(f32::NEG_INFINITY);
                Arch::new().dispatch(Softmax(&mut scores[..whole]));
                scores[seen..].fill(0.0);
            }
            let weights: Vec<_> = scores.chunks_exact(stride).collect();
            for panel in 0..self.values.panels() {
                let sums = Sums {
                    values: mixed,
                    stride: PANEL,
                    accumulate: false,
                };
                self.values.multiply(0, panel, &weights, sums);
                let columns = self.values.columns_of(panel);
                for (query, mixed) in (first..).zip(mixed.as_chunks::<PANEL>().0) {
                    let at = self.start + query * self.channels + columns.start;
                    // SAFETY: each query of each head belongs to one task.
                    unsafe { output.write(at, &mixed[..columns.len()]) }
                }
            }
        });
    }
}

/// Softmax in place, over a whole number of cache lines.
struct Softmax<'a>(&'a mut [f32]);

impl WithSimd for Softmax<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let mut largest = simd.splat_f32s(f32::NEG_INFINITY);
        for &scores in S::as_simd_f32s(self.0).0 {
            largest = simd.max_f32s(largest, scores);
        }
        let largest = simd.reduce_max_f32s(largest);
        self.0
            .iter_mut()
            .for_each(|score| *score = exp(*score - largest));
        let mut total = simd.splat_f32s(0.0);
        for &weights in S::as_simd_f32s(self.0).0 {
            total = simd.add_f32s(total, weights);
        }
        let scale = simd.splat_f32s(simd.reduce_sum_f32s(total).recip());
        for weights in S::as_mut_simd_f32s(self.0).0 {
            *weights = simd.mul_f32s(*weights, scale);
        }
    }
}
