//! Turns get their voice and picture, the nudity check holds, and the story survives without either.

mod common;

use common::tiny_painter::{write_classifier, write_painter};
use common::tiny_planner::Family;
use common::{Table, assert_holds, messages, of_kind};
use talewright::campaign::{MediaKind, Saves};
use talewright::config::VoiceSettings;
use talewright::media::{Reader, Recording, Speaker, decode_png, shows_minor};
use talewright::story::StepId;

const NEVER_FLAGS: f32 = -50.0;
const ALWAYS_FLAGS: f32 = 50.0;

fn with_painter(classifier_bias: Option<f32>) -> Table {
    let table = Table::with(Family::Qwen3);
    let (painter, classifier) = (table.path("painter"), table.path("classifier"));
    write_painter(&painter);
    // The tiny painter has a token for each letter, so a random planner's longest phrases would pass its limit.
    table.write(
        "grammars/picture.gbnf",
        include_str!("../grammars/picture.gbnf").replace("{0,8}", "{0,1}"),
    );
    let Some(bias) = classifier_bias else {
        return table.set(&[&format!("picture.model={}", painter.display())]);
    };
    write_classifier(&classifier, bias);
    table.set(&[
        &format!("picture.model={}", painter.display()),
        &format!("picture.screen_model={}", classifier.display()),
    ])
}

fn saved(table: &Table, turn: u32, kind: MediaKind) -> Option<Vec<u8>> {
    Saves(table.path("saves"))
        .read(&"sea".parse().unwrap())
        .unwrap()
        .media(StepId(turn), kind)
        .unwrap()
}

#[test]
fn each_turn_saves_a_fresh_picture_and_its_speech_and_a_resume_makes_what_is_missing() {
    let table = with_painter(Some(NEVER_FLAGS))
        .set(&[&format!("voice.model={}", common::kokoro().display())]);
    assert_eq!(messages(&table.begin("sea", "I run.\n"), "notice"), "");
    let media = || {
        [1, 2].map(|turn| {
            [MediaKind::Picture, MediaKind::Speech].map(|kind| saved(&table, turn, kind).unwrap())
        })
    };
    let before = media();
    assert_ne!(before[0][0], before[1][0]);
    for [png, flac] in before.clone() {
        assert_eq!(
            decode_png(&png).unwrap().into_rgb8().dimensions(),
            (512, 256)
        );
        let speech = Recording::from_flac(flac).unwrap().0;
        assert!(speech.len() > 2 * 24_000 && speech.iter().any(|sample| *sample > 0.05));
    }
    rusqlite::Connection::open(table.path("saves/sea.tale"))
        .unwrap()
        .execute("DELETE FROM media", [])
        .unwrap();
    table.events(&["play", "sea"], "");
    // Made again, the speech goes by whole sentences, where its first words went by clause.
    let samples = |flac| Recording::from_flac(flac).unwrap().0.len() as f64;
    for ([png, flac], [old_png, old_flac]) in media().into_iter().zip(before) {
        assert!(png == old_png && (0.75..1.25).contains(&(samples(flac) / samples(old_flac))));
    }
}

#[test]
fn nothing_flagged_or_unchecked_is_shown_or_saved() {
    for (classifier, cause) in [(Some(ALWAYS_FLAGS), "withheld"), (None, "nsfw-vit")] {
        let table = with_painter(classifier);
        let events = table.begin("sea", "");
        assert_holds(&messages(&events, "notice"), &[cause]);
        assert_eq!(
            (
                of_kind(&events, "turn").len(),
                of_kind(&events, "picture").len()
            ),
            (1, 0)
        );
        assert_eq!(saved(&table, 1, MediaKind::Picture), None);
        assert_holds(
            &table.failure(&[
                "paint",
                "a harbour",
                "-o",
                table.path("out.png").to_str().unwrap(),
            ]),
            &[cause],
        );
        assert!(!table.path("out.png").exists());
    }
}

#[test]
fn a_minor_is_checked_even_with_the_check_off() {
    for (classifier, cause) in [(Some(ALWAYS_FLAGS), "withheld"), (None, "under 18")] {
        let table = with_painter(classifier).set(&["picture.screen=false"]);
        let out = table.path("out.png");
        assert_holds(
            &table.failure(&["paint", "17-year-old squire", "-o", out.to_str().unwrap()]),
            &[cause],
        );
        assert!(!out.exists());
        table.text(
            &["paint", "18-year-old squire", "-o", out.to_str().unwrap()],
            "",
        );
        assert!(out.exists());
    }
}

