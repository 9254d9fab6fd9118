//! A broker that lends records for a limited time to whichever consumer asks next.
//!
//! A share group lends any record within its window of locks. RocketMQ lends nothing more of a FIFO
//! queue while any of its records is out, whatever their keys.

use std::collections::{BTreeMap, VecDeque};
use std::hint::select_unpredictable;

use super::run::{Broker, Work};
use crate::model::{Delivery, Share};
use crate::observed::CauseKind;
use crate::sim::chance::Chance;
use crate::sim::consume::{Delivered, GroupPartition};
use crate::sim::handling::Outcome;
use crate::sim::store::Log;
use crate::sim::turns::Player;
use crate::units::Nanos;

pub struct Leases {
    /// `None` for RocketMQ.
    share: Option<Share>,
    time: Nanos,
    deliveries: u16,
    partitions: Vec<Partition>,
    ready: usize,
    members: Vec<Member>,
    /// RocketMQ's consumers whose receive has found nothing, longest first.
    waiting: VecDeque<u32>,
    /// Records that stay invisible until these times, although no consumer will acknowledge them.
    abandoned: Vec<(Nanos, Delivered)>,
    /// No lease ends before this time.
    next_expiry: Nanos,
    chance: Chance,
    pub expired: u64,
}

#[derive(Default)]
struct Partition {
    /// The first offset that has never been lent.
    next: u64,
    /// The records that have come back, by offset.
    returned: BTreeMap<u64, Delivered>,
    lent: u64,
    /// When the latest acknowledgement reaches RocketMQ's broker.
    opens_at: Nanos,
    /// Whether it has a record to lend. None of its readers is then waiting.
    is_ready: bool,
    is_read: bool,
    /// The members of a share group that have it.
    readers: Vec<u32>,
}

#[derive(Default)]
struct Member {
    state: State,
    /// When it last began to wait.
    waits_since: Nanos,
    is_member: bool,
    /// In a share group.
    partitions: Vec<usize>,
    fetches: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Away,
    /// Its request reaches the broker then.
    Asks {
        at: Nanos,
        acknowledges: bool,
    },
    Waits,
    Holds {
        until: Nanos,
    },
}

impl Leases {
    pub fn new(delivery: Delivery, partitions: usize, chance: Chance) -> Self {
        let (share, time, deliveries) = match delivery {
            Delivery::Share(rules) => (Some(rules), rules.lock_time, rules.deliveries),
            Delivery::MessageGroups(rules) => (None, rules.invisible_time, rules.deliveries),
            Delivery::Partitions | Delivery::KeyShared(_) => unreachable!("they have no leases"),
        };
        Self {
            share,
            time,
            deliveries,
            partitions: (0..partitions).map(|_| Partition::default()).collect(),
            ready: 0,
            members: Vec::new(),
            waiting: VecDeque::new(),
            abandoned: Vec::new(),
            next_expiry: time,
            chance,
            expired: 0,
        }
    }

    /// A member of a share group learns of its partitions.
    pub fn assign(&mut self, consumer: u32, partitions: &[usize], now: Nanos) {
        let member = &mut self.members[consumer as usize];
        for own in std::mem::replace(&mut member.partitions, partitions.to_vec()) {
            self.partitions[own].readers.retain(|&other| other != consumer);
        }
        partitions.iter().for_each(|&own| self.partitions[own].readers.push(consumer));
        if let State::Waits = member.state {
            member.state = State::Asks { at: now, acknowledges: false };
        }
    }

    /// A share partition moves past the records that retention has deleted.
    pub fn follow_retention(&mut self, work: &mut Work) {
        for own in 0..self.partitions.len() {
            let (partition, log) = work.partition(own);
            if partition.first_unfinished() < log.start {
                partition.acknowledge_below(log.start);
                let state = &mut self.partitions[own];
                state.next = state.next.max(log.start);
                state.returned = state.returned.split_off(&log.start);
            }
        }
    }

    // ---- Lending

    #[inline(always)]
    fn is_blocked(&self, own: usize, partition: &GroupPartition) -> bool {
        let state = &self.partitions[own];
        match self.share {
            Some(rules) => {
                state.returned.is_empty()
                    && state.next >= partition.first_unfinished() + rules.max_locks
            }
            None => state.lent > 0,
        }
    }

    /// Notes whether a partition still has something to lend, or when it will.
    #[inline(always)]
    fn review(&mut self, own: usize, work: &mut Work) {
        let is_blocked = self.is_blocked(own, work.partition(own).0);
        let state = &mut self.partitions[own];
        let at = match (is_blocked || !state.is_read, state.returned.is_empty()) {
            (true, _) => Nanos::MAX,
            (false, true) => work.readable_at(own, state.next),
            (false, false) => 0,
        };
        if state.is_ready && at <= work.now {
            return;
        }
        self.ready -= usize::from(std::mem::take(&mut state.is_ready));
        work.wake_partition(own, at.max(state.opens_at));
    }

