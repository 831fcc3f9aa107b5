//! Characters get voices of their own, and each line finds its speaker.

mod common;

use std::sync::mpsc::channel;

use common::tale::{self, calls, correct, opening};
use common::tiny_planner::Family;
use common::{Table, assert_holds, messages, of_kind};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use serde::Deserialize;
use talewright::campaign::Saves;
use talewright::engine::saved_speech;
use talewright::media::{Reader, Recording, Side, Sides};
use talewright::story::{Correction, Edit, EntryId, Kind, Record, Step, StepId, prose};

#[derive(Deserialize)]
struct Set {
    passage: Vec<Passage>,
}

#[derive(Deserialize)]
struct Passage {
    text: String,
    speakers: Vec<String>,
    emotions: Vec<String>,
}

fn cast_scene() -> Record {
    let mut record = opening().record().clone();
    record.cast("af_heart");
    record
}

/// As in play: a sentence at a time.
fn sides(text: &str, record: &Record) -> Vec<Side> {
    let mut sides = Sides::default();
    let mut all: Vec<_> = prose::sentences(text)
        .iter()
        .enumerate()
        .flat_map(|(index, sentence)| {
            sides.push(
                &format!("{}{sentence}", if index > 0 { " " } else { "" }),
                record,
            )
        })
        .collect();
    all.extend(sides.finish(record));
    all
}

#[test]
fn few_lines_get_the_wrong_voice() {
    let record = cast_scene();
    for (name, file) in [
        ("tuning", include_str!("data/speakers/tuning.toml")),
        ("held out", include_str!("data/speakers/held_out.toml")),
    ] {
        let (mut known, mut right, mut wrong, mut lines, mut felt, mut misfelt) =
            (0, 0, 0, 0, 0, 0);
        for Passage {
            text,
            speakers,
            emotions,
        } in toml::from_str::<Set>(file).unwrap().passage
        {
            let mut end = 0;
            let placed: Vec<_> = sides(&text, &record)
                .into_iter()
                .map(|side| {
                    let start = end + text[end..].find(&side.text).unwrap();
                    end = start + side.text.len();
                    (start..end, side)
                })
                .collect();
            let quotations = prose::quotations(&text);
            assert_eq!(quotations.len(), speakers.len());
            for (((span, _), speaker), emotion) in quotations.iter().zip(&speakers).zip(&emotions) {
                let meant = record.find(Kind::Character, speaker).map(|entry| entry.id);
                let heard: Vec<_> = placed
                    .iter()
                    .filter(|(at, _)| at.start < span.end && span.start < at.end)
                    .map(|(_, side)| side)
                    .collect();
                let is_wrong = heard
                    .iter()
                    .any(|side| side.speaker.is_some() && side.speaker != meant);
                let is_right = meant.is_some() && heard.iter().all(|side| side.speaker == meant);
                if name == "tuning" && (is_wrong || meant.is_some() && !is_right) {
                    println!(
                        "{} {speaker}: {} in {text}",
                        if is_wrong { "WRONG" } else { "unsure" },
                        &text[span.clone()]
                    );
                }
                let shaped = heard[0].emotion.word();
                (lines, known, right, wrong) = (
                    lines + 1,
                    known + usize::from(meant.is_some()),
                    right + usize::from(is_right),
                    wrong + usize::from(is_wrong),
                );
                (felt, misfelt) = (
                    felt + usize::from(shaped == emotion),
                    misfelt + usize::from(shaped != emotion && shaped != "neutral"),
                );
            }
        }
        println!(
            "{name}: {wrong} of {lines} in a wrong voice, {right} of {known} in their own; emotion right in {felt}, and wrongly shown in {misfelt}"
        );
        assert!(100 * wrong <= 3 * lines && 2 * right > known, "{name}");
    }
}

