//! The painter and the classifier, on tiny models, against diffusers and transformers.

mod common;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use candle_core::{DType, Device, Tensor, safetensors};
use common::assert_fails;
use common::tiny_painter::{self, largest_difference};
use image::RgbImage;
use serde_json::{Value, json};
use talewright::infer::classifier::Classifier;
use talewright::infer::diffusion::{HEIGHT, Noise, Painter, WIDTH};
use tempfile::TempDir;

const UNET: &str = "unet/diffusion_pytorch_model.safetensors";
const DECODER: &str = "vae/diffusion_pytorch_model.safetensors";
const TEXT_ENCODER: &str = "text_encoder/model.safetensors";

/// Both models are handed to background threads.
const _: () = {
    const fn is_send<T: Send>() {}
    is_send::<(Painter, Classifier, Noise)>();
};

fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/reference/painter")
        .join(name)
}

fn read_json(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

fn painter_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    tiny_painter::write_painter(folder.path());
    folder
}

fn classifier_folder(nsfw_bias: f32) -> TempDir {
    let folder = TempDir::new().unwrap();
    tiny_painter::write_classifier(folder.path(), nsfw_bias);
    folder
}

fn paint(folder: &Path) -> Result<RgbImage> {
    Painter::load(folder)?.paint("a lantern", &Noise::seeded(1))
}

fn classify(folder: &Path) -> Result<Vec<f32>> {
    Classifier::load(folder)?.classify(&image::open(reference("short.png"))?.into_rgb8())
}

fn edit_tensors(file: &Path, edit: impl FnOnce(&mut HashMap<String, Tensor>)) {
    let mut tensors = safetensors::load(file, &Device::Cpu).unwrap();
    edit(&mut tensors);
    safetensors::save(&tensors, file).unwrap();
}

#[test]
fn pictures_match_diffusers() -> Result<()> {
    // The reference pictures keep every fifth pixel, which visits each position in a 4×4 tile.
    const STEP: u32 = 5;
    // This folder is left behind for `tiny.py`.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny-painter");
    tiny_painter::write_painter(&folder);
    let (mut painter, noise) = (
        Painter::load(&folder)?,
        Noise::from_file(&reference("noise.safetensors"))?,
    );
    let prompts: HashMap<String, Vec<String>> =
        serde_json::from_value(read_json(&reference("prompts.json")))?;
    for (name, chunks) in prompts {
        let picture = painter.paint(&chunks.join(" "), &noise)?;
        assert_eq!(picture.dimensions(), (WIDTH, HEIGHT));
        let (width, height) = (WIDTH.div_ceil(STEP), HEIGHT.div_ceil(STEP));
        let sample = RgbImage::from_fn(width, height, |x, y| picture[(x * STEP, y * STEP)]);
        let expected = image::open(reference(&format!("{name}.png")))?.into_rgb8();
        let difference = largest_difference(&sample, &expected);
        assert!(difference <= 1, "{name} is off by {difference}");
    }
    Ok(())
}

#[test]
fn probabilities_match_transformers() -> Result<()> {
    // This folder is left behind for `tiny.py`.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny-classifier");
    tiny_painter::write_classifier(&folder, 0.0);
    let expected: [f32; 2] = serde_json::from_value(read_json(&reference("probabilities.json")))?;
    let ours = classify(&folder)?;
    assert_eq!(ours.len(), 2);
    assert!(
        ours.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-3),
        "{ours:?} is not {expected:?}"
    );
    Ok(())
}

#[test]
fn a_seed_fixes_the_picture_on_any_number_of_threads() -> Result<()> {
    let mut painter = Painter::load(painter_folder().path())?;
    let mut on_threads = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()?;
        pool.install(|| painter.paint("a lantern", &Noise::seeded(seed)))
    };
    assert!(on_threads(1, 7)? == on_threads(5, 7)?);
    assert!(on_threads(1, 7)? != on_threads(1, 8)?);
    Ok(())
}

#[test]
fn a_prompt_counts_to_its_last_token_or_is_refused() -> Result<()> {
    let mut painter = Painter::load(painter_folder().path())?;
    let mut paint = |tokens: usize, last: &str| {
        painter.paint(&("a ".repeat(tokens - 1) + last), &Noise::seeded(1))
    };
    assert!(paint(1200, "b")? != paint(1200, "c")?);
    assert_fails(paint(1201, "b"), "1201 tokens long, and the limit is 1200");
    assert_fails(paint(5_000_000, "b"), "bytes long");
    Ok(())
}

