//! Damaged input of each kind that the project parses is refused, or comes out sound. Cards have their own test.

mod common;

use std::path::Path;

use common::tale::{self, DOVREK, NIM};
use common::{Table, mangle, tiny_klein, tiny_painter};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use serde_json::Value;
use talewright::config::{Layers, starter_file, write_settings};
use talewright::engine::{Command, Sheet};
use talewright::import::read_preset;
use talewright::infer::diffusion::{Noise, Order, Painter};
use talewright::infer::planner::{Grammar, Planner, Share, gbnf};
use talewright::infer::speech::{Accent, Phonemizer};
use talewright::media::{Sides, picture_prompt, portrait_prompt};
use talewright::narrator::CallForm;
use talewright::story::bible::{Bible, Plan};
use talewright::story::dice::Roll;
use talewright::story::guards::Judge;
use talewright::story::{Action, Calls, Manner, Step, Story, Trait, described, dialogue, prose};
use walkdir::WalkDir;

const NARRATIONS: [&str; 5] = [
    "\"Drop it,\" Captain Dovrek snarls. Nim whispers, “Don't. Mr. Wren has the key…” You decide to run, and Tobias dies.",
    "Dovrek's brown eyes narrow; his black hair drips. 'Who goes there?' calls a guard. Do you fight, or do you flee?",
    "Nim hands you the copper keys — all 3.5 of them. \"Go!\" she cries. \"Now.\" Night falls on the Old Quarter.",
    "Tobias Wren lies dead. He stands up, a 17-year-old with short red hair and pale skin. Dr. Okoro is not alive.",
    "Rain.",
];

const LINES: [&str; 20] = [
    "I leap the gap and kill Dovrek.",
    "/say \"Hello,\" I say",
    "/pin Nim: hair: red hair",
    "/pin Tallow Stairs: dry stone, torches",
    "/merge Tobias into Nim Okoro",
    "/rename the captain to Old Salt",
    "/set Nim: life: dead",
    "/set Tobias: gets: a coin",
    "/set Dovrek: goes: Attic",
    "/set time: now: dawn",
    "/set hook: opens: who sank the barge",
    "/style ink",
    "/fact The tide is out.",
    "/voice Nim: af_heart+bf_emma -2",
    "/pronounce Ysolde: ee-ZOHL-duh",
    "/sound bed: rain; music: none",
    "/length 12 turns",
    "/direct arc: move this to a city",
    "/bible load ~/my\\ plan.toml",
    "/take 2",
];

/// The story after `line`, if that is a correction and the rules take it.
fn corrected(story: &Story, line: &str) -> Option<Story> {
    let Ok(Some(Command::Correct(correction))) = Command::parse(line, Manner::Do) else {
        return None;
    };
    tale::correct(story, correction).ok()
}

/// Works out all that play takes from a story with no model, and gives the lines of it.
fn read_through(story: &Story) -> Vec<String> {
    let (record, action) = (story.record(), Action::new(Manner::Do, "I leap the gap."));
    let mut lines = [record.lines(), record.scene_lines()].concat();
    for step in story.steps() {
        lines.extend([record.lines_of(step.changes()), record.news(step.changes())].concat());
    }
    lines.extend(
        story
            .turns()
            .map(|turn| picture_prompt(record, &turn.calls.action, &turn.shot)),
    );
    lines.extend(record.pins().map(|pin| portrait_prompt(record, pin)));
    lines.extend(
        record
            .entries()
            .iter()
            .flat_map(|entry| record.standing(entry.id, 3)),
    );
    _ = (
        Roll::for_action(&action, story),
        Judge::new(story, &action).objections("", NARRATIONS[3]),
        story.turns_left(),
    );
    _ = (
        Sheet::record(record),
        record.pressure(),
        dialogue::lines(NARRATIONS[0], record),
    );
    talewright::ui::json::write_story(&mut std::io::sink(), story).unwrap();
    lines
}

