//! The system's ffmpeg. It runs in a scratch folder with constant arguments, so no text or path of the player's is ever one.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const MISSING: &str = "that format needs ffmpeg, which isn't on the PATH; install it, or write .wav, .html, .epub or .md";
const LOG: &str = "ffmpeg.log";

pub fn check() -> Result<()> {
    Command::new("ffmpeg")
        .arg("-version")
        .stdin(Stdio::null())
        .output()
        .map(drop)
        .context(MISSING)
}

/// `arguments` are words between spaces, and `feed` writes the input that they call `pipe:0`.
pub fn run(
    folder: &Path,
    arguments: &[&'static str],
    feed: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut command = Command::new("ffmpeg");
    command
        .current_dir(folder)
        .args(["-loglevel", "error"])
        .args(arguments.iter().flat_map(|words| words.split(' ')));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(File::create(folder.join(LOG))?)
        .spawn()
        .context(MISSING)?;
    let mut pipe = BufWriter::new(child.stdin.take().context("ffmpeg takes no input")?);
    let fed = feed(&mut pipe).and_then(|()| Ok(pipe.flush()?));
    drop(pipe);
    let has_succeeded = child.wait()?.success();
    let log = std::fs::read_to_string(folder.join(LOG)).unwrap_or_default();
    ensure!(
        has_succeeded,
        "ffmpeg failed: {}",
        log.lines().take(3).collect::<Vec<_>>().join("; ")
    );
    // As text, or a broken pipe would pass for that of standard output.
    fed.map_err(|trouble| anyhow::anyhow!("{trouble:#}"))
}
