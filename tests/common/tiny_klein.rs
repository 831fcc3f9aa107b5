//! A tiny FLUX.2 klein with seeded random weights, laid out as the real one is.
//!
//! After any change here, remake the reference pictures: see `tests/reference/painter/klein.py`.

use std::collections::BTreeMap;
use std::path::Path;

use candle_core::Tensor;
use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use serde_json::{Value, json};

use super::tiny_painter::{DIFFUSERS_WEIGHTS, Weights, write_json};
use super::tiny_planner::{CONTROL, TAGS, vocabulary};

const TEXT_WIDTH: usize = 32;
const TEXT_LAYERS: usize = 28;
const WIDTH: usize = 64;
const HEAD: usize = 32;
const LATENTS: usize = 8;
const VAE_WIDTHS: [usize; 4] = [8, 8, 16, 24];

/// Each layer of the transformer: its name in diffusers, the makers' name, and its shape.
type Layer = (&'static str, &'static str, &'static [usize]);

#[rustfmt::skip]
const OUTER: [Layer; 9] = [
    ("x_embedder", "img_in", &[WIDTH, 4 * LATENTS]),
    ("context_embedder", "txt_in", &[WIDTH, 3 * TEXT_WIDTH]),
    ("time_guidance_embed.timestep_embedder.linear_1", "time_in.in_layer", &[WIDTH, 256]),
    ("time_guidance_embed.timestep_embedder.linear_2", "time_in.out_layer", &[WIDTH, WIDTH]),
    ("double_stream_modulation_img.linear", "double_stream_modulation_img.lin", &[6 * WIDTH, WIDTH]),
    ("double_stream_modulation_txt.linear", "double_stream_modulation_txt.lin", &[6 * WIDTH, WIDTH]),
    ("single_stream_modulation.linear", "single_stream_modulation.lin", &[3 * WIDTH, WIDTH]),
    ("norm_out.linear", "final_layer.adaLN_modulation.1", &[2 * WIDTH, WIDTH]),
    ("proj_out", "final_layer.linear", &[4 * LATENTS, WIDTH]),
];

#[rustfmt::skip]
const DOUBLE: [Layer; 16] = [
    ("attn.to_q", "img_attn.qkv", &[WIDTH, WIDTH]),
    ("attn.to_k", "img_attn.qkv", &[WIDTH, WIDTH]),
    ("attn.to_v", "img_attn.qkv", &[WIDTH, WIDTH]),
    ("attn.norm_q", "img_attn.norm.query_norm", &[HEAD]),
    ("attn.norm_k", "img_attn.norm.key_norm", &[HEAD]),
    ("attn.to_out.0", "img_attn.proj", &[WIDTH, WIDTH]),
    ("ff.linear_in", "img_mlp.0", &[6 * WIDTH, WIDTH]),
    ("ff.linear_out", "img_mlp.2", &[WIDTH, 3 * WIDTH]),
    ("attn.add_q_proj", "txt_attn.qkv", &[WIDTH, WIDTH]),
    ("attn.add_k_proj", "txt_attn.qkv", &[WIDTH, WIDTH]),
    ("attn.add_v_proj", "txt_attn.qkv", &[WIDTH, WIDTH]),
    ("attn.norm_added_q", "txt_attn.norm.query_norm", &[HEAD]),
    ("attn.norm_added_k", "txt_attn.norm.key_norm", &[HEAD]),
    ("attn.to_add_out", "txt_attn.proj", &[WIDTH, WIDTH]),
    ("ff_context.linear_in", "txt_mlp.0", &[6 * WIDTH, WIDTH]),
    ("ff_context.linear_out", "txt_mlp.2", &[WIDTH, 3 * WIDTH]),
];

const SINGLE: [Layer; 4] = [
    ("attn.to_qkv_mlp_proj", "linear1", &[9 * WIDTH, WIDTH]),
    ("attn.to_out", "linear2", &[WIDTH, 4 * WIDTH]),
    ("attn.norm_q", "norm.query_norm", &[HEAD]),
    ("attn.norm_k", "norm.key_norm", &[HEAD]),
];

pub fn write_klein(folder: &Path) {
    let vocab_size = write_tokenizer(&folder.join("tokenizer/tokenizer.json"));
    write_text_encoder(&folder.join("text_encoder"), vocab_size);
    write_vae(&folder.join("vae"));
    let config = json!({
        "in_channels": 4 * LATENTS, "num_layers": 2, "num_single_layers": 2, "num_attention_heads": WIDTH / HEAD,
        "attention_head_dim": HEAD, "axes_dims_rope": [4, 12, 8, 8], "rope_theta": 2000, "mlp_ratio": 3.0, "eps": 1e-6,
        "joint_attention_dim": 3 * TEXT_WIDTH, "timestep_guidance_channels": 256, "guidance_embeds": false,
    });
    write_json(&folder.join("transformer/config.json"), &config);
    transformer().save(&folder.join("transformer").join(DIFFUSERS_WEIGHTS));
}

/// The same transformer under the makers' names, with its matrices in `format`.
pub fn write_gguf(file: &Path, format: GgmlDType) {
    let (weights, mut joined) = (transformer(), BTreeMap::<_, Vec<_>>::new());
    for (ours, theirs, shape) in layers() {
        let tensor = weights.tensors[&format!("{ours}.weight")].clone();
        let parts = if ours == "norm_out.linear" {
            tensor.chunk(2, 0).unwrap().into_iter().rev().collect()
        } else {
            vec![tensor]
        };
        let name = format!(
            "{theirs}.{}",
            if shape.len() == 1 { "scale" } else { "weight" }
        );
        joined.entry(name).or_default().extend(parts);
    }
    let quantised = |parts: &Vec<Tensor>| {
        let format = if parts[0].rank() == 1 {
            GgmlDType::F32
        } else {
            format
        };
        QTensor::quantize(&Tensor::cat(parts, 0).unwrap(), format).unwrap()
    };
    let tensors: Vec<_> = joined.values().map(quantised).collect();
    let named: Vec<_> = joined.keys().map(String::as_str).zip(&tensors).collect();
    gguf_file::write(&mut std::fs::File::create(file).unwrap(), &[], &named).unwrap();
}

fn layers() -> Vec<(String, String, &'static [usize])> {
    let groups: [(&str, &str, &[Layer]); 5] = [
        ("", "", &OUTER),
        ("transformer_blocks.0.", "double_blocks.0.", &DOUBLE),
        ("transformer_blocks.1.", "double_blocks.1.", &DOUBLE),
        ("single_transformer_blocks.0.", "single_blocks.0.", &SINGLE),
        ("single_transformer_blocks.1.", "single_blocks.1.", &SINGLE),
    ];
    let named = groups
        .into_iter()
        .flat_map(|(our_block, their_block, layers)| {
            layers.iter().map(move |(ours, theirs, shape)| {
                (
                    format!("{our_block}{ours}"),
                    format!("{their_block}{theirs}"),
                    *shape,
                )
            })
        });
    named.collect()
}

fn transformer() -> Weights {
    let mut weights = Weights::new(5);
    layers()
        .iter()
        .for_each(|(name, _, shape)| matrix_or_scale(&mut weights, name, shape));
    weights
}

fn matrix_or_scale(weights: &mut Weights, at: &str, shape: &[usize]) {
    match shape {
        [_] => weights.random(&format!("{at}.weight"), shape, 1.2, 0.5),
        _ => weights.unbiased(at, shape),
    }
}

fn write_tokenizer(file: &Path) -> usize {
    let (tokens, merges) = vocabulary(&[]);
    let added = |(id, content): (usize, &String)| {
        let special = CONTROL.contains(&content.as_str());
        (special || TAGS.contains(&content.as_str())).then(|| {
            json!({"id": id, "content": content, "special": special, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
        })
    };
    let tokenizer = json!({
        "version": "1.0", "added_tokens": tokens.iter().enumerate().filter_map(added).collect::<Vec<_>>(),
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": true},
        "model": {"type": "BPE", "vocab": tokens.iter().cloned().zip(0u32..).collect::<Value>(), "merges": merges},
    });
    write_json(file, &tokenizer);
    tokens.len()
}

fn write_text_encoder(folder: &Path, vocab_size: usize) {
    let config = json!({
        "model_type": "qwen3", "vocab_size": vocab_size, "hidden_size": TEXT_WIDTH, "intermediate_size": 48, "head_dim": 16,
        "num_hidden_layers": TEXT_LAYERS, "num_attention_heads": 4, "num_key_value_heads": 2, "rms_norm_eps": 1e-6,
        "rope_theta": 1_000_000, "tie_word_embeddings": true,
    });
    write_json(&folder.join("config.json"), &config);
    let layer: [(&str, &[usize]); 11] = [
        ("input_layernorm", &[TEXT_WIDTH]),
        ("self_attn.q_proj", &[64, TEXT_WIDTH]),
        ("self_attn.k_proj", &[32, TEXT_WIDTH]),
        ("self_attn.v_proj", &[32, TEXT_WIDTH]),
        ("self_attn.o_proj", &[TEXT_WIDTH, 64]),
        ("self_attn.q_norm", &[16]),
        ("self_attn.k_norm", &[16]),
        ("post_attention_layernorm", &[TEXT_WIDTH]),
        ("mlp.gate_proj", &[48, TEXT_WIDTH]),
        ("mlp.up_proj", &[48, TEXT_WIDTH]),
        ("mlp.down_proj", &[TEXT_WIDTH, 48]),
    ];
    let mut shards = [Weights::new(6), Weights::new(7)];
    // Large, or 27 random layers would drown the prompt.
    shards[0].random(
        "model.embed_tokens.weight",
        &[vocab_size, TEXT_WIDTH],
        0.0,
        8.0,
    );
    matrix_or_scale(&mut shards[1], "model.norm", &[TEXT_WIDTH]);
    for index in 0..TEXT_LAYERS {
        for (name, shape) in layer {
            matrix_or_scale(
                &mut shards[index / 20],
                &format!("model.layers.{index}.{name}"),
                shape,
            );
        }
    }
    for (shard, number) in shards.iter().zip(1..) {
        shard.save(&folder.join(format!("model-0000{number}-of-00002.safetensors")));
    }
}

fn write_vae(folder: &Path) {
    let config = json!({
        "block_out_channels": VAE_WIDTHS, "layers_per_block": 1, "latent_channels": LATENTS, "norm_num_groups": 4, "batch_norm_eps": 1e-4,
    });
    write_json(&folder.join("config.json"), &config);
    let (mut weights, [first, .., last]) = (Weights::new(8), VAE_WIDTHS);
    weights.random("bn.running_mean", &[4 * LATENTS], 0.0, 0.5);
    weights.random("bn.running_var", &[4 * LATENTS], 1.5, 1.0);
    weights.layer("quant_conv", &[2 * LATENTS, 2 * LATENTS, 1, 1]);
    weights.layer("post_quant_conv", &[LATENTS, LATENTS, 1, 1]);
    for (side, [inputs, opening, closing, outputs]) in [
        ("encoder", [3, first, last, 2 * LATENTS]),
        ("decoder", [LATENTS, last, first, 3]),
    ] {
        weights.layer(&format!("{side}.conv_in"), &[opening, inputs, 3, 3]);
        weights.norm(&format!("{side}.conv_norm_out"), closing);
        weights.layer(&format!("{side}.conv_out"), &[outputs, closing, 3, 3]);
        weights.norm(&format!("{side}.mid_block.attentions.0.group_norm"), last);
        for name in ["to_q", "to_k", "to_v", "to_out.0"] {
            weights.layer(
                &format!("{side}.mid_block.attentions.0.{name}"),
                &[last, last],
            );
        }
        (0..2).for_each(|index| {
            weights.resnet(
                &format!("{side}.mid_block.resnets.{index}"),
                last,
                last,
                false,
            )
        });
    }
    for block in 0..4 {
        let (down, up, before) = (
            VAE_WIDTHS[block],
            VAE_WIDTHS[3 - block],
            block.saturating_sub(1),
        );
        weights.resnet(
            &format!("encoder.down_blocks.{block}.resnets.0"),
            VAE_WIDTHS[before],
            down,
            false,
        );
        weights.resnet(
            &format!("decoder.up_blocks.{block}.resnets.0"),
            VAE_WIDTHS[3 - before],
            up,
            false,
        );
        weights.resnet(
            &format!("decoder.up_blocks.{block}.resnets.1"),
            up,
            up,
            false,
        );
        if block < 3 {
            weights.layer(
                &format!("encoder.down_blocks.{block}.downsamplers.0.conv"),
                &[down, down, 3, 3],
            );
            weights.layer(
                &format!("decoder.up_blocks.{block}.upsamplers.0.conv"),
                &[up, up, 3, 3],
            );
        }
    }
    weights.save(&folder.join(DIFFUSERS_WEIGHTS));
}
