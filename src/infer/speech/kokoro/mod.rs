//! Kokoro-82M, a StyleTTS 2 model: phoneme ids and a voice in, samples out.

mod albert;
mod decoder;
pub mod files;
mod generator;

mod prosody;
mod source;
mod styled;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::Result;
use candle_core::{Device, Tensor};

use super::onnx::Graph;
use decoder::{Decoder, TextEncoder};
use generator::Generator;
use prosody::Predictor;
use source::HarmonicSource;

/// Samples in a frame, the unit of durations.
pub const FRAME: usize = 600;
/// Values in a style: half for the sound of the voice, then half for its prosody.
pub const STYLE: usize = 256;
/// The id that goes before and after the phonemes.
const BOUNDARY: u32 = 0;

pub struct Utterance {
    pub samples: Vec<f32>,
    /// The frames taken by the opening boundary, by each phoneme, and by the closing boundary.
    pub durations: Vec<usize>,
}

pub struct Kokoro {
    predictor: Predictor,
    text_encoder: TextEncoder,
    decoder: Decoder,
    source: HarmonicSource,
    generator: Generator,
    device: Device,
}

impl Kokoro {
    pub fn load(path: &Path, device: &Device) -> Result<Self> {
        let graph = Graph::open(path, device)?;
        let (encoder, decoder) = (
            graph.root().at("encoder"),
            graph.root().at("decoder/decoder"),
        );
        Ok(Self {
            predictor: Predictor::load(&encoder)?,
            text_encoder: TextEncoder::load(&encoder.at("text_encoder"))?,
            decoder: Decoder::load(&decoder)?,
            source: HarmonicSource::load(&decoder.at("generator/m_source"))?,
            generator: Generator::load(&decoder.at("generator"))?,
            device: device.clone(),
        })
    }

    /// Takes at most 510 phonemes. `pitch` scales the predicted curve.
    pub fn forward(
        &self,
        phonemes: &[u32],
        style: &[f32; STYLE],
        speed: f32,
        pitch: f32,
    ) -> Result<Utterance> {
        let (ids, timbre, manner) = self.inputs(phonemes, style)?;
        // Each LSTM keeps only two threads busy, so the two encoders run side by side.
        let (prosody, text) = rayon::join(
            || self.predictor.forward(&ids, &manner, speed),
            || self.text_encoder.forward(&ids),
        );
        let mut prosody = prosody?;
        prosody.pitch = (prosody.pitch * f64::from(pitch))?;
        let features = self.decoder.forward(&text?, &prosody, &timbre)?;
        let source = self.source.forward(&prosody.pitch)?;
        let samples = self.generator.forward(&features, &source, &timbre)?;
        Ok(Utterance {
            samples,
            durations: prosody.durations,
        })
    }

    /// The ids, `[phonemes + 2]`, and the two halves of the style, each `[1, 128]`.
    fn inputs(&self, phonemes: &[u32], style: &[f32; STYLE]) -> Result<(Tensor, Tensor, Tensor)> {
        let ids = Tensor::new([&[BOUNDARY], phonemes, &[BOUNDARY]].concat(), &self.device)?;
        let halves = Tensor::from_slice(style, (2, STYLE / 2), &self.device)?;
        Ok((ids, halves.narrow(0, 0, 1)?, halves.narrow(0, 1, 1)?))
    }
}
