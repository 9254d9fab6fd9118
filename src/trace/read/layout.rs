//! Finds a trace's format and columns from its first lines.

use indexmap::IndexMap;

use super::{Clock, Splitter, TextLines, json};
use crate::trace::Error;
use crate::trace::dump::{RecordFormat, console};

/// The header, or the first record, is looked for no further down.
const MOST_LINES_ABOVE: usize = 100;
/// The fields of JSON are those that these many lines have.
const SAMPLED_LINES: usize = 1000;
const SAMPLED_BYTES: usize = 4 << 20;
const DEEPEST_FIELD: usize = 3;
const MOST_COLUMNS: usize = 2000;

/// A record of a dump has these columns. `bytes` is the length of its key and payload.
pub(super) const DUMP_COLUMNS: [&str; 6] =
    ["time", "key", "partition", "offset", "payload", "bytes"];

/// What a scenario says about the form of its file.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    /// The name of the column of times.
    pub time: Option<String>,
    /// A format string of `kcat -f`.
    pub record_format: Option<String>,
}

pub struct Layout {
    pub(super) format: Format,
    /// The lines above the first row.
    pub(super) skipped: usize,
    /// The names of the cells of a row.
    pub(super) fields: Vec<String>,
    /// The cells, and the fields of those that hold JSON.
    pub columns: Vec<Column>,
    pub time: Column,
}

pub(super) enum Format {
    Csv { delimiter: u8 },
    JsonLines,
    KcatJson,
    KcatText(RecordFormat),
    Console { separator: String },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Column {
    /// A field within a cell is called `cell.field`.
    pub name: String,
    pub(super) field: usize,
    pub(super) path: Vec<String>,
    /// Whether the first rows have a short value in it, as a key would be.
    pub is_short: bool,
}

impl Layout {
    pub(in crate::trace) fn find(mut lines: TextLines, shape: &Shape) -> Result<Self, Error> {
        let (mut first, mut bytes) = (Vec::new(), 0);
        while first.len() < SAMPLED_LINES && bytes < SAMPLED_BYTES && lines.advance()? {
            first.push(lines.line().into_owned());
            bytes += first[first.len() - 1].len();
        }
        let times = shape.time.as_deref().map_or(vec!["time", "timestamp"], |name| vec![name]);
        let given = shape.record_format.as_deref().map(str::parse).transpose();
        let given: Option<RecordFormat> = given.map_err(Error::new)?;
        let start = |(index, line): (usize, &String)| match &given {
            Some(format) => {
                format.claims(line).then(|| dump(Format::KcatText(format.clone()), index))
            }
            None => Self::starting(line, index, &times),
        };
        let found = first.iter().take(MOST_LINES_ABOVE).enumerate().find_map(start);
        let mut layout = found.ok_or_else(|| unknown_format(&first, &times, given.is_some()))?;
        if matches!(layout.format, Format::JsonLines)
            && json::each_field(&first[layout.skipped], |_, _| ()).is_none()
        {
            return Err(Error::at(layout.skipped + 1, json::EXPECTED));
        }
        layout.find_columns(&first[layout.skipped..]);
        // The time of kcat's own records goes by either name.
        let is_kcat = matches!(layout.format, Format::KcatJson) && times == ["ts"];
        let times = if is_kcat { vec!["time"] } else { times };
        let time = times.iter().find_map(|name| layout.column(name));
        layout.time = time.cloned().ok_or_else(|| no_time(&times, layout.names()))?;
        Ok(layout)
    }

    /// The layout of a file whose header or first record is `line`.
    fn starting(line: &str, index: usize, times: &[&str]) -> Option<Self> {
        // A damaged first row must not pass for a title.
        if line.trim_start().starts_with('{') {
            return Some(match line.contains("\"tstype\"") {
                true => dump(Format::KcatJson, index),
                false => Self::new(Format::JsonLines, index, Vec::new()),
            });
        }
        let header = splits(line).find(|(_, cells)| {
            let is_time = |cell: &String| times.iter().any(|time| is_called(cell, time));
            cells.iter().any(is_time) && cells.iter().filter(|cell| !cell.is_empty()).count() > 1
        });
        (header.map(|(delimiter, cells)| Self::new(Format::Csv { delimiter }, index + 1, cells)))
            .or_else(|| Some(dump(Format::Console { separator: console::separator(line)? }, index)))
            .or_else(|| {
                let format = RecordFormat::guess(line).filter(|_| times[0] == "time")?;
                Some(dump(Format::KcatText(format), index))
            })
    }

    fn new(format: Format, skipped: usize, mut fields: Vec<String>) -> Self {
        fields.truncate(fields.iter().rposition(|name| !name.is_empty()).map_or(0, |at| at + 1));
        Self { format, skipped, fields, columns: Vec::new(), time: Column::default() }
    }

