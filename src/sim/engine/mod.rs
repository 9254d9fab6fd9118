//! The main loop: control at an instant, then a block of records up to the next such instant.

use std::sync::Arc;

use self::shared_buffers::SharedBuffers;
use super::SimError;
use super::accounting::Accounting;
use super::brokers::Brokers;
use super::catalog::Catalog;
use super::consume::{Buffers, Cluster, GroupPartition, RateLimits};
use super::follow::Follower;
use super::group::Group;
use super::handling::Handling;
use super::meter::State;
use super::produce::{self, Emitter, Output, Producer, Shedding};
use super::risks::Risks;
use super::store::{Counts, Log, RetentionCheck};
use crate::model::{Action, Scenario, Setup, Step, Strategy, TopicId};
use crate::observed::{Leaderless, Observations, TooFewReplicas};
use crate::units::Nanos;

pub struct Engine<'a> {
    scenario: &'a Scenario,
    catalog: &'a Catalog,
    setup: Arc<Setup>,
    pub now: Nanos,
    /// The steps of the timeline that are yet to come.
    steps: &'a [Step],

    producers: Vec<Producer>,
    emitters: Vec<Emitter>,
    /// For each group: how many of its incidents its emitters know of.
    incidents_told: Vec<usize>,
    pub follower: Option<Follower>,
    shedding: Shedding,
    tenant_counts: Option<Counts>,
    brokers: Brokers,
    leaderless: Vec<Leaderless>,
    too_few_replicas: Vec<TooFewReplicas>,
    order_counts: Counts,
    logs: Vec<Log>,
    retention: Vec<RetentionCheck>,
    /// For each migration to another topic: its step, and the topic that it left.
    departures: Vec<(&'a Step, TopicId)>,

    groups: Vec<Group>,
    /// Each group's risks.
    risks: Vec<Risks>,
    partitions: Vec<GroupPartition>,
    limits: RateLimits,
    handlings: Vec<Handling>,
    buffers: Buffers,
    shared_buffers: SharedBuffers,
    accounting: Accounting<'a>,

    block_records: u64,
    /// The longest block that the consumers' recent pace allows.
    longest_block: Nanos,
    bytes_after_sweep: usize,
    /// The checker may remember so many first handlings before it is told which to forget.
    handlings_worth_forgetting: usize,
}

/// Borrows the parts of an engine that consumers work on, and leaves the others free.
macro_rules! cluster {
    ($engine:ident) => {
        &mut Cluster {
            catalog: $engine.catalog,
            logs: &$engine.logs,
            partitions: &mut $engine.partitions,
            limits: &mut $engine.limits,
            handlings: &mut $engine.handlings,
            buffers: &mut $engine.buffers,
        }
    };
}

/// Borrows the parts that producers write to.
macro_rules! output {
    ($engine:ident) => {
        Output {
            catalog: $engine.catalog,
            brokers: &$engine.brokers,
            logs: &mut $engine.logs,
            shedding: &mut $engine.shedding,
            tenant_counts: $engine.tenant_counts.as_mut(),
            order_counts: &mut $engine.order_counts,
            splits: &mut $engine.accounting.meter.splits,
        }
    };
}

/// Borrows the parts that a sample reads.
macro_rules! state {
    ($engine:ident) => {
        State {
            now: $engine.now,
            logs: &$engine.logs,
            partitions: &$engine.partitions,
            producers: &$engine.producers,
            emitters: &$engine.emitters,
            settled: &$engine.accounting.settled,
            shedding: &$engine.shedding,
        }
    };
}

// These come after the macros that they use.
mod consuming;
mod control;
mod emitting;
mod leaders;
mod memory;
mod shared_buffers;
mod start;
mod taking_turns;

