//! The records that a broker has handed to one consumer, which handles them one after another.

use std::collections::VecDeque;

use super::attempt_end::AttemptEnd;
use super::failure::{backoff, fails};
use super::{Cluster, Consumer, RecordId, Rules};
use crate::model::{Delivery, RetryVia};
use crate::sim::chance::Chance;
use crate::sim::handling::{Handling, Outcome};
use crate::sim::store::Entry;
use crate::units::Nanos;

/// A record that a broker has read, and that nobody has acknowledged.
#[derive(Clone, Copy, Default)]
pub struct Delivered {
    pub entry: Entry,
    pub offset: u64,
    /// When it reaches its consumer. Once that is done with it, this is when it was.
    pub arrives: Nanos,
    /// The draw for its first attempt.
    pub draw: f64,
    pub partition: u32,
    /// Its key's hash under Key_Shared.
    pub hash: u16,
    /// Its earlier deliveries, and those of them that count towards the broker's limit.
    pub deliveries: u16,
    pub counted: u16,
    /// Whether the consumer hands it back.
    pub has_failed: bool,
}

#[derive(Default)]
pub struct Inbox {
    /// The first `done` are finished, and the broker has yet to hear of that.
    pub records: VecDeque<Delivered>,
    pub done: usize,
    pub is_running: bool,
    /// The broker has taken the records back, and ignores what the consumer says of them.
    pub is_void: bool,
    /// A listener can stop between any two records, where a poll loop finishes its batch.
    pub is_listener: bool,
    /// When the latest attempt, or the wait for an acknowledgement, is over.
    pub(super) ends: AttemptEnd,
    /// The retries in place of the record in turn.
    pub retries: u32,
    /// What the next attempt pays for its batch.
    overhead: Nanos,
}

impl Delivered {
    /// The same record, as the broker will deliver it next.
    pub fn again(self, counts: bool) -> Self {
        let (deliveries, counted) =
            (self.deliveries.wrapping_add(1), self.counted.saturating_add(counts.into()));
        Self { deliveries, counted, has_failed: false, ..self }
    }

    #[inline(always)]
    pub fn handling(&self, outcome: Outcome, consumer: u32, at: Nanos) -> Handling {
        let partition = self.partition as usize;
        Handling { outcome, ..Handling::new(partition, self.offset, self.entry, consumer, at) }
    }
}

impl Inbox {
    pub fn new(delivery: Delivery) -> Self {
        Self { is_listener: matches!(delivery, Delivery::KeyShared(_)), ..Self::default() }
    }

    /// The number of records that it has yet to finish.
    #[inline(always)]
    pub fn left(&self) -> usize {
        self.records.len() - self.done
    }

    pub fn clear(&mut self) {
        self.records.clear();
        (self.done, self.retries, self.is_void, self.is_running) = (0, 0, false, false);
    }

    /// Whether the consumer could close at `now`.
    #[inline]
    pub(super) fn can_stop(&self, now: Nanos) -> bool {
        self.ends.finish() <= now && (self.is_listener || self.left() == 0)
    }

    /// The records that it will still handle although the broker may be done with them.
    pub(super) fn outliving(&self) -> impl Iterator<Item = &Delivered> {
        let count = if self.is_listener && !self.is_void { 0 } else { self.left() };
        self.records.range(self.done..self.done + count)
    }

    /// Each attempt draws afresh, so that a redelivery does not repeat a stall or a failure.
    #[inline(always)]
    fn chance(&self, record: &Delivered, first: Chance) -> Chance {
        match u64::from(record.deliveries) << 32 | u64::from(self.retries) {
            0 => first,
            attempt => first.numbered(attempt + 8),
        }
    }
}

impl Consumer {
    /// When its attempt ends, or else when it is free for the next thing.
    #[inline(always)]
    pub fn free_at(&self) -> Nanos {
        self.inbox.ends.finish().max(self.clock)
    }

