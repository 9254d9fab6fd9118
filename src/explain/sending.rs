//! Whether a producer's requests and buffer can carry its records.

use std::collections::BTreeSet;
use std::ops::Range;

use super::fluid::{Fluid, Stage};
use crate::model::{Acks, Emit, GroupId, Network, Producer, Scenario, Sending, Setup, TopicId};
use crate::units::seconds;

/// Chance bursts make records wait well before a limit is reached.
const MARGIN: f64 = 0.8;

/// Who sends records: a producer, by its place in the setup, or a group that emits them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Producer(usize),
    Group(GroupId),
}

/// Those that come near the most that they can send.
pub fn slow_writers(scenario: &Scenario) -> BTreeSet<Writer> {
    let fluid = (!scenario.has_trace()).then(|| Fluid::new(scenario, &[]).ok()).flatten();
    let of_stage = |it, stage| slow_in(it, stage, 0..it.group_partitions.len());
    fluid
        .iter()
        .flat_map(|it| it.stages.iter().flat_map(move |stage| of_stage(it, stage)))
        .collect()
}

pub fn has_slow_producer(scenario: &Scenario) -> bool {
    !slow_writers(scenario).is_empty()
}

/// Whether a writer to these group partitions comes near the most that it can send.
pub fn may_hold_back(fluid: &Fluid, group_partitions: Range<usize>) -> bool {
    fluid.stages.iter().any(|stage| !slow_in(fluid, stage, group_partitions.clone()).is_empty())
}

fn slow_in(fluid: &Fluid, stage: &Stage, group_partitions: Range<usize>) -> Vec<Writer> {
    let setup = &*stage.phase.setup;
    let Some(network) = setup.network else { return Vec::new() };
    let busiest = |topic: TopicId| {
        let written =
            group_partitions.clone().filter(|&it| fluid.group_partitions[it].at.topic == topic);
        written.map(|it| stage.group_partitions[it].peak_input).fold(0.0, f64::max)
    };
    let produces_too_fast = |producer: &Producer| {
        let Producer { tenants, instances, .. } = producer;
        let named = tenants.named.iter().map(|one| one.share * f64::from(one.record_bytes));
        let size = named.sum::<f64>() + tenants.rest_share() * f64::from(producer.record_bytes);
        let (busiest, rate) =
            (busiest(producer.route.topic), producer.rate * producer.highest_factor());
        let share = MARGIN * instances.len() as f64;
        instances.iter().any(|instance| {
            let (to_one, to_all) = most(&instance.sending, size, setup, network);
            busiest > 0.0 && (busiest.min(rate) > share * to_one || rate > share * to_all)
        })
    };
    // All of a partition's records may come from one of the group's consumers.
    let emits_too_fast = |emit: &Emit| {
        let loads = stage.load.topics[emit.route.topic].iter();
        let (bytes, records) =
            loads.fold((0.0, 0.0), |sum, it| (sum.0 + it.bytes_per_s, sum.1 + it.records_per_s));
        let size = emit.record_bytes.map_or(bytes / records, f64::from);
        let (to_one, to_all) = most(&emit.instance.sending, size, setup, network);
        records > 0.0 && busiest(emit.route.topic) > MARGIN * to_one.min(to_all)
    };
    let producers =
        (0..setup.producers.len()).filter(|&it| produces_too_fast(&setup.producers[it]));
    let groups = setup.emits().filter(|it| emits_too_fast(it.1)).map(|it| Writer::Group(it.0));
    producers.map(Writer::Producer).chain(groups).collect()
}

/// The records of this `size` a second that one instance can send to one partition, and to all.
fn most(it: &Sending, size: f64, setup: &Setup, network: Network) -> (f64, f64) {
    let records_in = |bytes: u64, records: u64| (bytes as f64 / size).floor().min(records as f64);
    let held = if it.acks == Acks::AllReplicas { seconds(network.replication) } else { 0.0 };
    let answer = seconds(network.round_trip) + held;
    let in_flight = if it.acks == Acks::Nobody { f64::INFINITY } else { it.max_in_flight as f64 };
    // A declared broker takes one request at a time.
    let between_requests =
        (answer / in_flight).max(if setup.brokers.is_empty() { 0.0 } else { held });
    // A client that waits for room sends at once. One that does not must hold all that lingers.
    let buffered = answer + if it.max_block == 0 { seconds(it.linger) } else { 0.0 };
    (
        records_in(it.batch_bytes, it.batch_records).max(1.0) / between_requests,
        records_in(it.buffer_bytes, it.buffer_records) / buffered,
    )
}
