//! Frees what no group can need again, and stops a run that outgrows its limit.

use super::Engine;
use crate::sim::SimError;
use crate::sim::books::Books;
use crate::sim::catalog::Catalog;
use crate::sim::check::Checker;
use crate::sim::consume::Lane;
use crate::sim::meter::Meter;
use crate::sim::produce::Source;
use crate::sim::store::{LiveOrders, Log};

/// Unpacked records in all logs together, beyond which they are packed.
const PLAIN_RECORDS: usize = 1 << 21;

/// So many unprocessed records on one partition are packed in any case.
const BACKLOG: usize = 8192;

impl Engine<'_> {
    pub(super) fn compact(&mut self) {
        let tail_limit = tail_limit(self.catalog);
        for (partition, log) in self.logs.iter_mut().enumerate() {
            let mut needed_from = self.books.consumed(partition, log);
            // A backlog will not be read soon, and is packed while it is still in the cache.
            let tail_limit = if log.end() - needed_from > BACKLOG as u64 {
                BACKLOG.min(tail_limit)
            } else {
                tail_limit
            };
            for &lane in &self.catalog.lanes_of_partition[partition] {
                needed_from = needed_from.min(self.lanes[lane].needs_from(log));
            }
            log.compact(needed_from, tail_limit);
        }
        for group in &self.groups {
            if group.fleet.processes.iter().all(|it| !it.consumer.overlaps()) {
                for (index, lane) in self
                    .lanes
                    .iter()
                    .enumerate()
                    .take(group.fleet.lanes.end)
                    .skip(group.fleet.lanes.start)
                {
                    self.books
                        .checker
                        .evidence
                        .forget_before(index, lane.needs_from(&self.logs[lane.partition]));
                }
            }
        }
    }

    /// Forgets finished orders, and fails if what is left is over the limit.
    pub fn mind_memory(&mut self) -> Result<(), SimError> {
        let consumers =
            || self.groups.iter().flat_map(|it| &it.fleet.processes).map(|it| &it.consumer);
        let logs = self.logs.iter().map(Log::bytes).chain(self.sources.iter().map(Source::bytes));
        let records: usize = logs.chain(consumers().map(|consumer| consumer.bytes())).sum();
        let Books { checker, meter, .. } = &mut self.books;
        let about_orders = |checker: &Checker, meter: &Meter, sources: &[Source]| {
            let shed: usize = sources.iter().map(|source| source.shed.bytes()).sum();
            checker.bytes() + meter.splits.bytes() + shed
        };
        // A sweep reads every record, so the more there are, the more it must stand to gain.
        if about_orders(checker, meter, &self.sources)
            > self.bytes_after_sweep + records / 16 + (1 << 16)
        {
            let mut live = LiveOrders::default();
            self.sources.iter().for_each(|source| source.mark_orders(&mut live));
            self.sources.iter_mut().for_each(|source| source.shed.keep_only(&live));
            self.sources.iter().for_each(|source| source.gates.mark_orders(&mut live));
            self.logs.iter().for_each(|log| log.mark_orders(&mut live));
            consumers().for_each(|consumer| consumer.mark_orders(&mut live));
            self.lanes
                .iter()
                .flat_map(Lane::parked_retries)
                .for_each(|(_, order)| live.mark(order));
            checker.waiting_to_merge().for_each(|it| live.mark(it.entry.record.order()));
            checker.keep_only(&live);
            meter.splits.keep_only(&live);
            self.bytes_after_sweep = about_orders(checker, meter, &self.sources) * 5 / 4;
        }
        let limit = self.scenario.memory_limit;
        if (records + meter.latencies.bytes + about_orders(checker, meter, &self.sources)) as u64
            <= limit
        {
            return Ok(());
        }
        Err(SimError::OutOfMemory { at: self.now, backlog: self.backlog(), limit })
    }

    pub fn backlog(&self) -> u64 {
        let waiting =
            self.logs.iter().zip(self.consumed()).map(|(log, consumed)| log.end() - consumed);
        waiting.sum::<u64>() + self.shedding.total().deferred
    }
}

fn tail_limit(catalog: &Catalog) -> usize {
    (PLAIN_RECORDS / catalog.partitions.len().max(1)).clamp(2048, 1 << 16)
}
