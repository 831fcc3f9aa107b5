//! Nothing that was shown as saved is lost: not to a kill, a write that fails, or a stranger's file.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use common::tiny_planner::{self, Family};
use common::{Table, assert_holds, string};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

fn begun() -> Table {
    let table = Table::with(Family::Qwen35);
    tiny_planner::write_terse(&table.planner());
    table.begin("first", "");
    table
}

fn events(output: impl std::io::Read) -> impl Iterator<Item = Value> {
    // A kill may cut the last line short.
    BufReader::new(output)
        .lines()
        .map_while(|line| serde_json::from_str(&line.ok()?).ok())
}

#[test]
fn a_kill_at_any_moment_loses_no_turn_that_was_acknowledged() {
    let (table, mut acknowledged) = (begun(), 0);
    let save = table.path("saves/sea.tale");
    for seed in common::seeds(12) {
        // Copied now and then, so that a long run stays quick.
        if seed % 4 == 0 {
            std::fs::copy(table.path("saves/first.tale"), &save).unwrap();
        }
        let (before, mut rng) = (table.shown("sea"), ChaCha8Rng::seed_from_u64(seed));
        let mut game = table.command(&["play", "sea", "--json"]).spawn().unwrap();
        game.stdin
            .as_ref()
            .unwrap()
            .write_all("I run.\n".repeat(50).as_bytes())
            .unwrap();
        let mut events = events(game.stdout.take().unwrap());
        // A turn is saved some milliseconds after its last words. The sleep chooses a moment, and waits for nothing.
        events.find(|event| event["event"] == "text");
        std::thread::sleep(Duration::from_micros(rng.random_range(0..400_000)));
        game.kill().unwrap();
        game.wait().unwrap();
        let told: Vec<_> = before
            .into_iter()
            .chain(
                events
                    .filter(|event| event["event"] == "turn")
                    .inspect(|_| acknowledged += 1),
            )
            .collect();
        let saved = table.shown("sea");
        assert!(
            saved.starts_with(&told) && saved.len() <= told.len() + 1,
            "seed {seed}"
        );
        let verdict: String = rusqlite::Connection::open(&save)
            .unwrap()
            .query_row("PRAGMA integrity_check", [], |row| row.get(0))
            .unwrap();
        assert_eq!(verdict, "ok");
    }
    println!("{acknowledged} turns were acknowledged");
}

#[test]
fn a_turn_that_cant_be_saved_is_kept_until_it_can() {
    let table = begun();
    let mut game = table.command(&["play", "first", "--json"]).spawn().unwrap();
    let (mut input, mut events) = (
        game.stdin.take().unwrap(),
        events(game.stdout.take().unwrap()),
    );
    let mut answer = |line: &str| {
        writeln!(input, "{line}").unwrap();
        let mut text = String::new();
        let mut events = events
            .by_ref()
            .filter(|event| event["event"] != "draft")
            .inspect(|event| text += event["text"].as_str().unwrap_or_default());
        let last = events
            .find(|event| ["turn", "error", "info"].contains(&string(&event["event"])))
            .unwrap();
        (last, text)
    };
    answer("/record");
    // SQLite can't make its journal where a link leads nowhere, even for root.
    let journal = table.path("saves/first.tale-journal");
    std::os::unix::fs::symlink(table.path("gone/journal"), &journal).unwrap();
    let (error, narration) = answer("I run.");
    assert_holds(
        string(&error["message"]),
        &["can't save to", "first.tale", "same line again"],
    );
    std::fs::remove_file(journal).unwrap();
    // Told anew, it would now be banned.
    table.write(
        "talewright.toml",
        format!(
            "bias.ban = [{:?}]",
            narration.chars().take(3).collect::<String>()
        ),
    );
    let (turn, _) = answer("I run.");
    assert_eq!(
        (turn["number"].as_u64(), string(&turn["narration"])),
        (Some(2), &*narration)
    );
    assert_eq!(table.shown("first")[1], turn);
    drop(input);
    game.wait().unwrap();
}

#[test]
fn a_strangers_save_runs_none_of_its_own_sql() {
    let table = begun();
    let endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS premise, 1 AS seed, 1 AS head, 1 AS tip FROM n";
    for (name, sql) in [
        (
            "view",
            format!("DROP TABLE campaign; CREATE VIEW campaign AS {endless}"),
        ),
        (
            "column",
            "ALTER TABLE campaign ADD COLUMN huge TEXT AS (printf('%.*c', 50000000, 'x'))"
                .to_owned(),
        ),
        (
            "trigger",
            "CREATE TRIGGER wipe AFTER INSERT ON steps BEGIN DELETE FROM media; END".to_owned(),
        ),
    ] {
        let save = table.path(&format!("saves/{name}.tale"));
        std::fs::copy(table.path("saves/first.tale"), &save).unwrap();
        rusqlite::Connection::open(save)
            .unwrap()
            .execute_batch(&sql)
            .unwrap();
        assert_holds(&table.failure(&["play", name]), &["triggers or views"]);
    }
}

/// Leaves `save` a journal as a kill in the middle of a commit would.
fn leave_journal(save: &std::path::Path) -> std::path::PathBuf {
    let (db, journal) = (
        rusqlite::Connection::open(save).unwrap(),
        save.with_extension("tale-journal"),
    );
    db.execute_batch("PRAGMA synchronous = OFF; BEGIN; UPDATE campaign SET premise = 'Torn.'")
        .unwrap();
    let bytes = std::fs::read(&journal).unwrap();
    drop(db);
    std::fs::write(&journal, bytes).unwrap();
    journal
}

#[test]
fn a_journal_left_by_a_removed_save_is_not_played_into_the_next() {
    let table = begun();
    leave_journal(&table.path("saves/first.tale"));
    std::fs::remove_file(table.path("saves/first.tale")).unwrap();
    table.events(&["new", "first", "I am a baker."], "");
    assert_holds(
        &table.text(&["list"], ""),
        &["first (1 turn)", "I am a baker."],
    );
}

#[test]
fn a_journal_that_names_another_file_is_refused() {
    let table = begun();
    let (journal, named) = (
        leave_journal(&table.path("saves/first.tale")),
        table.path("diary.txt"),
    );
    table.write("diary.txt", "Mine.");
    let name = named.to_str().unwrap().as_bytes();
    let [length, sum] = [
        name.len() as u32,
        name.iter().map(|byte| u32::from(*byte)).sum(),
    ]
    .map(u32::to_be_bytes);
    let bytes = std::fs::read(&journal).unwrap();
    std::fs::write(journal, [&bytes, name, &length, &sum, &bytes[..8]].concat()).unwrap();
    assert_holds(
        &table.failure(&["show", "first"]),
        &["first.tale-journal; remove it"],
    );
    assert!(named.exists());
}
