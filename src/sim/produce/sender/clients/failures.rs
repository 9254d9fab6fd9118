//! What a client does about a batch that failed, a leader that is down and a buffer that is full.

use super::Clients;
use super::batch::{Batch, Failure};
use super::requests::is_unreachable;
use super::timers::Task;
use crate::model::{ProducerClient, Sending};
use crate::sim::brokers::Brokers;
use crate::sim::produce::Output;
use crate::sim::store::Entry;
use crate::units::{MILLISECOND, Nanos};

/// Timeouts that fall closer together than this are dealt with at one time.
const TICK: Nanos = 10 * MILLISECOND;

impl Clients {
    /// Puts a batch that failed back in its queue, unless it has no retry or no time left.
    pub(super) fn retry(&mut self, mut batch: Batch, now: Nanos, out: &mut Output) {
        let index = batch.queue;
        let (instance, log) = (self.queues[index].instance, self.queues[index].log);
        let is_stale = self.broker_of(index) != out.brokers.leader(log, now);
        // A broker that is no longer the leader names the one that is (KIP-951).
        if is_stale {
            self.refresh(instance, now, out.brokers);
        }
        let config = &self.instances[instance].config;
        let went_astray = batch.last_failure == Failure::NotLeader;
        let has_new_leader = went_astray && !out.brokers.is_down(self.broker_of(index), now);
        let goes_at_once = has_new_leader && config.library == ProducerClient::Java;
        let wait = if goes_at_once { 0 } else { self.backoff(config, batch.failures, now) };
        // librdkafka does not count an attempt that went to the wrong broker.
        batch.retries += u64::from(!went_astray || config.library != ProducerClient::Librdkafka);
        (batch.failures, batch.not_before) = (batch.failures + 1, now + wait);

        let (queue, expires) = (&mut self.queues[index], batch.opened + config.delivery_timeout);
        queue.held_by -= u32::from(config.keeps_order());
        if batch.retries > config.retries || expires <= now {
            self.give_up(&batch, now, out);
        } else {
            // Java puts each at the very front, which reverses those that were in flight together.
            let place = match config.library == ProducerClient::Java && !config.keeps_order() {
                true => 0,
                false => queue.closed.partition_point(|other| other.number < batch.number),
            };
            queue.closed.insert(place, batch);
            self.expire_by(instance, expires);
        }
        self.list(index, now);
    }

    pub(super) fn broker_of(&self, queue: usize) -> usize {
        self.connections[self.bundles[self.queues[queue].bundle].connection].broker
    }

    /// Java and librdkafka vary each wait by up to a fifth.
    fn backoff(&self, config: &Sending, earlier: u32, now: Nanos) -> Nanos {
        let wait = config.backoff.saturating_mul(1 << earlier.min(32)).min(config.max_backoff);
        let varies = config.backoff < config.max_backoff;
        let factor = if varies { 0.8 + 0.4 * self.chance.unit(now) } else { 1.0 };
        ((wait as f64 * factor) as Nanos).min(config.max_backoff).max(MILLISECOND)
    }

    // ---- Leaders

    /// Has an instance ask for leaders, at once or after a wait that grows while one stays down.
    pub(super) fn ask_for_refresh(&mut self, instance: usize, now: Nanos) {
        let client = &self.instances[instance];
        if !client.is_refresh_due {
            let earlier = client.refreshes.checked_sub(1);
            let wait = earlier.map_or(0, |it| self.backoff(&client.config, it, now).max(TICK));
            self.timers.set(now + wait + self.network.round_trip, Task::Refresh(instance));
            self.instances[instance].is_refresh_due = true;
        }
    }

    pub(super) fn refresh_after_backoff(&mut self, instance: usize, now: Nanos, out: &mut Output) {
        self.refresh(instance, now, out.brokers);
        let mut stranded = self.instances[instance].queues.clone();
        stranded.retain(|&it| is_unreachable(self.broker_of(it), now, out.brokers));
        let client = &mut self.instances[instance];
        client.is_refresh_due = false;
        client.refreshes = if stranded.is_empty() { 0 } else { client.refreshes + 1 };
        if !stranded.is_empty() {
            let Sending { library, retries, backoff, .. } = client.config;
            // Sarama spends a retry on each attempt to connect, where the others just wait.
            let cutoff = now.checked_sub(retries.saturating_mul(backoff));
            if let Some(cutoff) = cutoff.filter(|_| library == ProducerClient::Sarama) {
                stranded.iter().for_each(|&queue| self.give_up_until(queue, cutoff, now, out));
            }
            self.ask_for_refresh(instance, now);
        }
    }

    /// Every instance learns who leads each partition at `now`.
    pub fn refresh_all(&mut self, now: Nanos, brokers: &Brokers) {
        (0..self.instances.len()).for_each(|instance| self.refresh(instance, now, brokers));
    }

