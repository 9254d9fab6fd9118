//! How a producer lays its timers down again, once its trouble is over.

use std::collections::BTreeMap;

use super::limits::longest_turn;
use super::{Held, Request};
use crate::sim::fast_path::FastPath;
use crate::sim::produce::Output;
use crate::sim::produce::sender::clients::Clients;
use crate::sim::produce::sender::clients::batch::{Batch, Queue};
use crate::sim::produce::sender::clients::timers::{Answer, Task};
use crate::units::Nanos;

impl Clients {
    /// Lays its timers down between two blocks, if all that it holds is on its way as usual.
    pub fn drop_timers(&mut self, now: Nanos, out: &Output) {
        // Looking takes a step for each queue, so as many batches must have come since the last time.
        if self.batches_opened < self.tries_steady_at {
            return;
        }
        self.tries_steady_at = self.batches_opened + self.queues.len() as u64;
        self.begin_steadily(now, out.brokers);
        self.steady.is_on =
            self.steady.is_on && self.is_untroubled(now, out) && FastPath::SteadyAgain.take();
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
        // At worst the requests of the open batches go one after another.
        let longest_wait = (self.timers.len() as u64 + 1) * longest_turn(self.network);
        let lingers = |(index, queue): (usize, &Queue)| {
            let (bundle, open) = (&self.bundles[queue.bundle], &queue.open);
            let linger = self.instances[queue.instance].config.linger;
            let broker_free_at = self.connections[bundle.connection].free_at;
            self.broker_of(index) == out.brokers.leader(queue.log, now)
                && queue.closed.is_empty()
                && open.records.first().is_none_or(|first| first.appended == open.opened)
                && broker_free_at.max(now + linger) + longest_wait < self.steady.safe_until
        };
        // A batch that has given up on its first records counts as opened with the next.
        let open = self.queues.iter().map(|it| &it.open).filter(|it| !it.records.is_empty());
        let opened: BTreeMap<_, _> = open.map(|batch| (batch.number, batch.opened)).collect();
        self.instances.iter().all(|it| it.blocked.is_empty())
            && opened.values().is_sorted()
            && 2 * (buffered + self.unsent) < most_records
            && 2 * (self.timers.len() as u64) < most_requests
            && self.timers.are_all_safe()
            && self.bundles.iter().all(|bundle| bundle.due == Some(self.ready_at(bundle)))
            && self.queues.iter().enumerate().all(lingers)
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
