//! Takes what consumers did through mergers and sinks, and shows it to the checker and the meter.
//!
//! [`Accounting::enter`] is the way of one handling. `runs` and `pooled` do the same in bulk.

mod closing;
mod compacted;
mod crossings;
mod pooled;
mod runs;
mod sorting;

use self::crossings::Crossings;
pub use self::sorting::Sorting;
use self::sorting::{Pending, Step, TimeOrder};
use super::catalog::Catalog;
use super::check::Checker;
use super::consume::GroupPartition;
use super::effects::{Merger, Sinks};
use super::group::Group;
use super::handling::{Finding, Findings, Handling, Outcome};
use super::meter::Meter;
use super::produce::Producer;
use super::risks::Risks;
use super::store::{Cursor, Entry, LiveOrders, Log, Offsets, Record};
#[cfg(test)]
use super::tests::history;
use crate::model::{GroupId, Scenario};
use crate::observed::Cause;
use crate::units::Nanos;

pub struct Accounting<'a> {
    catalog: &'a Catalog,
    /// For each partition: the offsets that are processed, dead letters, compacted or lost.
    pub settled: Vec<Offsets>,
    /// For each partition: the sorted offsets that compaction has removed, until they are settled.
    removed: Vec<Vec<u64>>,
    /// Each group's merger, if it has one.
    pub mergers: Vec<Option<Merger>>,
    /// The groups of the stage under way whose mergers can give up on a gap.
    limited_mergers: Vec<GroupId>,
    sinks: Sinks<'a>,
    /// For each group that emits: the handlings that have taken effect, and whether each was a replay.
    pub outboxes: Vec<Option<TimeOrder<bool>>>,
    pub checker: Checker<'a>,
    pub meter: Meter<'a>,
    /// Handlings that must wait until every consumer has finished the block.
    pending: TimeOrder,
    handed_out: TimeOrder<()>,
    crossings: Crossings,
    as_created: Vec<Record>,
    by_partition: Vec<Handling>,
    // These buffers are empty between calls.
    released: Vec<Handling>,
    gathered: (Vec<Record>, Vec<Nanos>),
}

impl<'a> Accounting<'a> {
    /// `logs` hold any starting backlog.
    pub fn new(
        scenario: &'a Scenario,
        catalog: &'a Catalog,
        risks: &[Risks],
        logs: &[Log],
    ) -> Self {
        let setup = &scenario.setup;
        let mergers: Vec<_> =
            setup.groups.iter().map(|group| Merger::new(group, setup, catalog)).collect();
        Self {
            catalog,
            settled: vec![Offsets::default(); catalog.group_partitions.len()],
            removed: vec![Vec::new(); catalog.group_partitions.len()],
            limited_mergers: Vec::new(),
            mergers,
            sinks: Sinks::new(setup, catalog, risks),
            outboxes: (setup.groups.iter())
                .map(|group| (!group.emits.is_empty()).then(TimeOrder::default))
                .collect(),
            checker: Checker::new(setup, catalog, risks),
            meter: Meter::new(scenario, catalog, logs),
            pending: TimeOrder::default(),
            handed_out: TimeOrder::default(),
            crossings: Crossings::default(),
            as_created: Vec::new(),
            by_partition: Vec::new(),
            released: Vec::new(),
            gathered: Default::default(),
        }
    }

    /// The groups that `is_in_stage` picks are the next to run through the block.
    pub fn begin_stage(&mut self, is_in_stage: impl Fn(GroupId) -> bool) {
        let is_limited = |&id: &GroupId| self.mergers[id].as_ref().is_some_and(Merger::can_give_up);
        let groups = (0..self.mergers.len()).filter(|&id| is_in_stage(id));
        self.limited_mergers = groups.filter(is_limited).collect();
    }

