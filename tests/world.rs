//! The typed state and its rules.

mod common;

use common::tale::{self, calls, correct, opening, set, tell};
use common::tiny_planner::Family;
use common::{Table, assert_holds, messages, of_kind};
use talewright::engine::Sheet;
use talewright::story::{
    Action, Calls, Correction, EntryId, Manner, Pressure, Ruling, Story, Values,
};

const CISTERN: &str =
    "Bell Cistern (brick vault; is: inside room; within: Tallow Stairs; objects: sluice wheel)";

fn news(story: &Story) -> String {
    story
        .record()
        .news(&story.last_turn().unwrap().changes)
        .join("; ")
}

#[test]
fn a_change_holds_only_if_the_world_allows_it_and_the_narration_shows_it() {
    let cases = [
        (
            "You take the lantern.",
            "you (gets: the lantern)",
            "Ysolde Marr has the iron lantern; Captain Dovrek: with empty hands",
        ),
        (
            "You take the rope.",
            "you (gets: rope); Nim (gets: rope)",
            "Ysolde Marr has the mooring rope; Nim Okoro has the mooring rope",
        ),
        ("Rain.", "you (gets: a crown)", ""),
        ("The keys fall.", "Dovrek (drops: copper keys)", ""),
        (
            "The keys sink.",
            "Nim (loses: keys)",
            "Gone: copper keys; Nim Okoro: with empty hands",
        ),
        (
            "Tobias dies by the crate.",
            "Tobias (life: dead); Tobias (gets: crate); Tobias (goes: away)",
            "Tobias Wren is dead",
        ),
        ("Tobias leads you to a dead end.", "Tobias (life: dead)", ""),
        ("Tobias coughs. A rat dies.", "Tobias (life: dead)", ""),
        (
            "Tobias staggers. He dies.",
            "Tobias (life: dead)",
            "Tobias Wren is dead",
        ),
        (
            "You take the heavy iron lantern.",
            "you (gets: heavy iron lantern)",
            "Ysolde Marr has the iron lantern; Captain Dovrek: with empty hands",
        ),
        ("A crown glitters.", "you (gets: a crown)", ""),
        ("Tobias coughs.", "Tobias (life: dead)", ""),
        (
            "\"Tobias is a dead man,\" says Nim.",
            "Tobias (life: dead)",
            "",
        ),
        ("Ysolde dies.", "Ysolde (life: dead)", ""),
        (
            "Nim runs off.",
            "Nim (goes: away); time (now: dusk); time (now: dawn)",
            "Nim Okoro leaves; It is dusk",
        ),
        (
            "Nim runs off.",
            "Nim (goes: The Moon); Reyes (stance: wary); Nim (stance: odd); time (now: later)",
            "",
        ),
        (
            "A bell rings.",
            "hook (opens: who rang the bell); hook (closes: the bell)",
            "Open: who rang the bell; Settled: who rang the bell",
        ),
    ];
    for (text, change, expected) in cases {
        assert_eq!(
            news(&tell(
                &opening(),
                calls(text, "Dovrek; Nim; Tobias", change)
            )),
            expected,
            "{change}"
        );
    }
}

#[test]
fn a_death_told_beyond_doubt_needs_no_proposal() {
    let died = |text| news(&tell(&opening(), calls(text, "Dovrek; Tobias", "none")));
    for text in [
        "A falling beam kills Tobias Wren.",
        "Dovrek fires, and Tobias drops dead.",
        "Dovrek kills Tobias with one blow.",
        "The mast falls, killing Tobias instantly.",
        "Tobias dies in your arms.",
    ] {
        assert_eq!(died(text), "Tobias Wren is dead", "{text}");
    }
    for text in [
        "Tobias kills the rat.",
        "The beam nearly kills Tobias.",
        "If the rope parts, Tobias dies.",
        "Tobias is dead tired.",
        "Tobias is dead on his feet.",
        "Tobias drowns his sorrows.",
        "Dovrek kills Tobias's dog.",
        "\"Tobias is dead,\" Dovrek lies.",
        "The dog beside Tobias dies.",
        "Tobias stabs a guard. He dies.",
        "In your dream, Tobias dies.",
        "The beam kills Ysolde.",
    ] {
        assert_eq!(died(text), "", "{text}");
    }
}

