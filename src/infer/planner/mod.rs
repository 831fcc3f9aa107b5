//! A GGUF language model on llama.cpp.
//!
//! The caller keeps the list of tokens and hands all of it to [`Planner::read`], which computes
//! only what it hasn't already.

mod backend;
mod chat_template;
mod interrupt;
mod sampling;
mod snapshots;
mod vocabulary;

use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::context::session::LlamaStateSeqFlags;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
pub use llama_cpp_2::token::LlamaToken as Token;
use llama_cpp_sys_2::{LLAMA_FLASH_ATTN_TYPE_AUTO, LLAMA_FLASH_ATTN_TYPE_DISABLED};

pub use backend::{Device, devices, processor_features};
pub use chat_template::ChatTemplate;
pub use interrupt::{Interrupt, Interrupted};
pub use sampling::{Grammar, Sampler, Stage};
pub use snapshots::Snapshots;
pub use vocabulary::Vocabulary;

use super::cores;

/// Tokens read at once. A read can only be cancelled, or yield the cores, between batches.
pub const BATCH: usize = 32;
/// Each holds a hybrid model's recurrent state: 50 MiB at 4B.
const MOST_BOOKMARKS: usize = 6;

self_cell::self_cell! {
    struct Llama {
        owner: Arc<LlamaModel>,
        #[not_covariant]
        dependent: LlamaContext,
    }
}

pub struct Planner {
    llama: Llama,
    /// llama.cpp points into it, so it is dropped after `llama`.
    interrupt: Interrupt,
    /// Whether an interrupt has left the state halfway through a batch.
    is_torn: bool,
    /// Tells this model file from any other, and from itself once rewritten.
    identity: String,
    threads: i32,
    /// The tokens that the model's state stands for.
    cached: Vec<Token>,
    /// Whether the logits follow the last of `cached`. They don't after a rewind.
    has_logits: bool,
    /// In order of position. The first is never dropped for a later one.
    bookmarks: Vec<Bookmark>,
    /// One more position to return to, with the logits that follow it.
    held: Option<(Bookmark, Vec<f32>)>,
    read_tokens: usize,
}

/// A position that a hybrid model can return to. Its recurrent layers can't be cut like attention.
#[derive(Clone, Default)]
struct Bookmark {
    position: usize,
    state: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Part {
    Whole,
    Recurrent,
}

impl Part {
    fn flags(self) -> LlamaStateSeqFlags {
        match self {
            Self::Whole => LlamaStateSeqFlags::empty(),
            Self::Recurrent => LlamaStateSeqFlags::PARTIAL_ONLY,
        }
    }
}

/// The physical cores that this process may use.
pub fn cores() -> usize {
    num_cpus::get_physical().min(num_cpus::get())
}

impl Planner {
    /// `context` is capped at what the model was trained for. With `threads` 0, each physical core gets one.
    pub fn load(path: &Path, context: u32, threads: u32) -> Result<Self> {
        ensure!(path.is_file(), "there is no planner at {}", path.display());
        // llama.cpp repacks weights for the processor, so a mapped file would be in memory twice.
        let backend = backend::get()?;
        let params = LlamaModelParams::default().with_use_mmap(backend.supports_gpu_offload());
        let model = LlamaModel::load_from_file(backend, path, &params).map_err(|_| {
            anyhow!(
                "can't load the planner {}: {}",
                path.display(),
                backend::take_errors()
            )
        })?;
        let file = path.metadata()?;
        let identity = format!("{:?}", (path.canonicalize()?, file.len(), file.modified()?));
        let threads = if threads == 0 {
            cores() as i32
        } else {
            threads as i32
        };
        let context = context.min(model.n_ctx_train());
        Self::start(
            Arc::new(model),
            identity,
            context,
            threads,
            Interrupt::default(),
        )
    }

    /// Another planner on the same weights, which has read nothing and takes at least `capacity` tokens.
    pub fn twin(&self, capacity: usize) -> Result<Self> {
        self.yielding_twin(capacity, Interrupt::default())
    }

    /// A twin whose reads fail with [`Interrupted`] as soon as `interrupt` is raised. It goes on from its last hold.
    pub fn yielding_twin(&self, capacity: usize, interrupt: Interrupt) -> Result<Self> {
        Self::start(
            self.llama.borrow_owner().clone(),
            self.identity.clone(),
            capacity as u32,
            self.threads,
            interrupt,
        )
    }

    fn start(
        model: Arc<LlamaModel>,
        identity: String,
        context: u32,
        threads: i32,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let backend = backend::get()?;
        // On a processor, flash attention takes batches under 64 a token at a time, and is the slower for it.
        let flash = if backend.supports_gpu_offload() {
            LLAMA_FLASH_ATTN_TYPE_AUTO
        } else {
            LLAMA_FLASH_ATTN_TYPE_DISABLED
        };
        let params = LlamaContextParams::default()
            .with_flash_attention_policy(flash)
            .with_n_ctx(NonZeroU32::new(context))
            .with_n_batch(BATCH as u32)
            .with_n_ubatch(BATCH as u32)
            .with_n_threads(threads)
            .with_n_threads_batch(threads);
        let llama = Llama::try_new(model, |model| {
            model.new_context(backend, interrupt.watched_by(params))
        })
        .map_err(|_| {
            anyhow!(
                "can't make room for the planner's context; lower planner.context: {}",
                backend::take_errors()
            )
        })?;
        Ok(Self {
            llama,
            interrupt,
            is_torn: false,
            identity,
            threads,
            cached: Vec::new(),
            has_logits: false,
            bookmarks: Vec::new(),
            held: None,
            read_tokens: 0,
        })
    }

