//! The way of a record into a batch, and of that into a request.

use std::hint::select_unpredictable;

use super::{CLOSED, Departure, Held, Line, MOST_IN_FLIGHT, Request, Tally};
use crate::model::ProducerClient;
use crate::sim::catalog::Catalog;
use crate::sim::produce::Output;
use crate::sim::produce::sender::Outgoing;
use crate::sim::produce::sender::clients::{Client, Clients, NO_QUEUE};
use crate::sim::store::Entry;
use crate::units::Nanos;

impl Clients {
    /// Takes a record, unless timers are in use or must be from now on.
    #[inline(always)]
    pub fn add_steadily(
        &mut self,
        instance: usize,
        entry: Entry,
        log: usize,
        out: &mut Output,
    ) -> bool {
        let (now, size) = (entry.record.appended, out.catalog.bytes_of(entry.record));
        let is_full = self.steady.held.len() >= self.steady.most;
        if is_full && !(self.steady.is_on && self.make_room(now + 1, out)) {
            return false;
        }
        let known = self.instances[instance].queue(log);
        let queue = known.unwrap_or_else(|| self.add_queue(instance, log, now, out));
        let connection = self.steady.tallies[queue].connection;
        let Some(request) = self.join_request(queue, connection, size, now) else {
            self.use_timers(now + 1, out);
            return false;
        };
        self.steady.held.push(Held { entry, log: log as u32, request });
        true
    }

    /// Does what [`Clients::add`] would for some of the first records, and returns their number.
    ///
    /// Whether a record opens a request cannot be predicted. The less the loop that asks has to look
    /// up, the sooner the processor gets over a wrong guess.
    #[inline(never)]
    pub fn join_requests(
        &mut self,
        records: impl Iterator<Item = Outgoing>,
        catalog: &Catalog,
    ) -> usize {
        let (mut held, mut places) = (std::mem::take(&mut self.steady.held), [(0, 0); 128]);
        let (first, instances, tallies) =
            (held.len(), &self.instances[..], &self.steady.tallies[..]);
        let records = records.take(self.steady.most.saturating_sub(first).min(places.len()));
        held.extend(records.zip(&mut places).map(|(Outgoing { entry, log, instance }, place)| {
            let queue = instances[instance as usize]
                .queue_of
                .get(log as usize)
                .copied()
                .unwrap_or(NO_QUEUE);
            *place = (queue, tallies.get(queue as usize).map_or(0, |it| it.connection as u32));
            Held { entry, log, request: 0 }
        }));
        let mut count = 0;
        for (held, &(queue, connection)) in held[first..].iter_mut().zip(&places) {
            let (size, now) = (catalog.bytes_of(held.entry.record), held.entry.record.appended);
            if queue != NO_QUEUE
                && let Some(request) =
                    self.join_request(queue as usize, connection as usize, size, now)
            {
                (held.request, count) = (request, count + 1);
            } else {
                break;
            }
        }
        held.truncate(first + count);
        self.steady.held = held;
        count
    }

    /// Counts a record into a request, and returns the low bits of its number. `None` if that takes
    /// timers, since a broker is about to stop or a full batch of librdkafka's would pass others.
    #[inline(always)]
    pub(super) fn join_request(
        &mut self,
        queue: usize,
        connection: usize,
        size: u64,
        now: Nanos,
    ) -> Option<u32> {
        let (tally, line) = (&mut self.steady.tallies[queue], &self.steady.lines[connection]);
        let mut leaves = if line.shares { line.last } else { tally.leaves };
        let (mut records, mut bytes) = (1, size);
        let has_left = leaves.at <= now;
        if !has_left {
            let is_new = tally.leaves.request != leaves.request;
            records += select_unpredictable(is_new, 0, tally.records);
            bytes += select_unpredictable(is_new, 0, tally.bytes);
        }
        if bytes >= line.batch_bytes || records >= line.batch_records || now < line.waiting_until {
            return self.fill(queue, size, now);
        }
        if has_left {
            self.is_safe(connection, now).then_some(())?;
            leaves = self.open(connection, now);
        }
        self.steady.tallies[queue] = Tally { connection, leaves, records, bytes };
        Some(leaves.request as u32)
    }

