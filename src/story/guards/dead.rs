//! The dead have no lines, and do nothing, unless the story brings them back.

use std::sync::LazyLock;

use regex::Regex;

use super::Sentence;
use crate::story::evidence::{brings_back, marked};
use crate::story::prose::pattern;
use crate::story::{Action, Entry, Manner, Record};

/// The name as the subject of any verb in the present tense, or as a speaker.
static ACTS: LazyLock<Regex> = LazyLock::new(|| {
    let subject = r#"(^|[^\w\s]\s*|\b(and|but|as|while|when|then|until|before|where|now|suddenly)\s+)((old|young|poor)\s)?SUBJECT(, [^,]+,)?\s(\w+ly\s)?(?<verb>\w+s|is \w+ing|said)\b"#;
    let speaker = r#""\s*,?\s*\w+(s|id) SUBJECT\b[^']|SUBJECT's voice (\w+ly )?\w+s\b|\b(see|hear|find|spot) SUBJECT \w+ing\b|SUBJECT, who \w+s\b|^SUBJECT and \w+ \w+[^d] |^\w+ and SUBJECT \w+[^de] "#;
    Regex::new(&format!("(?i){subject}|{speaker}")).expect("the pattern is valid")
});
/// What a body, or a memory, can do.
static STILL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "^(is|was|has|does|lies|rests|remains|floats|drifts|hangs|stays|sinks|bobs|sprawls|slumps|rots|weighs|rolls|always|seems|is (lying|floating|rotting|hanging))$",
    )
});
static REMEMBERED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "remember\\w*|recall\\w*|memory|memories|dream\\w*|used to|recording|portrait|photograph|sketch|letter|diary|journal|note|wrote|written|once|ago|sightless\\w*",
    )
});

pub(super) fn moves_the_dead(sentence: &Sentence, record: &Record, action: &Action) -> bool {
    let story_so_far = format!("{} {}", sentence.before, sentence.text);
    let is_raised = |entry: &Entry| {
        brings_back(&story_so_far, entry)
            || action.manner == Manner::Story && brings_back(&action.text, entry)
    };
    let mut named = record
        .dead()
        .filter(|entry| entry.is_named_in(&sentence.narrated) && !is_raised(entry));
    named.any(|entry| {
        let marked = marked(&sentence.narrated, entry, record);
        let mut deeds = ACTS.captures_iter(&marked);
        deeds.any(|deed| {
            deed.name("verb")
                .is_none_or(|verb| !STILL.is_match(verb.as_str()))
        }) && !REMEMBERED.is_match(&marked)
    })
}
