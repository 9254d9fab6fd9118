//! The stages of a chain. Each gets the input that it would if no stage before it fell behind, which
//! is what it must be sized for, and is its real input for as long as none does.

use std::collections::BTreeMap;

use super::cost;
use super::doubts::Doubt;
use super::fluid::{Fluid, Stage};
use super::omissions::hazards;
use super::outlook::Outlook;
use super::supply::{Feed, Supply};
use crate::model::{Group, GroupId, Outcome, Scenario, Setup};
use crate::units::format::{percent, rate};

/// Adds a feed for each emit and each feed that its group reads.
pub fn pass_on(setup: &Setup, supply: &mut Supply) {
    let mut sources = Vec::new();
    for group in setup.chain.in_order().into_iter().map(|id| &setup.groups[id]) {
        for emit in &group.emits {
            let factor = emit.records * handled_share(group);
            for index in 0..supply.feeds.len() {
                let read = &supply.feeds[index];
                if group.topics.contains(&read.route.topic) {
                    sources.push((index, factor));
                    supply.feeds.push(Feed {
                        senders: read.senders.clone(),
                        route: emit.route.clone(),
                        emitted_by: Some(emit.instance.clone()),
                        record_bytes: emit.record_bytes.or(read.record_bytes),
                        burst: read.burst * factor,
                        records: read.records * factor,
                    });
                }
            }
        }
    }
    supply.spans.add_multiples(&sources);
}

/// The share of a group's records that do not end as dead letters.
fn handled_share(group: &Group) -> f64 {
    let limited = group.failures.as_ref().and_then(|it| Some((it, it.retries?)));
    limited.map_or(1.0, |(it, retries)| {
        (1.0 - it.poison) * (1.0 - libm::pow(it.rate, f64::from(retries) + 1.0))
    })
}

/// Why the group's real input is not the arithmetic's, given the outlooks of the groups before it.
pub fn wave(fluid: &Fluid, id: GroupId, earlier: &[Outlook]) -> Option<Doubt> {
    let setup = &fluid.forecast().phase.setup;
    let upstream = || earlier.iter().filter(|it| setup.chain.upstream[id].contains(&it.group));
    let first = upstream().find(|it| it.outcome != Outcome::KeepsUp)?;
    let name = &setup.groups[first.group].name;
    let why = match first.outcome {
        Outcome::Recovered | Outcome::Draining => format!(
            "the input comes as a wave, since {name} falls behind and then handles up to {}",
            rate(fluid.run().iter().map(|it| top_speed(it, first.group)).fold(0.0, f64::max))
        ),
        _ => format!("the input depends on how much gets through {name}"),
    };
    // Whatever the stages before it hold up, they pass on in the end.
    let spares_overload = upstream().all(|it| it.outcome <= Outcome::Draining);
    Some(Doubt { hides_figures: true, spares_overload, ..Doubt::new(&setup.groups[id], &why) })
}

/// The records a second that a group handles while all its consumers are behind.
fn top_speed(stage: &Stage, id: GroupId) -> f64 {
    let (setup, hands) = (&stage.phase.setup, &stage.phase.groups[id].hands);
    let (group, busy) = (&setup.groups[id], hands.iter().filter(|hand| !hand.is_empty()).count());
    let shared = group.downstream.map_or(f64::INFINITY, |it| setup.downstreams[it].capacity);
    let own = busy as f64 * cost::working(group) / cost::tenant_seconds(group, None);
    stage.ceilings.get(&id).map_or(own, |ceiling| ceiling.top_speed()).min(shared)
}

/// For each group: the most that is ever asked of it, as a share of what it can handle. That is
/// `None` where a run can go quite another way than the arithmetic.
pub fn stage_loads(scenario: &Scenario) -> Vec<Option<f64>> {
    let unknown = || vec![None; scenario.setup.groups.len()];
    if scenario.setup.groups.len() < 2 || scenario.has_trace() {
        return unknown();
    }
    Fluid::new(scenario, &[]).map_or_else(|_| unknown(), |fluid| loads(&fluid))
}

fn loads(fluid: &Fluid) -> Vec<Option<f64>> {
    let of_group = |id| {
        let each = fluid.run().iter().map(|stage| load_in(fluid, stage, id));
        each.reduce(|a, b| Some(a?.max(b?)))?
    };
    (0..fluid.forecast().phase.groups.len()).map(of_group).collect()
}

/// The highest of its busiest consumer, of what goes one at a time in a pool, and of its downstream.
fn load_in(fluid: &Fluid, stage: &Stage, id: GroupId) -> Option<f64> {
    let (setup, group_partitions) =
        (&stage.phase.setup, &stage.group_partitions[fluid.group_partitions_of(id)]);
    let group = &setup.groups[id];
    if hazards(group, Default::default()).any(|it| it.changes_capacity()) {
        return None;
    }
    if let Some(ceiling) = stage.ceilings.get(&id) {
        return Some(ceiling.load());
    }
    let mut consumers = BTreeMap::new();
    for group_partition in
        group_partitions.iter().filter(|group_partition| group_partition.owner.is_some())
    {
        let work =
            group_partition.peak_input * group_partition.record_s / cost::usually_working(group);
        *consumers.entry(group_partition.owner).or_insert(0.0) += work;
    }
    let serial = group_partitions
        .iter()
        .map(|group_partition| group_partition.peak_input * group_partition.serial_s);
    let shared = group.downstream.map(|downstream| {
        let calls = fluid.group_partitions.iter().zip(&stage.group_partitions).filter_map(
            |(group_partition, figures)| {
                let user = &setup.groups[group_partition.group];
                let attempts = user.failures.as_ref().map_or(1.0, |it| it.mean_retries().0);
                (user.downstream == Some(downstream)).then_some(figures.peak_input * attempts)
            },
        );
        calls.sum::<f64>() / setup.downstreams[downstream].capacity
    });
    Some(consumers.into_values().chain(serial).chain(shared).fold(0.0, f64::max))
}

/// Names the stage that limits a chain and the one that would next. `ranked` holds each stage's name
/// and load, the limit first.
pub fn limit_in_words(ranked: &[(&str, f64)]) -> Option<String> {
    let &[(first, load), (second, next), ..] = ranked else { return None };
    let limits = if load >= 1.0 { "limits the chain" } else { "would limit the chain first" };
    (load > 0.0).then(|| {
        let [load, next] = [load, next].map(percent);
        format!(
            "Stage {first} {limits}: at the peak it is asked for {load} of what it can handle. Stage {second} would be next, at {next}."
        )
    })
}

/// That sentence, if the arithmetic knows every stage's load.
pub(super) fn answer(fluid: &Fluid) -> Option<String> {
    let setup = &fluid.forecast().phase.setup;
    if setup.chain.is_empty() { None } else { rank(setup, &loads(fluid)) }
}

pub fn limiting_stages(scenario: &Scenario) -> Option<String> {
    rank(&scenario.setup, &stage_loads(scenario))
}

fn rank(setup: &Setup, loads: &[Option<f64>]) -> Option<String> {
    let stages = setup.chain.stages().into_iter();
    let named = stages.map(|id| Some((setup.groups[id].name.as_str(), loads[id]?)));
    let mut ranked = named.collect::<Option<Vec<_>>>()?;
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    limit_in_words(&ranked)
}
