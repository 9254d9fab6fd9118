//! One producer: arrivals become records, pass its throttles and barrier, and reach a partition.

use rustc_hash::FxHashSet;

use super::Outlet;
use super::arrivals::{Arrivals, Block};
use super::barrier::Barrier;
use super::orders::{OpenOrders, OrderIds};
use super::routing::{RouteId, Routing, Target};
use super::throttle::{Gate, Ruling};
use crate::model::{Excess, Migration, Producer, Route, Setup, Strategy, Throttle, TopicId};
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::store::{Cursor, Entry, Extra, LiveOrders, Record};
use crate::units::Nanos;

pub struct Source {
    config: Producer,
    chance: Chance,
    first_stream: usize,
    streams: Vec<Stream>,
    ids: OrderIds,
    arrivals: Arrivals,
    block: Block,
    /// How many of the block's arrivals have been sent.
    sent: usize,
    next_rate_step: Option<Nanos>,
    pub routing: Routing,
    /// Those on one tenant, then any on the whole producer.
    gates: Vec<Gate>,
    next_release: Nanos,
    barrier: Barrier,
    /// Whether records need more than their place in a log: see [`Outlet`].
    needs_bookkeeping: bool,
}

struct Stream {
    orders: OpenOrders,
    offered: u64,
    /// Whether a record of an order that is already placed can go straight to its log.
    direct: bool,
}

enum Fate {
    Send(Option<RouteId>),
    Held,
    Shed,
}

impl Source {
    pub fn new(
        setup: &Setup,
        id: usize,
        ids: OrderIds,
        needs_bookkeeping: bool,
        catalog: &Catalog,
        chance: Chance,
    ) -> Self {
        let config = &setup.producers[id];
        let chance = chance.named("producers").named(&config.name);
        let streams = catalog.streams_of_producer[id].clone();
        let stream = |_| Stream {
            orders: OpenOrders::new(config.orders, chance.named("lengths")),
            offered: 0,
            direct: !needs_bookkeeping,
        };
        let mut source = Self {
            config: config.clone(),
            chance,
            first_stream: streams.start,
            arrivals: Arrivals::new(config.arrivals, streams.len(), chance),
            streams: streams.map(stream).collect(),
            ids,
            block: Block::default(),
            sent: 0,
            next_rate_step: None,
            routing: Routing::new(&config.route, &config.instances, setup, chance),
            gates: Vec::new(),
            next_release: Nanos::MAX,
            barrier: Barrier::default(),
            needs_bookkeeping,
        };
        source.set_rates(0);
        source
    }

    // ---- The data plane

    /// Draws the arrivals before `until`.
    pub fn begin_block(&mut self, until: Nanos) {
        self.arrivals.fill(until, &mut self.block);
        self.sent = 0;
    }

    /// The time of the next arrival or release.
    #[inline]
    pub fn next_time(&self) -> Nanos {
        self.block.times.get(self.sent).map_or(self.next_release, |&it| it.min(self.next_release))
    }

    /// Sends the block's records that come before `until`.
    pub fn send(&mut self, until: Nanos, out: &mut Outlet) {
        while let Some(&time) = self.block.times.get(self.sent).filter(|&&time| time < until) {
            if self.next_release <= time {
                self.release(time + 1, out);
            }
            let pick = self.block.picks[self.sent];
            self.sent += 1;
            let (index, bits) = ((pick >> 32) as usize, pick as u32);
            let stream = &mut self.streams[index];
            stream.offered += 1;
            let at = stream.orders.index_for(bits);
            let slot = &mut stream.orders.slots[at];
            match slot.partition() {
                Some(partition) if slot.is_open() & stream.direct => {
                    let number = self.first_stream + index;
                    out.logs[partition].push(Record::new(
                        time,
                        slot.order(),
                        number,
                        slot.sent as u8,
                    ));
                    slot.sent += 1;
                }
                _ => self.send_one(time, index, bits, out),
            }
        }
        self.release(until, out);
    }

    #[inline]
    fn send_one(&mut self, time: Nanos, stream: usize, bits: u32, out: &mut Outlet) {
        let orders = &mut self.streams[stream].orders;
        let at = orders.draw(bits, &mut self.ids);
        let mut slot = orders.slots[at];
        let record = Record::new(time, slot.order(), self.first_stream + stream, slot.sent as u8);
        let tenant = out.tenant_to_count(record);
        let extra = Extra::new(slot.sent, tenant.map_or(0, |tenant| out.tenant_counts[tenant]));
        let entry = Entry { record, extra };

        let fate = self.pass_gates(&entry, 0, out);
        if let Fate::Send(detour) = fate {
            let target = match slot.partition().filter(|_| detour.is_none()) {
                Some(partition) => {
                    Target { partition, route: self.routing.route_of(slot.order()), lasting: true }
                }
                None => self.routing.place(&entry, detour, out.catalog),
            };
            if target.lasting {
                slot.place(Some(target.partition));
            }
            out.append(entry, target);
        }
        if matches!(fate, Fate::Shed) {
            slot.events -= 1;
        } else {
            slot.sent += 1;
            tenant.into_iter().for_each(|tenant| out.tenant_counts[tenant] += 1);
        }
        self.streams[stream].orders.slots[at] = slot;
    }

