//! Weights that stay in their files until a layer needs them, unless there is room to keep them.
//!
//! Every product here has 512 rows or more, so a quantised weight is expanded for it: that costs
//! far less than the product, and lets a GPU use its matrix units.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::{GgmlDType, QMatMul, QTensor, gguf_file};
use candle_core::safetensors::SliceSafetensors;
use candle_core::{DType, Device, Tensor};
use memmap2::Mmap;

use super::names;

/// The tensors of one folder, each of which can be taken once.
pub struct Store {
    untaken: RefCell<BTreeMap<String, Stored>>,
    taken_bytes: RefCell<u64>,
    pub device: Device,
    /// Of the matrix products.
    dtype: DType,
    keeps: bool,
}

struct Stored {
    file: Arc<Mmap>,
    /// Joined, they are the tensor.
    ranges: Vec<Range<usize>>,
    format: Format,
    shape: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Format {
    Plain(DType),
    Quantised(GgmlDType),
}

#[derive(Clone)]
enum Loaded {
    Plain(Tensor),
    Quantised(Arc<QTensor>),
}

/// A layer with no bias.
pub struct Linear {
    stored: Stored,
    kept: Option<Loaded>,
    dtype: DType,
}

/// A vocabulary's embeddings, of which a prompt reads a few rows.
pub struct Table(Stored);

impl Store {
    /// Takes the folder's one GGUF file if it has one, and else its safetensors files.
    pub fn open(folder: &Path, device: &Device, keeps: bool) -> Result<Self> {
        let files = std::fs::read_dir(folder)
            .with_context(|| format!("cannot read {}", folder.display()))?;
        let files = files
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        let with = |wanted: &str| -> Vec<&PathBuf> {
            files
                .iter()
                .filter(|file| {
                    file.extension()
                        .is_some_and(|found| found.eq_ignore_ascii_case(wanted))
                })
                .collect()
        };
        let (files, index): (_, fn(&Arc<Mmap>) -> _) = match with("gguf") {
            gguf if gguf.is_empty() => (with("safetensors"), index_safetensors),
            gguf if gguf.len() == 1 => (gguf, index_gguf),
            _ => bail!("{} has several GGUF files; keep one", folder.display()),
        };
        let mut untaken = BTreeMap::new();
        for file in files {
            // SAFETY: nothing of ours writes to a model in place.
            let read = || index(&Arc::new(unsafe { Mmap::map(&File::open(file)?) }?));
            untaken.extend(read().with_context(|| format!("cannot read {}", file.display()))?);
        }
        // Neither a processor nor a card older than Ampere multiplies in bf16.
        let probe = Tensor::ones((8, 8), DType::F32, device)?.to_dtype(DType::BF16);
        let has_bf16 = !device.is_cpu() && probe.and_then(|ones| ones.matmul(&ones)).is_ok();
        Ok(Self {
            untaken: untaken.into(),
            taken_bytes: 0.into(),
            device: device.clone(),
            dtype: if has_bf16 { DType::BF16 } else { DType::F32 },
            keeps,
        })
    }

    pub fn linear(&self, layer: &str, inputs: usize, outputs: usize) -> Result<Linear> {
        let stored = self.take(layer, &[outputs, inputs])?;
        *self.taken_bytes.borrow_mut() += stored
            .ranges
            .iter()
            .map(|range| range.len() as u64)
            .sum::<u64>();
        let kept = self
            .keeps
            .then(|| stored.load(self.dtype, &self.device))
            .transpose()?;
        Ok(Linear {
            stored,
            kept,
            dtype: self.dtype,
        })
    }

    /// A norm's weight.
    pub fn scale(&self, layer: &str, channels: usize) -> Result<Tensor> {
        self.take(layer, &[channels])?
            .load(DType::F32, &self.device)?
            .expanded(DType::F32)
    }

    pub fn table(&self, layer: &str, rows: usize, columns: usize) -> Result<Table> {
        self.take(layer, &[rows, columns]).map(Table)
    }

    /// What the linear layers so far take, as they are stored.
    pub fn taken_bytes(&self) -> u64 {
        *self.taken_bytes.borrow()
    }

    /// A tensor left over means another model, which would paint wrongly.
    pub fn check_all_taken(&self) -> Result<()> {
        match self.untaken.borrow().keys().next() {
            Some(name) => bail!("{name} is no part of klein"),
            None => Ok(()),
        }
    }

    fn take(&self, layer: &str, shape: &[usize]) -> Result<Stored> {
        let name = format!("{layer}.weight");
        let stored = self
            .untaken
            .borrow_mut()
            .remove(&name)
            .with_context(|| format!("{name} is missing"))?;
        ensure!(
            stored.shape == shape,
            "{name} is {:?}, not {shape:?}",
            stored.shape
        );
        Ok(stored)
    }
}

impl Linear {
    /// `[rows, inputs]` to `[rows, outputs]`.
    pub fn forward(&self, x: &Tensor) -> Result<Tensor> {
        Ok(self.in_parts(x, &[self.stored.shape[0]])?[0].to_dtype(DType::F32)?)
    }

