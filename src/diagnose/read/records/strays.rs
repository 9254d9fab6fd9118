//! The lines of a dump that are no whole record, so that none is left out in silence.

use crate::diagnose::evidence::{Dump, Record};
use crate::diagnose::read::text::is_filler;
use crate::units::format::counted;

#[derive(Default)]
pub struct Strays {
    /// The first one's line number, and how many there are.
    certain: Option<(usize, u64)>,
    /// Since the last record. A single one is a summary, unless another record follows.
    doubtful: Option<(usize, u64)>,
    after_record: bool,
}

impl Strays {
    /// A line that is no record at all.
    pub fn other(&mut self, number: usize, line: &str) {
        if self.after_record && !is_filler(line) {
            self.doubtful.get_or_insert((number, 0)).1 += 1;
        }
    }

    /// A record that is cut short.
    pub fn cut(&mut self, number: usize) {
        self.record();
        self.certain.get_or_insert((number, 0)).1 += 1;
    }

    /// A whole record.
    pub fn record(&mut self) {
        self.after_record = true;
        if let Some((number, count)) = self.doubtful.take() {
            self.certain.get_or_insert((number, 0)).1 += count;
        }
    }

    /// The note on what was left out.
    pub fn finish(mut self, file: &str) -> Option<String> {
        if self.doubtful.is_some_and(|(_, count)| count > 1) {
            self.record();
        }
        self.certain.map(|(number, count)| {
            format!(
                "{file}: left out {}, starting at line {number}, as damaged or part of a value.",
                counted(count, "line")
            )
        })
    }
}

/// Whether `line` stops in the middle of its offset, which would stretch the span of offsets and
/// so inflate the input. A lost digit leaves a tenth.
pub fn ends_within_offset(line: &str, record: &Record, dump: &Dump) -> bool {
    let (Some(partition), Some(offset)) = (record.partition, record.offset) else { return false };
    let seen = dump.spans.get(&partition).and_then(|span| span.offsets);
    seen.is_some_and(|(lowest, highest)| offset < lowest && offset <= highest / 5)
        && line.ends_with(&offset.to_string())
}
