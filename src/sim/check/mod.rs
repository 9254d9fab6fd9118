//! Watches what groups do, and finds duplicates and records that were overtaken.
//!
//! The checker keeps its own record of every offset and sequence, and nothing that is simulated
//! reads from it. The handlings of one order, tenant or partition must be shown in time order.

mod evidence;
mod gaps;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use self::evidence::Evidence;
use self::gaps::{Gaps, Overtaking};
use super::catalog::Catalog;
use super::fast_path::FastPath;
use super::handling::{Finding, Findings, Handling, Outcome};
use super::risks::Risks;
use super::store::{Cursor, Entry, LiveOrders, Log, Offsets, OutOfTurn, Place, Record, Sequences};
use crate::model::{GroupId, OrderedBy, Setup};
use crate::observed::{Cause, CauseKind};
use crate::units::Nanos;

pub struct Checker<'a> {
    catalog: &'a Catalog,
    /// For each partition: the offsets that it saw handled, given up on or passed over.
    seen: Vec<Offsets>,
    groups: Vec<GroupOrder>,
    pub evidence: Evidence<'a>,
    out_of_turn: OutOfTurn,
}

struct GroupOrder {
    sequences: Sequences,
    gaps: Gaps,
    has_jumped: bool,
    /// The group's order is then that in which records leave the merger.
    has_merger: bool,
    /// Whether a filter or a fan-out comes before the group. Places are then jumped or repeated all
    /// the time, so it would cost too much to keep each overtaking handling as evidence.
    is_uneven: bool,
}

impl<'a> Checker<'a> {
    pub fn new(setup: &Setup, catalog: &'a Catalog, risks: &[Risks]) -> Self {
        let groups = setup.groups.iter().enumerate().map(|(id, group)| GroupOrder {
            sequences: Sequences::new(group.ordered_by, setup, catalog),
            gaps: Gaps::new(group.ordered_by == OrderedBy::Order),
            has_jumped: setup.has_uneven_input(id),
            is_uneven: setup.has_uneven_input(id),
            has_merger: group.merger.is_some(),
        });
        Self {
            catalog,
            seen: vec![Offsets::default(); catalog.group_partitions.len()],
            groups: groups.collect(),
            evidence: Evidence::new(catalog, risks),
            out_of_turn: OutOfTurn::default(),
        }
    }

    /// Sees any attempt. `cause` is what last moved the partition's reading position.
    #[inline(always)]
    pub fn see_attempt(
        &mut self,
        attempt: &Handling,
        cause: &Option<Cause>,
        findings: &mut impl Findings,
    ) {
        match attempt.outcome {
            Outcome::Retried => {}
            Outcome::DeadLetter => {
                if self.seen[attempt.partition as usize].insert(attempt.offset) {
                    self.see_unhandled(attempt, findings);
                }
            }
            Outcome::Handled => {
                let is_first = self.note_handled(attempt) && !attempt.entry.is_copy();
                if !is_first {
                    self.evidence.duplicate(attempt, *cause);
                    findings.note(Finding::Duplicate, attempt);
                }
                if !self.groups[self.catalog.group_of(attempt)].has_merger {
                    self.follow_order(attempt, is_first, findings);
                }
            }
        }
    }

    /// Returns whether this is the record's first handling.
    #[inline(always)]
    fn note_handled(&mut self, handling: &Handling) -> bool {
        let seen = &mut self.seen[handling.partition as usize];
        let is_first = seen.insert(handling.offset);
        if is_first {
            self.evidence.remember(handling, seen.watermark());
        }
        is_first
    }

    /// Sees handlings on one partition that the engine holds to be first ones. None has an offset
    /// from `end` on. Their deliveries are shown apart.
    #[inline]
    pub fn see_firsts(&mut self, partition: usize, handlings: &[Handling], end: u64) {
        let seen = &mut self.seen[partition];
        let new = match self.evidence.remember_all(partition, handlings, seen.watermark()..end) {
            true => seen.insert_while_new(handlings.iter().map(|it| it.offset)),
            false => handlings.iter().take_while(|it| self.note_handled(it)).count(),
        };
        assert!(new == handlings.len(), "a replay passed for new");
    }

