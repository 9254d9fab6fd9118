//! Fast paths for one worker that keeps up, which work out its finish times without making its polls.
//!
//! This file decides up to what time polls may be skipped.

mod few_partitions;
mod line_up;
mod polls;
mod several_brokers;
mod single_partition;

use self::few_partitions::FewPartitions;
use self::line_up::MOST_PARTITIONS;
use super::commit::Ticks;
use super::consumer::Consumer;
use super::failure::fails;
use super::{Cluster, RecordId, Rules};
use crate::model::{Failures, Polling};
use crate::sim::catalog::Catalog;
use crate::sim::fast_path::FastPath;
use crate::sim::store::Record;
use crate::units::Nanos;

/// A poll of so many records is quicker to make than to skip, if it costs time.
const LARGE_POLL: u64 = 24;

/// What one worker has learnt from its earlier attempts to skip polls.
#[derive(Default)]
pub struct Skipping {
    /// Another attempt before this time would gain nothing.
    tried_until: Nanos,
    /// How many ticks of the commit timer the next attempt tries to pass.
    ticks: u64,
}

/// The time in which one worker may skip polls. It stops at the last moment when it is idle before
/// `until` and before any tick that finds it busy. There the poll loop can take over.
struct Window {
    /// When the worker is free.
    clock: Nanos,
    until: Nanos,
    ticks: Ticks,
}

/// What one worker did while it skipped polls. Its links have sent their next fetches.
struct Skipped {
    ended: Nanos,
    /// This time matters only if the window can end while the worker still waits for a commit.
    last_poll: Nanos,
    /// Polls are counted only if they cost time.
    polls: usize,
    busy: Nanos,
    largest_poll: u32,
    partitions_read: usize,
}

/// Buffers that all consumers share, so that they stay in the cache.
#[derive(Default)]
pub struct Buffers {
    /// The size of each record's fetch, up to and with that record.
    sizes: Vec<u32>,
    /// For each record, when the fetch after its own was sent.
    asked: Vec<Nanos>,
    /// The size of each of Java's skipped polls, if polls cost time.
    polls: Vec<u32>,
    few: FewPartitions,
}

/// The leading `records` that a consumer can fetch before `until`.
#[inline]
fn due_before(until: Nanos, records: &[Record], delay: Nanos) -> &[Record] {
    match records.last() {
        Some(last) if last.appended + delay < until => records,
        _ => &records[..records.partition_point(|record| record.appended + delay < until)],
    }
}

/// Whether so many records could fill librdkafka's queue, which would hold fetching back.
fn may_fill_queue(count: u64, rules: &Rules, catalog: &Catalog) -> bool {
    let bytes = count * catalog.largest_record;
    rules.client.queue().is_some_and(|limit| count >= limit.records || bytes >= limit.bytes)
}

