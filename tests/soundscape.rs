//! What comes out of the desk: even, seamless, and quick to stop.

mod common;

use common::tale::{self, calls, correct, opening};
use common::{Table, assert_holds};
use rodio::mixer::MixerSource;
use talewright::media::{Clip, Library, Recording, Soundscape, Speaker};
use talewright::story::sound::Layer;
use talewright::story::{Calls, Correction, StepId};

const RATE: usize = Clip::RATE as usize;

fn tone(hertz: f32, seconds: usize) -> Recording {
    Recording(
        (0..seconds * 24_000)
            .map(|at| 0.5 * (std::f32::consts::TAU * hertz * at as f32 / 24_000.0).sin())
            .collect(),
    )
}

fn desk() -> (Speaker, MixerSource) {
    let (mixer, heard) = rodio::mixer::mixer(1.try_into().unwrap(), Clip::RATE.try_into().unwrap());
    (Speaker::into_mixer(&mixer), heard)
}

/// Returns once the desk has the sounds.
fn set(table: &Table, speaker: &Speaker, sounds: &str) {
    let story = correct(&opening(), Correction::Sound(sounds.into())).unwrap();
    let soundscape = Soundscape::start(
        Library::open(&table.as_home()).unwrap(),
        speaker,
        1.0,
        |trouble| panic!("{trouble:#}"),
    );
    soundscape.follow(story.record());
    soundscape.cue(story.steps()[1].changes(), "Rain. A ping.");
}

fn peak(samples: &[f32]) -> f32 {
    samples
        .iter()
        .fold(0.0, |peak, sample| sample.abs().max(peak))
}

fn largest_step(samples: &[f32]) -> f32 {
    peak(
        &samples
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect::<Vec<_>>(),
    )
}

#[test]
fn a_bed_loops_crosses_over_ducks_and_stops_without_a_click() {
    let (table, (speaker, mut output)) = (Table::bare(), desk());
    // Neither ends where it began.
    table.write("sounds/beds/low.wav", tone(100.1, 7).to_wav().unwrap());
    table.write("sounds/Beds/High Hum.WAV", tone(150.1, 7).to_wav().unwrap());
    let mut all = Vec::new();
    let mut listen = |seconds: f32| {
        let from = all.len();
        all.extend(output.by_ref().take((seconds * RATE as f32) as usize));
        peak(&all[from..][all[from..].len() / 2..])
    };
    set(&table, &speaker, "bed: low");
    assert!(listen(12.0) > 0.005);
    set(&table, &speaker, "bed: high hum");
    listen(7.0);
    let full = listen(0.4);
    speaker
        .cue(StepId::FIRST)
        .play(0, &Recording(vec![0.0; 24_000]))
        .unwrap();
    assert!((0.4..0.6).contains(&(listen(0.8) / full)));
    speaker.toggle_ambience();
    assert_eq!(listen(0.2), 0.0);
    speaker.toggle_ambience();
    assert!(listen(2.0) > 0.0);
    speaker.toggle_mute();
    assert_eq!(listen(0.2), 0.0);
    assert!(
        largest_step(&all) < peak(&all) * 0.03,
        "{}",
        largest_step(&all) / peak(&all)
    );
}

#[test]
fn a_skip_fades_at_once_and_loud_sums_never_clip() {
    let (speaker, mut output) = desk();
    let cue = speaker.cue(StepId::FIRST);
    cue.play(
        0,
        &Recording(tone(101.0, 3).0.iter().map(|sample| sample * 2.4).collect()),
    )
    .unwrap();
    let mut heard: Vec<_> = output.by_ref().take(RATE / 3).collect();
    speaker.hush();
    cue.play(1, &tone(101.0, 1)).unwrap();
    heard.extend(output.take(RATE / 5));
    assert!((0.9..1.0).contains(&peak(&heard)) && largest_step(&heard) < 0.03);
    assert_eq!(peak(&heard[RATE / 3 + RATE / 20..]), 0.0);
}