#[test]
fn the_pad_token_is_read_from_either_file_in_either_spelling() -> Result<()> {
    let folder = painter_folder();
    let padded_with_end = paint(folder.path())?;
    fs::remove_file(folder.path().join("tokenizer/special_tokens_map.json"))?;
    assert!(paint(folder.path())? == padded_with_end);
    for name in ["special_tokens_map.json", "tokenizer_config.json"] {
        let file = folder.path().join("tokenizer").join(name);
        let pictures = [json!("!"), json!({"content": "!", "lstrip": false})].map(|token| {
            fs::write(&file, json!({"pad_token": token}).to_string()).unwrap();
            paint(folder.path()).unwrap()
        });
        assert!(pictures[0] == pictures[1] && pictures[0] != padded_with_end);
        fs::remove_file(file)?;
    }
    Ok(())
}

#[test]
fn half_precision_files_and_unused_tensors_load() -> Result<()> {
    let folder = painter_folder();
    let expected = paint(folder.path())?;
    for file in [UNET, DECODER, TEXT_ENCODER] {
        edit_tensors(&folder.path().join(file), |tensors| {
            tensors
                .values_mut()
                .for_each(|tensor| *tensor = tensor.to_dtype(DType::F16).unwrap());
            let ids = Tensor::arange(0i64, 77, &Device::Cpu).unwrap();
            tensors.insert("text_model.embeddings.position_ids".into(), ids);
        });
    }
    assert!(largest_difference(&paint(folder.path())?, &expected) <= 3);
    Ok(())
}

/// Removes, empties, cuts short and garbles each file in turn.
fn assert_damage_is_named<T>(folder: &Path, files: &[&str], load: impl Fn(&Path) -> Result<T>) {
    for name in files {
        let file = folder.join(name);
        let whole = fs::read(&file).unwrap();
        fs::remove_file(&file).unwrap();
        assert_fails(load(folder), name);
        for damaged in [&[], &whole[..whole.len() - 2], b"<html> Not found </html>"] {
            fs::write(&file, damaged).unwrap();
            assert_fails(load(folder), name);
        }
        fs::write(&file, whole).unwrap();
    }
}

#[test]
fn a_damaged_file_is_named() {
    let files = [
        UNET,
        DECODER,
        TEXT_ENCODER,
        "unet/config.json",
        "vae/config.json",
        "text_encoder/config.json",
        "scheduler/scheduler_config.json",
        "tokenizer/vocab.json",
        "tokenizer/merges.txt",
    ];
    assert_damage_is_named(painter_folder().path(), &files, Painter::load);
    let files = [
        "config.json",
        "preprocessor_config.json",
        "model.safetensors",
    ];
    assert_damage_is_named(classifier_folder(0.0).path(), &files, Classifier::load);
}

#[test]
fn a_config_that_does_not_fit_is_named() -> Result<()> {
    let folder = painter_folder();
    let cases = [
        ("unet/config.json", "block_out_channels", json!([])),
        ("unet/config.json", "block_out_channels", json!([0, 0, 0])),
        (
            "unet/config.json",
            "block_out_channels",
            json!([16, 32, 64]),
        ),
        ("unet/config.json", "layers_per_block", json!(2)),
        ("unet/config.json", "attention_head_dim", json!(0)),
        ("unet/config.json", "attention_head_dim", json!([2])),
        ("unet/config.json", "norm_num_groups", json!(0)),
        ("vae/config.json", "num_decoder_blocks", json!([3, 3, 3, 1])),
        ("text_encoder/config.json", "num_attention_heads", json!(3)),
        ("tokenizer/vocab.json", "lantern", json!(9999)),
        ("text_encoder/config.json", "hidden_act", json!("mish")),
        (
            "scheduler/scheduler_config.json",
            "prediction_type",
            json!("v_prediction"),
        ),
        (
            "scheduler/scheduler_config.json",
            "num_train_timesteps",
            json!(0),
        ),
    ];
    for (name, key, value) in cases {
        let file = folder.path().join(name);
        let whole = read_json(&file);
        let mut config = whole.clone();
        config[key] = value;
        fs::write(&file, config.to_string())?;
        assert_fails(
            Painter::load(folder.path()),
            name.trim_start_matches("tokenizer/"),
        );
        fs::write(&file, whole.to_string())?;
    }
    Ok(())
}

