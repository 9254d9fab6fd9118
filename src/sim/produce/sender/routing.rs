//! Which route each of a producer's instances is on, and how many partitions it knows of.

use std::collections::BTreeMap;

use super::Outgoing;
use super::chooser::PartitionChooser;
use super::clients::Clients;
use super::sticky::StickyChoice;
use crate::model::{
    self, Arrivals, Key, Producer, ProducerClient, Route, Setup, Sticky, System, TopicId,
};
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::fast_path::FastPath;
use crate::sim::pace::next_tick;
use crate::sim::produce::Output;
use crate::sim::produce::new_records::NewRecords;
use crate::sim::produce::source::Source;
use crate::sim::store::Entry;
use crate::units::Nanos;

/// Index into [`Routing::routes`].
pub type RouteId = usize;

#[derive(Clone, Copy)]
pub struct Target {
    pub partition: usize,
    pub route: RouteId,
    /// For a record without a key: the instance that chose the partition.
    pub keyless_from: Option<usize>,
}

pub struct Routing {
    /// With a trace, the key of the row that is being sent. A record has no room for it.
    pub row_key: u32,
    has_trace: bool,
    routes: Vec<Route>,
    arrivals: Arrivals,
    /// The route that the instances are on, or are moving to.
    newest: RouteId,
    /// Orders with an id below the first stay on the second.
    pinned: Vec<(u64, RouteId)>,
    instances: Vec<Instance>,
    /// Whether it makes no difference which instance sends a keyed record.
    instances_agree: bool,
    choosers: Vec<((RouteId, ProducerClient, u32), PartitionChooser)>,
    /// The changes to come, by time and instance.
    upcoming: BTreeMap<(Nanos, usize), Vec<Change>>,
    chance: Chance,
    instance_chance: Chance,
}

enum Change {
    Route(RouteId),
    Partitions(TopicId, u32),
}

struct Instance {
    config: model::Instance,
    route: RouteId,
    /// The number of partitions that the instance believes each topic to have.
    partitions: Vec<u32>,
    sticky: StickyChoice,
}

impl Routing {
    pub fn new(producer: &Producer, setup: &Setup, chance: Chance) -> Self {
        let partitions: Vec<u32> = setup.topics.iter().map(|topic| topic.partitions).collect();
        let instance = |(number, config): (usize, &model::Instance)| Instance {
            config: config.clone(),
            route: 0,
            partitions: partitions.clone(),
            sticky: StickyChoice::new(config.sticky, number),
        };
        let mut routing = Self {
            row_key: 0,
            has_trace: producer.trace().is_some(),
            routes: vec![producer.route.clone()],
            arrivals: producer.arrivals,
            newest: 0,
            pinned: Vec::new(),
            instances: producer.instances.iter().enumerate().map(instance).collect(),
            instances_agree: true,
            choosers: Vec::new(),
            upcoming: BTreeMap::new(),
            chance,
            instance_chance: chance.named("instances"),
        };
        routing.compare_instances();
        routing
    }

    pub fn newest(&self) -> &Route {
        &self.routes[self.newest]
    }

    pub fn id_of(&mut self, route: &Route) -> RouteId {
        self.routes.iter().position(|known| known == route).unwrap_or_else(|| {
            self.routes.push(route.clone());
            self.routes.len() - 1
        })
    }

    /// Moves every order to `route`, the first instance at `now` and the last `skew` later.
    pub fn switch(&mut self, route: &Route, now: Nanos, skew: Nanos) {
        self.pinned.clear();
        self.schedule_switch(route, now, skew);
    }

    /// Moves the orders from `first_new` on to `route`.
    pub fn switch_new_orders(&mut self, route: &Route, now: Nanos, first_new: u64) {
        self.pinned.push((first_new, self.newest));
        self.schedule_switch(route, now, 0);
    }

    fn schedule_switch(&mut self, route: &Route, now: Nanos, skew: Nanos) {
        self.newest = self.id_of(route);
        let stale = |change: &Change| matches!(change, Change::Route(_));
        self.upcoming.values_mut().for_each(|changes| changes.retain(|it| !stale(it)));
        let steps = (self.instances.len() as u128 - 1).max(1);
        for instance in 0..self.instances.len() {
            let at = now + (u128::from(skew) * instance as u128 / steps) as Nanos;
            self.upcoming.entry((at, instance)).or_default().push(Change::Route(self.newest));
        }
    }