    /// Adds a partition's records to a consumer's inbox, until that has a poll's worth.
    #[inline(always)]
    fn lend(&mut self, own: usize, consumer: u32, arrives: Nanos, work: &mut Work) {
        let before = work.consumer(consumer).inbox.records.len();
        let mut room = (work.rules().poll_records as usize).saturating_sub(before) as u64;
        if !self.partitions[own].returned.is_empty() {
            room = self.lend_again(own, consumer, room, arrives, work);
        }
        let (state, start) = (&mut self.partitions[own], work.partition(own).0.first_unfinished());
        let window = self.share.map_or(u64::MAX, |rules| start + rules.max_locks);
        let (end, mut last_append) = (window.min(state.next + room), None);
        // On paper no producer makes batches.
        let takes_whole_batches =
            self.share.is_some_and(|it| it.takes_whole_batches) && work.rules().round_trip > 0;
        while let readable = work.readable_at(own, state.next)
            && readable <= work.now
            && (state.next < end || takes_whole_batches && last_append == Some(readable))
        {
            let record = work.read(own, state.next);
            if state.next >= end && work.cluster.catalog.is_starting_backlog(record.entry.record) {
                break;
            }
            (state.next, last_append) = (state.next + 1, Some(readable));
            work.consumer(consumer).inbox.records.push_back(Delivered { arrives, ..record });
        }
        state.lent += (work.consumer(consumer).inbox.records.len() - before) as u64;
        self.review(own, work);
    }

    /// Lends records that have come back, and returns the room that is left for new ones.
    #[cold]
    fn lend_again(
        &mut self,
        own: usize,
        consumer: u32,
        mut room: u64,
        arrives: Nanos,
        work: &mut Work,
    ) -> u64 {
        let (returned, limit) = (&mut self.partitions[own].returned, self.deliveries);
        // Kafka hands suspect records out in ever smaller lots, and in the end alone.
        let suspect_from = self.share.map_or(u16::MAX, |_| limit.div_ceil(2).max(2));
        let (mut is_throttled, mut has_lent) = (false, false);
        while room > 0
            && let Some((_, &record)) = returned.first_key_value()
        {
            if record.counted >= limit {
                // A block has the handlings after its start, so this is a nanosecond late.
                let given_up = record.handling(Outcome::DeadLetter, consumer, work.now + 1);
                work.cluster.handlings.push(given_up);
                work.partition(own).0.acknowledge(record.offset);
                returned.pop_first();
                continue;
            }
            if let Some(excess) = record.counted.checked_sub(suspect_from) {
                let is_last = record.counted + 1 == limit;
                if is_last && has_lent {
                    return 0;
                } else if is_last {
                    room = 1;
                } else if !is_throttled {
                    room = (room.min(returned.len() as u64) >> (excess + 1)).max(1);
                }
                is_throttled = true;
            }
            returned.pop_first();
            work.consumer(consumer).inbox.records.push_back(Delivered { arrives, ..record });
            (room, has_lent) = (room - 1, true);
        }
        if is_throttled { 0 } else { room }
    }

    /// Begins the lease of what a consumer has been lent, and says whether there is any.
    #[inline(always)]
    fn answer(&mut self, consumer: u32, work: &mut Work) -> bool {
        let process = work.consumers.process(consumer);
        let has_records = process.consumer.inbox.left() > 0;
        if has_records {
            process.consumer.note_delivery(work.now, &process.rules);
            self.members[consumer as usize].state = State::Holds { until: work.now + self.time };
            work.wake_worker(consumer);
        }
        has_records
    }

    /// The reader of this partition that has waited longest.
    #[inline(always)]
    fn first_in_line(&self, own: usize) -> Option<u32> {
        let place = |&consumer: &u32| {
            let Member { state, waits_since, .. } = self.members[consumer as usize];
            let since =
                select_unpredictable(matches!(state, State::Waits), waits_since, Nanos::MAX);
            (since, u64::from(consumer))
        };
        match self.share {
            Some(_) => {
                let places = self.partitions[own].readers.iter().map(place);
                let (since, first) = places.fold((Nanos::MAX, 0), Player::lower);
                (since != Nanos::MAX).then_some(first as u32)
            }
            None => self.waiting.front().copied(),
        }
    }

    // ---- Taking back

