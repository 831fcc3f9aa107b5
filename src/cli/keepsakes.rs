//! `export`, and `tell`, which makes a whole story to export.

use std::io::{self, Write};
use std::sync::mpsc::channel;

use anyhow::{Result, bail, ensure};

use super::args::Outputs;
use super::{App, models};
use crate::campaign::{Campaign, Name, Shared};
use crate::engine::{Command, Crew, Engine, Event, Pace, Setup, finish_media};
use crate::export::{Book, Format, Keepsake};
use crate::media::{Library, Mixdown, Speaker};
use crate::story::{Change, Length, prose};
use crate::ui::inert;

/// An audiobook or a film first gets the speech and pictures that it lacks. A book takes what there is.
pub fn export(app: &App, name: &Name, outputs: &Outputs) -> Result<()> {
    let (keepsakes, campaign) = (outputs.keepsakes()?, app.saves().read(name)?.share());
    let wants =
        |wanted: fn(Format) -> bool| keepsakes.iter().any(|keepsake| wanted(keepsake.format));
    let mut crew = models::crew(app, false)?;
    crew.voice.take_if(|_| !wants(Format::needs_speech));
    crew.painter
        .take_if(|_| !wants(|format| format == Format::Film));
    write(app, name, &campaign, crew, &keepsakes)
}

pub fn tell(
    app: &App,
    premise: &str,
    turns: usize,
    seed: Option<u64>,
    outputs: &Outputs,
) -> Result<()> {
    let (premise, keepsakes, mut app) = (prose::typed(premise)?, outputs.keepsakes()?, app.clone());
    ensure!(
        !premise.is_empty(),
        "the premise is blank; say who you are and what has gone wrong"
    );
    app.layers.overrides.extend(
        [
            "director.enabled=true",
            "hearing.model=off",
            "planner.resume=false",
        ]
        .map(String::from),
    );
    let mut setup = models::gather(&app)?;
    // Speech and pictures wait for the second draft.
    let crew = Crew {
        settings: setup.settings.clone(),
        home: app.home.clone(),
        voice: setup.voice.take(),
        painter: setup.painter.take(),
    };
    let (name, campaign) = campaign_for(&app, keepsakes[0].stem(), &premise, turns, seed)?;
    progress(&format!(
        "Telling \"{name}\". If this is stopped, the same command goes on from there."
    ));
    let campaign = campaign.share();
    play_through(
        &campaign,
        Setup {
            pace: Pace::Ahead,
            ..setup
        },
        turns,
    )?;
    write(&app, &name, &campaign, crew, &keepsakes)
}

/// The one that the same command began before, or else a new one.
fn campaign_for(
    app: &App,
    wanted: &str,
    premise: &str,
    turns: usize,
    seed: Option<u64>,
) -> Result<(Name, Campaign)> {
    let (saves, length) = (app.saves(), Length(Some(turns)));
    let is_same = |name: &Name| {
        let same = |campaign: Campaign| {
            let story = campaign.story()?;
            let (is_told, course) = (
                campaign.plan(&story.first_steps(story.steps().len().min(1)))?
                    != Default::default(),
                story.record().course(),
            );
            let is_untouched = course.sequels.is_empty() && course.last_turn == length.0;
            anyhow::Ok(
                (is_told || story.last_turn().is_none())
                    && is_untouched
                    && story.premise == premise
                    && seed.is_none_or(|seed| seed == story.seed),
            )
        };
        let is_named = name.to_string().strip_prefix(wanted).is_some_and(|rest| {
            rest.is_empty()
                || rest
                    .strip_prefix(' ')
                    .is_some_and(|number| number.parse::<u32>().is_ok())
        });
        is_named && saves.read(name).and_then(same).unwrap_or(false)
    };
    if let Some(name) = saves.names()?.into_iter().find(is_same) {
        return Ok((name.clone(), saves.play(&name)?));
    }
    let (name, seed) = (
        saves.unused(wanted)?,
        seed.unwrap_or(app.layers.settings()?.sampler.seed()),
    );
    Ok((
        name.clone(),
        saves.create(&name, premise, Change::first(None, length), seed)?,
    ))
}

fn play_through(campaign: &Shared, setup: Setup, turns: usize) -> Result<()> {
    let (sender, events) = channel();
    let engine = Engine::start(setup, Speaker::default(), move |event| {
        _ = sender.send(event)
    });
    engine.open(campaign.clone());
    let (mut has_ended, mut is_redrafted) = (false, false);
    for event in events {
        match event {
            Event::Busy(stage) if stage.is_the_directors() => progress(&stage.to_string()),
            Event::Began { number, .. } => progress(&format!("Turn {number} of {turns}…")),
            Event::Opened(story) | Event::Told(story) => has_ended = story.turns_left() == Some(0),
            Event::Notice(message) => progress(&format!("Note: {message}")),
            Event::Refused(cause) | Event::Failed(cause) | Event::Fatal(cause) => bail!(cause),
            Event::Idle if is_redrafted => break,
            Event::Idle => {
                is_redrafted = has_ended;
                engine.send(if has_ended {
                    Command::SecondDraft
                } else {
                    Command::Auto
                });
            }
            _ => {}
        }
    }
    Ok(())
}

fn write(
    app: &App,
    name: &Name,
    campaign: &Shared,
    crew: Crew,
    keepsakes: &[Keepsake],
) -> Result<()> {
    let (story, settings) = (campaign.lock().story()?, crew.settings.clone());
    let (total, plan) = (story.turns().count(), campaign.lock().plan(&story)?);
    finish_media(
        campaign,
        &story,
        crew,
        |message| progress(&format!("Note: {message}")),
        |turn| progress(&format!("Voice and picture, turn {turn} of {total}…")),
    )?;
    // A player has named their own campaign, and the director's title may give away what is to come.
    let title = if plan.is_polished && !plan.bible.title.is_empty() {
        plan.bible.title
    } else {
        name.to_string()
    };
    let book = Book::new(&title, campaign, &story)?;
    for keepsake in keepsakes {
        let bar = if app.plain {
            indicatif::ProgressBar::hidden()
        } else {
            indicatif::ProgressBar::new(total as u64)
        };
        let note = |trouble: anyhow::Error| progress(&format!("Note: {trouble:#}"));
        let mixdown = || {
            Mixdown::new(
                Library::for_settings(&settings, &app.home)
                    .map_err(note)
                    .unwrap_or_default(),
                settings.sound.volume,
                note,
            )
        };
        let files = keepsake.write(&book, mixdown, &mut |turn| bar.set_position(turn as u64));
        bar.finish_and_clear();
        let others = match files?.len() - 1 {
            0 => String::new(),
            count => format!(", and {count} more beside it"),
        };
        writeln!(
            io::stdout(),
            "Wrote {}{others}",
            inert(&keepsake.path().display().to_string())
        )?;
    }
    Ok(())
}

fn progress(line: &str) {
    eprintln!("{}", inert(line));
}

impl Outputs {
    fn keepsakes(&self) -> Result<Vec<Keepsake>> {
        self.files
            .iter()
            .map(|file| Keepsake::new(file, self.force))
            .collect()
    }
}
