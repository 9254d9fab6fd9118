//! What a rebalance, a pause or a faster downstream does to a pool.

use super::Pool;
use super::job::{Job, State};
use super::timers::Timer;
use crate::sim::consume::GroupPartition;
use crate::units::Nanos;

impl Pool {
    /// Forgets all its work. Returns the worker time that was counted as busy and will not be.
    pub fn crash(&mut self, now: Nanos) -> u128 {
        let unspent = self.busy_after(now);
        *self = Self { back_offs: self.back_offs.cut_off(now), ..Self::default() };
        unspent
    }

    /// Takes over a partition's retry topic.
    pub fn inherit(&mut self, partition: &mut GroupPartition) {
        partition.retry_topic.drain(..).for_each(|retry| self.queue_retry(retry));
    }

    /// Orphans the jobs of partitions that are no longer this consumer's, and hands back their
    /// retry topics. Unless `carry_on`, those that have not started are dropped.
    pub fn revoke(
        &mut self,
        consumer: u32,
        carry_on: bool,
        now: Nanos,
        partitions: &mut [GroupPartition],
    ) {
        self.failed_orphans.clear();
        let lost =
            self.retries.extract_if(.., |_, it| !partitions[it.id.partition].is_read_by(consumer));
        for (_, retry) in lost.collect::<Vec<_>>() {
            partitions[retry.id.partition].retry_topic.push(retry);
        }
        self.find_first_retry();
        for (slot, job) in self.jobs.iter_mut().enumerate() {
            if job.state == State::Vacant
                || job.orphan
                || partitions[job.id.partition].is_read_by(consumer)
            {
                continue;
            }
            if job.from_retry_topic {
                partitions[job.id.partition].retry_topic.push(job.as_retry(now));
            }
            if carry_on || job.state == State::Running {
                (job.orphan, job.abandoned) = (true, !carry_on);
                self.orphans += 1;
            } else {
                job.state = State::Vacant;
                self.vacant.push(slot);
            }
        }
        self.line_up_again();
    }

    fn line_up_again(&mut self) {
        let is_held = |timer: &Timer| self.jobs[timer.ticket.slot()].state != State::Vacant;
        self.timers = self.timers.iter().filter(is_held).collect();
        (self.dispatcher, self.workers_taken) = Default::default();
        self.starting.clear();
        let mut jobs: Vec<&Job> = self.jobs.iter().filter(|it| it.state != State::Vacant).collect();
        jobs.sort_unstable_by_key(|job| (job.state == State::Waiting, job.ticket));
        self.backing_off =
            jobs.iter().filter(|it| matches!(it.state, State::BackingOff { .. })).count();
        for job in jobs {
            if job.state == State::Waiting {
                self.dispatcher.add(job.ticket, job.exclusion);
            } else {
                self.dispatcher.add_started(job.ticket, job.exclusion);
                self.workers_taken +=
                    u32::from(job.state != State::BackingOff { with_worker: false });
            }
        }
    }

    /// Puts off everything under way. Returns the worker time that this adds.
    pub fn delay(&mut self, by: Nanos, now: Nanos) -> u128 {
        self.timers = self.timers.iter().map(|it| Timer { time: it.time + by, ..it }).collect();
        let running = self.jobs.iter_mut().filter(|job| job.state == State::Running);
        running.map(|job| u128::from(job.ends.delay(by, now))).sum()
    }

    /// Shortens the waits for a downstream that has become faster. Returns the worker time that
    /// this saves.
    pub fn shorten_calls(&mut self, now: Nanos, wait_left: f64) -> u128 {
        let mut saved = 0;
        let timers = self.timers.iter().map(|timer| {
            let job = &mut self.jobs[timer.ticket.slot()];
            if job.state != State::Running {
                return timer;
            }
            saved += u128::from(job.ends.shorten_calls(now, wait_left));
            Timer { time: job.ends.finish(), ticket: job.ticket }
        });
        self.timers = timers.collect();
        saved
    }
}
