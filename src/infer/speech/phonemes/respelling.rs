//! A pronunciation as dictionaries respell it: `ee-ZOHL-duh`.

/// The longest first. Any other letter stands for itself.
#[rustfmt::skip]
const KEY: [(&str, &str); 39] = [
    ("eye", "I"), ("igh", "I"), ("air", "ɛɹ"), ("eer", "ɪɹ"), ("ah", "ɑ"), ("ar", "ɑɹ"), ("aw", "ɔ"), ("ay", "A"), ("ee", "i"), ("eh", "ɛ"),
    ("er", "ɜɹ"), ("ih", "ɪ"), ("oh", "O"), ("oo", "u"), ("or", "ɔɹ"), ("ow", "W"), ("oy", "Y"), ("uh", "ə"), ("ur", "ɜɹ"),
    ("ch", "ʧ"), ("dh", "ð"), ("kh", "k"), ("ng", "ŋ"), ("ph", "f"), ("sh", "ʃ"), ("th", "θ"), ("zh", "ʒ"),
    ("a", "æ"), ("e", "ɛ"), ("i", "ɪ"), ("o", "ɑ"), ("u", "ʌ"), ("y", "I"), ("c", "k"), ("g", "ɡ"), ("j", "ʤ"), ("q", "k"), ("r", "ɹ"), ("x", "ks"),
];
const VOWELS: &str = "AIOWYiuæɑɔəɛɜɪʌ";

/// The syllable in capitals takes the stress, or else the first.
pub fn sounds(respelling: &str) -> String {
    let syllables: Vec<_> = respelling
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|part| !part.is_empty())
        .collect();
    let stressed = syllables
        .iter()
        .position(|part| !part.contains(char::is_lowercase))
        .unwrap_or(0);
    let say = |(index, letters): (usize, &&str)| {
        let mut sounds = syllable(&letters.to_lowercase());
        if let Some(vowel) = sounds
            .find(|sound| VOWELS.contains(sound))
            .filter(|_| index == stressed)
        {
            sounds.insert(vowel, 'ˈ');
        }
        sounds
    };
    syllables.iter().enumerate().map(say).collect()
}

fn syllable(mut letters: &str) -> String {
    let mut sounds = Vec::new();
    while !letters.is_empty() {
        let is_glide =
            letters.starts_with('y') && letters[1..].starts_with(['a', 'e', 'i', 'o', 'u']);
        let keyed = KEY
            .iter()
            .copied()
            .find(|(written, _)| letters.starts_with(written));
        let (written, sound) = if is_glide {
            ("y", "j")
        } else {
            keyed.unwrap_or((&letters[..1], &letters[..1]))
        };
        sounds.push(sound);
        letters = &letters[written.len()..];
    }
    sounds.dedup();
    sounds.concat()
}
