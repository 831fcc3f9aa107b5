//! A llama.cpp `llama-server`, which reads tokens and scores the next. It never samples for us:
//! its API can't resume a grammar, which a guard's redraw needs.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::RequestBuilder;

use super::Token;
use crate::infer::http;

/// The scores of 250,000 tokens take about 25 MB.
const LARGEST_ANSWER_BYTES: u64 = 256 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For all but a completion. Such a wait can't be cancelled, and takes the server milliseconds.
const QUICK_TIMEOUT: Duration = Duration::from_secs(15);
/// How often a wait for the server looks up.
const GLANCE: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct Server {
    agent: ureq::Agent,
    url: String,
    key: Option<String>,
    timeout: Duration,
}

#[derive(Deserialize)]
pub(super) struct Properties {
    pub chat_template: String,
    pub bos_token: String,
    pub eos_token: String,
    pub default_generation_settings: Slot,
}

#[derive(Deserialize)]
pub(super) struct Slot {
    pub n_ctx: usize,
}

#[derive(Deserialize)]
pub(super) struct Completion {
    pub model: String,
    pub timings: Timings,
    pub completion_probabilities: [Position; 1],
}

#[derive(Deserialize)]
pub(super) struct Timings {
    /// Tokens that weren't in the server's cache.
    pub prompt_n: usize,
}

#[derive(Deserialize)]
pub(super) struct Position {
    pub top_logprobs: Vec<Candidate>,
}

#[derive(Deserialize)]
pub(super) struct Candidate {
    pub id: usize,
    pub logprob: f32,
    /// Empty for a control token.
    pub bytes: Vec<u8>,
}

impl Server {
    pub const KEY_VARIABLE: &str = "TALEWRIGHT_PLANNER_KEY";

