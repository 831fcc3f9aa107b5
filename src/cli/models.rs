//! `models`, and finding or fetching the models that a command needs.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{App, ask, downloads, first_run};
use crate::config::{OFF, Settings, write_settings};
use crate::engine::{Crew, Pace, Setup};
use crate::infer::models::{Model, PullError, Role, Shelf, Source};
use crate::media::Screen;
use crate::ui::inert;

/// Above this, even `models pull` asks first.
const LARGE_MEGABYTES: u64 = 1000;

pub fn list(app: &App) -> Result<()> {
    let (shelf, mut out) = (app.shelf()?, io::stdout());
    for model in &shelf.catalog.models {
        writeln!(
            out,
            "{} {}",
            if shelf.path(model).is_some() {
                "*"
            } else {
                " "
            },
            downloads::row(model)
        )?;
    }
    Ok(writeln!(
        out,
        "\n* is on this machine. Get another with: talewright models pull ID"
    )?)
}

pub fn pull(app: &App, ids: &[String]) -> Result<()> {
    let shelf = app.shelf()?;
    let models: Vec<&Model> = if ids.is_empty() {
        wanted(&app.layers.settings()?)
            .iter()
            .filter_map(|(_, setting)| shelf.catalog.get(setting).ok())
            .collect()
    } else {
        ids.iter()
            .map(|id| shelf.catalog.get(id))
            .collect::<Result<_>>()?
    };
    let missing: Vec<_> = models
        .iter()
        .copied()
        .filter(|model| shelf.path(model).is_none())
        .collect();
    if !app.yes && downloads::total(&missing) > LARGE_MEGABYTES {
        ensure!(
            ask::can(),
            "that is a download of {}; pass --yes to go ahead",
            downloads::size(downloads::total(&missing))
        );
        ensure!(downloads::confirm(&missing)?, "nothing was downloaded");
    }
    let mut failures = Vec::new();
    for model in models {
        match downloads::pull(app.plain, &shelf, model) {
            Ok(path) => writeln!(io::stdout(), "{}: {}", model.id, path.display())?,
            Err(trouble) => {
                failures.push(with_offer(&trouble, &alternatives(&shelf, model, &trouble)))
            }
        }
    }
    ensure!(failures.is_empty(), failures.join("\n"));
    Ok(())
}

/// The models for play. Only the planner is a must.
///
/// The network is touched only with `--yes`, or after a yes at the terminal. That question comes
/// only when the planner is missing, or with a server when all else is, so a player who goes without a voice isn't asked every time.
pub fn gather(app: &App) -> Result<Setup> {
    let shelf = app.shelf()?;
    first_run::choose_profile(app, &shelf)?;
    let settings = app.layers.settings()?;
    let planner = (settings.planner.url == OFF)
        .then(|| shelf.locate(Role::Planner, &settings.planner.model))
        .transpose()?;
    let download = match planner {
        Some(Source::ToPull(_)) => may_download(app, &shelf, &wanted(&settings))?,
        None if !wanted(&settings).iter().any(|(role, setting)| {
            matches!(shelf.locate(*role, setting), Ok(Source::Ready(_)))
        }) =>
        {
            may_download(app, &shelf, &wanted(&settings))?
        }
        _ => app.yes,
    };
    let planner = match planner {
        Some(Source::Ready(path)) => Some(path),
        Some(Source::ToPull(model)) => Some(fetch_planner(app, &shelf, model, download)?),
        None => None,
    };
    // The player may just have chosen another planner.
    let Crew {
        settings,
        home,
        voice,
        painter,
    } = crew(app, download)?;
    let memory = (settings.memory.model != OFF)
        .then(|| fetch(app, &shelf, Role::Memory, &settings.memory.model, download));
    let hearing = (settings.hearing.model != OFF).then(|| {
        fetch(
            app,
            &shelf,
            Role::Hearing,
            &settings.hearing.model,
            download,
        )
    });
    Ok(Setup {
        memory,
        hearing,
        recorded: Vec::new(),
        settings,
        layers: app.layers.clone(),
        home,
        planner,
        pace: if ask::can() {
            Pace::Idle
        } else {
            Pace::Lockstep
        },
        voice,
        painter,
    })
}

/// The voice and the painter.
pub fn crew(app: &App, download: bool) -> Result<Crew> {
    let (shelf, settings) = (app.shelf()?, app.layers.settings()?);
    Ok(Crew {
        voice: (settings.voice.model != OFF)
            .then(|| fetch(app, &shelf, Role::Voice, &settings.voice.model, download)),
        painter: (settings.picture.model != OFF)
            .then(|| fetch_painter(app, &shelf, &settings, download)),
        home: app.home.clone(),
        settings,
    })
}

/// The one model that a command needs.
pub fn alone(app: &App, role: Role, setting: &str) -> Result<PathBuf> {
    ensure!(setting != OFF, "{role}.model is off");
    let shelf = app.shelf()?;
    fetch(
        app,
        &shelf,
        role,
        setting,
        may_download(app, &shelf, &[(role, setting)])?,
    )
}

