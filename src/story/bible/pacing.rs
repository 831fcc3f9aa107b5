//! When each beat begins, and all that the narrator is told of it.

use serde::{Deserialize, Serialize};

use super::{Act, Beat, BeatId, Bible, is_dead};
use crate::story::{Kind, Record, Story};

/// The turns of a beat, in an endless story.
const BEAT_TURNS: usize = 3;
/// While it is only a sketch, the rising action lasts as long as this many beats.
const SKETCHED_BEATS: usize = 4;

/// It goes with the turn that begins a beat, and with the epilogue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lead {
    /// More than one where closing beats are merged.
    pub beats: Vec<BeatId>,
    pub pressures: Vec<String>,
    pub place: String,
    /// Each as a name, with their look if they are new, and their way of speaking.
    pub cast: Vec<String>,
    pub feeling: String,
    pub secrets: Vec<String>,
    /// Those that must pay off.
    pub hooks: Vec<String>,
    pub is_epilogue: bool,
}

impl Bible {
    /// For the turn that follows `story`. `None` while the beat in hand goes on.
    pub fn lead(&self, story: &Story) -> Option<Lead> {
        let record = story.record();
        // The turns before the epilogue.
        let room = match story.turns_left() {
            Some(0) => return None,
            Some(1) => {
                return Some(Lead {
                    hooks: hooks(record),
                    is_epilogue: true,
                    ..Lead::default()
                });
            }
            left => left.map(|left| left - 1),
        };
        let (past, ahead) = self.divide(story);
        let scenes = scenes(
            ahead,
            room,
            past.last().is_some_and(|beat| beat.act >= Act::Falling),
        );
        let is_sketch = ahead.iter().all(|beat| beat.place.is_empty());
        // In half beats.
        let weight = |beat: &Beat| match beat.act {
            Act::Rising if is_sketch => 2 * SKETCHED_BEATS,
            Act::Falling | Act::Resolution => 1,
            _ => 2,
        };
        let latest = story
            .turns()
            .rev()
            .enumerate()
            .find(|(_, turn)| turn.briefing.lead.is_some());
        if let Some((since, _)) = latest.filter(|(_, turn)| !turn.is_epilogue()) {
            let (held, current) = (since + 1, past.last().map_or(2, weight));
            let later: usize = scenes.iter().map(|scene| weight(&scene[0])).sum();
            let span = room.map_or((BEAT_TURNS * current).div_ceil(2), |room| {
                room.saturating_add(held)
                    .saturating_mul(current)
                    .div_ceil(current + later)
            });
            if held < span && room.is_none_or(|room| room > scenes.len()) {
                return None;
            }
        }
        let scene = scenes.first()?;
        let pays_off = room.is_some() && scene[0].act >= Act::Falling;
        Some(Lead {
            hooks: if pays_off { hooks(record) } else { Vec::new() },
            ..self.stage(scene, record)?
        })
    }

    fn stage(&self, scene: &[Beat], record: &Record) -> Option<Lead> {
        let last = scene.last()?;
        let part = |name: &String| {
            let Some(role) = self.role(name) else {
                return name.clone();
            };
            match record.find(Kind::Character, name) {
                Some(known) => format!("{} (sounds {})", known.name, role.speech),
                None => format!("{name} ({}; sounds {})", role.look, role.speech),
            }
        };
        let secret = |beat: &Beat| {
            self.role(&beat.reveals)
                .map(|role| format!("{}: {}", role.name, role.secret))
        };
        let unseen = self
            .location(&last.place)
            .filter(|_| record.find(Kind::Place, &last.place).is_none());
        Some(Lead {
            beats: scene.iter().map(|beat| beat.id).collect(),
            pressures: scene.iter().map(|beat| beat.pressure.clone()).collect(),
            place: unseen.map_or(last.place.clone(), |place| {
                format!("{} ({})", place.name, place.look)
            }),
            cast: last
                .cast
                .iter()
                .filter(|name| !is_dead(name, record))
                .map(part)
                .collect(),
            feeling: last.feeling.clone(),
            secrets: scene.iter().filter_map(secret).collect(),
            ..Lead::default()
        })
    }
}

/// The beats that fit in `room` turns. The closing ones are merged into two, or one, before any is left out.
fn scenes(ahead: &[Beat], room: Option<usize>, is_closing: bool) -> Vec<&[Beat]> {
    let Some(room) = room else {
        return ahead.chunks(1).collect();
    };
    let (early, closing) = ahead.split_at(ahead.partition_point(|beat| beat.act < Act::Falling));
    let closing_scenes = if !is_closing && early.len() + 2 <= room {
        2
    } else {
        1
    };
    let mut scenes: Vec<_> = early
        .chunks(1)
        .chain(closing.chunks(closing.len().div_ceil(closing_scenes).max(1)))
        .collect();
    while scenes.len() > room {
        let least_missed = [Act::Rising, Act::Exposition]
            .into_iter()
            .find_map(|act| scenes.iter().position(|scene| scene[0].act == act));
        scenes.remove(least_missed.unwrap_or(scenes.len() - 1));
    }
    scenes
}

fn hooks(record: &Record) -> Vec<String> {
    record
        .world()
        .hooks()
        .iter()
        .map(|hook| hook.text.clone())
        .collect()
}
