//! Campaigns are saved every turn, and come back whole.

mod common;

use std::io::{BufRead, BufReader, Write};

use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds, messages, of_kind, string};
use serde_json::Value;

#[test]
fn a_campaign_resumes_and_shows_as_it_was_played() {
    let table = Table::with(Family::Qwen35);
    let mut played = of_kind(&table.begin("sea", "I run.\n"), "turn");
    played.extend(of_kind(
        &table.events(&["play", "sea"], "I hide.\n"),
        "turn",
    ));
    assert_eq!(
        played
            .iter()
            .map(|turn| &turn["number"])
            .collect::<Vec<_>>(),
        [1, 2, 3]
    );

    std::fs::remove_file(table.planner()).unwrap();
    assert_eq!(table.shown("sea"), played);
    assert_holds(
        &table.text(&["show", "sea"], ""),
        &["You: I hide.", string(&played[2]["narration"]), "STYLE: "],
    );
    assert_holds(&table.text(&["list"], ""), &["sea (3 turns)", PREMISE]);
}

#[test]
fn a_campaign_resumes_on_a_planner_with_the_other_call_form() {
    let table = Table::with(Family::Qwen35);
    table.begin("sea", "I run.\n");
    common::tiny_planner::write_random(&table.planner(), Family::Qwen3);
    assert_holds(
        string(&of_kind(&table.events(&["play", "sea"], "I hide.\n"), "turn")[0]["responses"][0]),
        &["\"arguments\""],
    );
}

#[test]
fn the_seed_decides_the_story_however_the_actions_were_saved() {
    let table = Table::with(Family::Qwen35);
    let story = table.begin("one", "I run.\nI hide.\n");
    assert_eq!(
        Table::with(Family::Qwen35).begin("two", "\u{feff}\r\nI run.\r  I  hide."),
        story
    );
    assert_ne!(
        table.events(
            &["new", "three", PREMISE, "--seed", "2"],
            "I run.\nI hide.\n"
        ),
        story
    );
}

#[test]
fn retry_and_undo_move_through_the_tree_and_are_saved() {
    let table = Table::with(Family::Qwen3);
    let turns = of_kind(&table.begin("sea", "I run.\n/retry\n"), "turn");
    assert_eq!(
        (&turns[2]["number"], &turns[2]["action"]),
        (&turns[1]["number"], &turns[1]["action"])
    );
    assert_ne!(turns[2]["narration"], turns[1]["narration"]);
    assert_eq!(table.shown("sea"), [turns[0].clone(), turns[2].clone()]);
    assert_holds(
        &messages(&table.events(&["play", "sea"], "/undo\n/undo\n"), "error"),
        &["opening scene"],
    );
    assert_eq!(table.shown("sea"), turns[..1]);
}

#[test]
fn a_kill_in_the_middle_of_a_turn_loses_no_finished_turn() {
    let table = Table::with(Family::Qwen35);
    let mut acknowledged = of_kind(&table.begin("sea", ""), "turn");
    for lines_seen in [3, 20, 45, 70, 110] {
        let mut child = table.command(&["play", "sea", "--json"]).spawn().unwrap();
        child
            .stdin
            .as_mut()
            .unwrap()
            .write_all("I run.\n".repeat(50).as_bytes())
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .map(Result::unwrap);
        let mut events: Vec<_> = lines.by_ref().take(lines_seen).collect();
        child.kill().unwrap();
        child.wait().unwrap();
        events.extend(lines);
        let events: Vec<Value> = events
            .iter()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        acknowledged.extend(of_kind(&events, "turn"));
        let saved = table.shown("sea");
        assert!(saved.starts_with(&acknowledged) && saved.len() <= acknowledged.len() + 1);
        acknowledged = saved;
    }
    assert!(acknowledged.len() > 2);
}

#[test]
fn a_bad_line_is_refused_and_play_goes_on() {
    let table = Table::with(Family::Qwen3);
    let input = [
        b"/dance\n",
        "x".repeat(2001).as_bytes(),
        b"\n",
        "y".repeat(1 << 20).as_bytes(),
        b"\ncaf\xe9\nI run.\n",
    ]
    .concat();
    let events = table.events(&["new", "sea", PREMISE], input);
    assert_eq!(
        (
            of_kind(&events, "error").len(),
            of_kind(&events, "turn").len()
        ),
        (4, 2)
    );
    assert_holds(
        &messages(&events, "error"),
        &["/dance", "2000 characters", "UTF-8"],
    );
}

