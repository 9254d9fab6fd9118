//! How long one consumer takes over a record.

use rustc_hash::FxHashMap;

use super::spread::{AHEAD, Spread, draw_ahead};
use super::{GroupPartition, Rules};
use crate::model::{self, Service, Stalls};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::chance::{Chance, Exponential};
use crate::sim::pace::Pace;
use crate::sim::store::{Log, Record};
use crate::units::Nanos;

pub struct Handler {
    spread: Spread,
    mean: Mean,
    costs: FxHashMap<TenantId, f64>,
    stalls: Option<Stalls>,
    pub batch_time: Nanos,
}

/// The mean time, in the form that turns a draw into a time.
enum Mean {
    Fixed(Pace),
    Exponential(Exponential),
    Other(f64),
}

impl Handler {
    pub fn new(config: &model::Handler, consumer: u32, catalog: &Catalog) -> Self {
        let slow = config.slow_consumers.iter().find(|&&(slow, _)| slow == consumer);
        let factor = slow.map_or(1.0, |&(_, factor)| factor);
        let mean = config.mean_ns * factor;
        let costs = config.tenant_costs.iter();
        Self {
            spread: Spread::of(&config.service),
            mean: match config.service {
                Service::Fixed => Mean::Fixed(Pace::of_gap(mean)),
                Service::Exponential => Mean::Exponential(Exponential::new(mean)),
                Service::Lognormal { .. } | Service::Percentiles(_) => Mean::Other(mean),
            },
            costs: costs
                .filter_map(|(name, cost)| Some((catalog.tenant_id(name)?, *cost)))
                .collect(),
            stalls: config.stalls,
            batch_time: whole(config.batch_time as f64 * factor),
        }
    }

    /// What each poll takes beside its records.
    #[inline(always)]
    pub fn poll_cost(&self, rules: &Rules) -> Nanos {
        self.batch_time + rules.wait_before + rules.wait_after
    }

    /// A record takes at least a nanosecond. `record` is called only if the tenant matters.
    #[inline(always)]
    pub fn time(
        &self,
        chance: Chance,
        offset: u64,
        catalog: &Catalog,
        record: impl FnOnce() -> Record,
    ) -> Nanos {
        self.time_of(self.spread.draw(chance, offset), chance, offset, catalog, record)
    }

    /// [`Handler::time`] for an attempt whose draw has been made.
    #[inline(always)]
    pub fn time_of(
        &self,
        draw: f64,
        chance: Chance,
        offset: u64,
        catalog: &Catalog,
        record: impl FnOnce() -> Record,
    ) -> Nanos {
        let time = match self.mean {
            Mean::Fixed(pace) => pace.gap(offset),
            Mean::Exponential(mean) => mean.scale(draw),
            Mean::Other(mean) => whole(mean * draw),
        };
        if self.is_uniform() {
            return time.max(1);
        }
        let tenant = if self.costs.is_empty() { None } else { catalog.tenant_of(record()) };
        let cost = tenant.and_then(|tenant| self.costs.get(&tenant));
        let stall = self.stalls.filter(|stalls| chance.numbered(0).unit(offset) < stalls.chance);
        (cost.map_or(time, |cost| whole(time as f64 * cost)) + stall.map_or(0, |it| it.time)).max(1)
    }

    /// [`Handler::time`] for a record that is still in its log.
    #[inline(always)]
    pub fn time_on(
        &self,
        partition: &mut GroupPartition,
        offset: u64,
        log: &Log,
        catalog: &Catalog,
    ) -> Nanos {
        let draw = self.spread.draw_next(partition, offset);
        self.time_of(draw, partition.chance, offset, catalog, || {
            log.entry(offset, &mut partition.cursor).record
        })
    }

    /// The times of `records`, which begin at `first`.
    pub fn fill(
        &self,
        chance: Chance,
        first: u64,
        records: &[Record],
        catalog: &Catalog,
        times: &mut [Nanos],
    ) {
        match self.mean {
            Mean::Exponential(mean) if self.is_uniform() => mean.fill(chance, first, 1, times),
            Mean::Fixed(pace) if self.is_uniform() => {
                times
                    .iter_mut()
                    .zip(first..)
                    .for_each(|(time, offset)| *time = pace.gap(offset).max(1));
            }
            _ => {
                let mut draws = [0.0; AHEAD];
                for (place, (time, &record)) in times.iter_mut().zip(records).enumerate() {
                    let offset = first + place as u64;
                    if place % AHEAD == 0 {
                        // A few draws too many keep the loops in whole vectors.
                        let count = (records.len() - place).next_multiple_of(16).min(AHEAD);
                        draw_ahead(&self.spread, chance, offset, &mut draws[..count]);
                    }
                    *time = self.time_of(draws[place % AHEAD], chance, offset, catalog, || record);
                }
            }
        }
    }

    #[inline(always)]
    fn is_uniform(&self) -> bool {
        self.costs.is_empty() && self.stalls.is_none()
    }
}

/// Rounds a time, and cuts it off far beyond any run so that sums cannot overflow.
#[inline(always)]
fn whole(nanos: f64) -> Nanos {
    // A signed conversion is a single instruction.
    ((nanos + 0.5) as i64).min(100_000_000_000_000_000) as Nanos
}
