//! Words that a guided field may not repeat.
//!
//! At the bookkeeping temperature, a small planner's likeliest picture call is a copy: of the
//! worked example's people and places, of the last turn's action, or of the last newcomer's scar.

use super::script::Script;
use crate::story::{Action, NONE, Record, Story, Trait, prose};

/// A phrase that opens with this many words of an earlier one is a copy.
const OPENING_WORDS: usize = 5;
const RECENT_TURNS: usize = 4;
const NAME_START: usize = 3;
/// The player's character needs a name for others to call.
pub const NOT_NAMES: [&str; 3] = ["You", "Player", "The "];

const INTRODUCTIONS: [&str; 4] = ["are", "re", "is", "as"];

pub struct Stale {
    /// The example's names, unless this story has them too.
    pub names: Vec<String>,
    /// Their first letters. Kept only from the whole name, a small planner writes "Sker row".
    name_starts: Vec<String>,
    /// Each with the rule of the field that it is kept from.
    phrases: Vec<(&'static str, String)>,
}

impl Stale {
    pub fn for_turn(script: &Script, story: &Story, action: &Action) -> Self {
        let (example, record) = (&script.example, story.record());
        let typed = story
            .turns()
            .map(|turn| &turn.action.text)
            .chain([&story.premise, &action.text]);
        let ours: Vec<_> = typed
            .chain(record.world().facts().iter().map(|fact| &fact.text))
            .chain(record.entries().iter().map(|entry| &entry.name))
            .collect();
        let words = example
            .entries()
            .iter()
            .flat_map(|entry| entry.name.split(' '))
            .filter(|word| word.starts_with(char::is_uppercase));
        let names: Vec<_> = words
            .filter(|word| !ours.iter().any(|text| text.contains(word)))
            .map(String::from)
            .collect();

        let looks = example
            .entries()
            .iter()
            .flat_map(|entry| entry.look.traits());
        // Without the last word, which a small planner would only misspell.
        let telling = looks
            .filter(|(part, _)| *part >= Trait::Hair)
            .map(|(part, phrase)| {
                (
                    part.name(),
                    phrase.rsplit_once(' ').map_or(phrase, |(most, _)| most),
                )
            });
        let marks =
            record.world().present().into_iter().filter_map(|id| {
                Some((Trait::Mark.name(), record.get(id)?.look.get(Trait::Mark)?))
            });
        let calls = script
            .templates
            .example
            .iter()
            .map(|turn| &turn.calls)
            .chain(
                story
                    .turns()
                    .rev()
                    .take(RECENT_TURNS)
                    .map(|turn| &turn.calls),
            );
        let world = example.world();
        let wishes = world
            .people()
            .values()
            .filter_map(|person| Some(("wants", person.wants.as_deref()?)));
        let phrases = telling
            .chain(calls.flat_map(|calls| {
                [
                    ("action", calls.action.as_str()),
                    ("fact", calls.fact.as_str()),
                ]
            }))
            .chain(wishes)
            .chain(marks)
            .chain(
                world
                    .hooks()
                    .iter()
                    .map(|hook| ("opens", hook.text.as_str())),
            )
            .chain(
                world
                    .things()
                    .iter()
                    .map(|thing| ("objects", thing.name.as_str())),
            )
            .filter(|(_, phrase)| *phrase != NONE)
            .chain([("style", example.style())]);
        let phrases = phrases
            .map(|(rule, phrase)| (rule, opening(phrase)))
            .chain(NOT_NAMES.map(|word| ("player", word.to_owned())))
            .filter(|(_, phrase)| !story.premise.contains(phrase));
        let guests = record
            .imports()
            .iter()
            .flat_map(|book| &book.guest)
            .flat_map(|guest| guest.name.split(' '));
        let guests = guests.filter(|word| word.len() > 1 && word.starts_with(char::is_uppercase));
        let phrases = phrases.chain(guests.map(|name| ("player", own_start(name, &story.premise))));
        let starts = names
            .iter()
            .map(|name| name.chars().take(NAME_START).collect::<String>());
        Self {
            name_starts: starts
                .filter(|start| !ours.iter().any(|text| text.contains(start)))
                .collect(),
            names,
            phrases: phrases.collect(),
        }
    }

