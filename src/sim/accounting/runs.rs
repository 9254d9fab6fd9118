//! Enters what one-worker consumers finished, a run of consecutive offsets at a time.

use std::ops::Range;

use super::{Accounting, Sorting, Step};
use crate::sim::consume::GroupPartition;
use crate::sim::fast_path::FastPath;
use crate::sim::handling::{Finding, Findings, Handling};
use crate::sim::store::{Log, Offsets, Slice};
use crate::units::Nanos;

/// Fewer records are quicker to count one by one.
const BULK: usize = 8;

/// The first records of a replay can fail or be slow, so its first duplicate is one of so many.
const REPLAY_SPAN: u64 = 64;

/// Records at consecutive offsets that one poll loop handled.
#[derive(Clone, Copy)]
struct Run<'a> {
    partition: usize,
    consumer: u32,
    first: u64,
    slice: Slice<'a>,
    times: &'a [Nanos],
}

impl Run<'_> {
    #[inline]
    fn handling(&self, at: usize) -> Handling {
        let offset = self.first + at as u64;
        Handling::new(self.partition, offset, self.slice.entry(at), self.consumer, self.times[at])
    }

    fn handlings(&self) -> impl Iterator<Item = Handling> {
        (0..self.times.len()).map(|at| self.handling(at))
    }

    fn part(&self, from: usize, to: usize) -> Self {
        let (slice, times) = (self.slice.part(from..to), &self.times[from..to]);
        Self { first: self.first + from as u64, slice, times, ..*self }
    }
}

/// The offset from which every handling is a first one, and can be entered at once.
fn first_fresh(settled: &Offsets, sorting: Sorting) -> u64 {
    // A replay that fills a hole would be entered later than the records that followed it.
    let in_turn = sorting == Sorting::Nothing || settled.watermark() == settled.end();
    let at_once = in_turn && sorting != Sorting::Everything && FastPath::EnterRuns.take();
    if at_once { settled.end() } else { u64::MAX }
}

/// The offsets among which the first duplicate of a replay would be. It can begin `from_the_start`
/// if the group's offsets expire.
fn replay_starts(committed: Option<u64>, from_the_start: bool, log: &Log) -> Range<u64> {
    let first = committed.unwrap_or(0);
    // Retention can delete any number.
    let end = if log.can_expire { u64::MAX } else { first + REPLAY_SPAN };
    if from_the_start { 0..end } else { first..end }
}

impl Accounting<'_> {
    /// Enters all that batches finished on these partitions.
    pub fn enter_runs(
        &mut self,
        indices: impl Iterator<Item = usize> + Clone,
        partitions: &mut [GroupPartition],
        logs: &[Log],
        sorting: Sorting,
    ) {
        if sorting == Sorting::CrossingOrders {
            let busy = indices.clone().filter(|&index| !partitions[index].finished.is_empty());
            self.crossings.find(
                busy,
                |index| first_fresh(&self.settled[index], sorting),
                partitions,
                logs,
            );
        }
        for index in indices {
            self.enter_runs_until(Nanos::MAX, index, &mut partitions[index], logs, sorting);
        }
    }

    /// Ends the block for one consumer's partitions, in a group that needs no sorting.
    pub fn end_partitions(
        &mut self,
        indices: &[usize],
        partitions: &mut [GroupPartition],
        logs: &[Log],
    ) {
        for &index in indices {
            self.enter_runs_until(
                Nanos::MAX,
                index,
                &mut partitions[index],
                logs,
                Sorting::Nothing,
            );
            self.meter.end_partition(index, &logs[partitions[index].log]);
        }
    }

    /// Enters what batches finished on one partition by `time`.
    #[inline]
    pub(super) fn enter_runs_until(
        &mut self,
        time: Nanos,
        index: usize,
        partition: &mut GroupPartition,
        logs: &[Log],
        sorting: Sorting,
    ) {
        let Some(consumer) = partition.owner.filter(|_| !partition.finished.is_empty()) else {
            return;
        };
        let (log, fresh) = (&logs[partition.log], first_fresh(&self.settled[index], sorting));
        partition.finished.take_until(time, |offsets, mut finishes| {
            let split = fresh.clamp(offsets.start, offsets.end);
            for offsets in [offsets.start..split, split..offsets.end] {
                log.scan(offsets, &mut partition.cursor, |first, slice| {
                    let times = finishes.split_off(..slice.records.len()).expect("a time for each");
                    let run = Run { partition: index, consumer, first, slice, times };
                    if first >= fresh {
                        let from_the_start =
                            partition.may_expire && (first < REPLAY_SPAN || log.can_expire);
                        let committed = partition.commit.offset;
                        self.enter_fresh(
                            &run,
                            replay_starts(committed, from_the_start, log),
                            sorting,
                        );
                    } else if sorting == Sorting::Nothing {
                        run.handlings().for_each(|it| self.enter(&it, &partition.cause));
                    } else {
                        self.pending.add(Step::Enter, run.handlings());
                    }
                });
            }
        });
    }

    /// Enters a run of first handlings.
    #[inline]
    fn enter_fresh(&mut self, run: &Run, replay_starts: Range<u64>, sorting: Sorting) {
        let (offsets, handling) =
            (run.first..run.first + run.times.len() as u64, |at| run.handling(at));
        self.settled[run.partition].insert_all(offsets.clone());
        self.checker.see_first_run(run.partition, offsets, handling, replay_starts);
        if self.mergers[self.catalog.group_partitions[run.partition].group].is_some() {
            return self.pass_merger(run);
        }
        self.count(run);
        let records = run.slice.records;
        match sorting {
            Sorting::Deliveries => self.pending.add(Step::Deliver, run.handlings()),
            Sorting::CrossingOrders if records.iter().any(|&it| self.crossings.crosses(it)) => {
                let mut crossings = std::mem::take(&mut self.crossings);
                let split = crossings.split(records);
                self.deliver_all(run.partition, &split.records, |at| handling(split.staying[at]));
                self.pending.add(Step::Deliver, split.crossing.iter().map(|&at| handling(at)));
                self.crossings = crossings;
            }
            _ => self.deliver_all(run.partition, records, handling),
        }
    }

    /// A record that is next in its order, and has none on another partition, goes straight
    /// through.
    fn pass_merger(&mut self, run: &Run) {
        let (group, mut next) = (self.catalog.group_partitions[run.partition].group, 0);
        while next < run.times.len() {
            let merger = self.mergers[group].as_mut().expect("it merges");
            let stays = |record| !self.crossings.crosses(record) && FastPath::MergerBypass.take();
            let end = next + merger.bypass(&run.slice.records[next..], stays);
            if end > next {
                let passed = run.part(next, end);
                self.count(&passed);
                self.deliver_all(run.partition, passed.slice.records, |at| passed.handling(at));
            }
            if end < run.times.len() {
                let handling = run.handling(end);
                self.meter.note(Finding::Processed, &handling);
                self.crossings.cross(handling.entry.record);
                self.pending.add(Step::Merge, [handling]);
            }
            next = end + 1;
        }
    }

    #[inline]
    fn count(&mut self, run: &Run) {
        if run.times.len() >= BULK && !self.meter.needs_each_record() {
            self.meter.delivered_since_append(run.partition, run.slice.records, run.times);
            let records = run.slice.as_created(&mut self.as_created);
            self.meter.processed_by(run.partition, [(run.consumer, records.len() as u64)]);
            return self.meter.processed_and_delivered(run.partition, records, run.times);
        }
        for handling in run.handlings() {
            self.meter.note(Finding::Processed, &handling);
            self.meter.note(Finding::Delivered, &handling);
        }
    }
}
