//! The engine, never the planner, says what a picture shows.

use crate::story::{Entry, Record, Shot};

/// The style and the action come first, since the painter heeds early words most. Descriptors
/// follow word for word, which is what keeps a face the same from turn to turn.
pub fn picture_prompt(record: &Record, action: &str, shot: &Shot) -> String {
    let descriptors = shot
        .entries()
        .filter_map(|id| record.get(id))
        .map(|entry| entry.look.descriptor());
    let opening = [record.style(), action].map(|part| part.trim_end_matches('.').to_owned());
    opening
        .into_iter()
        .chain(descriptors)
        .collect::<Vec<_>>()
        .join(". ")
}

pub fn portrait_prompt(record: &Record, character: &Entry) -> String {
    let style = record.style().trim_end_matches('.');
    format!(
        "{style}. Head and shoulders portrait, plain background. {}",
        character.look.descriptor()
    )
}
