//! One consumer process: its poll loop, and what the group can do to it between two blocks.
//!
//! A block from `t0` to `t1` holds the polls and starts in `[t0, t1)` and the completions in
//! `(t0, t1]`, so cutting it in two changes nothing.

use std::ops::Range;

use super::batch::Batch;
use super::commit::Committer;
use super::cruise::cruise;
use super::fetch::Fetcher;
use super::handler::Handler;
use super::pool::Pool;
use super::relay::relay;
use super::sprint::sprint;
use super::{Rules, World};
use crate::model::Commit;
use crate::observed::CauseKind;
use crate::sim::catalog::Catalog;
use crate::sim::store::LiveOrders;
use crate::units::Nanos;

pub struct Consumer {
    number: u32,
    /// It acts no sooner. Ahead of the run only while it is frozen.
    clock: Nanos,
    last_poll: Nanos,
    handler: Handler,
    fetcher: Fetcher,
    committer: Committer,
    /// At most one of these two has records.
    batch: Batch,
    pool: Pool,
    /// A sprint has covered all that it can before this time.
    sprinted_to: Nanos,
    /// Its next poll comes no sooner.
    poll_bound: Nanos,
    /// Worker time, counted in full when an attempt starts.
    busy: u128,
    peak_in_flight: u64,
    /// Whether a check needs the size of every poll, which a sprint skips over.
    counts_polls: bool,
}

/// A consumer's state at a sample.
pub struct Reading {
    pub busy: u128,
    pub in_flight: u64,
    pub peak_in_flight: u64,
    pub in_flight_age: Nanos,
}

impl Consumer {
    pub fn new(number: u32, counts_polls: bool, rules: &Rules, catalog: &Catalog) -> Self {
        Self {
            number,
            clock: 0,
            last_poll: 0,
            handler: Handler::new(&rules.config.handler, number, catalog),
            fetcher: Fetcher::default(),
            committer: Committer::stopped(),
            batch: Batch::default(),
            pool: Pool::default(),
            sprinted_to: 0,
            poll_bound: 0,
            busy: 0,
            peak_in_flight: 0,
            counts_polls,
        }
    }

    // ---- The poll loop

    pub fn begin_block(&mut self, now: Nanos, rules: &Rules, world: &mut World) {
        self.clock = self.clock.max(now);
        self.fetcher.look(&rules.config.fetch, world);
    }

    /// Runs up to `until`, in a block that ends at `block_end`.
    pub fn advance(&mut self, until: Nanos, block_end: Nanos, rules: &Rules, world: &mut World) {
        loop {
            let stop = until.min(self.committer.due);
            if self.step(stop, rules, world) {
                continue;
            }
            self.clock = self.clock.max(stop);
            if stop == until {
                break;
            }
            self.fire_commit_timer(block_end, rules, world);
        }
        if until == block_end && Committer::is_continuous(rules) {
            self.committer.commit(until, rules, world.lanes);
        }
    }

    /// It starts nothing sooner.
    #[inline]
    pub fn next_start(&self, rules: &Rules) -> Nanos {
        if !self.batch.is_empty() {
            let free_at = self.batch.running.unwrap_or(self.clock);
            let polls = self.fetcher.ready_at().min(self.pool.next_retry());
            return if self.batch.has_more() { free_at } else { free_at.max(polls) };
        }
        let polls = self.next_poll(rules).min(self.pool.can_start_at(rules));
        let mut freed = self.pool.next_timer();
        let config = &rules.config;
        if self.pool.is_all_under_way()
            && config.failures.is_none()
            && config.pool.max_uncommitted.is_none()
        {
            freed = freed.max(self.fetcher.ready_at());
        }
        polls.min(freed).max(self.clock)
    }

