//! Enters what pools finished.

use super::{Accounting, Sorting, Step};
use crate::sim::consume::GroupPartition;
use crate::sim::fast_path::FastPath;
use crate::sim::handling::{Handling, Outcome};
use crate::sim::store::Log;
use crate::units::Nanos;

/// Fewer handlings are quicker to enter one by one.
const BULK: usize = 16;

impl Accounting<'_> {
    /// Empties `handlings`, which are in time order.
    #[inline]
    pub fn enter_pooled(
        &mut self,
        handlings: &mut Vec<Handling>,
        partitions: &mut [GroupPartition],
        logs: &[Log],
        sorting: Sorting,
    ) {
        match sorting {
            Sorting::Nothing => {}
            Sorting::EachPartition => return self.handed_out.add((), handlings.drain(..)),
            _ => return self.pending.add(Step::Enter, handlings.drain(..)),
        }
        if FastPath::EnterPooled.is_on() {
            sort_by_partition(handlings, &mut self.by_partition);
        }
        let mut rest = &handlings[..];
        while let Some(first) = rest.first() {
            let partition = first.partition as usize;
            let alike =
                |it: &&Handling| (it.partition, it.outcome) == (first.partition, Outcome::Handled);
            // One worker leaves only its failures to its pool, among the runs of its poll loop.
            self.enter_runs_until(first.at, partition, &mut partitions[partition], logs, sorting);
            let in_bulk =
                partitions[partition].finished.is_empty() && !self.meter.needs_each_record();
            let alike = if in_bulk { rest.iter().take(1024).take_while(alike).count() } else { 0 };
            let in_bulk = alike >= BULK && FastPath::EnterPooled.take();
            let mut count = if in_bulk { self.enter_firsts(&rest[..alike]) } else { 0 };
            if count == 0 {
                let has_no_runs =
                    |it: &&Handling| partitions[it.partition as usize].finished.is_empty();
                count = rest.iter().take(BULK).take_while(has_no_runs).count().max(1);
                self.warm_up(rest[..count].iter());
                for attempt in &rest[..count] {
                    self.enter(
                        attempt,
                        partitions[attempt.partition as usize].cause_at(attempt.at),
                    );
                }
            }
            rest = &rest[count..];
        }
        handlings.clear();
    }

    /// Enters what the consumers of queues have finished in the block.
    pub fn enter_handed_out(&mut self, partitions: &mut [GroupPartition], logs: &[Log]) {
        let (mut all, mut part) = (std::mem::take(&mut self.handed_out), Vec::new());
        for sorted in all.take_before(Nanos::MAX).chunks(4096) {
            part.extend(sorted.iter().map(|it| it.handling));
            self.enter_pooled(&mut part, partitions, logs, Sorting::Nothing);
        }
        self.handed_out = all;
    }

    /// Enters handlings on one partition up to any replay, and returns their number.
    fn enter_firsts(&mut self, handlings: &[Handling]) -> usize {
        let partition = handlings[0].partition as usize;
        let settled = &mut self.settled[partition];
        let firsts = &handlings[..settled.insert_while_new(handlings.iter().map(|it| it.offset))];
        self.checker.see_firsts(partition, firsts, settled.end());
        self.meter.processed_by(partition, firsts.iter().map(|it| (it.consumer.into(), 1)));
        let (mut records, mut times) = std::mem::take(&mut self.gathered);
        times.extend(firsts.iter().map(|handling| handling.at));
        if self.meter.stage_latencies.is_some() {
            records.extend(firsts.iter().map(|handling| handling.entry.record));
            self.meter.delivered_since_append(partition, &records, &times);
            records.clear();
        }
        records.extend(firsts.iter().map(|handling| handling.entry.as_created()));
        self.meter.processed_and_delivered(partition, &records, &times);
        self.deliver_all(partition, &records, |index| firsts[index]);
        records.clear();
        times.clear();
        self.gathered = (records, times);
        firsts.len()
    }
}

/// Keeps each partition's handlings in time order. With few for each, it is not worth doing.
fn sort_by_partition(handlings: &mut Vec<Handling>, spare: &mut Vec<Handling>) {
    if handlings.len() < 2 * BULK {
        return;
    }
    let widen =
        |(low, high): (u32, u32), it: &Handling| (low.min(it.partition), high.max(it.partition));
    let (low, high) = handlings.iter().fold((u32::MAX, 0), widen);
    let width = (high - low) as usize + 1;
    if width == 1 || width > handlings.len() {
        return;
    }
    let mut starts = vec![0; width];
    handlings.iter().for_each(|it| starts[(it.partition - low) as usize] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    spare.resize(handlings.len(), handlings[0]);
    for handling in handlings.iter() {
        let start = &mut starts[(handling.partition - low) as usize];
        spare[*start] = *handling;
        *start += 1;
    }
    std::mem::swap(handlings, spare);
}
