//! Records in the hands of a consumer's workers: the general case, with several workers, failures,
//! and work that outlives the ownership of its partition.

mod dispatch;
mod interruptions;
mod job;
mod lines;
mod timers;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use self::dispatch::{Dispatcher, Exclusion, Ticket};
pub use self::job::Retry;
use self::job::{Job, State};
use self::timers::{Timer, Timers};
use super::attempt_end::AttemptEnd;
use super::back_offs::BackOffs;
use super::batch::Batch;
use super::failure::backoff;
use super::handler::Handler;
use super::{Cluster, RecordId, Rules, Span};
use crate::model::RetryVia;
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::handling::{Handling, Outcome};
use crate::sim::store::Entry;
use crate::units::Nanos;

#[derive(Default)]
pub struct Pool {
    jobs: Vec<Job>,
    vacant: Vec<usize>,
    tickets: u64,
    dispatcher: Dispatcher,
    timers: Timers,
    /// Jobs that have a worker and can begin.
    starting: VecDeque<Ticket>,
    workers_taken: u32,
    /// Jobs of partitions that the consumer no longer owns.
    pub orphans: usize,
    /// The retry topic's records for this consumer's partitions, by due time and then arrival.
    retries: BTreeMap<(Nanos, u64), Retry>,
    /// When the first of them is due, since every step asks.
    first_retry: Option<Nanos>,
    /// Orphans that failed since it last let go of a partition. The next owner reads them again,
    /// unless a late commit passes over them.
    pub failed_orphans: Vec<Retry>,
    /// No attempt starts before this time, while the cost per batch is paid.
    pub held_until: Nanos,
    backing_off: usize,
    pub back_offs: BackOffs,
}

impl Pool {
    #[inline]
    pub fn in_flight(&self) -> u64 {
        (self.jobs.len() - self.vacant.len()) as u64
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.in_flight() == 0 && self.retries.is_empty()
    }

    // ---- Taking records on

    #[inline(always)]
    pub(super) fn accept(&mut self, span: Span, now: Nanos, rules: &Rules, cluster: &mut Cluster) {
        for offset in span.start..span.end {
            let job =
                self.take(RecordId { partition: span.partition, offset }, now, rules, cluster);
            let (ticket, exclusion) = (job.ticket, job.exclusion);
            self.dispatcher.add(ticket, exclusion);
        }
    }

