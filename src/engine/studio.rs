//! Gets each saved turn its voice, its ambience and its picture. A model that fails here is a notice, never an error.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::painting::{self, Commission, Scene, Sitter};
use super::{Backstage, Event, Table};
use crate::campaign::{MediaKind, Shared};
use crate::config::{Home, Settings};
use crate::infer::speech::Voice;
use crate::media::{
    Cue, Library, Reader, Reading, Recording, Screen, Soundscape, Speaker, Worker, picture_prompt,
};
use crate::story::sound::Sound;
use crate::story::{Entry, Record, Refusal, StepId, Story, Turn};

/// Media runs at most this many turns behind the story, so a kill can have cost no earlier turn its own.
const TURNS_BEHIND: usize = 2;
/// In one pause, so that a large cast doesn't keep the director waiting.
const MOST_PORTRAITS: usize = 4;
/// How often a wait for the media looks up.
const GLANCE: Duration = Duration::from_millis(5);

/// What makes a story's media. A model is `None` if it is off, and an error if it is missing.
pub struct Crew {
    pub settings: Settings,
    pub home: Home,
    pub voice: Option<Result<PathBuf>>,
    pub painter: Option<Result<(PathBuf, Screen)>>,
}

pub struct Studio {
    table: Arc<Table>,
    reader: Option<Reader>,
    /// The ids of the voice model's voices.
    voices: Vec<String>,
    pub soundscape: Soundscape,
    easel: Option<Worker<(Commission, Arc<()>)>>,
    has_portraits: bool,
    /// Each job holds a clone until it is done.
    jobs: Arc<()>,
}

impl Studio {
    pub fn open(table: &Arc<Table>, crew: Crew) -> Self {
        let voices = crew
            .voice
            .iter()
            .flatten()
            .flat_map(|folder| Voice::list(folder).unwrap_or_default().into_keys())
            .collect();
        let library = Library::for_settings(&crew.settings, &crew.home)
            .map_err(|trouble| table.notice(&trouble.context("Playing without ambience")));
        let noticing = table.clone();
        let soundscape = Soundscape::start(
            library.unwrap_or_default(),
            &table.speaker,
            crew.settings.sound.volume,
            move |trouble| noticing.notice(&trouble),
        );
        let reader = crew.voice.map(|folder| {
            let (noticing, emitting) = (table.clone(), table.clone());
            Reader::start(
                folder,
                &crew.settings.voice,
                move |trouble| noticing.notice(&trouble),
                move |length| emitting.emit(Event::Backstage(Backstage::Voiced(length))),
            )
        });
        Self {
            table: table.clone(),
            jobs: Arc::default(),
            reader,
            voices,
            soundscape,
            easel: crew
                .painter
                .map(|painter| painting::start(table.clone(), painter)),
            has_portraits: crew.settings.picture.portraits,
        }
    }

    /// Loading the painter takes the cores for seconds, so it waits for this or for the first picture.
    /// Says whether there is one that hasn't failed to load.
    pub fn wake_painter(&self) -> bool {
        self.commission(Commission::Wake)
    }

    /// Those who are present come first. It gives way to any request after `request`.
    pub fn paint_portraits(&self, campaign: &Shared, story: &Story, request: u64) {
        let record = story.record();
        let everyone = record.pins().map(|entry: &Entry| entry.id);
        let sitters = record
            .world()
            .present()
            .into_iter()
            .chain(everyone)
            .filter_map(|id| Sitter::of(story, record, id));
        let mut chosen = Vec::new();
        for sitter in sitters.filter(|_| self.has_portraits && self.easel.is_some()) {
            let media = sitter.media();
            if chosen.len() < MOST_PORTRAITS
                && !chosen.contains(&media)
                && campaign
                    .lock()
                    .has(&[StepId::FIRST], media)
                    .is_ok_and(|has| !has)
            {
                chosen.push(media);
                self.commission(Commission::Portrait(campaign.clone(), sitter, request));
            }
        }
    }

    pub fn voices(&self) -> &[String] {
        &self.voices
    }

    pub fn sounds(&self) -> &[Sound] {
        self.soundscape.library().sounds()
    }

    /// Waits for the media in hand.
    pub fn wait_while(&self, is_patient: impl Fn() -> bool) {
        while Arc::strong_count(&self.jobs) > 1 && is_patient() {
            std::thread::sleep(GLANCE);
        }
    }

