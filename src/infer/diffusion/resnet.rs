//! What the painters' networks share: a residual block, and the waves that stand for a timestep.

use candle_core::{Device, Result, Tensor};
use candle_nn::{VarBuilder, linear};

use crate::infer::kernels::{Activation, Conv, Geometry, GroupNorm};

/// `[1, channels]`, cosines first.
pub fn timestep_waves(timestep: f64, channels: usize, device: &Device) -> Result<Tensor> {
    let half = channels / 2;
    let angles = (0..half).map(|i| timestep / 1e4f64.powf(i as f64 / half as f64));
    let waves = angles.clone().map(f64::cos).chain(angles.map(f64::sin));
    Tensor::from_iter(waves.map(|x| x as f32), device)?.unsqueeze(0)
}

/// Where a block stands in its network.
#[derive(Clone, Copy)]
pub struct Stage {
    pub channels: usize,
    /// In a scene.
    pub pixels: usize,
    pub groups: usize,
    pub eps: f32,
}

impl Stage {
    pub fn norm(self, vb: VarBuilder, channels: usize) -> Result<GroupNorm> {
        GroupNorm::load(vb, channels, self.groups, self.eps)
    }
}

pub struct Resnet {
    norm1: GroupNorm,
    conv1: Conv,
    norm2: GroupNorm,
    conv2: Conv,
    conv_shortcut: Option<Conv>,
}

impl Resnet {
    /// Maps `inputs` channels to the stage's. `time` is the embedding of a network's only timestep.
    pub fn load(
        vb: VarBuilder,
        stage: Stage,
        inputs: usize,
        time: Option<&Tensor>,
    ) -> Result<Self> {
        let outputs = stage.channels;
        let norm = |name, channels| {
            stage
                .norm(vb.pp(name), channels)
                .map(|norm| norm.then(Activation::Silu))
        };
        let mut bias = vb.get(outputs, "conv1.bias")?;
        if let Some(time) = time {
            let shift = time.apply(&linear(time.dim(1)?, outputs, vb.pp("time_emb_proj"))?)?;
            bias = (bias + shift.squeeze(0)?)?;
        }
        let weight = vb.get((outputs, inputs, 3, 3), "conv1.weight")?;
        let conv1 = Conv::new(&weight, Some(bias), Geometry::SAME)?;
        let conv2 = Conv::load(vb.pp("conv2"), outputs, outputs, Geometry::SAME)?;
        let shortcut = || Conv::linear(vb.pp("conv_shortcut"), inputs, outputs);
        Ok(Self {
            norm1: norm("norm1", inputs)?,
            conv1: conv1.tuned_for(stage.pixels),
            norm2: norm("norm2", outputs)?,
            conv2: conv2.tuned_for(stage.pixels),
            conv_shortcut: (inputs != outputs).then(shortcut).transpose()?,
        })
    }

    /// `[height, width, inputs]` to `[height, width, outputs]`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let hidden = self.conv1.forward(&self.norm1.forward(x)?)?;
        let shortcut = match &self.conv_shortcut {
            Some(conv) => conv.forward(x)?,
            None => x.clone(),
        };
        self.conv2
            .forward_plus(&self.norm2.forward(&hidden)?, &shortcut)
    }
}