    fn find_columns(&mut self, lines: &[String]) {
        if matches!(self.format, Format::JsonLines) {
            for line in lines {
                json::each_field(line, |name, _| {
                    if self.fields.len() < MOST_COLUMNS && !self.fields.iter().any(|it| it == name)
                    {
                        self.fields.push(name.into());
                    }
                });
            }
        }
        let mut found: IndexMap<(usize, Vec<String>), Option<bool>> = IndexMap::new();
        // A header vouches for its columns, while a dump has only those that it prints.
        if !self.is_dump() {
            found.extend((0..self.fields.len()).map(|field| ((field, Vec::new()), None)));
        }
        let mut splitter = Splitter::new(self);
        (0..self.fields.len()).for_each(|field| _ = splitter.want_field(field));
        for line in lines {
            if splitter.take(line) == Ok(true) {
                for (field, cell) in splitter.cells.iter().enumerate() {
                    note_columns(field, Vec::new(), cell, &mut found);
                }
            }
        }
        let column = |((field, path), is_short): ((usize, Vec<String>), Option<bool>)| Column {
            name: [&self.fields[field..=field], &path].concat().join("."),
            field,
            path,
            is_short: is_short == Some(true),
        };
        self.columns = found.into_iter().map(column).filter(|it| !it.name.is_empty()).collect();
    }

    /// Whether `line` has the cells and the time of a row of CSV, if its quotes mean nothing.
    #[cold]
    pub(super) fn could_be_row(&self, line: &str) -> bool {
        let Format::Csv { delimiter } = self.format else { return false };
        let cells: Vec<&str> = line.split(char::from(delimiter)).collect();
        let is_time = |cell: &str| {
            cell.parse::<f64>().is_ok() || Clock::new(&self.time.name, None).read(cell).is_ok()
        };
        cells.len() >= self.fields.len() && is_time(cells[self.time.field].trim_matches([' ', '"']))
    }

    pub fn is_dump(&self) -> bool {
        !matches!(self.format, Format::Csv { .. } | Format::JsonLines)
    }

    /// The column of this name, or else of the same name in another letter case.
    pub fn column(&self, name: &str) -> Option<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        exact.or_else(|| self.columns.iter().find(|column| is_called(&column.name, name)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }
}

fn is_called(column: &str, name: &str) -> bool {
    column.to_lowercase() == name.trim().to_lowercase()
}

fn dump(format: Format, skipped: usize) -> Layout {
    Layout::new(format, skipped, DUMP_COLUMNS.map(String::from).into())
}

/// Notes that a column has `cell` in it, and then the fields within `cell`.
fn note_columns(
    field: usize,
    path: Vec<String>,
    cell: &str,
    found: &mut IndexMap<(usize, Vec<String>), Option<bool>>,
) {
    if cell.is_empty() || found.len() >= MOST_COLUMNS {
        return;
    }
    let is_short = found.entry((field, path.clone())).or_default();
    *is_short = Some(is_short.unwrap_or(true) && cell.len() <= 64 && !cell.starts_with(['{', '[']));
    if cell.starts_with('{') && path.len() < DEEPEST_FIELD {
        json::each_field(cell, |name, value| {
            note_columns(field, [&path[..], &[name.into()]].concat(), &json::text(value), found);
        });
    }
}

/// The cells of `line` under each delimiter, with the most cells first.
fn splits(line: &str) -> impl Iterator<Item = (u8, Vec<String>)> {
    let mut all = [b',', b'\t', b';', b'|'].map(|delimiter| {
        let mut reader = csv::ReaderBuilder::new();
        let mut reader =
            reader.has_headers(false).delimiter(delimiter).from_reader(line.as_bytes());
        let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
        (delimiter, Vec::from_iter(record.iter().map(|cell| super::bare(cell).to_owned())))
    });
    all.sort_by_key(|(_, cells)| std::cmp::Reverse(cells.len()));
    all.into_iter()
}

fn no_time<'a>(times: &[&str], columns: impl Iterator<Item = &'a str>) -> Error {
    let columns = Vec::from_iter(columns.take(12).map(|name| format!("{name:.40}"))).join(", ");
    Error::new(format!(
        "no column is called \"{}\"; set trace.time to the one with the times, from {columns}",
        times.join("\" or \"")
    ))
}

fn unknown_format(lines: &[String], times: &[&str], has_format: bool) -> Error {
    let is_name = |cell: &String| !cell.starts_with(|first: char| first.is_ascii_digit());
    let rows = lines.iter().take(MOST_LINES_ABOVE).filter_map(|line| splits(line).next());
    let header = rows.map(|it| it.1).find(|cells| cells.len() > 1 && cells.iter().all(is_name));
    Error::new(match header {
        _ if lines.iter().all(|line| line.trim().is_empty()) => "the file is empty",
        _ if lines.iter().any(|line| line.contains('\0')) => {
            "expected text; save the file as UTF-8, and pack it with gzip or not at all"
        }
        _ if has_format => "no line is a record as in trace.record_format",
        Some(header) => return no_time(times, header.iter().map(String::as_str)),
        None => {
            "expected CSV with a header, one JSON object a line, or the records of kcat or \
             kafka-console-consumer; for a kcat -f format of your own, set trace.record_format"
        }
    })
}
