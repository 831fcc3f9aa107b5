//! The English words by which a narration shows that something has changed.

use std::sync::LazyLock;

use regex::Regex;

use super::prose::{self, pattern};
use super::{Entry, Kind, Record};

pub static DEATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "die[sd]|dead|death|kill(s|ed)|slain|slays?|lifeless|corpse|(last|final) breath|drown(s|ed)|no pulse|(stops?|not|no longer) breath(ing|es)|goes (limp|still)|never rises",
    )
});
static REVIVAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "revive[sd]?|resurrect(s|ed|ion)?|(back|returns?|restored) to life|from the (dead|grave)|(lives|breathes|breathing|alive) again|is alive|still alive|(not|never) (dead|died)|reanimate[sd]?|undead|ghost",
    )
});

pub static WISHING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(want|need|demand|insist|seek|beg|vow|swear|intend)s?|wish(es)?|asks for|means? to|(give|bring|help|show) (me|us)",
    )
});
pub static WARMING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(smil|grin|laugh|thank|grateful|warm|soft|relax|calm|trust|friend|agree|forgiv|embrac|help|sav|pledg|swear|loyal|respect|relent|reliev|ally|allie|lower|welcom)\w*",
    )
});
pub static COOLING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(snarl|glar|scowl|ang[er]|fur[iy]|rag[ei]|threat|attack|betray|suspic|distrust|narrow|cold|harden|darken|lung|strik|shoot|aim|accus|liar|curs|hiss|sneer|enem|recoil|wary)\w*",
    )
});
pub static TAKING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(tak|giv|seiz|receiv|retriev|produc)(es?|en|ing)|took|gave|(hand|grab|snatch|pick|pocket|steal|draw|pull|lift|catch|hold|clutch|grip|grasp|toss|pass|press|haul|scoop|accept|claim|tuck|wrench|buy|find|get|win|slip)(s|es|ed|ing)?|has|have|stole|caught|yours|carr(y|ies)",
    )
});

/// Whether `text` says in so many words that someone is back from the dead.
pub fn brings_back(text: &str, entry: &Entry) -> bool {
    says_of(&REVIVAL, entry, text)
}

/// Whether a sentence has `what`, and either names `entry` or says "he" or "she" of the one named just before.
pub fn says_of(what: &Regex, entry: &Entry, text: &str) -> bool {
    static IDIOM: LazyLock<Regex> =
        LazyLock::new(|| pattern("dead (end|of night|silence|cent[er]+)|ghost of a"));
    static PRONOUN: LazyLock<Regex> = LazyLock::new(|| pattern("s?he|him|his|her"));
    let mut is_subject = false;
    prose::sentences(&IDIOM.replace_all(text, "…"))
        .into_iter()
        .any(|sentence| {
            is_subject = entry.is_named_in(sentence) || is_subject && PRONOUN.is_match(sentence);
            is_subject && what.is_match(sentence)
        })
}

/// Whether `text` leaves `entry` alive, where it says so beyond doubt: by name, outside speech, and with no hedge.
pub fn plain_fate(text: &str, entry: &Entry, record: &Record) -> Option<bool> {
    static FATE: LazyLock<Regex> = LazyLock::new(|| {
        let subject = r"(^|[,;:—] ?|\b(and|but|as|then) )SUBJECT( \w+ly)?";
        let is = r"(is|lies|falls|drops|has been|was)( now| \w+ly)?";
        let end = r" ?($|[.,;:!…—]|\b(and|at|before|by|from|in|of|on the|with|instantly)\b)";
        let dead = format!(
            r"{subject} (dies|died|perishes|drowns|{is} (dead|killed|slain|murdered)){end}|(\b(kills|slays|murders|you kill|you slay)|, killing) SUBJECT{end}"
        );
        let alive = format!(
            r"{subject} ((comes|is brought) back to life|lives again|rises from the dead|{is} (alive|revived|resurrected))\b|\b(revives|resurrects) SUBJECT{end}"
        );
        Regex::new(&format!("(?i)(?<dead>{dead})|{alive}")).expect("the pattern is valid")
    });
    static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"if|unless|until|when|whether|or|w(ill|ould)|c(an|ould)|m(ay|ight|ust)|should|nearly|almost|all but|no(t|body|ne)?|nothing|never|\w+n't|(pretend|dream|nightmare|vision|imagin|think|believ|fear|rumo|say|said|claim|seem|prophe|plan|hop|wish|laugh|embarrass|bored)\w*|inside",
        )
    });
    let narrated = prose::outside_speech("", text);
    let sentences = prose::sentences(&narrated).into_iter();
    let plain = sentences.filter(|sentence| !sentence.ends_with('?') && !HEDGE.is_match(sentence));
    plain.rev().find_map(|sentence| {
        let marked = marked(sentence, entry, record);
        Some(FATE.captures(&marked)?.name("dead").is_none())
    })
}

/// Puts `SUBJECT` for each run of capitalised words that can only mean `entry`.
pub fn marked(text: &str, entry: &Entry, record: &Record) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([Tt]he )?\p{Lu}[\p{L}-]*( \p{Lu}[\p{L}-]*)*|the \p{L}+")
            .expect("the pattern is valid")
    });
    let means_entry = |name: &str| {
        record
            .find(Kind::Character, name)
            .is_some_and(|found| found.id == entry.id)
    };
    let replace = |found: &regex::Captures| {
        let name = &found[0];
        match name.split_once(' ') {
            _ if prose::words(name).next().is_some() && means_entry(name) => "SUBJECT".to_owned(),
            // The first word may have its capital from the start of the sentence.
            Some((first, rest))
                if text.starts_with(name)
                    && record.find(Kind::Character, first).is_none()
                    && means_entry(rest) =>
            {
                format!("{first} SUBJECT")
            }
            _ => name.to_owned(),
        }
    };
    NAME.replace_all(text, replace).into_owned()
}
