//! One producer, whose records go from its source through its gates to its sender.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::gates::{Fate, Gates};
use super::new_records::NewRecords;
use super::sender::{Destination, Sender};
use super::source::{Generator, Replay, Source};
use super::{OrderIds, Output};
use crate::model::{
    self, Excess, Migration, ProducerId, Route, Setup, Strategy, Throttle, TopicId,
};
use crate::sim::brokers::Brokers;
use crate::sim::catalog::{Catalog, TenantId};
use crate::sim::chance::Chance;
use crate::sim::fast_path::FastPath;
use crate::sim::store::{Counts, Entry, Extra, LiveOrders, Pages, Record, has_long_orders};
use crate::units::Nanos;

pub struct Producer {
    streams: Range<usize>,
    pub source: Source,
    pub gates: Gates,
    pub sender: Sender,

    block_end: Nanos,
    new: NewRecords,
    /// How many of the new records have gone on.
    sent: usize,

    /// The number of each order's shed records. They leave no gap in its sequence.
    pub shed: Pages<u32>,
    /// Whether records need numbers that do not fit in a [`Record`].
    needs_extras: bool,
    has_long_orders: bool,
    has_fixed_orders: bool,
    /// A buffer for the new records, once they are numbered.
    entries: Vec<Entry>,
    /// For each stream: whether its records can pass the gates by.
    direct: Vec<bool>,
    all_direct: bool,
}

impl Producer {
    pub fn new(
        setup: &Setup,
        id: ProducerId,
        ids: OrderIds,
        needs_extras: bool,
        catalog: &Catalog,
        brokers: &Brokers,
        chance: Chance,
    ) -> Self {
        let config = &setup.producers[id];
        let chance = chance.named("producers").named(&config.name);
        let streams = catalog.streams_of_producer[id].clone();
        let source = match config.trace() {
            Some(trace) => Source::Replayed(Replay::new(config, trace, streams.clone(), ids)),
            None => Source::Generated(Generator::new(setup, id, streams.clone(), ids, chance)),
        };
        Self {
            source,
            gates: Gates::new(chance.named("shares")),
            sender: Sender::new(config, setup, brokers, chance),
            block_end: 0,
            new: NewRecords::default(),
            sent: 0,
            shed: Pages::default(),
            needs_extras,
            has_long_orders: has_long_orders(setup),
            has_fixed_orders: config.orders.fixed.is_some(),
            direct: vec![true; streams.len()],
            all_direct: true,
            entries: Vec::new(),
            streams,
        }
    }

    // ---- The data plane

    pub fn begin_block(&mut self, end: Nanos, out: &Output) {
        self.block_end = end;
        self.create_records(out);
    }

    fn create_records(&mut self, out: &Output) {
        let new = &mut self.new;
        self.source.next(self.block_end, new);
        if let Some(counts) = &out.tenant_counts {
            let records = Vec::from_iter(new.records(0).map(|it| it.0));
            out.catalog.find_tenants(&records, &mut new.tenants);
            counts.warm_up(new.tenants.iter().map(|&it| it.into()));
        }
        if self.has_fixed_orders {
            out.order_counts.warm_up(new.events.iter().map(|it| it.order()));
        }
        self.sender.routing.place_orders(&mut self.source, new, out.catalog);
        self.sent = 0;
    }

    /// When it next has something to do.
    #[inline]
    pub fn next_time(&self) -> Nanos {
        self.next_record().min(self.sender.next_time())
    }

    /// When the block's next record is created, or a gate next releases one.
    #[inline]
    fn next_record(&self) -> Nanos {
        self.new.times.get(self.sent).copied().unwrap_or(Nanos::MAX).min(self.gates.next_release)
    }

    /// Sends the block's records that come before `until`.
    pub fn send(&mut self, until: Nanos, out: &mut Output) {
        while self.next_record() < until {
            let (times, count) = (&self.new.times, self.new.times.len());
            if times.get(self.sent).is_none_or(|&time| self.gates.next_release <= time) {
                let (entry, fate) = self.gates.release(out);
                if !matches!(fate, Fate::Held) {
                    self.recall_row_key(&entry);
                }
                if let Fate::Send(detour) = fate {
                    self.sender.send(
                        entry,
                        detour.map_or(Destination::OwnRoute, Destination::Detour),
                        out,
                    );
                }
                continue;
            }
            let watched_below = out.splits.watched.end;
            let is_watched = watched_below > 0 && self.new.oldest_order() < watched_below;
            let is_free = self.all_direct && times[count - 1] < until && !is_watched;
            if !(is_free && FastPath::DirectSend.take()) {
                self.send_one_by_one(until, out);
            } else if self.new.is_placed && !self.needs_extras {
                self.sender.send_all_direct(&self.new, self.sent, out);
                self.sent = count;
            } else {
                self.send_all_numbered(out);
            }
            if self.sent == count {
                self.create_records(out);
            }
        }
        self.sender.advance(until, out);
    }

