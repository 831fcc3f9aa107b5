//! The bible as plain data: its pacing, its checks, and how it notices that play has left it.

mod common;

use common::tale::{BIBLE, SECRET};
use common::{assert_holds, tale};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use talewright::story::bible::{Act, Beat, BeatId, Bible, Lead, Plan, Task};
use talewright::story::{Calls, Change, Edit, Length, Plot, Step, Story};

fn edited(story: &Story, plot: Plot) -> Story {
    tale::with(
        story,
        Step::Edit(Edit {
            id: story.head().unwrap().next(),
            changes: vec![Change::Plot(plot)],
        }),
    )
}

/// One more turn, told under its lead.
fn led(story: &Story, bible: &Bible, calls: Calls) -> (Story, Option<Lead>) {
    let (lead, step) = (
        bible.lead(story),
        tale::turn(story, calls, story.head().unwrap().next()).unwrap(),
    );
    let mut turn = step.turn().unwrap().clone();
    turn.briefing.lead.clone_from(&lead);
    (tale::with(story, turn.into()), lead)
}

fn rain() -> Calls {
    tale::calls("Rain.", "none", "none")
}

#[test]
fn any_bible_of_any_length_is_paced_to_its_epilogue() {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    for _ in 0..200 {
        let acts = Act::ALL[1..]
            .iter()
            .flat_map(|act| vec![*act; rng.random_range(1..5)])
            .collect::<Vec<_>>();
        let beats = acts.iter().zip(1..).map(|(act, id)| Beat {
            id: BeatId(id),
            place: "Here".into(),
            ..Beat::sketch(*act, "Trouble.")
        });
        let (bible, turns) = (
            Bible {
                beats: beats.collect(),
                ..Bible::default()
            },
            rng.random_range(3..30),
        );
        let opening = tale::correct(
            &tale::opening(),
            tale::set("hook", "opens", "who sank the barge"),
        )
        .unwrap();
        let (mut story, mut leads) = (
            edited(&opening, Plot::Lasts(Length(Some(turns)))),
            Vec::new(),
        );
        while story.turns_left() != Some(0) {
            let lead;
            (story, lead) = led(&story, &bible, rain());
            leads.extend(lead);
        }
        let (epilogue, played) = (
            leads.pop().unwrap(),
            leads
                .iter()
                .flat_map(|lead| lead.beats.clone())
                .collect::<Vec<_>>(),
        );
        let act = |id: &BeatId| acts[id.0 as usize - 1];
        assert!(
            epilogue.is_epilogue
                && story.last_turn().unwrap().is_epilogue()
                && story.turns().count() == turns + 1
        );
        assert!(
            played.is_sorted_by(|a, b| a < b) && played.iter().any(|id| act(id) == Act::Climax),
            "{played:?}"
        );
        assert!(
            turns < acts.len() + 1 || played.len() == acts.len(),
            "{turns} turns, {played:?} of {acts:?}"
        );
        let closing: Vec<_> = leads
            .iter()
            .filter(|lead| act(&lead.beats[0]) >= Act::Falling)
            .collect();
        assert!(
            closing.len() <= 2
                && closing
                    .into_iter()
                    .chain([&epilogue])
                    .all(|lead| lead.hooks == ["who sank the barge"])
        );
    }
}

#[test]
fn code_finds_each_flaw_of_a_bible() {
    let flaws = |from: &str, to: &str| {
        toml::from_str::<Bible>(&BIBLE.replacen(from, to, 1))
            .unwrap()
            .flaws(&tale::opening())
            .join("\n")
    };
    assert_eq!(flaws("", ""), "");
    for (from, to, flaw) in [
        (
            "cast = [\"Orrin Vale\"]",
            "cast = [\"Nobody Known\"]",
            "Nobody Known, who is no known character",
        ),
        (
            "place = \"Gate House\"",
            "place = \"The Moon\"",
            "The Moon, which is no known place",
        ),
        ("Keep the gates shut.", " ", "Orrin Vale has no motive"),
        (
            "act = \"climax\"",
            "act = \"rising action\"",
            "the climax has no beat",
        ),
        (
            "act = \"rising action\"",
            "act = \"resolution\"",
            "not in the order",
        ),
        (
            "within = \"Old Harbour\"",
            "within = \"Gate House\"",
            "no larger place",
        ),
        (
            "name = \"Old Harbour\"",
            "name = \"gate house\"",
            "used twice",
        ),
        ("60-year-old man, ", "", "must be eight phrases"),
        (
            "chains, green lamps",
            "chains); place: Elsewhere (",
            "can't have brackets",
        ),
        (SECRET, "", "who has no secret"),
    ] {
        assert_holds(&flaws(from, to), &[flaw]);
    }
}

#[test]
fn a_death_a_move_or_a_beat_that_never_came_calls_for_a_revision() {
    let start = edited(
        &tale::opening(),
        Plot::Bible(Box::new(
            toml::from_str(&BIBLE.replace("Orrin Vale", "Nim Okoro")).unwrap(),
        )),
    );
    let mut plan = Plan::default();
    plan.notice(&start);
    let causes = |story: &Story| {
        let mut plan = plan.clone();
        plan.notice(story);
        assert_eq!(
            plan.due.contains(&Task::Revise),
            !plan.review.causes.is_empty()
        );
        plan.review.causes.join(" ")
    };
    let next = |story: &Story, calls| led(story, &plan.bible, calls).0;
    let kept_to = next(
        &start,
        tale::calls(
            "A warden demands the harbour toll in silver.",
            "none",
            "none",
        ),
    );
    assert_eq!(causes(&next(&kept_to, rain())), "");
    assert_holds(
        &causes(&next(&next(&start, rain()), rain())),
        &["never happened: A warden demands"],
    );
    assert_eq!(
        causes(&tale::correct(&kept_to, tale::set("Nim", "life", "dead")).unwrap()),
        "Nim Okoro is dead."
    );
    let away = Calls {
        place: "Salt Marsh (reeds, fog)".into(),
        ..rain()
    };
    assert_holds(&causes(&next(&kept_to, away)), &["gone to Salt Marsh"]);
}
