//! One worker that keeps up with a few partitions.
//!
//! A Java poll hands over its records in the order of their partitions in a hash map. That order
//! does not change when the poll ends, so one pass finds the polls and a second shares out their
//! time. librdkafka hands over one record at a time, as they arrived.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::polls::Polls;
use super::{Horizon, Stretch, due_before, may_fill_queue};
use crate::kafka::sort_as_java_map;
use crate::model::Fetch;
use crate::sim::consume::handler::Handler;
use crate::sim::consume::{Lane, World};
use crate::units::Nanos;

const RANK_BITS: u32 = 4;

#[derive(Default)]
pub struct Relay {
    /// Each lane's part of `times` and `polls`, by its rank.
    legs: Vec<Range<usize>>,
    /// Each record's handler time, and the number of its poll, from 1.
    times: Vec<Nanos>,
    polls: Vec<u32>,
    /// In time order, each above its lane's rank.
    arrivals: Vec<u64>,
    spare: Vec<u64>,
    /// How far each poll has come.
    clocks: Vec<Nanos>,
}

impl Relay {
    /// With more, the hash map grows and its order depends on how many partitions a poll holds.
    pub const MAX_LANES: usize = 12;

    /// Handles the records of `lanes` from `clock` up to the horizon. Also counts the lanes that
    /// it read, which it puts first, in the order that their fetches have left them in.
    pub(super) fn run(
        lanes: &mut [usize],
        (clock, asked_at): (Nanos, Nanos),
        horizon: &mut Horizon,
        (handler, fetch): (&Handler, &Fetch),
        world: &mut World,
    ) -> Option<(Stretch, usize)> {
        let is_java = fetch.prefetch.is_none();
        if is_java {
            rank_as_java_map(lanes, world)?;
        } else {
            lanes.sort_by_key(|&lane| world.lanes[lane].turn);
        }
        line_up(lanes, asked_at..horizon.until, (handler, fetch), world)?;
        let (relay, room) = (&mut world.scratch.relay, Polls::room_in_fetch(fetch, world.catalog));
        let (last_poll, largest, ended) = match is_java {
            true => relay.find_polls::<true>(
                (clock, asked_at),
                horizon,
                room.min(fetch.max_poll_records),
            ),
            false => relay.find_polls::<false>((clock, asked_at), horizon, room),
        }?;
        let largest_poll = largest.min(fetch.max_poll_records);

        let Self { legs, times, polls, clocks, .. } = relay;
        let mut busy = 0;
        for (leg, &index) in legs.iter_mut().zip(&*lanes) {
            leg.end = leg.start + polls[leg.clone()].partition_point(|&poll| poll <= last_poll);
            let lane = &mut world.lanes[index];
            let records = times[leg.clone()].iter().zip(&polls[leg.clone()]);
            lane.finished.times.extend(records.map(|(&time, &poll)| {
                busy += time;
                clocks[poll as usize] += time;
                clocks[poll as usize]
            }));
            if let Some(&poll) = polls[leg.clone()].last() {
                let offsets = lane.fetched..lane.fetched + leg.len() as u64;
                (lane.fetched, lane.position) = (offsets.end, offsets.end);
                lane.note_finished(offsets, clocks[poll as usize]);
            }
        }

        for (leg, &index) in legs.iter().zip(&*lanes).filter(|it| it.0.end > it.0.start) {
            world.lanes[index].poll_ended = clocks[polls[leg.end - 1] as usize];
        }
        let count = relay.put_read_first(lanes, world.lanes);
        Some((Stretch { ended, busy, largest_poll }, count))
    }

    /// Each fetch moved its lanes to the back, and kept their order among themselves.
    fn put_read_first(&self, lanes: &mut [usize], all: &[Lane]) -> usize {
        let Self { legs, polls, .. } = self;
        let mut read: [usize; Self::MAX_LANES] = std::array::from_fn(|rank| rank);
        let fetches =
            |rank: usize| polls[legs[rank].clone()].chunk_by(u32::eq).rev().map(|it| it[0]);
        let place = |rank: usize| all[lanes[rank]].turn;
        read[..lanes.len()].sort_by(|&a, &b| {
            let unread = legs[a].is_empty().cmp(&legs[b].is_empty());
            unread.then_with(|| fetches(a).cmp(fetches(b))).then_with(|| place(a).cmp(&place(b)))
        });
        let read = read.map(|rank| lanes.get(rank).copied().unwrap_or_default());
        lanes.copy_from_slice(&read[..lanes.len()]);
        legs.iter().filter(|leg| leg.end > leg.start).count()
    }