    /// Enters one attempt, after every earlier one of its order, tenant and partition.
    #[inline(always)]
    fn enter(&mut self, attempt: &Handling, cause: &Option<Cause>) {
        #[cfg(test)]
        history::note(|history| history.attempts.push(*attempt));
        self.checker.see_attempt(attempt, cause, &mut self.meter);
        let settled = &mut self.settled[attempt.partition as usize];
        let has_merger = self.mergers[self.catalog.group_of(attempt)].is_some();
        match attempt.outcome {
            Outcome::Retried => self.meter.note(Finding::Retry, attempt),
            Outcome::DeadLetter if settled.insert(attempt.offset) => {
                self.meter.note(Finding::DeadLetter, attempt)
            }
            Outcome::Handled if attempt.entry.is_copy() => {
                let is_first = settled.insert(attempt.offset);
                if is_first {
                    self.meter.note(Finding::CopyHandled, attempt);
                }
                if !has_merger {
                    self.take_effect(attempt, is_first);
                }
            }
            Outcome::Handled if settled.insert(attempt.offset) => {
                self.meter.note(Finding::Processed, attempt);
                if has_merger {
                    return self.merge(attempt);
                }
                self.meter.note(Finding::Delivered, attempt);
                self.take_effect(attempt, true);
            }
            Outcome::Handled if !has_merger => self.take_effect(attempt, false),
            // A merger knows a replay by its sequence number, and drops it.
            Outcome::Handled | Outcome::DeadLetter => {}
        }
    }

    /// Writes to the group's sink, and leaves the handling for its emitters. `is_first` says whether
    /// the group handles this offset for the first time.
    #[inline(always)]
    fn take_effect(&mut self, handling: &Handling, is_first: bool) {
        self.sinks.write(handling, is_first, &mut self.meter);
        if let Some(outbox) = &mut self.outboxes[self.catalog.group_of(handling)] {
            outbox.add(!is_first, [*handling]);
        }
    }

    /// The first handlings that a group has finished just now, and has yet to emit for.
    pub fn unsent(&self, group: GroupId) -> impl Iterator<Item = &Handling> {
        let waiting = self.outboxes[group].iter().flat_map(TimeOrder::waiting);
        waiting.filter(|it| !it.step).map(|it| &it.handling)
    }

    /// Takes a first handling through its group's merger.
    fn merge(&mut self, handling: &Handling) {
        let merger = self.mergers[self.catalog.group_of(handling)].as_mut().expect("it merges");
        merger.accept(handling, self.catalog, &mut self.released);
        self.flush_mergers(handling.at);
    }

    /// Delivers what mergers have let go, and what can wait no longer at `now`. Groups may share a
    /// sink, so this goes in time order across them.
    fn flush_mergers(&mut self, now: Nanos) {
        while let Some(((at, place), group)) = (self.limited_mergers.iter())
            .filter_map(|&group| Some((self.mergers[group].as_mut()?.overdue(now)?, group)))
            .min()
        {
            self.mergers[group].as_mut().expect("it merges").release(place, at, &mut self.released);
        }
        let mut released = std::mem::take(&mut self.released);
        for handling in released.drain(..) {
            #[cfg(test)]
            history::note(|history| history.releases.push((history.attempts.len(), handling)));
            self.meter.note(Finding::Delivered, &handling);
            self.checker.see_delivery(&handling, &mut self.meter);
            self.take_effect(&handling, true);
        }
        self.released = released;
    }

    /// Delivers first handlings that are in time order and counted already.
    #[inline]
    fn deliver_all(
        &mut self,
        partition: usize,
        records: &[Record],
        handling: impl Fn(usize) -> Handling,
    ) {
        let group = self.catalog.group_partitions[partition].group;
        self.checker.see_deliveries(group, records, &handling, &mut self.meter);
        self.sinks.write_all(group, records, &handling, &mut self.meter);
        if let Some(outbox) = &mut self.outboxes[group] {
            outbox.add(false, (0..records.len()).map(handling));
        }
    }

