//! The noise that a picture starts from.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::safetensors::BufferedSafetensors;
use candle_core::{DType, Device, Tensor};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// Standard normal values: what diffusers calls `latents`.
#[derive(Clone, Debug)]
pub struct Noise(Source);

#[derive(Clone, Debug)]
enum Source {
    Seed(u64),
    Given(Tensor),
}

impl Noise {
    pub fn seeded(seed: u64) -> Noise {
        Noise(Source::Seed(seed))
    }

    /// Reads the tensor `noise` of a safetensors file.
    pub fn from_file(path: &Path) -> Result<Noise> {
        let read = || {
            let file = BufferedSafetensors::new(std::fs::read(path)?)?;
            let noise = file.load("noise", &Device::Cpu)?.to_dtype(DType::F32)?;
            let values = noise.flatten_all()?.to_vec1::<f32>()?;
            ensure!(
                values.iter().all(|x| x.is_finite()),
                "its values are not all finite"
            );
            Ok(Noise(Source::Given(noise)))
        };
        read().with_context(|| format!("cannot read the tensor `noise` from {}", path.display()))
    }

    /// `[height, width, channels]`
    pub(super) fn to_latent(
        &self,
        [height, width, channels]: [usize; 3],
        device: &Device,
    ) -> Result<Tensor> {
        let shape = [1, channels, height, width];
        let noise = match &self.0 {
            // candle's CPU generator cannot be seeded, so the values come from ChaCha.
            Source::Seed(seed) => {
                let values = ChaCha8Rng::seed_from_u64(*seed).sample_iter(StandardNormal);
                Tensor::from_vec(
                    values.take(shape.iter().product()).collect::<Vec<f32>>(),
                    &shape,
                    device,
                )?
            }
            Source::Given(noise) => noise.to_device(device)?,
        };
        ensure!(
            noise.dims() == shape,
            "the shape of the noise is {:?}, not {shape:?}",
            noise.dims()
        );
        Ok(noise.squeeze(0)?.permute((1, 2, 0))?.contiguous()?)
    }
}
