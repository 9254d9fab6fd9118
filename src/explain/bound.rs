//! Checks that no run can pass, told without one.
//!
//! A search skips a value on this word, so each bound is a floor with room for chance, and none is
//! given where the arithmetic leaves something out. Floors are taken over whole consumers, since
//! how one divides its time among its partitions depends on its fetches.

use std::collections::BTreeMap;

use super::closing::up_to;
use super::fluid::{Fluid, GroupPartitionFlow, Stage};
use super::omissions;
use crate::model::*;
use crate::units::{Nanos, seconds};

/// Standard deviations of room.
const DEVIATIONS: f64 = 6.0;
/// Further room, as a share of the records.
const MARGIN: f64 = 0.01;

/// A check that fails by a wide margin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Miss {
    /// Index into `Scenario::checks`.
    pub check: usize,
    /// What its metric is at least; infinite for a backlog that does not drain in time.
    pub at_least: f64,
}

/// The first check that the arithmetic shows must fail.
pub fn certain_miss(scenario: &Scenario) -> Option<Miss> {
    (!scenario.has_trace()).then_some(())?;
    let times = |check: &Check| [check.query.from, check.query.to, deadline(check)];
    let cuts: Vec<Nanos> = scenario.checks.iter().flat_map(times).flatten().collect();
    let fluid = Fluid::new(scenario, &cuts).ok()?;
    if !omissions::is_exact(scenario, &fluid) {
        return None;
    }
    scenario.checks.iter().enumerate().find_map(|(index, check)| {
        let most = check.bounds.most()?;
        let at_least = Window::new(scenario, &fluid, &check.query)?.floor(check, most)?;
        (at_least > most).then_some(Miss { check: index, at_least })
    })
}

/// Records of the producers that are sure to wait for one consumer.
pub struct Waiting {
    pub group: GroupId,
    pub records: f64,
    /// The highest input that any of its partitions has had, in records a second.
    pub top_input: f64,
}

/// The time up to `end` at which a backlog is highest, and what then waits for each consumer.
pub fn certain_peak(scenario: &Scenario, end: Nanos) -> Option<(Nanos, Vec<Waiting>)> {
    (!scenario.has_trace()).then_some(())?;
    let scenario = &up_to(scenario, end);
    let mut fluid = Fluid::new(scenario, &[]).ok()?;
    omissions::is_exact(scenario, &fluid).then_some(())?;
    let courses = fluid.run().iter().flat_map(|it| &it.group_partitions).map(|it| &it.course);
    let highest = courses.max_by(|a, b| a.peak.total_cmp(&b.peak)).filter(|it| it.peak > 0.0)?;
    let at = ((highest.peak_at * 1e9).round() as Nanos).clamp(1, end);
    if at < end {
        fluid = Fluid::new(scenario, &[at]).ok()?;
    }
    let query = Query { to: Some(at), ..Metric::Lag.into() };
    let window = Window::new(scenario, &fluid, &query)?;
    let waiting = |own: &Vec<usize>| {
        let at_first = window.sum(own, 0, |it| it.course.lag_before);
        let flows =
            window.stages.iter().flat_map(|it| own.iter().map(|&i| &it.group_partitions[i]));
        Waiting {
            group: fluid.group_partitions[own[0]].group,
            records: (window.lag(own, window.stages.len() - 1) - at_first).max(0.0),
            top_input: flows.map(|it| it.peak_input).fold(0.0, f64::max),
        }
    };
    Some((at, window.consumers.iter().map(waiting).collect()))
}

/// When a backlog must have drained to pass.
fn deadline(check: &Check) -> Option<Nanos> {
    let from = check.query.from.filter(|_| check.query.metric == Metric::DrainTime)?;
    Some(from.saturating_add((check.bounds.most()? * 1e9).ceil() as Nanos))
}

struct Window<'a> {
    scenario: &'a Scenario,
    query: &'a Query,
    /// From the start of the run to the end of the window.
    stages: &'a [Stage],
    /// Index of the first stage in the window.
    first: usize,
    /// The group partitions of each consumer whose group partitions are all in scope.
    consumers: Vec<Vec<usize>>,
    /// Whether those are all the group partitions in scope.
    is_whole: bool,
    /// The variance of a count of records, over its mean.
    clumping: f64,
}

