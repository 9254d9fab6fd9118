//! Requests, from the buffer to the log and back.
//!
//! A request reaches its broker after half a round trip. A follower has its batches halfway through
//! the replication, and consumers can fetch them once that is over, whatever `acks` is.

use super::batch::{Batch, Failure};
use super::timers::{Answer, Task};
use super::{Bundle, Clients};
use crate::model::{Acks, Network, Sending};
use crate::sim::brokers::Brokers;
use crate::sim::produce::Output;
use crate::sim::store::Extra;
use crate::units::{MILLISECOND, Nanos};

/// How long the connections of a broker that stops or is killed stay open.
const CLOSING: Nanos = 50 * MILLISECOND;

/// The requests that can wait at a broker. This stands in for the socket's buffers, which are all
/// that holds back a client with no limit of its own.
const QUEUED: u64 = 5;

impl Clients {
    /// Sends requests for as long as the bundle has a batch ready and its connection takes them.
    pub(super) fn send_ready(&mut self, index: usize, now: Nanos, brokers: &Brokers) {
        loop {
            let ready = self.ready_at(&self.bundles[index]);
            let bundle = &mut self.bundles[index];
            let connection = &mut self.connections[bundle.connection];
            let (instance, broker) = (connection.instance, connection.broker);
            let client = &self.instances[instance];
            if ready > now {
                bundle.due = Some(ready);
                if ready < Nanos::MAX {
                    self.timers.set(ready, Task::Send(index));
                }
                return;
            }
            let is_full = connection.in_flight >= client.most_in_flight;
            let is_closed = is_unreachable(broker, now, brokers);
            if is_full || is_closed {
                bundle.due = None;
                connection.waiting.push_back(index);
                if is_closed {
                    self.ask_for_refresh(instance, now);
                }
                return;
            }
            self.send_request(index, now, brokers);
        }
    }

    /// When one of the bundle's batches first calls for a request.
    #[inline(always)]
    pub(super) fn ready_at(&self, bundle: &Bundle) -> Nanos {
        let linger = self.instances[self.connections[bundle.connection].instance].linger();
        bundle
            .queues
            .iter()
            .map(|&it| self.queues[it].ready_at(linger))
            .fold(Nanos::MAX, Nanos::min)
    }

    fn send_request(&mut self, bundle: usize, now: Nanos, brokers: &Brokers) {
        let (bundle, mut batches) =
            (&mut self.bundles[bundle], self.spare_batches.pop().unwrap_or_default());
        let mut answer = Answer { connection: bundle.connection, ..Answer::default() };
        bundle.queues.retain(|&index| {
            let queue = &mut self.queues[index];
            if let Some(batch) = queue.take(now) {
                answer.records += batch.len();
                answer.bytes += batch.bytes;
                batches.push(batch);
            }
            queue.is_listed = !queue.is_empty();
            queue.is_listed
        });
        self.connections[answer.connection].in_flight += 1;
        let taken = self.taken_up_at(answer.connection, now);
        let mut appended = taken + self.network.replication;
        if brokers.ever_restart() && !self.will_succeed(&batches, now, appended, brokers) {
            let answered = self.meet_fate(batches, &mut answer, now, taken, brokers);
            return self.timers.set(answered, Task::Answer(answer));
        }
        if !brokers.keep_leaders {
            let lasts = batches.iter().map(|batch| self.queues[batch.queue].last_append);
            appended = lasts.fold(appended, Nanos::max);
            batches.iter().for_each(|batch| self.queues[batch.queue].last_append = appended);
        }
        let answered = self.answer_time(answer.connection, taken, appended);
        let oldest = batches.iter().map(|batch| batch.number).fold(u64::MAX, u64::min);
        for (at, task) in [(appended, Task::Append(batches)), (answered, Task::Answer(answer))] {
            match brokers.keep_leaders {
                true => self.timers.set_for_request(at, oldest, task),
                false => self.timers.set(at, task),
            }
        }
    }

    /// Whether no restart, past or to come, touches a request that would be `appended` then.
    fn will_succeed(
        &self,
        batches: &[Batch],
        now: Nanos,
        appended: Nanos,
        brokers: &Brokers,
    ) -> bool {
        appended + self.network.round_trip < brokers.calm_until(now)
            && batches.iter().all(|&Batch { queue: index, failures, .. }| {
                let queue = &self.queues[index];
                failures == 0
                    && queue.last_append < appended.max(1)
                    && brokers.leader(queue.log, now) == self.broker_of(index)
            })
    }

    /// When the broker takes up a request that is sent at `now`.
    #[inline]
    pub(super) fn taken_up_at(&self, connection: usize, now: Nanos) -> Nanos {
        let arrives = now + self.network.round_trip / 2;
        if self.has_brokers { arrives.max(self.connections[connection].free_at) } else { arrives }
    }

    /// When the producer hears of a request that succeeds.
    #[inline]
    pub(super) fn answer_time(
        &mut self,
        connection: usize,
        taken: Nanos,
        appended: Nanos,
    ) -> Nanos {
        let connection = &mut self.connections[connection];
        connection.free_at = if connection.waits_for_replicas { appended } else { taken };
        connection.free_at + self.network.round_trip.div_ceil(2)
    }

