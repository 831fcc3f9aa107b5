//! `--json`: one object a line. `docs/interface.md` lists the events.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::lines::Printer;
use crate::engine::Event;
use crate::story::dice::Roll;
use crate::story::{Change, Kind, Record, Story, Turn, prose};

pub struct Json<W>(pub W);

impl<W: Write + Send + 'static> Printer for Json<W> {
    fn print(&mut self, event: &Event) -> io::Result<()> {
        let object = match event {
            Event::Opened(story) | Event::Moved(story) => {
                let narration = story.last_turn().map(Turn::narration);
                json!({"event": "story", "turns": story.turns().count(), "narration": narration, "record": record(story.record()), "world": world(story.record())})
            }
            Event::Takes { this, of: of @ 2.. } => {
                json!({"event": "takes", "this": this, "of": of})
            }
            Event::Began {
                roll: Some(rolled), ..
            } => json!({"event": "roll", "roll": roll(rolled)}),
            Event::Draft(text) => json!({"event": "draft", "text": text}),
            Event::Text(text) => json!({"event": "text", "text": text}),
            Event::Told(story) => story
                .last_turn()
                .map(|last| turn(story.turns().count(), last, story.record()))
                .into(),
            Event::Picture(id) => json!({"event": "picture", "id": id}),
            Event::Directed(task) => json!({"event": "director", "task": task}),
            Event::Done(message) => json!({"event": "info", "message": message}),
            Event::Report(sheet) => json!({"event": "info", "message": sheet.text()}),
            Event::Notice(message) => json!({"event": "notice", "message": message}),
            Event::Refused(message) | Event::Failed(message) | Event::Fatal(message) => {
                json!({"event": "error", "message": message})
            }
            Event::Takes { .. }
            | Event::Busy(_)
            | Event::Began { .. }
            | Event::Painting(_)
            | Event::Portrait
            | Event::Backstage(_)
            | Event::Cancelled
            | Event::Idle => return Ok(()),
        };
        writeln!(self.0, "{}", text(&object))?;
        self.0.flush()
    }
}

/// `show --json`. Each turn carries the record of its time, so they are written one by one.
pub fn write_story(out: &mut impl Write, story: &Story) -> io::Result<()> {
    let mut written = write!(
        out,
        "{{\"premise\":{},\"turns\":[",
        text(&story.premise.as_str().into())
    );
    story.replay(|number, step, record| {
        if let (Some(told), Ok(())) = (step.turn(), &written) {
            written = write!(
                out,
                "{}{}",
                if number > 1 { "," } else { "" },
                text(&turn(number, told, record))
            );
        }
    });
    written?;
    writeln!(
        out,
        "],\"record\":{},\"world\":{}}}",
        text(&record(story.record())),
        text(&world(story.record()))
    )
}

fn turn(number: usize, turn: &Turn, after: &Record) -> Value {
    let in_picture: Vec<_> = turn
        .shot
        .characters
        .iter()
        .filter_map(|id| Some(&after.get(*id)?.name))
        .collect();
    json!({
        "event": "turn",
        "number": number,
        "id": turn.id,
        "action": turn.action.text,
        "manner": turn.action.manner,
        "narration": turn.narration(),
        "spoken": turn.calls.text,
        "responses": turn.responses,
        "picture_prompt": turn.picture_prompt,
        "in_picture": in_picture,
        "read_tokens": turn.trace.read_tokens,
        "written_tokens": turn.trace.written_tokens,
        "repairs": turn.trace.repairs.len(),
        "repinned": turn.changes.iter().filter_map(Change::repinned).collect::<Vec<_>>(),
        "roll": turn.briefing.roll.as_ref().map(roll),
        "recalled": turn.briefing.recalled,
        "recalled_tokens": turn.trace.recalled_tokens,
        "redraws": turn.trace.redraws,
        "changes": after.news(&turn.changes),
        "beat": turn.briefing.lead, "is_epilogue": turn.is_epilogue(),
    "sound": turn.calls.sound,
        "record": record(after),
    })
}

fn record(record: &Record) -> Value {
    let entries = |kind| -> Vec<Value> {
        let entries = record.of_kind(kind);
        entries.map(|entry| json!({"id": entry.id, "name": entry.name, "aliases": entry.aliases, "descriptor": entry.look.descriptor(), "voice": record.soundtrack().part(entry.id).map(ToString::to_string)})).collect()
    };
    json!({"style": record.style(),  "characters": entries(Kind::Character), "places": entries(Kind::Place)})
}

fn roll(roll: &Roll) -> Value {
    json!({"dice": roll.dice, "modifier": roll.modifier, "outcome": roll.outcome().word()})
}

fn world(record: &Record) -> Value {
    let world = record.world();
    let people = world.people().iter().map(|(id, who)| json!({"id": id, "alive": who.alive, "stance": who.stance, "wants": who.wants, "place": who.place}));
    let sites = world.sites().iter().map(|(id, site)| json!({"id": id, "name": record.name(*id), "level": site.level, "inside": site.inside, "within": site.within}));
    let things = world
        .things()
        .iter()
        .map(|thing| json!({"name": thing.name, "holder": thing.holder}));
    let hooks = world
        .hooks()
        .iter()
        .map(|hook| json!({"text": hook.text, "turn": hook.turn}));
    let facts = world.facts().iter().map(|fact| {
        let witnesses = fact.witnesses.iter().filter_map(|id| Some(record.get(*id)?.id));
        json!({"text": fact.text, "turn": fact.turn, "witnesses": Value::from_iter(witnesses.map(|id| id.0))})
    });
    json!({
        "time": world.hour(),
        "people": Value::from_iter(people),
        "places": Value::from_iter(sites),
        "things": Value::from_iter(things),
        "hooks": Value::from_iter(hooks),
        "facts": Value::from_iter(facts),
    })
}

/// serde_json leaves the control characters above ASCII unescaped, and some terminals obey them.
fn text(value: &Value) -> String {
    let text = value.to_string();
    if !text.contains(prose::is_hidden) {
        return text;
    }
    text.chars()
        .map(|c| {
            if prose::is_hidden(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.to_string()
            }
        })
        .collect()
}
