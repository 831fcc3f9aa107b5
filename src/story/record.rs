//! The continuity record: the style, everyone and everywhere pinned so far, and their world.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::lore::Imported;
use super::prose::words;
use super::sound::{Sounding, Soundtrack};
use super::{Course, Length, Look, Plot, Shift, Trait, World, names};

/// Stable for the life of a campaign. Characters and places share one sequence, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub u32);

impl EntryId {
    /// The opening scene pins the player's character first.
    pub const PLAYER: Self = Self(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Character,
    Place,
    /// A place that only encloses others so far, and has no look.
    Area,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: EntryId,
    pub kind: Kind,
    pub name: String,
    pub aliases: Vec<String>,
    pub look: Look,
}

/// The only way that a record changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Style(String),
    Pin(Entry),
    Alias {
        id: EntryId,
        name: String,
    },
    Repin {
        id: EntryId,
        part: Trait,
        phrase: String,
    },
    /// `from` turns out to be `into`, which keeps its look and gains the names.
    Merge {
        from: EntryId,
        into: EntryId,
    },
    /// The old name becomes an alias.
    Rename {
        id: EntryId,
        name: String,
    },
    /// On the player's word, with no witnesses.
    Fact(String),
    World(Shift),
    Sound(Sounding),
    Plot(Plot),
    Import(Imported),
}

/// Entries stand in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    style: String,
    entries: Vec<Entry>,
    world: World,
    soundtrack: Soundtrack,
    course: Course,
    imports: Vec<Imported>,
    /// Where each merged entry went, since earlier turns still name it.
    merged: BTreeMap<EntryId, EntryId>,
}

impl Record {
    pub fn style(&self) -> &str {
        &self.style
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn style_line(&self) -> String {
        format!("STYLE: {}", self.style)
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn soundtrack(&self) -> &Soundtrack {
        &self.soundtrack
    }

    pub fn course(&self) -> &Course {
        &self.course
    }

    pub fn imports(&self) -> &[Imported] {
        &self.imports
    }

    /// The entries that have a look.
    pub fn pins(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.kind != Kind::Area)
    }

    pub fn dead(&self) -> impl Iterator<Item = &Entry> {
        let dead = self
            .world
            .people()
            .iter()
            .filter(|(_, person)| !person.alive);
        dead.filter_map(|(id, _)| self.get(*id))
    }

    /// The style and every pin, as both the planner and the player read them.
    pub fn lines(&self) -> Vec<String> {
        [self.style_line()]
            .into_iter()
            .chain(self.pins().map(Entry::line))
            .collect()
    }

    /// What an edit has set: its pins and facts, and its changes of the world.
    pub fn lines_of_edit(&self, changes: &[Change]) -> Vec<String> {
        let shifts = changes.iter().filter_map(|change| match change {
            Change::World(shift) => self.describe(shift),
            _ => None,
        });
        shifts.chain(self.lines_of(changes)).collect()
    }

    /// The lines that `changes`, which this record already has, wrote or rewrote.
    pub fn lines_of(&self, changes: &[Change]) -> Vec<String> {
        let line = |change: &Change| match change {
            Change::Style(_) => Some(self.style_line()),
            Change::Fact(fact) => Some(format!("FACT: {fact}")),
            Change::Plot(Plot::Direction(direction)) => Some(direction.line()),
            Change::Pin(entry) if entry.kind == Kind::Area => None,
            // An area that has just been visited.
            Change::Merge { .. }
                if changes
                    .iter()
                    .any(|change| matches!(change, Change::Pin(_))) =>
            {
                None
            }
            Change::Merge { into, .. } | Change::Rename { id: into, .. } => self
                .get(*into)
                .map(|entry| format!("{}, also called {}", entry.line(), entry.aliases.join(", "))),
            change => self.get(change.pinned()?).map(Entry::line),
        };
        let mut lines: Vec<_> = changes.iter().filter_map(line).collect();
        lines.dedup();
        lines
    }

    /// Whether every entry that `change` alters is here.
    pub fn knows_subject_of(&self, change: &Change) -> bool {
        match change {
            Change::Style(_)
            | Change::Fact(_)
            | Change::Pin(_)
            | Change::Plot(_)
            | Change::Import(_) => true,
            Change::Alias { id, .. } | Change::Repin { id, .. } | Change::Rename { id, .. } => {
                self.position(*id).is_some()
            }
            Change::Merge { from, into } => {
                from != into && self.position(*from).and(self.position(*into)).is_some()
            }
            Change::Sound(sounding) => sounding
                .subject()
                .is_none_or(|id| self.position(id).is_some()),
            Change::World(shift) => shift
                .subjects()
                .into_iter()
                .all(|id| self.position(id).is_some()),
        }
    }

    pub fn name(&self, id: EntryId) -> &str {
        self.get(id).map_or("", |entry| &entry.name)
    }

    /// True until the opening scene has been told. Only imported characters are pinned before that.
    pub fn is_blank(&self) -> bool {
        self.position(EntryId::PLAYER).is_none()
    }

    pub fn of_kind(&self, kind: Kind) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }

    pub fn get(&self, id: EntryId) -> Option<&Entry> {
        self.position(*self.merged.get(&id).unwrap_or(&id))
            .map(|index| &self.entries[index])
    }

