//! The first ordering violation, duplicate and loss, kept so that a person can follow them.

use std::collections::VecDeque;
use std::ops::Range;

use crate::observed::{Cause, CauseKind, Trace, TraceKind, TracedRecord};
use crate::sim::catalog::Catalog;
use crate::sim::handling::Handling;
use crate::sim::risks::Risks;
use crate::units::Nanos;

/// A replay begins at the lowest unfinished offset or before it, so its first duplicate is near.
const REMEMBERED_SPAN: u64 = 4096;

/// Faults are ranked by time, partition and offset, and the least is the first.
type Rank = (Nanos, u32, u64);

pub struct Evidence<'a> {
    catalog: &'a Catalog,
    violation: Option<(Rank, Trace)>,
    duplicate: Option<(Rank, Trace)>,
    loss: Option<Trace>,
    /// For each partition that can be replayed: the first handlings that may be repeated.
    handled: Vec<Option<VecDeque<FirstHandling>>>,
}

struct FirstHandling {
    offset: u64,
    consumer: u32,
    at: Nanos,
}

impl FirstHandling {
    #[inline(always)]
    fn of(&Handling { offset, consumer, at, .. }: &Handling) -> Self {
        Self { offset, consumer: consumer.into(), at }
    }
}

impl<'a> Evidence<'a> {
    pub fn new(catalog: &'a Catalog, risks: &[Risks]) -> Self {
        let handled =
            catalog.group_partitions.iter().map(|it| risks[it.group].replay.then(VecDeque::new));
        Self { catalog, violation: None, duplicate: None, loss: None, handled: handled.collect() }
    }

    pub(super) fn remembers(&self, partition: usize) -> bool {
        self.handled[partition].is_some()
    }

    #[inline]
    pub(super) fn remember(&mut self, handling: &Handling, watermark: u64) {
        let Some(handled) = &mut self.handled[handling.partition as usize] else { return };
        let wanted = self.duplicate.as_ref().is_none_or(|(first, _)| handling.at <= first.0);
        if wanted && handling.offset < watermark + REMEMBERED_SPAN {
            handled.push_back(FirstHandling::of(handling));
        }
    }

    /// Remembers handlings within `unfinished`, unless that depends on the watermark at each.
    #[inline]
    pub(super) fn remember_all(
        &mut self,
        partition: usize,
        handlings: &[Handling],
        unfinished: Range<u64>,
    ) -> bool {
        let Some(handled) = &mut self.handled[partition] else { return true };
        let until = self.duplicate.as_ref().map_or(Nanos::MAX, |(first, _)| first.0);
        let wanted = &handlings[..handlings.partition_point(|it| it.at <= until)];
        let is_sure = wanted.is_empty() || unfinished.end <= unfinished.start + REMEMBERED_SPAN;
        if is_sure {
            handled.extend(wanted.iter().map(FirstHandling::of));
        }
        is_sure
    }

    /// The number of first handlings that it remembers.
    pub fn remembered(&self) -> usize {
        self.handled.iter().flatten().map(VecDeque::len).sum()
    }

    pub fn forget_before(&mut self, partition: usize, offset: u64) {
        let Some(handled) = &mut self.handled[partition] else { return };
        handled.drain(..handled.iter().position(|it| it.offset >= offset).unwrap_or(handled.len()));
    }

    pub(super) fn could_be_first_violation(&self, at: Nanos) -> bool {
        self.violation.as_ref().is_none_or(|(first, _)| at <= first.0)
    }

    /// Unless `is_handled`, `late` only stands for a record that is still waiting.
    pub(super) fn violation(&mut self, late: &Handling, is_handled: bool, by: Option<&Handling>) {
        let rank = (by.unwrap_or(late).at, late.partition, late.offset);
        if self.violation.as_ref().is_none_or(|(first, _)| rank < *first) {
            let is_behind =
                by.is_some_and(|by| late.partition == by.partition && late.offset > by.offset);
            let retry = Cause::of_producer(CauseKind::LateRetry, late.entry.record.appended);
            let cause = (is_behind && late.entry.was_retried()).then_some(retry);
            let records: Vec<_> = [late].into_iter().chain(by).collect();
            let mut trace = self.trace(TraceKind::OrderViolation, &records, cause);
            trace.records[0].handled.truncate(is_handled.into());
            self.violation = Some((rank, trace));
        }
    }

    #[inline]
    pub(super) fn duplicate(&mut self, again: &Handling, cause: Option<Cause>) {
        let rank = (again.at, again.partition, again.offset);
        if self.duplicate.as_ref().is_none_or(|(first, _)| rank < *first) {
            let is_copy = again.entry.is_copy();
            let retry = Cause::of_producer(CauseKind::SecondWrite, again.entry.record.appended);
            let mut trace =
                self.trace(TraceKind::Duplicate, &[again], is_copy.then_some(retry).or(cause));
            let mut handled =
                self.handled[again.partition as usize].iter().flatten().filter(|_| !is_copy);
            let before = handled.find(|handled| handled.offset == again.offset);
            trace.records[0].handled.splice(..0, before.map(|it| (it.consumer, it.at)));
            self.duplicate = Some((rank, trace));
        }
    }

    pub(super) fn loss(&mut self, unhandled: &Handling, cause: Option<Cause>) {
        if self.loss.is_none() {
            let mut trace = self.trace(TraceKind::Loss, &[unhandled], cause);
            trace.records[0].handled.clear();
            self.loss = Some(trace);
        }
    }

    pub fn traces(&self) -> Vec<Trace> {
        let ranked = [&self.violation, &self.duplicate].into_iter().flatten();
        ranked.map(|(_, trace)| trace).chain(&self.loss).cloned().collect()
    }

    fn trace(&self, kind: TraceKind, handlings: &[&Handling], cause: Option<Cause>) -> Trace {
        let catalog = self.catalog;
        let name = |tenant| catalog.tenant_name(tenant, &mut String::new()).to_owned();
        let describe = |&&Handling { at, entry, offset, partition, consumer, .. }| TracedRecord {
            order: catalog.order_name(entry.record),
            order_number: entry.record.order(),
            tenant: catalog.tenant_of(entry.record).map_or("the starting backlog".into(), name),
            event: entry.order_seq() as u32 + 1,
            created: entry.created(),
            appended: entry.record.appended,
            partition: catalog.topic_partition(partition as usize),
            offset,
            handled: vec![(consumer.into(), at)],
        };
        let records = handlings.iter().map(describe).collect();
        Trace { kind, group: catalog.group_of(handlings[0]), records, cause }
    }
}
