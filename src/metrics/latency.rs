//! Latency figures, from whichever histograms cover the question.

use std::collections::BTreeSet;

use super::measure::Reading;
use super::selection::Selection;
use super::window::Window;
use super::{Absent, RunResult};
use crate::model::{Group, GroupId, Metric, Query};
use crate::observed::Histogram;
use crate::units::Nanos;

/// Records that wait for a retry or a gap mark a figure that they could raise by this factor.
const NOTABLE: f64 = 1.1;

/// A single record can tip a percentile into the histogram's next bucket.
const NEXT_BUCKET: f64 = 1.016;

impl RunResult {
    /// A latency that more than `count` of the records so far have reached, in seconds. The scenario
    /// must ask for `query`, whose window need not be over.
    pub(crate) fn latency_of_slowest(&self, query: &Query, count: f64) -> Option<f64> {
        let all = Selection::new(self, &Query { from: None, to: None, ..query.clone() }).ok()?;
        let own = if query.metric.is_stage_latency() { all } else { all.last_stages() };
        let histogram = own.probed(query).filter(|it| it.count() as f64 > count + 1.0)?;
        // A histogram's values are within 1%, and so is the figure that it will give in the end.
        Some(0.98 * histogram.quantile(1.0 - (count + 1.0) / histogram.count() as f64)? / 1e9)
    }
}

