//! The director's requests: the bible's stages, each drafted and criticised, and what follows from play.

mod beats;
mod second_draft;
mod stages;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::scribe::{Desk, Line, Page, openings};
use super::script::Script;
use crate::config::Rating;
use crate::story::bible::{Bible, Plan, Task, weaknesses};
use crate::story::lore::Guest;
use crate::story::{Direction, EntryId, Kind, Look, Story, Tier};

/// Every rule of `grammars/bible.gbnf` that a line may be under.
pub const RULES: &str = "title | sentence | manner | deed | person | place | move | spoken";
/// Of 5, for each rule of a prompt.
const PASSING_SCORE: usize = 3;
const BRIEFED_FACTS: usize = 5;
/// Each [`Tier`], in words that a planner knows.
const TIERS: [&str; 5] = ["plot", "characters", "setting", "events", "style"];
/// The fewest that make a clause a move.
const MOVE_WORDS: usize = 4;
/// Of a card, which the player waits for the planner to read.
const DESCRIPTION_CHARS: usize = 2000;

pub struct Director<'a, 'l>(pub(super) Desk<'a, 'l>);

/// One stage's version of the bible, and what is wrong with it.
struct Draft {
    bible: Bible,
    text: String,
    faults: Vec<String>,
}

impl Director<'_, '_> {
    /// Does `task`, the next of `plan`. If it is stopped, `plan` is as it was.
    pub fn work(&mut self, task: Task, plan: &mut Plan, story: &Story) -> Result<()> {
        let seen = plan.story_seen(story);
        let (bible, next_window) = match task {
            Task::Heed => {
                let tier = plan
                    .next_direction(story)
                    .map(|direction| self.tier(direction))
                    .transpose()?;
                plan.heed(tier.unwrap_or(Tier::Telling), story);
                return Ok(());
            }
            Task::Revise => self.revise(plan, &seen)?,
            Task::Sketch => (
                self.draft(Task::Arc, &plan.bible, &seen, &[], 0)?.bible,
                None,
            ),
            _ => (self.best_draft(task, &plan.bible, &seen)?, None),
        };
        plan.finish(task, bible, next_window, story);
        Ok(())
    }

    pub fn look_of(&mut self, guest: &Guest, story: &Story) -> Result<Look> {
        let (script, excerpt) = (
            self.0.script,
            guest
                .description
                .chars()
                .take(DESCRIPTION_CHARS)
                .collect::<String>(),
        );
        let message = self.render(
            "guest",
            json!({"name": guest.name, "description": format!("{excerpt}.")}),
        )?;
        let descriptor = self.0.ask(&message, story.seed, |page| {
            stages::described_look(page, script, &guest.description)
        })?;
        Look::parse(Kind::Character, &descriptor).with_context(|| {
            format!(
                "the planner wrote no whole look for {}; loosen bias.ban or grammars/picture.gbnf",
                guest.name
            )
        })
    }

    /// What the hero does next, when nobody is playing.
    pub fn next_move(&mut self, bible: &Bible, story: &Story) -> Result<String> {
        let narration = story
            .last_turn()
            .map_or(&*story.premise, |turn| turn.narration());
        let hero = bible
            .characters
            .first()
            .map(|hero| format!("I am {}. My motive: {}", hero.personality, hero.motive));
        let message = self.render("move", json!({"premise": premise(story), "hero": Vec::from_iter(hero), "narration": narration}))?;
        let recent = openings(story.turns().rev().take(3).map(|turn| &turn.action.text));
        // Its first clause is the deed, and the rest would tell how it goes.
        let (script, is_enough) = (self.0.script, &|text: &str| {
            text.ends_with(',') && text.split(' ').count() >= MOVE_WORDS
        });
        let line = Line {
            avoided: &recent,
            is_enough,
            ..Line::new(
                &script.templates.bible_grammar,
                "move",
                &script.settings.sampler.spread,
            )
        };
        let text = self
            .0
            .ask(&message, story.seed, |page| page.write("My move", &line))?;
        Ok(text
            .strip_suffix(',')
            .map_or(text.clone(), |clause| format!("{clause}.")))
    }

    /// The first draft that its critic passes, or else the best of them.
    fn best_draft(&mut self, task: Task, bible: &Bible, story: &Story) -> Result<Bible> {
        let (rounds, mut notes, mut drafts) = (
            self.0.script.settings.director.rounds,
            Vec::new(),
            Vec::new(),
        );
        for round in 0..rounds {
            let draft = self.draft(task, bible, story, &notes, round)?;
            let (score, objections) = if rounds > 1 {
                self.criticise(task, bible, &draft, story)?
            } else {
                Default::default()
            };
            let rank = (
                draft.bible.flaws(story).len(),
                draft.faults.len(),
                std::cmp::Reverse(score),
            );
            notes = [draft.faults, objections].concat();
            notes.dedup();
            drafts.push((rank, draft.bible));
            if notes.is_empty() {
                break;
            }
        }
        Ok(drafts
            .into_iter()
            .min_by_key(|(rank, _)| *rank)
            .map_or_else(|| bible.clone(), |(_, best)| best))
    }

    fn draft(
        &mut self,
        task: Task,
        bible: &Bible,
        story: &Story,
        notes: &[String],
        round: u64,
    ) -> Result<Draft> {
        let (script, message) = (self.0.script, self.stage_prompt(task, bible, story, notes)?);
        let fill = |page: &mut Page| {
            let mut new = bible.clone();
            match task {
                Task::Characters => new.characters = stages::characters(page, script, story)?,
                Task::Places => new.places = stages::places(page, script)?,
                Task::Beats => new.beats = beats::write(page, bible, story)?,
                _ => stages::arc(page, &mut new, story)?,
            }
            stages::drop_stale_names(&mut new, story);
            Ok(Draft {
                faults: [new.flaws(story), weaknesses(&page.sentences)].concat(),
                text: page.text.clone(),
                bible: new,
            })
        };
        self.0.ask(&message, story.seed.wrapping_add(round), fill)
    }

