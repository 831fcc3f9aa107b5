//! Reads a narration aloud while it is still being written.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use super::clip::level;
use super::{Cue, Recording, Side, Sides, Worker};
use crate::config::VoiceSettings;
use crate::infer::cores;
use crate::infer::speech::{Delivery, SAMPLE_RATE, Voice};
use crate::story::Record;
use crate::story::dialogue::Emotion;

/// Every voice is brought to this, in LUFS. It leaves room for a shout.
const LOUDNESS: f32 = -22.0;

type Job = Box<dyn FnOnce(&Voice) -> Result<()> + Send>;

/// The voice, on its own thread.
pub struct Reader {
    worker: Worker<Job>,
    speed: f32,
    has_cast: bool,
    voiced: Arc<dyn Fn(Duration) + Send + Sync>,
}

/// One narration on its way through the voice. Dropped without [`Self::keep`], it is abandoned.
pub struct Reading<'a> {
    reader: &'a Reader,
    cue: Cue,
    record: Record,
    sides: RefCell<Sides>,
    tape: Arc<Tape>,
    kept: bool,
}

struct Tape {
    /// The last is the one being added to.
    sentences: Mutex<Vec<Recording>>,
    /// Set when the turn is given up or a sentence fails. A recording with a hole is never saved.
    spoiled: AtomicBool,
}

impl Reader {
    /// `report` hears of a voice that doesn't load, and of each narration that fails.
    /// `voiced` hears the length of each piece of speech, as it is ready.
    pub fn start(
        folder: Result<PathBuf>,
        settings: &VoiceSettings,
        report: impl Fn(anyhow::Error) + Send + 'static,
        voiced: impl Fn(Duration) + Send + Sync + 'static,
    ) -> Self {
        let narrator = settings.narrator.clone();
        let worker = Worker::<Job>::spawn(move |jobs| {
            match folder.and_then(|folder| cores::alone(|| Voice::load(&folder, &narrator))) {
                Ok(voice) => jobs
                    .iter()
                    .filter_map(|job| job(&voice).err())
                    .for_each(|error| report(error.context("This turn has no voice"))),
                Err(error) => report(error.context("Playing without the voice")),
            }
        });
        Self {
            worker,
            speed: settings.speed,
            has_cast: settings.cast,
            voiced: Arc::new(voiced),
        }
    }

    /// `record` has the voices.
    pub fn begin(&self, cue: Cue, record: &Record) -> Reading<'_> {
        Reading {
            reader: self,
            cue,
            record: record.clone(),
            sides: RefCell::default(),

            tape: Arc::new(Tape {
                sentences: vec![Recording::default()].into(),
                spoiled: false.into(),
            }),
            kept: false,
        }
    }
}

impl Reading<'_> {
    /// `piece` is whole sentences or clauses.
    pub fn push(&self, piece: &str) {
        let sides = self.sides.borrow_mut().push(piece, &self.record);
        sides.into_iter().for_each(|side| self.speak(side));
    }

    /// Speaks what was waiting for more words.
    pub fn finish(&self) {
        let sides = self.sides.borrow_mut().finish(&self.record);
        sides.into_iter().for_each(|side| self.speak(side));
    }

    /// Hands each sentence's recording to `save`, once all are made.
    pub fn keep(mut self, save: impl FnOnce(Vec<Recording>) -> Result<()> + Send + 'static) {
        self.finish();
        self.kept = true;
        self.queue(|_, tape| {
            let mut sentences = std::mem::take(&mut *tape.sentences.lock());
            sentences.pop_if(|unbegun| unbegun.0.is_empty());
            if sentences.iter().all(|sentence| sentence.0.is_empty()) {
                Ok(())
            } else {
                save(sentences)
            }
        });
    }

    fn speak(&self, side: Side) {
        let (cue, voiced, soundtrack) = (
            self.cue.clone(),
            self.reader.voiced.clone(),
            self.record.soundtrack(),
        );
        let part = side
            .speaker
            .filter(|_| self.reader.has_cast)
            .and_then(|id| soundtrack.part(id));
        let (voices, pitch) = part
            .map(|part| (part.voices.clone(), part.semitones))
            .unwrap_or_default();
        let (pace, semitones, decibels) = shape(side.emotion);
        let (speed, respellings) = (
            (self.reader.speed * pace).clamp(0.5, 2.0),
            soundtrack.respellings().to_vec(),
        );
        self.queue(move |voice, tape| {
            // Without a comma, the voice would drop as at a sentence's end.
            let comma = if side.text.ends_with(char::is_alphabetic) {
                ","
            } else {
                ""
            };
            let delivery = Delivery {
                voices: &voices,
                semitones: semitones + f32::from(pitch),
                speed,
                respellings: &respellings,
            };
            let mut speech = Recording(cores::alone(|| {
                voice.perform(&format!("{}{comma}", side.text), delivery)
            })?);
            level(&mut speech.0, 1, SAMPLE_RATE, LOUDNESS + decibels)?;
            let mut sentences = tape.sentences.lock();
            let sentence = sentences.len() - 1;
            cue.play(sentence, &speech)?;
            voiced(speech.duration());
            sentences[sentence].0.extend(speech.0);
            sentences.extend(side.ends_sentence.then(Recording::default));
            Ok(())
        });
    }

    fn queue(&self, job: impl FnOnce(&Voice, &Tape) -> Result<()> + Send + 'static) {
        let tape = self.tape.clone();
        self.reader.worker.send(Box::new(move |voice| {
            if tape.spoiled.load(Ordering::Relaxed) {
                return Ok(());
            }
            job(voice, &tape).inspect_err(|_| tape.spoiled.store(true, Ordering::Relaxed))
        }));
    }
}

impl Drop for Reading<'_> {
    fn drop(&mut self) {
        self.tape.spoiled.fetch_or(!self.kept, Ordering::Relaxed);
    }
}

/// A factor of pace, semitones and decibels.
fn shape(emotion: Emotion) -> (f32, f32, f32) {
    match emotion {
        Emotion::Neutral => (1.0, 0.0, 0.0),
        Emotion::Happy => (1.05, 1.0, 1.0),
        Emotion::Sad => (0.9, -1.0, -3.0),
        Emotion::Angry => (1.06, -0.5, 3.0),
        Emotion::Afraid => (1.12, 1.5, -1.0),
        Emotion::Disgusted => (0.93, -1.0, 0.0),
        Emotion::Surprised => (1.04, 2.0, 1.5),
    }
}
