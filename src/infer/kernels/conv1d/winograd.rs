//! Convolution by Winograd's F(4, 4): four outputs of a four-tap kernel in 7 products, not 16.
//!
//! A longer kernel is cut into groups of four taps. The next group starts one tile later, so all
//! groups share the transformed input and are summed before the output transform. Kernels of 3, 7
//! and 11 cost 1.75, 3.5 and 5.25 products an output.
//!
//! A dilation of `d` is `d` plain convolutions, or phases, over interleaved rows.

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::{Geometry, Sink, Source};
use crate::infer::kernels::buffer::with_scratch;
use crate::infer::kernels::matrix::{PANEL, Packed, Sums};

const TILE: usize = 4;
const POINTS: usize = 2 * TILE - 1;
/// Tiles in one task: its scratch fits in L2, and dilations 1, 3 and 5 divide it.
const BLOCK: usize = 60;

// The transforms for the points 0, 1, -1, 2, -2, 1/2 and infinity.

/// Row `p` is the polynomial whose roots are the other finite points.
const INPUT: [[f32; POINTS]; POINTS] = [
    [-2.0, 4.0, 2.5, -5.0, -0.5, 1.0, 0.0],
    [0.0, 2.0, -2.0, -4.5, 0.5, 1.0, 0.0],
    [0.0, -2.0, 6.0, -3.5, -1.5, 1.0, 0.0],
    [0.0, 1.0, -1.5, -2.0, 1.5, 1.0, 0.0],
    [0.0, -1.0, 2.5, 0.0, -2.5, 1.0, 0.0],
    [0.0, 4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
    [0.0, -2.0, 4.0, 2.5, -5.0, -0.5, 1.0],
];
/// Column `p` is the powers of point `p`.
const OUTPUT: [[f32; POINTS]; TILE] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, 0.0],
    [0.0, 1.0, 1.0, 4.0, 4.0, 0.25, 0.0],
    [0.0, 1.0, -1.0, 8.0, -8.0, 0.125, 1.0],
];
/// Each row of `INPUT` at its own point. The kernel transform is `OUTPUT`, transposed, over these.
const DIVISORS: [f32; POINTS] = [-2.0, -3.0, 9.0, 36.0, -60.0, 1.40625, 1.0];

/// `weight` is `[outputs, inputs, kernel]`; the result is `[groups * inputs, outputs]` a point.
pub fn pack(weight: &[f32], geometry: Geometry) -> Packed {
    let Geometry {
        outputs,
        inputs,
        kernel,
        ..
    } = geometry;
    let taps = Packed::new(
        TILE,
        kernel.div_ceil(TILE) * inputs,
        outputs,
        |tap, row, output| {
            let taps = &weight[(output * inputs + row % inputs) * kernel..][..kernel];
            taps.get(row / inputs * TILE + tap).copied().unwrap_or(0.0)
        },
    );
    taps.mix(POINTS, |point, tap| OUTPUT[tap][point] / DIVISORS[point])
}

/// The stride must be 1.
pub fn convolve(weights: &Packed, geometry: Geometry, source: &Source, sink: &Sink) {
    let Geometry {
        inputs,
        kernel,
        config,
        ..
    } = geometry;
    let rows = TILE * BLOCK.next_multiple_of(config.dilation);
    (0..sink.time)
        .into_par_iter()
        .step_by(rows)
        .for_each(|first| {
            let steps = rows.min(sink.time - first).div_ceil(TILE * config.dilation);
            let input_steps = steps + kernel.div_ceil(TILE) - 1;
            let lens = [
                (TILE * input_steps + POINTS - TILE) * config.dilation * inputs,
                POINTS * config.dilation * input_steps * inputs,
                POINTS * config.dilation * steps * PANEL,
            ];
            with_scratch(lens.iter().sum(), |scratch| {
                let (input, scratch) = scratch.split_at_mut(lens[0]);
                let (transformed, products) = scratch.split_at_mut(lens[1]);
                source.read(first, input);
                Arch::new().dispatch(Block {
                    weights,
                    geometry,
                    sink,
                    first,
                    steps,
                    input_steps,
                    input,
                    transformed,
                    products,
                });
            });
        });
}

