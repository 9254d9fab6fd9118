//! A producer's client library, which picks each record's partition and takes it to its log.
//!
//! No record of a producer reaches a log in any other way. A source gives it records in time
//! order, and calls [`Sender::advance`] whenever [`Sender::next_time`] comes before the next one.
//! The logs are complete only after [`Sender::end_block`].

mod chooser;
mod clients;
mod routing;
mod sticky;

use self::clients::Clients;
pub use self::routing::RouteId;
use self::routing::{Routing, Target};
use super::Output;
use super::new_records::NewRecords;
use crate::model::{OrderedBy, Producer, Setup, System};
use crate::sim::brokers::Brokers;
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::store::{Entry, Log, Record};
use crate::units::Nanos;

pub struct Sender {
    pub routing: Routing,
    /// `None` if every record is appended the moment that it is sent.
    clients: Option<Clients>,
    carriers: Chance,
}

/// What is known of where a record goes.
#[derive(Clone, Copy)]
pub enum Destination {
    OwnRoute,
    /// The record goes by its own route, and its order has kept this partition.
    Partition(usize),
    Detour(RouteId),
}

/// A record with its log if that is known, and the instance that sends it.
#[derive(Clone, Copy)]
pub struct Outgoing {
    pub entry: Entry,
    pub log: u32,
    pub instance: u32,
}

pub const UNPLACED: u32 = u32::MAX;

impl Sender {
    pub fn new(config: &Producer, setup: &Setup, brokers: &Brokers, chance: Chance) -> Self {
        let (instances, backoffs) = (&config.instances, chance.named("backoffs"));
        let clients = match setup.network {
            _ if config.route.system != System::Kafka => None,
            Some(network) => Some(Clients::new(instances, network, brokers, backoffs)),
            None => brokers.ever_restart().then(|| Clients::on_paper(instances, brokers, backoffs)),
        };
        let carriers = chance.named("carriers");
        Self { routing: Routing::new(config, setup, chance), clients, carriers }
    }

    /// When it next has something to do with the records that it holds.
    #[inline]
    pub fn next_time(&self) -> Nanos {
        self.clients.as_ref().map_or(Nanos::MAX, Clients::next_time)
    }

    /// Sends, appends and gives up on all that is due before `until`.
    #[inline(always)]
    pub fn advance(&mut self, until: Nanos, out: &mut Output) {
        if let Some(clients) = &mut self.clients {
            clients.advance(until, out);
        }
    }

    /// Has every record in its log that is appended before `until`.
    pub fn end_block(&mut self, until: Nanos, out: &mut Output) {
        self.clients.iter_mut().for_each(|clients| clients.end_block(until, out));
    }

    /// Whether it may append a record later in the block than another producer's of a later time.
    pub fn puts_off_appends(&self) -> bool {
        self.clients.as_ref().is_some_and(Clients::is_steady)
    }

    /// This must come before any record is sent between two blocks, at `now`.
    pub fn append_on_time(&mut self, now: Nanos, out: &mut Output) {
        self.clients.iter_mut().for_each(|clients| clients.use_timers(now, out));
    }

    /// Sends any record, at the time that it gives as its append.
    #[inline(always)]
    pub fn send(&mut self, entry: Entry, to: Destination, out: &mut Output) {
        self.advance(entry.record.appended + 1, out);
        let clients = self.clients.as_mut();
        let Target { partition, route, keyless_from } = match to {
            Destination::Partition(partition) => {
                let route = self.routing.route_of(entry.record.order());
                Target { partition, route, keyless_from: None }
            }
            Destination::OwnRoute => self.routing.place(&entry, None, clients, out.catalog),
            Destination::Detour(to) => self.routing.place(&entry, Some(to), clients, out.catalog),
        };
        out.splits.appended(entry.record, route, out.catalog.readers_of_log[partition].len());
        let instance = keyless_from.unwrap_or_else(|| self.carrier(out)(&entry));
        match &mut self.clients {
            None => self.append(entry, route, partition, out),
            Some(clients) => clients.add(instance, entry, partition, out),
        }
    }

