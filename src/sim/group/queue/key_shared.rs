//! Pulsar's Key_Shared: each partition sends a record to the consumer that its key's hash falls to.
//!
//! A record whose consumer has no room is set aside, and the partition reads on for the others. Once
//! too many are set aside it stops, which is how one hot key or slow consumer holds up the rest.

use std::collections::VecDeque;
use std::hint::black_box;

use rustc_hash::FxHashMap;

use super::run::{Broker, Work};
use crate::kafka::HashRing;
use crate::model;
use crate::observed::CauseKind;
use crate::sim::consume::{Delivered, GroupPartition};
use crate::sim::pace::next_tick;
use crate::sim::store::Log;
use crate::units::Nanos;

/// The default of `maxAcknowledgmentGroupSize`, for each partition.
const MOST_ACKNOWLEDGEMENTS: usize = 1000;

/// The consumers of so many records are looked up at a time.
const AHEAD: u64 = 32;

pub struct KeyShared {
    rules: model::KeyShared,
    permits: u32,
    look_ahead: u64,
    ring: HashRing,
    /// The consumer of each hash.
    owners: Vec<u16>,
    partitions: Vec<Partition>,
    members: Vec<Member>,
    /// The hashes, with their partitions, that wait for their last consumer to finish with them.
    draining: FxHashMap<(u32, u16), Draining>,
    /// Records that are set aside, and wait for the next arrangement to give them a consumer.
    homeless: Vec<Delivered>,
}

#[derive(Clone, Default)]
struct Partition {
    next: u64,
    set_aside: u64,
    is_read: bool,
}

#[derive(Default)]
struct Member {
    /// There is one for each partition while it is a member.
    feeds: Vec<Feed>,
    phase: Nanos,
    /// When it sends the acknowledgements that it has gathered.
    flushes_at: Option<Nanos>,
    /// Records that have failed, each with the time at which it asks for them again.
    failed: VecDeque<(Nanos, Delivered)>,
}

/// What one partition sends to one consumer.
#[derive(Clone, Default)]
struct Feed {
    permits: u32,
    /// The room that the consumer has made, and has yet to tell of.
    earned: u32,
    /// In the order of their offsets.
    waiting: VecDeque<Delivered>,
}

#[derive(Default)]
struct Draining {
    unacknowledged: u32,
    waiting: Vec<Delivered>,
}

impl KeyShared {
    pub fn new(rules: model::KeyShared, partitions: usize, at_first: u32) -> Self {
        Self {
            rules,
            permits: rules.permits(at_first),
            look_ahead: 0,
            ring: HashRing::default(),
            owners: Vec::new(),
            partitions: vec![Partition::default(); partitions],
            members: Vec::new(),
            draining: FxHashMap::default(),
            homeless: Vec::new(),
        }
    }

    /// Sends a record to its consumer, or sets it aside.
    #[inline(always)]
    fn route(&mut self, record: Delivered, work: &mut Work) {
        let (own, consumer): (_, u32) =
            (work.own(&record), self.owners[usize::from(record.hash)].into());
        let feed = &mut self.members[consumer as usize].feeds[own];
        let key = (record.partition, record.hash);
        let draining = if self.draining.is_empty() { None } else { self.draining.get_mut(&key) };
        match draining {
            Some(hash) => hash.waiting.push(record),
            None if feed.permits > 0 => {
                feed.permits -= 1;
                return send(record, consumer, work.now + work.rules().round_trip / 2, work);
            }
            None if feed.waiting.back().is_none_or(|last| last.offset < record.offset) => {
                feed.waiting.push_back(record)
            }
            None => {
                let place = feed.waiting.partition_point(|it| it.offset < record.offset);
                feed.waiting.insert(place, record);
            }
        }
        self.partitions[own].set_aside += 1;
    }

    /// The broker no longer waits for a consumer to finish with this record.
    #[inline(always)]
    fn release(&mut self, record: &Delivered, work: &mut Work) {
        let key = (record.partition, record.hash);
        let Some(hash) = self.draining.get_mut(&key) else { return };
        hash.unacknowledged -= 1;
        if hash.unacknowledged == 0 {
            let (own, mut waiting) = (work.own(record), std::mem::take(&mut hash.waiting));
            self.draining.remove(&key);
            self.partitions[own].set_aside -= waiting.len() as u64;
            waiting.sort_unstable_by_key(|it| it.offset);
            waiting.into_iter().for_each(|record| self.route(record, work));
            work.wake_partition(own, 0);
        }
    }

    /// The consumer sends the acknowledgements that it has gathered.
    #[inline(always)]
    fn flush(&mut self, consumer: u32, work: &mut Work) {
        self.members[consumer as usize].flushes_at = None;
        while work.consumer(consumer).inbox.done > 0 {
            let inbox = &mut work.consumer(consumer).inbox;
            let record = inbox.records.pop_front().expect("it is done");
            inbox.done -= 1;
            if record.has_failed {
                let due = work.now + self.rules.redelivery_delay;
                self.members[consumer as usize].failed.push_back((due, record));
                continue;
            }
            work.cluster.partitions[record.partition as usize].acknowledge(record.offset);
            if !self.draining.is_empty() {
                self.release(&record, work);
            }
        }
    }

