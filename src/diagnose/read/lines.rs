//! A file as numbered lines of text, which a reader can look ahead in.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::prefix::{Prefix, Prefixes};
use crate::diagnose::Error;

/// Prometheus answers on one line, so this bounds such a file too.
const MAX_LINE_BYTES: usize = 256 << 20;
/// How far ahead a reader looks for what a file is. Java tools log a good deal before they answer.
pub const LOOKAHEAD: usize = 500;

pub struct Lines<'a> {
    pub file: &'a str,
    /// Of the line last taken, from 1.
    pub number: usize,
    /// Of the line last taken.
    pub prefix: Prefix,
    input: BufReader<Box<dyn Read + 'a>>,
    prefixes: Prefixes,
    ahead: VecDeque<Line>,
    lines_read: usize,
    bytes: Vec<u8>,
    after_return: bool,
}

pub struct Line {
    pub number: usize,
    pub text: String,
    prefix: Prefix,
}

impl Line {
    pub fn without_text(self) -> Self {
        Self { text: String::new(), ..self }
    }
}

impl<'a> Lines<'a> {
    pub fn new(file: &'a str, input: impl Read + 'a) -> Result<Self, Error> {
        let decoded =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = BufReader::with_capacity(1 << 16, Box::new(decoded) as Box<dyn Read>);
        let (number, prefix, prefixes, ahead, lines_read, bytes, after_return) = Default::default();
        let mut lines =
            Self { file, number, prefix, input, prefixes, ahead, lines_read, bytes, after_return };
        let mut first = Vec::new();
        while first.len() < LOOKAHEAD && lines.fill()? {
            first.push(String::from_utf8_lossy(&lines.bytes).into_owned());
        }
        lines.prefixes = Prefixes::for_file(first.iter().map(String::as_str));
        (1..).zip(first).for_each(|(number, text)| lines.queue(number, text));
        Ok(lines)
    }

    /// The line `distance` past the next one, without taking it.
    pub fn peek(&mut self, distance: usize) -> Result<Option<&str>, Error> {
        while self.ahead.len() <= distance && self.fill()? {
            self.queue(self.lines_read, String::from_utf8_lossy(&self.bytes).into_owned());
        }
        Ok(self.ahead.get(distance).map(|line| &line.text[..]))
    }

    /// The first of the next few lines that `counts`, or else an empty one.
    pub fn peek_for(&mut self, counts: impl Fn(&str) -> bool) -> Result<&str, Error> {
        self.peek(3)?;
        let mut next = self.ahead.iter().take(4).map(|line| &line.text[..]);
        Ok(next.find(|line| counts(line)).unwrap_or_default())
    }

    /// Takes the next line into `line`, or returns false at the end.
    pub fn take(&mut self, line: &mut String) -> Result<bool, Error> {
        if let Some(peeked) = self.ahead.pop_front() {
            (self.number, self.prefix, *line) = (peeked.number, peeked.prefix, peeked.text);
        } else if self.fill()? {
            line.clear();
            match std::str::from_utf8(&self.bytes) {
                Ok(text) => line.push_str(text),
                Err(_) => line.push_str(&String::from_utf8_lossy(&self.bytes)),
            }
            (self.number, self.prefix) = (self.lines_read, self.prefixes.strip(line));
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Makes the line last taken the next one again.
    pub fn give_back(&mut self, text: String) {
        self.ahead.push_front(Line { number: self.number, text, prefix: self.prefix.clone() });
    }

    /// Makes a block that was taken the next lines again.
    pub fn give_back_block(&mut self, block: Vec<Line>) {
        block.into_iter().rev().for_each(|line| self.ahead.push_front(line));
    }

    /// Takes lines for as long as each `belongs`. Lines that other containers wrote in between
    /// stay to be taken later.
    pub fn block(&mut self, mut belongs: impl FnMut(&str) -> bool) -> Result<Vec<Line>, Error> {
        let (mut block, mut others, mut others_in_a_row) = (Vec::new(), Vec::new(), 0);
        while others_in_a_row < LOOKAHEAD && self.peek(0)?.is_some() {
            let Some(line) = self.ahead.pop_front() else { break };
            if line.prefix.source != self.prefix.source {
                others_in_a_row += 1;
                others.push(line);
            } else if belongs(&line.text) {
                others_in_a_row = 0;
                block.push(line);
            } else {
                others.push(line);
                break;
            }
        }
        self.give_back_block(others);
        Ok(block)
    }

    /// A problem with the line last taken. Lines may hold secrets, so `message` never quotes one.
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.file, self.number, message)
    }

    fn queue(&mut self, number: usize, mut text: String) {
        let prefix = self.prefixes.strip(&mut text);
        self.ahead.push_back(Line { number, text, prefix });
    }

    /// Reads up to the next LF, CRLF or CR.
    fn fill(&mut self) -> Result<bool, Error> {
        self.bytes.clear();
        self.lines_read += 1;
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
                return Err(Error::at(self.file, self.lines_read, message));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

/// The number in the file of a block's `nth` line, counted from 1 as parsers do.
pub fn line_number(block: &[Line], nth: usize) -> usize {
    block.get(nth.saturating_sub(1)).or(block.last()).map_or(1, |line| line.number)
}
