//! An image classifier: transformers' `ViTForImageClassification` with its preprocessing.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use candle_core::{Device, IndexOp, Tensor};
use candle_nn::VarBuilder;
use image::RgbImage;
use image::imageops::{self, FilterType};
use serde::Deserialize;

use super::checkpoint::{read_json, read_model};
use super::kernels::transformer::{Encoder, EncoderConfig, EncoderNames};
use super::kernels::{Conv, Geometry, Mask};

/// Gives the probability of each of a model's labels for a picture.
pub struct Classifier {
    preprocessor: Preprocessor,
    vit: Vit,
}

impl Classifier {
    /// Loads `config.json`, `preprocessor_config.json` and `model.safetensors` from `folder`.
    pub fn load(folder: &Path) -> Result<Classifier> {
        // It takes a fraction of a second there, and can never run out of the GPU's memory.
        let device = Device::Cpu;
        Ok(Classifier {
            preprocessor: read_json(&folder.join("preprocessor_config.json"))?,
            vit: read_model(folder, "model.safetensors", &device, Vit::load)?,
        })
    }

    /// The config's `id2label`, in order.
    pub fn labels(&self) -> &[String] {
        &self.vit.labels
    }

    /// One probability for each label. A picture of any size is stretched to the model's square.
    pub fn classify(&self, picture: &RgbImage) -> Result<Vec<f32>> {
        ensure!(
            !picture.is_empty(),
            "cannot classify a picture with no pixels"
        );
        let logits = self
            .vit
            .forward(self.preprocessor.prepare(picture, self.vit.image_size))?;
        let probabilities = candle_nn::ops::softmax_last_dim(&logits)?.to_vec1::<f32>()?;
        ensure!(
            probabilities.iter().all(|p| p.is_finite()),
            "the classifier's output is not finite; its weights may be damaged, so download them again"
        );
        Ok(probabilities)
    }
}

/// Absent keys take `ViTImageProcessor`'s defaults. The size is always the model's own.
#[derive(Deserialize)]
#[serde(default)]
struct Preprocessor {
    resample: Filter,
    do_rescale: bool,
    rescale_factor: f32,
    do_normalize: bool,
    image_mean: [f32; 3],
    image_std: [f32; 3],
}

impl Default for Preprocessor {
    fn default() -> Self {
        Self {
            resample: Filter(FilterType::Triangle),
            do_rescale: true,
            rescale_factor: 1.0 / 255.0,
            do_normalize: true,
            image_mean: [0.5; 3],
            image_std: [0.5; 3],
        }
    }
}

impl Preprocessor {
    /// `[side, side, 3]`
    fn prepare(&self, picture: &RgbImage, side: u16) -> Vec<f32> {
        let resized = imageops::resize(picture, side.into(), side.into(), self.resample.0);
        let scale = if self.do_rescale {
            self.rescale_factor
        } else {
            1.0
        };
        let (mean, std) = if self.do_normalize {
            (self.image_mean, self.image_std)
        } else {
            ([0.0; 3], [1.0; 3])
        };
        let normalize =
            |(i, &byte): (usize, &u8)| (f32::from(byte) * scale - mean[i % 3]) / std[i % 3];
        resized.iter().enumerate().map(normalize).collect()
    }
}

/// A resampling filter, by Pillow's number for it.
#[derive(Deserialize)]
#[serde(try_from = "u8")]
struct Filter(FilterType);

impl TryFrom<u8> for Filter {
    type Error = anyhow::Error;

    fn try_from(number: u8) -> Result<Self> {
        Ok(Self(match number {
            0 => FilterType::Nearest,
            1 => FilterType::Lanczos3,
            2 => FilterType::Triangle,
            3 => FilterType::CatmullRom,
            _ => bail!("filter {number} is not supported"),
        }))
    }
}

const NAMES: EncoderNames = EncoderNames {
    layers: "encoder.layer",
    norms: ["layernorm_before", "layernorm_after"],
    attention: [
        "attention.attention.query",
        "attention.attention.key",
        "attention.attention.value",
        "attention.output.dense",
    ],
    feed_forward: ["intermediate.dense", "output.dense"],
    final_norm: "layernorm",
};

#[derive(Deserialize)]
struct Config {
    image_size: NonZeroU16,
    patch_size: NonZeroU16,
    id2label: BTreeMap<usize, String>,
    #[serde(flatten)]
    encoder: EncoderConfig,
}

struct Vit {
    image_size: u16,
    labels: Vec<String>,
    projection: Conv,
    cls_token: Tensor,
    position_embeddings: Tensor,
    encoder: Encoder,
    classifier: Conv,
}

impl Vit {
    fn load(config: &Config, vb: VarBuilder) -> candle_core::Result<Self> {
        let labels = &config.id2label;
        if !labels.keys().copied().eq(0..labels.len()) {
            candle_core::bail!("id2label must number its labels from 0, with no gaps")
        }
        let (channels, patch) = (
            config.encoder.hidden_size.get(),
            usize::from(config.patch_size.get()),
        );
        let patches = (usize::from(config.image_size.get()) / patch).pow(2);
        let geometry = Geometry {
            kernel: [patch; 2],
            stride: patch,
            ..Geometry::POINT
        };
        let embeddings = vb.pp("vit.embeddings");
        Ok(Self {
            image_size: config.image_size.get(),
            labels: labels.values().cloned().collect(),
            projection: Conv::load(
                embeddings.pp("patch_embeddings.projection"),
                3,
                channels,
                geometry,
            )?,
            cls_token: embeddings.get((1, 1, channels), "cls_token")?,
            position_embeddings: embeddings
                .get((1, 1 + patches, channels), "position_embeddings")?,
            encoder: Encoder::load(&vb.pp("vit"), &config.encoder, &NAMES, Mask::All)?,
            classifier: Conv::linear(vb.pp("classifier"), channels, labels.len())?,
        })
    }

    /// Returns one logit for each label.
    fn forward(&self, pixels: Vec<f32>) -> candle_core::Result<Tensor> {
        let side = usize::from(self.image_size);
        let pixels = Tensor::from_vec(pixels, (side, side, 3), self.cls_token.device())?;
        let patches = self
            .projection
            .forward(&pixels)?
            .flatten_to(1)?
            .unsqueeze(0)?;
        // [1, 1 + patches, channels]
        let tokens = (Tensor::cat(&[&self.cls_token, &patches], 1)? + &self.position_embeddings)?;
        let summary = self.encoder.forward(tokens)?.i((.., ..1))?;
        self.classifier.forward(&summary)?.flatten_all()
    }
}
