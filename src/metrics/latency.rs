//! Latency figures, from whichever histograms cover the question.

use std::collections::BTreeSet;

use super::measure::Reading;
use super::selection::Selection;
use super::window::Window;
use super::{Absent, RunResult};
use crate::model::{GroupId, Metric, Query};
use crate::observed::Histogram;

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
        let percentile = |share| {
            let waiting =
                if self.ends_with_usual_queue(histogram) { 0 } else { histogram.unfinished() };
            let unknown = (waiting + lost) as f64 / (histogram.count() + lost).max(1) as f64;
            let value = histogram.quantile(share);
            (
                value,
                unknown > 0.0
                    && (share + unknown > 1.0 || histogram.quantile(share + unknown) != value),
            )
        };
        let may_rise = || {
            let is_usual =
                || self.ends_with_usual_queue(histogram) && !self.holds_a_straggler(histogram);
            lost > 0 || histogram.unfinished() > 0 && !is_usual()
        };
        let (nanos, lower_bound) = match metric {
            Metric::LatencyP50 | Metric::StageLatencyP50 => percentile(0.50),
            Metric::LatencyP95 | Metric::StageLatencyP95 => percentile(0.95),
            Metric::LatencyP99 | Metric::StageLatencyP99 => percentile(0.99),
            Metric::LatencyMax | Metric::StageLatencyMax => {
                (histogram.max().map(|max| max as f64), may_rise())
            }
            _ => (histogram.mean(), may_rise()),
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

    /// Whether a record that is still waiting has waited unusually long, and as long as any has.
    fn holds_a_straggler(&self, histogram: &Histogram) -> bool {
        let usual = |group_partition: usize| {
            self.usual_queue(self.group_partition(group_partition).group).wait
        };
        self.over(Window::whole(self.window.times)).read_at_end().any(|group_partition| {
            let age = self.view.group_partitions[group_partition].lag_age.last();
            Some(age) >= histogram.max() && age > usual(group_partition)
        })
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
