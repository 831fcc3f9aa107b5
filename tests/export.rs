//! Keepsakes, read back by other programs' parsers.

mod common;

use std::io::{Cursor, Read};
use std::process::Command;

use common::tiny_planner::Family;
use common::{Table, assert_holds, messages, tale};
use image::{ImageFormat, Rgb, RgbImage};
use serde_json::Value;
use talewright::campaign::{MediaKind, Saves};
use talewright::media::{Recording, decode_png};
use talewright::story::{Calls, StepId, Story};

/// Markup of every format.
const NARRATION: &str =
    "1. <script>alert(1)</script> & *stars* [a](b) {\\an8} $(id) ]]> {{ x }}. Zoë waits\u{ffff}.";
const TITLE: &str = "<b>-i & #1; a=b\\";

fn png(picture: &RgbImage) -> Vec<u8> {
    let mut png = Cursor::new(Vec::new());
    picture.write_to(&mut png, ImageFormat::Png).unwrap();
    png.into_inner()
}

/// Each turn has two seconds of speech over rain, and a picture that runs from black at the left to red.
fn campaign(turns: usize) -> Table {
    let table = Table::bare().set(&["picture.model=off"]);
    let mut campaign = Saves(table.path("saves"))
        .create(&TITLE.parse().unwrap(), "I am <i>here</i>.", Vec::new(), 1)
        .unwrap();
    let calls = Calls {
        action: "a \"woman\" onerror=x".into(),
        sound: "bed: rain".into(),
        ..tale::calls(NARRATION, tale::NIM, "none")
    };
    let story = (0..turns).fold(campaign.story().unwrap(), |story: Story, _| {
        tale::tell(&story, calls.clone())
    });
    let speech = Recording(
        (0..48_000)
            .map(|at| 0.3 * (at as f32 * 0.1).sin())
            .collect(),
    )
    .to_flac()
    .unwrap();
    let media = [
        (
            MediaKind::Picture,
            png(&RgbImage::from_fn(512, 256, |x, _| {
                Rgb([(x / 2) as u8, 0, 0])
            })),
        ),
        (MediaKind::Sentences, b"[12000, 12000, 24000]".to_vec()),
        (MediaKind::Speech, speech),
    ];
    let media: Vec<_> = story
        .turns()
        .flat_map(|turn| media.clone().map(|(kind, data)| (turn.id, kind, data)))
        .collect();
    campaign.commit_with(&story, None, &media).unwrap();
    table
}

fn export(table: &Table, file: &str) -> Vec<u8> {
    table.text(
        &["export", TITLE, "-o", table.path(file).to_str().unwrap()],
        "",
    );
    std::fs::read(table.path(file)).unwrap()
}

fn run(program: &str, table: &Table, file: &str, arguments: &str) -> Vec<u8> {
    let output = Command::new(program)
        .args(["-v", "error", "-i"])
        .arg(table.path(file))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    output.stdout
}

fn probe(table: &Table, file: &str) -> Value {
    serde_json::from_slice(&run(
        "ffprobe",
        table,
        file,
        "-show_format -show_streams -show_chapters -of json",
    ))
    .unwrap()
}

#[test]
fn the_storybook_holds_its_media_and_none_of_the_storys_markup() {
    let html = String::from_utf8(export(&campaign(3), "My Tale.HTML")).unwrap();
    let count = |text: &str| html.matches(text).count();
    assert_eq!(
        [
            "<script",
            "<b>",
            "<i>",
            "src=\"data:image/jpeg",
            "src=\"data:audio/flac",
            "src=",
            "data-at=\"1.00\""
        ]
        .map(count),
        [1, 0, 0, 3, 3, 6, 3]
    );
    assert_holds(
        &html,
        &[
            "&lt;script&gt;alert(1)",
            "Nim Okoro",
            "alt=\"a &quot;woman&quot; onerror=x\"",
            "{{ x }}",
        ],
    );
}

