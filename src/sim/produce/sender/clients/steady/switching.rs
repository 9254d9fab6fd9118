//! How long a producer can do without timers, and how it takes them up and lays them down.

use std::collections::BTreeMap;

use super::{Held, MOST_IN_FLIGHT, Request, Steady};
use crate::model::{Network, Sending};
use crate::sim::brokers::Brokers;
use crate::sim::fast_path::FastPath;
use crate::sim::produce::Output;
use crate::sim::produce::sender::clients::batch::{Batch, Queue};
use crate::sim::produce::sender::clients::timers::{Answer, Task};
use crate::sim::produce::sender::clients::{Client, Clients};
use crate::units::Nanos;

/// So many records are taken before those that have arrived are appended.
const AT_A_TIME: u64 = 512;
/// With more records or requests on their way, timers are quicker.
const MOST_HELD: u64 = 1 << 14;

impl Clients {
    /// Says whether it can go on without timers, since no buffer can fill and no batch time out.
    #[inline(never)]
    pub(super) fn make_room(&mut self, until: Nanos, out: &mut Output) -> bool {
        self.append_due(until, out);
        let (most_records, most_requests) = self.limits(out);
        let steady = &mut self.steady;
        let records = steady.count() + steady.requests.iter().map(|it| it.records).sum::<u64>();
        let room = (most_records - records).min(most_requests - steady.requests.len() as u64);
        // Taking stock must be worth its while, which is in proportion to all that is held.
        if room <= records / 2 {
            self.use_timers(until, out);
            return false;
        }
        steady.most = (steady.count() + room.min(AT_A_TIME.max(4 * records))) as usize;
        FastPath::SteadyProducer.note_taken();
        true
    }

    /// The most records, and the most requests, that it can be sure to hold without trouble.
    fn limits(&mut self, out: &Output) -> (u64, u64) {
        *self.steady_limits.get_or_insert_with(|| {
            let each = self.instances.iter().map(|it| limits(it, self.network, out));
            each.fold((MOST_HELD, MOST_HELD), |all, own| (all.0.min(own.0), all.1.min(own.1)))
        })
    }

    /// Puts all that it holds where it would have been with timers.
    #[cold]
    pub fn use_timers(&mut self, until: Nanos, out: &mut Output) {
        if !self.steady.is_on {
            return;
        }
        self.append_due(until, out);
        let mut steady = std::mem::take(&mut self.steady);
        (self.unsent, self.batches_opened) = (steady.count(), 0);
        // The numbers of a request's batches must lie between those of its neighbours.
        let first_batch = |index: usize| index as u64 * MOST_HELD;
        let mut on_their_way = vec![Vec::new(); steady.requests.len()];
        for held @ &Held { entry, log, .. } in &steady.held {
            let (index, log, now) = (steady.index_of(held), log as usize, entry.record.appended);
            let request = &mut steady.requests[index];
            let instance = self.connections[request.connection].instance;
            self.batches_opened = self.batches_opened.max(first_batch(index));
            if request.sent >= until {
                self.buffer(instance, entry, log, now, out);
            } else {
                let queue = self.queue_for(instance, log, now, out.brokers);
                let mut batch = Batch { queue, ..Batch::default() };
                batch.push(entry, out.catalog.bytes_of(entry.record));
                (request.records, request.bytes) =
                    (request.records + 1, request.bytes + batch.bytes);
                on_their_way[index].push(batch);
            }
        }
        self.batches_opened = first_batch(steady.requests.len());
        self.tries_steady_at = self.batches_opened + self.queues.len() as u64;
        // No broker has begun on a request that is yet to be sent.
        self.connections.iter_mut().for_each(|connection| connection.free_at = 0);
        for (index, (request, batches)) in steady.requests.iter().zip(on_their_way).enumerate() {
            let &Request { connection, sent, appended, answered, records, bytes, .. } = request;
            if sent >= until {
                continue;
            }
            let free_at = &mut self.connections[connection].free_at;
            *free_at = answered.saturating_sub(self.network.round_trip.div_ceil(2)).max(*free_at);
            if !batches.is_empty() {
                self.timers.set_for_request(appended, first_batch(index), Task::Append(batches));
            }
            if answered >= until {
                let client = &mut self.instances[self.connections[connection].instance];
                client.buffered_records += records;
                client.buffered_bytes += bytes;
                self.connections[connection].in_flight += 1;
                let answer = Answer { connection, records, bytes, ..Answer::default() };
                self.timers.set_for_request(answered, first_batch(index), Task::Answer(answer));
            }
        }
        self.advance(until, out);
    }

    /// Starts afresh without timers, unless a broker is down or about to stop.
    pub fn begin_steadily(&mut self, now: Nanos, brokers: &Brokers) {
        let Network { round_trip, replication } = self.network;
        let safe_until = brokers.calm_until(now).saturating_sub(2 * round_trip + replication);
        let is_on = now < safe_until && FastPath::SteadyProducer.is_on();
        self.steady = Steady { is_on, safe_until, until: now, ..Steady::default() };
    }

