//! The painter behind its nudity check. No picture leaves here unchecked unless the player said so.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, Rgba, RgbaImage};
use regex::Regex;

use crate::infer::classifier::Classifier;
use crate::infer::cores;
use crate::infer::diffusion::{Noise, Painter};

const NUDITY_LABEL: &str = "nsfw";
/// Draws of one picture before it is withheld.
const DRAWS: u64 = 3;
/// The classifier's probability from which a picture is flagged.
const FLAGGED_FROM: f32 = 0.5;
const MINOR_FLAGGED_FROM: f32 = 0.2;
/// Of a player's own picture, and the pixels that it is scaled down to.
const MOST_MEGAPIXELS: u64 = 64;
const LONGEST_SIDE: u32 = 1280;

/// The nudity check, as the settings have it.
pub struct Screen {
    /// Otherwise only pictures of minors are checked.
    pub every_picture: bool,
    /// The classifier's folder, or why there is none.
    pub classifier: Result<PathBuf>,
}

pub struct Easel {
    painter: Painter,
    every_picture: bool,
    /// With the index of its nudity label.
    classifier: Result<(Classifier, usize)>,
}

impl Easel {
    pub fn load(painter: &Path, screen: Screen) -> Result<Self> {
        // The larger first: its files are mapped while it loads, which is when memory peaks.
        let painter = cores::alone(|| Painter::load(painter))?;
        let classifier = screen.classifier.and_then(|folder| {
            let classifier = cores::alone(|| Classifier::load(&folder))?;
            let label = classifier
                .labels()
                .iter()
                .position(|label| label.eq_ignore_ascii_case(NUDITY_LABEL));
            Ok((
                classifier,
                label.with_context(|| {
                    format!("{} has no label \"{NUDITY_LABEL}\"", folder.display())
                })?,
            ))
        });
        if let (true, Err(cause)) = (screen.every_picture, &classifier) {
            bail!(
                "pictures can't be checked for nudity: {cause:#}. To go without the check, set picture.screen = false"
            );
        }
        Ok(Self {
            painter,
            every_picture: screen.every_picture,
            classifier,
        })
    }

    /// A PNG. A flagged picture is drawn again from other noise.
    pub fn paint(&self, prompt: &str, seed: u64) -> Result<Vec<u8>> {
        self.first_passing(
            prompt,
            (0..DRAWS).map(|draw| Noise::seeded(seed ^ draw << 60)),
        )
    }

    /// A PNG from exactly this noise, so a flagged picture is withheld at once.
    pub fn paint_from(&self, prompt: &str, noise: Noise) -> Result<Vec<u8>> {
        self.first_passing(prompt, [noise].into_iter())
    }

    fn first_passing(&self, prompt: &str, noises: impl Iterator<Item = Noise>) -> Result<Vec<u8>> {
        let minor = shows_minor(prompt);
        let check = (self.every_picture || minor)
            .then_some(self.classifier.as_ref())
            .transpose();
        let check = check.map_err(|cause| {
            anyhow!("a picture of someone under 18 is always checked for nudity, but {cause:#}")
        })?;
        let limit = if minor {
            MINOR_FLAGGED_FROM
        } else {
            FLAGGED_FROM
        };
        for noise in noises {
            let picture = cores::alone(|| self.painter.paint(prompt, &noise))?;
            let passes = match check {
                Some((classifier, label)) => {
                    cores::alone(|| classifier.classify(&picture))?[*label] < limit
                }
                None => true,
            };
            if passes {
                return encode_png(&picture);
            }
        }
        bail!("the picture was withheld, because the nudity check flagged it")
    }
}

/// Whether a prompt gives an age under 18, or a word for a child. Every pinned character's
/// descriptor opens with an age. Doubt counts as yes: it only costs a check.
pub fn shows_minor(prompt: &str) -> bool {
    static MINOR: LazyLock<Regex> = LazyLock::new(|| {
        let age = "0*(1[0-7]|[0-9])|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|(thir|four|fif|six|seven)teen";
        let child = "child(ren)?|kid|(school ?)?(boy|girl)|(pre-?)?teen(age[rd]?)?|bab(y|ies)|infant|toddler|minor|underage|youth|youngster|adolescent|juvenile|lad|lass";
        let pattern = format!(
            r"(?i)\b(({age})[\s\p{{Pd}}]*(years?|yrs?|y/?o|months?)|aged?:?\s+({age})|({child})s?)\b"
        );
        Regex::new(&pattern).expect("the pattern is valid")
    });
    MINOR.is_match(prompt)
}

/// A player's PNG or JPEG, upright, as a PNG with none of its metadata. It is not checked for nudity.
pub fn own_picture(file: &Path) -> Result<Vec<u8>> {
    let read = || {
        let mut decoder = ImageReader::open(file)?
            .with_guessed_format()?
            .into_decoder()?;
        let (orientation, (width, height)) = (decoder.orientation()?, decoder.dimensions());
        ensure!(
            u64::from(width) * u64::from(height) <= MOST_MEGAPIXELS * 1_000_000,
            "it is over the limit of {MOST_MEGAPIXELS} megapixels"
        );
        let mut picture = DynamicImage::from_decoder(decoder)?;
        if width.max(height) > LONGEST_SIDE {
            picture = picture.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
        }
        picture.apply_orientation(orientation);
        // What is transparent is paper.
        let mut paper = RgbaImage::from_pixel(picture.width(), picture.height(), Rgba([255; 4]));
        image::imageops::overlay(&mut paper, &picture, 0, 0);
        encode_png(&DynamicImage::from(paper).into_rgb8())
    };
    read().with_context(|| format!("can't read {} as a PNG or JPEG", file.display()))
}

fn encode_png(picture: &RgbImage) -> Result<Vec<u8>> {
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png)?;
    Ok(png.into_inner())
}

pub fn decode_png(png: &[u8]) -> Result<DynamicImage> {
    image::load_from_memory_with_format(png, ImageFormat::Png).context("a saved picture is damaged")
}
