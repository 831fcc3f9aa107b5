//! The record's rules, and sentences.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use talewright::media::picture_prompt;
use talewright::story::prose::sentences;
use talewright::story::{Calls, Change, EntryId, Kind, Objection, Record, Ruling};

const LOOK: &str = "58-year-old man, broad build, ruddy skin, white beard, blue eyes, with one ear, wearing a navy coat, holding a lantern";

fn calls(characters: &str) -> Calls {
    Calls {
        detail: String::new(),
        text: "The blade opens a long cut across his cheek.".into(),
        style: "oil painting".into(),
        player: format!(
            "Ysolde Marr ({})",
            LOOK.replace("58-year-old man", "34-year-old woman")
        ),
        action: "a man reels.".into(),
        characters: characters.into(),
        place: "Tallow Stairs (wet marble, oil lamps)".into(),
        change: "none".into(),
        fact: "none".into(),
        sound: String::new(),
    }
}

fn after(record: &Record, characters: &str) -> Record {
    Ruling::of(&calls(characters), record).unwrap().0.record
}

fn opening() -> Record {
    after(
        &Record::default(),
        &format!("Captain Dovrek ({LOOK}); Nim ({LOOK}); Nim's Brother ({LOOK})"),
    )
}

#[test]
fn names_find_their_entries() {
    let record = opening();
    let cases = [
        ("the captain", Some(2)),
        ("DOVREK", Some(2)),
        ("you", Some(1)),
        ("Marr", Some(1)),
        ("Doctor Nim", Some(3)),
        ("Nim’s brother", Some(4)),
        ("Captain Reyes", None),
        ("Tomas Marr", None),
        ("Mrs Marr", None),
        ("Lady Dovrek", None),
        ("brother", None),
        ("Tallow Stairs", None),
        ("the", None),
    ];
    for (name, id) in cases {
        assert_eq!(
            record.find(Kind::Character, name).map(|entry| entry.id.0),
            id,
            "{name}"
        );
    }
}

#[test]
fn an_alias_outlasts_a_namesake() {
    let reyes = format!("Captain Reyes ({LOOK})");
    assert_eq!(
        after(&opening(), &reyes).find(Kind::Character, "the captain"),
        None
    );
    let record = after(&after(&opening(), "the captain"), &reyes);
    assert_eq!(
        record.find(Kind::Character, "the captain").unwrap().name,
        "Captain Dovrek"
    );
}

#[test]
fn a_pin_cannot_be_reworded() {
    let reworded = format!("Captain Dovrek ({})", LOOK.replace("blue", "hard"));
    assert_eq!(after(&opening(), &reworded).entries(), opening().entries());
}

#[test]
fn a_pin_changes_only_when_the_narration_shows_it() {
    let changes = |change: &str| {
        Ruling::of(
            &Calls {
                change: change.into(),
                ..calls("Captain Dovrek")
            },
            &opening(),
        )
        .unwrap()
        .0
        .changes
        .iter()
        .filter_map(Change::repinned)
        .collect::<Vec<_>>()
    };
    let told = changes("Captain Dovrek (mark: with a long cut across the cheek)");
    assert_eq!(told, [EntryId(2)]);
    let untold = [
        "Captain Dovrek (dress: wearing a red gown)",
        "Captain Dovrek (mark: with one ear)",
        "Captain Dovrek (age: long cut)",
        "Captain Dovrek (scenery: long cut)",
        "Captain Dovrek (mark: long cut, cheek)",
        "Nim (mark: with a long cut across the cheek)",
    ];
    for change in untold {
        assert_eq!(changes(change), [], "{change}");
    }
}

#[test]
fn unsound_calls_are_objected_to() {
    let objection = |calls| Ruling::of(&calls, &opening()).unwrap_err();
    assert_eq!(
        objection(calls("Reyes")),
        Objection::Unpinned("Reyes".into())
    );
    assert_eq!(
        objection(calls("Reyes (tall, hard eyes)")),
        Objection::Unpinned("Reyes".into())
    );
    assert_eq!(
        objection(calls("you; Nim; Dovrek; Nim's Brother")),
        Objection::Crowded
    );
    assert_eq!(objection(calls("Nim;")), Objection::Malformed);
    assert_eq!(
        objection(Calls {
            place: String::new(),
            ..calls("none")
        }),
        Objection::Missing("place")
    );
}

#[test]
fn a_picture_prompt_is_style_action_descriptors_and_setting() {
    let calls = calls("the captain");
    let (ruling, shot) = Ruling::of(&calls, &opening()).unwrap();
    assert_eq!(
        picture_prompt(&ruling.record, &calls.action, &shot),
        format!("oil painting. a man reels. {LOOK}. wet marble, oil lamps")
    );
}

#[test]
fn the_record_is_always_the_sum_of_its_changes() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let words = [
        "the", "Captain", "Dovrek", "Nim", "Reyes", "Old", "Ash", "you", "Zoë", "(", ")", ";", ":",
    ];
    let (mut record, mut replayed) = (opening(), opening());
    for _ in 0..2000 {
        let name: Vec<_> = (0..rng.random_range(1..4))
            .map(|_| *words.choose(&mut rng).unwrap())
            .collect();
        let Ok((ruling, shot)) =
            Ruling::of(&calls(&format!("{} ({LOOK})", name.join(" "))), &record)
        else {
            continue;
        };
        assert!(shot.entries().all(|id| ruling.record.get(id).is_some()));
        assert!(
            record
                .entries()
                .iter()
                .all(|entry| ruling.record.get(entry.id).unwrap().look == entry.look)
        );
        replayed.apply(&ruling.changes);
        record = ruling.record;
    }
    assert!(record.entries().len() > 20);
    assert_eq!(replayed, record);
}

#[test]
fn sentences_end_where_a_reader_would_pause() {
    let expected = [
        "Dr. Voss pays 3.50 to J. Marr.",
        "\"Run!\" she says.",
        "\"Now?\"",
        "So do I.",
        "Then… nothing.",
        "Élan fades",
    ];
    assert_eq!(sentences(&expected.join(" ")), expected);
}
