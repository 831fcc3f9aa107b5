//! Changes in the form `Subject (aspect: value)`: what may be proposed, and what comes of it.

use super::evidence::{COOLING, DEATH, TAKING, WARMING, WISHING, brings_back, says_of};
use super::prose::{self, stems};
use super::rules::{LONGEST_DESCRIPTOR, LONGEST_NAME};
use super::world::spelled;
use super::{
    Change, Entry, EntryId, Hour, Kind, Record, Refusal, Shift, Stance, Thing, Trait, names,
};

/// The subjects that are no entry.
pub const TIME: &str = "time";
pub const HOOK: &str = "hook";
const AWAY: &str = "away";
const EMPTY_HANDS: &str = "with empty hands";
/// A story can't keep more in the air.
const MOST_HOOKS: usize = 5;

spelled! {
    Aspect {
        Life "life", Stance "stance", Wants "wants", Goes "goes", Gets "gets", Drops "drops", Loses "loses",
        Now "now", Opens "opens", Closes "closes"
    }
}

/// What an aspect's value can be.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    OneOf(Vec<String>),
    /// Anything that the grammar rule named after the aspect allows.
    Free,
}

/// A subject, with the aspects of it that can change now.
#[derive(Debug)]
pub struct Offer {
    pub subject: String,
    pub aspects: Vec<(&'static str, Values)>,
}

/// A proposal, with its subject found.
#[derive(Clone, Copy)]
pub(super) struct Proposal<'a> {
    pub record: &'a Record,
    pub subject: Option<&'a Entry>,
    pub aspect: &'a str,
    pub value: &'a str,
}

/// Everything that this narration could have changed, in the scene that `record` ends with.
pub(super) fn offers(record: &Record, narration: &str) -> Vec<Offer> {
    let world = record.world();
    let offer = |subject: &str, entry: Option<&Entry>, aspects: &[Aspect]| {
        let sound = |aspect: Aspect, value: &String| {
            let proposal = Proposal {
                record,
                subject: entry,
                aspect: aspect.word(),
                value,
            };
            proposal.changes().is_ok() && proposal.is_told(narration)
        };
        let values = |aspect: Aspect| match listed(record, entry, aspect) {
            Values::OneOf(mut values) => {
                values.retain(|value| sound(aspect, value));
                (!values.is_empty()).then_some(Values::OneOf(values))
            }
            free => (may_change(record, entry, aspect).is_ok()
                && may_be_told(record, entry, aspect, narration))
            .then_some(free),
        };
        let looks = entry
            .iter()
            .flat_map(|entry| entry.look.changeable())
            .map(|(part, _)| (part.name(), Values::Free));
        let aspects: Vec<_> = aspects
            .iter()
            .filter_map(|aspect| Some((aspect.word(), values(*aspect)?)))
            .chain(looks)
            .collect();
        (!aspects.is_empty()).then(|| Offer {
            subject: subject.to_owned(),
            aspects,
        })
    };
    let of_entries = &Aspect::ALL[..Aspect::Now as usize];
    subjects(record, narration)
        .map(|entry| {
            offer(
                &entry.name,
                Some(entry),
                if world.people().contains_key(&entry.id) {
                    of_entries
                } else {
                    &[]
                },
            )
        })
        .chain([
            offer(TIME, None, &[Aspect::Now]),
            offer(HOOK, None, &[Aspect::Opens, Aspect::Closes]),
        ])
        .flatten()
        .collect()
}

/// Those present, the place, and any of the dead whom the narration brings back.
pub(super) fn subjects<'a>(record: &'a Record, narration: &str) -> impl Iterator<Item = &'a Entry> {
    let present = record.world().present();
    let risen = record
        .dead()
        .filter(|entry| !present.contains(&entry.id) && brings_back(narration, entry));
    let risen: Vec<_> = risen.collect();
    record.scene().chain(risen)
}