    /// `timeout` is for each answer.
    pub fn new(url: &str, timeout: Duration) -> Result<Self> {
        // Not quoted, as it may hold a password.
        ensure!(
            ["http://", "https://"]
                .iter()
                .any(|scheme| url.starts_with(scheme))
                && !url.contains(['@', '?', '#']),
            "planner.url must look like http://host:8080; a key belongs in {}",
            Self::KEY_VARIABLE
        );
        let key = std::env::var(Self::KEY_VARIABLE)
            .ok()
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty());
        ensure!(
            key.iter()
                .flat_map(|key| key.chars())
                .all(|c| c.is_ascii_graphic()),
            "{} must be ASCII, with no spaces",
            Self::KEY_VARIABLE
        );
        Ok(Self {
            // A redirect or a proxy would take the story somewhere that the player didn't name.
            agent: http::config()
                .timeout_connect(Some(CONNECT_TIMEOUT))
                .build()
                .into(),
            timeout,
            url: url.trim_end_matches('/').trim_end_matches("/v1").to_owned(),
            key,
        })
    }

    pub(super) fn properties(&self) -> Result<Properties> {
        self.ask("/props", None)
    }

    pub(super) fn vocabulary_size(&self) -> Result<usize> {
        let models: Value = self.ask("/v1/models", None)?;
        let size = models["data"][0]["meta"]["n_vocab"]
            .as_u64()
            .filter(|size| (1..1 << 21).contains(size));
        Ok(size.with_context(|| {
            format!(
                "{} has no model loaded; start llama-server with -m",
                self.url
            )
        })? as usize)
    }

    /// With `framed`, it has whatever the model expects around a text.
    pub(super) fn tokenize(&self, text: &str, framed: bool) -> Result<Vec<Token>> {
        #[derive(Deserialize)]
        struct Tokens {
            tokens: Vec<i32>,
        }
        let request = json!({"content": text, "add_special": framed, "parse_special": true});
        Ok(self
            .ask::<Tokens>("/tokenize", Some(request))?
            .tokens
            .into_iter()
            .map(Token)
            .collect())
    }

    /// Unlike a completion, it spells control tokens.
    pub(super) fn detokenize(&self, tokens: &[Token]) -> Result<String> {
        #[derive(Deserialize)]
        struct Text {
            content: String,
        }
        Ok(self
            .ask::<Text>("/detokenize", Some(json!({"tokens": ids(tokens)})))?
            .content)
    }

    /// The `count` likeliest tokens to follow `prompt`. The server is made to pick `filler`, since it
    /// gives no scores with a pick that is part of a character. An error from `watch` ends the wait.
    pub(super) fn complete(
        &self,
        prompt: &[Token],
        count: usize,
        filler: Token,
        watch: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Completion> {
        let request = json!({
            "prompt": ids(prompt), "cache_prompt": true, "n_predict": 1, "n_probs": count, "post_sampling_probs": false,
            "logit_bias": [[filler.0, 1000]], "samplers": ["top_k"], "top_k": 1, "mirostat": 0,
            "response_fields": ["model", "timings", "completion_probabilities"],
        });
        let (server, (sender, answer)) = (self.clone(), channel());
        watch()?;
        std::thread::spawn(move || sender.send(server.ask("/completion", Some(request))));
        loop {
            match answer.recv_timeout(GLANCE) {
                Err(RecvTimeoutError::Timeout) => watch()?,
                answer => return answer?,
            }
        }
    }

    fn ask<T: DeserializeOwned>(&self, path: &str, body: Option<Value>) -> Result<T> {
        let answer = self
            .exchange(path, body.map(|body| body.to_string()))
            .and_then(|bytes| {
                serde_json::from_slice(&bytes)
                    .with_context(|| format!("didn't answer {path} as llama-server does"))
            });
        answer.map_err(|trouble| {
            let trouble = format!("{trouble:#}");
            let trouble = self
                .key
                .as_ref()
                .map_or(trouble.clone(), |key| trouble.replace(key, "…"));
            anyhow!("the planner at {} {trouble}", self.url)
        })
    }

    fn sign<Body>(&self, request: RequestBuilder<Body>, timeout: Duration) -> RequestBuilder<Body> {
        let request = request.config().timeout_global(Some(timeout)).build();
        match &self.key {
            Some(key) => request.header("Authorization", format!("Bearer {key}")),
            None => request,
        }
    }

    fn exchange(&self, path: &str, body: Option<String>) -> Result<Vec<u8>> {
        let timeout = if path == "/completion" {
            self.timeout
        } else {
            self.timeout.min(QUICK_TIMEOUT)
        };
        let url = format!("{}{path}", self.url);
        let send = || match &body {
            Some(body) => self
                .sign(self.agent.post(&url), timeout)
                .content_type("application/json")
                .send(body),
            None => self.sign(self.agent.get(&url), timeout).call(),
        };
        // The server closes an idle connection, and may do so just as it is used. No request here changes anything.
        let sent = match send() {
            Err(ureq::Error::Io(_)) => send(),
            sent => sent,
        };
        let mut response = sent.map_err(lost)?;
        let status = response.status().as_u16();
        let bytes = response
            .body_mut()
            .with_config()
            .limit(LARGEST_ANSWER_BYTES)
            .read_to_vec()
            .map_err(lost)?;
        match status {
            200 => Ok(bytes),
            401 | 403 => bail!(
                "refused the request (HTTP {status}); put its API key in {}",
                Self::KEY_VARIABLE
            ),
            _ => {
                let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                bail!(
                    "refused {path} (HTTP {status}): {:.300}",
                    answer["error"]["message"]
                        .as_str()
                        .unwrap_or("is it a llama-server?")
                )
            }
        }
    }
}

fn ids(tokens: &[Token]) -> Vec<i32> {
    tokens.iter().map(|token| token.0).collect()
}

fn lost(error: ureq::Error) -> anyhow::Error {
    match error {
        ureq::Error::Timeout(_) => {
            anyhow!("didn't answer in time; check that it is reachable, or raise planner.timeout")
        }
        error => anyhow!("gave no whole answer ({error}); check that llama-server is running"),
    }
}
