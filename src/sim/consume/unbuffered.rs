//! Most polls find the client's buffer empty and have room for every answer, so they bypass it.

use super::answer::{chunk, ready_at};
use super::fetch::{Fetcher, PollLimit, bytes_of};
use super::link::Link;
use super::{Cluster, Rules, Span};
use crate::kafka::java_map_bucket;
use crate::sim::fast_path::FastPath;
use crate::units::Nanos;

/// These bits can number a poll's partitions.
const BITS: u32 = 18;
/// A consumer with more brokers than these bits can number always uses its buffer.
const LINK_BITS: u32 = 4;

/// Buffers that put a poll's partitions in order.
#[derive(Default)]
pub struct Unbuffered {
    /// Each is something to sort by, above a place in `spans`.
    keys: Vec<u64>,
    spans: Vec<Span>,
}

/// What a poll may still take.
struct Room {
    records: u64,
    bytes: u64,
}

impl Fetcher {
    /// Leaves a poll's records in `polled`, or changes nothing and returns false.
    #[inline(always)]
    pub(super) fn poll_unbuffered(
        &mut self,
        now: Nanos,
        limit: PollLimit,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> bool {
        let (fetch, queue) = (rules.fetch(), rules.client.queue());
        if fetch.waits_for_bytes()
            || self.links.count() > 1 << LINK_BITS
            || !FastPath::UnbufferedPoll.is_on()
        {
            return false;
        }
        let mut room = Room { records: limit.in_a_row, bytes: fetch.total_bytes };
        if let Some(full) = queue {
            room.records = room.records.min(full.records.saturating_sub(1));
            room.bytes = room.bytes.min(full.bytes);
        }
        self.unbuffered.keys.clear();
        let ask = |link: &mut Link, time| link.ask(if queue.is_some() { time } else { now }, rules);
        if self.links.is_single() {
            let time = self.links.first.answered_at();
            if time > now || !self.take_answer((time, 0, 0), now, limit, &mut room, rules, cluster)
            {
                return self.take_back(rules, cluster);
            }
            ask(&mut self.links.first, time);
        } else {
            let (mut answers, mut count) = ([0; 1 << LINK_BITS], 0);
            for (time, link) in self.links.iter().map(Link::answered_at).zip(0..) {
                (answers[count], count) =
                    (time << LINK_BITS | link, count + usize::from(time <= now));
            }
            sort_few(&mut answers[..count]);
            let answers = answers[..count]
                .iter()
                .map(|&it| (it >> LINK_BITS, it as usize % (1 << LINK_BITS)));
            for ((time, link), rank) in answers.clone().zip(0..) {
                if !self.take_answer((time, link, rank), now, limit, &mut room, rules, cluster) {
                    return self.take_back(rules, cluster);
                }
            }
            answers.for_each(|(time, link)| ask(self.links.get(link), time));
        }
        FastPath::UnbufferedPoll.note_taken();
        match self.polled[..] {
            [span] => self.pass_on(span, now, rules, cluster),
            _ => self.pass_on_in_order(now, rules, cluster),
        }
        true
    }

    /// Adds to `polled` the answer that came at `time` by `link`, after so many others. Says whether
    /// it reached no limit.
    #[inline(always)]
    fn take_answer(
        &mut self,
        (time, link, rank): (Nanos, usize, u64),
        now: Nanos,
        limit: PollLimit,
        room: &mut Room,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> bool {
        // librdkafka would fetch again as more arrive, so what it has by now must all go.
        let last_fetch = if rules.client.queue().is_some() { now } else { time };
        let awaited = &mut self.links.get(link).awaited;
        while awaited.next_time() <= time {
            let index = awaited.first();
            // A chunk that is cut short leaves a record that is due, and so ends the attempt.
            let most = rules.fetch().partition_bytes.min(room.bytes);
            let (span, bytes) = chunk(index, time - rules.delay, most, cluster);
            let partition = &mut cluster.partitions[index];
            let log = &cluster.logs[partition.log];
            let next = ready_at(span.end, partition, log, rules);
            if span.end - span.start > room.records
                || bytes >= room.bytes
                || next.is_some_and(|next| next <= last_fetch)
                || span.end > limit.pause_at(partition)
                || log.has_holes_from(partition.fetch.position)
            {
                return false;
            }
            (room.records, room.bytes) =
                (room.records - (span.end - span.start), room.bytes - bytes);
            let turn = rank << (u64::BITS - BITS - LINK_BITS) | partition.fetch.turn;
            self.unbuffered.keys.push(turn << BITS | self.polled.len() as u64);
            self.polled.push(span);
            if let Some(next) = next {
                awaited.put_off_first(next);
            } else {
                awaited.remove_first();
                partition.fetch.is_awaited = false;
            }
        }
        awaited.next_time() > last_fetch
    }

    /// Awaits again what the poll has taken, and returns false.
    #[inline(never)]
    fn take_back(&mut self, rules: &Rules, cluster: &mut Cluster) -> bool {
        while let Some(span) = self.polled.pop() {
            self.await_afresh(span.partition, rules, cluster);
        }
        false
    }

    #[inline(always)]
    fn pass_on(&mut self, span: Span, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let partition = &mut cluster.partitions[span.partition];
        (partition.fetch.offset, partition.fetch.position) = (span.end, span.end);
        if rules.client.queue().is_none() {
            self.move_to_back(partition);
        }
        if partition.broker.is_limited() {
            let bytes = bytes_of(span, cluster);
            self.note_fetched(span.partition, &mut cluster.partitions[span.partition], bytes, now);
        }
    }

    /// The partitions are answered by their turns, and handed over as a Java map has them.
    #[inline(never)]
    fn pass_on_in_order(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let (count, place) = (self.polled.len(), |key: u64| key as usize % (1 << BITS));
        sort_few(&mut self.unbuffered.keys);
        for turn in 0..count {
            let own = place(self.unbuffered.keys[turn]);
            let span = self.polled[own];
            let hash = cluster.catalog.map_hashes[cluster.partitions[span.partition].log];
            self.pass_on(span, now, rules, cluster);
            let bucket =
                if rules.poll_records > 1 { java_map_bucket(hash, count) as u64 } else { 0 };
            self.unbuffered.keys[turn] = (bucket << BITS | turn as u64) << BITS | own as u64;
        }
        let Unbuffered { keys, spans } = &mut self.unbuffered;
        sort_few(keys);
        spans.clear();
        spans.extend(keys.iter().map(|&key| self.polled[place(key)]));
        std::mem::swap(spans, &mut self.polled);
    }
}

/// A general sort would mispredict a branch for each of so few.
#[inline(always)]
fn sort_few(keys: &mut [u64]) {
    if keys.len() > 8 {
        return keys.sort_unstable();
    }
    for end in 1..keys.len() {
        let mut highest = keys[end];
        for key in &mut keys[..end] {
            (*key, highest) = (highest.min(*key), highest.max(*key));
        }
        keys[end] = highest;
    }
}