/// The output rows from `first` on, taken from input to output while they are in cache.
struct Block<'a> {
    weights: &'a Packed,
    geometry: Geometry,
    sink: &'a Sink<'a>,
    first: usize,
    /// Tiles in each phase of the output.
    steps: usize,
    /// The same for the input, which has one more for each group after the first.
    input_steps: usize,
    /// `[row, inputs]`, after the prelude.
    input: &'a [f32],
    /// `[point, phase, input step, inputs]`, so that a tile's groups are one run of memory.
    transformed: &'a mut [f32],
    /// `[point, phase, step, PANEL]`
    products: &'a mut [f32],
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let Geometry { inputs, config, .. } = self.geometry;
        self.transform_input(simd);
        let transformed = &*std::mem::take(&mut self.transformed);
        let phases = transformed.chunks(self.input_steps * inputs);
        let steps = self.steps;
        let rows: Vec<_> = phases
            .flat_map(|phase| (0..steps).map(move |n| &phase[n * inputs..]))
            .collect();
        let tiles = config.dilation * steps;
        for panel in 0..self.weights.panels() {
            let points = rows
                .chunks(tiles)
                .zip(self.products.chunks_mut(tiles * PANEL));
            for (point, (rows, values)) in points.enumerate() {
                let sums = Sums {
                    values,
                    stride: PANEL,
                    accumulate: false,
                };
                self.weights.multiply(point, panel, rows, sums);
            }
            self.transform_output(simd, panel);
        }
    }
}

impl Block<'_> {
    #[inline(always)]
    fn transform_input<S: Simd>(&mut self, simd: S) {
        let (inputs, dilation) = (self.geometry.inputs, self.geometry.config.dilation);
        let tiles = dilation * self.input_steps;
        for tile in 0..tiles {
            let (phase, step) = (tile / self.input_steps, tile % self.input_steps);
            let rows = &self.input[(TILE * step * dilation + phase) * inputs..];
            for at in (0..inputs).step_by(S::F32_LANES) {
                let lanes = S::F32_LANES.min(inputs - at);
                let points = combine(simd, &INPUT, &rows[at..], dilation * inputs, lanes);
                for (point, value) in points.into_iter().enumerate() {
                    store(
                        simd,
                        &mut self.transformed[(point * tiles + tile) * inputs + at..][..lanes],
                        value,
                    );
                }
            }
        }
    }

    #[inline(always)]
    fn transform_output<S: Simd>(&mut self, simd: S, panel: usize) {
        let dilation = self.geometry.config.dilation;
        let tiles = dilation * self.steps;
        let (mut combined, columns) = ([[0f32; PANEL]; TILE], self.weights.columns_of(panel).len());
        for tile in 0..tiles {
            for at in (0..columns).step_by(S::F32_LANES) {
                let values = combine(
                    simd,
                    &OUTPUT,
                    &self.products[tile * PANEL + at..],
                    tiles * PANEL,
                    S::F32_LANES,
                );
                for (row, value) in combined.iter_mut().zip(values) {
                    store(simd, &mut row[at..][..S::F32_LANES], value);
                }
            }
            let (phase, step) = (tile / self.steps, tile % self.steps);
            for (power, row) in combined.iter_mut().enumerate() {
                let t = self.first + (TILE * step + power) * dilation + phase;
                if t < self.sink.time {
                    // SAFETY: a block's tiles cover its own rows, and no others.
                    unsafe { self.sink.write(row, t, panel) }
                }
            }
        }
    }
}

/// `matrix` times the first `lanes` values of seven rows that start `step` apart. Once inlined, its zeros cost nothing.
#[inline(always)]
fn combine<S: Simd, const N: usize>(
    simd: S,
    matrix: &[[f32; POINTS]; N],
    rows: &[f32],
    step: usize,
    lanes: usize,
) -> [S::f32s; N] {
    let mut sums = [simd.splat_f32s(0.0); N];
    for point in 0..POINTS {
        let values = &rows[point * step..][..lanes];
        let term = S::as_simd_f32s(values).0.first().copied().unwrap_or_else(
            #[inline(always)]
            || simd.partial_load_f32s(values),
        );
        for (sum, weights) in sums.iter_mut().zip(matrix) {
            if weights[point] != 0.0 {
                *sum = simd.mul_add_e_f32s(simd.splat_f32s(weights[point]), term, *sum);
            }
        }
    }
    sums
}

#[inline(always)]
fn store<S: Simd>(simd: S, slots: &mut [f32], value: S::f32s) {
    match S::as_mut_simd_f32s(slots) {
        ([whole, ..], _) => *whole = value,
        (_, part) => simd.partial_store_f32s(part, value),
    }
}
