//! The voices in a model's folder. Each is loaded when it is first wanted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

/// Each voice's id and file.
pub type Files = BTreeMap<String, PathBuf>;

/// The Piper voices that stand in for Kokoro's, whose ids have `f` or `m` as their second letter.
const STAND_INS: [(&str, &str); 2] = [("f_", "en_US-ljspeech-medium"), ("m_", "en_US-john-medium")];
/// The semitones by which one voice plays many of Kokoro's.
#[rustfmt::skip]
const OFFSETS: [(&str, f32); 14] = [
    ("bf_isabella", 5.0), ("af_bella", 3.0), ("af_sarah", 2.0), ("bf_emma", -2.0), ("af_aoede", -3.0), ("af_kore", -4.0),
    ("af_nova", -5.0), ("af_nicole", -5.5), ("af_alloy", -6.0),
    ("bm_george", 5.0), ("am_fenrir", 3.0), ("bm_fable", 1.5), ("am_michael", -1.0), ("am_puck", -3.5),
];

pub struct Shelf<T> {
    voices: BTreeMap<String, (PathBuf, OnceLock<T>)>,
    narrator: String,
    load: fn(&Path) -> Result<T>,
}

pub fn is_piper(folder: &Path) -> bool {
    !folder.join("voices").exists() && !ending_in(".onnx.json", folder).is_empty()
}

pub fn list(folder: &Path) -> Result<Files> {
    let voices = if is_piper(folder) {
        ending_in(".onnx", folder)
    } else {
        ending_in(".bin", &folder.join("voices"))
    };
    ensure!(
        !voices.is_empty(),
        "the voice files are missing (`talewright models pull kokoro` gets them): {}",
        folder.join("voices").display()
    );
    Ok(voices)
}

/// As deep as the hub keeps Piper's voices.
fn ending_in(ending: &str, folder: &Path) -> Files {
    let files = WalkDir::new(folder).max_depth(5).into_iter().flatten();
    let named = |file: walkdir::DirEntry| {
        Some((
            file.file_name().to_str()?.strip_suffix(ending)?.to_owned(),
            file.into_path(),
        ))
    };
    files.filter_map(named).collect()
}

impl<T> Shelf<T> {
    /// Ids are matched against the folder's listing, so none can name a file elsewhere.
    pub fn open(folder: &Path, narrator: &str, load: fn(&Path) -> Result<T>) -> Result<Self> {
        let files = list(folder)?;
        let any = files
            .keys()
            .next()
            .filter(|_| is_piper(folder) && stand_in(narrator).is_some());
        let choices = [Some(narrator), stand_in(narrator), any.map(String::as_str)];
        let found = choices
            .into_iter()
            .flatten()
            .find(|id| files.contains_key(*id))
            .with_context(|| {
                let ids: Vec<_> = files.keys().map(String::as_str).collect();
                format!(
                    "there is no voice {narrator:?} in {}; it has {}",
                    folder.display(),
                    ids.join(", ")
                )
            })?;
        let shelf = Self {
            narrator: found.to_owned(),
            voices: files
                .into_iter()
                .map(|(id, path)| (id, (path, OnceLock::new())))
                .collect(),
            load,
        };
        shelf.narrator()?;
        Ok(shelf)
    }

    pub fn get(&self, id: &str) -> Option<Result<&T>> {
        let (path, loaded) = self.voices.get(id)?;
        Some(loaded.get().map_or_else(
            || (self.load)(path).map(|voice| loaded.get_or_init(|| voice)),
            Ok,
        ))
    }

    pub fn narrator(&self) -> Result<&T> {
        self.get(&self.narrator)
            .context("the narrator has no voice")?
    }

    /// That voice, or else another with the semitones that set it apart.
    pub fn nearest(&self, id: Option<&String>) -> Result<(&T, f32)> {
        let Some(id) = id else {
            return Ok((self.narrator()?, 0.0));
        };
        if let Some(voice) = self.get(id) {
            return Ok((voice?, 0.0));
        }
        let other = stand_in(id)
            .filter(|other| self.voices.contains_key(*other))
            .unwrap_or(&self.narrator);
        let offset = OFFSETS
            .iter()
            .find(|(known, _)| known == id)
            .map_or(1.0, |(_, offset)| *offset);
        Ok((self.get(other).context("the voice has gone")??, offset))
    }
}

/// Whether `id` is among `voices`, or is one of the cast that one of them plays.
pub fn can_play(voices: &[String], id: &str) -> bool {
    let other = stand_in(id).filter(|_| OFFSETS.iter().any(|(known, _)| *known == id));
    voices
        .iter()
        .any(|voice| voice == id || Some(&**voice) == other)
}

fn stand_in(id: &str) -> Option<&'static str> {
    STAND_INS
        .iter()
        .find(|(sex, _)| id.get(1..3) == Some(sex))
        .map(|(_, voice)| *voice)
}
