//! A pool that has room for every record of one partition as it arrives.
//!
//! Each poll would return just the new record, so fetching can be left out.

use super::due_before;
use crate::sim::consume::handler::Handler;
use crate::sim::consume::pool::Pool;
use crate::sim::consume::{Rules, World};
use crate::units::Nanos;

const STRIDE: usize = 128;

#[derive(Default)]
pub struct Cruised {
    /// When it took its last record, if it took any.
    pub last_poll: Option<Nanos>,
    pub busy: u128,
    pub peak_in_flight: u64,
}

/// Takes the lane's records that arrive before `until`, for as long as there is room and no retry is due. None of them
/// may have arrived before `clock`, which moves with the pool.
pub fn cruise(
    (index, consumer): (usize, u32),
    (clock, until): (&mut Nanos, Nanos),
    pool: &mut Pool,
    (rules, handler): (&Rules, &Handler),
    world: &mut World,
) -> Cruised {
    let (mut done, mut times) = (Cruised::default(), [0; STRIDE]);
    let (lane, delay) = (&world.lanes[index], rules.config.fetch.delivery_delay);
    let (chance, mut offset) = (lane.chance, lane.fetched);
    let Some(slice) = world.logs[lane.partition].tail_from(offset) else { return done };
    let due = due_before(until, slice.records, delay);
    'records: for (part, first) in due.chunks(STRIDE).zip((0..).step_by(STRIDE)) {
        handler.fill(chance, offset, part, world.catalog, &mut times[..part.len()]);
        for (at, (record, &time)) in part.iter().zip(&times).enumerate() {
            let arrival = record.appended + delay;
            while pool.next_timer() <= arrival.min(pool.next_retry()) {
                *clock = pool.next_timer();
                pool.fire(consumer, rules, world);
                if pool.can_start_at(rules) <= *clock && pool.next_timer() > *clock {
                    done.busy += pool.start(*clock, rules, handler, world);
                }
            }
            let is_full = pool.in_flight() >= rules.config.pool.max_in_flight.into();
            if is_full || pool.next_retry() <= arrival {
                break 'records;
            }
            *clock = arrival;
            let entry = slice.entry(first + at);
            done.busy += pool.accept_one((index, offset, entry), time, arrival, rules, world);
            done.last_poll = Some(arrival);
            done.peak_in_flight = done.peak_in_flight.max(pool.in_flight());
            offset += 1;
        }
    }
    let lane = &mut world.lanes[index];
    if offset > lane.fetched {
        (lane.fetched, lane.position) = (offset, offset);
    }
    done
}
