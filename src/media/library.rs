//! The sounds that there are: the built-in set, and the files in the player's `sounds/` folder.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use super::{Clip, synth};
use crate::config::{Home, Settings};
use crate::story::sound::{Layer, Sound};
use crate::story::{NONE, prose};

const FILE: &str = "sounds/sounds.toml";
const FORMATS: [&str; 4] = ["wav", "flac", "ogg", "mp3"];
const MOST_FILES: usize = 10_000;
/// Of a file's name. The planner has to write it.
const MOST_NAME_WORDS: usize = 5;

#[derive(Default)]
pub struct Library {
    sounds: Vec<Sound>,
    entries: BTreeMap<String, Entry>,
}

/// `sounds/sounds.toml` explains each field.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    layers: Option<Vec<Layer>>,
    tags: Option<Vec<String>>,
    level: Option<f32>,
    pauses: Option<[f32; 2]>,
    /// Without one, it is synthesised.
    #[serde(skip)]
    file: Option<PathBuf>,
}

impl Library {
    /// Empty where ambience is off.
    pub fn for_settings(settings: &Settings, home: &Home) -> Result<Self> {
        if settings.has_ambience() {
            Self::open(home)
        } else {
            Ok(Self::default())
        }
    }

    /// Reads no sound yet. A file with a built-in sound's name replaces it.
    pub fn open(home: &Home) -> Result<Self> {
        let mut entries: BTreeMap<String, Entry> =
            toml::from_str(include_str!("../../sounds/sounds.toml"))?;
        for file in files(&home.sounds())? {
            let found = Entry::of_file(file.strip_prefix(home.sounds())?);
            let [stem, folder] = [file.file_stem(), file.parent().and_then(Path::file_name)]
                .map(|part| part.unwrap_or_default().to_string_lossy());
            let is_free =
                |name: &String| entries.get(name).is_none_or(|entry| entry.file.is_none());
            let name = [name(&stem), name(&format!("{folder} {stem}"))]
                .into_iter()
                .find(is_free)
                .unwrap_or_default();
            if !name.is_empty() && name != NONE {
                entries.entry(name).or_insert(found).file = Some(file);
            }
        }
        let chosen: BTreeMap<String, Entry> = toml::from_str(&home.text(FILE, "")?)
            .with_context(|| format!("{FILE} doesn't parse"))?;
        for (
            key,
            Entry {
                layers,
                tags,
                level,
                pauses,
                ..
            },
        ) in chosen
        {
            let entry = entries.get_mut(&name(&key)).with_context(|| {
                format!("{FILE} describes \"{key}\", and no sound has that name")
            })?;
            ensure!(
                level.is_none_or(|level| (-40.0..=12.0).contains(&level)),
                "{FILE}: the level of \"{key}\" must be from -40 to 12"
            );
            ensure!(
                pauses.is_none_or(|[least, most]| least >= 1.0 && (least..=3600.0).contains(&most)),
                "{FILE}: the pauses of \"{key}\" must be from 1 to 3600, the least first"
            );
            let old = std::mem::take(entry);
            *entry = Entry {
                layers: layers.or(old.layers),
                tags: tags.or(old.tags),
                level: level.or(old.level),
                pauses: pauses.or(old.pauses),
                file: old.file,
            };
        }
        let sound = |(name, entry): (&String, &Entry)| Sound {
            name: name.clone(),
            layers: entry.layers.clone().unwrap_or_default(),
            tags: entry
                .tags
                .iter()
                .flatten()
                .flat_map(|tag| prose::words(tag))
                .collect(),
        };
        Ok(Self {
            sounds: entries.iter().map(sound).collect(),
            entries,
        })
    }

    pub fn sounds(&self) -> &[Sound] {
        &self.sounds
    }

    /// Ready for a layer, at `volume` times its level. `None` for a sound that isn't here, as in someone else's campaign.
    pub fn clip(&self, name: &str, layer: Layer, volume: f32) -> Result<Option<Clip>> {
        // The longest that is kept, and LUFS. Speech is near -19 on two channels.
        let (seconds, usual) = match layer {
            Layer::Bed => (120, -35.0),
            Layer::Mood => (120, -39.0),
            Layer::Often | Layer::Effect => (15, -27.0),
        };
        let Some(entry) = self.entries.get(name) else {
            return Ok(None);
        };
        let clip = match &entry.file {
            Some(file) => Clip::read(file, Duration::from_secs(seconds))?,
            None => synth::render(name).with_context(|| format!("no sound is called {name}"))?,
        };
        let clip = if matches!(layer, Layer::Bed | Layer::Mood) {
            clip.looped()
        } else {
            clip.faded()
        };
        clip.levelled(
            usual + entry.level.unwrap_or(0.0) + rodio::math::linear_to_db(volume.max(1e-9)),
        )
        .map(Some)
    }

    /// In seconds.
    pub fn pauses(&self, name: &str) -> Range<f32> {
        let [least, most] = self
            .entries
            .get(name)
            .and_then(|entry| entry.pauses)
            .unwrap_or([15.0, 45.0]);
        least..most
    }
}

impl Entry {
    /// A folder says what a file is for, and the other words of its path are its tags.
    fn of_file(path: &Path) -> Self {
        let said = |path: &Path| {
            prose::words(&path.to_string_lossy())
                .filter(|word| word.contains(char::is_alphabetic))
                .collect::<Vec<_>>()
        };
        let layer = |word: &String| match word.trim_end_matches('s') {
            "bed" | "ambience" | "ambient" | "loop" => Some(Layer::Bed),
            "mood" | "music" => Some(Layer::Mood),
            "effect" | "sfx" => Some(Layer::Effect),
            _ => None,
        };
        let layers = match said(path.parent().unwrap_or(path)).iter().find_map(layer) {
            Some(Layer::Effect) | None => vec![Layer::Often, Layer::Effect],
            Some(layer) => vec![layer],
        };
        let tags = said(&path.with_extension(""))
            .into_iter()
            .filter(|word| layer(word).is_none() && !prose::is_filler(word));
        let singular = |word: String| {
            word.strip_suffix('s')
                .filter(|stem| !stem.ends_with('s'))
                .map_or(word.clone(), String::from)
        };
        Self {
            layers: Some(layers),
            tags: Some(tags.map(singular).collect()),
            ..Self::default()
        }
    }
}

/// Plain words, which mean nothing to a grammar or a call.
fn name(text: &str) -> String {
    let words: Vec<_> = prose::words(&deunicode::deunicode(text).replace('\'', ""))
        .take(MOST_NAME_WORDS)
        .collect();
    words
        .join(" ")
        .chars()
        .take(60)
        .collect::<String>()
        .trim()
        .to_owned()
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let all = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown)
        .flatten();
    let is_sound = |file: &PathBuf| {
        file.extension().is_some_and(|ending| {
            FORMATS
                .iter()
                .any(|format| ending.eq_ignore_ascii_case(format))
        })
    };
    let files: Vec<_> = all
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path)
        .filter(is_sound)
        .take(MOST_FILES + 1)
        .collect();
    ensure!(
        files.len() <= MOST_FILES,
        "{} has over {MOST_FILES} sounds",
        folder.display()
    );
    Ok(files)
}
