//! Keepsakes: a campaign as a storybook, an e-book, a text, an audiobook or a film.
//!
//! Each is written a turn at a time, so memory doesn't grow with the story. None needs a model.

mod audiobook;
mod book;
mod camera;
mod epub;
mod ffmpeg;
mod film;
mod html;
mod markdown;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::media::Mixdown;
pub use book::Book;
pub use markdown::text as markdown_text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Html,
    Epub,
    Markdown,
    /// With its extension.
    Audio(&'static str),
    Film,
}

const FORMATS: [(&str, Format); 13] = [
    ("html", Format::Html),
    ("htm", Format::Html),
    ("epub", Format::Epub),
    ("md", Format::Markdown),
    ("markdown", Format::Markdown),
    ("wav", Format::Audio("wav")),
    ("m4b", Format::Audio("m4b")),
    ("m4a", Format::Audio("m4a")),
    ("mp3", Format::Audio("mp3")),
    ("ogg", Format::Audio("ogg")),
    ("opus", Format::Audio("opus")),
    ("flac", Format::Audio("flac")),
    ("mp4", Format::Film),
];

/// A file to be written, checked before any work is done for it.
pub struct Keepsake {
    pub format: Format,
    folder: PathBuf,
    /// The file's name, and that without its extension.
    name: String,
    stem: String,
    may_replace: bool,
}

/// Hears the number of each turn as it is reached.
pub type Watch<'a> = dyn FnMut(usize) + 'a;

impl Keepsake {
    pub fn new(file: &Path, may_replace: bool) -> Result<Self> {
        let found = FORMATS.iter().find(|(known, _)| {
            file.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case(known))
        });
        let (_, format) = *found.with_context(|| {
            format!(
                "{} must end in one of: .{}",
                file.display(),
                FORMATS.map(|(extension, _)| extension).join(", .")
            )
        })?;
        let [name, stem] = [file.file_name(), file.file_stem()].map(|part| {
            part.and_then(|part| part.to_str())
                .map(String::from)
                .context("the file's name is not UTF-8")
        });
        let folder = std::path::absolute(file)?
            .parent()
            .context("the file has no folder")?
            .to_owned();
        ensure!(
            folder.is_dir(),
            "can't write {}: its folder doesn't exist",
            file.display()
        );
        let keepsake = Self {
            format,
            folder,
            name: name?,
            stem: stem?,
            may_replace,
        };
        keepsake.check_free(Path::new(&keepsake.name))?;
        keepsake.workroom()?;
        if format.needs_speech() && format != Format::Audio("wav") {
            ffmpeg::check()?;
        }
        Ok(keepsake)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn stem(&self) -> &str {
        &self.stem
    }

    /// Gives the files written. They are made beside their place and then moved, so a failure leaves nothing.
    pub fn write(
        &self,
        book: &Book,
        mixdown: impl FnOnce() -> Mixdown,
        watch: &mut Watch,
    ) -> Result<Vec<PathBuf>> {
        let workroom = self.workroom()?;
        let (made, scratch) = (workroom.path().join("made"), workroom.path());
        std::fs::create_dir(&made)?;
        let file = made.join(&self.name);
        match self.format {
            Format::Html => html::write(book, &file, &self.stem, watch)?,
            Format::Epub => epub::write(book, &file, watch)?,
            Format::Markdown => markdown::write(book, &file, &self.stem, watch)?,
            Format::Audio(extension) => std::fs::rename(
                audiobook::write(book, mixdown(), scratch, extension, watch)?,
                file,
            )?,
            Format::Film => std::fs::rename(film::write(book, mixdown(), scratch, watch)?, file)?,
        }
        let mut names = Vec::new();
        for entry in walkdir::WalkDir::new(&made).sort_by_file_name() {
            let path = entry?.into_path();
            names.extend(
                path.is_file()
                    .then(|| path.strip_prefix(&made).map(Path::to_owned))
                    .transpose()?,
            );
        }
        names.iter().try_for_each(|name| self.check_free(name))?;
        let place = |name: PathBuf| {
            let target = self.folder.join(&name);
            let moved = std::fs::create_dir_all(target.parent().unwrap_or(&self.folder))
                .and_then(|()| std::fs::rename(made.join(name), &target));
            moved
                .with_context(|| format!("can't write {}", target.display()))
                .map(|()| target)
        };
        names.into_iter().map(place).collect()
    }

    fn workroom(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.folder)
            .with_context(|| format!("can't write to {}", self.folder.display()))
    }

    fn check_free(&self, name: &Path) -> Result<()> {
        let path = self.folder.join(name);
        ensure!(
            self.may_replace || path.symlink_metadata().is_err(),
            "{} already exists; choose another name, or pass --force",
            path.display()
        );
        Ok(())
    }
}

impl Format {
    pub fn needs_speech(self) -> bool {
        matches!(self, Self::Audio(_) | Self::Film)
    }
}
