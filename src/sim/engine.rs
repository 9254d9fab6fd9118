//! The main loop: control at an instant, then a block of records up to the next such instant.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use super::books::{Books, Mixing};
use super::catalog::Catalog;
use super::chance::Chance;
use super::check::{Checker, has_long_orders};
use super::consume::{Handling, Lane, Pacers, World};
use super::group::Group;
use super::meter::{Meter, State};
use super::produce::{self, OrderIds, Outlet, Shed, Shedding, Source};
use super::store::{Cleaner, LiveOrders, Log, Record};
use super::{SimError, foresight};
use crate::model::{
    Action, Excess, OrderedBy, Scenario, Setup, Step, Strategy, TopicId, TopicPartition,
};
use crate::observed::Observations;
use crate::units::{MILLISECOND, Nanos};

/// Unpacked records in all logs together, beyond which they are packed.
const PLAIN_RECORDS: usize = 1 << 21;

/// So many unprocessed records on one partition are packed in any case.
const BACKLOG: usize = 8192;

pub struct Engine<'a> {
    scenario: &'a Scenario,
    catalog: &'a Catalog,
    setup: Arc<Setup>,
    pub now: Nanos,
    steps: &'a [Step],

    sources: Vec<Source>,
    shedding: Shedding,
    tenant_counts: Vec<u64>,
    logs: Vec<Log>,
    cleaners: Vec<Cleaner>,
    /// For each migration to another topic: its step, and the topic that it left.
    departures: Vec<(&'a Step, TopicId)>,

    groups: Vec<Group>,
    lanes: Vec<Lane>,
    pacers: Pacers,
    handlings: Vec<Handling>,
    /// For each group, while no work outlives its ownership.
    mixing: Vec<Mixing>,
    books: Books<'a>,

    block_records: u64,
    /// The longest block that the consumers' recent pace allows.
    longest_block: Nanos,
    bytes_after_sweep: usize,
}

/// Borrows the parts of an engine that consumers work on, and leaves the others free.
macro_rules! world {
    ($engine:ident) => {
        &mut World {
            catalog: $engine.catalog,
            logs: &$engine.logs,
            lanes: &mut $engine.lanes,
            pacers: &mut $engine.pacers,
            handlings: &mut $engine.handlings,
        }
    };
}

/// Likewise for producers.
macro_rules! outlet {
    ($engine:ident) => {
        &mut Outlet {
            catalog: $engine.catalog,
            logs: &mut $engine.logs,
            shedding: &mut $engine.shedding,
            tenant_counts: &mut $engine.tenant_counts,
            splits: &mut $engine.books.meter.splits,
        }
    };
}