impl Selection<'_> {
    /// Leaves out the groups that feed another of these, so that latency runs to the chain's end.
    pub(super) fn last_stages(&self) -> Self {
        let (chain, mut last) = (&self.result.scenario.setup.chain, self.clone());
        if !chain.is_empty() {
            let earlier = self.earlier_groups();
            last.group_partitions.retain(|&group_partition| {
                !earlier.contains(&self.group_partition(group_partition).group)
            });
        }
        last
    }

    /// The groups that a record passes before it reaches one of these group partitions.
    fn earlier_groups(&self) -> BTreeSet<GroupId> {
        let upstream = &self.result.scenario.setup.chain.upstream;
        self.group_partitions
            .iter()
            .flat_map(|&group_partition| &upstream[self.group_partition(group_partition).group])
            .copied()
            .collect()
    }

    /// These group partitions, and all those on which their records can wait or get lost before.
    fn with_earlier_stages(&self) -> Self {
        let mut all = self.clone();
        all.group_partitions.extend(
            self.earlier_groups().into_iter().flat_map(|it| self.result.group_partitions_of(it)),
        );
        all.group_partitions.sort_unstable();
        all.group_partitions.dedup();
        all
    }

    pub(super) fn latency(&self, query: &Query) -> Reading {
        let histogram = self.histogram(query)?;
        match query.metric.is_stage_latency() {
            true => self.figure(query.metric, &histogram),
            false => self.with_earlier_stages().figure(query.metric, &histogram),
        }
    }

    fn figure(&self, metric: Metric, histogram: &Histogram) -> Reading {
        // A lost record is never handled, which is no less than any wait.
        let lost = self.total(|counts| &counts.lost);
        let (is_usual, is_set_aside) = (self.ends_with_usual_queue(histogram), self.is_set_aside());
        let share_of = |records: u64| records as f64 / (histogram.count() + lost).max(1) as f64;
        let percentile = |share: f64| {
            let value = histogram.quantile(share);
            let rises = |unknown: u64, factor: f64| {
                let highest = share + share_of(unknown);
                unknown > 0
                    && (highest > 1.0 || histogram.quantile(highest) > value.map(|it| it * factor))
            };
            let all = histogram.unfinished() + lost;
            (
                value,
                rises(lost, 1.0)
                    || !is_usual && rises(all, NEXT_BUCKET)
                    || is_set_aside && rises(all, NOTABLE),
            )
        };
        let may_rise = || {
            lost > 0
                || histogram.unfinished() > 0 && (!is_usual || self.holds_a_straggler(histogram))
        };
        let mean_may_rise = || {
            let most = histogram.max().unwrap_or(0) as f64 * share_of(histogram.unfinished());
            may_rise()
                || is_set_aside && histogram.mean().is_some_and(|it| it + most > it * NOTABLE)
        };
        let (nanos, lower_bound) = match metric {
            Metric::LatencyP50 | Metric::StageLatencyP50 => percentile(0.50),
            Metric::LatencyP95 | Metric::StageLatencyP95 => percentile(0.95),
            Metric::LatencyP99 | Metric::StageLatencyP99 => percentile(0.99),
            Metric::LatencyMax | Metric::StageLatencyMax => {
                (histogram.max().map(|max| max as f64), may_rise())
            }
            _ => (histogram.mean(), mean_may_rise()),
        };
        Ok((nanos.ok_or(Absent::NoRecords)? / 1e9, lower_bound))
    }

    /// Whether the records still waiting at the end are just the few that any run has on their way.
    fn ends_with_usual_queue(&self, histogram: &Histogram) -> bool {
        let groups = &self.result.observations.groups;
        let to_the_end = || self.over(Window::whole(self.window.times));
        histogram.unfinished() == 0
            || histogram.unfinished() * 10 <= histogram.count()
                && self.view.deferred.last() == 0
                && !self.earlier_groups().iter().any(|&it| groups[it].has_dead_transaction)
                && !self.result.ends_with_held_up_producer()
                && to_the_end().courses().next().is_none()
    }

    /// The age of the oldest record that waits on each group partition or in its merger as the run
    /// ends, with its group.
    fn last_ages(&self) -> Vec<(Nanos, GroupId)> {
        let age = |it: usize| {
            let history = self.group_partition(it);
            (self.view.group_partitions[it].lag_age.last().max(history.merge_age), history.group)
        };
        self.over(Window::whole(self.window.times)).read_at_end().map(age).collect()
    }

    /// Whether a record that is still waiting has waited as long as any has, and that is unusually long.
    fn holds_a_straggler(&self, histogram: &Histogram) -> bool {
        let longest = histogram.max().unwrap_or(0);
        self.last_ages()
            .into_iter()
            .any(|(age, id)| age >= longest && longest > self.usual_queue(id).wait)
    }

    /// Whether a record may be in a long back-off, or wait long in a merger. Those make no backlog,
    /// but are the tail.
    fn is_set_aside(&self) -> bool {
        let groups = &self.result.scenario.setup_before(self.result.end()).groups;
        let sets_aside = |it: &Group| it.failures.is_some() || it.merger.is_some();
        let is_late = |(age, id): (Nanos, GroupId)| {
            sets_aside(&groups[id]) && age > self.usual_queue(id).wait
        };
        groups.iter().any(sets_aside) && self.last_ages().into_iter().any(is_late)
    }

    /// The histogram that the run kept for this very scope and window, if it did.
    fn probed(&self, query: &Query) -> Option<Histogram> {
        let mut probed = self.result.observations.queried_latencies.iter();
        let (_, by_group_partition) = probed.find(|(asked, _)| {
            (&asked.scope, asked.from, asked.to) == (&query.scope, query.from, query.to)
                && asked.metric.is_stage_latency() == query.metric.is_stage_latency()
        })?;
        let mut merged = Histogram::default();
        self.group_partitions.iter().for_each(|&index| merged.merge(&by_group_partition[index]));
        Some(merged)
    }

    fn histogram(&self, query: &Query) -> Result<Histogram, Absent> {
        let whole_run = self.window.first == 0 && self.window.to() == self.result.end();
        let mut merged = Histogram::default();
        match self.probed(query) {
            Some(probed) => return Ok(probed),
            None if whole_run && self.scope.tenant.is_none() && self.scope.consumer.is_none() => {
                for counts in self.counts() {
                    merged.merge(match query.metric.is_stage_latency() {
                        true => counts.stage_latency.as_ref().ok_or(Absent::NotWatched)?,
                        false => &counts.latency,
                    });
                }
            }
            None => return Err(Absent::NotWatched),
        }
        Ok(merged)
    }
}
