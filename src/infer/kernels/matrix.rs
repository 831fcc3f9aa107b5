//! The matrix product under every layer: rows found by pointer, times weights packed once.
//!
//! A general library repacks both sides at every call. Weights never change, so here they are
//! stored in the order that the inner loop reads them, and the other side is not packed at all:
//! a convolution passes its pixels where they lie.

use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::buffer::{Aligned, LINE, vectorized};

/// Columns that one call to [`Packed::multiply`] produces.
pub const PANEL: usize = 64;
/// Rows whose sums stay in registers together. Tasks do best with a multiple of this.
pub const TILE_ROWS: usize = 6;
/// Depth taken at a time, so that the weights in use stay in cache while the rows pass by.
pub const BLOCK: usize = 320;

/// A stack of `count` matrices, each `depth` × `columns`: for a convolution, one for each tap.
///
/// The order in memory is panel, matrix, block of depth, strip, depth, column, where a strip is as
/// many columns as fit in registers. The last panel is padded with zeros.
pub struct Packed {
    values: Aligned,
    count: usize,
    depth: usize,
    columns: usize,
}

/// Where [`Packed::multiply`] puts its results: [`PANEL`] floats for each row, `stride` apart.
/// Those past the last column of the matrix hold nothing useful.
pub struct Sums<'a> {
    pub values: &'a mut [f32],
    pub stride: usize,
    /// Add to what is there, instead of replacing it.
    pub accumulate: bool,
}

impl Packed {
    /// Packs `value(matrix, depth index, column)`. No size may be zero.
    pub fn new(
        count: usize,
        depth: usize,
        columns: usize,
        value: impl Fn(usize, usize, usize) -> f32 + Sync,
    ) -> Self {
        let strip = Arch::new().dispatch(StripWidth);
        Self::build(count, depth, columns, |panel, matrix, values| {
            for (block, values) in values.chunks_mut(BLOCK * PANEL).enumerate() {
                let strips = values.chunks_exact_mut(values.len() / PANEL * strip);
                for (first, values) in (panel * PANEL..columns).step_by(strip).zip(strips) {
                    for (k, line) in (block * BLOCK..).zip(values.chunks_exact_mut(strip)) {
                        for (column, slot) in (first..columns).zip(line) {
                            *slot = value(matrix, k, column);
                        }
                    }
                }
            }
        })
    }

    /// A new stack whose matrix `i` is the sum over `j` of `factor(i, j)` times this one's `j`.
    pub fn mix(&self, count: usize, factor: impl Fn(usize, usize) -> f32 + Sync) -> Self {
        Self::build(count, self.depth, self.columns, |panel, mixed, values| {
            for matrix in 0..self.count {
                let (factor, source) = (factor(mixed, matrix), self.panel(matrix, panel));
                vectorized(
                    #[inline(always)]
                    || {
                        values
                            .iter_mut()
                            .zip(source)
                            .for_each(|(sum, x)| *sum += factor * x)
                    },
                );
            }
        })
    }

    fn build(
        count: usize,
        depth: usize,
        columns: usize,
        fill: impl Fn(usize, usize, &mut [f32]) + Sync,
    ) -> Self {
        let mut values = Aligned::zeros(count * depth * columns.next_multiple_of(PANEL));
        let pieces = values.par_chunks_mut(depth * PANEL).enumerate();
        pieces.for_each(|(index, values)| fill(index / count, index % count, values));
        Self {
            values,
            count,
            depth,
            columns,
        }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn panels(&self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    /// The columns that `panel` holds.
    pub fn columns_of(&self, panel: usize) -> Range<usize> {
        panel * PANEL..self.columns.min((panel + 1) * PANEL)
    }

    fn panel(&self, matrix: usize, panel: usize) -> &[f32] {
        let len = self.depth * PANEL;
        &self.values[(panel * self.count + matrix) * len..][..len]
    }

    /// The strips of one panel of one matrix, cut to a `depth` that lies within a [`BLOCK`].
    /// One after the other, they are a panel for [`multiply`].
    pub fn strips(
        &self,
        matrix: usize,
        panel: usize,
        depth: Range<usize>,
    ) -> impl Iterator<Item = &[f32]> {
        let (strip, first) = (Arch::new().dispatch(StripWidth), depth.start % BLOCK);
        let block = &self.panel(matrix, panel)[(depth.start - first) * PANEL..];
        let block = &block[..block.len().min(BLOCK * PANEL)];
        let strips = block.chunks_exact(block.len() / PANEL * strip);
        strips.map(move |values| &values[first * strip..][..depth.len() * strip])
    }

    /// Multiplies `rows`, each at least `depth` long, by one panel of one matrix, on this thread.
    pub fn multiply(&self, matrix: usize, panel: usize, rows: &[&[f32]], sums: Sums) {
        multiply(
            self.panel(matrix, panel),
            self.columns_of(panel).len(),
            rows,
            sums,
            None,
        );
    }
}

/// Multiplies `rows` by one aligned panel. Meanwhile `wanted_next` is fetched from main memory, or else each strip's successor.
pub fn multiply(
    weights: &[f32],
    columns: usize,
    rows: &[&[f32]],
    sums: Sums,
    wanted_next: Option<&[f32]>,
) {
    Arch::new().dispatch(Product {
        weights,
        columns,
        rows,
        sums,
        wanted_next,
    });
}

/// Vectors across a strip: the sums of a tile take three quarters of the registers.
const fn strip_vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 4 } else { 2 }
}

