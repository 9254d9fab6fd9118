//! A client's buffer of fetched records, and the order in which it drains.
//!
//! Java asks for more only when its buffer runs empty, and gets one chunk of each partition that
//! has data. librdkafka keeps fetching into one queue until that is full. Both are worked out at
//! the next poll, since nothing else looks at the buffer.

use std::collections::VecDeque;

use super::answer::{chunk, ready_at};
use super::awaited::Awaited;
use super::{Lane, Span, World};
use crate::kafka::sort_as_java_map;
use crate::model::{Fetch, Prefetch};
use crate::sim::pace::next_tick;
use crate::sim::store::Entry;
use crate::units::Nanos;

#[derive(Default)]
pub struct Fetcher {
    pub lanes: Vec<usize>,
    awaited: Awaited,
    /// The lanes that have something due with a limited broker.
    pub(super) deliveries: Awaited,
    buffer: VecDeque<Span>,
    /// The buffered chunks of paused lanes.
    parked: Vec<Span>,
    /// Records and bytes in `buffer`, counted only for librdkafka.
    queued: (u64, u64),
    /// When the fetch that is out was sent, or the next one will be.
    pub asked_at: Nanos,
    turns: u64,
    answering: Vec<usize>,
    polled: Vec<Span>,
}

impl Fetcher {
    pub fn add(&mut self, index: usize, lane: &mut Lane) {
        self.lanes.push(index);
        self.move_to_back(lane);
    }

    /// Forgets the records of lanes that this consumer no longer reads.
    pub fn keep_own(&mut self, consumer: u32, config: &Fetch, world: &mut World) {
        let own = |lane: usize| world.lanes[lane].is_read_by(consumer);
        self.awaited.retain(own);
        self.deliveries.retain(own);
        self.buffer.retain(|span| own(span.lane));
        self.parked.retain(|span| own(span.lane));
        self.recount(config, world);
    }

    /// Takes note of the records that the last block appended.
    pub fn look(&mut self, now: Nanos, config: &Fetch, world: &mut World) {
        for lane in self.lanes.iter().map(|&index| &world.lanes[index]) {
            world.logs[lane.partition].warm_up(lane.fetched);
        }
        for at in 0..self.lanes.len() {
            self.wake_delivery(self.lanes[at], now, world);
            self.await_next(self.lanes[at], config, world);
        }
    }

    #[inline]
    pub(super) fn await_next(&mut self, index: usize, config: &Fetch, world: &mut World) {
        let lane = &mut world.lanes[index];
        if !(lane.awaited || lane.paused)
            && let Some(ready) = ready_at(lane.fetched, lane, &world.logs[lane.partition], config)
        {
            self.awaited.add(ready, index);
            lane.awaited = true;
        }
    }

    /// A short cut has fetched from the lane.
    pub fn skipped_ahead(&mut self, index: usize, config: &Fetch, world: &mut World) {
        if config.prefetch.is_none() {
            self.move_to_back(&mut world.lanes[index]);
        }
        self.reconsider(index, config, world);
    }

    fn move_to_back(&mut self, lane: &mut Lane) {
        self.turns += 1;
        lane.turn = self.turns;
    }

    /// To be called when a lane's fetch offset or pause has changed.
    pub fn reconsider(&mut self, index: usize, config: &Fetch, world: &mut World) {
        self.awaited.retain(|lane| lane != index);
        world.lanes[index].awaited = false;
        self.await_next(index, config, world);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.parked.is_empty()
    }

    /// The lane that has records left to fetch, if it is the only one.
    #[inline]
    pub fn only_lane(&self) -> Option<usize> {
        self.awaited.only_lane()
    }

    /// The time from which a poll finds records.
    #[inline]
    pub fn ready_at(&self) -> Nanos {
        if self.buffer.is_empty() { self.answered_at() } else { 0 }
    }

    #[inline]
    fn answered_at(&self) -> Nanos {
        self.next_arrival().max(self.asked_at)
    }