    /// Makes a job of a record that is still in its log.
    #[inline(always)]
    fn take(&mut self, id: RecordId, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> &mut Job {
        let (partition, offset) = (&mut cluster.partitions[id.partition], id.offset);
        let log = &cluster.logs[partition.log];
        let draw = rules.spread.draw_next(partition, offset);
        let entry = log.entry(offset, &mut partition.cursor);
        let job = self.store(id, entry, partition.chance, now, rules, cluster.catalog);
        job.draw = draw;
        job
    }

    #[inline]
    pub fn next_retry(&self) -> Nanos {
        self.first_retry.unwrap_or(Nanos::MAX)
    }

    /// This must follow any change to `retries`.
    fn find_first_retry(&mut self) {
        self.first_retry = self.retries.first_key_value().map(|(&(due, _), _)| due);
    }

    /// Takes at most `room` records that are due from the retry topic, and says how many.
    pub fn accept_retries(
        &mut self,
        now: Nanos,
        room: u64,
        rules: &Rules,
        cluster: &Cluster,
    ) -> u64 {
        let mut count = 0;
        while count < room && self.next_retry() <= now {
            let (_, retry) = self.retries.pop_first().expect("one is due");
            self.find_first_retry();
            let chance = cluster.partitions[retry.id.partition].chance;
            let job = self.store(retry.id, retry.entry, chance, now, rules, cluster.catalog);
            (job.attempt, job.from_retry_topic) = (retry.attempt, true);
            let (ticket, exclusion) = (job.ticket, job.exclusion);
            self.dispatcher.add(ticket, exclusion);
            count += 1;
        }
        count
    }

    /// Takes one record while no job is ready, and starts it if it can start. Returns how long that
    /// keeps a worker busy.
    #[inline(always)]
    pub fn accept_one(
        &mut self,
        id: RecordId,
        now: Nanos,
        rules: &Rules,
        handler: &Handler,
        cluster: &mut Cluster,
    ) -> u128 {
        let job = self.take(id, now, rules, cluster);
        let (ticket, exclusion, time) =
            (job.ticket, job.exclusion, job.time(handler, cluster.catalog));
        if self.workers_taken >= rules.config.pool.workers {
            self.dispatcher.add(ticket, exclusion);
        } else if self.dispatcher.join_line(ticket, exclusion) {
            self.workers_taken += 1;
            if self.dispatcher.try_lock(ticket, exclusion) {
                return self.begin_attempt(ticket, now..now + time, rules, cluster);
            }
        }
        0
    }

    #[inline(always)]
    fn run(&mut self, ticket: Ticket, ends: AttemptEnd) {
        let job = &mut self.jobs[ticket.slot()];
        (job.state, job.ends) = (State::Running, ends);
        self.timers.push(Timer { time: ends.finish(), ticket });
    }

    /// Makes a first attempt's job.
    #[inline(always)]
    fn store(
        &mut self,
        id: RecordId,
        entry: Entry,
        chance: Chance,
        polled_at: Nanos,
        rules: &Rules,
        catalog: &Catalog,
    ) -> &mut Job {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.jobs.push(Job::default());
            self.jobs.len() - 1
        });
        self.tickets += 1;
        let exclusion = Exclusion::of(id.partition, &entry, rules, catalog);
        let (job, ticket) = (&mut self.jobs[slot], Ticket::new(self.tickets, slot));
        let state = State::Waiting;
        *job = Job { entry, id, ticket, exclusion, chance, polled_at, state, ..Job::default() };
        job
    }

    fn queue_retry(&mut self, retry: Retry) {
        self.tickets += 1;
        self.retries.insert((retry.due, self.tickets), retry);
        self.find_first_retry();
    }

    /// Takes over one worker's batch, which can neither fail nor outlive its partitions.
    pub fn adopt(&mut self, batch: Batch, polled_at: Nanos, rules: &Rules, cluster: &mut Cluster) {
        batch.spans().for_each(|&span| self.accept(span, polled_at, rules, cluster));
        if batch.running {
            let ticket = self.dispatcher.next().expect("the running record came first");
            self.dispatcher.try_lock(ticket, self.jobs[ticket.slot()].exclusion);
            self.run(ticket, batch.ends);
            self.workers_taken += 1;
        }
    }

    // ---- Working

    /// Starts what free workers can take, and returns how long that keeps them busy.
    #[inline(never)]
    pub fn start(
        &mut self,
        now: Nanos,
        rules: &Rules,
        handler: &Handler,
        cluster: &mut Cluster,
    ) -> u128 {
        let mut busy = 0;
        while now >= self.held_until {
            let ticket = if let Some(ticket) = self.starting.pop_front() {
                ticket
            } else if self.workers_taken < rules.config.pool.workers
                && let Some(ticket) = self.dispatcher.next()
            {
                self.workers_taken += 1;
                if !self.dispatcher.try_lock(ticket, self.jobs[ticket.slot()].exclusion) {
                    continue;
                }
                ticket
            } else {
                break;
            };
            let time = self.jobs[ticket.slot()].time(handler, cluster.catalog);
            busy += self.begin_attempt(ticket, now..now + time, rules, cluster);
        }
        busy
    }

    /// Returns how long the handler's `work` and its call to a downstream keep a worker busy.
    #[inline(always)]
    fn begin_attempt(
        &mut self,
        ticket: Ticket,
        work: Range<Nanos>,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> u128 {
        let ends = cluster.limits.queue_for_downstream(work.clone(), rules);
        self.run(ticket, ends);
        (ends.finish() - work.start).into()
    }

    /// The time from which [`Pool::start`] has something to do.
    #[inline]
    pub fn can_start_at(&self, rules: &Rules) -> Nanos {
        let has_worker = self.workers_taken < rules.config.pool.workers;
        let ready = !self.starting.is_empty() || has_worker && self.dispatcher.has_ready();
        if ready { self.held_until } else { Nanos::MAX }
    }

    /// Whether every job is running.
    #[inline]
    pub fn is_all_under_way(&self) -> bool {
        self.timers.count() as u64 == self.in_flight() && self.backing_off == 0
    }

    #[inline]
    pub fn next_timer(&self) -> Nanos {
        self.timers.next()
    }

    /// Ends the next attempt or back-off. Returns the record if its owner may now commit it.
    #[inline(always)]
    pub fn fire(
        &mut self,
        consumer: u32,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> Option<RecordId> {
        let Timer { time: now, ticket } = self.timers.pop();
        let job = &mut self.jobs[ticket.slot()];
        if let State::BackingOff { with_worker } = job.state {
            job.state = State::Waiting;
            self.backing_off -= 1;
            if with_worker {
                self.starting.push_back(ticket)
            } else {
                self.dispatcher.again(ticket)
            }
            return None;
        }
        let failure = match &rules.config.failures {
            Some(failures) if job.fails(failures, cluster.catalog) => Some(failures),
            _ => None,
        };
        let retry = failure.filter(|it| it.retries.is_none_or(|retries| job.attempt < retries));
        // A transaction that a fenced member tries to commit is aborted whole.
        if !(job.orphan && rules.config.sink.is_transactional()) {
            let outcome = match (failure, retry) {
                (None, _) => Outcome::Handled,
                (_, Some(_)) => Outcome::Retried,
                (_, None) => Outcome::DeadLetter,
            };
            let handling = Handling::new(job.id.partition, job.id.offset, job.entry, consumer, now);
            cluster.handlings.push(Handling { outcome, ..handling });
        }
        if let Some(failures) = retry {
            let due = now + backoff(failures, job.attempt);
            job.attempt = job.attempt.saturating_add(1);
            if failures.via == RetryVia::InPlace && !job.abandoned {
                let with_worker =
                    rules.config.pool.workers == 1 || matches!(job.exclusion, Exclusion::Lock(_));
                job.state = State::BackingOff { with_worker };
                self.backing_off += 1;
                match with_worker {
                    true => self.back_offs.add(now, due),
                    false => self.workers_taken -= 1,
                }
                self.timers.push(Timer { time: due, ticket });
                return None;
            } else if !job.orphan {
                let retry = job.as_retry(due);
                self.queue_retry(retry);
            } else if !job.from_retry_topic {
                self.failed_orphans.push(job.as_retry(due));
            }
        }
        self.retire(ticket)
    }

    #[inline(always)]
    fn retire(&mut self, ticket: Ticket) -> Option<RecordId> {
        let job = &mut self.jobs[ticket.slot()];
        job.state = State::Vacant;
        self.vacant.push(ticket.slot());
        self.workers_taken -= 1;
        self.orphans -= usize::from(job.orphan);
        if let Some(next) = self.dispatcher.finish(ticket, job.exclusion, job.chance) {
            self.starting.push_back(next);
        }
        (!job.orphan && !job.from_retry_topic).then_some(job.id)
    }

    // ---- Taking stock

    fn held(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.state != State::Vacant).take(self.in_flight() as usize)
    }

    pub fn holds(&self, id: RecordId) -> bool {
        self.finish_of(id).is_some()
    }

    /// When the latest attempt at this record is over, if it has the record.
    pub fn finish_of(&self, RecordId { partition, offset }: RecordId) -> Option<Nanos> {
        let job = self.held().find(|job| (job.id.partition, job.id.offset) == (partition, offset));
        job.map(|job| job.ends.finish())
    }

    /// The records of its own partitions that workers are handling, and when each will be done.
    pub fn running(&self) -> impl Iterator<Item = (RecordId, Nanos)> {
        let own = self.held().filter(|job| !job.orphan && !job.from_retry_topic);
        own.filter(|job| job.state == State::Running).map(|job| (job.id, job.ends.finish()))
    }

    /// The pool will not be empty before this time.
    pub fn lasts_until(
        &self,
        clock: Nanos,
        rules: &Rules,
        handler: &Handler,
        cluster: &Cluster,
    ) -> Nanos {
        let waiting = self.held().filter(|job| job.state == State::Waiting);
        let work =
            waiting.fold(0, |sum: Nanos, it| sum.saturating_add(it.time(handler, cluster.catalog)));
        let workers = Nanos::from(rules.config.pool.workers.max(self.workers_taken));
        let timers = self.timers.iter().map(|timer| timer.time);
        timers.fold(clock.saturating_add(work / workers), Nanos::max)
    }

    /// Worker time that has been counted as busy and lies after `now`.
    pub fn busy_after(&self, now: Nanos) -> u128 {
        let running = self.timers.iter().map(|timer| &self.jobs[timer.ticket.slot()]);
        let left = running.map(|job| job.ends.finish()).chain([self.held_until]);
        left.map(|until| u128::from(until.saturating_sub(now))).sum()
    }

    /// This looks at few jobs besides those that have a worker, since a full pool has thousands.
    pub fn oldest_poll(&self) -> Option<Nanos> {
        let started = self.timers.iter().map(|it| it.ticket).chain(self.starting.iter().copied());
        let oldest = started.chain(self.dispatcher.oldest()).min();
        let polled_at = oldest.map(|ticket| self.jobs[ticket.slot()].polled_at);
        debug_assert_eq!(polled_at, self.held().map(|job| job.polled_at).min());
        polled_at
    }

    /// Every record that it has, retries included.
    pub fn records(&self) -> impl Iterator<Item = (RecordId, &Entry)> {
        let jobs = self.held().map(|job| (job.id, &job.entry));
        jobs.chain(self.retries.values().map(|retry| (retry.id, &retry.entry)))
    }

    /// The size includes 64 bytes for each job's place in the queues and among the timers.
    pub fn bytes(&self) -> usize {
        self.jobs.capacity() * (size_of::<Job>() + 64)
            + self.dispatcher.bytes()
            + self.retries.len() * 2 * size_of::<(Nanos, u64, Retry)>()
    }
}
