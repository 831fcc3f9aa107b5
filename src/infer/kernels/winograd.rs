//! 3×3 convolution by Winograd's F(4×4, 3×3): 36 products for a tile of 16 pixels, not 144.
//!
//! A tile is `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A` for a kernel `g` and a 6×6 patch `d`, with the points
//! 0, ±1, ±2 and ∞. Summed over channels, each of the 36 positions is one matrix product.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::buffer::{LINE, with_scratch};
use super::conv::{Geometry, Input};
use super::finish::Finish;
use super::matrix::{self, BLOCK, PANEL, Packed, Sums};

const TILE: usize = 4;
const PATCH: usize = 6;
const POINTS: usize = PATCH * PATCH;

const TAPS: usize = 9;
/// Input channels whose weights are transformed at a time. Their 36 matrices stay in cache.
const SLICE: usize = 32;
const _: () = assert!(BLOCK.is_multiple_of(SLICE));

/// With fewer than 8 tiles, the time goes into transforming the weights.
pub fn pays(geometry: Geometry, inputs: usize, pixels: usize) -> bool {
    let fits = geometry.kernel == [3, 3] && geometry.stride == 1 && inputs.is_multiple_of(LINE);
    fits && pixels >= 8 * TILE * TILE
}

/// Writes every output value once.
///
/// The weights are transformed as they are needed. Kept, they would take four times the memory, and longer to read than to make.
pub fn convolve(input: &Input, taps: &Packed, finish: &Finish) {
    let [down, across] = input.output_size.map(|side| side.div_ceil(TILE));
    let (tiles, channels) = (down * across, taps.depth());
    // Small weights stay in cache beside a short band. Large ones are transformed again for every band.
    let is_small = channels <= PANEL && taps.panels() == 1;
    let (band, slice) = if is_small {
        (12, channels)
    } else {
        (36, SLICE)
    };
    with_scratch(POINTS * spaced(slice), |shared| {
        let shared = is_small.then(|| {
            transform_weights(taps, 0, 0..channels, shared);
            &*shared
        });
        (0..tiles.div_ceil(band)).into_par_iter().for_each(|index| {
            let tiles = index * band..tiles.min((index + 1) * band);
            with_scratch(
                channels.div_ceil(slice) * tiles.len() * POINTS * slice,
                |patches| {
                    let each = patches
                        .par_chunks_mut(POINTS * slice)
                        .with_min_len(12)
                        .enumerate();
                    each.for_each(|(index, patch)| {
                        let first = index / tiles.len() * slice;
                        Arch::new().dispatch(TransformPatch {
                            input,
                            corner: corner(input, tiles.start + index % tiles.len()),
                            first,
                            patch: &mut patch[..POINTS * slice.min(channels - first)],
                        });
                    });
                    let band = Band {
                        input,
                        taps,
                        shared,
                        tiles,
                        slice,
                        patches,
                        finish,
                    };
                    (0..taps.panels())
                        .into_par_iter()
                        .for_each(|panel| band.convolve(panel));
                },
            );
        });
    });
}

/// The top left output pixel of a tile.
fn corner(input: &Input, tile: usize) -> [usize; 2] {
    let across = input.output_size[1].div_ceil(TILE);
    [tile / across * TILE, tile % across * TILE]
}

/// A run of tiles, transformed.
struct Band<'a> {
    input: &'a Input<'a>,
    taps: &'a Packed,
    /// The transformed weights, if they are one slice of one panel.
    shared: Option<&'a [f32]>,
    tiles: Range<usize>,
    slice: usize,
    /// `[slice, tile, point, channel of the slice]`
    patches: &'a [f32],
    finish: &'a Finish<'a>,
}

