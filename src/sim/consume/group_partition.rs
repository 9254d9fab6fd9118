//! How far one group has come with one partition.

use std::ops::Range;

use super::broker::BrokerState;
use super::commit::CommitState;
use super::fetch::FetchState;
use super::finished::Finished;
use super::pool::Retry;
use super::spread::DrawnAhead;
use crate::model::OffsetReset;
use crate::observed::{Cause, CauseKind};
use crate::sim::chance::Chance;
use crate::sim::store::{Cursor, Log, Offsets};
use crate::units::Nanos;

/// While it has an owner, `commit.done` <= `fetch.position` <= `fetch.offset` <= `broker.sent`.
#[derive(Default)]
pub struct GroupPartition {
    pub log: usize,
    /// The running consumer that reads it.
    pub owner: Option<u32>,
    /// What last moved its reading position.
    pub cause: Option<Cause>,
    /// Why its owner has stopped reading it. It is closed once the block's work has been entered.
    revoked: Option<Cause>,

    pub(super) broker: BrokerState,
    pub fetch: FetchState,
    pub commit: CommitState,
    /// Whether its committed offset can expire within the run, and whether it ever has.
    pub may_expire: bool,
    pub has_expired: bool,
    /// The retries that wait while it has no owner. An owner keeps them in its pool.
    pub retry_topic: Vec<Retry>,

    /// Each owner draws afresh, so that a replay does not repeat a stall or a failure.
    pub(super) chance: Chance,
    pub(super) draws: DrawnAhead,
    pub cursor: Cursor,
    pub finished: Finished,
}

impl GroupPartition {
    /// A partition that is added later has no committed offset.
    pub fn new(log: usize, exists: bool, chance: Chance) -> Self {
        let mut new = Self { log, chance, ..Self::default() };
        new.commit.offset = exists.then_some(0);
        new
    }

    /// Starts reading at the committed offset.
    pub(super) fn open(&mut self, owner: u32, log: &Log, reset: OffsetReset, now: Nanos) {
        let start = match self.commit.offset {
            Some(offset) if offset >= log.start => offset,
            Some(_) => self.reset(CauseKind::Retention, log, reset, now),
            None if self.has_expired => self.reset(CauseKind::OffsetsExpired, log, reset, now),
            None => self.reset(CauseKind::NewPartition, log, reset, now),
        };
        let Self { fetch, commit, .. } = self;
        (fetch.offset, fetch.position, fetch.readable_from) =
            (start, start, now.max(log.leaderless_until));
        commit.done = Offsets::below(start);
        commit.last_finish = if commit.offset == Some(start) { commit.at } else { now };
        self.owner = Some(owner);
    }

    pub(super) fn is_read_by(&self, consumer: u32) -> bool {
        self.owner == Some(consumer) && self.revoked.is_none()
    }

    pub(super) fn is_revoked(&self) -> bool {
        self.revoked.is_some()
    }

    pub(super) fn revoke(&mut self, why: CauseKind, now: Nanos) {
        self.revoked = Some(self.describe(why, now));
    }

    /// What had last moved its reading position when a record was finished at `time`.
    #[inline]
    pub fn cause_at(&self, time: Nanos) -> &Option<Cause> {
        if self.revoked.is_some_and(|it| it.at < time) { &self.revoked } else { &self.cause }
    }

    /// Forgets the owner that it was revoked from.
    pub(super) fn close(&mut self) {
        (self.owner, self.cause, self.broker) = (None, self.revoked.take(), BrokerState::default());
        (self.chance, self.draws) = (self.chance.named("next owner"), DrawnAhead::default());
        (self.fetch.is_awaited, self.fetch.is_paused, self.commit.is_watched) =
            (false, false, false);
    }

    /// Returns the offset that `auto.offset.reset` leads to.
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
        let committed = self.commit.offset.map(|offset| (offset, self.commit.at));
        Cause { kind, at, consumer: self.owner, committed }
    }

    /// Notes the offsets of the times last added to `finished`.
    #[inline]
    pub(super) fn note_finished(&mut self, offsets: Range<u64>, last: Nanos) {
        self.commit.done.insert_all(offsets.clone());
        self.commit.last_finish = last;
        self.finished.add(offsets);
    }

    /// The broker is done with one record. Its committed offset is that of the first one left.
    #[inline(always)]
    pub fn acknowledge(&mut self, offset: u64) {
        self.commit.acknowledged += u64::from(self.commit.done.insert(offset));
        self.commit.offset = Some(self.commit.done.watermark());
    }

    pub fn acknowledge_below(&mut self, end: u64) {
        let holes = self.commit.done.holes(end).into_iter();
        self.commit.acknowledged += holes.map(|hole| hole.end - hole.start).sum::<u64>();
        self.commit.done.insert_all(0..end);
        self.commit.offset = Some(self.commit.done.watermark());
    }

    /// The number of records that monitoring takes to be done, if anything is committed.
    pub fn committed(&self) -> Option<u64> {
        self.commit.offset.map(|offset| offset.max(self.commit.acknowledged))
    }

    /// The end of what a fetch can find.
    #[inline(always)]
    pub(super) fn fetchable_end(&self, log: &Log) -> u64 {
        log.end().min(self.broker.sent)
    }

    /// The lowest offset that its owner has not finished.
    pub fn first_unfinished(&self) -> u64 {
        self.commit.done.watermark()
    }

    /// The offsets that its latest owner finished or passed over.
    pub fn done(&self) -> &Offsets {
        &self.commit.done
    }

    fn next_owner_starts_at(&self, log: &Log) -> u64 {
        self.commit.offset.unwrap_or(0).max(log.start)
    }

    /// The next offset that anyone will fetch, short of a reset.
    pub fn resumes_at(&self, log: &Log) -> u64 {
        if self.owner.is_some() { self.fetch.offset } else { self.next_owner_starts_at(log) }
    }

    /// The lowest offset that the group may yet read from the log.
    pub fn needs_from(&self, log: &Log, may_replay: bool) -> u64 {
        match self.owner {
            _ if self.may_expire => log.start.min(self.first_unfinished()),
            Some(_) if may_replay => self.next_owner_starts_at(log).min(self.first_unfinished()),
            Some(_) => self.first_unfinished(),
            None => self.next_owner_starts_at(log),
        }
    }
}
