//! What a group can ask of a consumer, and do to it, between two blocks.

use std::ops::Range;

use super::commit::Committer;
use super::handler::Handler;
use super::pool::Retry;
use super::{Cluster, Consumer, Delivered, GroupPartition, RecordId, Rules};
use crate::model::{Commit, NEVER};
use crate::observed::CauseKind;
use crate::sim::store::LiveOrders;
use crate::units::Nanos;

/// A consumer's state at a sample.
pub struct Reading {
    pub busy: u128,
    /// What `busy` would be if every poll had been full, with the back-offs that hold a worker.
    pub load: u128,
    pub in_flight: u64,
    pub peak_in_flight: u64,
    pub in_flight_age: Nanos,
}

impl Consumer {
    // ---- What the group asks

    /// Whether it is inside `poll()` at `now`, where it can revoke, join and close.
    #[inline]
    pub fn polls_at(&self, now: Nanos, rules: &Rules) -> bool {
        self.clock.max(self.blocked_until) <= now
            && self.batch.is_empty()
            && self.inbox.can_stop(now)
            && !(rules.lockstep && self.pool.in_flight() > 0)
    }

    /// A time after `now` that is no later than its next poll.
    pub fn earliest_poll(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> Nanos {
        if !rules.config.delivery.has_owners() {
            // Only a listener can stop before it has handled what is on its way to it.
            let goes_on = !self.inbox.is_listener && self.inbox.left() > 0;
            self.poll_bound = if goes_on { self.begins_at() } else { self.free_at() };
        } else if self.poll_bound <= now {
            let clock = self.clock.max(self.blocked_until).max(now);
            self.poll_bound = if self.runs_batch() {
                self.batch.ends_at(clock, &self.handler, cluster)
            } else if rules.lockstep {
                // A pool works on while the thread that polls is blocked.
                self.pool.lasts_until(self.clock.max(now), rules, &self.handler, cluster).max(clock)
            } else {
                clock
            };
        }
        self.poll_bound.max(now + 1)
    }

    /// When it will poll, at `now` or later, if nothing holds up the work that it has in hand.
    pub fn expected_poll(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> Nanos {
        if self.polls_at(now, rules) {
            return now;
        }
        self.poll_bound = now;
        self.earliest_poll(now, rules, cluster)
    }

    /// The time of the last poll, unless the consumer is inside one now.
    pub fn silent_since(&self, now: Nanos, rules: &Rules) -> Option<Nanos> {
        (!self.polls_at(now, rules)).then_some(self.last_poll)
    }

    pub fn partitions(&self) -> &[usize] {
        &self.fetcher.partitions
    }

    /// Whether its handlings may fall among those of another consumer on the same partition.
    pub fn overlaps(&self) -> bool {
        self.pool.orphans > 0
    }

    /// Whether one worker may leave some of a block's handlings to its pool.
    pub fn uses_both_loops(&self, rules: &Rules) -> bool {
        rules.serial && (rules.config.failures.is_some() || !self.pool.is_empty())
    }

    // ---- What the group does to it

    pub fn acquire(&mut self, index: usize, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let partition = &mut cluster.partitions[index];
        partition.open(
            self.number,
            &cluster.logs[partition.log],
            rules.config.fetch.offset_reset,
            now,
        );
        // A new owner asks for the committed offset, and then for records.
        partition.fetch.readable_from += if now > 0 { 2 * rules.round_trip } else { 0 };
        self.fetcher.add(index, cluster.limits.leader_of(partition.log, rules), partition);
        self.committer.watch(index, partition);
        self.pool.inherit(partition);
        self.fetcher.start_transfer(index, partition, cluster.limits.queue_of(partition.log));
    }

    /// Stops reading `partitions`, without a commit. They remain its own until
    /// [`Consumer::release`].
    pub fn revoke(
        &mut self,
        partitions: &[usize],
        why: CauseKind,
        now: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) {
        if matches!(why, CauseKind::Crash | CauseKind::Eviction) {
            self.take_back_commits(cluster);
        }
        if partitions.is_empty() && why != CauseKind::Crash {
            return;
        }
        self.pool.adopt(std::mem::take(&mut self.batch), self.last_poll, rules, cluster);
        partitions.iter().for_each(|&partition| cluster.partitions[partition].revoke(why, now));
        self.fetcher.keep_own(self.number, rules, cluster);
        self.committer.keep_own(self.number, cluster.partitions);
        // Only a pool that tracks a watermark hears of a revocation.
        let carry_on = rules.lockstep || !matches!(rules.commit, Commit::Watermark { .. });
        self.pool.revoke(self.number, carry_on, now, cluster.partitions);
        if why == CauseKind::Crash {
            self.busy -= self.pool.crash(now);
            self.committer = Committer::stopped();
            (self.clock, self.poll_bound, self.blocked_until) = (now, now, now);
            self.fetcher.links.iter_mut().for_each(|link| link.ask(now, rules));
            self.halts.pop_if(|halt| halt.0 >= now);
            self.halts.last_mut().into_iter().for_each(|halt| halt.1 = halt.1.min(now));
        }
    }

    /// Closes the partitions that it has let go of, and returns them.
    pub fn release(&mut self, partitions: &mut [GroupPartition]) -> Vec<usize> {
        let revoked = |&mut partition: &mut usize| !partitions[partition].is_read_by(self.number);
        let released: Vec<usize> = self.fetcher.partitions.extract_if(.., revoked).collect();
        released.iter().for_each(|&partition| partitions[partition].close());
        released
    }

    /// Retention has deleted the records that it would fetch next.
    pub fn reset(&mut self, index: usize, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let (partition, fetch) = (&mut cluster.partitions[index], rules.fetch());
        let target = partition.reset(
            CauseKind::Retention,
            &cluster.logs[partition.log],
            fetch.offset_reset,
            now,
        );
        partition.commit.done.insert_all(partition.fetch.offset..target);
        if partition.fetch.position == partition.fetch.offset {
            partition.fetch.position = target;
        }
        partition.fetch.offset = target;
        self.committer.watch(index, partition);
        self.fetcher.restart_transfer(index, partition);
        self.fetcher.read_from(index, now, rules, cluster);
    }

    /// Makes and awaits the commit before giving partitions up, which a loop that commits by batch
    /// does not need.
    pub fn commit_on_revoke(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        if !matches!(rules.commit, Commit::AfterBatch | Commit::BeforeBatch) {
            let time = self.wind_down(now, rules, cluster);
            self.block(now, time);
            self.committer.commit(now, rules, cluster.partitions);
            if !(self.committer.refused || self.partitions().is_empty()) {
                self.block(now, rules.config.commit_time());
            }
        }
    }

    /// Compaction has removed records, so what a limited broker has sent ahead no longer holds.
    pub fn fetch_afresh(&mut self, index: usize, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let partition = &mut cluster.partitions[index];
        if partition.broker.sent != u64::MAX {
            partition.fetch.readable_from = partition.fetch.readable_from.max(now);
            self.fetcher.restart_transfer(index, partition);
            self.fetcher.await_afresh(index, rules, cluster);
        }
    }

    /// Runs one of the application's rebalance callbacks, after any commit that it waits for.
    pub fn call_back(&mut self, now: Nanos, time: Nanos) {
        if time > 0 {
            self.block(now, time);
            self.note_halt(self.blocked_until - time, self.blocked_until);
        }
    }

    /// Keeps a consumer that is inside `poll()` there for longer.
    fn block(&mut self, now: Nanos, time: Nanos) {
        if time > 0 {
            (self.blocked_until, self.last_poll) = (self.blocked_until.max(now) + time, now);
        }
    }

    /// Moves the end of its wait inside `poll()`, and the callbacks that are to come after `from`.
    pub(super) fn move_wait(&mut self, from: Nanos, to: impl Fn(Nanos) -> Nanos) {
        let halts = self.halts.iter_mut().rev().take_while(|halt| halt.1 > from);
        let times = halts.flat_map(|(start, end)| [start, end]).chain([&mut self.blocked_until]);
        times.filter(|time| **time > from).for_each(|time| *time = to(*time));
    }

    pub(super) fn note_halt(&mut self, mut from: Nanos, mut to: Nanos) {
        while let Some(last) = self.halts.pop_if(|last| last.1 >= from) {
            (from, to) = (from.min(last.0), to.max(last.1));
        }
        self.halts.push((from, to));
    }

    /// A commit on a partition that it has lost. What failed since then is in the retry topic.
    pub fn commit_late(&mut self, next: RecordId, now: Nanos, partition: &mut GroupPartition) {
        let passed = partition.commit.offset.unwrap_or(0)..next.offset;
        let is_passed =
            |it: &mut Retry| it.id.partition == next.partition && passed.contains(&it.id.offset);
        partition.retry_topic.extend(self.pool.failed_orphans.extract_if(.., is_passed));
        partition.commit.note(now, next.offset);
        (partition.commit.offset, partition.commit.at) = (Some(next.offset), now);
    }

    pub fn refuse_commits(&mut self, refused: bool) {
        self.committer.refused = refused;
    }

    /// `elapsed` is the part of the first interval that has already passed.
    pub fn restart_commit_timer(&mut self, now: Nanos, elapsed: f64, rules: &Rules) {
        self.committer.restart_timer(now.max(self.clock), rules);
        self.committer.due -= Committer::interval(rules)
            .filter(|&it| it < NEVER)
            .map_or(0, |it| (it as f64 * elapsed) as Nanos);
    }

    pub fn reconfigure(&mut self, now: Nanos, old: &Rules, new: &Rules, cluster: &mut Cluster) {
        if self.polls_at(now, old) {
            self.last_poll = now;
        }
        self.handler = Handler::new(&new.config.handler, self.number, cluster.catalog);
        if !new.serial {
            self.pool.adopt(std::mem::take(&mut self.batch), self.last_poll, new, cluster);
        }
        self.poll_bound = now;
        if new.commit != old.commit {
            self.restart_commit_timer(now, 0.0, new);
        }
    }

    /// The rate limits have just changed, so a call to a downstream may end sooner,
    /// and a partition may have another broker or limit.
    pub fn follow_limits(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let (from, wait_left) = (self.clock.max(now), cluster.limits.wait_left(rules));
        if self.batch.running {
            self.busy -= u128::from(self.batch.ends.shorten_calls(from, wait_left));
        }
        let wound_down_at = self.wound_down_at();
        self.busy -= self.pool.shorten_calls(from, wait_left);
        if wound_down_at > from {
            let sooner = wound_down_at.saturating_sub(self.wound_down_at());
            self.move_wait(from, |time| time - sooner);
        }
        self.busy -= u128::from(self.inbox.ends.shorten_calls(from, wait_left));
        self.fetcher.follow_leaders(now, rules, cluster);
        self.poll_bound = now;
    }

    /// A partition may have lost its leader, or have a new one.
    pub fn follow_elections(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        self.fetcher.follow_leaders(now, rules, cluster);
        self.fetcher.await_leaders(now, rules, cluster);
        self.poll_bound = now;
    }

    // ---- Taking stock

    fn in_flight(&self) -> u64 {
        self.batch.records() + self.pool.in_flight() + self.inbox.left() as u64
    }

    /// A reading, after which the peak begins afresh.
    pub fn sample(&mut self, now: Nanos) -> Reading {
        let reading = self.reading(now);
        self.peak_in_flight = reading.in_flight;
        reading
    }

    pub fn reading(&self, now: Nanos) -> Reading {
        let unspent = self.batch.ends.finish().max(self.inbox.ends.finish()).saturating_sub(now);
        let in_flight = self.in_flight();
        let oldest =
            if self.batch.is_empty() { self.pool.oldest_poll() } else { Some(self.last_poll) };
        let oldest =
            oldest.or(self.inbox.records.get(self.inbox.done).map(|it| it.arrives.min(now)));
        let busy = self.busy - u128::from(unspent) - self.pool.busy_after(now);
        Reading {
            busy,
            load: busy.saturating_add_signed(-self.spared_by_full_polls)
                + self.pool.back_offs.until(now),
            in_flight,
            peak_in_flight: self.peak_in_flight.max(in_flight),
            in_flight_age: oldest.map_or(0, |polled| now - polled),
        }
    }

    /// The partition and offsets of all that it has fetched and will still try to handle.
    pub fn holdings(&self) -> impl Iterator<Item = (usize, Range<u64>)> {
        let spans = self.fetcher.spans().chain(self.batch.spans());
        let pooled = self.pool.records().map(|(id, _)| (id.partition, id.offset..id.offset + 1));
        let lent =
            self.inbox.outliving().map(|it| (it.partition as usize, it.offset..it.offset + 1));
        spans.map(|span| (span.partition, span.start..span.end)).chain(pooled).chain(lent)
    }

    pub fn failed_orphans(&self) -> &[Retry] {
        &self.pool.failed_orphans
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        self.pool.records().for_each(|(_, entry)| live.mark(entry.record.order()));
        self.inbox.outliving().for_each(|it| live.mark(it.entry.record.order()));
    }

    pub fn bytes(&self) -> usize {
        self.pool.bytes() + self.inbox.records.capacity() * size_of::<Delivered>()
    }
}
