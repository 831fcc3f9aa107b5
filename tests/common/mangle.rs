//! Seeded damage to good input, for the property tests of parsers.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

/// Marks that parsers split on, letters whose case changes their length, and numbers at the ends of their types.
const PIECES: &str = " |  |\n|\r\n|\t|.|. |,|:|;|!|?|'|\"|“|”|‘|’|—|…|(|)|<|>|[|]|{|}|/|\\|=|*|-|+|$|%|#|İ|ẞ|ß|ǅ|ſ|é|e\u{301}|灯|🙂|\u{a0}|\u{200b}|\u{202e}|\u{feff}|\
    \u{1b}[2J|\0|0|-1|٣|½|1e999|nan|inf|255|4294967295|18446744073709551615|99999999999999999999999|none|the|you";

/// One of `samples`, with a few cuts, repeats, odd pieces and parts of the others.
pub fn text(samples: &[impl AsRef<str>], rng: &mut ChaCha8Rng) -> String {
    let sample = |rng: &mut ChaCha8Rng| {
        samples
            .choose(rng)
            .unwrap()
            .as_ref()
            .chars()
            .collect::<Vec<_>>()
    };
    let stretch = |text: &[char], rng: &mut ChaCha8Rng| {
        let start = rng.random_range(0..=text.len());
        start
            ..text
                .len()
                .min(start + *[0, 1, 1, 3, 8, 40].choose(rng).unwrap())
    };
    let (mut text, pieces) = (sample(rng), PIECES.split('|').collect::<Vec<_>>());
    for _ in 0..rng.random_range(0..5) {
        let place = stretch(&text, rng);
        let new = match rng.random_range(0..8) {
            0 => Vec::new(),
            1 => text[place.clone()].repeat(rng.random_range(2..30)),
            2 | 3 => {
                let other = sample(rng);
                other[stretch(&other, rng)].to_vec()
            }
            _ => pieces.choose(rng).unwrap().chars().collect(),
        };
        text.splice(place, new);
    }
    text.into_iter().collect()
}

/// Changes one value somewhere inside, mostly to another of its type.
pub fn json(value: &mut Value, rng: &mut ChaCha8Rng) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            let [at, other] = [(); 2].map(|()| rng.random_range(0..items.len()));
            match rng.random_range(0..12) {
                0 => drop(items.remove(at)),
                1 => items.insert(other, items[at].clone()),
                2 => items.swap(at, other),
                _ => json(&mut items[at], rng),
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            let at = rng.random_range(0..fields.len());
            json(fields.values_mut().nth(at).unwrap(), rng);
        }
        Value::String(old) => *old = text(&[&*old, &*old, ""], rng),
        Value::Bool(truth) => *truth ^= true,
        _ => {
            *value = (*[0, 1, 2, 3, 5, 9, 255, u32::MAX.into(), u64::MAX]
                .choose(rng)
                .unwrap())
            .into()
        }
    }
}

/// Runs `check` on what `make` gives for each seed. It says whether the input was taken: some must be, and not all.
pub fn survey<T: std::fmt::Debug>(
    usual: u64,
    mut make: impl FnMut(&mut ChaCha8Rng) -> T,
    mut check: impl FnMut(&T) -> bool,
) {
    let (seeds, mut taken) = (super::seeds(usual), 0);
    for seed in seeds.clone() {
        let input = make(&mut ChaCha8Rng::seed_from_u64(seed));
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&input)));
        taken += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}: {input:?}")));
    }
    assert!(
        (seeds.end / 20..seeds.end).contains(&taken),
        "{taken} of {} were taken",
        seeds.end
    );
}
