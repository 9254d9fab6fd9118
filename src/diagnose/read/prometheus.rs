//! The JSON that Prometheus answers a query with.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::labels::Series;
use super::text::Lines;
use crate::diagnose::Error;

#[derive(Deserialize)]
struct Answer {
    data: Option<Data>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    metric: BTreeMap<String, String>,
    /// Of a range query.
    #[serde(default)]
    values: Vec<(f64, String)>,
    /// Of an instant query.
    value: Option<(f64, String)>,
}

pub fn claims(line: &str) -> bool {
    let keys = ["\"status\"", "\"data\""];
    line.trim() == "{"
        || (line.trim_start().starts_with('{') && keys.iter().any(|k| line.contains(k)))
}

pub fn read(lines: &mut Lines) -> Result<Vec<Series>, Error> {
    let text = lines.rest()?;
    let mut all = Vec::new();
    // One query takes one metric, so people append several answers to a file.
    let mut answers = serde_json::Deserializer::from_str(&text).into_iter::<Answer>();
    while let Some(answer) = answers.next() {
        // The library's own message would quote the text.
        let answer = answer.map_err(|error| {
            let expected = "expected Prometheus JSON, with data.result[] of metric and values";
            let cut = if error.is_eof() { "; the file ends too soon" } else { "" };
            let line = error.line().clamp(1, text.lines().count());
            lines.error_after(line, format!("{expected} (column {}){cut}", error.column()))
        })?;
        let data = answer.data.ok_or_else(|| {
            lines.error_after(
                1,
                "expected Prometheus JSON with data, or kcat -J with one record a line",
            )
        })?;
        for found in data.result {
            let points = found.values.into_iter().chain(found.value).map(|(time, value)| {
                let value = value.parse().ok().filter(|_| (0.0..1e11).contains(&time));
                value.map(|value| (time, value))
            });
            let points = points.collect::<Option<_>>().ok_or_else(|| {
                lines.error_after(1, "expected each of values to be [seconds, \"number\"]")
            })?;
            all.push(Series { labels: found.metric, points, rounded: false });
        }
        // A prompt or the end of a code block may follow.
        if !text[answers.byte_offset()..].trim_start().starts_with('{') {
            break;
        }
    }
    Ok(all)
}
