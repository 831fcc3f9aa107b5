//! The traits that a description states in so many words.

use std::sync::LazyLock;

use regex::Regex;

use super::Trait;
use super::prose::{self, pattern};

/// The phrase for a pin. It is left to the planner where there is none, or where two disagree.
pub fn stated(part: Trait, description: &str) -> Option<String> {
    match part {
        Trait::Age => age(description),
        Trait::Skin | Trait::Hair | Trait::Eyes => coloured(part.name(), description),
        _ => None,
    }
}

/// A labelled age, or else the first that is said of someone: not "at age 7", nor "her 7-year-old son".
fn age(description: &str) -> Option<String> {
    const WORDS: &str = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen";
    static AGES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let years = format!("([0-9],[0-9]{{3}}|[0-9]{{1,4}}|{WORDS})");
        let said = r"(?:^|(?:is|am|s) (?:an? |only |just |about |now )?|an? )";
        [
            format!(r#"age(?:\s*[:=(][\s"']*| is ){years}"#),
            format!(r"{said}{years}[\s-]*(?:years?[\s-]*old|years of age|y/?o)"),
        ]
        .map(|age| pattern(&age))
    });
    let found = AGES.iter().find_map(|age| age.captures(description))?[1]
        .to_lowercase()
        .replace(',', "");
    let years = found.parse().ok().or(WORDS
        .split('|')
        .position(|word| word == found)
        .map(|index| index + 1));
    years
        .filter(|years| *years > 0)
        .map(|years| format!("{years}-year-old"))
}

fn coloured(noun: &str, description: &str) -> Option<String> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| {
        let shade = "long|short|cropped|curly|wavy|straight|braided|spiky|messy|dark|light|pale|bright|deep";
        let colour = "black|white|gr[ae]y|silver|blonde?|gold(?:en)?|brown|auburn|chestnut|red|ginger|pink|purple|violet|blue|green|hazel|amber|yellow|orange|crimson|emerald|olive|tan(?:ned)?|fair|pale|dark";
        let look = format!(r"(?:(?:{shade}),? ){{0,2}}(?:{colour})");
        pattern(&format!(
            r#"({look}) (hair|eyes|skin)|(hair|eyes?|skin)(?: colou?r)?(?: is | are |\s*[:=(][\s"']*)({look})"#
        ))
    });
    let mut phrases = PHRASE.captures_iter(description).filter_map(|found| {
        let (look, subject) = (
            found.get(1).or(found.get(4))?,
            found.get(2).or(found.get(3))?,
        );
        noun.starts_with(&subject.as_str().to_lowercase())
            .then(|| prose::words(look.as_str()).collect::<Vec<_>>())
    });
    let first = phrases.next()?;
    phrases
        .all(|other| other.last() == first.last())
        .then(|| format!("{} {noun}", first.join(" ")))
}

#[cfg(test)]
mod tests {
    use super::{Trait, stated};

    #[test]
    fn only_what_is_plainly_stated_is_taken() {
        let cases = [
            (
                Trait::Age,
                "Orphaned at age 7, with her 9-year-old son. She is 34 years old.",
                Some("34-year-old"),
            ),
            (Trait::Age, "She is 2,015 years old.", Some("2015-year-old")),
            (Trait::Age, "A sixteen-year-old thief.", Some("16-year-old")),
            (Trait::Age, "He is twenty-six years old.", None),
            (
                Trait::Age,
                "Her mother is 40 years old. Age: 15",
                Some("15-year-old"),
            ),
            (Trait::Age, "[Age(\"212\")]", Some("212-year-old")),
            (
                Trait::Age,
                "She lived in the 4th century, on page 12.",
                None,
            ),
            (
                Trait::Hair,
                "She has long, wavy pink hair, and hides her pink hair.",
                Some("long wavy pink hair"),
            ),
            (
                Trait::Hair,
                "Her red hair is nothing like his black hair.",
                None,
            ),
            (Trait::Eyes, "Eye colour: Amber", Some("amber eyes")),
            (Trait::Skin, "Her eyes are blue.", None),
        ];
        for (part, description, expected) in cases {
            assert_eq!(
                stated(part, description).as_deref(),
                expected,
                "{description}"
            );
        }
    }
}
