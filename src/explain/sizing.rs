//! What a group needs to stay at the target utilisation when its traffic is highest.

use std::collections::BTreeMap;
use std::ops::Range;

use super::cost::Mix;
use super::fluid::{Fluid, GroupPartitionFlow, GroupPartitionId, Stage};
use super::limit::{LimitKind, limit};
use super::sheet::sentence_case;
use super::working::highest;
use super::{Section, Step, cost};
use crate::model::{Commit, Delivery, GroupId, OrderedBy, Unit};
use crate::scenario::limits;
use crate::units::format::{self, number, rate};

const MOST_WORKERS: u32 = limits::WORKERS as u32;

pub fn sizing(fluid: &Fluid, target: f64) -> Vec<Section> {
    let groups = 0..fluid.forecast().phase.groups.len();
    groups.filter_map(|group| section(fluid, group, target)).collect()
}

pub fn peak_load(fluid: &Fluid) -> f64 {
    let of_stage = |stage: &Stage| {
        let mut loads = BTreeMap::new();
        for (group_partition, figures) in fluid.group_partitions.iter().zip(&stage.group_partitions)
        {
            let has_owners = !stage.ceilings.contains_key(&group_partition.group);
            let Some(owner) = figures.owner.filter(|_| has_owners) else { continue };
            let workers = cost::usually_working(&stage.phase.setup.groups[group_partition.group]);
            *loads.entry((group_partition.group, owner)).or_insert(0.0) +=
                figures.peak_input * figures.record_s / workers;
        }
        loads.into_values().chain(stage.ceilings.values().map(|it| it.load())).fold(0.0, f64::max)
    };
    fluid.run().iter().map(of_stage).fold(0.0, f64::max)
}

pub fn shared_load(fluid: &Fluid) -> f64 {
    let groups = 0..fluid.forecast().phase.groups.len();
    let of_stage = |stage| shared_load_of(fluid, stage, groups.clone(), |_, it| it.peak_input);
    fluid.run().iter().map(of_stage).fold(0.0, f64::max)
}

/// The same in one stage, for those that some `groups` use. `input` gives the rate that counts for
/// a partition of any group.
pub fn shared_load_of(
    fluid: &Fluid,
    stage: &Stage,
    groups: Range<GroupId>,
    input: impl Fn(GroupId, &GroupPartitionFlow) -> f64,
) -> f64 {
    let setup = &stage.phase.setup;
    let mut limits = vec![(0.0, false); setup.downstreams.len() + setup.brokers.len()];
    for (id, figures) in fluid.group_partitions.iter().zip(&stage.group_partitions) {
        let input = input(id.group, figures);
        let mut add = |limit: usize, more: f64| {
            let (load, is_used) = &mut limits[limit];
            (*load, *is_used) = (*load + more, *is_used || groups.contains(&id.group));
        };
        if let Some(it) = setup.groups[id.group].downstream {
            add(it, input / setup.downstreams[it].capacity);
        }
        if let Some(&it) = setup.topics[id.at.topic].leaders.get(id.at.partition as usize)
            && let Some(limit) = setup.brokers[it].fetch_limit
            && let Some(load) = stage.load.partition(id.at).filter(|it| it.records_per_s > 0.0)
        {
            let bytes = input * load.bytes_per_s / load.records_per_s;
            add(setup.downstreams.len() + it, bytes / limit);
        }
    }
    limits.into_iter().filter(|it| it.1).map(|it| it.0).fold(0.0, f64::max)
}

/// A group's highest input in a stage, and the seconds of a healthy worker that a record takes.
fn demand(fluid: &Fluid, stage: &Stage, id: GroupId) -> (f64, f64) {
    let (group, supply) = (&stage.phase.setup.groups[id], &stage.supply);
    let read: Vec<bool> =
        supply.feeds.iter().map(|feed| group.topics.contains(&feed.route.topic)).collect();
    let input = |span| {
        supply
            .spans
            .rates(span)
            .iter()
            .zip(&read)
            .filter(|(_, read)| **read)
            .map(|(rate, _)| rate)
            .sum()
    };
    let peak = (0..supply.spans.ends.len()).map(input).fold(0.0, f64::max);
    let (mut records, mut work) = (0.0, 0.0);
    for group_partition in &stage.group_partitions[fluid.group_partitions_of(id)] {
        records += group_partition.input;
        work += group_partition.input * group_partition.record_s
            / group_partition.owner.map_or(1.0, |owner| cost::slowness(group, owner));
    }
    (peak, if records > 0.0 { work / records } else { 0.0 })
}

