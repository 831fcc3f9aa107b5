//! Speech as files: FLAC inside saves, at about half the size of WAV, and WAV for `say`.

use std::io::Cursor;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use flacenc::component::BitRepr;
use flacenc::error::Verify;

use crate::infer::speech::SAMPLE_RATE;

/// Mono samples from -1 to 1, at the voice's rate.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording(pub Vec<f32>);

impl Recording {
    /// In samples: ten minutes, which no narration nears.
    pub const LONGEST_SAVED: usize = 600 * SAMPLE_RATE as usize;

    pub fn join(parts: Vec<Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0).collect())
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.0.len() as u64) / SAMPLE_RATE
    }

    /// Parts of these lengths, as far as the recording goes.
    pub fn split(self, lengths: &[usize]) -> Vec<Self> {
        let mut samples = self.0.into_iter();
        lengths
            .iter()
            .map(|length| Self(samples.by_ref().take(*length).collect()))
            .collect()
    }

    pub fn from_flac(flac: Vec<u8>) -> Result<Self> {
        Ok(Self(
            rodio::Decoder::new_flac(Cursor::new(flac))
                .context("a saved recording is damaged")?
                .take(Self::LONGEST_SAVED)
                .collect(),
        ))
    }

    pub fn to_flac(&self) -> Result<Vec<u8>> {
        let config = flacenc::config::Encoder::default()
            .into_verified()
            .map_err(|(_, error)| error)?;
        let mut samples: Vec<i32> = self.pcm().map(i32::from).collect();
        // rodio can't read flacenc's output when the last block is short. The padding is under 0.2 s of silence.
        samples.resize(samples.len().next_multiple_of(config.block_size), 0);
        let source =
            flacenc::source::MemSource::from_samples(&samples, 1, 16, SAMPLE_RATE as usize);
        let stream = flacenc::encode_with_fixed_block_size(&config, source, config.block_size)
            .map_err(|error| anyhow!("{error}"))?;
        let mut flac = flacenc::bitsink::ByteSink::new();
        stream
            .write(&mut flac)
            .map_err(|error| anyhow!("{error}"))?;
        Ok(flac.into_inner())
    }

    pub fn to_wav(&self) -> Result<Vec<u8>> {
        let format = hound::WavSpec {
            channels: 1,
            sample_rate: SAMPLE_RATE,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut wav = Cursor::new(Vec::new());
        let mut writer = hound::WavWriter::new(&mut wav, format)?;
        self.pcm()
            .try_for_each(|sample| writer.write_sample(sample))?;
        writer.finalize()?;
        Ok(wav.into_inner())
    }

    fn pcm(&self) -> impl Iterator<Item = i16> {
        self.0
            .iter()
            .map(|sample| (sample * f32::from(i16::MAX)).round() as i16)
    }
}
