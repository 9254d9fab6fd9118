//! Writes the state of the run into [`Observations`].

use rustc_hash::FxHashMap;

use super::Meter;
use crate::model::Scenario;
use crate::observed::{
    ConsumerHistory, GroupHistory, GroupPartitionCounts, GroupPartitionHistory, Observations,
    Series, TenantTotals, View,
};
use crate::sim::catalog::{Catalog, Reader};
use crate::sim::consume::{self, RecordId};
use crate::sim::effects::Merger;
use crate::sim::group::Group;
use crate::sim::produce::{Emitter, Producer, Sender, Shed, Shedding};
use crate::sim::store::{Cursor, Entry, Log, Offsets};
use crate::units::Nanos;

/// The parts of the engine that a sample reads.
#[derive(Clone, Copy)]
pub struct State<'a> {
    pub now: Nanos,
    pub logs: &'a [Log],
    pub partitions: &'a [consume::GroupPartition],
    pub producers: &'a [Producer],
    pub emitters: &'a [Emitter],
    pub settled: &'a [Offsets],
    pub shedding: &'a Shedding,
}

pub fn blank<'a>(
    scenario: &Scenario,
    catalog: &Catalog,
    tenants: impl Iterator<Item = &'a String>,
) -> Observations {
    let view = View {
        produced: vec![Series::default(); catalog.topic_partitions.len()],
        group_partitions: vec![GroupPartitionCounts::default(); catalog.group_partitions.len()],
        ..View::default()
    };
    let partition = |&Reader { group, log }| GroupPartitionHistory {
        group,
        partition: log,
        ..GroupPartitionHistory::default()
    };
    Observations {
        partitions: catalog.topic_partitions.clone(),
        group_partitions: catalog.group_partitions.iter().map(partition).collect(),
        bytes: view.produced.clone(),
        by_tenant: tenants.map(|name| (name.clone(), view.clone())).collect(),
        all: view,
        groups: vec![GroupHistory::default(); scenario.setup.groups.len()],
        ..Observations::default()
    }
}

fn views(observations: &mut Observations) -> impl Iterator<Item = &mut View> {
    [&mut observations.all].into_iter().chain(observations.by_tenant.iter_mut().map(|it| &mut it.1))
}

