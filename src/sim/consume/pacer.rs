//! What consumers share: downstreams, and brokers with a byte limit.

use std::ops::Range;

use super::ends::Ends;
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
    /// What its latest change of rate left of the wait in line.
    wait_left: f64,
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

    /// The line moves sooner at a higher rate. At a lower one, those already in it keep their times.
    fn set_rate(&mut self, per_second: f64, now: Nanos) {
        let nanos_per_unit = 1e9 / per_second;
        let is_faster = nanos_per_unit < self.nanos_per_unit;
        self.wait_left = if is_faster { nanos_per_unit / self.nanos_per_unit } else { 1.0 };
        if is_faster && self.free_at > now {
            self.free_at = now + ((self.free_at - now) as f64 * self.wait_left) as Nanos;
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

    /// What the latest `configure` left of the waits for a lane's downstream and its broker.
    pub fn waits_left(&self, lane: &Lane, rules: &Rules) -> [f64; 2] {
        let downstream = rules.config.downstream.map(|it| &self.downstreams[it]);
        let broker = self.leaders[lane.partition].map(|it| &self.brokers[it]);
        [downstream, broker].map(|pacer| pacer.map_or(1.0, |it| it.wait_left))
    }

    /// Puts in line an attempt that would take `alone`.
    #[inline(always)]
    pub fn hold_up(
        &mut self,
        alone: Range<Nanos>,
        lane: &mut Lane,
        record: impl FnOnce(&mut Lane) -> Record,
        rules: &Rules,
        catalog: &Catalog,
    ) -> Ends {
        let call =
            rules.config.downstream.map_or(0, |it| self.downstreams[it].serve(alone.start, 1));
        let delivery = self.leaders[lane.partition].map_or(0, |broker| {
            let bytes = catalog.bytes_of(record(lane));
            self.deliver((broker, lane), bytes, alone.start, catalog)
        });
        Ends { handler: alone.end, call, delivery }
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
