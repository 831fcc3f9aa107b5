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
        let strip = strip_width();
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

    /// The strip that starts at `column`, cut to a `depth` that lies within a [`BLOCK`].
    pub fn strip(&self, matrix: usize, column: usize, depth: Range<usize>) -> &[f32] {
        let (width, block) = (strip_width(), depth.start / BLOCK * BLOCK);
        let strip = block * PANEL + column % PANEL * BLOCK.min(self.depth - block);
        let start = strip + (depth.start - block) * width;
        &self.panel(matrix, column / PANEL)[start..][..depth.len() * width]
    }

    /// Multiplies `rows`, each at least `depth` long, by one panel of one matrix, on this thread.
    pub fn multiply(&self, matrix: usize, panel: usize, rows: &[&[f32]], sums: Sums) {
        let columns = self.columns_of(panel);
        for first in (0..self.depth).step_by(BLOCK) {
            let depth = first..self.depth.min(first + BLOCK);
            for column in columns.clone().step_by(strip_width()) {
                let strip = Strip {
                    weights: self.strip(matrix, column, depth.clone()),
                    first,
                    columns: columns.end - column,
                };
                let sums = Sums {
                    values: &mut sums.values[column % PANEL..],
                    stride: sums.stride,
                    accumulate: sums.accumulate || first > 0,
                };
                strip.multiply(rows, sums);
            }
        }
    }
}

/// As many columns as fit in registers, one depth after the other.
pub struct Strip<'a> {
    /// Aligned. What follows them in memory is fetched into the cache meanwhile.
    pub weights: &'a [f32],
    /// Where in each row their depth starts.
    pub first: usize,
    /// Any past this many are padding.
    pub columns: usize,
}

impl Strip<'_> {
    pub fn multiply(self, rows: &[&[f32]], sums: Sums) {
        Arch::new().dispatch(Product {
            strip: self,
            rows,
            sums,
        });
    }
}

/// The columns of a [`Strip`] on this processor. It divides [`PANEL`].
pub fn strip_width() -> usize {
    Arch::new().dispatch(StripWidth)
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
    strip: Strip<'a>,
    rows: &'a [&'a [f32]],
    sums: Sums<'a>,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (strip, width) = (self.strip, strip_vectors::<S>() * S::F32_LANES);
        let (mut column, columns) = (0, strip.columns.min(width));
        while column < columns {
            let pass = Pass {
                simd,
                weights: &S::as_simd_f32s(strip.weights).0[column / S::F32_LANES..],
                depth: strip.first..strip.first + strip.weights.len() / width,
                stride: self.sums.stride,
                accumulate: self.sums.accumulate,
                next: strip.weights.as_ptr_range().end,
            };
            let sums = &mut self.sums.values[column..];
            // A strip that is not full goes a vector or two at a time, to skip its padding.
            column += match (columns - column) / S::F32_LANES {
                4.. => pass.run::<4>(self.rows, sums),
                2.. => pass.run::<2>(self.rows, sums),
                _ => pass.run::<1>(self.rows, sums),
            };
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
    /// Fetched from main memory while this strip is in use, a quarter of it with each tile.
    next: *const f32,
}

impl<S: Simd> Pass<'_, S> {
    /// Returns the number of columns done.
    #[inline(always)]
    fn run<const VECTORS: usize>(&self, rows: &[&[f32]], sums: &mut [f32]) -> usize {
        let mut done = 0;
        let quarter = self.depth.len() * strip_vectors::<S>() * S::F32_LANES / 4;
        while done < rows.len() {
            let ahead = self.next.wrapping_add(done / TILE_ROWS % 4 * quarter);
            let (rows, sums) = (&rows[done..], &mut sums[done * self.stride..]);
            done += match rows.len() {
                // Eight go as two fours, since two rows alone leave the multipliers waiting.
                6 | 7 | 9.. => self.tile::<TILE_ROWS, VECTORS>(rows, sums, ahead),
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
        // Narrow vectors take several steps a round, or the loop's own instructions hold them up.
        let steps = 4 * LINE / (step * S::F32_LANES);
        for round in 0..depth / steps {
            prefetch(ahead.wrapping_add(round * LINE));
            for k in 0..steps {
                // SAFETY: the inputs were cut to `depth` above, and the weights checked.
                unsafe { self.step(&inputs, &mut totals, round * steps + k) }
            }
        }
        for k in depth / steps * steps..depth {
            // SAFETY: as above.
            unsafe { self.step(&inputs, &mut totals, k) }
        }
        for (r, totals) in totals.iter().enumerate() {
            S::as_mut_simd_f32s(&mut sums[r * self.stride..]).0[..VECTORS].copy_from_slice(totals);
        }
        ROWS
    }

    /// # Safety
    /// The inputs and the weights must reach depth `k`. Checking costs registers that the loop cannot spare.
    #[inline(always)]
    unsafe fn step<const ROWS: usize, const VECTORS: usize>(
        &self,
        inputs: &[&[f32]; ROWS],
        totals: &mut [[S::f32s; VECTORS]; ROWS],
        k: usize,
    ) {
        let at = k * strip_vectors::<S>();
        // SAFETY: passed on to the caller.
        let weights = unsafe { self.weights.get_unchecked(at..at + VECTORS) };
        for (totals, input) in totals.iter_mut().zip(inputs) {
            // SAFETY: likewise.
            let x = self.simd.splat_f32s(unsafe { *input.get_unchecked(k) });
            for (total, &weight) in totals.iter_mut().zip(weights) {
                *total = self.simd.mul_add_e_f32s(x, weight, *total);
            }
        }
    }
}

/// Asks for a line to be brought into the second-level cache. Stable Rust has this only for x86.
#[inline(always)]
pub fn prefetch(_address: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that cannot fault, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
