//! The buffers of a producer's instances, where records gather into batches.
//!
//! `requests` takes batches to their leaders, and `failures` deals with those that do not arrive.
//! `steady` does without their timers whenever it can.

mod batch;
mod failures;
mod requests;
mod steady;
mod timers;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use self::batch::{Batch, Queue};
use self::steady::Steady;
use self::timers::{Task, Timers};
use super::Outgoing;
use crate::model::{Acks, Instance, Network, ProducerClient, Sending};
use crate::sim::brokers::Brokers;
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::produce::Output;
use crate::sim::store::{Entry, Extra, Record};
use crate::units::Nanos;

pub struct Clients {
    network: Network,
    instances: Vec<Client>,
    queues: Vec<Queue>,
    bundles: Vec<Bundle>,
    connections: Vec<Connection>,
    timers: Timers,
    batches_opened: u64,
    /// The records that have been neither appended, lost nor given up on, without those of `steady`.
    unsent: u64,
    /// The longest that any record has taken from here to its log.
    pub longest_wait: Nanos,
    /// Emptied lists, which spare a batch or a request an allocation.
    spare_records: Vec<Vec<Record>>,
    spare_batches: Vec<Vec<Batch>>,
    steady: Steady,
    /// With so many batches opened, it next tries to do without timers again.
    tries_steady_at: u64,
    /// The most records and requests that `steady` may hold, once that has been worked out.
    steady_limits: Option<(u64, u64)>,
    /// Whether a broker takes up a connection's requests one at a time.
    has_brokers: bool,
    chance: Chance,
}

/// One instance.
struct Client {
    config: Sending,
    most_in_flight: u64,
    /// For each log up to the last that it has written to: its queue, or [`NO_QUEUE`].
    queue_of: Vec<u32>,
    queues: Vec<usize>,
    /// The connection to each broker that it has written to.
    connections: FxHashMap<usize, usize>,
    /// What has yet to be acknowledged.
    buffered_bytes: u64,
    buffered_records: u64,
    /// The records that wait for room in the buffer, with their logs.
    blocked: VecDeque<(Entry, usize)>,
    expires_at: Nanos,
    is_refresh_due: bool,
    /// How many refreshes in a row have named a leader that is down.
    refreshes: u32,
}

const NO_QUEUE: u32 = u32::MAX;

/// Queues whose batches share requests. Java and Sarama send a broker the first batch of each of its
/// partitions as soon as one is ready. librdkafka sends each partition's on its own.
struct Bundle {
    connection: usize,
    /// The queues that have batches.
    queues: Vec<usize>,
    /// When it next sends, or `None` while it waits for its connection.
    due: Option<Nanos>,
}

struct Connection {
    instance: usize,
    broker: usize,
    in_flight: u64,
    /// When the broker is done with the last request. It takes one at a time from a connection.
    free_at: Nanos,
    /// Whether the broker answers only once a request is replicated.
    waits_for_replicas: bool,
    /// The bundles that have a batch ready, and wait for an answer or a leader.
    waiting: VecDeque<usize>,
    /// The one bundle of a client whose partitions share requests.
    shared: Option<usize>,
}

impl Clients {
    pub fn new(
        instances: &[Instance],
        network: Network,
        brokers: &Brokers,
        chance: Chance,
    ) -> Self {
        let client = |instance: &Instance| Client {
            most_in_flight: requests::most_in_flight(&instance.sending, network, brokers),
            config: instance.sending.clone(),
            queue_of: Vec::new(),
            queues: Vec::new(),
            connections: FxHashMap::default(),
            buffered_bytes: 0,
            buffered_records: 0,
            blocked: VecDeque::new(),
            expires_at: Nanos::MAX,
            is_refresh_due: false,
            refreshes: 0,
        };
        let mut clients = Self {
            network,
            instances: instances.iter().map(client).collect(),
            queues: Vec::new(),
            bundles: Vec::new(),
            connections: Vec::new(),
            timers: Timers::default(),
            batches_opened: 0,
            unsent: 0,
            longest_wait: 0,
            spare_records: Vec::new(),
            spare_batches: Vec::new(),
            steady: Steady::default(),
            tries_steady_at: 0,
            steady_limits: None,
            has_brokers: brokers.are_declared,
            chance,
        };
        clients.begin_steadily(0, brokers);
        clients
    }

