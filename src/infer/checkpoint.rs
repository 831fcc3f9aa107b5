//! Reading a Hugging Face model's files, so that every error names the file at fault.

use std::path::Path;

use anyhow::{Context, Result};
use candle_core::safetensors::MmapedSafetensors;
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use serde::de::DeserializeOwned;

/// Keys that `T` does not name are ignored.
pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let read = || {
        let bytes = std::fs::read(file)?;
        let mut json = serde_json::Deserializer::from_slice(&bytes);
        anyhow::Ok(serde_path_to_error::deserialize(&mut json)?)
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// Builds a model from a folder's `config.json` and a safetensors file beside it. Tensors of any
/// float type become `f32`, and those that `build` does not ask for are never read.
pub fn read_model<C: DeserializeOwned, T>(
    folder: &Path,
    weights: &str,
    device: &Device,
    build: impl FnOnce(&C, VarBuilder) -> candle_core::Result<T>,
) -> Result<T> {
    let (config_file, weights) = (folder.join("config.json"), folder.join(weights));
    let config = read_json(&config_file)?;
    // SAFETY: the map lasts only for this call, and nothing of ours writes to a model in place.
    let vb = unsafe { VarBuilder::from_mmaped_safetensors(&[&weights], DType::F32, device) }
        .with_context(|| format!("cannot read {}", weights.display()))?;
    build(&config, vb).with_context(|| {
        format!(
            "{} does not fit {}",
            weights.display(),
            config_file.display()
        )
    })
}

/// A table that stays in its file. Of a vocabulary's embeddings, a game reads only a few rows.
pub struct Rows {
    file: MmapedSafetensors,
    name: &'static str,
    shape: [usize; 2],
}

impl Rows {
    pub fn open(file: &Path, name: &'static str, shape: [usize; 2]) -> candle_core::Result<Self> {
        // SAFETY: nothing of ours writes to a model in place.
        let file = unsafe { MmapedSafetensors::new(file) }?;
        let found = file.get(name)?.shape().to_vec();
        if found != shape {
            candle_core::bail!("{name} is {found:?}, not {shape:?}")
        }
        Ok(Self { file, name, shape })
    }

    /// `[ids, columns]`, as `f32`.
    pub fn get(&self, ids: &[u32], device: &Device) -> candle_core::Result<Tensor> {
        let (table, [rows, columns]) = (self.file.get(self.name)?, self.shape);
        let row = |id: &u32| {
            table
                .data()
                .chunks(table.data().len() / rows)
                .nth(*id as usize)
        };
        let Some(chosen) = ids.iter().map(row).collect::<Option<Vec<_>>>() else {
            candle_core::bail!("{} has only {rows} rows", self.name)
        };
        Tensor::from_raw_buffer(
            &chosen.concat(),
            table.dtype().try_into()?,
            &[ids.len(), columns],
            device,
        )?
        .to_dtype(DType::F32)
    }
}