impl Band<'_> {
    fn convolve(&self, panel: usize) {
        let lens = [
            self.tiles.len() * POINTS * PANEL,
            POINTS * spaced(self.slice),
        ];
        with_scratch(lens.iter().sum(), |scratch| {
            // [tile, point, column of the panel], and [point, channel of the slice, column]
            let (products, weights) = scratch.split_at_mut(lens[0]);
            for first in (0..self.taps.depth()).step_by(self.slice) {
                let weights = self.shared.unwrap_or_else(|| {
                    transform_weights(self.taps, panel, self.channels_from(first), weights);
                    weights
                });
                self.add_products(panel, first, weights, products);
            }
            for (tile, products) in self
                .tiles
                .clone()
                .zip(products.as_chunks_mut::<{ POINTS * PANEL }>().0)
            {
                Arch::new().dispatch(FinishTile {
                    products,
                    corner: corner(self.input, tile),
                    size: self.input.output_size,
                    channels: self.taps.columns_of(panel),
                    finish: self.finish,
                });
            }
        });
    }

    fn channels_from(&self, first: usize) -> Range<usize> {
        first..self.taps.depth().min(first + self.slice)
    }

    fn add_products(&self, panel: usize, first: usize, weights: &[f32], products: &mut [f32]) {
        let (channels, tiles) = (self.channels_from(first), self.tiles.len());
        let patches = self.patches[first * tiles * POINTS..]
            .chunks(POINTS * self.slice)
            .take(tiles);
        // Each point fetches a 36th of the next slice's taps.
        let next = Some(self.channels_from(channels.end)).filter(|next| !next.is_empty());
        let mut wanted = next
            .iter()
            .flat_map(|next| (0..TAPS).flat_map(|tap| self.taps.strips(tap, panel, next.clone())))
            .flat_map(|strip| strip.chunks(self.slice * PANEL * TAPS / POINTS));
        let mut rows = Vec::with_capacity(tiles);
        for (point, weights) in weights
            .chunks(spaced(channels.len()))
            .take(POINTS)
            .enumerate()
        {
            rows.clear();
            rows.extend(
                patches
                    .clone()
                    .map(|patch| &patch[point * channels.len()..]),
            );
            let sums = Sums {
                values: &mut products[point * PANEL..],
                stride: POINTS * PANEL,
                accumulate: first > 0,
            };
            matrix::multiply(
                &weights[..channels.len() * PANEL],
                self.taps.columns_of(panel).len(),
                &rows,
                sums,
                wanted.next(),
            );
        }
    }
}

/// `G g Gᵀ` for some `channels` of one panel: nine taps become 36 panels, one after the other.
fn transform_weights(taps: &Packed, panel: usize, channels: Range<usize>, points: &mut [f32]) {
    let mut strips: [_; TAPS] =
        std::array::from_fn(|tap| taps.strips(tap, panel, channels.clone()));
    let (len, mut done) = (channels.len() * PANEL, 0);
    while done < len {
        let taps = strips
            .each_mut()
            .map(|strips| strips.next().unwrap_or_default());
        Arch::new().dispatch(TransformStrip {
            taps,
            points: &mut points[done..],
            stride: spaced(channels.len()),
        });
        done += taps[0].len();
    }
}

/// From one point's panel to the next. Without the extra line, all 36 would fall in one set of the cache.
fn spaced(channels: usize) -> usize {
    channels * PANEL + LINE
}

struct TransformStrip<'a> {
    taps: [&'a [f32]; TAPS],
    points: &'a mut [f32],
    stride: usize,
}

impl WithSimd for TransformStrip<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (taps, stride) = (
            self.taps.map(|tap| S::as_simd_f32s(tap).0),
            self.stride / S::F32_LANES,
        );
        let points = S::as_mut_simd_f32s(self.points).0;
        for v in 0..taps[0].len() {
            let mut columns = [[simd.splat_f32s(0.0); PATCH]; 3];
            for (x, column) in columns.iter_mut().enumerate() {
                *column = widen(simd, [taps[x][v], taps[3 + x][v], taps[6 + x][v]]);
            }
            for y in 0..PATCH {
                let line = widen(simd, [columns[0][y], columns[1][y], columns[2][y]]);
                for (x, value) in line.into_iter().enumerate() {
                    points[(y * PATCH + x) * stride + v] = value;
                }
            }
        }
    }
}

/// `Bᵀ d B` for one tile, a vector of channels at a time.
struct TransformPatch<'a> {
    input: &'a Input<'a>,
    corner: [usize; 2],
    /// The first channel.
    first: usize,
    patch: &'a mut [f32],
}

impl WithSimd for TransformPatch<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let patch = S::as_mut_simd_f32s(self.patch).0;
        let vectors = patch.len() / POINTS;
        let [top, left] = self.corner;
        for y in 0..PATCH {
            let mut pixels = [&[][..]; PATCH];
            for (x, pixel) in pixels.iter_mut().enumerate() {
                *pixel = &S::as_simd_f32s(&self.input.padded(top + y, left + x)[self.first..]).0
                    [..vectors];
            }
            for v in 0..vectors {
                let line = spread(simd, std::array::from_fn(|x| pixels[x][v]));
                for (x, value) in line.into_iter().enumerate() {
                    patch[(y * PATCH + x) * vectors + v] = value;
                }
            }
        }
        let row = PATCH * vectors;
        for at in 0..row {
            let line = spread(simd, std::array::from_fn(|y| patch[y * row + at]));
            for (y, value) in line.into_iter().enumerate() {
                patch[y * row + at] = value;
            }
        }
    }
}

