//! One `emit` of one group, which turns finished handlings into records on another topic.

mod transactions;

use self::transactions::Transactions;
pub use self::transactions::Turn;
use super::Output;
use super::sender::{Outgoing, RouteId, Sender, UNPLACED};
use crate::model::{self, Emit, GroupId, Key, KeyPart, Route, Scenario, Setup};
use crate::sim::brokers::Brokers;
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::fast_path::FastPath;
use crate::sim::handling::Handling;
use crate::sim::store::{Entry, LiveOrders};
use crate::units::Nanos;

/// The records of so many handlings are made at a time.
const TOGETHER: usize = 256;

pub struct Emitter {
    pub group: GroupId,
    /// Its place among the emits of all groups.
    index: usize,
    pub sender: Sender,
    /// Every handling makes `least` records, and one more if its draw is below `one_more`.
    least: u64,
    one_more: f64,
    draws: Chance,
    /// Where the streams of its own record size begin, if it has one.
    first_stream: Option<usize>,
    /// The route for a starting backlog, whose tenants are unknown.
    by_order: RouteId,
    /// This is there only if the topic's readers wait for commits.
    pub transactions: Option<Transactions>,
    /// The records that it has given to its sender, without copies.
    pub sent: u64,
    /// While this is false, its sender holds no copy, and a sample need not look for any.
    pub has_sent_copy: bool,
}

impl Emitter {
    pub fn all(
        scenario: &Scenario,
        catalog: &Catalog,
        brokers: &Brokers,
        chance: Chance,
    ) -> Vec<Self> {
        let new = |(index, (group, emit))| {
            Self::new(scenario, (index, group), emit, catalog, brokers, chance)
        };
        scenario.setup.emits().enumerate().map(new).collect()
    }

    fn new(
        scenario: &Scenario,
        (index, group): (usize, GroupId),
        emit: &Emit,
        catalog: &Catalog,
        brokers: &Brokers,
        chance: Chance,
    ) -> Self {
        let setup = &scenario.setup;
        let earlier = setup.emits().take(index).filter(|&(id, _)| id == group).count();
        let chance =
            chance.named("emits").named(&setup.groups[group].name).numbered(earlier as u64);
        // Records that come from a trace keep their real keys.
        let traced = setup.producers.iter().find(|producer| producer.trace().is_some());
        let client = model::Producer {
            route: emit.route.clone(),
            instances: vec![emit.instance.clone(); scenario.most_consumers(group).max(1) as usize],
            arrivals: model::Arrivals::Poisson,
            ..traced.unwrap_or(&setup.producers[0]).clone()
        };
        let mut sender = Sender::new(&client, setup, brokers, chance);
        let partitions = catalog.partitions_of_group[group].clone();
        Self {
            group,
            index,
            least: emit.records as u64,
            one_more: emit.records.fract(),
            draws: chance.named("records"),
            first_stream: catalog.emitted_streams[index],
            by_order: sender.routing.id_of(&by_order(&emit.route)),
            transactions: (setup.is_read_committed(group, emit))
                .then(|| Transactions::new(partitions, emit.transaction_timeout)),
            sender,
            sent: 0,
            has_sent_copy: false,
        }
    }

    // ---- The data plane

    /// Emits for `handlings`, which are in time order and come before `until`. Each says whether it
    /// is a replay. `turns` are what has happened to the group's transactions since the last call.
    pub fn emit(
        &mut self,
        handlings: impl Iterator<Item = (Handling, bool)>,
        turns: &[(Nanos, Turn)],
        until: Nanos,
        out: &mut Output,
    ) {
        let catalog = out.catalog;
        let Some(mut transactions) = self.transactions.take() else {
            let (mut handlings, mut new) = (handlings.peekable(), Vec::with_capacity(TOGETHER));
            while handlings.peek().is_some() {
                for (handling, is_replay) in handlings.by_ref().take(TOGETHER) {
                    let entry = self.entry_for(&handling, is_replay, catalog);
                    let record =
                        Outgoing { entry, log: UNPLACED, instance: handling.consumer.into() };
                    (0..self.count(&entry)).for_each(|_| new.push(record));
                }
                self.send_all(&mut new, out);
            }
            return self.sender.end_block(until, out);
        };
        transactions.expect(turns);
        let mut logs = Vec::new();
        for (handling, is_replay) in handlings {
            transactions.advance(handling.at, |entry, log| self.pass_on(entry, log, out));
            self.sender.advance(handling.at + 1, out);
            let entry = self.entry_for(&handling, false, catalog);
            logs.clear();
            for _ in 0..self.count(&entry) {
                logs.push(self.place(&entry, handling.consumer.into(), catalog));
            }
            transactions.write(&handling, is_replay, entry, &logs);
        }
        transactions.advance(until, |entry, log| self.pass_on(entry, log, out));
        self.transactions = Some(transactions);
        self.sender.end_block(until, out);
    }

