//! klein's transformer. Text and picture have weights of their own in the first blocks, and share them in the rest.

use anyhow::{Result, ensure};
use candle_core::{DType, Device, Tensor};
use candle_nn::ops::rms_norm;
use candle_nn::rotary_emb::rope_i;
use serde::Deserialize;

use super::store::{Linear, Store};
use crate::infer::diffusion::Watch;
use crate::infer::diffusion::resnet::timestep_waves;
use crate::infer::kernels::{LayerNorm, Mask, attention};

/// Which picture, the row, the column, and the place in the prompt.
pub type Position = [usize; 4];
/// Cosines and sines, each `[tokens, pairs of channels]`.
type Rotation = [Tensor; 2];

const TIMESTEPS: f64 = 1000.0;

#[derive(Deserialize)]
pub struct Config {
    in_channels: usize,
    num_layers: usize,
    num_single_layers: usize,
    num_attention_heads: usize,
    attention_head_dim: usize,
    axes_dims_rope: [usize; 4],
    rope_theta: f64,
    mlp_ratio: f64,
    timestep_guidance_channels: usize,
    eps: f32,
}

impl Config {
    fn width(&self) -> usize {
        self.num_attention_heads
            .saturating_mul(self.attention_head_dim)
    }

    fn wide(&self) -> usize {
        (self.width() as f64 * self.mlp_ratio) as usize
    }
}

pub struct Transformer {
    pub bytes: u64,
    config: Config,
    timestep_embedder: [Linear; 2],
    x_embedder: Linear,
    context_embedder: Linear,
    /// Here and below, a pair is the text's and then the picture's.
    double_stream_modulation: [Linear; 2],
    single_stream_modulation: Linear,
    transformer_blocks: Vec<[Stream; 2]>,
    single_transformer_blocks: Vec<Single>,
    norm_out: Linear,
    proj_out: Linear,
}

/// One side of a double block.
struct Stream {
    qkv: [Linear; 3],
    norms: [Tensor; 2],
    to_out: Linear,
    linear_in: Linear,
    linear_out: Linear,
}

struct Single {
    to_qkv_mlp_proj: Linear,
    norms: [Tensor; 2],
    to_out: Linear,
}

/// What the timestep makes of one branch of every block.
struct Modulation {
    norm: LayerNorm,
    gate: Tensor,
}

impl Transformer {
    pub fn load(config: Config, store: &Store, text_channels: usize) -> Result<Self> {
        let (width, axes) = (config.width(), config.axes_dims_rope);
        ensure!(
            axes.iter().sum::<usize>() == config.attention_head_dim
                && axes.iter().all(|axis| axis.is_multiple_of(2)),
            "axes_dims_rope doesn't divide a head into pairs"
        );
        let time = "time_guidance_embed.timestep_embedder";
        let modulation = |name: &str, parts: usize| {
            store.linear(&format!("{name}.linear"), width, parts * width)
        };
        let double = |index| {
            let at = format!("transformer_blocks.{index}");
            let text = [
                "add_q_proj",
                "add_k_proj",
                "add_v_proj",
                "norm_added_q",
                "norm_added_k",
                "to_add_out",
                "ff_context",
            ];
            let picture = ["to_q", "to_k", "to_v", "norm_q", "norm_k", "to_out.0", "ff"];
            Ok([
                Stream::load(&config, store, &at, text)?,
                Stream::load(&config, store, &at, picture)?,
            ])
        };
        let single = |index| {
            Single::load(
                &config,
                store,
                &format!("single_transformer_blocks.{index}.attn"),
            )
        };
        let transformer = Self {
            timestep_embedder: [
                store.linear(
                    &format!("{time}.linear_1"),
                    config.timestep_guidance_channels,
                    width,
                )?,
                store.linear(&format!("{time}.linear_2"), width, width)?,
            ],
            x_embedder: store.linear("x_embedder", config.in_channels, width)?,
            context_embedder: store.linear("context_embedder", text_channels, width)?,
            double_stream_modulation: [
                modulation("double_stream_modulation_txt", 6)?,
                modulation("double_stream_modulation_img", 6)?,
            ],
            single_stream_modulation: modulation("single_stream_modulation", 3)?,
            transformer_blocks: (0..config.num_layers).map(double).collect::<Result<_>>()?,
            single_transformer_blocks: (0..config.num_single_layers)
                .map(single)
                .collect::<Result<_>>()?,
            norm_out: modulation("norm_out", 2)?,
            proj_out: store.linear("proj_out", width, config.in_channels)?,
            bytes: store.taken_bytes(),
            config,
        };
        store.check_all_taken()?;
        Ok(transformer)
    }

