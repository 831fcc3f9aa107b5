//! Whisper's view of a sound: the logarithm of its mel spectrogram, padded to 30 seconds.

use std::f32::consts::TAU;

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use realfft::RealFftPlanner;
use serde::Deserialize;

pub const WINDOW_SAMPLES: usize = 30 * super::SAMPLE_RATE as usize;
const FFT: usize = 400;
const HOP: usize = 160;
const FRAMES: usize = WINDOW_SAMPLES / HOP;

/// From `preprocessor_config.json`.
#[derive(Deserialize)]
pub struct Mel {
    /// `[bands, frequencies]`
    mel_filters: Vec<Vec<f32>>,
}

impl Mel {
    /// `[1, 3000, bands]`
    pub fn of(&self, samples: &[f32]) -> Result<Tensor> {
        ensure!(
            samples.len() <= WINDOW_SAMPLES,
            "the sound is longer than a window"
        );
        let fft = RealFftPlanner::new().plan_fft_forward(FFT);
        let hann: Vec<_> = (0..FFT)
            .map(|at| 0.5 - 0.5 * (TAU * at as f32 / FFT as f32).cos())
            .collect();
        let (mut frame, mut spectrum) = (fft.make_input_vec(), fft.make_output_vec());
        // Frames are centred, and the sound is reflected at both ends of the window.
        let sample = |at: usize| {
            let at = at.abs_diff(FFT / 2);
            samples
                .get(at.min(2 * (WINDOW_SAMPLES - 1) - at))
                .copied()
                .unwrap_or(0.0)
        };
        let mut powers = Vec::with_capacity(FRAMES * spectrum.len());
        for start in (0..WINDOW_SAMPLES).step_by(HOP) {
            for (at, (slot, weight)) in (start..).zip(frame.iter_mut().zip(&hann)) {
                *slot = sample(at) * weight;
            }
            fft.process(&mut frame, &mut spectrum)?;
            powers.extend(spectrum.iter().map(|bin| bin.norm_sqr()));
        }
        let filters = Tensor::from_vec(
            self.mel_filters.concat(),
            ((), spectrum.len()),
            &Device::Cpu,
        )?;
        let bands = Tensor::from_vec(powers, (FRAMES, ()), &Device::Cpu)?.matmul(&filters.t()?)?;
        let decades = (bands.maximum(1e-10)?.log()? / std::f64::consts::LN_10)?;
        let floor = decades.max_all()?.to_scalar::<f32>()? - 8.0;
        Ok(decades.maximum(floor)?.affine(0.25, 1.0)?.unsqueeze(0)?)
    }
}
