//! A group's consumer processes, and the record of which partitions they had when.

use std::ops::Range;
use std::sync::Arc;

use super::metadata::Metadata;
use crate::model::{GroupId, Setup, TopicPartition};
use crate::observed::{CauseKind, Incident, IncidentKind, Rebalance, Tenure};
use crate::sim::catalog::Catalog;
use crate::sim::consume::{Cluster, Consumer, GroupPartition, RecordId, Rules};
use crate::sim::fast_path::FastPath;
use crate::sim::store::{Cursor, Log, Offsets};
use crate::units::Nanos;

pub struct Consumers {
    pub group: GroupId,
    /// What a process that starts now goes by.
    pub rules: Arc<Rules>,
    pub metadata: Metadata,
    /// The index is the consumer's number, which a restart reuses.
    pub processes: Vec<Process>,
    pub partitions: Range<usize>,
    ownership: Vec<Ownership>,
    pub incidents: Vec<Incident>,
    pub rebalances: Vec<Rebalance>,
    /// The first complaint about a team's own assignor, which ends the run.
    pub failure: Option<String>,
    /// Whether a reading position has moved since losses were last entered.
    pub has_moved: bool,
}

pub struct Process {
    pub consumer: Consumer,
    /// It keeps the assignor and the Kafka settings that it started with.
    pub rules: Arc<Rules>,
    pub running: bool,
    /// What it will do at its next poll.
    pub intent: Option<Intent>,
    /// It has let go of its partitions, and has yet to leave the group.
    pub is_closing: bool,
    /// The positions that it will commit as an outsider when its batch ends.
    pub late_commit: Vec<RecordId>,
    /// The time of the latest freeze.
    pub frozen: Range<Nanos>,
    /// The worker time that has been on offer so far.
    pub available: u128,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Join,
    Close { restart_after: Option<Nanos> },
}

#[derive(Clone, Default)]
struct Ownership {
    tenures: Vec<Tenure>,
    stalls: Vec<(Nanos, Nanos)>,
    /// When its last owner stopped working.
    left_at: Nanos,
    /// When the first record came that waits for an owner, once retention could have deleted it.
    first_waiting: Option<Nanos>,
    /// Where no partition has an owner: whether some consumer reads it.
    is_served: bool,
}

impl Consumers {
    pub fn new(group: GroupId, rules: Rules, setup: &Setup, catalog: &Catalog) -> Self {
        let partitions = catalog.partitions_of_group[group].clone();
        Self {
            group,
            rules: Arc::new(rules),
            metadata: Metadata::new(group, setup),
            processes: Vec::new(),
            ownership: vec![Ownership::default(); partitions.len()],
            partitions,
            incidents: Vec::new(),
            rebalances: Vec::new(),
            failure: None,
            has_moved: false,
        }
    }

    pub fn grow_to(&mut self, count: u32, catalog: &Catalog) {
        for number in self.processes.len() as u32..count {
            let consumer = Consumer::new(number, &self.rules, catalog);
            let process = Process {
                consumer,
                rules: self.rules.clone(),
                running: false,
                intent: None,
                is_closing: false,
                late_commit: Vec::new(),
                frozen: 0..0,
                available: 0,
            };
            self.processes.push(process);
        }
    }

    pub fn process(&mut self, number: u32) -> &mut Process {
        &mut self.processes[number as usize]
    }

    pub fn running(&self) -> impl Iterator<Item = u32> {
        self.processes.iter().zip(0..).filter(|(process, _)| process.running).map(|it| it.1)
    }

    pub fn note(&mut self, at: Nanos, consumer: Option<u32>, kind: IncidentKind) {
        self.incidents.push(Incident { at, consumer, kind });
    }

    /// A rebalance that is under way takes in any further cause.
    pub fn begin_rebalance(&mut self, cause: IncidentKind, now: Nanos) {
        if self.rebalances.last().is_none_or(|last| last.completed.is_some()) {
            self.rebalances.push(Rebalance { started: now, completed: None, cause, members: 0 });
        }
    }

    pub fn complete_rebalance(&mut self, members: usize, now: Nanos) {
        if let Some(open) = self.rebalances.last_mut().filter(|last| last.completed.is_none()) {
            (open.completed, open.members) = (Some(now), members as u32);
        }
    }

