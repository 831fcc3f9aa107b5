//! A campaign behind the chat API, on a port of its own.

mod common;

use std::io::{BufRead, BufReader, Read};
use std::process::Child;

use common::tiny_planner::Family;
use common::{Table, assert_holds, string, tiny_painter};
use serde_json::{Value, json};
use talewright::export::markdown_text;

fn client() -> ureq::Agent {
    ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .build()
        .into()
}

struct Served {
    child: Child,
    url: String,
}

impl Served {
    fn start(table: &Table, key: &str) -> Self {
        table.begin("sea", "");
        let mut child = table
            .command(&["serve", "sea", "--listen", "127.0.0.1:0"])
            .env("TALEWRIGHT_SERVE_KEY", key)
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            child,
            url: line.split(' ').nth(2).unwrap().to_owned(),
        }
    }

    fn post(&self, body: &str, headers: &[(&str, &str)]) -> (u16, String) {
        let request = headers.iter().fold(
            client().post(format!("{}/chat/completions", self.url)),
            |request, (name, value)| request.header(*name, *value),
        );
        let mut response = request.send(body).unwrap();
        (
            response.status().as_u16(),
            response.body_mut().read_to_string().unwrap(),
        )
    }

    fn say(&self, messages: Value) -> String {
        let reply: Value =
            serde_json::from_str(&self.post(&json!({"messages": messages}).to_string(), &[]).1)
                .unwrap();
        string(&reply["choices"][0]["message"]["content"]).to_owned()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

#[test]
fn a_client_plays_streams_regenerates_and_gets_the_media() {
    let table = Table::with(Family::Qwen35);
    tiny_painter::write_painter(&table.path("painter"));
    tiny_painter::write_classifier(&table.path("screen"), -20.0);
    let models = [
        format!("picture.model={}", table.path("painter").display()),
        format!("picture.screen_model={}", table.path("screen").display()),
        format!("voice.model={}", common::model("piper").display()),
    ];
    let table = table.set(&models.each_ref().map(String::as_str));
    // The tiny painter has a token for each letter.
    table.shorten_fields();
    let served = Served::start(&table, "");
    let narrations = || {
        table
            .shown("sea")
            .iter()
            .map(|turn| markdown_text(string(&turn["narration"])))
            .collect::<Vec<_>>()
    };

    let first = served.say(json!([{"role": "system", "content": "Be a cat."}, {"role": "user", "content": [{"type": "text", "text": "I wait."}]}]));
    assert!(first.starts_with(&narrations()[1]));
    let start = |link: &str| {
        let mut bytes = [0; 4];
        client()
            .get(link.split(')').next().unwrap())
            .call()
            .unwrap()
            .into_body()
            .into_reader()
            .read_exact(&mut bytes)
            .unwrap();
        bytes
    };
    assert_eq!(
        first.split("](").skip(1).map(start).collect::<Vec<_>>(),
        [*b"\x89PNG", *b"fLaC"]
    );

    let messages =
        json!([user("I wait."), {"role": "assistant", "content": first}, user("I look.")]);
    let (_, stream) = served.post(
        &json!({"stream": true, "messages": messages}).to_string(),
        &[],
    );
    let events = stream
        .strip_suffix("data: [DONE]\n\n")
        .unwrap()
        .split_terminator("\n\n");
    let choices: Vec<_> = events
        .map(|event| serde_json::from_str::<Value>(&event[6..]).unwrap()["choices"][0].clone())
        .collect();
    let (streamed, told): (String, _) = (
        choices
            .iter()
            .filter_map(|choice| choice["delta"]["content"].as_str())
            .collect(),
        narrations(),
    );
    assert!(streamed.starts_with(&told[2]) && choices.last().unwrap()["finish_reason"] == "stop");

    let again = served.say(messages);
    assert!(narrations().len() == 3 && narrations() != told && again.starts_with(&narrations()[2]));
    assert!(served.say(json!([user("/undo")])).starts_with(&told[1]));
}

#[test]
fn strangers_and_bad_requests_are_refused_and_play_no_turn() {
    let table = Table::with(Family::Qwen3);
    let (served, key) = (
        Served::start(&table, "open sesame"),
        ("Authorization", "Bearer open sesame"),
    );
    let chat = |text: &str| json!({"messages": [user(text)]}).to_string();
    for (body, headers, status, cause) in [
        (chat("I wait."), vec![], 401, "API key"),
        (
            chat("I wait."),
            vec![("Authorization", "Bearer open")],
            401,
            "API key",
        ),
        (
            chat("I wait."),
            vec![key, ("Origin", "https://example.com")],
            403,
            "origin",
        ),
        (
            chat("I wait."),
            vec![key, ("Origin", "null")],
            403,
            "origin",
        ),
        (
            chat("I wait."),
            vec![key, ("Host", "localhost.example.com:80")],
            403,
            "host",
        ),
        (
            chat(&format!("/picture {}", table.planner().display())),
            vec![key],
            400,
            "files",
        ),
        (chat(&"a".repeat(2001)), vec![key], 400, "limit"),
        (chat(" "), vec![key], 400, "no user message"),
        ("{".to_owned(), vec![key], 400, "not a chat request"),
        (" ".repeat(17 << 20), vec![key], 413, "16 MiB"),
    ] {
        let (found, reply) = served.post(&body, &headers);
        assert!(
            found == status && reply.contains(cause),
            "{headers:?}: {found} {reply}"
        );
    }
    assert_eq!(
        (
            table.shown("sea").len(),
            served.post(&chat("/world"), &[key]).0
        ),
        (1, 200)
    );
    assert_holds(
        &table.failure(&["serve", "sea", "--listen", "0.0.0.0:0"]),
        &["needs a key"],
    );
}
