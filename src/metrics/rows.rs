//! Whole-run figures for each partition, consumer and tenant.

use super::measure::busy_share;
use super::selection::{Selection, owner};
use super::{Measurement, RunResult};
use crate::model::{GroupId, Metric, ProducerId, TopicPartition};
use crate::units::seconds;

/// One group's reading of one partition. Rates are records a second over the whole run.
#[derive(Clone, Debug, PartialEq)]
pub struct PartitionRow {
    /// Index into `Observations::lanes`.
    pub lane: usize,
    pub group: GroupId,
    pub partition: TopicPartition,
    /// At the end, as `lag` is.
    pub owner: Option<u32>,
    pub produced: u64,
    pub input_rate: f64,
    pub output_rate: f64,
    pub peak_lag: u64,
    pub lag: u64,
    /// Over the same stretch as [`RunResult::final_lag_slope`].
    pub final_lag_slope: f64,
    pub latency_p99: Measurement,
    pub order_violations: u64,
    pub duplicates: u64,
    pub lost: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConsumerRow {
    pub group: GroupId,
    pub consumer: u32,
    /// What it owns at the end.
    pub partitions: Vec<TopicPartition>,
    pub processed: u64,
    /// Records a second over the whole run.
    pub output_rate: f64,
    /// While it ran; `None` if it never did.
    pub utilisation: Option<f64>,
    pub duplicates: u64,
    pub peak_in_flight: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TenantRow {
    pub producer: ProducerId,
    /// `None` for the producer's other tenants together.
    pub name: Option<String>,
    pub offered: u64,
    /// Of all records offered.
    pub share: f64,
    /// Dropped, still deferred, coalesced or diverted.
    pub shed: u64,
    /// Summed over the groups.
    pub processed: u64,
    /// Of the processed records only.
    pub latency_mean: Option<f64>,
}

impl RunResult {
    /// As `Observations::lanes`.
    pub fn partition_rows(&self) -> Vec<PartitionRow> {
        let whole = Selection::whole(self);
        let stretch = whole.final_stretch();
        let row = |index: usize| {
            let (lane, counts) = (whole.lane(index), &whole.view.lanes[index]);
            let produced = whole.view.produced[lane.partition].last();
            PartitionRow {
                lane: index,
                group: lane.group,
                partition: self.observations.partitions[lane.partition],
                owner: owner(lane, self.end()),
                produced,
                input_rate: self.mean_rate(produced),
                output_rate: self.mean_rate(counts.processed.last()),
                peak_lag: whole.window.peak(&counts.lag, &counts.peak_lag),
                lag: counts.lag.last(),
                final_lag_slope: stretch.change(|sample| counts.lag.at(sample)),
                latency_p99: whole.among(vec![index]).measure(&Metric::LatencyP99.into()),
                order_violations: counts.order_violations.last(),
                duplicates: counts.duplicates.last(),
                lost: counts.lost.last(),
            }
        };
        whole.lanes.iter().map(|&lane| row(lane)).collect()
    }

    /// By group and then number.
    pub fn consumer_rows(&self) -> Vec<ConsumerRow> {
        let whole = Selection::whole(self);
        let mut rows = Vec::new();
        for (group, history) in whole.groups() {
            let first = rows.len();
            rows.extend((0..).zip(&history.consumers).map(|(consumer, one)| ConsumerRow {
                group,
                consumer,
                partitions: Vec::new(),
                processed: one.processed.last(),
                output_rate: self.mean_rate(one.processed.last()),
                utilisation: busy_share(one, &one.busy_us, whole.window),
                duplicates: one.duplicates.last(),
                peak_in_flight: whole.window.peak(&one.in_flight, &one.peak_in_flight),
            }));
            for lane in self.observations.lanes.iter().filter(|lane| lane.group == group) {
                if let Some(owner) = owner(lane, self.end()) {
                    let partition = self.observations.partitions[lane.partition];
                    rows[first + owner as usize].partitions.push(partition);
                }
            }
        }
        rows
    }

    /// Each producer's named tenants, then its rest, without those that sent nothing.
    pub fn tenant_rows(&self) -> Vec<TenantRow> {
        let senders = self.observations.tenants.iter().filter(|tenant| tenant.offered > 0);
        senders
            .map(|tenant| {
                let processed: u64 = tenant.processed.iter().map(|&(records, _)| records).sum();
                let latency: u128 = tenant.processed.iter().map(|&(_, nanos)| nanos).sum();
                TenantRow {
                    producer: tenant.producer,
                    name: tenant.name.clone(),
                    offered: tenant.offered,
                    share: tenant.offered as f64 / self.observations.all.offered.last() as f64,
                    shed: tenant.dropped + tenant.deferred + tenant.coalesced + tenant.diverted,
                    processed,
                    latency_mean: (processed > 0).then(|| latency as f64 / processed as f64 / 1e9),
                }
            })
            .collect()
    }

    /// The slope of total lag as the run ends: over its last quarter, or since its last event,
    /// one-off stall or drain. A whole-run slope would blur an incident with its remedy.
    pub fn final_lag_slope(&self) -> f64 {
        let whole = Selection::whole(self);
        whole.final_stretch().change(|sample| whole.lag(sample))
    }

    /// Consumers that own a partition at the end.
    pub fn consumers_used(&self) -> u64 {
        let groups = self.observations.groups.iter();
        groups.map(|group| group.members.last() - group.idle_members.last()).sum()
    }

    fn mean_rate(&self, records: u64) -> f64 {
        records as f64 / seconds(self.end().max(1))
    }
}
