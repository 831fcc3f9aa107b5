//! One Euler step, from the noisiest timestep straight to a clean latent.

use std::path::Path;

use anyhow::{Result, ensure};
use candle_core::Tensor;
use serde::Deserialize;

use crate::infer::checkpoint::read_json;

/// Absent keys take Stable Diffusion's values.
#[derive(Deserialize)]
#[serde(default)]
struct Config {
    beta_start: f64,
    beta_end: f64,
    beta_schedule: String,
    num_train_timesteps: u16,
    prediction_type: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            beta_start: 0.00085,
            beta_end: 0.012,
            beta_schedule: "scaled_linear".into(),
            num_train_timesteps: 1000,
            prediction_type: "epsilon".into(),
        }
    }
}

pub struct Schedule {
    pub timestep: u16,
    /// The ratio of noise to signal at that timestep: about 14.6.
    sigma: f64,
}

impl Schedule {
    pub fn load(file: &Path) -> Result<Self> {
        let config: Config = read_json(file)?;
        ensure!(
            config.beta_schedule == "scaled_linear" && config.prediction_type == "epsilon",
            "{}: only scaled_linear betas with epsilon prediction are supported",
            file.display()
        );
        let timestep = config.num_train_timesteps.saturating_sub(1);
        let (first, last) = (config.beta_start.sqrt(), config.beta_end.sqrt());
        let beta = |t: u16| (first + (last - first) * f64::from(t) / f64::from(timestep)).powi(2);
        let signal: f64 = (0..=timestep).map(|t| 1.0 - beta(t)).product();
        let sigma = ((1.0 - signal) / signal).sqrt();
        ensure!(
            sigma.is_normal(),
            "{}: the betas give no usable noise level",
            file.display()
        );
        Ok(Self { timestep, sigma })
    }

    /// `predict` is given the noisy latent scaled to unit variance, and estimates the noise in it.
    pub fn step(
        &self,
        noise: &Tensor,
        predict: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let noisy = (noise * self.sigma)?;
        let predicted = predict(&(&noisy / self.sigma.hypot(1.0))?)?;
        Ok((noisy - predicted * self.sigma)?)
    }
}