    /// Ends the lease of one record, which is acknowledged unless it `comes_back`.
    #[inline(always)]
    fn end_lease(&mut self, record: &Delivered, comes_back: bool, work: &mut Work) -> usize {
        let own = work.own(record);
        let (state, (partition, log)) = (&mut self.partitions[own], work.partition(own));
        state.lent -= 1;
        if !comes_back {
            partition.acknowledge(record.offset);
        } else if record.offset >= log.start {
            state.returned.insert(record.offset, record.again(true));
        }
        own
    }

    /// Takes back all that a consumer has not acknowledged. RocketMQ waits out the invisible time.
    fn take_back(&mut self, consumer: u32, why: CauseKind, until: Nanos, work: &mut Work) {
        let inbox = &mut work.consumer(consumer).inbox;
        if std::mem::replace(&mut inbox.is_void, true) {
            return;
        }
        let handled = if why == CauseKind::LockExpired { usize::MAX } else { inbox.done };
        for (index, record) in inbox.records.clone().into_iter().enumerate() {
            if index < handled && !record.has_failed {
                work.note_cause(why, consumer, &record);
            }
            self.expired += u64::from(why == CauseKind::LockExpired);
            if self.share.is_none() && until > work.now {
                self.abandoned.push((until, record));
            } else {
                let own = self.end_lease(&record, true, work);
                self.review(own, work);
            }
        }
    }

    /// A share group's member acknowledges a whole poll with its next fetch.
    #[inline(always)]
    fn acknowledge_poll(&mut self, consumer: u32, work: &mut Work) {
        while let Some(record) = work.consumer(consumer).inbox.records.pop_front() {
            let own = self.end_lease(&record, record.has_failed, work);
            let next = work.consumer(consumer).inbox.records.front();
            if next.is_none_or(|next| next.partition != record.partition) {
                self.review(own, work);
            }
        }
    }

    /// A RocketMQ consumer awaits each acknowledgement. After a failure it leaves the rest of that
    /// queue alone, since handling it would break the order.
    #[inline(always)]
    fn acknowledge_one(&mut self, consumer: u32, until: Nanos, work: &mut Work) {
        let (now, round_trip) = (work.now, work.rules().round_trip);
        let holder = work.consumer(consumer);
        let (record, is_void) = (holder.inbox.records[0], holder.inbox.is_void);
        holder.inbox.done = 0;
        if record.has_failed {
            let records = &mut holder.inbox.records;
            let count = records.iter().take_while(|it| it.partition == record.partition).count();
            return self
                .abandoned
                .extend(records.drain(..count).filter(|_| !is_void).map(|it| (until, it)));
        }
        holder.inbox.records.pop_front();
        holder.await_answer(now, round_trip);
        if !is_void {
            let own = self.end_lease(&record, false, work);
            if self.partitions[own].lent == 0 {
                self.partitions[own].opens_at = now + round_trip / 2;
                self.review(own, work);
            }
        }
    }
}

impl Broker for Leases {
    fn join(&mut self, consumer: u32, _: Nanos, now: Nanos) {
        self.members.resize_with(self.members.len().max(consumer as usize + 1), Member::default);
        let member = &mut self.members[consumer as usize];
        (member.state, member.is_member) = (State::Asks { at: now, acknowledges: false }, true);
    }

    fn leave(&mut self, consumer: u32, why: CauseKind, work: &mut Work) {
        self.assign(consumer, &[], work.now);
        self.waiting.retain(|&other| other != consumer);
        let member = &mut self.members[consumer as usize];
        member.is_member = false;
        match member.state {
            // A silent member's connection is open, so its locks last.
            State::Holds { .. } if why == CauseKind::Eviction => return,
            State::Holds { until } => self.take_back(consumer, why, until, work),
            State::Away | State::Asks { .. } | State::Waits => {}
        }
        self.members[consumer as usize].state = State::Away;
    }

    fn rearrange(&mut self, known: &[usize], _: &mut Work) {
        known.iter().for_each(|&own| self.partitions[own].is_read = true);
    }

    fn set_timers(&mut self, work: &mut Work) {
        (0..self.partitions.len()).for_each(|own| self.review(own, work));
        for (consumer, member) in (0..).zip(&self.members) {
            if let State::Asks { at, .. } = member.state {
                work.wake_member(consumer, at);
            }
        }
        work.wake_for_expiry(self.next_expiry);
    }

    #[inline(always)]
    fn on_partition(&mut self, own: usize, work: &mut Work) {
        (self.partitions[own].is_ready, self.ready) = (true, self.ready + 1);
        while self.partitions[own].is_ready {
            let Some(consumer) = self.first_in_line(own) else {
                return work.wake_partition(own, Nanos::MAX);
            };
            self.lend(own, consumer, work.now + work.rules().round_trip / 2, work);
            if self.answer(consumer, work) {
                self.waiting.pop_front();
            }
        }
    }

