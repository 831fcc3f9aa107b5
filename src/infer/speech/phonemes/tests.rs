use std::sync::LazyLock;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};

use super::*;

static AMERICAN: LazyLock<Phonemizer> = LazyLock::new(|| Phonemizer::new(Accent::American));
static BRITISH: LazyLock<Phonemizer> = LazyLock::new(|| Phonemizer::new(Accent::British));

fn assert_read_as(table: &[(&str, &str)]) {
    for (written, spoken) in table {
        assert_eq!(normalize(written, &AMERICAN.g2p.lexicon), *spoken);
    }
}

#[test]
fn numbers_become_words() {
    assert_read_as(&[
        (
            "0, 13, 40, 1,204",
            "zero, thirteen, forty, one thousand two hundred four",
        ),
        ("1st 12th 20th 23rd", "first twelfth twentieth twenty third"),
        (
            "1887, 1905, 1900",
            "eighteen eighty seven, nineteen oh five, nineteen hundred",
        ),
        (
            "2005, the 1990s",
            "two thousand five, the nineteen nineties",
        ),
        ("$3.50, £1", "three dollars and fifty cents, one pound"),
        (
            "£0.01, €2.5 million",
            "one penny, two point five million euros",
        ),
        ("10:30 pm, 8:00", "ten thirty P.M., eight o'clock"),
        (
            "-5°, 3.14, 50%",
            "minus five degrees, three point one four, fifty percent",
        ),
        (
            "1½, 3/4, 10-12",
            "one and one half, three quarters, ten to twelve",
        ),
        ("3d6+2, 007", "three d six plus two, zero zero seven"),
        ("a 34-year-old (7)", "a thirty four-year-old (seven)"),
        (
            "Aldric XIV, Act V. Then I",
            "Aldric the fourteenth, Act five. Then I",
        ),
    ]);
}

#[test]
fn abbreviations_marks_and_scripts_become_plain_text() {
    assert_read_as(&[
        ("Dr. Marr of St. Ives", "Doctor Marr of Saint Ives"),
        ("on Baker St. Rain falls", "on Baker Street. Rain falls"),
        ("“Don’t” – no... wait--go", "“Don't”—no… wait—go"),
        (
            "Zoe\u{308}, café, Москва, 北京",
            "Zoe, cafe, Moskva, Bei Jing",
        ),
        (
            "HELP US, YSOLDE! The HMS, the US",
            "help us, ysolde! The HMS, the US",
        ),
        ("[key](+2) *now*", "(key) (plus two) now"),
        ("The Gate\n\nIt is\nshut\0!!!!!!", "The Gate. It is shut!!!"),
    ]);
}

#[test]
fn words_are_pronounced_in_both_accents() {
    for (text, american, british) in [
        ("water", "wˈɔTəɹ", "wˈɔːtə"),
        ("NASA", "nˈæsə", "nˈasə"),
        ("HMS", "ˌAʧˌɛmˈɛs", "ˌAʧˌɛmˈɛs"),
        ("Mrs. Marr", "mˈɪsɪz mˈɑɹ", "mˈɪsɪz mˈɑː"),
        ("the Ysolde’s", "ði ˈɪsOldz", "ði ˈɪsQldz"),
        ("Dovrek-born", "dˈɑvɹɛk bˈɔɹn", "dˈɒvɹɛk bˈɔːn"),
        ("Xal'thuun", "zˌælθˈun", "zˌalθˈuːn"),
        ("Zoë", "zˈOi", "zˈQi"),
        ("Thrane", "θɹˈAn", "θɹˈAn"),
        ("Valeria", "vəlˈɛɹiə", "vəlˈɛɹiə"),
        ("Mirelle", "mɪɹˈɛl", "mɪɹˈɛl"),
        ("Stormhaven", "stˈɔɹmhˌAvᵊn", "stˈɔːmhˌAvᵊn"),
        ("Grrk", "ɡˈʌɹk", "ɡˈʌk"),
    ] {
        assert_eq!(
            AMERICAN.phonemize(text, &[]).unwrap(),
            format!("{american}.")
        );
        assert_eq!(BRITISH.phonemize(text, &[]).unwrap(), format!("{british}."));
    }
}

