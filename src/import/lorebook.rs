//! Lore: a card's book, SillyTavern's world info, and AI Dungeon's story cards.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Report;
use super::fields::{first, flag, number, text};
use super::macros::{LONGEST_TEXT_BYTES, Macros};
use crate::story::lore::{Logic, Lore, MOST_PATTERNS, pattern};
use crate::story::prose;

const MOST_ENTRIES: usize = 50_000;
/// Of an entry, and the characters of each.
const MOST_KEYS: usize = 200;
const LONGEST_KEY: usize = 200;
/// A longer title is a note for the author.
const LONGEST_TITLE: usize = 40;
/// Macros can make a text longer than its file.
const MOST_LORE_MIB: usize = 32;

pub fn entries(json: &Value) -> Option<Vec<&Value>> {
    match if json.is_array() {
        json
    } else {
        first(json, &["entries", "data/entries", "storyCards"])
    } {
        Value::Array(entries) => Some(entries.iter().collect()),
        Value::Object(entries) => Some(entries.values().collect()),
        _ => None,
    }
}

pub fn read(entries: &[&Value], macros: &Macros, report: &mut Report) -> Result<Vec<Lore>> {
    ensure!(
        entries.len() <= MOST_ENTRIES,
        "it is over the limit of {MOST_ENTRIES} entries"
    );
    let (mut all, mut bytes, mut patterns) = (Vec::new(), 0, 0);
    for json in entries {
        let Some(mut lore) = entry(json, macros, report) else {
            continue;
        };
        bytes += lore.text.len();
        patterns += lore
            .keys
            .iter()
            .chain(&lore.secondary_keys)
            .filter(|key| key.starts_with('/'))
            .count();
        ensure!(
            bytes <= MOST_LORE_MIB << 20,
            "its lore is over the limit of {MOST_LORE_MIB} MiB"
        );
        ensure!(
            patterns <= MOST_PATTERNS,
            "it is over the limit of {MOST_PATTERNS} keys that are patterns"
        );
        for keys in [&mut lore.keys, &mut lore.secondary_keys] {
            keys.retain(|key| {
                pattern(key).is_none_or(|pattern| {
                    pattern
                        .ok()
                        .or_else(|| report.skip("a key whose pattern isn't supported"))
                        .is_some()
                })
            });
        }
        all.extend(if lore.keys.is_empty() && !lore.is_constant {
            report.skip("an entry with no keys")
        } else {
            Some(lore)
        });
    }
    Ok(all)
}

/// A story card's `description` is never read: it may hold a script's data.
fn entry(json: &Value, macros: &Macros, report: &mut Report) -> Option<Lore> {
    if flag(&json["disable"]) == Some(true) || flag(&json["enabled"]) == Some(false) {
        return report.skip("a disabled entry");
    }
    let content = text(first(json, &["content", "value", "entry"]));
    if content.len() > LONGEST_TEXT_BYTES {
        report.skip::<()>("the end of a very long entry");
    }
    let content = Some(macros.expand(&content))
        .filter(|content| !content.is_empty())
        .or_else(|| report.skip("an entry with no text"))?;
    let keys = |paths| keys(first(json, paths), macros);
    let (primary, is_selective) = (
        keys(&["keys", "key"]),
        flag(&json["selective"]) == Some(true),
    );
    let titles = ["title", "name", "comment"]
        .map(|name| prose::one_line(&macros.expand(&text(&json[name]))));
    let mut titles = titles
        .into_iter()
        .chain(primary.iter().filter(|key| !key.starts_with('/')).cloned());
    Some(Lore {
        title: titles
            .find(|title| (1..=LONGEST_TITLE).contains(&title.chars().count()))
            .unwrap_or_default(),
        text: content,
        keys: primary,
        secondary_keys: if is_selective {
            keys(&["secondary_keys", "keysecondary"])
        } else {
            Vec::new()
        },
        logic: match number(first(
            json,
            &["selectiveLogic", "extensions/selectiveLogic"],
        )) {
            Some(1.0) => Logic::NotAll,
            Some(2.0) => Logic::NotAny,
            Some(3.0) => Logic::AndAll,
            _ => Logic::AndAny,
        },
        is_case_sensitive: flag(first(
            json,
            &[
                "case_sensitive",
                "caseSensitive",
                "extensions/case_sensitive",
            ],
        )) == Some(true),
        is_constant: flag(&json["constant"]) == Some(true),
        order: number(first(json, &["insertion_order", "order"])).unwrap_or_default() as i64,
    })
}

/// A list, or one string with commas.
fn keys(value: &Value, macros: &Macros) -> Vec<String> {
    let listed = text(value);
    let has_commas = value.is_string() && !listed.starts_with('/');
    let keys = listed
        .split(|c| c == '\n' || has_commas && ",，、".contains(c))
        .map(str::trim)
        .filter(|key| key.chars().count() <= LONGEST_KEY);
    let plain = |key: &str| {
        prose::one_line(&if key.starts_with('/') {
            key.to_owned()
        } else {
            macros.expand(key)
        })
    };
    keys.take(MOST_KEYS)
        .map(plain)
        .filter(|key| (1..=LONGEST_KEY).contains(&key.chars().count()))
        .collect()
}
