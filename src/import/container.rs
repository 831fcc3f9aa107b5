//! Getting the JSON out of a file: as it is, from a PNG's text chunk, or from a CHARX archive.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde_json::Value;

use crate::config::decode_text;

/// An archive may be mostly pictures.
const LARGEST_FILE_MIB: usize = 200;
const LARGEST_JSON_MIB: usize = 32;
/// A parsed value takes 72 bytes, however short its text. 50,000 entries of world info have 2 million.
const MOST_VALUES: usize = 3_000_000;
/// The newer wins.
const KEYWORDS: [&str; 2] = ["ccv3", "chara"];

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub fn read(file: &Path) -> Result<Vec<u8>> {
    // A pipe or a device might never end.
    ensure!(file.metadata()?.is_file(), "it is not a file");
    within(std::fs::File::open(file)?, LARGEST_FILE_MIB)
}

pub fn json(bytes: &[u8]) -> Result<Value> {
    let unpacked = if bytes.starts_with(b"\x89PNG") {
        Some(from_png(bytes)?)
    } else if memchr::memmem::find(bytes, b"PK\x03\x04").is_some() {
        Some(from_archive(bytes)?)
    } else {
        ensure!(
            image::guess_format(bytes).is_err(),
            "this picture holds no card; get the card as PNG, JSON or CHARX"
        );
        None
    };
    let text = decode_text(&within(
        unpacked.as_deref().unwrap_or(bytes),
        LARGEST_JSON_MIB,
    )?)?;
    let values = text.bytes().filter(|byte| b",[{".contains(byte)).count();
    ensure!(
        values <= MOST_VALUES,
        "it is over the limit of {MOST_VALUES} values"
    );
    serde_json::from_str(&text).context("it is not valid JSON")
}

fn within(source: impl Read, mebibytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source
        .take((mebibytes << 20) as u64 + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= mebibytes << 20,
        "it is over the limit of {mebibytes} MiB"
    );
    Ok(bytes)
}

fn from_png(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut decoder = png::Decoder::new_with_limits(
        Cursor::new(bytes),
        png::Limits {
            bytes: LARGEST_FILE_MIB << 20,
        },
    );
    decoder.set_ignore_iccp_chunk(true);
    // The card often follows the pixels, which are passed over and never unpacked.
    let mut reader = decoder.read_info().context("the PNG is damaged")?;
    reader.finish().context("the PNG is damaged")?;
    let (info, limit) = (reader.info(), LARGEST_JSON_MIB << 20);
    let text = |keyword: &str| {
        let plain = info
            .uncompressed_latin1_text
            .iter()
            .find(|chunk| chunk.keyword.eq_ignore_ascii_case(keyword));
        let packed = info
            .compressed_latin1_text
            .iter()
            .find(|chunk| chunk.keyword.eq_ignore_ascii_case(keyword));
        let unicode = info
            .utf8_text
            .iter()
            .find(|chunk| chunk.keyword.eq_ignore_ascii_case(keyword));
        plain
            .map(|chunk| Ok(chunk.text.clone()))
            .or_else(|| {
                packed.cloned().map(|mut chunk| {
                    chunk
                        .decompress_text_with_limit(limit)
                        .and_then(|()| chunk.get_text())
                })
            })
            .or_else(|| {
                unicode.cloned().map(|mut chunk| {
                    chunk
                        .decompress_text_with_limit(limit)
                        .and_then(|()| chunk.get_text())
                })
            })
    };
    let text = KEYWORDS
        .into_iter()
        .find_map(text)
        .context("this picture holds no card; chat sites and editors often strip it")?;
    let mut text = text.with_context(|| {
        format!("its card is damaged, or over the limit of {LARGEST_JSON_MIB} MiB")
    })?;
    text.retain(|c| !c.is_whitespace());
    BASE64.decode(text).context("its card is not base64")
}

/// Its other files are never read.
fn from_archive(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).context("the archive is damaged")?;
    within(
        archive
            .by_name("card.json")
            .context("the archive has no card.json")?,
        LARGEST_JSON_MIB,
    )
}
