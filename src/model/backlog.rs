//! Where ordinary queueing ends and a backlog begins.

use super::{Commit, Failures, Group, GroupId, Pauses, Producer, Protocol, RetryVia, Setup};
use crate::units::{Nanos, SECOND, seconds};

/// So few records waiting for one consumer never count as a backlog.
pub const NO_BACKLOG: u64 = 10;

/// A partition has a backlog while its lag is above both `records` and the input of the last `wait`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UsualQueue {
    pub wait: Nanos,
    pub records: u64,
    /// Whether a single record that is being handled can take longer than `wait`.
    has_slow_records: bool,
}

impl UsualQueue {
    #[cfg(test)]
    pub fn new(wait: Nanos, records: u64) -> Self {
        Self { wait, records, has_slow_records: false }
    }

    /// For the records of one tenant, which may be very few and still wait behind a backlog.
    pub fn of_one_tenant(self) -> Self {
        Self { records: if self.has_slow_records { self.records } else { 0 }, ..self }
    }

    /// The most that can wait for one consumer with this input a second.
    pub fn most_at(self, input: f64) -> f64 {
        (input * seconds(self.wait)).max(self.records.max(NO_BACKLOG) as f64)
    }
}

impl Pauses {
    /// The time from a pause's start by which it must be worked off to be no backlog. A consumer
    /// that is 95% busy takes twenty times its length.
    pub fn longest_wait(self) -> Nanos {
        self.every.min(20 * self.time)
    }
}

impl Group {
    /// Its regular pauses, unless one can cost a consumer its session.
    pub fn routine_pauses(&self) -> Option<Pauses> {
        self.pauses.filter(|pauses| self.membership.session_outlasts(pauses.time))
    }

    pub fn pauses_can_evict(&self) -> bool {
        self.pauses != self.routine_pauses()
            && !matches!(self.membership.protocol, Protocol::Manual(_))
    }
}

impl Setup {
    /// The longest interval at which the transactions that a group waits for are committed.
    fn longest_transaction(&self, reader: GroupId) -> Nanos {
        let awaited = self.emits().filter(|&(writer, emit)| {
            self.groups[reader].topics.contains(&emit.route.topic)
                && self.is_read_committed(writer, emit)
        });
        let interval = |(writer, _): (GroupId, _)| match self.groups[writer].commit {
            Commit::Watermark { interval } => interval,
            _ => 0,
        };
        awaited.map(interval).max().unwrap_or(0)
    }

    /// What may wait on a partition of this group without being a backlog.
    pub fn usual_queue(&self, id: GroupId) -> UsualQueue {
        let group = &self.groups[id];
        let (handler, workers) = (&group.handler, f64::from(group.pool.workers));
        let queueing = (NO_BACKLOG as f64 * handler.mean_ns / workers).max(SECOND as f64);
        // A record waits for the poll before its own, and then for its own. Polls lengthen with the
        // load, to ten batch times when handling takes nine tenths of the consumer's time.
        let batch = (handler.batch_time + group.commit_wait()) as f64;
        let full_poll = batch + f64::from(group.fetch.max_poll_records) * handler.mean_ns / workers;
        let polls = 2.0 * full_poll.min(10.0 * batch);
        // Records that back off or stall are there all the time, in numbers that vary by chance.
        let stalls = handler.stalls.map_or(0.0, |stalls| stalls.chance * stalls.time as f64);
        // But one worker that retries in place is held up, and if most attempts fail it is an outage.
        let blocks_queue = matches!(group.delivery, super::Delivery::MessageGroups(_));
        let is_routine = |it: &&Failures| {
            it.rate < 0.5 && (workers > 1.0 || it.via != RetryVia::InPlace && !blocks_queue)
        };
        let backoff = group
            .failures
            .as_ref()
            .filter(is_routine)
            .map_or(0.0, |it| it.mean_retries().1 * SECOND as f64);
        let own = handler.mean_ns + 2.0 * (stalls + backoff);
        // A whole batch arrives at once.
        let queueing = queueing + self.longest_linger() as f64;
        let held = if group.fetch.waits_for_bytes() { group.fetch.max_wait } else { 0 };
        let fetching = group.fetch.delivery_delay
            + 2 * group.round_trip()
            + held
            + self.longest_transaction(id);
        let wait = fetching + (queueing + polls + own).min(1e17) as Nanos;

        // By Little's law, a pool has no more records in hand than its input brings in their time.
        let producers = self.producers.iter();
        let highest = |producer: &Producer| producer.rate * producer.highest_factor();
        let input: f64 = match self.chain.depths[id] {
            0 => producers.map(highest).sum(),
            _ => self.flows(|producer| highest(&self.producers[producer]))[id],
        };
        let dearest = handler.tenant_costs.iter().map(|cost| cost.1).fold(1.0, f64::max);
        let in_hand = (1.0 + 2.0 * input * dearest * handler.mean_ns / 1e9).min(workers) as u64;
        let partitions: u32 = group.topics.iter().map(|&topic| self.topics[topic].partitions).sum();
        let sharing = u64::from(partitions.div_ceil(group.consumers.max(1)).max(1));
        // By chance one partition can have a few times its share of the workers.
        let records = (NO_BACKLOG + in_hand * sharing.min(3)) / sharing;
        UsualQueue { wait, records, has_slow_records: 10.0 * dearest * own > wait as f64 }
    }
}
