//! Judges what consumers did: first handlings, duplicates, overtaken records and their effects.
//!
//! It keeps its own books, and goes only by the sequence numbers in the records and the handlings
//! that it is shown. Those of one order, tenant or lane must be shown in time order.

mod effects;
mod evidence;
mod gaps;
mod merger;
mod merging;
mod sequences;
mod splits;
#[cfg(test)]
mod tests;

use std::hint::black_box;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

pub use self::evidence::Evidence;
use self::merger::Merger;
use self::sequences::{Sequences, Sifted};
pub use self::splits::Splits;
use super::catalog::Catalog;
use super::consume::{Handling, Outcome};
use super::store::{LiveOrders, Offsets, Record};
use crate::model::{GroupId, OrderedBy, Setup, Sink};
use crate::observed::Cause;
use crate::units::Nanos;

/// The index of the first sample that includes a time. The reader's limits keep it within 16 bits.
pub type Sample = u16;

/// A fact about the record of the handling that comes with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Processed,
    /// Its first handling took effect, which a merger may put off.
    Delivered,
    Duplicate,
    Retry,
    DeadLetter,
    Overtaken(Sample),
    DuplicateEffect,
    StaleEffect,
    RefusedEffect,
}

pub trait Findings {
    fn note(&mut self, finding: Finding, about: &Handling);
    /// For a time in the block under way.
    fn sample_at(&self, time: Nanos) -> Sample;
}

pub struct Checker<'a> {
    catalog: &'a Catalog,
    /// For each lane: the offsets that are processed, dead letters or lost.
    pub settled: Vec<Offsets>,
    groups: Vec<GroupBook>,
    shared_sinks: Vec<SharedSink>,
    /// The groups whose mergers can give up on a gap.
    limited_mergers: Vec<GroupId>,
    pub evidence: Evidence,
    sifted: Sifted,
}

struct GroupBook {
    sequences: Sequences,
    sink: Sink,
    shared_sink: Option<usize>,
    merger: Option<Merger>,
}

struct SharedSink {
    sequences: Sequences,
    /// By partition.
    applied: FxHashMap<usize, Offsets>,
}

/// Whether an order can have more events than a record's own sequence bits count.
pub fn has_long_orders(setup: &Setup) -> bool {
    setup.producers.iter().any(|producer| producer.orders.max_events > u8::MAX.into())
}

impl<'a> Checker<'a> {
    /// `replays` says for each lane whether a record can be handled twice.
    pub fn new(setup: &Setup, catalog: &'a Catalog, replays: impl Iterator<Item = bool>) -> Self {
        let mut shared_sinks = IndexMap::new();
        let groups = setup.groups.iter().map(|group| {
            let sequences = || Sequences::new(group.ordered_by, has_long_orders(setup));
            let writers = setup.groups.iter().filter(|other| other.effects == group.effects);
            let shared_sink = group.effects.as_ref().filter(|_| writers.count() > 1).map(|name| {
                let sink = SharedSink { sequences: sequences(), applied: FxHashMap::default() };
                shared_sinks.insert_full(name, sink).0
            });
            let merger = group.merger.map(Merger::new);
            GroupBook { sequences: sequences(), sink: group.sink, shared_sink, merger }
        });
        let is_limited = |&id: &GroupId| {
            setup.groups[id].merger.is_some_and(|it| it.buffer.or(it.timeout).is_some())
        };
        Self {
            catalog,
            settled: vec![Offsets::default(); catalog.lanes.len()],
            groups: groups.collect(),
            shared_sinks: shared_sinks.into_values().collect(),
            limited_mergers: (0..setup.groups.len()).filter(is_limited).collect(),
            evidence: Evidence::new(replays),
            sifted: Sifted::default(),
        }
    }

    /// If the lane's group has a merger: a value from which on it holds nothing.
    pub fn merging_below(&self, lane: usize) -> Option<u64> {
        self.groups[self.catalog.lanes[lane].0].merger.as_ref().map(|merger| merger.values_end)
    }

    pub fn shares_sink(&self, group: GroupId) -> bool {
        self.groups[group].shared_sink.is_some()
    }

    /// Whether the group's effects meet those of other lanes after the handlers.
    pub fn pools_effects(&self, group: GroupId) -> bool {
        self.groups[group].merger.is_some() || self.groups[group].shared_sink.is_some()
    }

    /// For first handlings that are already counted: accepts the first of `records` that are each
    /// next in their order and `wanted`, about which there is nothing to find, and counts them.
    #[inline]
    pub fn accept_in_sequence(
        &mut self,
        lane: usize,
        records: &[Record],
        wanted: impl Fn(Record) -> bool,
    ) -> usize {
        self.groups[self.catalog.lanes[lane].0].sequences.advance_in_sequence(records, wanted)
    }