fn listed(record: &Record, subject: Option<&Entry>, aspect: Aspect) -> Values {
    let words: Vec<&str> = match aspect {
        Aspect::Wants | Aspect::Gets | Aspect::Opens => return Values::Free,
        Aspect::Life => vec!["dead", "alive"],
        Aspect::Stance => Stance::WORDS.into(),
        Aspect::Now => Hour::WORDS.into(),
        Aspect::Goes => record
            .of_kind(Kind::Place)
            .rev()
            .take(20)
            .map(|place| place.name.as_str())
            .chain([AWAY])
            .collect(),
        Aspect::Drops | Aspect::Loses => subject
            .map(|entry| record.world().held_by(entry.id))
            .unwrap_or_default(),
        Aspect::Closes => record
            .world()
            .hooks()
            .iter()
            .map(|hook| hook.text.as_str())
            .collect(),
    };
    Values::OneOf(words.into_iter().map(String::from).collect())
}

/// Whether `text` has a word for such a change at all. Someone's first wish needs none.
fn may_be_told(record: &Record, subject: Option<&Entry>, aspect: Aspect, text: &str) -> bool {
    let person = subject.and_then(|entry| record.world().people().get(&entry.id));
    match aspect {
        Aspect::Gets => TAKING.is_match(text),
        Aspect::Wants => {
            WISHING.is_match(text) || person.is_some_and(|person| person.wants.is_none())
        }
        _ => true,
    }
}

/// The rules that hold whatever the value.
fn may_change(record: &Record, subject: Option<&Entry>, aspect: Aspect) -> Result<(), Refusal> {
    use Aspect::*;
    let why = match (aspect, subject) {
        (Opens, _) if record.world().hooks().len() >= MOST_HOOKS => {
            "close one of the open hooks first"
        }
        (Opens, _) if record.course().is_closing(record.world().turn()) => {
            "the story is too near its end for a new hook"
        }
        (Now | Opens | Closes, _) => return Ok(()),
        (_, None) => "that needs a character's name",
        (Life | Stance | Wants | Goes | Drops, Some(entry)) if entry.kind != Kind::Character => {
            "a place only gets or loses things"
        }
        (Life | Stance | Wants | Goes, Some(entry)) if entry.id == EntryId::PLAYER => {
            "your own character only gets, drops or loses things"
        }
        (Stance | Wants | Goes | Gets | Drops, Some(entry)) if record.world().is_dead(entry.id) => {
            "the dead don't act"
        }
        _ => return Ok(()),
    };
    Err(why.into())
}

