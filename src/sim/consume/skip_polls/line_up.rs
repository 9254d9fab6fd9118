//! The records that a few partitions have for one worker, in the order that each broker has them.

use std::ops::Range;

use super::polls::Polls;
use super::{due_before, may_fill_queue};
use crate::sim::consume::handler::Handler;
use crate::sim::consume::link::Links;
use crate::sim::consume::{Cluster, Rules};
use crate::units::Nanos;

pub const RANK_BITS: u32 = 6;
pub const MOST_PARTITIONS: usize = 1 << RANK_BITS;

#[derive(Default)]
pub struct LineUp {
    /// Each partition's part of `times`, by its rank.
    pub parts: Vec<Range<usize>>,
    /// Each record's handler time.
    pub times: Vec<Nanos>,
    /// Each link's part of `arrivals`, which is in time order.
    pub by_link: Vec<Range<usize>>,
    /// Each holds its time in the high bits and its partition's rank below.
    pub arrivals: Vec<u64>,
    spare: Vec<u64>,
    of_link: Vec<Range<usize>>,
}

/// Gathers the records that can be fetched before `until`, unless some are packed or more than
/// `room` of a partition are there already.
pub fn line_up(
    partitions: &[usize],
    (until, room): (Nanos, u32),
    links: &mut Links,
    handler: &Handler,
    rules: &Rules,
    cluster: &mut Cluster,
) -> Option<()> {
    let LineUp { parts, times, by_link, arrivals, spare, of_link } = &mut cluster.buffers.few.line;
    parts.resize(partitions.len(), 0..0);
    times.clear();
    by_link.clear();
    arrivals.clear();
    let mut ranks: [usize; MOST_PARTITIONS] = std::array::from_fn(|rank| rank);
    let link_of = |&rank: &usize| cluster.partitions[partitions[rank]].fetch.link;
    ranks[..partitions.len()].sort_by_key(link_of);
    for ranks in ranks[..partitions.len()].chunk_by(|a, b| link_of(a) == link_of(b)) {
        let not_before = links.get(link_of(&ranks[0])).not_before;
        of_link.clear();
        for &rank in ranks {
            let (partition, delay) = (&cluster.partitions[partitions[rank]], rules.delay);
            let (fetch, first) = (&partition.fetch, times.len());
            let records = cluster.logs[partition.log].tail_from(fetch.offset)?.records;
            let (due, earliest) =
                (due_before(until, records, delay), fetch.readable_from.max(not_before));
            if due.get(room as usize).is_some_and(|record| record.appended + delay <= earliest) {
                return None;
            }
            times.resize(first + due.len(), 0);
            handler.fill(partition.chance, fetch.offset, due, cluster.catalog, &mut times[first..]);
            let ready = due.iter().map(|record| (record.appended + delay).max(earliest));
            arrivals.extend(ready.map(|time| time << RANK_BITS | rank as u64));
            parts[rank] = first..times.len();
            of_link.push(first..times.len());
        }
        merge(arrivals, of_link, spare);
        by_link.push(of_link[0].start..times.len());
    }
    (!may_fill_queue(times.len() as u64, rules, cluster.catalog)).then_some(())
}

impl LineUp {
    /// Puts the time of its fetch's answer in place of each arrival, and merges those of all links.
    /// librdkafka asks each broker again as soon as it has answered, whatever the worker does.
    pub fn merge_answers(&mut self, round_trip: Nanos) {
        for part in &self.by_link {
            let mut polls = Polls::new(0, round_trip);
            for arrival in &mut self.arrivals[part.clone()] {
                polls.add_polled::<false>(*arrival >> RANK_BITS, 0);
                *arrival = polls.asked_at() << RANK_BITS | (*arrival % (1 << RANK_BITS));
            }
        }
        merge(&mut self.arrivals, &self.by_link, &mut self.spare);
    }
}

/// Merges adjacent sorted parts pair by pair. A general sort takes three times as long over so few.
fn merge(values: &mut [u64], parts: &[Range<usize>], spare: &mut Vec<u64>) {
    spare.resize(spare.len().max(values.len()), 0);
    let (mut from, mut to) = (values, &mut spare[..]);
    let rounds = parts.len().next_power_of_two().ilog2();
    for width in (0..rounds).map(|round| 1 << round) {
        for pair in parts.chunks(2 * width) {
            let (start, end) = (pair[0].start, pair[pair.len() - 1].end);
            let middle = pair.get(width).map_or(end, |part| part.start);
            merge_two(&from[start..middle], &from[middle..end], &mut to[start..end]);
        }
        (from, to) = (to, from);
    }
    if rounds % 2 == 1 {
        let all = parts[0].start..parts[parts.len() - 1].end;
        to[all.clone()].copy_from_slice(&from[all]);
    }
}

/// The merge works from both ends at once, since each step must wait for the one before.
#[inline]
fn merge_two(left: &[u64], right: &[u64], out: &mut [u64]) {
    let low = |values: &[u64], at: usize| values.get(at).copied().unwrap_or(u64::MAX);
    let high = |values: &[u64], end: usize| values.get(end.wrapping_sub(1)).copied().unwrap_or(0);
    let (mut starts, mut ends, count) = ((0, 0), (left.len(), right.len()), out.len());
    for at in 0..count.div_ceil(2) {
        let (a, b) = (low(left, starts.0), low(right, starts.1));
        (out[at], starts) =
            (a.min(b), (starts.0 + usize::from(a < b), starts.1 + usize::from(a >= b)));
        let (a, b) = (high(left, ends.0), high(right, ends.1));
        out[count - 1 - at] = a.max(b);
        ends = (ends.0 - usize::from(a > b), ends.1.wrapping_sub(usize::from(a <= b)));
    }
}