    /// The outputs in runs of these widths, left in the products' precision. Each has a product
    /// of its own, so that it is contiguous without a copy.
    pub fn in_parts(&self, x: &Tensor, widths: &[usize]) -> Result<Vec<Tensor>> {
        let runs = (0..widths.len()).map(|part| (widths[..part].iter().sum(), widths[part]));
        let weight = match &self.kept {
            Some(kept) => kept.clone(),
            None => self.stored.load(self.dtype, x.device())?,
        };
        if x.device().is_metal() {
            // Metal frees the layers before this one only here.
            if self.kept.is_none() {
                x.device().synchronize()?;
            }
            // There, candle expands a weight on the processor.
            if let Loaded::Quantised(blocks) = weight {
                let all = x
                    .to_dtype(DType::F32)?
                    .contiguous()?
                    .apply(&QMatMul::from_arc(blocks)?)?;
                return runs
                    .map(|(start, width)| Ok(all.narrow(1, start, width)?.contiguous()?))
                    .collect();
            }
        }
        let (x, weight) = (
            x.to_dtype(self.dtype)?.contiguous()?,
            weight.expanded(self.dtype)?,
        );
        runs.map(|(start, width)| Ok(x.matmul(&weight.narrow(0, start, width)?.t()?)?))
            .collect()
    }
}

impl Table {
    /// `[ids, columns]`
    pub fn rows(&self, ids: &[u32], device: &Device) -> Result<Tensor> {
        let Stored {
            file,
            ranges,
            format,
            shape,
        } = &self.0;
        let (start, length) = (ranges[0].start, ranges[0].len() / shape[0].max(1));
        let row = |id: &u32| {
            let id = *id as usize;
            ensure!(
                id < shape[0],
                "the tokenizer has more tokens than the text encoder"
            );
            Ok(start + id * length..start + (id + 1) * length)
        };
        let rows = Stored {
            file: file.clone(),
            ranges: ids.iter().map(row).collect::<Result<_>>()?,
            format: *format,
            shape: vec![ids.len(), shape[1]],
        };
        rows.load(DType::F32, device)?.expanded(DType::F32)
    }
}

impl Stored {
    fn load(&self, dtype: DType, device: &Device) -> Result<Loaded> {
        let joined;
        let bytes = match &self.ranges[..] {
            [whole] => &self.file[whole.clone()],
            ranges => {
                joined = ranges
                    .iter()
                    .map(|range| &self.file[range.clone()])
                    .collect::<Vec<_>>()
                    .concat();
                &joined
            }
        };
        Ok(match self.format {
            Format::Plain(stored) => {
                let place = if stored == dtype {
                    device
                } else {
                    &Device::Cpu
                };
                Loaded::Plain(
                    Tensor::from_raw_buffer(bytes, stored, &self.shape, place)?
                        .to_dtype(dtype)?
                        .to_device(device)?,
                )
            }
            Format::Quantised(format) => Loaded::Quantised(
                qtensor_from_ggml(format, bytes, self.shape.clone(), device)?.into(),
            ),
        })
    }
}

impl Loaded {
    fn expanded(self, dtype: DType) -> Result<Tensor> {
        Ok(match self {
            Self::Plain(tensor) => tensor,
            Self::Quantised(blocks) => blocks.dequantize(&blocks.device())?.to_dtype(dtype)?,
        })
    }
}

fn index_safetensors(file: &Arc<Mmap>) -> Result<Vec<(String, Stored)>> {
    let tensors = SliceSafetensors::new(file)?;
    let mut index = Vec::new();
    for (name, view) in tensors.tensors() {
        let start = view.data().as_ptr().addr() - file.as_ptr().addr();
        let ranges = Vec::from_iter(Some(start..start + view.data().len()));
        index.push((
            name,
            Stored {
                file: file.clone(),
                ranges,
                format: Format::Plain(view.dtype().try_into()?),
                shape: view.shape().to_vec(),
            },
        ));
    }
    Ok(index)
}

fn index_gguf(file: &Arc<Mmap>) -> Result<Vec<(String, Stored)>> {
    let content = gguf_file::Content::read(&mut std::io::Cursor::new(&file[..]))?;
    let mut index = Vec::new();
    for (name, info) in &content.tensor_infos {
        let (blocks, shape) = (info.ggml_dtype, info.shape.dims());
        let values = shape
            .iter()
            .fold(1usize, |count, side| count.saturating_mul(*side));
        let start = content.tensor_data_offset.saturating_add(info.offset) as usize;
        let length = (values / blocks.block_size()).saturating_mul(blocks.type_size());
        ensure!(
            start.saturating_add(length) <= file.len(),
            "it is cut off before the end of {name}"
        );
        ensure!(
            start.is_multiple_of(4)
                && shape
                    .last()
                    .is_some_and(|row| row.is_multiple_of(blocks.block_size())),
            "{name} is not in whole blocks"
        );
        let format = match blocks {
            GgmlDType::F32 => Format::Plain(DType::F32),
            GgmlDType::F16 => Format::Plain(DType::F16),
            GgmlDType::BF16 => Format::Plain(DType::BF16),
            blocks => Format::Quantised(blocks),
        };
        for cut in names::cuts(name) {
            ensure!(
                shape[0].is_multiple_of(cut.of),
                "{name} doesn't split into {}",
                cut.of
            );
            let (mut shape, share) = (shape.to_vec(), length / cut.of);
            shape[0] = shape[0] / cut.of * cut.parts.len();
            let ranges = cut
                .parts
                .iter()
                .map(|part| start + part * share..start + (part + 1) * share)
                .collect();
            index.push((
                cut.name,
                Stored {
                    file: file.clone(),
                    ranges,
                    format,
                    shape,
                },
            ));
        }
    }
    Ok(index)
}
