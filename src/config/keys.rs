//! Every setting: its name, what it allows, its default and its help. The one source of
//! defaults, of checks, and of the file that `config init` writes.

use std::fmt::{self, Write};

use toml::Value;

/// Each profile with its planner.
pub const PROFILES: [(&str, &str); 4] = [
    ("tiny", "smollm2-135m"),
    ("light", "qwen3.5-2b"),
    ("standard", "qwen3.5-4b"),
    ("gpu", "qwen3.5-9b"),
];

/// What else a profile chooses.
pub const PROFILE_EXTRAS: [(&str, &str, &str); 3] = [
    ("tiny", "voice.model", "piper"),
    // So small a planner spends most of its time on attention, and slows as the context fills.
    ("tiny", "planner.context", "6144"),
    // On a processor, klein takes minutes.
    (
        "gpu",
        "picture.model",
        if cfg!(any(feature = "cuda", feature = "metal")) {
            "klein"
        } else {
            "sdxs"
        },
    ),
];

const STRONGEST_BIAS: f64 = 100.0;

pub struct Key {
    pub name: &'static str,
    pub allowed: Allowed,
    /// As TOML.
    pub default: &'static str,
    help: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Allowed {
    Number(f64, f64),
    Whole(i64, i64),
    Flag,
    Text,
    OneOf(&'static [&'static str]),
    Texts,
    Biases,
}

use Allowed::{Biases, Flag, Number, OneOf, Text, Texts, Whole};

const fn key(
    name: &'static str,
    allowed: Allowed,
    default: &'static str,
    help: &'static str,
) -> Key {
    Key {
        name,
        allowed,
        default,
        help,
    }
}

