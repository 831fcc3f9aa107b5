//! The planner's state on disk, so that what was read once needn't be read again. It is disposable.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Bookmark, Local, Part, Planner, Runner, Token};

/// Beyond this the least recently used go, except for the newest two.
const MOST_BYTES: u64 = 2 << 30;
/// Enough to retry the last turn after resuming.
const KEPT_BOOKMARKS: usize = 2;

/// A folder of files, each a line of JSON, the states that it gives the lengths of, and a CRC-32: llama.cpp takes any numbers.
pub struct Snapshots(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Header<Note> {
    note: Note,
    tokens: Vec<i32>,
    /// Each bookmark's position and length.
    bookmarks: Vec<(usize, usize)>,
}

impl Snapshots {
    /// Keeps the planner's state and a note under `key`, for this model alone. A server keeps its own.
    pub fn keep(&self, planner: &Planner, key: impl Hash, note: impl Serialize) -> Result<()> {
        let Some(local) = planner.local().filter(|local| !local.has_sliding_window()) else {
            return Ok(());
        };
        let bookmarks =
            &planner.bookmarks[planner.bookmarks.len().saturating_sub(KEPT_BOOKMARKS)..];
        let header = Header {
            note,
            tokens: planner.cached.iter().map(|token| token.0).collect(),
            bookmarks: bookmarks
                .iter()
                .map(|bookmark| (bookmark.position, bookmark.state.len()))
                .collect(),
        };
        fs::create_dir_all(&self.0)?;
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        let (header, whole, mut sum) = (
            serde_json::to_string(&header)? + "\n",
            local.state(Part::Whole),
            crc32fast::Hasher::new(),
        );
        let states = bookmarks.iter().map(|bookmark| &*bookmark.state);
        for part in [header.as_bytes()]
            .into_iter()
            .chain(states)
            .chain([&*whole])
        {
            sum.update(part);
            draft.write_all(part)?;
        }
        draft.write_all(&sum.finalize().to_le_bytes())?;
        draft.persist(self.path(local, key))?;
        self.prune()
    }

    /// Puts the planner in the state kept under `key`, if there is one and `wanted` accepts its note.
    pub fn recover<Note: DeserializeOwned, T>(
        &self,
        planner: &mut Planner,
        key: impl Hash,
        wanted: impl FnOnce(Note) -> Option<T>,
    ) -> Option<T> {
        let file = File::open(self.path(planner.local()?, key)).ok()?;
        // SAFETY: the map lasts only for this call, and a snapshot is replaced whole, never written in place.
        let bytes = unsafe { memmap2::Mmap::map(&file) }.ok()?;
        let (bytes, sum) = bytes.split_last_chunk()?;
        let (header, mut rest) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
        let header: Header<Note> = serde_json::from_slice(header).ok()?;
        let accepted =
            wanted(header.note).filter(|_| crc32fast::hash(bytes).to_le_bytes() == *sum)?;
        let bookmark = |(position, length)| {
            Some(Bookmark {
                position,
                state: rest.split_off(..length)?.to_vec(),
            })
        };
        let bookmarks = header
            .bookmarks
            .into_iter()
            .map(bookmark)
            .collect::<Option<_>>()?;
        planner.forget();
        let Runner::Local(local) = &mut planner.runner else {
            return None;
        };
        local
            .set_state(Part::Whole, rest)
            .inspect_err(|_| planner.forget())
            .ok()?;
        (planner.cached, planner.bookmarks) =
            (header.tokens.into_iter().map(Token).collect(), bookmarks);
        _ = file.set_modified(SystemTime::now());
        Some(accepted)
    }

    fn path(&self, planner: &Local, key: impl Hash) -> PathBuf {
        let mut hasher = DefaultHasher::new();
        (
            env!("CARGO_PKG_VERSION"),
            &planner.identity,
            planner.capacity(),
            key,
        )
            .hash(&mut hasher);
        self.0.join(format!("{:016x}.state", hasher.finish()))
    }

    fn prune(&self) -> Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let entry = entry?;
            files.push((
                entry.metadata()?.modified()?,
                entry.metadata()?.len(),
                entry.path(),
            ));
        }
        files.sort();
        let mut total = 0;
        for (age, (_, bytes, path)) in files.into_iter().rev().enumerate() {
            total += bytes;
            if total > MOST_BYTES && age >= 2 {
                fs::remove_file(&path)
                    .with_context(|| format!("can't remove {}", path.display()))?;
            }
        }
        Ok(())
    }
}
