//! Producers fill the partition logs, a block at a time.
//!
//! In each producer a `source` creates records, `gates` may hold or shed them, and a `sender`
//! batches and appends them. A group's `emitter` has a sender too.

mod emitter;
mod gates;
mod ids;
mod new_records;
mod producer;
mod sender;
mod shedding;
mod source;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use emitter::{Emitter, Turn};
pub use ids::OrderIds;
pub use producer::Producer;
pub use sender::Sender;
pub use shedding::{Shed, Shedding};
pub use source::{Generator, OpenOrderSize};

use super::brokers::Brokers;
use super::catalog::Catalog;
use super::fast_path::FastPath;
use super::meter::Splits;
use super::store::{Counts, Entry, Log};
use crate::units::Nanos;

/// The logs that all producers write to, and the counts that are kept on the way.
pub struct Output<'a> {
    pub catalog: &'a Catalog,
    pub brokers: &'a Brokers,
    pub logs: &'a mut [Log],
    pub shedding: &'a mut Shedding,
    /// Records sent so far by each tenant, if some group needs order per tenant.
    pub tenant_counts: Option<&'a mut Counts>,
    /// Records sent so far to each order of a fixed set.
    pub order_counts: &'a mut Counts,
    pub splits: &'a mut Splits,
}

impl Output<'_> {
    /// A producer gives up on a record for this log.
    fn send_failed(&mut self, entry: Entry, log: usize, now: Nanos) {
        let count = u64::from(!entry.is_copy());
        self.shedding.note(entry.record, self.catalog, |shed| shed.failed += count);
        self.catalog.readers_of_log[log]
            .iter()
            .for_each(|_| self.splits.settled(entry.record, now));
    }

    /// A record that its producer counts as delivered will never be in this log.
    fn lost_with_leader(&mut self, entry: Entry, log: usize, now: Nanos) {
        self.shedding
            .unreplicated
            .extend((!entry.is_copy()).then(|| (entry.released_at(now), log)));
        self.catalog.readers_of_log[log]
            .iter()
            .for_each(|_| self.splits.settled(entry.record, now));
    }
}

/// Appends every producer's records from before `until`, in time order.
pub fn produce(producers: &mut [Producer], until: Nanos, out: &mut Output) {
    let must_sort = producers.len() > 1 && producers.iter().any(|it| it.sender.puts_off_appends());
    let starts: Vec<u64> = out.logs.iter().filter(|_| must_sort).map(Log::end).collect();
    producers.iter_mut().for_each(|producer| producer.begin_block(until, out));
    let shares_counts =
        out.tenant_counts.is_some() || producers.iter().any(|it| it.source.has_fixed_orders());
    if must_sort && !shares_counts && FastPath::ProducersApart.take() {
        producers.iter_mut().for_each(|producer| producer.send(until, out));
    }
    let times = producers.iter().map(Producer::next_time);
    let mut turns: BinaryHeap<_> = times.zip(0..).map(Reverse).collect();
    while let Some(Reverse((_, index))) = turns.pop().filter(|turn| turn.0.0 < until) {
        // At one time, the producer that is listed first goes first.
        let yields_at = |&Reverse((time, other)): &Reverse<(Nanos, usize)>| {
            until.min(time.saturating_add((index < other).into()))
        };
        let producer: &mut Producer = &mut producers[index];
        producer.send(turns.peek().map_or(until, yields_at), out);
        turns.push(Reverse((producer.next_time(), index)));
    }
    producers.iter_mut().for_each(|producer| producer.sender.end_block(until, out));
    let streams = &out.catalog.streams_of_producer;
    for (log, start) in out.logs.iter_mut().zip(starts) {
        log.sort_from(start, |record| streams.partition_point(|it| it.end <= record.stream()));
    }
}
