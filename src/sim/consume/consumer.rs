//! One consumer process and its poll loop.
//!
//! A block from `t0` to `t1` holds the polls and starts in `[t0, t1)` and the completions in
//! `(t0, t1]`, so cutting it in two changes nothing.

use super::batch::Batch;
use super::commit::Committer;
use super::fetch::{Fetcher, PollLimit};
use super::handler::Handler;
use super::inbox::Inbox;
use super::pool::Pool;
use super::rejoin::RejoinSteps;
use super::skip_polls::Skipping;
use super::{Cluster, RecordId, Rules};
use crate::model::Commit;
use crate::sim::catalog::Catalog;
use crate::sim::fast_path::FastPath;
use crate::sim::handling::Handling;
use crate::units::Nanos;

pub struct Consumer {
    pub(super) number: u32,
    /// The consumer does nothing before this time, which a freeze or a wait puts ahead of the run.
    pub(super) clock: Nanos,
    pub(super) last_poll: Nanos,
    /// Until then the thread that polls waits for a commit or is in a callback. A pool works on.
    pub(super) blocked_until: Nanos,
    /// The times for which it was frozen or in a callback, in order.
    pub halts: Vec<(Nanos, Nanos)>,
    pub(super) handler: Handler,
    pub(super) fetcher: Fetcher,
    pub(super) committer: Committer,
    /// One worker's records. They wait while the pool has a failed one, or a retry.
    pub(super) batch: Batch,
    pub(super) pool: Pool,
    /// Takes the place of all those where the broker hands out single records.
    pub inbox: Inbox,
    /// Records that it committed while it was still handling them, as it wound down.
    pub(super) committed_early: Vec<RecordId>,
    pub(super) skipping: Skipping,
    pub(super) steps: RejoinSteps,
    /// The end of the pause that its next step begins.
    pub(super) pauses_until: Option<Nanos>,
    /// The first unfinished offset of each of its partitions, as of its latest such pause.
    pub paused_at: Vec<u64>,
    /// The consumer neither pauses nor takes a rebalance step before this time.
    pub(super) step_due: Nanos,
    /// The next poll comes no sooner than this.
    pub(super) poll_bound: Nanos,
    /// The workers' busy time, which counts an attempt in full when it starts.
    pub(super) busy: u128,
    /// The cost of polls that full polls would not have taken.
    pub(super) spared_by_full_polls: i128,
    pub(super) peak_in_flight: u64,
}

impl Consumer {
    pub fn new(number: u32, rules: &Rules, catalog: &Catalog) -> Self {
        Self {
            number,
            clock: 0,
            last_poll: 0,
            blocked_until: 0,
            halts: Vec::new(),
            handler: Handler::new(&rules.config.handler, number, catalog),
            fetcher: Fetcher::default(),
            committer: Committer::stopped(),
            batch: Batch::default(),
            pool: Pool::default(),
            inbox: Inbox::new(rules.config.delivery),
            committed_early: Vec::new(),
            skipping: Skipping::default(),
            steps: RejoinSteps::default(),
            pauses_until: None,
            paused_at: Vec::new(),
            step_due: Nanos::MAX,
            poll_bound: 0,
            busy: 0,
            spared_by_full_polls: 0,
            peak_in_flight: 0,
        }
    }

    pub fn begin_block(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        self.clock = self.clock.max(now);
        self.fetcher.look(now, rules, cluster);
    }

    /// Runs up to `until`, in a block that ends at `block_end`.
    #[inline]
    pub fn advance(
        &mut self,
        until: Nanos,
        block_end: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) {
        while self.step_due < until {
            self.work(self.step_due, self.step_due, rules, cluster);
            match self.pauses_until.take() {
                Some(thaw) => self.pause(thaw, rules, cluster),
                None => self.take_steps(rules, cluster),
            }
        }
        if self.fetcher.next_transfer() < until {
            self.work(self.fetcher.next_transfer(), block_end, rules, cluster);
            self.fetcher.transfer(rules, cluster);
        }
        if !(until < block_end && self.take_short_turn(until, rules, cluster)) {
            self.work(until, block_end, rules, cluster);
        }
        // A consumer with a limited broker advances an instant at a time, and a poll at that
        // instant may have made room for more.
        if self.fetcher.next_transfer() < until {
            self.fetcher.transfer(rules, cluster);
        }
    }

