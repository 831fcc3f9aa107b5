//! Writing the beats, and revising those ahead in overlapping windows.

use anyhow::Result;
use serde_json::json;

use super::Director;
use crate::narrator::scribe::Page;
use crate::story::bible::{Act, Beat, BeatId, Bible, Plan, Task, is_dead, is_name};
use crate::story::{EntryId, Kind, NONE, Story};

/// Beats that are revised together. The last of them opens the next window.
const WINDOW: usize = 4;
const MOST_AHEAD: usize = 12;
/// Of rising action, in an endless story and in the longest.
const RISING_BEATS: [usize; 2] = [4, 8];
const MOST_IN_CAST: usize = 2;
const FEELINGS: [&str; 12] = [
    "curiosity",
    "unease",
    "suspicion",
    "tension",
    "dread",
    "shock",
    "anger",
    "grief",
    "wonder",
    "hope",
    "relief",
    "joy",
];

enum Mend {
    Keep,
    AddAfter(usize),
    Remove(usize),
    /// With the next.
    Swap(usize),
}

/// The engine lays out the acts, so that each has a beat.
pub fn write(page: &mut Page, bible: &Bible, story: &Story) -> Result<Vec<Beat>> {
    let (mut beats, mut acts) = (
        bible.divide(story).0.to_vec(),
        bible.acts_ahead(story).to_vec(),
    );
    if acts.contains(&Act::Climax) {
        let rising = story.turns_left().map_or(RISING_BEATS[0], |left| {
            (left.saturating_sub(2) / 3).clamp(1, RISING_BEATS[1])
        });
        acts.retain(|act| *act != Act::Rising);
        acts.extend(vec![Act::Rising; rising]);
        acts.sort();
    }
    for (number, act) in (1..).zip(acts) {
        let beat = one(page, number, act, &beats, bible, story)?;
        beats.push(beat);
    }
    Ok(beats)
}

impl Director<'_, '_> {
    /// A critique, then one mend, then the window's beats again. Gives the next window's first beat too.
    pub(super) fn revise(&mut self, plan: &Plan, story: &Story) -> Result<(Bible, Option<usize>)> {
        let mut bible = plan.bible.clone();
        let (past, ahead) = plan.bible.divide(story);
        let from = plan.review.from.clamp(past.len(), bible.beats.len());
        let to = bible.beats.len().min(from + WINDOW);
        let mut window = bible.beats[from..to].to_vec();
        if window.is_empty() {
            return Ok((bible, None));
        }
        let lines: Vec<_> = window.iter().map(Beat::line).collect();
        let message = self.render("revise", json!({"brief": self.brief(Task::Revise, &bible, story)?, "causes": plan.review.causes, "beats": lines}))?;
        let rewritten = self.0.ask(&message, story.seed, |page| {
            page.sentence("Critique")?;
            let (labels, mends): (Vec<_>, Vec<_>) = mends(
                &window,
                ahead,
                story
                    .turns_left()
                    .map_or(MOST_AHEAD, |left| MOST_AHEAD.min(left * 2 / 3)),
            )
            .into_iter()
            .unzip();
            match mends[page.choose("Change", &labels)?] {
                Mend::Keep => {}
                Mend::AddAfter(index) => {
                    window.insert(index + 1, Beat::sketch(window[index].act, ""))
                }
                Mend::Remove(index) => _ = window.remove(index),
                Mend::Swap(index) => window.swap(index, index + 1),
            }
            let mut earlier = [&bible.beats[..from], &bible.beats[to..]].concat();
            let mut rewritten = Vec::new();
            for (number, old) in (1..).zip(&window) {
                let beat = Beat {
                    id: old.id,
                    ..one(page, number, old.act, &earlier, &bible, story)?
                };
                earlier.push(beat.clone());
                rewritten.push(beat);
            }
            Ok(rewritten)
        })?;
        let next = (to < bible.beats.len()).then_some(from + rewritten.len() - 1);
        bible.beats.splice(from..to, rewritten);
        Ok((bible, next))
    }
}

/// Those that leave every act a beat, and the acts in order.
fn mends(window: &[Beat], ahead: &[Beat], most_ahead: usize) -> Vec<(String, Mend)> {
    let mut mends = vec![("keep the order".to_owned(), Mend::Keep)];
    for (index, beat) in window.iter().enumerate() {
        let number = index + 1;
        if ahead.len() < most_ahead && beat.act <= Act::Rising {
            mends.push((format!("add a beat after {number}"), Mend::AddAfter(index)));
        }
        if window.len() > 2 && ahead.iter().filter(|other| other.act == beat.act).count() > 1 {
            mends.push((format!("remove beat {number}"), Mend::Remove(index)));
        }
        if window.get(number).is_some_and(|next| next.act == beat.act) {
            mends.push((
                format!("swap beats {number} and {}", number + 1),
                Mend::Swap(index),
            ));
        }
    }
    mends
}

/// The place and the cast are picked from what exists, and the dead are left out. Secrets keep until the climax.
fn one(
    page: &mut Page,
    number: usize,
    act: Act,
    others: &[Beat],
    bible: &Bible,
    story: &Story,
) -> Result<Beat> {
    let record = story.record();
    let here = record.world().here().map(|id| record.name(id));
    let places = distinct(bible.places.iter().map(|place| &*place.name).chain(here));
    let present = record
        .scene()
        .filter(|entry| entry.kind == Kind::Character && entry.id != EntryId::PLAYER);
    let mut people = distinct(
        bible
            .characters
            .iter()
            .skip(1)
            .map(|role| &*role.name)
            .chain(present.map(|entry| &*entry.name)),
    );
    people.retain(|name| !is_dead(name, record));

    page.put(&format!("\nBeat {number}, {}\n", act.word()));
    let place = if places.is_empty() {
        String::new()
    } else {
        places[page.choose("Place", &places)?].clone()
    };
    let mut cast = Vec::new();
    while cast.len() < MOST_IN_CAST && !people.is_empty() {
        let options = [
            &people[..],
            &Vec::from_iter((!cast.is_empty()).then(|| "nobody else".to_owned())),
        ]
        .concat();
        match page.choose(if cast.is_empty() { "With" } else { "And with" }, &options)? {
            index if index < people.len() => cast.push(people.remove(index)),
            _ => break,
        }
    }
    // With someone else as its subject, a beat can't decide for the player.
    let deeds = others
        .iter()
        .filter_map(|beat| Some(beat.pressure.strip_prefix(beat.cast.first()?)?.to_owned()));
    let pressure = match cast.first() {
        Some(name) => page.deed("What happens", name, &deeds.collect::<Vec<_>>())?,
        None => page.sentence("What happens")?,
    };
    let feeling = FEELINGS[page.choose("The audience feels", &FEELINGS)?].to_owned();
    let has_secret = |name: &&String| {
        bible.role(name).is_some_and(|role| !role.secret.is_empty())
            && !others.iter().any(|beat| beat.reveals == **name)
    };
    let mut keepers: Vec<_> = cast.iter().filter(has_secret).map(String::as_str).collect();
    keepers.push(NONE);
    let reveals = if act >= Act::Climax && keepers.len() > 1 {
        keepers[page.choose("Whose secret comes out", &keepers)?]
    } else {
        NONE
    };
    let reveals = if reveals == NONE {
        String::new()
    } else {
        reveals.to_owned()
    };
    Ok(Beat {
        id: BeatId::default(),
        act,
        place,
        cast,
        pressure,
        feeling,
        reveals,
    })
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.fold(Vec::new(), |mut kept, name| {
        kept.extend(is_name(name, &kept).then(|| name.to_owned()));
        kept
    })
}
