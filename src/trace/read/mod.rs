//! A file's lines to the cells of its rows.

mod json;
mod layout;
mod lines;
mod splitter;
mod time;

pub use self::layout::{Column, Layout, Shape};
pub use self::lines::TextLines;
use self::splitter::Splitter;
pub use self::time::{Clock, TimeUnit};
use super::Error;
use crate::units::format::counted;

const UNCLOSED: &str = "a quote in this row is never closed";
const STRAY_QUOTE: &str = "a quote in this row is never closed, or takes in the row below it; \
                           remove it, or put its cell in quotes and double those within";

pub struct Reader<'a> {
    lines: TextLines<'a>,
    layout: &'a Layout,
    splitter: Splitter<'a>,
    /// The fields within cells: each one's own cell, the cell that holds it, and its column.
    inner: Vec<(usize, usize, Column)>,
    first_stray: Option<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(lines: TextLines<'a>, layout: &'a Layout) -> Self {
        let splitter = Splitter::new(layout);
        Self { lines, layout, splitter, inner: Vec::new(), first_stray: None }
    }

    /// The index that this column will have among each row's cells.
    pub fn want(&mut self, column: &Column) -> usize {
        let outer = self.splitter.want_field(column.field);
        if column.path.is_empty() {
            return outer;
        }
        let own = self.splitter.cells.len();
        self.splitter.cells.push(String::new());
        self.inner.push((own, outer, column.clone()));
        own
    }

    /// The next row's first line, and its cells.
    #[inline]
    pub fn next(&mut self) -> Result<Option<(usize, &[String])>, Error> {
        let mut start = 0;
        while self.lines.advance()? {
            if self.lines.number <= self.layout.skipped {
                continue;
            }
            if !self.splitter.is_within_quotes() {
                start = self.lines.number;
            } else if self.layout.could_be_row(&self.lines.line()) {
                return Err(Error::at(start, STRAY_QUOTE));
            }
            if self.splitter.take(&self.lines.line()).map_err(|it| Error::at(start, it))? {
                self.find_inner_fields().map_err(|it| Error::at(start, it))?;
                return Ok(Some((start, &self.splitter.cells)));
            }
            if self.splitter.strays > 0 {
                self.first_stray.get_or_insert(start);
            }
        }
        if self.splitter.is_within_quotes() { Err(Error::at(start, UNCLOSED)) } else { Ok(None) }
    }

    #[inline]
    fn find_inner_fields(&mut self) -> Result<(), String> {
        let cells = &mut self.splitter.cells;
        for (own, outer, column) in &self.inner {
            cells[*own] = cells[*outer].clone();
            json::descend(&mut cells[*own], &column.path)
                .ok_or_else(|| format!("expected a JSON object that holds {}", column.name))?;
        }
        Ok(())
    }

    /// The file's digest, and a remark on any lines that were no rows.
    pub fn finish(self) -> (String, Option<String>) {
        let remark = self.first_stray.map(|line| {
            let lines = counted(self.splitter.strays, "line");
            format!("left out {lines}, starting at line {line}, as damaged or part of a value")
        });
        (self.lines.digest(), remark)
    }
}

/// A cell without the spaces around it. A quote after a space is not one to the CSV parser.
#[inline]
fn bare(cell: &str) -> &str {
    match cell.as_bytes() {
        [] | [b'#'..=b'~'] | [b'#'..=b'~', .., b'!'..=b'~'] => cell,
        [b' ', ..] => {
            let cell = cell.trim();
            cell.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(cell)
        }
        _ => cell.trim(),
    }
}
