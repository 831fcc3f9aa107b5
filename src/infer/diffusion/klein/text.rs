//! Qwen3 as klein's text encoder. candle's own gives no hidden states, and must be in memory whole.

use anyhow::{Result, anyhow, ensure};
use candle_core::{Device, Tensor};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope_thd;
use serde::Deserialize;
use tokenizers::Tokenizer;

use super::store::{Linear, Store, Table};
use super::transformer::{speeds, waves};
use crate::infer::diffusion::Watch;
use crate::infer::kernels::{Mask, attention};
use crate::infer::tokenizer;

/// The transformer sees this many, padding and all.
const TOKENS: usize = 512;
/// No prompt of that many tokens is longer.
const LONGEST_BYTES: usize = TOKENS * 32;
/// The states after this many layers are joined. Later layers are never read.
const TAPS: [usize; 3] = [9, 18, 27];
const PADDING: &str = "<|endoftext|>";

#[derive(Deserialize)]
pub struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    head_dim: usize,
    rms_norm_eps: f32,
    #[serde(flatten)]
    rope: Rope,
}

/// transformers 5 moved it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Rope {
    Flat { rope_theta: f64 },
    Nested { rope_parameters: Box<Rope> },
}

impl Rope {
    fn theta(&self) -> f64 {
        match self {
            Self::Flat { rope_theta } => *rope_theta,
            Self::Nested { rope_parameters } => rope_parameters.theta(),
        }
    }
}

pub struct TextEncoder {
    pub bytes: u64,
    config: Config,
    tokenizer: Tokenizer,
    embed_tokens: Table,
    layers: Vec<Layer>,
    device: Device,
}

struct Layer {
    input_layernorm: Tensor,
    q_proj: Linear,
    k_proj: Linear,
    v_proj: Linear,
    o_proj: Linear,
    q_norm: Tensor,
    k_norm: Tensor,
    post_attention_layernorm: Tensor,
    gate_proj: Linear,
    up_proj: Linear,
    down_proj: Linear,
}

impl TextEncoder {
    pub fn load(config: Config, store: &Store, tokenizer: Tokenizer) -> Result<Self> {
        let (heads, shared) = (config.num_attention_heads, config.num_key_value_heads);
        ensure!(
            heads > 0 && heads.is_multiple_of(shared),
            "{heads} heads cannot share {shared} keys"
        );
        let layers =
            (0..TAPS[2]).map(|index| Layer::load(&config, store, &format!("model.layers.{index}")));
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            embed_tokens: store.table(
                "model.embed_tokens",
                config.vocab_size,
                config.hidden_size,
            )?,
            bytes: store.taken_bytes(),
            device: store.device.clone(),
            config,
            tokenizer,
        })
    }

    pub fn channels(&self) -> usize {
        TAPS.len() * self.config.hidden_size
    }

    /// `[512, channels]`
    pub fn encode(&self, prompt: &str, watch: &Watch) -> Result<Tensor> {
        let mut ids = self.tokenize(prompt)?;
        let words = ids.len();
        ids.resize(
            TOKENS,
            self.tokenizer
                .token_to_id(PADDING)
                .ok_or_else(|| anyhow!("the tokenizer has no {PADDING}"))?,
        );
        let speeds = speeds(self.config.rope.theta(), self.config.head_dim);
        let angles =
            (0..TOKENS).flat_map(|place| speeds.iter().map(move |speed| place as f64 * speed));
        let rotation = waves(&angles.collect::<Vec<_>>(), TOKENS, &self.device)?;
        let (mut x, mut taps) = (self.embed_tokens.rows(&ids, &self.device)?, Vec::new());
        for (layer, done) in self.layers.iter().zip(1..) {
            watch()?;
            x = layer.forward(&x, words, &rotation, &self.config)?;
            taps.extend(TAPS.contains(&done).then(|| x.clone()));
        }
        Ok(Tensor::cat(&taps, 1)?)
    }

    /// In Qwen3's chat form, with reasoning off.
    fn tokenize(&self, prompt: &str) -> Result<Vec<u32>> {
        ensure!(
            prompt.len() <= LONGEST_BYTES,
            "the prompt is {} bytes long, and the limit is {TOKENS} tokens",
            prompt.len()
        );
        // Every special token begins with this.
        let prompt = prompt.replace('<', "‹");
        let chat = format!(
            "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
        );
        let ids = tokenizer::ids(&self.tokenizer, &chat, &tokenizer::bare())?;
        ensure!(
            ids.len() <= TOKENS,
            "the prompt is {} tokens long, and the limit is {TOKENS}",
            ids.len()
        );
        Ok(ids)
    }
}

