//! One producer: arrivals become records, pass its gates, and reach a partition.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Outlet;
use super::arrivals::Arrivals;
use super::gates::{Fate, Gates};
use super::ids::OrderIds;
use super::orders::OpenOrders;
use super::routing::{Routing, Target};
use super::stride::Stride;
use crate::model::{Excess, Migration, Producer, Route, Setup, Strategy, Throttle, TopicId};
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::store::{Entry, Extra, LiveOrders, Pages, Record};
use crate::units::Nanos;

pub struct Source {
    config: Producer,
    streams: Range<usize>,
    next_rate_step: Option<Nanos>,
    arrivals: Arrivals,
    pub orders: OpenOrders,
    pub gates: Gates,
    pub routing: Routing,

    block_end: Nanos,
    stride: Stride,
    /// How many of the stride's records have been sent.
    sent: usize,

    /// Each order's shed records. They are not numbered, and so leave no gap in its sequence.
    pub shed: Pages<u32>,
    /// Whether records need numbers that do not fit in a [`Record`].
    needs_extras: bool,
    /// For each stream: whether its records can go straight to their logs.
    direct: Vec<bool>,
    all_direct: bool,
}

impl Source {
    pub fn new(
        setup: &Setup,
        id: usize,
        ids: OrderIds,
        needs_extras: bool,
        catalog: &Catalog,
        chance: Chance,
    ) -> Self {
        let config = &setup.producers[id];
        let chance = chance.named("producers").named(&config.name);
        let streams = catalog.streams_of_producer[id].clone();
        let mut source = Self {
            config: config.clone(),
            next_rate_step: None,
            arrivals: Arrivals::new(config.arrivals, streams.len(), chance),
            orders: OpenOrders::new(config.orders, streams.clone(), ids, chance.named("lengths")),
            gates: Gates::new(chance.named("shares")),
            routing: Routing::new(config, setup, chance),
            block_end: 0,
            stride: Stride::default(),
            sent: 0,
            shed: Pages::default(),
            needs_extras,
            direct: vec![!needs_extras; streams.len()],
            all_direct: !needs_extras,
            streams,
        };
        source.set_rates(0);
        source
    }

    // ---- The data plane

    pub fn begin_block(&mut self, end: Nanos, catalog: &Catalog) {
        self.block_end = end;
        self.make_stride(catalog);
    }

    fn make_stride(&mut self, catalog: &Catalog) {
        self.arrivals.next(self.block_end, &mut self.stride.arrived);
        self.orders.make_records(&mut self.stride);
        self.routing.place_orders(&mut self.orders, &mut self.stride, catalog);
        self.sent = 0;
    }

    /// The time of the block's next arrival, or of the next release.
    #[inline]
    pub fn next_time(&self) -> Nanos {
        let arrival = self.stride.arrived.times.get(self.sent).copied().unwrap_or(Nanos::MAX);
        arrival.min(self.gates.next_release)
    }

    /// Sends the block's records that come before `until`.
    pub fn send(&mut self, until: Nanos, out: &mut Outlet) {
        while self.next_time() < until {
            let times = &self.stride.arrived.times;
            if times.get(self.sent).is_none_or(|&time| self.gates.next_release <= time) {
                if let (entry, Fate::Send(detour)) = self.gates.release(out) {
                    out.append(entry, self.routing.place(&entry, detour, out.catalog));
                }
                continue;
            }
            let count = times.len();
            let watched_below = out.watched_below();
            let watched = watched_below > 0 && self.stride.oldest_order() < watched_below;
            if self.all_direct && self.stride.is_placed && times[count - 1] < until && !watched {
                self.stride.append_placed(self.sent, out.logs);
                self.sent = count;
            } else {
                self.send_one_by_one(until, out);
            }
            if self.sent == count {
                self.make_stride(out.catalog);
            }
        }
    }

    /// Stops early where a release comes between two arrivals.
    fn send_one_by_one(&mut self, until: Nanos, out: &mut Outlet) {
        let Self { stride, gates, routing, shed, direct, streams, .. } = self;
        let watched_below = out.watched_below();
        for (record, partition) in stride.records(self.sent) {
            if record.appended >= until.min(gates.next_release) {
                break;
            }
            match partition.filter(|_| {
                direct[record.stream() - streams.start] && record.order() >= watched_below
            }) {
                Some(partition) => out.logs[partition].push(record),
                None => Self::send_through_gates(
                    record,
                    stride.seq(self.sent),
                    partition,
                    (gates, routing, shed),
                    out,
                ),
            }
            self.sent += 1;
        }
    }