    /// Does the first step of [`Consumer::work`], and says whether that was all. It mostly is for a
    /// consumer that takes turns, which then need not set up the whole loop.
    #[inline(always)]
    fn take_short_turn(&mut self, until: Nanos, rules: &Rules, cluster: &mut Cluster) -> bool {
        let is_done = if self.committer.due < until {
            false
        } else if !rules.serial {
            !self.step_pool(until, rules, cluster)
        } else {
            self.runs_batch() && self.run_batch(until, rules, cluster) == Some(false)
        };
        if is_done {
            self.clock = self.clock.max(until);
        }
        is_done
    }

    /// Polls, handles and commits up to `until`.
    #[inline(never)]
    fn work(&mut self, until: Nanos, block_end: Nanos, rules: &Rules, cluster: &mut Cluster) {
        loop {
            let stop = until.min(self.committer.due);
            let moved = if rules.serial && self.pool.in_flight() == 0 {
                self.step_alone(stop, block_end, rules, cluster)
            } else {
                self.step_pool(stop, rules, cluster)
            };
            if moved {
                continue;
            }
            self.clock = self.clock.max(stop);
            if stop == until {
                break;
            }
            self.fire_commit_timer(block_end, rules, cluster);
        }
        if until == block_end && Committer::is_continuous(rules) {
            self.committer.commit(until, rules, cluster.partitions);
        }
    }

    #[inline]
    pub(super) fn runs_batch(&self) -> bool {
        !self.batch.is_empty() && self.pool.in_flight() == 0
    }

    /// The consumer asks nothing of a downstream or a broker before this time.
    #[inline]
    pub fn next_start(&self, rules: &Rules) -> Nanos {
        self.next_work(rules).min(self.next_interruption())
    }

    /// When a transfer, a pause or a rebalance step may next change what it has to work on.
    #[inline]
    fn next_interruption(&self) -> Nanos {
        self.fetcher.next_transfer().min(self.step_due)
    }

    /// Unless it is interrupted, the consumer neither polls nor starts a record before this time.
    #[inline]
    fn next_work(&self, rules: &Rules) -> Nanos {
        if self.runs_batch() {
            let free_at = self.batch.finish().unwrap_or(self.clock);
            let may_fail = rules.config.failures.is_some();
            let goes_on = self.batch.has_more() | may_fail | !FastPath::FewerTurns.take();
            let polls = || self.fetcher.ready_at().min(self.pool.next_retry());
            return if goes_on { free_at } else { polls().max(free_at + rules.wait_after) };
        }
        let polls = self.next_poll(rules).min(self.pool.can_start_at(rules));
        let mut freed = self.pool.next_timer();
        let config = &rules.config;
        if self.pool.is_all_under_way()
            && self.batch.is_empty()
            && config.pool.max_uncommitted.is_none()
            && FastPath::FewerTurns.take()
        {
            let soonest = config.failures.as_ref().map(|it| it.backoff.min(it.max_backoff));
            let retries =
                self.pool.next_retry().min(freed.saturating_add(soonest.unwrap_or(Nanos::MAX)));
            freed = freed.max(self.fetcher.ready_at().min(retries));
        }
        polls.min(freed).max(self.clock)
    }