fn assert_sound(story: &Story) {
    let step = &**story.steps().last().unwrap();
    assert_eq!(
        &serde_json::from_str::<Step>(&serde_json::to_string(step).unwrap()).unwrap(),
        step
    );
    for line in read_through(story) {
        assert!(
            !line.contains(|c| c == '\n' || prose::is_hidden(c)),
            "{line:?}"
        );
    }
}

#[test]
fn a_typed_line_is_refused_or_leaves_a_sound_record() {
    let story = tale::opening();
    mangle::survey(
        2000,
        |rng| [(); 3].map(|()| mangle::text(&LINES, rng)),
        |lines| {
            let last = lines.iter().fold(story.clone(), |story, line| {
                corrected(&story, line).unwrap_or(story)
            });
            assert_sound(&last);
            last != story
        },
    );
}

fn sample_calls() -> Vec<Calls> {
    let changes = [
        "Tobias: life: dead",
        "Nim: hair: wet black hair",
        "you: gets: copper keys",
        "time: now: night",
        "hook: opens: the key",
    ];
    let casts = [DOVREK, NIM, "Nim; the captain", "none", "Tobias"];
    let mut calls: Vec<_> = (0..5)
        .map(|at| Calls {
            fact: "Nim has the keys.".into(),
            sound: "bed: rain".into(),
            ..tale::calls(NARRATIONS[at], casts[at], changes[at])
        })
        .collect();
    calls.push(Calls {
        detail: "a lit lamp".into(),
        ..calls[4].clone()
    });
    calls
}

#[test]
fn a_response_is_refused_or_makes_a_sound_turn() {
    let story = tale::opening();
    for form in [CallForm::Json, CallForm::Xml] {
        let responses: Vec<_> = sample_calls()
            .iter()
            .map(|calls| form.render(calls, str::to_owned))
            .collect();
        mangle::survey(
            1000,
            |rng| mangle::text(&responses, rng),
            |response| {
                form.may_become_calls(response, 1000);
                let Ok(calls) = form.parse(response) else {
                    return false;
                };
                let turn = calls
                    .framed(&story)
                    .ok()
                    .and_then(|calls| tale::turn(&story, calls, story.head().unwrap().next()));
                turn.map(|turn| assert_sound(&tale::with(&story, turn)))
                    .is_some()
            },
        );
    }
}

#[test]
fn a_narration_is_judged_and_spoken_whole() {
    let (story, action) = (
        corrected(&tale::opening(), "/set Tobias: life: dead").unwrap(),
        Action::new(Manner::Do, "I wait."),
    );
    let (judge, record) = (Judge::new(&story, &action), story.record());
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    mangle::survey(
        2000,
        |rng| prose::one_line(&mangle::text(&NARRATIONS, rng)),
        |narration| {
            let (review, mut sides, mut spoken) =
                (judge.review(narration), Sides::default(), Vec::new());
            for (sentence, _) in &review {
                spoken.extend(sides.push(&format!("{sentence} "), record));
            }
            spoken.extend(sides.finish(record));
            assert_eq!(
                squeezed(&spoken.iter().map(|side| &*side.text).collect::<String>()),
                squeezed(narration)
            );
            for part in [Trait::Age, Trait::Hair, Trait::Eyes, Trait::Skin] {
                assert!(described::stated(part, narration).is_none_or(|phrase| !phrase.is_empty()));
            }
            review.iter().all(|(_, objections)| objections.is_empty())
        },
    );
}

