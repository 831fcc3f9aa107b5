//! One turn's events, as times.

use std::time::{Duration, Instant};

use serde::Serialize;

use crate::engine::{Backstage, Event, Stage};

/// Times are seconds from the action. `None` is a medium that is off.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Times {
    pub first_word_s: Option<f64>,
    pub first_sound_s: Option<f64>,
    pub picture_s: Option<f64>,
    pub whole_turn_s: Option<f64>,
    /// Gaps once speech has begun.
    pub silence_s: Option<f64>,
    pub idle_work_s: Option<f64>,
    pub read_tokens: Option<f64>,
    pub written_tokens: Option<f64>,
    /// In the narration. The voice takes its share of the cores, unless it is off.
    pub written_tokens_per_s: Option<f64>,
    /// Those that the director finished in the pause after the turn.
    pub director_tasks: f64,
}

pub struct Stopwatch {
    started: Instant,
    pub times: Times,
    /// When the speech made so far will have been heard.
    heard_until_s: f64,
    narrated_tokens: u32,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            times: Times::default(),
            heard_until_s: 0.0,
            narrated_tokens: 0,
        }
    }

    /// When the next action comes, once the turn is whole.
    pub fn deadline(&self, pause: Duration) -> Option<Instant> {
        Some(self.started + Duration::from_secs_f64(self.times.whole_turn_s?) + pause)
    }

    pub fn hear(&mut self, at: Instant, event: &Event) {
        let (times, now) = (
            &mut self.times,
            at.saturating_duration_since(self.started).as_secs_f64(),
        );
        match event {
            Event::Draft(words) | Event::Text(words) if !words.is_empty() => {
                _ = times.first_word_s.get_or_insert(now)
            }
            Event::Busy(Stage::Narrating) => {
                times.written_tokens_per_s = times
                    .first_word_s
                    .map(|first| f64::from(self.narrated_tokens) / (now - first));
                self.narrated_tokens += 1;
            }
            Event::Backstage(Backstage::Voiced(length)) => {
                times.first_sound_s.get_or_insert(now);
                times.silence_s = Some(
                    times
                        .silence_s
                        .map_or(0.0, |so_far| so_far + (now - self.heard_until_s).max(0.0)),
                );
                self.heard_until_s = self.heard_until_s.max(now) + length.as_secs_f64();
            }
            Event::Directed(_) => times.director_tasks += 1.0,
            Event::Picture(_) => times.picture_s = Some(now),
            Event::Told(story) => {
                let trace = story.last_turn().map(|turn| &turn.trace);
                times.read_tokens = trace.map(|trace| trace.read_tokens as f64);
                times.written_tokens = trace.map(|trace| trace.written_tokens as f64);
            }
            Event::Backstage(Backstage::Whole) if times.written_tokens.is_some() => {
                times.whole_turn_s = Some(now)
            }
            Event::Backstage(Backstage::Rested) => {
                times.idle_work_s = times.whole_turn_s.map(|whole| now - whole)
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_the_time_that_the_ear_waits_once_speech_has_begun() {
        let mut watch = Stopwatch::start();
        for (at, length) in [(3, 2), (4, 2), (10, 1), (11, 1)] {
            let voiced = Event::Backstage(Backstage::Voiced(Duration::from_secs(length)));
            watch.hear(watch.started + Duration::from_secs(at), &voiced);
        }
        assert_eq!(
            [watch.times.first_sound_s, watch.times.silence_s],
            [Some(3.0); 2]
        );
    }
}
