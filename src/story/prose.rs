//! Words and sentences.

use std::ops::Range;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::Refusal;

/// Characters in an action or a premise: about a page, and a quarter of the smallest context.
pub const LONGEST_ACTION: usize = 2000;

const ABBREVIATIONS: [&str; 14] = [
    "Mr", "Mrs", "Ms", "Dr", "St", "Mt", "Prof", "Capt", "Lt", "Sgt", "Col", "Gen", "Rev", "vs",
];

pub fn too_long() -> Refusal {
    Refusal(format!(
        "that is over the limit of {LONGEST_ACTION} characters; say it in fewer"
    ))
}

/// What the player typed, as the story keeps it.
pub fn typed(text: &str) -> Result<String, Refusal> {
    let line = one_line(&text.nfc().collect::<String>());
    if line.chars().count() > LONGEST_ACTION {
        Err(too_long())
    } else {
        Ok(line)
    }
}

/// Text as one line, with nothing in it that a terminal would obey.
pub fn one_line(text: &str) -> String {
    let visible: String = text
        .chars()
        .filter(|c| c.is_whitespace() || !is_hidden(*c))
        .collect();
    visible.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Control characters, byte-order marks, and the overrides that reorder text on screen.
pub fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{feff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Lower-case words without punctuation. Apostrophes inside a word stay.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '\'' | '’'))
        .map(|word| word.replace('’', "'").trim_matches('\'').to_lowercase())
        .filter(|word| !word.is_empty())
}

/// The words that carry meaning, cut to four letters so that "scar" is found in "scarred".
pub fn stems(text: &str) -> Vec<String> {
    let stem = |word: String| {
        word.trim_end_matches("'s")
            .trim_end_matches('s')
            .chars()
            .take(4)
            .collect::<String>()
    };
    words(text)
        .filter(|word| !is_filler(word))
        .map(stem)
        .filter(|stem| stem.chars().count() > 2)
        .collect()
}

/// Whether a lower-case word is one that any sentence may have.
pub fn is_filler(word: &str) -> bool {
    const FILLERS: &str = "a about across after again against all an and any are as at be been before but by can could did do does down \
        for from had has have he her here him his holding how i i'm if in into is it it's its just me my no not now of off on once one only onto or our out \
        over she so some than that the their them then there these they this those through to under up was we wearing were what when \
        where whether which while who whom whose why will with would you your";
    FILLERS.split(' ').any(|filler| filler == word)
}

/// Any of these alternatives, as whole words in any case.
pub(super) fn pattern(alternatives: &str) -> Regex {
    Regex::new(&format!(r"(?i)\b(?:{alternatives})\b")).expect("the pattern is valid")
}

/// `text`, which follows `before`, with each stretch of speech cut down to one `"`.
pub fn outside_speech(before: &str, text: &str) -> String {
    let (mut outside, mut closer, mut last) = (String::new(), None, ' ');
    let all = before
        .chars()
        .map(|c| (false, c))
        .chain(text.chars().map(|c| (true, c)));
    for (in_text, c) in all {
        let was_speaking = closer.is_some();
        closer = awaited(closer, last, c);
        match (in_text, was_speaking, closer) {
            (true, true, _) if outside.is_empty() => outside.push('"'),
            (true, false, Some(_)) => outside.push('"'),
            (true, false, None) => outside.push(if c == '’' { '\'' } else { c }),
            _ => {}
        }
        last = c;
    }
    outside
}

/// Each stretch of speech, with its marks, and whether it is closed.
pub fn quotations(text: &str) -> Vec<(Range<usize>, bool)> {
    let (mut found, mut closer, mut last) = (Vec::new(), None, ' ');
    for (at, c) in text.char_indices() {
        let before = closer;
        closer = awaited(before, std::mem::replace(&mut last, c), c);
        match (before, closer, found.last_mut()) {
            (None, Some(_), _) => found.push((at..text.len(), false)),
            (Some(_), None, Some(open)) => *open = (open.0.start..at + c.len_utf8(), true),
            _ => {}
        }
    }
    found
}

/// The mark that will end the speech, once `c` has followed `last`. A single quotation mark is an
/// apostrophe, unless it opens a word or follows punctuation.
fn awaited(closer: Option<char>, last: char, c: char) -> Option<char> {
    match (closer, c) {
        (None, '"' | '“') => Some('"'),
        (None, '\'' | '‘') if last == ' ' => Some('\''),
        (Some('"'), '"' | '”') => None,
        (Some('\''), '\'' | '’') if !last.is_alphanumeric() => None,
        _ => closer,
    }
}

/// Whether `text` ends with a full stop or its like, rather than an abbreviation or an initial.
pub fn ends_sentence(text: &str) -> bool {
    let text = text.trim_end_matches(['"', '”', '’', '\'', ')']);
    let Some(before) = text.strip_suffix('.') else {
        return text.ends_with(['!', '?', '…', '。', '！', '？']);
    };
    let word = before
        .rsplit(|c: char| !c.is_alphanumeric() && c != '\'')
        .next()
        .unwrap_or_default();
    let initial = word.len() == 1 && word != "I" && word.chars().all(char::is_uppercase);
    !initial && !ABBREVIATIONS.contains(&word)
}

/// Whether `next` begins a sentence after `text`. Only that shows the last to be over, since
/// `"Run!" she says.` goes on after its exclamation mark.
pub fn begins_sentence(text: &str, next: char) -> bool {
    !next.is_lowercase() && text.strip_suffix(' ').is_some_and(ends_sentence)
}

/// A whole text, cut as the guards and the voice cut it.
pub fn sentences(text: &str) -> Vec<&str> {
    let (mut start, mut found) = (0, Vec::new());
    for (at, c) in text.char_indices() {
        if begins_sentence(&text[start..at], c) {
            found.push(text[start..at].trim());
            start = at;
        }
    }
    found.extend(Some(text[start..].trim()).filter(|rest| !rest.is_empty()));
    found
}

/// Whether a voice could draw breath between `text` and `next_word`, inside a sentence.
pub fn begins_clause(text: &str, next_word: &str) -> bool {
    const JOINERS: [&str; 8] = [
        "and", "but", "as", "while", "before", "until", "when", "where",
    ];
    let words = text.split_whitespace().count();
    words >= 4 && text.ends_with([',', ';', ':'])
        || words >= 6 && text.ends_with(char::is_lowercase) && JOINERS.contains(&next_word)
}