    /// The entry that `name` means: by its name or an alias, or else the only one it is a form of.
    pub fn find(&self, kind: Kind, name: &str) -> Option<&Entry> {
        let said = names::key(name);
        if kind == Kind::Character && names::means_the_player(&said) {
            return self.get(EntryId::PLAYER);
        }
        self.of_kind(kind)
            .find(|entry| entry.answers_to(&said))
            .or_else(|| {
                let mut forms = self
                    .of_kind(kind)
                    .filter(|entry| names::is_form_of(&said, &names::key(&entry.name)));
                forms.next().filter(|_| forms.next().is_none())
            })
    }

    /// A change to an entry that isn't here does nothing.
    pub fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            match change {
                _ if !self.knows_subject_of(change) => {}
                Change::Sound(sounding) => self.soundtrack.apply(sounding),
                Change::World(shift) => self.world.apply(shift),
                Change::Plot(plot) => self.course.apply(plot, self.world.turn()),
                Change::Style(style) => self.style.clone_from(style),
                Change::Pin(entry) => {
                    self.world.admit(entry.id, entry.kind);
                    self.entries.insert(
                        self.entries
                            .partition_point(|earlier| earlier.id <= entry.id),
                        entry.clone(),
                    );
                }
                Change::Import(book) => self.imports.push(book.clone()),
                Change::Merge { from, into } => self.merge(*from, *into),
                Change::Rename { id, name } => self.amend(*id, |entry| {
                    entry
                        .aliases
                        .push(std::mem::replace(&mut entry.name, name.clone()))
                }),
                Change::Fact(fact) => self.world.learn(fact, Vec::new()),
                Change::Alias { id, name } => {
                    self.amend(*id, |entry| entry.aliases.push(name.clone()))
                }
                Change::Repin { id, part, phrase } => {
                    self.amend(*id, |entry| entry.look.set(*part, phrase))
                }
            }
        }
    }

    /// Never the player's.
    pub(super) fn next_id(&self) -> EntryId {
        let last = self
            .entries
            .last()
            .map(|entry| entry.id)
            .max(self.merged.keys().next_back().copied());
        EntryId(last.unwrap_or(EntryId::PLAYER).0.saturating_add(1))
    }

    fn merge(&mut self, from: EntryId, into: EntryId) {
        let Some(index) = self.position(from) else {
            return;
        };
        let gone = self.entries.remove(index);
        self.world.merge(from, into);
        self.amend(into, |entry| {
            entry
                .aliases
                .extend([gone.name].into_iter().chain(gone.aliases))
        });
        self.merged
            .values_mut()
            .filter(|target| **target == from)
            .for_each(|target| *target = into);
        self.merged.insert(from, into);
    }

    fn position(&self, id: EntryId) -> Option<usize> {
        self.entries
            .binary_search_by_key(&id, |entry| entry.id)
            .ok()
    }

    fn amend(&mut self, id: EntryId, change: impl FnOnce(&mut Entry)) {
        if let Some(index) = self.position(id) {
            change(&mut self.entries[index]);
        }
    }
}

impl Entry {
    pub fn line(&self) -> String {
        let label = match self.kind {
            Kind::Character if self.id == EntryId::PLAYER => "PLAYER",
            Kind::Character => "CHARACTER",
            Kind::Place | Kind::Area => "PLACE",
        };
        format!("{label}: {} ({})", self.name, self.look.descriptor())
    }

    /// Whether `text` has any word that this entry is called by.
    pub fn is_named_in(&self, text: &str) -> bool {
        let calls = self.calling_words();
        words(text).any(|word| calls.iter().any(|call| call == word.trim_end_matches("'s")))
    }

    /// Like [`Self::is_named_in`], but a place needs its whole name: "the bell" is not Bell Cistern.
    pub fn is_called_in(&self, text: &str) -> bool {
        match self.kind {
            Kind::Character => self.is_named_in(text),
            Kind::Place | Kind::Area => names::key(&self.name)
                .iter()
                .all(|part| words(text).any(|word| word == *part)),
        }
    }

    fn calling_words(&self) -> Vec<String> {
        let names = std::iter::once(&self.name).chain(&self.aliases);
        names
            .flat_map(|name| names::calling_words(name))
            .map(|word| word.trim_end_matches("'s").to_owned())
            .collect()
    }

    pub(super) fn answers_to(&self, key: &[String]) -> bool {
        std::iter::once(&self.name)
            .chain(&self.aliases)
            .any(|name| names::key(name) == key)
    }
}

impl Change {
    /// What is settled before the opening scene. With a `style`, the planner doesn't choose one.
    pub fn first(style: Option<&str>, length: Length) -> Vec<Self> {
        let style = style.map(|style| Self::Style(style.to_owned()));
        style
            .into_iter()
            .chain(length.0.map(|_| Self::Plot(Plot::Lasts(length))))
            .collect()
    }

    /// The entry whose pinned line this change writes or rewrites.
    pub fn pinned(&self) -> Option<EntryId> {
        match self {
            Self::Pin(entry) => Some(entry.id),
            _ => self.repinned(),
        }
    }

    pub fn repinned(&self) -> Option<EntryId> {
        match self {
            Self::Repin { id, .. } => Some(*id),
            _ => None,
        }
    }
}