    /// Sees first handlings of consecutive offsets. A replay would begin within `replay_starts`.
    #[inline]
    pub fn see_first_run(
        &mut self,
        partition: usize,
        offsets: Range<u64>,
        handling: impl Fn(usize) -> Handling,
        replay_starts: Range<u64>,
    ) {
        let seen = &mut self.seen[partition];
        assert!(seen.end() <= offsets.start, "a replay passed for new");
        if self.evidence.remembers(partition) {
            // Behind an unfinished record, a later commit can land on any of these offsets.
            let has_hole = seen.watermark() < offsets.start;
            let wanted = if has_hole { offsets.clone() } else { replay_starts };
            for offset in wanted.start.max(offsets.start)..wanted.end.min(offsets.end) {
                let watermark = if has_hole { seen.watermark() } else { offset };
                self.evidence.remember(&handling((offset - offsets.start) as usize), watermark);
            }
        }
        seen.insert_all(offsets);
    }

    /// Sees a record's first handling reach the sink.
    #[inline(always)]
    pub fn see_delivery(&mut self, handling: &Handling, findings: &mut impl Findings) {
        self.follow_order(handling, true, findings);
    }

    /// Sees several deliveries in time order. `handling` gives the one at an index of `records`.
    #[inline]
    pub fn see_deliveries(
        &mut self,
        group: GroupId,
        records: &[Record],
        handling: impl Fn(usize) -> Handling,
        findings: &mut impl Findings,
    ) {
        let (order, catalog) = (&mut self.groups[group], self.catalog);
        let by = order.sequences.by;
        let place = |index| catalog.sequence_of(&handling(index).entry, by);
        order.sequences.advance_all(records, place, &mut self.out_of_turn);
        // A gap must be open before it is filled, so the records that came early go first.
        let turns = [&self.out_of_turn.ahead, &self.out_of_turn.behind];
        order.gaps.warm_up(turns.into_iter().flatten().map(|turn| {
            let record = records[turn.index];
            Place { value: record.order(), seq: turn.next.min(record.low_seq().into()) }
        }));
        for turns in turns {
            for turn in turns {
                let place = place(turn.index).expect("it came out of turn");
                order.judge(&handling(turn.index), place, turn.next, &mut self.evidence, findings);
            }
        }
    }

    #[inline(always)]
    fn follow_order(&mut self, handling: &Handling, is_first: bool, findings: &mut impl Findings) {
        let order = &mut self.groups[self.catalog.group_of(handling)];
        if let Some(place) = self.catalog.sequence_of(&handling.entry, order.sequences.by) {
            let next = order.sequences.advance(place);
            if is_first {
                order.judge(handling, place, next, &mut self.evidence, findings);
            } else {
                order.has_jumped |= place.seq > next;
            }
        }
    }

    /// Sees a record that will not be handled in this run, and may have been overtaken meanwhile.
    #[inline]
    pub fn see_unhandled(&mut self, record: &Handling, findings: &mut impl Findings) {
        let order = &mut self.groups[self.catalog.group_of(record)];
        if let Some(place) = self.catalog.sequence_of(&record.entry, order.sequences.by)
            && place.seq + 1 < order.sequences.next(place.value)
            && !record.entry.is_copy()
            && let Some(by) = order.note_overtaken(record, place, findings)
        {
            self.evidence.violation(record, false, by.as_deref());
        }
    }

    /// Sees the group pass over these offsets for good.
    pub fn see_loss(
        &mut self,
        partition: usize,
        offsets: Range<u64>,
        log: &Log,
        cause: Option<Cause>,
    ) {
        let first = log.entry(offsets.start, &mut Cursor::default());
        self.evidence.loss(&Handling::new(partition, offsets.start, first, 0, 0), cause);
        self.seen[partition].insert_all(offsets);
    }

