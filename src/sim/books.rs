//! Carries what consumers did to the checker, and its findings to the meter.

use std::ops::Range;

use super::catalog::Catalog;
use super::check::{Checker, Finding, Findings};
use super::consume::{Handling, Lane, Outcome};
use super::group::Fleet;
use super::meter::Meter;
use super::produce::Source;
use super::repeats::Repeats;
use super::store::{CHUNK, Cursor, Entry, Extra, Log, Record, Slice};
use crate::observed::Cause;
use crate::units::Nanos;

pub struct Books<'a> {
    pub catalog: &'a Catalog,
    pub checker: Checker<'a>,
    pub meter: Meter<'a>,
    /// Handlings that cannot be judged until every consumer has finished the block.
    interleaved: Vec<Handling>,
    repeats: Repeats,
    gathered: (Vec<Record>, Vec<Nanos>),
}

/// What can be in the hands of several of a group's consumers within a block, so that their work on
/// it must be merged by time before it is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mixing {
    None,
    Orders,
    Tenants,
    /// Single records, or their effects.
    All,
}

/// Records at consecutive offsets that one poll loop handled.
struct Run<'a> {
    lane: usize,
    consumer: u32,
    first: u64,
    slice: Slice<'a>,
    times: &'a [Nanos],
}

impl Run<'_> {
    #[inline]
    fn handling(&self, at: usize) -> Handling {
        handling(
            self.lane,
            self.first + at as u64,
            self.slice.entry(at),
            self.consumer,
            self.times[at],
        )
    }

    fn handlings(&self) -> impl Iterator<Item = Handling> {
        (0..self.times.len()).map(|at| self.handling(at))
    }
}

fn handling(lane: usize, offset: u64, entry: Entry, consumer: u32, at: Nanos) -> Handling {
    let (lane, consumer) = (lane as u32, consumer as u16);
    Handling { at, entry, offset, lane, consumer, outcome: Outcome::Handled }
}

impl<'a> Books<'a> {
    pub fn new(catalog: &'a Catalog, checker: Checker<'a>, meter: Meter<'a>) -> Self {
        let (interleaved, repeats, gathered) = Default::default();
        Self { catalog, checker, meter, interleaved, repeats, gathered }
    }

    /// Takes what plain poll loops finished on these lanes.
    pub fn collect(
        &mut self,
        indices: impl Iterator<Item = usize> + Clone,
        lanes: &mut [Lane],
        logs: &[Log],
        mixing: Mixing,
    ) {
        if mixing == Mixing::Orders {
            self.repeats
                .clear_for(indices.clone().map(|index| lanes[index].finish_times.len()).sum());
            for index in indices.clone() {
                let Lane { partition, finished, cursor, .. } = &mut lanes[index];
                for offsets in finished {
                    logs[*partition]
                        .scan(offsets.clone(), cursor, |_, it| self.repeats.count(it.records));
                }
            }
        }
        for index in indices {
            let lane = &mut lanes[index];
            let Some(consumer) = lane.owner.filter(|_| !lane.finished.is_empty()) else { continue };
            // From there on every handling is a first.
            let settled = &self.checker.settled[index];
            let in_bulk = mixing != Mixing::All && settled.watermark() == settled.end();
            let fresh = if in_bulk { settled.end() } else { u64::MAX };
            let mut finishes = &lane.finish_times[..];
            for offsets in lane.finished.drain(..) {
                let split = fresh.clamp(offsets.start, offsets.end);
                for offsets in [offsets.start..split, split..offsets.end] {
                    logs[lane.partition].scan(offsets, &mut lane.cursor, |first, slice| {
                        let times =
                            finishes.split_off(..slice.records.len()).expect("a time for each");
                        let run = Run { lane: index, consumer, first, slice, times };
                        if first >= fresh {
                            self.settle(&run, lane.committed);
                            if let Some(merging_below) = self.checker.merging_below(index) {
                                self.pass_merger(&run, merging_below);
                            } else {
                                self.count(&run);
                                self.judge_sequence(&run, mixing);
                            }
                        } else if mixing == Mixing::None {
                            run.handlings().for_each(|it| {
                                self.checker.judge(&it, &lane.cause, &mut self.meter)
                            });
                        } else {
                            self.interleaved.extend(run.handlings());
                        }
                    });
                }
            }
            lane.finish_times.clear();
        }
    }

    #[inline]
    fn settle(&mut self, run: &Run, committed: Option<u64>) {
        let offsets = run.first..run.first + run.times.len() as u64;
        // A replay would begin at the committed offset.
        if let Some(replay) = committed.filter(|offset| offsets.contains(offset)) {
            let at = run.times[(replay - run.first) as usize];
            self.checker.evidence.remember(run.lane, replay, run.consumer, at, replay);
        }
        self.checker.settled[run.lane].insert_all(offsets);
    }