    #[inline(always)]
    fn entry_for(&self, handling: &Handling, is_replay: bool, catalog: &Catalog) -> Entry {
        let own = handling.entry.record.stream();
        let stream = self.first_stream.map_or(own, |first| first + catalog.first_stream_of(own));
        handling.entry.emitted_at(handling.at, stream, is_replay)
    }

    /// The draw goes by the event, so a replay emits what the first handling did.
    #[inline(always)]
    fn count(&self, entry: &Entry) -> u64 {
        let draw = || self.draws.numbered(entry.record.order()).unit(entry.order_seq());
        self.least + u64::from(self.one_more > 0.0 && draw() < self.one_more)
    }

    fn place(&mut self, entry: &Entry, instance: usize, catalog: &Catalog) -> usize {
        let detour = catalog.is_starting_backlog(entry.record).then_some(self.by_order);
        self.sender.log_by(instance, entry, detour, catalog)
    }

    /// Empties `new`. Placing its records first lets their cache misses overlap.
    fn send_all(&mut self, new: &mut Vec<Outgoing>, out: &mut Output) {
        self.sender.routing.place_emitted(new, out.catalog);
        new.iter().for_each(|it| self.note_sent(&it.entry));
        if new.iter().all(|it| it.log != UNPLACED) && FastPath::DirectSend.take() {
            self.sender.send_placed(new, out);
            return new.clear();
        }
        for Outgoing { entry, log, instance } in new.drain(..) {
            self.sender.advance(entry.record.appended + 1, out);
            let log = match log {
                UNPLACED => self.place(&entry, instance as usize, out.catalog),
                log => log as usize,
            };
            self.sender.send_by(instance as usize, entry, log, out);
        }
    }

    #[inline(always)]
    fn note_sent(&mut self, entry: &Entry) {
        self.sent += u64::from(!entry.is_copy());
        self.has_sent_copy |= entry.is_copy();
    }

    /// Records that have become readable all go by one instance, which keeps them in log order.
    fn pass_on(&mut self, entry: Entry, log: usize, out: &mut Output) {
        self.sender.advance(entry.record.appended + 1, out);
        self.note_sent(&entry);
        self.sender.send_by(0, entry, log, out);
    }

    // ---- The control plane

    pub fn control(&mut self, now: Nanos) {
        self.sender.routing.catch_up(now);
    }

    pub fn reconfigure(&mut self, old: &Setup, new: &Setup, now: Nanos) {
        let (_, emit) = new.emits().nth(self.index).expect("no event adds or removes an emit");
        let (routing, topic) = (&mut self.sender.routing, emit.route.topic);
        if emit.route != *routing.newest() {
            routing.switch(&emit.route, now, 0);
            self.by_order = routing.id_of(&by_order(&emit.route));
        }
        if new.topics[topic].partitions > old.topics[topic].partitions {
            routing.partitions_added(topic, new.topics[topic].partitions, now);
        }
    }

    // ---- Taking stock

    /// The records that would come of a handling that has yet to happen, each with its log.
    pub fn foresee(&mut self, handling: &Handling, catalog: &Catalog) -> Vec<(Entry, usize)> {
        let entry = self.entry_for(handling, false, catalog);
        (0..self.count(&entry)).map(|_| (entry, self.place(&entry, 0, catalog))).collect()
    }

    pub fn waits_for_commits(&self) -> bool {
        self.transactions.is_some()
    }

    /// The records that readers have yet to see, each with its log.
    pub fn held(&self) -> impl Iterator<Item = (Entry, usize)> {
        self.transactions.iter().flat_map(Transactions::held).chain(self.sender.each_unsent())
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        self.held()
            .chain(self.sender.held())
            .for_each(|(entry, _)| live.mark(entry.record.order()));
    }

    pub fn bytes(&self) -> usize {
        self.transactions.as_ref().map_or(0, Transactions::bytes) + self.sender.bytes()
    }
}

/// The same route, with the order in place of any tenant in its key.
fn by_order(route: &Route) -> Route {
    match &route.key {
        Key::Template(parts) if parts.contains(&KeyPart::Tenant) => {
            Route { key: Key::Template(vec![KeyPart::Order]), salt: None, ..route.clone() }
        }
        Key::Template(_) | Key::None | Key::Weights(_) => route.clone(),
    }
}
