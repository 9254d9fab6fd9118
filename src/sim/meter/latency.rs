//! Latency histograms by lane, by creation time and for each check.
//!
//! A record goes into one histogram only, its lane's current one, which is merged into the others
//! when the lane's records reach the next creation time that any of them distinguishes.

use std::ops::Range;

use super::schedule::round_step;
use super::{lanes_in_scope, tenant_in_scope};
use crate::model::Scenario;
use crate::observed::{Histogram, Observations, Probe};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::store::{CHUNK, Entry, Record, Times};
use crate::units::Nanos;

#[derive(Clone)]
pub struct Latencies<'a> {
    catalog: &'a Catalog,
    cuts: Vec<Nanos>,
    /// For each lane: the creation times that it is at, and their latencies.
    current: Vec<(Range<Nanos>, Histogram)>,
    by_lane: Vec<Histogram>,
    period: Nanos,
    by_group_and_period: Vec<Vec<Histogram>>,
    probes: Vec<Window>,
    /// Checks on a tenant or a consumer, which must see each record.
    narrow_probes: Vec<Window>,
    /// Whether values are now the ages of unfinished records.
    ended: bool,
}

#[derive(Clone)]
struct Window {
    check: usize,
    created: Range<Nanos>,
    tenant: Option<TenantId>,
    consumer: Option<u32>,
    /// `None` for lanes out of scope.
    lanes: Vec<Option<Histogram>>,
}

impl<'a> Latencies<'a> {
    pub fn new(scenario: &Scenario, catalog: &'a Catalog) -> Self {
        let (end, lanes) = (scenario.duration, catalog.lanes.len());
        let period = round_step(end, (20_000 / lanes.max(1) as u64).clamp(8, 100));
        let periods = end.div_ceil(period).max(1);
        let mut cuts: Vec<Nanos> = (0..periods).map(|index| index * period).collect();
        let checks = scenario.checks.iter().enumerate();
        let windows =
            checks.filter(|(_, check)| check.query.metric.is_latency()).map(|(index, check)| {
                let (query, scope) = (&check.query, &check.query.scope);
                let created = query.from.unwrap_or(0)..query.to.unwrap_or(end);
                cuts.extend([created.start, created.end]);
                let lanes =
                    lanes_in_scope(scope, catalog).map(|it| it.then(Histogram::default)).collect();
                let tenant = tenant_in_scope(scope, catalog);
                Window { check: index, created, tenant, consumer: scope.consumer, lanes }
            });
        let (narrow_probes, probes) =
            windows.partition(|window| window.tenant.is_some() || window.consumer.is_some());
        cuts.push(Nanos::MAX);
        cuts.sort_unstable();
        cuts.dedup();
        Self {
            catalog,
            cuts,
            current: vec![Default::default(); lanes],
            by_lane: vec![Histogram::default(); lanes],
            period,
            by_group_and_period: vec![
                vec![Histogram::default(); periods as usize];
                scenario.setup.groups.len()
            ],
            probes,
            narrow_probes,
            ended: false,
        }
    }

    pub fn needs_each_record(&self) -> bool {
        !self.narrow_probes.is_empty()
    }

    #[inline]
    pub fn record(&mut self, lane: usize, entry: &Entry, consumer: Option<u32>, at: Nanos) {
        let (created, ended) = (entry.created(), self.ended);
        let add = |histogram: &mut Histogram| {
            histogram.record(at - created);
            histogram.mark_unfinished(ended.into());
        };
        if self.move_up_to(lane, created) {
            self.current[lane].1.record(at - created);
        } else {
            self.each_histogram(lane, created, add);
        }
        for window in &mut self.narrow_probes {
            if window.created.contains(&created)
                && window.consumer.is_none_or(|wanted| consumer == Some(wanted))
                && window.tenant.is_none_or(|it| self.catalog.tenant_of(entry.record) == Some(it))
            {
                window.lanes[lane].iter_mut().for_each(add);
            }
        }
    }

    /// Records as they were created, with the time at which each was finished.
    #[inline]
    pub fn record_all(&mut self, lane: usize, records: &[Record], finishes: &[Nanos]) {
        let (created, histogram) = &mut self.current[lane];
        if records.len() < 8 || !add_to_histogram(records, finishes, created.clone(), histogram) {
            for (&record, &finish) in records.iter().zip(finishes) {
                self.record(lane, &Entry { record, ..Entry::default() }, None, finish);
            }
        }
    }

