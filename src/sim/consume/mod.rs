//! Consumers fetch, handle and commit, each running on its own through a block.

mod answer;
mod attempt_end;
mod back_offs;
mod batch;
mod broker;
mod client;
mod commit;
mod consumer;
mod due;
mod failure;
mod fetch;
mod finished;
mod freeze;
mod group_partition;
mod handler;
mod inbox;
mod link;
mod member;
mod pool;
mod pool_with_room;
mod rate_limits;
mod rejoin;
mod rules;
mod skip_polls;
mod spread;
mod unbuffered;
mod wind_down;

pub use consumer::Consumer;
pub use failure::never_ends;
pub use group_partition::GroupPartition;
pub use inbox::{Delivered, Inbox};
pub use rate_limits::RateLimits;
pub use rejoin::{RejoinSteps, Rejoined};
pub use rules::Rules;
pub use skip_polls::Buffers;

use super::catalog::Catalog;
use super::handling::Handling;
use super::store::Log;

/// What consumers read and leave their marks on.
pub struct Cluster<'a> {
    pub catalog: &'a Catalog,
    pub logs: &'a [Log],
    pub partitions: &'a mut [GroupPartition],
    pub limits: &'a mut RateLimits,
    /// What pools finished. One worker's batches leave only their times, in the [`GroupPartition`].
    pub handlings: &'a mut Vec<Handling>,
    pub buffers: &'a mut Buffers,
}

/// One record, as one group reads it.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecordId {
    pub partition: usize,
    pub offset: u64,
}

/// Consecutive offsets of one partition.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    partition: usize,
    start: u64,
    end: u64,
}
