//! A planner's weights and state in this process, with as many layers on the GPU as fit.

use std::num::NonZeroU32;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::context::session::LlamaStateSeqFlags;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::model::params::LlamaModelParams;
use llama_cpp_2::model::params::kv_overrides::ParamOverrideValue;
use llama_cpp_sys_2::{LLAMA_FLASH_ATTN_TYPE_AUTO, LLAMA_FLASH_ATTN_TYPE_DISABLED};

use super::{BATCH, Interrupt, Interrupted, Token, Vocabulary, backend, fitness};
use crate::infer::gpu;

/// Of the GPU's memory, for the contexts and llama.cpp's buffers.
const CONTEXT_BYTES: u64 = 1_200_000_000;

self_cell::self_cell! {
    struct Llama {
        owner: Arc<LlamaModel>,
        #[not_covariant]
        dependent: LlamaContext,
    }
}

pub struct Local {
    llama: Llama,
    /// llama.cpp points into it, so it is dropped after `llama`.
    interrupt: Interrupt,
    share: Share,
    /// Tells this model file from any other, and from itself once rewritten.
    pub identity: String,
}

/// What a planner may take of the machine.
#[derive(Clone, Copy)]
pub struct Share {
    /// In tokens. It is capped at what the model was trained for.
    pub context: u32,
    /// With 0, each physical core gets one.
    pub threads: u32,
    /// Of the GPU's memory.
    pub spared_bytes: u64,
}

#[derive(Clone, Copy)]
pub enum Part {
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

impl Local {
    /// With a notice if the GPU can't hold it all.
    pub fn load(path: &Path, share: Share) -> Result<(Self, Option<String>)> {
        ensure!(path.is_file(), "there is no planner at {}", path.display());
        let (file, free) = (path.metadata()?, gpu::free_bytes());
        let identity = format!("{:?}", (path.canonicalize()?, file.len(), file.modified()?));
        let attempt = |params: LlamaModelParams| {
            let is_all_in_memory = free.is_empty() || params.n_gpu_layers() == 0;
            let model = load_model(path, params)?;
            let share = Share {
                context: share.context.min(model.n_ctx_train()),
                ..share
            };
            fitness::check_kind(&model, path)?;
            if is_all_in_memory {
                fitness::check_room(&model, share.context)?;
            }
            Self::start(
                &Arc::new(model),
                &identity,
                share,
                Interrupt::default(),
                true,
            )
        };
        if free.is_empty() {
            // llama.cpp repacks weights for the processor, so a mapped file would be in memory twice.
            return Ok((
                attempt(LlamaModelParams::default().with_use_mmap(false))?,
                None,
            ));
        }
        let layers = count_layers(path)?;
        let room = free
            .iter()
            .sum::<u64>()
            .saturating_sub(share.spared_bytes + CONTEXT_BYTES);
        let (local, placed) = step_down(layers_within(room, file.len(), layers), |placed| {
            attempt(match placed {
                0 => LlamaModelParams::default()
                    .with_devices(&[])?
                    .with_n_gpu_layers(0)
                    .with_use_mmap(false),
                _ => LlamaModelParams::default().with_n_gpu_layers(placed),
            })
        })?;
        let notice = format!(
            "The GPU has memory for {placed} of the planner's {layers} layers, and the processor runs the rest"
        );
        Ok((local, (placed < layers).then_some(notice)))
    }

    /// On the same weights. If the GPU is full, its state is in main memory.
    pub fn twin(&self, capacity: usize, interrupt: Interrupt) -> Result<Self> {
        let share = Share {
            context: capacity as u32,
            ..self.share
        };
        let start = |on_gpu| {
            Self::start(
                self.llama.borrow_owner(),
                &self.identity,
                share,
                interrupt.clone(),
                on_gpu,
            )
        };
        start(true).or_else(|_| start(false))
    }

    fn start(
        model: &Arc<LlamaModel>,
        identity: &str,
        share: Share,
        interrupt: Interrupt,
        on_gpu: bool,
    ) -> Result<Self> {
        let backend = backend::get()?;
        // On a processor, flash attention takes batches under 64 a token at a time, and is the slower for it.
        let flash = if backend.supports_gpu_offload() {
            LLAMA_FLASH_ATTN_TYPE_AUTO
        } else {
            LLAMA_FLASH_ATTN_TYPE_DISABLED
        };
        let threads = if share.threads == 0 {
            cores() as i32
        } else {
            share.threads as i32
        };
        let params = LlamaContextParams::default()
            .with_flash_attention_policy(flash)
            .with_offload_kqv(on_gpu)
            .with_n_ctx(NonZeroU32::new(share.context))
            .with_n_batch(BATCH as u32)
            .with_n_ubatch(BATCH as u32)
            .with_n_threads(threads)
            .with_n_threads_batch(threads);
        let llama = Llama::try_new(model.clone(), |model| {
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
            share,
            identity: identity.to_owned(),
        })
    }

    pub fn model(&self) -> &LlamaModel {
        self.llama.borrow_owner()
    }

    pub fn capacity(&self) -> usize {
        self.llama
            .with_dependent(|_, context| context.n_ctx() as usize)
    }

