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
use super::matrix::{BLOCK, PANEL, Packed, Strip, Sums, prefetch, strip_width};

const TILE: usize = 4;
const PATCH: usize = 6;
const POINTS: usize = PATCH * PATCH;

const TAPS: usize = 9;
/// Tiles that share one transform of the weights.
const BAND: usize = 36;
/// The same where all the weights are transformed beforehand, and take most of the cache.
const SHORT_BAND: usize = 12;
/// Where each pixel is doubled, `Bᵀ` makes this row and this column of a patch zero.
const DOUBLED_ZERO: usize = 2;

/// Input channels whose weights are transformed at a time, for narrow strips and for those as wide
/// as a panel. Their 36 strips stay in cache.
const SLICES: [usize; 2] = [80, 32];
const _: () = assert!(BLOCK.is_multiple_of(SLICES[0]) && BLOCK.is_multiple_of(SLICES[1]));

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
    let (tiles, channels, width) = (down * across, taps.depth(), strip_width());
    // Small weights are transformed once. Large ones are transformed again for every band.
    let is_small = channels <= PANEL && taps.panels() == 1;
    let (band, slice) = if is_small {
        (SHORT_BAND, channels)
    } else {
        (BAND, SLICES[width / PANEL])
    };
    let strip_len = POINTS * spaced(slice * width);
    with_scratch(PANEL / width * strip_len, |shared| {
        let shared = is_small.then(|| {
            for (column, points) in taps
                .columns_of(0)
                .step_by(width)
                .zip(shared.chunks_mut(strip_len))
            {
                transform_weights(taps, column, 0..channels, points);
            }
            &*shared
        });
        (0..tiles.div_ceil(band)).into_par_iter().for_each(|index| {
            let band = Band {
                input,
                taps,
                shared,
                tiles: index * band..tiles.min((index + 1) * band),
                slice,
                finish,
            };
            band.convolve();
        });
    });
}

/// The top left output pixel of a tile.
fn corner(input: &Input, tile: usize) -> [usize; 2] {
    let across = input.output_size[1].div_ceil(TILE);
    [tile / across * TILE, tile % across * TILE]
}

/// A run of tiles.
struct Band<'a> {
    input: &'a Input<'a>,
    taps: &'a Packed,
    /// The transformed weights, if they are one slice of one panel: `[strip, point, channel, column]`.
    shared: Option<&'a [f32]>,
    tiles: Range<usize>,
    slice: usize,
    finish: &'a Finish<'a>,
}

impl Band<'_> {
    fn convolve(&self) {
        let slice_len = POINTS * spaced(self.tiles.len() * self.slice);
        // [slice, point, tile, channel of the slice]
        with_scratch(
            self.taps.depth().div_ceil(self.slice) * slice_len,
            |patches| {
                let slices = patches.par_chunks_mut(slice_len).enumerate();
                slices.for_each(|(index, patches)| {
                    Arch::new().dispatch(TransformPatches {
                        band: self,
                        channels: self.channels_from(index * self.slice),
                        patches,
                    });
                });
                let panels = (0..self.taps.panels()).into_par_iter();
                panels.for_each(|panel| self.convolve_panel(panel, patches));
            },
        );
    }

    fn convolve_panel(&self, panel: usize, patches: &[f32]) {
        let (columns, width) = (self.taps.columns_of(panel), strip_width());
        let [patches_len, weights_len, products_len] = [
            self.tiles.len() * self.slice,
            self.slice * width,
            self.tiles.len() * width,
        ]
        .map(|len| POINTS * spaced(len));
        with_scratch(weights_len + PANEL / width * products_len, |scratch| {
            // [point, channel of the slice, column], and [strip, point, tile, column]
            let (weights, products) = scratch.split_at_mut(weights_len);
            for (column, products) in columns
                .clone()
                .step_by(width)
                .zip(products.chunks_mut(products_len))
            {
                for (first, patches) in (0..).step_by(self.slice).zip(patches.chunks(patches_len)) {
                    let weights = match self.shared {
                        Some(shared) => &shared[column / width * weights_len..][..weights_len],
                        None => {
                            transform_weights(
                                self.taps,
                                column,
                                self.channels_from(first),
                                weights,
                            );
                            &*weights
                        }
                    };
                    self.add_products(column, first, patches, weights, products);
                }
            }
            with_scratch(TILE * TILE * PANEL, |sums| {
                Arch::new().dispatch(FinishTiles {
                    band: self,
                    columns,
                    products,
                    sums,
                })
            });
        });
    }

    fn channels_from(&self, first: usize) -> Range<usize> {
        first..self.taps.depth().min(first + self.slice)
    }

    /// For the strip at `column`, and the slice at `first`.
    fn add_products(
        &self,
        column: usize,
        first: usize,
        patches: &[f32],
        weights: &[f32],
        products: &mut [f32],
    ) {
        let (channels, width) = (self.channels_from(first), strip_width());
        let columns = self.taps.columns_of(column / PANEL).end - column;
        let next = if channels.end < self.taps.depth() {
            (column, channels.end)
        } else {
            (column + width, 0)
        };
        let is_wanted = self.shared.is_none() && next.0 / PANEL < self.taps.panels();
        let mut rows = Vec::with_capacity(self.tiles.len());
        let points = parts(patches)
            .zip(parts(weights))
            .zip(products.chunks_mut(products.len() / POINTS));
        for (point, ((patches, weights), products)) in points.enumerate() {
            if is_wanted {
                // Each point fetches a 36th of the next slice's taps.
                let taps = self
                    .taps
                    .strip(point % TAPS, next.0, self.channels_from(next.1));
                let share = taps.len() * TAPS / POINTS;
                taps[point / TAPS * share..][..share]
                    .iter()
                    .step_by(LINE)
                    .for_each(|line| prefetch(line));
            }
            if self.input.geometry.upsample
                && self.input.geometry.padding == [1, 1]
                && [point / PATCH, point % PATCH].contains(&DOUBLED_ZERO)
            {
                if first == 0 {
                    products.fill(0.0);
                }
                continue;
            }
            rows.clear();
            rows.extend(patches.chunks_exact(self.slice).take(self.tiles.len()));
            let strip = Strip {
                weights: &weights[..channels.len() * width],
                first: 0,
                columns,
            };
            strip.multiply(
                &rows,
                Sums {
                    values: products,
                    stride: width,
                    accumulate: first > 0,
                },
            );
        }
    }
}