    /// The system on paper has buffers only so that it can outlast a broker's restart.
    pub fn on_paper(instances: &[Instance], brokers: &Brokers, chance: Chance) -> Self {
        let mut clients =
            Self::new(instances, Network { round_trip: 0, replication: 0 }, brokers, chance);
        clients.instances.iter_mut().for_each(|client| client.config.linger = 0);
        clients
    }

    pub fn count(&self) -> u64 {
        self.instances.len() as u64
    }

    #[inline]
    pub fn next_time(&self) -> Nanos {
        self.timers.next()
    }

    pub fn is_steady(&self) -> bool {
        self.steady.is_on
    }

    /// Has every record in its log that is appended before `until`.
    pub fn end_block(&mut self, until: Nanos, out: &mut Output) {
        self.advance(until, out);
        if self.steady.is_on {
            self.append_due(until, out);
        } else {
            self.drop_timers(until, out);
        }
    }

    /// Does all that is due before `until`, although appends may be put off until the block ends.
    #[inline(always)]
    pub fn advance(&mut self, until: Nanos, out: &mut Output) {
        self.steady.until = until;
        while let Some((now, task)) = self.timers.take_before(until) {
            self.perform(task, now, out);
        }
    }

    fn perform(&mut self, task: Task, now: Nanos, out: &mut Output) {
        match task {
            Task::Send(bundle) if self.bundles[bundle].due == Some(now) => {
                self.send_ready(bundle, now, out.brokers)
            }
            Task::Send(_) => {}
            Task::Append(batches) => self.append(batches, now, out),
            Task::Lose(batch) => self.lose(&batch, now, out),
            Task::Answer(answer) => self.receive(answer, now, out),
            Task::Refresh(instance) => self.refresh_after_backoff(instance, now, out),
            Task::Expire(instance) if self.instances[instance].expires_at == now => {
                self.expire(instance, now, out)
            }
            Task::Expire(_) => {}
        }
    }

    /// Takes a record from the application, at the time that it gives as its append.
    #[inline(always)]
    pub fn add(&mut self, instance: usize, entry: Entry, log: usize, out: &mut Output) {
        if !self.add_steadily(instance, entry, log, out) {
            self.add_with_timers(instance, entry, log, out);
        }
    }

    #[inline(never)]
    fn add_with_timers(&mut self, instance: usize, entry: Entry, log: usize, out: &mut Output) {
        self.unsent += 1;
        let client = &self.instances[instance];
        if client.blocked.is_empty() && client.has_room(1, out.catalog.bytes_of(entry.record)) {
            self.buffer(instance, entry, log, entry.record.appended, out);
        } else {
            self.block(instance, entry, log, out);
        }
    }

    /// Takes records in time order. `from` gives those from an index on.
    #[inline(always)]
    pub fn add_all<I: ExactSizeIterator<Item = Outgoing>>(
        &mut self,
        from: impl Fn(usize) -> I,
        out: &mut Output,
    ) {
        // Looking far ahead is wasted where nearly every record needs a queue of its own.
        let (mut next, mut ahead) = (0, usize::MAX);
        while let Some(Outgoing { entry, log, instance }) = from(next).next() {
            self.advance(entry.record.appended + 1, out);
            self.add(instance as usize, entry, log as usize, out);
            let joined = match self.steady.is_on {
                true => self.join_requests(from(next + 1).take(ahead), out.catalog),
                false if self.instances.len() == 1 => {
                    self.join_open_batches(from(next + 1), out.catalog)
                }
                false => 0,
            };
            (next, ahead) = (next + 1 + joined, 4 * joined + 4);
        }
    }

    /// Does what [`Clients::add`] would for some of the first records of a lone instance, each of
    /// which only joins an open batch. Returns their number.
    // On its own, the loop keeps all that it needs in registers.
    #[inline(never)]
    fn join_open_batches(
        &mut self,
        records: impl ExactSizeIterator<Item = Outgoing>,
        catalog: &Catalog,
    ) -> usize {
        let count = records.len() as u64;
        let (until, client) = (self.timers.next(), &mut self.instances[0]);
        if !(client.blocked.is_empty() && client.has_room(count, count * catalog.largest_record)) {
            return 0;
        }
        let (queue_of, queues) = (&client.queue_of[..], &mut self.queues[..]);
        let (most, mut joined, mut bytes) = (client.config.batch_records - 1, 0, 0);
        for Outgoing { entry: Entry { record, extra }, log, .. } in records {
            let Some(queue) =
                queue_of.get(log as usize).and_then(|&it| queues.get_mut(it as usize))
            else {
                break;
            };
            let (size, open) = (catalog.bytes_of(record), &mut queue.open);
            if record.appended >= until
                || open.bytes + size >= queue.full_at
                || open.len() >= most
                || extra != Extra::default()
            {
                break;
            }
            open.bytes += size;
            open.records.push(record);
            (joined, bytes) = (joined + 1, bytes + size);
        }
        client.buffered_records += joined;
        client.buffered_bytes += bytes;
        self.unsent += joined;
        joined as usize
    }