#[rustfmt::skip]
pub const KEYS: &[Key] = &[
    key("profile", OneOf(&[PROFILES[0].0, PROFILES[1].0, PROFILES[2].0, PROFILES[3].0]), r#""standard""#,
        "Chooses the planner: SmolLM2-135M (very weak, for trying things out), or Qwen3.5 at 2B, 4B or 9B."),

    key("planner.model", Text, r#""qwen3.5-4b""#,
        "An id from `talewright models list`, or a GGUF file. Unless it is set, the profile chooses."),
    key("planner.url", Text, r#""off""#,
        "A llama-server to use instead, such as \"http://192.168.1.5:8080\". The story is sent there. Its API key goes in TALEWRIGHT_PLANNER_KEY."),
    key("planner.timeout", Whole(1, 3600), "300", "Seconds to wait for each of that server's answers."),
    key("planner.context", Whole(5120, 262_144), "8192",
        "Tokens that the planner sees at once. A longer campaign keeps a recap and its latest turns, and recalls the rest. The tiny profile has 6144."),
    key("planner.threads", Whole(0, 256), "0", "0 takes one for each physical core."),
    key("planner.resume", Flag, "true",
        "Keeps the planner's state in cache/ when you leave a campaign, so that resuming needn't read the story again."),

    key("protocol.mode", OneOf(&["guided", "free"]), r#""guided""#,
        "Guided: the engine writes whatever is already decided, so a turn can't break. Free: the planner writes \
         both responses, held only by the prompt, bans and bias; it is slower, and words show once the turn is whole."),

    key("narration.min_words", Whole(1, 300), "60", "In guided mode, the narration can't end before this many words."),
    key("narration.max_words", Whole(1, 300), "120", "In guided mode, the sentence that nears this many words is the last."),

    key("sampler.temperature", Number(0.0, 5.0), "0.7", "For prose. Higher is wilder; 0 always takes the likeliest token."),
    key("sampler.top_k", Whole(0, 100_000), "40", "Draw from this many of the likeliest tokens. 0 is off."),
    key("sampler.top_p", Number(0.0, 1.0), "0.95", "Draw from the likeliest tokens that add up to this chance. 1 is off."),
    key("sampler.min_p", Number(0.0, 1.0), "0.05", "Drop tokens under this share of the likeliest one's chance. 0 is off."),
    key("sampler.repeat_penalty", Number(0.5, 3.0), "1.05", "Weakens tokens used lately. 1 is off. No penalty touches a pinned name."),
    key("sampler.frequency_penalty", Number(-2.0, 2.0), "0.0", "Taken from a token's logit for each recent use."),
    key("sampler.presence_penalty", Number(-2.0, 2.0), "0.0", "Taken from a token's logit once, if it was used lately."),
    key("sampler.penalty_last_n", Whole(0, 4096), "128", "Tokens of narration that those three penalties look back over."),
    key("sampler.dry_multiplier", Number(0.0, 10.0), "0.8", "DRY weakens a token that would lengthen a repeated phrase. 0 is off."),
    key("sampler.dry_base", Number(1.0, 4.0), "1.75", "How fast DRY grows with the length of the repeat."),
    key("sampler.dry_allowed_length", Whole(1, 100), "2", "Repeats of up to this many tokens go free."),
    key("sampler.dry_last_n", Whole(0, 4096), "1024", "Tokens of narration that DRY looks back over."),
    key("sampler.xtc_probability", Number(0.0, 1.0), "0.0", "How often XTC removes the most obvious tokens. 0 is off."),
    key("sampler.xtc_threshold", Number(0.0, 0.5), "0.1", "A token counts as obvious above this chance."),
    key("sampler.seed", Whole(-1, i64::MAX), "-1", "The seed of each new campaign, which keeps it for good. -1 draws one at random."),

    key("bookkeeping.temperature", Number(0.0, 5.0), "0.3", "For the picture call and the record. These four work as the sampler's do."),
    key("bookkeeping.top_k", Whole(0, 100_000), "20", ""),
    key("bookkeeping.top_p", Number(0.0, 1.0), "0.95", ""),
    key("bookkeeping.min_p", Number(0.0, 1.0), "0.05", ""),

    key("bias.tool_call", Number(-STRONGEST_BIAS, STRONGEST_BIAS), "8.0",
        "Added to the call opener's logit at the first token of a turn. Any other opening is a repair: \
         in guided mode it costs nothing, and in free mode it costs a retry."),
    key("bias.edit_image", Number(-STRONGEST_BIAS, STRONGEST_BIAS), "-4.0",
        "Added to the logit of edit_image, where a turn may edit the last picture and not paint a fresh one. In guided mode, -100 is never."),
    key("bias.ban", Texts, r#"["[", "［", "【", "〔", "〖", "⟦"]"#,
        "Strings that the planner can't write, in one token or across several. \
         The default stops placeholders such as [generated image]."),
    key("bias.tokens", Biases, "{}",
        "Text to favour or avoid in the narration, such as { \"suddenly\" = -100, \"rain\" = 2 }."),

    key("guards.repeats", Flag, "true",
        "In guided mode, a sentence that a guard stops is drawn again. This one stops earlier sentences and recent phrases."),
    key("guards.agency", Flag, "true", "Stops a sentence that speaks, decides or feels for you."),
    key("guards.menus", Flag, "true", "Stops a sentence that lists choices, or asks what you do."),
    key("guards.dead", Flag, "true", "Stops a sentence in which the dead speak or act."),
    key("guards.pins", Flag, "true", "Stops a sentence that gives someone the wrong hair, eyes, skin or age."),
    key("guards.vague", Flag, "true", "Stops a pin that no painter could follow, such as \"hard eyes\"."),
    key("guards.redraws", Whole(1, 10), "2", "Redraws of one sentence or pin. A turn has three times as many in all."),

    key("world.dice", Flag, "true", "Rolls two dice for a risky action, and tells the planner the outcome."),

    key("director.enabled", Flag, "true", "Plans the story while you listen and type, and leads the narrator from beat to beat."),
    key("director.rounds", Whole(1, 5), "2", "The most drafts of each stage of the plan. With 1 there is no critic."),
    key("director.length", OneOf(&["endless", "one-shot", "chapter"]), r#""endless""#,
        "Of each new campaign: a one-shot ends after 12 turns, and a chapter after 36."),

    key("memory.model", Text, r#""minilm""#, "Finds old facts by meaning: a catalog id, a folder, or \"off\" to find them by their words alone."),
    key("memory.tokens", Whole(0, 600), "150", "The most that a turn recalls. They are read while you wait."),
    key("memory.lore_tokens", Whole(0, 600), "150", "The same, for imported lore."),

    key("content.rating", OneOf(&["everyone", "teen", "mature"]), r#""teen""#,
        "What the planner is asked to keep to. It is a request in the prompt, not a filter."),

    key("voice.model", Text, r#""kokoro""#,
        "kokoro; piper, which is plainer and several times faster; a folder of either; or \"off\", for no sound at all. The tiny profile has piper."),
    key("voice.narrator", Text, r#""af_heart""#, "One of the model's voices, such as af_bella, am_michael or bf_emma."),
    key("voice.speed", Number(0.5, 2.0), "1.0", ""),
    key("voice.cast", Flag, "true", "Characters say their lines in their own voices. Otherwise the narrator reads them."),

    key("sound.ambience", Flag, "true", "Places, effects and moods have sounds, from sounds/ in the home folder and a built-in set."),
    key("sound.volume", Number(0.0, 4.0), "1.0", "Of those sounds, beside the voice."),

    key("hearing.model", Text, r#""whisper-base""#, "Writes down what you say after F9: a catalog id, a folder, or \"off\"."),

    key("picture.model", Text, r#""sdxs""#, "A catalog id, a folder in the hub's layout, or \"off\". In a CUDA or Metal build, the gpu profile has klein."),
    key("picture.portraits", Flag, "true", "Paints each pinned character for the record. klein keeps their faces by them."),
    key("picture.screen", Flag, "true",
        "Checks each picture for nudity before it is shown or saved. A picture of anyone under 18 is always checked."),
    key("picture.screen_model", Text, r#""nsfw-vit""#, "The classifier: a catalog id or a folder."),
    key("picture.protocol", OneOf(&["auto", "kitty", "sixel", "iterm2", "halfblocks"]), r#""auto""#,
        "How pictures reach the terminal, if it is guessed wrong."),
];

impl Key {
    pub fn named(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name == name)
    }

    /// The section, which is empty at the top level, and the name within it.
    pub fn parts(&self) -> (&'static str, &'static str) {
        self.name.split_once('.').unwrap_or(("", self.name))
    }
}

impl Allowed {
    pub fn admits(self, value: &Value) -> bool {
        match self {
            Number(least, most) => {
                let number = value
                    .as_float()
                    .or(value.as_integer().map(|whole| whole as f64));
                number.is_some_and(|number| (least..=most).contains(&number))
            }
            Whole(least, most) => value
                .as_integer()
                .is_some_and(|whole| (least..=most).contains(&whole)),
            Flag => value.is_bool(),
            Text => value
                .as_str()
                .is_some_and(|text| !text.is_empty() && !text.contains('\0')),
            OneOf(choices) => value.as_str().is_some_and(|text| choices.contains(&text)),
            Texts => value
                .as_array()
                .is_some_and(|texts| texts.iter().all(|text| Text.admits(text))),
            Biases => value.as_table().is_some_and(|biases| {
                let strength = Number(-STRONGEST_BIAS, STRONGEST_BIAS);
                biases
                    .iter()
                    .all(|(text, bias)| !text.is_empty() && strength.admits(bias))
            }),
        }
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number(least, most) => write!(f, "a number from {least} to {most}"),
            Whole(least, i64::MAX) => write!(f, "a whole number from {least} up"),
            Whole(least, most) => write!(f, "a whole number from {least} to {most}"),
            Flag => write!(f, "true or false"),
            Text => write!(f, "a string that isn't empty"),
            OneOf(choices) => write!(f, "one of \"{}\"", choices.join("\", \"")),
            Texts => write!(f, "a list of strings that aren't empty"),
            Biases => write!(
                f,
                "a table of text to numbers from -{STRONGEST_BIAS} to {STRONGEST_BIAS}"
            ),
        }
    }
}

/// A settings file with every key explained and commented out, so that it changes nothing yet.
pub fn starter_file() -> String {
    let mut file =
        String::from("# Talewright's settings. To change one, remove the # before it.\n");
    let mut section = "";
    for key in KEYS {
        let (its_section, name) = key.parts();
        if std::mem::replace(&mut section, its_section) != its_section {
            _ = write!(file, "\n[{section}]");
        }
        let help = format!("{} Takes {}.", key.help, key.allowed);
        let comment = textwrap::Options::new(100)
            .initial_indent("## ")
            .subsequent_indent("## ");
        _ = writeln!(
            file,
            "\n{}\n# {name} = {}",
            textwrap::fill(help.trim(), comment),
            key.default
        );
    }
    file
}
