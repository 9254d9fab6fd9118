//! Turns what happens into running counts, and those into samples.

mod backlog;
mod lag;
mod latency;
mod level;
mod oldest;
mod sample;
mod splits;
mod sum;
mod tenant_filter;
mod view;

use std::ops::Range;

use indexmap::IndexMap;

use self::backlog::Backlogs;
use self::latency::Latencies;
use self::level::Level;
pub use self::sample::State;
pub use self::splits::Splits;
use self::sum::Sum;
use self::view::{Unread, ViewMeter};
use super::catalog::{Catalog, Reader, TenantId};
use super::handling::{Finding, Findings, Handling, Sample};
use super::store::{Cursor, Entry, Log, Record};
use crate::model::{Scenario, Scope, UsualQueue, Which};
use crate::observed::{Observations, schedule};
use crate::units::Nanos;

pub struct Meter<'a> {
    scenario: &'a Scenario,
    catalog: &'a Catalog,
    schedule: Vec<Nanos>,
    /// The samples so far.
    observations: Observations,
    /// All records, then each tenant that a check names.
    views: Vec<ViewMeter>,
    pub latencies: Latencies<'a>,
    /// The same from each append, in a chain or where a check asks for that.
    pub stage_latencies: Option<Latencies<'a>>,
    sums: Vec<Sum>,
    pub splits: Splits,
    /// For each log: the offset that metering has reached, and the bytes before it.
    appended: Vec<(u64, u64)>,
    /// For each partition: the offset up to which its lag has been followed.
    followed: Vec<u64>,
    last_settled: Vec<Nanos>,
    settled_in_block: u64,
    /// For each partition: this block's single deliveries, which are quicker to count together.
    delivered: Vec<(Vec<Record>, Vec<Nanos>)>,
    /// By group and consumer: records processed, and duplicates.
    by_consumer: Vec<Vec<[u64; 2]>>,
    /// By group and stream: records delivered, and the sum of their latencies.
    by_stream: Vec<Vec<(u64, u128)>>,
}

/// Whether each partition is within a scope's group, topic and partition number.
fn partitions_in_scope(scope: &Scope, catalog: &Catalog) -> impl Iterator<Item = bool> {
    catalog.group_partitions.iter().map(|&Reader { group, log }| {
        let place = catalog.topic_partitions[log];
        scope.group.is_none_or(|it| it == group)
            && scope.topic.is_none_or(|it| it == place.topic)
            && !matches!(scope.partition, Some(Which::Number(it)) if it != place.partition)
    })
}

fn usual_in(tenant: Option<TenantId>, of_group: UsualQueue) -> UsualQueue {
    if tenant.is_some() { of_group.of_one_tenant() } else { of_group }
}

fn tenant_in_scope(scope: &Scope, catalog: &Catalog) -> Option<TenantId> {
    scope.tenant.as_ref().map(|name| catalog.tenant_id(name).expect("the reader resolved it"))
}

impl<'a> Meter<'a> {
    /// `logs` hold any starting backlog.
    pub fn new(scenario: &'a Scenario, catalog: &'a Catalog, logs: &[Log]) -> Self {
        let scopes = scenario.queries().map(|query| &query.scope);
        let tenants: IndexMap<_, _> =
            scopes.filter_map(|it| it.tenant.as_ref().zip(tenant_in_scope(it, catalog))).collect();
        let views = [None].into_iter().chain(tenants.values().copied().map(Some));
        let mut views: Vec<_> = views.map(|tenant| ViewMeter::new(tenant, catalog)).collect();
        let groups = scenario.setup.groups.len();
        let usual: Vec<_> = (0..groups).map(|group| scenario.setup.usual_queue(group)).collect();
        for view in &mut views {
            for (partition, &Reader { group, log }) in
                view.partitions.iter_mut().zip(&catalog.group_partitions)
            {
                let waiting = if view.filter.tenant.is_none() { logs[log].end() } else { 0 };
                partition.level = Level::starting_at(waiting, 0);
                partition.backlogs =
                    Backlogs::new(usual_in(view.filter.tenant, usual[group]), waiting);
            }
        }
        let mut sums = Vec::new();
        for of in sum::wanted(scenario, catalog) {
            let tenant = of.tenant.as_ref().and_then(|name| tenants.get_index_of(name));
            let partitions = &mut views[tenant.map_or(0, |index| index + 1)].partitions;
            of.group_partitions
                .iter()
                .for_each(|&partition| partitions[partition].sums.push(sums.len()));
            let waiting =
                of.group_partitions.iter().map(|&partition| partitions[partition].level.lag).sum();
            sums.push(Sum::new(of, waiting));
        }
        let schedule = schedule::all_times(scenario);
        assert!(schedule.len() <= Sample::MAX.into(), "the reader limits events and checks");
        Self {
            scenario,
            catalog,
            schedule,
            observations: sample::blank(scenario, catalog, tenants.keys().copied()),
            views,
            latencies: Latencies::new(scenario, catalog, false),
            stage_latencies: (!scenario.setup.chain.is_empty()
                || scenario.queries().any(|query| query.metric.is_stage_latency()))
            .then(|| Latencies::new(scenario, catalog, true)),
            sums,
            splits: Splits::default(),
            appended: logs.iter().map(|log| (log.end(), 0)).collect(),
            followed: catalog.group_partitions.iter().map(|it| logs[it.log].end()).collect(),
            settled_in_block: 0,
            last_settled: vec![0; catalog.group_partitions.len()],
            delivered: vec![Default::default(); catalog.group_partitions.len()],
            by_consumer: vec![Vec::new(); groups],
            by_stream: vec![vec![(0, 0); catalog.streams.len()]; groups],
        }
    }

