//! SillyTavern's sampler presets. Only the numbers named here are read: a preset may hold a password.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::fields::{first, flag, number};
use super::{Report, container};
use crate::config::{Allowed, Key};

/// Each setting, with its names in text-completion and chat presets.
const SAMPLERS: [(&str, &[&str]); 14] = [
    ("sampler.temperature", &["temp", "temperature"]),
    ("sampler.top_k", &["top_k"]),
    ("sampler.top_p", &["top_p"]),
    ("sampler.min_p", &["min_p"]),
    ("sampler.repeat_penalty", &["rep_pen", "repetition_penalty"]),
    ("sampler.penalty_last_n", &["rep_pen_range"]),
    (
        "sampler.frequency_penalty",
        &["freq_pen", "frequency_penalty"],
    ),
    (
        "sampler.presence_penalty",
        &["presence_pen", "presence_penalty"],
    ),
    ("sampler.dry_multiplier", &["dry_multiplier"]),
    ("sampler.dry_base", &["dry_base"]),
    ("sampler.dry_allowed_length", &["dry_allowed_length"]),
    ("sampler.dry_last_n", &["dry_penalty_last_n"]),
    ("sampler.xtc_probability", &["xtc_probability"]),
    ("sampler.xtc_threshold", &["xtc_threshold"]),
];

/// Samplers that Talewright lacks, each with the value that turns it off.
const LACKING: [(&str, f64); 8] = [
    ("typical_p", 1.0),
    ("tfs", 1.0),
    ("top_a", 0.0),
    ("mirostat_mode", 0.0),
    ("smoothing_factor", 0.0),
    ("nsigma", 0.0),
    ("no_repeat_ngram_size", 0.0),
    ("dynatemp", 0.0),
];

pub fn is_preset(json: &Value) -> bool {
    SAMPLERS
        .iter()
        .any(|(_, names)| number(first(json, names)).is_some())
}

/// The settings that a preset gives.
pub fn read_preset(file: &Path) -> Result<(Vec<(&'static str, toml::Value)>, Report)> {
    let json = container::read(file)
        .and_then(|bytes| container::json(&bytes))
        .and_then(|json| {
            ensure!(is_preset(&json), "it is no SillyTavern sampler preset");
            Ok(json)
        });
    let (json, mut report) = (
        json.with_context(|| format!("can't import {}", file.display()))?,
        Report::default(),
    );
    let mut settings = Vec::new();
    for (name, theirs) in SAMPLERS {
        let (given, Some(key)) = (first(&json, theirs), Key::named(name)) else {
            continue;
        };
        match number(given)
            .map(|number| setting(key, number))
            .filter(|value| key.allowed.admits(value))
        {
            Some(value) => {
                report.used.push(format!("{name} = {value}"));
                settings.push((name, value));
            }
            None if given.is_null() => {}
            None => {
                _ = report.skip::<()>(&format!(
                    "{}, since {name} takes {}",
                    theirs[0], key.allowed
                ))
            }
        }
    }
    for (name, off) in LACKING {
        if number(&json[name])
            .or(flag(&json[name]).map(f64::from))
            .is_some_and(|value| value != off)
        {
            report.skip::<()>(name);
        }
    }
    ["banned_tokens", "grammar_string", "negative_prompt"]
        .into_iter()
        .for_each(|name| report.skip_if_filled(&json, name));
    ensure!(
        !settings.is_empty(),
        "nothing in {} can be used. {report}",
        file.display()
    );
    Ok((settings, report))
}

fn setting(key: &Key, number: f64) -> toml::Value {
    match key.allowed {
        // To SillyTavern, a range of 0 or -1 is the whole context.
        Allowed::Whole(_, most)
            if key.name.ends_with("last_n") && (number <= 0.0 || number > most as f64) =>
        {
            most.into()
        }
        Allowed::Whole(..) => (number.round() as i64).max(0).into(),
        _ => number.into(),
    }
}
