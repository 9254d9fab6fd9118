//! Enters what one-worker consumers finished, a run of consecutive offsets at a time.

use super::{Books, Mixing};
use crate::sim::check::{Finding, Findings};
use crate::sim::consume::{Handling, Lane, Outcome};
use crate::sim::store::{Log, Offsets, Record, Slice};
use crate::units::Nanos;

/// Fewer records are quicker to count one by one.
const BULK: usize = 8;

/// Records at consecutive offsets that one poll loop handled.
#[derive(Clone, Copy)]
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
        let offset = self.first + at as u64;
        Handling::new(self.lane, offset, self.slice.entry(at), self.consumer, self.times[at])
    }

    fn handlings(&self) -> impl Iterator<Item = Handling> {
        (0..self.times.len()).map(|at| self.handling(at))
    }

    fn part(&self, from: usize, to: usize) -> Self {
        let (slice, times) = (self.slice.part(from..to), &self.times[from..to]);
        Self { first: self.first + from as u64, slice, times, ..*self }
    }
}

/// The offset from which every handling is a first, and can be entered at once.
fn first_fresh(settled: &Offsets, mixing: Mixing) -> u64 {
    // A replay that fills a hole would be entered later than the records that followed it.
    let in_turn = mixing == Mixing::None || settled.watermark() == settled.end();
    if in_turn && mixing != Mixing::All { settled.end() } else { u64::MAX }
}

impl Books<'_> {
    /// Takes all that batches finished on these lanes.
    pub fn collect(
        &mut self,
        indices: impl Iterator<Item = usize> + Clone,
        lanes: &mut [Lane],
        logs: &[Log],
        mixing: Mixing,
    ) {
        if mixing == Mixing::Orders {
            let busy = indices.clone().filter(|&index| !lanes[index].finished.is_empty());
            let busy = busy.map(|index| (index, first_fresh(&self.checker.settled[index], mixing)));
            self.crossings.find(busy, lanes, logs);
        }
        for index in indices {
            self.collect_until(Nanos::MAX, (index, &mut lanes[index]), logs, mixing);
        }
    }

    /// Likewise for one consumer's lanes, where nobody else works on their orders.
    pub fn end_lanes(&mut self, indices: &[usize], lanes: &mut [Lane], logs: &[Log]) {
        for &index in indices {
            self.collect_until(Nanos::MAX, (index, &mut lanes[index]), logs, Mixing::None);
            self.meter.end_lane(index, &logs[lanes[index].partition]);
        }
    }

    /// Takes what batches finished on one lane by `time`.
    #[inline]
    pub(super) fn collect_until(
        &mut self,
        time: Nanos,
        (index, lane): (usize, &mut Lane),
        logs: &[Log],
        mixing: Mixing,
    ) {
        let Some(consumer) = lane.owner.filter(|_| !lane.finished.is_empty()) else { return };
        let fresh = first_fresh(&self.checker.settled[index], mixing);
        lane.finished.take_until(time, |offsets, mut finishes| {
            let split = fresh.clamp(offsets.start, offsets.end);
            for offsets in [offsets.start..split, split..offsets.end] {
                logs[lane.partition].scan(offsets, &mut lane.cursor, |first, slice| {
                    let times = finishes.split_off(..slice.records.len()).expect("a time for each");
                    let run = Run { lane: index, consumer, first, slice, times };
                    if first >= fresh {
                        self.settle(&run, lane.committed);
                        self.enter(&run, mixing);
                    } else if mixing == Mixing::None {
                        let Self { checker, meter, .. } = self;
                        run.handlings().for_each(|it| checker.judge(&it, &lane.cause, meter));
                    } else {
                        self.interleaved.extend(run.handlings());
                    }
                });
            }
        });
    }

    #[inline]
    fn settle(&mut self, run: &Run, committed: Option<u64>) {
        let (settled, evidence) = (&mut self.checker.settled[run.lane], &mut self.checker.evidence);
        let offsets = run.first..run.first + run.times.len() as u64;
        // A replay would begin at the committed offset, or after a record that failed there.
        if settled.watermark() < run.first && evidence.remembers(run.lane) {
            for (offset, &at) in offsets.clone().zip(run.times) {
                evidence.remember(run.lane, offset, run.consumer, at, settled.watermark());
            }
        } else if let Some(replay) = committed.filter(|offset| offsets.contains(offset)) {
            let at = run.times[(replay - run.first) as usize];
            evidence.remember(run.lane, replay, run.consumer, at, replay);
        }
        settled.insert_all(offsets);
    }

    /// Counts and judges first handlings.
    #[inline]
    fn enter(&mut self, run: &Run, mixing: Mixing) {
        if let Some(merging_below) = self.checker.merging_below(run.lane) {
            return self.pass_merger(run, merging_below);
        }
        self.count(run);
        self.judge_counted((run.lane, run.slice.records), |at| run.handling(at), mixing);
    }

    /// A record that is next in its order, and has none around on another lane, goes straight through.
    fn pass_merger(&mut self, run: &Run, merging_below: u64) {
        let mut next = 0;
        while next < run.times.len() {
            let free =
                |it: Record| it.order() >= merging_below && self.crossings.stays_on_its_lane(it);
            let records = &run.slice.records[next..];
            let end = next + self.checker.accept_in_sequence(run.lane, records, free);
            self.count(&run.part(next, end));
            if end < run.times.len() {
                let handling = Handling { outcome: Outcome::Unmerged, ..run.handling(end) };
                self.meter.note(Finding::Processed, &handling);
                self.crossings.cross(handling.entry.record);
                self.interleaved.push(handling);
            }
            next = end + 1;
        }
    }

    #[inline]
    fn count(&mut self, run: &Run) {
        let records = run.slice.records;
        if records.len() >= BULK && !run.slice.has_waited() && !self.meter.needs_each_record() {
            return self.meter.processed_and_delivered(run.lane, run.consumer, records, run.times);
        }
        for handling in run.handlings() {
            self.meter.note(Finding::Processed, &handling);
            self.meter.note(Finding::Delivered, &handling);
        }
    }
}
