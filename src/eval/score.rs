//! What playthroughs come to. Sentences are judged by the guards' own rules, whether or not the guards were on.

use std::collections::HashSet;

use serde::Serialize;

use super::playthrough::Playthrough;
use crate::story::guards::{Guard, Judge, is_vague};
use crate::story::{Change, Trace, Turn, prose};

#[derive(Debug, Default, Serialize)]
pub struct Score {
    pub settings: String,
    pub turns: usize,
    /// Turns with no repair.
    pub kept_protocol: usize,
    /// Turns in which the planner wrote both responses itself.
    pub unaided: usize,
    pub repairs: usize,
    pub redraws: usize,
    pub sentences: usize,
    /// Sentences of the final narration that each guard would stop.
    pub repeats: usize,
    pub acts_for_player: usize,
    pub menus: usize,
    pub dead_act: usize,
    pub contradicts_pin: usize,
    pub vague_pins: usize,
    pub repins: usize,
    /// Characters whom the world has as dead at the end. A death that it missed can't be guarded.
    pub deaths: usize,
    /// The share of four-word phrases that the campaign had used before. It owes nothing to the guards' rules.
    pub phrases_reused: f64,
    pub facts_asked: usize,
    pub facts_in_context: usize,
    pub facts_used: usize,
    /// The share of words that Whisper heard wrong, if the turns were spoken.
    pub word_errors: Option<f64>,
    /// The rest are medians of the turns after each opening scene.
    pub words: f64,
    pub read_tokens: f64,
    pub written_tokens: f64,
    pub upkeep_tokens: f64,
    pub first_word_s: f64,
    pub whole_turn_s: f64,
    /// The call opener's probability, with its bias.
    pub opener_chance: f64,
}

impl Score {
    pub(super) fn of(settings: &str, played: &[Playthrough]) -> Self {
        let turns = || played.iter().flat_map(|play| play.story.turns());
        let median = |measure: &dyn Fn(&Turn) -> f64| {
            let later = played.iter().flat_map(|play| play.story.turns().skip(1));
            median(later.map(measure).collect()).unwrap_or_default()
        };
        let (misheard, heard) = played
            .iter()
            .flat_map(|play| &play.heard)
            .fold((0, 0), |sum, turn| (sum.0 + turn.0, sum.1 + turn.1));
        let sum = |count: fn(&Trace) -> usize| turns().map(|turn| count(&turn.trace)).sum();
        let (asked, changes) = (
            || played.iter().flat_map(|play| &play.asked),
            || turns().flat_map(|turn| &turn.changes),
        );
        let verdicts: Vec<_> = played.iter().flat_map(verdicts).collect();
        let stopped = |guard| {
            verdicts
                .iter()
                .filter(|guards| guards.contains(&guard))
                .count()
        };
        let vague = |change: &Change| match change {
            Change::Pin(entry) => entry
                .look
                .traits()
                .filter(|(part, phrase)| is_vague(*part, phrase))
                .count(),
            _ => 0,
        };
        Self {
            settings: settings.to_owned(),
            turns: turns().count(),
            kept_protocol: sum(|trace| trace.repairs.is_empty().into()),
            unaided: sum(|trace| trace.unaided.into()),
            repairs: sum(|trace| trace.repairs.len()),
            redraws: sum(|trace| trace.redraws.len()),
            sentences: verdicts.len(),
            repeats: stopped(Guard::Repeats),
            acts_for_player: stopped(Guard::Agency),
            menus: stopped(Guard::Menus),
            dead_act: stopped(Guard::Dead),
            contradicts_pin: stopped(Guard::Pins),
            vague_pins: changes().map(vague).sum(),
            repins: changes().filter_map(Change::repinned).count(),
            deaths: played
                .iter()
                .map(|play| play.story.record().dead().count())
                .sum(),
            phrases_reused: phrases_reused(played),
            facts_asked: asked().count(),
            facts_in_context: asked().filter(|asked| asked.in_context).count(),
            facts_used: asked().filter(|asked| asked.used).count(),
            word_errors: (heard > 0).then(|| misheard as f64 / heard as f64),
            words: median(&|turn| turn.narration().split(' ').count() as f64),
            read_tokens: median(&|turn| turn.trace.read_tokens as f64),
            written_tokens: median(&|turn| turn.trace.written_tokens as f64),
            upkeep_tokens: median(&|turn| turn.trace.upkeep_tokens as f64),
            first_word_s: median(&|turn| turn.trace.first_word_ms as f64) / 1e3,
            whole_turn_s: median(&|turn| turn.trace.whole_ms as f64) / 1e3,
            opener_chance: median(&|turn| turn.trace.opener_chance[1].into()),
        }
    }

