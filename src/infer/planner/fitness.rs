//! Files and sizes that llama.cpp takes without complaint, and then crashes on or makes nonsense of.

use std::path::Path;

use anyhow::{Result, ensure};
use llama_cpp_2::gguf::GgufContext;
use llama_cpp_2::model::LlamaModel;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// They write by diffusion, and llama.cpp gives them no memory of earlier batches.
const DIFFUSERS: [&str; 4] = ["dream", "llada", "llada-moe", "rnd1"];

/// This machine's, or its container's.
pub fn memory_bytes() -> Result<u64> {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
    )?;
    Ok(system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory))
}

fn architecture(model: &LlamaModel) -> String {
    model
        .meta_val_str("general.architecture")
        .unwrap_or_default()
}

/// One of the numbers that the file gives under its architecture's name, unless it is 0.
pub fn figure(model: &LlamaModel, key: &str) -> Option<u64> {
    let text = model.meta_val_str(&format!("{}.{key}", architecture(model)));
    text.ok()?.parse().ok().filter(|figure| *figure > 0)
}

pub fn check_kind(model: &LlamaModel, path: &Path) -> Result<()> {
    // A file of multi-token prediction layers alone has some 20 tensors, for a model of 24 layers or more.
    let is_add_on = figure(model, "nextn_predict_layers").is_some()
        && model.meta_val_str("split.count").is_err()
        && GgufContext::from_file(path)
            .is_some_and(|file| file.n_tensors() < 2 * i64::from(model.n_layer()));
    ensure!(
        !is_add_on
            && figure(model, "pooling_type").is_none()
            && !DIFFUSERS.contains(&&*architecture(model)),
        "{} is an embedding model, a diffusion model or an add-on; the planner must be an instruct model",
        path.display()
    );
    Ok(())
}

/// The system grants llama.cpp more memory than it has, and kills the game when that is cleared.
pub fn check_room(model: &LlamaModel, context: u32) -> Result<()> {
    let attending =
        u64::from(model.n_layer()) / figure(model, "full_attention_interval").unwrap_or(1);
    let head = figure(model, "attention.key_length")
        .unwrap_or(model.n_embd() as u64 / figure(model, "attention.head_count").unwrap_or(1));
    // Keys and values in f16, for the story's context and its successor.
    let token_bytes = 8 * attending * head * figure(model, "attention.head_count_kv").unwrap_or(0);
    let memory = memory_bytes()?;
    let room = memory - model.size().min(memory / 2);
    ensure!(
        token_bytes * u64::from(context) <= room,
        "this machine's memory holds at most {} tokens for this planner; lower planner.context",
        room / token_bytes
    );
    Ok(())
}
