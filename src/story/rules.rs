//! The planner proposes and these rules decide: from the calls' arguments to changes of the record.

use serde::{Deserialize, Serialize};

use super::evidence::plain_fate;
use super::proposals::{self, Offer, Proposal};
use super::prose::stems;
use super::{
    Action, Aspect, Change, Entry, EntryId, Kind, Level, Look, Manner, Record, Shift, Site, names,
};

/// More faces than this blur into each other on a 512×256 canvas.
pub const MOST_IN_SHOT: usize = 3;
/// The value of `characters` for an empty shot, and of `change` and `fact` when there is none.
pub const NONE: &str = "none";

pub(super) const LONGEST_NAME: usize = 100;
pub(super) const LONGEST_DESCRIPTOR: usize = 900;

/// The arguments of a turn's two calls, as the planner wrote them.
///
/// A known character or place is `Name`, and a new one `Name (descriptor)`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Calls {
    /// The narration: the one argument of `text_to_speech`.
    pub text: String,
    /// Opening scene only.
    pub style: String,
    /// Opening scene only: the player's character.
    pub player: String,
    /// The one thing that `edit_image` changes. With it, the engine writes the next three.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
    pub action: String,
    /// Who is in the shot, between semicolons.
    pub characters: String,
    /// A new one's scenery is followed by `; is: inside room; within: Name; objects: a, b`.
    pub place: String,
    /// Each `Subject (aspect: value)`, between semicolons, or [`NONE`].
    pub change: String,
    /// What this turn has made true, or [`NONE`].
    pub fact: String,
    /// Each `layer: sound`, between semicolons. Empty where ambience is off.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub sound: String,
}

/// Who and where a turn's picture shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    pub characters: Vec<EntryId>,
    pub place: EntryId,
}

impl Shot {
    pub fn entries(&self) -> impl Iterator<Item = EntryId> {
        self.characters.iter().copied().chain([self.place])
    }
}

/// Why calls can't become a turn.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Objection {
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("a name or descriptor is empty or too long")]
    Malformed,
    #[error("{0} is new, and has no whole descriptor")]
    Unpinned(String),
    #[error("more than {MOST_IN_SHOT} characters are in the shot")]
    Crowded,
    #[error("edit_image is only for an unchanged shot, and never twice running")]
    NewShot,
}

/// Changes being decided, and the record as they leave it.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub record: Record,
    pub changes: Vec<Change>,
}

impl Ruling {
    pub fn new(record: &Record) -> Self {
        Self {
            record: record.clone(),
            changes: Vec::new(),
        }
    }

    /// Decides a whole turn, in which the player's word as the author counts beside the narration.
    pub fn after(
        action: &Action,
        calls: &Calls,
        record: &Record,
    ) -> Result<(Self, Shot), Objection> {
        let (mut ruling, shot) = Self::of(calls, record)?;
        if action.manner == Manner::Story {
            ruling.heed_fates(&action.text);
        }
        Ok((ruling, shot))
    }

    /// Decides a turn from its calls alone.
    pub fn of(calls: &Calls, record: &Record) -> Result<(Self, Shot), Objection> {
        let mut ruling = Self::new(record);
        required("text", &calls.text)?;
        required("action", &calls.action)?;
        if record.style().is_empty() {
            ruling.make(Change::Style(required("style", &calls.style)?.to_owned()));
        }
        if record.is_blank() {
            ruling.meet(Kind::Character, required("player", &calls.player)?)?;
        }
        let mut characters = Vec::new();
        for mention in required("characters", &calls.characters)?
            .split(';')
            .map(str::trim)
        {
            if !mention.eq_ignore_ascii_case(NONE) {
                let id = ruling.meet(Kind::Character, mention)?;
                if !characters.contains(&id) {
                    characters.push(id);
                }
            }
        }
        if characters.len() > MOST_IN_SHOT {
            return Err(Objection::Crowded);
        }
        let place = ruling.meet(Kind::Place, required("place", &calls.place)?)?;
        ruling.enter(place, &characters);
        for proposal in calls.change.split(';') {
            ruling.propose(proposal, &calls.text);
        }
        ruling.heed_fates(&calls.text);
        ruling.establish(&calls.fact, &calls.text);
        for change in ruling
            .record
            .sound_changes(&calls.sound)
            .unwrap_or_default()
        {
            ruling.make(change);
        }
        // A body stays where it fell.
        let world = ruling.record.world();
        characters.retain(|id| !world.is_dead(*id) || world.people()[id].place == Some(place));
        Ok((ruling, Shot { characters, place }))
    }

    /// Gives voices to those present who have none.
    pub fn cast(&mut self, narrator: &str) {
        self.changes.extend(self.record.cast(narrator));
    }