struct StripWidth;

impl WithSimd for StripWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        strip_vectors::<S>() * S::F32_LANES
    }
}

struct Product<'a> {
    weights: &'a [f32],
    columns: usize,
    rows: &'a [&'a [f32]],
    sums: Sums<'a>,
    wanted_next: Option<&'a [f32]>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = strip_vectors::<S>() * S::F32_LANES;
        for (block, weights) in self.weights.chunks(BLOCK * PANEL).enumerate() {
            let depth = weights.len() / PANEL;
            let mut column = 0;
            while column < self.columns {
                let strip = &weights[column / width * width * depth..][..width * depth];
                let pass = Pass {
                    simd,
                    weights: &S::as_simd_f32s(strip).0[column % width / S::F32_LANES..],
                    depth: block * BLOCK..block * BLOCK + depth,
                    stride: self.sums.stride,
                    accumulate: self.sums.accumulate || block > 0,
                    next: self
                        .wanted_next
                        .map_or(strip.as_ptr_range().end, <[f32]>::as_ptr),
                };
                let sums = &mut self.sums.values[column..];
                // A strip that is not full goes a vector or two at a time, to skip its padding.
                column += match (self.columns - column).min(width) / S::F32_LANES {
                    4.. => pass.run::<4>(self.rows, sums),
                    2.. => pass.run::<2>(self.rows, sums),
                    _ => pass.run::<1>(self.rows, sums),
                };
            }
        }
    }
}

/// All the rows against one strip of one block.
struct Pass<'a, S: Simd> {
    simd: S,
    weights: &'a [S::f32s],
    depth: Range<usize>,
    stride: usize,
    accumulate: bool,
    /// Fetched from main memory while this strip is in use, a line a step.
    next: *const f32,
}

impl<S: Simd> Pass<'_, S> {
    /// Returns the number of columns done.
    #[inline(always)]
    fn run<const VECTORS: usize>(&self, rows: &[&[f32]], sums: &mut [f32]) -> usize {
        let mut done = 0;

        let strip = self.depth.len() * strip_vectors::<S>() * S::F32_LANES;

        while done < rows.len() {
            let ahead = self
                .next
                .wrapping_add(done / TILE_ROWS * self.depth.len() * LINE % strip);
            let (rows, sums) = (&rows[done..], &mut sums[done * self.stride..]);
            done += match rows.len() {
                TILE_ROWS.. => self.tile::<TILE_ROWS, VECTORS>(rows, sums, ahead),
                4.. => self.tile::<4, VECTORS>(rows, sums, ahead),
                2.. => self.tile::<2, VECTORS>(rows, sums, ahead),
                _ => self.tile::<1, VECTORS>(rows, sums, ahead),
            };
        }
        VECTORS * S::F32_LANES
    }

    /// The inner loop. Returns the number of rows done.
    #[inline(always)]
    fn tile<const ROWS: usize, const VECTORS: usize>(
        &self,
        rows: &[&[f32]],
        sums: &mut [f32],
        ahead: *const f32,
    ) -> usize {
        let (simd, step, depth) = (self.simd, strip_vectors::<S>(), self.depth.len());
        let mut inputs = [&[][..]; ROWS];
        let mut totals = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
        for r in 0..ROWS {
            inputs[r] = &rows[r][self.depth.start..][..depth];
            if self.accumulate {
                totals[r].copy_from_slice(&S::as_simd_f32s(&sums[r * self.stride..]).0[..VECTORS]);
            }
        }
        assert!((depth - 1) * step + VECTORS <= self.weights.len());
        for k in 0..depth {
            prefetch(ahead.wrapping_add(k * LINE));
            // SAFETY: asserted above. Checking here costs registers that the loop cannot spare.
            let weights = unsafe { self.weights.get_unchecked(k * step..k * step + VECTORS) };
            for (totals, input) in totals.iter_mut().zip(inputs) {
                let x = simd.splat_f32s(input[k]);
                for (total, &weight) in totals.iter_mut().zip(weights) {
                    *total = simd.mul_add_e_f32s(x, weight, *total);
                }
            }
        }
        for (r, totals) in totals.iter().enumerate() {
            S::as_mut_simd_f32s(&mut sums[r * self.stride..]).0[..VECTORS].copy_from_slice(totals);
        }
        ROWS
    }
}

/// Asks for a line to be brought into the second-level cache. Stable Rust has this only for x86.
#[inline(always)]
fn prefetch(_address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that cannot fault, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
