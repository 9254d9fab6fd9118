//! A short cut for the commonest consumer: one worker that keeps up with one partition.
//!
//! Its polls change no finish time, so whole busy periods reduce to
//! `finish = max(arrival, previous finish) + handler time`. The sprint ends at a moment when the
//! consumer is idle, where the poll loop can take over as if it had run all along.

use std::hint::select_unpredictable;

use super::handler::Handler;
use super::{Lane, World};
use crate::model::Fetch;
use crate::units::Nanos;

/// Few enough that the longest handler times cannot overflow their sum.
const STRIDE: usize = 128;

pub struct Sprinted {
    pub ended: Nanos,
    pub busy: Nanos,
}

/// Handles the lane's records from `free_at` up to the last idle moment before `until`.
pub fn sprint(
    index: usize,
    free_at: Nanos,
    until: Nanos,
    (handler, fetch): (&Handler, &Fetch),
    world: &mut World,
) -> Option<Sprinted> {
    let lane: &mut Lane = &mut world.lanes[index];
    let (first, delay) = (lane.fetched, fetch.delivery_delay);
    let records = world.logs[lane.partition].tail_from(first)?.records;
    let due = &records[..records.partition_point(|record| record.appended + delay < until)];
    // With fewer records than this, librdkafka's queue cannot fill and hold fetching back.
    let (count, largest) = (due.len() as u64, world.catalog.largest_record);
    if fetch.prefetch.is_some_and(|limit| count >= limit.records || count * largest >= limit.bytes)
    {
        return None;
    }

    let free_at = free_at.max(lane.readable_from);
    let earlier = lane.finished.times.len();
    let (mut finish, mut busy) = (free_at, 0);
    for (part, offset) in due.chunks(STRIDE).zip((first..).step_by(STRIDE)) {
        let from = lane.finished.times.len();
        lane.finished.times.resize(from + part.len(), 0);
        let times = &mut lane.finished.times[from..];
        handler.fill(lane.chance, offset, part, world.catalog, times);
        for (time, record) in times.iter_mut().zip(part) {
            busy += *time;
            let arrival = record.appended + delay;
            finish = select_unpredictable(finish > arrival, finish, arrival) + *time;
            *time = finish;
        }
        if finish >= until {
            break;
        }
    }

    let mut times = &lane.finished.times[earlier..];
    while let Some((&finish, before)) = times.split_last() {
        let next = records.get(times.len()).map_or(until, |record| record.appended + delay);
        if finish < next.min(until) {
            break;
        }
        let start = before.last().map_or(free_at, |&it| it).max(due[before.len()].appended + delay);
        (times, busy) = (before, busy - (finish - start));
    }
    let (count, ended) = (times.len(), times.last().copied());
    lane.finished.times.truncate(earlier + count);
    let (ended, end) = (ended?, first + count as u64);
    (lane.fetched, lane.position) = (end, end);
    lane.note_finished(first..end, ended);
    Some(Sprinted { ended, busy })
}
