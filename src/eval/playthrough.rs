//! One scripted campaign, through the same engine as play.

use std::sync::mpsc::{Receiver, channel};

use anyhow::{Context, Result, bail};

use super::Script;
use super::listener::word_errors;
use crate::campaign::Saves;
use crate::engine::{Command, Engine, Event, Report, Setup, Stage};
use crate::infer::hearing::Transcriber;
use crate::media::Speaker;
use crate::story::guards::Guard;
use crate::story::{Change, Edit, Manner, Step, StepId, Story};

#[derive(Clone)]
pub struct Playthrough {
    pub story: Story,
    pub asked: Vec<Asked>,
    /// Each turn's word errors and words, if it was listened to.
    pub heard: Vec<(usize, usize)>,
}

/// What came of asking for a planted fact.
#[derive(Clone, Copy)]
pub struct Asked {
    pub in_context: bool,
    pub used: bool,
}

/// A player's place at the engine.
pub struct Seat {
    engine: Engine,
    events: Receiver<Event>,
    transcriber: Option<Transcriber>,
}

impl Playthrough {
    pub fn needed(&self, guard: Guard) -> bool {
        self.story
            .turns()
            .flat_map(|turn| &turn.trace.redraws)
            .any(|redraw| redraw.guard == guard)
    }
}

impl Seat {
    pub fn take(mut setup: Setup) -> Result<Self> {
        let (sender, events) = channel();
        Ok(Self {
            transcriber: setup
                .hearing
                .take()
                .map(|folder| Transcriber::load(&folder?))
                .transpose()?,
            engine: Engine::start(setup, Speaker::default(), move |event| {
                _ = sender.send(event)
            }),
            events,
        })
    }

    pub fn play(&self, script: &Script, seed: u64) -> Result<Playthrough> {
        let folder = tempfile::tempdir()?;
        let mut campaign = Saves(folder.path().to_owned()).create(
            &"eval".parse()?,
            &script.premise,
            Vec::new(),
            seed,
        )?;
        let mut story = campaign.story()?;
        story.push(Step::Edit(Edit {
            id: StepId::FIRST,
            changes: script.facts.iter().cloned().map(Change::Fact).collect(),
        }));
        campaign.commit(&story, None)?;
        let (campaign, mut asked) = (campaign.share(), Vec::new());
        self.engine.open(campaign.clone());
        self.answer()?;
        for turn in &script.turns {
            let command = Command::parse(&turn.line, Manner::Do)
                .with_context(|| format!("prompts/eval.toml has {:?}", turn.line))?;
            self.engine
                .send(command.context("prompts/eval.toml has a blank line")?);
            let narration = self.answer()?.to_lowercase();
            if let Some(answer) = turn.answer.as_ref().map(|answer| answer.to_lowercase()) {
                let fact = script
                    .facts
                    .iter()
                    .find(|fact| fact.to_lowercase().contains(&answer));
                let fact =
                    fact.with_context(|| format!("no fact in prompts/eval.toml holds {answer:?}"))?;
                self.engine.send(Command::Show(Report::Context));
                asked.push(Asked {
                    in_context: self.answer()?.contains(fact),
                    used: narration.contains(&answer),
                });
            }
        }
        let story = campaign.lock().story()?;
        let heard = self
            .transcriber
            .as_ref()
            .map(|transcriber| word_errors(transcriber, &campaign.lock(), &story))
            .transpose()?;
        Ok(Playthrough {
            story,
            asked,
            heard: heard.unwrap_or_default(),
        })
    }

    /// The last command's narration or report. It waits for the planner to read ahead, as a listening player would.
    fn answer(&self) -> Result<String> {
        let (mut text, mut is_over) = (String::new(), false);
        loop {
            match self.events.recv()? {
                Event::Text(piece) => text += &piece,
                Event::Report(sheet) => text = sheet.text(),
                Event::Failed(cause) | Event::Fatal(cause) => bail!(cause),
                Event::Idle => is_over = true,
                Event::Busy(Stage::Ready) if is_over => return Ok(text),
                _ => {}
            }
        }
    }
}
