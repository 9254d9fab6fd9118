//! What retention's periodic check takes from a backlog, and what `auto.offset.reset` then skips.

use std::rc::Rc;

use super::cluster::Station;
use super::cost;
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
    pub to: f64,
    /// Of the run. In the forecast beyond it, a backlog is checked only while it falls.
    pub end: f64,
    /// Checks that come more often than this many seconds are thinned out.
    pub spacing: f64,
}

impl Cleaner<'_> {
    /// The first check after `now` that could take something, while these rates hold.
    pub fn next_check(&self, station: &Station, (input, output): (f64, f64), now: f64) -> f64 {
        let (queue, rules) = (&station.queue, station.retention(self.setup));
        let is_forecast = self.from >= self.end;
        let earliest = match is_forecast {
            false => now,
            true if output > input => now + (now - self.from) * FORECAST_SPACING,
            true => return f64::INFINITY,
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
        let next = last_multiple(safe.max(earliest), interval * thinning) + interval * thinning;
        if is_forecast {
            return next;
        }
        // The phase's last check decides what it leaves, and so is never left out. A run ends just
        // before a check that falls on its last instant.
        let until = self.to.min(self.end - interval * 1e-3);
        let last = last_multiple(until, interval).min(self.to);
        if last > now + interval * 1e-6 { next.min(last) } else { f64::INFINITY }
    }

    /// What a station loses at the start of the phase, if it has a consumer again.
    pub fn resume(&self, station: &mut Station) -> Lost {
        let group = &self.setup.groups[station.group];
        let interval = seconds(station.retention(self.setup).check_interval);
        // Joining a group takes a moment, in which there may be one more check.
        let joined = last_multiple(self.from + seconds(cost::rebalance_time(group)), interval);
        let is_late = self.luck == Luck::Bad && station.consumer.is_some() && joined > self.from;
        let late = if is_late { self.check(station, 0.0, joined) } else { Lost::default() };
        [late, self.reset(station, station.queue.records())].into_iter().sum()
    }

    /// Deletes the segments that are due. `quiet` is the records that the consumer handles of
    /// partitions that keep up, for each one of a backlog.
    pub fn check(&self, station: &mut Station, quiet: f64, now: f64) -> Lost {
        let group = &self.setup.groups[station.group];
        let fetched = cost::fetched_ahead(group, station.mix.record_bytes);
        let fetchable = station.consumer.map_or(0.0, |_| fetched);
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
    fn reset(&self, station: &mut Station, unread: f64) -> Lost {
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
}

/// The last multiple of `interval` up to `time`, rounding aside.
fn last_multiple(time: f64, interval: f64) -> f64 {
    (time / interval + 1e-6).floor() * interval
}
