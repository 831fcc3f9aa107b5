//! `edit_image` and portraits: when they are allowed, and what each painter makes of them.

mod common;

use std::sync::mpsc::channel;

use common::tale::{self, DOVREK};
use common::tiny_klein::write_klein;
use common::tiny_painter::{write_classifier, write_painter};
use common::tiny_planner::{self, Family};
use common::{PATIENCE, Table, assert_holds, messages, of_kind, string};
use talewright::campaign::{Campaign, MediaKind, Saves};
use talewright::engine::{Backstage, Engine, Event, Setup};
use talewright::media::{Easel, Screen, Speaker, decode_png, portrait_prompt};
use talewright::narrator::CallForm;
use talewright::story::{Calls, Correction, Objection, StepId};

fn retouch(text: &str) -> Calls {
    Calls {
        text: text.into(),
        detail: "the lantern is dark".into(),
        change: "none".into(),
        fact: "none".into(),
        ..Calls::default()
    }
}

/// Its narration has no capitals and no verbs, so every other turn may be an edit.
fn table(write: fn(&std::path::Path), nudity_bias: f32) -> Table {
    let table = Table::with(Family::Qwen35);
    tiny_planner::write_terse(&table.planner());
    table.write(
        "grammars/narration.gbnf",
        "narration ::= [a-z]{3} (\" \" [a-z]{3}){11,12} \".\"",
    );
    let (painter, classifier) = (table.path("painter"), table.path("classifier"));
    write(&painter);
    write_classifier(&classifier, nudity_bias);
    table.set(&[
        &format!("picture.model={}", painter.display()),
        &format!("picture.screen_model={}", classifier.display()),
    ])
}

fn screen(table: &Table) -> Screen {
    Screen {
        every_picture: true,
        classifier: Ok(table.path("classifier")),
    }
}

fn saved(table: &Table) -> Campaign {
    Saves(table.path("saves"))
        .play(&"sea".parse().unwrap())
        .unwrap()
}

#[test]
fn an_edit_needs_the_same_place_and_cast_and_never_follows_one() {
    let story = tale::tell(&tale::opening(), tale::calls("Rain.", DOVREK, "none"));
    for narration in [
        "The lantern gutters out.",
        "You nod, and Dovrek's lantern dies. \"Nim will come in soon,\" he says.",
    ] {
        assert!(story.allows_retouch(narration), "{narration}");
    }
    for narration in [
        "Nim frowns.",
        "You see Bram nod.",
        "You step outside.",
        "A guard enters.",
        "Bells ring in the old quarter.",
    ] {
        assert_eq!(
            retouch(narration).framed(&story),
            Err(Objection::NewShot),
            "{narration}"
        );
    }
    let calls = retouch("The lantern gutters out.").framed(&story).unwrap();
    for form in [CallForm::Json, CallForm::Xml] {
        let response = form.render(&calls, str::to_owned);
        assert!(
            response.contains("edit_image")
                && !response.contains("Tallow")
                && form.may_become_calls(&response, 100)
        );
        assert_eq!(
            form.parse(&response).unwrap().framed(&story).unwrap(),
            calls
        );
        assert!(
            form.parse(&response.replace("edit_image", "generate_image"))
                .is_err()
        );
    }
    let edited = tale::tell(&story, calls);
    assert_eq!(
        edited.last_turn().unwrap().shot,
        story.last_turn().unwrap().shot
    );
    assert!(!edited.allows_retouch("The lantern flares."));
    assert!(
        !tale::correct(&story, Correction::Style("ink".into()))
            .unwrap()
            .allows_retouch("The lantern flares.")
    );
}

#[test]
fn the_bias_decides_and_a_fresh_picture_is_the_default() {
    let edits = |pairs: &[&str]| {
        let events = table(write_painter, -50.0)
            .set(&["picture.model=off"])
            .set(pairs)
            .begin("sea", &"I wait.\n".repeat(4));
        assert_eq!(messages(&events, "error"), "");
        let is_edit = |turn: &serde_json::Value| {
            [0, 1].map(|index| string(&turn["responses"][index]).contains("edit_image"))
        };
        of_kind(&events, "turn")
            .iter()
            .map(is_edit)
            .collect::<Vec<_>>()
    };
    assert_eq!(edits(&[]), [[false; 2]; 5]);
    assert_eq!(
        edits(&["bias.edit_image=100"]),
        [false, true, false, true, false].map(|edit| [edit; 2])
    );
}

