//! Recall, and the context over a long campaign. `--nocapture` prints the figures.

mod common;

use common::recall_sets::SETS;
use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds, messages, of_kind, string, tale};
use serde_json::Value;
use talewright::infer::embedder::Embedder;
use talewright::memory::{Memory, Store};
use talewright::narrator::{Cue, Narrator, Progress};
use talewright::story::{Action, Correction, Manner, Step, StepId, Story};

struct Nowhere;

impl Store for Nowhere {
    fn get(&self, _: StepId) -> Option<Vec<u8>> {
        None
    }

    fn put(&self, _: StepId, _: &[u8]) {}
}

fn with_facts<'a>(facts: impl Iterator<Item = &'a str>) -> Story {
    facts.fold(tale::opening(), |story, fact| {
        tale::correct(&story, Correction::Fact(fact.into())).unwrap()
    })
}

fn recalled(memory: &mut Memory, story: &Story, action: &str) -> Vec<String> {
    memory.follow(story, &Nowhere, &mut || Ok(())).unwrap();
    let memos = memory
        .recall(&Action::new(Manner::Do, action), story)
        .unwrap();
    memos.iter().map(|memo| memo.line(story.record())).collect()
}

#[test]
fn minilm_matches_transformers() {
    let reference: Vec<(String, Vec<f32>)> =
        serde_json::from_str(include_str!("reference/memory/minilm.json")).unwrap();
    let embedder = Embedder::load(&common::minilm()).unwrap();
    for (text, theirs) in reference {
        assert!(
            embedder
                .embed(&text)
                .unwrap()
                .whole
                .iter()
                .zip(theirs)
                .all(|(a, b)| (a - b).abs() < 1e-4),
            "{text}"
        );
    }
}

#[test]
fn a_fact_is_among_the_first_ten_found_for_other_words() {
    for set in SETS {
        let (name, planted, embedder) = (set.name, set.planted(), common::minilm());
        let story = with_facts(set.facts());
        let renamed = Correction::Rename {
            name: "you".into(),
            new: set.player.into(),
        };
        let story = tale::correct(&story, renamed).unwrap_or(story);
        let [by_words, by_both] = [None, Some(&*embedder)].map(|embedder| {
            let mut memory = Memory::new(embedder).unwrap();
            planted
                .iter()
                .filter(|(fact, action)| {
                    recalled(&mut memory, &story, action)
                        .iter()
                        .take(10)
                        .any(|line| line == fact)
                })
                .count()
        });
        println!("{name}: {by_words} of 40 by words alone, {by_both} by words and meaning");
        assert!(by_both >= 35 && by_both > by_words);
    }
}

#[test]
fn memory_follows_the_path_and_takes_any_text() {
    let (facts, mut memory) = (
        SETS[0].facts().skip(40).take(50),
        Memory::new(None).unwrap(),
    );
    let before = with_facts(facts);
    let after = tale::tell(
        &before,
        tale::calls("A zeppelin drops a purple anvil.", "none", "none"),
    );
    let action = "\"zeppelins\" AND NOT (anvil* OR ^x:y) NEAR/2 'Zoë' -- 逃げる";
    assert_eq!(
        recalled(&mut memory, &after, action),
        ["Turn 2: A zeppelin drops a purple anvil."]
    );
    assert!(
        recalled(&mut memory, &before, action).is_empty()
            && recalled(&mut memory, &before, "?!").is_empty()
    );
}

fn number(turn: &Value, field: &str) -> u64 {
    turn[field].as_u64().unwrap()
}

#[test]
fn a_fact_that_has_left_the_context_is_recalled_within_the_budget_and_only_once() {
    let table = Table::with(Family::Qwen35).set(&[
        &format!("memory.model={}", common::minilm().display()),
        "planner.context=8192",
    ]);
    let (fact, action) = (
        "The ferryman is terrified of dogs.",
        "I bring a hound to scare the boatman.",
    );
    table.begin(
        "long",
        &format!(
            "/fact {fact}\n{}",
            SETS[0]
                .facts()
                .skip(40)
                .take(12)
                .map(|other| format!("/fact {other}\nI wait.\n"))
                .collect::<String>()
        ),
    );
    // So that the context isn't replaced again within these two turns.
    let table = table.set(&["planner.context=20000"]);
    let events = table.events(
        &["play", "long"],
        format!("/inspect all\n{action}\n/inspect all\n{action}\n"),
    );
    let (contexts, turns) = (of_kind(&events, "info"), of_kind(&events, "turn"));
    let [before, after] = [0, 1].map(|index| string(&contexts[index]["message"]));
    assert_eq!(
        [before, after].map(|context| context.contains(fact)),
        [false, true]
    );
    assert_eq!(turns[0]["recalled"][0], fact);
    assert!(
        (1..=150).contains(&number(&turns[0], "recalled_tokens"))
            && !turns[1]["recalled"].to_string().contains(fact)
    );
    assert_holds(
        &messages(
            &table.events(&["play", "long"], "/why afraid of hounds\n"),
            "info",
        ),
        &[fact],
    );
}

