//! Text to speech: text becomes phonemes, the phonemes are cut into passages, and Kokoro or Piper says each.

mod kokoro;
mod layers;
mod onnx;
mod passages;
mod phonemes;
mod piper;
mod shelf;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::Device;

use super::resample::resample;
use kokoro::files::{Styles, Vocabulary};
use kokoro::{FRAME, Kokoro};
use phonemes::espeak;
pub use phonemes::{Accent, Phonemizer};
use piper::Piper;
pub use shelf::can_play;
use shelf::{Files, Shelf};

pub const SAMPLE_RATE: u32 = 24_000;

/// A model with its voices, one of which is the narrator's.
pub struct Voice {
    /// In the narrator's accent, for every voice: a second dictionary would cost its memory again.
    phonemizer: Phonemizer,
    accent: Accent,
    engine: Engine,
}

enum Engine {
    Kokoro(Box<Kokoro>, Vocabulary, Shelf<Styles>),
    Piper(Shelf<Piper>),
}

/// Who says a text, and how.
#[derive(Clone, Copy, Default)]
pub struct Delivery<'a> {
    /// Voices to blend, the first counting double. With none that the model has, it is the narrator's.
    pub voices: &'a [String],
    pub semitones: f32,
    /// From 0.5 to 2, where 1 is the voice's own pace.
    pub speed: f32,
    /// Words, each with how to say it.
    pub respellings: &'a [(String, String)],
}

impl Voice {
    /// `folder` is in the hub's layout. A missing voice's error lists the voices that are there.
    pub fn load(folder: &Path, narrator: &str) -> Result<Voice> {
        if shelf::is_piper(folder) {
            let voices = Shelf::open(folder, narrator, |path| Piper::load(path, &Device::Cpu))?;
            let accent = voices.narrator()?.accent();
            return Ok(Voice {
                phonemizer: Phonemizer::new(accent),
                accent,
                engine: Engine::Piper(voices),
            });
        }
        let styles = Shelf::open(folder, narrator, Styles::load)?;
        let vocabulary = Vocabulary::load(&folder.join("tokenizer.json"))?;
        let accent = if narrator.starts_with('b') {
            Accent::British
        } else {
            Accent::American
        };
        let path = folder.join("onnx").join("model.onnx");
        let (model, phonemizer) = rayon::join(
            || Kokoro::load(&path, &Device::Cpu),
            || Phonemizer::new(accent),
        );
        let model = model.with_context(|| unusable(&path, "Kokoro's f32 model"))?;
        Ok(Voice {
            phonemizer,
            accent,
            engine: Engine::Kokoro(model.into(), vocabulary, styles),
        })
    }

    /// The voices in a model's folder, by id.
    pub fn list(folder: &Path) -> Result<Files> {
        shelf::list(folder)
    }

    /// [`Self::perform`], by the narrator.
    pub fn speak(&self, text: &str, speed: f32) -> Result<Vec<f32>> {
        self.perform(
            text,
            Delivery {
                speed,
                ..Delivery::default()
            },
        )
    }

    /// Says any text of any length, as mono samples between -1 and 1. They end in a pause, so
    /// results can be played back to back. Text with nothing to say gives no samples.
    pub fn perform(&self, text: &str, delivery: Delivery) -> Result<Vec<f32>> {
        let speed = delivery.speed;
        ensure!(
            (0.5..=2.0).contains(&speed),
            "the speed must be from 0.5 to 2, not {speed}"
        );
        let phonemes = self.phonemizer.phonemize(text, delivery.respellings)?;
        let mut samples = Vec::new();
        // Piper was trained on single sentences, and runs two together.
        let by_sentence = matches!(self.engine, Engine::Piper(_));
        let stretches =
            phonemes.split_inclusive(|mark| by_sentence && passages::SENTENCE_ENDS.contains(&mark));
        for passage in stretches.flat_map(passages::split) {
            // On one of the pool's own threads, starting a parallel op needs no hand-over.
            let (said, opening) = rayon::scope(|_| self.say(passage, delivery))?;
            samples.extend(passages::pace(passage, &said, opening, speed));
        }
        Ok(samples)
    }

    /// The samples, and how many of them may come before the first phoneme.
    fn say(&self, passage: &str, delivery: Delivery) -> Result<(Vec<f32>, usize)> {
        let Delivery {
            voices,
            semitones,
            speed,
            ..
        } = delivery;
        match &self.engine {
            Engine::Kokoro(model, vocabulary, styles) => {
                let ids = vocabulary.encode(passage)?;
                let (lead, offset) = styles.nearest(voices.first())?;
                let tint = voices
                    .get(1)
                    .and_then(|id| styles.get(id))
                    .transpose()?
                    .unwrap_or(lead);
                let [lead, tint] = [lead, tint].map(|styles| styles.for_length(ids.len()));
                let style = std::array::from_fn(|at| lead[at] + (tint[at] - lead[at]) / 3.0);
                let said = model.forward(&ids, &style, speed, ratio(semitones + offset))?;
                Ok((said.samples, said.durations[0] * FRAME))
            }
            // Piper has no pitch of its own to move. It speaks slower and is played faster, which moves its formants too.
            Engine::Piper(models) => {
                let (model, offset) = models.nearest(voices.first())?;
                let pitch = ratio(semitones + offset);
                let said = model.say(&espeak::spell(passage, self.accent), speed / pitch)?;
                // A round rate keeps the resampler's transforms short.
                let rate = (model.sample_rate() as f32 * pitch / 50.0).round() as u32 * 50;
                Ok((resample(&said, 1, rate, SAMPLE_RATE)?, usize::MAX))
            }
        }
    }
}

fn ratio(semitones: f32) -> f32 {
    (semitones / 12.0).exp2()
}

fn unusable(path: &Path, what: &str) -> String {
    format!(
        "cannot read {} as {what}; download it again",
        path.display()
    )
}