    /// Does the next thing before `stop`, if there is one.
    #[inline]
    fn step(&mut self, stop: Nanos, rules: &Rules, world: &mut World) -> bool {
        if !self.batch.is_empty() {
            self.busy +=
                u128::from(self.batch.run(&mut self.clock, stop, (rules, &self.handler), world));
            self.commit_after_batch(rules, world);
            return self.batch.is_empty();
        }
        if self.clock < stop {
            if self.committer.awaits_poll && self.room(rules) > 0 {
                self.committer.commit(self.clock, rules, world.lanes);
                self.committer.restart_timer(self.clock, rules);
                return true;
            }
            let plain = rules.plain && self.pool.is_empty();
            if self.fetcher.is_empty() && self.fetcher.ready_at() < stop {
                if plain && self.sprinted_to < stop {
                    self.try_sprint(stop, rules, world);
                } else if let Some(lane) = self.fetcher.only_lane().filter(|_| rules.cruises)
                    && self.keeps_up_with(lane, rules, world)
                {
                    self.try_cruise(lane, stop, rules, world);
                }
            }
            while self.next_poll(rules) <= self.clock {
                self.poll(plain, rules, world);
                if !self.batch.is_empty() {
                    return true;
                }
            }
            if !plain {
                self.busy += self.pool.start(self.clock, rules, &self.handler, world);
            }
        }
        let wakes_at = self.next_poll(rules).min(self.pool.can_start_at(rules)).max(self.clock);
        let timer = self.pool.next_timer();
        if timer <= stop.min(wakes_at) {
            self.clock = timer;
            while self.pool.next_timer() == timer {
                self.fire_pool_timer(rules, world);
            }
            self.commit_after_batch(rules, world);
            return true;
        }
        if wakes_at < stop {
            self.clock = wakes_at;
        }
        wakes_at < stop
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
        self.fetcher.ready_at().min(self.pool.next_retry())
    }

    #[inline]
    fn poll(&mut self, plain: bool, rules: &Rules, world: &mut World) {
        let (now, config) = (self.clock, &rules.config);
        if rules.commit == (Commit::Auto { interval: 0 }) {
            self.committer.commit(now, rules, world.lanes);
        }
        let mut room = self.room(rules);
        if self.pool.next_retry() <= now {
            room -= self.pool.accept_retries(now, room, rules, world);
        }
        let window = config.pool.max_uncommitted.filter(|_| config.pool.workers > 1);
        self.fetcher.poll(now, (room, window), &config.fetch, world, |span, world| {
            self.committer.watch(span.lane, &mut world.lanes[span.lane]);
            if plain {
                self.batch.spans.push_back(span);
            } else {
                self.pool.accept(span, now, rules, world);
            }
        });
        self.last_poll = now;
        if rules.commit == Commit::BeforeBatch {
            self.committer.commit(now, rules, world.lanes);
        }
        if plain {
            self.batch.overhead = self.handler.batch_time;
        } else if rules.lockstep && self.pool.in_flight() > 0 {
            self.pool.held_until = now + self.handler.batch_time;
            self.busy += u128::from(self.handler.batch_time);
        }
        if !plain || self.counts_polls {
            self.peak_in_flight = self.peak_in_flight.max(self.in_flight());
        }
    }

    fn try_sprint(&mut self, stop: Nanos, rules: &Rules, world: &mut World) {
        self.sprinted_to = stop;
        let polls_matter = self.handler.batch_time > 0 || rules.commit == Commit::BeforeBatch;
        if polls_matter || rules.coupled || self.counts_polls {
            return;
        }
        let (lanes, asked_at, fetch) =
            (&self.fetcher.lanes, self.fetcher.asked_at, &rules.config.fetch);
        let (free_at, by) = (self.clock.max(asked_at), (&self.handler, fetch));
        let only = self.fetcher.only_lane();
        // Commits by the poll would each leave their own time on their lanes.
        let (done, read) = match only {
            Some(lane) => (sprint(lane, free_at, stop, by, world), Vec::new()),
            None if rules.is_java() && Committer::interval(rules).is_some() => {
                relay(lanes, (self.clock, asked_at), stop, by, world)
                    .map_or((None, Vec::new()), |(done, read)| (Some(done), read))
            }
            None => return,
        };
        let Some(done) = done else { return };
        (self.clock, self.busy) = (done.ended, self.busy + u128::from(done.busy));
        for lane in only.into_iter().chain(read) {
            self.fetcher.skipped_ahead(lane, fetch, world);
            self.committer.watch(lane, &mut world.lanes[lane]);
        }
        if Committer::interval(rules).is_none() {
            self.committer.commit(self.clock, rules, world.lanes);
        }
    }

    /// Whether the pool has nothing to do before the lane's next record arrives.
    fn keeps_up_with(&self, index: usize, rules: &Rules, world: &World) -> bool {
        let lane = &world.lanes[index];
        let next = world.logs[lane.partition].tail_from(lane.fetched).map(|it| it.records[0]);
        let arrival = next.map(|record| record.appended + rules.config.fetch.delivery_delay);
        arrival == Some(self.fetcher.ready_at())
            && arrival >= Some(self.clock.max(self.pool.held_until))
            && self.pool.can_start_at(rules).min(self.pool.next_retry()) == Nanos::MAX
    }