    pub fn vocabulary(&self) -> Vocabulary<'_> {
        Vocabulary::of(self.model())
    }

    pub fn chat_template(&self) -> Result<ChatTemplate> {
        let source = self
            .model()
            .chat_template(None)
            .context("the planner has no chat template; use an instruct model")?;
        ChatTemplate::new(source.to_str()?, &self.vocabulary())
    }

    /// The most tokens that [`Self::read`] takes.
    pub fn capacity(&self) -> usize {
        self.llama
            .with_dependent(|_, context| context.n_ctx() as usize)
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
        for (index, batch) in unread.chunks(BATCH).enumerate() {
            cores::alone_if(|| watch(index * BATCH, unread.len()), || self.decode(batch))??;
            self.read_tokens += if unread.len() > 1 { batch.len() } else { 0 };
        }
        Ok(())
    }

    /// A score for each token of the vocabulary, to follow what was last read.
    pub fn logits(&mut self) -> Result<&[f32]> {
        let is_held = self
            .held
            .as_ref()
            .is_some_and(|(held, _)| held.position == self.cached.len());
        if !self.has_logits && !is_held {
            let tokens = self.cached.clone();
            self.rewind(
                tokens
                    .len()
                    .checked_sub(1)
                    .context("the planner has read nothing")?,
            )?;
            self.read(&tokens, &mut |_, _| Ok(()))?;
        }
        Ok(match &self.held {
            Some((_, logits)) if !self.has_logits => logits,
            _ => self
                .llama
                .with_dependent(|_, context| context.get_logits_ith(-1)),
        })
    }

    /// Makes the present position cheap to come back to.
    pub fn bookmark(&mut self) {
        if self.is_hybrid()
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
        let logits = self.logits()?.to_vec();
        self.held = Some((self.here(), logits));
        Ok(())
    }

    fn here(&self) -> Bookmark {
        Bookmark {
            position: self.cached.len(),
            state: if self.is_hybrid() {
                self.state(Part::Recurrent)
            } else {
                Vec::new()
            },
        }
    }

    fn state(&self, part: Part) -> Vec<u8> {
        self.llama.with_dependent(|_, context| {
            let mut state = vec![0; context.state_seq_get_size_ext(0, part.flags())];
            // SAFETY: the buffer has the size that llama.cpp asked for.
            let length =
                unsafe { context.state_seq_get_data_ext(state.as_mut_ptr(), 0, part.flags()) };
            state.truncate(length);
            state
        })
    }

    fn set_state(&mut self, part: Part, state: &[u8]) -> Result<()> {
        // SAFETY: llama.cpp is given the length, and checks the contents against this model.
        let taken = self.llama.with_dependent_mut(|_, context| unsafe {
            context.state_seq_set_data_ext(state, 0, part.flags())
        });
        ensure!(
            taken,
            "the planner refused its own state: {}",
            backend::take_errors()
        );
        Ok(())
    }

    /// Forgets everything after `position`; a hybrid model, everything after its bookmark before that.
    fn rewind(&mut self, position: usize) -> Result<()> {
        self.bookmarks
            .retain(|bookmark| bookmark.position <= position);
        self.held.take_if(|(held, _)| held.position > position);
        let mut kept = position;
        if self.is_hybrid() {
            let marks = self
                .bookmarks
                .last()
                .into_iter()
                .chain(self.held.iter().map(|(held, _)| held));
            let Bookmark { position, state } = marks
                .max_by_key(|mark| mark.position)
                .cloned()
                .unwrap_or_default();
            kept = if position > 0 && self.set_state(Part::Recurrent, &state).is_ok() {
                position
            } else {
                0
            };
        }
        let cut = kept > 0
            && self.llama.with_dependent_mut(|_, context| {
                context.clear_kv_cache_seq(Some(0), Some(kept as u32), None)
            })?;
        self.cached.truncate(kept);
        (self.has_logits, self.is_torn) = (false, false);
        if !cut {
            self.forget();
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.llama
            .with_dependent_mut(|_, context| context.clear_kv_cache());
        self.cached.clear();
        self.bookmarks.clear();
        self.held = None;
        self.has_logits = false;
    }

    fn decode(&mut self, tokens: &[Token]) -> Result<()> {
        let mut batch = LlamaBatch::new(tokens.len(), 1);
        for (index, token) in tokens.iter().enumerate() {
            batch.add(
                *token,
                (self.cached.len() + index) as i32,
                &[0],
                index + 1 == tokens.len(),
            )?;
        }
        if let Err(error) = self
            .llama
            .with_dependent_mut(|_, context| context.decode(&mut batch))
        {
            if self.interrupt.lower() {
                // Mending it takes milliseconds that the player would wait for.
                (self.is_torn, self.has_logits, _) = (true, false, backend::take_errors());
                return Err(Interrupted.into());
            }
            self.forget();
            return Err(anyhow!(
                "the planner failed ({error}): {}",
                backend::take_errors()
            ));
        }
        self.cached.extend(tokens);
        self.has_logits = true;
        Ok(())
    }

    fn model(&self) -> &LlamaModel {
        self.llama.borrow_owner()
    }

    fn is_hybrid(&self) -> bool {
        self.model().is_hybrid() || self.model().is_recurrent()
    }
}
