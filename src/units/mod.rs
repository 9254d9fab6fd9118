//! Quantities as people write and read them.

pub mod parse;

pub mod format;

/// A simulated time since the start of the run, or a span, in nanoseconds.
pub type Nanos = u64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

/// `time` in seconds.
pub fn seconds(time: Nanos) -> f64 {
    time as f64 / 1e9
}
