//! `hear`, on the real Whisper, of what the real Piper says.

mod common;

use common::{Table, assert_holds};
use rand::{RngExt, SeedableRng};
use talewright::media::Recording;
use talewright::story::prose;

fn table() -> Table {
    let [voice, hearing] = [("voice", "piper"), ("hearing", "whisper-base")]
        .map(|(role, id)| format!("{role}.model={}", common::model(id).display()));
    Table::bare().set(&[&voice, &hearing])
}

#[test]
fn what_is_said_is_heard_however_long() {
    let table = table();
    let file = table.path("said.wav").display().to_string();
    let action = "You see the door at the top of the stairs. ";
    let long = [
        "red", "green", "yellow", "purple", "silver", "golden", "wooden", "broken", "little",
        "heavy", "narrow", "secret", "second", "kitchen",
    ]
    .map(|kind| action.replace("the door", &format!("the {kind} door")));
    for text in [action, &long.concat()] {
        table.text(&["say", text, "-o", &file], "");
        let [said, heard]: [Vec<_>; 2] =
            [text, &table.text(&["hear", &file], "")].map(|text| prose::words(text).collect());
        assert!(
            20 * strsim::generic_levenshtein(&said, &heard) <= said.len(),
            "{heard:?}"
        );
    }
}

#[test]
fn silence_and_noise_give_no_text_and_a_bad_file_is_named() {
    let (table, rng) = (table(), &mut rand::rngs::ChaCha8Rng::seed_from_u64(1));
    let file = table.path("sound.wav").display().to_string();
    let hiss: Vec<f32> = (0..72_000).map(|_| rng.random_range(-0.05..0.05)).collect();
    let thump = [&[0.0; 24_000], &hiss[..12_000], &[0.0; 24_000]].concat();
    for samples in [vec![0.0; 72_000], vec![0.0; 10], hiss, thump] {
        table.write("sound.wav", Recording(samples).to_wav().unwrap());
        assert_eq!(table.text(&["hear", &file], ""), "");
    }
    table.write("sound.wav", "RIFF");
    assert_holds(&table.failure(&["hear", &file]), &["sound.wav", "as WAV"]);
    let mut no_rate = Recording(vec![0.0; 10]).to_wav().unwrap();
    no_rate[24..28].fill(0);
    table.write("sound.wav", no_rate);
    assert_holds(&table.failure(&["hear", &file]), &["sound.wav", "damaged"]);
}
