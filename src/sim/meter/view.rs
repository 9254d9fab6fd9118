//! The running counts of all records, or of one tenant's, for every partition.

use super::backlog::Backlogs;
use super::level::Level;
use super::oldest::Oldest;
use super::tenant_filter::TenantFilter;
use crate::observed::{GroupPartitionCounts, Peak, View};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::handling::{Finding, Handling};
use crate::sim::store::{Entry, Log, Offsets, Record};
use crate::units::Nanos;

pub struct ViewMeter {
    pub filter: TenantFilter,
    /// For each log: the records written so far, and the second copies, which are not among them.
    pub produced: Vec<u64>,
    pub copies: Vec<u64>,
    pub partitions: Vec<PartitionMeter>,
}

#[derive(Clone, Default)]
pub struct PartitionMeter {
    /// The level's peak is the highest since the last sample.
    pub level: Level,
    pub backlogs: Backlogs,
    pub oldest: Oldest,
    /// The highest age at which a record was settled since the last sample.
    pub peak_age: Nanos,
    /// The indices of the sums that its lag is part of.
    pub sums: Vec<usize>,
    /// When each record that this block settled was settled.
    pub settled: Vec<Nanos>,
    pub processed: u64,
    lost: u64,
    expired: u64,
    unreplicated: u64,
    pub copies_handled: u64,
    compacted: u64,
    duplicates: u64,
    retries: u64,
    dead_letters: u64,
    duplicate_effects: u64,
    stale_effects: u64,
    refused_effects: u64,
    /// Violations go by the sample at which they happened, which may be long before they show.
    violations: Vec<u64>,
}

/// Why a group will never read a record.
#[derive(Clone, Copy)]
pub enum Unread {
    Expired,
    Skipped,
    Compacted,
}

impl ViewMeter {
    pub fn new(tenant: Option<TenantId>, catalog: &Catalog) -> Self {
        let partitions = vec![PartitionMeter::default(); catalog.group_partitions.len()];
        let none = vec![0; catalog.topic_partitions.len()];
        Self {
            filter: TenantFilter::new(tenant, catalog),
            produced: none.clone(),
            copies: none,
            partitions,
        }
    }

    #[inline]
    pub fn includes(&self, record: Record, catalog: &Catalog) -> bool {
        self.filter.tenant.is_none() || self.filter.passes(record, catalog)
    }

    pub fn count(&self, records: &[Record], catalog: &Catalog) -> u64 {
        match self.filter.tenant {
            None => records.len() as u64,
            Some(_) => records.iter().filter(|&&it| self.includes(it, catalog)).count() as u64,
        }
    }

    /// When the view's oldest record that is still to be processed in the partition was created.
    pub fn oldest(
        &mut self,
        partition: usize,
        log: &Log,
        settled: &Offsets,
        catalog: &Catalog,
    ) -> Option<Nanos> {
        let (filter, meter) = (&self.filter, &mut self.partitions[partition]);
        if meter.level.lag == 0 {
            meter.oldest.nothing_waits(log);
            return None;
        }
        let counts = |it: &Entry| filter.passes(it.record, catalog);
        meter.oldest.created(log, settled, counts)
    }

    pub fn sample_partition(
        &mut self,
        partition: usize,
        lag_age: Nanos,
        hidden: u64,
        index: usize,
        now: Nanos,
        out: &mut GroupPartitionCounts,
    ) {
        let meter = &mut self.partitions[partition];
        let Level { lag, peak } = meter.level;
        meter.level = Level::starting_at(lag, now);
        let lag = lag + hidden;
        let peak = if lag > peak.lag { Peak { lag, at: now } } else { peak };
        for (series, value) in [
            (&mut out.lag, lag),
            (&mut out.hidden, hidden),
            (&mut out.peak_lag, peak.lag),
            (&mut out.peak_at, peak.at),
            (&mut out.lag_age, lag_age),
            (&mut out.peak_lag_age, std::mem::take(&mut meter.peak_age).max(lag_age)),
            (&mut out.expired, meter.expired),
            (&mut out.unreplicated, meter.unreplicated),
            (&mut out.compacted, meter.compacted),
            (&mut out.processed, meter.processed),
            (&mut out.duplicates, meter.duplicates),
            (&mut out.handled_copies, meter.copies_handled),
            (&mut out.lost, meter.lost),
            (&mut out.retries, meter.retries),
            (&mut out.dead_letters, meter.dead_letters),
            (&mut out.duplicate_effects, meter.duplicate_effects),
            (&mut out.stale_effects, meter.stale_effects),
            (&mut out.refused_effects, meter.refused_effects),
        ] {
            series.record(index, value);
        }
    }

    /// Writes what no sample holds.
    pub fn complete(&self, out: &mut View, now: Nanos) {
        for (meter, out) in self.partitions.iter().zip(&mut out.group_partitions) {
            out.backlogs = meter.backlogs.until(now);
            let running_total = meter.violations.iter().scan(0, |total, count| {
                *total += count;
                Some(*total)
            });
            out.order_violations = running_total.collect();
        }
    }
}

impl PartitionMeter {
    pub fn lose(&mut self, count: u64, why: Unread, now: Nanos) {
        match why {
            Unread::Expired => {
                (self.lost, self.expired) = (self.lost + count, self.expired + count)
            }
            Unread::Skipped => self.lost += count,
            Unread::Compacted => self.compacted += count,
        }
        self.level.lag -= count;
        self.backlogs.lose(count, now);
    }

    /// The record never counted in lag.
    pub fn lose_unreplicated(&mut self) {
        self.lost += 1;
        self.unreplicated += 1;
    }

    #[inline(always)]
    fn settle(&mut self, handling: &Handling) {
        self.settled.push(handling.at);
        self.peak_age = self.peak_age.max(handling.at - handling.entry.created());
    }

    #[inline(always)]
    pub fn note(&mut self, finding: Finding, about: &Handling) {
        match finding {
            Finding::Processed => {
                self.processed += 1;
                self.settle(about);
            }
            Finding::CopyHandled => {
                self.copies_handled += 1;
                self.settle(about);
            }
            Finding::DeadLetter => {
                self.dead_letters += 1;
                self.settle(about);
            }
            Finding::Overtaken(sample) => {
                let sample = usize::from(sample);
                if self.violations.len() <= sample {
                    self.violations.resize(sample + 1, 0);
                }
                self.violations[sample] += 1;
            }
            Finding::Duplicate => self.duplicates += 1,
            Finding::Retry => self.retries += 1,
            Finding::DuplicateEffect => self.duplicate_effects += 1,
            Finding::StaleEffect => self.stale_effects += 1,
            Finding::RefusedEffect => self.refused_effects += 1,
            Finding::Delivered => {}
        }
    }
}
