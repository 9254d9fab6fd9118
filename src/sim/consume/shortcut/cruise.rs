//! A pool that has room for every record as it arrives.
//!
//! Each poll would return just the new record, and that can start at once if it can start at all.

use crate::sim::consume::{Consumer, Rules, World};
use crate::units::Nanos;

impl Consumer {
    /// Takes the records that arrive before `until`, for as long as there is room, no retry is due
    /// and they come one at a time.
    #[inline]
    pub(in crate::sim::consume) fn try_cruise(
        &mut self,
        until: Nanos,
        rules: &Rules,
        world: &mut World,
    ) {
        let arrival = self.fetcher.next_arrival();
        if self.fetcher.is_empty()
            && (self.clock.max(self.pool.held_until).max(self.fetcher.asked_at)..until)
                .contains(&arrival)
            && self.pool.can_start_at(rules) == Nanos::MAX
        {
            self.cruise(until, rules, world);
        }
    }

    #[inline(never)]
    fn cruise(&mut self, until: Nanos, rules: &Rules, world: &mut World) {
        let Self { pool, fetcher, handler, clock, .. } = self;
        let (room, mut busy) = (u64::from(rules.config.pool.max_in_flight), 0);
        loop {
            let arrival = fetcher.next_arrival();
            if arrival >= until {
                break;
            }
            while pool.next_timer() <= arrival.min(pool.next_retry()) {
                *clock = pool.next_timer();
                pool.fire(self.number, rules, world);
                if pool.can_start_at(rules) <= *clock && pool.next_timer() > *clock {
                    busy += pool.start(*clock, rules, handler, world);
                }
            }
            if pool.in_flight() >= room || pool.next_retry() <= arrival {
                break;
            }
            let Some((index, offset, entry)) =
                fetcher.take_lone_arrival(&rules.config.fetch, world)
            else {
                break;
            };
            let lane = &mut world.lanes[index];
            self.committer.watch(index, lane);
            let time = handler.time_on(lane, offset, &world.logs[lane.partition], world.catalog);
            busy += pool.accept_one((index, offset, entry), time, arrival, rules, world);
            (*clock, self.last_poll) = (arrival, arrival);
            self.peak_in_flight = self.peak_in_flight.max(pool.in_flight());
        }
        self.busy += busy;
    }
}
