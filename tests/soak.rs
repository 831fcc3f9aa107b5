//! A long campaign with every model at work holds no more threads or files at its end, and little more memory.
#![cfg(target_os = "linux")]

mod common;

use std::io::{BufRead, BufReader, Write};

use common::tiny_painter::{write_classifier, write_painter};
use common::tiny_planner::{self, Family};
use common::{Table, string};
use serde_json::Value;

const TURNS: usize = 1000;
/// The story and its memories stay in memory.
const MOST_KB_A_TURN: usize = 20;

#[derive(Clone, Copy, Debug)]
struct Held {
    /// Not counting mapped files.
    memory_kb: usize,
    threads: usize,
    files: usize,
}

impl Held {
    fn by(process: u32) -> Self {
        let count = |folder| {
            std::fs::read_dir(format!("/proc/{process}/{folder}"))
                .unwrap()
                .count()
        };
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        let memory = status
            .split_whitespace()
            .skip_while(|word| *word != "RssAnon:")
            .nth(1);
        Self {
            memory_kb: memory.unwrap().parse().unwrap(),
            threads: count("task"),
            files: count("fd"),
        }
    }

    /// Between turns, since a turn borrows some of each.
    fn least(samples: &[Self]) -> Self {
        let least = |part: fn(&Self) -> usize| samples.iter().map(part).min().unwrap();
        Self {
            memory_kb: least(|held| held.memory_kb),
            threads: least(|held| held.threads),
            files: least(|held| held.files),
        }
    }
}

#[test]
#[ignore = "plays a thousand turns"]
fn a_thousand_turns_leak_nothing() {
    let table = Table::with(Family::Qwen35);
    tiny_planner::write_terse(&table.planner());
    write_painter(&table.path("painter"));
    write_classifier(&table.path("classifier"), -50.0);
    let models = [
        ("picture.model", table.path("painter")),
        ("picture.screen_model", table.path("classifier")),
        ("voice.model", common::model("piper")),
        ("memory.model", common::minilm()),
    ];
    let table = models.iter().fold(table, |table, (key, folder)| {
        table.set(&[&format!("{key}={}", folder.display())])
    });
    table.shorten_fields();
    // Each turn keeps a response that lists the whole record, and a random planner would find a new place every time.
    let rules = std::fs::read_to_string(table.path("grammars/picture.gbnf")).unwrap();
    table.write(
        "grammars/picture.gbnf",
        rules.replace(r#""the "? proper"#, r#"[A-Z] "ay""#),
    );
    let mut game = table
        .command(&["new", "long", common::PREMISE, "--seed", "1", "--json"])
        .spawn()
        .unwrap();
    let (mut input, mut samples) = (game.stdin.take().unwrap(), Vec::new());
    let mut lines = BufReader::new(game.stdout.take().unwrap()).lines();
    while samples.len() < TURNS {
        let event: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert!(
            !["error", "notice"].contains(&string(&event["event"])),
            "{event}"
        );
        if event["event"] == "turn" {
            samples.push(Held::by(game.id()));
            writeln!(input, "I try door {}.", samples.len()).unwrap();
            if samples.len() % 100 == 0 {
                println!(
                    "{}: {:?}",
                    samples.len(),
                    Held::least(&samples[samples.len() - 100..])
                );
            }
        }
    }
    drop(input);
    assert!(lines.all(|line| line.is_ok()) && game.wait().unwrap().success());
    let save = rusqlite::Connection::open(table.path("saves/long.tale")).unwrap();
    let count = |query: &str| {
        save.query_row(query, [], |row| row.get::<_, i64>(0))
            .unwrap()
    };
    assert_eq!(
        count("SELECT count(*) FROM media WHERE kind = 'picture'"),
        TURNS as i64 + 1
    );
    // A narration of marks alone has no speech.
    let unspoken =
        "SELECT count(*) FROM steps WHERE body ->> '$.turn.calls.text' GLOB '*[A-Za-z0-9]*'
        AND id NOT IN (SELECT step FROM media WHERE kind = 'speech')";
    assert_eq!(count(unspoken), 0);
    let [early, late] = [&samples[100..200], &samples[TURNS - 100..]].map(Held::least);
    assert!(late.threads <= early.threads && late.files <= early.files);
    // The median, since some things load once, whenever they are first needed.
    let hundreds: Vec<_> = samples.chunks(100).map(Held::least).collect();
    let mut growths: Vec<_> = hundreds
        .array_windows()
        .map(|[before, after]| after.memory_kb.saturating_sub(before.memory_kb))
        .collect();
    growths.sort();
    assert!(growths[growths.len() / 2] < 100 * MOST_KB_A_TURN);
}