#[test]
fn the_author_decides_life_and_death_whatever_is_narrated() {
    let dead_after = |story: &Story, manner, text| {
        let (action, calls) = (Action::new(manner, text), calls("Rain.", "Dovrek", "none"));
        let (ruling, _) = Ruling::after(&action, &calls, story.record()).unwrap();
        ruling.record.dead().count()
    };
    assert_eq!(
        dead_after(&opening(), Manner::Story, "A shot kills Nim."),
        1
    );
    assert_eq!(dead_after(&opening(), Manner::Do, "A shot kills Nim."), 0);
    let dead = correct(&opening(), set("Nim", "life", "dead")).unwrap();
    assert_eq!(
        dead_after(&dead, Manner::Story, "Nim comes back to life."),
        0
    );
    assert_eq!(dead_after(&dead, Manner::Story, "I see Nim's ghost."), 1);
}

#[test]
fn the_dead_stay_where_they_fell_until_the_story_brings_them_back() {
    let dead = correct(&opening(), set("Tobias", "life", "dead")).unwrap();
    let elsewhere = |text, change| {
        tell(
            &dead,
            Calls {
                place: CISTERN.into(),
                ..calls(text, "Tobias", change)
            },
        )
    };
    let still = elsewhere(
        "Tobias waves his pencil.",
        "Tobias (life: alive); you (gets: pencil)",
    );
    assert_eq!(
        (
            news(&still).as_str(),
            &still.last_turn().unwrap().shot.characters[..]
        ),
        ("New: Bell Cistern", &[][..])
    );
    let risen = elsewhere("Tobias comes back to life.", "Tobias (life: alive)");
    assert_eq!(
        risen.record().world().present(),
        [EntryId::PLAYER, EntryId(4)]
    );
}

#[test]
fn the_planner_is_offered_only_what_exists() {
    let story = correct(&opening(), set("Tobias", "life", "dead")).unwrap();
    let offers = Ruling::new(story.record()).offers("Nim's keys fall, and Dovrek dies.");
    let values = |subject: &str, aspect: &str| {
        let offer = offers.iter().find(|offer| offer.subject == subject)?;
        offer
            .aspects
            .iter()
            .find(|(word, _)| *word == aspect)
            .map(|(_, values)| values.clone())
    };
    assert_eq!(
        values("Nim Okoro", "drops"),
        Some(Values::OneOf(vec!["copper keys".into()]))
    );
    assert_eq!(
        values("Captain Dovrek", "life"),
        Some(Values::OneOf(vec!["dead".into()]))
    );
    for (subject, aspect) in [
        ("Captain Dovrek", "drops"),
        ("Tobias Wren", "gets"),
        ("Tobias Wren", "life"),
        ("Ysolde Marr", "stance"),
        ("hook", "closes"),
    ] {
        assert_eq!(values(subject, aspect), None, "{subject}, {aspect}");
    }
}

#[test]
fn places_form_a_tree_and_an_area_becomes_a_place_when_it_is_visited() {
    let below = tell(
        &opening(),
        Calls {
            place: CISTERN.into(),
            ..calls("Rain.", "Nim", "none")
        },
    );
    assert_eq!(
        below.record().scene_lines()[0],
        "NOW: Bell Cistern, in Tallow Stairs, in Old Quarter"
    );
    let quarter = "Old Quarter (roofs; is: outside region; within: Lagoon; objects: none)";
    let world = Sheet::world(
        tell(
            &below,
            Calls {
                place: quarter.into(),
                ..calls("Rain.", "none", "none")
            },
        )
        .record(),
    )
    .text();
    assert_holds(
        &world,
        &[
            "Lagoon (world)\n  Old Quarter (region, outside)\n    Ysolde Marr (you; has brass boat hook)\n    Tallow Stairs (building, outside; has mooring rope, crate)\n",
            "\n      Bell Cistern (room, inside; has sluice wheel)\n        Nim Okoro",
        ],
    );
}

