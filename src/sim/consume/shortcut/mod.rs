//! Short cuts for a consumer that keeps up: they skip the polls that change no finish time.
//!
//! This file decides when one worker's apply. Tiny blocks seldom take any, so the block-size test
//! holds them to the poll loop.

mod cruise;
mod polls;
mod relay;
mod sprint;

use self::relay::Relay;
use self::sprint::sprint;
use super::commit::Ticks;
use super::consumer::Consumer;
use super::failure::fails;
use super::{Rules, World};
use crate::model::{Failures, Fetch};
use crate::sim::catalog::Catalog;
use crate::sim::store::Record;
use crate::units::Nanos;

/// How far one worker's short cuts have looked.
#[derive(Default)]
pub struct Lookout {
    /// They have covered all that they can before this time.
    covered: Nanos,
    /// How many ticks of the commit timer the next one tries to pass.
    ticks: u64,
}

/// One worker's short cut ends at the last moment when it is idle before `until`, and before any
/// tick that finds it busy. There the poll loop can take over as if it had run all along.
struct Horizon {
    until: Nanos,
    ticks: Ticks,
}

/// What one worker's short cut came to.
struct Stretch {
    ended: Nanos,
    busy: Nanos,
    largest_poll: u32,
}

/// Room to work in, which all consumers share so that it stays in cache.
#[derive(Default)]
pub struct Scratch {
    /// The size of each record's poll, up to and with that record.
    sizes: Vec<u32>,
    relay: Relay,
}

/// Those of `records` that a consumer can have before `until`.
#[inline]
fn due_before(until: Nanos, records: &[Record], delay: Nanos) -> &[Record] {
    match records.last() {
        Some(last) if last.appended + delay < until => records,
        _ => &records[..records.partition_point(|record| record.appended + delay < until)],
    }
}

/// Whether so many records could fill librdkafka's queue, which would hold fetching back.
fn may_fill_queue(count: u64, fetch: &Fetch, catalog: &Catalog) -> bool {
    let bytes = count * catalog.largest_record;
    fetch.prefetch.is_some_and(|limit| count >= limit.records || bytes >= limit.bytes)
}

impl Consumer {
    /// For one worker with nothing in hand: says whether it has moved on. `stop` is its next commit
    /// or the end of the block.
    #[inline]
    pub(super) fn try_sprint(
        &mut self,
        (stop, block_end): (Nanos, Nanos),
        rules: &Rules,
        world: &mut World,
    ) -> bool {
        self.lookout.covered <= self.clock
            && self.fetcher.is_empty()
            && self.fetcher.ready_at() < stop
            && self.committer.can_catch_up(rules)
            && self.sprint(block_end, rules, world)
    }

    #[inline(never)]
    fn sprint(&mut self, block_end: Nanos, rules: &Rules, world: &mut World) -> bool {
        let only = self.fetcher.only_lane();
        let lanes = match &only {
            Some(lane) => std::slice::from_ref(lane),
            None if self.fetcher.lanes.len() <= Relay::MAX_LANES => &self.fetcher.lanes,
            None => {
                self.lookout.covered = block_end;
                return false;
            }
        };
        let mut horizon = self.horizon(lanes, block_end, rules, world);
        let (asked_at, fetch) = (self.fetcher.asked_at, &rules.config.fetch);
        let (mut read, by) = ([0; Relay::MAX_LANES], (&self.handler, fetch));
        let read = &mut read[..lanes.len()];
        read.copy_from_slice(lanes);
        let done = match only {
            _ if horizon.until <= self.clock => None,
            Some(lane) => {
                sprint(lane, (self.clock, asked_at), &mut horizon, by, world).map(|it| (it, 1))
            }
            None => Relay::run(read, (self.clock, asked_at), &mut horizon, by, world),
        };
        self.lookout.covered = horizon.until;
        if let Some(tick) = horizon.ticks.found_busy {
            self.lookout = Lookout { covered: tick, ticks: self.lookout.ticks / 2 };
        } else if horizon.until < block_end {
            self.lookout.ticks = (2 * self.lookout.ticks + 1).min(1 << 16);
        }

        let Some((Stretch { ended, busy, largest_poll }, count)) = done else { return false };
        (self.clock, self.busy) = (ended, self.busy + u128::from(busy));
        self.peak_in_flight = self.peak_in_flight.max(largest_poll.into());
        for &lane in &read[..count] {
            self.fetcher.skipped_ahead(lane, fetch, world);
            self.committer.watch(lane, &mut world.lanes[lane]);
        }
        self.committer.catch_up(ended, rules, world.lanes);
        true
    }

    fn horizon(&self, lanes: &[usize], block_end: Nanos, rules: &Rules, world: &World) -> Horizon {
        let ticks = self.committer.ticks(rules);
        // After a reset a lane's position jumps, and a commit cannot be worked out afterwards.
        let jumps = |&lane: &usize| world.lanes[lane].position != world.lanes[lane].fetched;
        let passed = if lanes.iter().any(jumps) { 0 } else { self.lookout.ticks };
        let mut until = block_end.min(ticks.after(passed)).min(self.pool.next_retry());
        if let Some(failures) = &rules.config.failures {
            let delay = rules.config.fetch.delivery_delay;
            for &lane in lanes {
                until = next_failure(lane, until, failures, delay, world).unwrap_or(until);
            }
        }
        Horizon { until, ticks }
    }
}

/// When the lane's first unfetched record that will fail arrives, if that is before `until`.
fn next_failure(
    index: usize,
    until: Nanos,
    failures: &Failures,
    delay: Nanos,
    world: &World,
) -> Option<Nanos> {
    let lane = &world.lanes[index];
    let slice = world.logs[lane.partition].tail_from(lane.fetched)?;
    let arrivals = slice.records.iter().map(|record| record.appended + delay).enumerate();
    let failing = |&(at, _): &(usize, Nanos)| {
        let place = (index, lane.fetched + at as u64);
        fails(failures, place, lane.chance, world.catalog, || slice.entry(at))
    };
    arrivals.take_while(|&(_, arrival)| arrival < until).find(failing).map(|(_, arrival)| arrival)
}
