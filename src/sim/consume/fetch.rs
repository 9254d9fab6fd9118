//! A client's buffer of fetched records, and the order in which it drains.
//!
//! What a client would have fetched is worked out at its next poll, since nothing else looks at
//! the buffer.

use std::collections::VecDeque;
use std::ops::Range;

use super::answer::{chunk, ready_at};
use super::client::Client;
use super::due::Due;
use super::link::{Link, Links};
use super::unbuffered::Unbuffered;
use super::{Cluster, GroupPartition, Rules, Span};
use crate::kafka::sort_as_java_map;
use crate::sim::fast_path::FastPath;
use crate::sim::pace::next_tick;
use crate::sim::store::Cursor;
use crate::units::Nanos;

/// How far a partition's owner has fetched it.
#[derive(Default)]
pub struct FetchState {
    /// The next offset to fetch.
    pub offset: u64,
    /// The next offset that a poll will return.
    pub position: u64,
    /// No fetch finds a record before this time.
    pub(super) readable_from: Nanos,
    /// The lowest is answered first.
    pub(super) turn: u64,
    /// The number of its owner's link to its leader.
    pub(super) link: usize,
    /// Whether its next record is in that link's `awaited`, and its seat there.
    pub(super) is_awaited: bool,
    pub(super) seat: usize,
    pub(super) is_paused: bool,
    pub(super) cursor: Cursor,
}

/// The most that one poll may return.
#[derive(Clone, Copy)]
pub struct PollLimit {
    pub records: u64,
    /// Where polls of one record follow each other at once, this may be what they return together.
    pub in_a_row: u64,
    /// A partition pauses this many offsets past its lowest unfinished one.
    pub window: Option<u64>,
}

impl PollLimit {
    /// The offset at which the partition must pause.
    #[inline(always)]
    pub(super) fn pause_at(self, partition: &GroupPartition) -> u64 {
        self.window.map_or(u64::MAX, |window| partition.commit.done.watermark() + window)
    }
}

#[derive(Default)]
pub struct Fetcher {
    pub partitions: Vec<usize>,
    pub(super) links: Links,
    /// The partitions that have something due with a limited broker.
    pub(super) transfers: Due,
    buffer: VecDeque<Span>,
    /// The buffered chunks of paused partitions.
    parked: Vec<Span>,
    /// The size of `buffer`, which is counted only for a client with a queue.
    queued_records: u64,
    queued_bytes: u64,
    turns: u64,
    answering: Vec<usize>,
    pub(super) polled: Vec<Span>,
    pub(super) unbuffered: Unbuffered,
}

impl Fetcher {
    pub fn add(&mut self, index: usize, broker: usize, partition: &mut GroupPartition) {
        if self.partitions.is_empty() {
            self.links.start_with(broker);
        }
        partition.fetch.link = self.links.to(broker);
        self.partitions.push(index);
        self.move_to_back(partition);
    }

    /// Forgets the records of partitions that this consumer no longer reads.
    pub fn keep_own(&mut self, consumer: u32, rules: &Rules, cluster: &mut Cluster) {
        let own = |partition: usize| cluster.partitions[partition].is_read_by(consumer);
        self.links.iter_mut().for_each(|link| link.awaited.retain(own));
        self.transfers.retain(own);
        self.buffer.retain(|span| own(span.partition));
        self.parked.retain(|span| own(span.partition));
        self.recount(rules, cluster);
    }

    /// Takes note of the records that are appended in the block that begins at `now`.
    pub fn look(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        for partition in self.partitions.iter().map(|&index| &cluster.partitions[index]) {
            cluster.logs[partition.log].warm_up(now);
        }
        for at in 0..self.partitions.len() {
            self.wake_transfer(self.partitions[at], now, cluster);
            self.await_next(self.partitions[at], rules, cluster);
        }
        self.wait_for_bytes(rules, cluster);
    }

    #[inline]
    pub(super) fn wait_for_bytes(&mut self, rules: &Rules, cluster: &mut Cluster) {
        if rules.fetch().waits_for_bytes() {
            self.links.iter_mut().for_each(|link| link.wait_for_bytes(rules, cluster));
        }
    }

    #[inline(always)]
    fn ask(&mut self, link: usize, at: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let link = self.links.get(link);
        link.ask(at, rules);
        link.wait_for_bytes(rules, cluster);
    }

    /// Whether the buffer has records from the broker at the end of this link.
    #[inline(always)]
    fn has_buffered(&self, link: usize, cluster: &Cluster) -> bool {
        self.buffer.iter().any(|span| cluster.partitions[span.partition].fetch.link == link)
    }

