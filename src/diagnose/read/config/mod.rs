//! Settings. Only known ones are kept, each as a number or one of a few known words, so that no
//! text of a file, and so no credential, can get any further.

pub mod client;
pub mod java_dump;
pub mod keda;
pub mod properties;
mod spring;
pub mod yaml;

use serde_json::Value;

use super::clock;
use super::metrics::exposition;

/// A setting as its file spells it.
#[derive(Clone)]
pub struct Pair {
    pub line: usize,
    pub name: String,
    pub value: String,
}

/// Every value within `value` under its dotted path, with a list as its items between commas.
fn flatten(value: &Value, path: &str, line: usize, pairs: &mut Vec<Pair>) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let value = match value {
        Value::Object(entries) => {
            let dot = if path.is_empty() { "" } else { "." };
            for (name, value) in entries {
                flatten(value, &format!("{path}{dot}{name}"), line, pairs);
            }
            return;
        }
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        value => text(value),
    };
    pairs.push(Pair { line, name: path.to_owned(), value });
}

/// Whether `text` is a comment among settings, and not the start of what follows them.
fn is_comment(text: &str) -> bool {
    text.starts_with('#') && clock::time_line(text).is_none() && !exposition::claims(text)
}
