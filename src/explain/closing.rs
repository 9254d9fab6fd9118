//! Whether each partition's expected input fits its consumer, if the last settings hold for good.
//!
//! A short or sparse run cannot tell a small overload from chance, and this can.

use std::collections::BTreeMap;
use std::ops::Range;

use super::ceiling::SURE_EXCESS;
use super::cluster::Cluster;
use super::fluid::{self, Fluid, GroupPartitionId, Solver};
use super::limit::{Limit, limit};
use super::load::Load;
use super::phases::{Phase, phases};
use super::senders::{Sender, senders};
use super::spread::lasting_orders;
use super::supply::supplies;
use crate::model::{Excess, GroupId, Scenario, TopicId, TopicPartition};
use crate::units::{Nanos, seconds};

/// Expected records a second through one group's reading of one partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expected {
    pub input: f64,
    /// The part of the input that cannot be handled.
    pub excess: f64,
    /// Whether nothing is left over with which to work off a backlog.
    pub is_full: bool,
}

/// What to expect from `end` on, leaving out the partitions of which arithmetic cannot tell.
/// `owner` overrules the arithmetic's own assignment wherever it names a consumer.
pub fn expected_after(
    scenario: &Scenario,
    end: Nanos,
    owner: impl Fn(GroupId, TopicPartition) -> Option<u32>,
) -> Result<BTreeMap<(GroupId, TopicPartition), Expected>, String> {
    if scenario.has_trace() {
        return Ok(BTreeMap::new());
    }
    let scenario = &up_to(scenario, end);
    let (phases, senders) = (phases(scenario, &[])?, senders(scenario));
    let (phase, supplies) = (&phases[phases.len() - 1], supplies(scenario, &senders, &phases));
    let supply = &supplies[phases.len() - 1];
    let length = seconds(phase.to - phase.from);
    let rates: Vec<f64> = supply.feeds.iter().map(|feed| feed.records / length).collect();
    let a_little_more: Vec<f64> = rates.iter().map(|rate| rate * (1.0 + 1e-6)).collect();

    let group_partitions = fluid::group_partitions(scenario);
    let mut solver = Solver::new(scenario, &senders, &group_partitions, 0);
    let load = Load::of(&phase.setup, &supply.feeds, &rates, &senders, &mut solver.spreads)?;
    let own = group_partitions.iter().zip(solver.owners(phase));
    let owners: Vec<_> = own
        .map(|(group_partition, own)| owner(group_partition.group, group_partition.at).or(own))
        .collect();
    let (stations, clusters) = solver.stations(phase, supply, &load, &owners)?;

    let unknown = topics_with_unknown_input(phase, &senders);
    let mut expected = BTreeMap::new();
    for members in clusters {
        if members.iter().any(|&group_partition| unknown.contains(&stations[group_partition].topic))
        {
            continue;
        }
        let own =
            members.iter().map(|&group_partition| stations[group_partition].clone()).collect();
        let mut cluster = Cluster::new(&phase.setup, &senders, own, 0.0);
        let (grants, pressed) = (cluster.grants(&rates).to_vec(), cluster.grants(&a_little_more));
        for ((&group_partition, grant), pressed) in members.iter().zip(grants).zip(pressed) {
            let (GroupPartitionId { group, at }, input) =
                (group_partitions[group_partition], stations[group_partition].input(&rates));
            let excess = Some(input - grant.rate).filter(|excess| *excess > input * 1e-6);
            let is_full = pressed.held_by.is_some();
            let has_owners = phase.setup.groups[group].delivery.has_owners();
            if has_owners && stations[group_partition].consumer.is_some() {
                let excess = excess.unwrap_or(0.0);
                expected.insert((group, at), Expected { input, excess, is_full });
            }
        }
    }
    // A ceiling can show an overload, and never room to spare.
    for (group, ceiling) in solver.ceilings(phase, supply, &[rates])? {
        let is_known = !phase.setup.groups[group].topics.iter().any(|it| unknown.contains(it));
        let is_sure = is_known && phase.setup.groups[group].autoscaler.is_none();
        for &(at, input) in ceiling.tightest().partitions.iter().filter(|_| is_sure) {
            let excess = input * (1.0 - 1.0 / ceiling.load());
            if excess > input * SURE_EXCESS {
                expected.insert((group, at), Expected { input, excess, is_full: true });
            }
        }
    }
    Ok(expected)
}

/// The scenario as if it ended at `end`.
pub(super) fn up_to(scenario: &Scenario, end: Nanos) -> Scenario {
    let mut shortened = Scenario { duration: end, ..scenario.clone() };
    shortened.timeline.retain(|step| step.at < end);
    shortened
}

/// Where a few long orders land, and how much coalescing saves, are only estimates.
fn topics_with_unknown_input(phase: &Phase, senders: &[Sender]) -> Vec<TopicId> {
    let lasts = |it: &&Sender| lasting_orders(it, &phase.setup, seconds(phase.from)).is_some();
    let sending = senders.iter().filter(|sender| sender.share(&phase.setup) > 0.0);
    let coalescing = phase.throttles.iter().filter(|(_, rule)| rule.excess == Excess::Coalesce);
    let producers = (sending.filter(lasts).map(|sender| sender.producer))
        .chain(coalescing.map(|(_, rule)| rule.producer))
        .filter(|&producer| phase.setup.producers[producer].rate > 0.0);
    let mut topics: Vec<_> = producers.map(|producer| phase.routes[producer].route.topic).collect();
    for group in phase.setup.chain.in_order().into_iter().map(|id| &phase.setup.groups[id]) {
        if group.topics.iter().any(|topic| topics.contains(topic)) {
            topics.extend(group.emits.iter().map(|emit| emit.route.topic));
        }
    }
    topics
}

/// What makes a backlog grow in this span, at the first of `places` where arithmetic sees it grow.
pub fn limit_during(
    scenario: &Scenario,
    group: GroupId,
    mut places: impl Iterator<Item = TopicPartition>,
    span: Range<Nanos>,
) -> Option<Limit> {
    (!scenario.has_trace()).then_some(())?;
    let fluid = Fluid::new(scenario, &[span.start, span.end]).ok()?;
    let stages =
        fluid.run().iter().filter(|it| it.phase.to > span.start && it.phase.from < span.end);
    places.find_map(|at| {
        let group_partition =
            fluid.group_partitions.binary_search(&GroupPartitionId { group, at }).ok()?;
        stages.clone().find_map(|stage| match stage.ceilings.get(&group) {
            Some(ceiling) => ceiling.limit(),
            None => limit(&fluid, stage, group_partition),
        })
    })
}
