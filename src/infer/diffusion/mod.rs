//! The painters, behind one interface: SDXS for a processor, and FLUX.2 klein for a GPU.

mod klein;
mod noise;
mod placement;
mod resnet;
mod sdxs;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use candle_core::Tensor;
use image::RgbImage;

use super::gpu;
use klein::Klein;
pub use noise::Noise;
pub use placement::Placement;
use sdxs::Sdxs;

/// The width of a scene, in pixels.
pub const WIDTH: u32 = 512;
/// The height of a scene, in pixels.
pub const HEIGHT: u32 = 256;

/// Asked between layers, and ends the work by returning an error.
pub type Watch<'a> = dyn Fn() -> Result<()> + 'a;

/// What to paint. Every side, of the references too, is a multiple of 32 pixels.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub prompt: &'a str,
    pub noise: &'a Noise,
    pub width: u32,
    pub height: u32,
    /// Pictures to edit or to follow, for a painter that [takes them](Painter::takes_references).
    pub references: &'a [RgbImage],
}

impl<'a> Order<'a> {
    pub fn scene(prompt: &'a str, noise: &'a Noise) -> Self {
        Self {
            prompt,
            noise,
            width: WIDTH,
            height: HEIGHT,
            references: &[],
        }
    }
}

/// When the GPU's memory runs out, it steps down to a lower [`Placement`] and paints the picture again.
pub struct Painter {
    folder: PathBuf,
    placement: Placement,
    /// `None` while it is moving to another placement.
    model: Option<Model>,
    notices: Vec<String>,
}

enum Model {
    Sdxs(Box<Sdxs>),
    Klein(Box<Klein>),
}

impl Painter {
    /// Loads a folder in the diffusers layout, placed to fit the memory that is free.
    pub fn load(folder: &Path) -> Result<Self> {
        let sizes = Klein::is_in(folder)
            .then(|| Klein::sizes(folder))
            .transpose()?;
        let mut painter =
            Self::load_at(folder, Placement::fitting(placement::free_bytes(), sizes))?;
        if painter.takes_references() && painter.placement == Placement::Processor {
            painter.notices.push("klein has no GPU to run on, so a picture takes minutes; picture.model = \"sdxs\" suits a processor".to_owned());
        }
        Ok(painter)
    }

    pub fn load_at(folder: &Path, placement: Placement) -> Result<Self> {
        let mut painter = Self {
            folder: folder.to_owned(),
            placement,
            model: None,
            notices: Vec::new(),
        };
        painter.with_model(|_| Ok(()))?;
        Ok(painter)
    }

    pub fn takes_references(&self) -> bool {
        Klein::is_in(&self.folder)
    }

    /// What the player should know of where the painter runs, since the last call.
    pub fn take_notices(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notices)
    }

    /// Paints a scene.
    pub fn paint(&mut self, prompt: &str, noise: &Noise) -> Result<RgbImage> {
        self.paint_order(Order::scene(prompt, noise), &|| Ok(()))
    }

    /// Paints the whole of the prompt, or refuses one that is too long. The same order gives the same picture.
    pub fn paint_order(&mut self, order: Order, watch: &Watch) -> Result<RgbImage> {
        let colours = self.with_model(|model| {
            finite_values(&match model {
                Model::Sdxs(sdxs) => sdxs.paint(order, watch)?,
                Model::Klein(klein) => klein.paint(order, watch)?,
            })
        })?;
        // The cast saturates, which is the clamp to 0..=255.
        let bytes = colours
            .into_iter()
            .map(|x| (x * 255.0).round_ties_even() as u8)
            .collect();
        RgbImage::from_raw(order.width, order.height, bytes)
            .context("the decoder's picture is too small")
    }

    fn with_model<T>(&mut self, work: impl Fn(&Model) -> Result<T>) -> Result<T> {
        loop {
            let outcome = self.model().and_then(&work);
            let lower = self.placement.below(self.takes_references());
            match (outcome, lower) {
                (Err(error), Some(lower)) if placement::is_out_of_memory(&error) => {
                    (self.model, self.placement) = (None, lower);
                    self.notices.push(format!(
                        "The GPU ran out of memory, so the painter now {lower}"
                    ));
                }
                // Such as a driver that is older than the toolkit.
                (Err(error), Some(_))
                    if gpu::PAINTS
                        && error.chain().any(|cause| cause.is::<candle_core::Error>()) =>
                {
                    (self.model, self.placement) = (None, Placement::Processor);
                    self.notices.push(format!(
                        "The painter now {}, as the GPU failed: {error:#}",
                        self.placement
                    ));
                }
                (outcome, _) => return outcome,
            }
        }
    }

    fn model(&mut self) -> Result<&Model> {
        let model = match self.model.take() {
            Some(model) => model,
            None if self.takes_references() => {
                Model::Klein(Klein::load(&self.folder, self.placement)?.into())
            }
            None => Model::Sdxs(Sdxs::load(&self.folder, self.placement.device()?)?.into()),
        };
        Ok(self.model.insert(model))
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
