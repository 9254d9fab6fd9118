//! The records of `kcat -J`, one JSON object a line.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::strays::Strays;
use crate::diagnose::Error;
use crate::diagnose::evidence::{Evidence, Record, RecordKey};
use crate::diagnose::read::lines::Lines;
use crate::diagnose::read::offsets::burrow;
use crate::diagnose::read::sections::starts_another;
use crate::diagnose::read::text::within_limit;

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(default, borrow)]
    topic: Cow<'a, str>,
    partition: u32,
    offset: u64,
    ts: Option<i64>,
    #[serde(default, borrow)]
    headers: Option<Headers<'a>>,
    /// With a schema, kcat prints what the key decodes to, which is not what was hashed.
    #[serde(default, deserialize_with = "present")]
    key: Option<serde_json::Value>,
    #[serde(default, deserialize_with = "present")]
    payload: Option<Option<IgnoredAny>>,
}

/// Name, value, name, value.
type Headers<'a> = Vec<Option<Text<'a>>>;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Tells a null from a field that was left out.
fn present<'a, D: serde::Deserializer<'a>, T: Deserialize<'a>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

pub fn claims(line: &str) -> bool {
    line.trim_start().starts_with('{')
        && line.contains("\"partition\"")
        && line.contains("\"offset\"")
        && !burrow::claims(line)
}

pub fn read(lines: &mut Lines, evidence: &mut Evidence) -> Result<(), Error> {
    let (mut text, mut strays) = (String::new(), Strays::default());
    while lines.take(&mut text)? {
        // One of kcat's own notices.
        if text.trim_start().starts_with("% ") {
            continue;
        }
        if !text.trim_start().starts_with('{') && !text.contains("\"offset\"") {
            if starts_another(&mut text, lines)? {
                break;
            }
            strays.other(lines.number, &text);
            continue;
        }
        // The library's own message would quote the payload.
        let line = serde_json::from_str::<Line>(&text).map_err(|_| {
            lines.error(
                "expected one whole JSON object with partition and offset, as kcat -J prints",
            )
        })?;
        within_limit(line.partition).map_err(|over| lines.error(over))?;
        let key = match &line.key {
            None => RecordKey::NotPrinted,
            Some(serde_json::Value::Null) => RecordKey::Null,
            Some(serde_json::Value::String(key)) => RecordKey::Text(key),
            Some(_) => RecordKey::Text("\0"),
        };
        let sender =
            line.headers.iter().flat_map(|all| all.chunks(2)).find_map(|pair| match pair {
                [Some(name), Some(value)] => super::sender(&name.0, &value.0),
                _ => None,
            });
        let record = Record {
            partition: Some(line.partition),
            offset: Some(line.offset),
            milliseconds: line.ts.and_then(|ts| ts.try_into().ok()).filter(|&ts| ts > 0),
            key,
            sender,
            tombstone: matches!(line.payload, Some(None)),
        };
        strays.record();
        evidence.dump(&line.topic).add(record, 1);
    }
    evidence.notes.extend(strays.finish(lines.file));
    Ok(())
}