    #[inline]
    pub(super) fn await_next(&mut self, index: usize, rules: &Rules, cluster: &mut Cluster) {
        let partition = &mut cluster.partitions[index];
        if !(partition.fetch.is_awaited || partition.fetch.is_paused)
            && let Some(ready) =
                ready_at(partition.fetch.offset, partition, &cluster.logs[partition.log], rules)
        {
            partition.fetch.seat =
                self.links.get(partition.fetch.link).awaited.add(ready, index as u64);
            partition.fetch.is_awaited = true;
        }
    }

    /// A fast path has fetched from the partition.
    pub fn skipped_ahead(&mut self, index: usize, rules: &Rules, cluster: &mut Cluster) {
        if rules.client.queue().is_none() {
            self.move_to_back(&mut cluster.partitions[index]);
        }
        self.await_afresh(index, rules, cluster);
    }

    #[inline(always)]
    pub(super) fn move_to_back(&mut self, partition: &mut GroupPartition) {
        self.turns += 1;
        partition.fetch.turn = self.turns;
    }

    /// This must follow any change to a partition's fetch offset or pause.
    pub fn await_afresh(&mut self, index: usize, rules: &Rules, cluster: &mut Cluster) {
        let fetch = &mut cluster.partitions[index].fetch;
        self.links.get(fetch.link).awaited.remove(fetch.seat, index);
        fetch.is_awaited = false;
        self.await_next(index, rules, cluster);
    }