    /// Finds the entry that a mention means, or pins a newcomer. A descriptor given for a known
    /// entry is ignored: the planner can't reword a pin.
    pub fn meet(&mut self, kind: Kind, mention: &str) -> Result<EntryId, Objection> {
        let (name, descriptor) = split_mention(mention);
        if name.is_empty()
            || name.chars().count() > LONGEST_NAME
            || descriptor.chars().count() > LONGEST_DESCRIPTOR
        {
            return Err(Objection::Malformed);
        }
        if let Some(known) = self.known(kind, name) {
            let id = known.id;
            // Kept, so that "the captain" still means the same one after a second captain appears.
            if !known.answers_to(&names::key(name)) {
                self.make(Change::Alias {
                    id,
                    name: name.to_owned(),
                });
            }
            return Ok(id);
        }
        let (descriptor, details) = descriptor.split_once(';').unwrap_or((descriptor, ""));
        let look =
            Look::parse(kind, descriptor).ok_or_else(|| Objection::Unpinned(name.to_owned()))?;
        let id = self.pin(kind, name, look);
        if kind == Kind::Place {
            self.situate(id, name, details);
        }
        let prop = self.record.get(id).and_then(proposals::prop);
        self.furnish(id, prop);
        Ok(id)
    }

    /// The first to be met is the player's character, who is never one that was imported.
    pub fn known(&self, kind: Kind, name: &str) -> Option<&Entry> {
        self.record
            .find(kind, name)
            .filter(|_| !self.record.is_blank())
    }

    /// Begins the turn at `place`.
    pub fn enter(&mut self, place: EntryId, characters: &[EntryId]) {
        self.make(Change::World(Shift::Scene {
            place,
            characters: characters.to_vec(),
        }));
    }

    /// What the planner may propose next.
    pub fn offers(&self, narration: &str) -> Vec<Offer> {
        let mut offers = proposals::offers(&self.record, narration);
        for offer in &mut offers {
            offer.aspects.retain(|(aspect, _)| {
                !self.is_settled(self.subject(&offer.subject, narration), aspect)
            });
        }
        offers.retain(|offer| !offer.aspects.is_empty());
        offers
    }

    /// Makes a proposed change, if the world allows it and the narration shows it. Says whether it did.
    pub fn propose(&mut self, proposal: &str, narration: &str) -> bool {
        let (name, detail) = split_mention(proposal);
        let (aspect, value) = detail.split_once(':').unwrap_or_default();
        let proposal = Proposal {
            record: &self.record,
            subject: self.subject(name, narration),
            aspect: aspect.trim(),
            value: value.trim(),
        };
        let allowed =
            !self.is_settled(proposal.subject, proposal.aspect) && proposal.is_told(narration);
        let changes = proposal.changes().ok().filter(|_| allowed);
        changes
            .map(|changes| changes.into_iter().for_each(|change| self.make(change)))
            .is_some()
    }

    /// A death or a return that is told beyond doubt needs no proposal. Small planners seldom make one.
    fn heed_fates(&mut self, text: &str) {
        let record = &self.record;
        let named = record
            .of_kind(Kind::Character)
            .filter(|entry| entry.is_named_in(text));
        let changes = named.filter_map(|entry| {
            let value = if plain_fate(text, entry, record)? {
                "alive"
            } else {
                "dead"
            };
            Proposal {
                record,
                subject: Some(entry),
                aspect: Aspect::Life.word(),
                value,
            }
            .changes()
            .ok()
        });
        for change in changes.flatten().collect::<Vec<_>>() {
            self.make(change);
        }
    }

    fn subject(&self, name: &str, narration: &str) -> Option<&Entry> {
        let named = [Kind::Character, Kind::Place]
            .into_iter()
            .filter_map(|kind| self.record.find(kind, name));
        named.into_iter().find(|entry| {
            proposals::subjects(&self.record, narration).any(|subject| subject.id == entry.id)
        })
    }

    /// The hour, a stance or a wish changes once in a turn. A look can't change in the turn that pins it, or off screen.
    fn is_settled(&self, subject: Option<&Entry>, aspect: &str) -> bool {
        let (world, aspect) = (self.record.world(), Aspect::parse(aspect));
        let Some(Entry { id: subject, .. }) = subject else {
            let sets_hour = |change: &Change| matches!(change, Change::World(Shift::Hour(_)));
            return aspect == Some(Aspect::Now) && self.changes.iter().any(sets_hour);
        };
        let settles = |change: &Change| match (aspect, change) {
            (Some(Aspect::Stance), Change::World(Shift::Stance { id, .. }))
            | (Some(Aspect::Wants), Change::World(Shift::Wants { id, .. })) => id == subject,
            _ => aspect.is_none() && change.pinned() == Some(*subject),
        };
        self.changes.iter().any(settles)
            || aspect.is_none()
                && world
                    .people()
                    .get(subject)
                    .is_some_and(|person| person.seen < world.turn())
    }

