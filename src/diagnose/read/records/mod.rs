//! Dumps of records, which are read as a stream, and lists of keys.

pub mod console;
pub mod kcat_format;
pub mod kcat_json;
pub mod key_list;
mod strays;

pub use kcat_format::RecordFormat;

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
