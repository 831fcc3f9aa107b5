//! The settings as the program uses them. `keys.rs` says what each means and allows.

use std::collections::BTreeMap;

use serde::Deserialize;

/// What turns any model but the planner off.
pub const OFF: &str = "off";

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Settings {
    pub profile: String,
    pub planner: PlannerSettings,
    pub protocol: ProtocolSettings,
    pub narration: NarrationSettings,
    pub sampler: SamplerSettings,
    pub bookkeeping: Spread,
    pub bias: BiasSettings,
    pub guards: GuardSettings,
    pub world: WorldSettings,
    pub director: DirectorSettings,
    pub memory: MemorySettings,
    pub content: ContentSettings,
    pub voice: VoiceSettings,
    pub sound: SoundSettings,
    pub hearing: HearingSettings,
    pub picture: PictureSettings,
}

impl Settings {
    /// A player who has turned the voice off wants no sound at all.
    pub fn has_ambience(&self) -> bool {
        self.sound.ambience && self.voice.model != OFF
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct PlannerSettings {
    pub model: String,
    pub url: String,
    /// In seconds.
    pub timeout: u64,
    pub context: u32,
    pub threads: u32,
    pub resume: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ProtocolSettings {
    pub mode: Mode,
}

/// How much of each response the engine writes.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Everything that is already decided.
    Guided,
    /// Nothing.
    Free,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct NarrationSettings {
    pub min_words: usize,
    pub max_words: usize,
}

/// How far from the likeliest token a draw may stray.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Spread {
    pub temperature: f32,
    pub top_k: i32,
    pub top_p: f32,
    pub min_p: f32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SamplerSettings {
    #[serde(flatten)]
    pub spread: Spread,
    pub repeat_penalty: f32,
    pub frequency_penalty: f32,
    pub presence_penalty: f32,
    pub penalty_last_n: i32,
    pub dry_multiplier: f32,
    pub dry_base: f32,
    pub dry_allowed_length: i32,
    pub dry_last_n: i32,
    pub xtc_probability: f32,
    pub xtc_threshold: f32,
    seed: i64,
}

impl SamplerSettings {
    /// The seed for something new: the one that is set, or else a random one.
    pub fn seed(&self) -> u64 {
        self.seed.try_into().unwrap_or_else(|_| rand::random())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct BiasSettings {
    pub tool_call: f32,
    pub edit_image: f32,
    pub ban: Vec<String>,
    pub tokens: BTreeMap<String, f32>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct GuardSettings {
    pub repeats: bool,
    pub agency: bool,
    pub menus: bool,
    pub dead: bool,
    pub pins: bool,
    pub vague: bool,
    pub redraws: usize,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct WorldSettings {
    pub dice: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct DirectorSettings {
    pub enabled: bool,
    pub rounds: u64,
    pub length: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct MemorySettings {
    pub model: String,
    pub tokens: usize,
    pub lore_tokens: usize,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct ContentSettings {
    pub rating: Rating,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rating {
    Everyone,
    Teen,
    Mature,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct VoiceSettings {
    pub model: String,
    pub narrator: String,
    pub cast: bool,
    pub speed: f32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct SoundSettings {
    pub ambience: bool,
    pub volume: f32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct HearingSettings {
    pub model: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct PictureSettings {
    pub model: String,
    pub portraits: bool,
    pub screen: bool,
    pub screen_model: String,
    pub protocol: Graphics,
}

/// How pictures reach the terminal.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Graphics {
    Auto,
    Kitty,
    Sixel,
    Iterm2,
    Halfblocks,
}
