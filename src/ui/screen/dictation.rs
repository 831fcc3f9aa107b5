//! Speaking an action. Terminals don't report a key's release, so one press starts and another stops.

use std::path::PathBuf;
use std::sync::mpsc::Sender;

use anyhow::Result;

use super::Message;
use crate::media::{Listening, Speaker, hints};
use crate::story::Record;

pub struct Dictation {
    /// Or why there is none.
    model: Result<PathBuf, String>,
    state: State,
    /// Counts recordings, so that one which was given up is ignored.
    number: u64,
    messages: Sender<Message>,
}

enum State {
    Closed,
    Open(#[expect(dead_code, reason = "dropping it closes the microphone")] Listening),
    Transcribing,
}

impl Dictation {
    pub fn new(model: Option<Result<PathBuf>>, messages: Sender<Message>) -> Self {
        let model = model.map_or(Err("hearing.model is off".to_owned()), |model| {
            model.map_err(|trouble| format!("{trouble:#}"))
        });
        Self {
            model,
            state: State::Closed,
            number: 0,
            messages,
        }
    }

    pub fn is_busy(&self) -> bool {
        !matches!(self.state, State::Closed)
    }

    pub fn toggle(&mut self, record: &Record, speaker: &Speaker) -> Result<(), String> {
        self.state = match self.state {
            State::Closed => {
                self.number += 1;
                let (number, messages) = (self.number, self.messages.clone());
                State::Open(Listening::start(
                    self.model.clone()?,
                    hints(record),
                    speaker,
                    move |heard| _ = messages.send(Message::Heard(number, heard)),
                ))
            }
            _ => State::Transcribing,
        };
        Ok(())
    }

    pub fn cancel(&mut self) {
        self.state = State::Closed;
    }

    /// Whether that recording's words are still wanted.
    pub fn finish(&mut self, number: u64) -> bool {
        let is_wanted = self.is_busy() && number == self.number;
        if is_wanted {
            self.cancel();
        }
        is_wanted
    }

    pub fn status(&self) -> &'static str {
        match self.state {
            State::Closed => "",
            State::Open(_) => "● Listening. Enter ends it",
            State::Transcribing => "Writing it down…",
        }
    }
}
