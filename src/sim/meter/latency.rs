//! Latency histograms by partition, by creation time and for each check.
//!
//! A record goes into one histogram only, its partition's current one, which is merged into the
//! others when the partition's records reach the next creation time that any of them distinguishes.

use std::ops::Range;

use super::tenant_filter::TenantFilter;
use super::{partitions_in_scope, tenant_in_scope};
use crate::model::{Query, Scenario};
use crate::observed::schedule::round_step;
use crate::observed::{Histogram, Observations};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::fast_path::FastPath;
use crate::sim::store::{CHUNK, Entry, Record, Times};
use crate::units::Nanos;

/// A partition's current histogram can count several runs of this length.
const LONGEST_RUN: usize = 8192;

#[derive(Clone)]
pub struct Latencies<'a> {
    catalog: &'a Catalog,
    /// Whether it is shown records as if they had been created when they were appended.
    of_stage: bool,
    cuts: Vec<Nanos>,
    current: Vec<Current>,
    by_partition: Vec<Histogram>,
    period: Nanos,
    by_group_and_period: Vec<Vec<Histogram>>,
    windows: Vec<Window>,
    /// Checks on a tenant or a consumer, which must see each record.
    narrow_windows: Vec<Window>,
    /// Whether values are now the ages of unfinished records.
    ended: bool,
    /// What the histograms have grown by, the current ones apart.
    pub bytes: usize,
}

/// The creation times that a partition is at, and its latest latencies among them.
#[derive(Clone, Default)]
struct Current {
    created: Range<Nanos>,
    /// Small counts, so that thousands of these stay in cache.
    histogram: Histogram<u16>,
    count: u16,
}

#[derive(Clone)]
struct Window {
    query: Query,
    created: Range<Nanos>,
    filter: TenantFilter,
    consumer: Option<u32>,
    /// `None` for partitions out of scope.
    partitions: Vec<Option<Histogram>>,
}

/// The sum of some latencies, and the highest.
#[derive(Clone, Copy, Default)]
pub struct Total {
    pub sum: u128,
    pub max: Nanos,
}

impl Total {
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self { sum: self.sum + other.sum, max: self.max.max(other.max) }
    }
}

impl<'a> Latencies<'a> {
    pub fn new(scenario: &Scenario, catalog: &'a Catalog, of_stage: bool) -> Self {
        let (end, partitions) = (scenario.duration, catalog.group_partitions.len());
        let period = round_step(end, (20_000 / partitions.max(1) as u64).clamp(8, 100));
        let periods = end.div_ceil(period).max(1);
        let mut cuts: Vec<Nanos> = (0..periods).map(|index| index * period).collect();
        let is_asked =
            |it: &&Query| it.metric.is_latency() && it.metric.is_stage_latency() == of_stage;
        let windows = scenario.queries().filter(is_asked).map(|query| {
            let scope = &query.scope;
            let created = query.from.unwrap_or(0)..query.to.unwrap_or(end);
            cuts.extend([created.start, created.end]);
            let partitions =
                partitions_in_scope(scope, catalog).map(|it| it.then(Histogram::default)).collect();
            let filter = TenantFilter::new(tenant_in_scope(scope, catalog), catalog);
            Window { query: query.clone(), created, filter, consumer: scope.consumer, partitions }
        });
        let (narrow_windows, windows) =
            windows.partition(|window| window.filter.tenant.is_some() || window.consumer.is_some());
        cuts.push(Nanos::MAX);
        cuts.sort_unstable();
        cuts.dedup();
        Self {
            catalog,
            of_stage,
            cuts,
            current: vec![Default::default(); partitions],
            by_partition: vec![Histogram::default(); partitions],
            period,
            by_group_and_period: vec![
                vec![Histogram::default(); periods as usize];
                scenario.setup.groups.len()
            ],
            windows,
            narrow_windows,
            ended: false,
            bytes: 0,
        }
    }

    pub fn needs_each_record(&self) -> bool {
        !(self.narrow_windows.is_empty() && FastPath::CountInBulk.take())
    }

    /// Whether a check asks about one consumer's records.
    pub fn needs_consumers(&self) -> bool {
        self.narrow_windows.iter().any(|it| it.consumer.is_some()) || !FastPath::CountInBulk.take()
    }