    #[inline(always)]
    fn on_member(&mut self, consumer: u32, work: &mut Work) {
        let member = &mut self.members[consumer as usize];
        let thaws = work.consumer(consumer).free_at();
        if let State::Asks { at, .. } = &mut member.state
            && thaws > work.now
        {
            *at = thaws;
            return work.wake_member(consumer, thaws);
        }
        work.wake_member(consumer, Nanos::MAX);
        // The broker answers once it has stored the acknowledgements that came with the fetch.
        let (rules, stores) =
            (work.rules(), matches!(member.state, State::Asks { acknowledges: true, .. }));
        let stored_after = if stores { rules.config.commit_time() - rules.round_trip } else { 0 };
        let (arrives, most) = (work.now + stored_after + rules.round_trip / 2, rules.poll_records);
        member.fetches += 1;
        let (count, first) = match self.share {
            Some(_) => (member.partitions.len(), member.fetches),
            None => (
                self.partitions.len(),
                self.chance.numbered(consumer.into()).below(member.fetches, 100),
            ),
        };
        let first = if self.ready == 0 { 0 } else { first as usize % count.max(1) };
        for place in (first..count).chain(0..first) {
            if self.ready == 0 {
                break;
            }
            let own =
                self.share.map_or(place, |_| self.members[consumer as usize].partitions[place]);
            if !self.partitions[own].is_ready {
                continue;
            }
            if work.inbox(consumer).records.len() as u64 >= most {
                break;
            }
            self.lend(own, consumer, arrives, work);
        }
        if !self.answer(consumer, work) {
            let member = &mut self.members[consumer as usize];
            (member.state, member.waits_since) = (State::Waits, work.now);
            self.waiting.extend(self.share.is_none().then_some(consumer));
        }
    }

    /// Looks at every lease, which is rare unless they do expire.
    fn on_expiry(&mut self, work: &mut Work) {
        let now = work.now;
        self.next_expiry = now + self.time;
        for consumer in 0..self.members.len() as u32 {
            match self.members[consumer as usize].state {
                State::Holds { until } if until <= now => {
                    self.take_back(consumer, CauseKind::LockExpired, until, work)
                }
                State::Holds { until } => self.next_expiry = self.next_expiry.min(until),
                State::Away | State::Asks { .. } | State::Waits => {}
            }
        }
        for (_, record) in self.abandoned.extract_if(.., |it| it.0 <= now).collect::<Vec<_>>() {
            let own = self.end_lease(&record, true, work);
            self.review(own, work);
        }
        self.next_expiry = self.abandoned.iter().map(|it| it.0).fold(self.next_expiry, Nanos::min);
        work.wake_for_expiry(self.next_expiry);
    }

    #[inline(always)]
    fn finished(&mut self, consumer: u32, work: &mut Work) {
        if let (None, State::Holds { until }) = (self.share, self.members[consumer as usize].state)
        {
            self.acknowledge_one(consumer, until, work);
        }
        let inbox = &work.consumer(consumer).inbox;
        if inbox.left() > 0 {
            return;
        }
        if !inbox.is_void {
            self.acknowledge_poll(consumer, work);
        }
        let (now, one_way) = (work.now, work.rules().round_trip / 2);
        let process = work.consumers.process(consumer);
        process.consumer.inbox.clear();
        let (at, acknowledges) =
            (process.consumer.free_at().max(now) + one_way, self.share.is_some());
        let goes_on = process.intent.is_none();
        self.members[consumer as usize].state =
            if goes_on { State::Asks { at, acknowledges } } else { State::Away };
        work.wake_member(consumer, if goes_on { at } else { Nanos::MAX });
    }

    /// Nobody else can use the rest of a poll, or a RocketMQ queue, while the lease lasts.
    #[inline(always)]
    fn can_end_early(&self, consumer: u32, ends: Nanos, work: &Work) -> bool {
        let inbox = work.inbox(consumer);
        matches!(self.members[consumer as usize].state, State::Holds { until } if ends <= until)
            && !inbox.is_void
            && (self.share.is_none() || inbox.left() > 1)
    }

    fn has_reader(&self, own: usize) -> bool {
        match self.share {
            Some(_) => !self.partitions[own].readers.is_empty(),
            None => self.partitions[own].is_read && self.members.iter().any(|it| it.is_member),
        }
    }

    fn holds_back(&self, own: usize, partition: &GroupPartition, log: &Log) -> bool {
        self.is_blocked(own, partition) && self.partitions[own].next < log.end()
    }

    fn bytes(&self) -> usize {
        let returned: usize = self.partitions.iter().map(|it| it.returned.len()).sum();
        (2 * returned + self.abandoned.len()) * size_of::<(Nanos, Delivered)>()
    }
}
