//! The player as the author: the story's length, directions, sequels, the bible as a file, their own pictures, and imports.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::directing::InSave;
use super::play::{Play, last_turn};
use super::{Event, Pace, Sheet, Stage};
use crate::campaign::MediaKind;
use crate::config::read_text;
use crate::import;
use crate::media::own_picture;
use crate::story::bible::{BeatId, Bible, Plan};
use crate::story::{
    Action, Change, Direction, Edit, Length, Manner, Plot, Refusal, Step, StepId, prose,
};

const SEQUEL: &str = "Some time passes, and new trouble finds me.";

#[derive(Clone, Debug, PartialEq)]
pub enum Intervention {
    Length(Length),
    Direct(Direction),
    /// With a premise, or with none.
    Sequel(String),
    /// Tells how far the plan has come, and nothing that is in it.
    Progress,
    Spoilers,
    FinishBible,
    SaveBible(PathBuf),
    LoadBible(PathBuf),
    Picture(PathBuf),
    Import(PathBuf),
}

impl Play<'_> {
    pub(super) fn intervene(&mut self, intervention: Intervention) -> Result<()> {
        use Intervention::*;
        if !self.narrator.settings().director.enabled
            && !matches!(
                intervention,
                Length(_) | Direct(_) | Sequel(_) | Picture(_) | Import(_)
            )
        {
            bail!(Refusal::from(
                "there is no bible, since director.enabled = false"
            ));
        }
        last_turn(self.story)?;
        match intervention {
            Length(length) => {
                self.plot(Plot::Lasts(length))?;
                self.done(
                    &self
                        .story
                        .record()
                        .course()
                        .last_turn
                        .map_or("The story has no end.".to_owned(), |last| {
                            format!("The story ends with turn {last}.")
                        }),
                )
            }
            Direct(direction) => self.direct(direction),
            Sequel(premise) => self.sequel(if premise.is_empty() { SEQUEL } else { &premise }),
            Progress => {
                let plan = self.backroom().plan()?;
                self.done(&format!("{} The bible gives away the plot and every secret. To read it anyway: /bible spoilers", progress(&plan, self)))
            }
            Spoilers => {
                let text = self.bible_file()?;
                self.table.emit(Event::Report(Sheet::of_text(
                    "The bible",
                    text.lines().map(String::from),
                )));
                Ok(())
            }
            FinishBible => self
                .finish_plan()
                .and_then(|()| self.done("The bible is up to date.")),
            SaveBible(file) => {
                let text = self.bible_file()?;
                let written = std::fs::File::create_new(&file)
                    .and_then(|mut new| new.write_all(text.as_bytes()));
                written
                    .map_err(|error| Refusal(format!("can't write {}: {error}", file.display())))?;
                self.done(&format!(
                    "Saved, with its spoilers. When you have edited it: /bible load {}",
                    file.display()
                ))
            }
            LoadBible(file) => self.load_bible(&file),
            Picture(file) => self.hang(&file),
            Import(file) => self.import(&file),
        }
    }

    fn direct(&mut self, direction: Direction) -> Result<()> {
        let answer = if direction.lifts_the_others() {
            "Your directions are lifted."
        } else {
            "The narrator follows that from the next turn on. /direct none lifts it."
        };
        self.plot(Plot::Direction(direction))?;
        if self.pace != Pace::Idle {
            self.finish_plan()?;
        }
        self.done(answer)
    }

    fn sequel(&mut self, premise: &str) -> Result<()> {
        if self.story.turns_left() != Some(0) {
            bail!(Refusal::from(
                "this story hasn't ended; /length 3 ends it in three turns"
            ));
        }
        let mut story = self.story.clone();
        self.push_edit(
            &mut story,
            vec![Change::Plot(Plot::Sequel(premise.to_owned()))],
        )?;
        self.take_turn(story, Action::new(Manner::Story, premise))
    }

    fn bible_file(&mut self) -> Result<String> {
        let plan = self.backroom().plan()?;
        if plan.bible.arc.is_empty() {
            bail!(Refusal::from(
                "nothing is planned yet; /bible finish waits for the director"
            ));
        }
        Ok(format!(
            "# {}\n# Beats that are past can't change. Leave each id as it is, and give a new beat none.\n\n{}",
            progress(&plan, self),
            toml::to_string(&plan.bible)?
        ))
    }

    fn load_bible(&mut self, file: &Path) -> Result<()> {
        let refusal = |why: anyhow::Error| Refusal(format!("{why:#}"));
        let text = read_text(file).map_err(refusal)?;
        let bible = parse(&text)
            .with_context(|| format!("{} doesn't parse", file.display()))
            .map_err(refusal)?;
        if self.story.turns_left() == Some(0) {
            bail!(Refusal::from(
                "the story has ended; begin its /sequel first"
            ));
        }
        let old = self.backroom().plan()?.bible;
        let mut flaws = old
            .succeeded_by(bible.clone(), self.story)
            .flaws(self.story);
        let reached = old.divide(self.story).0.last().map(|beat| beat.act);
        let too_late = bible
            .beats
            .iter()
            .find(|beat| Some(beat.act) < reached && beat.id == BeatId::default());
        flaws.extend(too_late.map(|beat| {
            format!(
                "there is a new beat in the {}, which is past",
                beat.act.word()
            )
        }));
        if !flaws.is_empty() {
            bail!(Refusal(format!(
                "in {}, {}",
                file.display(),
                flaws[..flaws.len().min(5)].join("; ")
            )));
        }
        self.plot(Plot::Bible(bible.into()))?;
        let plan = self.backroom().plan()?;
        self.backroom().keep(&plan)?;
        self.done("The story follows your bible from here on.")
    }

    fn import(&mut self, file: &Path) -> Result<()> {
        let import =
            import::read(file, self.story.record()).map_err(|why| Refusal(format!("{why:#}")))?;
        let report = import.report.to_string();
        self.welcome(vec![import.change()])?;
        self.done(&report)
    }

    /// Saves `changes` as one step, with a pin for each imported character who has none.
    pub(super) fn welcome(&mut self, mut changes: Vec<Change>) -> Result<()> {
        let (mut story, mut record) = (self.story.clone(), self.story.record().clone());
        record.apply(&changes);
        while let Some(guest) = record.waiting_guest() {
            self.table.emit(Event::Busy(Stage::Meeting));
            let drafts = InSave::new(self.campaign, self.story);
            let look = self
                .narrator
                .director(&drafts, &mut |_| self.table.still_wants(self.request))
                .look_of(guest, self.story)?;
            changes.push(record.pin_guest(guest, look));
            record.apply(&changes[changes.len() - 1..]);
        }
        if changes.is_empty() {
            return Ok(());
        }
        self.push_edit(&mut story, changes)?;
        self.commit(story, None, &[], Event::Moved)
    }

    fn hang(&mut self, file: &Path) -> Result<()> {
        let png = own_picture(file).map_err(|why| Refusal(format!("{why:#}")))?;
        let id = self.picture_step(Some(png))?;
        self.table.emit(Event::Picture(id));
        self.done("This turn has your picture.")
    }

    /// A step that is only for another picture, so that undoing brings the last one back.
    pub(super) fn picture_step(&mut self, png: Option<Vec<u8>>) -> Result<StepId> {
        let (mut story, id) = (self.story.clone(), self.next_id(self.story)?);
        story.push(Step::Edit(Edit {
            id,
            changes: Vec::new(),
        }));
        self.commit(
            story,
            None,
            png.map(|png| (id, MediaKind::Picture, png)).as_slice(),
            Event::Moved,
        )
        .map(|()| id)
    }

    fn plot(&mut self, plot: Plot) -> Result<()> {
        let mut story = self.story.clone();
        self.push_edit(&mut story, vec![Change::Plot(plot)])?;
        self.commit(story, None, &[], Event::Moved)
    }
}

fn progress(plan: &Plan, play: &Play) -> String {
    let due: Vec<_> = plan.due.iter().map(|task| task.word()).collect();
    let due = if due.is_empty() {
        String::new()
    } else {
        format!(" Still to do: {}.", due.join(", "))
    };
    format!(
        "{} of {} beats are past.{due}",
        plan.bible.divide(play.story).0.len(),
        plan.bible.beats.len()
    )
}

/// Each text becomes one line, as if it had been typed.
fn parse(text: &str) -> Result<Bible> {
    fn tidy(value: &mut serde_json::Value) -> Result<(), Refusal> {
        match value {
            serde_json::Value::String(text) => prose::typed(text).map(|line| *text = line),
            serde_json::Value::Array(items) => items.iter_mut().try_for_each(tidy),
            serde_json::Value::Object(fields) => fields.values_mut().try_for_each(tidy),
            _ => Ok(()),
        }
    }
    let mut value = serde_json::to_value(toml::from_str::<Bible>(text)?)?;
    tidy(&mut value)?;
    Ok(serde_json::from_value(value)?)
}
