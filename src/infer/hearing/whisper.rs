//! Whisper's encoder and decoder. candle-transformers has one, but it reads every token again for each new one.

use std::num::NonZeroUsize;

use candle_core::{Result, Tensor};
use candle_nn::VarBuilder;
use serde::Deserialize;

use crate::infer::kernels::transformer::{Attention, Encoder, EncoderConfig, EncoderNames};
use crate::infer::kernels::{Activation, Conv, Geometry, LayerNorm, Mask};

const EPSILON: f32 = 1e-5;
const NAMES: EncoderNames = EncoderNames {
    layers: "layers",
    norms: ["self_attn_layer_norm", "final_layer_norm"],
    attention: [
        "self_attn.q_proj",
        "self_attn.k_proj",
        "self_attn.v_proj",
        "self_attn.out_proj",
    ],
    feed_forward: ["fc1", "fc2"],
    final_norm: "layer_norm",
};

#[derive(Deserialize)]
pub struct Config {
    num_mel_bins: usize,
    d_model: NonZeroUsize,
    encoder_layers: usize,
    encoder_attention_heads: NonZeroUsize,
    encoder_ffn_dim: NonZeroUsize,
    decoder_layers: usize,
    decoder_attention_heads: NonZeroUsize,
    decoder_ffn_dim: usize,
}

pub struct Whisper {
    convs: [Conv; 2],
    sound_positions: Tensor,
    encoder: Encoder,
    tokens: Tensor,
    token_positions: Tensor,
    layers: Vec<Layer>,
    final_norm: LayerNorm,
    /// The token table again, packed.
    unembed: Conv,
}

struct Layer {
    norms: [LayerNorm; 3],
    to_text: Attention,
    to_sound: Attention,
    widen: Conv,
    narrow: Conv,
}

/// One window being decoded, with each layer's keys and values.
#[derive(Clone)]
pub struct Hearing<'a> {
    whisper: &'a Whisper,
    sound: Vec<[Tensor; 2]>,
    text: Vec<Option<[Tensor; 2]>>,
    read: usize,
}

impl Whisper {
    pub fn load(config: &Config, vb: VarBuilder) -> Result<Self> {
        let (channels, encoder, decoder) = (
            config.d_model.get(),
            vb.pp("model.encoder"),
            vb.pp("model.decoder"),
        );
        let conv = |name, inputs, stride| {
            let weight = encoder
                .pp(name)
                .get((channels, inputs, 3), "weight")?
                .unsqueeze(2)?;
            let geometry = Geometry {
                kernel: [1, 3],
                padding: [0, 1],
                stride,
                upsample: false,
            };
            Conv::new(
                &weight,
                Some(encoder.pp(name).get(channels, "bias")?),
                geometry,
            )
            .map(|conv| conv.then(Activation::Gelu))
        };
        let shape = EncoderConfig {
            hidden_size: config.d_model,
            intermediate_size: config.encoder_ffn_dim,
            num_hidden_layers: config.encoder_layers,
            num_attention_heads: config.encoder_attention_heads,
            hidden_act: Activation::Gelu,
            layer_norm_eps: EPSILON,
        };
        let tokens = decoder.get_unchecked("embed_tokens.weight")?;
        Ok(Self {
            convs: [
                conv("conv1", config.num_mel_bins, 1)?,
                conv("conv2", channels, 2)?,
            ],
            sound_positions: encoder.get_unchecked("embed_positions.weight")?,
            encoder: Encoder::load(&encoder, &shape, &NAMES, Mask::All)?,
            token_positions: decoder.get_unchecked("embed_positions.weight")?,
            layers: (0..config.decoder_layers)
                .map(|index| Layer::load(config, decoder.pp("layers").pp(index)))
                .collect::<Result<_>>()?,
            final_norm: LayerNorm::load(decoder.pp("layer_norm"), channels, EPSILON)?,
            unembed: Conv::new(
                &tokens.reshape(((), channels, 1, 1))?,
                None,
                Geometry::POINT,
            )?,
            tokens,
        })
    }

    /// `mel` is `[1, 3000, bands]`.
    pub fn hear(&self, mel: &Tensor) -> Result<Hearing<'_>> {
        let x = self.convs[1].forward(&self.convs[0].forward(mel)?)?; // [1, 1500, channels]
        let sound = self
            .encoder
            .forward(x.broadcast_add(&self.sound_positions)?)?;
        Ok(Hearing {
            whisper: self,
            sound: self
                .layers
                .iter()
                .map(|layer| layer.to_sound.keys_and_values(&sound))
                .collect::<Result<_>>()?,
            text: vec![None; self.layers.len()],
            read: 0,
        })
    }
}

impl Layer {
    fn load(config: &Config, vb: VarBuilder) -> Result<Self> {
        let (channels, heads) = (config.d_model.get(), config.decoder_attention_heads.get());
        let norm = |name| LayerNorm::load(vb.pp(name), channels, EPSILON);
        let names = ["q_proj", "k_proj", "v_proj", "out_proj"];
        let attention =
            |name| Attention::load(&vb.pp(name), names, channels, channels, heads, Mask::All);
        Ok(Self {
            norms: [
                norm("self_attn_layer_norm")?,
                norm("encoder_attn_layer_norm")?,
                norm("final_layer_norm")?,
            ],
            to_text: attention("self_attn")?,
            to_sound: attention("encoder_attn")?,
            widen: Conv::linear(vb.pp("fc1"), channels, config.decoder_ffn_dim)?
                .then(Activation::Gelu),
            narrow: Conv::linear(vb.pp("fc2"), config.decoder_ffn_dim, channels)?,
        })
    }
}

impl Hearing<'_> {
    /// Reads `tokens`, and scores each token of the vocabulary to follow. Only the first call may give more than one.
    pub fn next(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let whisper = self.whisper;
        let embedded = whisper
            .tokens
            .embedding(&Tensor::new(tokens, whisper.tokens.device())?)?;
        let mut x = (embedded + whisper.token_positions.narrow(0, self.read, tokens.len())?)?
            .unsqueeze(0)?;
        let mask = if self.read == 0 {
            Mask::Causal
        } else {
            Mask::All
        };
        for ((layer, sound), text) in whisper.layers.iter().zip(&self.sound).zip(&mut self.text) {
            let normed = layer.norms[0].forward(&x)?;
            let mut seen = layer.to_text.keys_and_values(&normed)?;
            for (new, old) in seen.iter_mut().zip(text.iter().flatten()) {
                *new = Tensor::cat(&[old, new], 1)?;
            }
            x = layer
                .to_text
                .attend_plus(&normed, text.insert(seen), mask, &x)?;
            x = layer
                .to_sound
                .attend_plus(&layer.norms[1].forward(&x)?, sound, Mask::All, &x)?;
            x = layer
                .narrow
                .forward_plus(&layer.widen.forward(&layer.norms[2].forward(&x)?)?, &x)?;
        }
        self.read += tokens.len();
        let last = whisper
            .final_norm
            .forward(&x.narrow(1, tokens.len() - 1, 1)?)?;
        whisper.unembed.forward(&last)?.flatten_all()?.to_vec1()
    }
}