#[test]
fn the_spoken_words_are_the_printed_ones() {
    let (record, rng) = (cast_scene(), &mut ChaCha8Rng::seed_from_u64(1));
    let parts = [
        "\"", "“", "”", " '", "' ", ".", ",", "!", " ", " Nim", " Dovrek", " says", " snarls",
        " she", " He", " é", " Rain", "…", ":",
    ];
    let squeeze = |text: &str| text.replace(' ', "");
    for _ in 0..2000 {
        let text: String = (0..rng.random_range(1..40))
            .map(|_| *parts.choose(rng).unwrap())
            .collect();
        let spoken: String = sides(&prose::one_line(&text), &record)
            .iter()
            .map(|side| side.text.as_str())
            .collect();
        assert_eq!(squeeze(&spoken), squeeze(&text));
    }
}

#[test]
fn a_crowd_is_cast_by_sex_with_no_two_alike_and_none_as_the_narrator() {
    let mut story = opening();
    let mut record = story.record().clone();
    for index in 0..20u8 {
        let (sex, letter) = (
            ["man", "woman"][usize::from(index % 2)],
            char::from(b'a' + index),
        );
        let newcomer = tale::NIM
            .replace("Nim Okoro", &format!("Extra{letter}"))
            .replace("woman", sex);
        story = tale::tell(&story, calls("Rain.", &newcomer, "none"));
        record.apply(&story.last_turn().unwrap().changes);
        record.cast("am_michael");
        let part = record
            .soundtrack()
            .part(story.last_turn().unwrap().shot.characters[0])
            .unwrap();
        assert!(part.voices.iter().all(
            |voice| &voice[1..2] == ["m", "f"][usize::from(index % 2)] && voice != "am_michael"
        ));
        assert_eq!(
            record
                .soundtrack()
                .parts()
                .filter(|(_, other)| *other == part)
                .count(),
            1
        );
    }
    assert_eq!(record.soundtrack().part(EntryId::PLAYER), None);
}

/// The median period of the loud frames, by autocorrelation.
fn hertz(speech: &Recording) -> f32 {
    let product = |frame: &[f32], lag: usize| {
        frame
            .iter()
            .zip(&frame[lag..])
            .map(|(a, b)| a * b)
            .sum::<f32>()
    };
    let loud = speech
        .0
        .as_chunks::<1200>()
        .0
        .iter()
        .filter(|frame| product(*frame, 0) > 2.0);
    let mut periods: Vec<_> = loud
        .map(|frame| {
            (60..400)
                .max_by(|a, b| product(frame, *a).total_cmp(&product(frame, *b)))
                .unwrap()
        })
        .collect();
    periods.sort();
    24_000.0 / periods[periods.len() / 2] as f32
}

#[test]
fn three_characters_and_the_narrator_sound_apart_on_both_engines() {
    let (record, settings) = (cast_scene(), Table::bare().as_settings().unwrap().voice);
    for folder in [common::kokoro(), common::model("piper")] {
        let reader = Reader::start(Ok(folder), &settings, |trouble| panic!("{trouble:#}"), drop);
        let line = |name: &str| {
            let (reading, (done, wait)) = (reader.begin(Default::default(), &record), channel());
            reading.push(&format!(
                "{name} waits. \"We are all going down to the water now.\""
            ));
            reading.keep(move |mut sentences| Ok(done.send(sentences.remove(1))?));
            wait.recv().unwrap()
        };
        let lines = ["Dovrek", "Tobias", "Nim", "Somebody"].map(line);
        let pitches = lines.each_ref().map(hertz);
        println!("{pitches:?}");
        let [old_man, young_man, woman, narrator] = pitches;
        assert!(
            old_man < young_man && young_man < woman.max(narrator),
            "{pitches:?}"
        );
        assert!((1..4).all(|index| !lines[..index].contains(&lines[index])));
        assert_eq!(line("Nim"), lines[2]);
    }
}