    #[inline]
    fn pass_gates(&mut self, entry: &Entry, first_gate: usize, out: &mut Outlet) -> Fate {
        let (record, catalog) = (entry.record, out.catalog);
        for gate in &mut self.gates[first_gate..] {
            if gate.tenant.is_some() && gate.tenant != catalog.tenant_of(record) {
                continue;
            }
            match gate.admit(entry) {
                Ruling::Pass => {}
                Ruling::Defer => {
                    self.next_release = self.next_release.min(gate.next_release());
                    out.shedding.note(record, catalog, |shed| shed.deferred += 1);
                    return Fate::Held;
                }
                Ruling::Drop => {
                    out.shedding.note(record, catalog, |shed| shed.dropped += 1);
                    return Fate::Shed;
                }
                Ruling::Coalesce => {
                    out.shedding.note(record, catalog, |shed| shed.coalesced += 1);
                    return Fate::Shed;
                }
                Ruling::Divert(route) => {
                    out.shedding.note(record, catalog, |shed| shed.diverted += 1);
                    return Fate::Send(Some(route));
                }
            }
        }
        if self.barrier.is_up() && self.barrier.holds(entry) {
            out.shedding.note(record, catalog, |shed| shed.deferred += 1);
            return Fate::Held;
        }
        Fate::Send(None)
    }

    /// Sends the deferred records whose turn comes before `until`.
    fn release(&mut self, until: Nanos, out: &mut Outlet) {
        while self.next_release < until {
            let due = self.gates.iter().position(|gate| gate.next_release() == self.next_release);
            let index = due.expect("a gate set the time");
            let entry = self.gates[index].release();
            self.find_next_release();
            self.resume(entry, index + 1, out);
        }
    }

    fn resume(&mut self, entry: Entry, first_gate: usize, out: &mut Outlet) {
        out.shedding.note(entry.record, out.catalog, |shed| shed.deferred -= 1);
        if let Fate::Send(detour) = self.pass_gates(&entry, first_gate, out) {
            out.append(entry, self.routing.place(&entry, detour, out.catalog));
        }
    }

    fn find_next_release(&mut self) {
        self.next_release = self.gates.iter().map(Gate::next_release).min().unwrap_or(Nanos::MAX);
    }

    // ---- The control plane

    /// Records a second that may be sent from `now` until the next deadline.
    pub fn rate(&self, now: Nanos) -> f64 {
        let gates = self.gates.iter().filter(|gate| !gate.held_offsets().is_empty());
        self.config.rate_at(now) + gates.map(Gate::limit).sum::<f64>()
    }

    pub fn next_deadline(&self) -> Option<Nanos> {
        let deadlines = [self.next_rate_step, self.routing.next_change(), self.barrier.next_look()];
        deadlines.into_iter().flatten().min()
    }

    pub fn looks_at_consumers(&self, now: Nanos) -> bool {
        self.barrier.next_look().is_some_and(|at| at <= now)
    }

    /// If it looks at consumers, `consumed` holds each partition's lowest unprocessed offset.
    pub fn control(&mut self, now: Nanos, consumed: &[u64], out: &mut Outlet) {
        if self.next_rate_step.is_some_and(|at| at <= now) {
            self.set_rates(now);
        }
        if self.routing.catch_up(now) {
            let slots = self.streams.iter_mut().flat_map(|stream| &mut stream.orders.slots);
            slots.for_each(|slot| slot.place(None));
        }
        if self.looks_at_consumers(now) {
            for entry in self.barrier.look(now, consumed) {
                self.resume(entry, self.gates.len(), out);
            }
            self.find_direct_streams(out.catalog);
        }
        if self.gates.extract_if(.., |gate| gate.is_spent()).count() > 0 {
            self.find_direct_streams(out.catalog);
        }
        self.gates.iter_mut().for_each(Gate::compact);
    }

    pub fn reconfigure(&mut self, config: &Producer, now: Nanos) {
        if config.route != *self.routing.newest() {
            self.routing.switch(&config.route, now, 0);
        }
        self.config = config.clone();
        self.set_rates(now);
    }

    fn set_rates(&mut self, now: Nanos) {
        let (rate, tenants) = (self.config.rate_at(now), &self.config.tenants);
        let shares = tenants.named.iter().map(|tenant| tenant.share).chain([tenants.rest_share()]);
        let rates: Vec<f64> = shares.map(|share| share * rate).collect();
        self.arrivals.set_rates(now, &rates);
        self.streams.iter_mut().zip(rates).for_each(|(stream, rate)| stream.orders.set_rate(rate));
        let steps = &self.config.profile;
        self.next_rate_step = steps.get(steps.partition_point(|it| it.0 <= now)).map(|it| it.0);
    }