#[test]
fn any_name_stays_inside_the_saves_folder() {
    let table = Table::with(Family::Qwen3);
    for name in ["../up", "..", "Zoë's 100% true tale: part 1.5", "/etc/x"] {
        table.begin(name, "");
        assert_holds(&table.text(&["list"], ""), &[&format!("{name} (1 turn)")]);
    }
    assert_eq!(
        std::fs::read_dir(table.path("saves"))
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_file())
            .count(),
        4
    );
}

#[test]
fn a_save_is_never_overwritten() {
    let table = Table::with(Family::Qwen3);
    table.begin("sea", "");
    table.begin("newer", "");
    rusqlite::Connection::open(table.path("saves/newer.tale"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    table.write(
        "saves/junk.tale",
        "This is no database, though it is long enough to be taken for one.".repeat(9),
    );
    for (name, cause) in [
        ("sea", "already a campaign"),
        ("newer", "format 99"),
        ("junk", "junk.tale"),
    ] {
        let file = table.path(&format!("saves/{name}.tale"));
        let before = std::fs::read(&file).unwrap();
        assert_holds(&table.failure(&["new", name, PREMISE]), &[cause]);
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
    assert_holds(
        &table.text(&["list"], ""),
        &["sea (1 turn)", "format 99", "junk.tale"],
    );
    assert_holds(
        &table.failure(&["play", "nothing"]),
        &["no campaign called \"nothing\""],
    );
}

#[test]
fn a_second_player_is_refused() {
    let table = Table::with(Family::Qwen3);
    table.begin("sea", "");
    let mut first = table.command(&["play", "sea", "--json"]).spawn().unwrap();
    let mut output = BufReader::new(first.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    assert_holds(&table.failure(&["play", "sea"]), &["another terminal"]);
    assert_eq!(table.shown("sea").len(), 1);
    drop(first.stdin.take());
    assert!(first.wait().unwrap().success());
}

#[test]
fn escape_sequences_in_a_save_stay_text() {
    let table = Table::with(Family::Qwen3);
    table.begin("sea", "");
    let edit = r#"UPDATE steps SET body = json_set(body, '$.turn.calls.text', char(27) || '[2J' || char(155) || 'gone'); UPDATE campaign SET premise = char(27) || ']0;x'"#;
    rusqlite::Connection::open(table.path("saves/sea.tale"))
        .unwrap()
        .execute_batch(edit)
        .unwrap();
    for args in [
        &["show", "sea"][..],
        &["show", "sea", "--json"],
        &["play", "sea", "--plain"],
        &["list"],
    ] {
        assert!(
            !table.text(args, "").contains(['\u{1b}', '\u{9b}']),
            "{args:?}"
        );
    }
}

#[test]
fn a_campaign_of_format_1_opens_whole_and_plays_on() {
    let table = Table::with(Family::Qwen3);
    table.write("saves/old.tale", include_bytes!("data/saves/format-1.tale"));
    let before = table.shown("old");
    assert_eq!(before.len(), 2);
    assert_holds(
        before[1]["narration"].as_str().unwrap(),
        &["The wooden beam shatters"],
    );
    table.events(&["play", "old"], "I wait.\n");
    let after = table.shown("old");
    assert_eq!((after.len(), &after[..2]), (3, &before[..]));
}

#[test]
fn a_campaign_of_format_2_opens_whole_and_gets_a_director() {
    let table = Table::with(Family::Qwen3).set(&["director.enabled=true"]);
    table.write("saves/old.tale", include_bytes!("data/saves/format-2.tale"));
    let before = table.shown("old");
    assert!(before.len() == 2 && before.iter().all(|turn| turn["sound"] != ""));
    table.events(&["play", "old"], "I wait.\n");
    let after = table.shown("old");
    assert!(after[..2] == before && after[2]["beat"].is_object());
}

#[test]
fn a_campaign_of_format_3_opens_whole_with_its_plan_and_direction() {
    let table = Table::with(Family::Qwen3).set(&["director.enabled=true"]);
    table.write("saves/old.tale", include_bytes!("data/saves/format-3.tale"));
    let (before, saves) = (
        table.shown("old"),
        talewright::campaign::Saves(table.path("saves")),
    );
    let course = || {
        let campaign = saves.read(&"old".parse().unwrap()).unwrap();
        let story = campaign.story().unwrap();
        assert!(!campaign.plan(&story).unwrap().bible.beats.is_empty());
        (
            story.turns_left(),
            story.record().course().directions[0].text.clone(),
        )
    };
    assert_eq!(
        (before.len(), course()),
        (2, (Some(10), "make it rain".into()))
    );
    table.events(&["play", "old"], "I wait.\n");
    assert_eq!(
        (&table.shown("old")[..2], course().0),
        (&before[..], Some(9))
    );
}
