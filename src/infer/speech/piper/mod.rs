//! Piper, a VITS model with one voice: phoneme ids in, samples out.
//!
//! The encoder gives each phoneme a Gaussian, which is repeated for its duration and sampled. A flow
//! turns that into a latent, and HiFi-GAN turns the latent into samples.

mod durations;
mod encoder;
mod flow;
#[cfg(test)]
mod tests;
mod vocoder;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{Device, Tensor};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde::Deserialize;

use super::onnx::Graph;
use super::phonemes::Accent;
use super::unusable;
use crate::infer::checkpoint::read_json;
use durations::Durations;
use encoder::Encoder;
use flow::Flow;
use vocoder::Vocoder;

/// Voices ask for up to 0.8, at which more words are misheard.
const MOST_NOISE: f32 = 0.2;

/// The `.onnx.json` file beside the model.
#[derive(Deserialize)]
struct Config {
    audio: Audio,
    espeak: Espeak,
    inference: Scales,
    num_speakers: usize,
    phoneme_id_map: HashMap<String, Vec<u32>>,
}

#[derive(Deserialize)]
struct Audio {
    sample_rate: u16,
}

#[derive(Deserialize)]
struct Espeak {
    voice: String,
}

#[derive(Clone, Copy, Deserialize)]
struct Scales {
    noise_scale: f32,
    length_scale: f32,
    noise_w: f32,
}

pub struct Piper {
    config: Config,
    encoder: Encoder,
    durations: Durations,
    flow: Flow,
    vocoder: Vocoder,
}

impl Piper {
    pub fn load(path: &Path, device: &Device) -> Result<Self> {
        let config: Config = read_json(&path.with_extension("onnx.json"))?;
        ensure!(
            config.num_speakers == 1 && config.espeak.voice.starts_with("en"),
            "{} isn't an English voice with one speaker",
            path.display()
        );
        let load = || {
            let graph = Graph::open(path, device)?;
            anyhow::Ok(Self {
                config,
                encoder: Encoder::load(&graph.root().at("enc_p"))?,
                durations: Durations::load(&graph.root().at("dp"))?,
                flow: Flow::load(&graph.root().at("flow"))?,
                vocoder: Vocoder::load(&graph.root().at("dec"))?,
            })
        };
        load().with_context(|| unusable(path, "a Piper voice"))
    }

    pub fn sample_rate(&self) -> u32 {
        self.config.audio.sample_rate.into()
    }

    /// That of the phonemes which it learned from, whatever its speaker's. To espeak, plain `en` is British.
    pub fn accent(&self) -> Accent {
        if self.config.espeak.voice == "en-us" {
            Accent::American
        } else {
            Accent::British
        }
    }

    /// `phonemes` are espeak's. Any that the voice lacks are left out.
    pub fn say(&self, phonemes: &str, speed: f32) -> Result<Vec<f32>> {
        let scales = self.config.inference;
        self.forward(
            &self.ids(phonemes),
            Scales {
                length_scale: scales.length_scale / speed,
                noise_scale: scales.noise_scale.min(MOST_NOISE),
                noise_w: scales.noise_w.min(MOST_NOISE),
            },
        )
    }

    /// Between a start and an end, with padding after all but the end.
    fn ids(&self, phonemes: &str) -> Vec<u32> {
        let ids = |symbol: char| self.config.phoneme_id_map.get(&symbol.to_string());
        let known = ['^'].into_iter().chain(phonemes.chars()).filter_map(ids);
        let padded = known.flat_map(|symbol| [symbol].into_iter().chain(ids('_')));
        padded.chain(ids('$')).flatten().copied().collect()
    }

    /// The noise has a fixed seed, so the same text gives the same samples.
    fn forward(&self, ids: &[u32], scales: Scales) -> Result<Vec<f32>> {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut noise = |len: usize, scale: f32| -> Vec<f32> {
            (0..len)
                .map(|_| scale * rng.sample::<f32, _>(StandardNormal))
                .collect()
        };
        let (hidden, mean, deviation) = self.encoder.forward(ids)?;
        let starts = [(); 2].map(|()| noise(ids.len(), scales.noise_w));
        let lengths = self.durations.forward(&hidden, starts)?;
        let frames =
            |length: f32| (length * scales.length_scale).ceil().clamp(1.0, 1000.0) as usize;
        // In one plain pass: at this size candle's own ops wake a second pool of threads, which spin against the kernels'.
        let (channels, mut prior) = (mean.dim(1)?, Vec::new());
        for ((mean, deviation), length) in mean
            .to_vec2::<f32>()?
            .iter()
            .zip(deviation.to_vec2::<f32>()?)
            .zip(lengths)
        {
            let gaussians = mean.iter().zip(&deviation).cycle();
            prior.extend(
                noise(frames(length) * channels, scales.noise_scale)
                    .into_iter()
                    .zip(gaussians)
                    .map(|(noise, (mean, deviation))| mean + noise * deviation),
            );
        }
        let prior = Tensor::from_vec(prior, ((), channels), hidden.device())?; // [frames, channels]
        self.vocoder.forward(&self.flow.reverse(prior)?)
    }
}
