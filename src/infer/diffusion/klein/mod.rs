//! FLUX.2 klein: a flow model distilled to four steps, which also edits.
//!
//! Qwen3 encodes the prompt, the transformer gives the way from noise to a picture at each step,
//! and the VAE decodes where that ends. A reference picture is encoded, and joins the tokens.

mod names;
mod store;
mod text;
mod transformer;
mod vae;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use candle_core::{DType, Device, Tensor};
use image::RgbImage;

use super::placement::{Placement, Sizes};
use super::{Order, Watch};
use crate::infer::checkpoint::{read_json, read_model};
use crate::infer::tokenizer;
use store::Store;
use text::TextEncoder;
use transformer::{Position, Transformer};
use vae::{PATCH_PIXELS, Vae};

const STEPS: usize = 4;
/// Between one picture and the next, on the first axis of a position.
const REFERENCE_SPACING: usize = 10;

pub struct Klein {
    text_encoder: TextEncoder,
    transformer: Transformer,
    vae: Vae,
    device: Device,
}

impl Klein {
    pub fn is_in(folder: &Path) -> bool {
        folder.join("transformer").is_dir()
    }

    /// Read from the files' headers.
    pub fn sizes(folder: &Path) -> Result<Sizes> {
        let (text_encoder, transformer) = Self::parts(folder, Placement::Processor, &Device::Cpu)?;
        Ok(Sizes {
            text_encoder: text_encoder.bytes,
            transformer: transformer.bytes,
        })
    }

    pub fn load(folder: &Path, placement: Placement) -> Result<Self> {
        let device = placement.device()?;
        let (text_encoder, transformer) = Self::parts(folder, placement, &device)?;
        let vae = read_model(
            &folder.join("vae"),
            "diffusion_pytorch_model.safetensors",
            &device,
            Vae::load,
        )?;
        ensure!(
            vae.channels() == transformer.channels(),
            "the VAE and the transformer in {} are of different models",
            folder.display()
        );
        Ok(Self {
            text_encoder,
            transformer,
            vae,
            device,
        })
    }

    fn parts(
        folder: &Path,
        placement: Placement,
        device: &Device,
    ) -> Result<(TextEncoder, Transformer)> {
        let misfit = |part: &Path| {
            format!(
                "the weights in {} do not fit its config.json",
                part.display()
            )
        };
        let part = folder.join("text_encoder");
        let store = Store::open(&part, device, placement == Placement::Whole)?;
        let text_encoder = TextEncoder::load(
            read_json(&part.join("config.json"))?,
            &store,
            tokenizer::read(&folder.join("tokenizer/tokenizer.json"))?,
        )
        .with_context(|| misfit(&part))?;
        let part = folder.join("transformer");
        let is_kept = matches!(placement, Placement::Whole | Placement::WithoutTextEncoder);
        let store = Store::open(&part, device, is_kept)?;
        let transformer = Transformer::load(
            read_json(&part.join("config.json"))?,
            &store,
            text_encoder.channels(),
        )
        .with_context(|| misfit(&part))?;
        Ok((text_encoder, transformer))
    }

    /// `[height, width, 3]`, with black at 0 and white at 1.
    pub fn paint(&self, order: Order, watch: &Watch) -> Result<Tensor> {
        let text = self.text_encoder.encode(order.prompt, watch)?;
        let [height, width] = [order.height, order.width].map(|side| side as usize / PATCH_PIXELS);
        let noise = order
            .noise
            .to_latent([height, width, self.vae.channels()], &self.device)?;
        let references = order
            .references
            .iter()
            .map(|picture| self.vae.encode(&self.colours(picture)?, watch));
        let pictures = [Ok(noise)]
            .into_iter()
            .chain(references)
            .collect::<Result<Vec<_>>>()?;

        let rotation = self
            .transformer
            .rotation(&positions(text.dim(0)?, &pictures)?, &self.device)?;
        // Each is [patches, channels], and only the first changes.
        let mut tokens = pictures
            .iter()
            .map(|picture| picture.flatten_to(1))
            .collect::<Result<Vec<_>, _>>()?;
        for &[sigma, next] in sigmas(height * width).array_windows() {
            let flow = self.transformer.forward(
                &Tensor::cat(&tokens, 0)?,
                &text,
                sigma,
                &rotation,
                watch,
            )?;
            tokens[0] = (&tokens[0] + flow.narrow(0, 0, height * width)? * (next - sigma))?;
        }
        let colours = self
            .vae
            .decode(&tokens[0].reshape((height, width, ()))?, watch)?;
        Ok(colours.affine(0.5, 0.5)?)
    }

    /// `[height, width, 3]`, from -1 to 1.
    fn colours(&self, picture: &RgbImage) -> Result<Tensor> {
        let shape = (picture.height() as usize, picture.width() as usize, 3);
        let bytes = Tensor::from_slice(picture.as_raw(), shape, &self.device)?;
        Ok(bytes.to_dtype(DType::F32)?.affine(2.0 / 255.0, -1.0)?)
    }
}

/// Of the prompt's tokens, and then of each picture's patches.
fn positions(words: usize, pictures: &[Tensor]) -> Result<Vec<Position>> {
    let mut positions: Vec<_> = (0..words).map(|word| [0, 0, 0, word]).collect();
    for (index, picture) in pictures.iter().enumerate() {
        let (height, width, _) = picture.dims3()?;
        positions.extend(
            (0..height * width)
                .map(|patch| [index * REFERENCE_SPACING, patch / width, patch % width, 0]),
        );
    }
    Ok(positions)
}

/// The share of noise before each step and after the last. A larger picture stays noisy for longer.
fn sigmas(patches: usize) -> [f64; STEPS + 1] {
    // The makers' fit of the shift at 10 and at 200 steps, good for up to 4,300 patches.
    let at_10 = 8.73809524e-05 * patches as f64 + 1.89833333;
    let at_200 = 0.00016927 * patches as f64 + 0.45666666;
    let shift = (at_10 + (at_200 - at_10) * (STEPS as f64 - 10.0) / 190.0).exp();
    std::array::from_fn(|step| {
        let even = 1.0 - step as f64 / STEPS as f64;
        shift * even / (shift * even + 1.0 - even)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_scene_has_the_sigmas_of_diffusers() {
        for (ours, theirs) in super::sigmas(512)
            .into_iter()
            .zip([1.0, 0.95631, 0.87945, 0.70861, 0.0])
        {
            assert!((ours - theirs).abs() < 1e-5, "{ours} is not {theirs}");
        }
    }
}
