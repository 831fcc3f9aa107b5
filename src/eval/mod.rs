//! Plays scripted campaigns under several settings and scores them, so that tuning has evidence.

mod listener;
mod playthrough;
mod score;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::config::Home;
use crate::engine::Setup;
use crate::story::guards::Guard;
use playthrough::{Playthrough, Seat};
pub use score::{Score, median, table};

const SWEPT_BIASES: [i32; 5] = [0, 2, 4, 8, 16];

/// A campaign of `prompts/eval.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    genre: String,
    premise: String,
    /// Planted before the opening scene, where only recall can reach them.
    facts: Vec<String>,
    turns: Vec<Move>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Move {
    /// As it would be typed.
    line: String,
    /// A word of the planted fact that this move asks for.
    answer: Option<String>,
}

/// Settings to play under, over the player's own.
pub struct Variant {
    pub label: String,
    pub overrides: Vec<String>,
    /// The guard that this turns off, if that is all that it does.
    without: Option<Guard>,
}

/// The embedded campaigns or the player's own, each cut to `turns` with its opening scene.
pub fn scripts(home: &Home, turns: usize) -> Result<Vec<Script>> {
    #[derive(Deserialize)]
    struct File {
        campaign: Vec<Script>,
    }
    let text = home.text("prompts/eval.toml", include_str!("../../prompts/eval.toml"))?;
    let mut scripts = toml::from_str::<File>(&text)
        .context("prompts/eval.toml doesn't parse")?
        .campaign;
    scripts
        .iter_mut()
        .for_each(|script| script.turns.truncate(turns.saturating_sub(1)));
    Ok(scripts)
}

impl Variant {
    pub fn of(overrides: &[impl ToString]) -> Self {
        let overrides: Vec<_> = overrides.iter().map(ToString::to_string).collect();
        let label = if overrides.is_empty() {
            "as set".to_owned()
        } else {
            overrides.join(" ")
        };
        Self {
            label,
            overrides,
            without: None,
        }
    }

    /// Free mode, and each guardrail off in turn.
    pub fn ablations() -> impl Iterator<Item = Self> {
        let guards = Guard::ALL.iter().map(|guard| Self {
            without: Some(*guard),
            ..Self::of(&[format!("guards.{}=false", guard.word())])
        });
        let others = [
            "bias.ban=[]",
            "bias.tool_call=0",
            "memory.tokens=0",
            "world.dice=false",
            "protocol.mode=free",
        ];
        guards.chain(others.map(|pair| Self::of(&[pair])))
    }

    pub fn sweep() -> impl Iterator<Item = Self> {
        SWEPT_BIASES.into_iter().map(|bias| {
            Self::of(&[
                "protocol.mode=free".to_owned(),
                format!("bias.tool_call={bias}"),
            ])
        })
    }
}

/// Scores each variant. The first is the baseline. `watch` hears each campaign begin, by its variant and genre,
/// and `keep` is given the scores so far after each variant.
///
/// A guard that sent nothing back in a campaign of the baseline changed nothing there, so that
/// campaign isn't played again without it.
pub fn run(
    scripts: &[Script],
    variants: &[Variant],
    seed: u64,
    setup: impl Fn(&Variant) -> Result<Setup>,
    mut watch: impl FnMut(&str, &str),
    mut keep: impl FnMut(&[Score]) -> Result<()>,
) -> Result<Vec<Score>> {
    let (mut baseline, mut scores) = (Vec::<Playthrough>::new(), Vec::new());
    for variant in variants {
        let (mut seat, mut played) = (None, Vec::new());
        for (index, script) in scripts.iter().enumerate() {
            let alike = baseline
                .get(index)
                .filter(|before| variant.without.is_some_and(|guard| !before.needed(guard)));
            played.push(match alike {
                Some(before) => before.clone(),
                None => {
                    watch(&variant.label, &script.genre);
                    let seat = match &mut seat {
                        Some(seat) => seat,
                        none => none.insert(Seat::take(setup(variant)?)?),
                    };
                    seat.play(script, seed)?
                }
            });
        }
        scores.push(Score::of(&variant.label, &played));
        keep(&scores)?;
        if baseline.is_empty() {
            baseline = played;
        }
    }
    Ok(scores)
}
