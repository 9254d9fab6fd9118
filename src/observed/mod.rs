//! What a run leaves behind: sampled counts, latency histograms, timelines and traces.
//!
//! Plain data. `sim` fills it in; `metrics` turns it into figures.

mod histogram;
pub mod schedule;
mod series;
mod trace;

use std::collections::BTreeMap;

pub use histogram::Histogram;
pub use series::Series;
pub use trace::*;

use crate::model::{GroupId, Query, TopicPartition};
use crate::units::Nanos;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations {
    /// Rising sample times from zero to the end: those of the [`schedule`].
    /// A sample holds the appends before its time and the
    /// completions up to and at it, and precedes the events of that time. Every [`Series`] is
    /// indexed like this.
    pub times: Vec<Nanos>,
    /// Every partition that exists by the end, by topic and then number.
    pub partitions: Vec<TopicPartition>,
    /// Each group with each partition that it reads, by group and then as `partitions`.
    pub group_partitions: Vec<GroupPartitionHistory>,
    /// Cumulative bytes appended, as `partitions`.
    pub bytes: Vec<Series>,
    /// All records.
    pub all: View,
    /// The records of each tenant that a check names.
    pub by_tenant: Vec<(String, View)>,
    pub groups: Vec<GroupHistory>,
    /// Each producer's named tenants, then its rest.
    pub tenants: Vec<TenantTotals>,
    /// Each query on latency, with a histogram of its records for each group partition.
    pub queried_latencies: Vec<(Query, Vec<Histogram>)>,
    /// The exact peak of each sum that the summary or a check asks about.
    pub summed_peaks: BTreeMap<SumOfLags, Peak>,
    /// Cumulative.
    pub split_orders: Series,
    /// For each migration to another topic: the event's name, and the time from which the old
    /// topic had no open order and no record left to process, if that came.
    pub retirements: Vec<(String, Option<Nanos>)>,
    /// In time order.
    pub leaderless: Vec<Leaderless>,
    /// In time order.
    pub too_few_replicas: Vec<TooFewReplicas>,
    /// The longest that a record took from its producer to its log.
    pub longest_send: Nanos,
    /// The longest that a producer has held one of the records that it holds at the end.
    pub unsent_age: Nanos,
    /// The first ordering violation, duplicate and loss, where there was one.
    pub traces: Vec<Trace>,
}

/// A time in which a broker's restart left partitions with no leader that was up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Leaderless {
    pub from: Nanos,
    /// It may be after the end of the run.
    pub to: Nanos,
    pub partitions: u32,
}

/// A time in which partitions had a leader, but fewer replicas in sync than `min.insync.replicas`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TooFewReplicas {
    pub from: Nanos,
    /// It may be after the end of the run.
    pub to: Nanos,
    /// Indices into [`Observations::partitions`].
    pub partitions: Vec<usize>,
}

/// One group's reading of one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupPartitionHistory {
    pub group: GroupId,
    /// Index into [`Observations::partitions`].
    pub partition: usize,
    /// Log end minus committed offset.
    pub committed_lag: Series,
    /// 1 while the first waiting record is one that always fails and is never given up on.
    pub stuck: Series,
    /// 1 while a broker that hands out single records keeps some back because of earlier ones.
    pub held_back: Series,
    /// Who owned it when, in time order. Between two tenures nobody did. Only a consumer group
    /// has any.
    pub tenures: Vec<Tenure>,
    /// (from, to) of each time that records waited with no active owner.
    pub stalls: Vec<(Nanos, Nanos)>,
    /// The age of its oldest record in the group's merger as the run ends.
    pub merge_age: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenure {
    pub consumer: u32,
    pub from: Nanos,
    /// The end of the run for the last owner.
    pub to: Nanos,
}

/// The counts of all records, or of one tenant's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// Cumulative records written, as [`Observations::partitions`]. That takes in those that were
    /// lost with their leader, and leaves out second copies and any starting backlog.
    pub produced: Vec<Series>,
    /// As [`Observations::group_partitions`].
    pub group_partitions: Vec<GroupPartitionCounts>,
    /// Cumulative, but for `deferred`, which is the number held back at the time.
    pub offered: Series,
    /// The records that groups have emitted, without copies. Filled for [`Observations::all`] only.
    pub emitted: Series,
    pub dropped: Series,
    pub deferred: Series,
    pub coalesced: Series,
    pub diverted: Series,
    pub send_failures: Series,
    /// The records on their way from a producer to a log at the time.
    pub unsent: Series,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupPartitionCounts {
    pub lag: Series,
    /// The records in `lag` that a dead consumer's transaction hides. They are not `produced` yet.
    pub hidden: Series,
    /// Nanoseconds since the oldest record still to be processed was created; 0 without one.
    pub lag_age: Series,
    /// The exact highest lag since the sample before, and the time that it was first reached.
    pub peak_lag: Series,
    pub peak_at: Series,
    /// The exact highest `lag_age` since the sample before.
    pub peak_lag_age: Series,
    /// In time order.
    pub backlogs: Vec<Behind>,
    // The rest are cumulative.
    pub processed: Series,
    pub duplicates: Series,
    pub lost: Series,
    /// Those of the lost records that retention deleted.
    pub expired: Series,
    /// Those that were lost with their leader. The group passed over the rest.
    pub unreplicated: Series,
    /// The second copies of records that count in `lag`, `lost` or `dead_letters` at the time.
    pub unhandled_copies: Series,
    /// The second copies that have been handled, which count in `duplicates` too.
    pub handled_copies: Series,
    /// Superseded records that were removed unread. They are not lost.
    pub compacted: Series,
    pub retries: Series,
    pub dead_letters: Series,
    /// Dated by when the record was overtaken.
    pub order_violations: Series,
    pub duplicate_effects: Series,
    pub stale_effects: Series,
    /// Records that a versioned sink turned away although it had never applied them.
    pub refused_effects: Series,
    /// Over the whole run. Filled for [`Observations::all`] only.
    pub latency: Histogram,
    /// The same from the append, in a chain or where a check asks for it.
    pub stage_latency: Option<Histogram>,
}

