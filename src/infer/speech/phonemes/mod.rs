//! English text to the phonemes that Kokoro was trained on, which are misaki's.
//!
//! misaki tags parts of speech and looks words up. [`normalize`] first rewrites all that is not a
//! word, and [`Guesser`] pronounces the words that the dictionary lacks.

pub mod espeak;
mod guess;
mod normalize;
mod numbers;
mod respelling;
mod spelling;
#[cfg(test)]
mod tests;

use anyhow::Result;
use misaki_rs::{G2P, Language, MToken};

use guess::Guesser;
use normalize::normalize;

/// The marks that Kokoro knows.
pub const PUNCTUATION: &str = ";:,.!?—…\"()“”";
/// misaki's sounds in both accents. Capitals are diphthongs, but for the flap `T`.
pub const SOUNDS: &str = "AIOQTWYabdfhijklmnpstuvwzæðŋɐɑɒɔəɛɜɡɪɹʃʊʌʒʤʧθᵊᵻ";
/// Stress and length.
pub const MODIFIERS: &str = "ˈˌː";

pub fn is_sound(symbol: char) -> bool {
    SOUNDS.contains(symbol)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accent {
    American,
    British,
}

pub struct Phonemizer {
    g2p: G2P,
    guesser: Guesser,
}

impl Phonemizer {
    pub fn new(accent: Accent) -> Self {
        let language = match accent {
            Accent::American => Language::EnglishUS,
            Accent::British => Language::EnglishGB,
        };
        let guesser = Guesser::new(language, accent);
        Self {
            g2p: G2P::with_fallback(language, Some(Box::new(guesser.clone()))),
            guesser,
        }
    }

    /// Sounds and punctuation, with single spaces between words and a mark at the end.
    /// `respellings` are words with how to say them, such as `ee-ZOLD`.
    pub fn phonemize(&self, text: &str, respellings: &[(String, String)]) -> Result<String> {
        let pinned: Vec<_> = respellings
            .iter()
            .map(|(word, respelling)| (normalize(word, &self.g2p.lexicon), respelling))
            .collect();
        let (_, tokens) = self.g2p.g2p(&normalize(text, &self.g2p.lexicon))?;
        let mut phonemes = String::new();
        for word in tokens.chunk_by(are_one_word) {
            let known: Option<String> = word.iter().map(usable).collect();
            let text: String = word.iter().map(|token| token.text.as_str()).collect();
            let respelled = pinned.iter().find_map(|(word, respelling)| {
                let (stem, ending) = text.split_at_checked(word.len())?;
                let sounds = stem
                    .eq_ignore_ascii_case(word)
                    .then(|| respelling::sounds(respelling))?;
                match ending {
                    "" => Some(sounds),
                    "'s" | "s" => Some(self.g2p.lexicon.append_s(&sounds)),
                    _ => None,
                }
            });
            phonemes += &respelled
                .or(known)
                .unwrap_or_else(|| self.guesser.guess(&text));
            phonemes += &word[word.len() - 1].whitespace;
        }
        let mut phonemes = phonemes.split_whitespace().collect::<Vec<_>>().join(" ");
        if phonemes.ends_with(|c| !PUNCTUATION.contains(c)) {
            phonemes.push('.');
        }
        Ok(phonemes)
    }
}

/// misaki may cut a word such as "Xal'thuun" in two.
fn are_one_word(a: &MToken, b: &MToken) -> bool {
    a.whitespace.is_empty()
        && a.text.ends_with(char::is_alphabetic)
        && b.text.starts_with(char::is_alphabetic)
}

/// misaki silences what its tagger takes for an unknown mark, even a word, and writes a symbol of
/// its own for what it cannot read. Neither case reaches its fallback.
fn usable(token: &MToken) -> Option<&str> {
    let phonemes = token.phonemes.as_deref()?;
    let known = |c| is_sound(c) || c == ' ' || MODIFIERS.contains(c) || PUNCTUATION.contains(c);
    let is_word = token.text.contains(char::is_alphabetic);
    let fits = !phonemes.is_empty() && phonemes.contains(is_sound) == is_word;
    (fits && phonemes.chars().all(known)).then_some(phonemes)
}