    /// Judges first handlings on one lane that are in time order and already counted, and lists
    /// those that it leaves: all but the `wanted`, and any whose record's own bits do not tell.
    #[inline]
    pub fn judge_counted(
        &mut self,
        (lane, records): (usize, &[Record]),
        handling: impl Fn(usize) -> Handling,
        wanted: impl Fn(Record) -> bool,
        findings: &mut impl Findings,
        left: &mut Vec<Handling>,
    ) {
        let (group, first) =
            (self.catalog.lanes[lane].0, self.accept_in_sequence(lane, records, &wanted));
        if first == records.len() {
            return;
        }
        let counted =
            |at: u32| Handling { outcome: Outcome::Counted, ..handling(first + at as usize) };
        let mut sifted = std::mem::take(&mut self.sifted);
        self.groups[group].sequences.sift(&records[first..], wanted, &mut sifted);
        // A gap must be open before it is filled.
        for list in [&sifted.ahead, &sifted.behind] {
            for &(at, next) in list {
                let record = records[first + at as usize];
                let place = (record.order(), record.low_seq().into(), next.into());
                self.take_effect(group, &counted(at), Some(place), true, findings);
            }
        }
        left.extend(sifted.unwanted.iter().map(|&at| counted(at)));
        self.sifted = sifted;
    }

    /// Notes that a record was handled, and says whether that was its first time.
    #[inline(always)]
    pub fn settle(&mut self, &Handling { lane, offset, consumer, at, .. }: &Handling) -> bool {
        let settled = &mut self.settled[lane as usize];
        let first = settled.insert(offset);
        if first {
            self.evidence.remember(lane as usize, offset, consumer.into(), at, settled.watermark());
        }
        first
    }

    /// Reads what judging these will need, in a loop so short that the cache misses overlap.
    #[inline]
    pub fn warm_up(&self, handlings: &[Handling]) {
        let [first, _, ..] = handlings else { return };
        let sequences = &self.groups[self.catalog.lanes[first.lane as usize].0].sequences;
        if sequences.by == OrderedBy::Order {
            black_box(
                handlings.iter().fold(0, |all, it| all ^ sequences.next(it.entry.record.order())),
            );
        }
    }

    /// `cause` is what last moved the lane's reading position.
    #[inline]
    pub fn judge(
        &mut self,
        handling: &Handling,
        cause: &Option<Cause>,
        findings: &mut impl Findings,
    ) {
        let lane = handling.lane as usize;
        let group = self.catalog.lanes[lane].0;
        if !self.limited_mergers.is_empty() && self.pools_effects(group) {
            self.expire(handling.at, findings);
        }
        match handling.outcome {
            Outcome::Counted => self.deliver(group, handling, true, findings),
            Outcome::Unmerged => self.merge(group, handling, findings),
            Outcome::Retried => findings.note(Finding::Retry, handling),
            Outcome::DeadLetter => {
                if self.settled[lane].insert(handling.offset) {
                    findings.note(Finding::DeadLetter, handling);
                    self.judge_unhandled(handling, findings);
                }
            }
            Outcome::Handled => {
                let first = self.settle(handling);
                if first {
                    findings.note(Finding::Processed, handling);
                } else {
                    self.evidence.duplicate(handling, *cause, self.catalog);
                    findings.note(Finding::Duplicate, handling);
                }
                match (self.groups[group].merger.is_some(), first) {
                    (false, _) => self.deliver(group, handling, first, findings),
                    (true, true) => self.merge(group, handling, findings),
                    // Its sequence number gives a replay away.
                    (true, false) => {}
                }
            }
        }
    }

    /// Whether no record of the lane's group has ever jumped another.
    pub fn is_in_order(&self, lane: usize) -> bool {
        !self.groups[self.catalog.lanes[lane].0].sequences.has_had_gaps
    }

    /// Whether it is certain that none of these waiting records has been overtaken.
    pub fn none_overtaken(&self, lane: usize, records: &[Record]) -> bool {
        self.groups[self.catalog.lanes[lane].0].sequences.none_overtaken(records)
    }

    // ---- Taking stock

    /// What waits in the group's merger now, the most since the last call, and the gaps so far.
    pub fn sample_merger(&mut self, group: GroupId) -> Option<[u64; 3]> {
        let merger = self.groups[group].merger.as_mut()?;
        let held = merger.held();
        Some([held, std::mem::replace(&mut merger.peak, held), merger.gaps])
    }

    pub fn waiting_to_merge(&self) -> impl Iterator<Item = &Handling> {
        self.groups.iter().flat_map(|group| &group.merger).flat_map(Merger::waiting)
    }

    pub fn sweep_gaps(&mut self, group: GroupId, oldest_waiting: Nanos) {
        self.groups[group].sequences.gaps.sweep(oldest_waiting);
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        self.groups.iter_mut().for_each(|group| group.sequences.keep_only(live));
        self.shared_sinks.iter_mut().for_each(|sink| sink.sequences.keep_only(live));
    }

    pub fn bytes(&self) -> usize {
        let mergers = self.groups.iter().flat_map(|group| &group.merger).map(Merger::bytes);
        let sinks = self.shared_sinks.iter().map(|sink| sink.sequences.bytes());
        self.groups.iter().map(|group| group.sequences.bytes()).chain(mergers).chain(sinks).sum()
    }
}
