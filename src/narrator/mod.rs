//! The two-response protocol: from an action to a turn, whatever the planner.
//!
//! `script` says what a turn looks like as text, `context` keeps past turns as tokens, and a
//! `Writer` adds the next one, mixing the engine's text with the planner's.

mod cast;
mod chapters;
mod context;
mod director;
mod field;
mod form;
mod frame;
mod free;
mod guardrails;
mod guided;
mod narration;
mod picture_call;
mod prompter;
mod recall;
mod scribe;
mod script;
mod stale;
mod templates;
mod writer;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::config::{Home, Mode, OFF, Settings};
use crate::infer::gpu;
use crate::infer::planner::{Interrupt, Planner, Server, Share, Snapshots};
use crate::story::bible::Bible;
use crate::story::dice::Roll;
use crate::story::sound::Sound;
use crate::story::{
    Action, Briefing, Calls, Manner, Record, Ruling, Shot, StepId, Story, Trace, Turn,
};
use chapters::Chapters;
pub use chapters::Summaries;
use context::Context;
pub use director::Director;
pub use form::CallForm;
use guardrails::Guardrails;
use prompter::Prompter;
pub use recall::Reminder;
pub use scribe::Drafts;
use scribe::{Desk, Scribe};
use script::Script;
use templates::Templates;
pub use templates::{Starter, starters};
use writer::Writer;

pub struct Narrator {
    planner: Planner,
    script: Script,
    context: Context,
    /// Reads the context's successor, and takes over when the context is full.
    understudy: Option<Planner>,
    chapters: Chapters,
    snapshots: Snapshots,
    /// It must be that of the story in hand.
    pub bible: Bible,
    /// For the director.
    scribe: Scribe,
}

/// What a turn starts from.
pub struct Cue<'a> {
    pub id: StepId,
    pub action: &'a Action,
    pub roll: Option<Roll>,
    /// The best first.
    pub memories: Vec<Reminder>,
    /// The lines of each imported entry, likewise.
    pub lore: Vec<Vec<String>>,
    /// Those that the planner may choose.
    pub sounds: &'a [Sound],
    /// What the planner is to write, whatever it draws.
    pub recorded: Option<&'a Calls>,
}

impl<'a> Cue<'a> {
    /// With neither dice nor memories.
    pub fn bare(id: StepId, action: &'a Action) -> Self {
        Self {
            id,
            action,
            roll: None,
            memories: Vec::new(),
            lore: Vec::new(),
            sounds: &[],
            recorded: None,
        }
    }
}

/// A turn that has kept the protocol, and isn't saved yet.
pub struct Told {
    pub briefing: Briefing,
    pub calls: Calls,
    pub responses: [String; 2],
    pub ruling: Ruling,
    pub shot: Shot,
    pub trace: Trace,
}

impl Told {
    fn new(calls: Calls, responses: [String; 2], ruling: Ruling, shot: Shot) -> Self {
        Self {
            briefing: Briefing::default(),
            calls,
            responses,
            ruling,
            shot,
            trace: Trace::default(),
        }
    }