fn section(fluid: &Fluid, id: GroupId, target: f64) -> Option<Section> {
    let demands: Vec<_> =
        fluid.run().iter().map(|stage| (stage, demand(fluid, stage, id))).collect();
    let &(stage, (input, record_s)) =
        highest(demands.iter(), |(_, (input, record_s))| input * record_s)?;
    if input == 0.0 {
        return None;
    }
    let setup = &stage.phase.setup;
    let group = &setup.groups[id];
    let worker = cost::uptime(group) / record_s;
    let workers = if group.pool.is_per_partition { 1 } else { cost::workers(group) };
    let consumer = worker * f64::from(workers);
    let busy = format::percent(target);
    let count = |name, label: String, input: f64, capacity: f64, noun: &str| {
        let exact = input / (capacity * target);
        let whole = (exact * (1.0 - 1e-9)).ceil();
        let (input, capacity, needed) =
            (rate(input), rate(capacity), format::counted(whole as u64, noun));
        let over = if number(exact) == number(whole - 1.0) { "just over " } else { "" };
        let exact = number(exact);
        let working = format!("{input} ÷ ({capacity} × {busy}) = {over}{exact}, so {needed}");
        Step::new(name, Unit::Count, label, working, whole)
    };
    if let Some(ceiling) = stage.ceilings.get(&id) {
        let mut step =
            count("consumers", "Spread evenly".into(), input, ceiling.consumer, "consumer");
        if matches!(group.delivery, Delivery::MessageGroups(_)) {
            step.working += ", and at least as many queues";
        }
        let section = Section { group: group.name.clone(), steps: vec![step], limit: None };
        return (group.consumers > 0).then_some(section);
    }
    let mut steps = vec![count("partitions", "Spread evenly".into(), input, consumer, "partition")];
    steps[0].working += ", with a consumer each";
    if group.consumers_per_pod > 1 {
        let pods = group.pods_for(steps[0].value as u32);
        steps[0].working += &format!(", in {}", format::counted(pods.into(), "pod"));
    }

    let group_partition = highest(fluid.group_partitions_of(id), |group_partition| {
        stage.group_partitions[group_partition].peak_input
            * stage.group_partitions[group_partition].record_s
    })?;
    let figures = &stage.group_partitions[group_partition];
    let worker = cost::uptime(group) / figures.record_s;
    let top_key = stage
        .load
        .partition(fluid.group_partitions[group_partition].at)
        .and_then(|load| load.top_keys.first());
    let is_one_tenant = group.ordered_by == OrderedBy::Tenant
        && top_key.is_some_and(|key| key.records_per_s > worker * target);
    let is_one_order =
        limit(fluid, stage, group_partition).is_some_and(|limit| limit.kind == LimitKind::Order);
    let workers_help = !is_one_tenant && !is_one_order;
    if workers_help && figures.peak_input > worker * f64::from(workers) * target {
        let name =
            sentence_case(&setup.partition_name(fluid.group_partitions[group_partition].at), setup);
        let mut step =
            count("workers", format!("{name} as it is"), figures.peak_input, worker, "worker");
        step.working += " on its consumer";
        let capacity = |workers| pool_capacity(fluid, stage, group_partition, workers);
        let mut step = with_requests(step, capacity, figures.peak_input, target);
        if step.name == "workers" && group.handler.batch_time > 0 && workers == 1 {
            step.working += ", with commit = \"after_batch\"";
        }
        steps.push(step);
    }
    if let Some(downstream) = group.downstream {
        let needed = input / target;
        let label = format!("Of {}", setup.downstreams[downstream].name);
        let working = format!("{} ÷ {busy} = {}", rate(input), rate(needed));
        steps.push(Step::new("downstream_capacity", Unit::PerSecond, label, working, needed));
    }
    Some(Section { group: group.name.clone(), steps, limit: None })
}

/// Corrects a step's number of workers. They share a record's time, but not that of a poll or a fetch.
fn with_requests(step: Step, capacity: impl Fn(u32) -> f64, input: f64, target: f64) -> Step {
    let counts = Vec::from_iter(step.value as u32..=MOST_WORKERS);
    let is_too_few = |&workers: &u32| capacity(workers) * target < input * (1.0 - 1e-9);
    if !counts.first().is_some_and(is_too_few) {
        return step;
    }
    if let Some(&workers) = counts.get(counts.partition_point(is_too_few)) {
        let working = format!("{workers} workers on its consumer, since all wait for each poll");
        return Step { working, value: workers.into(), ..step };
    }
    let (most, busy) = (capacity(MOST_WORKERS), format::percent(target));
    let working = format!(
        "polls, commits and fetches allow {} at most, so no number of workers brings it to {busy}",
        rate(most)
    );
    Step::new("consumer_ceiling", Unit::PerSecond, step.label, working, most)
}

/// What a consumer of only this partition would handle with so many workers.
fn pool_capacity(fluid: &Fluid, stage: &Stage, group_partition: usize, workers: u32) -> f64 {
    let (GroupPartitionId { group, at }, setup) =
        (fluid.group_partitions[group_partition], &stage.phase.setup);
    let mut group = setup.groups[group].clone();
    (group.pool.workers, group.pool.max_in_flight) =
        (workers, group.pool.max_in_flight.max(workers));
    // Only such a pool can have a cost per batch.
    if group.handler.batch_time > 0 {
        group.commit = Commit::AfterBatch;
    }
    let load = stage.load.partition(at).expect("it has input");
    let owner = stage.group_partitions[group_partition].owner;
    let slowness = owner.map_or(1.0, |owner| cost::slowness(&group, owner));
    let mix = Mix::of(load, &vec![0.0; fluid.senders.len()], 0.0);
    cost::working(&group) / mix.cost(setup, &group, slowness, &fluid.senders).seconds
}
