//! Observations to figures: every metric, the outcome of each check, tables and the verdict.
//!
//! Times given as `f64` are in seconds.

mod alerts;
mod balance;
mod chain;
mod check;
mod comparison;
mod curves;
mod drain;
mod latency;
mod measure;
mod measurement;
mod outcome;
mod pauses;
mod pods;
mod rows;
mod selection;
mod shed;
mod verdict;
mod window;

use std::ops::Range;
use std::sync::OnceLock;

pub(crate) use self::alerts::AlertHistory;
use self::chain::StageRow;
pub use check::CheckOutcome;
pub(crate) use comparison::{Alternative, Column, Comparison, Harm, Regression};
pub(crate) use curves::{Curve, Stretch};
pub use measurement::{Absent, Forecast, Measurement};
pub(crate) use outcome::{Backlog, Climb, Course, GroupOutcome, Stall};
pub(crate) use pods::PodRow;
pub use rows::{ConsumerRow, PartitionRow};
pub use verdict::{Tone, Verdict};

use self::outcome::Endings;
use crate::model::{GroupId, Metric, Scenario, TopicPartition};
use crate::observed::{Hop, Observations};
use crate::units::Nanos;

/// A finished run, or the part of one that has been sampled so far.
///
/// It serializes as the document that `skewsim run --json` prints.
#[derive(Clone, Debug)]
pub struct RunResult {
    /// What was run.
    pub scenario: Scenario,
    pub(crate) observations: Observations,
    /// The outcome of each of the scenario's checks, in the order of its file.
    pub checks: Vec<CheckOutcome>,
    /// By sample, each worked out when it is first asked for.
    endings: Vec<OnceLock<Endings>>,
    outcomes: OnceLock<Vec<GroupOutcome>>,
    stages: OnceLock<Vec<StageRow>>,
    hops: OnceLock<Vec<Hop>>,
    alerts: OnceLock<Vec<AlertHistory>>,
}

impl RunResult {
    /// Judges the scenario's checks.
    ///
    /// # Panics
    ///
    /// If a record is not accounted for, which is a fault of the engine and never of the scenario.
    pub(crate) fn new(scenario: Scenario, mut observations: Observations) -> Self {
        balance::assert_balanced(&scenario, &observations);
        pauses::forget_their_backlogs(&scenario, &mut observations);
        let (endings, outcomes) =
            (vec![OnceLock::new(); observations.times.len()], OnceLock::new());
        let (checks, stages, hops, alerts) = Default::default();
        let mut result =
            Self { scenario, observations, checks, endings, outcomes, stages, hops, alerts };
        result.checks = result.scenario.checks.iter().map(|check| result.judge(check)).collect();
        result
    }

    /// Whether every check of the scenario passed, which none has while the run is under way.
    pub fn passed(&self) -> bool {
        self.checks.len() == self.scenario.checks.len()
            && self.checks.iter().all(|outcome| outcome.passed)
    }

    /// The outcome of the scenario's check of this name.
    pub fn check(&self, name: &str) -> Option<&CheckOutcome> {
        self.checks.iter().find(|outcome| outcome.check.name == name)
    }

    /// A metric by its name in scenario files, over everything and the whole run.
    pub fn metric(&self, name: &str) -> Result<f64, Absent> {
        self.overall(Metric::named(name).ok_or_else(|| Absent::UnknownMetric(name.into()))?).value
    }

    /// A metric over everything and the whole run.
    pub(crate) fn overall(&self, metric: Metric) -> Measurement {
        self.measure(&metric.into())
    }

    /// The last sample's time.
    pub fn end(&self) -> Nanos {
        self.observations.times.last().copied().unwrap_or(0)
    }

    /// `partition 12`, or `orders partition 12` where there are several topics.
    pub fn partition_name(&self, partition: TopicPartition) -> String {
        self.scenario.setup.partition_name(partition)
    }

    /// A group partition's partition, with its group where there are several.
    pub(crate) fn group_partition_name(&self, group_partition: usize) -> String {
        let group = self.observations.group_partitions[group_partition].group;
        self.scenario.setup.group_partition_name(group, self.place_of(group_partition))
    }

    /// The topic and partition that a group partition reads.
    pub(crate) fn place_of(&self, group_partition: usize) -> TopicPartition {
        self.observations.partitions[self.observations.group_partitions[group_partition].partition]
    }

    /// The indices of a group's group partitions.
    pub(crate) fn group_partitions_of(&self, group: GroupId) -> Range<usize> {
        let first = |group| {
            self.observations
                .group_partitions
                .partition_point(|group_partition| group_partition.group < group)
        };
        first(group)..first(group + 1)
    }

    fn endings(&self, sample: usize) -> &Endings {
        self.endings[sample].get_or_init(|| Endings::at(self, sample))
    }
}
