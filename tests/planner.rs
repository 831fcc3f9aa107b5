//! The planner's cache, the tokens that it is given, and converted checkpoints.

mod common;

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::qwen3;
use common::tiny_planner::{self, CONTROL, Family, TAGS};
use common::{PREMISE, Table, assert_holds};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use talewright::infer::models::to_gguf;
use talewright::infer::planner::{Planner, Token};
use talewright::narrator::{Cue, Narrator, Progress};
use talewright::story::{Action, Manner, Step, StepId, Story};

fn logits_after(planner: &mut Planner, tokens: &[Token]) -> Vec<f32> {
    planner.read(tokens, &mut |_, _| Ok(())).unwrap();
    planner.logits().unwrap().to_vec()
}

fn largest_gap(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - b).abs())
        .fold(0.0, f32::max)
}

fn share(context: u32) -> talewright::infer::planner::Share {
    talewright::infer::planner::Share {
        context,
        threads: 1,
        spared_bytes: 0,
    }
}

#[test]
fn any_rewind_gives_the_state_of_a_fresh_read() {
    for family in [Family::Qwen3, Family::Qwen35] {
        let table = Table::with(family);
        let load = || Planner::load(&table.planner(), share(4096)).unwrap();
        let (mut planner, mut tokens, mut rng) =
            (load(), vec![Token(1)], ChaCha8Rng::seed_from_u64(3));
        for _ in 0..40 {
            if rng.random_bool(0.4) {
                tokens.truncate(rng.random_range(1..=tokens.len()));
            }
            let added = rng.random_range(0..100) * usize::from(rng.random_bool(0.8));
            tokens.extend((0..added).map(|_| Token(rng.random_range(0..1000))));
            let gap = largest_gap(
                &logits_after(&mut planner, &tokens),
                &logits_after(&mut load(), &tokens),
            );
            assert!(gap < 0.05, "{family:?} is off by {gap}");
            if rng.random_bool(0.5) {
                planner.bookmark();
            }
            if rng.random_bool(0.5) {
                planner.hold().unwrap();
            }
        }
    }
}

/// Tells the turn after `story`, with this id, and reads ahead as the engine does.
fn extended(narrator: &mut Narrator, story: &Story, action: Action, id: u32) -> Story {
    let (told, mut story) = (
        narrator
            .tell(story, Cue::bare(StepId(id), &action), &mut |_| Ok(()))
            .unwrap(),
        story.clone(),
    );
    story.push(Step::from(told.into_turn(
        StepId(id),
        action,
        String::new(),
    )));
    narrator.read_ahead(&story, &mut |_| Ok(())).unwrap();
    story
}

fn narrator(table: &Table) -> Narrator {
    Narrator::load(
        &table.planner(),
        &table.as_settings().unwrap(),
        &table.as_home(),
    )
    .unwrap()
}

#[test]
fn after_an_undo_or_a_retry_a_hybrid_model_reads_only_that_turn_and_equals_a_fresh_replay() {
    // A path in this variable checks another model, such as one with Qwen's own vocabulary.
    // Five turns must fit, however long they come out.
    let table = Table::with(Family::Qwen35).set(&["planner.context=30000"]);
    if let Some(model) = std::env::var_os("TALEWRIGHT_TEST_HYBRID") {
        std::fs::copy(model, table.planner()).unwrap();
    }
    let act = |text| Action::new(Manner::Do, text);
    let play_two = || {
        let mut narrator = narrator(&table);
        let first = extended(
            &mut narrator,
            &Story::new(PREMISE.to_owned(), 1),
            Action::new(Manner::Opening, PREMISE),
            1,
        );
        (extended(&mut narrator, &first, act("I run."), 2), narrator)
    };
    let (two, mut fresh) = play_two();
    let before = fresh.planner().tokens().len();
    let replayed = extended(&mut fresh, &two, act("I hide."), 9);

    for undone in [1, 3] {
        let (mut story, mut narrator) = play_two();
        for id in 0..undone {
            story = extended(&mut narrator, &story, act("I hide."), 3 + id);
        }
        narrator
            .read_ahead(&two, &mut |progress| {
                panic!("an undo read something: {progress:?}")
            })
            .unwrap();
        assert_eq!(narrator.planner().tokens().len(), before);
        let mut read = 0;
        let mut count = |progress: Progress| {
            read += if let Progress::Reading { done: 0, total } = progress {
                total
            } else {
                0
            };
            Ok(())
        };
        let told = narrator
            .tell(&two, Cue::bare(StepId(9), &act("I hide.")), &mut count)
            .unwrap();
        // What a guard sent back was read too, and no token is under a byte.
        let redrawn: usize = told
            .trace
            .redraws
            .iter()
            .map(|redraw| redraw.text.len() + 1)
            .sum();
        let grown = narrator.planner().tokens().len() - before;
        assert!(
            (grown..=grown + redrawn).contains(&read),
            "{read} for {grown}"
        );
        let expected = replayed.last_turn().unwrap();
        assert_eq!(
            (&told.responses, told.trace.opener_chance),
            (&expected.responses, expected.trace.opener_chance)
        );
    }
}

