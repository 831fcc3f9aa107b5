//! The record is the player's: from what they ask for to changes.

use super::names;
use super::proposals::{HOOK, Proposal, TIME};
use super::rules::{LONGEST_DESCRIPTOR, LONGEST_NAME, NONE};
use super::sound::Sounding;
use super::{Change, Entry, EntryId, Kind, Look, Record, Refusal, Trait};

#[derive(Clone, Debug, PartialEq)]
pub enum Correction {
    /// `look` is a whole descriptor, or `trait: phrase`.
    Pin {
        name: String,
        look: String,
    },
    Merge {
        from: String,
        into: String,
    },
    Rename {
        name: String,
        new: String,
    },
    Style(String),
    Fact(String),
    Voice {
        name: String,
        part: String,
    },
    Pronounce {
        word: String,
        respelling: String,
    },
    /// Each `layer: sound`, between semicolons.
    Sound(String),
    /// A change of the world, under the rules that the planner's are, but with no narration to show it.
    Set {
        subject: String,
        aspect: String,
        value: String,
    },
}

impl Correction {
    pub fn changes(&self, record: &Record) -> Result<Vec<Change>, Refusal> {
        if let Self::Pin { look: text, .. } | Self::Style(text) | Self::Fact(text) = self
            && text.chars().count() > LONGEST_DESCRIPTOR
        {
            return Err(Refusal(format!(
                "that is over the limit of {LONGEST_DESCRIPTOR} characters"
            )));
        }
        match self {
            Self::Pin { name, look } => repin(record, named(record, name)?, look),
            Self::Merge { from, into } => {
                merge(named(record, from)?, named(record, into)?).map(|change| vec![change])
            }
            Self::Rename { name, new } => {
                rename(record, named(record, name)?, new).map(|change| vec![change])
            }
            Self::Set {
                subject,
                aspect,
                value,
            } => {
                let is_entry = ![TIME, HOOK]
                    .iter()
                    .any(|word| word.eq_ignore_ascii_case(subject));
                let subject = is_entry.then(|| named(record, subject)).transpose()?;
                Proposal {
                    record,
                    subject,
                    aspect,
                    value,
                }
                .changes()
            }
            Self::Voice { name, part } => {
                let entry = named(record, name)?;
                if entry.kind != Kind::Character || entry.id == EntryId::PLAYER {
                    return Err(
                        "only other characters have voices; voice.narrator sets the narrator's"
                            .into(),
                    );
                }
                Ok(vec![Change::Sound(Sounding::Voice {
                    id: entry.id,
                    part: part.parse()?,
                })])
            }
            Self::Pronounce { word, respelling } => {
                pronounce(word, respelling).map(|change| vec![change])
            }
            Self::Sound(text) => record.sound_changes(text),
            Self::Style(style) => Ok(vec![Change::Style(style.clone())]),
            Self::Fact(fact) => Ok(vec![Change::Fact(fact.clone())]),
        }
    }
}

/// A character and a place may share a name, so an entry can also be given as `#ID`.
fn named<'a>(record: &'a Record, name: &str) -> Result<&'a Entry, Refusal> {
    let by_id = name
        .strip_prefix('#')
        .and_then(|id| record.get(EntryId(id.parse().ok()?)));
    let exact = || record.entries().iter().find(|entry| entry.name == name);
    let entry = by_id
        .or_else(exact)
        .or_else(|| record.find(Kind::Character, name))
        .or_else(|| record.find(Kind::Place, name))
        .or_else(|| record.find(Kind::Area, name));
    entry.ok_or_else(|| {
        Refusal(format!(
            "nobody and nowhere is called \"{name}\"; /record lists them"
        ))
    })
}

fn repin(record: &Record, entry: &Entry, text: &str) -> Result<Vec<Change>, Refusal> {
    let one_trait = text.split_once(':').and_then(|(label, phrase)| {
        let (part, _) = entry
            .look
            .traits()
            .find(|(part, _)| part.name().eq_ignore_ascii_case(label.trim()))?;
        let mut look = entry.look.clone();
        look.set(part, phrase.trim());
        Some(look.descriptor())
    });
    let look = Look::parse(entry.kind, one_trait.as_deref().unwrap_or(text)).ok_or(match entry.kind {
        Kind::Character => {
            "a character has eight phrases between commas: age (as \"34-year-old woman\"), build, skin, hair, eyes, mark, \
             dress and prop. None has a comma of its own. To change one: /pin NAME: hair: short grey hair"
        }
        Kind::Place => "a place needs something to see",
        Kind::Area => "the story hasn't been there yet, so it has no look",
    })?;
    let differing = look
        .traits()
        .zip(entry.look.traits())
        .filter(|(new, old)| new != old);
    let changes: Vec<_> = differing
        .map(|((part, phrase), _)| Change::Repin {
            id: entry.id,
            part,
            phrase: phrase.to_owned(),
        })
        .collect();
    if changes.is_empty() {
        return Err("that is the pin already".into());
    }
    // A new prop is taken from whoever has it.
    let prop = look
        .get(Trait::Prop)
        .filter(|prop| entry.look.get(Trait::Prop) != Some(prop));
    let taking = prop.and_then(|prop| {
        Proposal {
            record,
            subject: Some(entry),
            aspect: "gets",
            value: prop.strip_prefix("holding ")?,
        }
        .changes()
        .ok()
    });
    Ok([taking.unwrap_or_default(), changes].concat())
}

/// The planner must be able to write the name in a call, and mean only this entry by it.
fn rename(record: &Record, entry: &Entry, name: &str) -> Result<Change, Refusal> {
    let key = names::key(name);
    if key.is_empty()
        || name.eq_ignore_ascii_case(NONE)
        || name.chars().count() > LONGEST_NAME
        || name.contains(|c| "()[]<>;,:\"\\".contains(c))
    {
        Err(Refusal(format!(
            "a name is words alone, up to {LONGEST_NAME} characters"
        )))
    } else if record
        .of_kind(entry.kind)
        .any(|other| other.id != entry.id && other.answers_to(&key))
    {
        Err("that name is taken; /merge makes two entries one".into())
    } else {
        Ok(Change::Rename {
            id: entry.id,
            name: name.to_owned(),
        })
    }
}

fn merge(from: &Entry, into: &Entry) -> Result<Change, Refusal> {
    if from.id == into.id {
        Err("those are one entry already".into())
    } else if (from.kind == Kind::Character) != (into.kind == Kind::Character) {
        Err("a character and a place can't be merged".into())
    } else if from.kind == Kind::Place && into.kind == Kind::Area {
        Err("only the first of those has a look; merge them the other way round".into())
    } else if from.id == EntryId::PLAYER {
        Err("your own character stays; merge the other one into it".into())
    } else {
        Ok(Change::Merge {
            from: from.id,
            into: into.id,
        })
    }
}

fn pronounce(word: &str, respelling: &str) -> Result<Change, Refusal> {
    let fits = |text: &str| text.len() <= LONGEST_NAME && text.contains(char::is_alphabetic);
    let is_word = fits(word) && word.chars().all(|c| c.is_alphabetic() || "'’".contains(c));
    if !is_word
        || !fits(respelling)
        || respelling.contains(|c: char| !c.is_ascii_alphabetic() && !"- ".contains(c))
    {
        return Err("give one word, and its syllables in plain letters with the stress in capitals: /pronounce Ysolde: ee-ZOHL-duh".into());
    }
    let respelling = Some(respelling.to_owned()).filter(|text| !text.eq_ignore_ascii_case(NONE));
    Ok(Change::Sound(Sounding::Pronounce {
        word: word.to_owned(),
        respelling,
    }))
}
