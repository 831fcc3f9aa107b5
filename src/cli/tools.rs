//! `say`, `hear` and `paint`: the voice, the ear and the painter by themselves.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{App, models};
use crate::campaign::Name;
use crate::infer::diffusion::Noise;
use crate::infer::models::Role;
use crate::infer::speech::Voice;
use crate::media::{Easel, Recording, hear_file, hints};

pub fn say(app: &App, text: &str, output: &Path, voice: Option<String>) -> Result<()> {
    check_output(output, "wav")?;
    let settings = app.layers.settings()?;
    let voice = Voice::load(
        &models::alone(app, Role::Voice, &settings.voice.model)?,
        voice.as_ref().unwrap_or(&settings.voice.narrator),
    )?;
    let recording = Recording(voice.speak(text, settings.voice.speed)?);
    ensure!(!recording.0.is_empty(), "the text has no words to say");
    write(output, &recording.to_wav()?)
}

/// Silence prints nothing, not even an empty line.
pub fn hear(app: &App, file: &Path, campaign: Option<&Name>) -> Result<()> {
    let story = campaign
        .map(|name| app.saves().read(name)?.story())
        .transpose()?;
    let (settings, hints) = (
        app.layers.settings()?,
        story.map(|story| hints(story.record())).unwrap_or_default(),
    );
    let text = hear_file(
        || models::alone(app, Role::Hearing, &settings.hearing.model),
        file,
        &hints,
    )?;
    Ok(text
        .lines()
        .try_for_each(|line| writeln!(std::io::stdout(), "{line}"))?)
}

pub fn paint(
    app: &App,
    prompt: &str,
    output: &Path,
    seed: Option<u64>,
    noise: Option<PathBuf>,
) -> Result<()> {
    check_output(output, "png")?;
    ensure!(!prompt.trim().is_empty(), "the prompt is blank");
    let (settings, noise) = (
        app.layers.settings()?,
        noise.map(|file| Noise::from_file(&file)).transpose()?,
    );
    let (folder, screen) = models::painter(app, &settings)?;
    let mut easel = Easel::load(&folder, screen)?;
    let png = match noise {
        Some(noise) => easel.paint_from(prompt, noise)?,
        None => easel.paint(prompt, seed.unwrap_or_else(|| settings.sampler.seed()), &[])?,
    };
    easel
        .take_notices()
        .iter()
        .for_each(|notice| eprintln!("Note: {notice}"));
    write(output, &png)
}

/// Refuses before a model is loaded, rather than after the work.
fn check_output(output: &Path, format: &str) -> Result<()> {
    let named_otherwise = output
        .extension()
        .is_some_and(|extension| !extension.eq_ignore_ascii_case(format));
    ensure!(
        !named_otherwise,
        "only .{format} files are written, not {}",
        output.display()
    );
    let folder = output
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    ensure!(
        folder.is_none_or(Path::is_dir),
        "can't write {}: its folder doesn't exist",
        output.display()
    );
    Ok(())
}

fn write(output: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(output, bytes).with_context(|| format!("can't write {}", output.display()))
}
