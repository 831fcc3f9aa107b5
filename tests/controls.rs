//! Play controls, edits of the record, live tuning and keeping campaigns, through `--json` and `--plain`.

mod common;

use std::io::{BufRead, BufReader, Write};

use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds, messages, of_kind, string};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use talewright::campaign::Saves;
use talewright::engine::{Command, Engine, Event};
use talewright::media::Speaker;
use talewright::story::{Action, Manner};

fn record(table: &Table) -> Value {
    table.events(&["show", "sea"], "")[0]["record"].clone()
}

fn play(table: &Table, input: &str) -> Vec<Value> {
    let events = table.events(&["play", "sea"], input);
    assert_eq!(messages(&events, "error"), "", "{input}");
    events
}

#[test]
fn each_manner_reaches_the_planner_in_its_own_words() {
    let table = Table::with(Family::Qwen3);
    let events = table.begin(
        "sea",
        "/do run\n/say \"Halt!\"\n/story It rains.\n/continue\n/inspect all\n",
    );
    assert_eq!(
        of_kind(&events, "turn")
            .iter()
            .map(|turn| &turn["manner"])
            .collect::<Vec<_>>(),
        ["opening", "do", "say", "story", "continue"]
    );
    assert_holds(
        &messages(&events, "info"),
        &[
            "\nI say, \"Halt!\"",
            "happens next: It rains.",
            "Let the others act",
        ],
    );
}

#[test]
fn takes_flip_and_redo_follows_the_one_left() {
    let table = Table::with(Family::Qwen3);
    let turns = of_kind(&table.begin("sea", "I run.\n/retry\n/retry\n"), "turn");
    for (input, take) in [
        ("/take\n", 1),
        ("/take\n", 2),
        ("/take 3\n", 3),
        ("/take 1\n/undo\n/redo\n", 1),
    ] {
        let events = play(&table, input);
        assert_eq!(table.shown("sea")[1], turns[take], "{input}");
        assert_eq!(
            of_kind(&events, "takes").last().unwrap(),
            &json!({"event": "takes", "this": take, "of": 3})
        );
    }
    assert_holds(
        &messages(
            &table.events(&["play", "sea"], "/take 0\n/redo\n/take x\n"),
            "error",
        ),
        &["takes 1 to 3", "nothing to redo", "/take [N]"],
    );
}

#[test]
fn bookmarks_and_branches_lead_back() {
    let table = Table::with(Family::Qwen3);
    let turns = of_kind(
        &table.begin(
            "sea",
            "I run.\n/bookmark The Fork\nI go left.\n/goto the fork\nI go right.\n",
        ),
        "turn",
    );
    assert_holds(
        &messages(&play(&table, "/branches\n"), "info"),
        &[
            "The Fork: turn 2.",
            "3: turn 3.",
            "4: turn 3 (you are here).",
        ],
    );
    play(&table, "/goto 3\n");
    assert_eq!(table.shown("sea"), turns[..3]);
}

#[test]
fn an_edited_narration_is_a_take_that_the_planner_reads() {
    let table = Table::with(Family::Qwen35);
    let before = of_kind(&table.begin("sea", ""), "turn").remove(0);
    assert_holds(
        &messages(
            &play(&table, "/edit The tide \"turns\".\n/inspect all\n"),
            "info",
        ),
        &["The tide \"turns\".\n</parameter>"],
    );
    let after = table.shown("sea").remove(0);
    assert_eq!(
        (string(&after["spoken"]), &after["record"]),
        ("The tide \"turns\".", &before["record"])
    );
    assert!(string(&after["responses"][1]).starts_with("The tide \"turns\"."));
    play(&table, "/take\n");
    assert_eq!(table.shown("sea"), std::slice::from_ref(&before));

    play(
        &table,
        "/rename you to Ada Quill\n/edit Other words.\n/undo\n",
    );
    assert_eq!(
        (
            &table.shown("sea")[0],
            &record(&table)["characters"][0]["name"]
        ),
        (&before, &json!("Ada Quill"))
    );
    play(&table, "/redo\n");
    assert_eq!(
        (
            &table.shown("sea")[0]["narration"],
            &record(&table)["characters"][0]["name"]
        ),
        (&json!("Other words."), &json!("Ada Quill"))
    );
}

