//! Whether a producer's requests and buffer can carry its records.

use std::collections::BTreeSet;
use std::ops::Range;

use super::fluid::{Fluid, Stage};
use crate::model::{Acks, GroupId, Network, Producer, Scenario, Sending, Setup, TopicId};
use crate::units::seconds;

/// Chance bursts make records wait well before a limit is reached.
const MARGIN: f64 = 0.8;

/// Who sends records: a producer, by its place in the setup, or a group that emits them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writer {
    Producer(usize),
    Group(GroupId),
}

/// What a writer runs short of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortage {
    Batches,
    Buffer,
}

/// Those that come near the most that they can send.
pub fn slow_writers(scenario: &Scenario) -> BTreeSet<(Writer, Shortage)> {
    let fluid = (!scenario.has_trace()).then(|| Fluid::new(scenario, &[]).ok()).flatten();
    let of_stage = |it, stage| slow_in(it, stage, 0..it.group_partitions.len());
    fluid
        .iter()
        .flat_map(|it| it.stages.iter().flat_map(move |stage| of_stage(it, stage)))
        .collect()
}

/// Whether a writer to these group partitions comes near the most that it can send.
pub fn may_hold_back(fluid: &Fluid, group_partitions: Range<usize>) -> bool {
    fluid.stages.iter().any(|stage| !slow_in(fluid, stage, group_partitions.clone()).is_empty())
}

fn slow_in(
    fluid: &Fluid,
    stage: &Stage,
    group_partitions: Range<usize>,
) -> BTreeSet<(Writer, Shortage)> {
    let (setup, mut slow) = (&*stage.phase.setup, BTreeSet::new());
    let Some(network) = setup.network else { return slow };
    let mut judge = |writer, sending: &Sending, shortage, rate: f64, size: f64| {
        if rate > MARGIN * most(sending, shortage, size, setup, network) {
            slow.insert((writer, shortage));
        }
    };
    // Each partition's mean load, and how far its peak is above that.
    let loads_of = |topic: TopicId| {
        group_partitions.clone().filter_map(move |it| {
            let (at, flow) = (fluid.group_partitions[it].at, &stage.group_partitions[it]);
            let load =
                stage.load.partition(at).filter(|_| at.topic == topic && flow.input > 0.0)?;
            Some((load, flow.peak_input / flow.input))
        })
    };
    for (id, producer) in setup.producers.iter().enumerate() {
        let Producer { tenants, instances, .. } = producer;
        let kinds = instances.chunk_by(|a, b| a.sending == b.sending).map(|it| &it[0].sending);
        // An instance gets its share, or all of the heaviest tenant where those are kept in order.
        let on_one = |all: f64, heaviest: f64| {
            (all / instances.len() as f64).max(if setup.orders_tenants() { heaviest } else { 0.0 })
        };
        let named = tenants.named.iter().map(|one| one.share * f64::from(one.record_bytes));
        let size = named.sum::<f64>() + tenants.rest_share() * f64::from(producer.record_bytes);
        let heaviest = tenants.named.iter().map(|it| it.share).fold(0.0, f64::max);
        let highest = producer.rate * producer.highest_factor();
        for (load, swing) in loads_of(producer.route.topic) {
            let (mut records, mut bytes) = (0.0, 0.0);
            let mut of_one = load.top_keys.first().map_or(0.0, |it| it.records_per_s);
            for &(sender, rate) in &load.senders {
                let sender = &fluid.senders[sender];
                if sender.producer == id {
                    (records, bytes) = (records + rate, bytes + rate * sender.record_bytes(setup));
                    of_one = of_one.max(sender.tenant().map_or(0.0, |_| rate));
                }
            }
            for sending in kinds.clone().filter(|_| records > 0.0) {
                let rate = on_one(records, of_one.min(records)) * swing;
                judge(Writer::Producer(id), sending, Shortage::Batches, rate, bytes / records);
                let rate = highest * on_one(1.0, heaviest);
                judge(Writer::Producer(id), sending, Shortage::Buffer, rate, size);
            }
        }
    }
    // All of a partition's records may come from one of the group's consumers.
    for (id, emit) in setup.emits() {
        for (load, swing) in loads_of(emit.route.topic) {
            let (rate, size) = (load.records_per_s * swing, load.bytes_per_s / load.records_per_s);
            for shortage in [Shortage::Batches, Shortage::Buffer] {
                judge(Writer::Group(id), &emit.instance.sending, shortage, rate, size);
            }
        }
    }
    slow
}

/// The records of this `size` a second that one instance's batches carry to one partition, or its
/// buffer to all.
fn most(it: &Sending, of: Shortage, size: f64, setup: &Setup, network: Network) -> f64 {
    let records_in = |bytes: u64, records: u64| (bytes as f64 / size).floor().min(records as f64);
    let held = if it.acks == Acks::AllReplicas { seconds(network.replication) } else { 0.0 };
    let answer = seconds(network.round_trip) + held;
    let in_flight = if it.acks == Acks::Nobody { f64::INFINITY } else { it.max_in_flight as f64 };
    // A declared broker takes one request at a time.
    let between_requests =
        (answer / in_flight).max(if setup.brokers.is_empty() { 0.0 } else { held });
    // A client that waits for room sends at once. One that does not must hold all that lingers.
    let buffered = answer + if it.max_block == 0 { seconds(it.linger) } else { 0.0 };
    match of {
        Shortage::Batches => {
            records_in(it.batch_bytes, it.batch_records).max(1.0) / between_requests
        }
        Shortage::Buffer => records_in(it.buffer_bytes, it.buffer_records) / buffered,
    }
}
