//! The painter behind its nudity check. No picture leaves here unchecked unless the player said so.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, RgbImage, Rgba, RgbaImage};
use regex::Regex;

use crate::infer::classifier::Classifier;
use crate::infer::cores;
use crate::infer::diffusion::{HEIGHT, Noise, Order, Painter, WIDTH, Watch};

const NUDITY_LABEL: &str = "nsfw";
/// Draws of one picture before it is withheld.
const DRAWS: u64 = 3;
/// The classifier's probability from which a picture is flagged.
const FLAGGED_FROM: f32 = 0.5;
const MINOR_FLAGGED_FROM: f32 = 0.2;
/// Of a player's own picture, and the pixels that it is scaled down to.
const MOST_MEGAPIXELS: u64 = 64;
const LONGEST_SIDE: u32 = 1280;
/// A portrait is painted with about a scene's pixels, and kept smaller, as each costs klein tokens.
const SITTING_SIDE: u32 = 384;
const PORTRAIT_SIDE: u32 = 256;
/// PNG text chunks: the noise that a picture came from, and whether it shows someone under 18.
const SEED_KEYWORD: &str = "Seed";
const MINOR_KEYWORD: &str = "Minor";

/// The nudity check, as the settings have it.
pub struct Screen {
    /// Otherwise only pictures of minors are checked.
    pub every_picture: bool,
    /// The classifier's folder, or why there is none.
    pub classifier: Result<PathBuf>,
}

/// What an edit must know of the picture before it.
#[derive(Clone, Copy)]
struct Origin {
    seed: u64,
    minor: bool,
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

    pub fn takes_references(&self) -> bool {
        self.painter.takes_references()
    }

    /// What the player should know of where the painter runs, since the last call.
    pub fn take_notices(&mut self) -> Vec<String> {
        self.painter.take_notices()
    }

    /// A PNG, as each of these gives. A flagged picture is drawn again from other noise.
    /// `portraits` are only for a painter that takes references.
    pub fn paint(&mut self, prompt: &str, seed: u64, portraits: &[Vec<u8>]) -> Result<Vec<u8>> {
        let references = portraits
            .iter()
            .map(|png| reference(png, PORTRAIT_SIDE, PORTRAIT_SIDE))
            .collect::<Result<Vec<_>>>()?;
        let faces = if references.is_empty() {
            ""
        } else {
            ". The people have the faces of those in the reference pictures"
        };
        self.scene(
            &format!("{prompt}{faces}"),
            Origin {
                seed,
                minor: shows_minor(prompt),
            },
            &references,
        )
    }

    /// Changes one `detail` of an earlier picture. `prompt` is the whole scene with that detail, for
    /// a painter that can only draw it again from the same noise. A player's own picture is never edited.
    pub fn retouch(
        &mut self,
        earlier: &[u8],
        detail: &str,
        prompt: &str,
        seed: u64,
    ) -> Result<Vec<u8>> {
        match origin_of(earlier) {
            Some(origin) if self.takes_references() => {
                let instruction = format!(
                    "Change only this, and keep the rest of the picture as it is: {detail}"
                );
                self.scene(
                    &instruction,
                    Origin {
                        seed,
                        minor: origin.minor || shows_minor(prompt),
                    },
                    &[reference(earlier, WIDTH, HEIGHT)?],
                )
            }
            origin => self.paint(prompt, origin.map_or(seed, |origin| origin.seed), &[]),
        }
    }

    pub fn portrait(&mut self, prompt: &str, seed: u64, watch: &Watch) -> Result<Vec<u8>> {
        let (picture, _) =
            self.first_passing(shows_minor(prompt), draws(seed), watch, |painter, seed| {
                let noise = Noise::seeded(*seed);
                painter.paint_order(
                    Order {
                        width: SITTING_SIDE,
                        height: SITTING_SIDE,
                        ..Order::scene(prompt, &noise)
                    },
                    watch,
                )
            })?;
        encode_png(
            &image::imageops::resize(
                &picture,
                PORTRAIT_SIDE,
                PORTRAIT_SIDE,
                FilterType::CatmullRom,
            ),
            None,
        )
    }

    /// From exactly this noise, so a flagged picture is withheld at once.
    pub fn paint_from(&mut self, prompt: &str, noise: Noise) -> Result<Vec<u8>> {
        let (picture, _) = self.first_passing(
            shows_minor(prompt),
            [noise],
            &|| Ok(()),
            |painter, noise| painter.paint(prompt, noise),
        )?;
        encode_png(&picture, None)
    }

    fn scene(&mut self, prompt: &str, origin: Origin, references: &[RgbImage]) -> Result<Vec<u8>> {
        let (picture, seed) = self.first_passing(
            origin.minor,
            draws(origin.seed),
            &|| Ok(()),
            |painter, seed| {
                let noise = Noise::seeded(*seed);
                painter.paint_order(
                    Order {
                        references,
                        ..Order::scene(prompt, &noise)
                    },
                    &|| Ok(()),
                )
            },
        )?;
        encode_png(&picture, Some(Origin { seed, ..origin }))
    }

    fn first_passing<Draw>(
        &mut self,
        minor: bool,
        draws: impl IntoIterator<Item = Draw>,
        watch: &Watch,
        paint: impl Fn(&mut Painter, &Draw) -> Result<RgbImage>,
    ) -> Result<(RgbImage, Draw)> {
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
        for draw in draws {
            let picture = cores::alone(|| paint(&mut self.painter, &draw))?;
            watch()?;
            let passes = match check {
                Some((classifier, label)) => {
                    cores::alone(|| classifier.classify(&picture))?[*label] < limit
                }
                None => true,
            };
            if passes {
                return Ok((picture, draw));
            }
        }
        bail!("the picture was withheld, because the nudity check flagged it")
    }
}

fn draws(seed: u64) -> impl Iterator<Item = u64> {
    (0..DRAWS).map(move |draw| seed ^ draw << 60)
}

fn reference(png: &[u8], width: u32, height: u32) -> Result<RgbImage> {
    Ok(decode_png(png)?
        .resize_to_fill(width, height, FilterType::CatmullRom)
        .into_rgb8())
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
        encode_png(&DynamicImage::from(paper).into_rgb8(), None)
    };
    read().with_context(|| format!("can't read {} as a PNG or JPEG", file.display()))
}

fn encode_png(picture: &RgbImage, origin: Option<Origin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, picture.width(), picture.height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    if let Some(Origin { seed, minor }) = origin {
        encoder.add_text_chunk(MINOR_KEYWORD.to_owned(), minor.to_string())?;
        encoder.add_text_chunk(SEED_KEYWORD.to_owned(), seed.to_string())?;
    }
    let mut writer = encoder.write_header()?;
    writer.write_image_data(picture)?;
    writer.finish()?;
    Ok(bytes)
}

fn origin_of(png: &[u8]) -> Option<Origin> {
    let reader = png::Decoder::new(Cursor::new(png)).read_info().ok()?;
    let text = |keyword| {
        Some(
            &reader
                .info()
                .uncompressed_latin1_text
                .iter()
                .find(|chunk| chunk.keyword == keyword)?
                .text,
        )
    };
    Some(Origin {
        seed: text(SEED_KEYWORD)?.parse().ok()?,
        minor: text(MINOR_KEYWORD)?.parse().ok()?,
    })
}

pub fn decode_png(png: &[u8]) -> Result<DynamicImage> {
    image::load_from_memory_with_format(png, ImageFormat::Png).context("a saved picture is damaged")
}
