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
const MOST_KB_A_TURN: usize = 40;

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
    let whole = "SELECT count(*) FROM media WHERE kind IN ('picture', 'speech')";
    assert_eq!(
        save.query_row(whole, [], |row| row.get(0)),
        Ok(2 * (TURNS as i64 + 1))
    );
    let [early, late] = [&samples[100..200], &samples[TURNS - 100..]].map(Held::least);
    assert!(late.threads <= early.threads && late.files <= early.files);
    assert!(late.memory_kb < early.memory_kb + MOST_KB_A_TURN * (TURNS - 200));
}