impl<'a> Window<'a> {
    fn new(scenario: &'a Scenario, fluid: &'a Fluid, query: &'a Query) -> Option<Self> {
        let scope = &query.scope;
        if scope.tenant.is_some() || scope.consumer.is_some() {
            return None;
        }
        let run = fluid.run();
        let stages =
            &run[..run.partition_point(|stage| query.to.is_none_or(|to| stage.phase.to <= to))];
        let in_scope = |&group_partition: &usize| {
            let group_partition = fluid.group_partitions[group_partition];
            scope.group.is_none_or(|group| group == group_partition.group)
                && scope.topic.is_none_or(|topic| topic == group_partition.at.topic)
                && !matches!(scope.partition, Some(Which::Number(n)) if n != group_partition.at.partition)
        };
        let mut by_owner: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, (group_partition, figures)) in
            fluid.group_partitions.iter().zip(&stages.last()?.group_partitions).enumerate()
        {
            by_owner.entry((group_partition.group, figures.owner)).or_default().push(index);
        }
        let consumers: Vec<_> = by_owner
            .into_values()
            .filter(|group_partitions| group_partitions.iter().all(in_scope))
            .collect();
        let events =
            scenario.setup.producers.iter().map(|producer| producer.orders.max_events).max()?;
        let handling = scenario
            .setups()
            .flat_map(|(_, setup)| &setup.groups)
            .map(|group| group.handler.service.variance())
            .fold(0.0, f64::max);
        Some(Window {
            scenario,
            query,
            stages,
            first: stages.partition_point(|stage| stage.phase.from < query.from.unwrap_or(0)),
            is_whole: consumers.concat().len()
                == (0..fluid.group_partitions.len()).filter(in_scope).count(),
            consumers,
            clumping: f64::from(events) + handling,
        })
    }

    fn floor(&self, check: &Check, most: f64) -> Option<f64> {
        use Metric::*;
        let last = self.stages.len() - 1;
        match (self.query.metric, self.query.scope.partition) {
            (_, Some(Which::Hottest)) if !self.has_clear_hottest() => None,
            (Lag | CommittedLag, _) => {
                self.combined(|group_partitions| self.lag(group_partitions, last))
            }
            (PeakLag, _) => (self.first..=last)
                .filter_map(|stage| {
                    self.combined(|group_partitions| self.lag(group_partitions, stage))
                })
                .reduce(f64::max),
            (LagSlope, _) if self.is_whole => self.slope(),
            (Utilisation | Load, None | Some(Which::Each)) => self.utilisation(),
            (DrainTime, None | Some(Which::Each | Which::Number(_))) => self.drain(deadline(check)),
            (LagAge | PeakLagAge | LatencyMax, None) => self.latency(most, 0.0),
            (LatencyP99, None) => self.latency(most, 0.01),
            (LatencyP95, None) => self.latency(most, 0.05),
            (LatencyP50, None) => self.latency(most, 0.5),
            _ => None,
        }
    }

    fn sum(
        &self,
        group_partitions: &[usize],
        stage: usize,
        figure: impl Fn(&GroupPartitionFlow) -> f64,
    ) -> f64 {
        group_partitions
            .iter()
            .map(|&group_partition| figure(&self.stages[stage].group_partitions[group_partition]))
            .sum()
    }

    /// All records that reach these group partitions by the end of the window.
    fn records(&self, group_partitions: &[usize]) -> f64 {
        let of_stage = |(index, stage): (usize, &Stage)| {
            let before = index
                .checked_sub(1)
                .map_or(0.0, |last| self.sum(group_partitions, last, |l| l.course.lag));
            self.sum(group_partitions, index, |group_partition| {
                group_partition.input * stage.length() + group_partition.course.lag_before
            }) - before
        };
        self.stages.iter().enumerate().map(of_stage).sum()
    }

    /// By how many records chance may put a run off the arithmetic.
    fn room(&self, group_partitions: &[usize]) -> f64 {
        let records = self.records(group_partitions);
        DEVIATIONS * (records * self.clumping).sqrt() + MARGIN * records + self.clumping
    }

    fn lag(&self, group_partitions: &[usize], stage: usize) -> f64 {
        (self.sum(group_partitions, stage, |group_partition| group_partition.course.lag)
            - self.room(group_partitions))
        .max(0.0)
    }

    fn hottest(&self) -> Option<&Vec<usize>> {
        self.consumers.iter().max_by(|a, b| self.records(a).total_cmp(&self.records(b)))
    }

    /// Whether one consumer of one partition takes the most records, whatever the seed.
    fn has_clear_hottest(&self) -> bool {
        let has_backlog = self.scenario.setup.topics.iter().any(|topic| !topic.backlog.is_empty());
        self.hottest()
            .filter(|group_partitions| group_partitions.len() == 1 && self.is_whole && !has_backlog)
            .is_some_and(|hottest| {
                let mut others =
                    self.consumers.iter().filter(|group_partitions| *group_partitions != hottest);
                let least = self.records(hottest) - self.room(hottest);
                others.all(|group_partitions| {
                    self.records(group_partitions) + self.room(group_partitions) < least
                })
            })
    }

    /// The floor over the scope, from each consumer's floor of a figure that adds up.
    fn combined(&self, floor: impl Fn(&[usize]) -> f64) -> Option<f64> {
        let consumers = self.consumers.iter();
        match self.query.scope.partition {
            None | Some(Which::Number(_)) => {
                Some(consumers.map(|group_partitions| floor(group_partitions)).sum())
            }
            Some(Which::Hottest) => self.hottest().map(|group_partitions| floor(group_partitions)),
            Some(Which::MostLagged) if self.query.metric != Metric::PeakLag => None,
            Some(Which::Each | Which::MostLagged) => {
                // Several groups add up on one partition, and one group's fall may hide another's rise.
                let adds_up =
                    self.query.scope.group.is_none() && self.scenario.setup.groups.len() > 1;
                let means = consumers.map(|group_partitions| {
                    floor(group_partitions) / group_partitions.len() as f64
                });
                means.reduce(f64::max).filter(|_| !adds_up || self.query.metric != Metric::LagSlope)
            }
        }
    }

    /// Only for straight lines, whose least-squares slope is their rise over their length.
    fn slope(&self) -> Option<f64> {
        let [stage] = &self.stages[self.first..] else { return None };
        let rise = |group_partitions: &[usize]| {
            self.sum(group_partitions, self.first, |l| l.course.lag - l.course.lag_before)
        };
        let is_straight = stage.supply.spans.is_steady()
            && self.consumers.iter().all(|group_partitions| rise(group_partitions) >= 0.0);
        // Noise within the room tilts the fitted line by at most three times the room.
        self.combined(|group_partitions| {
            (rise(group_partitions) - 3.0 * self.room(group_partitions)) / stage.length()
        })
        .filter(|_| is_straight)
    }

    /// Only for single workers: a pool can idle while records wait.
    fn utilisation(&self) -> Option<f64> {
        let groups = self.scenario.setups().flat_map(|(_, setup)| &setup.groups);
        if groups.into_iter().any(|group| group.pool.workers > 1) {
            return None;
        }
        let stages = self.first..self.stages.len();
        let length: f64 = stages.clone().map(|stage| self.stages[stage].length()).sum();
        let busy = |group_partitions: &Vec<usize>| {
            let busy_s: f64 = stages
                .clone()
                .map(|stage| self.sum(group_partitions, stage, |l| l.course.busy_s))
                .sum();
            let record_s = self
                .stages
                .iter()
                .map(|stage| stage.group_partitions[group_partitions[0]].record_s)
                .fold(0.0, f64::max);
            // An overloaded worker is busy whatever the chance of its input, so handled records count.
            let handled = self.records(group_partitions)
                - self.sum(group_partitions, self.stages.len() - 1, |l| l.course.lag);
            let room =
                self.room(group_partitions) * (handled / self.records(group_partitions)).sqrt();
            (busy_s - room * record_s) / length
        };
        self.consumers.iter().map(busy).reduce(f64::max)
    }

    fn drain(&self, deadline: Option<Nanos>) -> Option<f64> {
        let in_time = |&stage: &usize| deadline.is_none_or(|at| self.stages[stage].phase.to <= at);
        let stages: Vec<usize> = (self.first..self.stages.len()).filter(in_time).collect();
        let stays_behind = |group_partitions: &Vec<usize>| {
            let is_behind = |&stage: &usize| {
                let Stage { phase, supply, .. } = &self.stages[stage];
                let input =
                    self.sum(group_partitions, stage, |group_partition| group_partition.peak_input);
                let usual = (0..phase.setup.groups.len()).map(|id| phase.setup.usual_queue(id));
                let usual = usual.map(|it| it.most_at(input));
                supply.spans.is_steady()
                    && self.lag(group_partitions, stage)
                        > 2.0 * usual.fold(1.0, f64::max) * group_partitions.len() as f64
            };
            (group_partitions.len() == 1 || stages.len() == 1)
                && !stages.is_empty()
                && stages.iter().all(is_behind)
        };
        self.consumers.iter().any(stays_behind).then_some(f64::INFINITY)
    }

    /// Fails if more than `share` of all records still wait at the end, well older than `most`.
    fn latency(&self, most: f64, share: f64) -> Option<f64> {
        let has_backlog = self.scenario.setup.topics.iter().any(|topic| !topic.backlog.is_empty());
        let was_released =
            self.stages.iter().flat_map(|stage| &stage.supply.feeds).any(|feed| feed.burst > 0.0);
        let end = self.stages[self.stages.len() - 1].phase.to;
        if has_backlog
            || was_released
            || !self.is_whole
            || self.first > 0
            || end < self.scenario.duration
        {
            return None;
        }
        let age = (most * 1.05).max(seconds(1));
        let older = |group_partitions: &Vec<usize>| {
            let peaks = (0..self.stages.len()).map(|stage| {
                self.sum(group_partitions, stage, |group_partition| group_partition.peak_input)
            });
            (self.lag(group_partitions, self.stages.len() - 1) - peaks.fold(0.0, f64::max) * age)
                .max(0.0)
        };
        let all = self.consumers.concat();
        let late: f64 = self.consumers.iter().map(older).sum();
        (late > share * (self.records(&all) + self.room(&all))).then_some(age)
    }
}
