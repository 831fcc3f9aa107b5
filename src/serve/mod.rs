//! A campaign as a model behind OpenAI's chat API, so that chat clients can play it.

mod chat;
mod door;
mod seat;

use std::io::{Cursor, Read};
use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tiny_http::{Header, Method, Request, Response};

use crate::campaign::{MediaKind, Shared};
use crate::engine::Setup;
use crate::story::StepId;
pub use door::Door;
use seat::Seat;

/// Clients send the whole conversation each time: this is about 10,000 turns.
const LARGEST_BODY: usize = 16 << 20;
const WORKERS: usize = 8;

pub struct Server {
    http: tiny_http::Server,
    door: Door,
    name: String,
    campaign: Shared,
    seat: Mutex<Seat>,
    /// Opens the path of each picture and recording, since an image tag can send no key.
    ticket: String,
}

/// An HTTP status, and why.
struct Rejection(u16, String);

impl Rejection {
    fn new(status: u16, why: impl ToString) -> Self {
        Self(status, why.to_string())
    }

    fn to_json(&self) -> Value {
        json!({"error": {"message": self.1, "type": if self.0 < 500 { "invalid_request_error" } else { "server_error" }}})
    }
}

impl Server {
    /// Returns once the planner is loaded. `notice` hears of what the story goes on without.
    pub fn start(
        name: String,
        campaign: Shared,
        setup: Setup,
        door: Door,
        notice: fn(&str),
    ) -> Result<Self> {
        let listener = TcpListener::bind(door.address)
            .with_context(|| format!("can't listen on {}", door.address))?;
        Ok(Self {
            http: tiny_http::Server::from_listener(listener, None)
                .map_err(|error| anyhow!(error))?,
            seat: Seat::take(campaign.clone(), setup, notice)?.into(),
            ticket: format!("{:032x}", rand::random::<u128>()),
            door,
            name,
            campaign,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.http.server_addr().to_ip().unwrap_or(self.door.address)
    }

    /// Until the program is stopped.
    pub fn run(&self) {
        std::thread::scope(|scope| {
            for _ in 0..WORKERS {
                scope.spawn(|| {
                    self.http
                        .incoming_requests()
                        .for_each(|request| self.answer(request))
                });
            }
        });
    }

    fn answer(&self, mut request: Request) {
        let path = request
            .url()
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_start_matches("/v1")
            .to_owned();
        let file = path.strip_prefix(&format!("/media/{}/", self.ticket));
        let outcome = match (
            self.door.admit(&request, file.is_some()),
            request.method(),
            file,
            &*path,
        ) {
            (Err(rejection), ..) => Err(rejection),
            (_, Method::Get, Some(file), _) => self.media(file),
            (_, Method::Get, _, "/models") => Ok(reply(
                200,
                &json!({"object": "list", "data": [{"id": self.name, "object": "model", "created": 0, "owned_by": "talewright"}]}),
            )),
            (Ok(host), Method::Post, _, "/chat/completions") => match body(&mut request) {
                Ok(body) => {
                    return chat::answer(
                        self,
                        request,
                        &body,
                        &format!("http://{host}/media/{}", self.ticket),
                    );
                }
                Err(rejection) => Err(rejection),
            },
            _ => Err(Rejection::new(
                404,
                "there are only GET /v1/models and POST /v1/chat/completions",
            )),
        };
        respond(request, outcome);
    }

    fn media(&self, file: &str) -> Result<Reply, Rejection> {
        let find = || {
            let (step, extension) = file.split_once('.')?;
            let kinds = [
                ("png", MediaKind::Picture, "image/png"),
                ("flac", MediaKind::Speech, "audio/flac"),
            ];
            let (_, kind, form) = kinds.into_iter().find(|(known, ..)| *known == extension)?;
            Some(with_type(
                self.campaign
                    .lock()
                    .media(StepId(step.parse().ok()?), kind)
                    .ok()??,
                form,
            ))
        };
        find().ok_or(Rejection::new(404, "there is no such picture or recording"))
    }
}

type Reply = Response<Cursor<Vec<u8>>>;

fn body(request: &mut Request) -> Result<Vec<u8>, Rejection> {
    let mut body = Vec::new();
    request
        .as_reader()
        .take(LARGEST_BODY as u64 + 1)
        .read_to_end(&mut body)
        .map_err(|error| Rejection::new(400, error))?;
    Some(body)
        .filter(|body| body.len() <= LARGEST_BODY)
        .ok_or(Rejection::new(
            413,
            "the request is over the limit of 16 MiB",
        ))
}

/// A client that has gone needs no answer.
fn respond(request: Request, outcome: Result<Reply, Rejection>) {
    _ = request
        .respond(outcome.unwrap_or_else(|rejection| reply(rejection.0, &rejection.to_json())));
}

fn reply(status: u16, body: &Value) -> Reply {
    with_type(body.to_string().into_bytes(), "application/json").with_status_code(status)
}

/// OpenAI's clients are told not to send a failed action again by themselves.
fn with_type(body: Vec<u8>, form: &str) -> Reply {
    let headers = [
        ("Content-Type", form),
        ("X-Content-Type-Options", "nosniff"),
        ("X-Should-Retry", "false"),
    ];
    headers
        .into_iter()
        .flat_map(|(name, value)| Header::from_bytes(name, value))
        .fold(Response::from_data(body), Response::with_header)
}