    pub fn into_turn(self, id: StepId, action: Action, picture_prompt: String) -> Turn {
        let Self {
            briefing,
            calls,
            responses,
            ruling,
            shot,
            trace,
        } = self;
        Turn {
            id,
            action,
            briefing,
            calls,
            responses,
            changes: ruling.changes,
            shot,
            picture_prompt,
            trace,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress<'a> {
    /// In tokens.
    Reading { done: usize, total: usize },
    /// The words since the last piece, which a guard may still send back.
    Draft(&'a str),
    /// The next piece of the narration, in whole sentences or clauses. The pieces of a turn add up to exactly its narration.
    Narration(&'a str),
    /// The narration is whole.
    Narrated,
    /// A token that isn't shown.
    Writing,
    /// The chapter that ends with `turn` has its summary.
    Summarised { turn: StepId, summary: &'a str },
}

/// Hears each step of the work, and stops it by returning an error.
pub type Listener<'a> = dyn FnMut(Progress) -> Result<()> + 'a;

impl Narrator {
    pub fn load(model: &Path, settings: &Settings, home: &Home) -> Result<Self> {
        let paints = gpu::PAINTS && settings.picture.model != OFF;
        let share = Share {
            context: settings.planner.context,
            threads: settings.planner.threads,
            spared_bytes: if paints { gpu::PAINTING_BYTES } else { 0 },
        };
        Self::new(
            Templates::load(home)?,
            Planner::load(model, share)?,
            settings,
            home,
        )
    }

    /// With the planner at `planner.url`.
    pub fn connect(settings: &Settings, home: &Home) -> Result<Self> {
        let server = Server::new(
            &settings.planner.url,
            Duration::from_secs(settings.planner.timeout),
        )?;
        Self::new(
            Templates::load(home)?,
            Planner::connect(server, settings.planner.context)?,
            settings,
            home,
        )
    }

    fn new(
        templates: Templates,
        planner: Planner,
        settings: &Settings,
        home: &Home,
    ) -> Result<Self> {
        let script = Script::new(&planner, templates, settings)?;
        guided::check_grammars(&planner, &script)?;
        director::check_prompts(&script)?;
        let context = Context::new(&planner, &script)?;
        Ok(Self {
            planner,
            script,
            context,
            understudy: None,
            chapters: Chapters::default(),
            snapshots: Snapshots(home.cache()),
            bible: Bible::default(),
            scribe: Scribe::default(),
        })
    }

    /// Work beside the story stops within milliseconds of `interrupt`, to ask its listener whether to go on.
    pub fn yield_to(&mut self, interrupt: &Interrupt) {
        self.scribe.interrupt = interrupt.clone();
        self.chapters.scribe.interrupt = interrupt.clone();
    }

    pub fn director<'a, 'l>(
        &'a mut self,
        drafts: &'a dyn Drafts,
        listener: &'a mut Listener<'l>,
    ) -> Director<'a, 'l> {
        Director(Desk {
            scribe: &mut self.scribe,
            script: &self.script,
            planner: &self.planner,
            drafts: Some(drafts),
            listener,
        })
    }

    pub fn planner(&self) -> &Planner {
        &self.planner
    }

    /// The system message and the tools, as they are given to the chat template.
    pub fn instructions(&self) -> (&str, Option<&serde_json::Value>) {
        (&self.script.system, self.script.tools.as_ref())
    }

    /// The prompt files behind a turn, each marked if the player's home replaces it.
    pub fn prompts_for(&self, manner: Manner) -> Vec<String> {
        let overridden = &self.script.templates.overridden;
        let used = [
            "system",
            "scene",
            "recall",
            script::prompt_for(manner),
            "dice",
            "record",
        ]
        .map(|name| format!("prompts/{name}.md"));
        let embedded = used
            .into_iter()
            .filter(|name| !overridden.contains(&name.as_str()));
        embedded
            .chain(overridden.iter().map(|name| format!("{name} (yours)")))
            .collect()
    }

    /// Everything that the planner is given before the next action, markup and all.
    pub fn context_text(&self) -> String {
        self.planner.vocabulary().decode(self.context.tokens())
    }

    /// Takes up the settings that need nothing read again.
    pub fn retune(&mut self, settings: &Settings) -> Result<()> {
        let Script {
            settings: current,
            guardrails,
            ..
        } = &mut self.script;
        if current.bias != settings.bias {
            *guardrails = Guardrails::new(&self.planner.vocabulary(), &settings.bias)?;
        }
        let Settings {
            sampler,
            bookkeeping,
            bias,
            guards,
            world,
            ..
        } = settings.clone();
        *current = Settings {
            sampler,
            bookkeeping,
            bias,
            guards,
            world,
            ..current.clone()
        };
        Ok(())
    }

    pub fn settings(&self) -> &Settings {
        &self.script.settings
    }

    /// Turns to another campaign, and takes up the planner's state from the last time that it was played.
    pub fn open_story(&mut self, story: &Story, summaries: Summaries) {
        self.chapters.summaries = summaries;
        self.context
            .take_out(story, &mut self.planner, &self.snapshots);
    }

    /// Keeps the planner's state for the next time. Failing to only makes that time slower.
    pub fn close_story(&mut self, story: &Story) {
        if self.script.settings.planner.resume {
            _ = self.context.put_away(story, &self.planner, &self.snapshots);
        }
        self.context.clear();
        self.chapters.summaries.clear();
        self.bible = Bible::default();
    }

    pub fn summaries(&self) -> &Summaries {
        &self.chapters.summaries
    }

    /// Both responses for calls that the player has reworded. `record` is as that turn left it.
    pub fn responses(&self, calls: &Calls, record: &Record) -> Result<[String; 2]> {
        Ok([
            self.script.form.render(calls, str::to_owned),
            self.script.second_response(calls, record)?,
        ])
    }

    /// Reads everything that is certain before the next action, so that the player needn't wait for it.
    pub fn read_ahead(&mut self, story: &Story, listener: &mut Listener) -> Result<()> {
        if self.context.follow(story, &self.script, &self.planner)?
            && self.context.is_full()
            && let Some(successor) = self.successor(story, listener)?
        {
            let ahead = |planner: &Planner| planner.shared_length(successor.tokens());
            if let Some(understudy) = self
                .understudy
                .as_mut()
                .filter(|understudy| ahead(understudy) > ahead(&self.planner))
            {
                std::mem::swap(understudy, &mut self.planner);
                self.planner.take_read_tokens();
            }
            self.context = successor;
        }
        if self.context.past().is_empty() || self.context.is_full() {
            let Self {
                planner,
                script,
                context,
                chapters,
                ..
            } = self;
            context.rebuild(story, script, planner, 0, &mut |then, room| {
                chapters.recap(then, room, script, planner, listener)
            })?;
        }
        let preamble = self
            .planner
            .vocabulary()
            .encode(&self.script.preamble(&self.foreseen(story)?.0)?)?;
        // One that doesn't fit is read with the turn, which makes its own room.
        let fits = self.context.tokens().len() + preamble.len() <= self.planner.capacity();
        self.context.read(
            if fits { &preamble } else { &[] },
            &mut self.planner,
            &self.snapshots,
            listener,
        )
    }

    /// The next turn's briefing as far as it is known before the action, and the context as text.
    fn foreseen(&self, story: &Story) -> Result<(Briefing, String)> {
        let seen = self.planner.vocabulary().decode(self.context.past());
        let pins = recall::lost_pins(
            story.record(),
            &seen,
            &self.script,
            &self.planner.vocabulary(),
        )?;
        Ok((
            Briefing {
                pins,
                lead: self.bible.lead(story),
                ..Briefing::default()
            },
            seen,
        ))
    }

    /// Work that no turn needs yet: the context's successor, and summaries. Call it after [`Self::read_ahead`].
    pub fn prepare(&mut self, story: &Story, listener: &mut Listener) -> Result<()> {
        // A server would give the understudy the story's own slot, for the system prompt that they share.
        if let Some(successor) = self.successor(story, listener)?
            && !self.planner.is_remote()
        {
            let understudy = match &mut self.understudy {
                Some(understudy) => understudy,
                none => none.insert(self.planner.twin(self.planner.capacity())?),
            };
            successor.read(&[], understudy, &self.snapshots, listener)?;
            understudy.thin_bookmarks();
        }
        self.chapters
            .summarise(story, &self.script, &self.planner, listener)
    }

    fn successor(&mut self, story: &Story, listener: &mut Listener) -> Result<Option<Context>> {
        let Self {
            planner,
            script,
            context,
            chapters,
            ..
        } = self;
        context.successor(story, &mut |then, room| {
            chapters.recap(then, room, script, planner, listener)
        })
    }

    /// Tells the turn that follows `story`. Until `story` has gained that turn, nothing here counts as past.
    pub fn tell(&mut self, story: &Story, cue: Cue, listener: &mut Listener) -> Result<Told> {
        self.read_ahead(story, listener)?;
        let (
            Cue {
                id,
                action,
                roll,
                memories,
                lore,
                sounds,
                recorded,
            },
            vocabulary,
        ) = (cue, self.planner.vocabulary());
        let (foreseen, seen) = self.foreseen(story)?;
        let preamble = self.script.preamble(&foreseen)?;
        let (lore, lore_tokens) = recall::lore(lore, &seen, &self.script, &vocabulary)?;
        let (recalled, recalled_tokens) = recall::choose(
            memories,
            action,
            story.record(),
            &(seen + &preamble),
            &self.script,
            &vocabulary,
        )?;
        let briefing = Briefing {
            recalled: [lore, recalled].concat(),
            roll,
            ..foreseen
        };
        let requests = [
            self.script.request(story, action, &briefing)?,
            self.script.frame.after_calls.clone(),
        ];
        let prompter = recorded
            .map(|calls| {
                Prompter::new(
                    requests[0].clone() + &self.script.first_response(calls),
                    &vocabulary,
                )
            })
            .transpose()?;
        let mut writer = Writer::new(self, story, action, id, listener)?;
        (writer.prompter, writer.sounds) = (prompter, sounds);
        // By itself, the preamble has the tokens that were read ahead.
        writer.force(&preamble);
        writer.catch_up()?;
        writer.force(&requests[0][preamble.len()..]);
        let free = if writer.script.settings.protocol.mode == Mode::Free {
            free::tell(&mut writer)?
        } else {
            None
        };
        let told = free.map_or_else(|| guided::tell(&mut writer), Ok)?;
        Ok(Told {
            briefing,
            trace: Trace {
                requests,
                recalled_tokens: recalled_tokens + lore_tokens,
                ..writer.finish(id)?
            },
            ..told
        })
    }
}