impl Consumer {
    /// Says whether one worker with nothing in hand has moved on. `stop` is its next commit or the
    /// end of the block.
    #[inline]
    pub(super) fn try_skipping_polls(
        &mut self,
        stop: Nanos,
        block_end: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> bool {
        rules.polling <= Polling::NeededByPool
            && self.skipping.tried_until <= self.clock
            && (self.handler.poll_cost(rules) == 0 || self.peak_in_flight < LARGE_POLL)
            && self.fetcher.is_empty()
            && self.fetcher.ready_at() < stop
            && self.committer.can_catch_up(rules)
            && self.skip_polls(block_end, rules, cluster)
    }

    #[inline(never)]
    fn skip_polls(&mut self, block_end: Nanos, rules: &Rules, cluster: &mut Cluster) -> bool {
        let busy_links = || self.fetcher.links.iter().filter(|link| link.awaited.count() > 0);
        let count = busy_links().map(|link| link.awaited.count()).sum();
        let is_alone = count == 1 && FastPath::SinglePartition.is_on();
        let path = if is_alone { FastPath::SinglePartition } else { FastPath::FewPartitions };
        // Without a round trip, Java's answers from one broker cannot be told apart.
        let can_merge = rules.client.queue().is_some() || rules.round_trip > 0;
        let can_skip = path.is_on()
            && (busy_links().count() == 1 || can_merge && FastPath::SeveralBrokers.is_on());
        let mut buffer = [0; MOST_PARTITIONS];
        let Some(read) = buffer.get_mut(..count).filter(|_| can_skip) else {
            self.skipping.tried_until = block_end;
            return false;
        };
        let awaited = busy_links().flat_map(|link| link.awaited.iter());
        read.iter_mut().zip(awaited).for_each(|(read, (_, index, _))| *read = index);
        if !(is_alone || few_partitions::rank(read, rules, cluster)) {
            self.skipping.tried_until = block_end;
            return false;
        }
        let mut window = self.window(read, block_end, rules, cluster);
        let (links, handler) = (&mut self.fetcher.links, &self.handler);
        let skipped = match is_alone {
            _ if window.until <= self.clock => None,
            true => single_partition::run(read[0], &mut window, links, handler, rules, cluster),
            false => few_partitions::run(read, &mut window, links, handler, rules, cluster),
        };
        self.skipping.tried_until = window.until;
        if let Some(tick) = window.ticks.found_busy {
            self.skipping = Skipping { tried_until: tick, ticks: self.skipping.ticks / 2 };
        } else if window.until < block_end {
            self.skipping.ticks = (2 * self.skipping.ticks + 1).min(1 << 16);
        }

        let Some(Skipped { ended, last_poll, polls, busy, largest_poll, partitions_read }) =
            skipped
        else {
            return false;
        };
        path.note_taken();
        (self.clock, self.busy) = (ended, self.busy + u128::from(busy));
        self.peak_in_flight = self.peak_in_flight.max(largest_poll.into());
        for &partition in &read[..partitions_read] {
            self.fetcher.skipped_ahead(partition, rules, cluster);
            self.committer.watch(partition, &mut cluster.partitions[partition]);
        }
        self.committer.catch_up(ended, rules, cluster.partitions);
        if let cost @ 1.. = self.handler.poll_cost(rules) {
            let sizes = cluster.buffers.polls.iter().filter(|_| rules.poll_records > 1);
            let spared = sizes.map(|&size| rules.spared_by_full_polls(cost, size.into()));
            self.spared_by_full_polls += spared.map(i128::from).sum::<i128>();
            self.last_poll = last_poll;
            self.await_commits(polls, rules);
        }
        true
    }

    fn window(
        &self,
        partitions: &[usize],
        block_end: Nanos,
        rules: &Rules,
        cluster: &Cluster,
    ) -> Window {
        let ticks = self.committer.ticks(rules);
        // After a reset a partition's position jumps, and a commit cannot be worked out afterwards.
        let mut fetches = partitions.iter().map(|&partition| &cluster.partitions[partition].fetch);
        let passed =
            if fetches.any(|it| it.position != it.offset) { 0 } else { self.skipping.ticks };
        let mut until = block_end.min(ticks.after(passed)).min(self.pool.next_retry());
        let has_holes = |&index: &usize| {
            let partition = &cluster.partitions[index];
            cluster.logs[partition.log].has_holes_from(partition.fetch.position)
        };
        if partitions.iter().any(has_holes) {
            until = self.clock;
        } else if let Some(failures) = &rules.config.failures {
            let delay = rules.delay;
            for &partition in partitions {
                until = next_failure(partition, until, failures, delay, cluster).unwrap_or(until);
            }
        }
        Window { clock: self.clock, until, ticks }
    }
}

/// When the partition's first unfetched record that will fail arrives, if that is before `until`.
fn next_failure(
    index: usize,
    until: Nanos,
    failures: &Failures,
    delay: Nanos,
    cluster: &Cluster,
) -> Option<Nanos> {
    let partition = &cluster.partitions[index];
    let slice = cluster.logs[partition.log].tail_from(partition.fetch.offset)?;
    let arrivals = slice.records.iter().map(|record| record.appended + delay).enumerate();
    let failing = |&(at, _): &(usize, Nanos)| {
        let id = RecordId { partition: index, offset: partition.fetch.offset + at as u64 };
        fails(failures, id, partition.chance, cluster.catalog, || slice.entry(at))
    };
    arrivals.take_while(|&(_, arrival)| arrival < until).find(failing).map(|(_, arrival)| arrival)
}
