//! Cuts phonemes into passages that suit the model, and sets the silence between them.

use super::SAMPLE_RATE;

use super::phonemes::is_sound;

/// Kokoro is best at 100 to 200 phonemes, weak under 20 and rushed over 400.
const LONGEST: usize = 280;
/// No cut leaves fewer phonemes than this on either side.
const SHORTEST: usize = 40;

pub const SENTENCE_ENDS: [char; 4] = ['.', '!', '?', '…'];
const CLAUSE_ENDS: [char; 4] = [',', ';', ':', '—'];
const CLOSERS: [char; 3] = ['”', '"', ')'];

// Seconds of silence at normal speed.
const LEAD_IN: f32 = 0.05;
const SENTENCE_PAUSE: f32 = 0.4;
const CLAUSE_PAUSE: f32 = 0.15;
/// At each end, so that a cut doesn't click.
const FADE: f32 = 0.005;
/// Quieter samples than this (-50 dB) count as silence.
const AUDIBLE: f32 = 0.003;

/// The passages of `phonemes` that have something to say.
pub fn split(mut phonemes: &str) -> impl Iterator<Item = &str> {
    let passages = std::iter::from_fn(move || {
        let (passage, rest) = phonemes.split_at(first_cut(phonemes));
        phonemes = rest;
        (!passage.is_empty()).then_some(passage.trim())
    });
    passages.filter(|passage| passage.contains(is_sound))
}

/// Cuts as late as it can after a sentence, or else a clause, or else a word.
fn first_cut(phonemes: &str) -> usize {
    let offsets: Vec<usize> = phonemes
        .char_indices()
        .take(LONGEST + 1)
        .map(|(at, _)| at)
        .collect();
    if offsets.len() <= LONGEST {
        return phonemes.len();
    }
    let latest = offsets[SHORTEST..=LONGEST - SHORTEST].iter().rev().copied();
    let gaps =
        latest.filter(|&at| phonemes[at..].starts_with(' ') || phonemes[..at].ends_with('—'));
    let after = |marks: [char; 4]| gaps.clone().find(|&at| ends_with(&phonemes[..at], marks));
    after(SENTENCE_ENDS)
        .or_else(|| after(CLAUSE_ENDS))
        .or_else(|| gaps.clone().next())
        .unwrap_or(offsets[LONGEST - SHORTEST])
}

fn ends_with(phonemes: &str, marks: [char; 4]) -> bool {
    phonemes.trim_end_matches(CLOSERS).ends_with(marks)
}

/// The samples of a spoken passage, starting promptly and ending in a pause that fits its last
/// mark. A model's own silence varies with the voice, and would delay the first word. The first
/// phoneme starts within `opening` samples.
pub fn pace(passage: &str, said: &[f32], opening: usize, speed: f32) -> Vec<f32> {
    let samples = |seconds: f32| (seconds / speed * SAMPLE_RATE as f32) as usize;
    let audible = |sample: &f32| sample.abs() > AUDIBLE;
    // A soft first sound may be under the threshold, so never cut past the first phoneme's start.
    let opening = &said[..opening.min(said.len())];
    let onset = opening.iter().position(audible).unwrap_or(opening.len());
    let speech = &said[onset.saturating_sub(samples(LEAD_IN))..];
    let end = speech.iter().rposition(audible).unwrap_or(speech.len());
    let pause = if ends_with(passage, SENTENCE_ENDS) {
        SENTENCE_PAUSE
    } else {
        CLAUSE_PAUSE
    };
    let (length, fade) = (
        speech.len().min(end + samples(pause)),
        FADE * SAMPLE_RATE as f32,
    );
    let faded = |(at, sample): (usize, &f32)| {
        sample.clamp(-1.0, 1.0) * (at.min(length - 1 - at) as f32 / fade).min(1.0)
    };
    let sound = speech[..length].iter().enumerate().map(faded);
    sound
        .chain(std::iter::repeat(0.0))
        .take(end + samples(pause))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_prefer_sentences_then_clauses_then_words() {
        let words = |count: usize| vec!["wˈɜɹd"; count].join(" ");
        for (marks, first) in [
            ([".”", ","], 10),
            ([",", "!"], 20),
            ([";", ""], 10),
            (["", ""], 40),
        ] {
            let text = format!(
                "{}{} {}{} {}",
                words(10),
                marks[0],
                words(10),
                marks[1],
                words(30)
            );
            let lengths: Vec<usize> = split(&text).map(|p| p.split(' ').count()).collect();
            assert_eq!(lengths, [first, 50 - first], "{marks:?}");
        }
    }

    #[test]
    fn passages_hold_every_sound_and_fit_the_model() {
        for text in ["ə".repeat(2000), "hˈI. ".repeat(500), "ɡˈO—".repeat(281)] {
            let passages: Vec<&str> = split(&text).collect();
            assert_eq!(passages.concat().replace(' ', ""), text.replace(' ', ""));
            assert!(
                passages
                    .iter()
                    .all(|p| (SHORTEST - 2..=LONGEST).contains(&p.chars().count()))
            );
        }
        assert_eq!(split("… “!” —").count(), 0);
    }
}