    /// When it can begin the next record of its inbox, which is `Nanos::MAX` if there is none.
    #[inline(always)]
    pub fn begins_at(&self) -> Nanos {
        let next = self.inbox.records.get(self.inbox.done);
        next.map_or(Nanos::MAX, |next| next.arrives.max(self.free_at()))
    }

    /// This must follow every delivery. A poll pays its cost before its first record.
    #[inline(always)]
    pub fn note_delivery(&mut self, now: Nanos, rules: &Rules) {
        let Inbox { records, done, .. } = &self.inbox;
        // It may have worked ahead, and be done with records that are still in hand at `now`.
        while let Some(oldest) = records.len().checked_sub(self.peak_in_flight as usize + 1)
            && (oldest >= *done) | (records[oldest].arrives > now)
        {
            self.peak_in_flight += 1;
        }
        let (count, cost) = (self.inbox.left() as u64, self.handler.batch_time);
        if cost > 0 {
            let polled = count.min(rules.poll_records);
            self.spared_by_full_polls += i128::from(rules.spared_by_full_polls(cost, polled));
            self.inbox.overhead = cost;
        }
    }

    /// Begins an attempt at the next record, and returns when that will end.
    #[inline(always)]
    pub fn begin_attempt(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let inbox = &mut self.inbox;
        let record = &inbox.records[inbox.done];
        let chance = inbox.chance(record, cluster.partitions[record.partition as usize].chance);
        let is_first = record.deliveries == 0 && inbox.retries == 0;
        let draw = if is_first { record.draw } else { rules.spread.draw(chance, record.offset) };
        let stored = || record.entry.record;
        let time = self.handler.time_of(draw, chance, record.offset, cluster.catalog, stored)
            + std::mem::take(&mut inbox.overhead);
        (inbox.ends, inbox.is_running) =
            (cluster.limits.queue_for_downstream(now..now + time, rules), true);
        self.busy += u128::from(inbox.ends.finish() - now);
    }

    /// Ends the attempt that is running, and says whether the consumer is done with its record.
    #[inline(always)]
    pub fn end_attempt(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> bool {
        let inbox = &mut self.inbox;
        let (record, mut outcome) = (&inbox.records[inbox.done], Outcome::Handled);
        let (mut goes_on, id) =
            (true, RecordId { partition: record.partition as usize, offset: record.offset });
        if let Some(failures) = &rules.config.failures {
            let chance = inbox.chance(record, cluster.partitions[id.partition].chance);
            if fails(failures, id, chance, cluster.catalog, || record.entry) {
                let in_place = failures.via == RetryVia::InPlace;
                let attempt = if in_place { inbox.retries } else { record.counted.into() };
                let is_last = failures.retries.is_some_and(|retries| attempt >= retries);
                outcome = if is_last { Outcome::DeadLetter } else { Outcome::Retried };
                goes_on = is_last || !in_place;
                self.clock = now + if goes_on { 0 } else { backoff(failures, attempt) };
                self.pool.back_offs.add(now, self.clock);
            }
        }
        cluster.handlings.push(record.handling(outcome, self.number, now));
        inbox.is_running = false;
        if goes_on {
            let record = &mut inbox.records[inbox.done];
            (record.has_failed, record.arrives) = (outcome == Outcome::Retried, now);
            (inbox.done, inbox.retries) = (inbox.done + 1, 0);
        } else {
            inbox.retries = inbox.retries.saturating_add(1);
        }
        goes_on
    }

    /// Keeps it from its next record while the broker answers.
    #[inline]
    pub fn await_answer(&mut self, now: Nanos, time: Nanos) {
        self.inbox.ends = AttemptEnd::alone(now + time);
        self.busy += u128::from(time);
    }

    /// The process has ended, with whatever it was doing.
    pub fn empty_inbox(&mut self, now: Nanos) {
        self.busy -= u128::from(self.inbox.ends.finish().saturating_sub(now));
        self.inbox = Inbox { is_listener: self.inbox.is_listener, ..Inbox::default() };
    }
}
