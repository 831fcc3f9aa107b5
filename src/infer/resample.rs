//! Sound from one sample rate to another.

use anyhow::Result;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};

/// `samples` are interleaved, and the rates are in hertz.
pub fn resample(samples: &[f32], channels: usize, from: u32, to: u32) -> Result<Vec<f32>> {
    let frames = samples.len() / channels;
    if from == to || frames == 0 {
        return Ok(samples.to_vec());
    }
    let mut resampler = Fft::new(from as usize, to as usize, 1024, channels, FixedSync::Both)?;
    let input = InterleavedSlice::new(samples, channels, frames)?;
    Ok(resampler.process_all(&input, frames, None)?.take_data())
}