    /// Puts a record for which there is room into its partition's open batch.
    fn buffer(&mut self, instance: usize, entry: Entry, log: usize, now: Nanos, out: &Output) {
        let (index, bytes) =
            (self.queue_for(instance, log, now, out.brokers), out.catalog.bytes_of(entry.record));
        let (client, queue) = (&mut self.instances[instance], &mut self.queues[index]);
        client.buffered_records += 1;
        client.buffered_bytes += bytes;
        let Sending { batch_bytes, batch_records, delivery_timeout, .. } = client.config;
        if queue.open.bytes + bytes > batch_bytes {
            queue.close();
        }
        let is_new = queue.open.records.is_empty();
        if is_new {
            self.batches_opened += 1;
            let (number, records) =
                (self.batches_opened, self.spare_records.pop().unwrap_or_default());
            queue.open = Batch { queue: index, number, opened: now, records, ..Batch::default() };
            queue.full_at = batch_bytes;
        }
        queue.open.push(entry, bytes);
        let is_full = queue.open.bytes >= batch_bytes || queue.open.len() >= batch_records;
        if is_full {
            queue.close();
        }
        if is_new || is_full {
            self.list(index, now);
            self.expire_by(instance, now + delivery_timeout);
        }
    }

    #[inline]
    fn queue_for(&mut self, instance: usize, log: usize, now: Nanos, brokers: &Brokers) -> usize {
        self.instances[instance].queue(log).unwrap_or_else(|| {
            let (client, index) = (&mut self.instances[instance], self.queues.len());
            client.queue_of.resize(client.queue_of.len().max(log + 1), NO_QUEUE);
            client.queue_of[log] = index as u32;
            client.queues.push(index);
            self.queues.push(Queue { log, instance, bundle: usize::MAX, ..Queue::default() });
            self.connect(index, brokers.leader(log, now));
            index
        })
    }

    /// Has a queue that is in no bundle's list send to `broker` from now on.
    fn connect(&mut self, queue: usize, broker: usize) {
        let Queue { instance, ref mut bundle, .. } = self.queues[queue];
        let (client, bundles) = (&mut self.instances[instance], &mut self.bundles);
        let mut new_bundle = |connection| {
            bundles.push(Bundle { connection, queues: Vec::new(), due: Some(Nanos::MAX) });
            bundles.len() - 1
        };
        let shares = client.config.library != ProducerClient::Librdkafka;
        let connection = *client.connections.entry(broker).or_insert_with(|| {
            let (shared, waiting) =
                (shares.then(|| new_bundle(self.connections.len())), VecDeque::new());
            self.connections.push(Connection {
                instance,
                broker,
                in_flight: 0,
                free_at: 0,
                waits_for_replicas: client.config.acks == Acks::AllReplicas,
                waiting,
                shared,
            });
            self.connections.len() - 1
        });
        let own = Some(*bundle).filter(|&it| it != usize::MAX);
        *bundle = self.connections[connection].shared.or(own).unwrap_or_else(|| new_bundle(0));
        bundles[*bundle].connection = connection;
    }

    /// This must follow whatever can bring forward the time at which a queue is ready.
    #[inline]
    fn list(&mut self, index: usize, now: Nanos) {
        let queue = &mut self.queues[index];
        let bundle = &mut self.bundles[queue.bundle];
        if !std::mem::replace(&mut queue.is_listed, true) {
            bundle.queues.push(index);
        }
        let ready = queue.ready_at(self.instances[queue.instance].linger()).max(now);
        let bundle = queue.bundle;
        self.send_by(bundle, ready);
    }

    /// Has a bundle send no later than `time`, unless it waits for its connection.
    #[inline]
    fn send_by(&mut self, bundle: usize, time: Nanos) {
        if self.bundles[bundle].due.is_some_and(|due| time < due) {
            self.bundles[bundle].due = Some(time);
            self.timers.set(time, Task::Send(bundle));
        }
    }

