//! The records that one instance has for one partition.

use std::collections::VecDeque;

use crate::sim::store::{Entry, Extra, Record, Slice};
use crate::units::Nanos;

#[derive(Clone, Default)]
pub struct Batch {
    pub queue: usize,
    /// Batches are numbered in the order that they were opened.
    pub number: u64,
    pub opened: Nanos,
    pub bytes: u64,
    /// Each has, in place of its append, the time at which the application sent it.
    pub records: Vec<Record>,
    /// The extras of the first records. The later records have none.
    pub extras: Vec<Extra>,
    /// How often it has failed, and how many of its retries that has used up.
    pub failures: u32,
    pub retries: u64,
    pub last_failure: Failure,
    /// The end of its backoff.
    pub not_before: Nanos,
    /// Whether an attempt reached the log, although the producer has not heard so.
    pub is_written: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Failure {
    /// The connection broke.
    #[default]
    CutOff,
    NotLeader,
    /// The leader has too few replicas, or has waited too long for one.
    NotReplicated,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, entry: Entry, bytes: u64) {
        if entry.extra != Extra::default() {
            self.extras.resize(self.records.len(), Extra::default());
            self.extras.push(entry.extra);
        }
        self.records.push(entry.record);
        self.bytes += bytes;
    }

    pub fn len(&self) -> u64 {
        self.records.len() as u64
    }

    pub fn slice(&self) -> Slice<'_> {
        Slice { records: &self.records, extras: &self.extras }
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..self.records.len()).map(|index| self.slice().entry(index))
    }

    /// Takes out the first `count` records, whose sizes `size` gives.
    pub fn split_first(&mut self, count: usize, size: impl Fn(Record) -> u64) -> Self {
        let records: Vec<_> = self.records.drain(..count).collect();
        let extras = self.extras.drain(..count.min(self.extras.len())).collect();
        let bytes = records.iter().copied().map(size).sum();
        self.bytes -= bytes;
        Self { records, extras, bytes, ..*self }
    }
}

#[derive(Default)]
pub struct Queue {
    /// The batch that takes new records. It is empty if there is none.
    pub open: Batch,
    /// A record that leaves `open` smaller than this just joins it. It is zero while none is open.
    pub full_at: u64,
    /// The batches that are full or await a retry. They go before the open one.
    pub closed: VecDeque<Batch>,
    pub log: usize,
    pub instance: usize,
    /// The group of queues whose batches leave together with its own.
    pub bundle: usize,
    /// Whether the bundle lists it as having batches.
    pub is_listed: bool,
    /// The batches on their way that are going to fail, and that no later one may pass.
    pub held_by: u32,
    /// When the last batch that it has sent is appended. One to a new leader does not pass that.
    pub last_append: Nanos,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.closed.is_empty() && self.open.records.is_empty()
    }

    /// When its first batch calls for a request.
    #[inline]
    pub fn ready_at(&self, linger: Nanos) -> Nanos {
        match self.closed.front() {
            _ if self.held_by > 0 => Nanos::MAX,
            Some(first) => first.not_before,
            None if self.open.records.is_empty() => Nanos::MAX,
            None => self.open.opened + linger,
        }
    }

    /// Takes its first batch, unless that must wait for a retry.
    #[inline]
    pub fn take(&mut self, now: Nanos) -> Option<Batch> {
        match self.closed.front() {
            _ if self.held_by > 0 => None,
            Some(_) => self.closed.pop_front_if(|first| first.not_before <= now),
            None => self.take_open(),
        }
    }

    #[inline]
    pub fn take_open(&mut self) -> Option<Batch> {
        self.full_at = 0;
        (!self.open.records.is_empty()).then(|| std::mem::take(&mut self.open))
    }

    pub fn close(&mut self) {
        let open = self.take_open();
        self.closed.extend(open);
    }

    pub fn first_mut(&mut self) -> Option<&mut Batch> {
        self.closed.front_mut().or(Some(&mut self.open).filter(|it| !it.records.is_empty()))
    }
}
