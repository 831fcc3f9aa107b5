//! Downloads, against a stand-in hub on the loopback address.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Output;
use std::sync::{Arc, Mutex};

use common::tiny_planner::Family;
use common::{PREMISE, Table, assert_holds};
use sha2::{Digest, Sha256};
use talewright::infer::models::{CATALOG, Catalog};

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Like the real hub, it describes a file in a redirect to storage. It refuses repos called `gated`, and the token that every test sends.
#[derive(Default)]
struct Hub {
    file: Vec<u8>,
    /// The line drops for good at this offset.
    drops_at: Option<usize>,
    corrupts: bool,
    /// So many more requests are told to wait.
    busy_for: usize,
    /// The start of each range asked for.
    ranges: Vec<usize>,
    requests: usize,
}

impl Hub {
    fn answer(&mut self, mut stream: TcpStream) -> std::io::Result<()> {
        let request: Vec<_> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let address = stream.local_addr()?;
        self.requests += 1;
        let refusal = if request.iter().any(|line| line.contains("Bearer expired")) {
            Some("401 No".to_owned())
        } else if request[0].contains("gated") {
            Some("403 No".to_owned())
        } else if self.busy_for > 0 {
            self.busy_for -= 1;
            Some("429 Wait\r\nRetry-After: 0".to_owned())
        } else {
            request[0]
                .contains("/mirror/")
                .then(|| format!("308 There\r\nLocation: http://{address}/origin"))
        };
        if let Some(refusal) = refusal {
            return write!(
                stream,
                "HTTP/1.1 {refusal}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            );
        }
        if !request[0].contains("/storage") {
            let (hash, size) = (hex::encode(Sha256::digest(&self.file)), self.file.len());
            let identity = format!(
                "X-Repo-Commit: {COMMIT}\r\nX-Linked-Etag: \"{hash}\"\r\nX-Linked-Size: {size}"
            );
            return write!(
                stream,
                "HTTP/1.1 302 Found\r\nLocation: http://{address}/storage\r\n{identity}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            );
        }
        let (start, last) = request
            .iter()
            .find_map(|line| line.strip_prefix("range: bytes=")?.split_once('-'))
            .unwrap();
        let (start, end) = (start.parse().unwrap(), last.parse::<usize>().unwrap() + 1);
        self.ranges.push(start);
        write!(
            stream,
            "HTTP/1.1 206 Partial\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            end - start
        )?;
        let mut body = self.file[start..self.drops_at.unwrap_or(end)].to_vec();
        body.iter_mut()
            .take(usize::from(self.corrupts))
            .for_each(|byte| *byte ^= 1);
        stream.write_all(&body)
    }
}

struct Rig {
    table: Table,
    hub: Arc<Mutex<Hub>>,
    endpoint: String,
}

impl Rig {
    fn new() -> Self {
        let table = Table::with(Family::Qwen35);
        let entry = |id: &str, megabytes: u32, more: &str| {
            format!(
                "[[model]]\nid = '{id}'\nrole = 'planner'\nabout = ''\nlicence = 'MIT'\nmegabytes = {megabytes}\nrepo = 'makers/{id}'\nrevision = 'main'\nfiles = ['q/m.gguf']\n{more}\n"
            )
        };
        let catalog = [
            entry(
                "small",
                1,
                "needs_tensors = ['blk.0.ssm_alpha.weight']\nfallback = true",
            ),
            entry("large", 5000, ""),
            entry("gated", 1, "fallback = true"),
            entry("newer", 1, "needs_tensors = ['blk.0.ssm_gamma.weight']"),
        ];
        table.write("models/catalog.toml", catalog.concat());
        let hub = Arc::new(Mutex::new(Hub {
            file: std::fs::read(table.planner()).unwrap(),
            ..Hub::default()
        }));
        let (listener, served) = (TcpListener::bind("127.0.0.1:0").unwrap(), hub.clone());
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| _ = served.lock().unwrap().answer(stream))
        });
        Self {
            table,
            hub,
            endpoint,
        }
    }

    fn online(&self, args: &[&str]) -> Output {
        let mut command = self.table.command(args);
        for proxy in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"] {
            command.env_remove(proxy).env_remove(proxy.to_lowercase());
        }
        command
            .env_remove("HF_HUB_OFFLINE")
            .env("HF_ENDPOINT", &self.endpoint)
            .env("HF_TOKEN", "expired")
            .output()
            .unwrap()
    }

    fn failure(&self, args: &[&str]) -> String {
        let output = self.online(args);
        assert_eq!(output.status.code(), Some(1));
        String::from_utf8(output.stderr).unwrap()
    }

    fn hub(&self) -> std::sync::MutexGuard<'_, Hub> {
        self.hub.lock().unwrap()
    }
}

