//! The full screen: one loop over one channel, which keys, engine events and pictures all feed.

mod dictation;
mod input;
mod library;
mod library_view;
mod pager;
mod pictures;
mod play;
mod play_view;
mod terminal;
mod theme;
mod transcript;

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use crossterm::event::{Event as Input, KeyCode, KeyEventKind, KeyModifiers};
use parking_lot::Mutex;
use ratatui::Terminal;
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui_image::picker::Picker;

use crate::campaign::{Campaign, Name, Saves, Shared};
use crate::engine::{Engine, Event, Setup, Stage};
use crate::media::Speaker;
use crate::narrator::starters;
use dictation::Dictation;
use library::Library;
pub use pictures::graphics;
use pictures::{Fitted, Pictures};
use play::Play;
pub use terminal::Takeover;
pub use theme::Theme;

/// How often the spoken sentence is looked up. Everything else arrives as a message.
const TICK: Duration = Duration::from_millis(100);

pub enum Message {
    Input(Input),
    Engine(Box<Event>),
    Picture(Fitted),
    /// A recording's number, and its words.
    Heard(u64, Result<String>),
    /// The terminal has gone away.
    Hangup,
}

/// What a view asks of the screen.
enum Wish {
    Open(Name),
    Library,
    Quit,
}

/// What outlives a change of view.
struct Common {
    engine: Engine,
    dictation: Dictation,
    pictures: Pictures,
    theme: Theme,
    stage: Stage,
    painting: bool,
    /// Shown until the player's next command.
    notices: Vec<String>,
}

pub struct Screen {
    common: Common,
    saves: Saves,
    library: Library,
    play: Option<Play>,
    /// The campaign last left. Its media may still hold it, and its lock.
    left: Option<(Name, Weak<Mutex<Campaign>>)>,
    /// Campaigns that the engine has yet to open. Until it has, its events are about another.
    unopened: usize,
    sender: Sender<Message>,
    messages: Receiver<Message>,
}

/// Takes over the terminal, on a campaign or else on the list of them.
pub fn run(
    campaign: Option<(Name, Campaign)>,
    setup: Setup,
    speaker: Speaker,
    notice: Option<String>,
) -> Result<()> {
    let (theme, log) = (Theme::from_env(), setup.home.log_file());
    let takeover = Takeover::begin(&log)?;
    let picker = pictures::picker(setup.settings.picture.protocol, theme);
    let mut screen = Screen::new(setup, speaker, picker, theme)?;
    screen.common.notices.extend(notice);
    if let Some((name, campaign)) = campaign {
        screen.open(name, campaign.share())?;
    }
    // Only now: the picker reads the terminal's answers from the same input.
    let sender = screen.sender();
    std::thread::spawn(move || {
        while sender
            .send(crossterm::event::read().map_or(Message::Hangup, Message::Input))
            .is_ok()
        {}
    });
    let mut terminal = Terminal::new(CrosstermBackend::new(std::io::BufWriter::new(
        std::io::stdout(),
    )))?;
    let outcome = screen.run_until(&mut terminal, |_| false);
    screen.common.engine.cancel();
    screen.common.dictation.cancel();
    drop((terminal, takeover));
    // Dropping the screen waits for the last turn's picture and speech.
    outcome.map(drop)
}

impl Screen {
    /// Starts loading the models. Without a `picker`, there are no pictures.
    pub fn new(
        mut setup: Setup,
        speaker: Speaker,
        picker: Option<Picker>,
        theme: Theme,
    ) -> Result<Self> {
        let (sender, messages) = channel();
        let (saves, (events, fitted)) =
            (Saves(setup.home.saves()), (sender.clone(), sender.clone()));
        let library = Library::new(
            saves.clone(),
            starters(&setup.home)?,
            setup.settings.director.length.parse()?,
            setup.settings.sampler.clone(),
        );
        let pictures = Pictures::new(picker, move |picture| {
            _ = fitted.send(Message::Picture(picture))
        });
        let dictation = Dictation::new(setup.hearing.take(), sender.clone());
        let engine = Engine::start(setup, speaker, move |event| {
            _ = events.send(Message::Engine(event.into()))
        });
        let common = Common {
            engine,
            dictation,
            pictures,
            theme,
            stage: Stage::Loading,
            painting: false,
            notices: Vec::new(),
        };
        Ok(Self {
            common,
            saves,
            library,
            play: None,
            left: None,
            unopened: 0,
            sender,
            messages,
        })
    }

