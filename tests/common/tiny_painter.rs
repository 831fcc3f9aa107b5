//! Tiny checkpoints with seeded random weights, laid out as the real ones are.
//!
//! After any change here, remake the reference outputs: see `tests/reference/painter/tiny.py`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use candle_core::{Device, Tensor};
use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

/// The width of the text encoder and of the classifier.
const WIDTH: usize = 16;
const UNET_WIDTHS: [usize; 3] = [16, 32, 48];
const TIME_WIDTH: usize = 4 * UNET_WIDTHS[0];
const DECODER_WIDTH: usize = 16;
pub const DIFFUSERS_WEIGHTS: &str = "diffusion_pytorch_model.safetensors";

/// Writes an SDXS in the diffusers layout. Its tokenizer spends about one token on each letter, so
/// it takes prompts of up to 1,200 bytes, not counting spaces.
pub fn write_painter(folder: &Path) {
    let vocab_size = write_tokenizer(&folder.join("tokenizer"));
    write_text_encoder(&folder.join("text_encoder"), vocab_size);
    write_unet(&folder.join("unet"));
    write_decoder(&folder.join("vae"));
    let scheduler = json!({
        "_class_name": "EulerDiscreteScheduler", "timestep_spacing": "trailing",
        "beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012,
        "num_train_timesteps": 1000, "prediction_type": "epsilon", "steps_offset": 1,
    });
    write_json(&folder.join("scheduler/scheduler_config.json"), &scheduler);
}

/// Writes a ViT with the labels `normal` and `nsfw`. With an `nsfw_bias` of 20 or more it flags
/// every picture, and with -20 or less it flags none.
pub fn write_classifier(folder: &Path, nsfw_bias: f32) {
    let config = json!({
        "model_type": "vit", "id2label": {"0": "normal", "1": "nsfw"}, "image_size": 32, "patch_size": 8,
        "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "hidden_act": "gelu",
        "num_hidden_layers": 2, "num_attention_heads": 2, "layer_norm_eps": 1e-12,
    });
    let preprocessor = json!({
        "image_processor_type": "ViTImageProcessor", "size": {"height": 32, "width": 32}, "resample": 2,
        "image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4],
    });
    write_json(&folder.join("config.json"), &config);
    write_json(&folder.join("preprocessor_config.json"), &preprocessor);
    let mut weights = vit_weights(WIDTH, 2 * WIDTH, 2, 8, 16);
    let bias = Tensor::new(&[0.0, nsfw_bias], &Device::Cpu).unwrap();
    weights.tensors.insert("classifier.bias".into(), bias);
    weights.save(&folder.join("model.safetensors"));
}

/// The tensors of a ViT with two labels.
pub fn vit_weights(
    width: usize,
    wide: usize,
    layers: usize,
    patch: usize,
    patches: usize,
) -> Weights {
    let mut weights = Weights::new(4);
    weights.random("vit.embeddings.cls_token", &[1, 1, width], 0.0, 0.5);
    weights.random(
        "vit.embeddings.position_embeddings",
        &[1, 1 + patches, width],
        0.0,
        0.5,
    );
    weights.layer(
        "vit.embeddings.patch_embeddings.projection",
        &[width, 3, patch, patch],
    );
    for index in 0..layers {
        let at = format!("vit.encoder.layer.{index}");
        for name in [
            "attention.query",
            "attention.key",
            "attention.value",
            "output.dense",
        ] {
            weights.layer(&format!("{at}.attention.{name}"), &[width, width]);
        }
        weights.norm(&format!("{at}.layernorm_before"), width);
        weights.norm(&format!("{at}.layernorm_after"), width);
        weights.layer(&format!("{at}.intermediate.dense"), &[wide, width]);
        weights.layer(&format!("{at}.output.dense"), &[width, wide]);
    }
    weights.norm("vit.layernorm", width);
    weights.layer("classifier", &[2, width]);
    weights
}

/// Returns the size of the vocabulary: every byte, alone and ending a word, and a few merges.
fn write_tokenizer(folder: &Path) -> usize {
    const MERGES: [&str; 5] = ["t h", "th e</w>", "i n", "e r</w>", "' s</w>"];
    // Byte-level BPE spells the 68 unprintable bytes with the characters from U+0100 on.
    let bytes = ('!'..='~').chain('¡'..='¬').chain('®'..='\u{143}');
    let mut tokens: Vec<_> = bytes
        .flat_map(|c| [c.to_string(), format!("{c}</w>")])
        .collect();
    tokens.extend(MERGES.map(|merge| merge.replace(' ', "")));
    tokens.extend(["<|startoftext|>", "<|endoftext|>"].map(String::from));
    let vocab: Value = tokens.iter().cloned().zip(0u32..).collect();
    write_json(&folder.join("vocab.json"), &vocab);
    write_json(
        &folder.join("special_tokens_map.json"),
        &json!({"pad_token": "<|endoftext|>"}),
    );
    fs::write(
        folder.join("merges.txt"),
        format!("#version: 0.2\n{}\n", MERGES.join("\n")),
    )
    .unwrap();
    tokens.len()
}