/// The painter for `paint`.
pub fn painter(app: &App, settings: &Settings) -> Result<(PathBuf, Screen)> {
    ensure!(settings.picture.model != OFF, "picture.model is off");
    let (shelf, mut wanted) = (app.shelf()?, wanted(settings));
    wanted.retain(|(role, _)| {
        *role == Role::Painter || *role == Role::Classifier && settings.picture.screen
    });
    fetch_painter(app, &shelf, settings, may_download(app, &shelf, &wanted)?)
}

/// The classifier is wanted even with the check off, for pictures of minors.
pub fn wanted(settings: &Settings) -> Vec<(Role, &str)> {
    let picture = &settings.picture;
    let classifier = if picture.model == OFF {
        OFF
    } else {
        &picture.screen_model
    };
    let all = [
        (
            Role::Planner,
            if settings.planner.url == OFF {
                &*settings.planner.model
            } else {
                OFF
            },
        ),
        (Role::Voice, &settings.voice.model),
        (Role::Painter, &picture.model),
        (Role::Classifier, classifier),
        (Role::Memory, &settings.memory.model),
        (Role::Hearing, &settings.hearing.model),
    ];
    all.into_iter()
        .filter(|(_, setting)| *setting != OFF)
        .collect()
}

fn may_download(app: &App, shelf: &Shelf, wanted: &[(Role, &str)]) -> Result<bool> {
    let to_pull = |(role, setting): &(Role, &str)| match shelf.locate(*role, setting) {
        Ok(Source::ToPull(model)) => Some(model),
        _ => None,
    };
    let missing: Vec<_> = wanted.iter().filter_map(to_pull).collect();
    Ok(app.yes || !missing.is_empty() && ask::can() && downloads::confirm(&missing)?)
}

fn fetch(app: &App, shelf: &Shelf, role: Role, setting: &str, download: bool) -> Result<PathBuf> {
    match shelf.locate(role, setting)? {
        Source::Ready(path) => Ok(path),
        Source::ToPull(model) if download => downloads::pull(app.plain, shelf, model),
        Source::ToPull(model) => Err(not_downloaded(model)),
    }
}

fn not_downloaded(model: &Model) -> anyhow::Error {
    let Model {
        id,
        role,
        megabytes,
        ..
    } = model;
    anyhow!(
        "the {role} {id} ({}) isn't downloaded; `talewright models pull {id}` gets it",
        downloads::size(*megabytes)
    )
}

fn fetch_painter(
    app: &App,
    shelf: &Shelf,
    settings: &Settings,
    download: bool,
) -> Result<(PathBuf, Screen)> {
    let picture = &settings.picture;
    let folder = fetch(app, shelf, Role::Painter, &picture.model, download)?;
    let classifier = fetch(
        app,
        shelf,
        Role::Classifier,
        &picture.screen_model,
        download,
    );
    Ok((
        folder,
        Screen {
            every_picture: picture.screen,
            classifier,
        },
    ))
}

/// If the planner can't be had, the player may take another, and the settings file keeps that choice.
fn fetch_planner(app: &App, shelf: &Shelf, model: &Model, download: bool) -> Result<PathBuf> {
    if !download {
        bail!(
            "{}. `talewright models list` shows the others",
            not_downloaded(model)
        );
    }
    let trouble = match downloads::pull(app.plain, shelf, model) {
        Ok(path) => return Ok(path),
        Err(trouble) => trouble,
    };
    let others = alternatives(shelf, model, &trouble);
    ensure!(
        ask::can() && !others.is_empty(),
        with_offer(&trouble, &others)
    );
    eprintln!(
        "\n{}\nThese planners are available, the best first:",
        inert(&format!("{trouble:#}"))
    );
    let options: Vec<_> = others
        .iter()
        .map(|other| downloads::row(other))
        .chain(["None of them".to_owned()])
        .collect();
    let other = others
        .get(ask::pick("Which one?", &options, 0)?)
        .context("there is no story without a planner")?;
    let path = downloads::pull(app.plain, shelf, other)?;
    write_settings(
        &app.layers.file,
        &[("planner.model", other.id.as_str().into())],
    )?;
    eprintln!(
        "{} now has planner.model = \"{}\".",
        app.layers.file.display(),
        other.id
    );
    Ok(path)
}

/// The planners that can stand in for one that the hub won't or can't give.
fn alternatives<'a>(shelf: &'a Shelf, model: &Model, trouble: &anyhow::Error) -> Vec<&'a Model> {
    let ask_hub = matches!(
        trouble.downcast_ref(),
        Some(PullError::Refused { .. } | PullError::Incompatible { .. })
    );
    let others = shelf
        .catalog
        .of_role(model.role)
        .filter(|other| other.id != model.id);
    others
        .filter(|other| {
            shelf.path(other).is_some() || ask_hub && other.fallback && shelf.hub.serves(other)
        })
        .collect()
}

fn with_offer(trouble: &anyhow::Error, others: &[&Model]) -> String {
    let ids: Vec<_> = others.iter().map(|other| other.id.as_str()).collect();
    match ids[..] {
        [] => format!("{trouble:#}"),
        _ => format!(
            "{trouble:#}. Available instead: {}; choose one with --set planner.model=ID",
            ids.join(", ")
        ),
    }
}
