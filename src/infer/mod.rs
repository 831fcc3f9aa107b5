//! Models and the kernels that they share. Nothing here knows the game.

mod checkpoint;
pub mod classifier;
pub mod cores;
pub mod diffusion;
pub mod embedder;
pub mod gpu;
pub mod hearing;
mod http;
pub mod kernels;
pub mod models;
pub mod planner;
pub mod resample;
pub mod speech;
mod tokenizer;