fn write_text_encoder(folder: &Path, vocab_size: usize) {
    let config = json!({
        "model_type": "clip_text_model", "vocab_size": vocab_size, "max_position_embeddings": 77,
        "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "hidden_act": "quick_gelu",
        "num_hidden_layers": 2, "num_attention_heads": 2, "layer_norm_eps": 1e-5,
        "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2,
    });
    write_json(&folder.join("config.json"), &config);
    let mut weights = Weights::new(1);
    weights.random(
        "text_model.embeddings.token_embedding.weight",
        &[vocab_size, WIDTH],
        0.0,
        1.0,
    );
    weights.random(
        "text_model.embeddings.position_embedding.weight",
        &[77, WIDTH],
        0.0,
        0.5,
    );
    for index in 0..2 {
        let at = format!("text_model.encoder.layers.{index}");
        for name in ["q", "k", "v", "out"] {
            weights.layer(&format!("{at}.self_attn.{name}_proj"), &[WIDTH, WIDTH]);
        }
        weights.norm(&format!("{at}.layer_norm1"), WIDTH);
        weights.norm(&format!("{at}.layer_norm2"), WIDTH);
        weights.layer(&format!("{at}.mlp.fc1"), &[2 * WIDTH, WIDTH]);
        weights.layer(&format!("{at}.mlp.fc2"), &[WIDTH, 2 * WIDTH]);
    }
    weights.norm("text_model.final_layer_norm", WIDTH);
    weights.save(&folder.join("model.safetensors"));
}

fn write_unet(folder: &Path) {
    let config = json!({
        "block_out_channels": UNET_WIDTHS, "layers_per_block": 1, "mid_block_type": null, "sample_size": 64,
        "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
        "up_block_types": ["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
        "attention_head_dim": 2, "cross_attention_dim": WIDTH, "norm_num_groups": 4, "norm_eps": 1e-5,
    });
    write_json(&folder.join("config.json"), &config);
    let [a, b, c] = UNET_WIDTHS;
    let mut weights = Weights::new(2);
    weights.layer("conv_in", &[a, 4, 3, 3]);
    weights.layer("time_embedding.linear_1", &[TIME_WIDTH, a]);
    weights.layer("time_embedding.linear_2", &[TIME_WIDTH, TIME_WIDTH]);
    // Each block's name, the inputs of its layers, their outputs, and its resampler.
    let blocks: [(&str, &[usize], usize, Option<&str>); 6] = [
        ("down_blocks.0", &[a], a, Some("downsamplers")),
        ("down_blocks.1", &[a], b, Some("downsamplers")),
        ("down_blocks.2", &[b], c, None),
        ("up_blocks.0", &[c + c, c + b], c, Some("upsamplers")),
        ("up_blocks.1", &[c + b, b + a], b, Some("upsamplers")),
        ("up_blocks.2", &[b + a, a + a], a, None),
    ];
    for (block, inputs, outputs, resampler) in blocks {
        for (index, &inputs) in inputs.iter().enumerate() {
            weights.resnet(&format!("{block}.resnets.{index}"), inputs, outputs, true);
            if outputs != a {
                weights.transformer(&format!("{block}.attentions.{index}"), outputs);
            }
        }
        if let Some(resampler) = resampler {
            weights.layer(
                &format!("{block}.{resampler}.0.conv"),
                &[outputs, outputs, 3, 3],
            );
        }
    }
    weights.norm("conv_norm_out", a);
    weights.layer("conv_out", &[4, a, 3, 3]);
    weights.save(&folder.join(DIFFUSERS_WEIGHTS));
}

fn write_decoder(folder: &Path) {
    let widths = [DECODER_WIDTH; 4];
    let config = json!({
        "decoder_block_out_channels": widths, "num_decoder_blocks": [2, 1, 1, 1], "scaling_factor": 1.0,
    });
    write_json(&folder.join("config.json"), &config);
    let shape = [DECODER_WIDTH, DECODER_WIDTH, 3, 3];
    let mut weights = Weights::new(3);
    weights.layer("decoder.layers.0", &[DECODER_WIDTH, 4, 3, 3]);
    for block in [2, 3, 6, 9, 12] {
        for conv in [0, 2, 4] {
            weights.layer(&format!("decoder.layers.{block}.conv.{conv}"), &shape);
        }
    }
    for upsampler in [5, 8, 11] {
        weights.unbiased(&format!("decoder.layers.{upsampler}"), &shape);
    }
    // Centred on grey and small, so that few pixels are clipped.
    weights.random(
        "decoder.layers.13.weight",
        &[3, DECODER_WIDTH, 3, 3],
        0.0,
        0.04,
    );
    weights.random("decoder.layers.13.bias", &[3], 0.5, 0.05);
    weights.save(&folder.join(DIFFUSERS_WEIGHTS));
}

pub fn write_json(file: &Path, value: &Value) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, value.to_string()).unwrap();
}