    pub fn channels(&self) -> usize {
        self.config.in_channels
    }

    /// Each axis of a position turns its own share of a head.
    pub fn rotation(&self, positions: &[Position], device: &Device) -> Result<Rotation> {
        let Config {
            axes_dims_rope,
            rope_theta,
            ..
        } = self.config;
        let speeds = axes_dims_rope.map(|size| speeds(rope_theta, size));
        let angles = positions
            .iter()
            .flat_map(|position| position.iter().zip(&speeds))
            .flat_map(|(place, speeds)| speeds.iter().map(|speed| *place as f64 * speed));
        let [cos, sin] = waves(&angles.collect::<Vec<_>>(), positions.len(), device)?;
        // With a copy for each head, a token turns as it lies, and needs no transposing.
        let spread = |wave: Tensor| wave.repeat((1, self.config.num_attention_heads));
        Ok([spread(cos)?, spread(sin)?])
    }

    /// `patches` is `[patches, channels]`, and so is the result. `sigma` is the share of noise in them.
    pub fn forward(
        &self,
        patches: &Tensor,
        text: &Tensor,
        sigma: f64,
        rotation: &Rotation,
        watch: &Watch,
    ) -> Result<Tensor> {
        let config = &self.config;
        let mut time = timestep_waves(
            sigma * TIMESTEPS,
            config.timestep_guidance_channels,
            text.device(),
        )?;
        for linear in &self.timestep_embedder {
            time = linear.forward(&time)?.silu()?;
        }
        let modulations = |linear| Modulation::of(linear, &time, config);
        let [of_text, of_picture] = &self.double_stream_modulation;
        let double = [modulations(of_text)?, modulations(of_picture)?];
        let mut sides = [
            self.context_embedder.forward(text)?,
            self.x_embedder.forward(patches)?,
        ];
        for block in &self.transformer_blocks {
            watch()?;
            sides = forward_double(block, &sides, &double, rotation, config)?;
        }
        let (mut x, single) = (
            Tensor::cat(&sides, 0)?,
            modulations(&self.single_stream_modulation)?,
        );
        for block in &self.single_transformer_blocks {
            watch()?;
            x = block.forward(&x, &single[0], rotation, config)?;
        }
        let scale_and_shift = self.norm_out.forward(&time)?.reshape((2, ()))?;
        let norm = LayerNorm::new(
            (scale_and_shift.get(0)? + 1.0)?,
            scale_and_shift.get(1)?,
            config.eps,
        );
        self.proj_out
            .forward(&norm.forward(&x.narrow(0, text.dim(0)?, patches.dim(0)?)?)?)
    }
}

impl Modulation {
    fn of(linear: &Linear, time: &Tensor, config: &Config) -> Result<Vec<Self>> {
        // [branches, (shift, scale, gate), width]
        let branches = linear.forward(time)?.reshape(((), 3, config.width()))?;
        let branch = |index| {
            let parts = branches.get(index)?;
            Ok(Self {
                norm: LayerNorm::new((parts.get(1)? + 1.0)?, parts.get(0)?, config.eps),
                gate: parts.get(2)?,
            })
        };
        (0..branches.dim(0)?).map(branch).collect()
    }

    fn add(&self, x: &Tensor, branch: &Tensor) -> Result<Tensor> {
        Ok((x + branch.broadcast_mul(&self.gate)?)?)
    }
}

impl Stream {
    fn load(
        config: &Config,
        store: &Store,
        at: &str,
        [q, k, v, norm_q, norm_k, out, ff]: [&str; 7],
    ) -> Result<Self> {
        let (width, wide) = (config.width(), config.wide());
        let square = |name| store.linear(&format!("{at}.attn.{name}"), width, width);
        let norm = |name| store.scale(&format!("{at}.attn.{name}"), config.attention_head_dim);
        Ok(Self {
            qkv: [square(q)?, square(k)?, square(v)?],
            norms: [norm(norm_q)?, norm(norm_k)?],
            to_out: square(out)?,
            linear_in: store.linear(&format!("{at}.{ff}.linear_in"), width, 2 * wide)?,
            linear_out: store.linear(&format!("{at}.{ff}.linear_out"), wide, width)?,
        })
    }
}

