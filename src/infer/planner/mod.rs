//! A language model on llama.cpp: a GGUF file here, or a server elsewhere.
//!
//! The caller keeps the list of tokens and hands all of it to [`Planner::read`], which computes
//! only what it hasn't already.

mod backend;
mod chat_template;
mod fitness;
pub mod gbnf;
mod interrupt;
mod local;
mod remote;
mod sampling;
mod server;
mod snapshots;
mod vocabulary;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use llama_cpp_2::model::LlamaModel;
pub use llama_cpp_2::token::LlamaToken as Token;

pub use backend::{Device, devices, processor_features};
pub use chat_template::ChatTemplate;
pub use fitness::memory_bytes;
pub use interrupt::{Interrupt, Interrupted};
use local::{Local, Part};
pub use local::{Share, cores};
use remote::{Remote, Session};
pub use sampling::{Grammar, Sampler, Stage};
pub use server::Server;
pub use snapshots::Snapshots;
pub use vocabulary::Vocabulary;

use super::cores;

/// Tokens read at once. A read can only be cancelled, or yield the cores, between batches.
pub const BATCH: usize = 32;
/// Each holds a hybrid model's recurrent state: 50 MiB at 4B.
const MOST_BOOKMARKS: usize = 6;
/// Tokens that a server is first asked to score, and how many times as many each time that is too few.
const FIRST_SCORED: usize = 128;
const WIDENING: usize = 16;

pub struct Planner {
    runner: Runner,
    /// Whether an interrupt has left the state halfway through a batch.
    is_torn: bool,
    /// The tokens that the model's state stands for.
    cached: Vec<Token>,
    /// Those that follow the last of `cached`. There are none after a rewind.
    scores: Option<Scores>,
    /// In order of position. The first is never dropped for a later one.
    bookmarks: Vec<Bookmark>,
    /// One more position to return to, with the scores that follow it.
    held: Option<(Bookmark, Scores)>,
    read_tokens: usize,
    /// What the player should know of where it runs.
    pub notice: Option<String>,
}

enum Runner {
    Local(Local),
    Remote(Session),
}

#[derive(Clone)]
struct Scores {
    logits: Vec<f32>,
    /// A server scores only this many tokens. The rest have this logit, which is under all of those.
    partial: Option<(usize, f32)>,
}

/// A position that a hybrid model can return to. Its recurrent layers can't be cut like attention.
#[derive(Clone, Default)]
struct Bookmark {
    position: usize,
    state: Vec<u8>,
}

impl Planner {
    pub fn load(path: &Path, share: Share) -> Result<Self> {
        let (local, notice) = Local::load(path, share)?;
        Ok(Self {
            notice,
            ..Self::on(Runner::Local(local))
        })
    }

    pub fn connect(server: Server, context: u32) -> Result<Self> {
        Ok(Self::on(Runner::Remote(Session::new(
            Remote::connect(server, context)?.into(),
        ))))
    }

    /// Another planner on the same weights, which has read nothing and takes at least `capacity` tokens.
    pub fn twin(&self, capacity: usize) -> Result<Self> {
        self.yielding_twin(capacity, Interrupt::default())
    }

    /// A twin whose reads fail with [`Interrupted`] as soon as `interrupt` is raised. It goes on from its last hold.
    pub fn yielding_twin(&self, capacity: usize, interrupt: Interrupt) -> Result<Self> {
        Ok(Self::on(match &self.runner {
            Runner::Local(local) => Runner::Local(local.twin(capacity, interrupt)?),
            Runner::Remote(session) => Runner::Remote(Session::new(session.remote.clone())),
        }))
    }

    fn on(runner: Runner) -> Self {
        Self {
            runner,
            is_torn: false,
            cached: Vec::new(),
            scores: None,
            bookmarks: Vec::new(),
            held: None,
            read_tokens: 0,
            notice: None,
        }
    }

    /// A server keeps its own cache, and drops whatever follows the tokens that it is sent.
    pub fn is_remote(&self) -> bool {
        self.local().is_none()
    }