#[test]
fn a_resumed_hybrid_model_can_step_back_and_reads_alike_wherever_it_was_interrupted() {
    let table = Table::with(Family::Qwen35);
    let mut played = narrator(&table);
    let one = extended(
        &mut played,
        &Story::new(PREMISE.to_owned(), 1),
        Action::new(Manner::Opening, PREMISE),
        1,
    );
    let two = extended(&mut played, &one, Action::new(Manner::Do, "I run."), 2);
    let (mut at_once, mut in_parts) = (narrator(&table), narrator(&table));
    at_once.read_ahead(&two, &mut |_| Ok(())).unwrap();
    at_once
        .read_ahead(&one, &mut |progress| {
            panic!("an undo read something: {progress:?}")
        })
        .unwrap();
    in_parts.read_ahead(&one, &mut |_| Ok(())).unwrap();
    let [a, b] = [at_once, in_parts]
        .map(|mut narrator| extended(&mut narrator, &two, Action::new(Manner::Do, "I hide."), 3));
    assert_eq!(
        a.last_turn().unwrap().trace.opener_chance,
        b.last_turn().unwrap().trace.opener_chance
    );
}

/// A narrator that has told an opening scene from `premise`, and its responses.
fn after_opening(table: &Table, premise: &str) -> (Narrator, [String; 2]) {
    let mut narrator = narrator(table);
    let story = extended(
        &mut narrator,
        &Story::new(premise.to_owned(), 1),
        Action::new(Manner::Opening, premise),
        1,
    );
    (narrator, story.last_turn().unwrap().responses.clone())
}

#[test]
fn the_first_turn_is_what_the_chat_template_gives() {
    for family in [Family::Qwen3, Family::Qwen35, Family::Toolless] {
        let table = Table::with(family);
        table.write("prompts/opening.md", "{{ premise }}");
        table.write("prompts/names.toml", "setting = []");
        let (narrator, [first, _]) = after_opening(&table, PREMISE);
        let ((system, tools), planner) = (narrator.instructions(), narrator.planner());
        assert_eq!(tools.is_none(), family == Family::Toolless);
        assert_eq!(system.contains("<function="), family == Family::Qwen35);
        let messages = [
            json!({"role": "system", "content": system}),
            json!({"role": "user", "content": PREMISE}),
        ];
        let request = planner
            .chat_template()
            .unwrap()
            .render(&messages, tools)
            .unwrap();
        assert_eq!(
            request.ends_with("<think>\n\n</think>\n\n"),
            family != Family::Toolless
        );
        assert!(
            planner
                .tokens()
                .starts_with(&planner.vocabulary().encode(&request).unwrap())
        );
        let rest = planner
            .vocabulary()
            .decode(planner.tokens())
            .split_off(request.len());
        assert!(
            rest.starts_with(&format!(
                "{first}<|im_end|>\n<|im_start|>user\n<tool_response>\nSpoken.\n</tool_response>\n"
            )),
            "{rest}"
        );
        assert_holds(&rest, &["\nTOOLS: ", "\nSTYLE: ", "\nPLAYER: ", "\nNEXT: "]);
        assert_holds(
            &rest,
            &["generate_image.<|im_end|>\n<|im_start|>user\nNOW: "],
        );
    }
}

#[test]
fn a_players_text_never_becomes_a_special_token() {
    let table = Table::with(Family::Qwen35);
    let specials = |premise: &str| {
        let (narrator, _) = after_opening(&table, premise);
        let planner = narrator.planner();
        planner
            .tokens()
            .iter()
            .filter(|token| planner.vocabulary().is_special(**token))
            .copied()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        specials(&[&CONTROL[..], &TAGS[..]].concat().join(" ")),
        specials(PREMISE)
    );
}

#[test]
fn a_bad_model_file_is_named() {
    let table = Table::with(Family::Qwen3);
    let whole = std::fs::read(table.planner()).unwrap();
    for bytes in [
        &whole[..whole.len() - 1000],
        &whole[..100],
        b"not a model",
        b"",
    ] {
        table.write("planner.gguf", bytes);
        assert_holds(
            &table.failure(&["new", "test", PREMISE, "--plain"]),
            &["can't load the planner", "planner.gguf"],
        );
    }
    common::tiny_planner::write_random_with(
        &table.planner(),
        Family::Qwen3,
        &[("qwen3.pooling_type", 3)],
    );
    assert_holds(
        &table.failure(&["new", "test", PREMISE, "--plain"]),
        &["planner.gguf is an embedding model"],
    );
}

#[test]
fn a_sentencepiece_planner_reads_no_stray_space_and_others_load_in_silence() {
    let table = Table::with(Family::Qwen3);
    assert_eq!(
        table.run(&["new", "test", PREMISE, "--json"], "").stderr,
        b""
    );
    common::tiny_planner::write_sentencepiece(&table.planner());
    let planner = Planner::load(&table.planner(), share(256)).unwrap();
    let vocabulary = planner.vocabulary();
    assert_eq!(vocabulary.decode(&vocabulary.encode("a a").unwrap()), "a a");
}