    /// The sorted indices of the group's partitions for these `places`.
    pub fn partitions_for(&self, places: &[TopicPartition], catalog: &Catalog) -> Vec<usize> {
        let mut partitions: Vec<_> =
            places.iter().flat_map(|&it| catalog.group_partition(self.group, it)).collect();
        partitions.sort_unstable();
        partitions
    }

    pub fn polls_at(&self, number: u32, now: Nanos) -> bool {
        self.processes[number as usize].consumer.polls_at(now, &self.rules)
    }

    pub fn earliest_poll(&mut self, number: u32, now: Nanos, cluster: &mut Cluster) -> Nanos {
        let Process { consumer, rules, .. } = self.process(number);
        consumer.earliest_poll(now, rules, cluster)
    }

    pub fn commit_on_revoke(&mut self, number: u32, now: Nanos, cluster: &mut Cluster) {
        let Process { consumer, rules, .. } = self.process(number);
        consumer.commit_on_revoke(now, rules, cluster);
    }

    pub fn restart_commit_timer(&mut self, number: u32, now: Nanos, elapsed: f64) {
        let Process { consumer, rules, .. } = self.process(number);
        consumer.restart_commit_timer(now, elapsed, rules);
    }

    /// Makes the consumer read those of `partitions` that it does not read already.
    pub fn give(&mut self, number: u32, partitions: &[usize], now: Nanos, cluster: &mut Cluster) {
        for &partition in partitions {
            match cluster.partitions[partition].owner {
                Some(owner) => assert_eq!(owner, number, "a partition has one owner in a group"),
                None => {
                    let log = &cluster.logs[cluster.partitions[partition].log];
                    let stall = self.stall(partition, &cluster.partitions[partition], log, now);
                    let ownership = &mut self.ownership[partition - self.partitions.start];
                    ownership.stalls.extend(stall);
                    let unbroken = |last: &mut Tenure| (last.consumer, last.to) == (number, now);
                    let from = ownership.tenures.pop_if(unbroken).map_or(now, |last| last.from);
                    ownership.tenures.push(Tenure { consumer: number, from, to: Nanos::MAX });
                    let Process { consumer, rules, .. } = self.process(number);
                    consumer.acquire(partition, now, rules, cluster);
                    self.has_moved = true;
                }
            }
        }
    }

    /// Notes whether any consumer reads a partition of a group that gives it no owner.
    pub fn serve(&mut self, index: usize, is_served: bool, now: Nanos, cluster: &Cluster) {
        let partition = &cluster.partitions[index];
        let stall = self.stall(index, partition, &cluster.logs[partition.log], now);
        let ownership = &mut self.ownership[index - self.partitions.start];
        if std::mem::replace(&mut ownership.is_served, is_served) != is_served {
            ownership.stalls.extend(stall);
            (ownership.left_at, ownership.first_waiting) = (now, None);
        }
    }

    /// Takes from the consumer every partition that is not in the sorted list `keep`.
    pub fn take(
        &mut self,
        number: u32,
        keep: &[usize],
        why: CauseKind,
        now: Nanos,
        cluster: &mut Cluster,
    ) {
        let Process { consumer, frozen, .. } = &self.processes[number as usize];
        let (partitions, is_frozen) = (without(consumer.partitions(), keep), frozen.contains(&now));
        // Records that were waiting for a frozen owner go on waiting for the next one.
        let stall = |&index: &usize| {
            let partition = &cluster.partitions[index];
            let (first, log) = (partition.first_unfinished(), &cluster.logs[partition.log]);
            Some((index, self.frozen_stall(index, first, log, now)?.0))
        };
        let stalled: Vec<_> = partitions.iter().filter(|_| is_frozen).filter_map(stall).collect();
        let Process { consumer, rules, .. } = self.process(number);
        consumer.revoke(&partitions, why, now, rules, cluster);
        self.release(number, now, cluster.partitions);
        for (index, since) in stalled {
            self.ownership[index - self.partitions.start].left_at = since;
        }
        self.has_moved = true;
    }

    /// A member inside `poll()` gives up what is not in the sorted list `keep`, and runs its callback.
    pub fn revoke(&mut self, number: u32, keep: &[usize], now: Nanos, cluster: &mut Cluster) {
        let consumer = &mut self.processes[number as usize].consumer;
        if !without(consumer.partitions(), keep).is_empty() {
            consumer.call_back(now, self.rules.config.membership.revoke_time);
        }
        self.take(number, keep, CauseKind::Revocation, now, cluster);
    }