    pub fn watched_tenants(&self) -> impl Iterator<Item = TenantId> {
        self.views.iter().filter_map(|view| view.filter.tenant)
    }

    pub fn next_sample(&self) -> Nanos {
        self.schedule[self.observations.times.len()]
    }

    pub fn lag(&self, partition: usize) -> u64 {
        self.views[0].partitions[partition].level.lag
    }

    pub fn last_settled(&self, partition: usize) -> Nanos {
        self.last_settled[partition]
    }

    /// Whether [`Meter::processed_and_delivered`] would miss something.
    pub fn needs_each_record(&self) -> bool {
        self.latencies.needs_consumers()
            || self.stage_latencies.as_ref().is_some_and(Latencies::needs_consumers)
            // Only an entry tells an emitted record, which splits no order, from a producer's.
            || !self.splits.watched.is_empty() && self.scenario.setup.emits().next().is_some()
    }

    /// This goes with [`Meter::processed_and_delivered`], and has the records as they were appended.
    #[inline]
    pub fn delivered_since_append(
        &mut self,
        partition: usize,
        records: &[Record],
        finishes: &[Nanos],
    ) {
        if let Some(latencies) = &mut self.stage_latencies {
            latencies.record_all(partition, records, finishes);
            for ViewMeter { filter, .. } in &mut self.views[1..] {
                let (tenant, own) = (filter.tenant, filter.pick(records, self.catalog));
                let times = own.map(|index| (records[index].appended, finishes[index]));
                latencies.record_of_tenant(tenant, partition, times);
            }
        }
    }

    /// From here on, latencies are the ages of records that are still waiting.
    pub fn end_run(&mut self) {
        self.stage_latencies.iter_mut().chain([&mut self.latencies]).for_each(Latencies::end_run);
    }

    /// Counts a record that still waits on a partition when the run ends.
    pub fn count_age(&mut self, partition: usize, entry: &Entry, owner: Option<u32>, end: Nanos) {
        if !entry.is_copy() {
            self.latencies.record(partition, entry, owner, end);
            if let Some(latencies) = &mut self.stage_latencies {
                latencies.record(partition, &entry.as_appended(), owner, end);
            }
        }
    }

    /// A record of this `age` is in a group's merger as the run ends.
    pub fn note_merging(&mut self, group_partition: usize, age: Nanos) {
        let oldest = &mut self.observations.group_partitions[group_partition].merge_age;
        *oldest = age.max(*oldest);
    }

    /// Records as they were created, which were processed and delivered at `finishes`.
    #[inline]
    pub fn processed_and_delivered(
        &mut self,
        partition: usize,
        records: &[Record],
        finishes: &[Nanos],
    ) {
        let (group, meter) = (
            self.catalog.group_partitions[partition].group,
            &mut self.views[0].partitions[partition],
        );
        meter.processed += records.len() as u64;
        meter.settled.extend_from_slice(finishes);
        let total = self.latencies.record_all(partition, records, finishes);
        meter.peak_age = meter.peak_age.max(total.max);
        latency::add_by_stream(records, finishes, total.sum, &mut self.by_stream[group]);
        for ViewMeter { filter, partitions, .. } in &mut self.views[1..] {
            let (tenant, own) = (filter.tenant, filter.pick(records, self.catalog));
            let times = own.map(|index| (records[index].appended, finishes[index]));
            self.latencies.record_of_tenant(tenant, partition, times.clone());
            let meter = &mut partitions[partition];
            meter.processed += times.len() as u64;
            meter.settled.extend(times.map(|(created, finish)| {
                meter.peak_age = meter.peak_age.max(finish - created);
                finish
            }));
        }
        if !self.splits.watched.is_empty() {
            records.iter().zip(finishes).for_each(|(&record, &at)| self.splits.settled(record, at));
        }
    }

