//! Each ban, bias and sampler setting changes what is drawn, and overrides are checked.

mod common;

use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds, of_kind, string};
use serde_json::Value;

/// The opening scene under these settings, always from one seed.
fn opening(pairs: &[&str]) -> Value {
    of_kind(
        &Table::with(Family::Qwen3).set(pairs).begin("test", ""),
        "turn",
    )
    .remove(0)
}

fn narration(pairs: &[&str]) -> String {
    string(&opening(pairs)["narration"]).to_owned()
}

#[test]
fn the_default_ban_beats_any_bias_until_it_is_lifted() {
    for bracket in ["[", "［"] {
        let favoured = format!("bias.tokens={{\"{bracket}\" = 100}}");
        assert!(!narration(&[&favoured]).contains(bracket));
        assert_holds(&narration(&[&favoured, "bias.ban=[]"]), &[bracket]);
    }
}

#[test]
fn a_ban_holds_across_tokens() {
    assert_holds(&narration(&["bias.tokens.zq=100"]), &["zq"]);
    let banned = narration(&["bias.tokens.zq=100", "bias.ban=[\"zq\"]"]);
    assert!(banned.contains('z') && !banned.contains("zq"), "{banned}");
}

#[test]
fn a_bias_favours_a_word_or_drives_it_out() {
    assert!(
        narration(&["bias.tokens.ledger=100"])
            .matches("ledger")
            .count()
            > 3
    );
    let plain = narration(&[]);
    let used = plain
        .split(' ')
        .skip(1)
        .find(|word| word.len() > 2 && word.chars().all(|c| c.is_ascii_lowercase()))
        .unwrap();
    let avoided = narration(&[&format!("bias.tokens.{used}=-100")]);
    assert!(
        !avoided.split(' ').any(|word| word == used),
        "{used} is in {avoided}"
    );
}

#[test]
fn no_bias_brings_a_special_token_into_a_field() {
    let biases = r#"bias.tokens={"<think>" = 100, "<tool_call>" = 100, "<|im_end|>" = 100}"#;
    assert_eq!(
        narration(&[biases, "bias.ban=[]"]),
        narration(&["bias.ban=[]"])
    );
}

#[test]
fn the_tool_call_bias_decides_repairs_and_costs_a_guided_turn_nothing() {
    let [biased, opposed] =
        ["bias.tool_call=100", "bias.tool_call=-100"].map(|bias| opening(&[bias]));
    assert_eq!([&biased["repairs"], &opposed["repairs"]], [0, 1]);
    assert_eq!(biased["narration"], opposed["narration"]);
}

#[test]
fn every_prose_setting_changes_the_narration() {
    // A mild bias makes the planner repeat itself, which gives the penalties something to act on.
    let base = [
        "bias.tokens.ledger=2.5",
        "sampler.xtc_probability=0.5",
        "sampler.xtc_threshold=0.04",
        "narration.min_words=80",
        "narration.max_words=90",
    ];
    let plain = narration(&base);
    let changes = [
        "temperature=2",
        "top_k=2",
        "top_p=0.2",
        "min_p=0.8",
        "repeat_penalty=3",
        "frequency_penalty=2",
        "presence_penalty=2",
        "penalty_last_n=0",
        "xtc_probability=0",
        "xtc_threshold=0.5",
    ];
    for change in changes {
        assert_ne!(
            narration(&[&base[..], &[&*format!("sampler.{change}")]].concat()),
            plain,
            "{change}"
        );
    }
    let looping = narration(&["bias.tokens.ledger=12"]);
    for change in [
        "dry_multiplier=0",
        "dry_base=4",
        "dry_allowed_length=20",
        "dry_last_n=0",
    ] {
        assert_ne!(
            narration(&["bias.tokens.ledger=12", &format!("sampler.{change}")]),
            looping,
            "{change}"
        );
    }
}

#[test]
fn bookkeeping_settings_change_the_picture_and_not_the_prose() {
    let plain = opening(&[]);
    for change in ["temperature=3", "top_k=1", "top_p=0.1", "min_p=0.99"] {
        let changed = opening(&[&format!("bookkeeping.{change}")]);
        assert_eq!(changed["narration"], plain["narration"]);
        assert_ne!(
            changed["picture_prompt"], plain["picture_prompt"],
            "{change}"
        );
    }
}

#[test]
fn bans_that_leave_nothing_to_write_are_named() {
    let letters: Vec<_> = ('a'..='z')
        .chain('A'..='Z')
        .chain('0'..='9')
        .map(String::from)
        .collect();
    let table = Table::with(Family::Qwen3).set(&[&format!("bias.ban={letters:?}")]);
    assert_holds(
        &table.failure(&["new", "test", PREMISE, "--json"]),
        &["bias.ban"],
    );
}

#[test]
fn a_file_in_the_home_folder_wins() {
    let table = Table::with(Family::Qwen35).set(&["narration.min_words=1"]);
    table.write(
        "grammars/narration.gbnf",
        "\u{feff}narration ::= \"It rains.\"\r\n",
    );
    assert_eq!(
        of_kind(&table.begin("test", ""), "turn")[0]["narration"],
        "It rains."
    );
}

#[test]
fn a_broken_override_is_named_before_play() {
    let cases = [
        (
            "prompts/opening.md",
            "{{ premise }} {{ weather }}",
            "weather",
        ),
        ("prompts/opening.md", "Begin.", "premise"),
        ("prompts/recap.md", "{{ premise }}", "lines"),
        ("prompts/system.md", "{{ example", "parse"),
        (
            "prompts/example.md",
            "{% for turn in turns %}{{ turn.nothing }}{% endfor %}",
            "undefined",
        ),
        (
            "prompts/example.toml",
            "[[turn]]\naction = \"Go.\"\ncalls = {}",
            "missing",
        ),
        ("prompts/tools.json", "[", "parse"),
        ("grammars/picture.gbnf", "style ::= (", "parse"),
        ("grammars/chapter.gbnf", "summary ::= [a-z]{5,3}", "{5,3}"),
        ("grammars/narration.gbnf", "other ::= \"x\"", "narration"),
    ];
    for (file, text, cause) in cases {
        let table = Table::with(Family::Qwen3);
        table.write(file, text);
        assert_holds(
            &table.failure(&["new", "test", PREMISE, "--json"]),
            &[file, cause],
        );
    }
}

#[test]
fn a_blank_variable_is_an_error() {
    let table = Table::with(Family::Qwen3);
    table.write("prompts/example.toml", "turn = []");
    assert_holds(
        &table.failure(&["new", "test", PREMISE, "--json"]),
        &["prompts/system.md", "`example` is blank"],
    );
}
