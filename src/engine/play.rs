//! One command against an open campaign. The story changes only after the save has.

use std::time::Instant;

use anyhow::{Result, anyhow, bail};

use super::directing::Backroom;
use super::recollection::{Recollection, keep_summary};
use super::studio::Studio;
use super::{Command, Event, Pace, Stage, Table, reports, sounds, travel};
use crate::campaign::{MediaKind, Shared};
use crate::media::{Reading, picture_prompt};
use crate::narrator::{Cue, Narrator, Progress};
use crate::story::bible::Plan;
use crate::story::dice::Roll;
use crate::story::{
    Action, Calls, Change, Correction, Edit, Length, Manner, Plot, Refusal, Ruling, Step, StepId,
    Story, Trace, Turn,
};

pub struct Play<'a> {
    pub table: &'a Table,
    pub narrator: &'a mut Narrator,
    pub recollection: &'a mut Recollection,
    pub studio: &'a Studio,
    pub campaign: &'a Shared,
    pub story: &'a mut Story,
    pub request: u64,
    pub pace: Pace,
    pub recorded: &'a [Calls],
    /// A turn that couldn't be saved, with the step that it follows.
    pub unsaved: &'a mut Option<(Option<StepId>, Turn)>,
}

impl Play<'_> {
    pub fn begin(&mut self) -> Result<()> {
        if self.story.last_turn().is_some() {
            return self.studio.resume(self.campaign, self.story);
        }
        self.welcome(Vec::new())?;
        self.keep_pace()?;
        self.take_turn(
            self.story.clone(),
            Action::new(Manner::Opening, &self.story.premise),
        )
    }

    pub fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            // An opening scene that was cancelled, or failed, comes before anything else.
            Command::Retry
            | Command::Auto
            | Command::Act(Action {
                manner: Manner::Continue,
                ..
            }) if self.story.last_turn().is_none() => self.begin(),
            Command::Act(action) if self.story.last_turn().is_none() => {
                self.begin().and_then(|()| self.act(Some(action)))
            }
            Command::Act(action) => self.act(Some(action)),
            Command::Auto => self.act(None),
            Command::SecondDraft => self.second_draft(),
            Command::Intervene(intervention) => self.intervene(intervention),
            Command::Retry => self.retry(),
            Command::Rewrite(narration) => self.rewrite(narration),
            Command::Correct(correction) => self.correct(&correction),
            Command::Travel(way) => {
                *self.story = travel::go(&mut self.campaign.lock(), &way)?;
                self.table.speaker.hush();
                self.table.emit(Event::Moved(self.story.clone()));
                self.announce_takes()
            }
            Command::Bookmark(name) => {
                travel::bookmark(&mut self.campaign.lock(), &name)?;
                self.done(&format!("Bookmarked. /goto {name} comes back here."))
            }
            Command::Show(report) => {
                let sheet = reports::write(report, self)?;
                self.table.emit(Event::Report(sheet));
                Ok(())
            }
            Command::Redraw(detail) => self.redraw(detail),
            Command::Replay => self.studio.replay(self.campaign, last_turn(self.story)?),
            Command::Mute => self.done(if self.table.speaker.is_muted() {
                "The sound is muted."
            } else {
                "The sound is on."
            }),
            Command::Ambience if self.studio.sounds().is_empty() => bail!(Refusal::from(
                "there is no ambience; it needs sound.ambience = true and a voice"
            )),
            Command::Ambience => self.done(if self.table.speaker.has_ambience() {
                "Ambience is on."
            } else {
                "Ambience is off. To keep it off, set sound.ambience = false."
            }),
            Command::Skip | Command::Quit => Ok(()),
        }
    }

    pub fn announce_takes(&self) -> Result<()> {
        let Some(last) = self.story.last_turn() else {
            return Ok(());
        };
        let takes = self.campaign.lock().tree()?.takes(last.id);
        self.table.emit(Event::Takes {
            this: takes.partition_point(|take| *take <= last.id),
            of: takes.len(),
        });
        Ok(())
    }

    /// With no action, the director chooses one.
    fn act(&mut self, action: Option<Action>) -> Result<()> {
        if self.story.turns_left() == Some(0) {
            bail!(Refusal::from(
                "the story has ended; /sequel begins the next, and /length endless goes on with this one"
            ));
        }
        self.keep_pace()?;
        let action = action.map_or_else(|| self.next_move(), Ok)?;
        self.take_turn(self.story.clone(), action)
    }

    /// Tells, saves and shows the turn that follows `story`.
    pub(super) fn take_turn(&mut self, story: Story, action: Action) -> Result<()> {
        let plan = Backroom {
            narrator: self.narrator,
            campaign: self.campaign,
            story: &story,
        }
        .plan()?;
        let id = self.next_id(&story)?;
        let roll =
            Roll::for_action(&action, &story).filter(|_| self.narrator.settings().world.dice);
        self.table.emit(Event::Began {
            number: story.turns().count() + 1,
            id,
            action: action.clone(),
            roll,
        });
        let reading = self.studio.begin_reading(id, story.record());
        let told =
            match self.unsaved.take().filter(|(head, turn)| {
                *head == story.head() && turn.id == id && turn.action == action
            }) {
                Some((_, turn)) => {
                    self.table.emit(Event::Text(turn.narration().to_owned()));
                    reading.iter().for_each(|reading| {
                        reading.push(turn.narration());
                        reading.finish();
                    });
                    Ok(turn)
                }
                None => {
                    let cue = Cue {
                        roll,
                        sounds: self.studio.sounds(),
                        recorded: self.recorded.get(story.turns().count()),
                        ..Cue::bare(id, &action)
                    };
                    self.tell(&story, cue, reading.as_ref())
                }
            };
        let saved = told.and_then(|turn| {
            let unsaved = (story.head(), turn.clone());
            self.commit_turn(story, turn, &plan).map_err(|cause| {
                *self.unsaved = Some(unsaved);
                anyhow!("{cause:#}. Earlier turns are safe. Once that is mended, send the same line again to save this turn")
            })
        });
        saved.inspect_err(|_| self.table.speaker.hush())?;
        self.studio.keep_reading(self.campaign, reading, id);
        let turn = last_turn(self.story)?;
        self.studio.soundscape.cue(&turn.changes, turn.narration());
        self.studio
            .paint(self.campaign, self.story, turn, self.story.record());
        if turn.is_epilogue() {
            self.done("The end. /sequel begins a new story in this world, and `talewright export` makes a keepsake of this one.")?;
        }
        self.announce_takes()
    }

    /// A plan is saved with each turn that begins one of its beats, whatever later becomes of the steps before.
    fn commit_turn(&mut self, mut story: Story, turn: Turn, plan: &Plan) -> Result<()> {
        let has_beat = turn
            .briefing
            .lead
            .as_ref()
            .is_some_and(|lead| !lead.beats.is_empty());
        let plan = has_beat
            .then(|| serde_json::to_vec(plan))
            .transpose()?
            .map(|json| (turn.id, MediaKind::Plan, json));
        // One undo takes back a sequel with its first turn.
        let ending = match story.steps() {
            [.., ending, last] if matches!(last.changes(), [Change::Plot(Plot::Sequel(_))]) => {
                Some(ending.id())
            }
            _ => None,
        };
        story.push(Step::from(turn));
        self.commit(story, ending, plan.as_slice(), Event::Told)
    }

    fn tell(&mut self, story: &Story, mut cue: Cue, reading: Option<&Reading>) -> Result<Turn> {
        let (table, started, id, action) = (self.table, Instant::now(), cue.id, cue.action.clone());
        self.recollection.follow(self.campaign, story, &mut || {
            table.still_wants(self.request)
        })?;
        cue.memories = self.recollection.bearing_on(&action, story)?;
        cue.lore = self.recollection.lore_for(&action, story);
        let (mut stage, mut first_word) = (Stage::Narrating, None);
        let mut told = self.narrator.tell(story, cue, &mut |progress| {
            match progress {
                Progress::Reading { done, total } => table.show_reading(done, total),
                Progress::Writing => table.emit(Event::Busy(stage)),
                Progress::Draft(words) => table.emit(Event::Draft(words.to_owned())),
                Progress::Narration(piece) => {
                    table.emit(Event::Text(piece.to_owned()));
                    reading.inspect(|reading| reading.push(piece));
                }
                Progress::Narrated => {
                    stage = Stage::Staging;
                    reading.inspect(|reading| reading.finish());
                }
                Progress::Summarised { .. } => keep_summary(self.campaign, progress),
            }
            if matches!(progress, Progress::Draft(_) | Progress::Narration(_)) {
                first_word.get_or_insert(started.elapsed());
            }
            table.still_wants(self.request)
        })?;
        told.trace.first_word_ms = first_word.unwrap_or_default().as_millis() as u64;
        told.trace.whole_ms = started.elapsed().as_millis() as u64;
        told.ruling.cast(&self.narrator.settings().voice.narrator);
        let prompt = picture_prompt(&told.ruling.record, &told.calls.action, &told.shot);
        Ok(told.into_turn(id, action, prompt))
    }

    fn redraw(&mut self, detail: Option<String>) -> Result<()> {
        last_turn(self.story)?;
        // A step with no changes holds the player's own picture, which is kept. An edit has a step too, so that it can be undone.
        let is_own = self
            .story
            .steps()
            .last()
            .is_some_and(|step| step.changes().is_empty());
        if (is_own || detail.is_some()) && self.studio.wake_painter() {
            self.picture_step(None)?;
        }
        self.studio
            .redraw(self.campaign, self.story, last_turn(self.story)?, detail)
    }

    /// Edits made since the last turn come along, unless they were about someone whom it introduced.
    fn retry(&mut self) -> Result<()> {
        let (mut earlier, edits) = self.story.before_last_turn();
        let mut record = earlier.record().clone();
        let (mut edits, left): (Vec<_>, Vec<_>) = edits.into_iter().partition(|change| {
            let is_known = record.knows_subject_of(change);
            record.apply(std::slice::from_ref(change));
            is_known
        });
        if !left.is_empty() {
            self.table.emit(Event::Notice("Your edits of the pins that this turn made stay with the old take; /take goes back to it".to_owned()));
        }
        // A length now counts from one turn earlier.
        for change in &mut edits {
            if let Change::Plot(Plot::Lasts(Length(Some(turns)))) = change {
                *turns = turns.saturating_add(1);
            }
        }
        self.push_edit(&mut earlier, edits)?;
        self.take_turn(earlier, last_turn(self.story)?.action.clone())
    }

    /// A new take with the player's words, the old one's picture, and those of its changes that the new words still show.
    fn rewrite(&mut self, narration: String) -> Result<()> {
        let (old, (mut story, edits)) = (last_turn(self.story)?, self.story.before_last_turn());
        if old.narration() == narration {
            bail!(Refusal::from("that is the narration already"));
        }
        let (id, calls) = (
            self.next_id(&story)?,
            Calls {
                text: narration,
                ..old.calls.clone()
            },
        );
        let (mut ruling, _) = Ruling::after(&old.action, &calls, story.record())?;
        ruling.cast(&self.narrator.settings().voice.narrator);
        let Ruling { record, changes } = ruling;
        let responses = self.narrator.responses(&calls, &record)?;
        let picture = self.campaign.lock().picture(&self.story.scene(old.id))?;
        story.push(Step::from(Turn {
            id,
            calls,
            responses,
            changes,
            trace: Trace::default(),
            ..old.clone()
        }));
        self.push_edit(&mut story, edits)?;
        self.commit(story, self.story.head(), &[], Event::Moved)?;
        if let Some(png) = picture {
            self.campaign.lock().attach(id, MediaKind::Picture, &png)?;
            self.table.emit(Event::Picture(id));
        }
        self.studio.complete(
            self.campaign,
            self.story,
            last_turn(self.story)?,
            self.story.record(),
            true,
        )?;
        self.announce_takes()
    }

    fn correct(&mut self, correction: &Correction) -> Result<()> {
        let (mut story, changes) = (self.story.clone(), correction.changes(self.story.record())?);
        changes
            .iter()
            .try_for_each(|change| sounds::check(change, self.studio))?;
        self.push_edit(&mut story, changes.clone())?;
        self.commit(story, None, &[], Event::Moved)?;
        self.studio.soundscape.cue(&changes, "");
        let record = self.story.record();
        let sounds = changes
            .iter()
            .filter_map(|change| Some(record.describe_sound(change.sounding()?)));
        self.done(
            &record
                .lines_of_edit(&changes)
                .into_iter()
                .chain(sounds)
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }

    pub(super) fn push_edit(&self, story: &mut Story, changes: Vec<Change>) -> Result<()> {
        if !changes.is_empty() {
            story.push(Step::Edit(Edit {
                id: self.next_id(story)?,
                changes,
            }));
        }
        Ok(())
    }

    /// `story` may already end in a step that isn't saved yet.
    pub(super) fn next_id(&self, story: &Story) -> Result<StepId> {
        Ok(self
            .campaign
            .lock()
            .next_id()?
            .max(story.head().map_or(StepId::FIRST, StepId::next)))
    }

    pub(super) fn commit(
        &mut self,
        story: Story,
        replaces: Option<StepId>,
        media: &[(StepId, MediaKind, Vec<u8>)],
        announce: fn(Story) -> Event,
    ) -> Result<()> {
        self.campaign.lock().commit_with(&story, replaces, media)?;
        *self.story = story.clone();
        self.table.emit(announce(story));
        Ok(())
    }

    pub(super) fn done(&self, answer: &str) -> Result<()> {
        self.table.emit(Event::Done(answer.to_owned()));
        Ok(())
    }
}

pub fn last_turn(story: &Story) -> Result<&Turn, Refusal> {
    story
        .last_turn()
        .ok_or_else(|| "the opening scene isn't told yet; /retry tells it".into())
}