impl Meter<'_> {
    /// Takes a sample, and returns when the oldest record that waits for each group was created.
    pub fn sample(
        &mut self,
        state: State,
        groups: &mut [Group],
        mergers: &mut [Option<Merger>],
    ) -> Vec<Nanos> {
        let index = self.observations.times.len();
        self.observations.times.push(state.now);
        self.observations.split_orders.record(index, self.splits.count);
        self.sample_producers(index, state);
        for (group, merger) in groups.iter_mut().zip(mergers) {
            self.sample_group(index, state.now, group, merger.as_mut());
        }
        self.sample_partitions(index, state, groups)
    }

    fn sample_partitions(&mut self, index: usize, state: State, groups: &[Group]) -> Vec<Nanos> {
        let now = state.now;
        let mut oldest_by_group = vec![now; groups.len()];
        let mut hidden: FxHashMap<usize, Vec<Entry>> = FxHashMap::default();
        for transactions in state.emitters.iter().flat_map(|it| &it.transactions) {
            transactions
                .hidden()
                .for_each(|(entry, log)| hidden.entry(log).or_default().push(entry));
        }
        for (partition, &Reader { group, log }) in self.catalog.group_partitions.iter().enumerate()
        {
            let hidden = hidden.get(&log).map_or(&[][..], Vec::as_slice);
            let (log, progress) = (&state.logs[log], &state.partitions[partition]);
            let committed_lag = log.end() + hidden.len() as u64 - progress.committed().unwrap_or(0);
            self.observations.group_partitions[partition]
                .committed_lag
                .record(index, committed_lag);
            for (view, out) in self.views.iter_mut().zip(views(&mut self.observations)) {
                let settled = &state.settled[partition];
                let created = view.oldest(partition, log, settled, self.catalog).unwrap_or(now);
                let hidden = hidden.iter().filter(|it| view.includes(it.record, self.catalog));
                let (count, oldest) =
                    hidden.fold((0, created), |(count, at), it| (count + 1, at.min(it.created())));
                view.sample_partition(
                    partition,
                    now - oldest,
                    count,
                    index,
                    now,
                    &mut out.group_partitions[partition],
                );
                let copies = view.copies[progress.log] - view.partitions[partition].copies_handled;
                out.group_partitions[partition].unhandled_copies.record(index, copies);
                oldest_by_group[group] = oldest_by_group[group].min(created);
            }
            if let Some(queue) = groups[group].delivery.queue() {
                let own = partition - self.catalog.partitions_of_group[group].start;
                let is_held = queue.holds_back(own, progress, log);
                self.observations.group_partitions[partition]
                    .held_back
                    .record(index, is_held.into());
            }
            let first = self.views[0].partitions[partition].oldest.first;
            let failures = groups[group].consumers.rules.config.failures.as_ref();
            let is_stuck = failures.filter(|_| first < log.end()).is_some_and(|failures| {
                let entry = || log.entry(first, &mut Cursor::default());
                consume::never_ends(
                    failures,
                    RecordId { partition, offset: first },
                    self.catalog,
                    entry,
                )
            });
            self.observations.group_partitions[partition].stuck.record(index, is_stuck.into());
        }
        oldest_by_group
    }

    fn sample_producers(&mut self, index: usize, state: State) {
        for (series, &(_, bytes)) in self.observations.bytes.iter_mut().zip(&self.appended) {
            series.record(index, bytes);
        }
        self.observations.all.emitted.record(index, state.emitters.iter().map(|it| it.sent).sum());
        let tenants = state.shedding.by_tenant.iter().map(|&(_, shed)| shed);
        let sheds = [state.shedding.total()].into_iter().chain(tenants);
        for ((view, out), shed) in
            self.views.iter_mut().zip(views(&mut self.observations)).zip(sheds)
        {
            let mut produced = 0;
            for (series, &count) in out.produced.iter_mut().zip(&view.produced) {
                series.record(index, count);
                produced += count;
            }
            let unsent_by = |(sender, may_hold_copies): (&Sender, bool)| match view.filter.tenant {
                None if !may_hold_copies => sender.unsent(),
                _ => {
                    let firsts = sender.each_unsent().filter(|it| !it.0.is_copy());
                    firsts.filter(|it| view.includes(it.0.record, self.catalog)).count() as u64
                }
            };
            let producers = state.producers.iter().map(|it| (&it.sender, false));
            let emitters = state.emitters.iter().map(|it| (&it.sender, it.has_sent_copy));
            let unsent: u64 = producers.chain(emitters).map(unsent_by).sum();
            let offered = match view.filter.tenant {
                None => state.producers.iter().flat_map(|it| it.source.offered()).sum(),
                Some(_) => {
                    produced + shed.dropped + shed.deferred + shed.coalesced + shed.failed + unsent
                }
            };
            out.offered.record(index, offered);
            out.dropped.record(index, shed.dropped);
            out.deferred.record(index, shed.deferred);
            out.coalesced.record(index, shed.coalesced);
            out.diverted.record(index, shed.diverted);
            out.send_failures.record(index, shed.failed);
            out.unsent.record(index, unsent);
        }
    }

    fn sample_group(
        &mut self,
        index: usize,
        now: Nanos,
        group: &mut Group,
        merger: Option<&mut Merger>,
    ) {
        let id = group.consumers.group;
        let (out, processes) = (&mut self.observations.groups[id], &mut group.consumers.processes);
        let running = || processes.iter().filter(|process| process.running);
        out.members.record(index, running().count() as u64);
        match group.delivery.queue() {
            Some(queue) => out.expired_locks.record(index, queue.expired()),
            None => {
                let idle = running().filter(|process| process.consumer.partitions().is_empty());
                out.idle_members.record(index, idle.count() as u64);
            }
        }
        if let Some(merger) = merger {
            let held = merger.held();
            out.merge_buffer.record(index, held);
            out.peak_merge_buffer.record(index, std::mem::replace(&mut merger.peak, held));
            out.merge_gaps.record(index, merger.gaps);
        }
        out.consumers.resize(processes.len(), ConsumerHistory::default());
        for (number, (out, process)) in out.consumers.iter_mut().zip(processes).enumerate() {
            let [processed, duplicates] =
                self.by_consumer[id].get(number).copied().unwrap_or_default();
            let reading = process.consumer.sample(now);
            out.processed.record(index, processed);
            out.duplicates.record(index, duplicates);
            out.busy_us.record(index, (reading.busy / 1000) as u64);
            out.load_us.record(index, (reading.load / 1000) as u64);
            out.available_us.record(index, (process.available / 1000) as u64);
            out.in_flight.record(index, reading.in_flight);
            out.peak_in_flight.record(index, reading.peak_in_flight);
            out.in_flight_age.record(index, reading.in_flight_age);
        }
    }

    /// A copy of the samples so far, with the totals and timelines as they stand.
    pub fn snapshot(&self, state: State, groups: &[Group]) -> Observations {
        let mut observations = self.observations.clone();
        self.complete(&mut observations, state, groups);
        self.latencies.clone().write_to(&mut observations);
        self.stage_latencies.iter().for_each(|it| it.clone().write_to(&mut observations));
        observations
    }

    pub fn finish(mut self, state: State, groups: &[Group]) -> Observations {
        let mut observations = std::mem::take(&mut self.observations);
        self.complete(&mut observations, state, groups);
        self.latencies.write_to(&mut observations);
        self.stage_latencies.into_iter().for_each(|it| it.write_to(&mut observations));
        observations
    }

    fn complete(&self, observations: &mut Observations, state: State, groups: &[Group]) {
        self.views
            .iter()
            .zip(views(observations))
            .for_each(|(view, out)| view.complete(out, state.now));
        observations.summed_peaks = self.sums.iter().map(|it| (it.of.clone(), it.peak)).collect();
        for (index, partition) in observations.group_partitions.iter_mut().enumerate() {
            let (progress, log) = (&state.partitions[index], &state.logs[partition.partition]);
            (partition.tenures, partition.stalls) =
                groups[partition.group].consumers.history(index, progress, log, state.now);
        }
        for (out, group) in observations.groups.iter_mut().zip(groups) {
            out.rebalances.clone_from(&group.consumers.rebalances);
            out.pods.clone_from(&group.pods.counts);
            out.incidents.clone_from(&group.consumers.incidents);
            out.consumers.resize(group.consumers.processes.len(), ConsumerHistory::default());
            for (out, process) in out.consumers.iter_mut().zip(&group.consumers.processes) {
                out.halts.clone_from(&process.consumer.halts);
            }
        }
        let senders = state.producers.iter().map(|it| &it.sender);
        for sender in senders.chain(state.emitters.iter().map(|it| &it.sender)) {
            let age = sender.holds_since().map_or(0, |since| state.now - since);
            observations.unsent_age = observations.unsent_age.max(age);
            observations.longest_send = observations.longest_send.max(sender.longest_wait());
        }
        for (group, transactions) in
            state.emitters.iter().filter_map(|it| Some((it.group, it.transactions.as_ref()?)))
        {
            let out = &mut observations.groups[group];
            out.longest_commit_wait =
                out.longest_commit_wait.max(transactions.longest_wait(state.now));
            out.has_dead_transaction |= transactions.has_dead();
        }
        for (id, producer) in state.producers.iter().enumerate() {
            let config = &self.scenario.setup.producers[id];
            let (first, classes) =
                (self.catalog.streams_of_producer[id].start, config.size_classes());
            for (index, offered) in producer.source.offered().chunks(classes).enumerate() {
                let streams = first + index * classes..first + (index + 1) * classes;
                let shed = Shed::sum(&state.shedding.by_stream[streams.clone()]);
                let processed = |of_group: &Vec<(u64, u128)>| {
                    let own = streams
                        .clone()
                        .flat_map(|it| self.catalog.streams_from(it))
                        .map(|it| of_group[it]);
                    own.fold((0, 0), |sum, stream| (sum.0 + stream.0, sum.1 + stream.1))
                };
                observations.tenants.push(TenantTotals {
                    producer: id,
                    name: config.tenants.named.get(index).map(|tenant| tenant.name.clone()),
                    offered: offered.iter().sum(),
                    dropped: shed.dropped,
                    deferred: shed.deferred,
                    coalesced: shed.coalesced,
                    diverted: shed.diverted,
                    processed: self.by_stream.iter().map(processed).collect(),
                });
            }
        }
    }
}
