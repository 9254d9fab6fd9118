//! How far one group has come with one partition.

use std::ops::Range;

use super::delivery::Delivery;
use super::finished::Finished;
use super::pool::Retry;
use crate::model::OffsetReset;
use crate::observed::{Cause, CauseKind};
use crate::sim::chance::{Chance, DrawnAhead};
use crate::sim::store::{Cursor, Log, Offsets};
use crate::units::Nanos;

#[derive(Default)]
pub struct Lane {
    pub partition: usize,
    may_replay: bool,
    /// The running consumer that reads it.
    pub owner: Option<u32>,
    pub committed: Option<u64>,
    pub committed_at: Nanos,
    /// What last moved its reading position.
    pub cause: Option<Cause>,
    /// Why its owner has stopped reading it, until the books have taken the block and it is closed.
    revoked: Option<Cause>,

    // The owner's offsets: done <= position <= fetched <= delivered.
    /// A broker with no byte limit has delivered every record, and this is then `u64::MAX`.
    pub(super) delivered: u64,
    pub fetched: u64,
    pub position: u64,
    pub(super) done: Offsets,
    pub(super) last_finish: Nanos,
    /// When the last poll that a short cut took from it ended.
    pub(super) poll_ended: Nanos,
    /// Drawn afresh for each owner, so that a replay does not repeat a stall or a failure.
    pub(super) chance: Chance,
    pub(super) draws: DrawnAhead,
    /// What waits in its retry topic while it has no owner.
    pub(super) retries: Vec<Retry>,

    // The owner's notes on it.
    pub(super) readable_from: Nanos,
    pub(super) turn: u64,
    pub(super) delivery: Option<Box<Delivery>>,
    pub(super) awaited: bool,
    pub(super) paused: bool,
    pub(super) uncommitted: bool,
    pub(super) fetch_cursor: Cursor,
    pub cursor: Cursor,

    pub finished: Finished,
}

impl Lane {
    /// A partition that is added later has no committed offset.
    pub fn new(partition: usize, exists: bool, may_replay: bool, chance: Chance) -> Self {
        Self { partition, may_replay, committed: exists.then_some(0), chance, ..Self::default() }
    }

    /// Starts reading at the committed offset.
    pub(super) fn open(&mut self, owner: u32, log: &Log, reset: OffsetReset, now: Nanos) {
        let start = match self.committed {
            Some(offset) if offset >= log.start => offset,
            Some(_) => self.reset(CauseKind::Retention, log, reset, now),
            None => self.reset(CauseKind::NewPartition, log, reset, now),
        };
        (self.owner, self.readable_from) = (Some(owner), now);
        (self.fetched, self.position, self.done) = (start, start, Offsets::below(start));
        self.last_finish = if self.committed == Some(start) { self.committed_at } else { now };
    }

    pub(super) fn is_read_by(&self, consumer: u32) -> bool {
        self.owner == Some(consumer) && self.revoked.is_none()
    }

    pub(super) fn revoke(&mut self, why: CauseKind, now: Nanos) {
        self.revoked = Some(self.describe(why, now));
    }

    /// What had last moved its reading position when a record was finished at `time`.
    #[inline]
    pub fn cause_at(&self, time: Nanos) -> &Option<Cause> {
        if self.revoked.is_some_and(|it| it.at < time) { &self.revoked } else { &self.cause }
    }

    /// For a lane that is revoked.
    pub(super) fn close(&mut self) {
        self.cause = self.revoked.take();
        (self.owner, self.delivery) = (None, None);
        (self.chance, self.draws) = (self.chance.named("next owner"), DrawnAhead::default());
        (self.awaited, self.paused, self.uncommitted) = (false, false, false);
    }

    /// Where `auto.offset.reset` leads.
    pub(super) fn reset(&mut self, why: CauseKind, log: &Log, to: OffsetReset, now: Nanos) -> u64 {
        self.note_cause(why, now);
        match to {
            OffsetReset::Earliest => log.start,
            OffsetReset::Latest => log.end(),
        }
    }

    pub fn note_cause(&mut self, kind: CauseKind, at: Nanos) {
        self.cause = Some(self.describe(kind, at));
    }

    fn describe(&self, kind: CauseKind, at: Nanos) -> Cause {
        let committed = self.committed.map(|offset| (offset, self.committed_at));
        Cause { kind, at, consumer: self.owner, committed }
    }

    /// Notes the offsets of the times last added to `finished`.
    #[inline]
    pub(super) fn note_finished(&mut self, offsets: Range<u64>, last: Nanos) {
        self.done.insert_all(offsets.clone());
        self.last_finish = last;
        self.finished.add(offsets);
    }

    /// The end of what a fetch can find.
    #[inline(always)]
    pub(super) fn fetchable_end(&self, log: &Log) -> u64 {
        log.end().min(self.delivered)
    }

    /// For a lane with an owner.
    pub fn first_unfinished(&self) -> u64 {
        self.done.watermark()
    }

    /// The next offset that anyone will fetch, short of a reset.
    pub fn resumes_at(&self, log: &Log) -> u64 {
        if self.owner.is_some() { self.fetched } else { self.committed.unwrap_or(0).max(log.start) }
    }

    /// The lowest offset that this group may yet read from the log.
    pub fn needs_from(&self, log: &Log) -> u64 {
        let replay = self.committed.unwrap_or(0).max(log.start);
        match self.owner {
            Some(_) if self.may_replay => replay.min(self.done.watermark()),
            Some(_) => self.done.watermark(),
            None => replay,
        }
    }

    /// The offsets and orders in its retry topic while it has no owner.
    pub fn parked_retries(&self) -> impl Iterator<Item = (u64, u64)> {
        self.retries.iter().map(|retry| (retry.offset, retry.entry.record.order()))
    }
}