    /// A record that is next in its order, and the only one of it around, goes straight through.
    fn pass_merger(&mut self, run: &Run, merging_below: u64) {
        for (handling, record) in run.handlings().zip(run.slice.records.chunks(1)) {
            self.meter.note(Finding::Processed, &handling);
            let alone = |it: Record| it.order() >= merging_below && self.repeats.is_alone(it);
            if self.checker.accept_in_sequence(run.lane, record, alone) == 1 {
                self.meter.note(Finding::Delivered, &handling);
            } else {
                self.interleaved.push(Handling { outcome: Outcome::Unmerged, ..handling });
            }
        }
    }

    #[inline]
    fn count(&mut self, run: &Run) {
        if run.slice.extras.is_empty() && !self.meter.needs_each_record() {
            return self.meter.processed_and_delivered(
                run.lane,
                run.consumer,
                run.slice.records,
                run.times,
            );
        }
        for handling in run.handlings() {
            self.meter.note(Finding::Processed, &handling);
            self.meter.note(Finding::Delivered, &handling);
        }
    }

    #[inline]
    fn judge_sequence(&mut self, run: &Run, mixing: Mixing) {
        let mut next = 0;
        loop {
            let records = &run.slice.records[next..];
            next += match mixing {
                Mixing::None => self.checker.accept_in_sequence(run.lane, records, |_| true),
                Mixing::Orders => self
                    .checker
                    .accept_in_sequence(run.lane, records, |it| self.repeats.is_alone(it)),
                Mixing::Tenants | Mixing::All => 0,
            };
            if next == run.times.len() {
                return;
            }
            let handling = Handling { outcome: Outcome::Counted, ..run.handling(next) };
            let alone = mixing == Mixing::Orders && self.repeats.is_alone(handling.entry.record);
            if alone || mixing == Mixing::None {
                self.checker.judge(&handling, &None, &mut self.meter);
            } else {
                self.interleaved.push(handling);
            }
            next += 1;
        }
    }

    /// Takes what one consumer's pool finished.
    #[inline]
    pub fn take(&mut self, handlings: &mut Vec<Handling>, lanes: &[Lane], mixing: Mixing) {
        if mixing != Mixing::None {
            return self.interleaved.append(handlings);
        }
        let mut rest = &handlings[..];
        while let Some(first) = rest.first() {
            let alike = |it: &&Handling| {
                (it.lane, it.consumer, it.outcome, it.entry.extra)
                    == (first.lane, first.consumer, Outcome::Handled, Extra::default())
            };
            let count = rest.iter().take(1024).take_while(alike).count();
            let counted = if count < 16 || self.meter.needs_each_record() {
                0
            } else {
                self.count_pooled(&rest[..count])
            };
            let judged = if counted > 0 { counted } else { rest.len().min(16) };
            self.judge(&rest[counted..judged], lanes);
            rest = &rest[judged..];
        }
        handlings.clear();
    }

    /// Takes the first handlings at the front of these, which one consumer did on one lane, in bulk.
    fn count_pooled(&mut self, handlings: &[Handling]) -> usize {
        let (lane, consumer) = (handlings[0].lane as usize, handlings[0].consumer.into());
        let (records, times) = &mut self.gathered;
        let count = handlings.iter().take_while(|handling| self.checker.settle(handling)).count();
        records.clear();
        records.extend(handlings[..count].iter().map(|handling| handling.entry.record));
        times.clear();
        times.extend(handlings[..count].iter().map(|handling| handling.at));
        self.meter.processed_and_delivered(lane, consumer, records, times);
        let mut next = self.checker.accept_in_sequence(lane, records, |_| true);
        while next < count {
            let handling = Handling { outcome: Outcome::Counted, ..handlings[next] };
            self.checker.judge(&handling, &None, &mut self.meter);
            next += 1 + self.checker.accept_in_sequence(lane, &records[next + 1..], |_| true);
        }
        count
    }

    /// Judges handlings that are in time order.
    fn judge(&mut self, handlings: &[Handling], lanes: &[Lane]) {
        for part in handlings.chunks(128) {
            self.checker.warm_up(part);
            for handling in part {
                self.checker.judge(handling, &lanes[handling.lane as usize].cause, &mut self.meter);
            }
        }
    }

    pub fn judge_interleaved(&mut self, lanes: &[Lane]) {
        let mut handlings = std::mem::take(&mut self.interleaved);
        // At one instant the older record goes first, so that a tie is no violation.
        handlings.sort_unstable_by(|a, b| {
            let rank = |it: &Handling| {
                (
                    it.entry.created(),
                    it.entry.tenant_seq(),
                    it.entry.order_seq(),
                    it.lane,
                    it.offset,
                    it.consumer,
                )
            };
            a.at.cmp(&b.at).then_with(|| rank(a).cmp(&rank(b)))
        });
        self.judge(&handlings, lanes);
        handlings.clear();
        self.interleaved = handlings;
    }

