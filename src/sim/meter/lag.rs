//! Sets a block's appends against what it settled, which gives each lag record by record.

use std::ops::Range;

use super::level::follow_records;
use super::{Meter, latency, usual_in};
use crate::model::Setup;
use crate::sim::store::{Cursor, Entry, Log};
use crate::units::Nanos;

impl Meter<'_> {
    /// Takes up what counts as a backlog once the setup has changed.
    pub fn reconfigure(&mut self, setup: &Setup, now: Nanos) {
        let usual: Vec<_> = (0..setup.groups.len()).map(|group| setup.usual_queue(group)).collect();
        for view in &mut self.views {
            for (partition, reader) in
                view.partitions.iter_mut().zip(&self.catalog.group_partitions)
            {
                partition
                    .backlogs
                    .set_usual(usual_in(view.filter.tenant, usual[reader.group]), now);
            }
        }
    }

    /// The list of the times at which the partition's records are settled in this block.
    pub fn settled_times(&mut self, partition: usize) -> &mut Vec<Nanos> {
        &mut self.views[0].partitions[partition].settled
    }

    /// Ends the block for a partition. The sooner this is called, the more is still in the cache.
    pub fn end_partition(&mut self, partition: usize, log: &Log) {
        let from = std::mem::replace(&mut self.followed[partition], log.end());
        let settled = &self.views[0].partitions[partition].settled;
        if from == log.end() && settled.is_empty() {
            return;
        }
        self.last_settled[partition] =
            settled.last().copied().unwrap_or(self.last_settled[partition]);
        self.settled_in_block += settled.len() as u64;
        let slice = log.tail_from(from).expect("new records are not sealed yet");
        let has_waited = slice.has_waited();
        for view in &mut self.views {
            let oldest = &mut view.partitions[partition].oldest;
            let mut own = Vec::new();
            let records = if view.filter.tenant.is_some() {
                own.extend(view.filter.pick(slice.records, self.catalog).map(|index| {
                    if has_waited {
                        oldest.note(from + index as u64, &slice.entry(index));
                    }
                    slice.records[index]
                }));
                &own
            } else {
                if has_waited {
                    oldest.note_all(from, slice);
                }
                slice.records
            };
            let meter = &mut view.partitions[partition];
            follow_records(&mut meter.level, records, &meter.settled);
            meter.backlogs.follow(records, &meter.settled);
            for &sum in &meter.sums {
                self.sums[sum].add(records.iter().map(|record| record.appended), &meter.settled);
            }
            meter.settled.clear();
        }
    }

    /// Returns how many records the block settled.
    pub fn end_block(&mut self, logs: &[Log], block: Range<Nanos>) -> u64 {
        for (partition, reader) in self.catalog.group_partitions.iter().enumerate() {
            let (records, finishes) = &mut self.delivered[partition];
            if !records.is_empty() {
                let sum = self.latencies.record_all(partition, records, finishes).sum;
                latency::add_by_stream(records, finishes, sum, &mut self.by_stream[reader.group]);
                records.clear();
                finishes.clear();
            }
            self.end_partition(partition, &logs[reader.log]);
        }
        for (index, (log, (seen, bytes))) in logs.iter().zip(&mut self.appended).enumerate() {
            let slice = log.tail_from(*seen).expect("new records are not sealed yet");
            let entries = (*seen..log.copies_end).zip(0..).map(|(_, at)| slice.entry(at));
            let copies: Vec<_> = entries.filter(Entry::is_copy).map(|it| it.record).collect();
            *bytes += self.catalog.bytes_in(log, *seen..log.end(), &mut Cursor::default());
            *seen = log.end();
            for view in &mut self.views {
                let copies = view.count(&copies, self.catalog);
                view.produced[index] += view.count(slice.records, self.catalog) - copies;
                view.copies[index] += copies;
            }
        }
        self.sums.iter_mut().for_each(|sum| sum.end_block(block.start, block.end));
        self.splits.end_block();
        std::mem::take(&mut self.settled_in_block)
    }
}