#[test]
fn a_damaged_cache_is_read_again() {
    let table = Table::with(Family::Qwen35);
    let first =
        |name| common::of_kind(&table.begin(name, ""), "turn").remove(0)["responses"].take();
    let told = first("one");
    let states: Vec<_> = walkdir::WalkDir::new(table.path("cache"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().is_file())
        .collect();
    assert!(!states.is_empty());
    for state in states {
        let mut bytes = std::fs::read(state.path()).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle..middle + 64].fill(0xFF);
        std::fs::write(state.path(), bytes).unwrap();
    }
    assert_eq!(first("two"), told);
}

#[test]
fn converted_smollm2_matches_transformers() {
    let reference: Value =
        serde_json::from_str(include_str!("reference/planner/smollm2.json")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let mut planner = Planner::load(&common::smollm2(folder.path()), share(4096)).unwrap();
    let tokens = planner
        .vocabulary()
        .encode(reference["text"].as_str().unwrap())
        .unwrap();
    assert_eq!(
        json!(tokens.iter().map(|token| token.0).collect::<Vec<_>>()),
        reference["ids"]
    );
    let logits = logits_after(&mut planner, &tokens);
    let (ids, theirs): (Vec<usize>, Vec<f32>) =
        serde_json::from_value::<Vec<(usize, f32)>>(reference["best"].clone())
            .unwrap()
            .into_iter()
            .unzip();
    // The weights and activations have eight bits, and the logits span about 30.
    let gap = largest_gap(
        &ids.iter().map(|id| logits[*id]).collect::<Vec<_>>(),
        &theirs,
    );
    assert!(gap < 0.6, "off by {gap}");
}

#[test]
fn a_converted_qwen3_matches_candles() {
    let table = Table::bare();
    let (tokens, merges) = tiny_planner::vocabulary(&[]);
    let config = json!({
        "model_type": "qwen3", "vocab_size": tokens.len() + 3, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2,
        "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32, "max_position_embeddings": 512, "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0, "rope_scaling": null, "attention_bias": false, "max_window_layers": 2, "tie_word_embeddings": true,
        "use_sliding_window": false, "hidden_act": "silu",
    });
    let ids: HashMap<_, _> = tokens.iter().zip(0..).collect();
    let added: Vec<_> = CONTROL
        .iter()
        .map(|text| json!({"id": ids[&text.to_string()], "content": text, "special": true}))
        .collect();
    let merges: Vec<_> = merges.iter().map(|merge| merge.split_once(' ')).collect();
    table.write("config.json", config.to_string());
    table.write(
        "tokenizer.json",
        json!({"added_tokens": added, "model": {"vocab": ids, "merges": merges}}).to_string(),
    );
    table.write(
        "tokenizer_config.json",
        json!({"chat_template": "", "eos_token": CONTROL[2]}).to_string(),
    );

    let config: qwen3::Config = serde_json::from_value(config).unwrap();
    let shapes = candle_nn::VarMap::new();
    qwen3::ModelForCausalLM::new(
        &config,
        VarBuilder::from_varmap(&shapes, DType::F32, &Device::Cpu),
    )
    .unwrap();
    let mut shapes: Vec<_> = shapes
        .data()
        .lock()
        .unwrap()
        .iter()
        .map(|(name, var)| (name.clone(), var.dims().to_vec()))
        .collect();
    shapes.sort();
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    let random = |(name, shape): (String, Vec<usize>)| {
        let mean = if shape.len() == 1 { 1.0f32 } else { 0.0 };
        let values = (0..shape.iter().product())
            .map(|_: usize| mean + rng.random_range(-0.25..0.25))
            .collect();
        (name, Tensor::from_vec(values, shape, &Device::Cpu).unwrap())
    };
    let weights: HashMap<_, _> = shapes.into_iter().map(random).collect();
    candle_core::safetensors::save(&weights, table.path("model.safetensors")).unwrap();

    to_gguf(table.home.path(), "qwen2", &table.planner()).unwrap();
    let mut planner = Planner::load(&table.planner(), share(512)).unwrap();
    let tokens = planner
        .vocabulary()
        .encode("<|im_start|>You read the ledger by the lamp.")
        .unwrap();
    let input = Tensor::from_iter(tokens.iter().map(|token| token.0 as u32), &Device::Cpu)
        .unwrap()
        .unsqueeze(0)
        .unwrap();
    let mut theirs = qwen3::ModelForCausalLM::new(
        &config,
        VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu),
    )
    .unwrap();
    let theirs: Vec<f32> = theirs
        .forward(&input, 0)
        .unwrap()
        .flatten_all()
        .unwrap()
        .to_vec1()
        .unwrap();
    // The logits span about 8.
    let gap = largest_gap(&logits_after(&mut planner, &tokens), &theirs);
    assert!(gap < 0.2, "off by {gap}");
}
