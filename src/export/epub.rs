//! The e-book: EPUB 3, with a document for each chapter.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use minijinja::value::Serde;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::Watch;
use super::book::{Book, templates};

const TEMPLATES: [(&str, &str); 2] = [
    ("package", include_str!("templates/package.opf")),
    ("page", include_str!("templates/page.xhtml")),
];

pub fn write(book: &Book, file: &Path, watch: &mut Watch) -> Result<()> {
    let (templates, mut zip) = (
        templates(&TEMPLATES)?,
        ZipWriter::new(BufWriter::new(File::create(file)?)),
    );
    let render = |name, variables: Value| templates.get_template(name)?.render(Serde(variables));
    // The first entry can't be compressed, and the pictures, which are most of the rest, already are.
    let mut add = |name: &str, bytes: &[u8]| {
        zip.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )?;
        anyhow::Ok(zip.write_all(bytes)?)
    };
    add("mimetype", b"application/epub+zip")?;
    add(
        "META-INF/container.xml",
        include_bytes!("templates/container.xml"),
    )?;
    let (front, mut pictures) = (&book.front, Vec::new());
    let chapters: Vec<_> = book.chapters().map(|(number, _)| number).collect();
    for (number, pages) in book.chapters() {
        let earlier = pictures.len();
        for page in pages {
            watch(page.number);
            if let Some(jpeg) = book.jpeg(page)? {
                add(&format!("book/{}.jpg", page.number), &jpeg)?;
                pictures.push(page.number);
            }
        }
        let ends = json!({"title": front.title, "has_ended": front.has_ended});
        let text = render(
            "page",
            json!({"front": ends, "chapter": number, "pages": pages, "pictures": pictures[earlier..], "is_last": number == chapters.len()}),
        )?;
        add(&format!("book/chapter-{number}.xhtml"), text.as_bytes())?;
    }
    add(
        "book/front.xhtml",
        render("page", json!({"front": front, "chapters": chapters}))?.as_bytes(),
    )?;
    let id = hex::encode(Sha256::digest(format!(
        "{} {}",
        book.story.seed, front.premise
    )));
    let modified = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    add("book/package.opf", render("package", json!({"front": front, "id": id, "modified": modified, "chapters": chapters, "pictures": pictures}))?.as_bytes())?;
    Ok(zip.finish()?.flush()?)
}
