//! The game's own thread: one request at a time, and reading ahead between them.

use std::sync::Arc;

use std::sync::mpsc::Receiver;

use anyhow::{Context, Result};

use super::directing::Backroom;
use super::play::Play;
use super::recollection::{Recollection, keep_summary};
use super::studio::{Crew, Studio};
use super::{Backstage, Cancelled, Command, Event, Pace, Request, Setup, Stage, Table};
use crate::campaign::Shared;
use crate::config::Layers;
use crate::narrator::{Narrator, Progress};
use crate::story::{Calls, Refusal, StepId, Story, Turn};

pub struct Game {
    table: Arc<Table>,
    narrator: Narrator,
    recollection: Recollection,
    studio: Studio,
    layers: Layers,
    pace: Pace,
    /// Once it has failed in idle time, the director rests until another campaign is opened.
    has_director_failed: bool,
    recorded: Vec<Calls>,
    unsaved: Option<(Option<StepId>, Turn)>,
    /// What was last said about the settings file, so that it is said once.
    settings_remark: Option<String>,
    campaign: Option<Shared>,
    /// With no campaign, a story with no steps.
    story: Story,
    /// The number of the request in hand.
    request: u64,
}

impl Game {
    pub fn run(table: &Arc<Table>, mut setup: Setup, requests: &Receiver<Request>) {
        table.emit(Event::Busy(Stage::Loading));
        let narrator = match &setup.planner {
            Some(model) => Narrator::load(model, &setup.settings, &setup.home),
            None => Narrator::connect(&setup.settings, &setup.home),
        };
        let loaded = narrator
            .and_then(|narrator| Ok((narrator, Recollection::new(setup.memory.take(), table)?)));
        let (mut narrator, recollection) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => return table.emit(Event::Fatal(format!("{error:#}"))),
        };
        narrator.yield_to(&table.interrupt);
        if let Some(notice) = &narrator.planner().notice {
            table.emit(Event::Notice(notice.clone()));
        }
        let Setup {
            settings,
            layers,
            home,
            pace,
            voice,
            painter,
            recorded,
            ..
        } = setup;
        let (studio, story) = (
            Studio::open(
                table,
                Crew {
                    settings,
                    home,
                    voice,
                    painter,
                },
            ),
            Story::new(String::new(), 0),
        );
        let mut game = Self {
            table: table.clone(),
            narrator,
            recollection,
            studio,
            layers,
            pace,
            has_director_failed: false,
            recorded,
            settings_remark: None,
            unsaved: None,
            campaign: None,
            story,
            request: 0,
        };
        game.read_ahead();
        for request in requests {
            game.request += 1;
            match request {
                Request::Open(campaign) => match game.open(campaign) {
                    Ok(()) => game.answer(|game| game.play()?.begin()),
                    Err(error) => return table.emit(Event::Fatal(format!("{error:#}"))),
                },
                Request::Obey(command) => game.answer(|game| game.obey(command)),
                Request::Close => game.close(),
            }
            if game.read_ahead() {
                game.direct();
            }
        }
        game.close();
    }

    fn open(&mut self, campaign: Shared) -> Result<()> {
        self.close();
        self.story = campaign.lock().story()?;
        self.narrator
            .open_story(&self.story, self.recollection.open(&campaign)?);
        (self.campaign, self.has_director_failed) = (Some(campaign), false);
        self.table.emit(Event::Opened(self.story.clone()));
        self.play()?.announce_takes()
    }

    fn close(&mut self) {
        self.narrator.close_story(&self.story);
        self.unsaved = None;
        (self.campaign, self.story) = (None, Story::new(String::new(), 0));
        self.studio.soundscape.follow(self.story.record());
    }

    fn answer(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = self
            .table
            .still_wants(self.request)
            .and_then(|()| work(self))
        {
            self.table.emit(match error.downcast::<Refusal>() {
                Ok(Refusal(why)) => Event::Refused(why),
                Err(error) if error.is::<Cancelled>() => Event::Cancelled,
                Err(error) => Event::Failed(format!("{error:#}")),
            });
        }
        self.studio.soundscape.follow(self.story.record());
        self.table.emit(Event::Idle);
    }

    fn obey(&mut self, command: Command) -> Result<()> {
        if matches!(command, Command::Act(_) | Command::Auto | Command::Retry) {
            self.retune();
            // A server may be back.
            self.has_director_failed &= !self.narrator.planner().is_remote();
        }
        self.play()?.obey(command)
    }

    fn play(&mut self) -> Result<Play<'_>> {
        let Self {
            table,
            narrator,
            recollection,
            studio,
            story,
            request,
            pace,
            recorded,
            unsaved,
            ..
        } = self;
        let campaign = self.campaign.as_ref().context("no campaign is open")?;
        Ok(Play {
            table,
            narrator,
            recollection,
            studio,
            campaign,
            story,
            request: *request,
            pace: *pace,
            unsaved,
            recorded,
        })
    }

    /// Takes up whatever the player has saved in the settings file. A bad edit keeps the old values.
    fn retune(&mut self) {
        let before = self.narrator.settings().clone();
        let remark = match self.layers.settings().and_then(|settings| self.narrator.retune(&settings).map(|()| settings)) {
            Ok(settings) => {
                (*self.narrator.settings() != settings).then(|| "Only sampler, bookkeeping, bias, guards and world settings change during play; the rest wait for a restart".to_owned())
            }
            Err(mistake) => Some(format!("Keeping the old settings: {mistake:#}")),
        };
        if *self.narrator.settings() != before {
            self.table.emit(Event::Notice(
                "The new settings apply from this turn".to_owned(),
            ));
        }
        if let Some(remark) = remark.clone().filter(|_| remark != self.settings_remark) {
            self.table.emit(Event::Notice(remark));
        }
        self.settings_remark = remark;
    }

    /// Comes after the voice and the picture, and gives way to the next request at once.
    /// A failure here comes up again with the next turn. Says whether there is still time.
    fn read_ahead(&mut self) -> bool {
        let Self {
            table,
            story,
            narrator,
            recollection,
            campaign,
            studio,
            request,
            ..
        } = self;
        let is_idle = || table.is_idle_after(*request);
        let hear = |progress: Progress| {
            campaign
                .iter()
                .for_each(|campaign| keep_summary(campaign, progress));
            is_idle()
        };
        let wait_for_media = || studio.wait_while(|| is_idle().is_ok());
        wait_for_media();
        let mark = |moment| _ = is_idle().map(|()| table.emit(Event::Backstage(moment)));
        mark(Backstage::Whole);
        // Both must let go of a step that was never saved, even with no time for more.
        if let Some(campaign) = campaign.as_ref() {
            _ = recollection.follow(campaign, story, &mut || is_idle());
            _ = Backroom {
                narrator,
                campaign,
                story,
            }
            .plan();
        }
        let outcome = narrator.read_ahead(story, &mut |progress| {
            hear(progress)?;
            if let Progress::Reading { done, total } = progress {
                table.show_reading(done, total);
            }
            Ok(())
        });
        if !outcome.is_err_and(|error| error.is::<Cancelled>()) {
            table.emit(Event::Busy(Stage::Ready));
            _ = narrator.prepare(story, &mut |progress| hear(progress));
            if is_idle().is_ok() {
                studio.wake_painter();
                campaign
                    .iter()
                    .for_each(|campaign| studio.paint_portraits(campaign, story, *request));
                wait_for_media();
            }
            mark(Backstage::Rested);
        }
        is_idle().is_ok()
    }

    /// Comes after all other idle work.
    fn direct(&mut self) {
        let Self {
            table,
            narrator,
            campaign: Some(campaign),
            story,
            request,
            pace,
            has_director_failed: false,
            ..
        } = self
        else {
            return;
        };
        let mut listener = |_: Progress| table.is_idle_after(*request);
        let mut backroom = Backroom {
            narrator,
            campaign,
            story,
        };
        let mut work = || {
            if *pace != Pace::Idle {
                return backroom.rehearse(&mut listener);
            }
            while let Some(task) = backroom.advance(&mut listener)? {
                table.emit(Event::Directed(task));
                // The next turn's lead may have changed.
                backroom.narrator.read_ahead(story, &mut listener)?;
            }
            Ok(())
        };
        if let Err(trouble) = work()
            && !trouble.is::<Cancelled>()
        {
            table.notice(&trouble.context("Playing without the director"));
            self.has_director_failed = true;
        }
    }
}