    /// Whether a consumer that has gathered so many acknowledgements sends them at once.
    #[inline(always)]
    fn flushes_after(&self, done: usize) -> bool {
        self.rules.acknowledgement_interval == 0
            || done >= MOST_ACKNOWLEDGEMENTS * self.partitions.len()
    }

    #[inline(always)]
    fn set_timer(&self, consumer: u32, work: &mut Work) {
        let thaws = work.consumers.process(consumer).frozen.end;
        work.wake_member(consumer, self.members[consumer as usize].next_timer().max(thaws));
    }
}

impl Member {
    #[inline(always)]
    fn next_timer(&self) -> Nanos {
        self.flushes_at.unwrap_or(Nanos::MAX).min(self.failed.front().map_or(Nanos::MAX, |it| it.0))
    }
}

#[inline(always)]
fn send(record: Delivered, consumer: u32, arrives: Nanos, work: &mut Work) {
    let process = work.consumers.process(consumer);
    process.consumer.inbox.records.push_back(Delivered { arrives, ..record });
    process.consumer.note_delivery(work.now, &process.rules);
    if process.consumer.inbox.left() == 1 {
        work.wake_worker(consumer);
    }
}

impl Broker for KeyShared {
    fn join(&mut self, consumer: u32, phase: Nanos, _: Nanos) {
        self.members.resize_with(self.members.len().max(consumer as usize + 1), Member::default);
        let feeds = vec![Feed { permits: self.permits, ..Feed::default() }; self.partitions.len()];
        let phase = phase % self.rules.acknowledgement_interval.max(1);
        self.members[consumer as usize] = Member { feeds, phase, ..Member::default() };
        self.ring.add(consumer);
    }

    fn leave(&mut self, consumer: u32, why: CauseKind, work: &mut Work) {
        if self.members[consumer as usize].feeds.is_empty() {
            return;
        }
        // The next arrangement works out afresh which hashes drain.
        self.homeless.extend(self.draining.drain().flat_map(|(_, hash)| hash.waiting));
        if why == CauseKind::Revocation {
            self.flush(consumer, work);
        }
        let Member { feeds, failed, .. } = std::mem::take(&mut self.members[consumer as usize]);
        self.homeless.extend(feeds.into_iter().flat_map(|feed| feed.waiting));
        self.homeless.extend(failed.into_iter().map(|(_, record)| record.again(false)));
        let inbox = &mut work.consumer(consumer).inbox;
        let (records, done) = (std::mem::take(&mut inbox.records), std::mem::take(&mut inbox.done));
        // One that has fallen silent still finishes the record in hand.
        let goes_on = inbox.is_running && why == CauseKind::Eviction;
        inbox.records.extend(records.get(done).filter(|_| goes_on));
        inbox.is_void = true;
        for (index, record) in records.into_iter().enumerate() {
            if index < done + usize::from(goes_on) && !record.has_failed {
                work.note_cause(why, consumer, &record);
            }
            self.homeless.push(if index <= done { record.again(false) } else { record });
        }
        self.ring.remove(consumer);
    }

    fn rearrange(&mut self, known: &[usize], work: &mut Work) {
        known.iter().for_each(|&own| self.partitions[own].is_read = true);
        self.owners = self.ring.owners().into_iter().map(|it| it as u16).collect();
        self.homeless.extend(self.draining.drain().flat_map(|(_, hash)| hash.waiting));
        let crowded = (0..self.partitions.len()).filter(|&own| self.partitions[own].set_aside > 0);
        let (crowded, mut members) = (Vec::from_iter(crowded), 0);
        for (consumer, member) in (0..).zip(&mut self.members).filter(|it| !it.1.feeds.is_empty()) {
            members += 1;
            crowded
                .iter()
                .for_each(|&own| self.homeless.extend(member.feeds[own].waiting.drain(..)));
            let failed = member.failed.iter().map(|(_, record)| record);
            for record in work.consumer(consumer).inbox.records.iter().chain(failed) {
                if u32::from(self.owners[usize::from(record.hash)]) != consumer {
                    self.draining
                        .entry((record.partition, record.hash))
                        .or_default()
                        .unacknowledged += 1;
                }
            }
        }
        self.look_ahead = if members == 0 { 0 } else { self.rules.look_ahead(members) };
        self.partitions.iter_mut().for_each(|partition| partition.set_aside = 0);
        if members > 0 {
            self.homeless
                .sort_unstable_by_key(|it| (it.entry.record.appended, it.partition, it.offset));
            std::mem::take(&mut self.homeless).into_iter().for_each(|it| self.route(it, work));
        }
    }

