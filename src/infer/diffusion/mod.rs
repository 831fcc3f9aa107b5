//! The painter: SDXS, a Stable Diffusion distilled to a single step.
//!
//! CLIP encodes the prompt, the UNet predicts the noise in a latent that is all noise, one Euler
//! step takes that prediction away, and TAESD decodes what is left.

mod chunks;
mod clip;
mod noise;
mod resnet;
mod schedule;
mod spatial;
mod taesd;
mod tokenizer;
mod unet;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{Device, Tensor};
use image::RgbImage;

use crate::infer::checkpoint::read_model;
use clip::Clip;
pub use noise::Noise;
use schedule::Schedule;
use taesd::Taesd;
use tokenizer::Tokenizer;
use unet::Unet;

/// The width of every picture, in pixels.
pub const WIDTH: u32 = 512;
/// The height of every picture, in pixels.
pub const HEIGHT: u32 = 256;

const LATENT_CHANNELS: usize = 4;
const LATENT_HEIGHT: usize = HEIGHT as usize / 8;
const LATENT_WIDTH: usize = WIDTH as usize / 8;

/// Turns a prompt and some noise into a picture.
pub struct Painter {
    tokenizer: Tokenizer,
    clip: Clip,
    schedule: Schedule,
    unet: Unet,
    taesd: Taesd,
    device: Device,
}

impl Painter {
    /// Loads a folder in the diffusers layout.
    pub fn load(folder: &Path) -> Result<Painter> {
        const WEIGHTS: &str = "diffusion_pytorch_model.safetensors";
        const TEXT_WEIGHTS: &str = "model.safetensors";
        let device = Device::cuda_if_available(0)?;
        let tokenizer = Tokenizer::load(&folder.join("tokenizer"))?;
        let schedule = Schedule::load(&folder.join("scheduler/scheduler_config.json"))?;
        // Largest first, so that its file is unmapped before the others take their memory.
        let unet = read_model(&folder.join("unet"), WEIGHTS, &device, |config, vb| {
            Unet::load(config, vb, schedule.timestep)
        })?;
        let text_encoder = folder.join("text_encoder");
        let clip = read_model(&text_encoder, TEXT_WEIGHTS, &device, |config, vb| {
            Clip::load(
                config,
                vb,
                &text_encoder.join(TEXT_WEIGHTS),
                tokenizer.vocab_size,
                unet.context_channels,
            )
        })?;
        let taesd = read_model(&folder.join("vae"), WEIGHTS, &device, Taesd::load)?;
        Ok(Painter {
            tokenizer,
            clip,
            schedule,
            unet,
            taesd,
            device,
        })
    }

    /// Paints the whole of `prompt`, or refuses one of more than 1,200 tokens. The same prompt and
    /// noise give the same picture.
    pub fn paint(&self, prompt: &str, noise: &Noise) -> Result<RgbImage> {
        let context = self.clip.encode(&self.tokenizer.encode(prompt)?)?;
        let noise = noise.to_latent(&self.device)?;
        let latent = self
            .schedule
            .step(&noise, |input| self.unet.forward(input, &context))?;
        // The decoder squashes its input, which would hide an infinity.
        finite_values(&latent)?;
        let colours = finite_values(&self.taesd.decode(&latent)?)?;
        // The cast saturates, which is the clamp to 0..=255.
        let bytes = colours
            .into_iter()
            .map(|x| (x * 255.0).round_ties_even() as u8)
            .collect();
        RgbImage::from_raw(WIDTH, HEIGHT, bytes).context("the decoder's picture is too small")
    }
}

fn finite_values(tensor: &Tensor) -> Result<Vec<f32>> {
    let values = tensor.flatten_all()?.to_vec1::<f32>()?;
    ensure!(
        values.iter().all(|x| x.is_finite()),
        "the painter's output is not finite; its weights may be damaged, so download them again"
    );
    Ok(values)
}
