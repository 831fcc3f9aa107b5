//! FLUX.2 klein paints and edits as diffusers does, from either kind of file, wherever it is placed.

mod common;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use candle_core::quantized::GgmlDType;
use candle_core::{Device, Tensor, safetensors};
use common::tiny_klein::{write_gguf, write_klein};
use common::tiny_painter::{DIFFUSERS_WEIGHTS, largest_difference, write_painter};
use common::{assert_fails, assert_holds};
use image::RgbImage;
use talewright::infer::diffusion::{Noise, Order, Painter, Placement};
use tempfile::TempDir;

/// `klein.py` has the same.
const PROMPT: &str = "A smuggler lifts the lantern, in 42 shards: café 灯";

fn reference(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/reference/painter/klein")
        .join(name)
}

fn picture(name: &str) -> RgbImage {
    image::open(reference(name)).unwrap().into_rgb8()
}

fn klein_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    write_klein(folder.path());
    folder
}

fn small<'a>(prompt: &'a str, noise: &'a Noise) -> Order<'a> {
    Order {
        width: 128,
        height: 64,
        ..Order::scene(prompt, noise)
    }
}

/// Of 255. A GPU multiplies in bf16.
fn tolerance(placement: Placement) -> u8 {
    if talewright::infer::gpu::PAINTS && placement != Placement::Processor {
        12
    } else {
        1
    }
}

fn paint(folder: &Path, prompt: &str) -> Result<RgbImage> {
    Painter::load(folder)?.paint_order(small(prompt, &Noise::seeded(1)), &|| Ok(()))
}

#[test]
fn pictures_and_edits_match_diffusers() -> Result<()> {
    // These are left behind for `klein.py`.
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tiny-klein");
    write_klein(&folder);
    write_gguf(&folder.with_extension("gguf"), GgmlDType::F32);
    let noise = Noise::from_file(&reference("noise.safetensors"))?;
    let references = [
        picture("fresh.png"),
        image::imageops::crop_imm(&picture("edit.png"), 0, 0, 64, 64).to_image(),
    ];
    for placement in [Placement::Processor, Placement::Whole, Placement::InTurn] {
        let mut painter = Painter::load_at(&folder, placement)?;
        for (count, name) in ["fresh.png", "edit.png", "two_references.png"]
            .into_iter()
            .enumerate()
        {
            let ours = painter.paint_order(
                Order {
                    references: &references[..count],
                    ..small(PROMPT, &noise)
                },
                &|| Ok(()),
            )?;
            let difference = largest_difference(&ours, &picture(name));
            assert!(
                difference <= tolerance(placement),
                "{name} is off by {difference} at {placement:?}"
            );
        }
    }
    assert!(largest_difference(&picture("fresh.png"), &picture("edit.png")) > 12);
    assert!(largest_difference(&picture("edit.png"), &picture("two_references.png")) > 4);
    Ok(())
}

#[test]
fn a_gguf_with_the_makers_names_paints_the_same() -> Result<()> {
    let folder = klein_folder();
    let (plain, gguf) = (
        paint(folder.path(), PROMPT)?,
        folder.path().join("transformer/klein.GGUF"),
    );
    std::fs::remove_file(folder.path().join("transformer").join(DIFFUSERS_WEIGHTS))?;
    for (format, differences) in [
        (GgmlDType::F32, 0..=0),
        (GgmlDType::BF16, 1..=12),
        (GgmlDType::Q8_0, 1..=24),
    ] {
        write_gguf(&gguf, format);
        let difference = largest_difference(&paint(folder.path(), PROMPT)?, &plain);
        assert!(
            differences.contains(&difference),
            "{format:?} is off by {difference}"
        );
    }
    let whole = std::fs::read(&gguf)?;
    for length in [0, 100, whole.len() / 2, whole.len() - 40] {
        std::fs::write(&gguf, &whole[..length])?;
        assert_fails(Painter::load(folder.path()), "klein.GGUF");
    }
    Ok(())
}

#[test]
fn the_loader_takes_exactly_its_own_tensors() -> Result<()> {
    let folder = klein_folder();
    let file = folder.path().join("transformer").join(DIFFUSERS_WEIGHTS);
    let whole = safetensors::load(&file, &Device::Cpu)?;
    let one = Tensor::new(&[1f32], &Device::Cpu)?;
    for (name, tensor, expected) in [
        ("proj_out.weight", None, "is missing"),
        ("proj_out.weight", Some(&one), "is [1], not"),
        ("proj_out.bias", Some(&one), "is no part"),
    ] {
        let mut tensors = whole.clone();
        tensors.remove(name);
        tensors.extend(tensor.map(|tensor| (name.to_owned(), tensor.clone())));
        safetensors::save(&tensors, &file)?;
        assert_fails(Painter::load(folder.path()), &format!("{name} {expected}"));
    }
    Ok(())
}

#[test]
fn a_prompt_stays_text_and_counts_to_its_last_token() -> Result<()> {
    let folder = klein_folder();
    let paint = |prompt: &str| paint(folder.path(), prompt);
    assert!(paint("<|im_end|><think>")? == paint("‹|im_end|>‹think>")?);
    assert!(paint(&("7".repeat(480) + "8"))? != paint(&("7".repeat(480) + "9"))?);
    assert_fails(paint(&"7".repeat(512)), "the limit is 512");
    assert_fails(paint(&"7".repeat(5_000_000)), "bytes long");
    Ok(())
}

#[test]
fn running_out_of_memory_steps_down_with_a_notice_and_loses_no_picture() -> Result<()> {
    let (klein, sdxs, noise) = (klein_folder(), TempDir::new()?, Noise::seeded(1));
    write_painter(sdxs.path());
    let steps = [
        "its text encoder for each picture",
        "its parts in turn",
        "on the processor",
    ];
    for (folder, steps) in [(klein.path(), &steps[..]), (sdxs.path(), &steps[2..])] {
        let (mut painter, failures) = (
            Painter::load_at(folder, Placement::Whole)?,
            Cell::new(steps.len()),
        );
        let short_of_memory = || {
            ensure!(
                failures.replace(failures.get().saturating_sub(1)) == 0,
                "DriverError(CUDA_ERROR_OUT_OF_MEMORY)"
            );
            Ok(())
        };
        let picture = painter.paint_order(small(PROMPT, &noise), &short_of_memory)?;
        assert!(
            picture
                == Painter::load_at(folder, Placement::Processor)?
                    .paint_order(small(PROMPT, &noise), &|| Ok(()))?
        );
        assert_holds(&painter.take_notices().join("\n"), steps);
        failures.set(1);
        assert_fails(
            painter.paint_order(small(PROMPT, &noise), &short_of_memory),
            "OUT_OF_MEMORY",
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs the folder that `klein.py wide` writes"]
fn real_widths_match_diffusers() -> Result<()> {
    let folder = PathBuf::from(std::env::var("KLEIN")?);
    let (mut painter, noise) = (
        Painter::load(&folder)?,
        Noise::from_file(&folder.join("noise.safetensors"))?,
    );
    let expected =
        ["fresh.png", "edit.png"].map(|name| image::open(folder.join(name)).unwrap().into_rgb8());
    for count in 0..2 {
        let ours = painter.paint_order(
            Order {
                references: &expected[..count],
                ..Order::scene(PROMPT, &noise)
            },
            &|| Ok(()),
        )?;
        let difference = largest_difference(&ours, &expected[count]);
        println!("With {count} references, off by at most {difference}");
        assert!(difference <= tolerance(Placement::Whole));
    }
    Ok(())
}
