//! Where and when a scenario is in most trouble.

use std::ops::Range;

use crate::explain::{Explanation, Limit, LossCause};
use crate::metrics::{GroupOutcome, RunResult};
use crate::model::{Group, GroupId, Metric, Outcome, Query, Scenario, TopicId};
use crate::units::Nanos;

pub struct Trouble {
    pub group: GroupId,
    pub topic: TopicId,
    /// A time in which its backlog grows. It is not empty.
    pub worst: Range<Nanos>,
    /// The consumers that evenly spread traffic needs.
    pub needed: u32,
    pub limit: Option<Limit>,
    /// Whether retention can delete records that the group has yet to handle.
    pub expires: bool,
}

impl Trouble {
    /// That of the `chosen` group, if there is one.
    pub fn by_arithmetic(
        scenario: &Scenario,
        explanation: &Explanation,
        chosen: Option<GroupId>,
    ) -> Self {
        let (setup, backlog) = (&*scenario.setup, explanation.backlog.as_ref());
        let backlog =
            backlog.filter(|it| chosen.is_none_or(|id| setup.groups[id].name == it.group));
        let needs = |group: &Group| {
            let section = explanation.sizing.iter().find(|section| section.group == group.name);
            section.map_or(1.0, |section| section.steps[0].value)
        };
        let group = backlog.and_then(|it| scenario.group_id(&it.group).ok());
        let strain = |id: GroupId| needs(&setup.groups[id]) / f64::from(setup.groups[id].consumers);
        let group = group.or(chosen).unwrap_or_else(|| most(scenario, strain));
        let topic = backlog.and_then(|it| scenario.topic_id(&it.topic).ok());
        let worst = backlog.map_or(0, |it| ((it.peak_at_s * 1e9) as u64).saturating_sub(1_000));
        Self {
            group,
            topic: topic.unwrap_or(setup.groups[group].topics[0]),
            worst: worst..worst + 1,
            needed: needs(&setup.groups[group]) as u32,
            limit: backlog.and_then(|backlog| backlog.limit.clone()),
            expires: explanation
                .loss
                .iter()
                .any(|it| it.cause == LossCause::Retention && it.group == setup.groups[group].name),
        }
    }

    /// For a trace, of which arithmetic can tell nothing.
    pub fn in_run(result: &RunResult) -> Self {
        let (scenario, observations) = (&result.scenario, &result.observations);
        let load = |id| {
            let mut query = Query::from(Metric::Load);
            query.scope.group = Some(id);
            result.measure(&query).get().unwrap_or(0.0)
        };
        let (group, topic, worst) = match result.worst_backlog() {
            Some(backlog) => {
                let group_partition = &observations.group_partitions[backlog.group_partition];
                (
                    group_partition.group,
                    observations.partitions[group_partition.partition].topic,
                    result.growing(backlog),
                )
            }
            None => {
                let group = most(scenario, load);
                (group, scenario.setup.groups[group].topics[0], 0..scenario.duration)
            }
        };
        let worst = worst.start..worst.end.max(worst.start + 1);
        let expires = result.measure(&Metric::Expired.into()).get() > Some(0.0);
        Self { group, topic, worst, needed: 0, limit: None, expires }
    }
}

/// The groups that a run shows to need a remedy. An earlier stage may be to blame in a chain, whose
/// stages are left to the arithmetic.
pub fn groups_in(result: &RunResult) -> Vec<GroupId> {
    let (scenario, failed) = (&result.scenario, result.checks.iter().filter(|it| !it.passed));
    let figure = |metric: Metric, id| {
        let mut query = Query::from(metric);
        query.scope.group = Some(id);
        result.measure(&query).get().unwrap_or(0.0)
    };
    let slowest = || most(scenario, |id| figure(Metric::LatencyP99, id));
    let mut groups =
        Vec::from_iter(failed.map(|it| it.check.query.scope.group.unwrap_or_else(slowest)));
    let fails = |it: &&GroupOutcome| {
        it.outcome() >= Outcome::FallingBehind || figure(Metric::Lost, it.group) > 0.0
    };
    groups.extend(result.outcomes().iter().filter(fails).map(|it| it.group));
    if groups.is_empty() {
        let worst = result.worst_backlog().map(|it| it.group_partition);
        groups.extend(worst.map(|it| result.observations.group_partitions[it].group));
    }
    let stages = scenario.setup.chain.stages();
    groups.retain(|id| !stages.contains(id));
    groups
}

fn most(scenario: &Scenario, figure: impl Fn(GroupId) -> f64) -> GroupId {
    (0..scenario.setup.groups.len()).max_by(|&a, &b| figure(a).total_cmp(&figure(b))).unwrap_or(0)
}
