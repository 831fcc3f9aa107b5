//! What the integration tests share: tiny models, and a home folder to run the binary in.

// Each test binary uses its own part.
#![allow(dead_code)]

pub mod llama_server;
pub mod mangle;
pub mod pty;
pub mod recall_sets;
pub mod tale;
pub mod tiny_klein;
pub mod tiny_painter;
pub mod tiny_planner;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::OnceLock;
use std::time::Duration;

use llama_server::LlamaServer;
use serde_json::Value;
use talewright::config::{Home, Layers, Settings};
use talewright::engine::{Pace, Setup};
use talewright::infer::models::{CATALOG, Catalog, Hub, Shelf};
use tempfile::TempDir;
use tiny_planner::Family;

/// Bounds a wait for something that never shows.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub const PREMISE: &str = "I am a smuggler in a drowned city.";

/// A home folder with its own Hugging Face cache, and no way to the network.
pub struct Table {
    pub home: TempDir,
    /// `KEY=VALUE` pairs for every run.
    pub settings: Vec<String>,
    server: OnceLock<LlamaServer>,
}

impl Table {
    pub fn bare() -> Self {
        Self {
            home: TempDir::new().unwrap(),
            settings: Vec::new(),
            server: OnceLock::new(),
        }
    }

    /// With a random planner, short turns, and neither voice nor pictures.
    pub fn with(family: Family) -> Self {
        let table = Self::bare();
        tiny_planner::write_random(&table.planner(), family);
        table
            .quiet()
            // A random turn in this small vocabulary takes about 2,000 tokens.
            .set(&[
                "narration.min_words=12",
                "narration.max_words=24",
                "planner.context=16000",
            ])
    }

    /// Plays on whatever is at [`Self::planner`].
    pub fn quiet(self) -> Self {
        let planner = format!("planner.model={}", self.planner().display());
        // One thread, since tests run side by side and llama.cpp's threads spin.
        self.set(&[
            &planner,
            "planner.threads=1",
            "voice.model=off",
            "picture.model=off",
            "memory.model=off",
            "director.enabled=false",
        ])
    }

    /// Has a random planner write a tenth as much, for a server that takes a request for each token.
    pub fn shorten_fields(&self) {
        let picture = ["{0,15}", "{1,16}", "{0,8}", "{0,4}"].into_iter().fold(
            include_str!("../../grammars/picture.gbnf").to_owned(),
            |rules, bound| rules.replace(bound, "{1,2}"),
        );
        self.write(
            "grammars/picture.gbnf",
            picture
                .replace("{3,21}", "{1}")
                .replace("{2,13}", "{1}")
                .replace("{0,2}", "{0}"),
        );
        self.write(
            "grammars/narration.gbnf",
            include_str!("../../grammars/narration.gbnf").replace("(\" \"? ", "(\" \" "),
        );
    }

    pub fn set(mut self, pairs: &[&str]) -> Self {
        self.settings
            .extend(pairs.iter().map(|pair| pair.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn planner(&self) -> PathBuf {
        self.path("planner.gguf")
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn as_home(&self) -> Home {
        Home::new(Some(self.home.path().to_owned())).unwrap()
    }

    pub fn as_settings(&self) -> anyhow::Result<Settings> {
        Layers {
            file: self.path("talewright.toml"),
            overrides: self.settings.clone(),
        }
        .settings()
    }

    /// With neither voice nor painter.
    pub fn as_setup(&self) -> Setup {
        let layers = Layers {
            file: self.path("talewright.toml"),
            overrides: self.settings.clone(),
        };
        Setup {
            settings: layers.settings().unwrap(),
            layers,
            home: self.as_home(),
            planner: Some(self.planner()),
            pace: Pace::Idle,
            voice: None,
            painter: None,
            memory: None,
            hearing: None,
            recorded: Vec::new(),
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_talewright"));
        // The table's settings come before a test's own.
        let first_option = args
            .iter()
            .position(|arg| arg.starts_with("--"))
            .unwrap_or(args.len());
        command.args(&args[..first_option]);
        command
            .args(self.settings.iter().flat_map(|pair| ["--set", pair]))
            .args(&args[first_option..]);
        // This runs any test of the binary with its planner on a server.
        if std::env::var_os("TALEWRIGHT_TEST_REMOTE").is_some() && self.planner().exists() {
            let server = self
                .server
                .get_or_init(|| LlamaServer::start(&self.planner(), &[]));
            self.shorten_fields();
            command.args(["--set", &server.setting()]);
        }
        command
            .env("TALEWRIGHT_HOME", self.home.path())
            .env("HF_HUB_CACHE", self.path("hub"))
            .env("HF_HUB_OFFLINE", "1");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut child = self.command(args).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap()
    }

    /// Standard output of a run that must succeed.
    pub fn text(&self, args: &[&str], input: impl AsRef<[u8]>) -> String {
        let output = self.run(args, input);
        assert!(
            output.status.success(),
            "{args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Standard error of a run that must fail, and not by panicking.
    pub fn failure(&self, args: &[&str]) -> String {
        let output = self.run(args, "");
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(
            matches!(output.status.code(), Some(1 | 2)),
            "{args:?} ended with {}: {message}",
            output.status
        );
        message
    }

    pub fn events(&self, args: &[&str], input: impl AsRef<[u8]>) -> Vec<Value> {
        let text = self.text(&[args, &["--json"]].concat(), input);
        text.lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Starts a campaign with seed 1, and plays `input`.
    pub fn begin(&self, name: &str, input: &str) -> Vec<Value> {
        self.events(&["new", name, PREMISE, "--seed", "1"], input)
    }

    pub fn shown(&self, name: &str) -> Vec<Value> {
        self.events(&["show", name], "")[0]["turns"]
            .as_array()
            .unwrap()
            .clone()
    }
}

/// For a property test. `TALEWRIGHT_TEST_SEEDS` gives another count, for a long run.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TALEWRIGHT_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

pub fn of_kind(events: &[Value], kind: &str) -> Vec<Value> {
    events
        .iter()
        .filter(|event| event["event"] == kind)
        .cloned()
        .collect()
}

pub fn messages(events: &[Value], kind: &str) -> String {
    of_kind(events, kind)
        .iter()
        .map(|event| string(&event["message"]))
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn string(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

#[track_caller]
pub fn assert_fails<T>(result: anyhow::Result<T>, expected: &str) {
    let Err(error) = result else {
        panic!("no error, where one should say {expected}")
    };
    let message = format!("{error:#}").replace('\\', "/");
    assert!(
        message.contains(expected),
        "{message} does not say {expected}"
    );
}

/// The real SmolLM2-135M, downloaded and converted as a player's would be.
pub fn smollm2(folder: &Path) -> PathBuf {
    pull("smollm2-135m", folder)
}

pub fn minilm() -> PathBuf {
    model("minilm")
}

pub fn model(id: &str) -> PathBuf {
    pull(id, Path::new(""))
}

fn pull(id: &str, converted: &Path) -> PathBuf {
    let shelf = Shelf {
        catalog: Catalog::parse(CATALOG).unwrap(),
        hub: Hub::from_env(),
        converted: converted.to_owned(),
    };
    shelf
        .pull(shelf.catalog.get(id).unwrap(), &mut |_| {})
        .unwrap()
}

/// The real Kokoro.
pub fn kokoro() -> PathBuf {
    std::env::var_os("TALEWRIGHT_TEST_KOKORO")
        .expect("set TALEWRIGHT_TEST_KOKORO to Kokoro's folder, as scripts/test does")
        .into()
}