/// `G g Gᵀ` for some `channels` of the strip at `column`: nine taps become 36 points.
fn transform_weights(taps: &Packed, column: usize, channels: Range<usize>, points: &mut [f32]) {
    Arch::new().dispatch(TransformStrip {
        taps: std::array::from_fn(|tap| taps.strip(tap, column, channels.clone())),
        stride: points.len() / POINTS,
        points,
    });
}

/// One for each point.
fn parts(values: &[f32]) -> impl Iterator<Item = &[f32]> {
    values.chunks_exact(values.len() / POINTS)
}

/// From one point's `len` values to the next's. An odd number of lines keeps the 36 in different sets of the cache.
fn spaced(len: usize) -> usize {
    (len.div_ceil(LINE) | 1) * LINE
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

/// `Bᵀ d B` for one slice of a band, a vector of channels at a time.
struct TransformPatches<'a> {
    band: &'a Band<'a>,
    channels: Range<usize>,
    patches: &'a mut [f32],
}

impl WithSimd for TransformPatches<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (band, patches) = (self.band, S::as_mut_simd_f32s(self.patches).0);
        let (stride, vectors) = (patches.len() / POINTS, self.channels.len() / S::F32_LANES);
        for (index, tile) in band.tiles.clone().enumerate() {
            let [top, left] = corner(band.input, tile);
            let mut pixels = [&[][..]; POINTS];
            for (point, pixel) in pixels.iter_mut().enumerate() {
                let values = band.input.padded(top + point / PATCH, left + point % PATCH);
                *pixel = &S::as_simd_f32s(&values[self.channels.start..]).0[..vectors];
            }
            let patch = &mut patches[index * band.slice / S::F32_LANES..];
            for v in 0..vectors {
                let mut lines = [[simd.splat_f32s(0.0); PATCH]; PATCH];
                for (y, line) in lines.iter_mut().enumerate() {
                    *line = spread(simd, std::array::from_fn(|x| pixels[y * PATCH + x][v]));
                }
                for x in 0..PATCH {
                    let column = spread(simd, std::array::from_fn(|y| lines[y][x]));
                    for (y, value) in column.into_iter().enumerate() {
                        patch[(y * PATCH + x) * stride + v] = value;
                    }
                }
            }
        }
    }
}

/// `Aᵀ m A` for one panel of a band, and then out.
struct FinishTiles<'a> {
    band: &'a Band<'a>,
    columns: Range<usize>,
    products: &'a [f32],
    /// Room for one tile.
    sums: &'a mut [f32],
}

impl WithSimd for FinishTiles<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (band, products) = (self.band, S::as_simd_f32s(self.products).0);
        let (vectors, across) = (PANEL / S::F32_LANES, strip_width() / S::F32_LANES);
        let (strip_len, [height, width]) =
            (products.len() * across / vectors, band.input.output_size);
        let stride = strip_len / POINTS;
        let sums = self.sums;
        for (index, tile) in band.tiles.clone().enumerate() {
            let pixels = S::as_mut_simd_f32s(sums).0;
            for v in 0..self.columns.len().div_ceil(S::F32_LANES) {
                let points = &products[v / across * strip_len + index * across + v % across..];
                let mut columns = [[simd.splat_f32s(0.0); TILE]; PATCH];
                for (x, column) in columns.iter_mut().enumerate() {
                    *column = gather(
                        simd,
                        std::array::from_fn(|y| points[(y * PATCH + x) * stride]),
                    );
                }
                for y in 0..TILE {
                    let line = gather(simd, std::array::from_fn(|x| columns[x][y]));
                    for (x, value) in line.into_iter().enumerate() {
                        pixels[(y * TILE + x) * vectors + v] = value;
                    }
                }
            }
            let [top, left] = corner(band.input, tile);
            for y in 0..TILE.min(height - top) {
                for x in 0..TILE.min(width - left) {
                    let sums = &mut sums[(y * TILE + x) * PANEL..][..self.columns.len()];
                    let pixel = (top + y) * width + left + x;
                    // SAFETY: each pair of tile and panel belongs to one task.
                    unsafe { band.finish.write(pixel, self.columns.start, sums) }
                }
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
