//! Settings: their layers, their file, and what a mistake in it is told.

mod common;

use common::{Table, assert_holds};

#[test]
fn the_file_beats_the_profile_and_set_beats_the_file() {
    let table = Table::bare();
    let shown = |args: &[&str]| table.text(&[&["config", "show"], args].concat(), "");
    assert_holds(&shown(&[]), &["model = \"qwen3.5-4b\""]);
    assert_holds(
        &shown(&["--profile", "tiny"]),
        &["model = \"smollm2-135m\"", "context = 6144"],
    );
    table.write("talewright.toml", "profile = 'light'\nsampler.top_k = 7\n");
    assert_holds(&shown(&[]), &["model = \"qwen3.5-2b\"", "top_k = 7"]);
    table.write("talewright.toml", "[planner]\nmodel = 'mine.gguf'\n");
    assert_holds(&shown(&["--profile", "tiny"]), &["model = \"mine.gguf\""]);
    assert_holds(
        &shown(&[
            "--set",
            "planner.model=my model.gguf",
            "--set",
            "sampler.min_p=.25",
        ]),
        &["\"my model.gguf\"", "min_p = 0.25"],
    );
}

#[test]
fn the_starter_file_lists_every_setting_and_changes_nothing() {
    let table = Table::bare();
    let defaults = table.text(&["config", "show"], "");
    table.text(&["config", "init"], "");
    assert_eq!(table.text(&["config", "show"], ""), defaults);
    assert_holds(&table.failure(&["config", "init"]), &["already exists"]);

    let starter = std::fs::read_to_string(table.path("talewright.toml")).unwrap();
    let live: Vec<_> = starter
        .lines()
        .skip(1)
        .map(|line| line.strip_prefix("# ").unwrap_or(line))
        .collect();
    assert_eq!(
        live.join("\n").parse::<toml::Table>().unwrap(),
        defaults.parse().unwrap()
    );
}

#[test]
fn a_mistake_names_the_key_the_line_and_what_is_allowed() {
    let cases: [(&str, &[&str]); 9] = [
        (
            "[sampler]\n\ntemprature = 1",
            &["line 3", "sampler.temprature", "sampler.temperature"],
        ),
        (
            "[sampler]\ntop_p = 1.5",
            &["line 2", "sampler.top_p", "from 0 to 1"],
        ),
        (
            "[sampler]\ntemperature = nan",
            &["line 2", "sampler.temperature", "from 0 to 5"],
        ),
        (
            "[sampler]\ntop_k = 'many'",
            &["line 2", "sampler.top_k", "whole number"],
        ),
        (
            "\nprotocol.mode = 'loose'",
            &["line 2", "protocol.mode", "\"guided\", \"free\""],
        ),
        (
            "[bias]\nban = ['']",
            &["line 2", "bias.ban", "aren't empty"],
        ),
        (
            "[bias.tokens]\nrain = 1e9",
            &["line 1", "bias.tokens", "-100 to 100"],
        ),
        ("top_k = 1", &["line 1", "sampler.top_k"]),
        ("[sampler]\ntop_k = ", &["line 2", "talewright.toml"]),
    ];
    let table = Table::bare();
    for (text, parts) in cases {
        table.write("talewright.toml", text);
        assert_holds(&table.failure(&["config", "show"]), parts);
    }
    table.write("talewright.toml", "");
    assert_holds(
        &table.failure(&["config", "show", "--profile", "huge"]),
        &["huge", "standard"],
    );
    assert_holds(
        &table.failure(&["config", "show", "--set", "sampler"]),
        &["KEY=VALUE"],
    );
    assert_holds(
        &table.failure(&["config", "show", "--config", "nowhere.toml"]),
        &["nowhere.toml"],
    );
}

#[test]
fn a_file_means_the_same_however_an_editor_saved_it() {
    let (table, text) = (
        Table::bare(),
        "[bias.tokens] # café\n\"Zoë\" = 2\n\n[sampler]\ntemperature = 1\n",
    );
    let read = |bytes: &[u8]| {
        table.write("talewright.toml", bytes);
        table.as_settings()
    };
    let clean = read(text.as_bytes()).unwrap();
    assert_eq!(
        (clean.bias.tokens["Zoë"], clean.sampler.spread.temperature),
        (2.0, 1.0)
    );
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(read(windows.as_bytes()).unwrap(), clean);
    assert_eq!(
        read(
            &windows
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect::<Vec<_>>()
        )
        .unwrap(),
        clean
    );
    common::assert_fails(read(b"# caf\xe9"), "not UTF-8");
}

#[test]
fn a_setting_counts_at_any_level_of_the_command() {
    let line = "--set sampler.top_k=1 --set sampler.top_p=0.25 config --set sampler.min_p=0.125 show --set sampler.top_k=3";
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_talewright"));
    let table = Table::bare();
    let output = command
        .args(line.split(' '))
        .env("TALEWRIGHT_HOME", table.home.path())
        .output()
        .unwrap();
    assert_holds(
        &String::from_utf8(output.stdout).unwrap(),
        &["top_k = 3\n", "top_p = 0.25", "min_p = 0.125"],
    );
}