#[test]
fn minors_are_told_from_adults() {
    for prompt in [
        "9-year-old heir",
        "a Twelve year old",
        "aged 15",
        "two children",
        "a schoolgirl",
        "16yo",
        "teenage squire",
    ] {
        assert!(shows_minor(prompt), "{prompt}");
    }
    for prompt in [
        "34-year-old woman",
        "117-year-old elf",
        "a canteen by a ladder",
        "18 years old",
        "3 boats",
    ] {
        assert!(!shows_minor(prompt), "{prompt}");
    }
}

#[test]
fn paint_follows_its_seed() {
    let table = with_painter(Some(NEVER_FLAGS));
    let paint = |seed: &str| {
        table.text(
            &[
                "paint",
                "a harbour",
                "-o",
                table.path("out.PNG").to_str().unwrap(),
                "--seed",
                seed,
            ],
            "",
        );
        std::fs::read(table.path("out.PNG")).unwrap()
    };
    assert!(paint("1") == paint("1") && paint("1") != paint("2"));
}

#[test]
fn say_writes_a_wav_file() {
    let table = Table::bare().set(&[&format!("voice.model={}", common::kokoro().display())]);
    let out = table.path("out.wav");
    table.text(
        &[
            "say",
            "Dr. Dovrek owes 42 crowns.",
            "-o",
            out.to_str().unwrap(),
            "--voice",
            "bf_emma",
        ],
        "",
    );
    let wav = hound::WavReader::open(&out).unwrap();
    assert!(wav.spec().sample_rate == 24_000 && (36_000..120_000).contains(&wav.duration()));
    assert_holds(
        &table.failure(&[
            "say",
            "Hello.",
            "-o",
            out.to_str().unwrap(),
            "--voice",
            "nobody",
        ]),
        &["af_heart"],
    );
    assert_holds(
        &table.failure(&["say", "Hello.", "-o", "out.mp3"]),
        &[".wav"],
    );
}

#[test]
fn the_story_goes_on_without_a_voice_or_a_painter() {
    let table = Table::with(Family::Qwen3);
    table.write("empty/nothing", "");
    let broken = ["voice", "picture"]
        .map(|model| format!("{model}.model={}", table.path("empty").display()));
    let mut table = table.set(&["picture.screen=false"]);
    for (name, models) in [
        ("missing", ["voice.model=kokoro", "picture.model=sdxs"]),
        ("broken", [&*broken[0], &*broken[1]]),
    ] {
        table = table.set(&models);
        let events = table.begin(name, "I run.\n");
        assert_eq!(
            (
                of_kind(&events, "turn").len(),
                of_kind(&events, "notice").len()
            ),
            (2, 2)
        );
        assert_holds(
            &messages(&events, "notice"),
            &["without the voice", "without pictures"],
        );
    }
}

#[test]
fn a_sentence_is_heard_before_the_narration_is_whole_and_a_hush_stops_it() {
    let (mixer, mut heard) = rodio::mixer::mixer(1.try_into().unwrap(), 24_000.try_into().unwrap());
    let speaker = Speaker::into_mixer(&mixer);
    let settings = VoiceSettings {
        model: String::new(),
        narrator: "af_heart".into(),
        cast: true,
        speed: 1.0,
    };
    let reader = Reader::start(
        Ok(common::kokoro()),
        &settings,
        |trouble| panic!("{trouble:#}"),
        drop,
    );
    let reading = reader.begin(speaker.cue(StepId::FIRST), &Default::default());
    reading.push("The rope parts under your knife, and the boat swings wide. The");

    // Jobs run in order, so once a later reading is whole, the first sentence has been queued.
    let (done, wait) = std::sync::mpsc::channel();
    let later = reader.begin(Default::default(), &Default::default());
    later.push("Hm.");
    later.keep(move |_| Ok(done.send(())?));
    wait.recv().unwrap();

    let mut loudest = |samples| heard.by_ref().take(samples).fold(0.0, f32::max);
    assert!(loudest(24_000) > 0.05);
    assert_eq!(speaker.speaking(), Some((StepId::FIRST, 0)));
    speaker.toggle_mute();
    loudest(2400);
    assert_eq!(loudest(12_000), 0.0);
    speaker.toggle_mute();
    assert!(loudest(12_000) > 0.05);
    speaker.hush();
    loudest(2400);
    assert_eq!(loudest(24_000), 0.0);
}

#[test]
fn a_recording_survives_flac() {
    let tone = Recording(
        (0..10_000)
            .map(|index| 0.9 * (index as f32 / 9.0).sin())
            .collect(),
    );
    let back = Recording::from_flac(tone.to_flac().unwrap()).unwrap();
    assert!(
        back.0.len() >= tone.0.len()
            && tone
                .0
                .iter()
                .zip(&back.0)
                .all(|(a, b)| (a - b).abs() < 1e-4)
    );
}
