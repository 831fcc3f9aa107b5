//! One chat completion. The save is the story, so of the client's messages only the last is played.

use std::io::{self, Write};
use std::time::SystemTime;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tiny_http::Request;

use super::seat::Seat;
use super::{Rejection, Server, reply, respond};
use crate::campaign::MediaKind;
use crate::engine::{Command, Intervention};
use crate::export::markdown_text;
use crate::story::{Manner, Refusal, Story, Turn};

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nCache-Control: no-cache\r\nTransfer-Encoding: chunked\r\n\r\n";

/// Samplers and the like are the settings file's, and are ignored here.
#[derive(Deserialize)]
struct Chat {
    messages: Vec<Message>,
    stream: Option<bool>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    /// A string, or a list of parts.
    #[serde(default)]
    content: Value,
}

pub fn answer(server: &Server, request: Request, body: &[u8], media: &str) {
    let chat = match serde_json::from_slice::<Chat>(body) {
        Ok(chat) => chat,
        Err(error) => {
            return respond(
                request,
                Err(Rejection::new(
                    400,
                    format!("that is not a chat request: {error}"),
                )),
            );
        }
    };
    let Some(mut seat) = server.seat.try_lock() else {
        return respond(
            request,
            Err(Rejection::new(409, "another turn is being told")),
        );
    };
    let command = match chat.command(&seat.story) {
        Ok(command) => command,
        Err(refusal) => {
            drop(seat);
            return respond(request, Err(Rejection::new(400, refusal)));
        }
    };
    let (id, created) = (
        format!("chatcmpl-{:016x}", rand::random::<u64>()),
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs(),
    );
    let completion = |object: &str, key: &str, message: Value, finish: Option<&str>| json!({"id": id, "object": object, "created": created, "model": server.name, "choices": [{"index": 0, key: message, "finish_reason": finish}]});
    let failure = |trouble: anyhow::Error| Rejection::new(500, format!("{trouble:#}"));
    if chat.stream != Some(true) {
        let mut content = String::new();
        let played = play(server, &mut seat, command, media, &mut |text| {
            content += text;
            Ok(())
        });
        drop(seat);
        let message = json!({"role": "assistant", "content": content.trim_end()});
        return respond(
            request,
            played.map_err(failure).map(|()| {
                reply(
                    200,
                    &completion("chat.completion", "message", message, Some("stop")),
                )
            }),
        );
    }
    // tiny_http would hold the events back until it had 8 KB of them.
    let (mut out, chunk) = (request.into_writer(), |delta, finish| {
        completion("chat.completion.chunk", "delta", delta, finish).to_string()
    });
    _ = out.write_all(STREAM_HEAD.as_bytes()).and_then(|()| {
        send(
            &mut out,
            &chunk(json!({"role": "assistant", "content": ""}), None),
        )
    });
    let played = play(server, &mut seat, command, media, &mut |text| {
        send(&mut out, &chunk(json!({"content": text}), None))
    });
    drop(seat);
    let last = played.map_or_else(
        |trouble| failure(trouble).to_json().to_string(),
        |()| chunk(json!({}), Some("stop")),
    );
    _ = [&*last, "[DONE]"]
        .iter()
        .try_for_each(|data| send(&mut out, data))
        .and_then(|()| out.write_all(b"0\r\n\r\n"))
        .and_then(|()| out.flush());
}

/// A server-sent event, as one HTTP chunk.
fn send(out: &mut impl Write, data: &str) -> io::Result<()> {
    let event = format!("data: {data}\n\n");
    write!(out, "{:x}\r\n{event}\r\n", event.len())?;
    out.flush()
}

/// The answer, and then links to the scene's picture and speech under `media`.
fn play(
    server: &Server,
    seat: &mut Seat,
    command: Command,
    media: &str,
    say: &mut dyn FnMut(&str) -> io::Result<()>,
) -> Result<()> {
    let has_scene = seat.obey(command, say)?;
    let Some(turn) = seat.story.last_turn().filter(|_| has_scene) else {
        return Ok(());
    };
    let has = |step, kind| server.campaign.lock().has(&[step], kind).unwrap_or(false);
    if let Some(step) = seat
        .story
        .scene(turn.id)
        .into_iter()
        .rfind(|step| has(*step, MediaKind::Picture))
    {
        // A redrawn picture has the same step, and must not come from the client's cache.
        say(&format!(
            "![{}]({media}/{}.png?{})\n\n",
            markdown_text(&turn.calls.action),
            step.0,
            rand::random::<u32>()
        ))?;
    }
    if has(turn.id, MediaKind::Speech) {
        say(&format!("[Listen]({media}/{}.flac)", turn.id.0))?;
    }
    Ok(())
}

impl Chat {
    fn command(&self, story: &Story) -> Result<Command, Refusal> {
        let last = |role: &str| {
            self.messages
                .iter()
                .rfind(|message| message.role == role)
                .map(Message::text)
        };
        let command = Command::parse(&last("user").unwrap_or_default(), Manner::Do)?
            .ok_or("there is no user message to play")?;
        // A client regenerates by sending the same action again, with the conversation as it was before it.
        let is_shown = |turn: &Turn| {
            last("assistant").is_some_and(|reply| reply.contains(&markdown_text(turn.narration())))
        };
        match (
            command,
            &story.turns().rev().take(2).collect::<Vec<_>>()[..],
        ) {
            (Command::Act(action), [latest, before])
                if action == latest.action && is_shown(before) && !is_shown(latest) =>
            {
                Ok(Command::Retry)
            }
            (
                Command::Intervene(
                    Intervention::SaveBible(_)
                    | Intervention::LoadBible(_)
                    | Intervention::Picture(_)
                    | Intervention::Import(_),
                ),
                _,
            ) => {
                Err("a chat client can't reach this machine's files; use `talewright play`".into())
            }
            (command, _) => Ok(command),
        }
    }
}

impl Message {
    fn text(&self) -> String {
        let parts = self
            .content
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|part| part["text"].as_str());
        self.content
            .as_str()
            .into_iter()
            .chain(parts)
            .collect::<Vec<_>>()
            .join(" ")
    }
}
