//! Playback through the default sound card.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rodio::mixer::Mixer;
use rodio::{DeviceSinkBuilder, MixerDeviceSink};

use super::desk::Desk;
use super::{Clip, Recording};
use crate::infer::speech::SAMPLE_RATE;
use crate::story::StepId;

/// Frames mixed at a time: 10 ms.
const BLOCK: usize = Clip::RATE as usize / 100;
/// What a card may hold that hasn't been heard yet.
const CARD_BUFFER: Duration = Duration::from_millis(150);

/// Plays one narration at a time, over the ambience. The default one is silent.
#[derive(Default)]
pub struct Speaker {
    desk: Arc<Mutex<Desk>>,
    is_connected: bool,
    /// Set when the card goes away, after which nothing finishes playing.
    lost: Arc<AtomicBool>,
    /// Sound stops when this is dropped.
    device: Option<MixerDeviceSink>,
}

/// One narration's right to be heard. It lapses when the speaker is hushed or cued again.
#[derive(Clone, Default)]
pub struct Cue {
    desk: Weak<Mutex<Desk>>,
    narration: u64,
}

/// Keeps ALSA from printing a dozen lines of its own when there is no card.
pub(super) fn quietly<T>(open: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    let _quiet = alsa::Output::local_error_handler();
    open()
}

impl Speaker {
    pub fn open() -> Result<Self> {
        let lost = Arc::new(AtomicBool::new(false));
        let on_error = {
            let lost = lost.clone();
            move |error: rodio::cpal::Error| {
                _ = lost.fetch_or(
                    error.kind() == rodio::cpal::ErrorKind::DeviceNotAvailable,
                    Ordering::Relaxed,
                )
            }
        };
        let device = quietly(|| {
            DeviceSinkBuilder::from_default_device()
                .and_then(|card| card.with_error_callback(on_error).open_sink_or_fallback())
        });
        let mut device = device.ok().context("no sound card could be opened")?;
        device.log_on_drop(false);
        let mut speaker = Self::into_mixer(device.mixer());
        (speaker.lost, speaker.device) = (lost, Some(device));
        Ok(speaker)
    }

    /// Plays into a mixer that the caller drains.
    pub fn into_mixer(mixer: &Mixer) -> Self {
        let desk = Arc::<Mutex<Desk>>::default();
        let feed = Feed {
            desk: desk.clone(),
            block: [[0.0; 2]; BLOCK],
            at: 0,
        };
        mixer.add(feed);
        Self {
            desk,
            is_connected: true,
            lost: Arc::default(),
            device: None,
        }
    }

    /// `None` where nothing would be heard.
    pub(super) fn desk(&self) -> Option<Arc<Mutex<Desk>>> {
        self.is_connected.then(|| self.desk.clone())
    }

    /// Cuts off what is playing, and makes way for another narration.
    pub fn cue(&self, turn: StepId) -> Cue {
        let cue = |desk: Arc<Mutex<Desk>>| Cue {
            desk: Arc::downgrade(&desk),
            narration: desk.lock().cue(turn),
        };
        self.desk().map(cue).unwrap_or_default()
    }

    /// The turn being heard, and which of its sentences, from 0.
    pub fn speaking(&self) -> Option<(StepId, usize)> {
        self.desk.lock().speaking()
    }

    pub fn is_muted(&self) -> bool {
        self.desk.lock().is_muted
    }

    /// A muted narration goes on in silence, and is still recorded.
    pub fn toggle_mute(&self) {
        self.desk.lock().is_muted ^= true;
    }

    pub fn has_ambience(&self) -> bool {
        self.desk.lock().has_ambience
    }

    pub fn toggle_ambience(&self) {
        self.desk.lock().has_ambience ^= true;
    }

    pub fn hush(&self) {
        self.desk.lock().hush();
    }

    /// Waits until what is queued has been heard.
    pub fn drain(&self) {
        while !self.lost.load(Ordering::Relaxed) && !self.is_muted() && self.speaking().is_some() {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Lets the sound fade before the card closes.
impl Drop for Speaker {
    fn drop(&mut self) {
        if self.device.is_some() {
            self.desk.lock().is_muted = true;
            std::thread::sleep(CARD_BUFFER);
        }
    }
}

impl Cue {
    pub fn play_all(&self, sentences: &[Recording]) -> Result<()> {
        sentences
            .iter()
            .enumerate()
            .try_for_each(|(index, sentence)| self.play(index, sentence))
    }

    /// Queues a sentence, or the next part of one.
    pub fn play(&self, sentence: usize, recording: &Recording) -> Result<()> {
        let Some(desk) = self.desk.upgrade() else {
            return Ok(());
        };
        let clip = Clip::from_mono(&recording.0, SAMPLE_RATE)?;
        let mut desk = desk.lock();
        if desk.narration == self.narration {
            desk.say(sentence, clip);
        }
        Ok(())
    }
}

/// The desk, as rodio takes it.
struct Feed {
    desk: Arc<Mutex<Desk>>,
    block: [[f32; 2]; BLOCK],
    at: usize,
}

impl Iterator for Feed {
    type Item = f32;

    fn next(&mut self) -> Option<f32> {
        if self.at == 0 {
            self.desk.lock().fill(&mut self.block);
        }
        let sample = self.block.as_flattened()[self.at];
        self.at = (self.at + 1) % (2 * BLOCK);
        Some(sample)
    }
}

impl rodio::Source for Feed {
    fn current_span_len(&self) -> Option<usize> {
        None
    }

    fn channels(&self) -> rodio::ChannelCount {
        const { NonZero::new(2).unwrap() }
    }

    fn sample_rate(&self) -> rodio::SampleRate {
        const { NonZero::new(Clip::RATE).unwrap() }
    }

    fn total_duration(&self) -> Option<Duration> {
        None
    }
}
