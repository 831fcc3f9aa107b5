//! The steps of a story, as they are saved: turns, and the player's edits of the record.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::bible::Lead;
use super::dice::Roll;
use super::guards::Guard;
use super::{Calls, Change, Shift, Shot};

/// A step's place in the campaign's tree. Each take of a turn has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepId(pub u32);

impl StepId {
    pub const FIRST: Self = Self(1);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// A seed for this step alone, so that a retry differs and a replay doesn't.
    pub fn seed(self, campaign_seed: u64) -> u64 {
        campaign_seed
            .wrapping_mul(0x9E37_79B9_7F4A_7C15)
            .wrapping_add(self.0.into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Turn(Box<Turn>),
    Edit(Edit),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub id: StepId,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub id: StepId,
    pub action: Action,
    #[serde(default)]
    pub briefing: Briefing,
    /// The calls' arguments, from which any planner's context can be rebuilt in its own form.
    pub calls: Calls,
    /// Both responses whole, in the form of the planner that wrote them.
    pub responses: [String; 2],
    pub changes: Vec<Change>,
    pub shot: Shot,
    pub picture_prompt: String,
    pub trace: Trace,
}

/// What the engine told the planner along with the action.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Briefing {
    pub recalled: Vec<String>,
    pub roll: Option<Roll>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lead: Option<Lead>,
    /// Those of the scene that had left the context.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<String>,
}

/// What the player put in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub manner: Manner,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Manner {
    /// The premise, from which the opening scene is told.
    Opening,
    /// Something that the character tries.
    Do,
    Say,
    /// Something that happens, on the player's word as an author.
    Story,
    /// Nothing: the story goes on by itself.
    Continue,
}

/// How a turn came about, for the inspector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// What was added to the context before each response.
    pub requests: [String; 2],
    /// Tokens read in batches since the turn before.
    pub read_tokens: usize,
    /// Tokens drawn, those of broken responses included.
    pub written_tokens: usize,
    /// Of those, what the world and its guards cost: changes, the fact, and whatever was sent back.
    pub upkeep_tokens: usize,
    /// What each one put right.
    pub repairs: Vec<String>,
    /// Whether the planner wrote both responses itself, as free mode asks.
    pub unaided: bool,
    pub recalled_tokens: usize,
    pub redraws: Vec<Redraw>,
    /// The call opener's probability at the first token, without its bias and with it.
    pub opener_chance: [f32; 2],
    pub first_word_ms: u64,
    pub whole_ms: u64,
}

/// A sentence or a pin that a guard sent back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Redraw {
    pub guard: Guard,
    pub text: String,
}

impl Step {
    pub fn id(&self) -> StepId {
        match self {
            Self::Turn(turn) => turn.id,
            Self::Edit(edit) => edit.id,
        }
    }

    pub fn changes(&self) -> &[Change] {
        match self {
            Self::Turn(turn) => &turn.changes,
            Self::Edit(edit) => &edit.changes,
        }
    }

    pub fn turn(&self) -> Option<&Turn> {
        match self {
            Self::Turn(turn) => Some(turn),
            Self::Edit(_) => None,
        }
    }
}

impl From<Turn> for Step {
    fn from(turn: Turn) -> Self {
        Self::Turn(Box::new(turn))
    }
}

impl Turn {
    /// What happened, in a sentence. The narration's first resolves the action.
    pub fn gist(&self) -> &str {
        self.fact()
            .or_else(|| super::prose::sentences(self.narration()).first().copied())
            .unwrap_or_default()
    }

    /// The fact that this turn established.
    pub fn fact(&self) -> Option<&str> {
        self.changes.iter().find_map(|change| match change {
            Change::World(Shift::Shown(fact)) => Some(fact.as_str()),
            _ => None,
        })
    }

    pub fn is_epilogue(&self) -> bool {
        self.briefing
            .lead
            .as_ref()
            .is_some_and(|lead| lead.is_epilogue)
    }

    /// The one string that is both printed and spoken.
    pub fn narration(&self) -> &str {
        &self.calls.text
    }
}

impl Action {
    pub fn new(manner: Manner, text: impl Into<String>) -> Self {
        Self {
            manner,
            text: text.into(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.manner {
            Manner::Opening | Manner::Do => f.write_str(&self.text),
            Manner::Say => write!(f, "\"{}\"", self.text),
            Manner::Story => write!(f, "(story) {}", self.text),
            Manner::Continue => f.write_str("(continue)"),
        }
    }
}
