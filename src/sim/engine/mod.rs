//! The main loop: control at an instant, then a block of records up to the next such instant.

use std::sync::Arc;

use self::spare::Spare;
use super::SimError;
use super::books::{Books, Mixing};
use super::catalog::Catalog;
use super::consume::{Handling, Lane, Pacers, Scratch};
use super::group::Group;
use super::meter::State;
use super::produce::{self, Outlet, Shedding, Source};
use super::store::{Cleaner, Log};
use crate::model::{Action, Scenario, Setup, Step, Strategy, TopicId};
use crate::observed::Observations;
use crate::units::Nanos;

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
    scratch: Scratch,
    spare: Spare,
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
            scratch: &mut $engine.scratch,
        }
    };
}

/// Likewise for producers.
macro_rules! outlet {
    ($engine:ident) => {
        Outlet {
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

// These come after the macros that they use.
mod consuming;
mod control;
mod memory;
mod spare;
mod start;
mod turns;

impl Engine<'_> {
    /// Runs one block.
    pub fn advance(&mut self) -> Result<(), SimError> {
        self.control();
        let until = self.block_end();
        produce::produce(&mut self.sources, until, &mut outlet!(self));
        self.cleaners.iter_mut().for_each(|cleaner| cleaner.follow(&self.logs, self.catalog));
        self.consume(until);
        self.groups.iter_mut().for_each(|group| group.end_block(&mut self.lanes));
        let settled = self.books.meter.end_block(&self.logs, self.now..until);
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

    fn sample(&mut self) {
        for group in self.groups.iter().filter(|group| !group.fleet.incidents.is_empty()) {
            // An orphaned record whose attempt fails is given up within a block.
            self.books.reckon_losses(&group.fleet, &self.lanes, &self.logs, self.now);
        }
        self.books.meter.sample(state!(self), &mut self.groups, &mut self.books.checker);
    }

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
