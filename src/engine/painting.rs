//! The painter's thread: scenes, edits and portraits, from their commission to the save.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::{Cancelled, Event, Table};
use crate::campaign::{MediaKind, Shared};
use crate::infer::diffusion::Watch;
use crate::media::{Easel, Screen, Worker, portrait_prompt};
use crate::story::{EntryId, Kind, Record, StepId, Story};

pub enum Commission {
    /// Only has the painter loaded.
    Wake,
    Scene(Shared, Scene),
    /// Idle work, which gives way to any request after the one of this number.
    Portrait(Shared, Sitter, u64),
}

pub struct Scene {
    /// The picture is saved with it.
    pub step: StepId,
    pub prompt: String,
    pub seed: u64,
    pub cast: Vec<Sitter>,
    /// The detail to change, and the steps that hold the picture to change it in.
    pub retouch: Option<(String, Vec<StepId>)>,
}

/// A character as one pin has them.
pub struct Sitter {
    prompt: String,
    seed: u64,
}

impl Sitter {
    /// The seed outlasts a change of the pin, which helps the face to.
    pub fn of(story: &Story, record: &Record, id: EntryId) -> Option<Self> {
        let character = record
            .get(id)
            .filter(|entry| entry.kind == Kind::Character)?;
        Some(Self {
            prompt: portrait_prompt(record, character),
            seed: StepId(character.id.0).seed(!story.seed),
        })
    }

    pub fn media(&self) -> MediaKind {
        MediaKind::portrait(&self.prompt)
    }
}

/// Each commission comes with a token that is dropped once it is done.
pub fn start(
    table: Arc<Table>,
    painter: Result<(PathBuf, Screen)>,
) -> Worker<(Commission, Arc<()>)> {
    Worker::spawn(move |jobs| {
        let mut jobs = jobs.into_iter().peekable();
        let loaded = painter.and_then(|(folder, screen)| {
            jobs.peek()
                .map(|_| Easel::load(&folder, screen))
                .transpose()
        });
        let mut painting = match loaded {
            Ok(Some(easel)) => Painting {
                table: &table,
                easel,
                failed: HashSet::new(),
            },
            Ok(None) => return,
            Err(trouble) => return table.notice(&trouble.context("Playing without pictures")),
        };
        for (commission, _job) in jobs {
            painting.pass_on_notices();
            painting.carry_out(commission);
            painting.pass_on_notices();
        }
    })
}

struct Painting<'a> {
    table: &'a Table,
    easel: Easel,
    /// The prompts of portraits that aren't tried again.
    failed: HashSet<String>,
}

impl Painting<'_> {
    fn carry_out(&mut self, commission: Commission) {
        let table = self.table;
        match commission {
            Commission::Wake => {}
            Commission::Scene(campaign, scene) => {
                table.emit(Event::Painting(true));
                match self.scene(&campaign, &scene) {
                    Ok(()) => table.emit(Event::Picture(scene.step)),
                    Err(trouble) => table.notice(&trouble.context("This turn has no picture")),
                }
                table.emit(Event::Painting(false));
            }
            Commission::Portrait(campaign, sitter, request) => {
                _ = self.portrait(&campaign, &sitter, &|| table.is_idle_after(request))
            }
        }
    }

    fn scene(&mut self, campaign: &Shared, scene: &Scene) -> Result<()> {
        let earlier = scene
            .retouch
            .as_ref()
            .map(|(_, steps)| campaign.lock().picture(steps))
            .transpose()?;
        let png = match scene.retouch.as_ref().zip(earlier.flatten()) {
            Some(((detail, _), earlier)) => {
                self.easel
                    .retouch(&earlier, detail, &scene.prompt, scene.seed)?
            }
            None => {
                // Painted now if need be, so that a face is the same from its first scene on.
                let cast = if self.easel.takes_references() {
                    &scene.cast[..]
                } else {
                    &[]
                };
                let portraits: Vec<_> = cast
                    .iter()
                    .filter_map(|sitter| self.portrait(campaign, sitter, &|| Ok(())))
                    .collect();
                self.easel.paint(&scene.prompt, scene.seed, &portraits)?
            }
        };
        campaign.lock().attach(scene.step, MediaKind::Picture, &png)
    }

    /// The saved one, or else a new one.
    fn portrait(&mut self, campaign: &Shared, sitter: &Sitter, watch: &Watch) -> Option<Vec<u8>> {
        let saved = campaign.lock().media(StepId::FIRST, sitter.media()).ok()?;
        if saved.is_some() || self.failed.contains(&sitter.prompt) {
            return saved;
        }
        let mut paint = || {
            watch()?;
            let png = self.easel.portrait(&sitter.prompt, sitter.seed, watch)?;
            campaign
                .lock()
                .attach(StepId::FIRST, sitter.media(), &png)?;
            anyhow::Ok(png)
        };
        match paint() {
            Ok(png) => {
                self.table.emit(Event::Portrait);
                return Some(png);
            }
            Err(trouble) if trouble.is::<Cancelled>() => {}
            Err(trouble) => {
                self.failed.insert(sitter.prompt.clone());
                self.table
                    .notice(&trouble.context("A character has no portrait"));
            }
        }
        None
    }

    fn pass_on_notices(&mut self) {
        self.easel
            .take_notices()
            .into_iter()
            .for_each(|notice| self.table.emit(Event::Notice(notice)));
    }
}