    fn refresh(&mut self, instance: usize, now: Nanos, brokers: &Brokers) {
        let queues = std::mem::take(&mut self.instances[instance].queues);
        for &index in &queues {
            let bundle = &mut self.bundles[self.queues[index].bundle];
            self.connections[bundle.connection].waiting.clear();
            bundle.queues.clear();
            (bundle.due, self.queues[index].is_listed) = (Some(Nanos::MAX), false);
        }
        for &index in &queues {
            self.connect(index, brokers.leader(self.queues[index].log, now));
            self.list(index, now);
        }
        self.instances[instance].queues = queues;
    }

    // ---- The buffer and the timeouts

    /// Has a record wait for room in the buffer, or fails it if the client does not wait.
    #[cold]
    pub(super) fn block(&mut self, instance: usize, entry: Entry, log: usize, out: &mut Output) {
        let (client, now) = (&mut self.instances[instance], entry.record.appended);
        let Sending { max_block, buffer_bytes, .. } = client.config;
        if max_block == 0 || out.catalog.bytes_of(entry.record) > buffer_bytes {
            self.unsent -= 1;
            return out.send_failed(entry, log, now);
        }
        client.blocked.push_back((entry, log));
        if client.blocked.len() == 1 {
            for queue in client.queues.clone() {
                self.list(queue, now);
            }
            self.expire_by(instance, now + max_block);
        }
    }

    #[inline]
    pub(super) fn unblock(&mut self, instance: usize, now: Nanos, out: &Output) {
        while let client = &mut self.instances[instance]
            && let Some(&(entry, log)) = client.blocked.front()
            && client.has_room(1, out.catalog.bytes_of(entry.record))
        {
            client.blocked.pop_front();
            self.buffer(instance, entry, log, now, out);
        }
    }

    #[inline]
    pub(super) fn expire_by(&mut self, instance: usize, at: Nanos) {
        if at < self.instances[instance].expires_at {
            self.instances[instance].expires_at = at;
            self.timers.set(at, Task::Expire(instance));
        }
    }

    pub(super) fn expire(&mut self, instance: usize, now: Nanos, out: &mut Output) {
        let (client, unsent) = (&mut self.instances[instance], self.unsent);
        let Sending { max_block, delivery_timeout, .. } = client.config;
        let (blocked, mut next) = (&mut client.blocked, Nanos::MAX);
        let gives_up_at = |&(entry, _): &(Entry, usize)| entry.record.appended + max_block;
        while let Some((entry, log)) = blocked.pop_front_if(|it| gives_up_at(it) <= now) {
            self.unsent -= 1;
            out.send_failed(entry, log, now);
        }
        client.expires_at = Nanos::MAX;
        for queue in client.queues.clone() {
            if let Some(cutoff) = now.checked_sub(delivery_timeout) {
                self.give_up_until(queue, cutoff, now, out);
            }
            next = self.queues[queue]
                .first_mut()
                .map_or(next, |it| next.min(it.opened + delivery_timeout));
        }
        self.unblock(instance, now, out);
        next =
            self.instances[instance].blocked.front().map_or(next, |it| next.min(gives_up_at(it)));
        let has_given_up = self.unsent < unsent;
        self.expire_by(instance, next.max(now + if has_given_up { TICK } else { 1 }));
    }

    /// Gives up on a queue's records from `cutoff` and before. Java goes by whole batches.
    fn give_up_until(&mut self, index: usize, cutoff: Nanos, now: Nanos, out: &mut Output) {
        let library = self.instances[self.queues[index].instance].config.library;
        while let queue = &mut self.queues[index]
            && let Some(first) = queue.first_mut().filter(|first| first.opened <= cutoff)
        {
            let count = first.records.partition_point(|record| record.appended <= cutoff);
            let expired = match first.records.get(count) {
                Some(kept) if library != ProducerClient::Java => {
                    first.opened = kept.appended;
                    first.split_first(count, |record| out.catalog.bytes_of(record))
                }
                _ => {
                    queue.closed.pop_front().or_else(|| queue.take_open()).expect("it has a first")
                }
            };
            self.give_up(&expired, now, out);
            self.list(index, now);
        }
    }

    fn give_up(&mut self, batch: &Batch, now: Nanos, out: &mut Output) {
        let queue = &self.queues[batch.queue];
        let client = &mut self.instances[queue.instance];
        client.buffered_bytes -= batch.bytes;
        client.buffered_records -= batch.len();
        if !batch.is_written {
            self.unsent -= batch.len();
            batch.entries().for_each(|entry| out.send_failed(entry, queue.log, now));
        }
    }

    pub(super) fn lose(&mut self, batch: &Batch, now: Nanos, out: &mut Output) {
        self.unsent -= batch.len();
        batch
            .entries()
            .for_each(|entry| out.lost_with_leader(entry, self.queues[batch.queue].log, now));
    }
}