impl Proposal<'_> {
    /// What the proposal changes, if the world allows it.
    pub fn changes(&self) -> Result<Vec<Change>, Refusal> {
        let Some(aspect) = Aspect::parse(self.aspect) else {
            return self
                .repin()
                .map(|change| vec![change])
                .ok_or_else(|| Refusal(format!("the aspects are {}", Aspect::WORDS.join(", "))));
        };
        may_change(self.record, self.subject, aspect)?;
        if names::key(self.value).is_empty() || self.value.chars().count() > LONGEST_NAME * 2 {
            return Err("give a few words as the value".into());
        }
        let shift =
            self.shift(aspect)
                .ok_or_else(|| match listed(self.record, self.subject, aspect) {
                    Values::OneOf(values) if values.is_empty() => {
                        Refusal("there is no such thing".to_owned())
                    }
                    Values::OneOf(values) => Refusal(format!(
                        "`{}` takes one of: {}",
                        aspect.word(),
                        values.join("; ")
                    )),
                    Values::Free => Refusal("that names nothing".to_owned()),
                })?;
        if self.is_so_already(&shift) {
            return Err("that is so already".into());
        }
        let sequel = self.sequel(&shift);
        Ok([Change::World(shift)].into_iter().chain(sequel).collect())
    }

    /// Whether the narration bears the proposal out. Only the planner has to show that.
    pub fn is_told(&self, narration: &str) -> bool {
        let world = self.record.world();
        let named = self
            .subject
            .is_some_and(|entry| entry.is_named_in(narration));
        let told = stems(narration);
        match Aspect::parse(self.aspect) {
            Some(Aspect::Life) if self.value.eq_ignore_ascii_case("alive") => self
                .subject
                .is_some_and(|entry| brings_back(narration, entry)),
            Some(Aspect::Life) => self
                .subject
                .is_some_and(|entry| says_of(&DEATH, entry, &prose::outside_speech("", narration))),
            Some(Aspect::Goes) => named,
            Some(Aspect::Stance) => {
                let known = self
                    .subject
                    .and_then(|entry| world.people().get(&entry.id))
                    .filter(|person| person.wants.is_some());
                known
                    .zip(Stance::parse(self.value))
                    .is_none_or(|(person, new)| {
                        if new > person.stance {
                            &WARMING
                        } else {
                            &COOLING
                        }
                        .is_match(narration)
                    })
            }
            Some(aspect @ (Aspect::Wants | Aspect::Now)) => {
                may_be_told(self.record, self.subject, aspect, narration)
            }
            Some(Aspect::Opens | Aspect::Closes) => {
                stems(self.value).iter().any(|stem| told.contains(stem))
            }
            Some(aspect @ (Aspect::Gets | Aspect::Drops | Aspect::Loses)) => {
                let with_someone_absent = self.thing().is_some_and(|thing| {
                    world.people().contains_key(&thing.holder)
                        && !world.present().contains(&thing.holder)
                });
                let noun = self
                    .value
                    .split(" of ")
                    .next()
                    .and_then(|head| stems(head).pop());
                let is_someone = self.record.find(Kind::Character, self.value).is_some();
                let shows = |sentence: &str, noun: &String| {
                    stems(sentence).contains(noun)
                        && may_be_told(self.record, self.subject, aspect, sentence)
                };
                let narrated = prose::outside_speech("", narration);
                !with_someone_absent
                    && !is_someone
                    && noun.is_some_and(|noun| {
                        prose::sentences(&narrated)
                            .iter()
                            .any(|sentence| shows(sentence, &noun))
                    })
            }
            None => {
                let old = self
                    .old_look()
                    .map(|(_, _, phrase)| stems(phrase))
                    .unwrap_or_default();
                let new: Vec<_> = stems(self.value)
                    .into_iter()
                    .filter(|stem| !old.contains(stem))
                    .collect();
                2 * new.iter().filter(|stem| told.contains(stem)).count() > new.len()
            }
        }
    }

    fn shift(&self, aspect: Aspect) -> Option<Shift> {
        let (world, value) = (self.record.world(), self.value);
        let id = self.subject.map(|entry| entry.id);
        let held = || {
            self.thing()
                .filter(|thing| Some(thing.holder) == id)
                .map(|thing| thing.name.clone())
        };
        Some(match aspect {
            Aspect::Life => Shift::Life {
                id: id?,
                alive: ["dead", "alive"]
                    .iter()
                    .position(|word| word.eq_ignore_ascii_case(value))?
                    == 1,
            },
            Aspect::Stance => Shift::Stance {
                id: id?,
                stance: Stance::parse(value)?,
            },
            Aspect::Wants => Shift::Wants {
                id: id?,
                wish: value.to_owned(),
            },
            Aspect::Goes if value.eq_ignore_ascii_case(AWAY) => Shift::Goes {
                id: id?,
                place: None,
            },
            Aspect::Goes => Shift::Goes {
                id: id?,
                place: Some(self.record.find(Kind::Place, value)?.id),
            },
            Aspect::Gets => Shift::Holds {
                thing: self
                    .thing()
                    .map(|thing| thing.name.clone())
                    .or_else(|| thing_name(value))?,
                holder: id,
            },
            Aspect::Drops => Shift::Holds {
                thing: held()?,
                holder: world.people().get(&id?)?.place,
            },
            Aspect::Loses => Shift::Holds {
                thing: held()?,
                holder: None,
            },
            Aspect::Now => Shift::Hour(Hour::parse(value)?),
            Aspect::Opens => Shift::Opens(value.to_owned()),
            Aspect::Closes => Shift::Closes(
                names::only_match(value, world.hooks(), |hook| &hook.text)?
                    .text
                    .clone(),
            ),
        })
    }

    fn is_so_already(&self, shift: &Shift) -> bool {
        let world = self.record.world();
        let person = |id| &world.people()[id];
        match shift {
            Shift::Life { id, alive } => person(id).alive == *alive,
            Shift::Wants { id, wish } => person(id).wants.as_ref() == Some(wish),
            // A newcomer's stance is worth stating, even if it is the one that everyone starts with.
            Shift::Stance { id, stance } => {
                person(id).stance == *stance && person(id).wants.is_some()
            }
            Shift::Goes { id, place } => person(id).place == *place,
            Shift::Holds { holder, .. } => self.thing().map(|thing| thing.holder) == *holder,
            Shift::Hour(hour) => world.hour() == Some(*hour),
            Shift::Opens(text) => world
                .hooks()
                .iter()
                .any(|hook| names::key(&hook.text) == names::key(text)),
            _ => false,
        }
    }

    /// The risen come to the scene. A prop that changes hands leaves its owner's pin, or
    /// pictures would show it twice.
    fn sequel(&self, shift: &Shift) -> Option<Change> {
        match shift {
            Shift::Life { id, alive: true } => {
                let (world, id) = (self.record.world(), *id);
                (world.people()[&id].place != world.here()).then_some(Change::World(Shift::Goes {
                    id,
                    place: world.here(),
                }))
            }
            Shift::Holds { thing, .. } => {
                let owner = self.record.get(self.thing()?.holder)?;
                (names::key(thing).ends_with(&names::key(&prop(owner)?))).then(|| Change::Repin {
                    id: owner.id,
                    part: Trait::Prop,
                    phrase: EMPTY_HANDS.to_owned(),
                })
            }
            _ => None,
        }
    }

    /// The thing within reach that the value names, in short or with more words; or else one of that very name anywhere.
    fn thing(&self) -> Option<&Thing> {
        let (things, name) = (self.record.world().things(), thing_name(self.value)?);
        let holders: Vec<_> = self
            .record
            .scene()
            .chain(self.subject)
            .map(|entry| entry.id)
            .collect();
        let near = || {
            things
                .iter()
                .filter(|thing| holders.contains(&thing.holder))
        };
        let said = names::key(&name);
        let embellished = || {
            near()
                .filter(|thing| said.ends_with(&names::key(&thing.name)))
                .max_by_key(|thing| thing.name.len())
        };
        names::only_match(&name, near(), |thing| &thing.name)
            .or_else(|| {
                things
                    .iter()
                    .find(|thing| thing.name.eq_ignore_ascii_case(&name))
            })
            .or_else(embellished)
    }

    fn old_look(&self) -> Option<(&Entry, Trait, &str)> {
        let entry = self.subject?;
        let (part, phrase) = entry
            .look
            .changeable()
            .find(|(part, _)| part.name().eq_ignore_ascii_case(self.aspect))?;
        Some((entry, part, phrase))
    }

    fn repin(&self) -> Option<Change> {
        let (entry, part, old) = self.old_look()?;
        let one_phrase = entry.kind == Kind::Place || !self.value.contains(',');
        (one_phrase
            && self.value != old
            && (1..=LONGEST_DESCRIPTOR).contains(&self.value.chars().count()))
        .then(|| Change::Repin {
            id: entry.id,
            part,
            phrase: self.value.to_owned(),
        })
    }
}

/// A thing as the world names it: "the Brass Key" is "Brass Key".
pub(super) fn thing_name(phrase: &str) -> Option<String> {
    const LEADS: [&str; 9] = [
        "a", "an", "the", "his", "her", "their", "your", "my", "some",
    ];
    let words = phrase
        .split_whitespace()
        .skip_while(|word| LEADS.contains(&word.to_lowercase().as_str()));
    let name = words.collect::<Vec<_>>().join(" ");
    let means_nothing = ["none", "nothing"].contains(&name.to_lowercase().as_str());
    (!names::key(&name).is_empty() && !means_nothing).then_some(name)
}

/// The thing that a character is pinned as holding.
pub(super) fn prop(entry: &Entry) -> Option<String> {
    thing_name(entry.look.get(Trait::Prop)?.strip_prefix("holding ")?)
}