    // ---- Taking stock

    pub fn unsent(&self) -> u64 {
        self.unsent + self.steady.count()
    }

    /// How many closed batches a queue has, and whether one is open.
    fn batches_of(&mut self, queue: usize) -> (usize, bool) {
        match self.steady.is_on {
            true => self.steady.batches_of(queue),
            false => (self.queues[queue].closed.len(), self.queues[queue].full_at > 0),
        }
    }

    /// Whether an instance has a batch for this log that is not full yet.
    pub fn has_open_batch(&mut self, instance: usize, log: usize) -> bool {
        self.instances[instance].queue(log).is_some_and(|queue| self.batches_of(queue).1)
    }

    /// The chance that Java's adaptive partitioner accepts this log, where the best has 1.
    pub fn favour(&mut self, instance: usize, log: usize) -> f64 {
        let own = self.instances[instance].queue(log).map(|queue| self.batches_of(queue).0);
        let Some(own @ 1..) = own else { return 1.0 };
        let lengths = (0..self.instances[instance].queues.len())
            .map(|at| self.batches_of(self.instances[instance].queues[at]).0);
        let longest = lengths.fold(0, usize::max);
        (longest + 1 - own) as f64 / (longest + 1) as f64
    }

    /// The batches that it holds, in no particular order.
    fn batches(&self) -> impl Iterator<Item = &Batch> {
        let queues = if self.steady.is_on { &[][..] } else { &self.queues };
        let queued = queues.iter().flat_map(|it| it.closed.iter().chain([&it.open]));
        queued.chain(self.timers.batches())
    }

    /// The records that are in no batch, such as those that wait for room.
    fn unbatched(&self) -> impl Iterator<Item = (Entry, usize)> {
        let blocked = self.instances.iter().flat_map(|client| &client.blocked);
        self.steady.held().chain(blocked.copied())
    }

    fn entries_of(&self, batch: &Batch) -> impl Iterator<Item = (Entry, usize)> {
        batch.entries().map(|entry| (entry, self.queues[batch.queue].log))
    }

    /// The records that may yet be appended, even for a second time, with their logs.
    pub fn held(&self) -> impl Iterator<Item = (Entry, usize)> {
        self.batches().flat_map(|batch| self.entries_of(batch)).chain(self.unbatched())
    }

    /// The records that count as [`Clients::unsent`], with their logs.
    pub fn each_unsent(&self) -> impl Iterator<Item = (Entry, usize)> {
        let unwritten = self.batches().filter(|batch| !batch.is_written);
        unwritten.flat_map(|batch| self.entries_of(batch)).chain(self.unbatched())
    }

    /// The first record of each batch, and those in none. The oldest is among them.
    pub fn firsts(&self) -> impl Iterator<Item = Entry> {
        let unbatched = self.unbatched().map(|it| it.0);
        self.batches().filter_map(|batch| batch.entries().next()).chain(unbatched)
    }

    pub fn oldest_created(&self) -> Option<Nanos> {
        // Only a record that a gate held back can be older than those before it.
        let held_back = self.batches().flat_map(|batch| batch.entries().take(batch.extras.len()));
        self.firsts().chain(held_back).map(|entry| entry.created()).min()
    }

    pub fn bytes(&self) -> usize {
        let of_client = |client: &Client| {
            client.blocked.capacity() * size_of::<(Entry, usize)>()
                + client.buffered_records as usize * size_of::<Entry>()
                + client.queue_of.capacity() * size_of::<u32>()
        };
        self.instances.iter().map(of_client).sum::<usize>()
            + self.queues.capacity() * size_of::<Queue>()
            + self.steady.bytes()
    }
}

impl Client {
    #[inline]
    fn queue(&self, log: usize) -> Option<usize> {
        self.queue_of.get(log).filter(|&&it| it != NO_QUEUE).map(|&it| it as usize)
    }

    #[inline]
    fn has_room(&self, records: u64, bytes: u64) -> bool {
        self.buffered_records + records <= self.config.buffer_records
            && self.buffered_bytes + bytes <= self.config.buffer_bytes
    }

    /// No batch lingers while records wait for room.
    #[inline]
    fn linger(&self) -> Nanos {
        if self.blocked.is_empty() { self.config.linger } else { 0 }
    }
}