#[test]
fn past_50_turns_the_storybook_has_a_file_for_each_chapter() {
    let table = campaign(51);
    let contents = String::from_utf8(export(&table, "a #b.html")).unwrap();
    assert!(contents.contains("href=\"a%20%23b-006.html\"") && !contents.contains("<audio"));
    let turns = |chapter| {
        std::fs::read_to_string(table.path(&format!("a #b-00{chapter}.html")))
            .unwrap()
            .matches("<audio")
            .count()
    };
    assert_eq!([1, 2, 3, 4, 5, 6].map(turns), [10, 10, 10, 10, 10, 1]);
}

#[test]
fn the_ebook_is_well_formed_and_lists_all_that_it_holds() {
    let bytes = export(&campaign(11), "tale.epub");
    assert_eq!(&bytes[30..58], b"mimetypeapplication/epub+zip");
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let entries = zip.len();
    let mut read = |name: &str| {
        let mut bytes = Vec::new();
        zip.by_name(&format!("book/{name}"))
            .unwrap()
            .read_to_end(&mut bytes)
            .unwrap();
        String::from_utf8_lossy(&bytes).replace("<!DOCTYPE html>", "")
    };
    let package = read("package.opf");
    let package = roxmltree::Document::parse(&package).unwrap();
    let items: Vec<_> = package
        .descendants()
        .filter_map(|node| node.attribute("href"))
        .map(|name| (name, read(name)))
        .collect();
    assert_eq!((items.len(), entries), (14, 17));
    let words = |text: &str| {
        roxmltree::Document::parse(text)
            .unwrap()
            .descendants()
            .filter_map(|node| node.text())
            .collect::<String>()
    };
    let text: String = items
        .iter()
        .filter(|(name, _)| name.ends_with("xhtml"))
        .map(|(_, text)| words(text))
        .collect();
    assert_holds(&text, &[&NARRATION.replace('\u{ffff}', ""), TITLE]);
}

#[test]
fn markdown_reads_back_as_the_same_words() {
    use pulldown_cmark::{Event, Options, Parser, Tag};
    let table = campaign(2);
    let (markdown, mut text, mut pictures) = (
        String::from_utf8(export(&table, "a (b).md")).unwrap(),
        String::new(),
        Vec::new(),
    );
    for event in Parser::new_ext(
        &markdown,
        Options::all() - Options::ENABLE_SMART_PUNCTUATION,
    ) {
        match event {
            Event::Text(words) => text += &words,
            Event::Start(Tag::Image { dest_url, .. }) => pictures.push(
                percent_encoding::percent_decode_str(&dest_url)
                    .decode_utf8()
                    .unwrap()
                    .into_owned(),
            ),
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Link { .. } | Tag::Emphasis) => panic!("{event:?}"),
            _ => {}
        }
    }
    assert_holds(&text, &[&NARRATION.replace('\u{ffff}', ""), TITLE]);
    assert!(pictures.len() == 2 && pictures.iter().all(|file| table.path(file).is_file()));
}

#[test]
fn the_audiobook_has_speech_over_the_soundscape_and_chapters() {
    let table = campaign(11);
    let samples: Vec<i16> = hound::WavReader::new(Cursor::new(export(&table, "tale.wav")))
        .unwrap()
        .samples()
        .map(Result::unwrap)
        .collect();
    let peak = |from: f32, to: f32| {
        samples[(from * 96e3) as usize..(to * 96e3) as usize]
            .iter()
            .map(|sample| sample.abs())
            .max()
            .unwrap()
    };
    // The second turn begins at 4.2 s, and is spoken from 5.7 s to 7.7 s.
    assert!(
        (50..6000).contains(&peak(4.2, 5.65))
            && peak(5.7, 5.75) > 9000
            && peak(7.6, 7.7) > 9000
            && peak(7.75, 8.4) < 6000
    );
    assert!(samples.last().unwrap().abs() < 2);
    export(&table, "tale.m4b");
    let found = probe(&table, "tale.m4b");
    assert_eq!(
        [
            &found["format"]["tags"]["title"],
            &found["chapters"][1]["start_time"]
        ],
        [&TITLE.replace('\\', "∖"), "42.000000"]
    );
}

