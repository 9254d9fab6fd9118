//! Carries what consumers did to the checker, and its findings to the meter.

mod closing;
mod crossings;
mod pooled;
mod runs;
mod sorting;

use std::ops::Range;

use self::crossings::Crossings;
use self::sorting::sort_by_time;
use super::catalog::Catalog;
use super::check::Checker;
use super::consume::{Handling, Lane};
use super::group::Fleet;
use super::meter::Meter;
use super::produce::Source;
use super::store::{Cursor, Entry, Log, Record};
use crate::observed::Cause;
use crate::units::Nanos;

pub struct Books<'a> {
    pub catalog: &'a Catalog,
    pub checker: Checker<'a>,
    pub meter: Meter<'a>,
    /// Handlings that cannot be judged until every consumer has finished the block.
    interleaved: Vec<Handling>,
    crossings: Crossings,
    left: Vec<Handling>,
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

impl<'a> Books<'a> {
    pub fn new(catalog: &'a Catalog, checker: Checker<'a>, meter: Meter<'a>) -> Self {
        let (interleaved, crossings, left, gathered) = Default::default();
        Self { catalog, checker, meter, interleaved, crossings, left, gathered }
    }

    /// Judges one lane's first handlings that are in time order and already counted.
    #[inline]
    fn judge_counted(
        &mut self,
        records: (usize, &[Record]),
        handling: impl Fn(usize) -> Handling,
        mixing: Mixing,
    ) {
        let Self { checker, meter, crossings, left, .. } = self;
        let stays = |record| mixing == Mixing::Orders && crossings.stays_on_its_lane(record);
        match mixing {
            Mixing::None => checker.judge_counted(records, handling, |_| true, meter, left),
            _ => checker.judge_counted(records, handling, stays, meter, left),
        }
        for handling in left.drain(..) {
            if mixing == Mixing::None || stays(handling.entry.record) {
                checker.judge(&handling, &None, meter);
            } else {
                self.interleaved.push(handling);
            }
        }
    }

    /// Judges handlings that are in time order.
    fn judge(&mut self, handlings: &[Handling], lanes: &[Lane]) {
        for part in handlings.chunks(128) {
            self.checker.warm_up(part);
            for handling in part {
                let cause = lanes[handling.lane as usize].cause_at(handling.at);
                self.checker.judge(handling, cause, &mut self.meter);
            }
        }
    }

    pub fn judge_interleaved(&mut self, lanes: &[Lane]) {
        let mut handlings = std::mem::take(&mut self.interleaved);
        sort_by_time(&mut handlings, &mut self.left);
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
}