    #[inline]
    pub fn record(&mut self, partition: usize, entry: &Entry, consumer: Option<u32>, at: Nanos) {
        self.record_widely(partition, entry.created(), at);
        for window in &mut self.narrow_windows {
            if window.consumer.is_none_or(|wanted| consumer == Some(wanted))
                && window.filter.passes(entry.record, self.catalog)
            {
                window.record(partition, entry.created(), at, self.ended, &mut self.bytes);
            }
        }
    }

    /// Shows the checks on a tenant its part of what [`Latencies::record_all`] has had, as the
    /// creation and the finish of each record.
    #[inline]
    pub fn record_of_tenant(
        &mut self,
        tenant: Option<TenantId>,
        partition: usize,
        times: impl Iterator<Item = (Nanos, Nanos)> + Clone,
    ) {
        for window in self.narrow_windows.iter_mut().filter(|it| it.filter.tenant == tenant) {
            for (created, at) in times.clone() {
                window.record(partition, created, at, self.ended, &mut self.bytes);
            }
        }
    }

    #[inline]
    fn record_widely(&mut self, partition: usize, created: Nanos, at: Nanos) {
        let ended = self.ended;
        if let Some(current) = self.current_for(partition, created, 1) {
            current.histogram.record(at - created);
            current.count += 1;
        } else {
            self.each_histogram(partition, created, |it| add(it, at - created, ended));
        }
    }

    /// Records as they were created, with the time at which each was finished.
    #[inline]
    pub fn record_all(
        &mut self,
        partition: usize,
        records: &[Record],
        finishes: &[Nanos],
    ) -> Total {
        if records.len() < 8 {
            let each = records.iter().zip(finishes).map(|(&record, &finish)| {
                self.record_widely(partition, record.appended, finish);
                Total { sum: (finish - record.appended).into(), max: finish - record.appended }
            });
            each.fold(Total::default(), Total::and)
        } else if records.len() <= LONGEST_RUN
            && let Some(current) = self.current_for(partition, records[0].appended, records.len())
            && let Some(total) =
                add_to_histogram(records, finishes, current.created.clone(), &mut current.histogram)
        {
            current.count += records.len() as u16;
            total
        } else {
            let half = records.len() / 2;
            let first = self.record_all(partition, &records[..half], &finishes[..half]);
            first.and(self.record_all(partition, &records[half..], &finishes[half..]))
        }
    }

    /// Records a sealed chunk's ages at `end` without unpacking it, if they are all alike.
    pub fn record_chunk(&mut self, partition: usize, times: Times, end: Nanos) -> bool {
        let (ages, sum) =
            (end - times.last..=end - times.first, CHUNK as u128 * u128::from(end) - times.sum);
        let Some(current) = self.current_for(partition, times.first, CHUNK) else { return false };
        let alike = times.last < current.created.end
            && current.histogram.record_alike(ages, CHUNK as u16, sum);
        current.count += if alike { CHUNK as u16 } else { 0 };
        alike
    }

    /// The partition's current histogram with room for `more`, unless it has moved past `created`.
    #[inline]
    fn current_for(
        &mut self,
        partition: usize,
        created: Nanos,
        more: usize,
    ) -> Option<&mut Current> {
        let current = &self.current[partition];
        if created >= current.created.end || usize::from(current.count) + more > u16::MAX.into() {
            self.flush(partition);
            let next = self.cuts.partition_point(|&cut| cut <= created);
            self.current[partition].created = self.cuts[next - 1]..self.cuts[next];
        }
        Some(&mut self.current[partition]).filter(|current| created >= current.created.start)
    }

    #[cold]
    fn flush(&mut self, partition: usize) {
        let Current { created, mut histogram, count } =
            std::mem::take(&mut self.current[partition]);
        histogram.mark_unfinished(if self.ended { count.into() } else { 0 });
        self.each_histogram(partition, created.start, |it| it.merge(&histogram));
        histogram.clear();
        self.current[partition].histogram = histogram;
    }

    fn each_histogram(
        &mut self,
        partition: usize,
        created: Nanos,
        mut visit: impl FnMut(&mut Histogram),
    ) {
        let mut visit = |histogram: &mut Histogram| grow(histogram, &mut self.bytes, &mut visit);
        visit(&mut self.by_partition[partition]);
        let periods = &mut self.by_group_and_period[self.catalog.group_partitions[partition].group];
        visit(&mut periods[(created / self.period) as usize]);
        let windows = self.windows.iter_mut().filter(|window| window.created.contains(&created));
        windows.flat_map(|window| &mut window.partitions[partition]).for_each(visit);
    }

