//! The first ordering violation, duplicate and loss, kept so that a person can follow them.

use std::collections::VecDeque;

use crate::observed::{Cause, Trace, TraceKind, TracedRecord};
use crate::sim::catalog::Catalog;
use crate::sim::consume::Handling;
use crate::sim::store::Entry;
use crate::units::Nanos;

/// A replay begins at the lowest unfinished offset or before it, so its first duplicate is near.
const REMEMBERED_SPAN: u64 = 4096;

/// Time, lane and offset: the least is the first.
type Rank = (Nanos, u32, u64);

pub struct Evidence {
    violation: Option<(Rank, Trace)>,
    duplicate: Option<(Rank, Trace)>,
    loss: Option<Trace>,
    /// For each lane: the offset, consumer and time of first handlings that may be repeated.
    handled: Vec<Option<VecDeque<(u64, u32, Nanos)>>>,
}

impl Evidence {
    pub fn new(replays: impl Iterator<Item = bool>) -> Self {
        let handled = replays.map(|replays| replays.then(VecDeque::new)).collect();
        Self { violation: None, duplicate: None, loss: None, handled }
    }

    /// Whether the lane's first handlings may yet be of use.
    pub fn remembers(&self, lane: usize) -> bool {
        self.handled[lane].is_some()
    }

    #[inline]
    pub fn remember(&mut self, lane: usize, offset: u64, consumer: u32, at: Nanos, watermark: u64) {
        let Some(handled) = &mut self.handled[lane] else { return };
        let wanted = self.duplicate.as_ref().is_none_or(|(first, _)| at <= first.0);
        if wanted && offset < watermark + REMEMBERED_SPAN {
            handled.push_back((offset, consumer, at));
        }
    }

    pub fn forget_before(&mut self, lane: usize, offset: u64) {
        let Some(handled) = &mut self.handled[lane] else { return };
        while handled.pop_front_if(|handled| handled.0 < offset).is_some() {}
    }

    pub fn could_be_first_violation(&self, at: Nanos) -> bool {
        self.violation.as_ref().is_none_or(|(first, _)| at <= first.0)
    }

    /// `handled` says whether `late` is a handling, or only stands for a record still waiting.
    pub fn violation(&mut self, late: &Handling, handled: bool, by: &Handling, catalog: &Catalog) {
        let rank = (by.at, late.lane, late.offset);
        if self.violation.as_ref().is_none_or(|(first, _)| rank < *first) {
            let mut records = vec![describe(late, catalog), describe(by, catalog)];
            records[0].handled.truncate(handled.into());
            let group = catalog.lanes[late.lane as usize].0;
            let trace = Trace { kind: TraceKind::OrderViolation, group, records, cause: None };
            self.violation = Some((rank, trace));
        }
    }

    #[inline]
    pub fn duplicate(&mut self, again: &Handling, cause: Option<Cause>, catalog: &Catalog) {
        let (rank, lane) = ((again.at, again.lane, again.offset), again.lane as usize);
        if self.duplicate.as_ref().is_none_or(|(first, _)| rank < *first) {
            let mut record = describe(again, catalog);
            let before =
                self.handled[lane].iter().flatten().find(|handled| handled.0 == again.offset);
            record.handled.splice(..0, before.map(|&(_, consumer, at)| (consumer, at)));
            let (kind, group) = (TraceKind::Duplicate, catalog.lanes[lane].0);
            self.duplicate = Some((rank, Trace { kind, group, records: vec![record], cause }));
        }
    }

    pub fn loss(
        &mut self,
        lane: usize,
        offset: u64,
        entry: Entry,
        cause: Option<Cause>,
        catalog: &Catalog,
    ) {
        self.loss.get_or_insert_with(|| Trace {
            kind: TraceKind::Loss,
            group: catalog.lanes[lane].0,
            records: vec![describe_record(lane, offset, entry, catalog)],
            cause,
        });
    }

    pub fn traces(&self) -> Vec<Trace> {
        let ranked = [&self.violation, &self.duplicate].into_iter().flatten();
        ranked.map(|(_, trace)| trace).chain(&self.loss).cloned().collect()
    }
}

fn describe(handling: &Handling, catalog: &Catalog) -> TracedRecord {
    let record = describe_record(handling.lane as usize, handling.offset, handling.entry, catalog);
    TracedRecord { handled: vec![(handling.consumer.into(), handling.at)], ..record }
}

fn describe_record(lane: usize, offset: u64, entry: Entry, catalog: &Catalog) -> TracedRecord {
    let name = |tenant| catalog.tenant_name(tenant, &mut String::new()).to_owned();
    TracedRecord {
        order: format!("order-{}", entry.record.order() + 1),
        tenant: catalog.tenant_of(entry.record).map_or_else(|| "the starting backlog".into(), name),
        event: entry.order_seq() as u32 + 1,
        created: entry.created(),
        partition: catalog.place_of(lane),
        offset,
        handled: Vec::new(),
    }
}
