//! Removes the records of a compacted topic that a later record of the same key has superseded.
//!
//! Kafka reads the segments again to find them. Here each is noted as its successor is appended, so
//! that a log need not keep what every group has passed.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::retention::Segment;
use super::{LiveOrders, Log, Record, table_bytes};
use crate::model::{Compaction, Key, KeyPart, Scenario, TopicId};
use crate::sim::catalog::Catalog;
use crate::units::Nanos;

const STREAMS: u64 = Record::MAX_STREAMS as u64;

/// What tells the keys of a stream's records apart. Equal templates have the same number.
#[derive(Clone, Copy)]
enum Keys {
    Unique,
    ByOrder,
    ByTenant { template: u64 },
    Constant { template: u64 },
}

pub struct Cleaner {
    rules: Compaction,
    pub next_look: Nanos,
    by_stream: Vec<Keys>,
    partitions: Vec<Partition>,
    /// The offset and size of the record that each new one supersedes.
    earlier: Vec<Option<(u64, u64)>>,
}

#[derive(Default)]
struct Partition {
    /// The offset of each key's latest record, above its stream. A key below `MAX_ORDERS` is an order.
    latest: FxHashMap<u64, u64>,
    /// The offsets of a record and of the one that it supersedes, by the first.
    successions: VecDeque<(u64, u64)>,
    /// The offset from which it has never been cleaned.
    dirty_from: u64,
}

impl Cleaner {
    pub fn new(scenario: &Scenario, topic: TopicId, catalog: &Catalog) -> Option<Self> {
        let rules = scenario.setup.topics[topic].compaction?;
        let key = |producer| scenario.routes_into(topic, producer).next().map(|route| &route.key);
        let keys: Vec<_> = (0..scenario.setup.producers.len()).map(key).collect();
        let mut by_stream = vec![Keys::Unique; catalog.streams.len()];
        for (id, producer) in scenario.setup.producers.iter().enumerate() {
            let template = 1 + keys.iter().take_while(|&&other| other != keys[id]).count() as u64;
            by_stream[catalog.streams_of_producer[id].clone()].fill(match keys[id] {
                Some(Key::Template(parts)) if !parts.contains(&KeyPart::Order) => {
                    match parts.contains(&KeyPart::Tenant) {
                        true => Keys::ByTenant { template },
                        false => Keys::Constant { template },
                    }
                }
                _ if producer.orders.max_events == 1 => Keys::Unique,
                _ => Keys::ByOrder,
            });
        }
        let partitions = catalog.logs_of(topic).map(|_| Partition::default()).collect();
        Some(Self { rules, next_look: rules.backoff, by_stream, partitions, earlier: Vec::new() })
    }

    /// Lists what each of these new records supersedes. A loop this short overlaps its cache misses.
    pub(super) fn find_earlier(
        &mut self,
        partition: usize,
        first: u64,
        records: &[Record],
        catalog: &Catalog,
    ) {
        let latest = &mut self.partitions[partition].latest;
        let key = |record: Record| match self.by_stream[record.stream()] {
            Keys::Unique => None,
            Keys::ByOrder => Some(record.order()),
            Keys::ByTenant { template } => {
                Some(template * Record::MAX_ORDERS + catalog.tenant_of(record).map_or(0, u64::from))
            }
            Keys::Constant { template } => Some(template * Record::MAX_ORDERS),
        };
        self.earlier.clear();
        self.earlier.extend(records.iter().zip(first..).map(|(&record, offset)| {
            let earlier = latest.insert(key(record)?, offset * STREAMS + record.stream() as u64)?;
            Some((earlier / STREAMS, catalog.streams[(earlier % STREAMS) as usize].bytes))
        }));
    }

    /// Takes note of the new record at `index`, which has just been added to the last of `segments`.
    #[inline]
    pub(super) fn follow(
        &mut self,
        partition: usize,
        offset: u64,
        index: usize,
        segments: &mut VecDeque<Segment>,
    ) {
        let (partition, earlier) = (&mut self.partitions[partition], self.earlier[index]);
        let Some((earlier, bytes)) = earlier.filter(|it| it.0 >= segments[0].start) else { return };
        partition.successions.push_back((offset, earlier));
        let active = segments.back().expect("it has the record").start;
        let index = segments.partition_point(|segment| segment.end <= earlier);
        match segments[index].superseded.last_mut() {
            Some((by, total)) if *by == active => *total += bytes,
            _ => segments[index].superseded.push((active, bytes)),
        }
    }

