//! Any convolution as one matrix product for each tap, reading the pixels where they lie.

use std::ops::Range;

use rayon::prelude::*;

use super::buffer::{vectorized, with_scratch};
use super::conv::Input;
use super::finish::Finish;
use super::matrix::{PANEL, Packed, Sums, TILE_ROWS};

/// The most pixels in a task. More would reuse the weights better, but the sums would leave the cache.
const TASK_PIXELS: usize = 264;

/// Writes every output value once. `taps` holds one inputs × outputs matrix for each tap.
pub fn convolve(input: &Input, taps: &Packed, finish: &Finish) {
    let pixels = input.output_size[0] * input.output_size[1];
    let blocks = pixels.div_ceil(TASK_PIXELS);
    let block = pixels.div_ceil(blocks).next_multiple_of(TILE_ROWS);
    let (blocks, panels) = (pixels.div_ceil(block), taps.panels());
    // Neighbouring tasks share whichever is larger, pixels or weights, so that is read only once.
    let share_pixels = pixels > panels * PANEL * input.geometry.taps();
    (0..blocks * panels)
        .into_par_iter()
        .with_max_len(2)
        .for_each(|task| {
            let (index, panel) = if share_pixels {
                (task / panels, task % panels)
            } else {
                (task % blocks, task / blocks)
            };
            let pixels = index * block..pixels.min((index + 1) * block);
            with_scratch(pixels.len() * PANEL, |sums| {
                sum_taps(input, taps, panel, pixels.clone(), sums);
                let channels = taps.columns_of(panel);
                vectorized(
                    #[inline(always)]
                    || {
                        for (pixel, sums) in pixels.zip(sums.as_chunks_mut::<PANEL>().0) {
                            // SAFETY: each pair of block and panel belongs to one task.
                            unsafe {
                                finish.write(pixel, channels.start, &mut sums[..channels.len()])
                            }
                        }
                    },
                );
            });
        });
}

fn sum_taps(input: &Input, taps: &Packed, panel: usize, pixels: Range<usize>, sums: &mut [f32]) {
    let (geometry, width) = (input.geometry, input.output_size[1]);
    let corners: Vec<_> = pixels
        .map(|pixel| {
            [
                pixel / width * geometry.stride,
                pixel % width * geometry.stride,
            ]
        })
        .collect();
    let mut rows = Vec::with_capacity(corners.len());
    for tap in 0..geometry.taps() {
        let [down, across] = [tap / geometry.kernel[1], tap % geometry.kernel[1]];
        rows.clear();
        rows.extend(
            corners
                .iter()
                .map(|[y, x]| input.padded(y + down, x + across)),
        );
        let sums = Sums {
            values: sums,
            stride: PANEL,
            accumulate: tap > 0,
        };
        taps.multiply(tap, panel, &rows, sums);
    }
}
