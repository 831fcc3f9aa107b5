//! The story's sound, and the timetable that the film shares.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::book::{Book, Page};
use super::{Watch, ffmpeg};
use crate::engine::saved_speech;
use crate::media::{Clip, Mixdown};
use crate::story::{CHAPTER_TURNS, Record};

/// Before and after each narration. The first gives a place's sound time to arrive.
const LEAD_IN: Duration = Duration::from_millis(1500);
const TAIL: Duration = Duration::from_millis(700);
/// After the last, for the sound to fade.
const FADE_OUT: Duration = Duration::from_secs(3);
const READING_A_WORD: Duration = Duration::from_millis(300);
/// Its sizes are 32 bits.
const LONGEST_WAV: Duration = Duration::from_secs(6 * 3600);

pub const SOUND_IN: &str = "-f s16le -ar 48000 -ac 2 -i pipe:0";
const NOTES_IN: &str = "-f ffmetadata -i notes.txt -map 0 -map_metadata 1 -map_chapters 1";
/// Each extension's encoder and file.
const ENCODERS: [(&str, &str, &str); 6] = [
    (
        "m4b",
        "-c:a aac -aac_coder fast -b:a 80k -movflags +faststart",
        "out.m4b",
    ),
    (
        "m4a",
        "-c:a aac -aac_coder fast -b:a 80k -movflags +faststart",
        "out.m4a",
    ),
    ("mp3", "-c:a libmp3lame -b:a 96k", "out.mp3"),
    ("ogg", "-c:a libvorbis -q:a 2", "out.ogg"),
    ("opus", "-c:a libopus -b:a 48k", "out.opus"),
    ("flac", "-c:a flac", "out.flac"),
];

/// A turn's place in time.
pub struct Slot {
    pub start: Duration,
    /// When each sentence begins, and then when the last one ends.
    pub sentences: Vec<Duration>,
    pub end: Duration,
}

pub fn write(
    book: &Book,
    mixdown: Mixdown,
    scratch: &Path,
    extension: &str,
    watch: &mut Watch,
) -> Result<PathBuf> {
    let has_speech = |page| book.spoken(page).is_ok_and(|spoken| !spoken.is_empty());
    ensure!(
        book.pages.iter().any(has_speech),
        "no turn has any speech, and there is no voice to make it; `talewright doctor` says why"
    );
    let slots = timetable(book, |_| Duration::ZERO)?;
    if let Some((_, encoder, name)) = ENCODERS.iter().find(|(known, ..)| *known == extension) {
        write_notes(book, &slots, scratch)?;
        ffmpeg::run(scratch, &[SOUND_IN, NOTES_IN, encoder, name], |pipe| {
            pipe_sound(book, &slots, mixdown, pipe, watch)
        })?;
        return Ok(scratch.join(name));
    }
    ensure!(
        slots.last().is_none_or(|last| last.end <= LONGEST_WAV),
        "a WAV file holds only six hours; write .m4b, .mp3 or .flac"
    );
    let (file, format) = (
        scratch.join("out.wav"),
        hound::WavSpec {
            channels: 2,
            sample_rate: Clip::RATE,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        },
    );
    let mut wav = hound::WavWriter::create(&file, format)?;
    mix(book, &slots, mixdown, watch, |samples| {
        let mut block = wav.get_i16_writer(samples.len() as u32);
        samples
            .iter()
            .for_each(|sample| block.write_sample(*sample));
        Ok(block.flush()?)
    })?;
    wav.finalize()?;
    Ok(file)
}