    /// Whether it has no record in hand.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.buffer.is_empty() && self.parked.is_empty()
    }

    /// The time from which a poll finds records.
    #[inline]
    pub fn ready_at(&self) -> Nanos {
        if self.buffer.is_empty() { self.links.answered_at() } else { 0 }
    }

    #[inline(always)]
    pub fn poll(
        &mut self,
        now: Nanos,
        limit: PollLimit,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> &[Span] {
        self.polled.clear();
        let is_done = match self.buffer.is_empty() {
            true => self.poll_unbuffered(now, limit, rules, cluster),
            false => self.poll_first_chunk(limit, rules, cluster),
        };
        if !is_done {
            self.drain_buffer(now, limit, rules, cluster);
        }
        &self.polled
    }

    /// Java fetches nothing more from its only broker while a poll leaves some of a chunk.
    #[inline(always)]
    fn poll_first_chunk(&mut self, limit: PollLimit, rules: &Rules, cluster: &mut Cluster) -> bool {
        let chunk = &mut self.buffer[0];
        let (partition, end) =
            (&mut cluster.partitions[chunk.partition], chunk.start + limit.records);
        let is_plain = rules.client.queue().is_none()
            && self.links.is_single()
            && (chunk.start + 1..chunk.end).contains(&end)
            && chunk.start == partition.fetch.position
            && end <= limit.pause_at(partition)
            && FastPath::PollFirstChunk.take();
        if is_plain {
            self.polled.push(Span { end, ..*chunk });
            (chunk.start, partition.fetch.position) = (end, end);
        }
        is_plain
    }

    /// Leaves a poll's records in `polled`.
    #[inline(never)]
    fn drain_buffer(&mut self, now: Nanos, limit: PollLimit, rules: &Rules, cluster: &mut Cluster) {
        self.catch_up(now, rules, cluster);
        let mut room = limit.records;
        while let Some(&Span { partition: index, start, end }) =
            self.buffer.front().filter(|_| room > 0)
        {
            let partition = &mut cluster.partitions[index];
            let position = partition.fetch.position;
            if start > position && cluster.logs[partition.log].has_holes_from(position) {
                partition.commit.done.insert_all(position..start);
                partition.fetch.position = start;
            }
            let allowed = limit.pause_at(partition);
            let taken = Span { partition: index, start, end: end.min(start + room).min(allowed) };
            if taken.end <= start {
                self.pause(index, rules, cluster);
            } else {
                partition.fetch.position = taken.end;
                room -= taken.end - start;
                if taken.end == end {
                    self.buffer.pop_front();
                } else {
                    self.buffer[0].start = taken.end;
                }
                if rules.client.queue().is_some() {
                    self.queued_records -= taken.end - start;
                    self.queued_bytes -= bytes_of(taken, cluster);
                }
                self.polled.push(taken);
            }
            let link = cluster.partitions[index].fetch.link;
            if rules.client.queue().is_none() && !self.has_buffered(link, cluster) {
                self.ask(link, now, rules, cluster);
            }
        }
        if self.polled.len() > 1 {
            let hash =
                |span: &Span| cluster.catalog.map_hashes[cluster.partitions[span.partition].log];
            sort_as_java_map(&mut self.polled, hash);
        }
    }

    /// Receives the answers that came by `now`.
    #[inline]
    pub(super) fn catch_up(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        match rules.client {
            // Java asks a broker for nothing while it has records from there.
            Client::Java => {
                while let Some((time, link)) =
                    self.answer_by(now, |link| !self.has_buffered(link, cluster))
                {
                    self.receive(link, time, now, rules, cluster);
                }
            }
            Client::Librdkafka(limit) => {
                while self.queued_records < limit.records && self.queued_bytes < limit.bytes {
                    let Some((time, link)) = self.answer_by(now, |_| true) else { return };
                    self.receive(link, time, now, rules, cluster);
                    self.ask(link, time, rules, cluster);
                }
                for link in self.links.iter_mut().filter(|link| link.asked_at <= now) {
                    link.ask(next_tick(link.asked_at, limit.backoff.max(1), now), rules);
                    link.wait_for_bytes(rules, cluster);
                }
            }
        }
    }

    /// The time and link of the first answer by `now`, among the links that have a fetch out.
    #[inline(always)]
    fn answer_by(&self, now: Nanos, has_asked: impl Fn(usize) -> bool) -> Option<(Nanos, usize)> {
        let answers = self.links.iter().map(Link::answered_at).zip(0..);
        answers.filter(|&(time, link)| time <= now && has_asked(link)).min()
    }

    /// Works out at `now` the answer that came at `time`.
    #[inline]
    fn receive(
        &mut self,
        link: usize,
        time: Nanos,
        now: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) {
        self.answering.clear();
        let awaited = &mut self.links.get(link).awaited;
        while awaited.next_time() <= time {
            self.answering.push(awaited.first());
            awaited.remove_first();
        }
        if self.answering.len() > 1 {
            self.answering
                .sort_unstable_by_key(|&partition| cluster.partitions[partition].fetch.turn);
        }
        let (mut budget, mut served) = (rules.fetch().total_bytes.max(1), 0);
        for at in 0..self.answering.len() {
            let index = self.answering[at];
            cluster.partitions[index].fetch.is_awaited = false;
            if budget > 0 {
                let limit = budget.min(rules.fetch().partition_bytes);
                let (span, bytes) = chunk(index, time - rules.delay, limit, cluster);
                budget = budget.saturating_sub(bytes);
                (cluster.partitions[index].fetch.offset, served) = (span.end, served + 1);
                self.note_fetched(index, &mut cluster.partitions[index], bytes, now);
                self.keep(span, bytes, rules, cluster);
            }
            self.await_next(index, rules, cluster);
        }
        // In Java's fetch session, a partition that returned data goes to the back of the broker's
        // order. librdkafka asks in the order of assignment, and comes round to those left out.
        if rules.client.queue().is_none() || served < self.answering.len() {
            for at in 0..served {
                self.move_to_back(&mut cluster.partitions[self.answering[at]]);
            }
        }
    }

    /// Adds a chunk to the buffer, without the offsets that compaction has removed.
    #[inline]
    fn keep(&mut self, chunk: Span, bytes: u64, rules: &Rules, cluster: &Cluster) {
        let (partition, mut rest) = (chunk.partition, chunk.start..chunk.end);
        let counts = u64::from(rules.client.queue().is_some());
        self.queued_bytes += counts * bytes;
        while !rest.is_empty() {
            let Range { start, end } =
                cluster.logs[cluster.partitions[partition].log].take_stretch(&mut rest);
            self.queued_records += counts * (end - start);
            match self.buffer.back_mut() {
                Some(last) if (last.partition, last.end) == (partition, start) => last.end = end,
                _ => self.buffer.push_back(Span { partition, start, end }),
            }
        }
    }

    fn pause(&mut self, index: usize, rules: &Rules, cluster: &mut Cluster) {
        cluster.partitions[index].fetch.is_paused = true;
        self.parked.extend(self.buffer.iter().filter(|span| span.partition == index));
        self.buffer.retain(|span| span.partition != index);
        self.await_afresh(index, rules, cluster);
        self.wait_for_bytes(rules, cluster);
        self.recount(rules, cluster);
    }

    pub fn resume(&mut self, index: usize, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        (
            cluster.partitions[index].fetch.is_paused,
            cluster.partitions[index].fetch.readable_from,
        ) = (false, now.max(cluster.logs[cluster.partitions[index].log].leaderless_until));
        self.buffer.extend(self.parked.extract_if(.., |span| span.partition == index));
        self.await_next(index, rules, cluster);
        self.wait_for_bytes(rules, cluster);
        self.recount(rules, cluster);
    }

    fn recount(&mut self, rules: &Rules, cluster: &mut Cluster) {
        (self.queued_records, self.queued_bytes) = (0, 0);
        for &span in self.buffer.iter().filter(|_| rules.client.queue().is_some()) {
            self.queued_records += span.end - span.start;
            self.queued_bytes += bytes_of(span, cluster);
        }
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = &Span> {
        self.buffer.iter().chain(&self.parked)
    }
}

pub(super) fn bytes_of(span: Span, cluster: &mut Cluster) -> u64 {
    let partition = &mut cluster.partitions[span.partition];
    cluster.catalog.bytes_in(
        &cluster.logs[partition.log],
        span.start..span.end,
        &mut partition.cursor,
    )
}
