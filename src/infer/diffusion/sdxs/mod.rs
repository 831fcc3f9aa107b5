//! SDXS, a Stable Diffusion distilled to a single step.
//!
//! CLIP encodes the prompt, the UNet predicts the noise in a latent that is all noise, one Euler
//! step takes that prediction away, and TAESD decodes what is left.

mod chunks;
mod clip;
mod schedule;
mod spatial;
mod taesd;
mod tokenizer;
mod unet;

use std::path::Path;

use anyhow::Result;
use candle_core::{Device, Tensor};

use super::{HEIGHT, Order, WIDTH, Watch, finite_values};
use crate::infer::checkpoint::read_model;
use clip::Clip;
use schedule::Schedule;
use taesd::Taesd;
use tokenizer::Tokenizer;
use unet::Unet;

const LATENT_CHANNELS: usize = 4;
const LATENT_HEIGHT: usize = HEIGHT as usize / 8;
const LATENT_WIDTH: usize = WIDTH as usize / 8;

pub struct Sdxs {
    tokenizer: Tokenizer,
    clip: Clip,
    schedule: Schedule,
    unet: Unet,
    taesd: Taesd,
    device: Device,
}

impl Sdxs {
    pub fn load(folder: &Path, device: Device) -> Result<Self> {
        const WEIGHTS: &str = "diffusion_pytorch_model.safetensors";
        const TEXT_WEIGHTS: &str = "model.safetensors";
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
        Ok(Self {
            tokenizer,
            clip,
            schedule,
            unet,
            taesd,
            device,
        })
    }

    /// `[height, width, 3]`, with black at 0 and white at 1. A prompt has at most 1,200 tokens.
    pub fn paint(&self, order: Order, watch: &Watch) -> Result<Tensor> {
        let context = self.clip.encode(&self.tokenizer.encode(order.prompt)?)?;
        let shape = [
            order.height as usize / 8,
            order.width as usize / 8,
            LATENT_CHANNELS,
        ];
        let noise = order.noise.to_latent(shape, &self.device)?;
        let latent = self
            .schedule
            .step(&noise, |input| self.unet.forward(input, &context, watch))?;
        // The decoder squashes its input, which would hide an infinity.
        finite_values(&latent)?;
        self.taesd.decode(&latent, watch)
    }
}
