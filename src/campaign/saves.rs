//! The saves folder: from a campaign's name to its file.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Campaign, journal};
use crate::story::{Change, Edit, Step, StepId, prose};

const EXTENSION: &str = "tale";
/// File systems allow 255, and SQLite's journal adds to the name.
const LONGEST_STEM_BYTES: usize = 200;

/// A campaign's name: any words. Its file can't lie outside the saves folder.
#[derive(Clone, Debug, PartialEq)]
pub struct Name(String);

impl FromStr for Name {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = Self(prose::typed(text)?);
        ensure!(!name.0.is_empty(), "a campaign needs a name");
        ensure!(
            name.stem().len() <= LONGEST_STEM_BYTES,
            "that name is over the limit of {LONGEST_STEM_BYTES} bytes"
        );
        Ok(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Name {
    /// The name itself, but for characters that mean something to a file system.
    fn stem(&self) -> String {
        let spell = |(index, c): (usize, char)| match c {
            '/' | '\\' | ':' | '*' | '?' | '"' | '<' | '>' | '|' | '%' => encode(c),
            '.' if index == 0 => encode(c),
            _ => c.to_string(),
        };
        self.0.char_indices().map(spell).collect()
    }
}

fn encode(c: char) -> String {
    utf8_percent_encode(&c.to_string(), NON_ALPHANUMERIC).to_string()
}

#[derive(Clone, Debug)]
pub struct Saves(pub PathBuf);

impl Saves {
    /// The most lately played first.
    pub fn names(&self) -> Result<Vec<Name>> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for entry in
            fs::read_dir(&self.0).with_context(|| format!("can't read {}", self.0.display()))?
        {
            let path = entry?.path();
            let stem = path.file_stem().filter(|_| {
                path.extension()
                    .is_some_and(|extension| extension == EXTENSION)
            });
            if let Some(Ok(name)) = stem.map(|stem| {
                percent_decode_str(&stem.to_string_lossy())
                    .decode_utf8_lossy()
                    .parse()
            }) {
                found.push((
                    fs::metadata(&path)
                        .and_then(|file| file.modified())
                        .unwrap_or(SystemTime::UNIX_EPOCH),
                    name,
                ));
            }
        }
        found.sort_by_key(|(played, _)| std::cmp::Reverse(*played));
        Ok(found.into_iter().map(|(_, name)| name).collect())
    }

    /// A campaign whose opening scene was never told holds nothing, and gives up its name.
    pub fn check_free(&self, name: &Name) -> Result<()> {
        let taken = self.path(name).exists() && self.read(name)?.summary()?.turns > 0;
        ensure!(
            !taken,
            "there is already a campaign called \"{name}\"; choose another name"
        );
        Ok(())
    }

    /// `changes` come before the opening scene.
    pub fn create(
        &self,
        name: &Name,
        premise: &str,
        changes: Vec<Change>,
        seed: u64,
    ) -> Result<Campaign> {
        let (path, lock) = (self.path(name), self.lock(name)?);
        self.check_free(name)?;
        Campaign::create(&path, premise, seed)
            .with_context(|| format!("can't create {}", path.display()))?;
        let mut campaign = Campaign::open(&path, Some(lock))?;
        if !changes.is_empty() {
            let mut story = campaign.story()?;
            story.push(Step::Edit(Edit {
                id: StepId::FIRST,
                changes,
            }));
            campaign.commit(&story, None)?;
        }
        Ok(campaign)
    }

    /// `wanted`, with a number after it if it is taken.
    pub fn unused(&self, wanted: &str) -> Result<Name> {
        let mut name = wanted.parse()?;
        for number in 2.. {
            if !self.path(&name).exists() {
                break;
            }
            name = format!("{wanted} {number}").parse()?;
        }
        Ok(name)
    }

    pub fn rename(&self, name: &Name, new: &Name) -> Result<()> {
        self.move_to(name, self, new)
    }

    pub fn copy(&self, name: &Name, new: &Name) -> Result<()> {
        let (campaign, _lock) = (self.read(name)?, self.lock(new)?);
        self.check_free(new)?;
        let draft = tempfile::NamedTempFile::new_in(&self.0)?;
        campaign
            .db
            .execute("VACUUM INTO ?", [draft.path().to_string_lossy()])
            .with_context(|| format!("can't copy \"{name}\""))?;
        draft.as_file().sync_all()?;
        journal::discard(&self.path(new))?;
        draft.persist(self.path(new))?;
        Ok(())
    }

    /// Where deleted campaigns wait. Nothing empties it.
    pub fn trash(&self) -> Self {
        Self(self.0.join("trash"))
    }

    /// Moves a campaign to the trash, and gives its name there.
    pub fn delete(&self, name: &Name) -> Result<Name> {
        let (trash, kept) = (self.trash(), self.trash().unused(&name.0)?);
        self.move_to(name, &trash, &kept)?;
        // The trash is listed in order of deletion.
        _ = File::open(trash.path(&kept)).and_then(|file| file.set_modified(SystemTime::now()));
        Ok(kept)
    }

    /// Brings a campaign back from the trash, and gives its name now.
    pub fn restore(&self, name: &Name) -> Result<Name> {
        let restored = self.unused(&name.0)?;
        self.trash().move_to(name, self, &restored)?;
        Ok(restored)
    }

    fn move_to(&self, name: &Name, folder: &Self, new: &Name) -> Result<()> {
        let (path, _lock) = (self.existing(name)?, self.lock(name)?);
        folder.check_free(new)?;
        let _new_lock = folder.lock(new)?;
        // Opening it settles any journal that a kill left, which wouldn't follow the file. A damaged save moves as it is.
        _ = self.read(name);
        journal::discard(&folder.path(new))?;
        fs::rename(&path, folder.path(new))
            .with_context(|| format!("can't move {}", path.display()))
    }

    /// Opens a campaign to play it, which only one process may do at a time.
    pub fn play(&self, name: &Name) -> Result<Campaign> {
        Campaign::open(&self.existing(name)?, Some(self.lock(name)?))
    }

    /// Opens a campaign to look at it, even while it is being played.
    pub fn read(&self, name: &Name) -> Result<Campaign> {
        Campaign::open(&self.existing(name)?, None)
    }

    /// A file that the player named by hand may hold characters that we would have encoded.
    fn path(&self, name: &Name) -> PathBuf {
        let by_hand = self.0.join(format!("{name}.{EXTENSION}"));
        if !name.0.contains(['/', '%']) && by_hand.exists() {
            by_hand
        } else {
            self.0.join(format!("{}.{EXTENSION}", name.stem()))
        }
    }

    fn existing(&self, name: &Name) -> Result<PathBuf> {
        let path = self.path(name);
        ensure!(
            path.exists(),
            "there is no campaign called \"{name}\"; `talewright list` shows those there are"
        );
        Ok(path)
    }

    /// A file of its own, since on macOS a lock on the save would block SQLite's.
    fn lock(&self, name: &Name) -> Result<File> {
        let folder = self.0.join(".locks");
        let file =
            fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(name.stem())));
        let file = file.with_context(|| format!("can't write to {}", self.0.display()))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "\"{name}\" is in use: it is open in another terminal, or its last picture and speech are still being made"
                )
            }
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("can't lock \"{name}\""))
            }
        }
    }
}
