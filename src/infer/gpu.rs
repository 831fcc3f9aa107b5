//! The GPU's memory, which the planner and the painter share. The planner takes its part first.

use super::planner;

/// What a painter needs beside any weights that it keeps: mostly the decoder's widest convolution.
pub const PAINTING_BYTES: u64 = 3_500_000_000;

/// Whether this build's painter can use a GPU.
pub const PAINTS: bool = cfg!(any(feature = "cuda", feature = "metal"));

/// For each GPU that this build can use. llama.cpp asks the driver, which candle doesn't.
pub fn free_bytes() -> Vec<u64> {
    let mut gpus = planner::devices().unwrap_or_default();
    // As llama.cpp does, it leaves built-in graphics alone where there is a card.
    let has_card = gpus
        .iter()
        .any(|device| device.is_gpu && !device.is_built_in);
    gpus.retain(|device| device.is_gpu && device.is_built_in != has_card);
    gpus.iter().map(|device| device.free_bytes).collect()
}