    /// A fact holds if it is new, and the narration has at least half of its words besides names.
    pub fn establish(&mut self, fact: &str, narration: &str) -> bool {
        let (world, told) = (self.record.world(), stems(narration));
        let names: Vec<_> = world
            .present()
            .into_iter()
            .flat_map(|id| stems(self.record.name(id)))
            .collect();
        let telling = stems(fact).into_iter().filter(|stem| !names.contains(stem));
        let (shown, unshown): (Vec<_>, Vec<_>) = telling.partition(|stem| told.contains(stem));
        let grounded = shown.len() >= unshown.len().max(1);
        let known = fact.eq_ignore_ascii_case(NONE)
            || world
                .facts()
                .iter()
                .any(|known| known.text.eq_ignore_ascii_case(fact));
        let holds = grounded && !known && fact.chars().count() <= LONGEST_DESCRIPTOR;
        if holds {
            self.make(Change::World(Shift::Shown(fact.to_owned())));
        }
        holds
    }

    fn pin(&mut self, kind: Kind, name: &str, look: Look) -> EntryId {
        let id = if self.record.is_blank() {
            EntryId::PLAYER
        } else {
            self.record.next_id()
        };
        self.make(Change::Pin(Entry {
            id,
            kind,
            name: name.to_owned(),
            aliases: Vec::new(),
            look,
        }));
        id
    }

    /// Hangs a new place in the tree, and lays out its objects.
    fn situate(&mut self, id: EntryId, name: &str, details: &str) {
        let detail = |label: &str| {
            details
                .split(';')
                .find_map(|part| Some(part.trim().strip_prefix(label)?.strip_prefix(':')?.trim()))
        };
        let same_area = self.record.find(Kind::Area, name).map(|area| area.id);
        if let Some((air, level)) = detail("is").and_then(|is| is.split_once(' '))
            && let Some(level) = Level::parse(level)
        {
            let within = detail("within").and_then(|outer| self.enclosure(outer, id, level));
            self.make(Change::World(Shift::Site {
                id,
                site: Site {
                    level,
                    inside: air == "inside",
                    within,
                },
            }));
        }
        if let Some(from) = same_area {
            self.make(Change::Merge { from, into: id });
        }
        self.furnish(
            id,
            detail("objects")
                .unwrap_or_default()
                .split(',')
                .filter_map(proposals::thing_name),
        );
    }

    /// The place or area of that very name: "Tower" is not Tower Library. A new area is one level above what it encloses.
    fn enclosure(&mut self, name: &str, enclosed: EntryId, inner: Level) -> Option<EntryId> {
        let mut places = self
            .record
            .entries()
            .iter()
            .filter(|entry| entry.kind != Kind::Character);
        let known = places.find(|entry| entry.answers_to(&names::key(name)));
        if known.is_some()
            || names::key(name).is_empty()
            || name.eq_ignore_ascii_case(NONE)
            || name.chars().count() > LONGEST_NAME
        {
            return known.map(|entry| entry.id).filter(|id| *id != enclosed);
        }
        let level = *Level::ALL.get(inner as usize + 1)?;
        let id = self.pin(Kind::Area, name, Look::default());
        self.make(Change::World(Shift::Site {
            id,
            site: Site {
                level,
                inside: false,
                within: None,
            },
        }));
        Some(id)
    }

    /// A thing that the player has, or that this turn has just placed, stays where it is. A namesake of any other is told apart as "Cellar's rope".
    fn furnish(&mut self, holder: EntryId, things: impl IntoIterator<Item = String>) {
        for thing in things {
            let world = self.record.world();
            let holder_of = |name: &str| {
                world
                    .things()
                    .iter()
                    .find(|known| known.name.eq_ignore_ascii_case(name))
                    .map(|known| known.holder)
            };
            let is_carried = |other: EntryId| {
                other == holder
                    || other == EntryId::PLAYER
                    || self
                        .changes
                        .iter()
                        .any(|change| change.pinned() == Some(other))
            };
            let thing = match holder_of(&thing) {
                Some(other) if is_carried(other) => continue,
                Some(_) => format!("{}'s {thing}", self.record.name(holder)),
                None => thing,
            };
            if holder_of(&thing).is_none() {
                self.make(Change::World(Shift::Holds {
                    thing,
                    holder: Some(holder),
                }));
            }
        }
    }

    fn make(&mut self, change: Change) {
        self.record.apply(std::slice::from_ref(&change));
        self.changes.push(change);
    }
}

fn required<'a>(key: &'static str, value: &'a str) -> Result<&'a str, Objection> {
    if value.is_empty() {
        Err(Objection::Missing(key))
    } else {
        Ok(value)
    }
}

/// `Name (detail)` as its two parts; the detail is empty for a bare name.
fn split_mention(mention: &str) -> (&str, &str) {
    let (name, detail) = mention.split_once('(').unwrap_or((mention, ""));
    (name.trim(), detail.trim_end().trim_end_matches(')').trim())
}