    /// Settles what becomes of a request's batches if brokers may restart, and returns when the
    /// producer hears. The broker takes the request up at `taken`, if it is there.
    fn meet_fate(
        &mut self,
        mut batches: Vec<Batch>,
        answer: &mut Answer,
        now: Nanos,
        taken: Nanos,
        brokers: &Brokers,
    ) -> Nanos {
        let Network { round_trip, replication } = self.network;
        let connection = &mut self.connections[answer.connection];
        let (broker, instance) = (connection.broker, connection.instance);
        let config = &self.instances[instance].config;
        let outage = brokers.next_outage(broker, now);
        let crashed = outage.filter(|it| it.is_crash).map_or(Nanos::MAX, |it| it.from);
        let is_up = outage.is_none_or(|it| taken < it.from);
        let leads = |log| is_up && brokers.leader(log, taken) == broker;
        let replicated = |log| brokers.replicated_from(log, taken) + replication;
        let awaits_replicas = config.acks == Acks::AllReplicas;
        let accepts = |log| leads(log) && !(awaits_replicas && brokers.lacks_replicas(log, taken));

        let logs = batches.iter().map(|batch| self.queues[batch.queue].log);
        let awaited = logs.filter(|&log| awaits_replicas && accepts(log));
        let deadline = taken + config.request_timeout.max(replication);
        let done = awaited.map(replicated).fold(taken, Nanos::max).min(deadline);
        let (answered, hears) = (done + round_trip.div_ceil(2), config.acks != Acks::Nobody);
        let is_cut_off = hears && crashed <= answered;
        connection.free_at = done.min(crashed);

        // Their order in the request depends on whether timers were in use as they opened.
        batches.sort_unstable_by_key(|batch| batch.queue);
        let mut is_stale = false;
        for batch in batches.drain(..) {
            let queue = &mut self.queues[batch.queue];
            let copied = taken + if brokers.has_followers(queue.log) { replication / 2 } else { 0 };
            // The leader knows an idempotent producer's retry by its sequence number.
            let is_new = !(batch.is_written && config.is_idempotent);
            let (is_led, is_accepted) = (leads(queue.log), accepts(queue.log));
            let is_appended = is_accepted && copied < crashed && is_new;
            is_stale |= !is_led;
            let failure = if is_cut_off {
                Some(Failure::CutOff)
            } else if !is_led {
                hears.then_some(Failure::NotLeader)
            } else {
                let times_out = awaits_replicas && replicated(queue.log) > deadline;
                (!is_accepted || times_out).then_some(Failure::NotReplicated)
            };
            if let Some(last_failure) = failure {
                queue.held_by += u32::from(config.keeps_order());
                answer.records -= batch.len();
                answer.bytes -= batch.bytes;
                let is_written = batch.is_written || is_appended;
                answer.failed.push(Batch { is_written, last_failure, ..batch.clone() });
            }
            if is_appended {
                queue.last_append = queue.last_append.max(replicated(queue.log));
                let mut list = self.spare_batches.pop().unwrap_or_default();
                list.push(batch);
                self.timers.set(queue.last_append, Task::Append(list));
            } else if failure.is_none() && !batch.is_written {
                self.timers.set(taken + replication, Task::Lose(batch.into()));
            }
        }
        self.spare_batches.push(batches);
        if is_stale && !hears && taken < crashed {
            // With no answer to put an error in, a broker that is not the leader hangs up.
            self.ask_for_refresh(instance, now);
        }
        if is_cut_off { (crashed + CLOSING).max(now + round_trip) } else { answered }
    }

    pub(super) fn append(&mut self, mut batches: Vec<Batch>, now: Nanos, out: &mut Output) {
        for batch in &mut batches {
            let marks = Extra::marks(batch.failures > 0, batch.is_written);
            out.logs[self.queues[batch.queue].log].push_batch(batch.slice(), now, marks);
            if !batch.is_written {
                self.unsent -= batch.len();
                self.longest_wait = self.longest_wait.max(now - batch.records[0].appended);
            }
            batch.records.clear();
            self.spare_records.push(std::mem::take(&mut batch.records));
        }
        batches.clear();
        self.spare_batches.push(batches);
    }

    pub(super) fn receive(&mut self, answer: Answer, now: Nanos, out: &mut Output) {
        let Answer { connection: index, bytes, records, failed } = answer;
        let connection = &mut self.connections[index];
        let instance = connection.instance;
        connection.in_flight -= 1;
        let client = &mut self.instances[instance];
        client.buffered_bytes -= bytes;
        client.buffered_records -= records;
        let most = client.most_in_flight;
        for batch in failed {
            self.retry(batch, now, out);
        }
        self.unblock(instance, now, out);
        for _ in 0..self.connections[index].waiting.len() {
            let connection = &mut self.connections[index];
            let has_room = connection.in_flight < most;
            let Some(bundle) = connection.waiting.pop_front_if(|_| has_room) else { break };
            self.send_ready(bundle, now, out.brokers);
        }
    }
}

/// The requests to one broker that may await an answer.
pub fn most_in_flight(config: &Sending, network: Network, brokers: &Brokers) -> u64 {
    match config.acks {
        Acks::Nobody => u64::MAX,
        Acks::AllReplicas if brokers.are_declared && network.replication > 0 => {
            config.max_in_flight.min(QUEUED + network.round_trip / network.replication)
        }
        Acks::AllReplicas | Acks::Leader => config.max_in_flight,
    }
}

/// Whether a producer knows that it cannot reach this broker.
#[inline]
pub fn is_unreachable(broker: usize, now: Nanos, brokers: &Brokers) -> bool {
    brokers.next_outage(broker, now).is_some_and(|outage| outage.from + CLOSING <= now)
}
