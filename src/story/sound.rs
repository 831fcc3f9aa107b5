//! What the story sounds like: each character's voice, each place's ambience, and the mood.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::prose::words;
use super::rules::LONGEST_NAME;
use super::world::spelled;
use super::{Change, EntryId, NONE, Part, Record, Refusal};

/// In one grammar. A player's library may have thousands.
const MOST_OFFERED: usize = 12;

spelled! {
    /// A bed loops in its place, where another sound may come often. An effect plays once, and a mood until the next.
    Layer { Bed "bed", Often "often", Effect "effect", Mood "mood" }
}

/// A sound that can be chosen.
#[derive(Clone, Debug, PartialEq)]
pub struct Sound {
    pub name: String,
    pub layers: Vec<Layer>,
    /// Lower-case words that call for it.
    pub tags: Vec<String>,
}

/// A change of the soundtrack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sounding {
    Voice {
        id: EntryId,
        part: Part,
    },
    /// With no respelling, the word is said as usual again.
    Pronounce {
        word: String,
        respelling: Option<String>,
    },
    Plays {
        place: EntryId,
        layer: Layer,
        sound: Option<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Soundtrack {
    parts: BTreeMap<EntryId, Part>,
    respellings: Vec<(String, String)>,
    /// `None` is silence by choice.
    ambience: BTreeMap<(EntryId, Layer), Option<String>>,
    mood: Option<String>,
}

impl Soundtrack {
    pub fn part(&self, id: EntryId) -> Option<&Part> {
        self.parts.get(&id)
    }

    pub fn parts(&self) -> impl Iterator<Item = (EntryId, &Part)> {
        self.parts.iter().map(|(id, part)| (*id, part))
    }

    pub fn respellings(&self) -> &[(String, String)] {
        &self.respellings
    }

    pub(super) fn apply(&mut self, change: &Sounding) {
        match change.clone() {
            Sounding::Voice { id, part } => _ = self.parts.insert(id, part),
            Sounding::Pronounce { word, respelling } => {
                self.respellings
                    .retain(|(known, _)| known.to_lowercase() != word.to_lowercase());
                self.respellings
                    .extend(respelling.map(|respelling| (word, respelling)));
            }
            Sounding::Plays {
                layer: Layer::Effect,
                ..
            } => {}
            Sounding::Plays {
                layer: Layer::Mood,
                sound,
                ..
            } => self.mood = sound,
            Sounding::Plays {
                place,
                layer,
                sound,
            } => _ = self.ambience.insert((place, layer), sound),
        }
    }
}

impl Sounding {
    pub(super) fn subject(&self) -> Option<EntryId> {
        match self {
            Self::Voice { id, .. } | Self::Plays { place: id, .. } => Some(*id),
            Self::Pronounce { .. } => None,
        }
    }
}

impl Sound {
    /// How many of its tags `text` has, in the singular or with an ending.
    pub fn called_for_by(&self, text: &str) -> usize {
        let said: Vec<_> = words(text).collect();
        let has = |tag: &&String| {
            let ends = |ending| ["", "s", "es", "'s", "ed", "ing", "y"].contains(&ending);
            said.iter()
                .any(|word| word.strip_prefix(tag.as_str()).is_some_and(ends))
        };
        self.tags.iter().filter(has).count()
    }
}

impl Record {
    /// What goes on in a layer, where the player is.
    pub fn playing(&self, layer: Layer) -> Option<&str> {
        match layer {
            Layer::Mood => &self.soundtrack().mood,
            _ => self
                .soundtrack()
                .ambience
                .get(&(self.world().here()?, layer))?,
        }
        .as_deref()
    }

    /// What the planner is to choose after `narration`, the likeliest first. A place is asked about once. All but
    /// a mood must be called for by the words, since a small planner would put an engine in a tavern.
    pub fn sound_choices<'a>(
        &self,
        sounds: &'a [Sound],
        narration: &str,
    ) -> Vec<(Layer, Vec<&'a str>)> {
        let Some(place) = self.world().here().and_then(|id| self.get(id)) else {
            return Vec::new();
        };
        let is_inside = self
            .world()
            .sites()
            .get(&place.id)
            .is_none_or(|site| site.inside);
        let setting = format!(
            "{} {} {}",
            place.name,
            place.look.descriptor(),
            if is_inside { "inside" } else { "outside" }
        );
        let is_new = !self
            .soundtrack()
            .ambience
            .contains_key(&(place.id, Layer::Bed));
        let choose = |layer: &Layer| {
            let fit = |sound: &Sound| match layer {
                Layer::Bed | Layer::Often if !is_new => 0,
                Layer::Bed | Layer::Often => sound.called_for_by(&setting),
                Layer::Effect => sound.called_for_by(narration),
                Layer::Mood => 1 + sound.called_for_by(narration),
            };
            let mut fitting: Vec<_> = sounds
                .iter()
                .filter(|sound| sound.layers.contains(layer))
                .map(|sound| (fit(sound), sound.name.as_str()))
                .filter(|(fit, _)| *fit > 0)
                .collect();
            fitting.sort_by_key(|(fit, _)| std::cmp::Reverse(*fit));
            let names: Vec<_> = fitting
                .iter()
                .take(MOST_OFFERED)
                .map(|(_, name)| *name)
                .collect();
            let silence = (*layer != Layer::Bed).then_some(NONE);
            (!names.is_empty()).then(|| (*layer, names.into_iter().chain(silence).collect()))
        };
        Layer::ALL.iter().filter_map(choose).collect()
    }

    /// Reads `bed: rain; mood: none`, as the planner and the player both write it.
    pub fn sound_changes(&self, text: &str) -> Result<Vec<Change>, Refusal> {
        let place = self.world().here().ok_or("the story hasn't begun")?;
        let change = |item: &str| {
            let (layer, name) = item.split_once(':')?;
            let name = Some(name.trim().to_lowercase())
                .filter(|name| (1..=LONGEST_NAME).contains(&name.len()))?;
            Some(Change::Sound(Sounding::Plays {
                place,
                layer: Layer::parse(layer)?,
                sound: Some(name).filter(|name| name != NONE),
            }))
        };
        let changes = text.split(';').map(change).collect::<Option<_>>();
        changes.ok_or_else(|| {
            Refusal(format!(
                "give one of {}, and a sound or none: /sound bed: rain",
                Layer::WORDS.join(", ")
            ))
        })
    }

    /// A change, for the player. The planner is never told of these.
    pub fn describe_sound(&self, change: &Sounding) -> String {
        match change {
            Sounding::Voice { id, part } => format!("{}: {part}", self.name(*id)),
            Sounding::Pronounce { word, respelling } => format!(
                "{word} is said {}",
                respelling.as_deref().unwrap_or("as usual")
            ),
            Sounding::Plays { layer, sound, .. } => {
                format!("{}: {}", layer.word(), sound.as_deref().unwrap_or(NONE))
            }
        }
    }
}

impl Change {
    pub fn sounding(&self) -> Option<&Sounding> {
        match self {
            Self::Sound(sounding) => Some(sounding),
            _ => None,
        }
    }

    /// The sound that this change starts.
    pub fn starts(&self) -> Option<(Layer, &str)> {
        match self.sounding()? {
            Sounding::Plays { layer, sound, .. } => Some((*layer, sound.as_deref()?)),
            _ => None,
        }
    }
}
