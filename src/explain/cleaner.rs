//! What retention's periodic check takes from a backlog, and what `auto.offset.reset` then skips.

use std::rc::Rc;

use super::cluster::Station;
use super::course::Lost;
use super::segments::Luck;
use crate::model::{OffsetReset, Setup};
use crate::units::seconds;

/// In the forecast, checks are at least this share of the time gone by apart.
const FORECAST_SPACING: f64 = 0.05;

/// The checks of one phase.
pub struct Cleaner<'a> {
    pub setup: &'a Setup,
    pub luck: Luck,
    pub from: f64,
    /// `None` for the forecast, in which a backlog is checked only while it falls.
    pub to: Option<f64>,
    /// Checks that come more often than this many seconds are thinned out.
    pub spacing: f64,
}

impl Cleaner<'_> {
    /// The first check after `now` that could take something, while these rates hold.
    pub fn next_check(&self, station: &Station, (input, output): (f64, f64), now: f64) -> f64 {
        let (queue, rules) = (&station.queue, station.retention(self.setup));
        let earliest = match self.to {
            Some(_) => now,
            None if output > input => now + (now - self.from) * FORECAST_SPACING,
            None => return f64::INFINITY,
        };
        let byte_rate = input * station.mix.record_bytes;
        let safe = queue.segments.safe_until(queue.records(), byte_rate, rules, self.luck);
        let interval = seconds(rules.check_interval);
        // Good luck checks less often still, so that an error from thinning shows as disagreement.
        let thinning = match (self.spacing / interval).ceil() {
            thinning if thinning <= 1.0 => 1.0,
            thinning if self.luck == Luck::Good => 2.0 * thinning,
            thinning => thinning,
        };
        let next = next_multiple(safe.max(earliest), interval * thinning);
        // The phase's last check decides what it leaves, and so is never left out.
        let last = self.to.map(|to| (next_multiple(to, interval) - interval).min(to));
        last.filter(|&last| last > now + interval / 2.0).map_or(next, |last| next.min(last))
    }

    /// Deletes the segments that are due. `quiet` is the records that the consumer handles of
    /// partitions that keep up, for each one of a backlog.
    pub fn check(&self, station: &mut Station, quiet: f64, now: f64) -> Lost {
        let fetchable = self.fetched_ahead(station);
        let rules = station.retention(self.setup);
        let queue = Rc::make_mut(&mut station.queue);
        let kept = queue.segments.clean(now, rules, self.luck);
        // While the consumer works through a fetch, some of the backlog is on those partitions.
        let in_hand = fetchable * (1.0 + quiet) * self.luck.share();
        let expired = queue.records() - in_hand - kept;
        if expired < 1e-6 * queue.records().max(1.0) {
            return Lost::default();
        }
        queue.discard(expired);
        queue.is_overtaken = true;
        let skipped = self.reset(station, kept).skipped;
        let either = if skipped > 0.0 { fetchable.min(expired) } else { 0.0 };
        Lost { expired, skipped, either }
    }

    /// Once a consumer finds that its next record is gone, `latest` passes over the `unread` ones.
    pub fn reset(&self, station: &mut Station, unread: f64) -> Lost {
        if station.consumer.is_none() || !station.queue.is_overtaken {
            return Lost::default();
        }
        let queue = Rc::make_mut(&mut station.queue);
        queue.is_overtaken = false;
        let skipped = match self.setup.groups[station.group].fetch.offset_reset {
            OffsetReset::Earliest => 0.0,
            OffsetReset::Latest => unread,
        };
        queue.discard(skipped);
        Lost { skipped, ..Lost::default() }
    }

    /// The most records that the partition's consumer holds, where retention cannot reach them.
    fn fetched_ahead(&self, station: &Station) -> f64 {
        let group = &self.setup.groups[station.group];
        let (fetch, bytes) = (&group.fetch, station.mix.record_bytes.max(1.0));
        let answer = (fetch.partition_bytes.min(fetch.total_bytes) as f64 / bytes).max(1.0);
        let queued =
            fetch.prefetch.map_or(0.0, |it| (it.records as f64).min(it.bytes as f64 / bytes));
        let pooled = if group.pool.workers > 1 { group.pool.max_in_flight } else { 0 };
        station.consumer.map_or(0.0, |_| answer + queued + f64::from(pooled))
    }
}

/// The first multiple of `interval` after `time`, rounding aside.
fn next_multiple(time: f64, interval: f64) -> f64 {
    ((time / interval + 1e-6).floor() + 1.0) * interval
}