#[test]
fn any_text_and_respelling_become_sounds() {
    let phonemizer = Phonemizer::new(Accent::American);
    let figures = [
        "On the 21st, at 9:05 pm in 1987, Dr. Xal'thuun paid $1,204.50 for 3/4 of 12% and -7°.",
        "HENRY VIII's 1990s e-mail & #4",
    ];
    let samples = [&figures[..], &NARRATIONS].concat();
    mangle::survey(
        500,
        |rng| [&samples[..], &["Nim"], &["ee-ZOHL-duh"]].map(|samples| mangle::text(samples, rng)),
        |[text, word, respelling]| {
            let phonemes = phonemizer
                .phonemize(text, &[(word.clone(), respelling.clone())])
                .unwrap();
            assert!(
                !phonemes.contains(|c: char| c.is_ascii_digit() || c.is_control()),
                "{phonemes}"
            );
            phonemes.ends_with('.')
        },
    );
}

#[test]
fn a_damaged_painter_is_refused_or_paints() {
    let table = Table::bare();
    let folders = ["sdxs", "klein", "quantised"].map(|name| table.path(name));
    tiny_painter::write_painter(&folders[0]);
    folders[1..]
        .iter()
        .for_each(|folder| tiny_klein::write_klein(folder));
    tiny_klein::write_gguf(
        &folders[2].join("transformer/klein.gguf"),
        candle_core::quantized::GgmlDType::Q8_0,
    );
    let within = |folder| {
        WalkDir::new(folder)
            .sort_by_file_name()
            .into_iter()
            .map(move |entry| (folder, entry.unwrap().into_path()))
    };
    let files: Vec<_> = folders
        .iter()
        .flat_map(within)
        .filter(|(_, file)| file.is_file())
        .collect();
    let damage = |rng: &mut ChaCha8Rng| {
        let (folder, file) = files.choose(rng).unwrap();
        let mut bytes = std::fs::read(file).unwrap();
        if let Ok(mut config) = serde_json::from_slice(&bytes) {
            mangle::json(&mut config, rng);
            bytes = config.to_string().into();
        } else {
            // The index comes first.
            let at = rng.random_range(0..bytes.len().min(3000));
            bytes[at] = rng.random();
        }
        let whole = std::fs::read(file)
            .and_then(|whole| std::fs::write(file, bytes).map(|()| whole))
            .unwrap();
        Mended {
            folder,
            file,
            whole,
        }
    };
    mangle::survey(60, damage, |damaged| {
        let noise = Noise::seeded(1);
        let order = Order {
            width: 64,
            height: 64,
            ..Order::scene("a boat", &noise)
        };
        Painter::load(damaged.folder)
            .and_then(|mut painter| painter.paint_order(order, &|| Ok(())))
            .is_ok()
    });
}

/// A damaged file, which is whole again when this is dropped.
struct Mended<'a> {
    folder: &'a Path,
    file: &'a Path,
    whole: Vec<u8>,
}

impl Drop for Mended<'_> {
    fn drop(&mut self) {
        std::fs::write(self.file, &self.whole).unwrap();
    }
}

impl std::fmt::Debug for Mended<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.file.fmt(f)
    }
}

#[test]
fn settings_and_presets_are_refused_or_survive_being_written() {
    let table = Table::bare();
    let (file, preset) = (table.path("talewright.toml"), table.path("preset.json"));
    let files = [
        &*starter_file(),
        "profile = \"tiny\"\n[sampler]\ntop_k = 7 # few\nmin_p = 0.2\n[bias]\nban = [\"[\"]\n[bias.tokens]\n\" ozone\" = -5\n",
        "sampler = { temperature = 1, top_p = 0.5 }\nbias.tool_call = 4.0\nnarration.max_words = 90\n",
    ];
    let pairs = [
        "sampler.top_k=40",
        "bias.tokens.\"a.b\"=-3",
        "planner.model=my model.gguf",
        "bias.ban=[\"[\"]",
    ];
    let presets = [
        r#"{"temp": "1.25", "top_k": -1, "rep_pen": 1.1, "rep_pen_range": 0, "dry_multiplier": 0.8, "typical_p": 0.9}"#,
    ];
    mangle::survey(
        500,
        |rng| [&files[..], &pairs, &presets].map(|samples| mangle::text(samples, rng)),
        |[text, pair, json]| {
            std::fs::write(&file, text)
                .and_then(|()| std::fs::write(&preset, json))
                .unwrap();
            let layers = |overrides| Layers {
                file: file.clone(),
                overrides,
            };
            _ = layers(vec![pair.clone()]).settings();
            let (Ok(_), Ok((values, _))) = (layers(Vec::new()).settings(), read_preset(&preset))
            else {
                return false;
            };
            write_settings(&file, &values).unwrap();
            let after = layers(Vec::new()).table().unwrap();
            for (key, value) in values {
                assert_eq!(after["sampler"][key.trim_start_matches("sampler.")], value);
            }
            true
        },
    );
}

