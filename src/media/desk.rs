//! The mixing desk: speech over ambience. It has no clock and no device, and every change of level is a ramp, so nothing clicks.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::clip::{Clip, Frame};
use crate::story::StepId;
use crate::story::sound::Layer;

// In seconds.
const CUT: f32 = 0.02;
const CROSS_FADE: f32 = 3.0;
const DUCK_DOWN: f32 = 0.3;
const DUCK_UP: f32 = 3.0;
/// Ambience under speech: 6 dB down.
const DUCKED: f32 = 0.5;
/// A sum past this is bent towards full scale, and never reaches it.
const KNEE: f32 = 0.9;

pub struct Desk {
    /// Counts narrations, so that one which has been cut off can add no more.
    pub narration: u64,
    pub is_muted: bool,
    /// The player's switch for all but speech.
    pub has_ambience: bool,
    /// The microphone is open.
    pub is_listening: bool,
    turn: StepId,
    /// Each with its sentence. The first is playing.
    speech: VecDeque<(usize, Track)>,
    /// Speech that was cut off, fading.
    tails: Vec<Track>,
    ambience: Vec<Track>,
    often: Option<Often>,
    /// Waiting for its sentence.
    effect: Option<(usize, Track)>,
    master: f32,
    duck: f32,
    rng: ChaCha8Rng,
}

struct Track {
    clip: Arc<Clip>,
    at: usize,
    /// The layer that it loops in.
    layer: Option<Layer>,
    balance: Frame,
    /// A ramp's place, from 0 to 1, and its step for each frame.
    fade: f32,
    step: f32,
}

struct Often {
    clip: Arc<Clip>,
    /// In seconds.
    pauses: Range<f32>,
    due_in: f32,
}

impl Default for Desk {
    fn default() -> Self {
        Self {
            narration: 0,
            is_muted: false,
            has_ambience: true,
            is_listening: false,
            turn: StepId::FIRST,
            speech: VecDeque::new(),
            tails: Vec::new(),
            ambience: Vec::new(),
            often: None,
            effect: None,
            master: 1.0,
            duck: 1.0,
            rng: ChaCha8Rng::seed_from_u64(0),
        }
    }
}

impl Desk {
    /// Cuts off the speech, and gives the number under which `turn` may be heard.
    pub fn cue(&mut self, turn: StepId) -> u64 {
        self.hush();
        self.turn = turn;
        self.narration
    }

    pub fn hush(&mut self) {
        self.narration += 1;
        self.effect = None;
        let playing = self.speech.drain(..).next();
        self.tails.extend(playing.map(|(_, track)| Track {
            step: -per_frame(CUT),
            ..track
        }));
    }

    pub fn say(&mut self, sentence: usize, clip: Clip) {
        self.speech
            .extend((!clip.0.is_empty()).then(|| (sentence, Track::once(clip.into()))));
    }

    pub fn speaking(&self) -> Option<(StepId, usize)> {
        Some((self.turn, self.speech.front()?.0))
    }

    /// Fades a layer over to `clip`, or to silence.
    pub fn play_loop(&mut self, layer: Layer, clip: Option<Clip>) {
        let old = self
            .ambience
            .iter_mut()
            .filter(|track| track.layer == Some(layer));
        old.for_each(|track| track.step = -per_frame(CROSS_FADE));
        let rising = |clip: Clip| Track {
            layer: Some(layer),
            fade: 0.0,
            step: per_frame(CROSS_FADE),
            ..Track::once(clip.into())
        };
        self.ambience.extend(clip.map(rising));
    }

    pub fn play_often(&mut self, sound: Option<(Clip, Range<f32>)>) {
        self.often = sound.map(|(clip, pauses)| Often {
            clip: clip.into(),
            due_in: pauses.start,
            pauses,
        });
    }

    /// Plays once the voice has come to that sentence, or has nothing to say.
    pub fn play_at(&mut self, sentence: usize, clip: Clip) {
        self.effect = Some((sentence, Track::once(clip.into())));
    }

    pub fn fill(&mut self, frames: &mut [Frame]) {
        self.start_what_is_due(frames.len() as f32 / Clip::RATE as f32);
        let master = f32::from(!self.is_muted && !self.is_listening);
        let duck = if self.speech.is_empty() { 1.0 } else { DUCKED } * f32::from(self.has_ambience);
        let fall = per_frame(if self.has_ambience { DUCK_DOWN } else { CUT });
        for frame in frames {
            self.master += (master - self.master).clamp(-per_frame(CUT), per_frame(CUT));
            self.duck += (duck - self.duck).clamp(-fall, per_frame(DUCK_UP));
            let speech = sum(self
                .speech
                .front_mut()
                .map(|(_, track)| track)
                .into_iter()
                .chain(&mut self.tails));
            let ambience = sum(&mut self.ambience);
            *frame =
                [0, 1].map(|side| bend(self.master * (speech[side] + self.duck * ambience[side])));
            if self
                .speech
                .front()
                .is_some_and(|(_, track)| track.is_over())
            {
                self.speech.pop_front();
            }
        }
        self.tails.retain(|track| !track.is_over());
        self.ambience.retain(|track| !track.is_over());
    }

    fn start_what_is_due(&mut self, seconds: f32) {
        let heard = self.speaking().map_or(usize::MAX, |(_, sentence)| sentence);
        self.ambience.extend(
            self.effect
                .take_if(|(sentence, _)| *sentence <= heard)
                .map(|(_, track)| track),
        );
        let Some(often) = &mut self.often else { return };
        often.due_in -= seconds;
        if often.due_in <= 0.0 {
            often.due_in = often.clip.duration().as_secs_f32()
                + self.rng.random_range(often.pauses.start..=often.pauses.end);
            // From another side and distance each time, and behind a cued effect.
            let balance = [(); 2].map(|()| self.rng.random_range(0.2..0.6));
            self.ambience.push(Track {
                balance,
                ..Track::once(often.clip.clone())
            });
        }
    }
}

impl Track {
    fn once(clip: Arc<Clip>) -> Self {
        Self {
            clip,
            at: 0,
            layer: None,
            balance: [1.0; 2],
            fade: 1.0,
            step: 0.0,
        }
    }

    fn is_over(&self) -> bool {
        self.at >= self.clip.0.len() || self.fade == 0.0 && self.step < 0.0
    }

    fn next(&mut self) -> Frame {
        let frame = self.clip.0.get(self.at).copied().unwrap_or_default();
        self.at = if self.layer.is_some() && self.at + 1 == self.clip.0.len() {
            0
        } else {
            self.at + 1
        };
        self.fade = (self.fade + self.step).clamp(0.0, 1.0);
        // Near enough a quarter of a sine, so that two beds cross at even power.
        let gain = self.fade * (2.0 - self.fade);
        [0, 1].map(|side| frame[side] * gain * self.balance[side])
    }
}

fn sum<'a>(tracks: impl IntoIterator<Item = &'a mut Track>) -> Frame {
    tracks
        .into_iter()
        .map(Track::next)
        .fold([0.0; 2], |sum, frame| {
            [sum[0] + frame[0], sum[1] + frame[1]]
        })
}

fn per_frame(seconds: f32) -> f32 {
    (seconds * Clip::RATE as f32).recip()
}

fn bend(sample: f32) -> f32 {
    match sample.abs() - KNEE {
        ..=0.0 => sample,
        over => (KNEE + 0.09 * (over / 0.09).tanh()).copysign(sample),
    }
}
