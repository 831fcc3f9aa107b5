//! Predicts how a sentence is said: the length of each phoneme, then pitch and energy.

use anyhow::Result;
use candle_core::{Module, Tensor};
use candle_nn::ops::{layer_norm, sigmoid};

use super::albert::Albert;
use super::styled::{LeakyBlock, Modulation, Reshape};
use crate::infer::kernels::conv1d::Conv1d;
use crate::infer::speech::layers::{BiLstm, conv, linear, numbered};
use crate::infer::speech::onnx::Scope;

pub struct Prosody {
    /// The frames that each token lasts.
    pub durations: Vec<usize>,
    /// `[frames]`: the token that each frame belongs to.
    pub alignment: Tensor,
    /// `[2 * frames, 1]`, in hertz.
    pub pitch: Tensor,
    /// `[2 * frames, 1]`
    pub energy: Tensor,
}

pub struct Predictor {
    bert: Albert,
    bert_encoder: Conv1d,
    lstms: Vec<(BiLstm, Modulation)>,
    lstm: BiLstm,
    duration_proj: Conv1d,
    shared: BiLstm,
    pitch: Contour,
    energy: Contour,
}

impl Predictor {
    pub fn load(scope: &Scope) -> Result<Self> {
        let lstms = |index: usize| scope.at(format!("predictor/text_encoder/lstms.{index}"));
        Ok(Self {
            bert: Albert::load(&scope.at("bert"))?,
            bert_encoder: linear(&scope.at("bert_encoder"))?,
            lstms: numbered(3, |n| {
                Ok((
                    BiLstm::load(&lstms(2 * n))?,
                    Modulation::load(&lstms(2 * n + 1))?,
                ))
            })?,
            lstm: BiLstm::load(&scope.at("predictor/lstm"))?,
            duration_proj: linear(&scope.at("predictor/duration_proj/linear_layer"))?,
            shared: BiLstm::load(&scope.at("shared"))?,
            pitch: Contour::load(scope, "F0")?,
            energy: Contour::load(scope, "N")?,
        })
    }

    pub fn forward(&self, ids: &Tensor, style: &Tensor, speed: f32) -> Result<Prosody> {
        let tokens = self.encode(ids, style)?; // [tokens, 640]
        let durations = self.durations(&tokens, speed)?;
        let owners = (0u32..)
            .zip(&durations)
            .flat_map(|(n, &len)| std::iter::repeat_n(n, len));
        let alignment = Tensor::from_iter(owners, ids.device())?;
        let frames = tokens.embedding(&alignment)?.apply(&self.shared)?; // [frames, 512]
        let (pitch, energy) = rayon::join(
            || self.pitch.forward(&frames, style),
            || self.energy.forward(&frames, style),
        );
        Ok(Prosody {
            durations,
            alignment,
            pitch: pitch?,
            energy: energy?,
        })
    }

    fn encode(&self, ids: &Tensor, style: &Tensor) -> Result<Tensor> {
        let styles = style
            .broadcast_as((ids.dim(0)?, style.dim(1)?))?
            .contiguous()?;
        let with_style = |x: &Tensor| Tensor::cat(&[x, &styles], 1);
        let mut x = with_style(&self.bert.forward(ids)?.apply(&self.bert_encoder)?)?;
        for (lstm, modulation) in &self.lstms {
            let (gain, bias) = modulation.gain_and_bias(style)?;
            x = with_style(&layer_norm(&lstm.forward(&x)?, &gain, &bias, 1e-5)?)?;
        }
        Ok(x)
    }

    /// Output `n` of 50 is the odds that a token outlasts `n` frames, so they sum to its length.
    fn durations(&self, tokens: &Tensor, speed: f32) -> Result<Vec<usize>> {
        let odds = sigmoid(&tokens.apply(&self.lstm)?.apply(&self.duration_proj)?)?;
        let whole = |frames: f32| (frames / speed).round_ties_even().max(1.0) as usize;
        Ok(odds.sum(1)?.to_vec1()?.into_iter().map(whole).collect())
    }
}

/// One curve over time, at two values a frame.
struct Contour {
    blocks: Vec<LeakyBlock>,
    proj: Conv1d,
}

impl Contour {
    fn load(scope: &Scope, name: &str) -> Result<Self> {
        let reshapes = [Reshape::Nothing, Reshape::ChannelsAndRate, Reshape::Nothing];
        Ok(Self {
            blocks: numbered(3, |n| {
                LeakyBlock::load(&scope.at(format!("{name}.{n}")), reshapes[n])
            })?,
            proj: conv(&scope.at(format!("{name}_proj")))?,
        })
    }

    fn forward(&self, frames: &Tensor, style: &Tensor) -> Result<Tensor> {
        let x = self
            .blocks
            .iter()
            .try_fold(frames.clone(), |x, block| block.forward(&x, style))?;
        Ok(self.proj.forward(&x)?)
    }
}