/// Plays a turn, and gives the tokens that were read before its first word.
fn play(narrator: &mut Narrator, story: &mut Story) -> usize {
    let (id, mut waited) = (StepId(story.steps().len() as u32 + 1), 0);
    let action = if id == StepId::FIRST {
        Action::new(Manner::Opening, PREMISE)
    } else {
        Action::new(Manner::Do, "I wait.")
    };
    let told = narrator
        .tell(story, Cue::bare(id, &action), &mut |_| Ok(()))
        .unwrap();
    story.push(Step::from(told.into_turn(id, action, String::new())));
    let mut count = |progress: Progress| {
        assert!(
            !matches!(progress, Progress::Summarised { .. }),
            "the next turn waited for a summary"
        );
        if let Progress::Reading { total, .. } = progress {
            waited = total;
        }
        Ok(())
    };
    narrator.read_ahead(story, &mut count).unwrap();
    waited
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
fn idle_time_spares_the_player_every_rebuild_and_changes_no_word() {
    let table = Table::with(Family::Qwen35);
    let (mut idle, mut story, mut rebuilds) = (narrator(&table), Story::new(PREMISE.into(), 1), 0);
    for _ in 0..45 {
        let before = idle.context_text();
        let waited = play(&mut idle, &mut story);
        rebuilds += usize::from(!idle.context_text().starts_with(&before));
        let turn = story.last_turn().unwrap().responses.concat().len();
        assert!(
            waited < 2 * turn + 1000,
            "{waited} tokens were left to read"
        );
        idle.prepare(&story, &mut |_| Ok(())).unwrap();
    }
    assert!(
        rebuilds >= 2 && idle.summaries().len() == 4,
        "{rebuilds} rebuilds"
    );
    let hurried = of_kind(
        &table
            .set(&["memory.tokens=0", "world.dice=false"])
            .begin("piped", &"I wait.\n".repeat(44)),
        "turn",
    );
    assert!(
        story
            .turns()
            .map(|turn| turn.narration())
            .eq(hurried.iter().map(|turn| string(&turn["narration"])))
    );
}

#[test]
fn resuming_and_a_second_campaign_read_nothing_again() {
    for family in [Family::Qwen3, Family::Qwen35] {
        let table = Table::with(family);
        let (mut first, mut story) = (narrator(&table), Story::new(PREMISE.into(), 1));
        (0..3).for_each(|_| _ = play(&mut first, &mut story));
        let mut unbroken = story.clone();
        first.close_story(&story);
        let mut resumed = narrator(&table);
        let reads_nothing = |narrator: &mut Narrator, story: &Story| {
            narrator
                .read_ahead(story, &mut |progress| panic!("{progress:?}"))
                .unwrap()
        };
        reads_nothing(&mut resumed, &story.first_steps(0));
        resumed.open_story(&story, Default::default());
        reads_nothing(&mut resumed, &story);
        let mut whole = narrator(&table);
        unbroken = unbroken.first_steps(0);
        (0..4).for_each(|_| _ = play(&mut whole, &mut unbroken));
        play(&mut resumed, &mut story);
        assert_eq!(
            story.last_turn().unwrap().responses,
            unbroken.last_turn().unwrap().responses
        );
        reads_nothing(&mut resumed, &story.first_steps(2));
    }
}

#[test]
fn a_damaged_cache_or_one_from_a_copy_is_only_read_around() {
    let table = Table::with(Family::Qwen35);
    table.begin("one", "I wait.\n");
    table.text(&["copy", "one", "two"], "");
    table.events(&["play", "one"], "I hum a waltz.\n/inspect\n");
    let context = messages(
        &table.events(&["play", "two"], "I wait.\n/inspect all\n"),
        "info",
    );
    assert!(!context.contains("waltz"));
    for file in std::fs::read_dir(table.path("cache")).unwrap() {
        let (path, bytes) = file
            .and_then(|file| Ok((file.path(), std::fs::read(file.path())?)))
            .unwrap();
        std::fs::write(path, &bytes[..bytes.len() - 100]).unwrap();
    }
    assert_eq!(
        of_kind(&table.events(&["play", "one"], "I wait.\n"), "turn")[0]["number"],
        4
    );
}

#[test]
fn eval_scores_settings_side_by_side() {
    let table =
        Table::with(Family::Qwen35).set(&[&format!("memory.model={}", common::minilm().display())]);
    let file = table.path("scores.json");
    let args = [
        "eval",
        "--turns",
        "2",
        "--against",
        "memory.tokens=0",
        "--against",
        "bias.tool_call=-100",
        "--set",
        "bias.tool_call=100",
        "-o",
        file.to_str().unwrap(),
    ];
    assert_holds(
        &table.text(&args, ""),
        &["| as set ", "| memory.tokens=0 bias.tool_call=-100 | 0/6 "],
    );
    let report: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let figures = |index: usize| {
        ["turns", "repairs", "facts_asked", "facts_in_context"]
            .map(|field| number(&report["scores"][index], field))
    };
    assert_eq!([figures(0), figures(1)], [[6, 0, 3, 3], [6, 6, 3, 0]]);
    assert_holds(
        &table.failure(&["eval", "--against", "sampler.heat=1"]),
        &["sampler.heat"],
    );
    assert!(!table.path("saves").exists());
}