    /// Stops early where a release comes between two new records.
    fn send_one_by_one(&mut self, until: Nanos, out: &mut Output) {
        let (new, watched_below) = (std::mem::take(&mut self.new), out.splits.watched.end);
        for (record, partition) in new.records(self.sent) {
            if record.appended >= until.min(self.gates.next_release) {
                break;
            }
            let is_direct = self.direct[record.stream() - self.streams.start]
                && !self.needs_extras
                && record.order() >= watched_below;
            match partition.filter(|_| is_direct && FastPath::DirectSend.take()) {
                Some(partition) => self.sender.send_direct(record, partition, out),
                None => {
                    self.sender.routing.row_key = new.picks[self.sent] as u32;
                    self.send_through_gates(record, &new, partition, out)
                }
            }
            self.sent += 1;
        }
        self.new = new;
    }

    /// Sends the remaining new records, which no gate can stop.
    #[inline(never)]
    fn send_all_numbered(&mut self, out: &mut Output) {
        let (new, mut entries) = (std::mem::take(&mut self.new), std::mem::take(&mut self.entries));
        entries.clear();
        entries.extend(new.records(self.sent).zip(self.sent..).map(|((record, _), index)| {
            let tenant = new.tenants.get(index).copied();
            self.entry(record, new.seq(index), tenant, self.count(record, tenant, out))
        }));
        self.sender.send_all(&entries, &new, self.sent, out);
        (self.sent, self.entries, self.new) = (new.times.len(), entries, new);
    }

    /// Counts a new record, and returns its places in a fixed set's order and among its tenant's.
    #[inline(always)]
    fn count(&self, made: Record, tenant: Option<TenantId>, out: &mut Output) -> (u64, u64) {
        self.places(made, tenant, out, |counts, key| counts.raise(key, |count| count + 1))
    }

    /// Those places, as `read` finds them in the counts. One that is not counted is zero.
    #[inline(always)]
    fn places(
        &self,
        made: Record,
        tenant: Option<TenantId>,
        out: &mut Output,
        read: impl Fn(&mut Counts, u64) -> u64,
    ) -> (u64, u64) {
        let in_order = if self.has_fixed_orders { read(out.order_counts, made.order()) } else { 0 };
        let counted = out.tenant_counts.as_mut().zip(tenant);
        (in_order, counted.map_or(0, |(counts, tenant)| read(counts, tenant.into())))
    }

    /// A new record with its places. `seq` is the one in its order, unless that is of a fixed set.
    #[inline(always)]
    fn entry(
        &self,
        made: Record,
        seq: u32,
        tenant: Option<TenantId>,
        (fixed_seq, tenant_seq): (u64, u64),
    ) -> Entry {
        let seq = if self.has_fixed_orders { fixed_seq as u32 } else { seq };
        let record = Record::new(made.appended, made.order(), made.stream(), seq as u8);
        let extra = match tenant.filter(|_| !self.has_long_orders && FastPath::CarriedTenant.take())
        {
            Some(tenant) => Extra::of_tenant(tenant, tenant_seq),
            None => Extra::new(seq, tenant_seq),
        };
        Entry { record, extra }
    }

    #[inline(always)]
    fn send_through_gates(
        &mut self,
        made: Record,
        new: &NewRecords,
        partition: Option<usize>,
        out: &mut Output,
    ) {
        let (order, tenant) = (made.order(), new.tenants.get(self.sent).copied());
        let seq = new.seq(self.sent).wrapping_sub(self.shed.get(order));
        // The record is counted only if it is not shed.
        let places = self.places(made, tenant, out, |counts, key| counts.get(key));
        let entry = self.entry(made, seq, tenant, places);
        match self.gates.pass(&entry, out) {
            Fate::Shed => return *self.shed.at(order) += 1,
            Fate::Held => {
                if let Source::Replayed(replay) = &mut self.source {
                    replay.hold_key(&entry, self.sender.routing.row_key);
                }
            }
            Fate::Send(detour) => {
                let own = partition.map_or(Destination::OwnRoute, Destination::Partition);
                self.sender.send(entry, detour.map_or(own, Destination::Detour), out);
            }
        }
        self.count(made, tenant, out);
    }

    /// Readies the sender for a record that a gate has held.
    #[inline]
    fn recall_row_key(&mut self, entry: &Entry) {
        if let Source::Replayed(replay) = &mut self.source {
            self.sender.routing.row_key = replay.release_key(entry);
        }
    }

    // ---- The control plane