#[test]
fn output_that_is_not_finite_is_an_error() {
    let spoil = |file: &Path, name: &str, value: f64| {
        edit_tensors(file, |tensors| {
            drop(tensors.insert(name.into(), (&tensors[name] + value).unwrap()))
        });
    };
    let cases = [
        (
            TEXT_ENCODER,
            "text_model.encoder.layers.0.self_attn.k_proj.bias",
            f64::NAN,
        ),
        (UNET, "conv_out.bias", f64::INFINITY),
        (DECODER, "decoder.layers.0.bias", f64::NAN),
    ];
    for (file, name, value) in cases {
        let folder = painter_folder();
        spoil(&folder.path().join(file), name, value);
        assert_fails(paint(folder.path()), "not finite");
    }
    assert_fails(classify(classifier_folder(f32::NAN).path()), "not finite");
}

#[test]
fn a_noise_file_must_hold_finite_noise_of_the_right_shape() -> Result<()> {
    let folder = TempDir::new()?;
    let file = folder.path().join("bad.safetensors");
    assert_fails(Noise::from_file(&file), "bad.safetensors");
    let cases = [
        ("latents", 32, 0.0, "tensor `noise`"),
        ("noise", 64, 0.0, "[1, 4, 32, 64]"),
        ("noise", 32, f32::NAN, "finite"),
    ];
    for (name, height, value, expected) in cases {
        Tensor::full(value, (1, 4, height, 64), &Device::Cpu)?
            .contiguous()?
            .save_safetensors(name, &file)?;
        let painted = Noise::from_file(&file)
            .and_then(|noise| Painter::load(painter_folder().path())?.paint("a lantern", &noise));
        assert_fails(painted, expected);
    }
    Ok(())
}

#[test]
fn the_bias_decides_the_tiny_classifier_for_a_picture_of_any_size() -> Result<()> {
    for (bias, winner) in [(-20.0, 0), (20.0, 1)] {
        let classifier = Classifier::load(classifier_folder(bias).path())?;
        for (width, height) in [(1, 1), (32, 32), (WIDTH, HEIGHT)] {
            assert!(classifier.classify(&RgbImage::new(width, height))?[winner] > 0.999);
        }
        assert_fails(classifier.classify(&RgbImage::new(0, 9)), "no pixels");
    }
    Ok(())
}

/// The two configs have the SHA-256 of `Falconsai/nsfw_image_detection`'s; the weights are random.
#[test]
fn the_published_nudity_classifier_loads() -> Result<()> {
    let folder = TempDir::new()?;
    for name in ["config.json", "preprocessor_config.json"] {
        fs::copy(
            reference("nsfw_image_detection").join(name),
            folder.path().join(name),
        )?;
    }
    let weights = folder.path().join("model.safetensors");
    tiny_painter::vit_weights(768, 3072, 12, 16, 196).save(&weights);
    let classifier = Classifier::load(folder.path())?;
    assert_eq!(classifier.labels(), ["normal", "nsfw"]);
    assert_eq!(classifier.classify(&RgbImage::new(WIDTH, HEIGHT))?.len(), 2);
    Ok(())
}

/// The half of `full_size.py classifier` that runs our code.
#[test]
#[ignore = "needs a real ViT: run tests/reference/painter/full_size.py"]
fn a_real_classifier_matches_transformers() -> Result<()> {
    /// A picture, and transformers' probabilities for it.
    type Case = (PathBuf, Vec<f32>);
    let job = read_json(Path::new(&std::env::var("TALEWRIGHT_CLASSIFIER_JOB")?));
    let (folder, labels, cases): (PathBuf, Vec<String>, Vec<Case>) = serde_json::from_value(job)?;
    let classifier = Classifier::load(&folder)?;
    assert_eq!(classifier.labels(), labels);
    for (file, expected) in cases {
        let ours = classifier.classify(&image::open(&file)?.into_rgb8())?;
        let gap = ours
            .iter()
            .zip(expected)
            .map(|(a, b)| (a - b).abs())
            .fold(0.0, f32::max);
        println!(
            "{}: probabilities differ by at most {gap:.1e}",
            file.display()
        );
        assert!(gap < 0.01);
    }
    Ok(())
}
