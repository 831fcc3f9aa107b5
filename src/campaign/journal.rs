//! The journal that a kill leaves beside a save. SQLite obeys it unasked, whoever wrote it.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Ends a journal that names a "super-journal": any path, which SQLite then deletes.
const NAMES_A_FILE: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

fn beside(save: &Path) -> PathBuf {
    let mut name = save.as_os_str().to_owned();
    name.push("-journal");
    name.into()
}

/// Only a commit to several databases names a file, and the game makes none.
pub fn check(save: &Path) -> Result<()> {
    // SQLite looks beside the file that a link leads to.
    let (journal, mut end) = (beside(&save.canonicalize()?), [0; 8]);
    _ = File::open(&journal).and_then(|mut file| {
        file.seek(SeekFrom::End(-8))
            .and_then(|_| file.read_exact(&mut end))
    });
    ensure!(
        end != NAMES_A_FILE,
        "Talewright didn't write {}; remove it",
        journal.display()
    );
    Ok(())
}

/// Before another save takes this name: the journal would be played into it.
pub fn discard(save: &Path) -> io::Result<()> {
    match fs::remove_file(beside(save)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
