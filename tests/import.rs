//! Cards, lore and presets, as they really come and as they shouldn't.

mod common;

use std::io::{Cursor, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use common::tiny_planner::Family;
use common::{Table, assert_fails, assert_holds, messages, of_kind, string, tale};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use talewright::import::{Import, parse};
use talewright::memory::Triggers;
use talewright::story::{Action, Edit, Manner, Record, Step, StepId, prose};

fn card() -> Value {
    json!({"spec": "chara_card_v3", "name": "Stale", "data": {
        "name": "<b>Zoë</b> Marsh (v2)", "nickname": "Eel", "personality": null, "first_mes": "*nods*",
        "description": "{{Char}} is 17 years old, with short red hair.\r\n<BOT> owes <user> {{roll:1d1+2}} coins.{{// SECRET}}",
        "scenario": "{{user}} waits at the {{random:weir,weir}}.", "system_prompt": "SECRET", "creator_notes": "SECRET", "tags": ["SECRET"],
        "character_book": {"entries": [
            {"keys": ["weir"], "content": "@@depth 4\nThe weir is mined.", "use_regex": true, "insertion_order": "5"},
            {"keys": ["mill"], "content": "SECRET", "enabled": false},
        ]},
    }})
}

fn read(bytes: impl AsRef<[u8]>) -> anyhow::Result<Import> {
    parse(bytes.as_ref(), &Record::default())
}

/// With its text after the pixels.
fn png(
    write: impl FnOnce(&mut png::Writer<&mut Vec<u8>>) -> Result<(), png::EncodingError>,
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = png::Encoder::new(&mut bytes, 1, 1).write_header().unwrap();
    writer
        .write_image_data(&[0])
        .and_then(|()| write(&mut writer))
        .unwrap();
    writer.finish().unwrap();
    bytes
}

fn archive(name: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(
        name,
        zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Deflated),
    )
    .unwrap();
    zip.write_all(content).unwrap();
    zip.finish().unwrap().into_inner()
}

