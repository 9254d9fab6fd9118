//! One small reader for each format, and the choice among them.

mod clock;
mod console;
mod grafana;
mod kcat_format;
mod kcat_json;
mod key_list;
mod labels;
mod paste;
mod prometheus;
mod properties;
mod run_csv;
mod strays;
mod table;
mod text;

use std::io::Read;

pub use kcat_format::RecordFormat;
use text::{Lines, header_delimiter};

use super::evidence::{Evidence, Source};
use super::{Error, Options};

/// How far into a file its format must show. Java tools can log a good deal before they answer.
const MAX_LINES_ABOVE: usize = 500;

enum Format {
    Paste(&'static str),
    Prometheus,
    Grafana { delimiter: u8 },
    RunCsv { delimiter: u8 },
    KcatJson,
    KcatText { format: RecordFormat, guessed: bool },
    Console { separator: String },
    KeyList(key_list::Layout),
    Properties,
}

impl Evidence {
    /// Reads one file, of whichever format it is. `file` names it in messages.
    pub fn read(&mut self, file: &str, input: impl Read, options: &Options) -> Result<(), Error> {
        let lines = &mut Lines::new(file, input);
        let (format, above) = recognise(lines, options)?;
        // The others make use of what stands above their first telling line.
        if matches!(
            format,
            Format::Prometheus
                | Format::Grafana { .. }
                | Format::RunCsv { .. }
                | Format::KeyList(_)
        ) {
            lines.skip(above);
        }
        let mut add_series = |series| {
            labels::add(file, series, options.metric, self)
                .map_err(|e| Error::at(file, above + 1, e))
        };
        let (format, read) = match format {
            Format::Prometheus => ("Prometheus JSON", add_series(prometheus::read(lines)?)),
            Format::Grafana { delimiter } => {
                ("Grafana CSV", add_series(grafana::read(lines, delimiter)?))
            }
            Format::RunCsv { delimiter } => ("skewsim CSV", run_csv::read(lines, delimiter, self)),
            Format::Paste(tool) => (tool, paste::read(lines, false, self)),
            Format::KcatJson => ("kcat -J", kcat_json::read(lines, self)),
            Format::KcatText { format, guessed } => {
                ("kcat -f", kcat_format::read(lines, &format, guessed, self))
            }
            Format::Console { separator } => {
                ("kafka-console-consumer", console::read(lines, &separator, self))
            }
            Format::KeyList(layout) => {
                let list = self.key_list.get_or_insert_default();
                ("key frequencies", key_list::read(lines, layout, list))
            }
            Format::Properties => ("client properties", properties::read(lines, self)),
        };
        self.sources.push(Source { file: file.to_owned(), format });
        read
    }

    /// Reads the output of `kafka-get-offsets --time earliest`, which looks just like the latest.
    pub fn read_earliest(&mut self, file: &str, input: impl Read) -> Result<(), Error> {
        paste::read(&mut Lines::new(file, input), true, self)?;
        self.sources.push(Source { file: file.to_owned(), format: "earliest offsets" });
        Ok(())
    }
}

/// The format, and the number of lines above the first that shows it.
fn recognise(lines: &mut Lines, options: &Options) -> Result<(Format, usize), Error> {
    let (mut blank, mut binary) = (true, false);
    for above in 0..MAX_LINES_ABOVE {
        let Some(line) = lines.peek(above)? else { break };
        blank &= line.trim().is_empty();
        binary |= line.contains('\0');
        if let Some(format) = format_of(line, options) {
            return Ok((format, above));
        }
    }
    if let Some((layout, above)) = key_list::Layout::find(lines)?.filter(|_| !binary) {
        return Ok((Format::KeyList(layout), above));
    }
    if let Some(format) = options.record_format.clone() {
        return Ok((Format::KcatText { format, guessed: false }, 0));
    }
    Err(lines.error(match (blank, binary) {
        (true, _) => "the file is empty",
        (_, true) => "expected text; save the file as UTF-8, or unpack it if it is compressed",
        _ => {
            "expected the output of kafka-consumer-groups --describe, rpk group describe, \
              kafka-get-offsets, kcat or kafka-console-consumer, Prometheus JSON, Grafana CSV, \
              key counts or client properties; for records in a format of your own, pass \
              --record-format"
        }
    }))
}

fn format_of(line: &str, options: &Options) -> Option<Format> {
    if kcat_json::claims(line) {
        return Some(Format::KcatJson);
    }
    if let Some(format) = options.record_format.as_ref().filter(|format| format.claims(line)) {
        return Some(Format::KcatText { format: format.clone(), guessed: false });
    }
    if prometheus::claims(line) {
        return Some(Format::Prometheus);
    }
    let guessed = |format| Format::KcatText { format, guessed: true };
    (console::separator(line).map(|separator| Format::Console { separator }))
        .or_else(|| RecordFormat::guess(line).map(guessed))
        .or_else(|| paste::tool(line).map(Format::Paste))
        .or_else(|| header_delimiter(line, "time_s").map(|delimiter| Format::RunCsv { delimiter }))
        .or_else(|| header_delimiter(line, "time").map(|delimiter| Format::Grafana { delimiter }))
        .or_else(|| properties::claims(line).then_some(Format::Properties))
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
