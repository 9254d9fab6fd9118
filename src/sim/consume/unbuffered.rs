//! The commonest poll needs no buffer: it finds that empty, and has room for all that has come.

use super::answer::{chunk, ready_at};
use super::fetch::{Fetcher, PollLimit, bytes_of};
use super::{Cluster, Rules, Span};
use crate::kafka::java_map_bucket;
use crate::sim::fast_path::FastPath;
use crate::units::Nanos;

/// These bits can number a poll's partitions.
const BITS: u32 = 18;

/// Buffers that put a poll's partitions in order.
#[derive(Default)]
pub struct Unbuffered {
    /// Each is something to sort by, above a place in `spans`.
    keys: Vec<u64>,
    spans: Vec<Span>,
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
        let answer = self.links.only_answer_by(now).filter(|_| !fetch.waits_for_bytes());
        let Some((time, link)) = answer else { return false };
        // librdkafka would fetch again as more arrive, so what it has by now must all go.
        let (asks_at, last_fetch) = if queue.is_some() { (time, now) } else { (now, time) };
        let (mut records, mut bytes) = (limit.records, fetch.total_bytes);
        if let Some(full) = queue {
            (records, bytes) = (records.min(full.records.saturating_sub(1)), bytes.min(full.bytes));
        }
        let link = self.links.get(link);
        while link.awaited.next_time() <= last_fetch {
            let index = link.awaited.first();
            if link.awaited.next_time() > time || !FastPath::UnbufferedPoll.is_on() {
                return self.take_back(rules, cluster);
            }
            let (span, size) = chunk(index, time - rules.delay, fetch.partition_bytes, cluster);
            let partition = &mut cluster.partitions[index];
            let log = &cluster.logs[partition.log];
            let next = ready_at(span.end, partition, log, rules);
            if span.end - span.start > records
                || size >= bytes
                || next.is_some_and(|next| next <= last_fetch)
                || span.end > limit.pause_at(partition)
                || log.has_holes_from(partition.fetch.position)
            {
                return self.take_back(rules, cluster);
            }
            (records, bytes) = (records - (span.end - span.start), bytes - size);
            self.polled.push(span);
            match next {
                Some(next) => link.awaited.put_off_first(next),
                None => (_, partition.fetch.is_awaited) = (link.awaited.remove_first(), false),
            }
        }
        FastPath::UnbufferedPoll.note_taken();
        link.ask(asks_at, rules);
        match self.polled[..] {
            [span] => self.pass_on(span, now, rules, cluster),
            _ => self.pass_on_in_order(now, rules, cluster),
        }
        true
    }

    #[cold]
    fn take_back(&mut self, rules: &Rules, cluster: &mut Cluster) -> bool {
        self.polled.sort_unstable_by_key(|span| span.partition);
        let is_kept = |index| self.polled.binary_search_by_key(&index, |it| it.partition).is_err();
        if !self.polled.is_empty() {
            self.links.iter_mut().for_each(|link| link.awaited.retain(is_kept));
        }
        while let Some(Span { partition, .. }) = self.polled.pop() {
            cluster.partitions[partition].fetch.is_awaited = false;
            self.await_next(partition, rules, cluster);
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
        let Unbuffered { mut keys, mut spans } = std::mem::take(&mut self.unbuffered);
        let place = |key: u64| key as usize % (1 << BITS);
        keys.clear();
        let turns = self.polled.iter().map(|span| cluster.partitions[span.partition].fetch.turn);
        keys.extend(turns.zip(0..).map(|(turn, place)| turn << BITS | place));
        sort_few(&mut keys);
        for (key, turn) in keys.iter_mut().zip(0..) {
            let span = self.polled[place(*key)];
            self.pass_on(span, now, rules, cluster);
            let hash = cluster.catalog.map_hashes[cluster.partitions[span.partition].log];
            let bucket = java_map_bucket(hash, self.polled.len()) as u64;
            *key = (bucket << BITS | turn) << BITS | place(*key) as u64;
        }
        sort_few(&mut keys);
        spans.clear();
        spans.extend(keys.iter().map(|&key| self.polled[place(key)]));
        self.unbuffered = Unbuffered { keys, spans: std::mem::replace(&mut self.polled, spans) };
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
