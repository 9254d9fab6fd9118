//! The way of a record through the list: into a request, and from there into its log.

use std::hint::select_unpredictable;

use super::Steady;
use super::{CLOSED, Held, Line, MOST_IN_FLIGHT, NONE, Request, Tally};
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
        let queue = known.unwrap_or_else(|| self.add_tally(instance, log, now, out));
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
    /// timers, since a full batch of librdkafka's would pass the others of its connection.
    #[inline(always)]
    fn join_request(
        &mut self,
        queue: usize,
        connection: usize,
        size: u64,
        now: Nanos,
    ) -> Option<u32> {
        self.send_due(connection, now + 1);
        let steady = &mut self.steady;
        let (tally, line) = (&mut steady.tallies[queue], &steady.lines[connection]);
        if !tally.join(line, size) {
            if !line.shares {
                return None;
            }
            steady.fill(queue, size, now);
        } else if tally.request == NONE {
            steady.tallies[queue].request = steady.open(connection, now);
        } else {
            return Some(tally.request as u32);
        }
        Some(steady.tallies[queue].request as u32)
    }

    #[cold]
    fn add_tally(&mut self, instance: usize, log: usize, now: Nanos, out: &Output) -> usize {
        let queue = self.queue_for(instance, log, now, out.brokers);
        let connection = self.bundles[self.queues[queue].bundle].connection;
        self.steady.tallies.push(Tally { connection, request: 0, records: 0, bytes: 0 });
        if connection == self.steady.lines.len() {
            let Client { ref config, most_in_flight, .. } = self.instances[instance];
            let followed = if most_in_flight <= MOST_IN_FLIGHT { most_in_flight } else { 0 };
            self.steady.lines.push(Line {
                first: NONE,
                last: NONE,
                sends_at: Nanos::MAX,
                free_at: 0,
                answers: vec![0; followed as usize],
                oldest: 0,
                shares: config.library != ProducerClient::Librdkafka,
                batch_records: config.batch_records,
                batch_bytes: config.batch_bytes,
                linger: config.linger,
            });
        }
        queue
    }

    /// Sends the requests of one connection that leave before `until`.
    #[inline(always)]
    fn send_due(&mut self, connection: usize, until: Nanos) {
        while let Line { first, sends_at: sent, .. } = self.steady.lines[connection]
            && sent < until
        {
            let taken = self.taken_up_at(connection, sent);
            let appended = taken + self.network.replication;
            let answered = self.answer_time(connection, taken, appended);
            let request = self.steady.request(first);
            (request.appended, request.answered) = (appended, answered);
            let next = request.next;
            let ready = if next == NONE { Nanos::MAX } else { self.steady.request(next).ready };
            let line = &mut self.steady.lines[connection];
            line.free_at = sent;
            if let Some(answer) = line.answers.get_mut(line.oldest) {
                *answer = answered;
                line.oldest =
                    select_unpredictable(line.oldest + 1 < line.answers.len(), line.oldest + 1, 0);
                line.free_at = line.answers[line.oldest].max(sent);
            }
            (line.first, line.sends_at) = (next, ready.max(line.free_at));
        }
    }

    /// Appends the records that arrive before `until`.
    pub fn append_due(&mut self, until: Nanos, out: &mut Output) {
        // The room that was left is worked out afresh at the next record.
        self.steady.most = 0;
        for index in 0..self.steady.requests.len() {
            if let Request { connection, appended: Nanos::MAX, .. } = self.steady.requests[index] {
                self.send_due(connection, until);
            }
        }
        let steady = &mut self.steady;
        let (mut held, mut kept) = (std::mem::take(&mut steady.held), 0);
        let is_alone = self.instances.len() == 1;
        if !is_alone {
            steady.make_places(&held, until);
        }
        let (logs, first) = (&mut *out.logs, (steady.forgotten + 1) as u32);
        let Steady { requests, places, sorted, .. } = steady;
        let (records, requests) = (&mut held[..], &mut requests[..]);
        for at in 0..records.len() {
            let Held { entry, log, request } = records[at];
            let index = request.wrapping_sub(first) as usize;
            let request = &mut requests[index];
            if request.appended >= until {
                (records[kept], kept) = (records[at], kept + 1);
                continue;
            }
            if request.answered >= until {
                request.records += 1;
                request.bytes += out.catalog.bytes_of(entry.record);
            }
            if is_alone {
                logs[log as usize].push_entry(entry.released_at(request.appended));
            } else {
                sorted[places[index] as usize] = (entry.released_at(request.appended), log);
                places[index] += 1;
            }
        }
        sorted.iter().for_each(|&(entry, log)| logs[log as usize].push_entry(entry));
        held.truncate(kept);
        let waits =
            requests.iter().filter(|it| it.appended < until).map(|it| it.appended - it.opened);
        self.longest_wait = waits.fold(self.longest_wait, Nanos::max);
        let is_over = |it: &&Request| it.appended.max(it.answered) < until;
        let over = steady.requests.iter().take_while(is_over).count();
        steady.requests.drain(..over);
        (steady.held, steady.forgotten) = (held, steady.forgotten + over as u64);
    }

    /// How many full batches a queue has, and whether one is open after them.
    pub fn steady_batches(&mut self, queue: usize) -> (usize, bool) {
        let connection = self.steady.tallies[queue].connection;
        self.send_due(connection, self.steady.until);
        let Tally { request: last, bytes, .. } = self.steady.tallies[queue];
        let Line { first: mut request, shares, .. } = self.steady.lines[connection];
        if last < request {
            return (0, false);
        }
        let mut full = usize::from(bytes == CLOSED);
        while shares && request != last {
            (request, full) = (self.steady.request(request).next, full + 1);
        }
        (full, bytes != CLOSED)
    }
}