    /// Scores a draft against each line of its prompt that opens with a dash. Gives the sum, and the rules that it breaks.
    fn criticise(
        &mut self,
        task: Task,
        bible: &Bible,
        draft: &Draft,
        story: &Story,
    ) -> Result<(usize, Vec<String>)> {
        let prompt = self.stage_prompt(task, bible, story, &[])?;
        let rules: Vec<_> = prompt
            .lines()
            .filter_map(|line| line.strip_prefix("- "))
            .collect();
        let message = self.render(
            "critic",
            json!({"premise": premise(story), "draft": draft.text}),
        )?;
        self.0.ask(&message, story.seed, |page| {
            let (mut sum, mut broken) = (0, Vec::new());
            for rule in rules {
                page.given("Rule", rule);
                let score = 1 + page.choose("Score", &["1", "2", "3", "4", "5"])?;
                sum += score;
                broken
                    .extend((score < PASSING_SCORE).then(|| format!("it broke this rule: {rule}")));
            }
            Ok((sum, broken))
        })
    }

    fn tier(&mut self, direction: &Direction) -> Result<Tier> {
        if let Some(tier) = direction.tier {
            return Ok(tier);
        }
        let message = self.render("heed", json!({"direction": direction.text}))?;
        self.0.ask(&message, 0, |page| {
            page.given("Instruction", &direction.text);
            Ok(Tier::ALL[page.choose("Changes", &TIERS)?])
        })
    }

    fn stage_prompt(
        &self,
        task: Task,
        bible: &Bible,
        story: &Story,
        notes: &[String],
    ) -> Result<String> {
        self.render(
            task.word(),
            json!({"brief": self.brief(task, bible, story)?, "notes": notes}),
        )
    }

    /// The story so far, and the stages of the bible above `task`. It holds no secret.
    fn brief(&self, task: Task, bible: &Bible, story: &Story) -> Result<String> {
        let (record, script) = (story.record(), self.0.script);
        let mut lines = Vec::from_iter(
            record
                .get(EntryId::PLAYER)
                .map(|hero| format!("HERO: {}", hero.name)),
        );
        lines.extend(record.scene_lines());
        let recent: Vec<_> = story.turns().rev().take(BRIEFED_FACTS).collect();
        lines.extend(
            recent
                .iter()
                .rev()
                .map(|turn| format!("SO FAR: {}", turn.gist())),
        );
        lines.extend(
            record
                .dead()
                .take(BRIEFED_FACTS)
                .map(|entry| format!("DEAD: {}", entry.name)),
        );
        if task > Task::Arc {
            lines.extend([
                format!("A PLOT: {}", bible.a_plot),
                format!("B PLOT: {}", bible.b_plot),
            ]);
            lines.extend(
                bible
                    .arc
                    .iter()
                    .map(|(act, text)| format!("{}: {text}", act.word().to_uppercase())),
            );
        }
        if task > Task::Places {
            lines.extend(bible.characters.iter().map(|role| {
                format!(
                    "CHARACTER: {} ({}). {}",
                    role.name, role.personality, role.motive
                )
            }));
            lines.extend(
                bible
                    .places
                    .iter()
                    .map(|place| format!("PLACE: {} ({})", place.name, place.objects)),
            );
        }
        if task <= Task::Characters {
            let mut names = stages::fresh_names(script, story);
            names.retain(|name| record.find(Kind::Character, name).is_none());
            lines.extend(
                (!names.is_empty()).then(|| format!("NAMES for newcomers: {}", names.join(", "))),
            );
        }
        let directions: Vec<_> = record
            .course()
            .standing()
            .iter()
            .map(|direction| &direction.text)
            .collect();
        let rating = script.settings.content.rating;
        self.render("brief", json!({"premise": premise(story), "lines": lines, "directions": directions, "for_everyone": rating == Rating::Everyone, "for_adults": rating == Rating::Mature}))
    }

    fn render(&self, name: &str, variables: Value) -> Result<String> {
        self.0
            .script
            .templates
            .render(&format!("director/{name}"), &variables)
    }
}

fn premise(story: &Story) -> String {
    match story.record().course().sequels.last() {
        Some(sequel) => format!(
            "{} That story is over, and this is its sequel: {sequel}",
            story.premise
        ),
        None => story.premise.clone(),
    }
}

/// A broken override shows before play.
pub fn check_prompts(script: &Script) -> Result<()> {
    let stage = json!({"brief": "A", "notes": []});
    let prompts = [
        (
            "brief",
            json!({"premise": "A", "lines": [], "directions": [], "for_everyone": false, "for_adults": false}),
        ),
        ("critic", json!({"premise": "A", "draft": "A"})),
        ("revise", json!({"brief": "A", "causes": [], "beats": []})),
        ("heed", json!({"direction": "A"})),
        (
            "move",
            json!({"premise": "A", "hero": [], "narration": "A"}),
        ),
        ("guest", json!({"name": "A", "description": "A"})),
        ("reword", json!({"sentence": "A"})),
        (
            "voice",
            json!({"name": "A", "personality": "A", "speech": "A", "line": "A"}),
        ),
    ];
    let stages = ["arc", "characters", "places", "beats"].map(|name| (name, stage.clone()));
    prompts
        .iter()
        .chain(&stages)
        .try_for_each(|(name, variables)| {
            script
                .templates
                .render(&format!("director/{name}"), variables)
                .map(drop)
        })
}
