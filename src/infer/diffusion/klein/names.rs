//! GGUF files of the transformer have the makers' tensor names, and the rest of the code has diffusers'.

/// A tensor under its diffusers name: these equal parts of the stored one's rows, in order.
pub struct Cut {
    pub name: String,
    pub parts: Vec<usize>,
    pub of: usize,
}

const BLOCKS: [(&str, &str); 2] = [
    ("double_blocks.", "transformer_blocks."),
    ("single_blocks.", "single_transformer_blocks."),
];

const RENAMED: [(&str, &str); 22] = [
    ("img_in", "x_embedder"),
    ("txt_in", "context_embedder"),
    (
        "time_in.in_layer",
        "time_guidance_embed.timestep_embedder.linear_1",
    ),
    (
        "time_in.out_layer",
        "time_guidance_embed.timestep_embedder.linear_2",
    ),
    (
        "double_stream_modulation_img.lin",
        "double_stream_modulation_img.linear",
    ),
    (
        "double_stream_modulation_txt.lin",
        "double_stream_modulation_txt.linear",
    ),
    (
        "single_stream_modulation.lin",
        "single_stream_modulation.linear",
    ),
    ("final_layer.linear", "proj_out"),
    ("img_attn.norm.query_norm", "attn.norm_q"),
    ("img_attn.norm.key_norm", "attn.norm_k"),
    ("img_attn.proj", "attn.to_out.0"),
    ("img_mlp.0", "ff.linear_in"),
    ("img_mlp.2", "ff.linear_out"),
    ("txt_attn.norm.query_norm", "attn.norm_added_q"),
    ("txt_attn.norm.key_norm", "attn.norm_added_k"),
    ("txt_attn.proj", "attn.to_add_out"),
    ("txt_mlp.0", "ff_context.linear_in"),
    ("txt_mlp.2", "ff_context.linear_out"),
    ("linear1", "attn.to_qkv_mlp_proj"),
    ("linear2", "attn.to_out"),
    ("norm.query_norm", "attn.norm_q"),
    ("norm.key_norm", "attn.norm_k"),
];

/// What the tensor called `stored` holds. A name that isn't the makers' stands as it is.
pub fn cuts(stored: &str) -> Vec<Cut> {
    let layer = stored
        .strip_suffix(".scale")
        .or(stored.strip_suffix(".weight"))
        .unwrap_or(stored);
    let in_block = |(theirs, ours): &(&str, &str)| {
        let (index, layer) = layer.strip_prefix(theirs)?.split_once('.')?;
        Some((format!("{ours}{index}."), layer))
    };
    let (block, layer) = BLOCKS
        .iter()
        .find_map(in_block)
        .unwrap_or((String::new(), layer));
    let cut = |layer: &str, parts: &[usize], of| Cut {
        name: format!("{block}{layer}.weight"),
        parts: parts.to_vec(),
        of,
    };
    let thirds = |layers: [&str; 3]| (0..3).map(|part| cut(layers[part], &[part], 3)).collect();
    match layer {
        "img_attn.qkv" => thirds(["attn.to_q", "attn.to_k", "attn.to_v"]),
        "txt_attn.qkv" => thirds(["attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"]),
        // The makers put the shift before the scale.
        "final_layer.adaLN_modulation.1" => vec![cut("norm_out.linear", &[1, 0], 2)],
        _ => {
            let renamed = RENAMED.iter().find(|(theirs, _)| *theirs == layer);
            vec![cut(renamed.map_or(layer, |(_, ours)| ours), &[0], 1)]
        }
    }
}
