//! Whether facts planted early are in the planner's context when actions refer to them 400 turns later.
//!
//! `cargo bench --bench recall -- PLANNER.gguf [SET]`

#[path = "../tests/common/mod.rs"]
mod common;

use common::Table;
use common::recall_sets::{SETS, Set};
use talewright::bench::Recorded;
use talewright::campaign::Saves;
use talewright::engine::{Backstage, Command, Engine, Event, Setup};
use talewright::eval::median;
use talewright::media::Speaker;
use talewright::story::{Action, Manner, Story};

const CAMPAIGN: &str = include_str!("../src/bench/campaign.json");
const TURNS: usize = 500;
const FACTS_A_TURN: usize = 2;

fn main() {
    let mut args = std::env::args().skip(1).filter(|arg| arg != "--bench");
    let (Some(planner), wanted) = (args.next(), args.next().unwrap_or_default()) else {
        return eprintln!("Give a planner.");
    };
    for set in SETS.iter().filter(|set| set.name.starts_with(&wanted)) {
        let (story, contexts) = play(set, &planner);
        report(set, &story, &contexts);
    }
}

/// The story, and the context after each question. The planner writes `bench`'s campaign over and over.
fn play(set: &Set, planner: &str) -> (Story, Vec<String>) {
    let campaign = CAMPAIGN
        .replace("Henrike Saal", "Henrike")
        .replace("Henrike", set.player);
    let recorded: Recorded = serde_json::from_str(&campaign).unwrap();
    let (actions, calls): (Vec<_>, Vec<_>) =
        recorded.replay(TURNS, &[]).unwrap().into_iter().unzip();
    let (table, name) = (Table::bare().quiet(), "long".parse().unwrap());
    let saves = Saves(table.path("saves"));
    saves
        .create(&name, &recorded.premise, Vec::new(), 1)
        .unwrap();
    let (lines, mut contexts) = (script(set, &actions), Vec::new());
    for sitting in lines.chunks(TURNS / 2) {
        let setup = Setup {
            planner: Some(planner.into()),
            memory: Some(Ok(common::minilm())),
            recorded: calls.clone(),
            ..table.as_setup()
        };
        let (sender, events) = std::sync::mpsc::channel();
        let engine = Engine::start(setup, Speaker::default(), move |event| {
            _ = sender.send(event)
        });
        let mut until = |end: Event| {
            for event in events.iter().take_while(|event| *event != end) {
                match event {
                    Event::Report(sheet) => contexts.push(sheet.text()),
                    Event::Failed(cause) | Event::Refused(cause) | Event::Fatal(cause) => {
                        panic!("{cause}")
                    }
                    _ => {}
                }
            }
        };
        engine.open(saves.play(&name).unwrap().share());
        until(Event::Idle);
        for line in sitting.iter().flat_map(|lines| lines.lines()) {
            until(Event::Backstage(Backstage::Rested));
            engine.send(Command::parse(line, Manner::Do).unwrap().unwrap());
            until(Event::Idle);
        }
    }
    (saves.read(&name).unwrap().story().unwrap(), contexts)
}

/// What is typed for each turn after the opening. Every fact is in before the last 40 ask for the planted ones.
fn script(set: &Set, actions: &[Action]) -> Vec<String> {
    let planted = set.planted();
    let (asking_from, mut facts) = (TURNS - planted.len(), set.facts());
    let typed = |turn: usize| match turn.checked_sub(asking_from) {
        Some(asked) => format!("{}\n/inspect all", planted[asked].1),
        None => {
            let count = FACTS_A_TURN + usize::from(turn.is_multiple_of(5));
            let added = facts
                .by_ref()
                .take(count)
                .map(|fact| format!("/fact {fact}\n"));
            added.collect::<String>() + &actions[turn].text
        }
    };
    let lines = (1..TURNS).map(typed).collect();
    assert!(facts.next().is_none());
    lines
}

fn report(set: &Set, story: &Story, contexts: &[String]) {
    let (planted, traces) = (
        set.planted(),
        Vec::from_iter(story.turns().map(|turn| &turn.trace)),
    );
    assert_eq!([traces.len(), contexts.len()], [TURNS, planted.len()]);
    let found = planted
        .iter()
        .zip(contexts)
        .filter(|((fact, _), context)| context.contains(fact));
    println!(
        "{}: {} of {} in context",
        set.name,
        found.count(),
        planted.len()
    );
    let recalled = || traces.iter().map(|trace| trace.recalled_tokens as f64);
    println!(
        "  tokens recalled: median {}, most {}",
        median(recalled().collect()).unwrap(),
        recalled().fold(0.0, f64::max)
    );
    let read = traces.chunks(100).filter_map(|traces| {
        median(
            traces
                .iter()
                .map(|trace| trace.read_tokens as f64)
                .collect(),
        )
    });
    println!(
        "  tokens read, the median of each 100 turns: {:?}",
        Vec::from_iter(read)
    );
}