#[test]
fn edits_of_the_record_stick_reach_the_planner_and_can_be_undone() {
    let table = Table::with(Family::Qwen35);
    table.begin("sea", "I run.\n");
    let before = record(&table);
    let places = before["places"].as_array().unwrap();
    let merge = format!("/merge #{} into #{}\n", places[1]["id"], places[0]["id"]);
    let events = play(
        &table,
        &format!(
            "/pin you: hair: long silver hair\n/style woodcut\n/fact The bell is cursed.\n{merge}/inspect all\n"
        ),
    );
    assert_holds(
        messages(&events, "info")
            .rsplit_once("<|im_start|>user")
            .unwrap()
            .1,
        &[
            "long silver hair",
            "STYLE: woodcut",
            "FACT: The bell is cursed.",
            "also called",
        ],
    );
    let edited = record(&table);
    assert_eq!(edited["places"][0]["aliases"][0], places[1]["name"]);
    assert_eq!(edited["places"].as_array().unwrap().len(), 1);

    play(&table, &"/undo\n".repeat(4));
    assert_eq!(record(&table), before);
    let retried = of_kind(
        &play(&table, &format!("{}/retry\n", "/redo\n".repeat(4))),
        "turn",
    )
    .remove(0);
    assert!(retried["number"] == 2 && string(&retried["picture_prompt"]).starts_with("woodcut. "));
    assert_holds(string(&retried["responses"][1]), &["long silver hair"]);
    assert_holds(
        &messages(&play(&table, "/why\n"), "info"),
        &["The bell is cursed."],
    );
}

#[test]
fn a_turn_cancelled_in_mid_narration_leaves_no_trace() {
    let table = Table::with(Family::Qwen35);
    let expected = of_kind(&table.begin("lake", "I hide.\n"), "turn").remove(1);
    let campaign = Saves(table.path("saves"))
        .create(&"sea".parse().unwrap(), PREMISE, Vec::new(), 1)
        .unwrap();
    // With no room in the channel, the engine waits at each event until it is taken.
    let (sender, events) = std::sync::mpsc::sync_channel(0);
    let engine = Engine::start(table.as_setup(), Speaker::default(), move |event| {
        _ = sender.send(event)
    });
    // Declared again, to be dropped before the engine, which would otherwise wait on it.
    let events = { events };
    let wait_for = |wanted: fn(&Event) -> bool| events.iter().find(wanted).unwrap();
    engine.open(campaign.share());
    wait_for(|event| *event == Event::Idle);
    engine.send(Command::Act(Action::new(Manner::Do, "I run.")));
    wait_for(|event| matches!(event, Event::Text(_)));
    engine.cancel();
    assert_eq!(
        wait_for(|event| matches!(event, Event::Cancelled | Event::Told(_))),
        Event::Cancelled
    );
    engine.send(Command::Act(Action::new(Manner::Do, "I hide.")));
    wait_for(|event| matches!(event, Event::Told(_)));
    let turns = table.shown("sea");
    assert_eq!(
        (turns.len(), &turns[1]["responses"]),
        (2, &expected["responses"])
    );
}

#[test]
fn a_bad_edit_says_why_and_changes_nothing() {
    let table = Table::with(Family::Qwen3);
    table.begin("sea", "");
    let before = record(&table);
    let input = format!(
        "/pin Nobody: x\n/pin you: tall\n/pin you: age: young\n/pin you\n/merge you into #{}\n/goto 99\n",
        before["places"][0]["id"]
    );
    let events = table.events(&["play", "sea"], input);
    assert_eq!(of_kind(&events, "error").len(), 6);
    assert_holds(
        &messages(&events, "error"),
        &[
            "\"Nobody\"",
            "eight phrases",
            "/pin NAME: LOOK",
            "can't be merged",
            "/branches",
        ],
    );
    assert_eq!(record(&table), before);
}

#[test]
fn after_any_commands_the_save_is_the_story_last_shown() {
    let commands = [
        "I run.",
        "/retry",
        "/undo",
        "/undo",
        "/redo",
        "/take",
        "/fact It rains.",
        "/edit New words.",
        "/bookmark here",
        "/goto here",
        "/goto 3",
        "/merge #3 into #2",
        "/pin #2: eyes: red eyes",
    ];
    let (table, mut rng) = (Table::with(Family::Qwen35), ChaCha8Rng::seed_from_u64(4));
    table.begin("sea", "");
    for _ in 0..6 {
        let input: String = (0..15)
            .map(|_| format!("{}\n", commands.choose(&mut rng).unwrap()))
            .collect();
        let events = table.events(&["play", "sea"], input);
        let last = events
            .iter()
            .rfind(|event| event.get("record").is_some())
            .unwrap();
        assert_eq!(
            (
                &record(&table),
                &table.shown("sea").pop().unwrap()["narration"]
            ),
            (&last["record"], &last["narration"])
        );
    }
}

