//! Guided mode: the engine writes all that is already decided, and the planner fills the fields.

use anyhow::{Context, Result};

use super::field::Field;
use super::form::SPEAK;
use super::picture_call::{self, PictureCall};
use super::script::Script;
use super::stale::Stale;
use super::writer::Writer;
use super::{Told, director, narration};
use crate::infer::planner::Planner;
use crate::story::Ruling;

pub fn tell(writer: &mut Writer) -> Result<Told> {
    let (script, story) = (writer.script, writer.story);
    // Whatever is drawn, the engine writes the opener. The draw is what counts a repair.
    writer.opens_with_call()?;
    let mut stale = Stale::for_turn(script, story, writer.action);
    let start = writer.mark();
    writer.force(&script.form.open_call(SPEAK, "text"));
    let narration = narration::write(writer, &stale.names)?;
    stale.note_others(&narration, &story.premise);
    stale.note_plot(
        &script.example,
        &format!("{} {narration}", writer.action.text),
    );
    writer.force(&format!("{}\n", script.form.close_call()));
    PictureCall::new(writer, &narration, stale).write()?;
    writer.force(script.form.close_call());

    let first = writer.text_since(&start).to_owned();
    let broken = "the files in grammars/ let the planner break the protocol";
    let calls = script
        .form
        .parse(&first)
        .and_then(|calls| Ok(calls.framed(story)?))
        .context(broken)?;
    let (ruling, shot) = Ruling::after(writer.action, &calls, story.record()).context(broken)?;
    writer.force(&script.aftermath(&calls, &ruling, story)?);
    let second = script.second_response(&calls, &ruling.record)?;
    Ok(Told::new(calls, [first, second], ruling, shot))
}

/// Compiles each rule that a turn may need, so that a broken override shows before play.
pub fn check_grammars(planner: &Planner, script: &Script) -> Result<()> {
    let templates = &script.templates;
    Field::bookkeeping(&templates.picture_grammar, picture_call::RULES, &["\n"])
        .grammar(planner, "")?;
    Field::narration(&templates.narration_grammar, "\"", &["\n"], &|_| true)
        .grammar(planner, "")?;
    Field::bookkeeping(&templates.chapter_grammar, "summary", &["\n"]).grammar(planner, "")?;
    Field::bookkeeping(&templates.bible_grammar, director::RULES, &["\n"]).grammar(planner, "")?;
    Ok(())
}