#[test]
fn the_part_of_speech_picks_the_pronunciation() {
    let phonemes = AMERICAN.phonemize("The wind winds the rope", &[]).unwrap();
    assert_eq!(phonemes, "ðə wˈɪnd wˈIndz ðə ɹˈOp.");
}

#[test]
fn link_syntax_is_text() {
    let phonemes = AMERICAN
        .phonemize("Take [the key](/door/) now.", &[])
        .unwrap();
    assert_eq!(phonemes, "tˈAk (ðə kˈi) (dˈɔɹ) nˈW.");
}

#[test]
fn every_invented_word_gets_a_vowel() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    for _ in 0..5000 {
        let word: String = (0..rng.random_range(1..12))
            .map(|_| rng.random_range('a'..='z'))
            .collect();
        for accent in [Accent::American, Accent::British] {
            let sounds = spelling::sound_out(&word, accent);
            let stressed: Vec<&str> = sounds.split('ˈ').skip(1).collect();
            let vowel = |c| "AIOQWYaiuæɑɒɔəɛɜɪʊʌ".contains(c);
            assert!(
                matches!(stressed[..], [rest] if rest.starts_with(vowel)),
                "{word}: {sounds}"
            );
            assert!(
                sounds.chars().all(|c| is_sound(c) || MODIFIERS.contains(c)),
                "{word}: {sounds}"
            );
        }
    }
}

/// Between words go runs of marks, digits and arbitrary characters.
#[test]
fn no_word_is_dropped_whatever_surrounds_it() {
    let words = [
        ("splash", "splæʃ"),
        ("Dovrek", "dɑvɹɛk"),
        ("Xal'thuun", "zælθun"),
        ("Zoë", "zOi"),
        ("ship's", "ʃɪps"),
        ("17", "sɛv"),
    ];
    let marks: Vec<char> = "     \n.,;:!?-–—…\"“”()[]{}<>*_#$£%&+=@|\\~^"
        .chars()
        .collect();
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    for _ in 0..400 {
        let chosen: Vec<_> = (0..5).filter_map(|_| words.choose(rng)).collect();
        let mut text = String::new();
        for (word, _) in &chosen {
            let noise = [
                rng.random(),
                rng.random_range('\0'..'\u{3000}'),
                rng.random_range('0'..':'),
            ];
            text.extend([' ', *noise.choose(rng).unwrap(), ' ']);
            text.extend((0..rng.random_range(0..4)).filter_map(|_| marks.choose(rng)));
            text.push_str(word);
            text.extend((0..rng.random_range(1..4)).filter_map(|_| marks.choose(rng)));
        }
        let phonemes = AMERICAN
            .phonemize(&text, &[])
            .unwrap()
            .replace(['ˈ', 'ˌ'], "");
        assert!(
            phonemes
                .chars()
                .all(|c| is_sound(c) || c == ' ' || PUNCTUATION.contains(c))
        );
        chosen
            .iter()
            .fold(phonemes.as_str(), |rest, (word, sounds)| {
                let found = rest.split_once(sounds);
                found
                    .unwrap_or_else(|| panic!("{word} is lost from {text:?}: {phonemes}"))
                    .1
            });
    }
}

#[test]
fn endless_words_and_numbers_are_read_in_full() {
    for (piece, sound) in [
        ("bo", 'b'),
        ("bo-", 'b'),
        ("bo'", 'b'),
        ("Bo", 'b'),
        ("4", 'f'),
        ("4,", 'f'),
    ] {
        let phonemes = AMERICAN.phonemize(&piece.repeat(500), &[]).unwrap();
        assert_eq!(phonemes.matches(sound).count(), 500, "{piece}");
    }
}

#[test]
fn a_respelling_decides_how_a_name_is_said() {
    let pinned = [("Siobhán", "shiv-AWN"), ("Ysolde", "ee-ZOHL-duh")]
        .map(|(word, said)| (word.to_owned(), said.to_owned()));
    assert_eq!(
        AMERICAN.phonemize("Siobhán's, YSOLDE!", &pinned).unwrap(),
        "ʃɪvˈɔnz, izˈOldə!"
    );
}
