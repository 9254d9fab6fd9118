//! One worker that keeps up with a few partitions.
//!
//! A Java poll hands over its records in the order of their partitions in a hash map. That order
//! does not change when the poll ends, so one pass finds the polls and a second shares out their
//! time. librdkafka hands over each fetch in the order in which it asks for the partitions, and polls
//! its records one by one.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::polls::Polls;
use super::{Buffers, Skipped, Window, due_before, may_fill_queue};
use crate::kafka::sort_as_java_map;
use crate::sim::consume::fetch::FetchState;
use crate::sim::consume::handler::Handler;
use crate::sim::consume::link::Links;
use crate::sim::consume::{Cluster, GroupPartition, Rules};
use crate::units::Nanos;

const RANK_BITS: u32 = 6;
/// With more partitions Java's hash map grows, and its order depends on how many a poll holds.
const MOST_FOR_JAVA: usize = 12;

#[derive(Default)]
pub struct FewPartitions {
    /// Each partition's part of `times` and `polls`, by its rank.
    parts: Vec<Range<usize>>,
    /// Each record's handler time, and the number of its poll, from 1.
    times: Vec<Nanos>,
    polls: Vec<u32>,
    /// The arrivals in time order. Each holds its time in the high bits and its partition's rank below.
    arrivals: Vec<u64>,
    spare: Vec<u64>,
    /// How far each poll has come.
    clocks: Vec<Nanos>,
}

impl FewPartitions {
    pub const MOST: usize = 1 << RANK_BITS;