    pub fn throttle(&mut self, event: &str, throttle: &Throttle, now: Nanos, catalog: &Catalog) {
        let name = throttle.tenant.as_deref();
        let tenant = name.map(|name| catalog.tenant_id(name).expect("the reader resolved it"));
        let index = self.gates.iter().position(|gate| gate.tenant == tenant).unwrap_or_else(|| {
            let index = self.gates.partition_point(|gate| gate.tenant.is_some());
            let chance = self.chance.named("shares").named(name.unwrap_or_default());
            self.gates.insert(index, Gate::new(tenant, chance));
            index
        });
        let mut detour = self.routing.newest().clone();
        if let Excess::Divert(topic) = throttle.excess {
            detour = Route { topic, reserve: Vec::new(), ..detour };
        }
        self.gates[index].impose(event, throttle, self.routing.id_of(&detour), now);
        self.find_next_release();
        self.find_direct_streams(catalog);
    }

    pub fn unthrottle(&mut self, event: &str, now: Nanos) {
        self.gates.iter_mut().filter(|gate| gate.event == event).for_each(|gate| gate.lift(now));
        self.find_next_release();
    }

    pub fn migrate(
        &mut self,
        Migration { to, strategy, .. }: &Migration,
        now: Nanos,
        consumed: &[u64],
        out: &Outlet,
    ) {
        match *strategy {
            Strategy::NewOrders => self.routing.switch_new_orders(to, now, self.ids.upcoming()),
            Strategy::LocalClock { skew } => self.routing.switch(to, now, skew),
            Strategy::Immediate | Strategy::Merge => self.routing.switch(to, now, 0),
            Strategy::Barrier => {
                let open = self.unfinished_orders();
                for (partition, log) in out.logs.iter().enumerate() {
                    self.barrier.raise(
                        &open,
                        (partition, log),
                        consumed[partition]..log.end(),
                        now,
                    );
                }
                self.routing.switch(to, now, 0);
                self.find_direct_streams(out.catalog);
            }
        }
    }

    fn find_direct_streams(&mut self, catalog: &Catalog) {
        for (stream, about) in self.streams.iter_mut().zip(&catalog.streams[self.first_stream..]) {
            let limits = |gate: &Gate| gate.tenant.is_none_or(|it| about.senders.may_include(it));
            let gated = self.gates.iter().any(limits);
            stream.direct = !(gated || self.barrier.is_up() || self.needs_bookkeeping);
        }
    }

    // ---- Taking stock

    /// Records created so far, by stream.
    pub fn offered(&self) -> impl Iterator<Item = u64> {
        self.streams.iter().map(|stream| stream.offered)
    }

    /// Visits each record that is held back, with the routing that would place it.
    pub fn each_held(&mut self, mut visit: impl FnMut(Entry, &mut Routing)) {
        for gate in &self.gates {
            let each = |_, entry| visit(entry, &mut self.routing);
            gate.held.each(gate.held_offsets(), &mut Cursor::default(), each);
        }
        let mut held: Vec<Entry> = self.barrier.held().copied().collect();
        held.sort_by_key(|entry| (entry.record.appended, entry.record.order()));
        held.into_iter().for_each(|entry| visit(entry, &mut self.routing));
    }

    /// The creation time of the oldest record that a throttle holds.
    pub fn oldest_deferred(&self) -> Option<Nanos> {
        let holding = self.gates.iter().filter(|gate| !gate.held_offsets().is_empty());
        let first =
            |gate: &Gate| gate.held.entry(gate.held_offsets().start, &mut Cursor::default());
        holding.map(|gate| first(gate).created()).min()
    }

    /// Those with a record yet to be sent.
    fn unfinished_orders(&mut self) -> FxHashSet<u64> {
        let mut orders: FxHashSet<_> = self.streams.iter().flat_map(|it| it.orders.ids()).collect();
        self.each_held(|entry, _| _ = orders.insert(entry.record.order()));
        orders
    }

    pub fn writes_to(&mut self, topic: TopicId) -> bool {
        let orders = self.unfinished_orders();
        self.routing.writes_to(topic, orders.into_iter())
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        live.mark(self.ids.upcoming());
        self.streams.iter().flat_map(|it| it.orders.ids()).for_each(|order| live.mark(order));
        self.gates.iter().for_each(|gate| gate.held.mark_orders(live));
        self.barrier.held().for_each(|entry| live.mark(entry.record.order()));
    }

    pub fn bytes(&self) -> usize {
        let slots = self.streams.iter().map(|stream| size_of_val(&stream.orders.slots[..]));
        slots.chain(self.gates.iter().map(Gate::bytes)).sum::<usize>() + self.barrier.bytes()
    }
}