/// Likewise for samples.
macro_rules! state {
    ($engine:ident) => {
        State {
            now: $engine.now,
            logs: &$engine.logs,
            lanes: &$engine.lanes,
            sources: &$engine.sources,
            shedding: &$engine.shedding,
        }
    };
}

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

    /// Runs one block.
    pub fn advance(&mut self) -> Result<(), SimError> {
        self.control();
        let until = self.block_end();
        produce::produce(&mut self.sources, until, outlet!(self));
        self.cleaners.iter_mut().for_each(|cleaner| cleaner.follow(&self.logs, self.catalog));
        self.consume(until);
        let settled = self.books.meter.end_block(&self.logs);
        // A backlog can be consumed much faster than records arrive.
        let allowed = self.block_records.saturating_mul(4 * self.groups.len() as u64);
        self.longest_block = match settled > allowed {
            true => ((until - self.now) / 2).max(1),
            false => self.longest_block.max(2 * (until - self.now)),
        };
        self.now = until;
        if until == self.books.meter.next_sample() {
            self.sample();
        }
        self.compact();
        let partitioners = self.sources.iter().map(|source| source.routing.failure());
        let assignors = self.groups.iter().map(|group| group.coordinator.failure.as_ref());
        partitioners
            .chain(assignors)
            .flatten()
            .next()
            .map_or(Ok(()), |it| Err(SimError::Plugin(it.clone())))
    }

    // ---- The control plane

    fn control(&mut self) {
        let now = self.now;
        for cleaner in self.cleaners.iter_mut().filter(|cleaner| cleaner.next_check <= now) {
            cleaner.check(now, &mut self.logs);
            self.groups
                .iter_mut()
                .for_each(|group| group.fleet.follow_retention(now, world!(self)));
        }
        self.settle_control();
        while self.steps.first().is_some_and(|step| step.at <= now) {
            let step = self.steps.split_off_first().expect("one is due");
            if self.changes_a_route(step) {
                self.books.watch_for_splits(&self.sources, &self.logs);
            }
            self.apply(step);
            self.settle_control();
            self.longest_block = MILLISECOND;
        }
        let watched = &mut self.books.meter.splits.watched;
        if watched.end == u64::MAX && !self.sources.iter().any(Source::mixes_routes) {
            watched.end =
                self.sources.iter().map(|source| source.orders.ids.next).fold(0, u64::max);
        }
    }

    /// Lets groups and producers do what is due.
    fn settle_control(&mut self) {
        for group in &mut self.groups {
            group.control(self.now, &self.setup, world!(self));
            if std::mem::take(&mut group.fleet.disturbed) {
                self.books.reckon_losses(&group.fleet, &self.lanes, &self.logs, self.now);
            }
        }
        for index in 0..self.sources.len() {
            let consumed = if self.sources[index].looks_at_consumers(self.now) {
                self.consumed()
            } else {
                Vec::new()
            };
            self.sources[index].control(self.now, &consumed, outlet!(self));
        }
    }

    /// For each partition, the lowest offset that some group has yet to settle.
    fn consumed(&self) -> Vec<u64> {
        self.logs
            .iter()
            .enumerate()
            .map(|(partition, log)| self.books.consumed(partition, log))
            .collect()
    }

    fn changes_a_route(&self, step: &Step) -> bool {
        match &step.action {
            Action::Set(setup) => self
                .sources
                .iter()
                .zip(&setup.producers)
                .any(|(old, new)| *old.routing.newest() != new.route),
            Action::Throttle(throttle) => matches!(throttle.excess, Excess::Divert(_)),
            action => matches!(action, Action::Migrate(_)),
        }
    }

    fn apply(&mut self, step: &'a Step) {
        let now = self.now;
        match &step.action {
            Action::Set(new) => {
                let old = std::mem::replace(&mut self.setup, new.clone());
                for (source, config) in self.sources.iter_mut().zip(&new.producers) {
                    source.reconfigure(config, now);
                    for (id, (old, new)) in old.topics.iter().zip(&new.topics).enumerate() {
                        if new.partitions > old.partitions {
                            source.routing.partitions_added(id, new.partitions, now);
                        }
                    }
                }
                self.pacers.configure(new, self.catalog, now);
                for group in &mut self.groups {
                    group.reconfigure(self.scenario, [&old, new], now, world!(self));
                }
            }
            Action::Throttle(throttle) => {
                self.sources[throttle.producer].throttle(&step.name, throttle, now, outlet!(self));
            }
            Action::Unthrottle => {
                self.sources.iter_mut().for_each(|it| it.gates.lift(&step.name, now))
            }
            Action::Migrate(migration) => {
                let (consumed, source) = (self.consumed(), &mut self.sources[migration.producer]);
                let from = source.routing.newest().topic;
                if from != migration.to.topic {
                    self.departures.push((step, from));
                }
                source.migrate(migration, now, &consumed, outlet!(self));
            }
            Action::Crash { group, .. }
            | Action::Pause { group, .. }
            | Action::RollingRestart { group, .. }
            | Action::Reassign { group, .. } => {
                self.groups[*group].act(&step.action, now, world!(self))
            }
        }
    }

    fn block_end(&mut self) -> Nanos {
        let now = self.now;
        let rate: f64 = self.sources.iter().map(|source| source.rate(now)).sum();
        let span = ((self.block_records as f64 * 1e9 / rate) as Nanos).clamp(1, self.longest_block);
        let mut end = self.books.meter.next_sample().min(now + span);
        end = self.sources.iter().filter_map(Source::next_deadline).fold(end, Nanos::min);
        end = self.cleaners.iter().map(|cleaner| cleaner.next_check).fold(end, Nanos::min);
        for group in &mut self.groups {
            end = end.min(group.next_deadline(now, world!(self)));
        }
        assert!(end > now, "control has done all that was due");
        end
    }

    fn sample(&mut self) {
        for group in self.groups.iter().filter(|group| !group.fleet.incidents.is_empty()) {
            // An orphaned record whose attempt fails is given up within a block.
            self.books.reckon_losses(&group.fleet, &self.lanes, &self.logs, self.now);
        }
        self.books.meter.sample(state!(self), &mut self.groups, &mut self.books.checker);
    }

    // ---- The data plane

    fn consume(&mut self, until: Nanos) {
        let (mut coupled, mut uncollected) = (Vec::new(), Vec::new());
        for (id, group) in self.groups.iter_mut().enumerate() {
            let (rules, processes) = (&group.fleet.rules, &mut group.fleet.processes);
            let overlap = processes.iter().any(|process| process.consumer.overlaps(rules));
            let mixing = if overlap { Mixing::All } else { self.mixing[id] };
            let on_offer = u128::from(until - self.now) * u128::from(rules.config.pool.workers);
            for process in processes {
                process.available += if process.running { on_offer } else { 0 };
                let consumer = &mut process.consumer;
                consumer.begin_block(self.now, rules, world!(self));
                if rules.coupled {
                    coupled.push((consumer, rules, mixing));
                    continue;
                }
                consumer.advance(until, until, rules, world!(self));
                self.books.take(&mut self.handlings, &self.lanes, mixing);
                if mixing == Mixing::None {
                    self.books.collect(
                        consumer.lanes().iter().copied(),
                        &mut self.lanes,
                        &self.logs,
                        mixing,
                    );
                }
            }
            if mixing != Mixing::None || rules.coupled {
                uncollected.push((group.fleet.lanes.clone(), mixing));
            }
        }
        // Consumers that compete for something take turns, an instant at a time.
        let turn_of = |time: Nanos, index: usize| Reverse(u128::from(time) << 64 | index as u128);
        let first_turns =
            coupled.iter().enumerate().map(|(index, it)| turn_of(it.0.next_start(it.1), index));
        let mut turns: BinaryHeap<_> = first_turns.collect();
        while let Some(mut turn) = turns.peek_mut() {
            let (time, index) = ((turn.0 >> 64) as Nanos, turn.0 as u64 as usize);
            let (stop, (consumer, rules, mixing)) =
                (until.min(time.saturating_add(1)), &mut coupled[index]);
            consumer.advance(stop, until, rules, world!(self));
            if !self.handlings.is_empty() {
                self.books.take(&mut self.handlings, &self.lanes, *mixing);
            }
            if stop == until {
                PeekMut::pop(turn);
            } else {
                *turn = turn_of(consumer.next_start(rules), index);
            }
        }
        for (lanes, mixing) in uncollected {
            self.books.collect(lanes, &mut self.lanes, &self.logs, mixing);
        }
        self.books.judge_interleaved(&self.lanes);
        for group in 0..self.groups.len() {
            self.books.checker.expire(group, until, &mut self.books.meter);
        }
    }

    // ---- Memory

    fn compact(&mut self) {
        let tail_limit = tail_limit(self.catalog);
        for (partition, log) in self.logs.iter_mut().enumerate() {
            let mut needed_from = self.books.consumed(partition, log);
            // A backlog will not be read soon, and is packed while it is still in the cache.
            let tail_limit = if log.end() - needed_from > BACKLOG as u64 {
                BACKLOG.min(tail_limit)
            } else {
                tail_limit
            };
            for &lane in &self.catalog.lanes_of_partition[partition] {
                needed_from = needed_from.min(self.lanes[lane].needs_from(log));
            }
            log.compact(needed_from, tail_limit);
        }
        for group in &self.groups {
            if group.fleet.processes.iter().all(|it| !it.consumer.overlaps(&group.fleet.rules)) {
                for (index, lane) in self
                    .lanes
                    .iter()
                    .enumerate()
                    .take(group.fleet.lanes.end)
                    .skip(group.fleet.lanes.start)
                {
                    self.books
                        .checker
                        .evidence
                        .forget_before(index, lane.needs_from(&self.logs[lane.partition]));
                }
            }
        }
    }

    /// Forgets finished orders, and fails if what is left is over the limit.
    pub fn mind_memory(&mut self) -> Result<(), SimError> {
        let consumers =
            || self.groups.iter().flat_map(|it| &it.fleet.processes).map(|it| &it.consumer);
        let logs = self.logs.iter().map(Log::bytes).chain(self.sources.iter().map(Source::bytes));
        let records: usize = logs.chain(consumers().map(|consumer| consumer.bytes())).sum();
        let Books { checker, meter, .. } = &mut self.books;
        let about_orders = |checker: &Checker, meter: &Meter, sources: &[Source]| {
            let shed: usize = sources.iter().map(|source| source.shed.bytes()).sum();
            checker.bytes() + meter.splits.bytes() + shed
        };
        // A sweep reads every record, so the more there are, the more it must stand to gain.
        if about_orders(checker, meter, &self.sources)
            > self.bytes_after_sweep + records / 16 + (1 << 16)
        {
            let mut live = LiveOrders::default();
            self.sources.iter().for_each(|source| source.mark_orders(&mut live));
            self.sources.iter_mut().for_each(|source| source.shed.keep_only(&live));
            self.sources.iter().for_each(|source| source.gates.mark_orders(&mut live));
            self.logs.iter().for_each(|log| log.mark_orders(&mut live));
            consumers().for_each(|consumer| consumer.mark_orders(&mut live));
            self.lanes
                .iter()
                .flat_map(Lane::parked_retries)
                .for_each(|(_, order)| live.mark(order));
            checker.waiting_to_merge().for_each(|it| live.mark(it.entry.record.order()));
            checker.keep_only(&live);
            meter.splits.keep_only(&live);
            self.bytes_after_sweep = about_orders(checker, meter, &self.sources) * 5 / 4;
        }
        let limit = self.scenario.memory_limit;
        if (records + about_orders(checker, meter, &self.sources)) as u64 <= limit {
            return Ok(());
        }
        let waiting =
            self.logs.iter().zip(self.consumed()).map(|(log, consumed)| log.end() - consumed);
        let backlog = waiting.sum::<u64>() + self.shedding.total().deferred;
        Err(SimError::OutOfMemory { at: self.now, backlog, limit })
    }

    // ---- Results

    pub fn snapshot(&self) -> Observations {
        self.books.meter.snapshot(state!(self), &self.groups, &self.books.checker)
    }

    pub fn finish(mut self) -> Observations {
        let retirements = std::mem::take(&mut self.departures).into_iter();
        let retirements = retirements
            .map(|(step, topic)| (step.name.clone(), self.retirement(step, topic)))
            .collect();
        self.books.close(&self.lanes, &self.logs, &mut self.sources, self.now);
        Observations {
            retirements,
            ..self.books.meter.finish(state!(self), &self.groups, &self.books.checker)
        }
    }

    /// Since when a topic that was migrated from has had no writer and nothing left to process.
    fn retirement(&mut self, step: &Step, topic: TopicId) -> Option<Nanos> {
        let skew = match &step.action {
            Action::Migrate(migration)
                if let Strategy::LocalClock { skew } = migration.strategy =>
            {
                skew
            }
            _ => 0,
        };
        let partitions = self.catalog.partitions_of(topic);
        let lanes = self.catalog.lanes_of_partition[partitions].iter().flatten();
        let meter = &self.books.meter;
        let in_use = self.sources.iter().any(|source| source.writes_to(topic))
            || lanes.clone().any(|&lane| meter.lag(lane) > 0);
        (!in_use)
            .then(|| lanes.map(|&lane| meter.last_settled(lane)).fold(step.at + skew, Nanos::max))
    }
}

fn tail_limit(catalog: &Catalog) -> usize {
    (PLAIN_RECORDS / catalog.partitions.len().max(1)).clamp(2048, 1 << 16)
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