    /// Keeps the example's plot out of this story's facts, wishes and hooks, but for words that `told` has too.
    pub fn note_plot(&mut self, example: &Record, told: &str) {
        let (world, told) = (example.world(), told.to_lowercase());
        let wishes = world
            .people()
            .values()
            .filter_map(|person| person.wants.as_ref());
        let plot = world.facts().iter().map(|fact| &fact.text).chain(wishes);
        let words = plot
            .flat_map(|text| prose::words(text))
            .filter(|word| word.len() > 4 && !prose::is_filler(word) && !told.contains(word));
        self.phrases.extend(
            words.flat_map(|word| ["fact", "wants", "opens"].map(|rule| (rule, word.clone()))),
        );
    }

    /// Keeps the player's character from taking a name that the opening scene gave to someone else.
    /// Narration in the second person names the player only in speech, or as in "You are Ada".
    pub fn note_others(&mut self, narration: &str, premise: &str) {
        let starts = self
            .name_starts
            .iter()
            .filter(|start| !narration.contains(*start));
        self.phrases.extend(
            starts.flat_map(|start| ["player", "cast", "name"].map(|rule| (rule, start.clone()))),
        );

        for unquoted in narration.split(['"', '“', '”']).step_by(2) {
            let words: Vec<_> = unquoted
                .split(|c: char| !c.is_alphabetic())
                .filter(|word| !word.is_empty())
                .collect();
            let mut introducing = false;
            for word in words {
                let is_name = word.starts_with(char::is_uppercase);
                if is_name && !introducing && word.chars().count() > 2 && !premise.contains(word) {
                    self.phrases.push(("player", word.to_owned()));
                }
                introducing = introducing && is_name || INTRODUCTIONS.contains(&word);
            }
        }
    }

    /// After a vague phrase, the next can't begin as it did.
    pub fn avoid_opening(&mut self, part: Trait, phrase: &str) {
        let words: Vec<_> = phrase.split(' ').collect();
        let telling = words
            .iter()
            .position(|word| !prose::is_filler(word))
            .unwrap_or_default();
        self.phrases
            .push((part.name(), format!(" {}", words[..=telling].join(" "))));
    }

    pub fn in_field(&self, rule: &str) -> Vec<String> {
        let phrases = self
            .phrases
            .iter()
            .filter(|(its_rule, _)| *its_rule == rule)
            .map(|(_, phrase)| phrase);
        self.names.iter().chain(phrases).cloned().collect()
    }
}

/// The fewest first letters of `name` that begin nothing else in the premise, which may name the player.
/// Kept only from the whole of a guest's name, a small planner gives the player a misspelling of it.
fn own_start(name: &str, premise: &str) -> String {
    let others = premise.replace(name, "");
    let mut starts = name.char_indices().skip(1).map(|(end, _)| &name[..end]);
    starts
        .find(|start| !others.contains(start))
        .unwrap_or(name)
        .to_owned()
}

/// The first words of `phrase`, by which a copy of it is known.
pub fn opening(phrase: &str) -> String {
    let words = phrase.split(',').take(1).flat_map(|part| part.split(' '));
    words.take(OPENING_WORDS).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::{Stale, own_start};

    #[test]
    fn a_guests_initial_is_left_to_a_player_who_has_it() {
        let premises = ["I rob Hypatia.", "I am Hector.", "I am Hylas."];
        assert_eq!(
            premises.map(|premise| own_start("Hypatia", premise)),
            ["H", "Hy", "Hyp"]
        );
    }

    #[test]
    fn the_player_takes_no_name_that_is_someone_elses() {
        let mut stale = Stale {
            names: Vec::new(),
            name_starts: vec!["Ske".into(), "Tus".into()],
            phrases: Vec::new(),
        };
        stale.note_others("you're Ada Quill, and your partner, Arin, waves from Erebo. \"Late, Marr,\" says Tusk.", "I live in Erebo.");
        assert_eq!(stale.in_field("player"), ["Ske", "Arin", "Tusk"]);
        assert_eq!(stale.in_field("cast"), ["Ske"]);
    }
}
