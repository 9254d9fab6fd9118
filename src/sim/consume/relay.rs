//! The sprint for a Java consumer that keeps up with a few partitions.
//!
//! While every fetch fits in one poll, a poll is simply the records that had arrived when the poll
//! before it began, in the order of their partitions in a hash map. Like the sprint, it ends at a
//! moment when the consumer is idle.

use std::hint::select_unpredictable;

use super::World;
use super::handler::Handler;
use super::sprint::Sprinted;
use crate::kafka::sort_as_java_map;
use crate::model::Fetch;
use crate::units::Nanos;

/// With more, the hash map grows and its order depends on how many partitions a poll holds.
const MAX_LANES: usize = 12;
const RANK_BITS: u32 = 4;

/// One lane's part in a relay.
struct Leg {
    lane: usize,
    /// Handler times, which become finish times.
    times: Vec<Nanos>,
    /// For each record handled so far, the number of its fetch.
    fetches: Vec<u32>,
}

/// Handles the records of `lanes` from `clock` up to the last idle moment before `until`. Also
/// returns the lanes that it read, in the order that their fetches have left them in.
pub fn relay(
    lanes: &[usize],
    (clock, asked_at): (Nanos, Nanos),
    until: Nanos,
    (handler, fetch): (&Handler, &Fetch),
    world: &mut World,
) -> Option<(Sprinted, Vec<usize>)> {
    let (mut legs, mut arrivals) = line_up(lanes, until, (handler, fetch), world)?;
    let bytes = fetch.partition_bytes.min(fetch.total_bytes);
    let one_poll = (bytes / world.catalog.largest_record).min(fetch.max_poll_records.into());
    let time_of = |arrival: u64| arrival >> RANK_BITS;
    let rank_of = |arrival: u64| (arrival % (1 << RANK_BITS)) as usize;

    let (mut now, mut asked_at, mut busy) = (clock, asked_at, 0);
    let (mut first, mut fetches, mut idle) = (0, 0, (0, clock, 0));
    while first + 1 < arrivals.len() && now < until {
        let answered = asked_at.max(time_of(arrivals[first]));
        let count = arrivals[first..].iter().take_while(|&&it| time_of(it) <= answered).count();
        if count as u64 > one_poll || first + count == arrivals.len() {
            break;
        }
        let poll = &mut arrivals[first..first + count];
        poll.sort_unstable_by_key(|&arrival| rank_of(arrival));
        now = now.max(answered);
        (asked_at, first, fetches) = (now, first + count, fetches + 1);
        for &arrival in &*poll {
            let leg = &mut legs[rank_of(arrival)];
            let time = &mut leg.times[leg.fetches.len()];
            (now, busy) = (now + *time, busy + *time);
            *time = now;
            leg.fetches.push(fetches);
        }
        idle = select_unpredictable(now < time_of(arrivals[first]), (fetches, now, busy), idle);
    }

    let (fetches, ended, busy) = idle;
    for leg in &mut legs {
        leg.fetches.truncate(leg.fetches.partition_point(|&fetch| fetch <= fetches));
        let (lane, times) = (&mut world.lanes[leg.lane], &leg.times[..leg.fetches.len()]);
        if let Some(&last) = times.last() {
            let offsets = lane.fetched..lane.fetched + times.len() as u64;
            lane.finished.times.extend_from_slice(times);
            (lane.fetched, lane.position) = (offsets.end, offsets.end);
            lane.note_finished(offsets, last);
        }
    }
    // Each fetch moved its lanes to the back, and kept their order among themselves.
    legs.retain(|leg| !leg.fetches.is_empty());
    legs.sort_by(|a, b| {
        let [ours, theirs] = [a, b].map(|it| it.fetches.chunk_by(u32::eq).rev().map(|run| run[0]));
        ours.cmp(theirs).then(world.lanes[a.lane].turn.cmp(&world.lanes[b.lane].turn))
    });
    (fetches > 0).then(|| (Sprinted { ended, busy }, legs.iter().map(|leg| leg.lane).collect()))
}

/// The lanes in hash-map order, and their records' arrivals in time order, each above its lane's
/// rank. The last stands for `until`.
fn line_up(
    lanes: &[usize],
    until: Nanos,
    (handler, fetch): (&Handler, &Fetch),
    world: &World,
) -> Option<(Vec<Leg>, Vec<u64>)> {
    if lanes.len() > MAX_LANES {
        return None;
    }
    // Partitions in one bucket keep the order of their fetch, which is left to the poll loop.
    let (mut ranked, mut reversed) = (lanes.to_vec(), lanes.to_vec());
    reversed.reverse();
    for lanes in [&mut ranked, &mut reversed] {
        sort_as_java_map(lanes, |&lane| world.catalog.map_hashes[world.lanes[lane].partition]);
    }
    if ranked != reversed {
        return None;
    }
    let (mut legs, mut arrivals) = (Vec::with_capacity(lanes.len()), Vec::new());
    for (index, rank) in ranked.into_iter().zip(0..) {
        let (lane, delay) = (&world.lanes[index], fetch.delivery_delay);
        let records = world.logs[lane.partition].tail_from(lane.fetched)?.records;
        let due = &records[..records.partition_point(|it| it.appended + delay < until)];
        let mut times = vec![0; due.len()];
        handler.fill(lane.chance, lane.fetched, due, world.catalog, &mut times);
        let ready = due.iter().map(|record| (record.appended + delay).max(lane.readable_from));
        arrivals.extend(ready.map(|time| time << RANK_BITS | rank));
        legs.push(Leg { lane: index, times, fetches: Vec::with_capacity(due.len()) });
    }
    arrivals.sort();
    arrivals.push(until << RANK_BITS);
    Some((legs, arrivals))
}
