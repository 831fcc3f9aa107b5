//! The storybook: pages that hold their pictures and speech, and fetch nothing.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use minijinja::Environment;
use minijinja::value::Serde;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Watch;
use super::book::{Book, Page, templates};
use crate::campaign::MediaKind;

/// A longer story gets a file for each chapter. A turn's speech takes about 1 MB.
const MOST_TURNS_IN_ONE_FILE: usize = 50;
const SCRIPT: &str = include_str!("templates/storybook.js");
const TEMPLATES: [(&str, &str); 4] = [
    ("top", include_str!("templates/top.html")),
    ("turn", include_str!("templates/turn.html")),
    ("bottom", include_str!("templates/bottom.html")),
    ("style", include_str!("templates/storybook.css")),
];

pub fn write(book: &Book, file: &Path, stem: &str, watch: &mut Watch) -> Result<()> {
    let templates = templates(&TEMPLATES)?;
    if book.pages.len() <= MOST_TURNS_IN_ONE_FILE {
        return write_file(
            book,
            &book.pages,
            json!({"is_first": true, "is_last": true, "has_cast": true}),
            file,
            &templates,
            watch,
        );
    }
    let link = |name: &str| {
        utf8_percent_encode(name, NON_ALPHANUMERIC)
            .to_string()
            .replace("%2E", ".")
            .replace("%2D", "-")
    };
    let (name, count) = (
        |number: usize| format!("{stem}-{number:03}.html"),
        book.chapters().count(),
    );
    let contents = link(&file.file_name().unwrap_or_default().to_string_lossy());
    for (number, pages) in book.chapters() {
        let [previous, next] = [number - 1, number + 1]
            .map(|other| (1..=count).contains(&other).then(|| link(&name(other))));
        let place = json!({"chapter": number, "contents": contents, "previous": previous, "next": next, "is_last": number == count});
        write_file(
            book,
            pages,
            place,
            &file.with_file_name(name(number)),
            &templates,
            watch,
        )?;
    }
    let chapters: Vec<_> = book.chapters().map(|(number, pages)| json!({"link": link(&name(number)), "opening": pages[0].sentences.first()})).collect();
    write_file(
        book,
        &[],
        json!({"is_first": true, "chapters": chapters, "has_cast": true}),
        file,
        &templates,
        watch,
    )
}

/// `place` is where the file stands among the others.
fn write_file(
    book: &Book,
    pages: &[Page],
    place: Value,
    file: &Path,
    templates: &Environment,
    watch: &mut Watch,
) -> Result<()> {
    let mut out = BufWriter::new(File::create(file)?);
    let mut render = |name, variables: Value| {
        anyhow::Ok(
            out.write_all(
                templates
                    .get_template(name)?
                    .render(Serde(variables))?
                    .as_bytes(),
            )?,
        )
    };
    render(
        "top",
        json!({"front": book.front, "place": place, "script": SCRIPT, "script_hash": BASE64_STANDARD.encode(Sha256::digest(SCRIPT))}),
    )?;
    for page in pages {
        watch(page.number);
        let speech = book
            .campaign
            .lock()
            .media(page.turn.id, MediaKind::Speech)?;
        let [picture, speech] = [book.jpeg(page)?, speech]
            .map(|bytes| bytes.map(|bytes| BASE64_STANDARD.encode(bytes)));
        let mut elapsed = 0.0;
        let starts: Vec<_> = book
            .spoken(page)?
            .iter()
            .map(|length| {
                format!("{:.2}", {
                    let start = elapsed;
                    elapsed += length.as_secs_f64();
                    start
                })
            })
            .collect();
        render(
            "turn",
            json!({"page": page, "picture": picture, "speech": speech, "starts": starts}),
        )?;
    }
    render("bottom", json!({"front": book.front, "place": place}))?;
    Ok(out.flush()?)
}
