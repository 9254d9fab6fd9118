//! Frees what no group can need again, and stops a run that outgrows its limit.

use super::Engine;
use crate::sim::consume::Consumer;
use crate::sim::fast_path::FastPath;
use crate::sim::produce::{Emitter, Producer};
use crate::sim::store::{Counts, LiveOrders, Log};
use crate::sim::{SimError, Size};

/// Unpacked records in all logs together, beyond which they are packed.
const PLAIN_RECORDS: usize = 1 << 21;

/// A log with more unprocessed records than this is packed in any case.
const BACKLOG: usize = 8192;

impl Engine<'_> {
    pub(super) fn pack_backlog(&mut self) {
        if !FastPath::Packing.take() {
            return;
        }
        let usual_tail = (PLAIN_RECORDS / self.logs.len().max(1)).clamp(2048, 1 << 16);
        let mut consumed = self.accounting.consumed(&self.logs);
        for id in self.all_consumers().flat_map(Consumer::committed_early) {
            let first = &mut consumed[self.partitions[id.partition].log];
            *first = id.offset.min(*first);
        }
        for ((log, readers), consumed) in
            self.logs.iter_mut().zip(&self.catalog.readers_of_log).zip(consumed)
        {
            // A backlog will not be read soon, and is packed while it is still in the cache.
            let is_behind = log.end() - consumed > BACKLOG as u64;
            let needs = |&index: &usize| {
                let risks = self.risks[self.catalog.group_partitions[index].group];
                self.partitions[index].needs_from(log, risks.replay)
            };
            let needed = readers.iter().map(needs).fold(consumed, u64::min);
            log.pack_backlog(needed, if is_behind { BACKLOG.min(usual_tail) } else { usual_tail });
        }
    }

    /// Lets the checker forget when records were first handled that nobody can handle again.
    fn forget_handlings(&mut self) {
        let mut looked_at = self.partitions.len();
        for (group, _) in self.groups.iter().zip(&self.risks).filter(|(_, risks)| risks.replay) {
            let consumers = &group.consumers;
            for (index, held) in consumers.partitions.clone().zip(consumers.held(&self.partitions))
            {
                looked_at += held.len();
                let partition = &self.partitions[index];
                let fetched = partition.needs_from(&self.logs[partition.log], true);
                let first = held.iter().map(|offsets| offsets.start).fold(fetched, u64::min);
                self.accounting.checker.evidence.forget_before(index, first);
            }
        }
        // The next time must stand to gain as much as this one cost.
        self.handlings_worth_forgetting = self.accounting.checker.evidence.remembered() + looked_at;
    }

    /// Forgets finished orders, and fails if what is left is over the limit.
    pub fn check_memory(&mut self) -> Result<(), SimError> {
        let remembered = self.accounting.checker.evidence.remembered();
        if remembered > self.handlings_worth_forgetting && FastPath::Packing.is_on() {
            self.forget_handlings();
        }
        // A sweep reads every record, so the more there are, the more it must stand to gain.
        let worth_a_sweep = self.bytes_after_sweep + self.record_bytes() / 16 + (1 << 16);
        if self.order_bytes() > worth_a_sweep && FastPath::Packing.take() {
            let mut live = LiveOrders::default();
            self.producers.iter().for_each(|producer| producer.mark_orders(&mut live));
            self.producers.iter_mut().for_each(|producer| producer.shed.keep_only(&live));
            self.producers.iter().for_each(|producer| producer.gates.mark_orders(&mut live));
            self.emitters.iter().for_each(|emitter| emitter.mark_orders(&mut live));
            let held = self.producers.iter().flat_map(|producer| producer.sender.held());
            held.for_each(|(entry, _)| live.mark(entry.record.order()));
            self.logs.iter().for_each(|log| log.mark_orders(&mut live));
            self.all_consumers().for_each(|consumer| consumer.mark_orders(&mut live));
            let retries = self.partitions.iter().flat_map(|partition| &partition.retry_topic);
            retries.for_each(|retry| live.mark(retry.entry.record.order()));
            let cleaners = self.retention.iter_mut().flat_map(|it| &mut it.cleaner);
            cleaners.for_each(|cleaner| cleaner.keep_only(&live));
            self.accounting.keep_only(live);
            self.bytes_after_sweep = self.order_bytes() * 5 / 4;
        }
        self.size().within(self.scenario.memory_limit)
    }

    fn all_consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.groups.iter().flat_map(|group| &group.consumers.processes).map(|it| &it.consumer)
    }

    fn record_bytes(&self) -> usize {
        let held =
            self.producers.iter().map(Producer::bytes).chain(self.logs.iter().map(Log::bytes));
        let held = held.chain(self.emitters.iter().map(Emitter::bytes));
        let held =
            held.chain(self.groups.iter().filter_map(|it| Some(it.delivery.queue()?.bytes())));
        held.chain(self.all_consumers().map(Consumer::bytes)).sum()
    }

    /// The size of the tables that a sweep can shrink.
    fn order_bytes(&self) -> usize {
        let cleaners = self.retention.iter().flat_map(|it| &it.cleaner).map(|it| it.bytes());
        self.accounting.bytes()
            + cleaners.sum::<usize>()
            + self.producers.iter().map(|it| it.shed.bytes()).sum::<usize>()
    }

    pub fn size(&self) -> Size {
        let consumed = self.accounting.consumed(&self.logs);
        let waiting: u64 = self.logs.iter().zip(consumed).map(|(log, done)| log.end() - done).sum();
        let meter = &self.accounting.meter;
        let latencies =
            meter.latencies.bytes + meter.stage_latencies.as_ref().map_or(0, |it| it.bytes);
        let counts = self.tenant_counts.iter().chain([&self.order_counts]).map(Counts::bytes);
        let bytes = self.record_bytes() + self.order_bytes() + counts.sum::<usize>() + latencies;
        let size = Size {
            at: self.now,
            backlog: waiting
                + self.shedding.total().deferred
                + self.producers.iter().map(|it| it.sender.unsent()).sum::<u64>(),
            bytes: bytes as u64,
            open_orders: None,
        };
        size.of_which(self.producers.iter().map(|producer| producer.source.size()))
    }
}