impl Engine<'_> {
    /// Runs one block.
    pub fn advance(&mut self) -> Result<(), SimError> {
        self.control();
        self.brokers.move_to(self.now);
        let until = self.block_end();
        #[cfg(test)]
        super::tests::history::note(|it| it.tiny_blocks += u64::from(until - self.now < 1000));
        let logs = self.logs.iter().filter(|_| !self.emitters.is_empty());
        let block_starts: Vec<u64> = logs.map(Log::end).collect();
        produce::produce(&mut self.producers, until, &mut output!(self));
        for depth in 0..=self.scenario.setup.chain.depths.iter().copied().max().unwrap_or(0) {
            self.consume(depth, until);
            if !self.emitters.is_empty() {
                self.emit(depth, until, &block_starts);
            }
        }
        self.accounting.enter_unreplicated(self.shedding.unreplicated.drain(..));
        self.retention.iter_mut().for_each(|retention| retention.follow(&self.logs, self.catalog));
        for group in &mut self.groups {
            group.end_pauses(until, cluster!(self));
            group.delivery.end_block(&mut group.consumers, &mut self.partitions);
        }
        let settled = self.accounting.meter.end_block(&self.logs, self.now..until);
        // A backlog can be consumed much faster than records arrive.
        let allowed = self.block_records.saturating_mul(4 * self.groups.len() as u64);
        self.longest_block = match settled > allowed {
            true => ((until - self.now) / 2).max(1),
            false => self.longest_block.max(2 * (until - self.now)),
        };
        self.now = until;
        if until == self.accounting.meter.next_sample() {
            self.sample();
        }
        self.pack_backlog();
        let senders = self.producers.iter().map(|it| &it.sender);
        let senders = senders.chain(self.emitters.iter().map(|it| &it.sender));
        let partitioners = senders.map(|sender| sender.routing.failure());
        let assignors = self.groups.iter().map(|group| group.consumers.failure.as_ref());
        let failure = partitioners.chain(assignors).flatten().next();
        failure.map_or(Ok(()), |it| Err(SimError::Plugin(it.clone())))
    }

    fn sample(&mut self) {
        let may_lose =
            |it: &&Group| !it.consumers.incidents.is_empty() || it.delivery.queue().is_some();
        for group in self.groups.iter().filter(may_lose) {
            // An orphaned record whose attempt fails is given up within a block.
            self.accounting.enter_losses(group, &self.partitions, &self.logs, self.now);
        }
        let oldest = self.accounting.meter.sample(
            state!(self),
            &mut self.groups,
            &mut self.accounting.mergers,
        );
        if self.accounting.checker.has_gaps_to_sweep() {
            let oldest = self.oldest_on_the_way(oldest);
            self.accounting.checker.sweep_gaps(&oldest);
        }
    }

    pub fn snapshot(&self) -> Observations {
        let traces = self.accounting.checker.evidence.traces();
        Observations {
            traces,
            leaderless: self.leaderless.clone(),
            too_few_replicas: self.too_few_replicas.clone(),
            ..self.accounting.meter.snapshot(state!(self), &self.groups)
        }
    }

    pub fn finish(mut self) -> Observations {
        let retirement =
            |&(step, topic): &(&Step, _)| (step.name.clone(), self.retirement(step, topic));
        let retirements = self.departures.iter().map(retirement).collect();
        let (producers, emitters) = (&mut self.producers, &mut self.emitters);
        self.accounting.close(&self.partitions, &self.logs, producers, emitters, self.now);
        #[cfg(test)]
        super::tests::history::note(|it| {
            it.end(self.catalog, &self.logs, &self.partitions, &self.groups)
        });
        let traces = self.accounting.checker.evidence.traces();
        Observations {
            retirements,
            leaderless: self.leaderless,
            too_few_replicas: self.too_few_replicas,
            traces,
            ..self.accounting.meter.finish(state!(self), &self.groups)
        }
    }

    /// The time from which a topic that was migrated from had no writer and nothing to process.
    fn retirement(&self, step: &Step, topic: TopicId) -> Option<Nanos> {
        let skew = match &step.action {
            Action::Migrate(migration)
                if let Strategy::LocalClock { skew } = migration.strategy =>
            {
                skew
            }
            _ => 0,
        };
        let logs = self.catalog.logs_of(topic);
        let partitions = self.catalog.readers_of_log[logs].iter().flatten();
        let meter = &self.accounting.meter;
        let in_use = self.producers.iter().any(|producer| producer.writes_to(topic, self.catalog))
            || self.setup.is_emitted_to(topic)
            || partitions.clone().any(|&partition| meter.lag(partition) > 0);
        (!in_use).then(|| {
            partitions
                .map(|&partition| meter.last_settled(partition))
                .fold(step.at + skew, Nanos::max)
        })
    }
}