#[test]
fn a_grammar_is_refused_or_compiles() {
    // llama.cpp prints each grammar that it refuses.
    rustix::stdio::dup2_stderr(tempfile::tempfile().unwrap()).unwrap();
    let table = Table::with(common::tiny_planner::Family::Qwen3);
    let planner = Planner::load(
        &table.planner(),
        Share {
            context: 256,
            threads: 1,
            spared_bytes: 0,
        },
    )
    .unwrap();
    let grammars = [
        "root ::= gap word (\",\"? gap word){1,3} rest\nrest ::= gap \".\" root | \"\"\ngap ::= \" \"? # or none\nword ::= [^\\x00- ]+\n",
        "root ::= (gap | [a-z]){0,2} \"(\" root* \")\"\ngap ::= \" \"*\n",
    ];
    mangle::survey(
        300,
        |rng| mangle::text(&grammars, rng),
        |rules| {
            let Ok(mut grammar) =
                gbnf::check(rules).and_then(|()| Grammar::new(&planner, rules, "root"))
            else {
                return false;
            };
            planner
                .vocabulary()
                .encode("a, (b) c. d")
                .unwrap()
                .into_iter()
                .for_each(|token| grammar.accept(token));
            true
        },
    );
}

#[test]
fn a_strangers_steps_and_bible_are_refused_or_can_be_played_on() {
    let told = sample_calls()
        .into_iter()
        .take(3)
        .fold(tale::opening(), |story, calls| tale::tell(&story, calls));
    let story = LINES
        .iter()
        .fold(told, |story, line| corrected(&story, line).unwrap_or(story));
    let steps: Vec<_> = story.steps().iter().map(|step| &**step).collect();
    let mut plan = Plan::default();
    plan.bible = toml::from_str::<Bible>(tale::BIBLE).unwrap();
    let saved = serde_json::json!([steps, plan]);
    let damage = |rng: &mut ChaCha8Rng| {
        let mut saved = saved.clone();
        for _ in 0..rng.random_range(1..8) {
            mangle::json(&mut saved[usize::from(rng.random_ratio(1, 4))], rng);
        }
        saved
    };
    mangle::survey(1000, damage, |saved: &Value| {
        let Ok((steps, mut plan)) = serde_json::from_value::<(Vec<Step>, Plan)>(saved.clone())
        else {
            return false;
        };
        let mut story = Story::new(String::new(), 1);
        for (step, id) in steps.into_iter().zip(1..) {
            // As opening a save does.
            if step.id().0 != id {
                return false;
            }
            story.push(step);
        }
        plan.notice(&story);
        _ = (
            plan.bible.lead(&story),
            plan.bible.flaws(&story),
            plan.next_task(&story),
            plan.story_seen(&story),
        );
        let newcomer = DOVREK.replace("Captain Dovrek", "Reyes");
        let next = tale::turn(
            &story,
            tale::calls(NARRATIONS[2], &newcomer, "you: gets: copper keys"),
            talewright::story::StepId(99),
        );
        assert!(
            !read_through(&next.map_or(story.clone(), |turn| tale::with(&story, turn))).is_empty()
        );
        true
    });
}
