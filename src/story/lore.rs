//! What a player brings in: characters to pin, and lore that waits for its keys.

use std::ops::Deref;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::{Change, Entry, Kind, Look, Record};

/// Patterns in a campaign, and the memory that one may take.
pub const MOST_PATTERNS: usize = 1000;
const PATTERN_BYTES: usize = 1 << 18;

/// One imported file. Copies of a record share it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Lorebook", into = "Lorebook")]
pub struct Imported(Arc<Lorebook>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lorebook {
    pub guest: Option<Guest>,
    pub entries: Vec<Lore>,
}

/// The character of a card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guest {
    pub name: String,
    pub nickname: Option<String>,
    /// What their pin is made from, the surest part first.
    pub description: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Lore {
    pub title: String,
    pub text: String,
    /// Any of these calls it up. One written `/…/flags` is a pattern.
    pub keys: Vec<String>,
    /// These must then be there too, as `logic` says.
    pub secondary_keys: Vec<String>,
    pub logic: Logic,
    pub is_case_sensitive: bool,
    /// It needs no key.
    pub is_constant: bool,
    /// The highest comes first.
    pub order: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Logic {
    #[default]
    AndAny,
    NotAll,
    NotAny,
    AndAll,
}

impl Logic {
    /// Where `found` of `all` secondary keys are there.
    pub fn holds(self, found: usize, all: usize) -> bool {
        all == 0
            || match self {
                Self::AndAny => found > 0,
                Self::NotAll => found < all,
                Self::NotAny => found == 0,
                Self::AndAll => found == all,
            }
    }
}

impl Record {
    /// Those who were imported, and have no pin yet.
    pub fn waiting_guest(&self) -> Option<&Guest> {
        let is_pinned = |guest: &Guest| {
            self.of_kind(Kind::Character)
                .any(|entry| entry.name == guest.name || entry.aliases.contains(&guest.name))
        };
        self.imports()
            .iter()
            .filter_map(|book| book.guest.as_ref())
            .find(|guest| !is_pinned(guest))
    }

    pub fn pin_guest(&self, guest: &Guest, look: Look) -> Change {
        let (name, aliases) = (guest.name.clone(), Vec::from_iter(guest.nickname.clone()));
        Change::Pin(Entry {
            id: self.next_id(),
            kind: Kind::Character,
            name,
            aliases,
            look,
        })
    }
}

impl Deref for Imported {
    type Target = Lorebook;

    fn deref(&self) -> &Lorebook {
        &self.0
    }
}

impl From<Lorebook> for Imported {
    fn from(book: Lorebook) -> Self {
        Self(book.into())
    }
}

impl From<Imported> for Lorebook {
    fn from(imported: Imported) -> Self {
        Arc::unwrap_or_clone(imported.0)
    }
}

/// `None` for a key that isn't written as JavaScript writes a pattern.
pub fn pattern(key: &str) -> Option<Result<Regex, regex::Error>> {
    let (body, flags) = key.strip_prefix('/')?.rsplit_once('/')?;
    (!body.is_empty() && flags.chars().all(|flag| "gimsuy".contains(flag))).then(|| {
        let mut builder = RegexBuilder::new(body);
        builder
            .case_insensitive(flags.contains('i'))
            .multi_line(flags.contains('m'))
            .dot_matches_new_line(flags.contains('s'));
        builder
            .size_limit(PATTERN_BYTES)
            .dfa_size_limit(PATTERN_BYTES)
            .build()
    })
}