    /// Records a sealed chunk's ages at `end` without unpacking it, if they are all alike.
    pub fn record_chunk(&mut self, lane: usize, times: Times, end: Nanos) -> bool {
        let (ages, sum) =
            (end - times.last..=end - times.first, CHUNK as u128 * u128::from(end) - times.sum);
        self.move_up_to(lane, times.first)
            && times.last < self.current[lane].0.end
            && self.current[lane].1.record_alike(ages, CHUNK as u64, sum)
    }

    /// Returns whether the lane's current histogram is now the one for `created`.
    #[inline]
    fn move_up_to(&mut self, lane: usize, created: Nanos) -> bool {
        if created >= self.current[lane].0.end {
            self.flush(lane);
            let next = self.cuts.partition_point(|&cut| cut <= created);
            self.current[lane].0 = self.cuts[next - 1]..self.cuts[next];
        }
        created >= self.current[lane].0.start
    }

    #[cold]
    fn flush(&mut self, lane: usize) {
        let (created, mut histogram) = std::mem::take(&mut self.current[lane]);
        if self.ended {
            histogram.mark_unfinished(histogram.count());
        }
        self.each_histogram(lane, created.start, |it| it.merge(&histogram));
    }

    fn each_histogram(
        &mut self,
        lane: usize,
        created: Nanos,
        mut visit: impl FnMut(&mut Histogram),
    ) {
        visit(&mut self.by_lane[lane]);
        let periods = &mut self.by_group_and_period[self.catalog.lanes[lane].0];
        visit(&mut periods[(created / self.period) as usize]);
        let windows = self.probes.iter_mut().filter(|window| window.created.contains(&created));
        windows.flat_map(|window| &mut window.lanes[lane]).for_each(visit);
    }

    /// From here on, values are the ages of records that are still waiting.
    pub fn end_run(&mut self) {
        (0..self.current.len()).for_each(|lane| self.flush(lane));
        self.ended = true;
    }

    pub fn write_to(mut self, observations: &mut Observations) {
        self.end_run();
        for (lane, histogram) in observations.all.lanes.iter_mut().zip(self.by_lane) {
            lane.latency = histogram;
        }
        for (group, periods) in observations.groups.iter_mut().zip(self.by_group_and_period) {
            group.latency = (0..).map(|index| index * self.period).zip(periods).collect();
        }
        for window in self.probes.into_iter().chain(self.narrow_probes) {
            let lanes = window.lanes.into_iter().map(Option::unwrap_or_default);
            observations.probes[window.check] = Probe::Latency(lanes.collect());
        }
    }
}

vectorised! {
    /// Adds nothing, and says so, unless every record was created within `created`.
    fn add_to_histogram(
        records: &[Record],
        finishes: &[Nanos],
        created: Range<Nanos>,
        histogram: &mut Histogram,
    ) -> bool {
        let since_start = records.iter().map(|record| record.appended.wrapping_sub(created.start));
        if since_start.fold(0, Nanos::max) >= created.end - created.start {
            return false;
        }
        for (records, finishes) in records.chunks(Histogram::RUN).zip(finishes.chunks(Histogram::RUN)) {
            let latencies = records.iter().zip(finishes).map(|(it, finish)| finish - it.appended);
            histogram.record_run(latencies);
        }
        true
    }
}

vectorised! {
    /// Adds each record and its latency to the count and the sum of its stream.
    pub fn add_by_stream(records: &[Record], finishes: &[Nanos], totals: &mut [(u64, u128)]) {
        if totals.len() > 4 || records.len() < 16 {
            for (record, finish) in records.iter().zip(finishes) {
                let (count, sum) = &mut totals[record.stream()];
                (*count, *sum) = (*count + 1, *sum + u128::from(finish - record.appended));
            }
            return;
        }
        // A pass for each of a few streams is vector code, and so the quicker way.
        for (records, finishes) in records.chunks(Histogram::RUN).zip(finishes.chunks(Histogram::RUN)) {
            for (stream, total) in totals.iter_mut().enumerate() {
                let (mut count, mut sum) = (0, 0);
                for (record, finish) in records.iter().zip(finishes) {
                    let mask = u64::from(record.stream() == stream).wrapping_neg();
                    (count, sum) = (count + (mask & 1), sum + (mask & (finish - record.appended)));
                }
                *total = (total.0 + count, total.1 + u128::from(sum));
            }
        }
    }
}
