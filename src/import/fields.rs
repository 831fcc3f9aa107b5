//! Fields as real files have them: missing, null, a number as a string, a string for a list.

use serde_json::Value;

/// A list's items are lines.
pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        Value::Array(items) => items
            .iter()
            .map(text)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n"),
        _ => String::new(),
    }
}

pub fn number(value: &Value) -> Option<f64> {
    text(value)
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

pub fn flag(value: &Value) -> Option<bool> {
    value
        .as_bool()
        .or_else(|| text(value).to_lowercase().parse().ok())
        .or_else(|| Some(number(value)? != 0.0))
}

/// The first of `paths`, such as `extensions/depth`, that has a value.
pub fn first<'a>(json: &'a Value, paths: &[&str]) -> &'a Value {
    let mut values = paths
        .iter()
        .map(|path| path.split('/').fold(json, |value, name| &value[name]));
    values
        .find(|value| !value.is_null() && *value != "")
        .unwrap_or(&Value::Null)
}