    pub fn sender(&self) -> Sender<Message> {
        self.sender.clone()
    }

    /// The event loop. It returns true when `done` accepts what is drawn, and false when the player quits.
    pub fn run_until<B: Backend>(
        &mut self,
        terminal: &mut Terminal<B>,
        done: impl Fn(&B) -> bool,
    ) -> Result<bool>
    where
        B::Error: Send + Sync + 'static,
    {
        let mut first = None;
        loop {
            // Everything that has piled up is taken before drawing, so a fast stream never lags a key.
            while let Some(message) = first.take().or_else(|| self.messages.try_recv().ok()) {
                match self.hear(message)? {
                    Some(Wish::Quit) => return Ok(false),
                    Some(Wish::Library) => self.leave(),
                    Some(Wish::Open(name)) => self.resume(name),
                    None => {}
                }
            }
            terminal.draw(|frame| match &mut self.play {
                Some(play) => play_view::draw(frame, play, &mut self.common),
                None => library_view::draw(frame, &mut self.library, &mut self.common),
            })?;
            if done(terminal.backend()) {
                return Ok(true);
            }
            first = self.messages.recv_timeout(TICK).ok();
        }
    }

    fn hear(&mut self, message: Message) -> Result<Option<Wish>> {
        let common = &mut self.common;
        match message {
            Message::Hangup => return Ok(Some(Wish::Quit)),
            Message::Input(Input::Key(key)) if key.kind == KeyEventKind::Release => {}
            Message::Input(Input::Key(key))
                if key.modifiers == KeyModifiers::CONTROL
                    && matches!(key.code, KeyCode::Char('c' | 'q')) =>
            {
                return Ok(Some(Wish::Quit));
            }
            Message::Input(input) => {
                return Ok(match &mut self.play {
                    Some(play) => play.input(input, common),
                    None => self.library.input(input),
                });
            }
            Message::Heard(number, heard) => {
                if let (true, Some(play)) = (common.dictation.finish(number), &mut self.play) {
                    play.take_down(heard);
                }
            }
            Message::Picture(fitted) => common.pictures.receive(fitted),
            Message::Engine(event) => self.follow(*event)?,
        }
        Ok(None)
    }

    fn follow(&mut self, event: Event) -> Result<()> {
        let common = &mut self.common;
        match event {
            Event::Fatal(cause) => bail!(cause),
            Event::Busy(stage) => common.stage = stage,
            Event::Painting(painting) => common.painting = painting,
            Event::Picture(_) | Event::Portrait => common.pictures.refresh(),
            Event::Notice(notice) => common.notices.push(notice),
            Event::Opened(_) => self.unopened -= 1,
            event => {
                if let (Some(play), 0) = (&mut self.play, self.unopened) {
                    play.event(event, common);
                }
            }
        }
        Ok(())
    }

    fn open(&mut self, name: Name, campaign: Shared) -> Result<()> {
        self.play = Some(Play::new(name, campaign.clone())?);
        self.unopened += 1;
        self.common.engine.open(campaign);
        Ok(())
    }

    fn resume(&mut self, name: Name) {
        let still_open = self
            .left
            .take()
            .filter(|(left, _)| *left == name)
            .and_then(|(_, campaign)| campaign.upgrade());
        let campaign = still_open.map_or_else(|| self.saves.play(&name).map(Campaign::share), Ok);
        if let Err(trouble) = campaign.and_then(|campaign| self.open(name, campaign)) {
            self.library.remark = Some(format!("{trouble:#}"));
        }
    }

    fn leave(&mut self) {
        self.common.dictation.cancel();
        self.common.engine.close();
        self.left = self
            .play
            .take()
            .map(|play| (play.name, Arc::downgrade(&play.campaign)));
        self.library
            .reload(self.left.as_ref().map(|(name, _)| name));
    }
}