    /// One worker with an empty pool works towards `stop`. Returns whether there may be more to do.
    #[inline(always)]
    fn step_alone(
        &mut self,
        stop: Nanos,
        block_end: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> bool {
        loop {
            if !self.batch.is_empty()
                && let Some(has_failed) = self.run_batch(stop, rules, cluster)
            {
                return has_failed;
            }
            self.clock = self.clock.max(self.blocked_until);
            if self.clock >= stop {
                return false;
            }
            if self.commit_in_poll(rules, cluster)
                || self.try_skipping_polls(stop, block_end, rules, cluster)
            {
                return true;
            }
            let polls_at = self.clock.max(self.fetcher.ready_at().min(self.pool.next_retry()));
            if polls_at >= stop {
                return false;
            }
            self.clock = polls_at;
            self.poll(rules.poll_records, rules, cluster);
            if self.pool.in_flight() > 0 {
                return true;
            }
        }
    }

    /// Returns `None` if the batch is finished by `stop`, and else whether a record has failed.
    #[inline(always)]
    fn run_batch(&mut self, stop: Nanos, rules: &Rules, cluster: &mut Cluster) -> Option<bool> {
        let busy = self.batch.run(&mut self.clock, stop, rules, &self.handler, cluster);
        self.busy += u128::from(busy);
        if self.batch.is_empty() {
            self.commit_after_batch(rules, cluster);
            return None;
        }
        let Some(failed) = self.batch.take_failed(stop) else { return Some(false) };
        self.pool.adopt(failed, self.last_poll, rules, cluster);
        Some(true)
    }

    /// The pool works towards `stop`. Returns whether there may be more to do.
    #[inline(never)]
    fn step_pool(&mut self, stop: Nanos, rules: &Rules, cluster: &mut Cluster) -> bool {
        loop {
            if self.clock < stop {
                if self.committer.awaits_poll && self.room(rules) > 0 {
                    return self.commit_in_poll(rules, cluster);
                }
                self.try_starting_on_arrival(stop, rules, cluster);
            }
            let mut polls_at = self.next_poll(rules);
            if self.clock < stop {
                while polls_at <= self.clock {
                    self.poll_for_pool(rules, cluster);
                    polls_at = self.next_poll(rules);
                }
                if self.pool.can_start_at(rules) <= self.clock {
                    self.busy += self.pool.start(self.clock, rules, &self.handler, cluster);
                }
            }
            let wakes_at = polls_at.min(self.pool.can_start_at(rules)).max(self.clock);
            let timer = self.pool.next_timer();
            if timer <= stop.min(wakes_at) {
                self.clock = timer;
                self.fire_pool_timers(rules, cluster);
                if rules.serial && self.pool.in_flight() == 0 {
                    return true;
                }
            } else if wakes_at < stop {
                self.clock = wakes_at;
            } else {
                return false;
            }
        }
    }

    // In line, this would have the pool's loop load all that a poll needs each time it begins.
    #[inline(never)]
    fn poll_for_pool(&mut self, rules: &Rules, cluster: &mut Cluster) {
        self.poll(self.room(rules), rules, cluster);
    }

    /// How many records a poll may take now.
    #[inline]
    fn room(&self, rules: &Rules) -> u64 {
        let in_flight = self.pool.in_flight();
        if rules.lockstep {
            if in_flight == 0 { rules.poll_records } else { 0 }
        } else {
            let limit = u64::from(rules.config.pool.max_in_flight);
            limit.saturating_sub(in_flight).min(rules.poll_records)
        }
    }

    /// The time from which a poll would return records.
    #[inline]
    fn next_poll(&self, rules: &Rules) -> Nanos {
        if self.room(rules) == 0 {
            return Nanos::MAX;
        }
        let ready = self.fetcher.ready_at().min(self.pool.next_retry()).max(self.blocked_until);
        // A pool's workers do not wait for a commit, so it is the records that do.
        let wait = if rules.lockstep { 0 } else { rules.wait_before };
        if wait > 0 { ready.max(self.last_poll).saturating_add(wait) } else { ready }
    }

    /// Makes the commit that has waited for a poll, and says whether there was one.
    #[inline]
    fn commit_in_poll(&mut self, rules: &Rules, cluster: &mut Cluster) -> bool {
        let awaited = self.committer.awaits_poll;
        if awaited {
            self.committer.commit(self.clock, rules, cluster.partitions);
            self.committer.restart_timer(self.clock, rules);
        }
        awaited
    }

    #[inline(always)]
    fn poll(&mut self, mut room: u64, rules: &Rules, cluster: &mut Cluster) {
        let (now, config) = (self.clock, &rules.config);
        if rules.commit == (Commit::Auto { interval: 0 }) {
            self.committer.commit(now, rules, cluster.partitions);
        }
        if self.pool.next_retry() <= now {
            room -= self.pool.accept_retries(now, room, rules, cluster);
        }
        let window = config.pool.max_uncommitted.filter(|_| !rules.serial);
        let mut in_flight = self.pool.in_flight();
        for &span in self.fetcher.poll(
            now,
            PollLimit { records: room, in_a_row: room, window },
            rules,
            cluster,
        ) {
            in_flight += span.end - span.start;
            self.committer.watch(span.partition, &mut cluster.partitions[span.partition]);
            if rules.serial {
                self.batch.add(span);
            } else {
                self.pool.accept(span, now, rules, cluster);
            }
        }
        self.last_poll = now;
        if rules.commit == Commit::BeforeBatch {
            self.committer.commit(now, rules, cluster.partitions);
        }
        let before = self.handler.batch_time + rules.wait_before;
        if self.pool.in_flight() == 0 {
            self.batch.overhead = before;
        } else if rules.lockstep {
            self.pool.held_until = now + before;
            self.busy += u128::from(before);
        }
        let cost = self.handler.poll_cost(rules);
        if cost > 0 && rules.lockstep && in_flight > 0 {
            self.spared_by_full_polls += i128::from(rules.spared_by_full_polls(cost, in_flight));
        }
        self.peak_in_flight = self.peak_in_flight.max(in_flight);
    }

    /// Ends the attempts and back-offs that are due at the consumer's clock.
    #[inline(never)]
    pub(super) fn fire_pool_timers(&mut self, rules: &Rules, cluster: &mut Cluster) {
        self.fire_pool_timer(rules, cluster);
        match self.pool.next_timer() == self.clock {
            true => self.fire_other_pool_timers(rules, cluster),
            false => self.commit_after_batch(rules, cluster),
        }
    }

    // Timers seldom tie, and a loop in the function above would slow every call of it down.
    #[inline(never)]
    fn fire_other_pool_timers(&mut self, rules: &Rules, cluster: &mut Cluster) {
        while self.pool.next_timer() == self.clock {
            self.fire_pool_timer(rules, cluster);
        }
        // Timers fire in the order of polling, which a throttle or a retry can make another one.
        let before = cluster.handlings.iter().rposition(|it| it.at != self.clock);
        cluster.handlings[before.map_or(0, |it| it + 1)..].sort_by_key(Handling::rank);
        self.commit_after_batch(rules, cluster);
    }

    #[inline(always)]
    fn fire_pool_timer(&mut self, rules: &Rules, cluster: &mut Cluster) {
        let Some(done) = self.pool.fire(self.number, rules, cluster) else { return };
        let partition = &mut cluster.partitions[done.partition];
        partition.commit.done.insert(done.offset);
        partition.commit.last_finish = self.clock;
        let has_room =
            |window| partition.commit.done.watermark() + window > partition.fetch.position;
        if partition.fetch.is_paused && rules.config.pool.max_uncommitted.is_none_or(has_room) {
            self.fetcher.resume(done.partition, self.clock, rules, cluster);
        }
    }

    #[inline]
    fn commit_after_batch(&mut self, rules: &Rules, cluster: &mut Cluster) {
        let commits = matches!(rules.commit, Commit::AfterBatch | Commit::Auto { interval: 0 });
        if commits && self.batch.is_empty() && self.pool.in_flight() == 0 {
            self.committer.commit(self.clock, rules, cluster.partitions);
            self.await_commits(1, rules);
        }
    }

    /// Waits for the commit that follows a batch, which is the last of `count`.
    #[inline(always)]
    pub(super) fn await_commits(&mut self, count: usize, rules: &Rules) {
        if rules.wait_after > 0 {
            self.blocked_until = self.clock + rules.wait_after;
            self.pool.held_until = self.blocked_until;
            self.busy += u128::from(rules.wait_after) * count as u128;
        }
    }

    fn fire_commit_timer(&mut self, block_end: Nanos, rules: &Rules, cluster: &mut Cluster) {
        let in_poll = self.polls_at(self.clock, rules);
        if rules.auto_commits_in_poll() && !in_poll {
            (self.committer.due, self.committer.awaits_poll) = (Nanos::MAX, true);
        } else {
            let idle = self.batch.is_empty() && self.pool.in_flight() == 0;
            let polls_at = self.next_poll(rules).min(self.next_interruption());
            let idle_until =
                if idle && FastPath::IdleCommits.take() { polls_at.min(block_end - 1) } else { 0 };
            self.committer.tick(idle_until, rules, cluster.partitions);
        }
    }
}
