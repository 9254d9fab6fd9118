//! What consumers share: downstreams, and brokers with a byte limit.

use std::ops::Range;

use super::{Lane, Rules};
use crate::model::Setup;
use crate::sim::catalog::Catalog;
use crate::sim::store::Record;
use crate::units::Nanos;

#[derive(Default)]
pub struct Pacers {
    downstreams: Vec<Pacer>,
    brokers: Vec<Pacer>,
    /// Each partition's broker.
    leaders: Vec<Option<usize>>,
}

/// Serves its users one after another, in the order that they ask.
#[derive(Clone, Default)]
struct Pacer {
    nanos_per_unit: f64,
    free_at: Nanos,
    fraction: f64,
}

impl Pacer {
    #[inline]
    fn serve(&mut self, now: Nanos, units: u64) -> Nanos {
        let span = (self.nanos_per_unit * units as f64 + self.fraction).min(1e17);
        let whole = span as Nanos;
        self.fraction = span - whole as f64;
        self.free_at = (self.free_at.max(now) + whole).min(1 << 62);
        self.free_at
    }

    /// Those already in line keep their times; newcomers queue as if that line moved at the new
    /// rate.
    fn set_rate(&mut self, per_second: f64, now: Nanos) {
        let nanos_per_unit = 1e9 / per_second;
        if nanos_per_unit < self.nanos_per_unit && self.free_at > now {
            let line = (self.free_at - now) as f64 * nanos_per_unit / self.nanos_per_unit;
            self.free_at = now + line as Nanos;
        }
        self.nanos_per_unit = nanos_per_unit;
    }
}

impl Pacers {
    pub fn configure(&mut self, setup: &Setup, catalog: &Catalog, now: Nanos) {
        self.downstreams.resize(setup.downstreams.len(), Pacer::default());
        for (pacer, downstream) in self.downstreams.iter_mut().zip(&setup.downstreams) {
            pacer.set_rate(downstream.capacity, now);
        }
        self.brokers.resize(setup.brokers.len(), Pacer::default());
        for (pacer, broker) in self.brokers.iter_mut().zip(&setup.brokers) {
            pacer.set_rate(broker.fetch_limit.unwrap_or(f64::INFINITY), now);
        }
        let places = catalog.partitions.iter();
        let leaders = places.map(|it| setup.topics[it.topic].leaders.get(it.partition as usize));
        self.leaders = leaders.map(Option::<&usize>::copied).collect();
    }

    /// For an attempt that would take `alone`: when its worker is done with any downstream, and
    /// when its broker has delivered it too.
    #[inline(always)]
    pub fn hold_up(
        &mut self,
        alone: Range<Nanos>,
        lane: &mut Lane,
        record: impl FnOnce(&mut Lane) -> Record,
        rules: &Rules,
        catalog: &Catalog,
    ) -> (Nanos, Nanos) {
        let call = rules.config.downstream.map(|it| self.downstreams[it].serve(alone.start, 1));
        let busy_until = alone.end.max(call.unwrap_or(0));
        let Some(broker) = self.leaders[lane.partition] else { return (busy_until, busy_until) };
        let bytes = catalog.bytes_of(record(lane));
        (busy_until, busy_until.max(self.deliver((broker, lane), bytes, alone.start, catalog)))
    }

    /// When the lane's broker has delivered a record that is asked for at `now`.
    ///
    /// Consumers fetch by bytes, so every turn is of one size, that of the largest record.
    #[inline]
    fn deliver(
        &mut self,
        (broker, lane): (usize, &mut Lane),
        bytes: u64,
        now: Nanos,
        catalog: &Catalog,
    ) -> Nanos {
        let mut delivered = now;
        if lane.bytes_in_hand < bytes {
            lane.bytes_in_hand += catalog.largest_record;
            delivered = self.brokers[broker].serve(now, catalog.largest_record);
        }
        lane.bytes_in_hand -= bytes;
        delivered
    }
}
