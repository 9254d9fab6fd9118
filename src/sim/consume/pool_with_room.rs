//! A pool that has room for every record as it arrives.
//!
//! Each poll returns just the new records, and those can start at once if they can start at all.

use super::fetch::PollLimit;
use super::{Cluster, Consumer, RecordId, Rules};
use crate::sim::fast_path::FastPath;
use crate::units::Nanos;

impl Consumer {
    /// Takes the records that arrive before `until`, for as long as there is room and no retry is due.
    #[inline]
    pub fn try_starting_on_arrival(&mut self, until: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let earliest = self.clock.max(self.pool.held_until).max(self.blocked_until);
        if rules.starts_on_arrival
            && self.fetcher.is_empty()
            && (earliest..until).contains(&self.fetcher.links.answered_at())
            && self.pool.can_start_at(rules) == Nanos::MAX
            && FastPath::PoolWithRoom.take()
        {
            self.start_on_arrival(until, rules, cluster);
        }
    }

    #[inline(never)]
    fn start_on_arrival(&mut self, until: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let (room, mut busy) = (u64::from(rules.config.pool.max_in_flight), 0);
        while let arrival = self.fetcher.links.answered_at()
            && arrival < until
        {
            while self.pool.next_timer() <= arrival.min(self.pool.next_retry()) {
                self.clock = self.pool.next_timer();
                self.fire_pool_timers(rules, cluster);
                let (pool, now) = (&mut self.pool, self.clock);
                if pool.can_start_at(rules) <= now {
                    busy += pool.start(now, rules, &self.handler, cluster);
                }
            }
            if self.pool.in_flight() >= room || self.pool.next_retry() <= arrival {
                break;
            }
            let left = room - self.pool.in_flight();
            let records = left.min(rules.poll_records);
            let in_a_row = if rules.poll_records == 1 { left } else { records };
            let limit = PollLimit { records, in_a_row, window: rules.config.pool.max_uncommitted };
            for span in self.fetcher.poll(arrival, limit, rules, cluster) {
                self.committer.watch(span.partition, &mut cluster.partitions[span.partition]);
                for offset in span.start..span.end {
                    let id = RecordId { partition: span.partition, offset };
                    busy += self.pool.accept_one(id, arrival, rules, &self.handler, cluster);
                }
            }
            (self.clock, self.last_poll) = (arrival, arrival);
            self.peak_in_flight = self.peak_in_flight.max(self.pool.in_flight());
            if !self.fetcher.is_empty() {
                break;
            }
        }
        self.busy += busy;
    }
}
