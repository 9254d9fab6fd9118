//! Consumers fetch, handle and commit, each running on its own through a block.

mod answer;
mod awaited;
mod batch;
mod commit;
mod consumer;
mod delivery;
mod duty;
mod ends;
mod failure;
mod fetch;
mod finished;
mod handler;
mod lane;
mod member;
mod pacer;
mod pool;
mod rules;
mod shortcut;

pub use consumer::Consumer;
pub use duty::Duties;
pub use failure::never_ends;
pub use lane::Lane;
pub use pacer::Pacers;
pub use rules::Rules;
pub use shortcut::Scratch;

use super::catalog::Catalog;
use super::store::{Entry, Log};
use crate::units::Nanos;

/// What consumers read and leave their marks on.
pub struct World<'a> {
    pub catalog: &'a Catalog,
    pub logs: &'a [Log],
    pub lanes: &'a mut [Lane],
    pub pacers: &'a mut Pacers,
    /// What pools finished. One worker's batches leave only their times, in the [`Lane`].
    pub handlings: &'a mut Vec<Handling>,
    pub scratch: &'a mut Scratch,
}

/// The end of one attempt at one record.
#[derive(Clone, Copy, Debug)]
pub struct Handling {
    pub at: Nanos,
    pub entry: Entry,
    pub offset: u64,
    pub lane: u32,
    pub consumer: u16,
    pub outcome: Outcome,
}

impl Handling {
    /// A successful one.
    #[inline]
    pub fn new(lane: usize, offset: u64, entry: Entry, consumer: u32, at: Nanos) -> Self {
        let (lane, consumer) = (lane as u32, consumer as u16);
        Self { at, entry, offset, lane, consumer, outcome: Outcome::Handled }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Handled,
    Retried,
    DeadLetter,
    /// Handled for the first time, and in the books but for its place in its sequence.
    Counted,
    /// Counted as processed, and on its way to a merger.
    Unmerged,
}

/// Consecutive offsets of one lane.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    lane: usize,
    start: u64,
    end: u64,
}
