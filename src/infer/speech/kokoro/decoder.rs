//! Joins what is said with how it is said, as features for the generator.

use anyhow::Result;
use candle_core::{Module, Tensor};
use candle_nn::{LayerNorm, ops::leaky_relu};

use super::prosody::Prosody;
use super::styled::{LeakyBlock, Reshape};
use crate::infer::kernels::conv1d::Conv1d;
use crate::infer::speech::layers::{BiLstm, conv, layer_norm, numbered};
use crate::infer::speech::onnx::Scope;

/// Encodes the sounds alone, with no voice or timing.
pub struct TextEncoder {
    embedding: Tensor,
    cnn: Vec<(Conv1d, LayerNorm)>,
    lstm: BiLstm,
}

impl TextEncoder {
    pub fn load(scope: &Scope) -> Result<Self> {
        let cnn = |n: usize, part: usize| scope.at(format!("cnn.{n}/cnn.{n}.{part}"));
        Ok(Self {
            embedding: scope.at("embedding/Gather").weight(0)?,
            cnn: numbered(3, |n| {
                Ok((conv(&cnn(n, 0))?, layer_norm(&cnn(n, 1), 1e-5)?))
            })?,
            lstm: BiLstm::load(&scope.at("lstm"))?,
        })
    }

    /// `[tokens]` to `[tokens, 512]`.
    pub fn forward(&self, ids: &Tensor) -> Result<Tensor> {
        let mut x = self.embedding.embedding(ids)?;
        for (conv, norm) in &self.cnn {
            x = leaky_relu(&x.apply(conv)?.apply(norm)?, 0.2)?;
        }
        Ok(self.lstm.forward(&x)?)
    }
}

pub struct Decoder {
    pitch_conv: Conv1d,
    energy_conv: Conv1d,
    asr_res: Conv1d,
    encode: LeakyBlock,
    decode: Vec<LeakyBlock>,
}

impl Decoder {
    pub fn load(scope: &Scope) -> Result<Self> {
        Ok(Self {
            pitch_conv: conv(&scope.at("F0_conv"))?,
            energy_conv: conv(&scope.at("N_conv"))?,
            asr_res: conv(&scope.at("asr_res/asr_res.0"))?,
            encode: LeakyBlock::load(&scope.at("encode"), Reshape::Channels)?,
            decode: numbered(4, |n| {
                let reshape = if n == 3 {
                    Reshape::ChannelsAndRate
                } else {
                    Reshape::Channels
                };
                LeakyBlock::load(&scope.at(format!("decode.{n}")), reshape)
            })?,
        })
    }

    /// `text` is `[tokens, 512]`; the result is `[2 * frames, 512]`.
    pub fn forward(&self, text: &Tensor, prosody: &Prosody, style: &Tensor) -> Result<Tensor> {
        let text = text.embedding(&prosody.alignment)?; // [frames, 512]
        let pitch = self.pitch_conv.forward(&prosody.pitch)?; // [frames, 1]
        let energy = self.energy_conv.forward(&prosody.energy)?;
        let reminder = self.asr_res.forward(&text)?; // [frames, 64]
        let mut x = self
            .encode
            .forward(&Tensor::cat(&[&text, &pitch, &energy], 1)?, style)?;
        for block in &self.decode {
            x = block.forward(&Tensor::cat(&[&x, &reminder, &pitch, &energy], 1)?, style)?;
        }
        Ok(x)
    }
}