    /// Returns the last poll before the horizon that leaves the worker idle, the size of the
    /// largest fetch up to there, and when it ends. No fetch may have more than `room` records.
    fn find_polls<const JAVA: bool>(
        &mut self,
        (clock, asked_at): (Nanos, Nanos),
        Horizon { until, ticks }: &mut Horizon,
        room: u32,
    ) -> Option<(u32, u32, Nanos)> {
        let mut next = [0; 1 << RANK_BITS];
        next.iter_mut().zip(&self.legs).for_each(|(next, leg)| *next = leg.start);
        self.polls.clear();
        self.polls.resize(self.times.len(), u32::MAX);
        self.clocks.resize(self.times.len() + 1, 0);
        let (mut polls, mut now) = (Polls::after(asked_at), clock.max(asked_at));
        let (mut number, mut largest, mut idle) = (0, 0, (0, 0, now));
        for &arrival in &self.arrivals {
            let (time, at) = (arrival >> RANK_BITS, &mut next[arrival as usize % (1 << RANK_BITS)]);
            idle = select_unpredictable(now < time, (number, largest, now), idle);
            let start = now.max(time);
            // librdkafka asks again as soon as it has an answer.
            let begins = polls.add(time, if JAVA { start } else { time });
            number += u32::from(begins || !JAVA);
            (largest, now) = (largest.max(polls.size), start + self.times[*at]);
            (self.polls[*at], self.clocks[number as usize]) =
                (number, if JAVA { polls.began } else { start });
            *at += 1;
            if largest > room || now >= *until || ticks.falls_in(start, now) {
                return (idle.0 > 0).then_some(idle);
            }
        }
        (number > 0).then_some((number, largest, now))
    }
}

/// Puts the lanes in hash-map order, unless two share a bucket: those keep the order of their
/// fetch, which is left to the poll loop.
fn rank_as_java_map(lanes: &mut [usize], world: &World) -> Option<()> {
    let mut reversed = [0; Relay::MAX_LANES];
    let reversed = &mut reversed[..lanes.len()];
    reversed.copy_from_slice(lanes);
    reversed.reverse();
    for lanes in [&mut *lanes, &mut *reversed] {
        sort_as_java_map(lanes, |&lane| world.catalog.map_hashes[world.lanes[lane].partition]);
    }
    (lanes == reversed).then_some(())
}

/// Gathers the records that can be fetched within `span`, unless some are packed or would have to
/// wait for room.
fn line_up(
    lanes: &[usize],
    span: Range<Nanos>,
    (handler, fetch): (&Handler, &Fetch),
    world: &mut World,
) -> Option<()> {
    let Relay { legs, times, arrivals, spare, .. } = &mut world.scratch.relay;
    legs.clear();
    times.clear();
    arrivals.clear();
    for (&index, rank) in lanes.iter().zip(0..) {
        let (lane, delay) = (&world.lanes[index], fetch.delivery_delay);
        let records = world.logs[lane.partition].tail_from(lane.fetched)?.records;
        let (due, first) = (due_before(span.end, records, delay), times.len());
        times.resize(first + due.len(), 0);
        handler.fill(lane.chance, lane.fetched, due, world.catalog, &mut times[first..]);
        let earliest = lane.readable_from.max(span.start);
        let ready = due.iter().map(|record| (record.appended + delay).max(earliest));
        arrivals.extend(ready.map(|time| time << RANK_BITS | rank));
        legs.push(first..times.len());
    }
    if may_fill_queue(times.len() as u64, fetch, world.catalog) {
        return None;
    }
    merge(arrivals, legs, spare);
    Some(())
}

/// Merges sorted legs pair by pair. A general sort takes three times as long over so few.
fn merge(values: &mut Vec<u64>, legs: &[Range<usize>], spare: &mut Vec<u64>) {
    spare.resize(values.len(), 0);
    let mut width = 1;
    while width < legs.len() {
        for pair in legs.chunks(2 * width) {
            let (start, end) = (pair[0].start, pair[pair.len() - 1].end);
            let middle = pair.get(width).map_or(end, |leg| leg.start);
            merge_two(&values[start..middle], &values[middle..end], &mut spare[start..end]);
        }
        std::mem::swap(values, spare);
        width *= 2;
    }
}

/// From both ends at once, since each step must wait for the one before.
#[inline]
fn merge_two(left: &[u64], right: &[u64], out: &mut [u64]) {
    let low = |values: &[u64], at: usize| values.get(at).copied().unwrap_or(u64::MAX);
    let high = |values: &[u64], end: usize| values.get(end.wrapping_sub(1)).copied();
    let (mut starts, mut ends, count) = ((0, 0), (left.len(), right.len()), out.len());
    for at in 0..count.div_ceil(2) {
        let (a, b) = (low(left, starts.0), low(right, starts.1));
        (out[at], starts) =
            (a.min(b), (starts.0 + usize::from(a < b), starts.1 + usize::from(a >= b)));
        let (a, b) = (high(left, ends.0), high(right, ends.1));
        out[count - 1 - at] = a.max(b).unwrap_or_default();
        ends = (ends.0 - usize::from(a > b), ends.1 - usize::from(a <= b));
    }
}
