//! The director at work on a planner, and the player's say in it.

mod common;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::mpsc::channel;

use common::tale::{BIBLE, SECRET};
use common::tiny_planner::{Family, write_terse};
use common::{PATIENCE, PREMISE, Table, assert_holds, messages, of_kind, string, tale};
use serde_json::Value;
use talewright::campaign::Saves;
use talewright::engine::{Command, Engine, Event};
use talewright::infer::planner::Interrupt;
use talewright::media::Speaker;
use talewright::narrator::{Drafts, Narrator};
use talewright::story::bible::{Plan, Task};
use talewright::story::{Action, Change, Manner, StepId, Story};

fn directed(family: Family) -> Table {
    Table::with(family).set(&["director.enabled=true"])
}

/// Its turns and its lines are as short as can be.
fn terse() -> Table {
    let table = directed(Family::Qwen35).set(&["narration.min_words=1"]);
    write_terse(&table.planner());
    table.write("bible.toml", BIBLE);
    table
}

fn load(table: &Table) -> String {
    format!("/bible load {}\n", table.path("bible.toml").display())
}

fn saved(table: &Table, name: &str) -> (Story, Plan) {
    let campaign = Saves(table.path("saves"))
        .read(&name.parse().unwrap())
        .unwrap();
    let story = campaign.story().unwrap();
    let plan = campaign.plan(&story).unwrap();
    (story, plan)
}

fn tasks(events: &[Value]) -> Vec<String> {
    of_kind(events, "director")
        .iter()
        .map(|event| string(&event["task"]).to_owned())
        .collect()
}

#[test]
fn leaving_the_plan_revises_the_beats_ahead_and_no_others() {
    let table = terse();
    table.begin(
        "sea",
        &format!("{}/story The harbour burns down.\n", load(&table)),
    );
    let before = saved(&table, "sea").1.bible;
    assert_eq!(
        tasks(&table.events(&["play", "sea"], "/bible finish\n")),
        ["revision"; 2],
        "five beats take two windows"
    );
    let (story, Plan { bible, .. }) = saved(&table, "sea");
    let (past, ahead) = bible.divide(&story);
    assert_eq!(
        (past, &bible.characters, &bible.arc),
        (&before.beats[..1], &before.characters, &before.arc)
    );
    assert!(
        ahead.len() >= 4
            && ahead
                .iter()
                .all(|beat| before.beats.iter().all(|old| old.pressure != beat.pressure))
    );
    assert_eq!(bible.flaws(&story), [""; 0]);
    table.events(&["play", "sea"], "/undo\n");
    assert_eq!(saved(&table, "sea").1.bible, before);
}

#[test]
fn a_direction_redoes_only_what_lies_downstream() {
    let table = terse();
    table.begin("sea", &load(&table));
    let before = saved(&table, "sea").1.bible;
    let events = table.events(
        &["play", "sea"],
        "/direct telling: dialogue in rhyme\nI wait.\n/inspect all\n",
    );
    assert_eq!(
        (tasks(&events), &saved(&table, "sea").1.bible),
        (vec!["direction".to_owned()], &before)
    );
    assert_holds(
        &messages(&events, "info"),
        &["DIRECTION: dialogue in rhyme"],
    );

    let events = table.events(&["play", "sea"], "/direct places: move this to a city\n");
    let (story, Plan { bible, .. }) = saved(&table, "sea");
    assert_eq!(tasks(&events), ["direction", "places", "beats"]);
    assert_eq!(
        (&bible.arc, &bible.characters, &bible.beats[0]),
        (&before.arc, &before.characters, &before.beats[0])
    );
    assert!(
        bible.places != before.places
            && bible.beats[1..] != before.beats[1..]
            && bible.flaws(&story).is_empty()
    );
}

#[test]
fn a_one_shot_ends_keeps_its_secret_until_the_climax_and_has_a_sequel() {
    let table = terse();
    // Each load puts back what the planner's revisions have changed.
    let play = format!("{}I wait.\n", load(&table)).repeat(11);
    let events = table.events(
        &["new", "sea", PREMISE, "--length", "one-shot"],
        format!("{play}I go on.\n/sequel A debt comes due.\nI wait.\n"),
    );
    let (story, turns) = (saved(&table, "sea").0, of_kind(&events, "turn"));
    let ends: Vec<_> = turns
        .iter()
        .filter(|turn| turn["is_epilogue"] == true)
        .map(|turn| &turn["number"])
        .collect();
    assert!(
        ends == [12]
            && turns.len() == 14
            && story.turns_left() == Some(10)
            && turns[11]["picture_prompt"] != ""
    );
    assert_holds(&messages(&events, "error"), &["the story has ended"]);
    assert_eq!(tasks(&events).last().unwrap(), "sketch");
    let requests: Vec<_> = story.turns().map(|turn| &turn.trace.requests[0]).collect();
    let first_with = |text: &str| {
        requests
            .iter()
            .position(|request| request.contains(text))
            .unwrap()
    };
    assert!(
        first_with("harbour toll") < first_with("The gates burst")
            && first_with("The gates burst") == first_with(SECRET)
    );
    assert_holds(requests[11], &["write the epilogue"]);
}

