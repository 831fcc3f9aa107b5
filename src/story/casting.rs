//! Who has which voice.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::prose::pattern;
use super::sound::Sounding;
use super::{Change, Entry, EntryId, Record, Refusal, Stance, Trait};

/// Kokoro's better voices, the best first, each with how low its measured pitch is, from 0 to 2. Its best, `af_heart`, is kept for narrating.
#[rustfmt::skip]
const ROSTER: [(&str, Sex, i8); 14] = [
    ("af_bella", Sex::Female, 0), ("bf_emma", Sex::Female, 1), ("af_kore", Sex::Female, 2), ("af_sarah", Sex::Female, 0),
    ("af_aoede", Sex::Female, 1), ("bf_isabella", Sex::Female, 0), ("af_nova", Sex::Female, 2), ("af_alloy", Sex::Female, 2),
    ("af_nicole", Sex::Female, 2),
    ("am_michael", Sex::Male, 2), ("am_fenrir", Sex::Male, 0), ("am_puck", Sex::Male, 2), ("bm_fable", Sex::Male, 1),
    ("bm_george", Sex::Male, 1),
];
/// The semitones that set apart the first, second and later characters to lead with one voice.
const APART: [i8; 5] = [0, 2, -2, 1, -1];
const MOST_SEMITONES: i8 = 6;
/// Younger than this, anyone has a woman's voice, raised.
const VOICE_BREAKS: u32 = 14;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sex {
    Female,
    Male,
}

/// A character's voice: one of a model's, or a blend of two that is mostly the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub voices: Vec<String>,
    pub semitones: i8,
}

impl Entry {
    /// As far as the pin or the name says.
    pub fn sex(&self) -> Option<Sex> {
        static WORDS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"\w*wom[ae]n|\w*girl|lady|female|lass|maid(en)?|queen|princess|priestess|witch|crone|nun|widow|mother|sister|daughter|mrs|ms|miss|dame|madame?",
             r"(gentle|noble|fisher|sea|old|watch|guards)?man|\w*boy|male|lad|king|prince|monk|father|brother|son|mr|sir|lord"].map(pattern)
        });
        let said = [self.look.get(Trait::Age)?, &self.name];
        said.into_iter().find_map(|text| {
            Some([Sex::Female, Sex::Male][WORDS.iter().position(|words| words.is_match(text))?])
        })
    }

    fn years(&self) -> Option<u32> {
        self.look.get(Trait::Age)?.split_once('-')?.0.parse().ok()
    }
}

impl Record {
    /// Gives a voice to everyone present, or just gone, who has none. Your own character never needs one.
    pub fn cast(&mut self, narrator: &str) -> Vec<Change> {
        let mut changes = Vec::new();
        let (world, present) = (self.world(), self.world().present());
        let seen = world
            .people()
            .iter()
            .filter(|(_, person)| person.seen == world.turn())
            .map(|(id, _)| *id);
        for id in present.into_iter().chain(seen).collect::<Vec<_>>() {
            if let Some(entry) = self
                .get(id)
                .filter(|_| id != EntryId::PLAYER && self.soundtrack().part(id).is_none())
            {
                changes.push(Change::Sound(Sounding::Voice {
                    id,
                    part: self.audition(entry, narrator),
                }));
                self.apply(&changes[changes.len() - 1..]);
            }
        }
        changes
    }

    /// The voice that is least heard in this scene, then in the story, then the best suited.
    fn audition(&self, entry: &Entry, narrator: &str) -> Part {
        static HEAVY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(barrel|broad|burly|heavy|huge|hulking|massive|muscular|stocky|towering)\w*")
        });
        let (years, present) = (entry.years().unwrap_or(35), self.world().present());
        let is_child = years < VOICE_BREAKS;
        let is_gruff = entry
            .look
            .get(Trait::Build)
            .is_some_and(|build| HEAVY.is_match(build))
            || self
                .world()
                .people()
                .get(&entry.id)
                .is_some_and(|person| person.stance == Stance::Hostile);
        let depth = i8::from(years >= 30) + i8::from(years >= 50) + i8::from(is_gruff);
        let sex = if is_child {
            Some(Sex::Female)
        } else {
            entry.sex()
        };
        let led_by = |voice: &str| {
            let parts = self
                .soundtrack()
                .parts()
                .filter(|(_, part)| part.voices.first().is_some_and(|lead| lead == voice));
            parts.map(|(id, _)| id).collect::<Vec<_>>()
        };
        let mut suited: Vec<_> = ROSTER
            .iter()
            .filter(|(voice, theirs, _)| *voice != narrator && sex.is_none_or(|sex| sex == *theirs))
            .collect();
        suited.sort_by_key(|(voice, _, theirs)| {
            let users = led_by(voice);
            (
                users.iter().filter(|id| present.contains(id)).count(),
                users.len(),
                theirs.abs_diff(depth),
            )
        });
        let (lead, sex, _) = *suited[0];
        let (earlier, others) = (
            led_by(lead).len(),
            suited[1..].iter().filter(|(_, theirs, _)| *theirs == sex),
        );
        let by_age = if is_child {
            3
        } else {
            -i8::from(years >= 65) - i8::from(depth > 2)
        };
        Part {
            voices: [lead]
                .into_iter()
                .chain(others.cycle().nth(earlier).map(|(tint, ..)| *tint))
                .map(String::from)
                .collect(),
            semitones: by_age + APART[earlier % APART.len()],
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.voices.join(" + "))?;
        if self.semitones == 0 {
            Ok(())
        } else {
            write!(f, " {:+}", self.semitones)
        }
    }
}

impl FromStr for Part {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let mut words: Vec<_> = text
            .split([' ', '+'])
            .filter(|word| !word.is_empty())
            .collect();
        let semitones = words
            .last()
            .and_then(|word| word.parse::<i64>().ok())
            .inspect(|_| _ = words.pop());
        let semitones = i8::try_from(semitones.unwrap_or(0))
            .ok()
            .filter(|shift| (-MOST_SEMITONES..=MOST_SEMITONES).contains(shift));
        match (semitones, words.len()) {
            (Some(semitones), 1 | 2) => Ok(Self {
                voices: words.into_iter().map(String::from).collect(),
                semitones,
            }),
            _ => Err(Refusal(format!(
                "give one voice or two, and up to {MOST_SEMITONES} semitones: am_michael + bm_george -2"
            ))),
        }
    }
}