    fn set_timers(&mut self, work: &mut Work) {
        (0..self.partitions.len()).for_each(|own| work.wake_partition(own, 0));
        (0..self.members.len() as u32).for_each(|consumer| self.set_timer(consumer, work));
    }

    #[inline(always)]
    fn on_partition(&mut self, own: usize, work: &mut Work) {
        let mut wakes_at = Nanos::MAX;
        while let Partition { next, set_aside, is_read: true } = self.partitions[own]
            && set_aside < self.look_ahead
        {
            let readable = work.readable_at(own, next);
            if readable > work.now {
                wakes_at = readable;
                break;
            }
            self.partitions[own].next += 1;
            let log = work.partition(own).1;
            if next.is_multiple_of(AHEAD) {
                // A loop this short has many cache misses on their way at once.
                let hashes = (next..log.end().min(next + AHEAD)).map(|it| log.sticky_hash(it));
                black_box(hashes.fold(0, |all, it| all ^ self.owners[usize::from(it)]));
            }
            let hash = log.sticky_hash(next);
            self.route(Delivered { hash, ..work.read(own, next) }, work);
        }
        work.wake_partition(own, wakes_at);
    }

    #[inline(always)]
    fn on_member(&mut self, consumer: u32, work: &mut Work) {
        let now = work.now;
        if self.members[consumer as usize].flushes_at.is_some_and(|at| at <= now) {
            self.flush(consumer, work);
        }
        while let Some((_, record)) =
            self.members[consumer as usize].failed.pop_front_if(|it| it.0 <= now)
        {
            self.route(record.again(true), work);
            self.release(&record, work);
        }
        self.set_timer(consumer, work);
    }

    /// A consumer asks for more once half of its queue for a partition is free.
    #[inline(always)]
    fn begun(&mut self, consumer: u32, work: &mut Work) {
        let inbox = work.inbox(consumer);
        let own = work.own(&inbox.records[inbox.done]);
        let (feed, partition) =
            (&mut self.members[consumer as usize].feeds[own], &mut self.partitions[own]);
        feed.earned += 1;
        if feed.earned < self.permits / 2 {
            return;
        }
        feed.permits += std::mem::take(&mut feed.earned);
        let count = feed.waiting.len().min(feed.permits as usize);
        if count > 0 {
            let arrives = work.now + work.rules().round_trip;
            feed.waiting.drain(..count).for_each(|record| send(record, consumer, arrives, work));
            feed.permits -= count as u32;
            partition.set_aside -= count as u64;
            work.wake_partition(own, 0);
        }
    }

    #[inline(always)]
    fn finished(&mut self, consumer: u32, work: &mut Work) {
        let (now, inbox) = (work.now, &mut work.consumer(consumer).inbox);
        if inbox.is_void {
            return inbox.clear();
        }
        let flushes = self.flushes_after(inbox.done);
        let (member, every) =
            (&mut self.members[consumer as usize], self.rules.acknowledgement_interval);
        if flushes {
            self.flush(consumer, work);
            self.set_timer(consumer, work);
        } else if member.flushes_at.is_none() {
            member.flushes_at = Some(next_tick(member.phase, every, now));
            self.set_timer(consumer, work);
        }
    }

    /// The broker hears of a beginning only when the consumer asks for more.
    #[inline(always)]
    fn can_begin_early(&self, consumer: u32, work: &Work) -> bool {
        let inbox = work.inbox(consumer);
        let feed = self.members[consumer as usize].feeds.get(work.own(&inbox.records[inbox.done]));
        feed.is_some_and(|feed| feed.earned + 1 < self.permits / 2)
    }

    /// It hears of an end only with the next acknowledgements.
    #[inline(always)]
    fn can_end_early(&self, consumer: u32, ends: Nanos, work: &Work) -> bool {
        let inbox = work.inbox(consumer);
        ends <= self.members[consumer as usize].next_timer()
            && !(inbox.is_void || self.flushes_after(inbox.done + 1))
            && self.draining.is_empty()
    }

    fn has_reader(&self, own: usize) -> bool {
        self.partitions[own].is_read && !self.owners.is_empty()
    }

    fn holds_back(&self, own: usize, _: &GroupPartition, log: &Log) -> bool {
        let Partition { next, set_aside, .. } = self.partitions[own];
        self.has_reader(own) && set_aside >= self.look_ahead && next < log.end()
    }

    fn bytes(&self) -> usize {
        let set_aside: u64 = self.partitions.iter().map(|it| it.set_aside).sum();
        let failed: usize = self.members.iter().map(|it| it.failed.capacity()).sum();
        (2 * set_aside as usize + failed + self.homeless.len()) * size_of::<(Nanos, Delivered)>()
            + self.members.len() * self.partitions.len() * size_of::<Feed>()
    }
}