    fn try_cruise(&mut self, lane: usize, stop: Nanos, rules: &Rules, world: &mut World) {
        let (span, fetch) = ((&mut self.clock, stop), &rules.config.fetch);
        let done = cruise((lane, self.number), span, &mut self.pool, (rules, &self.handler), world);
        self.busy += done.busy;
        self.peak_in_flight = self.peak_in_flight.max(done.peak_in_flight);
        if let Some(time) = done.last_poll {
            (self.last_poll, self.fetcher.asked_at) = (time, time);
            self.fetcher.skipped_ahead(lane, fetch, world);
            self.committer.watch(lane, &mut world.lanes[lane]);
        }
    }

    #[inline]
    fn fire_pool_timer(&mut self, rules: &Rules, world: &mut World) {
        let Some(index) = self.pool.fire(self.number, rules, world) else { return };
        let lane = &world.lanes[index];
        let has_room = |window| lane.done.watermark() + window > lane.position;
        if lane.paused && rules.config.pool.max_uncommitted.is_none_or(has_room) {
            self.fetcher.resume(index, self.clock, &rules.config.fetch, world);
        }
    }

    #[inline]
    fn commit_after_batch(&mut self, rules: &Rules, world: &mut World) {
        let commits = matches!(rules.commit, Commit::AfterBatch | Commit::Auto { interval: 0 });
        if commits && self.batch.is_empty() && self.pool.in_flight() == 0 {
            self.committer.commit(self.clock, rules, world.lanes);
        }
    }

    fn fire_commit_timer(&mut self, block_end: Nanos, rules: &Rules, world: &mut World) {
        let in_poll = self.polls_at(self.clock, rules);
        if matches!(rules.commit, Commit::Auto { .. }) && rules.is_java() && !in_poll {
            (self.committer.due, self.committer.awaits_poll) = (Nanos::MAX, true);
        } else {
            let idle = self.batch.is_empty() && self.pool.in_flight() == 0;
            let idle_until = if idle { self.next_poll(rules).min(block_end - 1) } else { 0 };
            self.committer.tick(idle_until, rules, world.lanes);
        }
    }

    // ---- What the group asks

    /// Whether it is inside `poll()` at `now`, where it can revoke, join and close.
    #[inline]
    pub fn polls_at(&self, now: Nanos, rules: &Rules) -> bool {
        self.clock <= now && self.batch.is_empty() && !(rules.lockstep && self.pool.in_flight() > 0)
    }

    /// A time after `now` that is no later than its next poll.
    pub fn earliest_poll(&mut self, now: Nanos, rules: &Rules, world: &mut World) -> Nanos {
        if self.poll_bound <= now {
            let clock = self.clock.max(now);
            self.poll_bound = if !self.batch.is_empty() {
                self.batch.ends_at(clock, &self.handler, world)
            } else if rules.lockstep {
                self.pool.lasts_until(clock, rules, &self.handler, world)
            } else {
                clock
            };
        }
        self.poll_bound.max(now + 1)
    }

    /// Since when it has not polled.
    pub fn silent_since(&self, now: Nanos, rules: &Rules) -> Option<Nanos> {
        (!self.polls_at(now, rules)).then_some(self.last_poll)
    }

    pub fn lanes(&self) -> &[usize] {
        &self.fetcher.lanes
    }

    /// Whether its handlings may fall among those of another consumer or loop on the same lane.
    pub fn overlaps(&self, rules: &Rules) -> bool {
        let changing = if rules.plain { !self.pool.is_empty() } else { !self.batch.is_empty() };
        changing || self.pool.orphans > 0
    }

    // ---- What the group does to it

    pub fn take_on(&mut self, index: usize, now: Nanos, rules: &Rules, world: &mut World) {
        let lane = &mut world.lanes[index];
        lane.open(self.number, &world.logs[lane.partition], rules.config.fetch.offset_reset, now);
        self.fetcher.add(index, lane);
        self.committer.watch(index, lane);
        self.pool.inherit(index, lane);
    }

    /// Stops reading `lanes`, without a commit.
    pub fn let_go(
        &mut self,
        lanes: &[usize],
        why: CauseKind,
        now: Nanos,
        rules: &Rules,
        world: &mut World,
    ) {
        if lanes.is_empty() && why != CauseKind::Crash {
            return;
        }
        self.pool.adopt(std::mem::take(&mut self.batch), self.last_poll, rules, world);
        lanes.iter().for_each(|&lane| world.lanes[lane].close(why, now));
        self.fetcher.keep_own(self.number, &rules.config.fetch, world);
        self.committer.keep_own(self.number, world.lanes);
        // Only a pool that tracks a watermark hears of a revocation.
        let carry_on = rules.lockstep || !matches!(rules.commit, Commit::Watermark { .. });
        self.pool.let_go(self.number, carry_on, now, world.lanes);
        if why == CauseKind::Crash {
            self.busy -= self.pool.busy_after(now);
            (self.pool, self.committer) = (Pool::default(), Committer::stopped());
            (self.clock, self.poll_bound, self.fetcher.asked_at) = (now, now, now);
        }
    }

