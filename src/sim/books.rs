//! Carries what consumers did to the checker, and its findings to the meter.

use std::ops::Range;

use super::catalog::Catalog;
use super::check::Checker;
use super::consume::{Handling, Lane, Outcome};
use super::group::Fleet;
use super::meter::Meter;
use super::produce::Source;
use super::store::{Cursor, Entry, Log};
use crate::observed::Cause;
use crate::units::Nanos;

pub struct Books<'a> {
    pub catalog: &'a Catalog,
    pub checker: Checker<'a>,
    pub meter: Meter<'a>,
    /// Handlings that cannot be judged until every consumer has finished the block.
    pub interleaved: Vec<Handling>,
}

fn handling(lane: usize, offset: u64, entry: Entry, consumer: u32, at: Nanos) -> Handling {
    let (lane, consumer) = (lane as u32, consumer as u16);
    Handling { at, entry, offset, lane, consumer, outcome: Outcome::Handled }
}

impl Books<'_> {
    /// Takes what a plain poll loop finished on a lane. It is judged at once unless `interleaved`.
    pub fn collect(&mut self, index: usize, lane: &mut Lane, log: &Log, interleaved: bool) {
        let Some(consumer) = lane.owner else { return };
        let mut finishes = &lane.finish_times[..];
        for offsets in lane.finished.drain(..) {
            log.scan(offsets, &mut lane.cursor, |first, slice| {
                let times = finishes.split_off(..slice.records.len()).expect("a time for each");
                let at = |at: usize| {
                    handling(index, first + at as u64, slice.entry(at), consumer, times[at])
                };
                if interleaved {
                    return self.interleaved.extend((0..times.len()).map(at));
                }
                let in_bulk = slice.extras.is_empty() && !self.meter.needs_each_record();
                let mut next = 0;
                while next < times.len() {
                    let (offset, records) = (first + next as u64, &slice.records[next..]);
                    let count = if in_bulk {
                        self.checker.accept_in_sequence(index, offset, records)
                    } else {
                        0
                    };
                    if count == 0 {
                        self.checker.judge(&at(next), &lane.cause, &mut self.meter);
                        next += 1;
                        continue;
                    }
                    self.meter.delivered_in_sequence(
                        index,
                        consumer,
                        &records[..count],
                        &times[next..][..count],
                    );
                    // A replay would begin at the committed offset.
                    if let Some(replay) =
                        lane.committed.filter(|it| (offset..offset + count as u64).contains(it))
                    {
                        self.checker.evidence.remember(
                            index,
                            replay,
                            consumer,
                            times[(replay - first) as usize],
                            replay,
                        );
                    }
                    next += count;
                }
            });
        }
        lane.finish_times.clear();
    }

    /// Judges handlings that are in time order, and empties the list.
    pub fn judge(&mut self, handlings: &mut Vec<Handling>, lanes: &[Lane]) {
        for handling in handlings.iter() {
            self.checker.judge(handling, &lanes[handling.lane as usize].cause, &mut self.meter);
        }
        handlings.clear();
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
        self.judge(&mut handlings, lanes);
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
            for hole in holes {
                log.scan(hole, &mut cursor, |first, slice| {
                    let count = slice.records.len();
                    let in_bulk = slice.extras.is_empty() && !self.meter.needs_each_record();
                    if in_bulk && self.checker.none_overtaken(index, slice.records) {
                        ends.resize(count, end);
                        return self.meter.latencies.record_all(index, slice.records, &ends);
                    }
                    for at in 0..count {
                        self.unfinished(index, first + at as u64, slice.entry(at), lane.owner, end);
                    }
                });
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