    /// The instance whose buffer a keyed record goes through. Instances linger independently, so an
    /// application that needs order must give all records of an order, or a tenant, to one of them.
    #[inline(always)]
    fn carrier<'a>(&self, out: &Output<'a>) -> impl Fn(&Entry) -> usize + use<'a> {
        let instances = self.clients.as_ref().map_or(1, Clients::count);
        let by = if out.tenant_counts.is_none() { OrderedBy::Order } else { OrderedBy::Tenant };
        let (chance, catalog) = (self.carriers, out.catalog);
        #[inline(always)]
        move |entry| {
            let value =
                || catalog.sequence_of(entry, by).map_or(entry.record.order(), |it| it.value);
            if instances == 1 { 0 } else { chance.below(value(), instances) as usize }
        }
    }

    #[inline(always)]
    fn append(&mut self, entry: Entry, route: RouteId, log: usize, out: &mut Output) {
        out.logs[log].push_entry(entry);
        if let Some(hashes) = &mut out.logs[log].sticky_hashes {
            hashes.push_back(self.routing.sticky_hash(&entry, route, out.catalog));
        }
    }

    /// The log to which one instance would send a record now.
    pub fn log_by(
        &mut self,
        instance: usize,
        entry: &Entry,
        detour: Option<RouteId>,
        catalog: &Catalog,
    ) -> usize {
        self.routing.place_by(instance, entry, detour, self.clients.as_mut(), catalog).partition
    }

    /// Has one instance send a record to `log`. The sender must have advanced past its time.
    #[inline(always)]
    pub fn send_by(&mut self, instance: usize, entry: Entry, log: usize, out: &mut Output) {
        match &mut self.clients {
            None => self.append(entry, self.routing.route_of(entry.record.order()), log, out),
            Some(clients) => clients.add(instance, entry, log, out),
        }
    }

    /// Sends a record that has a partition, needs no [`Entry`] and is not watched for splits.
    #[inline(always)]
    pub fn send_direct(&mut self, record: Record, partition: usize, out: &mut Output) {
        let entry = Entry { record, ..Entry::default() };
        self.advance(record.appended + 1, out);
        self.send_by(self.carrier(out)(&entry), entry, partition, out);
    }

    /// Sends all new records from `first` on, each of which could go by [`Sender::send_direct`].
    pub fn send_all_direct(&mut self, new: &NewRecords, first: usize, out: &mut Output) {
        let plain = |(record, log)| (Entry { record, ..Entry::default() }, log);
        if self.clients.is_none() {
            self.routing.append_sticky_hashes(new.placed(first).map(plain), out);
            return append_all(new, first, out.logs);
        }
        self.send_keyed(|from| new.placed(first + from).map(plain), out);
    }

    /// Gives the clients records that have their logs. `from` gives those from an index on.
    #[inline(always)]
    fn send_keyed<I: ExactSizeIterator<Item = (Entry, usize)>>(
        &mut self,
        from: impl Fn(usize) -> I,
        out: &mut Output,
    ) {
        let carrier = self.carrier(out);
        let outgoing = |(entry, log): (Entry, usize)| Outgoing {
            entry,
            log: log as u32,
            instance: carrier(&entry) as u32,
        };
        self.clients
            .iter_mut()
            .for_each(|clients| clients.add_all(|at| from(at).map(outgoing), out));
    }

    /// Sends `entries`, which are the new records from `first` on, and are not watched for splits.
    pub fn send_all(
        &mut self,
        entries: &[Entry],
        new: &NewRecords,
        first: usize,
        out: &mut Output,
    ) {
        let events = &new.events[first..];
        if events.iter().all(|it| it.partition().is_some()) {
            let logs = |from: usize| events[from..].iter().map(|it| it.known_partition());
            let from = |from: usize| entries[from..].iter().copied().zip(logs(from));
            if self.clients.is_some() {
                return self.send_keyed(from, out);
            }
            self.routing.append_sticky_hashes(from(0), out);
            return from(0).for_each(|(entry, log)| out.logs[log].push_entry(entry));
        }
        let keyless = self.routing.keyless_chooser(out.catalog);
        if let Some(chooser) = keyless.filter(|_| !self.routing.looks_at_batches()) {
            debug_assert!(events.iter().all(|it| it.partition().is_none()), "no key, no partition");
            let place = |&entry| {
                let instance = self.routing.sender_of(&entry);
                let log = self.routing.stick(instance, chooser, &entry, None, out.catalog);
                Outgoing { entry, log: log as u32, instance: instance as u32 }
            };
            let placed = Vec::from_iter(entries.iter().map(place));
            return self.send_placed(&placed, out);
        }
        let records = entries.iter().zip(events).zip(&new.picks[first..]);
        for ((entry, event), &pick) in records {
            self.advance(entry.record.appended + 1, out);
            let (instance, log) = match (event.partition(), keyless) {
                (Some(log), _) => (self.carrier(out)(entry), log),
                (None, Some(chooser)) => {
                    let (instance, clients) =
                        (self.routing.sender_of(entry), self.clients.as_mut());
                    (instance, self.routing.stick(instance, chooser, entry, clients, out.catalog))
                }
                (None, None) => {
                    self.routing.row_key = pick as u32;
                    self.send_unplaced(*entry, out);
                    continue;
                }
            };
            self.send_by(instance, *entry, log, out);
        }
    }

    /// Sends records that have their logs. Clients are quicker to take them together.
    pub fn send_placed(&mut self, records: &[Outgoing], out: &mut Output) {
        if let Some(clients) = &mut self.clients {
            return clients.add_all(|from| records[from..].iter().copied(), out);
        }
        records.iter().for_each(|it| self.send_by(0, it.entry, it.log as usize, out));
    }

    #[inline(never)]
    fn send_unplaced(&mut self, entry: Entry, out: &mut Output) {
        self.send(entry, Destination::OwnRoute, out);
    }

    /// Takes up the leaders that a `set` has given.
    pub fn follow_leaders(&mut self, now: Nanos, brokers: &Brokers) {
        self.clients.iter_mut().for_each(|clients| clients.refresh_all(now, brokers));
    }

    // ---- Taking stock

    /// The log that a record would go to if it were sent now.
    pub fn log_for(&mut self, entry: &Entry, catalog: &Catalog) -> usize {
        self.routing.place(entry, None, self.clients.as_mut(), catalog).partition
    }

    /// The number of records that are on their way to a log.
    pub fn unsent(&self) -> u64 {
        self.clients.as_ref().map_or(0, Clients::unsent)
    }

    /// Those records with their logs, in no particular order.
    pub fn each_unsent(&self) -> impl Iterator<Item = (Entry, usize)> {
        self.clients.iter().flat_map(Clients::each_unsent)
    }

    /// They, and the records that may be written a second time.
    pub fn held(&self) -> impl Iterator<Item = (Entry, usize)> {
        self.clients.iter().flat_map(Clients::held)
    }

    /// When the record that it has held longest was sent.
    pub fn holds_since(&self) -> Option<Nanos> {
        self.clients.iter().flat_map(Clients::firsts).map(|entry| entry.record.appended).min()
    }

    /// When the oldest record that it holds was created.
    pub fn oldest_created(&self) -> Option<Nanos> {
        self.clients.as_ref()?.oldest_created()
    }

    /// The longest that a record has taken to reach its log.
    pub fn longest_wait(&self) -> Nanos {
        self.clients.as_ref().map_or(0, |clients| clients.longest_wait)
    }

    pub fn bytes(&self) -> usize {
        self.clients.as_ref().map_or(0, Clients::bytes)
    }
}

// On its own, the loop keeps all that it needs in registers.
#[inline(never)]
fn append_all(new: &NewRecords, first: usize, logs: &mut [Log]) {
    for (record, partition) in new.placed(first) {
        logs[partition].push(record);
    }
}
