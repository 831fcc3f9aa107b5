//! The story as an MP4: its sound, camera moves over each picture, and a track of subtitles.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use image::{Rgb, RgbImage};

use super::audiobook::{SOUND_IN, Slot, pipe_sound, reading_time, timetable, write_notes};
use super::book::Book;
use super::camera::Camera;
use super::{Watch, ffmpeg};
use crate::media::Mixdown;

const FRAMES_A_SECOND: f64 = 24.0;
const FADE_SECONDS: f64 = 0.5;
/// Characters in a line of a subtitle, which has at most two.
const SUBTITLE_COLUMNS: usize = 42;

const SOUND_OUT: &str = "-c:a aac -aac_coder fast -b:a 96k sound.m4a";
const FILM: [&str; 5] = [
    "-f rawvideo -pix_fmt yuv420p -color_range tv -colorspace bt709 -color_primaries bt709 -color_trc bt709 -s 1024x512 -r 24 -i pipe:0",
    "-i sound.m4a -f srt -i words.srt -f ffmetadata -i notes.txt -map 0 -map 1 -map 2 -map_metadata 3 -map_chapters 3",
    "-c:v libx264 -preset veryfast -crf 24 -c:a copy",
    "-c:s mov_text -metadata:s:s language=eng -disposition:s default",
    "-movflags +faststart out.mp4",
];

pub fn write(book: &Book, mixdown: Mixdown, scratch: &Path, watch: &mut Watch) -> Result<PathBuf> {
    let slots = timetable(book, |page| reading_time(&page.action))?;
    write_notes(book, &slots, scratch)?;
    std::fs::write(scratch.join("words.srt"), subtitles(book, &slots)?)?;
    ffmpeg::run(scratch, &[SOUND_IN, SOUND_OUT], |pipe| {
        pipe_sound(book, &slots, mixdown, pipe, &mut |_| {})
    })?;
    ffmpeg::run(scratch, &FILM, |pipe| {
        // A turn with no picture keeps the last one.
        let mut camera = Camera::on(&RgbImage::from_pixel(16, 8, Rgb([25, 23, 21])));
        for (page, slot) in book.pages.iter().zip(&slots) {
            watch(page.number);
            camera = book
                .picture(page)?
                .map_or(camera, |picture| Camera::on(&picture));
            let cuts = cuts(slot).map(|time| (time.as_secs_f64() * FRAMES_A_SECOND) as usize);
            for (shot, &[start, end]) in cuts.array_windows().enumerate() {
                for frame in start..end {
                    let light = (frame - cuts[0]).min(cuts[3] - 1 - frame) as f64
                        / (FADE_SECONDS * FRAMES_A_SECOND);
                    let progress = (frame - start) as f64 / (end - start) as f64;
                    pipe.write_all(&camera.frame(
                        shot,
                        progress,
                        page.number % 2 == 0,
                        light as f32,
                    )?)?;
                }
            }
        }
        Ok(())
    })?;
    Ok(scratch.join("out.mp4"))
}

/// The bounds of a turn's three shots: its thirds, each moved to the start of a sentence if one is near.
fn cuts(slot: &Slot) -> [Duration; 4] {
    let third = (slot.end - slot.start) / 3;
    let cut = |even: Duration| {
        let nearest = slot
            .sentences
            .iter()
            .copied()
            .min_by_key(|start| start.abs_diff(even));
        nearest
            .filter(|start| start.abs_diff(even) < third / 3)
            .unwrap_or(even)
    };
    [
        slot.start,
        cut(slot.start + third),
        cut(slot.end - third),
        slot.end,
    ]
}

/// As SubRip. A long sentence shares its time among its subtitles by their lengths.
fn subtitles(book: &Book, slots: &[Slot]) -> Result<String> {
    let stamp = |time: Duration| {
        format!(
            "{:02}:{:02}:{:02},{:03}",
            time.as_secs() / 3600,
            time.as_secs() / 60 % 60,
            time.as_secs() % 60,
            time.subsec_millis()
        )
    };
    let (mut file, mut number) = (String::new(), 0);
    for (page, slot) in book.pages.iter().zip(slots) {
        let bounds = [&[slot.start], &slot.sentences[..]].concat();
        let opening = if page.number == 1 {
            &book.front.title
        } else {
            &page.action
        };
        // A recording that was cut otherwise than the text has it all in its last stretch.
        let (timed, rest) = page
            .sentences
            .split_at(page.sentences.len().min(bounds.len().saturating_sub(3)));
        for (text, span) in [opening]
            .into_iter()
            .chain(timed)
            .chain([&rest.join(" ")])
            .zip(bounds.windows(2))
        {
            // Readers of SubRip obey tags, braces and backslashes.
            let text = text
                .replace('<', "‹")
                .replace('>', "›")
                .replace('{', "(")
                .replace('}', ")")
                .replace('\\', "∖");
            let lines = textwrap::wrap(&text, SUBTITLE_COLUMNS);
            let (total, mut start) = (lines.iter().map(|line| line.len()).sum::<usize>(), span[0]);
            for pair in lines.chunks(2).filter(|_| total > 0) {
                let end =
                    start + (span[1] - span[0]).mul_f64(pair.concat().len() as f64 / total as f64);
                number += 1;
                writeln!(
                    file,
                    "{number}\n{} --> {}\n{}\n",
                    stamp(start),
                    stamp(end),
                    pair.join("\n")
                )?;
                start = end;
            }
        }
    }
    Ok(file)
}