    pub fn vocabulary(&self) -> Vocabulary<'_> {
        match &self.runner {
            Runner::Local(local) => Vocabulary::of(local.model(), None),
            Runner::Remote(Session { remote, .. }) => Vocabulary::of(&remote.mirror, Some(remote)),
        }
    }

    pub fn chat_template(&self) -> Result<ChatTemplate> {
        let source = match &self.runner {
            Runner::Local(local) => local
                .model()
                .chat_template(None)
                .context("the planner has no chat template; use an instruct model")?
                .to_string()?,
            Runner::Remote(Session { remote, .. }) => remote.chat_template.clone(),
        };
        ChatTemplate::new(&source, &self.vocabulary())
    }

    /// The most tokens that [`Self::read`] takes.
    pub fn capacity(&self) -> usize {
        match &self.runner {
            Runner::Local(local) => local.capacity(),
            Runner::Remote(Session { remote, .. }) => remote.capacity,
        }
    }

    /// The tokens read so far, as the model sees them.
    pub fn tokens(&self) -> &[Token] {
        &self.cached
    }

    /// How many of `tokens`, from the first, have been read already.
    pub fn shared_length(&self, tokens: &[Token]) -> usize {
        self.cached
            .iter()
            .zip(tokens)
            .take_while(|(a, b)| a == b)
            .count()
    }

    /// Forgets whatever `tokens` don't begin with, and gives the number still read.
    pub fn keep_shared(&mut self, tokens: &[Token]) -> Result<usize> {
        let shared = self.shared_length(tokens);
        if shared < self.cached.len() || self.is_torn {
            self.rewind(shared)?;
        }
        Ok(self.cached.len())
    }

    /// Tokens read in batches since the last call. A token fed alone costs a write, and isn't counted.
    pub fn take_read_tokens(&mut self) -> usize {
        std::mem::take(&mut self.read_tokens)
    }

    /// Brings the model to the end of `tokens`. Before each batch, `watch` gets the tokens done
    /// and the tokens to do, and may end the read with an error; what was read stays cached.
    pub fn read(
        &mut self,
        tokens: &[Token],
        watch: &mut dyn FnMut(usize, usize) -> Result<()>,
    ) -> Result<()> {
        ensure!(
            tokens.len() <= self.capacity(),
            "{} tokens don't fit the planner's context",
            tokens.len()
        );
        let unread = &tokens[self.keep_shared(tokens)?..];
        let size = if self.is_remote() { usize::MAX } else { BATCH };
        for (index, batch) in unread.chunks(size).enumerate() {
            let read = self.decode(batch, &mut || watch(index * size, unread.len()))?;
            self.read_tokens += if read.max(unread.len()) > 1 { read } else { 0 };
        }
        Ok(())
    }

    /// A score for each token of the vocabulary, to follow what was last read.
    pub fn logits(&mut self) -> Result<&[f32]> {
        Ok(&self.scores()?.logits)
    }

    /// Lets `pick` choose by the logits. If it takes a token that a server hasn't scored, it chooses again among more.
    pub fn draw(
        &mut self,
        mut pick: impl FnMut(Vec<f32>, &Vocabulary) -> Result<Option<Token>>,
    ) -> Result<Option<Token>> {
        loop {
            let Scores { logits, partial } = self.scores()?.clone();
            let token = pick(logits, &self.vocabulary())?;
            let (Some(Token(id)), Some((count, guess))) = (token, partial) else {
                return Ok(token);
            };
            let is_guess = self.logits()?[id as usize] == guess;
            match &mut self.runner {
                Runner::Remote(session) if is_guess => {
                    self.scores = Some(
                        session
                            .score(&self.cached, count * WIDENING, &mut || Ok(()))?
                            .0,
                    )
                }
                _ => return Ok(token),
            }
        }
    }

    /// Makes the present position cheap to come back to.
    pub fn bookmark(&mut self) {
        if self.hybrid().is_some()
            && self
                .bookmarks
                .last()
                .is_none_or(|last| last.position != self.cached.len())
        {
            if self.bookmarks.len() == MOST_BOOKMARKS {
                self.bookmarks.remove(1);
            }
            self.bookmarks.push(self.here());
        }
    }

    /// Keeps only the first and the last.
    pub fn thin_bookmarks(&mut self) {
        if self.bookmarks.len() > 2 {
            self.bookmarks.drain(1..self.bookmarks.len() - 1);
        }
    }

    /// Makes the present position free to come back to and draw from again, until the next hold.
    pub fn hold(&mut self) -> Result<()> {
        let scores = self.scores()?.clone();
        self.held = Some((self.here(), scores));
        Ok(())
    }

    fn scores(&mut self) -> Result<&Scores> {
        if self.scores.is_none() {
            let held = self
                .held
                .as_ref()
                .filter(|(held, _)| held.position == self.cached.len());
            self.scores = held.map(|(_, scores)| scores.clone());
        }
        if let (None, Some(last)) = (&self.scores, self.cached.len().checked_sub(1)) {
            let tokens = self.cached.clone();
            self.rewind(last)?;
            self.read(&tokens, &mut |_, _| Ok(()))?;
        }
        self.scores.as_ref().context("the planner has read nothing")
    }

    fn here(&self) -> Bookmark {
        Bookmark {
            position: self.cached.len(),
            state: self
                .hybrid()
                .map(|local| local.state(Part::Recurrent))
                .unwrap_or_default(),
        }
    }

    /// Forgets everything after `position`; a hybrid model, everything after its bookmark before that.
    fn rewind(&mut self, position: usize) -> Result<()> {
        self.bookmarks
            .retain(|bookmark| bookmark.position <= position);
        self.held.take_if(|(held, _)| held.position > position);
        let (mut kept, mut is_cut) = (position, true);
        if let Runner::Local(local) = &mut self.runner {
            if local.is_hybrid() {
                let marks = self
                    .bookmarks
                    .last()
                    .into_iter()
                    .chain(self.held.iter().map(|(held, _)| held));
                let mark = marks
                    .max_by_key(|mark| mark.position)
                    .filter(|mark| mark.position > 0);
                kept = mark
                    .filter(|mark| local.set_state(Part::Recurrent, &mark.state).is_ok())
                    .map_or(0, |mark| mark.position);
            }
            is_cut = kept > 0 && local.cut(kept)?;
        }
        self.cached.truncate(kept);
        (self.scores, self.is_torn) = (None, false);
        if !is_cut {
            self.forget();
        }
        Ok(())
    }

    fn forget(&mut self) {
        if let Runner::Local(local) = &mut self.runner {
            local.clear();
        }
        self.cached.clear();
        self.bookmarks.clear();
        (self.held, self.scores) = (None, None);
    }

    /// Gives the number of tokens that had to be read, which a server decides.
    fn decode(&mut self, tokens: &[Token], watch: &mut dyn FnMut() -> Result<()>) -> Result<usize> {
        let (scores, read) = match &mut self.runner {
            Runner::Remote(session) => {
                session.score(&[&self.cached, tokens].concat(), FIRST_SCORED, watch)?
            }
            Runner::Local(local) => {
                match cores::alone_if(watch, || local.decode(tokens, self.cached.len()))? {
                    Ok(logits) => (
                        Scores {
                            logits,
                            partial: None,
                        },
                        tokens.len(),
                    ),
                    Err(error) if error.is::<Interrupted>() => {
                        // Mending it takes milliseconds that the player would wait for.
                        (self.is_torn, self.scores) = (true, None);
                        return Err(error);
                    }
                    Err(error) => {
                        self.forget();
                        return Err(error);
                    }
                }
            }
        };
        self.cached.extend(tokens);
        self.scores = Some(scores);
        Ok(read)
    }

    fn model(&self) -> &LlamaModel {
        match &self.runner {
            Runner::Local(local) => local.model(),
            Runner::Remote(Session { remote, .. }) => &remote.mirror,
        }
    }

    fn local(&self) -> Option<&Local> {
        match &self.runner {
            Runner::Local(local) => Some(local),
            Runner::Remote(_) => None,
        }
    }

    fn hybrid(&self) -> Option<&Local> {
        self.local().filter(|local| local.is_hybrid())
    }
}
