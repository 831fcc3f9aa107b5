//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{
    Arg, ArgAction, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand,
};

use crate::campaign::Name;
use crate::config::PROFILES;
use crate::story::Length;

/// A local game master: it narrates, speaks and illustrates the story that you play.
#[derive(Parser)]
#[command(version)]
pub struct Cli {
    #[command(subcommand)]
    pub job: Option<Job>,
    #[command(flatten)]
    pub options: Options,
}

impl Cli {
    /// `--set` belongs to each level by itself: of a global option, clap keeps only the deepest level's values.
    pub fn definition() -> Command {
        fn with_set(command: Command) -> Command {
            let set = Arg::new("set")
                .long("set")
                .value_name("KEY=VALUE")
                .action(ArgAction::Append);
            let set = set
                .help("Changes a setting for this run; may be repeated")
                .help_heading("Options for every command");
            command.arg(set).mut_subcommands(with_set)
        }
        with_set(Self::command())
    }

    /// With every `--set`, in order. It exits on a mistake.
    pub fn read() -> (Self, Vec<String>) {
        let matches = Self::definition().get_matches();
        let levels = std::iter::successors(Some(&matches), |level: &&ArgMatches| {
            Some(level.subcommand()?.1)
        });
        let pairs = levels
            .flat_map(|level| level.get_many::<String>("set").unwrap_or_default().cloned())
            .collect();
        (
            Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()),
            pairs,
        )
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub struct Options {
    /// The folder for talewright.toml, saves/ and models/
    #[arg(long, global = true, env = "TALEWRIGHT_HOME", value_name = "DIR")]
    pub home: Option<PathBuf>,
    /// A settings file to use instead of the home folder's
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Chooses the models
    #[arg(long, global = true, value_name = "NAME", value_parser = PROFILES.map(|(name, _)| name))]
    pub profile: Option<String>,
    /// Downloads and deletes without asking
    #[arg(long, short, global = true)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Job {
    /// Starts a campaign
    New(Beginning),
    /// Resumes a campaign
    Play {
        name: Name,
        #[command(flatten)]
        front: Front,
    },
    /// Lists the campaigns
    List,
    /// Prints a campaign's story and record
    Show {
        name: Name,
        #[arg(long)]
        json: bool,
    },
    /// Makes a whole story by itself, and exports it
    Tell {
        /// Who the hero is and what has gone wrong, in a line
        premise: String,
        #[command(flatten)]
        outputs: Outputs,
        /// With the epilogue
        #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u16).range(1..=1000))]
        turns: u16,
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
    },
    /// Writes a campaign as a storybook, an e-book, a text, an audiobook or a film
    Export {
        name: Name,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Offers a campaign to chat clients, through OpenAI's API
    Serve {
        name: Name,
        /// Any but a loopback address needs a key in TALEWRIGHT_SERVE_KEY
        #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8484")]
        listen: SocketAddr,
        /// A name of this machine that clients may use; may be repeated
        #[arg(long, value_name = "NAME")]
        allow_host: Vec<String>,
    },
    /// Gives a campaign another name
    Rename { name: Name, new_name: Name },
    /// Copies a campaign, with all its branches
    Copy { name: Name, new_name: Name },
    /// Moves a campaign to the trash
    Delete { name: Name },
    /// Brings a campaign back from the trash; without a name, lists the trash
    Restore { name: Option<Name> },
    /// Speaks a text into a WAV file
    Say {
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[arg(long, short, value_name = "FILE.wav")]
        output: PathBuf,
        /// Such as af_heart, am_michael or bf_emma
        #[arg(long, value_name = "ID")]
        voice: Option<String>,
    },
    /// Prints the words spoken in a WAV, FLAC, Ogg Vorbis or MP3 file
    Hear {
        file: PathBuf,
        /// Listens out for this campaign's names
        #[arg(long, value_name = "NAME")]
        campaign: Option<Name>,
    },
    /// Paints a prompt into a PNG file
    Paint {
        prompt: String,
        #[arg(long, short, value_name = "FILE.png")]
        output: PathBuf,
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
        /// Starts from the tensor `noise` of a safetensors file
        #[arg(long, value_name = "FILE")]
        noise: Option<PathBuf>,
    },
    /// Lists or downloads models
    #[command(subcommand)]
    Models(ModelsJob),
    /// Writes or shows the settings
    #[command(subcommand)]
    Config(ConfigJob),
    /// Plays scripted campaigns, and scores the planner and its settings
    Eval(Trials),
    /// Replays a recorded campaign, and times it
    Bench(Replay),
    /// Checks this machine, and says how to fix what is wrong
    Doctor,
    /// Prints a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Beginning {
    pub name: Name,
    /// Who you are and what has gone wrong, in a line
    pub premise: Option<String>,
    /// A character card, a lorebook or story cards; may be repeated
    #[arg(long = "import", value_name = "FILE")]
    pub imports: Vec<PathBuf>,
    /// one-shot, chapter, endless, or a number of turns
    #[arg(long)]
    pub length: Option<Length>,
    /// The same seed, settings and actions give the same story
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub front: Front,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Front {
    /// Plain text, with a line of input for each action
    #[arg(long, conflicts_with = "json")]
    pub plain: bool,
    /// One JSON event a line, and no sound
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Outputs {
    /// Its extension is the format: html, epub, md, mp4, m4b, mp3, wav and more; may be repeated
    #[arg(long = "output", short = 'o', value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    /// Replaces files that exist
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct Trials {
    /// Also plays with this setting, side by side; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    pub against: Vec<String>,
    /// Also plays with each guardrail off in turn, and in free mode
    #[arg(long)]
    pub guardrails: bool,
    /// Also plays in free mode, with tool-call biases from 0 to 16
    #[arg(long)]
    pub sweep: bool,
    /// Also speaks each turn, and counts the words that Whisper hears wrong
    #[arg(long)]
    pub speech: bool,
    /// The most turns of each campaign
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(2..))]
    pub turns: u16,
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
    /// Prints JSON in place of the table
    #[arg(long)]
    pub json: bool,
    /// Also writes the JSON to a new file
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Replay {
    /// A recorded campaign, in place of the built-in one
    #[arg(long, value_name = "FILE")]
    pub campaign: Option<PathBuf>,
    /// Turns to play, going round again if need be; 0 times only the voice and the painter
    #[arg(long, value_name = "N")]
    pub turns: Option<u16>,
    /// Ends each 20 s pause as soon as the engine has nothing left to do
    #[arg(long)]
    pub hurry: bool,
    /// Prints JSON, with each turn's figures too
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum ModelsJob {
    /// Lists the catalog, with sizes, licences and what is here
    List,
    /// Downloads models: those named, or else those that the settings use
    Pull { ids: Vec<String> },
}

#[derive(Subcommand)]
pub enum ConfigJob {
    /// Writes a settings file that explains every setting
    Init,
    /// Prints the settings in force
    Show,
    /// Takes a SillyTavern sampler preset into the settings file
    Import { file: PathBuf },
}