#[test]
fn an_effect_waits_for_its_sentence_and_a_frequent_sound_keeps_its_pauses() {
    let (table, (speaker, mut output)) = (Table::bare(), desk());
    table.write("sounds/ping.flac", tone(800.0, 1).to_flac().unwrap());
    table.write("sounds/sounds.toml", "[Ping]\npauses = [3, 3]");
    let mut sounding = |seconds| {
        (0..seconds)
            .map(|_| {
                peak(&output.by_ref().take(RATE).collect::<Vec<_>>()[RATE / 4..3 * RATE / 4]) > 0.0
            })
            .collect::<Vec<_>>()
    };
    speaker
        .cue(StepId::FIRST)
        .play_all(&vec![Recording(vec![0.0; 48_000]); 2])
        .unwrap();
    set(&table, &speaker, "effect: ping");
    assert_eq!(sounding(4), [false, false, true, false]);
    set(&table, &speaker, "often: ping");
    assert_eq!(
        sounding(8),
        [false, false, false, true, false, false, false, true]
    );
}

/// Leaves each as a WAV file in cargo's `tmp` folder, to listen to.
#[test]
fn every_built_in_sound_is_audible_and_well_under_full_scale() {
    let library = Library::open(&Table::bare().as_home()).unwrap();
    for sound in library.sounds() {
        let samples = library
            .clip(&sound.name, sound.layers[0], 1.0)
            .unwrap()
            .unwrap()
            .to_mono(24_000)
            .unwrap();
        assert!(
            (0.003..0.5).contains(&peak(&samples)),
            "{}: {}",
            sound.name,
            peak(&samples)
        );
        std::fs::write(
            format!("{}/{}.wav", env!("CARGO_TARGET_TMPDIR"), sound.name),
            Recording(samples).to_wav().unwrap(),
        )
        .unwrap();
    }
}

#[test]
fn the_planner_is_offered_what_the_words_call_for_and_a_place_keeps_its_bed() {
    let table = Table::bare();
    for file in [
        "ambience/Wet_Marble-02.ogg",
        "Gulls & lamps.mp3",
        "._hidden.wav",
        "notes.txt",
    ] {
        table.write(&format!("sounds/{file}"), "");
    }
    let library = Library::open(&table.as_home()).unwrap();
    let story = opening();
    let choices = story
        .record()
        .sound_choices(library.sounds(), "A bell tolls.");
    assert_eq!(
        choices[..3],
        [
            (Layer::Bed, vec!["wet marble 02", "wind"]),
            (Layer::Often, vec!["gulls lamps", "none"]),
            (Layer::Effect, vec!["bell", "none"])
        ]
    );
    let story = tale::tell(
        &story,
        Calls {
            sound: "bed: wind; mood: sad".into(),
            ..calls("Rain.", "Nim", "none")
        },
    );
    assert_eq!(
        story
            .record()
            .sound_choices(library.sounds(), "Rain.")
            .iter()
            .map(|(layer, _)| *layer)
            .collect::<Vec<_>>(),
        [Layer::Mood]
    );
    assert_eq!(
        [Layer::Bed, Layer::Mood].map(|layer| story.record().playing(layer)),
        [Some("wind"), Some("sad")]
    );
    assert_holds(
        &format!(
            "{:#}",
            library.clip("gulls lamps", Layer::Often, 1.0).unwrap_err()
        ),
        &["Gulls & lamps.mp3"],
    );
    for (text, cause) in [
        ("[fog]", "fog"),
        ("[rain]\nlevel = nan", "level"),
        ("[bell]\npauses = [9, 2]", "pauses"),
        ("[rain]\nloud = 1", "loud"),
    ] {
        table.write("sounds/sounds.toml", text);
        assert_holds(
            &format!("{:#}", Library::open(&table.as_home()).err().unwrap()),
            &["sounds.toml", cause],
        );
    }
}
