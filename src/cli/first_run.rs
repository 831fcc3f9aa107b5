//! The first run: look at the machine, and recommend a profile.

use std::fmt;

use anyhow::Result;

use super::{App, ask, downloads};
use crate::config::{PROFILES, write_settings};
use crate::infer::gpu;
use crate::infer::models::{Role, Shelf, Source};
use crate::infer::planner;

const GIB: u64 = 1 << 30;

pub struct Machine {
    cores: usize,
    memory_gib: u64,
    /// Of the largest GPU that this build can use.
    gpu_memory_gib: Option<u64>,
    gpu_paints: bool,
}

impl Machine {
    pub fn here() -> Result<Self> {
        let gpus = planner::devices()?
            .into_iter()
            .filter(|device| device.is_gpu);
        Ok(Self {
            cores: planner::cores(),
            memory_gib: planner::memory_bytes()?.div_ceil(GIB),
            gpu_memory_gib: gpus.map(|gpu| gpu.memory_bytes.div_ceil(GIB)).max(),
            gpu_paints: gpu::PAINTS,
        })
    }

    /// The voice and the painter take about 4 GB beside the planner. On the processor, the 4B
    /// planner needs about six cores to write as fast as the voice speaks.
    pub fn profile(&self) -> &'static str {
        match self {
            Self {
                gpu_memory_gib: Some(12..),
                gpu_paints: true,
                ..
            } => "gpu",
            Self {
                memory_gib: 12..,
                cores: 6..,
                ..
            }
            | Self {
                memory_gib: 12..,
                gpu_memory_gib: Some(_),
                ..
            } => "standard",
            Self {
                memory_gib: 7.., ..
            } => "light",
            _ => "tiny",
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} cores, {} GB of memory, and ",
            self.cores, self.memory_gib
        )?;
        match self.gpu_memory_gib {
            Some(memory) => write!(f, "a GPU with {memory} GB"),
            None => write!(f, "no GPU that this build can use"),
        }
    }
}

/// Asks only a player who has chosen nothing and has no planner. The settings file keeps the answer.
pub fn choose_profile(app: &App, shelf: &Shelf) -> Result<()> {
    let has_chosen = app.layers.file.exists()
        || app.layers.overrides.iter().any(|pair| {
            pair.starts_with("profile")
                || pair.starts_with("planner.model")
                || pair.starts_with("planner.url")
        });
    if has_chosen
        || app.yes
        || !ask::can()
        || matches!(
            shelf.locate(Role::Planner, &app.layers.settings()?.planner.model)?,
            Source::Ready(_)
        )
    {
        return Ok(());
    }
    let machine = Machine::here()?;
    eprintln!(
        "Welcome to Talewright. You type what you do, and it narrates, speaks and paints what happens."
    );
    eprintln!("Everything runs on this machine, which has {machine}.\n");
    let describe = |(profile, planner): &(&str, &str)| {
        let advice = if *profile == machine.profile() {
            " (recommended)"
        } else {
            ""
        };
        let model = shelf.catalog.get(planner)?;
        anyhow::Ok(format!(
            "{profile:9}{:>7}  {}{advice}",
            downloads::size(model.megabytes),
            model.about
        ))
    };
    let options = PROFILES.iter().map(describe).collect::<Result<Vec<_>>>()?;
    let recommended = PROFILES
        .iter()
        .position(|(profile, _)| *profile == machine.profile())
        .unwrap_or_default();
    let (profile, _) = PROFILES[ask::pick("Which profile?", &options, recommended)?];
    eprintln!();
    write_settings(&app.layers.file, &[("profile", profile.into())])
}

#[cfg(test)]
mod tests {
    use super::Machine;

    #[test]
    fn the_profile_fits_the_machine() {
        let cases = [
            (8, 4, None, "tiny"),
            (8, 8, None, "light"),
            (2, 24, None, "light"),
            (8, 16, None, "standard"),
            (4, 16, Some(6), "standard"),
            (4, 32, Some(24), "gpu"),
        ];
        for (cores, memory_gib, gpu_memory_gib, profile) in cases {
            assert_eq!(
                Machine {
                    cores,
                    memory_gib,
                    gpu_memory_gib,
                    gpu_paints: true
                }
                .profile(),
                profile
            );
        }
    }
}