    /// Brings into the cache what entering these handlings will need.
    #[inline]
    fn warm_up<'h>(&self, handlings: impl Iterator<Item = &'h Handling> + Clone) {
        let Some(second) = handlings.clone().nth(1) else { return };
        let (group, entries) = (self.catalog.group_of(second), handlings.map(|it| &it.entry));
        self.checker.warm_up(group, entries.clone());
        self.sinks.warm_up(group, entries);
    }

    /// Enters all that had to wait for the end of the block.
    pub fn end_block(&mut self, partitions: &[GroupPartition], end: Nanos) {
        let mut pending = std::mem::take(&mut self.pending);
        for part in pending.take_before(Nanos::MAX).chunks(128) {
            self.warm_up(part.iter().map(|it| &it.handling));
            for Pending { handling, step } in part.iter() {
                if !self.limited_mergers.is_empty() {
                    self.flush_mergers(handling.at);
                }
                match step {
                    Step::Enter => self.enter(
                        handling,
                        partitions[handling.partition as usize].cause_at(handling.at),
                    ),
                    Step::Merge => self.merge(handling),
                    Step::Deliver => {
                        self.checker.see_delivery(handling, &mut self.meter);
                        self.take_effect(handling, true);
                    }
                }
            }
        }
        self.pending = pending;
        self.flush_mergers(end);
    }

    /// Counts as lost the records that the group has passed over.
    pub fn enter_losses(
        &mut self,
        group: &Group,
        partitions: &[GroupPartition],
        logs: &[Log],
        now: Nanos,
    ) {
        self.enter_compacted(group, partitions, logs, now);
        for (index, offsets) in group.consumers.passed_over(partitions, logs, &self.settled) {
            let log = &logs[partitions[index].log];
            self.settled[index].insert_all(offsets.clone());
            self.checker.see_loss(index, offsets.clone(), log, partitions[index].cause);
            self.meter.lost(index, offsets, log, now);
        }
    }

    /// Counts as lost, for every group that reads their logs, records that never reached them.
    pub fn enter_unreplicated(&mut self, records: impl Iterator<Item = (Entry, usize)>) {
        for (entry, log) in records {
            #[cfg(test)]
            history::note(|history| history.unreplicated.push(log));
            self.meter.unreplicated(entry.record, log);
            for &partition in &self.catalog.readers_of_log[log] {
                self.checker.see_unreplicated(partition, entry);
            }
        }
    }

    /// Starts to follow the open orders for splits. This must come before any route changes.
    pub fn watch_for_splits(&mut self, producers: &[Producer], logs: &[Log]) {
        let oldest = producers.iter().map(Producer::oldest_unfinished).min().unwrap_or(0);
        let (splits, streams) = (&mut self.meter.splits, &self.catalog.streams_of_producer);
        let first_new = splits.watch_from(oldest);
        for (settled, reader) in self.settled.iter().zip(&self.catalog.group_partitions) {
            let (log, mut cursor) = (&logs[reader.log], Cursor::default());
            for hole in settled.holes(log.end()) {
                log.each(hole, &mut cursor, |_, entry @ Entry { record, .. }| {
                    if record.order() >= first_new
                        && !entry.is_emitted()
                        && let Some(id) =
                            streams.iter().position(|it| it.contains(&record.stream()))
                    {
                        splits.appended(
                            record,
                            producers[id].sender.routing.route_of(record.order()),
                            1,
                        );
                    }
                });
            }
        }
        for Producer { sender, .. } in producers {
            for (Entry { record, .. }, log) in
                sender.each_unsent().filter(|it| it.0.record.order() >= first_new)
            {
                let readers = self.catalog.readers_of_log[log].len();
                splits.appended(record, sender.routing.route_of(record.order()), readers);
            }
        }
    }

    /// For each log, the lowest offset that some group has yet to settle.
    pub fn consumed(&self, logs: &[Log]) -> Vec<u64> {
        let watermark = |&partition: &usize| self.settled[partition].watermark();
        let readers = self.catalog.readers_of_log.iter().zip(logs);
        readers
            .map(|(partitions, log)| partitions.iter().map(watermark).fold(log.end(), u64::min))
            .collect()
    }

    /// Forgets the orders that are neither `live` nor waiting in a merger.
    pub fn keep_only(&mut self, mut live: LiveOrders) {
        let waiting = self.mergers.iter().flatten().flat_map(Merger::waiting);
        let unsent = self.outboxes.iter().flatten().flat_map(TimeOrder::waiting);
        waiting
            .chain(unsent.map(|it| &it.handling))
            .for_each(|it| live.mark(it.entry.record.order()));
        self.mergers.iter_mut().flatten().for_each(|merger| merger.keep_only(&live));
        self.sinks.keep_only(&live);
        self.checker.keep_only(&live);
        self.meter.splits.keep_only(&live);
    }

    /// The size of what it keeps about orders.
    pub fn bytes(&self) -> usize {
        let mergers: usize = self.mergers.iter().flatten().map(Merger::bytes).sum();
        mergers + self.sinks.bytes() + self.checker.bytes() + self.meter.splits.bytes()
    }
}