    /// From here on, values are the ages of records that are still waiting.
    pub fn end_run(&mut self) {
        (0..self.current.len()).for_each(|partition| self.flush(partition));
        self.ended = true;
    }

    pub fn write_to(mut self, observations: &mut Observations) {
        self.end_run();
        for (partition, histogram) in
            observations.all.group_partitions.iter_mut().zip(self.by_partition)
        {
            match self.of_stage {
                true => partition.stage_latency = Some(histogram),
                false => partition.latency = histogram,
            }
        }
        let by_period = self.by_group_and_period.into_iter().filter(|_| !self.of_stage);
        for (group, periods) in observations.groups.iter_mut().zip(by_period) {
            group.latency = (0..).map(|index| index * self.period).zip(periods).collect();
        }
        for window in self.windows.into_iter().chain(self.narrow_windows) {
            let partitions = window.partitions.into_iter().map(Option::unwrap_or_default);
            observations.queried_latencies.push((window.query, partitions.collect()));
        }
    }
}

impl Window {
    #[inline]
    fn record(
        &mut self,
        partition: usize,
        created: Nanos,
        at: Nanos,
        ended: bool,
        bytes: &mut usize,
    ) {
        if let Some(histogram) = &mut self.partitions[partition]
            && self.created.contains(&created)
        {
            grow(histogram, bytes, |it| add(it, at - created, ended));
        }
    }
}

#[inline]
fn add(histogram: &mut Histogram, latency: Nanos, is_unfinished: bool) {
    histogram.record(latency);
    histogram.mark_unfinished(is_unfinished.into());
}

/// Adds to `bytes` what `change` makes the histogram grow by.
#[inline]
fn grow(histogram: &mut Histogram, bytes: &mut usize, change: impl FnOnce(&mut Histogram)) {
    let before = histogram.bytes();
    change(histogram);
    *bytes += histogram.bytes() - before;
}

vectorised! {
    /// Adds nothing unless every record was created within `created`.
    fn add_to_histogram(
        records: &[Record],
        finishes: &[Nanos],
        created: Range<Nanos>,
        histogram: &mut Histogram<u16>,
    ) -> Option<Total> {
        // One of the two differences is negative for a time outside.
        let (first, last) = (created.start, created.end.min(1 << 62) - 1);
        let signs = records.iter().map(|it| it.appended.wrapping_sub(first) | last.wrapping_sub(it.appended));
        if (signs.fold(0, |all, it| all | it) as i64) < 0 {
            return None;
        }
        let mut total = Total::default();
        for (records, finishes) in records.chunks(Histogram::RUN).zip(finishes.chunks(Histogram::RUN)) {
            let latencies = records.iter().zip(finishes).map(|(it, finish)| finish - it.appended);
            let (sum, max) = histogram.record_run(latencies);
            total = total.and(Total { sum: sum.into(), max });
        }
        Some(total)
    }
}

vectorised! {
    /// Adds each record and its latency to the count and the sum of its stream. `sum` is that of all.
    pub fn add_by_stream(records: &[Record], finishes: &[Nanos], sum: u128, totals: &mut [(u64, u128)]) {
        if totals.len() > 4 || totals.len() > 1 && records.len() < 16 {
            for (record, finish) in records.iter().zip(finishes) {
                let (count, sum) = &mut totals[record.stream()];
                (*count, *sum) = (*count + 1, *sum + u128::from(finish - record.appended));
            }
            return;
        }
        // A pass for each of a few streams is vector code, and the last stream has what they leave.
        let Some((last, others)) = totals.split_last_mut() else { return };
        *last = (last.0 + records.len() as u64, last.1 + sum);
        for (stream, total) in others.iter_mut().enumerate() {
            for (records, finishes) in records.chunks(Histogram::RUN).zip(finishes.chunks(Histogram::RUN)) {
                let (mut count, mut sum) = (0, 0);
                for (record, finish) in records.iter().zip(finishes) {
                    let mask = u64::from(record.stream() == stream).wrapping_neg();
                    (count, sum) = (count + (mask & 1), sum + (mask & (finish - record.appended)));
                }
                *total = (total.0 + count, total.1 + u128::from(sum));
                *last = (last.0 - count, last.1 - u128::from(sum));
            }
        }
    }
}