#[test]
fn a_bad_voice_or_respelling_is_refused() {
    let voice = |name: &str, part: &str| Correction::Voice {
        name: name.into(),
        part: part.into(),
    };
    let pronounce = |word: &str, respelling: &str| Correction::Pronounce {
        word: word.into(),
        respelling: respelling.into(),
    };
    for bad in [
        voice("you", "af_bella"),
        voice("Tallow Stairs", "af_bella"),
        voice("Nim", ""),
        voice("Nim", "a b c"),
        voice("Nim", "af_bella -128"),
        pronounce("Nim Okoro", "nim"),
        pronounce("Nim", "[x](/y/)"),
    ] {
        assert!(correct(&opening(), bad.clone()).is_err(), "{bad:?}");
    }
}

#[test]
fn voices_are_saved_changed_and_undone() {
    let table = Table::with(Family::Qwen3)
        .set(&[&format!("voice.model={}", common::model("piper").display())]);
    table.write("saves/old.tale", include_bytes!("data/saves/format-1.tale"));
    let osric =
        || table.events(&["show", "old"], "")[0]["record"]["characters"][1]["voice"].clone();
    let events = table.events(&["play", "old"], "/voice Osric: nobody\n/voice Osric: bm_george\n/voice Osric: en_US-john-medium -2\n/pronounce Osric: OZ-rik\n/sound bed: disco\n/sound bed: rain\n/voice\n/sound\n");
    assert_holds(&messages(&events, "error"), &["\"nobody\"", "\"disco\""]);
    assert_holds(
        &serde_json::to_string(&events).unwrap(),
        &["Osric is said OZ-rik", "bed: rain. There are"],
    );
    assert_eq!(osric(), "en_US-john-medium -2");
    table.events(&["play", "old"], "/undo\n/undo\n/undo\n");
    assert_eq!(osric(), "bm_george");
    table.events(&["play", "old"], "/undo\n");
    assert!(osric().is_null());

    let turn = &of_kind(&table.begin("new", ""), "turn")[0];
    assert_holds(common::string(&turn["sound"]), &["bed: ", "mood: "]);
    let characters = turn["record"]["characters"].as_array().unwrap();
    assert!(
        characters[0]["voice"].is_null()
            && characters[1..]
                .iter()
                .all(|other| other["voice"].is_string())
    );
}

#[test]
fn a_scene_of_three_sounds_the_same_after_a_resume_and_an_undo() {
    let scene = "\"Stand back,\" says Dovrek. \"We all go down now,\" says Nim. \"Wait for me,\" says Tobias.";
    for folder in [common::kokoro(), common::model("piper")] {
        let table = Table::with(Family::Qwen3).set(&[&format!("voice.model={}", folder.display())]);
        let (saves, name) = (Saves(table.path("saves")), "sea".parse().unwrap());
        let mut story = opening();
        story.push(Step::Edit(Edit {
            id: StepId(2),
            changes: story.record().clone().cast("af_heart"),
        }));
        saves
            .create(&name, "I wait.", Vec::new(), 1)
            .unwrap()
            .commit(&story, None)
            .unwrap();
        // Each run is a new process, and its last edit has the scene spoken anew.
        let speak = |first: &str, set: &str| {
            table.events(
                &["play", "sea", "--set", set],
                format!("{first}/edit Rain falls.\n/edit {scene}\n"),
            );
            let campaign = saves.read(&name).unwrap().share();
            let turn = campaign.lock().story().unwrap().last_turn().unwrap().id;
            saved_speech(&campaign, turn).unwrap().unwrap()
        };
        let (first, narrated) = (speak("", "voice.cast=true"), speak("", "voice.cast=false"));
        assert!(
            first.len() == 3
                && first
                    .iter()
                    .zip(&narrated)
                    .all(|(acted, read)| acted != read)
        );
        assert!(
            speak(
                "/pronounce Nim: NEEM\n/undo\nI wait.\n/undo\n",
                "voice.cast=true"
            ) == first
        );
    }
}
