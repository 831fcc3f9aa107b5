//! The built binary in a pseudo-terminal: it plays, and it always gives the terminal back.

mod common;

use std::process::Command;

use common::pty::Pty;
use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds};
use rustix::process::{Pid, Signal, kill_process};
use talewright::ui::screen::Takeover;

const SIZE: (u16, u16) = (80, 24);

#[test]
fn a_campaign_is_begun_played_left_and_resumed() {
    let table = Table::with(Family::Qwen35);
    let mut pty = Pty::spawn(&table.command(&[]), SIZE);
    pty.sees("Cold Signal")
        .write("\x1b[B\r")
        .sees("turn 1")
        .write("\x1b[200~I open\nthe log.\x1b[201~\r")
        .sees("turn 2")
        .write("/quit\r");
    assert!(pty.ends_restored().success());
    assert_eq!(pty.text().trim(), "");

    let mut pty = Pty::spawn(&table.command(&[]), SIZE);
    pty.sees("Cold Signal  2 turns")
        .write("\r")
        .sees("› I open the log.")
        .write("\x03");
    assert!(pty.ends_restored().success());
}

#[test]
fn the_first_run_recommends_a_profile_and_asks_before_downloading() {
    let table = Table::bare();
    let mut pty = Pty::spawn(&table.command(&[]), (120, 40));
    pty.sees("GB of memory")
        .sees("(recommended)")
        .sees("Which profile?")
        .write("1\r")
        .sees("smollm2-135m")
        .sees("Download 2.9 GB")
        .write("n\r");
    assert!(!pty.ends_restored().success());
    assert_eq!(table.as_settings().unwrap().planner.model, "smollm2-135m");
}

#[test]
fn signals_and_a_broken_model_give_the_terminal_back() {
    let table = Table::with(Family::Qwen3);
    table.begin("sea", "");
    for signal in [Signal::TERM, Signal::INT, Signal::HUP, Signal::ABORT] {
        let mut pty = Pty::spawn(&table.command(&["play", "sea"]), SIZE);
        pty.sees("turn 1");
        kill_process(
            Pid::from_raw(pty.child.process_id().unwrap() as i32).unwrap(),
            signal,
        )
        .unwrap();
        assert!(!pty.ends_restored().success());
    }
    table.write("planner.gguf", "junk");
    let mut pty = Pty::spawn(&table.command(&["play", "sea"]), SIZE);
    assert!(!pty.ends_restored().success());
    assert_holds(&pty.text(), &["can't load the planner"]);
}

#[test]
fn escape_sequences_in_a_save_never_reach_the_terminal() {
    let table = Table::with(Family::Qwen3);
    table.events(&["new", "sea", PREMISE], "");
    let evil = "char(27) || ']0;evil' || char(7, 155) || 'seen'";
    let fields = [
        "calls.text",
        "action.text",
        "changes[0].style",
        "changes[1].pin.name",
        "changes[1].pin.look.hair",
        "responses[0]",
    ];
    let edits: String = fields
        .map(|field| format!(", '$.turn.{field}', {evil}"))
        .concat();
    rusqlite::Connection::open(table.path("saves/sea.tale"))
        .unwrap()
        .execute(
            &format!("UPDATE steps SET body = json_set(body{edits})"),
            [],
        )
        .unwrap();
    let mut pty = Pty::spawn(&table.command(&[]), (160, 50));
    pty.sees("evilseen")
        .write("\r")
        .sees("What do you do?")
        .write("/record\r")
        .sees("STYLE")
        .write("\r")
        .sees("/style")
        .write("\x15/inspect\r")
        .sees("Response 1")
        .write("\x03");
    pty.ends_restored();
    let raw = String::from_utf8_lossy(&pty.raw);
    assert!(!raw.contains("\x1b]") && !raw.contains(['\u{7}', '\u{9b}']));
}

/// Runs this test again inside a terminal, where it takes the screen and then dies.
#[test]
fn a_panic_or_an_abort_inside_llama_cpp_gives_the_terminal_back() {
    if let Ok(death) = std::env::var("DIE_BY") {
        let takeover = Takeover::begin(std::env::var("DIE_LOG").unwrap().as_ref()).unwrap();
        // Nothing may rely on unwinding.
        std::mem::forget(takeover);
        eprintln!("a library's chatter");
        assert_eq!(death, "abort", "the panic's message");
        // SAFETY: the strings are static, and the format takes no arguments.
        unsafe {
            llama_cpp_sys_2::ggml_abort(c"ggml.c".as_ptr(), 1, c"the abort's message".as_ptr())
        };
    }
    let table = Table::bare();
    for (death, shown) in [
        ("panic", "the panic's message"),
        ("abort", "Talewright crashed"),
    ] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--nocapture", "a_panic_or_an_abort"])
            .env("DIE_BY", death)
            .env("DIE_LOG", table.path("log"));
        let mut pty = Pty::spawn(
            command
                .env("GGML_NO_BACKTRACE", "1")
                .env("RUST_BACKTRACE", "0"),
            (120, 60),
        );
        assert!(!pty.ends_restored().success());
        assert_holds(&pty.text(), &[shown]);
        assert!(!String::from_utf8_lossy(&pty.raw).contains("chatter"));
    }
    assert_holds(
        &std::fs::read_to_string(table.path("log")).unwrap(),
        &["chatter", "the abort's message"],
    );
}