    /// Handles the records of `partitions` within the window. It puts the partitions that it read
    /// first, in the order that their fetches have left them in.
    pub(super) fn run(
        partitions: &mut [usize],
        window: &mut Window,
        links: &mut Links,
        handler: &Handler,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> Option<Skipped> {
        let (is_java, fetch) = (rules.client.queue().is_none(), rules.fetch());
        let mut room = Polls::room_in_fetch(fetch, cluster.catalog);
        if is_java {
            rank_as_java_map(partitions, cluster)?;
            room = room.min(fetch.max_poll_records);
        } else {
            let place = |fetch: &FetchState| (fetch.link, fetch.turn);
            partitions.sort_by_key(|&index| place(&cluster.partitions[index].fetch));
        }
        line_up(partitions, window, room, links, handler, rules, cluster)?;
        let Buffers { few, polls: sizes, .. } = &mut *cluster.buffers;
        let link_of = |rank: usize| cluster.partitions[partitions[rank]].fetch.link;
        let has_one_link = link_of(0) == link_of(partitions.len() - 1);
        let polls = if has_one_link {
            merge(&mut few.arrivals, &few.parts, &mut few.spare);
            Polls::new(links.get(link_of(0)).not_before, rules.round_trip)
        } else {
            few.merge_answers(link_of, rules.round_trip);
            Polls::new(0, 0)
        };
        // Where each record is a poll, its time takes in what the poll costs.
        let (batch_time, wait_after) = (handler.batch_time, rules.wait_after);
        let wait = if is_java { 0 } else { wait_after };
        let Found { last_poll, largest, ended, asked_at } = if is_java {
            few.find_polls::<true>(polls, window, room, (batch_time, wait_after), sizes)?
        } else {
            few.times.iter_mut().for_each(|time| *time += batch_time + wait);
            few.find_polls::<false>(polls, window, room, (0, 0), sizes)?
        };
        sizes.truncate(last_poll as usize);

        let Self { parts, times, polls, clocks, arrivals, .. } = few;
        let (mut busy, mut count, mut last_start) = (0, 0, 0);
        for (rank, part) in parts.iter_mut().enumerate() {
            part.end = part.start + polls[part.clone()].partition_point(|&poll| poll <= last_poll);
            let partition = &mut cluster.partitions[partitions[rank]];
            let records = times[part.clone()].iter().zip(&polls[part.clone()]);
            partition.finished.times.extend(records.map(|(&time, &poll)| {
                busy += time - wait;
                clocks[poll as usize] += time;
                clocks[poll as usize] - wait
            }));
            if let Some(&poll) = polls[part.clone()].last() {
                let offsets = partition.fetch.offset..partition.fetch.offset + part.len() as u64;
                (partition.fetch.offset, partition.fetch.position) = (offsets.end, offsets.end);
                partition.note_finished(offsets, clocks[poll as usize] - wait);
                last_start = last_start.max(clocks[poll as usize] - times[part.end - 1]);
                count += part.len();
            }
        }
        for (part, &index) in parts.iter().zip(&*partitions).filter(|it| it.0.end > it.0.start) {
            let commit = &mut cluster.partitions[index].commit;
            commit.poll_ended =
                if is_java { clocks[polls[part.end - 1] as usize] } else { commit.last_finish };
        }

        let link_of = |rank: usize| cluster.partitions[partitions[rank]].fetch.link;
        if has_one_link {
            links.get(link_of(0)).ask(asked_at, rules);
        } else {
            let mut answered = [None; Self::MOST];
            for &answer in &arrivals[..count] {
                answered[answer as usize % Self::MOST] = Some(answer >> RANK_BITS);
            }
            for (rank, time) in answered.into_iter().enumerate() {
                if let Some(time) = time {
                    let link = links.get(link_of(rank));
                    link.ask(time.max(link.asked_at), rules);
                }
            }
        }
        let (last_poll, polls) =
            if is_java { (asked_at, last_poll as usize) } else { (last_start, count) };
        Some(Skipped {
            ended: ended - wait,
            last_poll,
            polls,
            busy: busy + if is_java { batch_time * polls as u64 } else { 0 },
            largest_poll: largest.min(fetch.max_poll_records),
            partitions_read: few.put_read_first(partitions, is_java, cluster.partitions),
        })
    }

    /// Puts the time of its fetch's answer in place of each arrival, and merges those. librdkafka
    /// asks each broker again as soon as it has answered, whatever the worker does.
    fn merge_answers(&mut self, link_of: impl Fn(usize) -> usize, round_trip: Nanos) {
        let Self { parts, arrivals, spare, .. } = self;
        let ranks = Vec::from_iter(0..parts.len());
        let of_link = |ranks: &[usize]| {
            let parts = &parts[ranks[0]..][..ranks.len()];
            let all = parts[0].start..parts[parts.len() - 1].end;
            merge(arrivals, parts, spare);
            let mut polls = Polls::new(0, round_trip);
            for arrival in &mut arrivals[all.clone()] {
                polls.add_polled::<false>(*arrival >> RANK_BITS, 0);
                *arrival = polls.asked_at() << RANK_BITS | (*arrival % (1 << RANK_BITS));
            }
            all
        };
        let by_link = ranks.chunk_by(|&a, &b| link_of(a) == link_of(b));
        let by_link: Vec<_> = by_link.map(of_link).collect();
        merge(arrivals, &by_link, spare);
    }

    /// Each of Java's fetches moved its partitions to the back, and kept their order among themselves.
    fn put_read_first(
        &self,
        partitions: &mut [usize],
        is_java: bool,
        all: &[GroupPartition],
    ) -> usize {
        let Self { parts, polls, .. } = self;
        let mut read: [usize; Self::MOST] = std::array::from_fn(|rank| rank);
        let fetches =
            |rank: usize| polls[parts[rank].clone()].chunk_by(u32::eq).rev().map(|it| it[0]);
        let place = |rank: usize| all[partitions[rank]].fetch.turn;
        read[..partitions.len()].sort_by(|&a, &b| {
            let unread = parts[a].is_empty().cmp(&parts[b].is_empty());
            let fetched = || if is_java { fetches(a).cmp(fetches(b)) } else { Ordering::Equal };
            unread.then_with(fetched).then_with(|| place(a).cmp(&place(b)))
        });
        read[..partitions.len()].iter_mut().for_each(|rank| *rank = partitions[*rank]);
        partitions.copy_from_slice(&read[..partitions.len()]);
        parts.iter().filter(|part| part.end > part.start).count()
    }

    /// Finds the last poll in the window that leaves the worker idle. No fetch may have more than
    /// `room` records. If it is Java's, each poll's size is left in `sizes`.
    fn find_polls<const JAVA: bool>(
        &mut self,
        mut polls: Polls,
        window: &mut Window,
        room: u32,
        (batch_time, wait_after): (Nanos, Nanos),
        sizes: &mut Vec<u32>,
    ) -> Option<Found> {
        let Window { clock, until, ref mut ticks, .. } = *window;
        let mut next = [0; 1 << RANK_BITS];
        next.iter_mut().zip(&self.parts).for_each(|(next, part)| *next = part.start);
        self.polls.clear();
        self.polls.resize(self.times.len(), u32::MAX);
        self.clocks.resize(self.times.len() + 1, 0);
        let (mut found, mut began) = (Found { ended: clock, ..Found::default() }, 0);
        let (mut idle, mut polls_at) = (found, clock);
        sizes.resize(self.times.len(), 0);
        for &arrival in &self.arrivals {
            let (time, at) = (arrival >> RANK_BITS, &mut next[arrival as usize % (1 << RANK_BITS)]);
            let (begins, start) = polls.add::<JAVA>(time, found.ended, polls_at);
            let works_from = start + select_unpredictable(begins && JAVA, batch_time, 0);
            let is_idle = found.ended < start;
            idle = Found {
                last_poll: select_unpredictable(is_idle, found.last_poll, idle.last_poll),
                largest: select_unpredictable(is_idle, found.largest, idle.largest),
                ended: select_unpredictable(is_idle, found.ended, idle.ended),
                asked_at: select_unpredictable(is_idle, found.asked_at, idle.asked_at),
            };
            found = Found {
                last_poll: found.last_poll + u32::from(begins),
                largest: found.largest.max(polls.size),
                ended: works_from + self.times[*at],
                asked_at: polls.asked_at(),
            };
            began = select_unpredictable(begins, works_from, began);
            polls_at = found.ended + if JAVA { wait_after } else { 0 };
            if JAVA {
                sizes[found.last_poll as usize - 1] = polls.size;
            }
            (self.polls[*at], self.clocks[found.last_poll as usize]) = (found.last_poll, began);
            *at += 1;
            if found.largest > room || found.ended >= until || ticks.falls_in(start, found.ended) {
                return (idle.last_poll > 0).then_some(idle);
            }
        }
        (found.last_poll > 0).then_some(found)
    }
}

/// How things stand at the end of a poll.
#[derive(Clone, Copy, Default)]
struct Found {
    last_poll: u32,
    /// The size of the largest fetch up to there.
    largest: u32,
    ended: Nanos,
    asked_at: Nanos,
}

/// Puts the partitions in hash-map order, unless two share a bucket: those keep the order of their
/// fetch, which is left to the poll loop.
fn rank_as_java_map(partitions: &mut [usize], cluster: &Cluster) -> Option<()> {
    let mut reversed = [0; MOST_FOR_JAVA];
    let reversed = reversed.get_mut(..partitions.len())?;
    reversed.copy_from_slice(partitions);
    reversed.reverse();
    for partitions in [&mut *partitions, &mut *reversed] {
        sort_as_java_map(partitions, |&partition| {
            cluster.catalog.map_hashes[cluster.partitions[partition].log]
        });
    }
    (partitions == reversed).then_some(())
}

/// Gathers the records that can be fetched within the window, unless some are packed or would have
/// to wait for room.
fn line_up(
    partitions: &[usize],
    window: &Window,
    room: u32,
    links: &mut Links,
    handler: &Handler,
    rules: &Rules,
    cluster: &mut Cluster,
) -> Option<()> {
    let FewPartitions { parts, times, arrivals, .. } = &mut cluster.buffers.few;
    parts.clear();
    times.clear();
    arrivals.clear();
    for (&index, rank) in partitions.iter().zip(0..) {
        let (partition, delay) = (&cluster.partitions[index], rules.delay);
        let records = cluster.logs[partition.log].tail_from(partition.fetch.offset)?.records;
        let (due, first) = (due_before(window.until, records, delay), times.len());
        let earliest =
            partition.fetch.readable_from.max(links.get(partition.fetch.link).not_before);
        if due.get(room as usize).is_some_and(|record| record.appended + delay <= earliest) {
            return None;
        }
        times.resize(first + due.len(), 0);
        handler.fill(
            partition.chance,
            partition.fetch.offset,
            due,
            cluster.catalog,
            &mut times[first..],
        );
        let ready = due.iter().map(|record| (record.appended + delay).max(earliest));
        arrivals.extend(ready.map(|time| time << RANK_BITS | rank));
        parts.push(first..times.len());
    }
    (!may_fill_queue(times.len() as u64, rules, cluster.catalog)).then_some(())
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