    /// Writes off the records that the group has passed over.
    pub fn reckon_losses(&mut self, fleet: &Fleet, lanes: &[Lane], logs: &[Log], now: Nanos) {
        for (index, offsets) in fleet.passed_over(lanes, logs, &self.checker.settled) {
            self.write_off(index, offsets, &logs[lanes[index].partition], lanes[index].cause, now);
        }
    }

    fn write_off(
        &mut self,
        lane: usize,
        offsets: Range<u64>,
        log: &Log,
        cause: Option<Cause>,
        now: Nanos,
    ) {
        let first = log.entry(offsets.start, &mut Cursor::default());
        self.checker.evidence.loss(lane, offsets.start, first, cause, self.catalog);
        self.checker.settled[lane].insert_all(offsets.clone());
        self.meter.lost(lane, offsets, log, now);
    }

    /// To be called before any route changes.
    pub fn watch_for_splits(&mut self, sources: &[Source], logs: &[Log]) {
        let oldest = sources.iter().map(Source::oldest_unfinished).min().unwrap_or(0);
        let (first_new, producers) =
            (self.meter.splits.watch_from(oldest), &self.catalog.streams_of_producer);
        for (settled, &(_, partition)) in self.checker.settled.iter().zip(&self.catalog.lanes) {
            let (log, mut cursor) = (&logs[partition], Cursor::default());
            for hole in settled.holes(log.end()) {
                log.each(hole, &mut cursor, |_, Entry { record, .. }| {
                    if record.order() >= first_new
                        && let Some(id) =
                            producers.iter().position(|it| it.contains(&record.stream()))
                    {
                        self.meter.splits.appended(
                            record,
                            sources[id].routing.route_of(record.order()),
                            1,
                        );
                    }
                });
            }
        }
    }

    /// The lowest offset of a partition that some group has yet to settle.
    pub fn consumed(&self, partition: usize, log: &Log) -> u64 {
        let lanes = self.catalog.lanes_of_partition[partition].iter();
        lanes.map(|&lane| self.checker.settled[lane].watermark()).min().unwrap_or(log.end())
    }

    /// Counts each record that is still waiting at its age, and as overtaken if it was.
    pub fn close(&mut self, lanes: &[Lane], logs: &[Log], sources: &mut [Source], end: Nanos) {
        self.meter.latencies.end_run();
        let mut ends = Vec::new();
        for (index, lane) in lanes.iter().enumerate() {
            let log = &logs[lane.partition];
            let holes = self.checker.settled[index].holes(log.end());
            let waiting: u64 = holes.iter().map(|hole| hole.end - hole.start).sum();
            assert_eq!(waiting, self.meter.lag(index), "the checker and the meter agree on lag");
            let mut cursor = Cursor::default();
            let (in_bulk, in_order) =
                (!self.meter.needs_each_record(), self.checker.is_in_order(index));
            for mut hole in holes {
                while !hole.is_empty() {
                    if let Some(times) = log.times_from(&hole).filter(|_| in_bulk && in_order)
                        && self.meter.latencies.record_chunk(index, times, end)
                    {
                        hole.start += CHUNK as u64;
                        continue;
                    }
                    let slice = log.read(hole.clone(), &mut cursor);
                    if in_bulk
                        && slice.extras.is_empty()
                        && (in_order || self.checker.none_overtaken(index, slice.records))
                    {
                        ends.resize(slice.records.len(), end);
                        self.meter.latencies.record_all(index, slice.records, &ends);
                    } else {
                        for at in 0..slice.records.len() {
                            self.unfinished(
                                index,
                                hole.start + at as u64,
                                slice.entry(at),
                                lane.owner,
                                end,
                            );
                        }
                    }
                    hole.start += slice.records.len() as u64;
                }
            }
        }
        // A record that is held back counts where it would go if it were sent now.
        let (catalog, mut ends): (_, Vec<u64>) =
            (self.catalog, logs.iter().map(Log::end).collect());
        for source in sources {
            source.gates.each_held(|entry| {
                let partition = source.routing.place(&entry, None, catalog).partition;
                for &lane in &catalog.lanes_of_partition[partition] {
                    self.unfinished(lane, ends[partition], entry, lanes[lane].owner, end);
                }
                ends[partition] += 1;
            });
        }
        for it in self.checker.waiting_to_merge() {
            self.meter.latencies.record(it.lane as usize, &it.entry, Some(it.consumer.into()), end);
        }
    }

    #[inline]
    fn unfinished(
        &mut self,
        lane: usize,
        offset: u64,
        entry: Entry,
        owner: Option<u32>,
        end: Nanos,
    ) {
        self.meter.latencies.record(lane, &entry, owner, end);
        self.checker.judge_unhandled(&handling(lane, offset, entry, 0, end), &mut self.meter);
    }
}