    /// Each instance learns of the new count at its own next metadata refresh.
    pub fn partitions_added(&mut self, topic: TopicId, partitions: u32, now: Nanos) {
        let phases = self.chance.named("metadata");
        for (index, instance) in self.instances.iter().enumerate() {
            let every = instance.config.metadata_refresh.max(1);
            let at = next_tick(phases.below(index as u64, every), every, now);
            let change = Change::Partitions(topic, partitions);
            self.upcoming.entry((at, index)).or_default().push(change);
        }
    }

    pub fn is_switching(&self) -> bool {
        self.instances.iter().any(|instance| instance.route != self.newest)
    }

    pub fn next_change(&self) -> Option<Nanos> {
        self.upcoming.keys().next().map(|&(at, _)| at)
    }

    /// Applies the changes that are due, and says whether there were any.
    pub fn catch_up(&mut self, now: Nanos) -> bool {
        let mut changed = false;
        while let Some(due) = self.upcoming.first_entry().filter(|due| due.key().0 <= now) {
            let ((_, instance), changes) = due.remove_entry();
            for change in changes {
                match change {
                    Change::Route(route) => self.instances[instance].route = route,
                    Change::Partitions(topic, all) => {
                        self.instances[instance].partitions[topic] = all
                    }
                }
            }
            changed = true;
        }
        if changed {
            self.compare_instances();
        }
        changed
    }

    fn compare_instances(&mut self) {
        self.instances_agree = self.instances.array_windows().all(|[a, b]| {
            (a.route, a.config.client, &a.partitions) == (b.route, b.config.client, &b.partitions)
        });
    }

    #[inline]
    fn pinned_route(&self, order: u64) -> Option<RouteId> {
        self.pinned.iter().find(|&&(below, _)| order < below).map(|&(_, route)| route)
    }

    /// The route of an order, while the instances agree.
    #[inline]
    pub fn route_of(&self, order: u64) -> RouteId {
        self.pinned_route(order).unwrap_or(self.instances[0].route)
    }

    /// Whether an instance, or one of these open orders, can still write to `topic`.
    pub fn writes_to(&self, topic: TopicId, open: impl Iterator<Item = u64>) -> bool {
        let pinned = open.filter_map(|order| self.pinned_route(order));
        let mut routes = self.instances.iter().map(|instance| instance.route).chain(pinned);
        routes.any(|route| self.routes[route].topic == topic)
    }

    /// Gives partitions to the keyed records, unless it matters which instance sends them.
    pub fn place_orders(&mut self, source: &mut Source, new: &mut NewRecords, catalog: &Catalog) {
        let has_keys = self.keyless_chooser(catalog).is_none();
        if !(has_keys && self.instances_agree && FastPath::RememberedPartition.take()) {
            return;
        }
        let (usual_route, pinned_below) =
            (self.instances[0].route, self.pinned.last().map_or(0, |it| it.0));
        let usual = self.chooser_for(usual_route, 0, catalog);
        if pinned_below == 0 {
            return self.choosers[usual].1.place_all(source, new, catalog);
        }
        source.place(new, |record| {
            let index = match record.order() < pinned_below {
                true => self.chooser_for(self.route_of(record.order()), 0, catalog),
                false => usual,
            };
            self.choosers[index].1.choose(record, catalog)
        });
    }

    /// Gives logs to the keyed records, unless it matters which instance sends them.
    pub fn place_emitted(&mut self, records: &mut [Outgoing], catalog: &Catalog) {
        let is_alike = self.instances_agree && !self.has_trace && self.pinned.is_empty();
        if is_alike && FastPath::RememberedPartition.take() {
            let index = self.chooser_for(self.instances[0].route, 0, catalog);
            self.choosers[index].1.place_emitted(records, catalog);
        }
    }

    /// Places a record on its own route, or on `detour`.
    #[inline]
    pub fn place(
        &mut self,
        entry: &Entry,
        detour: Option<RouteId>,
        clients: Option<&mut Clients>,
        catalog: &Catalog,
    ) -> Target {
        self.place_by(self.sender_of(entry), entry, detour, clients, catalog)
    }

    /// The instance that picks a record's partition.
    #[inline(always)]
    pub fn sender_of(&self, entry: &Entry) -> usize {
        let draws = self.instance_chance.numbered(entry.record.order());
        match self.instances.len() as u64 {
            1 => 0,
            count => draws.below(entry.order_seq(), count) as usize,
        }
    }