    /// Forgets the superseded records that no group can read any more.
    pub(super) fn forget_passed(&mut self, partition: usize, log: &Log) {
        let successions = &mut self.partitions[partition].successions;
        successions.drain(..successions.partition_point(|&(by, _)| by <= log.needed_from()));
    }

    /// Cleans each log that is due, and returns the sorted offsets that it removed from each.
    pub(super) fn clean(
        &mut self,
        now: Nanos,
        logs: &mut [Log],
        segments: &mut [VecDeque<Segment>],
        segment_bytes: u64,
    ) -> Vec<Vec<u64>> {
        self.next_look = now + self.rules.backoff;
        let mut removed = vec![Vec::new(); logs.len()];
        for (index, (log, segments)) in logs.iter_mut().zip(segments).enumerate() {
            let partition = &mut self.partitions[index];
            let Some(count) = due(&self.rules, segments, partition.dirty_from, now) else {
                continue;
            };
            let end = segments[count].start;
            partition.dirty_from = end;
            rewrite(segments, count, segment_bytes);
            let cleaned = partition.successions.partition_point(|&(by, _)| by < end);
            let superseded = partition.successions.drain(..cleaned).map(|(_, offset)| offset);
            let first = log.start.max(log.needed_from());
            removed[index].extend(superseded.filter(|&offset| offset >= first));
            removed[index].sort_unstable();
            log.remove(&removed[index]);
        }
        removed
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        for Partition { latest, .. } in &mut self.partitions {
            latest.retain(|&key, _| key >= Record::MAX_ORDERS || live.may_include(key));
            latest.shrink_to(2 * latest.len());
        }
    }

    pub fn bytes(&self) -> usize {
        let bytes = |Partition { latest, successions, .. }: &Partition| {
            table_bytes::<(u64, u64)>(latest.len(), latest.capacity())
                + successions.capacity() * size_of::<(u64, u64)>()
        };
        self.partitions.iter().map(bytes).sum()
    }
}

/// How many of the first segments are cleaned now, if any. The last is still being written.
fn due(
    rules: &Compaction,
    segments: &VecDeque<Segment>,
    dirty_from: u64,
    now: Nanos,
) -> Option<usize> {
    let clean = segments.partition_point(|segment| segment.end <= dirty_from);
    let is_old_enough = |&index: &usize| now - segments[index].last_time >= rules.min_lag;
    let count = (clean..segments.len().checked_sub(1)?).take_while(is_old_enough).last()? + 1;
    let bytes = |from, to| segments.range(from..to).map(|it| it.bytes).sum::<u64>() as f64;
    let is_overdue = now - segments[clean].first_time > rules.max_lag;
    (is_overdue || bytes(clean, count) > rules.dirty_ratio * bytes(0, count)).then_some(count)
}

/// Rewrites the first `count` segments. As in Kafka, those that fitted into one segment before are
/// joined, so their records then expire together.
fn rewrite(segments: &mut VecDeque<Segment>, count: usize, segment_bytes: u64) {
    let end = segments[count].start;
    let mut joined: Vec<Segment> = Vec::new();
    for segment in segments.drain(..count) {
        match joined.last_mut().filter(|last| last.bytes + segment.bytes <= segment_bytes) {
            Some(last) => {
                (last.end, last.last_time) = (segment.end, segment.last_time);
                last.bytes += segment.bytes;
                last.superseded.extend(segment.superseded);
            }
            None => joined.push(segment),
        }
    }
    for mut segment in joined.into_iter().rev() {
        let freed = segment.superseded.extract_if(.., |(by, _)| *by < end);
        segment.bytes -= freed.map(|(_, bytes)| bytes).sum::<u64>();
        segments.push_front(segment);
    }
}
