//! Files to [`Evidence`]. `sections` finds where each part of a file starts, and hands it to the
//! reader of its format in `offsets`, `metrics`, `records` or `config`.

mod clock;
mod config;
mod json;
mod left_out;
mod lines;
mod metrics;
mod offsets;
mod prefix;
mod rebalance_log;
mod records;
mod sections;
mod text;

use std::io::Read;

use lines::Lines;
pub use records::RecordFormat;

use super::evidence::Evidence;
use super::{Error, Options};

impl Evidence {
    /// Reads one file, of whichever formats it holds. `file` names it in messages. What is of no
    /// known format is left out and named; only damage to a known format is an error.
    pub fn read(&mut self, file: &str, input: impl Read, options: &Options) -> Result<(), Error> {
        sections::read(Lines::new(file, input)?, options, false, self)
    }

    /// Reads the output of `kafka-get-offsets --time earliest`, which looks just like the latest.
    pub fn read_earliest(&mut self, file: &str, input: impl Read) -> Result<(), Error> {
        sections::read(Lines::new(file, input)?, &Options::default(), true, self)
    }
}