    pub fn is_hybrid(&self) -> bool {
        self.model().is_hybrid() || self.model().is_recurrent()
    }

    /// llama.cpp leaves out of such a model's state what a rewind would need.
    pub fn has_sliding_window(&self) -> bool {
        fitness::figure(self.model(), "attention.sliding_window").is_some()
    }

    /// Reads `tokens` from `position` on, and gives the logits that follow them.
    pub fn decode(&mut self, tokens: &[Token], position: usize) -> Result<Vec<f32>> {
        let mut batch = LlamaBatch::new(tokens.len(), 1);
        for (index, token) in tokens.iter().enumerate() {
            batch.add(
                *token,
                (position + index) as i32,
                &[0],
                index + 1 == tokens.len(),
            )?;
        }
        let logits = self.llama.with_dependent_mut(|_, context| {
            context
                .decode(&mut batch)
                .map(|()| context.get_logits_ith(-1).to_vec())
        });
        logits.map_err(
            |error| match (backend::take_errors(), self.interrupt.lower()) {
                (_, true) => Interrupted.into(),
                (reason, false) => anyhow!("the planner failed ({error}): {reason}"),
            },
        )
    }

    /// Drops what attention has from `position` on, and says whether it could.
    pub fn cut(&mut self, position: usize) -> Result<bool> {
        Ok(self.llama.with_dependent_mut(|_, context| {
            context.clear_kv_cache_seq(Some(0), Some(position as u32), None)
        })?)
    }

    pub fn clear(&mut self) {
        self.llama
            .with_dependent_mut(|_, context| context.clear_kv_cache());
    }

    pub fn state(&self, part: Part) -> Vec<u8> {
        self.llama.with_dependent(|_, context| {
            let mut state = vec![0; context.state_seq_get_size_ext(0, part.flags())];
            // SAFETY: the buffer has the size that llama.cpp asked for.
            let length =
                unsafe { context.state_seq_get_data_ext(state.as_mut_ptr(), 0, part.flags()) };
            state.truncate(length);
            state
        })
    }

    pub fn set_state(&mut self, part: Part, state: &[u8]) -> Result<()> {
        // SAFETY: llama.cpp is given the length, and checks the shapes against this model.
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
}

pub(super) fn load_model(path: &Path, params: LlamaModelParams) -> Result<LlamaModel> {
    let load = |params: &LlamaModelParams| {
        LlamaModel::load_from_file(backend::get()?, path, params).map_err(|_| {
            anyhow!(
                "can't load the planner {}: {}",
                path.display(),
                backend::take_errors()
            )
        })
    };
    let model = load(&params)?;
    // Text becomes tokens a piece at a time, and SentencePiece puts a space before each piece.
    let vocabulary = Vocabulary::of(&model, None);
    if !model
        .meta_val_str("tokenizer.ggml.model")
        .is_ok_and(|kind| kind == "llama")
        || vocabulary.decode(&vocabulary.encode("a")?) == "a"
    {
        return Ok(model);
    }
    drop(model);
    // Not for every model, since llama-cpp-2 prints a line of its own here.
    let mut params = pin!(params);
    params.as_mut().append_kv_override(
        c"tokenizer.ggml.add_space_prefix",
        ParamOverrideValue::Bool(false),
    );
    load(&params)
}

/// llama.cpp counts the output as one more.
fn count_layers(path: &Path) -> Result<u32> {
    let header = load_model(path, LlamaModelParams::default().with_vocab_only(true))?;
    let count = fitness::figure(&header, "block_count").and_then(|count| u16::try_from(count).ok());
    Ok(
        u32::from(count.with_context(|| format!("{} gives no number of layers", path.display()))?)
            + 1,
    )
}

fn layers_within(room_bytes: u64, file_bytes: u64, layers: u32) -> u32 {
    (room_bytes * u64::from(layers) / file_bytes.max(1)).min(layers.into()) as u32
}

/// Tries with a third fewer layers each time. llama.cpp doesn't say whether memory was the cause,
/// so the error is that of the last try, which has none on the GPU.
fn step_down<T>(mut layers: u32, attempt: impl Fn(u32) -> Result<T>) -> Result<(T, u32)> {
    loop {
        match attempt(layers) {
            Err(_) if layers > 0 => layers = layers * 2 / 3,
            outcome => return Ok((outcome?, layers)),
        }
    }
}

#[cfg(test)]
mod tests {
    use anyhow::{bail, ensure};

    use super::{layers_within, step_down};

    #[test]
    fn layers_step_down_until_they_fit() {
        assert_eq!(
            [20, 3, 0].map(|room| layers_within(room, 6, 33)),
            [33, 16, 0]
        );
        let within = |most| {
            step_down(33, |layers| {
                ensure!(layers <= most, "out of memory");
                Ok(())
            })
        };
        assert_eq!([33, 20, 0].map(|most| within(most).unwrap().1), [33, 14, 0]);
        let damaged = step_down::<()>(33, |layers| bail!("damaged at {layers}"));
        assert_eq!(damaged.unwrap_err().to_string(), "damaged at 0");
    }
}