    /// Cuts off the last narration for a new one.
    pub fn begin_reading(&self, turn: StepId, record: &Record) -> Option<Reading<'_>> {
        self.reader
            .as_ref()
            .map(|reader| reader.begin(self.table.speaker.cue(turn), record))
    }

    pub fn keep_reading(&self, campaign: &Shared, reading: Option<Reading>, turn: StepId) {
        let Some(reading) = reading else { return };
        let (campaign, job) = (campaign.clone(), self.jobs.clone());
        reading.keep(move |sentences| {
            let _job = job;
            let lengths: Vec<_> = sentences.iter().map(|sentence| sentence.0.len()).collect();
            let flac = Recording::join(sentences).to_flac()?;
            // In this order, saved speech always has its sentences.
            campaign
                .lock()
                .attach(turn, MediaKind::Sentences, &serde_json::to_vec(&lengths)?)?;
            campaign.lock().attach(turn, MediaKind::Speech, &flac)
        });
    }

    /// `record` is as `turn` left it.
    pub fn paint(&self, campaign: &Shared, story: &Story, turn: &Turn, record: &Record) {
        let earlier = story
            .turns()
            .rev()
            .find(|earlier| earlier.id < turn.id)
            .filter(|_| !turn.calls.detail.is_empty());
        let scene = Scene {
            step: turn.id,
            prompt: turn.picture_prompt.clone(),
            seed: turn.id.seed(story.seed),
            cast: self.cast(story, turn, record),
            retouch: earlier.map(|earlier| (turn.calls.detail.clone(), story.scene(earlier.id))),
        };
        self.commission(Commission::Scene(campaign.clone(), scene));
    }

    fn cast(&self, story: &Story, turn: &Turn, record: &Record) -> Vec<Sitter> {
        let shown = turn.shot.characters.iter().filter(|_| self.has_portraits);
        shown
            .filter_map(|id| Sitter::of(story, record, *id))
            .collect()
    }

    /// With a `detail`, only that changes. The new picture goes with the head, so undoing an edit also undoes the picture that showed it.
    pub fn redraw(
        &self,
        campaign: &Shared,
        story: &Story,
        turn: &Turn,
        detail: Option<String>,
    ) -> Result<()> {
        // Seeded by the picture that it replaces, so that each redraw differs.
        let mut seed = DefaultHasher::new();
        (
            story.seed,
            campaign
                .lock()
                .picture(&story.scene(turn.id))?
                .ok_or_else(rand::random::<u64>),
        )
            .hash(&mut seed);
        let action = detail.as_ref().map_or(turn.calls.action.clone(), |detail| {
            turn.calls.action_with(detail)
        });
        let scene = Scene {
            step: story.head().unwrap_or(turn.id),
            prompt: picture_prompt(story.record(), &action, &turn.shot),
            seed: seed.finish(),
            cast: self.cast(story, turn, story.record()),
            retouch: detail.map(|detail| (detail, story.scene(turn.id))),
        };
        if !self.commission(Commission::Scene(campaign.clone(), scene)) {
            bail!(Refusal::from(
                "there is no painter; `talewright doctor` says why"
            ));
        }
        Ok(())
    }

    /// Reads the last turn aloud again, and makes whatever media a kill cut short.
    pub fn resume(&self, campaign: &Shared, story: &Story) -> Result<()> {
        // In order, since a picture may be an edit of the one before.
        let latest: Vec<_> = story.turns().rev().take(TURNS_BEHIND).collect();
        let mut latest = latest.into_iter().enumerate().rev();
        latest.try_for_each(|(age, turn)| {
            self.complete(campaign, story, turn, story.record(), age == 0)
        })
    }

    /// Makes the media that a saved turn lacks. `record` says who speaks in it.
    pub fn complete(
        &self,
        campaign: &Shared,
        story: &Story,
        turn: &Turn,
        record: &Record,
        aloud: bool,
    ) -> Result<()> {
        if campaign.lock().picture(&story.scene(turn.id))?.is_none() {
            self.paint(campaign, story, turn, record);
        }
        let Some(reader) = &self.reader else {
            return Ok(());
        };
        let cue = if aloud {
            self.table.speaker.cue(turn.id)
        } else {
            Cue::default()
        };
        match saved_speech(campaign, turn.id) {
            Ok(Some(sentences)) => cue.play_all(&sentences)?,
            // A damaged recording is as good as none.
            Ok(None) | Err(_) => {
                let reading = reader.begin(cue, record);
                reading.push(turn.narration());
                self.keep_reading(campaign, Some(reading), turn.id);
            }
        }
        Ok(())
    }

    pub fn replay(&self, campaign: &Shared, turn: &Turn) -> Result<()> {
        let sentences = saved_speech(campaign, turn.id)?
            .ok_or(Refusal::from("this turn has no recording yet"))?;
        self.table.speaker.cue(turn.id).play_all(&sentences)?;
        self.soundscape.cue(&turn.changes, turn.narration());
        Ok(())
    }

    /// Whether there is a painter to take it.
    fn commission(&self, commission: Commission) -> bool {
        self.easel
            .as_ref()
            .is_some_and(|easel| easel.send((commission, self.jobs.clone())))
    }
}

/// Makes the speech and pictures that `story` lacks, with no planner. `watch` hears the number of each turn that lacks any.
pub fn finish_media(
    campaign: &Shared,
    story: &Story,
    crew: Crew,
    notice: impl Fn(String) + Send + Sync + 'static,
    mut watch: impl FnMut(usize),
) -> Result<()> {
    let wanted = [
        (MediaKind::Speech, crew.voice.is_some()),
        (MediaKind::Picture, crew.painter.is_some()),
    ];
    let (mut crew, mut studio, mut record) = (Some(crew), None, Record::default());
    let table = Table::new(Speaker::default(), move |event| {
        if let Event::Notice(message) = event {
            notice(message)
        }
    });
    for step in story.steps() {
        record.apply(step.changes());
        let Some(turn) = step.turn() else { continue };
        let mut is_whole = true;
        for (kind, is_wanted) in wanted {
            is_whole &= !is_wanted || campaign.lock().has(&story.scene(turn.id), kind)?;
        }
        if !is_whole {
            studio = studio.or_else(|| Some(Studio::open(&table, crew.take()?)));
            let Some(studio) = &studio else { break };
            watch(record.world().turn());
            studio.complete(campaign, story, turn, &record, false)?;
            studio.wait_while(|| true);
        }
    }
    Ok(())
}

/// A recording for each sentence.
pub fn saved_speech(campaign: &Shared, turn: StepId) -> Result<Option<Vec<Recording>>> {
    let [flac, lengths] =
        [MediaKind::Speech, MediaKind::Sentences].map(|kind| campaign.lock().media(turn, kind));
    let Some((flac, lengths)) = flac?.zip(lengths?) else {
        return Ok(None);
    };
    Ok(Some(
        Recording::from_flac(flac)?.split(&serde_json::from_slice::<Vec<usize>>(&lengths)?),
    ))
}
