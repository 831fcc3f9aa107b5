//! `eval`: which settings to compare, and where the scores go.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::args::Trials;
use super::{App, models};
use crate::eval::{self, Score, Variant};
use crate::ui::inert;

/// Nothing is seen or planned, and the scripted campaigns leave nothing behind.
const UNSEEN: [&str; 4] = [
    "director.enabled=false",
    "picture.model=off",
    "sound.ambience=false",
    "planner.resume=false",
];
const UNHEARD: [&str; 2] = ["voice.model=off", "hearing.model=off"];

pub fn run(app: &App, trials: &Trials) -> Result<()> {
    let mut variants = vec![Variant::of(&[""; 0])];
    variants.extend((!trials.against.is_empty()).then(|| Variant::of(&trials.against)));
    variants.extend(Variant::ablations().filter(|_| trials.guardrails));
    variants.extend(Variant::sweep().filter(|_| trials.sweep));
    let under = |variant: &Variant| {
        let mut app = app.clone();
        app.layers.overrides.extend(
            variant
                .overrides
                .iter()
                .cloned()
                .chain(UNSEEN.map(String::from))
                .chain(
                    UNHEARD
                        .map(String::from)
                        .into_iter()
                        .filter(|_| !trials.speech),
                ),
        );
        app
    };
    // Mistakes show now, and not after the baseline has been played.
    variants
        .iter()
        .try_for_each(|variant| under(variant).layers.settings().map(drop))?;
    if let Some(path) = &trials.output {
        ensure!(!path.exists(), "{} already exists", path.display());
    }

    let scripts = eval::scripts(&app.home, trials.turns.into())?;
    let watch =
        |label: &str, genre: &str| eprintln!("{}", inert(&format!("Playing {genre}, {label}")));
    let planner = app.layers.settings()?.planner.model;
    let report =
        |scores: &[Score]| json!({"planner": planner, "seed": trials.seed, "scores": scores});
    // A run can take hours, so one that is stopped leaves the rows that it finished.
    let keep = |scores: &[Score]| {
        trials.output.iter().try_for_each(|path| {
            std::fs::write(path, format!("{:#}\n", report(scores)))
                .with_context(|| format!("can't write {}", path.display()))
        })
    };
    keep(&[])?;
    let setup = |variant: &Variant| models::gather(&under(variant));
    let scores = eval::run(&scripts, &variants, trials.seed, setup, watch, keep)?;
    let text = if trials.json {
        format!("{}\n", report(&scores))
    } else {
        eval::table(&scores)
    };
    Ok(write!(io::stdout(), "{}", inert(&text))?)
}