/// `Aᵀ m A` for one tile and one panel, in place, and then out.
struct FinishTile<'a> {
    products: &'a mut [f32],
    corner: [usize; 2],
    size: [usize; 2],
    channels: Range<usize>,
    finish: &'a Finish<'a>,
}

impl WithSimd for FinishTile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let vectors = PANEL / S::F32_LANES;
        let products = &mut S::as_mut_simd_f32s(self.products).0[..POINTS * vectors];
        for v in 0..self.channels.len().div_ceil(S::F32_LANES).min(vectors) {
            let at = |y: usize, x: usize| (y * PATCH + x) * vectors + v;
            let mut columns = [[simd.splat_f32s(0.0); TILE]; PATCH];
            for (x, column) in columns.iter_mut().enumerate() {
                *column = gather(simd, std::array::from_fn(|y| products[at(y, x)]));
            }
            for y in 0..TILE {
                let line = gather(simd, std::array::from_fn(|x| columns[x][y]));
                for (x, value) in line.into_iter().enumerate() {
                    products[at(y, x)] = value;
                }
            }
        }
        let ([top, left], [height, width]) = (self.corner, self.size);
        for y in 0..TILE.min(height - top) {
            for x in 0..TILE.min(width - left) {
                let sums = &mut self.products[(y * PATCH + x) * PANEL..][..self.channels.len()];
                let pixel = (top + y) * width + left + x;
                // SAFETY: each pair of tile and panel belongs to one task.
                unsafe { self.finish.write(pixel, self.channels.start, sums) }
            }
        }
    }
}

/// `G` times three values.
#[inline(always)]
fn widen<S: Simd>(simd: S, g: [S::f32s; 3]) -> [S::f32s; PATCH] {
    let times = |factor, value| simd.mul_f32s(simd.splat_f32s(factor), value);
    let even_1 = times(-1.0 / 6.0, simd.add_f32s(g[0], g[2]));
    let even_2 = scaled(simd, 1.0 / 24.0, g[0], times(1.0 / 6.0, g[2]));
    [
        times(0.25, g[0]),
        scaled(simd, -1.0 / 6.0, g[1], even_1),
        scaled(simd, 1.0 / 6.0, g[1], even_1),
        scaled(simd, 1.0 / 12.0, g[1], even_2),
        scaled(simd, -1.0 / 12.0, g[1], even_2),
        g[2],
    ]
}

/// `Bᵀ` times six values.
#[inline(always)]
fn spread<S: Simd>(simd: S, d: [S::f32s; PATCH]) -> [S::f32s; PATCH] {
    let (even_1, odd_1) = (
        scaled(simd, -4.0, d[2], d[4]),
        scaled(simd, -4.0, d[1], d[3]),
    );
    let (even_2, odd_2) = (simd.sub_f32s(d[4], d[2]), simd.sub_f32s(d[3], d[1]));
    [
        scaled(simd, 4.0, d[0], scaled(simd, -5.0, d[2], d[4])),
        simd.add_f32s(even_1, odd_1),
        simd.sub_f32s(even_1, odd_1),
        scaled(simd, 2.0, odd_2, even_2),
        scaled(simd, -2.0, odd_2, even_2),
        scaled(simd, 4.0, d[1], scaled(simd, -5.0, d[3], d[5])),
    ]
}

/// `Aᵀ` times six values.
#[inline(always)]
fn gather<S: Simd>(simd: S, m: [S::f32s; PATCH]) -> [S::f32s; TILE] {
    let (even_1, odd_1) = (simd.add_f32s(m[1], m[2]), simd.sub_f32s(m[1], m[2]));
    let (even_2, odd_2) = (simd.add_f32s(m[3], m[4]), simd.sub_f32s(m[3], m[4]));
    [
        simd.add_f32s(m[0], simd.add_f32s(even_1, even_2)),
        scaled(simd, 2.0, odd_2, odd_1),
        scaled(simd, 4.0, even_2, even_1),
        simd.add_f32s(m[5], scaled(simd, 8.0, odd_2, odd_1)),
    ]
}

/// `factor · a + b`
#[inline(always)]
fn scaled<S: Simd>(simd: S, factor: f32, a: S::f32s, b: S::f32s) -> S::f32s {
    simd.mul_add_e_f32s(simd.splat_f32s(factor), a, b)
}
