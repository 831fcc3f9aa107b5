//! A planner on a real `llama-server`. `scripts/test` also runs the protocol's tests against one.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use common::llama_server::LlamaServer;
use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds, of_kind, string};
use serde_json::Value;
use talewright::infer::planner::{Planner, Server, Share};

/// With no planner of its own.
fn served(family: Family, options: &[&str]) -> (Table, LlamaServer) {
    let table = Table::with(family);
    table.shorten_fields();
    let server = LlamaServer::start(&table.planner(), options);
    (
        table.set(&[&server.setting(), "planner.model=none.gguf"]),
        server,
    )
}

#[test]
#[ignore = "needs llama-server"]
fn a_server_gives_the_same_tokens_and_scores_as_the_file() {
    let (table, server) = served(Family::Qwen35, &[]);
    let mut local = Planner::load(
        &table.planner(),
        Share {
            context: 512,
            threads: 1,
            spared_bytes: 0,
        },
    )
    .unwrap();
    let address = Server::new(
        &format!("http://127.0.0.1:{}/v1/", server.port),
        Duration::from_secs(60),
    )
    .unwrap();
    let mut remote = Planner::connect(address, 512).unwrap();
    let describe = |planner: &Planner| {
        let words = planner.vocabulary();
        words
            .tokens()
            .map(|token| {
                (
                    words.piece(token),
                    words.is_special(token),
                    words.ends_reply(token),
                )
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(describe(&remote), describe(&local));
    assert_eq!(
        remote.chat_template().unwrap().source().trim(),
        local.chat_template().unwrap().source().trim()
    );
    let [ours, theirs] = [&mut local, &mut remote].map(|planner| {
        let tokens = planner
            .vocabulary()
            .encode("<|im_start|>Zoë reads the ledger 🔥<think>")
            .unwrap();
        planner.read(&tokens, &mut |_, _| Ok(())).unwrap();
        // The unlikeliest token is far outside what a server first scores.
        let mut last = Vec::new();
        let worst = planner.draw(|logits, words| {
            last = logits;
            Ok(words
                .tokens()
                .min_by(|a, b| last[a.0 as usize].total_cmp(&last[b.0 as usize])))
        });
        (
            tokens,
            worst.unwrap(),
            last.iter().map(|logit| logit - last[0]).collect::<Vec<_>>(),
        )
    });
    assert_eq!((ours.0, ours.1), (theirs.0, theirs.1));
    assert!(
        ours.2
            .iter()
            .zip(theirs.2)
            .all(|(a, b)| (a - b).abs() < 0.1)
    );
}

#[test]
#[ignore = "needs llama-server"]
fn the_servers_cache_outlasts_a_turn_and_a_restart() {
    for family in [Family::Qwen3, Family::Qwen35] {
        let (table, _server) = served(family, &[]);
        let events = [
            table.begin("sea", "I run.\n"),
            table.events(&["play", "sea"], "I hide.\n"),
        ]
        .concat();
        let read: Vec<_> = of_kind(&events, "turn")
            .iter()
            .map(|turn| turn["read_tokens"].as_u64().unwrap())
            .collect();
        // A resumed story is cut into tokens afresh, and a random planner's own cuts differ. Its system prompt stays.
        assert!(
            read[1] < read[0] / 2 && read[2] < read[0] + read[1] - 1000,
            "{family:?} read {read:?}"
        );
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_server_killed_in_a_turn_changes_nothing_and_play_goes_on_once_it_is_back() {
    let (table, server) = served(Family::Qwen35, &[]);
    table.begin("sea", "");
    let (before, port) = (table.shown("sea"), server.port);
    let mut game = table.command(&["play", "sea", "--json"]).spawn().unwrap();
    let (mut input, output) = (game.stdin.take().unwrap(), game.stdout.take().unwrap());
    let mut events = BufReader::new(output)
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut next = |kinds: &[&str]| {
        events
            .find(|event| kinds.contains(&string(&event["event"])))
            .unwrap()
    };
    writeln!(input, "I run.").unwrap();
    next(&["text"]);
    drop(server);
    assert_holds(
        string(&next(&["error", "turn"])["message"]),
        &[&format!("127.0.0.1:{port}"), "llama-server is running"],
    );
    assert_eq!(table.shown("sea"), before);
    let server = LlamaServer::start_at(port, &table.planner(), &[]);
    writeln!(input, "I run.").unwrap();
    assert_eq!(next(&["error", "turn"])["number"], 2);
    drop(server);
    let _other = LlamaServer::start_at(port, &table.planner(), &["--alias", "other"]);
    writeln!(input, "I hide.").unwrap();
    assert_holds(
        string(&next(&["error", "turn"])["message"]),
        &["another model"],
    );
    drop(input);
    game.wait().unwrap();
    assert_eq!(table.shown("sea").len(), 2);
}

#[test]
#[ignore = "needs llama-server"]
fn the_key_comes_from_the_environment_and_is_written_nowhere() {
    const KEY: &str = "open-sesame";
    let (table, _server) = served(Family::Qwen3, &["--api-key", KEY]);
    assert_holds(
        &table.failure(&["new", "sea", PREMISE]),
        &["401", Server::KEY_VARIABLE],
    );
    for (key, works) in [(format!("{KEY}\u{7} x"), false), (format!("{KEY}\n"), true)] {
        let output = table
            .command(&["new", "sea", PREMISE, "--json"])
            .env(Server::KEY_VARIABLE, key)
            .stdin(std::process::Stdio::null())
            .output()
            .unwrap();
        assert_eq!(output.status.success(), works);
        let files = walkdir::WalkDir::new(table.home.path())
            .into_iter()
            .filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
        assert!(
            files
                .chain([output.stdout, output.stderr])
                .all(|bytes| !String::from_utf8_lossy(&bytes).contains(KEY))
        );
    }
}

#[test]
fn each_way_that_a_server_can_fail_is_named() {
    let answers = [
        ("", "planner.timeout"),
        (
            "HTTP/1.1 503 Unavailable\r\n\r\n{\"error\": {\"message\": \"Loading model\"}}",
            "Loading model",
        ),
        (
            "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"chat",
            "no whole answer",
        ),
        ("HTTP/1.1 200 OK\r\n\r\n<html>", "as llama-server does"),
        (
            "HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n",
            "HTTP 302",
        ),
    ];
    for (answer, expected) in answers {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let table = Table::bare().quiet().set(&[
            &format!("planner.url=http://{}", listener.local_addr().unwrap()),
            "planner.timeout=1",
        ]);
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream)
                .lines()
                .find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(answer.as_bytes()).unwrap();
            _ = answer.is_empty() && stream.read(&mut [0]).is_ok();
        });
        assert_holds(&table.failure(&["new", "sea", PREMISE]), &[expected]);
    }
    let message = Table::bare()
        .quiet()
        .set(&["planner.url=http://me:secret@127.0.0.1:1"])
        .failure(&["new", "sea", PREMISE]);
    assert!(message.contains("planner.url") && !message.contains("secret"));
}
