//! A sound in memory, as the desk plays it: from a file or the voice, levelled, and looped without a seam.

use std::cell::Cell;
use std::f32::consts::FRAC_PI_2;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use ebur128::{EbuR128, Mode};
use rodio::Source;

use crate::infer::resample::resample;

/// Levelling never takes a sample past this.
const PEAK: f32 = 0.89;

thread_local! {
    static IS_DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Left and right.
pub type Frame = [f32; 2];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clip(pub Vec<Frame>);

impl Clip {
    pub const RATE: u32 = 48_000;

    pub fn from_mono(samples: &[f32], rate: u32) -> Result<Self> {
        Ok(Self(
            resample(samples, 1, rate, Self::RATE)?
                .into_iter()
                .map(|sample| [sample; 2])
                .collect(),
        ))
    }

    /// For a panic hook: the decoders panic on some damaged files, and [`Self::read`] makes that an error.
    pub fn is_decoding() -> bool {
        IS_DECODING.get()
    }

    /// The start of a WAV, FLAC, Ogg Vorbis or MP3 file.
    pub fn read(file: &Path, longest: Duration) -> Result<Self> {
        let read = || {
            Self::take(
                rodio::Decoder::try_from(File::open(file)?)?,
                longest,
                || true,
            )
        };
        IS_DECODING.set(true);
        let clip = std::panic::catch_unwind(read).unwrap_or_else(|_| Err(anyhow!("it is damaged")));
        IS_DECODING.set(false);
        clip.with_context(|| {
            format!(
                "can't read {} as WAV, FLAC, Ogg Vorbis or MP3",
                file.display()
            )
        })
    }

    /// The first two channels of `source`, while it `goes_on`.
    pub fn take(
        source: impl Source,
        longest: Duration,
        goes_on: impl Fn() -> bool,
    ) -> Result<Self> {
        let (channels, rate) = (
            usize::from(source.channels().get()),
            source.sample_rate().get(),
        );
        ensure!(
            (4000..=384_000).contains(&rate),
            "it has {rate} samples a second"
        );
        let most = longest.as_secs() as usize * rate as usize * channels;
        let samples = source.take(most).take_while(|_| goes_on());
        let samples: Vec<_> = samples
            .map(|sample| {
                if sample.is_finite() {
                    sample.clamp(-4.0, 4.0)
                } else {
                    0.0
                }
            })
            .collect();
        let stereo: Vec<_> = samples
            .chunks_exact(channels)
            .flat_map(|frame| [frame[0], frame[1 % channels]])
            .collect();
        Ok(Self(
            resample(&stereo, 2, rate, Self::RATE)?
                .as_chunks()
                .0
                .to_vec(),
        ))
    }

    pub fn to_mono(&self, rate: u32) -> Result<Vec<f32>> {
        let samples: Vec<_> = self
            .0
            .iter()
            .map(|[left, right]| (left + right) / 2.0)
            .collect();
        resample(&samples, 1, Self::RATE, rate)
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.0.len() as u64) / Self::RATE
    }

    pub fn levelled(mut self, lufs: f32) -> Result<Self> {
        level(self.0.as_flattened_mut(), 2, Self::RATE, lufs)?;
        Ok(self)
    }

    /// Its last two seconds fade into its first, at even power.
    pub fn looped(mut self) -> Self {
        let overlap = (2 * Self::RATE as usize).min(self.0.len() / 3);
        let tail = self.0.split_off(self.0.len() - overlap);
        for (at, (head, tail)) in self.0.iter_mut().zip(tail).enumerate() {
            let (rising, falling) = (FRAC_PI_2 * at as f32 / overlap as f32).sin_cos();
            *head = [0, 1].map(|side| head[side] * rising + tail[side] * falling);
        }
        self
    }

    /// Fades over 2 ms at the start and 50 ms at the end, in case the sound was cut.
    pub fn faded(mut self) -> Self {
        let (len, rate) = (self.0.len(), Self::RATE as f32);
        for (at, frame) in self.0.iter_mut().enumerate() {
            let gain = (at as f32 / (0.002 * rate))
                .min((len - 1 - at) as f32 / (0.05 * rate))
                .min(1.0);
            *frame = frame.map(|sample| sample * gain);
        }
        self
    }
}

/// Brings interleaved samples to a loudness, or as near as their peak allows. Silence stays as it is.
pub fn level(samples: &mut [f32], channels: u32, rate: u32, lufs: f32) -> Result<()> {
    let mut meter = EbuR128::new(channels, rate, Mode::I)?;
    // The meter needs 0.4 s, so a shorter sound goes round.
    for _ in 0..((channels * rate) as usize / 2).div_ceil(samples.len().max(1)) {
        meter.add_frames_f32(samples)?;
    }
    let (loudness, peak) = (
        meter.loudness_global()? as f32,
        samples
            .iter()
            .fold(0.0, |peak, sample| sample.abs().max(peak)),
    );
    if loudness.is_finite() {
        let gain = rodio::math::db_to_linear(lufs - loudness).min(PEAK / peak);
        samples.iter_mut().for_each(|sample| *sample *= gain);
    }
    Ok(())
}
