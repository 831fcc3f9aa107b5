//! The list of campaigns, and starting a new one: state and keys.

use anyhow::Result;
use crossterm::event::{Event as Input, KeyCode, KeyModifiers};

use super::Wish;
use super::input::InputLine;
use crate::campaign::{Name, Saves, Summary};
use crate::config::SamplerSettings;
use crate::narrator::Starter;
use crate::story::{Change, Length, prose};

/// A typed premise names its campaign with about this many characters.
const TITLE_COLUMNS: usize = 32;

pub struct Library {
    pub saves: Saves,
    pub campaigns: Vec<(Name, Result<Summary>)>,
    pub starters: Vec<Starter>,
    pub task: Task,
    /// The campaign or the starter under the cursor.
    pub chosen: usize,
    pub line: InputLine,
    pub remark: Option<String>,
    pub length: Length,
    sampler: SamplerSettings,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Browse,
    Start,
    Rename,
    Copy,
    Delete,
}

impl Library {
    pub fn new(
        saves: Saves,
        starters: Vec<Starter>,
        length: Length,
        sampler: SamplerSettings,
    ) -> Self {
        let mut library = Self {
            saves,
            campaigns: Vec::new(),
            starters,
            task: Task::Start,
            chosen: 0,
            line: InputLine::new(Vec::new()),
            remark: None,
            length,
            sampler,
        };
        library.reload(None);
        if library.campaigns.is_empty() {
            library.task = Task::Start;
        }
        library
    }

    /// Reads the saves folder again, and puts the cursor on `wanted`.
    pub fn reload(&mut self, wanted: Option<&Name>) {
        let names = self
            .saves
            .names()
            .inspect_err(|trouble| self.remark = Some(format!("{trouble:#}")))
            .unwrap_or_default();
        self.chosen = names
            .iter()
            .position(|name| Some(name) == wanted)
            .unwrap_or(0);
        let summarise = |name: Name| {
            (
                name.clone(),
                self.saves
                    .read(&name)
                    .and_then(|campaign| campaign.summary()),
            )
        };
        (self.campaigns, self.task) = (names.into_iter().map(summarise).collect(), Task::Browse);
        self.line.set("");
    }

    pub fn name(&self) -> Option<&Name> {
        self.campaigns.get(self.chosen).map(|(name, _)| name)
    }

    pub fn input(&mut self, input: Input) -> Option<Wish> {
        if input.is_key() {
            self.remark = None;
        }
        self.obey(input)
            .inspect_err(|trouble| self.remark = Some(format!("{trouble:#}")))
            .ok()?
    }

    fn obey(&mut self, input: Input) -> Result<Option<Wish>> {
        let key = input
            .as_key_event()
            .filter(|key| {
                !key.modifiers
                    .intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
            })
            .map(|key| key.code);
        let count = if self.task == Task::Start {
            self.starters.len()
        } else {
            self.campaigns.len()
        };
        match (self.task, key, self.name().cloned()) {
            (Task::Browse | Task::Start, Some(KeyCode::Up), _) => {
                self.chosen = self.chosen.saturating_sub(1)
            }
            (Task::Browse | Task::Start, Some(KeyCode::Down), _) => {
                self.chosen = (self.chosen + 1).min(count.saturating_sub(1))
            }
            (Task::Browse, Some(key), name) => return self.browse(key, name),
            (Task::Start, Some(KeyCode::Tab), _) => {
                let mut later = Length::NAMED
                    .into_iter()
                    .map(|(_, length)| length)
                    .skip_while(|length| *length != self.length);
                self.length = later.nth(1).unwrap_or_default();
            }
            (Task::Start, Some(KeyCode::Enter), _) => return self.start(),
            (Task::Rename | Task::Copy, Some(KeyCode::Enter), Some(name)) => {
                let new: Name = self.line.text().parse()?;
                match self.task {
                    Task::Copy => self.saves.copy(&name, &new)?,
                    _ if new != name => self.saves.rename(&name, &new)?,
                    _ => {}
                }
                self.reload(Some(&new));
            }
            (Task::Delete, Some(KeyCode::Char('y' | 'Y')), Some(name)) => {
                self.task = Task::Browse;
                self.saves.delete(&name)?;
                self.reload(None);
                self.remark = Some(format!(
                    "\"{name}\" is in the trash. Press u to bring it back."
                ));
            }
            (Task::Start, Some(KeyCode::Esc), _) => self.reload(None),
            (Task::Delete, Some(_), name) | (_, Some(KeyCode::Esc), name) => {
                self.reload(name.as_ref())
            }
            (Task::Start | Task::Rename | Task::Copy, ..) => self.line.edit(input),
            _ => {}
        }
        Ok(None)
    }

    fn browse(&mut self, key: KeyCode, name: Option<Name>) -> Result<Option<Wish>> {
        match (key, name) {
            (KeyCode::Enter, Some(name)) => return Ok(Some(Wish::Open(name))),
            (KeyCode::Char('q'), _) => return Ok(Some(Wish::Quit)),
            (KeyCode::Char('n') | KeyCode::Enter, _) => (self.task, self.chosen) = (Task::Start, 0),
            (KeyCode::Char('r'), Some(name)) => self.ask(Task::Rename, &name),
            (KeyCode::Char('c'), Some(name)) => {
                self.ask(Task::Copy, &self.saves.unused(&name.to_string())?)
            }
            (KeyCode::Char('d') | KeyCode::Delete, Some(_)) => self.task = Task::Delete,
            (KeyCode::Char('u'), _) => match self.saves.trash().names()?.first() {
                Some(last) => self.reload(Some(&self.saves.restore(last)?)),
                None => self.remark = Some("The trash is empty.".to_owned()),
            },
            _ => {}
        }
        Ok(None)
    }

    fn ask(&mut self, task: Task, suggestion: &Name) {
        self.task = task;
        self.line.set(&suggestion.to_string());
    }

    /// From the typed line, or else from the chosen starter.
    fn start(&mut self) -> Result<Option<Wish>> {
        let typed = prose::typed(self.line.text())?;
        let (title, premise, style) = match self.starters.get(self.chosen) {
            _ if !typed.is_empty() => (
                textwrap::wrap(&typed, TITLE_COLUMNS)[0]
                    .trim_end_matches(['.', ','])
                    .to_owned(),
                &typed,
                None,
            ),
            Some(starter) => (
                starter.title.clone(),
                &starter.premise,
                Some(&*starter.style),
            ),
            None => return Ok(None),
        };
        let name = self.saves.unused(&title)?;
        self.saves.create(
            &name,
            premise,
            Change::first(style, self.length),
            self.sampler.seed(),
        )?;
        Ok(Some(Wish::Open(name)))
    }
}