    /// This too goes with [`Meter::processed_and_delivered`], and has each consumer with its number.
    #[inline]
    pub fn processed_by(&mut self, partition: usize, counts: impl IntoIterator<Item = (u32, u64)>) {
        let group = self.catalog.group_partitions[partition].group;
        for (consumer, count) in counts {
            self.consumer_counts(group, consumer)[0] += count;
        }
    }

    #[inline]
    fn consumer_counts(&mut self, group: usize, consumer: u32) -> &mut [u64; 2] {
        let counts = &mut self.by_consumer[group];
        if counts.len() <= consumer as usize {
            counts.resize(consumer as usize + 1, [0; 2]);
        }
        &mut counts[consumer as usize]
    }

    pub fn unreplicated(&mut self, record: Record, log: usize) {
        for view in self.views.iter_mut().filter(|view| view.includes(record, self.catalog)) {
            view.produced[log] += 1;
            for &partition in &self.catalog.readers_of_log[log] {
                view.partitions[partition].lose_unreplicated();
            }
        }
    }

    pub fn lost(&mut self, partition: usize, offsets: Range<u64>, log: &Log, now: Nanos) {
        let kept_from = log.start.clamp(offsets.start, offsets.end);
        self.leave_unread(partition, offsets.start..kept_from, Unread::Expired, log, now);
        self.leave_unread(partition, kept_from..offsets.end, Unread::Skipped, log, now);
    }

    pub fn compacted(&mut self, partition: usize, offsets: &[u64], log: &Log, now: Nanos) {
        if !offsets.is_empty() {
            self.leave_unread(partition, offsets.iter().copied(), Unread::Compacted, log, now);
        }
    }

    fn leave_unread(
        &mut self,
        partition: usize,
        offsets: impl Iterator<Item = u64>,
        why: Unread,
        log: &Log,
        now: Nanos,
    ) {
        let (mut counts, mut cursor) = (vec![0; self.views.len()], Cursor::default());
        for entry in offsets.map(|offset| log.entry(offset, &mut cursor)) {
            for (count, view) in counts.iter_mut().zip(&mut self.views) {
                if view.includes(entry.record, self.catalog) {
                    let age = &mut view.partitions[partition].peak_age;
                    (*count, *age) = (*count + 1, (now - entry.created()).max(*age));
                }
            }
            if !entry.is_emitted() {
                self.splits.settled(entry.record, now);
            }
        }
        for (view, count) in self.views.iter_mut().zip(counts) {
            view.partitions[partition].lose(count, why, now);
            view.partitions[partition].sums.iter().for_each(|&sum| self.sums[sum].lose(count));
        }
        self.last_settled[partition] = now;
    }
}

impl Findings for Meter<'_> {
    #[inline(always)]
    fn note(&mut self, finding: Finding, about: &Handling) {
        let (partition, record, consumer) =
            (about.partition as usize, about.entry.record, about.consumer.into());
        let group = self.catalog.group_partitions[partition].group;
        if finding == Finding::Delivered
            && let Some(latencies) = &mut self.stage_latencies
        {
            latencies.record(partition, &about.entry.as_appended(), Some(consumer), about.at);
        }
        match finding {
            Finding::Processed => self.consumer_counts(group, consumer)[0] += 1,
            Finding::Duplicate => self.consumer_counts(group, consumer)[1] += 1,
            Finding::Delivered if !self.latencies.needs_each_record() => {
                let (records, finishes) = &mut self.delivered[partition];
                records.push(about.entry.as_created());
                return finishes.push(about.at);
            }
            Finding::Delivered => {
                let (count, sum) = &mut self.by_stream[group][record.stream()];
                (*count, *sum) = (*count + 1, *sum + u128::from(about.at - about.entry.created()));
                return self.latencies.record(partition, &about.entry, Some(consumer), about.at);
            }
            _ => {}
        }
        if matches!(finding, Finding::Processed | Finding::DeadLetter) && !about.entry.is_emitted()
        {
            self.splits.settled(record, about.at);
        }
        for view in self.views.iter_mut().filter(|view| view.includes(record, self.catalog)) {
            view.partitions[partition].note(finding, about);
        }
    }

    #[inline(always)]
    fn sample_at(&self, time: Nanos) -> Sample {
        let taken = self.observations.times.len();
        (taken - usize::from(time <= self.schedule[taken - 1])) as Sample
    }
}
