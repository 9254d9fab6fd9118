//! What docker and kubectl put in front of each line of a container's output.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;

use super::text::pattern;

static COLOURS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;?]*[A-Za-z]"));
static SERVICE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *([A-Za-z0-9][A-Za-z0-9_.@-]*)[ \u{a0}]+\|(?:\s|$)"));
static POD: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ *\[(pod/[^\] ]+)\](?:\s|$)"));
/// A node's own log files name the stream as well.
static STAMP: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"[0-9-]{10}T[0-9:]{8}(\.[0-9]+)?(?:Z|[+-][0-9]{2}:[0-9]{2})";
    pattern(&format!(r"^ *({time})(?: std(?:out|err) F)?(?: |$)"))
});

#[derive(Clone, Debug, Default)]
pub struct Prefix {
    /// The container, where several share the output.
    pub source: Option<Arc<str>>,
    /// In seconds since 1970.
    pub stamp: Option<f64>,
}

/// A line of docker's `json-file` driver.
#[derive(Deserialize)]
struct Logged {
    log: String,
    time: String,
}

#[derive(Default)]
pub struct Prefixes {
    compose: bool,
    stamped: bool,
}

impl Prefixes {
    /// `web-1 | 30` could also be a key with its count, or the start of a table drawn with bars.
    /// But no key comes twice, and a table has more bars.
    pub fn for_file<'a>(first_lines: impl Iterator<Item = &'a str>) -> Self {
        let mut seen = BTreeSet::new();
        let compose = first_lines.map(|line| COLOURS.replace_all(line, "")).any(|line| {
            SERVICE.captures(&line).is_some_and(|found| {
                let rest = &line[found[0].len()..];
                rest.starts_with('{') || (!rest.contains('|') && !seen.insert(found[1].to_owned()))
            })
        });
        Self { compose, stamped: false }
    }

    /// Takes the prefix, and a terminal's colours, off `line`.
    pub fn strip(&mut self, line: &mut String) -> Prefix {
        let mut prefix = Prefix::default();
        if line.starts_with("{\"log\":")
            && let Ok(Logged { log, time }) = serde_json::from_str(line)
        {
            (*line, prefix.stamp) = (log.trim_end_matches(['\r', '\n']).into(), seconds(&time));
        }
        if line.contains('\x1b')
            && let Cow::Owned(plain) = COLOURS.replace_all(line, "")
        {
            *line = plain;
        }
        let names = if self.compose { &SERVICE } else { &POD };
        if (self.compose || line.trim_start().starts_with('['))
            && let Some(found) = names.captures(line)
        {
            prefix.source = Some(found[1].into());
            line.drain(..found[0].len());
        }
        // Alone on its line, a time is the output of `date` unless it stamps an empty line.
        if line.trim_start().as_bytes().get(10) == Some(&b'T')
            && let Some(found) = STAMP.captures(line)
            && (!line[found[0].len()..].trim().is_empty()
                || (self.stamped && found.get(2).is_some()))
        {
            prefix.stamp = seconds(&found[1]);
            line.drain(..found[0].len());
        }
        self.stamped = prefix.stamp.is_some();
        prefix
    }
}

fn seconds(stamp: &str) -> Option<f64> {
    Some(stamp.parse::<jiff::Timestamp>().ok()?.as_millisecond() as f64 / 1e3)
}
