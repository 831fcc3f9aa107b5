//! The story as Markdown, with its pictures in a folder beside it.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Watch;
use super::book::Book;

pub fn write(book: &Book, file: &Path, stem: &str, watch: &mut Watch) -> Result<()> {
    let (mut out, front) = (BufWriter::new(File::create(file)?), &book.front);
    let (folder, link) = (
        file.with_file_name(format!("{stem}-pictures")),
        utf8_percent_encode(stem, NON_ALPHANUMERIC),
    );
    writeln!(
        out,
        "# {}\n\n> {}",
        text(&front.title),
        text(&front.premise)
    )?;
    for (number, pages) in book.chapters() {
        writeln!(out, "\n## Chapter {number}")?;
        for page in pages {
            watch(page.number);
            if page.is_epilogue {
                writeln!(out, "\n### Epilogue")?;
            }
            if !page.action.is_empty() {
                writeln!(out, "\n> {}", text(&page.action))?;
            }
            if let Some(jpeg) = book.jpeg(page)? {
                fs::create_dir_all(&folder)?;
                fs::write(folder.join(format!("{}.jpg", page.number)), jpeg)?;
                writeln!(
                    out,
                    "\n![{}]({link}-pictures/{}.jpg)",
                    text(&page.caption),
                    page.number
                )?;
            }
            writeln!(out, "\n{}", text(&page.sentences.join(" ")))?;
        }
    }
    writeln!(
        out,
        "{}\n## The cast\n",
        if front.has_ended { "\n*The End*\n" } else { "" }
    )?;
    for member in &front.cast {
        writeln!(
            out,
            "- **{}**{}: {}",
            text(&member.name),
            if member.is_hero { " (you)" } else { "" },
            text(&member.look)
        )?;
    }
    Ok(out.flush()?)
}

/// One line, which means nothing but its words. Marks that only open a block are escaped only in the first word.
pub fn text(line: &str) -> String {
    let opening = line.find(|c: char| !c.is_ascii_digit()).unwrap_or_default();
    let escape = |(at, c): (usize, char)| match c {
        // Many readers take no backslash before these.
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '&' => "&amp;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '#' | '|' | '~' | '$' => format!("\\{c}"),
        '-' | '+' | '=' if at == 0 => format!("\\{c}"),
        '.' | ')' if at == opening => format!("\\{c}"),
        _ => c.to_string(),
    };
    line.char_indices().map(escape).collect()
}
