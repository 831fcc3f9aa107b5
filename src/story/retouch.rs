//! When a turn may edit the last picture, and not paint a fresh one.

use std::sync::LazyLock;

use regex::Regex;

use super::prose::{self, pattern};
use super::{Calls, EntryId, NONE, Objection, Ruling, Story};

impl Story {
    /// Whether `narration` stays within the last turn's shot. An edit can't pin anyone or move the
    /// player, so any sign of either rules it out.
    pub fn allows_retouch(&self, narration: &str) -> bool {
        static MOVING: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                "(enter|exit|arriv|leav|depart|emerg|appear|vanish|approach|join|follow|flee|climb|descend|cross|travel|stranger|newcomer|someone)(e|es|s|ed|ing)?|(step|walk|run|go|come|head|burst|stride|slip|ride)e?s? (in|into|out|outside|inside|away|off|through|up|down|back)",
            )
        });
        let Some(last) = self.steps().last().and_then(|step| step.turn()) else {
            return false;
        };
        let (shown, others): (Vec<_>, Vec<_>) = self.record().entries().iter().partition(|entry| {
            entry.id == EntryId::PLAYER || last.shot.entries().any(|id| id == entry.id)
        });
        let is_strange_name = |word: &str| {
            let word = word.trim_matches(|c: char| !c.is_alphabetic());
            word.starts_with(char::is_uppercase)
                && prose::words(word).any(|word| !prose::is_filler(&word))
                && !shown.iter().any(|entry| entry.is_named_in(word))
        };
        let narrated = prose::outside_speech("", narration);
        let retouch = Calls {
            text: narration.to_owned(),
            detail: NONE.to_owned(),
            ..Calls::default()
        };
        last.calls.detail.is_empty()
            && !MOVING.is_match(&narrated)
            && !others.iter().any(|entry| entry.is_called_in(&narrated))
            && !prose::sentences(&narrated).iter().flat_map(|sentence| sentence.split(' ').skip(1)).any(is_strange_name)
            // Two entries may share a name.
            && Ruling::of(&retouch.in_last_shot(self), self.record()).is_ok_and(|(_, shot)| shot == last.shot)
    }
}

impl Calls {
    /// An edit's calls gain the shot that it keeps. Others stay as they are.
    pub fn framed(self, story: &Story) -> Result<Self, Objection> {
        match &*self.detail {
            "" => Ok(self),
            _ if story.allows_retouch(&self.text) => Ok(self.in_last_shot(story)),
            _ => Err(Objection::NewShot),
        }
    }

    fn in_last_shot(self, story: &Story) -> Self {
        let (Some(last), record) = (story.last_turn(), story.record()) else {
            return self;
        };
        let names: Vec<_> = last
            .shot
            .characters
            .iter()
            .map(|id| record.name(*id))
            .collect();
        Self {
            action: last.calls.action_with(&self.detail),
            characters: if names.is_empty() {
                NONE.to_owned()
            } else {
                names.join("; ")
            },
            place: record.name(last.shot.place).to_owned(),
            ..self
        }
    }

    pub fn action_with(&self, detail: &str) -> String {
        format!("{}, {detail}", self.action.trim_end_matches('.'))
    }
}