    #[inline(always)]
    fn send_through_gates(
        made: Record,
        seq: u32,
        partition: Option<usize>,
        (gates, routing, shed): (&mut Gates, &mut Routing, &mut Pages<u32>),
        out: &mut Outlet,
    ) {
        let order = made.order();
        let seq = seq - shed.get(order);
        let record = Record::new(made.appended, order, made.stream(), seq as u8);
        let tenant = out.tenant_to_count(record);
        let entry =
            Entry { record, extra: Extra::new(seq, tenant.map_or(0, |it| out.tenant_counts[it])) };
        match (gates.pass(&entry, out), partition) {
            (Fate::Shed, _) => return *shed.at(order) += 1,
            (Fate::Held, _) => {}
            (Fate::Send(None), Some(partition)) => {
                out.append(entry, Target { partition, route: routing.route_of(order) });
            }
            (Fate::Send(detour), _) => {
                out.append(entry, routing.place(&entry, detour, out.catalog))
            }
        }
        if let Some(tenant) = tenant {
            out.tenant_counts[tenant] += 1;
        }
    }

    // ---- The control plane

    /// Records a second that may be sent from `now` until the next deadline.
    pub fn rate(&self, now: Nanos) -> f64 {
        self.offered_rate(now) + self.gates.release_rate()
    }

    pub fn offered_rate(&self, time: Nanos) -> f64 {
        self.config.rate_at(time)
    }

    pub fn next_deadline(&self) -> Option<Nanos> {
        let deadlines =
            [self.next_rate_step, self.routing.next_change(), self.gates.barrier.next_look()];
        deadlines.into_iter().flatten().min()
    }

    pub fn looks_at_consumers(&self, now: Nanos) -> bool {
        self.gates.barrier.next_look().is_some_and(|at| at <= now)
    }

    /// If it looks at consumers, `consumed` holds each partition's lowest unprocessed offset.
    pub fn control(&mut self, now: Nanos, consumed: &[u64], out: &mut Outlet) {
        if self.next_rate_step.is_some_and(|at| at <= now) {
            self.set_rates(now);
        }
        if self.routing.catch_up(now) {
            self.orders.forget_places();
        }
        if self.looks_at_consumers(now) {
            for entry in self.gates.barrier.look(now, consumed) {
                out.shedding.note(entry.record, out.catalog, |shed| shed.deferred -= 1);
                out.append(entry, self.routing.place(&entry, None, out.catalog));
            }
        }
        if self.gates.tidy() {
            self.find_direct_streams(out);
        }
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
        self.orders.set_rates(&rates);
        let steps = &self.config.profile;
        self.next_rate_step = steps.get(steps.partition_point(|it| it.0 <= now)).map(|it| it.0);
    }

    pub fn throttle(&mut self, event: &str, throttle: &Throttle, now: Nanos, out: &Outlet) {
        let mut detour = self.routing.newest().clone();
        if let Excess::Divert(topic) = throttle.excess {
            detour = Route { topic, reserve: Vec::new(), ..detour };
        }
        self.gates.impose(event, throttle, self.routing.id_of(&detour), now, out.catalog);
        self.find_direct_streams(out);
    }

    pub fn migrate(
        &mut self,
        Migration { to, strategy, .. }: &Migration,
        now: Nanos,
        consumed: &[u64],
        out: &Outlet,
    ) {
        match *strategy {
            Strategy::NewOrders => self.routing.switch_new_orders(to, now, self.orders.ids.next),
            Strategy::LocalClock { skew } => self.routing.switch(to, now, skew),
            Strategy::Immediate | Strategy::Merge => self.routing.switch(to, now, 0),
            Strategy::Barrier => {
                let open = self.unfinished_orders();
                for (partition, log) in out.logs.iter().enumerate() {
                    self.gates.barrier.raise(
                        &open,
                        (partition, log),
                        consumed[partition]..log.end(),
                        now,
                    );
                }
                self.routing.switch(to, now, 0);
            }
        }
    }

    fn find_direct_streams(&mut self, out: &Outlet) {
        for (direct, stream) in self.direct.iter_mut().zip(self.streams.clone()) {
            let shed = out.shedding.by_stream[stream];
            let renumbered = shed.dropped + shed.coalesced > 0;
            let gated = self.gates.concern(&out.catalog.streams[stream].senders);
            *direct = !(self.needs_extras || renumbered || gated);
        }
        self.all_direct = !self.direct.contains(&false);
    }

    // ---- Taking stock

    /// Those with a record yet to be sent.
    fn unfinished_orders(&self) -> FxHashSet<u64> {
        let mut orders: FxHashSet<_> = self.orders.open().collect();
        self.gates.each_held(|entry| _ = orders.insert(entry.record.order()));
        orders
    }

    /// No order below it has a record yet to be sent.
    pub fn oldest_unfinished(&self) -> u64 {
        self.unfinished_orders().into_iter().fold(self.orders.ids.next, u64::min)
    }

    /// Whether an order that opens now may yet change its route.
    pub fn mixes_routes(&self) -> bool {
        self.gates.diverts() || self.routing.is_switching()
    }

    pub fn writes_to(&self, topic: TopicId) -> bool {
        self.routing.writes_to(topic, self.unfinished_orders().into_iter())
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        live.mark(self.orders.ids.next);
        self.orders.open().for_each(|order| live.mark(order));
    }

    pub fn bytes(&self) -> usize {
        self.orders.bytes() + self.gates.bytes()
    }
}
