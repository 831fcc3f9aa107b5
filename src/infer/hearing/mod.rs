//! Speech to text, with Whisper.

mod mel;
#[cfg(test)]
mod tests;
mod whisper;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use candle_core::Device;
use serde::Deserialize;
use tokenizers::{DecodeOptions, Tokenizer};

use super::checkpoint::{read_json, read_model};
use super::tokenizer;
use mel::{Mel, WINDOW_SAMPLES};
use whisper::Whisper;

pub const SAMPLE_RATE: u32 = 16_000;
/// 20 ms, over which loudness is judged.
const FRAME: usize = SAMPLE_RATE as usize / 50;
/// Whisper's own limit for one window is 224, of 448 with the hints.
const MOST_TOKENS: usize = 224;
const MOST_HINT_TOKENS: usize = 100;
/// From this probability, Whisper has heard no speech.
const NO_SPEECH_FROM: f32 = 0.6;

/// From `generation_config.json`.
#[derive(Deserialize)]
struct Generation {
    suppress_tokens: Vec<usize>,
    begin_suppress_tokens: Vec<usize>,
    is_multilingual: bool,
}

pub struct Transcriber {
    mel: Mel,
    whisper: Whisper,
    tokenizer: Tokenizer,
    generation: Generation,
}

impl Transcriber {
    /// Loads a folder in transformers' layout.
    pub fn load(folder: &Path) -> Result<Self> {
        let tokenizer = tokenizer::read(&folder.join("tokenizer.json"))?;
        Ok(Self {
            mel: read_json(&folder.join("preprocessor_config.json"))?,
            generation: read_json(&folder.join("generation_config.json"))?,
            whisper: read_model(folder, "model.safetensors", &Device::Cpu, Whisper::load)?,
            tokenizer,
        })
    }

    /// The English in mono `samples` of any length, or nothing if nobody speaks. `hints` are names that may occur.
    pub fn transcribe(&self, mut samples: &[f32], hints: &[String]) -> Result<String> {
        let mut heard = Vec::new();
        while !samples.is_empty() {
            let window;
            (window, samples) = samples.split_at(first_cut(samples));
            if may_be_speech(window) {
                let text = self.tokenizer.decode(
                    &rayon::scope(|_| self.decode(window, hints))?,
                    &DecodeOptions::default(),
                );
                heard.push(text.map_err(|error| anyhow!(error))?.trim().to_owned());
            }
        }
        Ok(heard.join(" ").trim().to_owned())
    }

    /// The likeliest token each time, with no timestamps.
    fn decode(&self, window: &[f32], hints: &[String]) -> Result<Vec<u32>> {
        let (end, untimed) = (self.special("endoftext")?, self.special("notimestamps")?);
        let mut hearing = self.whisper.hear(&self.mel.of(window)?)?;
        // Hints would talk it into hearing them, so it is asked first without.
        let logits = hearing
            .clone()
            .next(&[self.special("startoftranscript")?])?;
        let no_speech = logits
            .get(untimed as usize - 1)
            .context("the vocabulary is too small")?;
        if logits
            .iter()
            .map(|logit| (logit - no_speech).exp())
            .sum::<f32>()
            .recip()
            > NO_SPEECH_FROM
        {
            return Ok(Vec::new());
        }
        let (mut unread, mut tokens) = (self.prompt(hints)?, Vec::new());
        while tokens.len() < MOST_TOKENS {
            let mut logits = hearing.next(&unread)?;
            logits.truncate(end as usize + 1);
            let Generation {
                suppress_tokens,
                begin_suppress_tokens,
                ..
            } = &self.generation;
            for banned in suppress_tokens
                .iter()
                .chain(begin_suppress_tokens.iter().filter(|_| tokens.is_empty()))
            {
                logits
                    .get_mut(*banned)
                    .into_iter()
                    .for_each(|logit| *logit = f32::NEG_INFINITY);
            }
            let best = (0..).zip(logits).max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((token, _)) = best.filter(|(token, _)| *token != end) else {
                break;
            };
            tokens.push(token);
            unread = vec![token];
        }
        Ok(tokens)
    }

    /// The hints pose as what was said before.
    fn prompt(&self, hints: &[String]) -> Result<Vec<u32>> {
        let mut prompt = Vec::new();
        if !hints.is_empty() {
            // A name stays text, whatever it spells.
            let as_text = tokenizer::bare().with_encode_special_tokens(true);
            let names = tokenizer::ids(
                &self.tokenizer,
                &format!(" {}.", hints.join(", ")),
                &as_text,
            )?;
            prompt.push(self.special("startofprev")?);
            prompt.extend(names.iter().take(MOST_HINT_TOKENS));
        }
        let task = ["en", "transcribe"]
            .into_iter()
            .filter(|_| self.generation.is_multilingual);
        for name in ["startoftranscript"]
            .into_iter()
            .chain(task)
            .chain(["notimestamps"])
        {
            prompt.push(self.special(name)?);
        }
        Ok(prompt)
    }

    fn special(&self, name: &str) -> Result<u32> {
        self.tokenizer
            .token_to_id(&format!("<|{name}|>"))
            .with_context(|| format!("tokenizer.json lacks <|{name}|>"))
    }
}

fn power(samples: &[f32]) -> f32 {
    samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len() as f32
}

/// Sound longer than a window is cut at the quietest tenth of a second in the window's last ten.
fn first_cut(samples: &[f32]) -> usize {
    if samples.len() <= WINDOW_SAMPLES {
        return samples.len();
    }
    let around = |at: &usize| power(&samples[at - 5 * FRAME / 2..at + 5 * FRAME / 2]);
    let cuts = (WINDOW_SAMPLES * 2 / 3..WINDOW_SAMPLES - 3 * FRAME).step_by(FRAME);
    cuts.min_by(|a, b| around(a).total_cmp(&around(b)))
        .unwrap_or(WINDOW_SAMPLES)
}

/// Speech has a tenth of a second over -60 dB, and 6 dB over its quiet parts. Whisper finds words even in silence or a hum.
fn may_be_speech(samples: &[f32]) -> bool {
    let mut powers: Vec<_> = samples
        .as_chunks::<FRAME>()
        .0
        .iter()
        .map(|frame| power(frame))
        .collect();
    powers.sort_by(f32::total_cmp);
    powers
        .iter()
        .rev()
        .nth(4)
        .is_some_and(|loud| *loud > 1e-6 && *loud > 4.0 * powers[powers.len() / 10])
}
