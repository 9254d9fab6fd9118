//! A topic's segments, which the broker's periodic checks delete whole or compact.

use std::collections::VecDeque;
use std::ops::Range;

use super::cleaner::Cleaner;
use super::{Cursor, Log, Slice};
use crate::model::{Retention, Scenario, TopicId};
use crate::sim::catalog::Catalog;
use crate::units::Nanos;

pub struct RetentionCheck {
    rules: Retention,
    pub next_check: Nanos,
    pub logs: Range<usize>,
    /// Each partition's segments, oldest first.
    segments: Vec<VecDeque<Segment>>,
    pub cleaner: Option<Cleaner>,
}

pub(super) struct Segment {
    pub start: u64,
    pub end: u64,
    pub bytes: u64,
    pub first_time: Nanos,
    pub last_time: Nanos,
    /// The bytes of its records that a segment's records supersede, by that segment's start.
    pub superseded: Vec<(u64, u64)>,
}

impl RetentionCheck {
    /// `None` if nothing can be deleted or compacted within the run.
    pub fn new(scenario: &Scenario, topic: TopicId, catalog: &Catalog) -> Option<Self> {
        let (rules, logs) = (&scenario.setup.topics[topic].retention, catalog.logs_of(topic));
        let deletes = rules.bytes.is_some() || rules.time.is_some_and(|it| it < scenario.duration);
        let cleaner = Cleaner::new(scenario, topic, catalog);
        (deletes || cleaner.is_some()).then(|| Self {
            rules: rules.clone(),
            next_check: if deletes { rules.check_interval } else { Nanos::MAX },
            segments: logs.clone().map(|_| VecDeque::new()).collect(),
            logs,
            cleaner,
        })
    }

    pub fn next_deadline(&self) -> Nanos {
        self.cleaner.iter().map(|cleaner| cleaner.next_look).fold(self.next_check, Nanos::min)
    }

    /// Files the records appended since the last call.
    pub fn follow(&mut self, logs: &[Log], catalog: &Catalog) {
        let Retention { segment_bytes, segment_time, .. } = self.rules;
        let partitions = logs[self.logs.clone()].iter().zip(&mut self.segments);
        for (partition, (log, segments)) in partitions.enumerate() {
            self.cleaner.iter_mut().for_each(|cleaner| cleaner.forget_passed(partition, log));
            let filed = segments.back().map_or(log.start, |segment| segment.end);
            log.scan(filed..log.end(), &mut Cursor::default(), |first, Slice { records, .. }| {
                if let Some(cleaner) = &mut self.cleaner {
                    cleaner.find_earlier(partition, first, records, catalog);
                }
                for (index, &record) in records.iter().enumerate() {
                    let (offset, time, bytes) =
                        (first + index as u64, record.appended, catalog.bytes_of(record));
                    let end = offset + 1;
                    match segments.back_mut() {
                        Some(active)
                            if active.bytes + bytes <= segment_bytes
                                && time - active.first_time <= segment_time =>
                        {
                            (active.end, active.last_time) = (end, time);
                            active.bytes += bytes;
                        }
                        _ => segments.push_back(Segment {
                            start: offset,
                            end,
                            bytes,
                            first_time: time,
                            last_time: time,
                            superseded: Vec::new(),
                        }),
                    }
                    if let Some(cleaner) = &mut self.cleaner {
                        cleaner.follow(partition, offset, index, segments);
                    }
                }
            });
        }
    }

    /// Compacts what is due, and returns each log that lost records, with their sorted offsets.
    pub fn clean(&mut self, now: Nanos, logs: &mut [Log]) -> Vec<(usize, Vec<u64>)> {
        let Some(cleaner) = self.cleaner.as_mut().filter(|it| it.next_look <= now) else {
            return Vec::new();
        };
        let logs = &mut logs[self.logs.clone()];
        let removed = cleaner.clean(now, logs, &mut self.segments, self.rules.segment_bytes);
        self.logs.clone().zip(removed).filter(|(_, offsets)| !offsets.is_empty()).collect()
    }

    /// Moves each log's start past the segments that are due.
    pub fn check(&mut self, now: Nanos, logs: &mut [Log]) {
        self.next_check = now + self.rules.check_interval;
        for (log, segments) in logs[self.logs.clone()].iter_mut().zip(&mut self.segments) {
            let mut total: u64 = segments.iter().map(|segment| segment.bytes).sum();
            while let Some(oldest) = segments.pop_front_if(|oldest| {
                self.rules.time.is_some_and(|limit| now - oldest.last_time > limit)
                    || self.rules.bytes.is_some_and(|limit| total - oldest.bytes >= limit)
            }) {
                total -= oldest.bytes;
                log.start = oldest.end;
            }
        }
    }
}