#[test]
fn the_bible_is_behind_a_warning_and_comes_back_from_its_file_however_it_is_saved() {
    let (table, file) = (terse(), "my bible.toml");
    let path = table.path(file).display().to_string();
    let warned = messages(
        &table.begin(
            "sea",
            &format!("{}/bible\n/bible save \"{path}\"\n", load(&table)),
        ),
        "info",
    );
    assert!(warned.contains("/bible spoilers") && !warned.contains(SECRET));
    let (text, before) = (
        std::fs::read_to_string(&path).unwrap(),
        saved(&table, "sea").1.bible,
    );
    table.write(
        file,
        format!(
            "\u{feff}{}",
            text.replace("harbour toll", "harbour\\n\\u001b toll")
                .replace('\n', "\r\n")
        ),
    );
    let events = table.events(
        &["play", "sea"],
        format!("/bible save {path}\n/bible load {path}\n/bible spoilers\n"),
    );
    assert_holds(&messages(&events, "error"), &["exists"]);
    assert_holds(&messages(&events, "info"), &["follows your bible", SECRET]);
    assert_eq!(saved(&table, "sea").1.bible, before);
    table.write(
        file,
        text.replace("place = \"Gate House\"", "place = \"The Moon\""),
    );
    assert_holds(
        &messages(
            &table.events(&["play", "sea"], format!("/bible load {path}\n")),
            "error",
        ),
        &["The Moon"],
    );
    assert_eq!(saved(&table, "sea").1.bible, before);
}

#[test]
fn piped_play_gives_one_story_with_or_without_restarts_and_has_an_arc_by_turn_2() {
    let (table, actions) = (
        directed(Family::Qwen35).set(&["director.rounds=1"]),
        ["I wait.\n"; 6],
    );
    let events = table.begin("whole", &actions.concat());
    assert_eq!(
        tasks(&events)[..5],
        ["sketch", "arc", "characters", "places", "beats"]
    );
    assert!(of_kind(&events, "turn")[1]["beat"]["pressures"][0].is_string());
    table.begin("parts", "");
    actions
        .iter()
        .for_each(|action| _ = table.events(&["play", "parts"], action));
    let [whole, parts] = ["whole", "parts"].map(|name| table.shown(name));
    for (one, other) in whole.iter().zip(&parts) {
        assert_eq!(
            one["narration"], other["narration"],
            "turn {}",
            one["number"]
        );
    }
    assert_eq!(saved(&table, "whole").1, saved(&table, "parts").1);
}

#[test]
fn at_a_terminal_the_bible_grows_between_turns_and_an_action_never_waits_for_it() {
    let (table, (sender, events)) = (terse(), channel());
    let engine = Engine::start(table.as_setup(), Speaker::default(), move |event| {
        _ = sender.send(event)
    });
    engine.open(
        Saves(table.path("saves"))
            .create(&"sea".parse().unwrap(), PREMISE, Vec::new(), 1)
            .unwrap()
            .share(),
    );
    (0..3).for_each(|_| engine.send(Command::Act(Action::new(Manner::Do, "I wait."))));
    let heard = std::iter::from_fn(|| Some(events.recv_timeout(PATIENCE).unwrap()))
        .filter(|event| matches!(event, Event::Told(_) | Event::Directed(_)));
    let order: Vec<_> = heard
        .take(9)
        .map(|event| matches!(event, Event::Told(_)))
        .collect();
    assert_eq!(order, [&[true; 4][..], &[false; 5]].concat());
}

#[derive(Default)]
struct Shelf(RefCell<HashMap<String, Vec<String>>>);

impl Drafts for Shelf {
    fn get(&self, key: &str) -> Option<Vec<String>> {
        self.0.borrow().get(key).cloned()
    }

    fn put(&self, key: &str, lines: &[String]) {
        self.0.borrow_mut().insert(key.to_owned(), lines.to_vec());
    }
}

