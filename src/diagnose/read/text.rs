//! A file as lines of text, and the small pieces that lines are made of.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::diagnose::{Error, MAX_PARTITIONS};
use crate::units::format;

/// Prometheus answers on one line, so this bounds such a file too.
const MAX_LINE_BYTES: usize = 256 << 20;

pub struct Lines<'a> {
    pub file: &'a str,
    /// Of the line last taken, from 1.
    pub number: usize,
    input: BufReader<Box<dyn Read + 'a>>,
    ahead: VecDeque<String>,
    bytes: Vec<u8>,
    after_return: bool,
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a str, input: impl Read + 'a) -> Self {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = BufReader::with_capacity(1 << 16, Box::new(decoded) as Box<dyn Read>);
        let (ahead, bytes) = Default::default();
        Self { file, number: 0, input, ahead, bytes, after_return: false }
    }

    /// The line `distance` past the next one, without taking it.
    pub fn peek(&mut self, distance: usize) -> Result<Option<&str>, Error> {
        while self.ahead.len() <= distance && self.fill()? {
            self.ahead.push_back(String::from_utf8_lossy(&self.bytes).into_owned());
        }
        Ok(self.ahead.get(distance).map(String::as_str))
    }

    /// Takes the next line into `line`, or returns false at the end.
    pub fn take(&mut self, line: &mut String) -> Result<bool, Error> {
        if let Some(peeked) = self.ahead.pop_front() {
            *line = peeked;
        } else if self.fill()? {
            line.clear();
            match std::str::from_utf8(&self.bytes) {
                Ok(text) => line.push_str(text),
                Err(_) => line.push_str(&String::from_utf8_lossy(&self.bytes)),
            }
        } else {
            return Ok(false);
        }
        self.number += 1;
        Ok(true)
    }

    /// Passes over `count` lines that were peeked at.
    pub fn skip(&mut self, count: usize) {
        self.number += self.ahead.drain(..count).count();
    }

    /// The rest of the file. `number` stays at the line before it.
    pub fn rest(&mut self) -> Result<String, Error> {
        let (before, mut text, mut line) = (self.number, String::new(), String::new());
        while self.take(&mut line)? {
            text.push_str(&line);
            text.push('\n');
        }
        self.number = before;
        Ok(text)
    }

    /// A problem with the line last taken. Lines may hold secrets, so `message` never quotes one.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.error_after(0, message)
    }

    /// A problem `distance` lines past the one last taken.
    pub fn error_after(&self, distance: usize, message: impl Into<String>) -> Error {
        Error::at(self.file, self.number + distance, message)
    }

    /// Reads up to the next LF, CRLF or CR.
    fn fill(&mut self) -> Result<bool, Error> {
        self.bytes.clear();
        loop {
            let buffer = match self.input.fill_buf() {
                Ok([]) => return Ok(!self.bytes.is_empty()),
                Ok(buffer) => buffer,
                Err(error) => return Err(Error::new(format!("{}: {error}", self.file))),
            };
            if std::mem::take(&mut self.after_return) && buffer[0] == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            self.bytes.extend_from_slice(&buffer[..length]);
            self.after_return = buffer.get(length) == Some(&b'\r');
            self.input.consume(length + usize::from(end.is_some()));
            if self.bytes.len() > MAX_LINE_BYTES {
                let message =
                    "a line can be 256 MiB at most; export a shorter time or fewer topics";
                return Err(self.error_after(self.ahead.len() + 1, message));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// The trimmed cells of one delimited line.
pub fn cells(line: &str, delimiter: u8) -> Vec<String> {
    if !line.contains('"') {
        return line.split(char::from(delimiter)).map(|cell| cell.trim().to_owned()).collect();
    }
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(delimiter)
        .buffer_capacity(line.len() + 1)
        .from_reader(line.trim_start_matches(' ').as_bytes());
    let record = reader.records().next().and_then(Result::ok).unwrap_or_default();
    record.iter().map(|cell| cell.trim().to_owned()).collect()
}

/// Also a line with no delimiter, such as a prompt or the end of a code block.
pub fn is_empty_row(cells: &[String]) -> bool {
    cells.len() == 1 || cells.iter().all(String::is_empty)
}

/// The delimiter, if `line` is the header of a table with a column `name`.
pub fn header_delimiter(line: &str, name: &str) -> Option<u8> {
    let start = line[..line.floor_char_boundary(4096)].to_ascii_lowercase();
    [b',', b';', b'\t', b'|'].into_iter().find(|&delimiter| {
        let cells = cells(&start, delimiter);
        cells.len() > 1 && cells.iter().any(|cell| cell.replace(' ', "_") == name)
    })
}

/// A whole number, perhaps with its thousands marked as a spreadsheet does.
pub fn whole_number(text: &str) -> Option<u64> {
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let marks = [',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}'];
    let groups: Vec<&str> = text.split(marks).collect();
    let [first, rest @ ..] = &groups[..] else { return None };
    let grouped = (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.iter().all(|group| group.len() == 3);
    groups.concat().parse().ok().filter(|_| grouped)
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