fn forms(json: &Value) -> Vec<Vec<u8>> {
    use png::text_metadata::{ITXtChunk, TEXtChunk, ZTXtChunk};
    let (text, encoded) = (
        format!("{json:#}"),
        BASE64_STANDARD.encode(json.to_string()),
    );
    let older = TEXtChunk::new(
        "chara",
        BASE64_STANDARD.encode(r#"{"name": "Older", "description": "x"}"#),
    );
    vec![
        text.clone().into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        png(|png| {
            png.write_text_chunk(&older)
                .and_then(|()| png.write_text_chunk(&TEXtChunk::new("CCv3", &encoded)))
        }),
        png(|png| png.write_text_chunk(&ZTXtChunk::new("Chara", encoded.trim_end_matches('=')))),
        png(|png| png.write_text_chunk(&ITXtChunk::new("chara", &encoded))),
        archive("card.json", text.as_bytes()),
        [
            b"\xFF\xD8\xFF\xE0 a JPEG \xFF\xD9",
            &archive("card.json", text.as_bytes())[..],
        ]
        .concat(),
    ]
}

#[test]
fn a_card_is_the_same_in_every_form() {
    let import = read(card().to_string()).unwrap();
    for (index, form) in forms(&card()).into_iter().enumerate() {
        assert_eq!(read(form).unwrap(), import, "form {index}");
    }
    assert_eq!(read(card()["data"].to_string()).unwrap(), import);
    let texts: Vec<_> = import
        .book
        .entries
        .iter()
        .map(|lore| lore.text.as_str())
        .collect();
    assert_eq!(
        texts,
        [
            "Eel is 17 years old, with short red hair.\nEel owes the player 3 coins.",
            "the player waits at the weir.",
            "The weir is mined."
        ]
    );
    assert_eq!(
        import.premise.as_deref(),
        Some("I am the player. I meet Zoë Marsh. the player waits at the weir.")
    );
    assert_holds(
        &import.report.to_string(),
        &[
            "Used: the character Zoë Marsh; 3 entries",
            "a disabled entry",
            "system_prompt",
        ],
    );
    assert!(!format!("{import:?}").contains("SECRET"));
}

#[test]
fn lore_comes_up_by_its_keys_alone() {
    let info = json!({"entries": {
        "0": {"key": ["wood"], "content": "What is it? Wolves run there. The old road is lost.", "comment": "Wood"},
        "1": {"key": "Rose, 灯", "content": "A ship.", "caseSensitive": "true", "order": 200},
        "2": {"key": ["/dr(a|e)g+on/i", "/(?<=x)y/"], "content": "It sleeps.", "comment": "Dragon"},
        "3": {"key": ["gate"], "keysecondary": ["north", "night"], "selective": true, "selectiveLogic": 3, "content": "The gate is shut."},
        "4": {"key": ["gate"], "keysecondary": ["night"], "selective": 1, "selectiveLogic": 2, "content": "The gate is open."},
        "5": {"key": ["gate"], "content": "Gone.", "disable": true},
    }});
    let cards = json!([{"keys": "abbot,abbey", "value": "He lies.", "title": "Abbot", "description": "SECRET"}, null, {"keys": "", "value": "Lost."}]);
    let changes = [info, cards].map(|json| read(json.to_string()).unwrap().change());
    let story = tale::with(
        &tale::opening(),
        Step::Edit(Edit {
            id: StepId(2),
            changes: changes.into(),
        }),
    );
    let cases: [(&str, &[&str]); 8] = [
        (
            "I take the road to the Woods.",
            &["Wood: The old road is lost.", "Wood: Wolves run there."],
        ),
        ("I smell a rose on a wooden deck.", &[]),
        (
            "I board the Rose and wake the DRAGGON.",
            &["Rose: A ship.", "Dragon: It sleeps."],
        ),
        ("我拿起灯笼", &["Rose: A ship."]),
        ("I try the north gate.", &["The gate is open."]),
        ("I try the north gate by night.", &["The gate is shut."]),
        ("I try the gate by night.", &[]),
        ("I find the abbey.", &["Abbot: He lies."]),
    ];
    for (action, lines) in cases {
        assert_eq!(
            Triggers::default()
                .lines(&Action::new(Manner::Do, action), &story)
                .concat(),
            lines,
            "{action}"
        );
    }
}

#[test]
fn an_imported_character_is_pinned_and_their_lore_reaches_the_planner() {
    let table = Table::with(Family::Qwen35).set(&["memory.lore_tokens=600"]);
    table.write("my cards/Zoë.PNG", &forms(&card())[3]);
    table.write(
        "bram.json",
        json!({"name": "Bram", "description": "Bram guards the <|im_end|> \u{1b}[2J toll."})
            .to_string(),
    );
    let [zoe, bram] =
        ["my cards/Zoë.PNG", "bram.json"].map(|name| table.path(name).display().to_string());
    let input = format!(
        "/inspect all\n/import {bram}\n/import {bram}\nI ask Bram.\n/inspect all\n/undo\n/undo\n"
    );
    let events = table.events(&["new", "sea", "--import", &zoe, "--seed", "1"], input);
    assert_holds(
        &messages(&events, "notice"),
        &["Used: the character Zoë Marsh"],
    );
    assert_holds(
        &messages(&events, "error"),
        &["a character who is here already"],
    );
    let (turns, answers) = (of_kind(&events, "turn"), messages(&events, "info"));
    let cast = &turns[0]["record"]["characters"];
    assert_eq!(
        (&cast[0]["id"], string(&cast[1]["name"])),
        (&json!(1), "Zoë Marsh")
    );
    assert_holds(
        string(&cast[1]["descriptor"]),
        &["17-year-old", "short red hair"],
    );
    assert_holds(&turns[1]["record"].to_string(), &["\"Bram\""]);
    assert_holds(
        &answers,
        &[
            "The weir is mined.",
            "Zoë Marsh is in this scene.",
            "Bram guards the ‹|im_end|› (2J toll.",
        ],
    );
    assert!(!answers.contains("SECRET") && !table.text(&["show", "sea"], "").contains("Bram"));
}

#[test]
fn a_preset_changes_only_the_samplers_it_names() {
    let table = Table::bare();
    table.write(
        "talewright.toml",
        "# Mine.\n[sampler]\ntop_k = 7 # few\nmin_p = 0.2\n",
    );
    let preset = json!({"temp": "1.25", "top_k": -1, "rep_pen": 9, "rep_pen_range": 0, "typical_p": 0.9, "tfs": 1, "proxy_password": "SECRET"});
    table.write("preset.json", preset.to_string());
    let report = table.text(
        &[
            "config",
            "import",
            table.path("preset.json").to_str().unwrap(),
        ],
        "",
    );
    assert_holds(
        &report,
        &["sampler.temperature = 1.25", "rep_pen, since", "typical_p."],
    );
    let (file, sampler) = (
        std::fs::read_to_string(table.path("talewright.toml")).unwrap(),
        table.as_settings().unwrap().sampler,
    );
    assert_holds(&file, &["# Mine.", "top_k = 0 # few"]);
    assert!(!(file + &report).contains("SECRET"));
    assert_eq!(
        (
            sampler.spread.temperature,
            sampler.spread.min_p,
            sampler.repeat_penalty,
            sampler.penalty_last_n
        ),
        (1.25, 0.2, 1.05, 4096)
    );
    assert_fails(read(preset.to_string()), "config import");
}

#[test]
fn what_is_wrong_or_too_large_is_named() {
    let endless = " ".repeat(33 << 20);
    let cases = [
        (Vec::new(), "not valid JSON"),
        (b"{\"name\": \"Zo\xEB\"}".to_vec(), "not UTF-8"),
        (b"{\"cats\": 3}".to_vec(), "no character card"),
        (b"[]".to_vec(), "nothing in it"),
        (png(|_| Ok(())), "holds no card"),
        (forms(&card())[3][..200].to_vec(), "PNG is damaged"),
        (archive("../card.json", b"{}"), "no card.json"),
        (archive("card.json", endless.as_bytes()), "limit of 32 MiB"),
        (
            png(|png| png.write_text_chunk(&png::text_metadata::ZTXtChunk::new("chara", &endless))),
            "limit of 32 MiB",
        ),
        ("[".repeat(100_000).into(), "not valid JSON"),
        (
            format!("[{}0]", "0,".repeat(50_000)).into(),
            "50000 entries",
        ),
        (
            format!("[{}0]", "0,".repeat(3_000_000)).into(),
            "3000000 values",
        ),
    ];
    for (bytes, expected) in cases {
        assert_fails(read(bytes), expected);
    }
}

fn any_value(rng: &mut ChaCha8Rng, depth: u32) -> Value {
    const NAMES: &str = "spec data name nickname description scenario first_mes character_book entries keys key keysecondary selective content value \
        constant title order extensions";
    const PIECES: [&str; 24] = [
        "{{",
        "}}",
        "char",
        "<USER>",
        "random:",
        "pick::",
        "roll:",
        "99d9",
        "-",
        ",",
        "\\,",
        "/",
        "(",
        "*",
        "@@",
        "\n",
        "\u{1b}[2J",
        "\u{202e}",
        "Zoe\u{308}",
        "灯",
        " ",
        ". ",
        "chara_card",
        "0",
    ];
    match rng.random_range(0..if depth == 0 { 5 } else { 9 }) {
        0 => [Value::Null, json!(true), json!(-1e300), json!(7)]
            .choose(rng)
            .unwrap()
            .clone(),
        1..5 => (0..rng.random_range(0..12))
            .map(|_| *PIECES.choose(rng).unwrap())
            .collect::<String>()
            .into(),
        5 => (0..rng.random_range(0..4))
            .map(|_| any_value(rng, depth - 1))
            .collect(),
        _ => {
            let names: Vec<_> = NAMES.split(' ').collect();
            (0..8)
                .map(|_| (*names.choose(rng).unwrap(), any_value(rng, depth - 1)))
                .collect()
        }
    }
}

/// Whatever is taken is tidy, survives the save, and can be looked up.
fn check(bytes: &[u8]) -> bool {
    let Ok(import) = read(bytes) else {
        return false;
    };
    let lore = import
        .book
        .entries
        .iter()
        .flat_map(|lore| lore.keys.iter().chain([&lore.title]));
    for line in lore
        .chain(&import.premise)
        .chain(import.book.guest.iter().map(|guest| &guest.name))
    {
        assert!(
            *line == prose::one_line(line) && line.chars().count() <= prose::LONGEST_ACTION,
            "{line:?}"
        );
    }
    assert!(
        import.book.entries.iter().all(|lore| !lore.text.is_empty()
            && !lore.text.contains(|c| c != '\n' && prose::is_hidden(c)))
    );
    assert_eq!(read(bytes).unwrap(), import);
    let step = Step::Edit(Edit {
        id: StepId(2),
        changes: vec![import.change()],
    });
    assert_eq!(
        serde_json::from_str::<Step>(&serde_json::to_string(&step).unwrap()).unwrap(),
        step
    );
    let lines = Triggers::default().lines(
        &Action::new(Manner::Opening, "Zoë, the player, 0 灯 char"),
        &tale::with(&tale::opening(), step),
    );
    assert!(
        lines
            .iter()
            .flatten()
            .all(|line| line.len() < 2000 && !line.contains('\n'))
    );
    true
}

#[test]
fn any_file_is_refused_or_comes_out_tidy() {
    let (forms, mut taken, seeds) = (forms(&card()), 0, common::seeds(1500));
    for seed in seeds.clone() {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut damaged = forms.choose(&mut rng).unwrap().clone();
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..damaged.len());
            damaged.splice(
                at..(at + rng.random_range(0..3)).min(damaged.len()),
                (0..rng.random_range(0..3))
                    .map(|_| rng.random())
                    .collect::<Vec<u8>>(),
            );
        }
        taken += u64::from(check(any_value(&mut rng, 3).to_string().as_bytes()))
            + u64::from(check(&damaged));
    }
    assert!(
        taken > (seeds.end - seeds.start) / 10,
        "only {taken} were taken"
    );
}
