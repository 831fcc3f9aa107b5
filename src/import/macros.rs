//! A card's macros and markup, turned once into plain text.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use crate::story::prose;

/// The player's character has no name until the opening scene.
pub const PLAYER: &str = "the player";
const NOBODY: &str = "the narrator";
/// Of one field. A long card's description has about 10,000.
pub const LONGEST_TEXT_BYTES: usize = 100_000;
/// A choice may hold a name, which may stand in a comment.
const DEEPEST: usize = 3;
const MOST_DICE: u32 = 100;

pub struct Macros<'a> {
    character: &'a str,
}

impl<'a> Macros<'a> {
    pub fn new(character: Option<&'a str>) -> Self {
        Self {
            character: character.unwrap_or(NOBODY),
        }
    }

    /// Lines, with no blank one. The same text makes the same choices. What passes the longest text is cut off.
    pub fn expand(&self, text: &str) -> String {
        static MACRO: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\{\{([^{}]*)\}\}|<(bot|char|user|start)>|</?(?:b|i|u|em|strong|span|font)(?: [^<>]*)?>")
                .expect("the pattern is valid")
        });
        let mut text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut seed = DefaultHasher::new();
        text.hash(&mut seed);
        let mut rng = ChaCha8Rng::seed_from_u64(seed.finish());
        for _ in 0..DEEPEST {
            shorten(&mut text);
            let value = |found: &Captures| {
                self.value(
                    found
                        .get(1)
                        .or(found.get(2))
                        .map_or("", |name| name.as_str().trim()),
                    &mut rng,
                )
            };
            text = MACRO.replace_all(&text, value).into_owned();
        }
        shorten(&mut text);
        // Those that open with @@ tell SillyTavern where to put an entry.
        let lines = text
            .lines()
            .filter(|line| !line.trim_start().starts_with("@@"));
        let lines = lines
            .map(|line| prose::one_line(&line.nfc().filter(|c| *c != '*').collect::<String>()));
        lines
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// A comment, or a macro that only another program can fill, is nothing.
    fn value(&self, call: &str, rng: &mut ChaCha8Rng) -> String {
        let (name, arguments) = call.split_once([':', ' ']).unwrap_or((call, ""));
        match &*name.to_lowercase() {
            "char" | "bot" => self.character.to_owned(),
            "user" => PLAYER.to_owned(),
            "newline" => "\n".to_owned(),
            "random" | "pick" => {
                let choices: Vec<_> = match arguments.strip_prefix(':') {
                    Some(list) => list.split("::").map(String::from).collect(),
                    None => arguments
                        .replace("\\,", "\0")
                        .split(',')
                        .map(|choice| choice.replace('\0', ","))
                        .collect(),
                };
                choices[rng.random_range(0..choices.len())]
                    .trim()
                    .to_owned()
            }
            "roll" => roll(&arguments.trim_matches([':', ' ']).to_lowercase(), rng)
                .map(|sum| sum.to_string())
                .unwrap_or_default(),
            _ => String::new(),
        }
    }
}

/// `6`, `d6` or `2d6+1`.
fn roll(dice: &str, rng: &mut ChaCha8Rng) -> Option<i64> {
    let (dice, bonus) = dice.split_at(dice.find(['+', '-']).unwrap_or(dice.len()));
    let (count, sides) = dice.split_once('d').unwrap_or(("", dice));
    let count = if count.is_empty() {
        1
    } else {
        count.parse().ok().filter(|count| *count <= MOST_DICE)?
    };
    let sides = sides.parse::<u32>().ok().filter(|sides| *sides > 0)?;
    Some(
        (0..count)
            .map(|_| i64::from(rng.random_range(1..=sides)))
            .sum::<i64>()
            + i64::from(bonus.parse::<i32>().unwrap_or(0)),
    )
}

fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT_BYTES));
}
