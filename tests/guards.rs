//! The guards, against model-labelled tables and in play. `--nocapture` prints the tables' figures.

mod common;

use std::collections::HashMap;

use common::tiny_planner::Family;
use common::{Table, of_kind, string, tale};
use serde::Deserialize;
use serde_json::Value;
use talewright::story::guards::{Guard, Judge, is_vague};
use talewright::story::{Action, Manner, Story, Trait};

#[derive(Deserialize)]
struct Tables {
    /// Actions, with narration that nothing should stop.
    ordinary: Vec<(String, String)>,
    earlier: Vec<String>,
    #[serde(flatten)]
    guards: HashMap<String, HashMap<String, Vec<String>>>,
}

/// Each with the share of every `stop` table that must be stopped.
fn sets() -> [(&'static str, Tables, f64); 2] {
    let sets = [
        ("tuning", include_str!("data/guards/tuning.toml"), 0.85),
        ("held out", include_str!("data/guards/held_out.toml"), 0.5),
    ];
    sets.map(|(name, text, share)| (name, toml::from_str(text).unwrap(), share))
}

fn after_a_death() -> Story {
    tale::correct(&tale::opening(), tale::set("Tobias", "life", "dead")).unwrap()
}

fn narrate(story: &Story, text: &str) -> Story {
    tale::tell(story, tale::calls(text, "Dovrek; Nim", "none"))
}

#[test]
fn each_guard_stops_its_table_and_lets_near_misses_through() {
    let mut misses = Vec::new();
    for (name, tables, share) in sets() {
        let story = tables
            .earlier
            .iter()
            .fold(after_a_death(), |story, text| narrate(&story, text));
        let action = Action::new(Manner::Do, "I open the door.");
        let judge = Judge::new(&story, &action);
        for guard in Guard::ALL {
            let stops =
                |text: &&String| match text.split_once(": ").filter(|_| *guard == Guard::Vague) {
                    Some((part, phrase)) => is_vague(
                        Trait::OF_CHARACTER
                            .into_iter()
                            .find(|known| known.name() == part)
                            .unwrap(),
                        phrase,
                    ),
                    None => judge.objections("The door opens. ", text).contains(guard),
                };
            let [(caught, missed), (wronged, passed)] = ["stop", "pass"].map(|table| {
                tables.guards[guard.word()][table]
                    .iter()
                    .partition::<Vec<_>, _>(stops)
            });
            println!(
                "{name}, {}: stopped {} of {}, and {} of {} near misses",
                guard.word(),
                caught.len(),
                caught.len() + missed.len(),
                wronged.len(),
                wronged.len() + passed.len()
            );
            if (caught.len() as f64) < share * (caught.len() + missed.len()) as f64
                || wronged.len() > 2
            {
                misses.push(format!(
                    "{name}: missed {missed:#?}, and stopped {wronged:#?}"
                ));
            }
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn at_most_two_in_a_hundred_ordinary_sentences_are_stopped() {
    for (name, tables, _) in sets() {
        let (mut story, mut all) = (after_a_death(), Vec::new());
        for (action, text) in &tables.ordinary {
            all.extend(Judge::new(&story, &Action::new(Manner::Do, action)).review(text));
            story = narrate(&story, text);
        }
        let stopped: Vec<_> = all
            .iter()
            .filter(|(_, guards)| !guards.is_empty())
            .collect();
        println!(
            "{name}: stopped {} of {} ordinary sentences",
            stopped.len(),
            all.len()
        );
        assert!(
            all.len() > 200 && 50 * stopped.len() <= all.len(),
            "{stopped:#?}"
        );
    }
}

#[test]
fn what_the_player_typed_may_be_told_back_and_the_raised_may_speak() {
    let story = after_a_death();
    let cases = [
        (
            Manner::Say,
            "Give me the keys",
            "\"Give me the keys,\" you say.",
        ),
        (
            Manner::Do,
            "I agree to his terms.",
            "You agree, and Dovrek spits on his palm.",
        ),
        (
            Manner::Story,
            "Tobias comes back to life.",
            "\"Cold,\" says Tobias.",
        ),
    ];
    for (manner, typed, sentence) in cases {
        let stops = |action| {
            !Judge::new(&story, &action)
                .objections("", sentence)
                .is_empty()
        };
        assert!(
            !stops(Action::new(manner, typed)) && stops(Action::new(Manner::Do, "I wait.")),
            "{sentence}"
        );
    }
}

#[test]
fn a_sentence_from_long_ago_is_still_a_repeat() {
    let old = "A heron lifts from the drowned belfry.";
    let story = (0..30).fold(narrate(&tale::opening(), old), |story, _| {
        narrate(&story, "Rain.")
    });
    assert_eq!(
        Judge::new(&story, &Action::new(Manner::Do, "I wait.")).objections("", old),
        [Guard::Repeats]
    );
}

/// Five opening scenes by a random planner that can only choose between these sentences.
fn openings(family: Family, settings: &[&str]) -> Vec<Vec<Value>> {
    let table = Table::with(family)
        .set(&[
            "narration.min_words=8",
            "narration.max_words=8",
            "sampler.temperature=5",
            "sampler.min_p=0",
            "guards.redraws=10",
        ])
        .set(settings);
    let rules = "narration ::= sentence (\" \" sentence)*\nsentence ::= \"You decide now.\" | \"Rain falls.\" | \"Your move.\" | \"Gulls cry.\"";
    table.write("grammars/narration.gbnf", rules);
    (0..5)
        .map(|seed| {
            table.events(
                &[
                    "new",
                    &format!("take {seed}"),
                    "I wait.",
                    "--seed",
                    &seed.to_string(),
                ],
                "",
            )
        })
        .collect()
}

#[test]
fn a_stopped_sentence_shows_as_a_draft_and_is_never_final() {
    let all = |runs: &[Vec<Value>], kind: &str| -> String {
        of_kind(&runs.concat(), kind)
            .iter()
            .map(|event| string(&event["text"]))
            .collect()
    };
    for family in [Family::Qwen3, Family::Qwen35] {
        let (guarded, unguarded) = (
            openings(family, &[]),
            openings(family, &["guards.agency=false", "guards.menus=false"]),
        );
        let has_fault = |text: String| text.contains("decide") || text.contains("move");
        assert!(has_fault(all(&guarded, "draft")) && !has_fault(all(&guarded, "text")));
        assert!(has_fault(all(&unguarded, "text")));
        for events in guarded {
            let turn = &of_kind(&events, "turn")[0];
            assert_eq!(
                all(std::slice::from_ref(&events), "text"),
                string(&turn["spoken"])
            );
            for redraw in turn["redraws"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|redraw| has_fault(redraw["text"].to_string()))
            {
                assert!(
                    !turn["responses"]
                        .to_string()
                        .contains(string(&redraw["text"]))
                );
            }
        }
    }
}

#[test]
fn redraws_are_bounded_when_nothing_can_pass() {
    let table = Table::with(Family::Qwen35);
    table.write(
        "grammars/narration.gbnf",
        "narration ::= (\" \"? [A-Z] [a-z] \", you decide now.\")+",
    );
    let turn = &of_kind(&table.begin("test", ""), "turn")[0];
    assert!(
        (6..=7).contains(&turn["redraws"].as_array().unwrap().len()),
        "{turn}"
    );
}

#[test]
fn a_vague_pin_is_drawn_again() {
    let eyes = |settings: &[&str]| -> String {
        let table = Table::with(Family::Qwen35)
            .set(&["bookkeeping.temperature=5", "bookkeeping.min_p=0"])
            .set(settings);
        let fixed = [
            ("eyes ", "(\"hard\" | \"grey\") \" eyes\""),
            ("build", "\"wiry build\""),
            ("skin ", "\"tan skin\""),
            ("hair ", "\"red hair\""),
        ];
        let rule = |line: &str| {
            fixed
                .iter()
                .find(|(name, _)| line.starts_with(name))
                .map_or(line.to_owned(), |(name, body)| format!("{name} ::= {body}"))
        };
        table.write(
            "grammars/picture.gbnf",
            include_str!("../grammars/picture.gbnf")
                .lines()
                .map(rule)
                .collect::<Vec<_>>()
                .join("\n"),
        );
        of_kind(&table.begin("test", &"I wait.\n".repeat(5)), "turn")[5]["record"]["characters"]
            .to_string()
    };
    assert!(eyes(&["guards.vague=false"]).contains("hard eyes"));
    let guarded = eyes(&[]);
    assert!(
        guarded.contains("grey eyes") && !guarded.contains("hard eyes"),
        "{guarded}"
    );
}
