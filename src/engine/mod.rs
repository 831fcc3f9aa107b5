//! A campaign in play: [`Command`]s go in and [`Event`]s come out.

mod chronicle;
mod command;
mod directing;
mod event;
mod game;
mod intervention;
mod painting;
mod play;
mod recollection;
mod reports;
mod sounds;
mod studio;
mod travel;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, ensure};

use crate::campaign::Shared;
use crate::config::{Home, Layers, Settings};
use crate::infer::planner::Interrupt;
use crate::media::{Screen, Speaker, Worker};
use crate::story::Calls;
pub use command::{Command, Report, Travel};
pub use directing::Pace;
pub use event::{Backstage, Event, Stage};
use game::Game;
pub use intervention::Intervention;
pub use reports::{Row, Sheet};
pub use studio::{Crew, finish_media, saved_speech};

/// What a game needs besides a campaign.
pub struct Setup {
    pub settings: Settings,
    /// Read again before each turn, for the sampler and bias settings.
    pub layers: Layers,
    pub home: Home,
    /// `None` where `planner.url` names a server.
    pub planner: Option<PathBuf>,
    /// The director's.
    pub pace: Pace,
    /// `None` if it is off, and an error if it is missing. The story goes on either way.
    pub voice: Option<Result<PathBuf>>,
    pub painter: Option<Result<(PathBuf, Screen)>>,
    pub memory: Option<Result<PathBuf>>,
    /// For the front end.
    pub hearing: Option<Result<PathBuf>>,
    /// For a replay: what the planner is to write in each turn. It is empty in play.
    pub recorded: Vec<Calls>,
}

/// The game runs on its own thread, so no call here waits for a model. The models start loading
/// at once, before there is a campaign.
///
/// Opening a campaign, and each command, ends in one [`Event::Idle`].
pub struct Engine {
    game: Option<Worker<Request>>,
    table: Arc<Table>,
}

enum Request {
    Open(Shared),
    Obey(Command),
    Close,
}

/// What the game, its media and the front end share.
struct Table {
    speaker: Speaker,
    emit: Box<dyn Fn(Event) + Send + Sync>,
    /// Requests are numbered from 1.
    sent: AtomicU64,
    /// Requests up to this number are cancelled.
    cancelled: AtomicU64,
    /// Raised with each request, for work beside the story.
    interrupt: Interrupt,
}

#[derive(Debug, thiserror::Error)]
#[error("cancelled")]
struct Cancelled;

impl Engine {
    /// `emit` is called from several threads.
    pub fn start(
        setup: Setup,
        speaker: Speaker,
        emit: impl Fn(Event) + Send + Sync + 'static,
    ) -> Self {
        let table = Table::new(speaker, emit);
        let shared = table.clone();
        Self {
            game: Some(Worker::spawn(move |requests| {
                Game::run(&shared, setup, &requests)
            })),
            table,
        }
    }

    /// Resumes a campaign, or tells its opening scene.
    pub fn open(&self, campaign: Shared) {
        self.request(Request::Open(campaign));
    }

    pub fn send(&self, command: Command) {
        // These can't wait for a turn to end. They still take their place in line, for their answer.
        match command {
            Command::Skip => self.table.speaker.hush(),
            Command::Mute => self.table.speaker.toggle_mute(),
            Command::Ambience => self.table.speaker.toggle_ambience(),
            _ => {}
        }
        self.request(Request::Obey(command));
    }

    /// Stops the voice, and gives up every command that isn't done.
    pub fn cancel(&self) {
        self.table
            .cancelled
            .store(self.table.sent.load(Ordering::SeqCst), Ordering::SeqCst);
        self.table.speaker.hush();
    }

    /// Lets go of the campaign, once the media of its saved turns is made.
    pub fn close(&self) {
        self.cancel();
        self.request(Request::Close);
    }

    pub fn speaker(&self) -> &Speaker {
        &self.table.speaker
    }

    /// Waits until the commands sent are done and their media is saved. Dropping the engine does the same.
    pub fn finish(&mut self) {
        // Counts as a waiting request, which stops any reading ahead.
        self.table.sent.fetch_add(1, Ordering::SeqCst);
        self.game = None;
    }

    fn request(&self, request: Request) {
        self.table.sent.fetch_add(1, Ordering::SeqCst);
        self.table.interrupt.raise();
        if let Some(game) = &self.game {
            game.send(request);
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Table {
    fn new(speaker: Speaker, emit: impl Fn(Event) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            speaker,
            emit: Box::new(emit),
            sent: 0.into(),
            cancelled: 0.into(),
            interrupt: Interrupt::default(),
        })
    }

    fn emit(&self, event: Event) {
        (self.emit)(event);
    }

    fn notice(&self, trouble: &anyhow::Error) {
        self.emit(Event::Notice(format!("{trouble:#}")));
    }

    fn still_wants(&self, request: u64) -> Result<()> {
        ensure!(self.cancelled.load(Ordering::SeqCst) < request, Cancelled);
        Ok(())
    }

    fn is_idle_after(&self, request: u64) -> Result<()> {
        ensure!(self.sent.load(Ordering::SeqCst) <= request, Cancelled);
        Ok(())
    }

    /// Short reads are over before a progress bar would help.
    fn show_reading(&self, done: usize, total: usize) {
        if total > 128 {
            self.emit(Event::Busy(Stage::Reading { done, total }));
        }
    }
}
