//! What the engine tells a front end.

use std::fmt;
use std::time::Duration;

use super::Sheet;
use crate::story::bible::Task;
use crate::story::dice::Roll;
use crate::story::{Action, StepId, Story};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A campaign is open. Any event of the story before this one belonged to another.
    Opened(Story),
    /// The story is now this, after a move through the tree or an edit.
    Moved(Story),
    /// The last turn is take `this` of `of`, counted from 1.
    Takes {
        this: usize,
        of: usize,
    },
    Busy(Stage),
    /// Turn `number` is being told. It replaces any turn of that number once it is saved.
    Began {
        number: usize,
        id: StepId,
        action: Action,
        roll: Option<Roll>,
    },
    /// The words after its last piece. They replace the draft before, and may yet be withdrawn.
    Draft(String),
    /// The next piece of its narration, which is final, and replaces the draft.
    Text(String),
    /// The story's last turn is new, and saved.
    Told(Story),
    /// The painter has started or stopped.
    Painting(bool),
    /// A picture has passed its check, and is saved with this step.
    Picture(StepId),
    /// A character's portrait is saved.
    Portrait,
    /// The director has finished a task, and saved the plan.
    Directed(Task),
    Backstage(Backstage),
    /// A command's short answer.
    Done(String),
    /// A command's long answer.
    Report(Sheet),
    /// Something that the story goes on without.
    Notice(String),
    /// The command was given up, and nothing changed.
    Cancelled,
    /// The command can't be done, and nothing changed.
    Refused(String),
    /// The command went wrong, and nothing changed.
    Failed(String),
    /// The command is over, however it ended.
    Idle,
    /// The game can't go on.
    Fatal(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Loading,
    /// In tokens.
    Reading {
        done: usize,
        total: usize,
    },
    Narrating,
    /// Writing the picture call.
    Staging,
    /// Only while a command waits for it.
    Directing(Task),
    /// Pinning an imported character.
    Meeting,
    /// Choosing the hero's action.
    Moving,
    Redrafting {
        turn: usize,
        total: usize,
    },
    /// Nothing is left to read ahead.
    Ready,
}

impl Stage {
    pub fn is_the_directors(self) -> bool {
        matches!(
            self,
            Self::Directing(_) | Self::Moving | Self::Redrafting { .. }
        )
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Loading => f.write_str("Loading the narrator…"),
            Self::Reading { done, total } => write!(f, "Reading {done} of {total} tokens"),
            Self::Narrating => f.write_str("Narrating…"),
            Self::Staging => f.write_str("Setting the scene…"),
            Self::Directing(task) => write!(f, "Planning: {}…", task.word()),
            Self::Meeting => f.write_str("Reading a character's card…"),
            Self::Moving => f.write_str("Choosing a move…"),
            Self::Redrafting { turn, total } => write!(f, "Second draft, turn {turn} of {total}…"),
            Self::Ready => Ok(()),
        }
    }
}

/// What only a stopwatch cares about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backstage {
    /// This much more speech is ready.
    Voiced(Duration),
    /// Every saved turn has its media, and idle work begins.
    Whole,
    /// Idle work is done.
    Rested,
}
