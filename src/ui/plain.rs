//! `--plain`: text that only ever grows, with no colour or redrawing.

use std::io::{self, Write};

use super::inert;
use super::lines::Printer;
use crate::engine::{Event, Sheet, Stage};
use crate::story::{StepId, Story};

/// A word, since a screen reader would say "greater than".
const PROMPT: &str = "You: ";

pub struct Plain<W> {
    out: W,
    /// A person is typing: they get a prompt and word of long waits, and needn't see their action again.
    interactive: bool,
    /// Notices that came in the middle of a paragraph. `None` between turns.
    held: Option<Vec<String>>,
    prompting: bool,
    /// The turn whose narration was printed last.
    shown: Option<StepId>,
}

impl<W: Write> Plain<W> {
    pub fn new(out: W, interactive: bool) -> Self {
        Self {
            out,
            interactive,
            held: None,
            prompting: false,
            shown: None,
        }
    }

    fn say(&mut self, text: &str) -> io::Result<()> {
        match &mut self.held {
            Some(held) => held.push(text.to_owned()),
            None if self.prompting => write!(self.out, "\n{}\n\n{PROMPT}", inert(text))?,
            None => writeln!(self.out, "{}\n", inert(text))?,
        }
        Ok(())
    }

    fn end_paragraph(&mut self) -> io::Result<()> {
        let Some(held) = self.held.take() else {
            return Ok(());
        };
        writeln!(self.out, "\n")?;
        held.iter().try_for_each(|text| self.say(text))
    }
}

impl<W: Write + Send + 'static> Printer for Plain<W> {
    fn print(&mut self, event: &Event) -> io::Result<()> {
        // Only background work speaks while the player is typing; anything else follows their Enter.
        self.prompting &= matches!(
            event,
            Event::Notice(_)
                | Event::Directed(_)
                | Event::Picture(_)
                | Event::Portrait
                | Event::Painting(_)
                | Event::Busy(_)
                | Event::Backstage(_)
        );
        match event {
            Event::Opened(story) | Event::Moved(story) => {
                // An edit of the record leaves the narration as it was, and it isn't read out again.
                if let Some(last) = story
                    .last_turn()
                    .filter(|last| self.shown.replace(last.id) != Some(last.id))
                {
                    self.say(&format!(
                        "Turn {}.\n\n{}",
                        story.turns().count(),
                        last.narration()
                    ))?;
                } else if matches!(event, Event::Moved(_)) {
                    self.say("The record has changed.")?;
                }
            }
            Event::Takes { this, of: of @ 2.. } => {
                self.say(&format!("This is take {this} of {of}."))?
            }
            Event::Busy(Stage::Loading) if self.interactive => self.say(
                "Loading the narrator. The first turn takes longest. Type /help for commands.",
            )?,
            Event::Busy(stage) if self.interactive && stage.is_the_directors() => {
                self.say(&stage.to_string())?
            }
            Event::Began {
                number,
                action,
                roll,
                ..
            } => {
                if *number > 1 && !self.interactive {
                    self.say(&format!("{PROMPT}{action}"))?;
                }
                roll.iter()
                    .try_for_each(|roll| self.say(&roll.to_string()))?;
            }
            Event::Text(text) => {
                self.held.get_or_insert_default();
                write!(self.out, "{}", inert(text))?;
            }
            Event::Told(story) => {
                self.shown = story.head();
                self.end_paragraph()?;
                let news = story
                    .last_turn()
                    .map(|turn| story.record().news(&turn.changes))
                    .unwrap_or_default();
                if !news.is_empty() {
                    self.say(&format!("Changes: {}", news.join("; ")))?;
                }
            }
            Event::Done(answer) => self.say(answer)?,
            Event::Report(sheet) => self.say(&format!("{}:\n{}", sheet.title, sheet.text()))?,
            Event::Notice(message) => self.say(&format!("Note: {message}"))?,
            Event::Refused(message) | Event::Failed(message) => {
                self.say(&format!("Error: {message}"))?
            }
            Event::Idle => {
                self.end_paragraph()?;
                self.prompting = self.interactive;
                write!(self.out, "{}", if self.interactive { PROMPT } else { "" })?;
            }
            Event::Takes { .. }
            | Event::Backstage(_)
            | Event::Busy(_)
            | Event::Directed(_)
            | Event::Draft(_)
            | Event::Painting(_)
            | Event::Picture(_)
            | Event::Portrait
            | Event::Cancelled
            | Event::Fatal(_) => {}
        }
        self.out.flush()
    }
}

/// `show`: the story so far, then its record.
pub fn write_story(out: &mut impl Write, story: &Story) -> io::Result<()> {
    for turn in story.turns() {
        writeln!(
            out,
            "{PROMPT}{}\n\n{}\n",
            inert(&turn.action.to_string()),
            inert(turn.narration())
        )?;
    }
    let record = story.record();
    let sheets = [
        Sheet::record(record),
        Sheet::world(record),
        Sheet::facts(record),
    ];
    sheets
        .iter()
        .try_for_each(|sheet| writeln!(out, "{}:\n{}\n", sheet.title, inert(&sheet.text())))
}
