//! `doctor`: what this machine has, and the next step for whatever is wrong. It reaches nothing but `planner.url`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::first_run::Machine;
use super::{App, ask, downloads, models};
use crate::config::{Graphics, OFF, Settings};
use crate::infer::classifier::Classifier;
use crate::infer::diffusion::Painter;
use crate::infer::embedder::Embedder;
use crate::infer::hearing::Transcriber;
use crate::infer::models::{Role, Source};
use crate::infer::planner;
use crate::infer::speech::Voice;
use crate::media::{Library, Speaker};
use crate::narrator::Narrator;
use crate::ui::{inert, screen};

/// Fails only for what stops play: the settings, or the planner.
pub fn run(app: &App) -> Result<()> {
    let machine = Machine::here()
        .map(|machine| format!("{machine}; the {} profile suits it", machine.profile()));
    report("Machine", machine)?;
    report("Processor", processor())?;
    report(
        "Devices",
        planner::devices().map(|devices| {
            devices
                .into_iter()
                .map(|device| device.description)
                .collect::<Vec<_>>()
                .join(", ")
        }),
    )?;
    report("Saves", saves(app))?;
    report(
        "Sound",
        Speaker::open()
            .map(|_| "the default sound card opens".to_owned())
            .map_err(|trouble| {
                anyhow!("{trouble}; choose an output in your system's sound settings")
            }),
    )?;
    let settings = app.layers.settings()?;
    let file = &app.layers.file;
    report(
        "Settings",
        Ok(if file.exists() {
            file.display().to_string()
        } else {
            "the defaults; `talewright config init` writes a file".to_owned()
        }),
    )?;
    report(
        "Ambience",
        Library::open(&app.home).map(|library| format!("{} sounds", library.sounds().len())),
    )?;
    report("Graphics", graphics(settings.picture.protocol))?;
    let url = &settings.planner.url;
    let mut playable = url == OFF
        || report(
            "Planner",
            Narrator::connect(&settings, &app.home).map(|_| format!("{url} answers")),
        )?;
    for (role, setting) in models::wanted(&settings) {
        playable &= report(&format!("{role:?}"), model(app, &settings, role, setting))?
            || role != Role::Planner;
    }
    ensure!(playable, "there is no story without a planner");
    Ok(())
}

/// Prints one finding, and says whether it is good.
fn report(topic: &str, finding: Result<String>) -> Result<bool> {
    let (verdict, text) = finding.as_ref().map_or_else(
        |trouble| ("fix", format!("{trouble:#}")),
        |text| ("ok", text.clone()),
    );
    writeln!(io::stdout(), "{verdict:4}{topic:11}{}", inert(&text))?;
    Ok(finding.is_ok())
}

fn processor() -> Result<String> {
    let features = planner::processor_features()?;
    let vectored = features
        .iter()
        .any(|feature| ["AVX2", "NEON"].contains(&feature.as_str()));
    ensure!(
        vectored,
        "built without vector instructions, which is several times slower; unset SOURCE_DATE_EPOCH, run `cargo clean`, and build on this machine"
    );
    Ok(format!("built for {}", features.join(", ")))
}

fn saves(app: &App) -> Result<String> {
    let folder = app.home.saves();
    let writable = std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
    writable.with_context(|| {
        format!(
            "can't write to {}; pass --home, or fix its permissions",
            folder.display()
        )
    })?;
    Ok(folder.display().to_string())
}

fn graphics(setting: Graphics) -> Result<String> {
    if !ask::can() || !io::stdout().is_terminal() {
        return Ok("not asked, as this is not a terminal".to_owned());
    }
    Ok(match screen::graphics(setting) {
        Graphics::Halfblocks => "coloured half-blocks. Sharp pictures need kitty, sixel or iTerm2 graphics; if this terminal has them, set picture.protocol".to_owned(),
        protocol => format!("{protocol:?}").to_lowercase(),
    })
}

/// Loads the model, since a file that is there may still be damaged.
fn model(app: &App, settings: &Settings, role: Role, setting: &str) -> Result<String> {
    let path = match app.shelf()?.locate(role, setting)? {
        Source::Ready(path) => path,
        Source::ToPull(model) => bail!(
            "{setting} isn't downloaded ({}); run `talewright models pull {setting}`",
            downloads::size(model.megabytes)
        ),
    };
    let loaded = match role {
        Role::Planner => Narrator::load(&path, settings, &app.home).map(drop),
        Role::Voice => Voice::load(&path, &settings.voice.narrator).map(drop),
        Role::Painter => Painter::load(&path).map(drop),
        Role::Classifier => Classifier::load(&path).map(drop),
        Role::Memory => Embedder::load(&path).map(drop),
        Role::Hearing => Transcriber::load(&path).map(drop),
    };
    loaded.with_context(|| {
        format!(
            "{setting} doesn't load; mend what follows, or delete {} and pull it again",
            path.display()
        )
    })?;
    Ok(format!("{setting} loads"))
}