    /// Sees a record go with its leader, at the time that it gives as its append.
    pub fn see_unreplicated(&mut self, partition: usize, entry: Entry) {
        let cause = Cause::of_producer(CauseKind::Unreplicated, entry.record.appended);
        self.evidence.loss(&Handling::new(partition, 0, entry, 0, 0), Some(cause));
    }

    /// Sees compaction remove these offsets before the group has read them.
    pub fn see_compacted(&mut self, partition: usize, offsets: &[u64]) {
        offsets.iter().for_each(|&offset| _ = self.seen[partition].insert(offset));
    }

    /// Sees the records that still wait when the run ends, of which the meter counts `lag`.
    pub fn see_end(
        &mut self,
        partition: usize,
        log: &Log,
        lag: u64,
        end: Nanos,
        findings: &mut impl Findings,
    ) {
        let holes = self.seen[partition].holes(log.end());
        let waiting: u64 = holes.iter().map(|hole| hole.end - hole.start).sum();
        assert_eq!(waiting, lag, "the checker and the meter agree on lag");
        if self.groups[self.catalog.group_partitions[partition].group].has_jumped
            || !FastPath::CloseInBulk.take()
        {
            let mut cursor = Cursor::default();
            for hole in holes {
                log.each(hole, &mut cursor, |offset, entry| {
                    self.see_unhandled(&Handling::new(partition, offset, entry, 0, end), findings)
                });
            }
        }
    }

    #[inline]
    pub fn warm_up<'e>(&self, group: GroupId, entries: impl Iterator<Item = &'e Entry>) {
        self.groups[group].sequences.warm_up(entries);
    }

    pub fn has_gaps_to_sweep(&self) -> bool {
        self.groups.iter().any(|order| order.gaps.is_worth_a_sweep())
    }

    /// Forgets the gaps that lost records left, given when each group's oldest waiting record was
    /// created.
    pub fn sweep_gaps(&mut self, oldest_waiting: &[Nanos]) {
        let groups = self.groups.iter_mut().map(|order| &mut order.gaps).zip(oldest_waiting);
        groups.filter(|it| it.0.is_worth_a_sweep()).for_each(|(gaps, &oldest)| gaps.sweep(oldest));
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        for order in &mut self.groups {
            order.sequences.keep_only(live);
            order.gaps.keep_only(live);
        }
    }

    pub fn bytes(&self) -> usize {
        self.groups.iter().map(|order| order.sequences.bytes() + order.gaps.bytes()).sum()
    }
}

impl GroupOrder {
    /// Judges a first delivery, which came when the place `next` was due.
    #[inline(always)]
    fn judge(
        &mut self,
        handling: &Handling,
        place: Place,
        next: u64,
        evidence: &mut Evidence,
        findings: &mut impl Findings,
    ) {
        if place.seq > next {
            let is_wanted = !self.is_uneven && evidence.could_be_first_violation(handling.at);
            let by = is_wanted.then(|| Box::new(*handling));
            let overtaking = Overtaking { sample: findings.sample_at(handling.at), by };
            self.gaps.open(place.value, next..place.seq, handling.at, overtaking);
            self.has_jumped = true;
        } else if place.seq + 1 < next
            && let Some(by) = self.note_overtaken(handling, place, findings)
        {
            evidence.violation(handling, true, by.as_deref());
        }
    }

    /// Returns `None` if this is no evidence, and else the handling that overtook it, if that is kept.
    #[inline(always)]
    fn note_overtaken(
        &mut self,
        late: &Handling,
        place: Place,
        findings: &mut impl Findings,
    ) -> Option<Option<Box<Handling>>> {
        let now = || Overtaking { sample: findings.sample_at(late.at), by: None };
        let Overtaking { sample, by } = self.gaps.fill(place.value, place.seq).unwrap_or_else(now);
        findings.note(Finding::Overtaken(sample), late);
        (by.is_some() || self.is_uneven).then_some(by)
    }
}