    /// Runs the callback of a member that is about to be given `partitions`, if any of them is new.
    pub fn prepare_for(
        &mut self,
        number: u32,
        partitions: &[usize],
        now: Nanos,
        cluster: &Cluster,
    ) {
        if partitions.iter().any(|&index| cluster.partitions[index].owner.is_none()) {
            let time = self.rules.config.membership.assign_time;
            self.process(number).consumer.call_back(now, time);
        }
    }

    /// Takes every partition from a consumer that is no longer a member.
    pub fn take_all(&mut self, number: u32, why: CauseKind, now: Nanos, cluster: &mut Cluster) {
        self.take(number, &[], why, now, cluster);
        self.process(number).consumer.refuse_commits(false);
    }

    /// Ends the consumer's tenure of the partitions that it let go of at `at`.
    pub fn release(&mut self, number: u32, at: Nanos, partitions: &mut [GroupPartition]) {
        for partition in self.processes[number as usize].consumer.release(partitions) {
            let ownership = &mut self.ownership[partition - self.partitions.start];
            ownership.tenures.last_mut().expect("an owned partition has a tenure").to = at;
            // A stall that ended with a freeze just now goes on.
            let unbroken = ownership.stalls.last().filter(|&&(_, to)| to == at);
            ownership.left_at = unbroken.map_or(at, |&(from, _)| from);
            ownership.first_waiting = None;
        }
    }

    /// Whether the consumer has yet to finish records that retention has deleted, which are lost if
    /// it lets go of them.
    pub fn holds_deleted(&self, number: u32, cluster: &Cluster) -> bool {
        let partitions = self.processes[number as usize].consumer.partitions().iter();
        let mut partitions = partitions.map(|&index| &cluster.partitions[index]);
        partitions.any(|partition| partition.first_unfinished() < cluster.logs[partition.log].start)
    }

    /// The time until `now` in which records have waited for the partition to get an owner.
    fn stall(
        &self,
        index: usize,
        partition: &GroupPartition,
        log: &Log,
        now: Nanos,
    ) -> Option<(Nanos, Nanos)> {
        let ownership = &self.ownership[index - self.partitions.start];
        let left = (!ownership.is_served).then_some(ownership.left_at)?;
        Some((left.max(self.first_waiting(index, partition, log)?), now))
            .filter(|(from, to)| from < to)
    }

    /// When the first record was appended that has waited for the partition's next owner.
    fn first_waiting(&self, index: usize, partition: &GroupPartition, log: &Log) -> Option<Nanos> {
        self.ownership[index - self.partitions.start].first_waiting.or_else(|| {
            let first = Some(partition.resumes_at(log)).filter(|&first| first < log.end())?;
            Some(log.entry(first, &mut Cursor::default()).record.appended)
        })
    }

    /// This must come before retention deletes records, because their times go with them.
    pub fn note_first_waiting(&mut self, partitions: &[GroupPartition], logs: &[Log]) {
        for index in self.partitions.clone().filter(|&index| partitions[index].owner.is_none()) {
            self.ownership[index - self.partitions.start].first_waiting =
                self.first_waiting(index, &partitions[index], &logs[partitions[index].log]);
        }
    }

    /// The time until `now` in which records have waited for the partition's frozen owner, which has
    /// finished all before the offset `first`.
    fn frozen_stall(
        &self,
        index: usize,
        first: u64,
        log: &Log,
        now: Nanos,
    ) -> Option<(Nanos, Nanos)> {
        let tenure = self.ownership[index - self.partitions.start].tenures.last()?;
        let first = Some(first).filter(|&first| first < log.end())?;
        let waiting = log.entry(first, &mut Cursor::default()).record.appended;
        let frozen = self.processes[tenure.consumer as usize].frozen.start;
        Some((frozen.max(tenure.from).max(waiting), now)).filter(|(from, to)| from < to)
    }

    /// Ends the stalls of a consumer's partitions, if its freeze ends now. If it has worked on
    /// since, `firsts` holds the first offset of each that it had not finished then.
    pub fn thaw(&mut self, number: u32, now: Nanos, firsts: Option<&[u64]>, cluster: &Cluster) {
        let process = &self.processes[number as usize];
        let partitions = process.consumer.partitions().iter().enumerate();
        for (at, &index) in partitions.filter(|_| process.frozen.end == now) {
            let partition = &cluster.partitions[index];
            let first = firsts.map_or(partition.first_unfinished(), |firsts| firsts[at]);
            let stall = self.frozen_stall(index, first, &cluster.logs[partition.log], now);
            self.ownership[index - self.partitions.start].stalls.extend(stall);
        }
    }