    /// The same for a record that fills a batch or does not fit in it, or while requests wait.
    #[inline(never)]
    fn fill(&mut self, queue: usize, size: u64, now: Nanos) -> Option<u32> {
        let Tally { connection, leaves, mut records, mut bytes } = self.steady.tallies[queue];
        (self.steady.lines[connection].shares && self.is_safe(connection, now)).then_some(())?;
        let line = &mut self.steady.lines[connection];
        let Line { batch_records, batch_bytes, .. } = *line;
        let own = line.unsent(now + 1).find(|it| it.request >= leaves.request);
        let joins = own.is_some_and(|it| it.request == leaves.request);
        let next = if joins && bytes + size > batch_bytes {
            self.close(connection, leaves.request, now);
            self.steady.lines[connection].unsent(now + 1).find(|it| it.request > leaves.request)
        } else {
            own
        };
        let next = next.unwrap_or_else(|| {
            let line = &mut self.steady.lines[connection];
            line.waiting.push_back(line.last);
            line.waiting_until = line.last.at;
            self.open(connection, now)
        });
        if next.request != leaves.request {
            (records, bytes) = (0, 0);
        }
        (records, bytes) = (records + 1, bytes + size);
        if bytes >= batch_bytes || records >= batch_records {
            bytes = CLOSED;
            self.close(connection, next.request, now);
        }
        self.steady.tallies[queue] = Tally { connection, leaves: next, records, bytes };
        Some(next.request as u32)
    }

    /// Whether a request that opens now is sure to succeed.
    #[inline(always)]
    pub(super) fn is_safe(&self, connection: usize, now: Nanos) -> bool {
        let line = &self.steady.lines[connection];
        line.answered.max(now + line.linger) < self.steady.safe_until
    }

    /// Adds a request to the end of a line.
    #[inline(always)]
    fn open(&mut self, connection: usize, now: Nanos) -> Departure {
        let (number, line) = (self.steady.newest() + 1, &mut self.steady.lines[connection]);
        line.free_at = line.turn_ring().max(line.last.at);
        (line.last.request, line.broker_free_at) = (number, self.connections[connection].free_at);
        let ready = now + line.linger;
        let request = self.time_last(connection, now, ready);
        let departure = Departure { request: number, at: request.sent };
        self.steady.requests.push(request);
        departure
    }

    /// A batch is full, and calls for its request at once. All but the last have been called for.
    fn close(&mut self, connection: usize, request: u64, now: Nanos) {
        let line = &self.steady.lines[connection];
        if request == line.last.request && now < line.last.at {
            self.connections[connection].free_at = line.broker_free_at;
            let index = (request - self.steady.forgotten - 1) as usize;
            let opened = self.steady.requests[index].opened;
            self.steady.requests[index] = self.time_last(connection, opened, now);
        }
    }

    /// Works out the times of a line's last request, for which a batch calls at `ready`.
    #[inline(always)]
    fn time_last(&mut self, connection: usize, opened: Nanos, ready: Nanos) -> Request {
        let sent = ready.max(self.steady.lines[connection].free_at);
        let taken = self.taken_up_at(connection, sent);
        let appended = taken + self.network.replication;
        let answered = self.answer_time(connection, taken, appended);
        let line = &mut self.steady.lines[connection];
        (line.last.at, line.answered) = (sent, answered);
        line.note_answer(answered);
        Request { connection, opened, sent, appended, answered, records: 0, bytes: 0 }
    }

    #[cold]
    fn add_queue(&mut self, instance: usize, log: usize, now: Nanos, out: &Output) -> usize {
        let queue = self.queue_for(instance, log, now, out.brokers);
        self.add_tallies();
        queue
    }

    /// Gives a tally to each queue that has none, and a line to each connection.
    pub(super) fn add_tallies(&mut self) {
        let steady = &mut self.steady;
        steady.tallies.extend(self.queues[steady.tallies.len()..].iter().map(|queue| Tally {
            connection: self.bundles[queue.bundle].connection,
            ..Tally::default()
        }));
        steady.lines.extend(self.connections[steady.lines.len()..].iter().map(|connection| {
            let Client { ref config, most_in_flight, .. } = self.instances[connection.instance];
            let followed = if most_in_flight <= MOST_IN_FLIGHT { most_in_flight } else { 0 };
            Line {
                answered: connection.free_at,
                answers: vec![0; followed as usize],
                shares: config.library != ProducerClient::Librdkafka,
                batch_records: config.batch_records,
                batch_bytes: config.batch_bytes,
                linger: config.linger,
                ..Line::default()
            }
        }));
    }
}