#[test]
fn klein_edits_the_last_picture_and_sdxs_draws_again_from_its_seed() {
    for write in [write_klein, write_painter] {
        let table = table(write, -50.0).set(&["bias.edit_image=100"]);
        table.begin("sea", "I wait.\n/redraw a red moon\n");
        let (campaign, mut easel) = (
            saved(&table),
            Easel::load(&table.path("painter"), screen(&table)).unwrap(),
        );
        let (story, picture) = (campaign.story().unwrap(), |step| {
            campaign.picture(&[StepId(step)]).unwrap().unwrap()
        });
        let turn = story.last_turn().unwrap();
        let redrawn = easel
            .paint(&turn.picture_prompt, StepId(1).seed(story.seed), &[])
            .unwrap();
        assert_eq!(picture(2) == redrawn, !easel.takes_references());
        assert!(
            picture(2)
                == easel
                    .retouch(
                        &picture(1),
                        &turn.calls.detail,
                        &turn.picture_prompt,
                        turn.id.seed(story.seed)
                    )
                    .unwrap()
        );
        assert!(picture(3) != picture(2) && story.steps().len() == 3);
        // klein's first scene already follows a portrait.
        let first = story.turns().next().unwrap();
        let unguided = easel
            .paint(&first.picture_prompt, first.id.seed(story.seed), &[])
            .unwrap();
        assert_eq!(
            picture(1) == unguided,
            !easel.takes_references() || first.shot.characters.is_empty()
        );
    }
}

#[test]
fn portraits_are_painted_in_idle_time_checked_and_follow_the_pin() {
    let rest = |table: &Table| {
        let (sender, events) = channel();
        let setup = Setup {
            painter: Some(Ok((table.path("painter"), screen(table)))),
            ..table.as_setup()
        };
        let (engine, campaign) = (
            Engine::start(setup, Speaker::default(), move |event| {
                _ = sender.send(event)
            }),
            saved(table).share(),
        );
        engine.open(campaign.clone());
        let events = std::iter::from_fn(|| events.recv_timeout(PATIENCE).ok())
            .skip_while(|event| *event != Event::Idle);
        let events = format!(
            "{:?}",
            events
                .take_while(|event| *event != Event::Backstage(Backstage::Rested))
                .collect::<Vec<_>>()
        );
        let story = campaign.lock().story().unwrap();
        let prompt = portrait_prompt(story.record(), &story.record().entries()[0]);
        (
            campaign
                .lock()
                .media(StepId::FIRST, MediaKind::portrait(&prompt))
                .unwrap(),
            events,
        )
    };
    let plain = table(write_painter, -50.0);
    plain.begin("sea", "");
    let first = rest(&plain).0.unwrap();
    assert_eq!(
        decode_png(&first).unwrap().into_rgb8().dimensions(),
        (256, 256)
    );
    plain.events(&["play", "sea"], "/pin you: hair: green hair\n");
    assert!(rest(&plain).0.unwrap() != first);
    plain.events(&["play", "sea"], "/undo\n");
    assert!(rest(&plain).0.unwrap() == first);

    let flagged = table(write_painter, 50.0);
    flagged.begin("sea", "");
    let (portrait, events) = rest(&flagged);
    assert_eq!(portrait, None);
    assert_holds(&events, &["no portrait", "withheld"]);
}

#[test]
fn an_edit_of_a_childs_picture_is_checked_whatever_its_own_words() {
    let table = table(write_klein, -50.0);
    let mut easel = Easel::load(&table.path("painter"), screen(&table)).unwrap();
    let [adult, child] =
        ["a woman", "a little girl"].map(|prompt| easel.paint(prompt, 1, &[]).unwrap());
    let edited = easel.retouch(&child, "rain", "a field", 2).unwrap();
    write_classifier(&table.path("classifier"), 50.0);
    let mut unscreened = Easel::load(
        &table.path("painter"),
        Screen {
            every_picture: false,
            ..screen(&table)
        },
    )
    .unwrap();
    assert!(unscreened.retouch(&adult, "snow", "a field", 3).is_ok());
    common::assert_fails(
        unscreened.retouch(&edited, "snow", "a field", 3),
        "withheld",
    );
}