    fn cells(&self) -> [(&'static str, String); 15] {
        let of_turns = |count: usize| format!("{count}/{}", self.turns);
        let of_sentences = |count: usize| {
            format!(
                "{:.0}%",
                100.0 * count as f64 / self.sentences.max(1) as f64
            )
        };
        [
            ("Settings", self.settings.clone()),
            ("Protocol", of_turns(self.kept_protocol)),
            ("Repairs", self.repairs.to_string()),
            ("Redraws", self.redraws.to_string()),
            ("Repeats", of_sentences(self.repeats)),
            ("For you", of_sentences(self.acts_for_player)),
            ("Menus", of_sentences(self.menus)),
            (
                "Dead, acting",
                format!("{}, {}", self.deaths, self.dead_act),
            ),
            ("Drift", self.contradicts_pin.to_string()),
            ("Vague", self.vague_pins.to_string()),
            (
                "Facts seen, used",
                format!(
                    "{}, {} of {}",
                    self.facts_in_context, self.facts_used, self.facts_asked
                ),
            ),
            ("Words", format!("{:.0}", self.words)),
            (
                "Written, upkeep",
                format!("{:.0}, {:.0}", self.written_tokens, self.upkeep_tokens),
            ),
            (
                "Misheard",
                self.word_errors
                    .map_or("-".to_owned(), |share| format!("{:.1}%", 100.0 * share)),
            ),
            (
                "First, whole",
                format!("{:.1}, {:.0} s", self.first_word_s, self.whole_turn_s),
            ),
        ]
    }
}

/// A Markdown table, with a row for each score.
pub fn table(scores: &[Score]) -> String {
    let titles = Score::default().cells().map(|(title, _)| title.to_owned());
    let mut rows = vec![
        titles.clone(),
        titles.clone().map(|title| "-".repeat(title.len())),
    ];
    rows.extend(
        scores
            .iter()
            .map(|score| score.cells().map(|(_, cell)| cell)),
    );
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or_default()
    };
    let line = |row: &[String; 15]| {
        row.iter()
            .enumerate()
            .map(|(column, cell)| format!("| {cell:0$} ", width(column)))
            .collect::<String>()
            + "|\n"
    };
    rows.iter().map(line).collect()
}

/// The objections to each sentence, as the story stood when it was written.
fn verdicts(play: &Playthrough) -> Vec<Vec<Guard>> {
    let (mut before, mut verdicts) = (play.story.first_steps(0), Vec::new());
    for step in play.story.steps() {
        if let Some(turn) = step.turn() {
            verdicts.extend(
                Judge::new(&before, &turn.action)
                    .review(turn.narration())
                    .into_iter()
                    .map(|(_, guards)| guards),
            );
        }
        before.push(step.clone());
    }
    verdicts
}

fn phrases_reused(played: &[Playthrough]) -> f64 {
    let (mut all, mut distinct) = (0, 0);
    for play in played {
        let words: Vec<_> = play
            .story
            .turns()
            .flat_map(|turn| prose::words(turn.narration()))
            .collect();
        all += words.windows(4).count();
        distinct += words.windows(4).collect::<HashSet<_>>().len();
    }
    (all - distinct) as f64 / all.max(1) as f64
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some(
        values
            .get(values.len() / 2)?
            .midpoint(values[(values.len() - 1) / 2]),
    )
}
