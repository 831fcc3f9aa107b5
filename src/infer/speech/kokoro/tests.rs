//! Parity with ONNX Runtime, whose outputs `tests/reference/speech/make_reference.py` recorded.
//!
//! The source's spectrum includes phases, which jump by 2π on a rounding error, so ONNX Runtime
//! differs from itself by 3% when its optimiser is turned off. The network is therefore held to a
//! tight bound with that spectrum fixed, and the whole model to a loose one.

use std::{path::PathBuf, sync::LazyLock};

use candle_core::{DType, safetensors};

use super::files::{Styles, Vocabulary};
use super::*;
use crate::infer::speech::phonemes::{MODIFIERS, PUNCTUATION, SOUNDS};

const SHORT: (&str, f32, &str) = ("af_heart", 1.25, "ðə ɹˈOp snˈæps!");
const LONG: (&str, f32, &str) = (
    "bf_emma",
    1.0,
    "ðə kˈʌɹənt swˈɪŋz ðə skˈɪf ˈɪntə ðə stˈɛps, and ɐ lˈantən flˈɛːz əbˈʌv juː. \
     “hˈuː ɡˈQz ðˈɛː?” ðə kˈaptɪn kˈɔːlz, bˌʌt nˈQbədi ˈɑːnsəz.",
);

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::var_os("TALEWRIGHT_TEST_KOKORO");
    folder
        .expect("set TALEWRIGHT_TEST_KOKORO to Kokoro's folder, as scripts/test does")
        .into()
});
static MODEL: LazyLock<Kokoro> =
    LazyLock::new(|| Kokoro::load(&FOLDER.join("onnx/model.onnx"), &Device::Cpu).unwrap());

fn prepare((voice, speed, phonemes): (&str, f32, &str)) -> Result<(Vec<u32>, [f32; STYLE], f32)> {
    let ids = Vocabulary::load(&FOLDER.join("tokenizer.json"))?.encode(phonemes)?;
    let style = *Styles::load(&FOLDER.join(format!("voices/{voice}.bin")))?.for_length(ids.len());
    Ok((ids, style, speed))
}

/// Bounds the norm of the difference, as a share of the reference's norm.
fn assert_close(name: &str, ours: &[f32], tolerance: f32) -> Result<()> {
    let file = include_bytes!("../../../../tests/reference/speech/kokoro.safetensors");
    let theirs = safetensors::load_buffer(file, &Device::Cpu)?[name].to_dtype(DType::F32)?;
    let difference = (Tensor::new(ours, &Device::Cpu)? - &theirs)?;
    let error: f32 = (difference.norm()? / theirs.norm()?)?.to_scalar()?;
    println!("{name}: {error:e}");
    assert!(error <= tolerance, "{name} is off by {error}");
    Ok(())
}

#[test]
fn prosody_matches() -> Result<()> {
    let (phonemes, style, speed) = prepare(LONG)?;
    let (ids, _, manner) = MODEL.inputs(&phonemes, &style)?;
    let prosody = MODEL.predictor.forward(&ids, &manner, speed)?;
    let durations: Vec<f32> = prosody
        .durations
        .iter()
        .map(|&frames| frames as f32)
        .collect();
    assert_close("long.durations", &durations, 0.0)?;
    assert_close("long.pitch", &prosody.pitch.flatten_all()?.to_vec1()?, 1e-4)?;
    assert_close(
        "long.energy",
        &prosody.energy.flatten_all()?.to_vec1()?,
        1e-4,
    )
}

#[test]
fn samples_match_closely_given_the_same_source() -> Result<()> {
    let (phonemes, style, speed) = prepare(SHORT)?;
    let (ids, timbre, manner) = MODEL.inputs(&phonemes, &style)?;
    let prosody = MODEL.predictor.forward(&ids, &manner, speed)?;
    let features = MODEL
        .decoder
        .forward(&MODEL.text_encoder.forward(&ids)?, &prosody, &timbre)?;
    let shape = MODEL.source.forward(&prosody.pitch)?.shape().clone();
    let values = (0..shape.elem_count()).map(|n| (n * n % 251) as f32 / 128.0 - 1.0);
    let source = Tensor::from_vec(values.collect(), shape, &Device::Cpu)?;
    let samples = MODEL.generator.forward(&features, &source, &timbre)?;
    assert_close("short.fixed_source_samples", &samples, 1e-4)
}

#[test]
fn the_whole_model_matches() -> Result<()> {
    let say = |case| {
        prepare(case).and_then(|(ids, style, speed)| MODEL.forward(&ids, &style, speed, 1.0))
    };
    assert_close("short.samples", &say(SHORT)?.samples, 0.08)?;
    let loudness = |frame: &[f32]| frame.iter().map(|x| x * x).sum::<f32>().sqrt();
    let frames: Vec<f32> = say(LONG)?.samples.chunks(FRAME).map(loudness).collect();
    assert_close("long.loudness", &frames, 0.03)
}

#[test]
fn the_vocabulary_has_every_symbol_that_the_phonemizer_writes() -> Result<()> {
    let vocabulary = Vocabulary::load(&FOLDER.join("tokenizer.json"))?;
    vocabulary
        .encode(&[SOUNDS, MODIFIERS, PUNCTUATION, " "].concat())
        .map(drop)
}