    /// A partition's tenures and stalls up to `now`.
    pub fn history(
        &self,
        index: usize,
        partition: &GroupPartition,
        log: &Log,
        now: Nanos,
    ) -> (Vec<Tenure>, Vec<(Nanos, Nanos)>) {
        let Ownership { mut tenures, mut stalls, .. } =
            self.ownership[index - self.partitions.start].clone();
        match tenures.last_mut().filter(|last| last.to == Nanos::MAX) {
            Some(open) => {
                open.to = now;
                let thawed = self.processes[open.consumer as usize].frozen.end < now;
                let stall = self.frozen_stall(index, partition.first_unfinished(), log, now);
                stalls.extend(stall.filter(|_| !thawed));
            }
            None => stalls.extend(self.stall(index, partition, log, now)),
        }
        (tenures, stalls)
    }

    /// Partitions whose next records retention has deleted go where `auto.offset.reset` says.
    pub fn follow_retention(&mut self, now: Nanos, cluster: &mut Cluster) {
        for index in self.partitions.clone() {
            let partition = &mut cluster.partitions[index];
            let start = cluster.logs[partition.log].start;
            match partition.owner {
                Some(owner) if partition.fetch.offset < start => {
                    let Process { consumer, rules, .. } = self.process(owner);
                    consumer.reset(index, now, rules, cluster);
                }
                None if partition.commit.offset.unwrap_or(0) < start => {
                    partition.note_cause(CauseKind::Retention, now)
                }
                _ => continue,
            }
            self.has_moved = true;
        }
    }

    /// Compaction has removed records of the partition, of which `last` has the highest offset.
    pub fn follow_compaction(
        &mut self,
        index: usize,
        last: u64,
        now: Nanos,
        cluster: &mut Cluster,
    ) {
        let partition = &cluster.partitions[index];
        if let Some(owner) = partition.owner.filter(|_| last >= partition.fetch.offset) {
            let Process { consumer, rules, .. } = self.process(owner);
            consumer.fetch_afresh(index, now, rules, cluster);
        }
        self.has_moved = true;
    }

    /// For each of the group's partitions, the offsets that may be handled without another fetch.
    pub fn held(&self, partitions: &[GroupPartition]) -> Vec<Vec<Range<u64>>> {
        let mut held = vec![Vec::new(); self.partitions.len()];
        let parked = partitions[self.partitions.clone()].iter().flat_map(|it| &it.retry_topic);
        // A late commit would leave these to the retry topic.
        let committers = self.processes.iter().filter(|it| !it.late_commit.is_empty());
        let retries = parked.chain(committers.flat_map(|it| it.consumer.failed_orphans()));
        let retries = retries.map(|it| (it.id.partition, it.id.offset..it.id.offset + 1));
        for (index, offsets) in
            self.processes.iter().flat_map(|it| it.consumer.holdings()).chain(retries)
        {
            held[index - self.partitions.start].push(offsets);
        }
        held
    }

    /// The unsettled offsets that reading has passed over and that nobody holds.
    pub fn passed_over(
        &self,
        partitions: &[GroupPartition],
        logs: &[Log],
        settled: &[Offsets],
    ) -> Vec<(usize, Range<u64>)> {
        let end = |index: usize| partitions[index].resumes_at(&logs[partitions[index].log]);
        // An owner holds all that it has fetched and not finished, so only what it counts as done
        // can be lost.
        let is_safe = |index: usize| {
            let partition = &partitions[index];
            settled[index].watermark() >= end(index)
                || partition.owner.is_some() && settled[index].is_superset(partition.done())
        };
        let mut passed = Vec::new();
        if self.partitions.clone().all(is_safe) && FastPath::NoLoss.take() {
            return passed;
        }
        for (index, held) in self.partitions.clone().zip(self.held(partitions)) {
            if settled[index].watermark() < end(index) {
                let mut covered = settled[index].clone();
                held.into_iter().for_each(|offsets| covered.insert_all(offsets));
                passed.extend(covered.holes(end(index)).into_iter().map(|hole| (index, hole)));
            }
        }
        passed
    }
}

/// `partitions` less those in the sorted list `others`.
pub fn without(partitions: &[usize], others: &[usize]) -> Vec<usize> {
    partitions
        .iter()
        .copied()
        .filter(|partition| others.binary_search(partition).is_err())
        .collect()
}
