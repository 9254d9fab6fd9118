//! The system at time zero.

use super::Engine;
use crate::model::{OrderedBy, Scenario, TopicId, TopicPartition};
use crate::sim::books::{Books, Mixing};
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::check::{Checker, has_long_orders};
use crate::sim::consume::{Lane, Pacers, Scratch, World};
use crate::sim::group::Group;
use crate::sim::meter::Meter;
use crate::sim::produce::{OrderIds, Shed, Shedding, Source};
use crate::sim::store::{Cleaner, Log, Record};
use crate::sim::{SimError, foresight};
use crate::units::MILLISECOND;

impl<'a> Engine<'a> {
    pub fn new(
        scenario: &'a Scenario,
        catalog: &'a Catalog,
        block_records: u64,
    ) -> Result<Self, SimError> {
        let (setup, chance) = (&scenario.setup, Chance::new(scenario.seed));
        let has_backlog = setup.topics.iter().any(|topic| !topic.backlog.is_empty());
        let ids = |turn| OrderIds::new(turn, setup.producers.len() + usize::from(has_backlog));
        let logs = starting_logs(scenario, catalog, ids(setup.producers.len()))?;

        let counts_tenants = setup.groups.iter().any(|group| group.ordered_by == OrderedBy::Tenant);
        let needs_extras = counts_tenants || has_long_orders(setup);
        let source = |id| Source::new(setup, id, ids(id), needs_extras, catalog, chance);
        let cleaner = |id: TopicId| {
            Cleaner::new(&setup.topics[id].retention, catalog.partitions_of(id), scenario.duration)
        };
        let replays: Vec<_> =
            (0..setup.groups.len()).map(|id| foresight::may_replay(scenario, id)).collect();
        let lane = |&(id, partition): &(usize, usize)| {
            let TopicPartition { topic, partition: number } = catalog.partitions[partition];
            let (topic, group) = (&setup.topics[topic], &setup.groups[id]);
            let chance = chance.named("handlers").named(&group.name).named(&topic.name);
            Lane::new(
                partition,
                number < topic.partitions,
                replays[id],
                chance.numbered(number.into()),
            )
        };
        let (checker, meter) = (
            Checker::new(setup, catalog, catalog.lanes.iter().map(|lane| replays[lane.0])),
            Meter::new(scenario, catalog, &logs),
        );
        let mixing = |id: usize| match setup.groups[id].ordered_by {
            OrderedBy::Order if checker.pools_effects(id) && !checker.shares_sink(id) => {
                Mixing::Orders
            }
            _ if checker.pools_effects(id) => Mixing::All,
            _ if !foresight::order_crosses_partitions(scenario, id) => Mixing::None,
            OrderedBy::Tenant => Mixing::Tenants,
            _ => Mixing::Orders,
        };
        let mut engine = Self {
            scenario,
            catalog,
            setup: setup.clone(),
            now: 0,
            steps: &scenario.timeline,
            sources: (0..setup.producers.len()).map(source).collect(),
            shedding: Shedding {
                by_stream: vec![Shed::default(); catalog.streams.len()],
                by_tenant: meter.watched_tenants().map(|it| (Some(it), Shed::default())).collect(),
            },
            tenant_counts: vec![0; if counts_tenants { catalog.tenant_count() } else { 0 }],
            logs,
            cleaners: (0..setup.topics.len()).filter_map(cleaner).collect(),
            departures: Vec::new(),
            groups: Vec::new(),
            lanes: catalog.lanes.iter().map(lane).collect(),
            pacers: Pacers::default(),
            handlings: Vec::new(),
            scratch: Scratch::default(),
            spare: Default::default(),
            mixing: (0..setup.groups.len()).map(mixing).collect(),
            books: Books::new(catalog, checker, meter),
            block_records,
            longest_block: MILLISECOND,
            bytes_after_sweep: 0,
        };
        engine.pacers.configure(setup, catalog, 0);
        for id in 0..setup.groups.len() {
            let group = Group::new(scenario, id, chance, world!(engine));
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
) -> Result<Vec<Log>, SimError> {
    let mut logs: Vec<Log> = catalog.partitions.iter().map(|_| Log::default()).collect();
    let (mut backlog, mut bytes, limit) = (0, 0, scenario.memory_limit);
    for (topic, config) in scenario.setup.topics.iter().enumerate() {
        for &(partition, count) in &config.backlog {
            let log = &mut logs[catalog.partition_index(TopicPartition { topic, partition })];
            for index in 1..=count {
                log.push(Record::new(0, ids.offer(true), catalog.backlog_streams[topic], 0));
                if index % 4096 == 0 {
                    log.compact(0, 2048);
                    if bytes + log.bytes() as u64 > limit {
                        return Err(SimError::OutOfMemory {
                            at: 0,
                            backlog: backlog + index,
                            limit,
                        });
                    }
                }
            }
            (backlog, bytes) = (backlog + count, bytes + log.bytes() as u64);
        }
    }
    Ok(logs)
}