    /// Retention has deleted the records that it would fetch next.
    pub fn reset(&mut self, index: usize, now: Nanos, rules: &Rules, world: &mut World) {
        let (lane, fetch) = (&mut world.lanes[index], &rules.config.fetch);
        let target =
            lane.reset(CauseKind::Retention, &world.logs[lane.partition], fetch.offset_reset, now);
        lane.done.insert_all(lane.fetched..target);
        if lane.position == lane.fetched {
            lane.position = target;
        }
        (lane.fetched, lane.readable_from) = (target, now);
        self.committer.watch(index, lane);
        self.fetcher.reconsider(index, fetch, world);
    }

    /// The commit before giving partitions up, which a loop that commits by batch does not make.
    pub fn commit_on_revoke(&mut self, now: Nanos, rules: &Rules, world: &mut World) {
        if !matches!(rules.commit, Commit::AfterBatch | Commit::BeforeBatch) {
            self.committer.commit(now, rules, world.lanes);
        }
    }

    pub fn refuse_commits(&mut self, refused: bool) {
        self.committer.refused = refused;
    }

    /// `elapsed` is the part of the first interval that has already passed.
    pub fn restart_commit_timer(&mut self, now: Nanos, elapsed: f64, rules: &Rules) {
        self.committer.restart_timer(now.max(self.clock), rules);
        self.committer.due -=
            Committer::interval(rules).map_or(0, |it| (it as f64 * elapsed) as Nanos);
    }

    pub fn reconfigure(&mut self, now: Nanos, old: &Rules, new: &Rules, catalog: &Catalog) {
        if self.polls_at(now, old) {
            self.last_poll = now;
        }
        self.handler = Handler::new(&new.config.handler, self.number, catalog);
        self.poll_bound = now;
        if new.commit != old.commit {
            self.restart_commit_timer(now, 0.0, new);
        }
    }

    /// Stops everything until `thaw`.
    pub fn freeze(&mut self, now: Nanos, thaw: Nanos, rules: &Rules) {
        if self.polls_at(now, rules) {
            self.last_poll = now;
        }
        let added = thaw.saturating_sub(self.clock.max(now));
        if let Some(finish) = &mut self.batch.running {
            *finish += added;
        }
        if self.batch.busy_until > now {
            self.batch.busy_until += added;
            self.busy += u128::from(added);
        }
        self.busy += self.pool.delay(added, now);
        self.clock = self.clock.max(thaw);
        self.committer.due = self.committer.due.max(thaw);
    }

    // ---- Taking stock

    fn in_flight(&self) -> u64 {
        self.batch.records() + self.pool.in_flight()
    }

    /// Records that have started and not finished.
    pub fn running(&self) -> u64 {
        u64::from(self.batch.running.is_some()) + u64::from(self.pool.workers_taken())
    }

    pub fn sample(&mut self, now: Nanos) -> Reading {
        let unspent = self.batch.busy_until.saturating_sub(now);
        let in_flight = self.in_flight();
        let oldest =
            if self.batch.is_empty() { self.pool.oldest_poll() } else { Some(self.last_poll) };
        Reading {
            busy: self.busy - u128::from(unspent) - self.pool.busy_after(now),
            in_flight,
            peak_in_flight: std::mem::replace(&mut self.peak_in_flight, in_flight).max(in_flight),
            in_flight_age: oldest.map_or(0, |polled| now - polled),
        }
    }

    /// The lane and offsets of all that it has fetched and will still try to handle.
    pub fn holdings(&self) -> impl Iterator<Item = (usize, Range<u64>)> {
        let spans = self.fetcher.spans().chain(&self.batch.spans);
        let pooled = self.pool.records().map(|(lane, offset, _)| (lane, offset..offset + 1));
        spans.map(|span| (span.lane, span.start..span.end)).chain(pooled)
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        self.pool.records().for_each(|(_, _, order)| live.mark(order));
    }

    pub fn bytes(&self) -> usize {
        self.pool.bytes()
    }
}
