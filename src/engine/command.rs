//! What a player can ask for.

use std::path::PathBuf;

use super::Intervention;
use crate::story::{Action, Correction, Manner, Refusal, prose};

/// Each command as it is typed, with what it does.
pub const COMMANDS: [(&str, &str); 39] = [
    ("/do TEXT", "Try something; the same as typing it bare"),
    ("/say TEXT", "Say something aloud"),
    ("/story TEXT", "Decide what happens next, as the author"),
    ("/continue", "Let the story go on by itself"),
    ("/auto", "Let the director make your move"),
    ("/retry", "Tell the last turn again, as a new take"),
    (
        "/take [N]",
        "Flip to the next take of the last turn, or to take N",
    ),
    ("/undo", "Take back the last turn or edit"),
    ("/redo", "Bring it back"),
    ("/edit TEXT", "Replace the last narration"),
    ("/bookmark NAME", "Name this point of the story"),
    (
        "/branches",
        "List the bookmarks, and where each branch ends",
    ),
    (
        "/goto NAME",
        "Go to a bookmark, or to a branch by its number",
    ),
    ("/recap", "Tell the story so far"),
    ("/world", "Show who and what is where, and the open hooks"),
    (
        "/why [WORDS]",
        "List the facts, or show the turn behind one",
    ),
    ("/record", "Show the style and the pins"),
    (
        "/pin NAME: LOOK",
        "Change a pin, or a trait: /pin Ada: hair: red hair",
    ),
    ("/merge NAME into NAME", "Make two entries one"),
    (
        "/rename NAME to NAME",
        "Change a name; the old one still works",
    ),
    (
        "/set NAME: ASPECT: …",
        "Change the world: /set Ada: life: alive",
    ),
    ("/style TEXT", "Change the art style"),
    ("/fact TEXT", "Add a fact to the record"),
    (
        "/redraw [DETAIL]",
        "Paint the picture again, or change one detail of it",
    ),
    (
        "/picture FILE",
        "Replace the picture with your own PNG or JPEG",
    ),
    (
        "/import FILE",
        "Bring in a character card, a lorebook or story cards",
    ),
    (
        "/direct TEXT",
        "Steer the story: /direct move this to a city",
    ),
    (
        "/length LENGTH",
        "End after a one-shot, a chapter or N turns, or be endless",
    ),
    (
        "/sequel [TEXT]",
        "After the end, begin a new story in the same world",
    ),
    (
        "/bible [WHAT]",
        "The plan: spoilers, finish, save FILE or load FILE",
    ),
    ("/replay", "Hear the last turn again"),
    ("/skip", "Stop the voice"),
    ("/mute", "Turn all sound off or on"),
    ("/ambience", "Turn all but the voices off or on"),
    ("/voice [NAME: VOICE]", "List the cast, or change a voice"),
    (
        "/pronounce WORD: …",
        "Say how: /pronounce Ysolde: ee-ZOHL-duh",
    ),
    (
        "/sound [LAYER: NAME]",
        "List the sounds, or change one: /sound bed: rain",
    ),
    (
        "/inspect [all]",
        "Show how the last turn was made, or the context",
    ),
    ("/quit", "Leave; every turn is already saved"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Act(Action),
    Retry,
    /// The director chooses the action.
    Auto,
    /// For `tell`, once the story has ended.
    SecondDraft,
    Intervene(Intervention),
    /// The player's own narration for the last turn.
    Rewrite(String),
    Correct(Correction),
    Travel(Travel),
    Bookmark(String),
    Show(Report),
    /// With the one detail to change, if the rest is to stay.
    Redraw(Option<String>),
    Replay,
    Skip,
    Mute,
    Ambience,
    Quit,
}

/// A move through the tree, which adds nothing to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Travel {
    Undo,
    Redo,
    /// From 1, or else the next.
    Take(Option<usize>),
    Goto(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Report {
    Help,
    Record,
    World,
    Recap,
    Facts,
    /// A fact, by its number or in any words.
    Why(String),
    Branches,
    Voices,
    Sounds,
    LastTurn,
    Context,
}

impl Command {
    /// Reads a typed line. A blank one asks for nothing, and a bare one is an action in this `manner`.
    pub fn parse(line: &str, manner: Manner) -> Result<Option<Self>, Refusal> {
        let line = prose::typed(line)?;
        let Some(command) = line.strip_prefix('/') else {
            return Ok(Self::act(manner, &line));
        };
        let (name, rest) = command.split_once(' ').unwrap_or((command, ""));
        let name = name.to_lowercase();
        match (&*name, rest) {
            ("length", text) if !text.is_empty() => {
                return Ok(Some(Self::Intervene(Intervention::Length(text.parse()?))));
            }
            ("direct", text) if !text.is_empty() => {
                return Ok(Some(Self::Intervene(Intervention::Direct(text.parse()?))));
            }
            _ => {}
        }
        let command = if rest.is_empty() {
            Self::bare(&name)
        } else {
            Self::with_text(&name, rest)
        };
        command.map(Some).ok_or_else(|| {
            match COMMANDS
                .iter()
                .find(|(usage, _)| usage[1..].split(' ').next() == Some(&name))
            {
                Some((usage, _)) => Refusal(format!("write it as {usage}")),
                None => Refusal(format!("there is no command /{name}; /help lists them")),
            }
        })
    }

    fn act(manner: Manner, text: &str) -> Option<Self> {
        let text = if manner == Manner::Say {
            text.trim_matches(['"', '“', '”', ' '])
        } else {
            text
        };
        (!text.is_empty()).then(|| Self::Act(Action::new(manner, text)))
    }

    fn bare(name: &str) -> Option<Self> {
        Some(match name {
            "continue" => Self::Act(Action::new(Manner::Continue, "")),
            "retry" => Self::Retry,
            "auto" => Self::Auto,
            "sequel" => Self::Intervene(Intervention::Sequel(String::new())),
            "bible" => Self::Intervene(Intervention::Progress),
            "take" => Self::Travel(Travel::Take(None)),
            "undo" => Self::Travel(Travel::Undo),
            "redo" => Self::Travel(Travel::Redo),
            "help" => Self::Show(Report::Help),
            "record" => Self::Show(Report::Record),
            "world" => Self::Show(Report::World),
            "recap" => Self::Show(Report::Recap),
            "why" => Self::Show(Report::Facts),
            "branches" => Self::Show(Report::Branches),
            "inspect" => Self::Show(Report::LastTurn),
            "redraw" => Self::Redraw(None),
            "replay" => Self::Replay,
            "skip" => Self::Skip,
            "mute" => Self::Mute,
            "ambience" => Self::Ambience,
            "voice" | "voices" => Self::Show(Report::Voices),
            "sound" | "sounds" => Self::Show(Report::Sounds),
            "quit" | "exit" => Self::Quit,
            _ => return None,
        })
    }

    fn with_text(name: &str, text: &str) -> Option<Self> {
        let halves = |between| {
            text.split_once(between)
                .map(|(left, right)| (left.trim().to_owned(), right.trim().to_owned()))
        };
        Some(match name {
            "do" => Self::act(Manner::Do, text)?,
            "say" => Self::act(Manner::Say, text)?,
            "story" => Self::act(Manner::Story, text)?,
            "take" => Self::Travel(Travel::Take(Some(text.parse().ok()?))),
            "goto" => Self::Travel(Travel::Goto(text.to_owned())),
            "edit" => Self::Rewrite(text.to_owned()),
            "redraw" => Self::Redraw(Some(text.to_owned())),
            "bookmark" => Self::Bookmark(text.to_owned()),
            "pin" => {
                halves(":").map(|(name, look)| Self::Correct(Correction::Pin { name, look }))?
            }
            "merge" => halves(" into ")
                .map(|(from, into)| Self::Correct(Correction::Merge { from, into }))?,
            "rename" => {
                halves(" to ").map(|(name, new)| Self::Correct(Correction::Rename { name, new }))?
            }
            "why" => Self::Show(Report::Why(text.to_owned())),
            "set" => {
                let (subject, rest) = halves(":")?;
                let (aspect, value) = rest.split_once(':')?;
                Self::Correct(Correction::Set {
                    subject,
                    aspect: aspect.trim().to_owned(),
                    value: value.trim().to_owned(),
                })
            }
            "voice" => {
                halves(":").map(|(name, part)| Self::Correct(Correction::Voice { name, part }))?
            }
            "pronounce" => halves(":").map(|(word, respelling)| {
                Self::Correct(Correction::Pronounce { word, respelling })
            })?,
            "sound" => Self::Correct(Correction::Sound(text.to_owned())),
            "style" => Self::Correct(Correction::Style(text.to_owned())),
            "fact" => Self::Correct(Correction::Fact(text.to_owned())),
            "sequel" => Self::Intervene(Intervention::Sequel(text.to_owned())),
            "import" => Self::Intervene(Intervention::Import(path(text))),
            "picture" => Self::Intervene(Intervention::Picture(path(text))),
            "bible" => Self::Intervene(match text.split_once(' ').unwrap_or((text, "")) {
                ("spoilers", "") => Intervention::Spoilers,
                ("finish", "") => Intervention::FinishBible,
                (_, "") => return None,
                ("save", file) => Intervention::SaveBible(path(file)),
                ("load", file) => Intervention::LoadBible(path(file)),
                _ => return None,
            }),
            "inspect" if text == "all" => Self::Show(Report::Context),
            _ => return None,
        })
    }
}

/// As it is typed, or as a terminal pastes a file that is dropped on it.
fn path(text: &str) -> PathBuf {
    let text = text.trim_matches(['"', '\'']).replace("\\ ", " ");
    let at_home = text.strip_prefix("~/").zip(std::env::home_dir());
    at_home.map_or(PathBuf::from(&text), |(rest, home)| home.join(rest))
}
