//! The system at time zero.

use super::Engine;
use crate::kafka::sticky_hash;
use crate::model::{Scenario, System, TopicPartition};
use crate::sim::accounting::Accounting;
use crate::sim::brokers::Brokers;
use crate::sim::catalog::{Catalog, Reader};
use crate::sim::chance::Chance;
use crate::sim::consume::{Buffers, Cluster, GroupPartition, RateLimits};
use crate::sim::group::Group;
use crate::sim::produce::{Emitter, Generator, OrderIds, Producer, Shed, Shedding};
use crate::sim::risks::Risks;
use crate::sim::store::{Counts, Log, Record, RetentionCheck, has_few_orders, has_long_orders};
use crate::sim::{SimError, Size};
use crate::units::MILLISECOND;

impl<'a> Engine<'a> {
    /// Before each large step it tells `report` the least size that it is going to have.
    pub fn new(
        scenario: &'a Scenario,
        catalog: &'a Catalog,
        block_records: u64,
        report: &mut dyn FnMut(Size) -> Result<(), SimError>,
    ) -> Result<Self, SimError> {
        let (setup, chance) = (&scenario.setup, Chance::new(scenario.seed));
        let open_orders =
            (0..setup.producers.len()).map(|id| Generator::largest_size(scenario, id));
        let bytes = open_orders.clone().map(|it| it.bytes).fold(0, u64::saturating_add);
        report(Size { bytes, ..Size::default() }.of_which(open_orders))?;

        let ids = |turn| OrderIds::of(setup, turn);
        let counts_tenants = setup.orders_tenants();
        let needs_extras = counts_tenants || has_long_orders(setup);
        let brokers = Brokers::new(scenario, catalog);
        let producer =
            |id| Producer::new(setup, id, ids(id), needs_extras, catalog, &brokers, chance);
        let producers = (0..setup.producers.len()).map(producer).collect();
        let mut logs = starting_logs(scenario, catalog, ids(setup.producers.len()), report)?;
        let check = |topic| RetentionCheck::new(scenario, topic, catalog);
        let retention: Vec<_> = (0..setup.topics.len()).filter_map(check).collect();
        retention.iter().flat_map(|it| it.logs.clone()).for_each(|log| logs[log].can_expire = true);

        let shared = scenario.shared_mechanisms();
        let risks: Vec<_> =
            (0..setup.groups.len()).map(|id| Risks::new(scenario, id, shared)).collect();
        let accounting = Accounting::new(scenario, catalog, &risks, &logs);
        let partition = |&Reader { group, log }: &Reader| {
            let TopicPartition { topic, partition: number } = catalog.topic_partitions[log];
            let (topic, group) = (&setup.topics[topic], &setup.groups[group]);
            let chance = chance.named("handlers").named(&group.name).named(&topic.name);
            GroupPartition::new(log, number < topic.partitions, chance.numbered(number.into()))
        };
        let mut engine = Self {
            scenario,
            catalog,
            setup: setup.clone(),
            now: 0,
            steps: &scenario.timeline,
            producers,
            emitters: Emitter::all(scenario, catalog, &brokers, chance),
            incidents_told: vec![0; setup.groups.len()],
            follower: None,
            shedding: Shedding {
                by_stream: vec![Shed::default(); catalog.streams.len()],
                by_tenant: accounting
                    .meter
                    .watched_tenants()
                    .map(|it| (Some(it), Shed::default()))
                    .collect(),
                unreplicated: Vec::new(),
            },
            brokers,
            leaderless: Vec::new(),
            too_few_replicas: Vec::new(),
            tenant_counts: counts_tenants.then(|| Counts::new(catalog.has_few_tenants())),
            order_counts: Counts::new(has_few_orders(setup)),
            logs,
            retention,
            departures: Vec::new(),
            groups: Vec::new(),
            risks,
            partitions: catalog.group_partitions.iter().map(partition).collect(),
            limits: RateLimits::default(),
            handlings: Vec::new(),
            buffers: Buffers::default(),
            shared_buffers: Default::default(),
            accounting,
            block_records,
            longest_block: MILLISECOND,
            bytes_after_sweep: 0,
            handlings_worth_forgetting: 0,
        };
        for emitter in engine.emitters.iter().filter(|it| it.waits_for_commits()) {
            let read = &mut engine.partitions[catalog.partitions_of_group[emitter.group].clone()];
            read.iter_mut().for_each(|partition| partition.commit.history = Some(Vec::new()));
        }
        engine.limits.configure(setup, catalog, 0);
        for id in 0..setup.groups.len() {
            let group = Group::new(scenario, id, shared, chance, cluster!(engine));
            engine.groups.push(group);
        }
        engine.sample();
        Ok(engine)
    }
}

/// The logs at time zero. Each record of a starting backlog is an order of its own.
fn starting_logs(
    scenario: &Scenario,
    catalog: &Catalog,
    mut ids: OrderIds,
    report: &mut dyn FnMut(Size) -> Result<(), SimError>,
) -> Result<Vec<Log>, SimError> {
    let mut logs: Vec<Log> = catalog.topic_partitions.iter().map(|_| Log::default()).collect();
    let topics = &scenario.setup.topics;
    for (log, place) in logs.iter_mut().zip(&catalog.topic_partitions) {
        log.sticky_hashes = (topics[place.topic].system == System::Pulsar).then(Default::default);
    }
    let backlog = topics.iter().flat_map(|topic| &topic.backlog).map(|it| it.1).sum();
    let (mut to_come, mut earlier_bytes) = (backlog, 0);
    for (topic, config) in topics.iter().enumerate() {
        for &(partition, count) in &config.backlog {
            let log = &mut logs[catalog.log_index(TopicPartition { topic, partition })];
            for index in 1..=count {
                let order = ids.take(1);
                log.push(Record::new(0, order, catalog.backlog_streams[topic], 0));
                if let Some(hashes) = &mut log.sticky_hashes {
                    hashes.push_back(sticky_hash(format!("order-{}", order + 1).as_bytes()));
                }
                to_come -= 1;
                if index % 4096 == 0 {
                    log.pack_backlog(0, 2048);
                    // The records are all alike, so those packed so far tell the size of the rest.
                    let rest = to_come as f64 * log.packed_record_bytes();
                    let bytes = earlier_bytes + log.bytes() as u64 + rest as u64;
                    report(Size { backlog, bytes, ..Size::default() })?;
                }
            }
            earlier_bytes += log.bytes() as u64;
        }
    }
    Ok(logs)
}
