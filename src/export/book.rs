//! A campaign as every format sees it. Its media stays in the save until a page asks for it.

use std::time::Duration;

use anyhow::{Result, ensure};
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use minijinja::Environment;
use serde::Serialize;

use crate::campaign::{MediaKind, Shared};
use crate::infer::speech::SAMPLE_RATE;
use crate::media::{Recording, decode_png};
use crate::story::{CHAPTER_TURNS, EntryId, Kind, Manner, Story, Turn, prose};

const JPEG_QUALITY: u8 = 88;

pub struct Book<'a> {
    pub(super) campaign: &'a Shared,
    pub(super) story: &'a Story,
    pub(super) front: Front,
    pub(super) pages: Vec<Page<'a>>,
}

#[derive(Serialize)]
pub struct Front {
    pub title: String,
    pub premise: String,
    pub cast: Vec<Member>,
    pub has_ended: bool,
}

#[derive(Serialize)]
pub struct Member {
    pub name: String,
    pub look: String,
    pub is_hero: bool,
}

#[derive(Serialize)]
pub struct Page<'a> {
    #[serde(skip)]
    pub turn: &'a Turn,
    pub number: usize,
    /// Empty where the player did nothing.
    pub action: String,
    pub sentences: Vec<String>,
    /// What the picture shows.
    pub caption: String,
    pub is_epilogue: bool,
}

impl<'a> Book<'a> {
    pub fn new(title: &str, campaign: &'a Shared, story: &'a Story) -> Result<Self> {
        ensure!(
            story.last_turn().is_some(),
            "the opening scene isn't told yet"
        );
        let page = |(number, turn): (usize, &'a Turn)| Page {
            turn,
            number,
            action: match turn.action.manner {
                Manner::Opening | Manner::Continue => String::new(),
                Manner::Do | Manner::Story => printable(&turn.action.text),
                Manner::Say => printable(&turn.action.to_string()),
            },
            sentences: prose::sentences(turn.narration())
                .into_iter()
                .map(printable)
                .collect(),
            caption: printable(&turn.calls.action),
            is_epilogue: turn.is_epilogue(),
        };
        let cast = story.record().of_kind(Kind::Character).map(|entry| Member {
            name: printable(&entry.name),
            look: printable(&entry.look.descriptor()),
            is_hero: entry.id == EntryId::PLAYER,
        });
        let front = Front {
            title: printable(title),
            premise: printable(&story.premise),
            cast: cast.collect(),
            has_ended: story.turns_left() == Some(0),
        };
        Ok(Self {
            campaign,
            story,
            front,
            pages: (1..).zip(story.turns()).map(page).collect(),
        })
    }

    pub(super) fn chapters(&self) -> impl Iterator<Item = (usize, &[Page<'a>])> {
        (1..).zip(self.pages.chunks(CHAPTER_TURNS))
    }

    /// A damaged picture is none, as on the screen.
    pub(super) fn picture(&self, page: &Page) -> Result<Option<RgbImage>> {
        let png = self
            .campaign
            .lock()
            .picture(&self.story.scene(page.turn.id))?;
        Ok(png.and_then(|png| Some(decode_png(&png).ok()?.into_rgb8())))
    }

    pub(super) fn jpeg(&self, page: &Page) -> Result<Option<Vec<u8>>> {
        let encode = |picture: RgbImage| {
            let mut jpeg = Vec::new();
            JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY).encode_image(&picture)?;
            Ok(jpeg)
        };
        self.picture(page)?.map(encode).transpose()
    }

    /// How long each sentence is spoken for. It is empty for a turn with no speech.
    pub(super) fn spoken(&self, page: &Page) -> Result<Vec<Duration>> {
        let json = self
            .campaign
            .lock()
            .media(page.turn.id, MediaKind::Sentences)?;
        let samples: Vec<u32> = json
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default();
        let is_sound =
            samples.iter().map(|count| *count as usize).sum::<usize>() <= Recording::LONGEST_SAVED;
        Ok(samples
            .into_iter()
            .filter(|_| is_sound)
            .map(|count| Duration::from_secs(count.into()) / SAMPLE_RATE)
            .collect())
    }
}

/// Every value is escaped, unless the template marks it `safe`.
pub fn templates(sources: &[(&'static str, &'static str)]) -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_auto_escape_callback(|_| minijinja::AutoEscape::Html);
    templates.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .build()?,
    );
    sources
        .iter()
        .try_for_each(|(name, source)| templates.add_template(name, source))?;
    Ok(templates)
}

/// One line, with no character that XML forbids.
fn printable(text: &str) -> String {
    prose::one_line(&text.replace(['\u{fffe}', '\u{ffff}'], ""))
}