#[test]
fn the_film_has_three_shots_a_turn_and_subtitles_that_are_only_text() {
    let table = campaign(2);
    export(&table, "-y %d.mp4");
    let found = probe(&table, "-y %d.mp4");
    assert_eq!(
        [0, 1, 2].map(|index| &found["streams"][index]["codec_name"]),
        ["h264", "aac", "mov_text"]
    );
    let seconds = |index: usize| {
        common::string(&found["streams"][index]["duration"])
            .parse::<f32>()
            .unwrap()
    };
    assert!((seconds(0) - 10.7).abs() < 0.1 && (seconds(1) - 10.7).abs() < 0.1);
    let subtitles = String::from_utf8(run("ffmpeg", &table, "-y %d.mp4", "-f srt -")).unwrap();
    assert_holds(
        &subtitles,
        &[
            "‹script›alert(1)",
            "(∖an8)",
            "00:00:02,500 --> 00:00:03,500\nZoë waits.",
        ],
    );
    // The nearer the shot, the less of the picture's range of red is in it.
    let frames = run(
        "ffmpeg",
        &table,
        "-y %d.mp4",
        "-vf scale=16:1 -f rawvideo -pix_fmt rgb24 -",
    );
    let range = |frame: usize| frames[48 * frame + 45] - frames[48 * frame];
    assert!(range(15) > range(50) + 30 && range(50) > range(85) + 30 && range(85) > 100);
}

#[test]
fn a_bad_export_is_refused_and_leaves_all_as_it_was() {
    let table = campaign(51);
    let path = |file: &str| table.path(file).display().to_string();
    table.write("mine.html", "mine");
    table.write("next-002.html", "mine");
    for (file, cause) in [
        ("mine.html", "already exists"),
        ("next.html", "next-002.html already exists"),
        ("tale.pdf", "must end in"),
        ("no/tale.md", "folder doesn't exist"),
    ] {
        assert_holds(
            &table.failure(&["export", TITLE, "-o", &path(file)]),
            &[cause],
        );
    }
    let output = table
        .command(&["export", TITLE, "-o", &path("tale.mp4")])
        .env("PATH", "")
        .output()
        .unwrap();
    assert_holds(&String::from_utf8_lossy(&output.stderr), &["needs ffmpeg"]);
    assert_eq!(std::fs::read_dir(table.home.path()).unwrap().count(), 3);
    table.text(&["export", TITLE, "-o", &path("mine.html"), "--force"], "");
    assert_holds(
        &std::fs::read_to_string(path("mine.html")).unwrap(),
        &["Chapters"],
    );
}

#[test]
fn a_picture_can_be_the_players_own_until_they_undo_it() {
    let table = Table::with(Family::Qwen3);
    RgbImage::from_pixel(3000, 1500, Rgb([0, 0, 200]))
        .save_with_format(table.path("my photo.JPG"), ImageFormat::Jpeg)
        .unwrap();
    table.write("notes.png", "no picture");
    let folder = table.home.path().display();
    let events = table.begin(
        "sea",
        &format!("/picture {folder}/notes.png\n/picture '{folder}/my photo.JPG'\n"),
    );
    assert_holds(&messages(&events, "error"), &["notes.png as a PNG or JPEG"]);
    let picture = || {
        let campaign = Saves(table.path("saves"))
            .read(&"sea".parse().unwrap())
            .unwrap();
        campaign
            .picture(&campaign.story().unwrap().scene(StepId::FIRST))
            .unwrap()
            .map(|png| decode_png(&png).unwrap().into_rgb8())
    };
    assert!(
        picture()
            .is_some_and(|picture| picture.dimensions() == (1280, 640) && picture[(9, 9)][2] > 190)
    );
    table.events(&["play", "sea"], "/undo\n");
    assert!(picture().is_none());
}
