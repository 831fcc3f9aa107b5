//! How much of a painter stays in the GPU's memory.

use std::fmt;

use candle_core::utils::metal_is_available;
use candle_core::{Device, Result};

use crate::infer::gpu::{self, PAINTING_BYTES};

/// From the fastest to the smallest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    Whole,
    /// klein's text encoder runs once a picture and its transformer four times, so the encoder goes first.
    WithoutTextEncoder,
    /// Each of klein's layers is sent to the GPU as its turn comes.
    InTurn,
    Processor,
}

/// What klein's parts take, in bytes.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub text_encoder: u64,
    pub transformer: u64,
}

impl Placement {
    /// With no `sizes`, the painter is small enough to be part of the room for painting.
    pub(super) fn fitting(free_bytes: u64, sizes: Option<Sizes>) -> Self {
        match (free_bytes.checked_sub(PAINTING_BYTES), sizes) {
            (None, _) => Self::Processor,
            (Some(room), Some(sizes)) if room < sizes.transformer => Self::InTurn,
            (Some(room), Some(sizes)) if room < sizes.transformer + sizes.text_encoder => {
                Self::WithoutTextEncoder
            }
            _ => Self::Whole,
        }
    }

    pub(super) fn below(self, has_parts: bool) -> Option<Self> {
        match self {
            Self::Processor => None,
            Self::Whole if has_parts => Some(Self::WithoutTextEncoder),
            Self::WithoutTextEncoder if has_parts => Some(Self::InTurn),
            _ => Some(Self::Processor),
        }
    }

    /// In a build without a GPU, the processor stands in for one.
    pub(super) fn device(self) -> Result<Device> {
        match self {
            Self::Processor => Ok(Device::Cpu),
            _ if metal_is_available() => Device::new_metal(0),
            _ => {
                // TF32, as in PyTorch's convolutions: the precision of f16 with the range of f32, on the matrix units.
                candle_core::cuda::set_gemm_reduced_precision_f32(true);
                Device::cuda_if_available(0)
            }
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Whole => "stays on the GPU",
            Self::WithoutTextEncoder => "loads its text encoder for each picture",
            Self::InTurn => "loads its parts in turn",
            Self::Processor => "runs on the processor",
        })
    }
}

/// On the GPU that candle would use.
pub(super) fn free_bytes() -> u64 {
    gpu::free_bytes()
        .first()
        .copied()
        .filter(|_| gpu::PAINTS)
        .unwrap_or_default()
}

/// candle passes on the words of CUDA, cuBLAS and Metal, and has no error of its own for this.
pub(super) fn is_out_of_memory(error: &anyhow::Error) -> bool {
    let message = format!("{error:#}").to_lowercase().replace('_', " ");
    [
        "out of memory",
        "alloc failed",
        "insufficient memory",
        "failed to create metal resource",
    ]
    .iter()
    .any(|words| message.contains(words))
}

#[cfg(test)]
mod tests {
    use super::Placement::{InTurn, Processor, Whole, WithoutTextEncoder};
    use super::{Placement, Sizes};

    #[test]
    fn a_painter_takes_what_is_free() {
        let klein = |transformer| {
            Some(Sizes {
                text_encoder: 5_500_000_000,
                transformer,
            })
        };
        let (whole, quantised) = (klein(7_750_000_000), klein(2_600_000_000));
        for (free_gb, sizes, placement) in [
            (18, whole, Whole),
            (12, whole, WithoutTextEncoder),
            (6, whole, InTurn),
            (7, quantised, WithoutTextEncoder),
            (2, quantised, Processor),
            (4, None, Whole),
            (0, None, Processor),
        ] {
            assert_eq!(
                Placement::fitting(free_gb * 1_000_000_000, sizes),
                placement
            );
        }
    }
}