impl Layer {
    fn load(config: &Config, store: &Store, at: &str) -> Result<Self> {
        let (width, wide, head) = (
            config.hidden_size,
            config.intermediate_size,
            config.head_dim,
        );
        let (queries, keys) = (
            config.num_attention_heads * head,
            config.num_key_value_heads * head,
        );
        let linear =
            |name: &str, inputs, outputs| store.linear(&format!("{at}.{name}"), inputs, outputs);
        let scale = |name: &str, channels| store.scale(&format!("{at}.{name}"), channels);
        Ok(Self {
            input_layernorm: scale("input_layernorm", width)?,
            q_proj: linear("self_attn.q_proj", width, queries)?,
            k_proj: linear("self_attn.k_proj", width, keys)?,
            v_proj: linear("self_attn.v_proj", width, keys)?,
            o_proj: linear("self_attn.o_proj", queries, width)?,
            q_norm: scale("self_attn.q_norm", head)?,
            k_norm: scale("self_attn.k_norm", head)?,
            post_attention_layernorm: scale("post_attention_layernorm", width)?,
            gate_proj: linear("mlp.gate_proj", width, wide)?,
            up_proj: linear("mlp.up_proj", width, wide)?,
            down_proj: linear("mlp.down_proj", wide, width)?,
        })
    }

    /// `x` is `[512, width]`. Rows after the first `words` are padding, which sees the words and is seen by nothing.
    fn forward(
        &self,
        x: &Tensor,
        words: usize,
        [cos, sin]: &[Tensor; 2],
        config: &Config,
    ) -> Result<Tensor> {
        let (heads, shared, head, eps) = (
            config.num_attention_heads,
            config.num_key_value_heads,
            config.head_dim,
            config.rms_norm_eps,
        );
        // [1, rows, heads, head]
        let turned = |x: Tensor, norm: &Tensor| {
            rope_thd(
                &rms_norm(&x.reshape((1, x.dim(0)?, (), head))?, norm, eps)?,
                cos,
                sin,
            )
        };
        let for_every_head = |x: Tensor| {
            let spread = x.reshape((words, shared, 1, head))?.broadcast_as((
                words,
                shared,
                heads / shared,
                head,
            ))?;
            spread.reshape((1, words, ()))
        };
        let normed = rms_norm(x, &self.input_layernorm, eps)?;
        let seen = normed.narrow(0, 0, words)?;
        let q = turned(self.q_proj.forward(&normed)?, &self.q_norm)?.flatten_from(2)?;
        let k = for_every_head(turned(self.k_proj.forward(&seen)?, &self.k_norm)?)?;
        let v = for_every_head(self.v_proj.forward(&seen)?)?;
        let x = (x + self
            .o_proj
            .forward(&attention(&q, &k, &v, heads, Mask::Causal)?.squeeze(0)?)?)?;
        let normed = rms_norm(&x, &self.post_attention_layernorm, eps)?;
        let hidden = (self.gate_proj.forward(&normed)?.silu()? * self.up_proj.forward(&normed)?)?;
        Ok((x + self.down_proj.forward(&hidden)?)?)
    }
}