/// Both sides attend as one sequence. Each is `[tokens, width]`.
fn forward_double(
    block: &[Stream; 2],
    sides: &[Tensor; 2],
    modulations: &[Vec<Modulation>; 2],
    rotation: &Rotation,
    config: &Config,
) -> Result<[Tensor; 2]> {
    let before = |side: usize| {
        let x = modulations[side][0].norm.forward(&sides[side])?;
        let [q, k, v] = &block[side].qkv;
        normalised(
            [q.forward(&x)?, k.forward(&x)?, v.forward(&x)?],
            &block[side].norms,
            config,
        )
    };
    let (text, picture) = (before(0)?, before(1)?);
    let join = |part: usize| Tensor::cat(&[&text[part], &picture[part]], 0);
    let mixed = attend([join(0)?, join(1)?, join(2)?], rotation, config)?;
    let after = |side: usize, start| {
        let (stream, x, modulations) = (&block[side], &sides[side], &modulations[side]);
        let x = modulations[0].add(
            x,
            &stream.to_out.forward(&mixed.narrow(0, start, x.dim(0)?)?)?,
        )?;
        let halves = stream
            .linear_in
            .in_parts(&modulations[1].norm.forward(&x)?, &[config.wide(); 2])?;
        let hidden = swiglu(&halves)?;
        modulations[1].add(&x, &stream.linear_out.forward(&hidden)?)
    };
    Ok([after(0, 0)?, after(1, sides[0].dim(0)?)?])
}

impl Single {
    fn load(config: &Config, store: &Store, at: &str) -> Result<Self> {
        let (width, wide) = (config.width(), config.wide());
        let norm = |name| store.scale(&format!("{at}.{name}"), config.attention_head_dim);
        Ok(Self {
            to_qkv_mlp_proj: store.linear(
                &format!("{at}.to_qkv_mlp_proj"),
                width,
                3 * width + 2 * wide,
            )?,
            norms: [norm("norm_q")?, norm("norm_k")?],
            to_out: store.linear(&format!("{at}.to_out"), width + wide, width)?,
        })
    }

    /// Attention and the feed-forward layer run side by side, from one product.
    fn forward(
        &self,
        x: &Tensor,
        modulation: &Modulation,
        rotation: &Rotation,
        config: &Config,
    ) -> Result<Tensor> {
        let (width, wide) = (config.width(), config.wide());
        let parts = self.to_qkv_mlp_proj.in_parts(
            &modulation.norm.forward(x)?,
            &[width, width, width, wide, wide],
        )?;
        let part = |index: usize| parts[index].to_dtype(DType::F32);
        let mixed = attend(
            normalised([part(0)?, part(1)?, part(2)?], &self.norms, config)?,
            rotation,
            config,
        )?;
        let hidden = swiglu(&parts[3..])?;
        let both = Tensor::cat(&[mixed.to_dtype(hidden.dtype())?, hidden], 1)?;
        modulation.add(x, &self.to_out.forward(&both)?)
    }
}

/// Queries and keys become `[tokens, heads, head]`.
fn normalised([q, k, v]: [Tensor; 3], norms: &[Tensor; 2], config: &Config) -> Result<[Tensor; 3]> {
    let norm = |x: Tensor, weight| {
        rms_norm(
            &x.reshape(((), config.num_attention_heads, config.attention_head_dim))?,
            weight,
            config.eps,
        )
    };
    Ok([norm(q, &norms[0])?, norm(k, &norms[1])?, v])
}

fn attend([q, k, v]: [Tensor; 3], [cos, sin]: &Rotation, config: &Config) -> Result<Tensor> {
    // [1, tokens, width]
    let turned = |x: Tensor| rope_i(&x.reshape((1, 1, (), config.width()))?, cos, sin)?.squeeze(0);
    Ok(attention(
        &turned(q)?,
        &turned(k)?,
        &v.unsqueeze(0)?,
        config.num_attention_heads,
        Mask::All,
    )?
    .squeeze(0)?)
}

fn swiglu(halves: &[Tensor]) -> Result<Tensor> {
    Ok((halves[0].silu()? * &halves[1])?)
}

/// Radians for each step in position, of each pair among `channels`.
pub fn speeds(theta: f64, channels: usize) -> Vec<f64> {
    (0..channels / 2)
        .map(|pair| theta.powf(-2.0 * pair as f64 / channels as f64))
        .collect()
}

pub fn waves(angles: &[f64], tokens: usize, device: &Device) -> Result<Rotation> {
    let angles = Tensor::from_slice(angles, (tokens, ()), &Device::Cpu)?;
    let send = |wave: Tensor| wave.to_dtype(DType::F32)?.to_device(device);
    Ok([send(angles.cos()?)?, send(angles.sin()?)?])
}
