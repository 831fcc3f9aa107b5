//! Pictures and sound: made in the background, so that the story never waits for them.

mod card;
mod clip;
mod desk;
mod ear;
mod easel;
mod library;
mod mixdown;
mod picture_prompt;
mod reader;
mod recording;
mod sides;
mod soundscape;
mod speaker;
mod synth;
mod worker;

pub use clip::Clip;
pub use ear::{Listening, hear, hear_file, hints};
pub use easel::{Easel, Screen, decode_png, own_picture, shows_minor};
pub use library::Library;
pub use mixdown::Mixdown;
pub use picture_prompt::{picture_prompt, portrait_prompt};
pub use reader::{Reader, Reading};
pub use recording::Recording;
pub use sides::{Side, Sides};
pub use soundscape::Soundscape;
pub use speaker::{Cue, Speaker};
pub use worker::Worker;
