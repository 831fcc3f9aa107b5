//! How Response 1 is spelled: two tool calls, in the form that the planner was trained on.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::story::{Calls, prose};

pub const SPEAK: &str = "text_to_speech";
pub const PAINT: &str = "generate_image";
pub const EDIT: &str = "edit_image";
pub const OPENER: &str = "<tool_call>";
pub const CLOSER: &str = "</tool_call>";

/// By here, a call has named its tool.
const NAMING_BYTES: usize = 60;
/// Room for an opening scene that pins four characters and a place.
const LONGEST_PICTURE_CALL_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallForm {
    /// Qwen3's, and that of any template with no tools.
    Json,
    /// Qwen3.5's and later.
    Xml,
}

impl CallForm {
    /// From the start of a call to the start of its first value.
    pub(super) fn open_call(self, tool: &str, key: &str) -> String {
        match self {
            Self::Json => {
                format!("{OPENER}\n{{\"name\": \"{tool}\", \"arguments\": {{\"{key}\": \"")
            }
            Self::Xml => format!("{OPENER}\n<function={tool}>\n<parameter={key}>\n"),
        }
    }

    /// From the end of one value to the start of the next.
    pub(super) fn next_argument(self, key: &str) -> String {
        match self {
            Self::Json => format!("\", \"{key}\": \""),
            Self::Xml => format!("\n</parameter>\n<parameter={key}>\n"),
        }
    }

    /// From the end of a call's last value to the end of the call.
    pub(super) fn close_call(self) -> &'static str {
        match self {
            Self::Json => "\"}}\n</tool_call>",
            Self::Xml => "\n</parameter>\n</function>\n</tool_call>",
        }
    }

    /// The character with which a planner ends a value.
    pub(super) fn value_end(self) -> &'static str {
        &self.close_call()[..1]
    }

    pub(super) fn escape(self, text: &str) -> String {
        match self {
            Self::Json => text.replace('\\', "\\\\").replace('"', "\\\""),
            Self::Xml => text.to_owned(),
        }
    }

    /// Response 1 for these arguments. `clean` is applied to each value.
    pub fn render(self, calls: &Calls, clean: impl Fn(&str) -> String) -> String {
        let call = |tool, arguments: &[(&str, &String)]| {
            let mut text = String::new();
            for (key, value) in arguments.iter().filter(|(_, value)| !value.is_empty()) {
                text += &if text.is_empty() {
                    self.open_call(tool, key)
                } else {
                    self.next_argument(key)
                };
                text += &self.escape(&clean(value));
            }
            text + self.close_call()
        };
        let Calls {
            text,
            style,
            player,
            detail,
            action,
            characters,
            place,
            change,
            fact,
            sound,
        } = calls;
        let (tool, shot) = if detail.is_empty() {
            (
                PAINT,
                &[
                    ("style", style),
                    ("player", player),
                    ("action", action),
                    ("characters", characters),
                    ("place", place),
                ][..],
            )
        } else {
            (EDIT, &[("detail", detail)][..])
        };
        let picture = [
            shot,
            &[("change", change), ("fact", fact), ("sound", sound)],
        ]
        .concat();
        format!(
            "{}\n{}",
            call(SPEAK, &[("text", text)]),
            call(tool, &picture)
        )
    }

    /// Whether more text could still make this a sound Response 1, with at most `longest_narration` bytes narrated.
    pub fn may_become_calls(self, begun: &str, longest_narration: usize) -> bool {
        let calls = [
            (&[SPEAK][..], longest_narration),
            (&[PAINT, EDIT], LONGEST_PICTURE_CALL_BYTES),
        ];
        let mut parts = begun.trim().split_inclusive(CLOSER).map(str::trim);
        let sound = |((tools, longest), part): ((&[&str], usize), &str)| {
            let Some(body) = part.strip_prefix(OPENER) else {
                return OPENER.starts_with(part);
            };
            match body.strip_suffix(CLOSER) {
                Some(whole) => tools.iter().any(|tool| self.arguments(tool, whole).is_ok()),
                None => {
                    body.len() < NAMING_BYTES + longest
                        && !body.contains(OPENER)
                        && (body.len() < NAMING_BYTES
                            || tools.iter().any(|tool| body.contains(tool)))
                }
            }
        };
        calls.into_iter().zip(parts.by_ref()).all(sound) && parts.next().is_none()
    }

    /// Reads Response 1, which must be the two calls, in order, and nothing else.
    pub fn parse(self, response: &str) -> Result<Calls> {
        let bodies: Vec<_> = response
            .trim()
            .split_inclusive(CLOSER)
            .map(|call| call.trim().strip_circumfix(OPENER, CLOSER))
            .collect();
        let [Some(speak), Some(paint)] = bodies[..] else {
            bail!("it isn't exactly two tool calls")
        };
        let (mut arguments, edit) = (self.arguments(SPEAK, speak)?, self.arguments(EDIT, paint));
        let is_edit = edit.is_ok();
        let picture = edit.or_else(|_| self.arguments(PAINT, paint))?;
        ensure!(
            picture.contains_key("detail") == is_edit,
            "`detail` goes with {EDIT}"
        );
        ensure!(
            arguments.len() == 1 && arguments.contains_key("text") && !picture.contains_key("text"),
            "the narration is misplaced"
        );
        arguments.extend(picture);
        for (key, value) in &mut arguments {
            let text = value
                .as_str()
                .with_context(|| format!("`{key}` isn't a string"))?;
            ensure!(!text.contains(['<', '>']), "`{key}` holds markup");
            *value = prose::one_line(text).into();
        }
        let calls: Calls = serde_json::from_value(arguments.into())?;
        ensure!(calls.detail.is_empty() != is_edit, "`detail` is blank");
        Ok(calls)
    }

    fn arguments(self, tool: &str, body: &str) -> Result<Map<String, Value>> {
        let arguments = match self {
            Self::Json => {
                let call: Value = serde_json::from_str(body)?;
                call.get("arguments")
                    .and_then(Value::as_object)
                    .filter(|_| call["name"] == tool)
                    .cloned()
            }
            Self::Xml => xml_arguments(tool, body),
        };
        arguments.with_context(|| format!("the call isn't a whole {tool}"))
    }
}

fn xml_arguments(tool: &str, body: &str) -> Option<Map<String, Value>> {
    let parameters = body
        .trim()
        .strip_circumfix(&format!("<function={tool}>"), "</function>")?;
    let argument = |parameter: &str| {
        let (key, value) = parameter
            .trim()
            .strip_circumfix("<parameter=", "</parameter>")?
            .split_once('>')?;
        Some((key.to_owned(), value.into()))
    };
    parameters
        .trim()
        .split_inclusive("</parameter>")
        .map(argument)
        .collect()
}
