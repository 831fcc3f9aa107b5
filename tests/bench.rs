//! `bench` replays a recorded campaign word for word, whatever the planner draws.

mod common;

use common::tiny_planner::Family;
use common::{Table, assert_holds, tiny_painter};
use serde_json::Value;
use talewright::bench::Recorded;
use talewright::narrator::{Cue, Narrator, Progress};
use talewright::story::{Action, Manner, Step, StepId, Story};

const CAMPAIGN: &str = include_str!("../src/bench/campaign.json");

#[test]
fn a_replay_writes_what_was_recorded_and_its_first_words_pass_by_clause() {
    let recorded: Recorded = serde_json::from_str(&CAMPAIGN.replace("Ansgar", "Ånsgär")).unwrap();
    for family in [Family::Qwen3, Family::Qwen35] {
        let table = Table::with(family);
        let mut narrator = Narrator::load(
            &table.planner(),
            &table.as_settings().unwrap(),
            &table.as_home(),
        )
        .unwrap();
        let (mut story, mut pieces) = (Story::new(recorded.premise.clone(), 1), Vec::new());
        for ((action, calls), id) in recorded
            .replay(6, &[])
            .unwrap()
            .into_iter()
            .zip((1..).map(StepId))
        {
            let action = if id == StepId::FIRST {
                Action::new(Manner::Opening, &story.premise)
            } else {
                action
            };
            let cue = Cue {
                recorded: Some(&calls),
                ..Cue::bare(id, &action)
            };
            let told = narrator.tell(&story, cue, &mut |progress| {
                if let Progress::Narration(piece) = progress {
                    pieces.push(piece.to_owned());
                }
                Ok(())
            });
            let told = told.unwrap();
            assert!(told.calls == calls && told.trace.redraws.is_empty());
            story.push(Step::from(told.into_turn(id, action, String::new())));
        }
        let expected = [
            "The bar comes free,",
            "Ånsgär considers this, and ice ticks in his collar",
            " At the end of it a three-master is sliding toward you on runners, every sail in rags.",
        ];
        assert!(
            expected
                .iter()
                .all(|piece| pieces.iter().any(|told| told == piece)),
            "{pieces:?}"
        );
    }
}

#[test]
fn bench_reports_each_figure_and_names_a_bad_campaign() {
    let table = Table::with(Family::Qwen35);
    tiny_painter::write_painter(&table.path("painter"));
    let models = [
        format!("picture.model={}", table.path("painter").display()),
        format!("voice.model={}", common::kokoro().display()),
    ];
    let table = table.set(&[&models[0], &models[1], "picture.screen=false"]);
    let report = table.events(&["bench", "--turns", "1"], "").remove(0);
    let figures = report.as_object().unwrap();
    assert!(
        figures
            .iter()
            .all(|(name, figure)| figure.is_number() || name == "turns"),
        "{report}"
    );
    assert_eq!(
        (figures.len(), report["turns"].as_array().map(Vec::len)),
        (13, Some(1))
    );
    assert!(!table.path("saves").exists());

    let mut broken: Value = serde_json::from_str(CAMPAIGN).unwrap();
    broken["turns"][1]["place"] = "The Moon".into();
    table.write("broken.json", broken.to_string());
    assert_holds(
        &table.failure(&[
            "bench",
            "--campaign",
            table.path("broken.json").to_str().unwrap(),
        ]),
        &["turn 2", "The Moon"],
    );
}
