//! Spoken actions: the microphone or a file, through Whisper. No recording is kept.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use rodio::microphone::{Microphone, MicrophoneBuilder};

use super::card::quietly;
use super::{Clip, Speaker};
use crate::infer::cores;
use crate::infer::hearing::{SAMPLE_RATE, Transcriber};
use crate::story::{Record, prose};

/// Then the microphone closes by itself.
const LONGEST_ACTION: Duration = Duration::from_mins(1);
const LONGEST_FILE_MINUTES: u64 = 10;
const MOST_OVERRUNS: usize = 20;
const MOST_HINTS: usize = 16;

/// The microphone is open until this is dropped.
pub struct Listening(Arc<AtomicBool>);

impl Listening {
    /// Silences `speaker` while it records. Whisper loads meanwhile and goes afterwards, so it holds no memory between actions.
    pub fn start(
        model: PathBuf,
        hints: Vec<String>,
        speaker: &Speaker,
        heard: impl FnOnce(Result<String>) + Send + 'static,
    ) -> Self {
        let (is_open, desk) = (Arc::new(AtomicBool::new(true)), speaker.desk());
        let listening = Self(is_open.clone());
        speaker.hush();
        thread::spawn(move || {
            let loading = thread::spawn(move || cores::alone(|| Transcriber::load(&model)));
            let silence = |on| desk.iter().for_each(|desk| desk.lock().is_listening = on);
            silence(true);
            let clip = record(&is_open);
            silence(false);
            heard(clip.and_then(|clip| {
                hear(
                    &loading
                        .join()
                        .map_err(|_| anyhow!("Whisper failed to load"))??,
                    &clip,
                    &hints,
                )
            }));
        });
        listening
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

/// rodio ends a stream at its first overrun, so it is opened again. If that fails, what was heard is kept.
fn record(is_open: &AtomicBool) -> Result<Clip> {
    let goes_on = || is_open.load(Ordering::Relaxed);
    let mut clip = Clip::take(microphone()?, LONGEST_ACTION, goes_on)?;
    for _ in 0..MOST_OVERRUNS {
        let left = LONGEST_ACTION.saturating_sub(clip.duration());
        let Some(Ok(microphone)) = (goes_on() && left.as_secs() > 0).then(microphone) else {
            break;
        };
        clip.0.extend(Clip::take(microphone, left, goes_on)?.0);
    }
    Ok(clip)
}

fn microphone() -> Result<Microphone> {
    let microphone = quietly(|| {
        MicrophoneBuilder::new()
            .default_device()
            .ok()?
            .default_config()
            .ok()?
            .open_stream()
            .ok()
    });
    microphone
        .context("no microphone could be opened; choose an input in your system's sound settings")
}

pub fn hear_file(
    model: impl FnOnce() -> Result<PathBuf>,
    file: &Path,
    hints: &[String],
) -> Result<String> {
    let longest = Duration::from_secs(60 * LONGEST_FILE_MINUTES);
    let clip = Clip::read(file, longest + Duration::from_secs(1))?;
    ensure!(
        clip.duration() <= longest,
        "{} is over the limit of {LONGEST_FILE_MINUTES} minutes",
        file.display()
    );
    hear(&Transcriber::load(&model()?)?, &clip, hints)
}

pub fn hear(transcriber: &Transcriber, clip: &Clip, hints: &[String]) -> Result<String> {
    let samples = clip.to_mono(SAMPLE_RATE)?;
    Ok(prose::one_line(&cores::alone(|| {
        transcriber.transcribe(&samples, hints)
    })?))
}

/// The names that an action may have: those in the scene, and then the newest.
pub fn hints(record: &Record) -> Vec<String> {
    let mut names = Vec::new();
    for entry in record.scene().chain(record.entries().iter().rev()) {
        if names.len() < MOST_HINTS && !names.contains(&entry.name) {
            names.push(entry.name.clone());
        }
    }
    names
}
