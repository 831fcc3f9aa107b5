//! The client's place at the engine: a command in, and Markdown out.

use std::io;
use std::sync::mpsc::{Receiver, channel};

use anyhow::{Result, bail};

use crate::campaign::Shared;
use crate::engine::{Backstage, Command, Engine, Event, Pace, Setup};
use crate::export::markdown_text;
use crate::media::Speaker;
use crate::story::Story;

pub struct Seat {
    engine: Engine,
    events: Receiver<Event>,
    pub story: Story,
}

impl Seat {
    pub fn take(campaign: Shared, setup: Setup, notice: fn(&str)) -> Result<Self> {
        let ((sender, events), story) = (channel(), campaign.lock().story()?);
        let engine = Engine::start(
            Setup {
                pace: Pace::Idle,
                ..setup
            },
            Speaker::default(),
            move |event| match event {
                Event::Notice(message) => notice(&message),
                event => _ = sender.send(event),
            },
        );
        engine.open(campaign);
        let mut seat = Self {
            engine,
            events,
            story,
        };
        seat.follow(&mut |_| Ok(()))?;
        Ok(seat)
    }

    /// Returns once the media is made, and says whether there is a scene to show. If `say` fails, the command is given up.
    pub fn obey(
        &mut self,
        command: Command,
        say: &mut dyn FnMut(&str) -> io::Result<()>,
    ) -> Result<bool> {
        let is_about_media = matches!(command, Command::Redraw(_) | Command::Replay);
        self.engine.send(command);
        Ok(self.follow(say)? || is_about_media)
    }

    fn follow(&mut self, say: &mut dyn FnMut(&str) -> io::Result<()>) -> Result<bool> {
        let (before, mut is_over, mut failure) =
            (self.story.last_turn().map(|turn| turn.id), false, None);
        let paragraph = |text: &str| {
            text.lines()
                .map(markdown_text)
                .collect::<Vec<_>>()
                .join("  \n")
                + "\n\n"
        };
        loop {
            let text = match self.events.recv()? {
                Event::Began {
                    roll: Some(roll), ..
                } => format!("*{roll}*\n\n"),
                Event::Text(piece) => markdown_text(&piece),
                Event::Told(story) => {
                    self.story = story;
                    "\n\n".to_owned()
                }
                Event::Moved(story) => {
                    self.story = story;
                    let other = self
                        .story
                        .last_turn()
                        .filter(|turn| Some(turn.id) != before);
                    other
                        .map(|turn| paragraph(turn.narration()))
                        .unwrap_or_default()
                }
                Event::Done(answer) | Event::Refused(answer) => paragraph(&answer),
                Event::Report(sheet) => paragraph(&sheet.text()),
                Event::Fatal(cause) => bail!(cause),
                Event::Backstage(Backstage::Whole) if is_over => break,
                event => {
                    is_over |= event == Event::Idle;
                    if let Event::Failed(cause) = event {
                        failure = Some(cause);
                    }
                    continue;
                }
            };
            if !text.is_empty() && say(&text).is_err() {
                self.engine.cancel();
            }
        }
        failure.map_or(
            Ok(self.story.last_turn().map(|turn| turn.id) != before),
            |cause| bail!(cause),
        )
    }
}