    /// Places a record that this instance sends.
    #[inline]
    pub fn place_by(
        &mut self,
        instance: usize,
        entry: &Entry,
        detour: Option<RouteId>,
        clients: Option<&mut Clients>,
        catalog: &Catalog,
    ) -> Target {
        let order = entry.record.order();
        let route = detour.or(self.pinned_route(order)).unwrap_or(self.instances[instance].route);
        let index = self.chooser_for(route, instance, catalog);
        let chooser = &mut self.choosers[index].1;
        let chosen = match self.has_trace && catalog.cells_of(entry.record, 0).is_some() {
            true => chooser.choose_for_row(entry, self.row_key, catalog),
            false => chooser.choose(entry.as_created(), catalog).map(|it| it.0),
        };
        if let Some(partition) = chosen {
            return Target { partition, route, keyless_from: None };
        }
        let partition = self.stick(instance, index, entry, clients, catalog);
        Target { partition, route, keyless_from: Some(instance) }
    }

    /// The chooser of every record, if they all have the same and none has a key.
    pub fn keyless_chooser(&mut self, catalog: &Catalog) -> Option<usize> {
        let id = self.instances[0].route;
        let is_keyless = self.routes[id].key == Key::None && self.routes[id].reserve.is_empty();
        let is_alike = self.instances_agree && self.pinned.is_empty();
        (is_keyless && is_alike).then(|| self.chooser_for(id, 0, catalog))
    }

    /// Whether the choice for a record without a key can depend on the batches that wait.
    pub fn looks_at_batches(&self) -> bool {
        self.instances.iter().any(|it| matches!(it.config.sticky, Sticky::Bytes { .. }))
    }

    /// The log of a record without a key.
    #[inline(always)]
    pub fn stick(
        &mut self,
        instance: usize,
        chooser: usize,
        entry: &Entry,
        clients: Option<&mut Clients>,
        catalog: &Catalog,
    ) -> usize {
        self.instances[instance].sticky.choose(
            entry,
            &self.choosers[chooser].1,
            self.chance,
            clients,
            catalog,
        )
    }

    /// The hash of a record's key under Key_Shared.
    #[inline]
    pub fn sticky_hash(&mut self, entry: &Entry, route: RouteId, catalog: &Catalog) -> u16 {
        let index = self.chooser_for(route, 0, catalog);
        self.choosers[index].1.sticky_hash(entry, self.row_key, catalog)
    }

    /// The same for new records with their logs, which must be appended next, if they go to Pulsar.
    pub fn append_sticky_hashes(
        &mut self,
        records: impl Iterator<Item = (Entry, usize)>,
        out: &mut Output,
    ) {
        if self.newest().system != System::Pulsar {
            return;
        }
        let usual = self.chooser_for(self.instances[0].route, 0, out.catalog);
        for (entry, log) in records {
            let pinned = self.pinned_route(entry.record.order());
            let index = pinned.map_or(usual, |route| self.chooser_for(route, 0, out.catalog));
            let hash = self.choosers[index].1.sticky_hash(&entry, self.row_key, out.catalog);
            out.logs[log].sticky_hashes.as_mut().expect("the topic is on Pulsar").push_back(hash);
        }
    }

    #[inline(always)]
    fn chooser_for(&mut self, route: RouteId, instance: usize, catalog: &Catalog) -> usize {
        let (instance, rule) = (&self.instances[instance], &self.routes[route]);
        let view = (route, instance.config.client, instance.partitions[rule.topic]);
        let known = self.choosers.iter().rposition(|(known, _)| *known == view);
        known.unwrap_or_else(|| self.add_chooser(view, catalog))
    }

    #[cold]
    fn add_chooser(&mut self, view: (RouteId, ProducerClient, u32), catalog: &Catalog) -> usize {
        let (rule, chance) = (&self.routes[view.0], self.chance.named("salts"));
        let chooser = PartitionChooser::new(rule, view.1, view.2, self.arrivals, catalog, chance);
        self.choosers.push((view, chooser));
        self.choosers.len() - 1
    }

    /// A complaint about a team's own partitioner.
    pub fn failure(&self) -> Option<&String> {
        self.choosers.iter().find_map(|(_, chooser)| chooser.failure.as_ref())
    }
}