#[test]
fn a_broken_download_resumes_into_the_standard_cache_and_play_then_needs_no_network() {
    let rig = Rig::new();
    rig.hub().drops_at = Some(100_000);
    assert_holds(&rig.failure(&["models", "pull", "small"]), &["resume"]);
    assert_holds(
        &rig.table.text(&["models", "list"], ""),
        &["  small", "1 MB", "MIT"],
    );

    rig.hub().drops_at = None;
    rig.hub().ranges.clear();
    assert!(rig.online(&["models", "pull", "small"]).status.success());
    assert_eq!(rig.hub().ranges, [100_000]);
    let cached = |name: &str| {
        std::fs::read(rig.table.path(&format!("hub/models--makers--small/{name}"))).unwrap()
    };
    assert!(
        cached(&format!("snapshots/{COMMIT}/q/m.gguf")) == rig.hub().file
            && cached("refs/main") == COMMIT.as_bytes()
    );
    assert_holds(&rig.table.text(&["models", "list"], ""), &["* small"]);

    let requests = rig.hub().requests;
    assert!(
        rig.online(&[
            "new",
            "sea",
            PREMISE,
            "--json",
            "--set",
            "planner.model=small",
            "--yes"
        ])
        .status
        .success()
    );
    assert_eq!(rig.hub().requests, requests);
}

#[test]
fn a_busy_mirror_that_redirects_is_followed() {
    let mut rig = Rig::new();
    rig.endpoint += "/mirror";
    rig.hub().busy_for = 2;
    assert!(rig.online(&["models", "pull", "small"]).status.success());
    assert_holds(&rig.table.text(&["models", "list"], ""), &["* small"]);
}

#[test]
fn nothing_is_fetched_unasked() {
    let rig = Rig::new();
    assert_holds(
        &rig.failure(&["models", "pull", "large"]),
        &["5.0 GB", "--yes"],
    );
    assert_holds(
        &rig.failure(&["new", "sea", PREMISE, "--set", "planner.model=small"]),
        &["models pull small"],
    );
    assert_holds(
        &rig.table.failure(&["models", "pull", "small"]),
        &["HF_HUB_OFFLINE"],
    );
    assert_eq!(rig.hub().requests, 0);
    assert!(
        rig.online(&["models", "pull", "large", "--yes"])
            .status
            .success()
    );
}

#[test]
fn a_refused_or_incompatible_planner_is_named_with_what_is_available() {
    let rig = Rig::new();
    for (id, cause) in [("gated", "refused"), ("newer", "ssm_gamma")] {
        let message = rig.failure(&[
            "new",
            "sea",
            PREMISE,
            "--yes",
            "--set",
            &format!("planner.model={id}"),
        ]);
        assert_holds(&message, &[cause, "Available instead: small;"]);
    }
}

#[test]
fn a_damaged_download_is_not_kept() {
    let rig = Rig::new();
    rig.hub().corrupts = true;
    assert_holds(&rig.failure(&["models", "pull", "small"]), &["damaged"]);
    rig.hub().corrupts = false;
    assert!(rig.online(&["models", "pull", "small"]).status.success());
}

#[test]
fn a_quantised_painter_is_put_together_without_the_whole_transformer() {
    let rig = Rig::new();
    let entry = |id: &str, more: &str| {
        format!(
            "[[model]]\nid = '{id}'\nrole = 'painter'\nabout = ''\nlicence = 'MIT'\nmegabytes = 1\nrepo = 'makers/{id}'\nrevision = 'main'\n{more}\n"
        )
    };
    let whole = entry(
        "whole",
        "files = ['vae/v.safetensors', 'transformer/config.json', 'transformer/t.safetensors']",
    );
    rig.table.write(
        "models/catalog.toml",
        whole + &entry("slim", "files = ['t.gguf']\ntransformer_of = 'whole'"),
    );
    assert!(rig.online(&["models", "pull", "slim"]).status.success());
    let is_here = |file| rig.table.path(&format!("models/slim/{file}")).exists();
    assert_eq!(
        [
            "vae/v.safetensors",
            "transformer/config.json",
            "transformer/t.gguf",
            "transformer/t.safetensors"
        ]
        .map(is_here),
        [true, true, true, false]
    );
    assert_holds(
        &rig.table.text(&["models", "list"], ""),
        &["  whole", "* slim"],
    );
    std::fs::remove_dir_all(rig.table.path("hub/models--makers--whole")).unwrap();
    assert_holds(&rig.table.text(&["models", "list"], ""), &["  slim"]);
}

#[test]
fn every_default_is_in_the_catalog() {
    let catalog = Catalog::parse(CATALOG).unwrap();
    for profile in ["tiny", "light", "standard", "gpu"] {
        let settings = Table::bare()
            .set(&[&format!("profile={profile}")])
            .as_settings()
            .unwrap();
        for id in [
            settings.planner.model,
            settings.voice.model,
            settings.picture.model,
            settings.picture.screen_model,
        ] {
            catalog.get(&id).unwrap();
        }
    }
    assert!(Catalog::parse(&CATALOG.replace("onnx/model.onnx", "../model.onnx")).is_err());
}
