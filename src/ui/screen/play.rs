//! The play screen's state: what keys do, and what events change.

use anyhow::Result;
use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};

use super::input::InputLine;
use super::pager::{Outcome, Pager};
use super::transcript::{Passage, Place};
use super::{Common, Wish};
use crate::campaign::{Name, Shared};
use crate::engine::{Command, Event, Report, Row, Sheet, Stage};
use crate::story::dice::Roll;
use crate::story::{Action, Manner, StepId, Story};

const WHEEL_ROWS: isize = 3;

/// Each key that stands for a command, with its name.
const SHORTCUTS: [(KeyCode, &str, &str); 12] = [
    (KeyCode::Char('r'), "Ctrl-R", "/retry"),
    (KeyCode::Char('t'), "Ctrl-T", "/take"),
    (KeyCode::Char('z'), "Ctrl-Z", "/undo"),
    (KeyCode::Char('y'), "Ctrl-Y", "/redo"),
    (KeyCode::Char('p'), "Ctrl-P", "/redraw"),
    (KeyCode::Char('o'), "Ctrl-O", "/replay"),
    (KeyCode::Char('g'), "Ctrl-G", "/mute"),
    (KeyCode::F(2), "F2", "/record"),
    (KeyCode::F(3), "F3", "/inspect"),
    (KeyCode::F(5), "F5", "/branches"),
    (KeyCode::F(7), "F7", "/world"),
    (KeyCode::F(8), "F8", "/recap"),
];
const OTHER_KEYS: [(&str, &str); 10] = [
    ("Enter", "Send the line; on an empty line, /continue"),
    ("Tab", "Switch between do, say and story"),
    ("Esc", "Cancel the turn, or /skip"),
    ("↑ ↓", "Earlier lines"),
    (
        "PgUp PgDn",
        "Scroll, as the wheel does; Shift-drag selects text",
    ),
    ("F4", "/edit, with the narration filled in"),
    ("F6", "/bookmark"),
    ("F9", "Speak the line; F9 or Enter ends it"),
    ("Ctrl-L", "The list of campaigns"),
    ("Ctrl-C", "/quit"),
];

pub struct Play {
    pub name: Name,
    pub campaign: Shared,
    pub story: Story,
    pub draft: Option<Draft>,
    pub takes: (usize, usize),
    pub manner: Manner,
    pub line: InputLine,
    pub pager: Option<Pager>,
    pub place: Option<Place>,
    /// Rows to scroll by, which only drawing can turn into a place.
    pub scroll: isize,
    /// The story's height when last drawn.
    pub page: isize,
    pub answer: Option<Answer>,
    /// Each command that the engine hasn't finished, as it was typed; empty for a shortcut.
    pub sent: std::collections::VecDeque<String>,
}

/// The turn being told.
pub struct Draft {
    number: usize,
    id: StepId,
    action: Action,
    roll: Option<Roll>,
    text: String,
    /// Words that haven't passed the guards yet.
    provisional: String,
}

pub enum Answer {
    Fine(String),
    Trouble(String),
}

impl Play {
    /// Reads the story itself, so that it shows while the models load.
    pub fn new(name: Name, campaign: Shared) -> Result<Self> {
        let story = campaign.lock().story()?;
        let history = story
            .turns()
            .filter(|turn| turn.action.manner == Manner::Do)
            .map(|turn| turn.action.text.clone());
        Ok(Self {
            name,
            campaign,
            line: InputLine::new(history.collect()),
            story,
            draft: None,
            takes: (1, 1),
            manner: Manner::Do,
            pager: None,
            place: None,
            scroll: 0,
            page: 1,
            answer: None,
            sent: [String::new()].into(),
        })
    }