#[test]
fn a_fact_has_its_turn_and_its_witnesses() {
    let away = |story, fact: &str| {
        tell(
            story,
            Calls {
                place: CISTERN.into(),
                fact: fact.into(),
                ..calls("The crate knocks.", "Nim", "none")
            },
        )
    };
    let (start, fact) = (opening(), "Something knocks in the crate");
    assert!(
        away(&start, "Nim is a queen")
            .record()
            .world()
            .facts()
            .is_empty()
    );
    let once = away(&start, fact);
    let back = tell(&away(&once, fact), calls("Rain.", "Nim", "none"));
    let [known] = back.record().world().facts() else {
        panic!("not one fact")
    };
    assert_eq!(
        (known.turn, &known.witnesses[..]),
        (2, &[EntryId::PLAYER, EntryId(3)][..])
    );
    assert_eq!(
        back.record().unaware_of(known),
        ["Captain Dovrek", "Tobias Wren"]
    );
}

#[test]
fn old_hooks_and_absent_characters_wishes_are_called_in() {
    let mut story = tell(
        &opening(),
        calls(
            "A bell rings.",
            "Dovrek",
            "hook (opens: who rang the bell); Dovrek (wants: the crate)",
        ),
    );
    let mut pressed = Vec::new();
    for _ in 0..11 {
        story = tell(
            &story,
            Calls {
                place: CISTERN.into(),
                ..calls("Rain.", "none", "none")
            },
        );
        pressed.extend(story.record().pressure().map(|pressure| match pressure {
            Pressure::Hook(hook) => (story.turns().count(), hook.text.clone()),
            Pressure::Agenda { wish, .. } => (story.turns().count(), wish.to_owned()),
        }));
    }
    assert_eq!(
        pressed,
        [
            (9, "the crate".to_owned()),
            (12, "who rang the bell".to_owned())
        ]
    );
}

#[test]
fn the_player_can_read_and_mend_the_world() {
    let input = "/set you: gets: a blue pearl\n/set hook: opens: who owns the pearl\n/set you: life: dead\n/fact The tide obeys the bell\n\
                 /world\n/why tides\n/why 99\n/recap\n/undo\n/why tides\n/inspect all\n";
    let events = Table::with(Family::Qwen35).begin("test", input);
    let said = [
        "blue pearl)",
        "Open since turn 1: who owns the pearl",
        "The tide obeys the bell\n\nYou added it after turn 1.",
        "\nTurn 1: ",
        "\nHOOK: who",
        "NAMES for newcomers: ",
    ];
    assert_holds(&messages(&events, "info"), &said);
    assert_eq!(of_kind(&events, "error").len(), 3);
}

#[test]
fn the_prompt_follows_the_content_rating() {
    for (settings, line) in [
        (&[][..], "for teens"),
        (&["content.rating=everyone"], "for all ages"),
        (&["content.rating=mature"], "for adults"),
    ] {
        let context = messages(
            &Table::with(Family::Qwen3)
                .set(settings)
                .begin("test", "/inspect all\n"),
            "info",
        );
        assert!(context.contains(line) && context.matches("The story is for").count() == 1);
    }
}

#[test]
fn namesakes_stay_apart_and_edits_keep_the_world_whole() {
    let at = |story: &Story, place: &str| {
        tale::tell(
            story,
            Calls {
                place: place.into(),
                ..tale::calls("Rain.", "Nim", "none")
            },
        )
    };
    let story = at(
        &tale::opening(),
        "Tower Library (shelves, dust; is: inside room; within: Tower; objects: crate, ladder)",
    );
    assert_holds(
        &story.record().scene_lines().join("\n"),
        &[
            "Tower Library, in Tower\n",
            "AT HAND: Tower Library's crate, ladder",
        ],
    );

    let pin = Correction::Pin {
        name: "you".into(),
        look: "prop: holding the copper keys".into(),
    };
    let story = tale::correct(&story, pin).unwrap();
    assert_holds(&story.record().lines().join("\n"), &["with empty hands"]);
    assert_holds(
        &story.record().scene_lines().join("\n"),
        &["I HOLD: brass boat hook, copper keys"],
    );

    let story = tale::correct(&story, tale::set("Nim", "life", "dead")).unwrap();
    let story = tale::correct(
        &story,
        Correction::Merge {
            from: "Nim".into(),
            into: "Tobias".into(),
        },
    )
    .unwrap();
    assert_holds(
        &story.record().scene_lines().join("\n"),
        &["HERE: Tobias Wren (dead"],
    );
}