/// A time in which a group partition's lag was above its group's usual queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Behind {
    pub start: Nanos,
    /// `Nanos::MAX` if the run ended first.
    pub end: Nanos,
    pub peak: Peak,
}

impl GroupPartitionCounts {
    /// The records that have reached the partition by a sample, counted by what became of them.
    pub fn accounted_for(&self, sample: usize) -> u64 {
        let fates = [&self.processed, &self.lag, &self.lost, &self.compacted, &self.dead_letters];
        fates.iter().map(|series| series.at(sample)).sum::<u64>() - self.hidden.at(sample)
    }

    /// Whether a sample at `time` would find a backlog.
    pub fn is_behind(&self, time: Nanos) -> bool {
        let begun = self.backlogs.partition_point(|backlog| backlog.start < time.max(1));
        self.backlogs[..begun].last().is_some_and(|backlog| backlog.end > time)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupHistory {
    /// Every consumer number that ever ran.
    pub consumers: Vec<ConsumerHistory>,
    /// Running consumers, and those among them that own no partition.
    pub members: Series,
    pub idle_members: Series,
    /// Cumulative records that the broker took from a consumer that had held them for too long.
    pub expired_locks: Series,
    /// How many pods there were from each time on, the first of which is zero.
    pub pods: Vec<(Nanos, u32)>,
    pub rebalances: Vec<Rebalance>,
    /// Crashes, starts and the like, in time order.
    pub incidents: Vec<Incident>,
    /// Latency by creation time: (from, histogram), each up to the next one's `from`.
    pub latency: Vec<(Nanos, Histogram)>,
    /// Records waiting in the merger, and their most since the sample before.
    pub merge_buffer: Series,
    pub peak_merge_buffer: Series,
    /// The longest that readers have waited for a transaction of this group.
    pub longest_commit_wait: Nanos,
    /// Whether a dead consumer's transaction holds its readers up at the end.
    pub has_dead_transaction: bool,
    /// Cumulative gaps that the merger gave up on.
    pub merge_gaps: Series,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConsumerHistory {
    /// Cumulative.
    pub processed: Series,
    pub duplicates: Series,
    /// Cumulative microseconds, summed over its workers: spent handling, and on offer while it ran.
    pub busy_us: Series,
    pub available_us: Series,
    /// What `busy_us` would be if every poll had been full, and had paid only its share of a poll's cost.
    /// It also has the back-offs that hold a worker.
    pub load_us: Series,
    /// Records polled and not finished, and their most since the sample before.
    pub in_flight: Series,
    pub peak_in_flight: Series,
    /// Nanoseconds since the oldest of them was polled.
    pub in_flight_age: Series,
    /// (from, to) of each time that it was frozen or in a rebalance callback, in time order.
    pub halts: Vec<(Nanos, Nanos)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rebalance {
    pub started: Nanos,
    /// `None` if the run ended first.
    pub completed: Option<Nanos>,
    /// What set it off.
    pub cause: IncidentKind,
    /// Members when it completed.
    pub members: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Incident {
    pub at: Nanos,
    pub consumer: Option<u32>,
    pub kind: IncidentKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IncidentKind {
    /// A consumer started, or came back after it was put out.
    Joined,
    Closed,
    Crashed,
    Paused,
    SessionExpired,
    PollOverrun,
    /// A static member's successor died of `UNRELEASED_INSTANCE_ID`.
    Refused,
    /// A cooperative member gave up partitions, which takes a second round.
    Revoked,
    PartitionsAdded,
    /// The coordinator deleted the empty group's committed offsets.
    OffsetsExpired,
    /// The autoscaler asked for this many consumers.
    Scaled(u32),
    /// A crash or pause found nobody to hit.
    Missed,
}

/// Whole-run totals of a named tenant, or of a producer's other tenants together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TenantTotals {
    pub producer: usize,
    /// `None` for the rest.
    pub name: Option<String>,
    pub offered: u64,
    pub dropped: u64,
    pub deferred: u64,
    pub coalesced: u64,
    pub diverted: u64,
    /// By group: records processed, and the sum of their latencies in nanoseconds.
    pub processed: Vec<(u64, u128)>,
}

/// The lag of several group partitions together, over a window.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SumOfLags {
    /// `None` for all records.
    pub tenant: Option<String>,
    pub from: Nanos,
    pub to: Nanos,
    /// Indices into [`Observations::group_partitions`], rising.
    pub group_partitions: Vec<usize>,
}

/// The highest that a lag was, and when it first got there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Peak {
    pub lag: u64,
    pub at: Nanos,
}
