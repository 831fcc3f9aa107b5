//! `bench`: which campaign to replay, and how its figures are printed.

use std::io::{self, Write};

use anyhow::{Context, Result};
use serde_json::Value;

use super::args::Replay;
use super::{App, models};
use crate::bench::{self, Recorded};

const CAMPAIGN: &str = include_str!("../bench/campaign.json");
/// A recorded turn is guided, and the campaign leaves nothing behind.
const SETTINGS: [&str; 3] = [
    "hearing.model=off",
    "protocol.mode=guided",
    "planner.resume=false",
];

pub fn run(app: &App, replay: &Replay) -> Result<()> {
    let recorded: Recorded = match &replay.campaign {
        Some(file) => crate::config::read_text(file)
            .and_then(|text| Ok(serde_json::from_str(&text)?))
            .with_context(|| format!("can't replay {}", file.display()))?,
        None => serde_json::from_str(CAMPAIGN)?,
    };
    let (mut app, turns) = (
        app.clone(),
        replay.turns.map_or(recorded.turns.len(), usize::from),
    );
    app.layers.overrides.extend(SETTINGS.map(String::from));
    let watch = |turn| eprintln!("Turn {turn} of {turns}");
    let report = bench::run(&recorded, turns, replay.hurry, models::gather(&app)?, watch)?;
    let mut out = io::stdout();
    if replay.json {
        return Ok(writeln!(out, "{}", Value::Object(report))?);
    }
    let mut figures = report
        .iter()
        .filter_map(|(name, figure)| Some((name, figure.as_f64()?)));
    Ok(figures.try_for_each(|(name, figure)| writeln!(out, "{name:<22}{figure:>9.3}"))?)
}