    /// The records a second that may be sent from `now` until the next deadline.
    pub fn rate(&self, now: Nanos) -> f64 {
        self.source.rate(now) + self.gates.release_rate()
    }

    pub fn next_deadline(&self) -> Option<Nanos> {
        let deadlines = [
            self.source.next_deadline(),
            self.sender.routing.next_change(),
            self.gates.barrier.next_look(),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub fn looks_at_consumers(&self, now: Nanos) -> bool {
        self.gates.barrier.next_look().is_some_and(|at| at <= now)
    }

    /// If it looks at consumers, `consumed` holds each log's lowest unsettled offset.
    pub fn control(&mut self, now: Nanos, consumed: &[u64], out: &mut Output) {
        self.source.control(now, None);
        if self.sender.routing.catch_up(now) {
            self.source.forget_places();
        }
        if self.looks_at_consumers(now) {
            self.gates.barrier.follow_sender(self.sender.holds_since(), out.logs);
            for entry in self.gates.barrier.look(now, consumed) {
                out.shedding.note(entry.record, out.catalog, |shed| shed.deferred -= 1);
                self.recall_row_key(&entry);
                self.sender.append_on_time(now, out);
                self.sender.send(entry, Destination::OwnRoute, out);
            }
        }
        if self.gates.drop_spent() {
            self.find_direct_streams(out);
        }
    }

    pub fn reconfigure(&mut self, config: &model::Producer, now: Nanos) {
        if config.route != *self.sender.routing.newest() {
            self.sender.routing.switch(&config.route, now, 0);
        }
        self.source.control(now, Some(config));
    }

    pub fn throttle(&mut self, event: &str, throttle: &Throttle, now: Nanos, out: &Output) {
        let mut detour = self.sender.routing.newest().clone();
        if let Excess::Divert(topic) = throttle.excess {
            detour = Route { topic, reserve: Vec::new(), ..detour };
        }
        self.gates.impose(event, throttle, self.sender.routing.id_of(&detour), now, out.catalog);
        self.find_direct_streams(out);
    }

    pub fn migrate(
        &mut self,
        Migration { to, strategy, .. }: &Migration,
        now: Nanos,
        consumed: &[u64],
        out: &Output,
    ) {
        match *strategy {
            Strategy::NewOrders => {
                self.sender.routing.switch_new_orders(to, now, self.source.next_order())
            }
            Strategy::LocalClock { skew } => self.sender.routing.switch(to, now, skew),
            Strategy::Immediate | Strategy::Merge => self.sender.routing.switch(to, now, 0),
            Strategy::Barrier => {
                let open = self.unfinished_orders();
                for (partition, log) in out.logs.iter().enumerate() {
                    let unconsumed = consumed[partition]..log.end();
                    self.gates.barrier.raise(&open, partition, log, unconsumed, now);
                }
                let unsent = self.sender.held().map(|(entry, log)| (entry.record.order(), log));
                self.gates.barrier.await_sender(unsent, now);
                self.sender.routing.switch(to, now, 0);
            }
        }
    }

    fn find_direct_streams(&mut self, out: &Output) {
        for (direct, stream) in self.direct.iter_mut().zip(self.streams.clone()) {
            let shed = out.shedding.by_stream[stream];
            let renumbered = shed.dropped + shed.coalesced > 0;
            let gated = self.gates.may_stop(&out.catalog.streams[stream].tenants);
            *direct = !(renumbered || gated);
        }
        self.all_direct = !self.direct.contains(&false);
    }

    // ---- Taking stock

    /// The orders that have a record yet to be sent.
    fn unfinished_orders(&self) -> FxHashSet<u64> {
        let mut orders = FxHashSet::default();
        self.source.each_open_order(|order| _ = orders.insert(order));
        self.gates.each_held(|entry| _ = orders.insert(entry.record.order()));
        orders.extend(self.sender.each_unsent().map(|(entry, _)| entry.record.order()));
        orders
    }

    /// No order below this id has a record yet to be sent.
    pub fn oldest_unfinished(&self) -> u64 {
        self.unfinished_orders().into_iter().fold(self.source.next_order(), u64::min)
    }

    /// Whether an order that opens now may yet change its route.
    pub fn mixes_routes(&self) -> bool {
        self.gates.diverts() || self.sender.routing.is_switching()
    }

    pub fn writes_to(&self, topic: TopicId, catalog: &Catalog) -> bool {
        self.sender.routing.writes_to(topic, self.unfinished_orders().into_iter())
            || self
                .sender
                .each_unsent()
                .any(|(_, log)| catalog.topic_partitions[log].topic == topic)
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        live.mark(self.source.next_order());
        self.source.each_open_order(|order| live.mark(order));
    }

    pub fn bytes(&self) -> usize {
        self.source.size().bytes as usize + self.gates.bytes() + self.sender.bytes()
    }
}