    /// Returns at most `room` records. A lane pauses `window` offsets past its lowest
    /// unfinished one.
    #[inline(always)]
    pub fn poll(
        &mut self,
        now: Nanos,
        (room, window): (u64, Option<u64>),
        config: &Fetch,
        world: &mut World,
    ) -> impl Iterator<Item = Span> + use<'_> {
        let alone =
            if window.is_none() { self.pass_straight_on(now, room, config, world) } else { None };
        self.polled.clear();
        if alone.is_none() {
            self.drain_buffer(now, (room, window), config, world);
        }
        alone.into_iter().chain(self.polled.iter().copied())
    }

    /// The commonest poll needs no buffer: one lane answers, and there is room for all that it has.
    #[inline(always)]
    fn pass_straight_on(
        &mut self,
        now: Nanos,
        room: u64,
        config: &Fetch,
        world: &mut World,
    ) -> Option<Span> {
        let (time, index) = (self.answered_at(), self.awaited.first().1);
        // librdkafka would fetch again as more arrive, so what it has by now must all go.
        let last_fetch = if config.prefetch.is_some() { now } else { time };
        if !self.buffer.is_empty() || time > now || self.awaited.second_time() <= last_fetch {
            return None;
        }
        let limit = config.total_bytes.min(config.partition_bytes);
        let (span, bytes) = chunk(index, time - config.delivery_delay, limit, world);
        let lane = &mut world.lanes[index];
        let next = ready_at(span.end, lane, &world.logs[lane.partition], config);
        let count = span.end - span.start;
        let goes_on = |full: Prefetch| {
            next.is_some_and(|it| it <= now) || count >= full.records || bytes >= full.bytes
        };
        if count > room || config.prefetch.is_some_and(goes_on) {
            return None;
        }
        self.asked_at = if config.prefetch.is_some() { time } else { now };
        self.pass_on(lane, (span.end, next), config);
        self.note_fetched(index, lane, bytes, now);
        Some(span)
    }

    /// When the next record that is yet to be fetched arrives.
    #[inline]
    pub fn next_arrival(&self) -> Nanos {
        self.awaited.first().0
    }

    /// A poll at [`Fetcher::next_arrival`] with nothing in the buffer, unless it would return more
    /// than one record. Returns the lane, the offset and the record.
    #[inline(always)]
    pub fn take_lone_arrival(
        &mut self,
        config: &Fetch,
        world: &mut World,
    ) -> Option<(usize, u64, Entry)> {
        let (time, index) = self.awaited.first();
        let lane = &mut world.lanes[index];
        let (log, offset) = (&world.logs[lane.partition], lane.fetched);
        let next = ready_at(offset + 1, lane, log, config);
        if self.awaited.second_time().min(next.unwrap_or(Nanos::MAX)) <= time {
            return None;
        }
        self.asked_at = time;
        self.pass_on(lane, (offset + 1, next), config);
        Some((index, offset, log.entry(offset, &mut lane.cursor)))
    }

    /// The first lane has been fetched and polled up to `end`, and has more at `next`.
    #[inline(always)]
    fn pass_on(&mut self, lane: &mut Lane, (end, next): (u64, Option<Nanos>), config: &Fetch) {
        (lane.fetched, lane.position, lane.awaited) = (end, end, next.is_some());
        match next {
            Some(next) => self.awaited.put_off_first(next),
            None => self.awaited.remove_first(),
        }
        if config.prefetch.is_none() {
            self.move_to_back(lane);
        }
    }

    /// Leaves a poll's records in `polled`.
    #[inline(never)]
    fn drain_buffer(
        &mut self,
        now: Nanos,
        (mut room, window): (u64, Option<u64>),
        config: &Fetch,
        world: &mut World,
    ) {
        self.catch_up(now, config, world);
        while let Some(&Span { lane: index, start, end }) = self.buffer.front().filter(|_| room > 0)
        {
            let lane = &mut world.lanes[index];
            let allowed = window.map_or(u64::MAX, |window| lane.done.watermark() + window);
            let taken = Span { lane: index, start, end: end.min(start + room).min(allowed) };
            if taken.end <= start {
                self.pause(index, config, world);
            } else {
                lane.position = taken.end;
                room -= taken.end - start;
                if taken.end == end {
                    self.buffer.pop_front();
                } else {
                    self.buffer[0].start = taken.end;
                }
                if config.prefetch.is_some() {
                    self.queued.0 -= taken.end - start;
                    self.queued.1 -= bytes_of(taken, world);
                }
                self.polled.push(taken);
            }
            if self.buffer.is_empty() && config.prefetch.is_none() {
                self.asked_at = now;
            }
        }
        if self.polled.len() > 1 {
            let hash = |span: &Span| world.catalog.map_hashes[world.lanes[span.lane].partition];
            sort_as_java_map(&mut self.polled, hash);
        }
    }

    /// Receives the answers that came by `now`.
    #[inline]
    pub(super) fn catch_up(&mut self, now: Nanos, config: &Fetch, world: &mut World) {
        let Some(limit) = config.prefetch else {
            if self.buffer.is_empty() && self.answered_at() <= now {
                self.receive((self.answered_at(), now), config, world);
            }
            return;
        };
        while self.asked_at <= now {
            if self.queued.0 >= limit.records || self.queued.1 >= limit.bytes {
                self.asked_at = next_tick(self.asked_at, limit.backoff.max(1), now);
            } else if self.answered_at() <= now {
                self.asked_at = self.answered_at();
                self.receive((self.asked_at, now), config, world);
            } else {
                break;
            }
        }
    }

    /// Works out at `now` the answer that came at `time`.
    #[inline]
    fn receive(&mut self, (time, now): (Nanos, Nanos), config: &Fetch, world: &mut World) {
        self.answering.clear();
        while self.awaited.first().0 <= time {
            self.answering.push(self.awaited.first().1);
            self.awaited.remove_first();
        }
        if self.answering.len() > 1 {
            self.answering.sort_unstable_by_key(|&lane| world.lanes[lane].turn);
        }
        let (mut budget, mut served) = (config.total_bytes.max(1), 0);
        for at in 0..self.answering.len() {
            let index = self.answering[at];
            world.lanes[index].awaited = false;
            if budget > 0 {
                let limit = budget.min(config.partition_bytes);
                let (span, bytes) = chunk(index, time - config.delivery_delay, limit, world);
                budget = budget.saturating_sub(bytes);
                (world.lanes[index].fetched, served) = (span.end, served + 1);
                self.note_fetched(index, &mut world.lanes[index], bytes, now);
                if config.prefetch.is_some() {
                    self.queued = (self.queued.0 + span.end - span.start, self.queued.1 + bytes);
                }
                match self.buffer.back_mut() {
                    Some(last) if (last.lane, last.end) == (index, span.start) => {
                        last.end = span.end
                    }
                    _ => self.buffer.push_back(span),
                }
            }
            self.await_next(index, config, world);
        }
        // In Java's fetch session, a partition that returned data goes to the back of the broker's
        // order. librdkafka asks in the order of assignment, and comes round to those left out.
        if config.prefetch.is_none() || served < self.answering.len() {
            for at in 0..served {
                self.move_to_back(&mut world.lanes[self.answering[at]]);
            }
        }
    }

    fn pause(&mut self, index: usize, config: &Fetch, world: &mut World) {
        world.lanes[index].paused = true;
        self.parked.extend(self.buffer.iter().filter(|span| span.lane == index));
        self.buffer.retain(|span| span.lane != index);
        self.reconsider(index, config, world);
        self.recount(config, world);
    }

    pub fn resume(&mut self, index: usize, now: Nanos, config: &Fetch, world: &mut World) {
        (world.lanes[index].paused, world.lanes[index].readable_from) = (false, now);
        self.buffer.extend(self.parked.extract_if(.., |span| span.lane == index));
        self.await_next(index, config, world);
        self.recount(config, world);
    }

    fn recount(&mut self, config: &Fetch, world: &mut World) {
        self.queued = (0, 0);
        for &span in self.buffer.iter().filter(|_| config.prefetch.is_some()) {
            self.queued.0 += span.end - span.start;
            self.queued.1 += bytes_of(span, world);
        }
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = &Span> {
        self.buffer.iter().chain(&self.parked)
    }
}

fn bytes_of(span: Span, world: &mut World) -> u64 {
    let lane = &mut world.lanes[span.lane];
    world.catalog.bytes_in(&world.logs[lane.partition], span.start..span.end, &mut lane.cursor)
}