#[test]
fn saved_settings_apply_on_the_next_turn_and_a_bad_edit_keeps_the_old() {
    let table = Table::with(Family::Qwen3);
    table.begin("sea", "");
    let mut child = table.command(&["play", "sea", "--json"]).spawn().unwrap();
    let mut events = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    events.next();
    let mut turn_under = |settings: &str| {
        table.write("talewright.toml", settings);
        writeln!(child.stdin.as_mut().unwrap(), "I run.").unwrap();
        let before: Vec<_> = events
            .by_ref()
            .take_while(|event| event["event"] != "turn")
            .collect();
        (
            of_kind(&before, "text")
                .iter()
                .map(|event| string(&event["text"]).matches("ledger").count())
                .sum::<usize>()
                > 3,
            messages(&before, "notice"),
        )
    };
    assert_eq!(turn_under(""), (false, String::new()));
    let favoured = "sampler.dry_multiplier = 0\nbias.tokens.ledger = 100\n";
    assert!(turn_under(favoured).0);
    let (still_favoured, notice) = turn_under("\nsampler.top_p = 7");
    assert!(still_favoured);
    assert_holds(
        &notice,
        &["Keeping the old settings", "line 2", "sampler.top_p"],
    );
    assert_holds(&turn_under("memory.tokens = 90").1, &["restart"]);
    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_inspector_shows_requests_responses_repairs_and_the_bias_at_work() {
    let events = Table::with(Family::Qwen35)
        .set(&["bias.tool_call=100", "protocol.mode=free"])
        .begin("sea", "I run.\n/inspect\n");
    let turn = of_kind(&events, "turn").remove(1);
    let tokens = format!(
        "{} read, 0 of them recalled, and {} written",
        turn["read_tokens"], turn["written_tokens"]
    );
    let parts = [
        &tokens,
        "% without the bias, 100.0% with it",
        "prompts/action.md",
        "Repairs: 2.\nResponse 1 was broken",
        "I run.\n  DICE: ",
        "<tool_response>",
        "<function=generate_image>",
        "NEXT:",
        string(&turn["picture_prompt"]),
    ];
    assert_holds(&messages(&events, "info"), &parts);
    assert_holds(&messages(&events, "info"), &["with a call: 0."]);
}

#[test]
fn plain_output_is_only_words() {
    let table = Table::with(Family::Qwen3);
    let text = table.text(
        &["new", "sea", PREMISE, "--plain"],
        "I run.\n/retry\n/undo\n/help\n/dance\n",
    );
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
    assert_holds(
        &text,
        &[
            string(&table.shown("sea")[0]["narration"]),
            "You: I run.",
            "This is take 2 of 2.",
            "Turn 1.",
            "/bookmark NAME",
            "Error: there is no command /dance",
        ],
    );
}

#[test]
fn a_starter_brings_its_style() {
    let table = Table::with(Family::Qwen3);
    let turn = of_kind(&table.events(&["new", "sea"], "/undo\n"), "turn").remove(0);
    assert_eq!(
        turn["record"]["style"],
        "oil painting, teal and amber palette, wet lamplight"
    );
    assert_eq!(table.shown("sea"), [turn]);
}

#[test]
fn campaigns_are_renamed_copied_deleted_and_restored_whole() {
    let table = Table::with(Family::Qwen3);
    let turns = of_kind(&table.begin("sea", "I run.\n"), "turn");
    table.text(&["copy", "sea", "lake"], "");
    assert_holds(&table.failure(&["rename", "sea", "lake"]), &["already"]);
    assert_holds(&table.failure(&["delete", "lake"]), &["--yes"]);
    table.text(&["delete", "lake", "--yes"], "");
    table.text(&["rename", "sea", "lake"], "");
    assert_holds(&table.text(&["restore", "lake"], ""), &["\"lake 2\""]);
    assert_eq!(
        [table.shown("lake"), table.shown("lake 2")],
        [turns.clone(), turns]
    );
    assert_eq!(table.text(&["list"], "").lines().count(), 2);
}

#[test]
fn doctor_gives_the_next_step() {
    let table = Table::with(Family::Qwen3).set(&["voice.model=kokoro"]);
    assert_holds(
        &table.text(&["doctor"], ""),
        &[
            "ok  Processor",
            "ok  Planner",
            "fix Voice",
            "talewright models pull kokoro",
        ],
    );
    table.write("planner.gguf", "junk");
    assert_holds(&table.failure(&["doctor"]), &["planner"]);
    assert_holds(
        &table.text(&["completions", "bash"], ""),
        &["doctor", "--plain"],
    );
}
