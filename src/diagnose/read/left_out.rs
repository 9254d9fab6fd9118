//! The lines of a file that no reader took, so that no part of it is passed over in silence.

use super::lines::Line;
use super::text::{figures, is_filler, is_log_line};
use crate::diagnose::evidence::LeftOut;
use crate::diagnose::findings::list;

/// Fewer lines of plain words are a title or a tool's warning.
const SECTION_LINES: usize = 3;
const MOST_NAMED: usize = 4;

#[derive(Default)]
pub struct Unread {
    /// The first and last line of each of the earliest stretches.
    named: Vec<(usize, usize)>,
    more: usize,
    open: Option<Stretch>,
}

struct Stretch {
    from: usize,
    to: usize,
    lines: usize,
    has_data: bool,
}

impl Unread {
    pub fn add(&mut self, number: usize, line: &str) {
        let new = Stretch { from: number, to: number, lines: 0, has_data: false };
        let stretch = self.open.get_or_insert(new);
        let is_data = || line.contains(['=', '{']) || figures(line) >= 2;
        stretch.has_data = stretch.has_data || (!is_log_line(line) && is_data());
        stretch.lines += 1;
        stretch.to = number;
    }

    pub fn add_block(&mut self, block: &[Line]) {
        let filled = block.iter().filter(|line| !is_filler(&line.text));
        filled.for_each(|line| self.add(line.number, &line.text));
    }

    /// Ends the stretch, since a reader took a line.
    pub fn close(&mut self) {
        match self.open.take().filter(|it| it.has_data || it.lines >= SECTION_LINES) {
            Some(it) if self.named.len() < MOST_NAMED => self.named.push((it.from, it.to)),
            Some(_) => self.more += 1,
            None => {}
        }
    }

    pub fn finish(mut self, file: &str) -> Option<LeftOut> {
        self.close();
        let &(line, _) = self.named.first()?;
        let noun = if self.named == [(line, line)] { "line" } else { "lines" };
        let stretches = self.named.iter().map(|&(from, to)| match from == to {
            true => from.to_string(),
            false => format!("{from} to {to}"),
        });
        let more = (self.more > 0).then(|| format!("{} more places", self.more));
        let reason = format!("found nothing to read in {noun} {}", list(stretches.chain(more)));
        Some(LeftOut { file: file.to_owned(), line, reason })
    }
}