/// A turn may need a longer `lead_in` than the usual.
pub fn timetable(book: &Book, lead_in: impl Fn(&Page) -> Duration) -> Result<Vec<Slot>> {
    let mut now = Duration::ZERO;
    let slot = |page: &Page| {
        let mut lengths = book.spoken(page)?;
        if lengths.is_empty() {
            lengths.extend(page.sentences.iter().map(|sentence| reading_time(sentence)));
        }
        let start = now;
        let sentences = [LEAD_IN.max(lead_in(page))]
            .into_iter()
            .chain(lengths)
            .map(|length| {
                now += length;
                now
            })
            .collect();
        now += if page.number == book.pages.len() {
            FADE_OUT
        } else {
            TAIL
        };
        Ok(Slot {
            start,
            sentences,
            end: now,
        })
    };
    book.pages.iter().map(slot).collect()
}

pub fn reading_time(text: &str) -> Duration {
    READING_A_WORD * text.split(' ').count() as u32
}

/// The title and the chapters, in ffmpeg's metadata form, as `notes.txt`.
pub fn write_notes(book: &Book, slots: &[Slot], scratch: &Path) -> Result<()> {
    // A backslash escapes the others, but not itself at the end of a line.
    let title: String = book
        .front
        .title
        .replace('\\', "∖")
        .chars()
        .flat_map(|c| "=;#".contains(c).then_some('\\').into_iter().chain([c]))
        .collect();
    let mut notes = format!(";FFMETADATA1\ntitle={title}\n");
    for (number, chapter) in (1..).zip(slots.chunks(CHAPTER_TURNS)) {
        let (start, end) = (
            chapter[0].start.as_millis(),
            chapter[chapter.len() - 1].end.as_millis(),
        );
        writeln!(
            notes,
            "[CHAPTER]\nTIMEBASE=1/1000\nSTART={start}\nEND={end}\ntitle=Chapter {number}"
        )?;
    }
    Ok(std::fs::write(scratch.join("notes.txt"), notes)?)
}

/// In the form of [`SOUND_IN`].
pub fn pipe_sound(
    book: &Book,
    slots: &[Slot],
    mixdown: Mixdown,
    pipe: &mut dyn std::io::Write,
    watch: &mut Watch,
) -> Result<()> {
    mix(book, slots, mixdown, watch, |samples| {
        Ok(pipe.write_all(
            samples
                .iter()
                .map(|sample| sample.to_le_bytes())
                .collect::<Vec<_>>()
                .as_flattened(),
        )?)
    })
}

/// Hands over left and right samples in turn, a stretch at a time.
fn mix(
    book: &Book,
    slots: &[Slot],
    mut mixdown: Mixdown,
    watch: &mut Watch,
    mut take: impl FnMut(&[i16]) -> Result<()>,
) -> Result<()> {
    let frame = |time: Duration| (time.as_secs_f64() * f64::from(Clip::RATE)) as usize;
    let (last, mut record, mut steps) = (
        frame(slots.last().context("there is no turn")?.end),
        Record::default(),
        book.story.steps().iter().peekable(),
    );
    let mut play = |mixdown: &mut Mixdown, from: Duration, to: Duration| {
        let faded = (frame(from)..)
            .zip(mixdown.play(frame(to) - frame(from)))
            .flat_map(|(at, sides)| {
                let gain =
                    ((last - at) as f32 / frame(FADE_OUT) as f32).min(1.0) * f32::from(i16::MAX);
                sides.map(|sample| (sample * gain) as i16)
            });
        take(&faded.collect::<Vec<_>>())
    };
    for (page, slot) in book.pages.iter().zip(slots) {
        watch(page.number);
        // With the edits that follow it, which may have mended its sounds.
        while let Some(step) =
            steps.next_if(|step| step.id() <= page.turn.id || step.turn().is_none())
        {
            record.apply(step.changes());
        }
        mixdown.follow(&record);
        play(&mut mixdown, slot.start, slot.sentences[0])?;
        let speech = saved_speech(book.campaign, page.turn.id)
            .with_context(|| format!("in turn {}", page.number))?;
        mixdown.narrate(page.turn, &speech.unwrap_or_default())?;
        play(&mut mixdown, slot.sentences[0], slot.end)?;
    }
    Ok(())
}
