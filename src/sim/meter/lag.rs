//! Sets a block's appends against what it settled, which gives each lag record by record.

use std::ops::Range;

use super::level::{Level, follow_records};
use super::view::ViewMeter;
use super::{Meter, lanes_in_scope, latency};
use crate::model::{Metric, Scenario, Scope, Which};
use crate::observed::Probe;
use crate::sim::catalog::Catalog;
use crate::sim::store::{Cursor, Log};
use crate::units::Nanos;

/// The lag over several lanes, for a check on its peak or on the drain from there.
pub struct SummedLag {
    pub check: usize,
    pub view: usize,
    pub in_scope: Vec<bool>,
    window: Range<Nanos>,
    pub level: Level,
    arrivals: Vec<Nanos>,
    settled: Vec<Nanos>,
    /// And when it was first reached.
    peak: (u64, Nanos),
}

impl SummedLag {
    pub fn for_checks(
        scenario: &Scenario,
        catalog: &Catalog,
        views: &[ViewMeter],
        view_of: impl Fn(&Scope) -> usize,
    ) -> Vec<Self> {
        let queries = scenario.checks.iter().map(|check| &check.query).enumerate();
        let on_sums = queries.filter(|(_, query)| {
            (query.metric == Metric::PeakLag
                || query.metric == Metric::DrainTime && query.from.is_none())
                && matches!(query.scope.partition, None | Some(Which::Number(_)))
        });
        let sums = on_sums.map(|(check, query)| {
            let view = view_of(&query.scope);
            let in_scope: Vec<bool> = lanes_in_scope(&query.scope, catalog).collect();
            let lanes = views[view].lanes.iter().zip(&in_scope).filter(|(_, in_scope)| **in_scope);
            Self {
                check,
                view,
                level: Level::starting_at(lanes.map(|(lane, _)| lane.level.lag).sum(), 0),
                in_scope,
                window: query.from.unwrap_or(0)..query.to.unwrap_or(scenario.duration),
                arrivals: Vec::new(),
                settled: Vec::new(),
                peak: (0, 0),
            }
        });
        sums.collect()
    }

    pub fn sample(&mut self, now: Nanos) -> Probe {
        let interval = self.level.close(now, 0);
        if now <= self.window.start {
            self.peak = (self.level.lag, now);
        } else if now <= self.window.end && interval.peak > self.peak.0 {
            self.peak = (interval.peak, interval.peak_at);
        }
        Probe::PeakLag { peak: self.peak.0, at: self.peak.1 }
    }
}

impl Meter<'_> {
    /// Where the times at which the lane's records are settled go.
    pub fn settled_times(&mut self, lane: usize) -> &mut Vec<Nanos> {
        &mut self.views[0].lanes[lane].settled
    }

    /// For a lane that will settle no more in this block. The sooner, the more is still in cache.
    pub fn end_lane(&mut self, lane: usize, log: &Log) {
        let from = std::mem::replace(&mut self.followed[lane], log.end());
        let settled = &self.views[0].lanes[lane].settled;
        if from == log.end() && settled.is_empty() {
            return;
        }
        self.last_settled[lane] = settled.last().copied().unwrap_or(self.last_settled[lane]);
        self.settled_in_block += settled.len() as u64;
        let all = log.tail_from(from).expect("new records are not sealed yet").records;
        let mut filtered = Vec::new();
        for (index, view) in self.views.iter_mut().enumerate() {
            let mut records = all;
            if view.tenant.is_some() {
                filtered.clear();
                filtered.extend(all.iter().filter(|&&it| view.includes(it, self.catalog)));
                records = &filtered;
            }
            let meter = &mut view.lanes[lane];
            follow_records(&mut meter.level, records, &meter.settled);
            let sums = self.summed_lags.iter_mut();
            for sum in sums.filter(|sum| sum.view == index && sum.in_scope[lane]) {
                sum.arrivals.extend(records.iter().map(|record| record.appended));
                sum.settled.extend(&meter.settled);
            }
            meter.settled.clear();
        }
    }

    /// Returns how many records the block settled.
    pub fn end_block(&mut self, logs: &[Log]) -> u64 {
        for (lane, &(group, partition)) in self.catalog.lanes.iter().enumerate() {
            let (records, finishes) = &mut self.delivered[lane];
            if !records.is_empty() {
                self.latencies.record_all(lane, records, finishes);
                latency::add_by_stream(records, finishes, &mut self.by_stream[group]);
                records.clear();
                finishes.clear();
            }
            self.end_lane(lane, &logs[partition]);
        }
        for (partition, (log, (seen, bytes))) in logs.iter().zip(&mut self.appended).enumerate() {
            let records = log.tail_from(*seen).expect("new records are not sealed yet").records;
            *bytes += self.catalog.bytes_in(log, *seen..log.end(), &mut Cursor::default());
            *seen = log.end();
            for view in &mut self.views {
                view.produced[partition] += view.count(records, self.catalog);
            }
        }
        for SummedLag { level, arrivals, settled, .. } in &mut self.summed_lags {
            arrivals.sort();
            settled.sort();
            level.follow(arrivals, |&time| time, settled);
            arrivals.clear();
            settled.clear();
        }
        self.splits.end_block();
        std::mem::take(&mut self.settled_in_block)
    }
}
