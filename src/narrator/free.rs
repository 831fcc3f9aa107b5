//! Free mode: the planner writes both responses, held by the prompt, bans and bias alone.

use anyhow::{Context, Result, ensure};

use super::form::{CLOSER, SPEAK};
use super::writer::{Mark, Purpose, Writer};
use super::{Progress, Told};
use crate::story::Ruling;

/// A broken response is tried once more.
const TRIES: usize = 2;
/// About twice what English takes.
const BYTES_A_WORD: usize = 12;

/// `None` if a response broke twice. The writer is then back at the start of Response 1.
///
/// Nothing is shown until both responses hold, since words that are shown are also spoken and
/// can't be taken back.
pub fn tell(writer: &mut Writer) -> Result<Option<Told>> {
    let (script, start) = (writer.script, writer.mark());
    let Some(mut told) = retried(writer, first_response)? else {
        return Ok(None);
    };
    writer.force(&script.frame.after_calls);
    let expected = script.second_response(&told.calls, &told.ruling.record)?;
    let Some(second) = retried(writer, |writer, start| {
        second_response(writer, start, &expected)
    })?
    else {
        writer.go_back(&start);
        return Ok(None);
    };
    told.responses[1] = second;
    writer.force(&script.after_record(writer.story, &told.ruling.record)?);
    writer.trace.unaided = true;
    writer.report(Progress::Narration(&told.calls.text))?;
    writer.report(Progress::Narrated)?;
    Ok(Some(told))
}

fn retried<T>(
    writer: &mut Writer,
    respond: impl Fn(&mut Writer, &Mark) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let start = writer.mark();
    for _ in 0..TRIES {
        if let Some(response) = respond(writer, &start)? {
            return Ok(Some(response));
        }
        writer.go_back(&start);
    }
    Ok(None)
}

fn first_response(writer: &mut Writer, start: &Mark) -> Result<Option<Told>> {
    let script = writer.script;
    if !writer.opens_with_call()? {
        return Ok(None);
    }
    writer.keep(script.guardrails.opener, Purpose::Opening)?;
    let before_narration = script.form.open_call(SPEAK, "text");
    let response = reply(writer, start, |text| {
        let narrating = text.len() >= before_narration.len() && !text.contains(CLOSER);
        let longest = script.settings.narration.max_words * BYTES_A_WORD;
        let may_be_sound = script.form.may_become_calls(text, longest);
        may_be_sound.then_some(if narrating {
            Purpose::Prose
        } else {
            Purpose::Bookkeeping
        })
    })?;
    let told = response.context("it went astray").and_then(|first| {
        let calls = script.form.parse(&first)?.framed(writer.story)?;
        // A JSON escape can spell a banned character without its token.
        ensure!(
            !script.guardrails.holds_ban(calls.text.as_bytes()),
            "it holds a banned string"
        );
        let (ruling, shot) = Ruling::after(writer.action, &calls, writer.story.record())?;
        Ok(Told::new(calls, [first, String::new()], ruling, shot))
    });
    Ok(told
        .inspect_err(|fault| {
            note_repair(writer, start, &format!("Response 1 was broken, as {fault}"))
        })
        .ok())
}

/// It must be `expected`, spacing aside. The first wrong word ends the try.
fn second_response(writer: &mut Writer, start: &Mark, expected: &str) -> Result<Option<String>> {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let (wanted, longest) = (squeeze(expected), 2 * expected.len());
    let on_course = |text: &str| {
        (text.len() < longest && wanted.starts_with(&squeeze(text))).then_some(Purpose::Bookkeeping)
    };
    let response = reply(writer, start, on_course)?.filter(|text| squeeze(text) == wanted);
    if response.is_none() {
        note_repair(writer, start, "Response 2 left the narration or the record");
    }
    Ok(response)
}

fn note_repair(writer: &mut Writer, start: &Mark, fault: &str) {
    let repair = format!("{fault}: {:?}", writer.text_since(start));
    writer.trace.repairs.push(repair);
}

/// Lets the planner write until it ends its reply. Given the text so far, `next` says what the
/// next token is for, or gives the reply up as broken.
fn reply(
    writer: &mut Writer,
    start: &Mark,
    next: impl Fn(&str) -> Option<Purpose>,
) -> Result<Option<String>> {
    while let Some(purpose) = next(writer.text_since(start)) {
        let written = writer.since(start).to_vec();
        let Some(token) = writer.draw(purpose, None, &written, &|_| true)? else {
            break;
        };
        if writer.planner.vocabulary().ends_reply(token) {
            return Ok(Some(writer.text_since(start).trim().to_owned()));
        }
        writer.keep(token, purpose)?;
    }
    Ok(None)
}
