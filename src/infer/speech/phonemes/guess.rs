//! Pronounces what misaki's dictionary lacks: from known parts if it can, and else from spelling.

use std::sync::{Arc, LazyLock};

use misaki_rs::{Fallback, Language, Lexicon, fallback::FallbackError};
use regex::Regex;

use super::{Accent, PUNCTUATION, normalize::pattern, spelling::sound_out};

/// Shorter words turn up inside invented names by chance.
const SHORTEST_PART: usize = 3;
const SHORTEST_COMPOUND: usize = 7;
/// misaki's code for turning a primary stress into a secondary one.
const DEMOTE: Option<f64> = Some(-1.0);

/// A fallback cannot borrow misaki's dictionary, so this has a copy.
#[derive(Clone)]
pub struct Guesser {
    lexicon: Arc<Lexicon>,
    accent: Accent,
}

impl Fallback for Guesser {
    fn phonemize(&self, word: &str) -> Result<String, FallbackError> {
        Ok(self.guess(word))
    }
}

impl Guesser {
    pub fn new(language: Language, accent: Accent) -> Self {
        Self {
            lexicon: Arc::new(Lexicon::new(language)),
            accent,
        }
    }

    /// `text` is a run of ASCII words and marks, such as `Dovrek-born`. Every word gets a sound.
    pub fn guess(&self, text: &str) -> String {
        static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern("([A-Za-z]+(?:'[A-Za-z]+)*)|."));
        let pieces = PIECE.captures_iter(text).map(|piece| match &piece[0] {
            word if piece.get(1).is_some() => self.word(word),
            mark if PUNCTUATION.contains(mark) => mark.to_string(),
            "'" => String::new(),
            _ => " ".to_string(),
        });
        // The dictionary's flap and glottal stop, as Kokoro 1.0 writes them.
        pieces
            .collect::<String>()
            .replace('ɾ', "T")
            .replace('ʔ', "t")
    }

    fn word(&self, word: &str) -> String {
        let lower = word.to_ascii_lowercase();
        let known = self.known(word).or_else(|| self.known(&lower));
        known
            .or_else(|| self.with_apostrophe(&lower))
            .or_else(|| self.with_doubled_ending(&lower))
            .or_else(|| self.comparative(&lower))
            .or_else(|| self.compound(&lower))
            .unwrap_or_else(|| self.sound_out(&lower))
    }

    fn known(&self, word: &str) -> Option<String> {
        self.lexicon
            .get_word(word, "NN", None, None)
            .map(|(phonemes, _)| phonemes)
    }

    /// "Dovrek's", "Dovrek'll", "T'kala", and "Xal'thuun", whose last part takes the stress.
    fn with_apostrophe(&self, word: &str) -> Option<String> {
        let (head, tail) = word.rsplit_once('\'')?;
        Some(match tail {
            "s" => self.lexicon.append_s(&self.word(head)),
            "d" => self.word(head) + "d",
            "ll" => self.word(head) + "əl",
            "ve" => self.word(head) + "əv",
            _ if head.len() == 1 => self.sound_out(&word.replace('\'', "")),
            _ => self.lexicon.apply_stress(&self.word(head), DEMOTE) + &self.word(tail),
        })
    }

    /// "Thrumming": misaki finds no stem behind a doubled consonant.
    fn with_doubled_ending(&self, word: &str) -> Option<String> {
        let stem = |ending: &str| match word.strip_suffix(ending)? {
            stem if matches!(stem.as_bytes(), [.., a, b] if a == b) => {
                self.known(&stem[..stem.len() - 1])
            }
            _ => None,
        };
        let past = stem("ed").map(|stem| self.lexicon.append_ed(&stem));
        past.or_else(|| self.lexicon.append_ing(&stem("ing")?))
    }

    /// "Heavier", which the British dictionary lacks.
    fn comparative(&self, word: &str) -> Option<String> {
        [("ier", "ə"), ("iest", "ɪst")]
            .into_iter()
            .find_map(|(ending, sounds)| {
                Some(self.known(&format!("{}y", word.strip_suffix(ending)?))? + sounds)
            })
    }

    /// "Stormhaven". The most even split is the likeliest.
    fn compound(&self, word: &str) -> Option<String> {
        // A name such as "Valeria" is not "vale" and "ria".
        if word.len() < SHORTEST_COMPOUND || word.ends_with(['a', 'i', 'o']) {
            return None;
        }
        let common = |part: &str| self.lexicon.golds.contains_key(part);
        let plural = |part: &str| part.strip_suffix('s').is_some_and(common);
        let splits = (SHORTEST_PART..=word.len() - SHORTEST_PART).map(|at| word.split_at(at));
        let (head, tail) = splits
            .filter(|(head, tail)| common(head) && (common(tail) || plural(tail)))
            .max_by_key(|(head, tail)| head.len().min(tail.len()))?;
        let head = self.lexicon.apply_stress(&self.known(head)?, Some(2.0));
        Some(head + &self.lexicon.apply_stress(&self.known(tail)?, DEMOTE))
    }

    /// A plural sounds like its singular, so that "Dovreks" and "Dovrek" agree.
    fn sound_out(&self, word: &str) -> String {
        match word.strip_suffix('s') {
            Some(stem)
                if stem.len() >= SHORTEST_PART
                    && !stem.ends_with(['a', 'i', 'o', 'u', 'y', 's']) =>
            {
                self.lexicon.append_s(&sound_out(stem, self.accent))
            }
            _ => sound_out(word, self.accent),
        }
    }
}