    /// The saved turns, with the draft in place of any that it would replace.
    pub fn passages(&self) -> Vec<Passage<'_>> {
        let kept = self
            .draft
            .as_ref()
            .map_or(usize::MAX, |draft| draft.number - 1);
        let saved = self.story.turns().take(kept).map(|turn| Passage {
            id: turn.id,
            action: &turn.action,
            roll: turn.briefing.roll,
            narration: turn.narration(),
            provisional: "",
            changes: &turn.changes,
        });
        saved
            .chain(self.draft.iter().map(|draft| Passage {
                id: draft.id,
                action: &draft.action,
                roll: draft.roll,
                narration: &draft.text,
                provisional: &draft.provisional,
                changes: &[],
            }))
            .collect()
    }

    pub fn event(&mut self, event: Event, common: &mut Common) {
        match event {
            Event::Told(story) => (self.story, self.draft) = (story, None),
            Event::Moved(story) => (self.story, self.place) = (story, None),
            Event::Takes { this, of } => self.takes = (this, of),
            Event::Began {
                number,
                id,
                action,
                roll,
            } => {
                (self.draft, self.place, common.stage) = (
                    Some(Draft {
                        number,
                        id,
                        action,
                        roll,
                        text: String::new(),
                        provisional: String::new(),
                    }),
                    None,
                    Stage::Narrating,
                );
            }
            Event::Draft(words) => self
                .draft
                .iter_mut()
                .for_each(|draft| draft.provisional.clone_from(&words)),
            Event::Text(text) => self.draft.iter_mut().for_each(|draft| {
                draft.text.push_str(&text);
                draft.provisional.clear();
            }),
            Event::Done(answer) => self.answer = Some(Answer::Fine(answer)),
            Event::Report(sheet) => self.pager = Some(Pager::new(sheet)),
            Event::Cancelled => {
                self.give_back(Answer::Fine("Cancelled. Nothing has changed.".to_owned()))
            }
            Event::Refused(why) | Event::Failed(why) => self.give_back(Answer::Trouble(why)),
            Event::Idle => {
                self.sent.pop_front();
                (self.draft, common.stage) = (None, Stage::Ready);
            }
            _ => {}
        }
    }

    pub fn input(&mut self, input: Input, common: &mut Common) -> Option<Wish> {
        match (input, &mut self.pager) {
            (Input::Mouse(mouse), pager) => {
                let rows = WHEEL_ROWS
                    * (isize::from(mouse.kind == MouseEventKind::ScrollDown)
                        - isize::from(mouse.kind == MouseEventKind::ScrollUp));
                match pager {
                    Some(pager) => pager.scroll(rows),
                    None => self.scroll += rows,
                }
            }
            (Input::Key(key), Some(pager)) => {
                if let Outcome::Close(offer) = pager.key(key) {
                    self.pager = None;
                    offer.inspect(|command| self.line.offer(command));
                }
            }
            (Input::Key(key), None) => return self.key(key, common),
            (input, _) => self.line.edit(input),
        }
        None
    }

    /// Spoken words go in the input, to be looked over and sent.
    pub fn take_down(&mut self, heard: Result<String>) {
        let space = if self.line.text().is_empty() { "" } else { " " };
        match heard {
            Ok(words) if words.is_empty() => {
                self.answer = Some(Answer::Fine("No words were heard.".to_owned()))
            }
            Ok(words) => self.line.edit(Input::Paste(format!("{space}{words}"))),
            Err(trouble) => self.answer = Some(Answer::Trouble(format!("{trouble:#}"))),
        }
    }

    fn key(&mut self, key: KeyEvent, common: &mut Common) -> Option<Wish> {
        let control = key.modifiers == KeyModifiers::CONTROL;
        let shortcut = SHORTCUTS
            .iter()
            .find(|(code, ..)| *code == key.code && (control || matches!(code, KeyCode::F(_))));
        match key.code {
            _ if shortcut.is_some() => return self.send(shortcut?.2, false, common),
            KeyCode::F(9) | KeyCode::Enter
                if key.code != KeyCode::Enter || common.dictation.is_busy() =>
            {
                self.answer = common
                    .dictation
                    .toggle(self.story.record(), common.engine.speaker())
                    .err()
                    .map(Answer::Trouble);
            }
            KeyCode::Esc if common.dictation.is_busy() => common.dictation.cancel(),
            KeyCode::Enter if self.line.text().trim().is_empty() && self.sent.is_empty() => {
                return self.send("/continue", false, common);
            }
            KeyCode::Enter => {
                let line = self.line.text().to_owned();
                return self.send(&line, true, common);
            }
            KeyCode::Char('l') if control => return Some(Wish::Library),
            KeyCode::Tab => self.manner = next_manner(self.manner),
            KeyCode::BackTab => self.manner = next_manner(next_manner(self.manner)),
            KeyCode::Esc => {
                common.engine.cancel();
                self.place = None;
            }
            KeyCode::PageUp => self.scroll -= self.page,
            KeyCode::PageDown => self.scroll += self.page,
            KeyCode::F(1) => self.pager = Some(Pager::new(help())),
            KeyCode::F(4) => self
                .line
                .offer(&format!("/edit {}", self.story.last_turn()?.narration())),
            KeyCode::F(6) => self.line.offer("/bookmark "),
            _ => self.line.edit(Input::Key(key)),
        }
        None
    }

    /// A line that is refused stays in the input, to be mended.
    fn send(&mut self, line: &str, typed: bool, common: &mut Common) -> Option<Wish> {
        let parsed = Command::parse(line, self.manner)
            .inspect_err(|why| self.answer = Some(Answer::Trouble(why.to_string())));
        let command = parsed.ok()??;
        if typed {
            self.line.submit();
        }
        match command {
            Command::Quit => return Some(Wish::Quit),
            // These need no model, so they don't wait for one.
            Command::Show(Report::Help) => self.pager = Some(Pager::new(help())),
            Command::Show(Report::Record) => self.pager = Some(Pager::record(self.story.record())),
            Command::Show(Report::World) => {
                self.pager = Some(Pager::new(Sheet::world(self.story.record())))
            }
            Command::Show(Report::Facts) => {
                self.pager = Some(Pager::new(Sheet::facts(self.story.record())))
            }
            command => {
                common.notices.clear();
                (self.answer, self.place) = (None, None);
                self.sent.push_back(if typed {
                    line.to_owned()
                } else {
                    String::new()
                });
                common.engine.send(command);
            }
        }
        None
    }

    /// Puts the line of a command that came to nothing back in the input, unless more has been typed.
    fn give_back(&mut self, answer: Answer) {
        self.answer = Some(answer);
        if let Some(line) = self.sent.front().filter(|_| self.line.text().is_empty()) {
            self.line.set(line);
        }
    }
}

fn next_manner(manner: Manner) -> Manner {
    match manner {
        Manner::Do => Manner::Say,
        Manner::Say => Manner::Story,
        _ => Manner::Do,
    }
}

fn help() -> Sheet {
    let keys = OTHER_KEYS
        .into_iter()
        .chain(SHORTCUTS.map(|(_, key, command)| (key, command)));
    let keys = keys
        .map(|(key, what)| format!("{key:22}{what}"))
        .chain([String::new()]);
    Sheet {
        title: "Keys and commands",
        rows: keys.map(Row::from).chain(Sheet::help().rows).collect(),
    }
}
