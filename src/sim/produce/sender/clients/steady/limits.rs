//! How long a producer can do without timers, and how it takes them up when it must.

use super::{Held, MOST_IN_FLIGHT, Request, Steady};
use crate::model::{Network, Sending};
use crate::sim::brokers::Brokers;
use crate::sim::fast_path::FastPath;
use crate::sim::produce::Output;
use crate::sim::produce::sender::clients::batch::Batch;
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
    pub(super) fn limits(&mut self, out: &Output) -> (u64, u64) {
        *self.steady_limits.get_or_insert_with(|| {
            let each = self.instances.iter().map(|it| limits_of(it, self.network, out));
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
}

/// The most records, and the most requests, that an instance can be sure to hold without trouble.
fn limits_of(client: &Client, network: Network, out: &Output) -> (u64, u64) {
    let Sending { buffer_records, buffer_bytes, delivery_timeout, linger, .. } = client.config;
    let in_time = delivery_timeout.saturating_sub(linger) / longest_turn(network);
    let unlimited = Some(client.most_in_flight).filter(|&most| most > MOST_IN_FLIGHT);
    let records = buffer_records.min(buffer_bytes / out.catalog.largest_record);
    (records, in_time.min(unlimited.unwrap_or(in_time)))
}

/// At worst each request waits so long for the answer to the one before.
pub fn longest_turn(network: Network) -> Nanos {
    network.round_trip + network.replication + 1
}
