//! Playback through the default sound card.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rodio::mixer::Mixer;

use super::card::{Card, Feed};
use super::desk::Desk;
use super::{Clip, Recording};
use crate::infer::speech::SAMPLE_RATE;
use crate::story::StepId;

/// What a card may hold that hasn't been heard yet.
const CARD_BUFFER: Duration = Duration::from_millis(150);

/// Plays one narration at a time, over the ambience. The default one is silent.
#[derive(Default)]
pub struct Speaker {
    desk: Arc<Mutex<Desk>>,
    is_connected: bool,
    /// Sound stops when this is dropped.
    card: Option<Card>,
}

/// One narration's right to be heard. It lapses when the speaker is hushed or cued again.
#[derive(Clone, Default)]
pub struct Cue {
    desk: Weak<Mutex<Desk>>,
    narration: u64,
}

impl Speaker {
    pub fn open() -> Result<Self> {
        let desk = Arc::default();
        Ok(Self {
            card: Some(Card::open(&desk)?),
            desk,
            is_connected: true,
        })
    }

    /// Plays into a mixer that the caller drains.
    pub fn into_mixer(mixer: &Mixer) -> Self {
        let desk = Arc::default();
        mixer.add(Feed::from(&desk));
        Self {
            desk,
            is_connected: true,
            card: None,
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
        while !self.is_muted() && self.speaking().is_some() {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Lets the sound fade before the card closes.
impl Drop for Speaker {
    fn drop(&mut self) {
        if self.card.is_some() {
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