/// Named tensors. No bias is 0 and no norm's weight is 1, which would hide a port that skips them.
pub struct Weights {
    pub tensors: HashMap<String, Tensor>,
    rng: ChaCha8Rng,
}

impl Weights {
    pub fn new(seed: u64) -> Self {
        Self {
            tensors: HashMap::new(),
            rng: ChaCha8Rng::seed_from_u64(seed),
        }
    }

    pub fn save(&self, file: &Path) {
        candle_core::safetensors::save(&self.tensors, file).unwrap();
    }

    /// Uniform within `spread` of `centre`, from raw bits so that no new `rand` can change it.
    pub fn random(&mut self, name: &str, shape: &[usize], centre: f32, spread: f32) {
        let draw = |_| centre + spread * (self.rng.next_u32() as i32 as f32 / i32::MAX as f32);
        let values = (0..shape.iter().product::<usize>()).map(draw).collect();
        self.tensors.insert(
            name.into(),
            Tensor::from_vec(values, shape, &Device::Cpu).unwrap(),
        );
    }

    /// Scaled to keep the variance of what passes through.
    pub fn unbiased(&mut self, at: &str, shape: &[usize]) {
        let inputs: usize = shape[1..].iter().product();
        self.random(
            &format!("{at}.weight"),
            shape,
            0.0,
            (3.0 / inputs as f32).sqrt(),
        );
    }

    pub fn layer(&mut self, at: &str, shape: &[usize]) {
        self.unbiased(at, shape);
        self.random(&format!("{at}.bias"), &shape[..1], 0.0, 0.1);
    }

    pub fn norm(&mut self, at: &str, width: usize) {
        self.random(&format!("{at}.weight"), &[width], 1.0, 0.2);
        self.random(&format!("{at}.bias"), &[width], 0.0, 0.2);
    }

    pub fn resnet(&mut self, at: &str, inputs: usize, outputs: usize, has_time: bool) {
        self.norm(&format!("{at}.norm1"), inputs);
        self.layer(&format!("{at}.conv1"), &[outputs, inputs, 3, 3]);
        if has_time {
            self.layer(&format!("{at}.time_emb_proj"), &[outputs, TIME_WIDTH]);
        }
        self.norm(&format!("{at}.norm2"), outputs);
        self.layer(&format!("{at}.conv2"), &[outputs, outputs, 3, 3]);
        if inputs != outputs {
            self.layer(&format!("{at}.conv_shortcut"), &[outputs, inputs, 1, 1]);
        }
    }

    fn transformer(&mut self, at: &str, width: usize) {
        self.norm(&format!("{at}.norm"), width);
        self.layer(&format!("{at}.proj_in"), &[width, width, 1, 1]);
        self.layer(&format!("{at}.proj_out"), &[width, width, 1, 1]);
        let at = format!("{at}.transformer_blocks.0");
        for (name, context) in [("attn1", width), ("attn2", WIDTH)] {
            self.unbiased(&format!("{at}.{name}.to_q"), &[width, width]);
            self.unbiased(&format!("{at}.{name}.to_k"), &[width, context]);
            self.unbiased(&format!("{at}.{name}.to_v"), &[width, context]);
            self.layer(&format!("{at}.{name}.to_out.0"), &[width, width]);
        }
        for name in ["norm1", "norm2", "norm3"] {
            self.norm(&format!("{at}.{name}"), width);
        }
        self.layer(&format!("{at}.ff.net.0.proj"), &[8 * width, width]);
        self.layer(&format!("{at}.ff.net.2"), &[width, 4 * width]);
    }
}

pub fn largest_difference(a: &image::RgbImage, b: &image::RgbImage) -> u8 {
    assert_eq!(a.dimensions(), b.dimensions());
    a.iter()
        .zip(b.iter())
        .map(|(a, b)| a.abs_diff(*b))
        .max()
        .unwrap()
}
