//! Other programs' files: character cards, lorebooks, story cards and sampler presets.
//!
//! Each is a stranger's. Only its text is taken, and nothing in it names a file or gives the narrator orders.

mod card;
mod container;
mod fields;
mod lorebook;
mod macros;
mod preset;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::story::lore::Lorebook;
use crate::story::{Change, Record};
use macros::Macros;
pub use preset::read_preset;

/// What a file comes to.
#[derive(Debug, PartialEq)]
pub struct Import {
    pub book: Lorebook,
    /// A card's own way to begin.
    pub premise: Option<String>,
    pub report: Report,
}

/// What was used, and how much of what was skipped.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    used: Vec<String>,
    skipped: BTreeMap<String, usize>,
}

/// Reads a card or lore, whatever the file is called. What `record` has already is left out.
pub fn read(file: &Path, record: &Record) -> Result<Import> {
    let import = container::read(file).and_then(|bytes| parse(&bytes, record));
    import.with_context(|| format!("can't import {}", file.display()))
}

pub fn parse(bytes: &[u8], record: &Record) -> Result<Import> {
    let json = container::json(bytes)?;
    let mut import = if card::is_card(&json) {
        card::read(&json)?
    } else if let Some(entries) = lorebook::entries(&json) {
        let (mut report, latest) = (
            Report::default(),
            record
                .imports()
                .iter()
                .rev()
                .find_map(|book| book.guest.as_ref()),
        );
        let macros = Macros::new(latest.map(|guest| guest.name.as_str()));
        let entries = lorebook::read(&entries, &macros, &mut report)?;
        Import {
            book: Lorebook {
                guest: None,
                entries,
            },
            premise: None,
            report,
        }
    } else if preset::is_preset(&json) {
        bail!("it is a sampler preset; `talewright config import` takes those")
    } else {
        bail!("it is no character card, lorebook or list of story cards")
    };
    import.leave_out_known(record);
    ensure!(
        import.book != Lorebook::default(),
        "nothing in it can be used. {}",
        import.report
    );
    Ok(import)
}

impl Import {
    pub fn change(self) -> Change {
        Change::Import(self.book.into())
    }

    fn leave_out_known(&mut self, record: &Record) {
        let Self { book, report, .. } = self;
        let mut known: std::collections::HashSet<_> = record
            .imports()
            .iter()
            .flat_map(|book| &book.entries)
            .collect();
        let is_new: Vec<_> = book.entries.iter().map(|lore| known.insert(lore)).collect();
        let mut is_new = is_new.into_iter();
        book.entries.retain(|_| {
            is_new
                .next()
                .filter(|is_new| *is_new)
                .or_else(|| report.skip("an entry that is here already"))
                .is_some()
        });
        let is_known = |name: &String| {
            record
                .imports()
                .iter()
                .any(|book| book.guest.as_ref().is_some_and(|guest| guest.name == *name))
        };
        if book.guest.take_if(|guest| is_known(&guest.name)).is_some() {
            report.skip::<()>("a character who is here already");
        }
        report.used.extend(
            book.guest
                .iter()
                .map(|guest| format!("the character {}", guest.name)),
        );
        let count = book.entries.len();
        report.used.extend((count > 0).then(|| {
            format!(
                "{count} {} of lore",
                if count == 1 { "entry" } else { "entries" }
            )
        }));
    }
}

impl Report {
    fn skip<T>(&mut self, what: &str) -> Option<T> {
        *self.skipped.entry(what.to_owned()).or_default() += 1;
        None
    }

    fn skip_if_filled(&mut self, json: &Value, name: &str) {
        if !fields::text(&json[name]).is_empty() {
            self.skip::<()>(name);
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counted = |(what, count): (&String, &usize)| {
            if *count == 1 {
                what.clone()
            } else {
                format!("{what} (×{count})")
            }
        };
        let lists = [
            ("Used", self.used.clone()),
            ("Skipped", self.skipped.iter().map(counted).collect()),
        ];
        let sentences = lists
            .into_iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(verb, items)| format!("{verb}: {}.", items.join("; ")));
        f.write_str(&sentences.collect::<Vec<_>>().join(" "))
    }
}
