//! Where a player's files live.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Settings, prompts and grammars are a few kilobytes each.
const LARGEST_TEXT_BYTES: u64 = 1 << 20;

/// The folder that holds `talewright.toml`, `saves/`, `models/` and any overrides.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// `folder`, or the platform's data folder.
    pub fn new(folder: Option<PathBuf>) -> Result<Self> {
        let platform = || {
            Some(
                directories::ProjectDirs::from("", "", "talewright")?
                    .data_dir()
                    .to_owned(),
            )
        };
        folder
            .or_else(platform)
            .map(Self)
            .context("this system names no home folder; pass --home")
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("talewright.toml")
    }

    pub fn saves(&self) -> PathBuf {
        self.0.join("saves")
    }

    pub fn models(&self) -> PathBuf {
        self.0.join("models")
    }

    pub fn sounds(&self) -> PathBuf {
        self.0.join("sounds")
    }

    /// Disposable.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub fn log_file(&self) -> PathBuf {
        self.0.join("talewright.log")
    }

    /// The player's file at `name`, such as `prompts/system.md`, or else the embedded one.
    pub fn text(&self, name: &str, embedded: &'static str) -> Result<Cow<'static, str>> {
        let path = self.0.join(name);
        Ok(if path.exists() {
            read_text(&path)?.into()
        } else {
            embedded.into()
        })
    }
}

/// A text file as editors save it: UTF-8 or marked UTF-16, with any line endings.
pub fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_TEXT_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("can't read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= LARGEST_TEXT_BYTES,
        "{} is over the limit of 1 MiB",
        path.display()
    );
    decode_text(&bytes).with_context(|| format!("can't read {}", path.display()))
}

pub fn decode_text(bytes: &[u8]) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "it is not UTF-8 text; save it as UTF-8"
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