    /// Lays its timers down between two blocks, if all that it holds is on its way as usual.
    pub fn drop_timers(&mut self, now: Nanos, out: &Output) {
        // Looking takes a step for each queue, so as many batches must have come since the last time.
        if self.batches_opened < self.tries_steady_at {
            return;
        }
        self.tries_steady_at = self.batches_opened + self.queues.len() as u64;
        self.begin_steadily(now, out.brokers);
        self.steady.is_on &= self.is_untroubled(now, out) && FastPath::SteadyAgain.take();
        if !self.steady.is_on {
            return;
        }
        self.add_tallies();
        // Requests go by the number of their oldest batch, and those yet to be sent by each one's.
        let mut requests = BTreeMap::<u64, (Option<Request>, Vec<Batch>)>::new();
        let mut tasks = std::mem::take(&mut self.timers);
        while let Some((oldest, at, task)) = tasks.take_of_request() {
            let (request, batches) = requests.entry(oldest).or_default();
            let request = request.get_or_insert_default();
            match task {
                Task::Append(own) => (request.appended, *batches) = (at, own),
                Task::Answer(Answer { connection, records, bytes, .. }) => {
                    (request.connection, request.answered) = (connection, at);
                    (request.records, request.bytes) = (records, bytes);
                    self.steady.lines[connection].await_answer(at);
                }
                _ => unreachable!("a request has no other tasks"),
            }
        }
        let open = self.queues.iter_mut().filter_map(|queue| {
            queue.is_listed = false;
            queue.take_open()
        });
        requests.extend(open.map(|batch| (batch.number, (None, vec![batch]))));
        for (request, batches) in requests.into_values() {
            self.hold(request, &batches, out);
        }
        for bundle in &mut self.bundles {
            (bundle.queues, bundle.due) = (Vec::new(), Some(Nanos::MAX));
        }
        self.connections.iter_mut().for_each(|connection| connection.in_flight = 0);
        for client in &mut self.instances {
            (client.buffered_records, client.buffered_bytes, client.expires_at) =
                (0, 0, Nanos::MAX);
        }
        self.unsent = 0;
    }

    /// Whether all that it has sent will succeed, and all else lingers as if nothing had happened.
    fn is_untroubled(&mut self, now: Nanos, out: &Output) -> bool {
        let (most_records, most_requests) = self.limits(out);
        let buffered: u64 = self.instances.iter().map(|it| it.buffered_records).sum();
        let lingers = |(index, queue): (usize, &Queue)| {
            let (bundle, open) = (&self.bundles[queue.bundle], &queue.open);
            let linger = self.instances[queue.instance].config.linger;
            let broker_free_at = self.connections[bundle.connection].free_at;
            self.broker_of(index) == out.brokers.leader(queue.log, now)
                && queue.closed.is_empty()
                && open.records.first().is_none_or(|first| first.appended == open.opened)
                && bundle.due.is_some_and(|due| due == self.ready_at(bundle))
                && broker_free_at.max(now + linger) + self.wait_bound() < self.steady.safe_until
        };
        self.instances.iter().all(|it| it.blocked.is_empty())
            && 2 * (buffered + self.unsent) < most_records
            && 2 * (self.timers.len() as u64) < most_requests
            && self.timers.are_all_safe()
            && self.queues.iter().enumerate().all(lingers)
    }

    /// The longest that the requests of its open batches could take, one after another.
    fn wait_bound(&self) -> Nanos {
        (self.timers.len() as u64 + 1) * (self.network.round_trip + self.network.replication + 1)
    }

    /// Puts the records of a request that has been sent in the list, or those of an open batch.
    fn hold(&mut self, request: Option<Request>, batches: &[Batch], out: &Output) {
        let is_sent = request.is_some();
        if let Some(mut request) = request {
            request.opened = request.appended;
            for batch in batches {
                request.connection = self.steady.tallies[batch.queue].connection;
                request.opened = request.opened.min(batch.records[0].appended);
                (request.records, request.bytes) = (0, 0);
            }
            self.steady.requests.push(request);
        }
        for batch in batches {
            let connection = self.steady.tallies[batch.queue].connection;
            for entry in batch.entries() {
                let (size, sent) = (out.catalog.bytes_of(entry.record), entry.record.appended);
                let request = match is_sent {
                    true => self.steady.newest() as u32,
                    false => {
                        self.join_request(batch.queue, connection, size, sent).expect("it fits")
                    }
                };
                let log = self.queues[batch.queue].log as u32;
                self.steady.held.push(Held { entry, log, request });
            }
        }
    }
}

/// The most records, and the most requests, that an instance can be sure to hold without trouble.
fn limits(client: &Client, network: Network, out: &Output) -> (u64, u64) {
    let Sending { buffer_records, buffer_bytes, delivery_timeout, linger, .. } = client.config;
    // At worst each request waits for the answer to the one before.
    let in_time =
        delivery_timeout.saturating_sub(linger) / (network.round_trip + network.replication + 1);
    let unlimited = Some(client.most_in_flight).filter(|&most| most > MOST_IN_FLIGHT);
    let records = buffer_records.min(buffer_bytes / out.catalog.largest_record);
    (records, in_time.min(unlimited.unwrap_or(in_time)))
}
