//! The running counts of all records, or of one tenant's, for every lane.

use super::level::Level;
use crate::observed::{LaneCounts, View};
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::check::Finding;
use crate::sim::store::{Cursor, Entry, Log, Offsets, Record};
use crate::units::Nanos;

pub struct ViewMeter {
    /// `None` for all records.
    pub tenant: Option<TenantId>,
    /// For each partition: the records appended so far.
    pub produced: Vec<u64>,
    pub lanes: Vec<LaneMeter>,
}

#[derive(Clone, Default)]
pub struct LaneMeter {
    pub level: Level,
    /// When each record that this block settled was settled.
    pub settled: Vec<Nanos>,
    pub processed: u64,
    pub lost: u64,
    duplicates: u64,
    retries: u64,
    dead_letters: u64,
    duplicate_effects: u64,
    stale_effects: u64,
    refused_effects: u64,
    /// By the sample at which they happened, which may be long before they come to light.
    violations: Vec<u64>,
    /// None of the view's records is waiting below this offset.
    oldest: u64,
}

impl ViewMeter {
    pub fn new(tenant: Option<TenantId>, catalog: &Catalog) -> Self {
        let lanes = vec![LaneMeter::default(); catalog.lanes.len()];
        Self { tenant, produced: vec![0; catalog.partitions.len()], lanes }
    }

    #[inline]
    pub fn includes(&self, record: Record, catalog: &Catalog) -> bool {
        self.tenant.is_none() || self.tenant == catalog.tenant_of(record)
    }

    pub fn count(&self, records: &[Record], catalog: &Catalog) -> u64 {
        match self.tenant {
            None => records.len() as u64,
            Some(_) => records.iter().filter(|&&it| self.includes(it, catalog)).count() as u64,
        }
    }

    /// The view's first record in the lane that is still to be processed.
    pub fn oldest(
        &mut self,
        lane: usize,
        log: &Log,
        settled: &Offsets,
        catalog: &Catalog,
    ) -> Option<Entry> {
        if self.lanes[lane].level.lag == 0 {
            self.lanes[lane].oldest = log.end();
            return None;
        }
        let mut cursor = Cursor::default();
        let from = self.lanes[lane].oldest.max(settled.watermark());
        let waiting = (from..log.end()).filter(|&offset| !settled.contains(offset));
        let mut entries = waiting.map(|offset| (offset, log.entry(offset, &mut cursor)));
        let (offset, entry) = entries.find(|(_, entry)| self.includes(entry.record, catalog))?;
        self.lanes[lane].oldest = offset;
        Some(entry)
    }

    /// A lag of `drained` or less counts as drained.
    pub fn sample_lane(
        &mut self,
        lane: usize,
        drained: u64,
        (index, now): (usize, Nanos),
        out: &mut LaneCounts,
    ) {
        let meter = &mut self.lanes[lane];
        let interval = meter.level.close(now, drained);
        for (series, value) in [
            (&mut out.lag, meter.level.lag),
            (&mut out.peak_lag, interval.peak),
            (&mut out.peak_at, interval.peak_at),
            (&mut out.drained_at, interval.drained_at.unwrap_or(Nanos::MAX)),
            (&mut out.processed, meter.processed),
            (&mut out.duplicates, meter.duplicates),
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

    pub fn write_violations(&self, out: &mut View) {
        for (meter, out) in self.lanes.iter().zip(&mut out.lanes) {
            let running_total = meter.violations.iter().scan(0, |total, count| {
                *total += count;
                Some(*total)
            });
            out.order_violations = running_total.collect();
        }
    }
}

impl LaneMeter {
    #[inline(always)]
    pub fn note(&mut self, finding: Finding, at: Nanos) {
        match finding {
            Finding::Processed => {
                self.processed += 1;
                self.settled.push(at);
            }
            Finding::DeadLetter => {
                self.dead_letters += 1;
                self.settled.push(at);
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
