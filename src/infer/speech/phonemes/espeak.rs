//! misaki's phonemes as espeak-ng spells them, which is what Piper was trained on.

use super::Accent;

/// In order. A later rule sees what an earlier one wrote.
#[rustfmt::skip]
const AMERICAN: [(&str, &str); 10] = [
    ("ɜɹ", "ɜː"), ("əɹ", "ɚ"), ("ɑ", "ɑː"), ("ɔ", "ɔː"), ("u", "uː"), ("ˈi", "ˈiː"), ("ˌi", "ˌiː"),
    ("O", "oʊ"), ("T", "ɾ"), ("ːː", "ː"),
];
const BRITISH: [(&str, &str); 4] = [("ɛː", "eə"), ("ɪə", "iə"), ("Q", "əʊ"), ("æ", "a")];
#[rustfmt::skip]
const BOTH: [(&str, &str); 17] = [
    ("A", "eɪ"), ("I", "aɪ"), ("W", "aʊ"), ("Y", "ɔɪ"), ("O", "əʊ"), ("Q", "oʊ"), ("T", "t"), ("ʤ", "dʒ"), ("ʧ", "tʃ"), ("ᵊ", "ə"),
    ("—", "; "), ("…", ". "), ("\"", ""), ("“", ""), ("”", ""), ("(", ""), (")", ""),
];

pub fn spell(phonemes: &str, accent: Accent) -> String {
    let own: &[_] = match accent {
        Accent::American => &AMERICAN,
        Accent::British => &BRITISH,
    };
    let rules = own.iter().chain(&BOTH);
    let spelled = rules.fold(phonemes.to_owned(), |text, (from, to)| {
        text.replace(from, to)
    });
    let open = |word: &str| {
        word.strip_prefix('ə')
            .filter(|rest| !rest.starts_with('ʊ'))
            .map_or(word.to_owned(), |rest| format!("ɐ{rest}"))
    };
    spelled
        .split_whitespace()
        .map(open)
        .collect::<Vec<_>>()
        .join(" ")
}