#[test]
fn an_interrupted_stage_goes_on_where_it_stopped_and_comes_out_the_same() {
    for family in [Family::Qwen3, Family::Qwen35] {
        let (table, story, interrupt) = (directed(family), tale::opening(), Interrupt::default());
        let mut narrator = Narrator::load(
            &table.planner(),
            &table.as_settings().unwrap(),
            &table.as_home(),
        )
        .unwrap();
        narrator.yield_to(&interrupt);
        // Every 200 steps it is stopped, in turn between two batches and inside one.
        let mut build = |shelf: &Shelf, is_disturbed: bool| {
            let (mut plan, mut steps) = (Plan::default(), 0);
            plan.notice(&story);
            let mut listener = |_: talewright::narrator::Progress| {
                steps += 1;
                (is_disturbed && (steps == 9 || steps % 400 == 200)).then(|| interrupt.raise());
                anyhow::ensure!(!is_disturbed || steps % 400 != 0);
                Ok(())
            };
            while narrator
                .director(shelf, &mut listener)
                .work(Task::Arc, &mut plan, &story)
                .is_err()
            {}
            (plan, steps)
        };
        let shelf = Shelf::default();
        let ((calm, steps), (disturbed, more_steps)) =
            (build(&shelf, false), build(&Shelf::default(), true));
        assert!(
            calm == disturbed && steps > 400 && (steps + 1..steps + 300).contains(&more_steps),
            "{steps}, {more_steps}"
        );
        assert_eq!(
            build(&shelf, false),
            (calm, 0),
            "finished requests are never asked again"
        );
    }
}

#[test]
fn tell_makes_a_valid_bible_on_random_weights_and_a_campaign_that_plays_on() {
    for family in [Family::Qwen35, Family::Toolless] {
        let table = directed(family).set(&["director.rounds=1"]);
        let tell = |file: &str| {
            table.run(
                &[
                    "tell",
                    PREMISE,
                    "-o",
                    table.path(file).to_str().unwrap(),
                    "--turns",
                    "3",
                    "--seed",
                    "5",
                ],
                "",
            )
        };
        let output = tell("tale.html");
        assert_holds(
            &String::from_utf8_lossy(&output.stderr),
            &[
                "Planning: beats",
                "Planning: revision",
                "Turn 3 of 3",
                "Second draft, turn 3",
            ],
        );
        let (story, plan) = saved(&table, "tale");
        assert_eq!(plan.bible.flaws(&story.first_steps(1)), [""; 0]);
        assert!(
            output.status.success()
                && plan.is_polished
                && plan.bible.characters.len() == 4
                && plan.bible.beats.len() >= 5
        );
        let pins = story
            .turns()
            .flat_map(|turn| &turn.changes)
            .find_map(|change| match change {
                Change::Pin(entry) => Some(entry),
                _ => None,
            });
        let (hero, role) = (pins.unwrap(), &plan.bible.characters[0]);
        assert_eq!(
            (&hero.name, hero.look.descriptor()),
            (&role.name, role.look.clone())
        );
        assert!(story.last_turn().unwrap().is_epilogue() && story.steps()[0].id() == StepId::FIRST);

        assert!(
            tell("tale.md").status.success() && saved(&table, "tale").0 == story,
            "the same story is not told twice"
        );
        assert_eq!(
            of_kind(
                &table.events(&["play", "tale"], "/length endless\nI wait.\n"),
                "turn"
            )[0]["number"],
            4
        );
    }
}

#[test]
fn retries_undos_and_changes_of_length_keep_the_plot_in_step() {
    let table = terse();
    table.begin("sea", &format!("I wait.\n{}/retry\n", load(&table)));
    let (story, plan) = saved(&table, "sea");
    assert_eq!(plan.bible.divide(&story).0.len(), 1);
    let play = |input: &str| {
        (
            table.events(&["play", "sea"], input),
            saved(&table, "sea").0,
        )
            .1
    };
    assert_eq!(play("/length 2\n/retry\n").turns_left(), Some(2));
    assert_eq!(play("I wait.\nI wait.\n/sequel\n").turns_left(), Some(3));
    assert_eq!(play("/undo\n").turns_left(), Some(0));
    assert_eq!(
        play("/sequel Again.\n/retry\n/undo\n").turns_left(),
        Some(0)
    );
    let longer = play("/length chapter\nI wait.\nI wait.\nI wait.\nI wait.\n");
    assert!(
        longer
            .turns()
            .skip(4)
            .any(|turn| turn.briefing.lead.is_some())
    );
}
