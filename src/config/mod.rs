//! Settings, profiles and folders.

mod home;
mod keys;
mod layers;
mod settings;

pub use home::{Home, decode_text, read_text};
pub use keys::{Allowed, Key, PROFILES, starter_file};
pub use layers::{Layers, write_settings};
pub use settings::*;
