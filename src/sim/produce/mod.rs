//! Producers fill the partition logs, a block at a time.

mod arrivals;
mod barrier;
mod gates;
mod ids;
mod orders;
mod placer;
mod routing;
mod shedding;
mod source;
mod stride;
mod throttle;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use ids::OrderIds;
use routing::Target;
pub use shedding::{Shed, Shedding};
pub use source::Source;

use super::catalog::Catalog;
use super::check::Splits;
use super::store::{Entry, Log, Record};
use crate::units::Nanos;

/// Where all producers' records go, and the books that are kept of them on the way.
pub struct Outlet<'a> {
    pub catalog: &'a Catalog,
    pub logs: &'a mut [Log],
    pub shedding: &'a mut Shedding,
    /// Records sent so far by each tenant; empty unless some group needs order per tenant.
    pub tenant_counts: &'a mut [u64],
    pub splits: &'a mut Splits,
}

impl Outlet<'_> {
    /// Records of older orders must go through [`Outlet::append`].
    fn watched_below(&self) -> u64 {
        self.splits.watched.end
    }

    #[inline]
    fn tenant_to_count(&self, record: Record) -> Option<usize> {
        if self.tenant_counts.is_empty() {
            return None;
        }
        self.catalog.tenant_of(record).map(|tenant| tenant as usize)
    }

    #[inline]
    fn append(&mut self, entry: Entry, Target { partition, route }: Target) {
        self.logs[partition].push_entry(entry);
        self.splits.appended(entry.record, route, self.catalog.lanes_of_partition[partition].len());
    }
}

/// Appends every producer's records from before `until`, in time order.
pub fn produce(sources: &mut [Source], until: Nanos, out: &mut Outlet) {
    sources.iter_mut().for_each(|source| source.begin_block(until, out.catalog));
    let times = sources.iter().map(Source::next_time);
    let mut turns: BinaryHeap<_> = times.zip(0..).map(Reverse).collect();
    while let Some(Reverse((_, index))) = turns.pop().filter(|turn| turn.0.0 < until) {
        // At one time, the producer that is listed first goes first.
        let yields_at = |&Reverse((time, other)): &Reverse<(Nanos, usize)>| {
            until.min(time.saturating_add((index < other).into()))
        };
        let source: &mut Source = &mut sources[index];
        source.send(turns.peek().map_or(until, yields_at), out);
        turns.push(Reverse((source.next_time(), index)));
    }
}
