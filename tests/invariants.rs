//! The world's invariants, through seeded random changes, undo, branches and reloads.

mod common;

use std::collections::HashSet;

use common::tale::{self, DOVREK, NIM, TOBIAS, calls, opening, set};
use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use talewright::campaign::Saves;
use talewright::story::{Calls, Change, Correction, Edit, EntryId, Kind, Shift, Step, Story};

fn check_invariants(story: &Story) {
    let (record, world) = (story.record(), story.record().world());
    let is = |id: EntryId, character: bool| {
        record
            .get(id)
            .is_some_and(|entry| entry.id == id && (entry.kind == Kind::Character) == character)
    };
    assert_eq!(world.turn(), story.turns().count());
    assert_eq!(
        world.people().len(),
        record.of_kind(Kind::Character).count()
    );
    assert!(!world.is_dead(EntryId::PLAYER) && world.hooks().len() <= 5);
    assert!(
        world
            .people()
            .iter()
            .all(|(id, person)| is(*id, true) && person.place.is_none_or(|place| is(place, false)))
    );
    let mut names = HashSet::new();
    for thing in world.things() {
        assert!(
            names.insert(thing.name.to_lowercase())
                && (is(thing.holder, true) || is(thing.holder, false)),
            "{thing:?}"
        );
    }
    for (id, site) in world.sites() {
        assert!(
            is(*id, false)
                && site
                    .within
                    .is_none_or(|outer| world.sites()[&outer].level > site.level),
            "{site:?}"
        );
    }
    for fact in world.facts() {
        assert!(
            fact.turn <= world.turn() && fact.witnesses.iter().all(|id| record.get(*id).is_some())
        );
    }
}

/// Facts are only added. Whoever was dead, and wasn't brought back, has done nothing and gained nothing.
fn check_step(before: &Story, after: &Story) -> usize {
    let (old, new, changes) = (
        before.record().world(),
        after.record().world(),
        after.steps().last().unwrap().changes(),
    );
    assert!(new.facts().starts_with(old.facts()));
    let is_excused = |id| {
        changes.iter().any(|change| {
            matches!(change, Change::Merge { .. })
                || *change == Change::World(Shift::Life { id, alive: true })
        })
    };
    let dead: Vec<_> = before
        .record()
        .dead()
        .filter(|entry| !is_excused(entry.id))
        .collect();
    for entry in &dead {
        assert_eq!(new.people()[&entry.id], old.people()[&entry.id]);
        assert!(
            new.held_by(entry.id)
                .iter()
                .all(|thing| old.held_by(entry.id).contains(thing))
        );
        assert!(
            new.facts()[old.facts().len()..]
                .iter()
                .all(|fact| !fact.witnesses.contains(&entry.id))
        );
    }
    dead.len()
}

fn random_step(story: &Story, id: talewright::story::StepId, rng: &mut ChaCha8Rng) -> Option<Step> {
    let names = [
        "you",
        "Dovrek",
        "Nim",
        "Tobias",
        "Reyes",
        "Tallow Stairs",
        "Old Quarter",
        "Attic",
        "Docks",
        "Lagoon",
        "time",
        "hook",
    ];
    let values = [
        ("life", &["dead", "dead", "alive"][..]),
        ("stance", &["hostile", "loyal"]),
        ("wants", &["gold", "out"]),
        ("goes", &["away", "Attic", "Docks"]),
        ("gets", &["rope", "ROPE", "lantern", "a coin"]),
        ("drops", &["rope", "coin", "keys"]),
        ("loses", &["coin", "pencil"]),
        ("now", &["dawn", "night"]),
        (
            "opens",
            &[
                "the coin", "the rope", "the keys", "lantern", "pencil", "Nim",
            ],
        ),
        ("closes", &["coin", "rope"]),
        ("prop", &["holding a coin"]),
    ];
    let proposal = |rng: &mut ChaCha8Rng| {
        let (aspect, values) = values.choose(rng).unwrap();
        (
            *names.choose(rng).unwrap(),
            *aspect,
            *values.choose(rng).unwrap(),
        )
    };
    if rng.random_bool(0.3) {
        let ((subject, aspect, value), other) = (proposal(rng), names.choose(rng).unwrap());
        let merge = Correction::Merge {
            from: subject.into(),
            into: other.to_string(),
        };
        let correction = if rng.random_bool(0.1) {
            merge
        } else {
            set(subject, aspect, value)
        };
        return Some(Step::Edit(Edit {
            id,
            changes: correction.changes(story.record()).ok()?,
        }));
    }
    let change: Vec<_> = (0..6)
        .map(|_| proposal(rng))
        .map(|(subject, aspect, value)| format!("{subject} ({aspect}: {value})"))
        .collect();
    let reyes = DOVREK.replace("Captain Dovrek", "Reyes");
    let cast: Vec<_> = [DOVREK, NIM, TOBIAS, &reyes]
        .sample(rng, 2)
        .copied()
        .collect();
    let [place, within] = [(); 2].map(|()| *names[5..10].choose(rng).unwrap());
    let level = ["room", "building", "region", "world"].choose(rng).unwrap();
    let text = format!(
        "Dovrek, Nim, Tobias and Reyes see rope, keys, coin, pencil and lantern. {}",
        ["One dies.", "One dies.", "One is back from the dead."]
            .choose(rng)
            .unwrap()
    );
    let (place, fact) = (
        format!("{place} (mist; is: inside {level}; within: {within}; objects: rope, coin)"),
        format!("The coin is number {}", id.0),
    );
    tale::turn(
        story,
        Calls {
            place,
            fact,
            ..calls(&text, &cast.join("; "), &change.join("; "))
        },
        id,
    )
}

#[test]
fn the_invariants_hold_through_random_changes_undo_branches_and_reloads() {
    let (folder, mut dead_checked) = (tempfile::tempdir().unwrap(), 0);
    for seed in 0..10 {
        let (saves, name) = (
            Saves(folder.path().to_owned()),
            format!("world {seed}").parse().unwrap(),
        );
        let (mut story, mut rng) = (opening(), ChaCha8Rng::seed_from_u64(seed));
        let mut campaign = saves
            .create(&name, &story.premise, Vec::new(), story.seed)
            .unwrap();
        campaign.commit(&story, None).unwrap();
        let mut visited = vec![story.clone()];
        for _ in 0..150 {
            match rng.random_range(0..20) {
                0 | 1 => {
                    let undone = story.first_steps((story.steps().len() - 1).max(1));
                    story = if rng.random() {
                        undone
                    } else {
                        visited.choose(&mut rng).unwrap().clone()
                    };
                    campaign
                        .move_to(story.head().unwrap(), story.head().unwrap())
                        .unwrap();
                    assert_eq!(campaign.story().unwrap(), story);
                }
                2 => {
                    drop(campaign);
                    campaign = saves.play(&name).unwrap();
                    assert_eq!(campaign.story().unwrap(), story);
                }
                _ => {
                    let Some(step) = random_step(&story, campaign.next_id().unwrap(), &mut rng)
                    else {
                        continue;
                    };
                    let next = tale::with(&story, step);
                    dead_checked += check_step(&story, &next);
                    story = next;
                    campaign.commit(&story, None).unwrap();
                    visited.push(story.clone());
                }
            }
            check_invariants(&story);
        }
    }
    assert!(
        dead_checked > 200,
        "only {dead_checked} checks had anyone dead"
    );
}
