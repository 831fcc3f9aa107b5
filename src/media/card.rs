//! The default sound card. If it goes away, the desk plays on unheard until there is one again.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rodio::cpal::ErrorKind;
use rodio::{DeviceSinkBuilder, MixerDeviceSink};

use super::Clip;
use super::desk::Desk;

/// Frames mixed at a time.
const BLOCK: usize = Clip::RATE as usize / 100;
const BLOCK_TIME: Duration = Duration::from_millis(10);
const BLOCKS_BETWEEN_TRIES: usize = 200;

/// Closes when it is dropped.
pub struct Card(Sender<News>);

#[derive(PartialEq)]
enum News {
    Lost,
    Closed,
}

/// Keeps ALSA from printing a dozen lines of its own when there is no card.
pub fn quietly<T>(open: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "linux")]
    let _quiet = alsa::Output::local_error_handler();
    open()
}

impl Card {
    pub fn open(desk: &Arc<Mutex<Desk>>) -> Result<Self> {
        let (tell, news) = mpsc::channel();
        let sink = connect(desk, &tell).context("no sound card could be opened")?;
        let (card, desk) = (Self(tell.clone()), desk.clone());
        std::thread::spawn(move || tend(sink, &desk, &news, || connect(&desk, &tell)));
        Ok(card)
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        _ = self.0.send(News::Closed);
    }
}

fn connect(desk: &Arc<Mutex<Desk>>, tell: &Sender<News>) -> Option<MixerDeviceSink> {
    let tell = tell.clone();
    // After any other error, cpal's thread has ended or meets it for ever.
    let on_error = move |error: rodio::cpal::Error| {
        if !matches!(
            error.kind(),
            ErrorKind::Xrun | ErrorKind::DeviceChanged | ErrorKind::RealtimeDenied
        ) {
            _ = tell.send(News::Lost);
        }
    };
    let sink = quietly(|| {
        DeviceSinkBuilder::from_default_device()
            .and_then(|card| card.with_error_callback(on_error).open_sink_or_fallback())
    });
    let mut sink = sink.ok()?;
    sink.log_on_drop(false);
    sink.mixer().add(Feed::from(desk));
    Some(sink)
}

/// Holds a sink open until the card is closed.
fn tend<Sink>(
    sink: Sink,
    desk: &Mutex<Desk>,
    news: &Receiver<News>,
    mut connect: impl FnMut() -> Option<Sink>,
) {
    let mut sink = Some(sink);
    while sink.is_none() || news.recv() == Ok(News::Lost) {
        drop(sink);
        for _ in 0..BLOCKS_BETWEEN_TRIES {
            if news.try_iter().any(|news| news == News::Closed) {
                return;
            }
            desk.lock().fill(&mut [[0.0; 2]; BLOCK]);
            std::thread::sleep(BLOCK_TIME);
        }
        sink = connect();
    }
}

/// The desk, as rodio takes it.
pub struct Feed {
    desk: Arc<Mutex<Desk>>,
    block: [[f32; 2]; BLOCK],
    at: usize,
}

impl From<&Arc<Mutex<Desk>>> for Feed {
    fn from(desk: &Arc<Mutex<Desk>>) -> Self {
        Self {
            desk: desk.clone(),
            block: [[0.0; 2]; BLOCK],
            at: 0,
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn speech_goes_by_while_the_card_is_lost_and_the_card_is_tried_again() {
        let ((tell, news), desk, mut tries) = (mpsc::channel(), Mutex::new(Desk::default()), 0);
        desk.lock().say(0, Clip(vec![[0.5; 2]; 10 * BLOCK]));
        (0..3).for_each(|_| tell.send(News::Lost).unwrap());
        tend((), &desk, &news, || {
            tries += 1;
            tell.send(News::Closed).ok()
        });
        assert_eq!((desk.lock().speaking(), tries), (None, 1));
    }
}
