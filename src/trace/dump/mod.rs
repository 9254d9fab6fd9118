//! One line of each dump of records that Kafka's tools print, for traces and for `diagnose`.

pub mod console;
mod kcat_format;
pub mod kcat_json;
mod span;

pub use self::kcat_format::RecordFormat;
pub use self::span::{Span, cut_short, many_reach_the_most};
use crate::units::format;

pub const MAX_PARTITIONS: u32 = 100_000;

/// One line of a dump or of a frequency list.
#[derive(Debug, Default)]
pub struct Record<'a> {
    pub partition: Option<u32>,
    pub offset: Option<u64>,
    pub milliseconds: Option<u64>,
    pub key: RecordKey<'a>,
    pub sender: Option<String>,
    pub tombstone: bool,
    pub payload: Option<&'a str>,
    /// Where the dump states it.
    pub payload_bytes: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default)]
pub enum RecordKey<'a> {
    #[default]
    NotPrinted,
    Null,
    Text(&'a str),
}

impl<'a> RecordKey<'a> {
    /// A key in plain text, where the tools print a null as nothing, `null` or `NULL`.
    pub fn printed(text: &'a str) -> Self {
        match text {
            "" | "null" | "NULL" => Self::Null,
            text => Self::Text(text),
        }
    }
}

/// Whether `text` is neither a document nor a sentence, and so could be a key.
pub fn is_word(text: &str) -> bool {
    text.len() <= 64 && !text.contains(|c: char| "{[<\"=".contains(c) || c.is_whitespace())
}

/// A partition's number, where it can be nothing else.
pub fn within_limit(partition: u32) -> Result<u32, String> {
    if partition < MAX_PARTITIONS {
        return Ok(partition);
    }
    let limit = format::count(MAX_PARTITIONS.into());
    Err(format!("partition {partition} is past the limit of {limit} partitions, numbered from 0"))
}

/// A number that could be a partition's.
pub fn partition_number(text: &str) -> Option<u32> {
    within_limit(text.parse().ok()?).ok()
}

/// `name=value`, if this record header plainly names the producer. Any other may hold a secret.
fn sender(name: &str, value: &str) -> Option<String> {
    const NAMES: [&str; 7] =
        ["source", "origin", "producer", "service", "app", "application", "client"];
    let bare = name.trim_start_matches("x-").trim_end_matches("-name");
    let plain =
        value.len() <= 24 && value.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    (plain && NAMES.iter().any(|known| bare.eq_ignore_ascii_case(known)))
        .then(|| format!("{name}={value}"))
}
