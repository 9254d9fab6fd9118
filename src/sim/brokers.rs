//! Which brokers lead and follow each partition at any time.
//!
//! Restarts are known from the timeline, so a request's fate can be worked out when it is sent.

use std::ops::Range;

use super::catalog::Catalog;
use super::fast_path::FastPath;
use crate::model::{Action, Replicas, Scenario, Setup};
use crate::units::{Nanos, SECOND};

/// How often the controller gives partitions back to their preferred leaders.
const IMBALANCE_CHECK: Nanos = 300 * SECOND;

/// Where no broker is declared there are this many, and the first leads every partition.
const UNDECLARED: usize = 3;

pub struct Brokers {
    /// Each log's preferred leader, and how many brokers keep it.
    logs: Vec<(usize, Replicas)>,
    /// Each broker's outages, in time order.
    outages: Vec<Vec<Outage>>,
    /// The times at which a leader may change, in rising order.
    changes: Vec<Nanos>,
    /// The time between two changes that the run has reached. For all of it, each log has the leader
    /// in `states`, and its high watermark can move from the time given there.
    present: Range<Nanos>,
    states: Vec<(usize, Nanos)>,
    /// Otherwise the cluster is taken to be so large that no request waits for another.
    pub are_declared: bool,
    /// Whether no event sets leaders.
    pub keep_leaders: bool,
}

#[derive(Clone, Copy)]
pub struct Outage {
    pub from: Nanos,
    /// When the controller takes the broker for gone.
    noticed_at: Nanos,
    until: Nanos,
    /// When it gets its partitions back.
    restored_at: Nanos,
    pub is_crash: bool,
}

impl Brokers {
    pub fn new(scenario: &Scenario, catalog: &Catalog) -> Self {
        let are_declared = !scenario.setup.brokers.is_empty();
        let count = if are_declared { scenario.setup.brokers.len() } else { UNDECLARED };
        let (mut outages, mut changes) = (vec![Vec::new(); count], Vec::new());
        for step in &scenario.timeline {
            if let Action::BrokerRestart(restart) = step.action {
                let (from, until) = (step.at, step.at + restart.downtime);
                let noticed_at = from + restart.session_timeout.unwrap_or(0);
                let restored_at = until.next_multiple_of(IMBALANCE_CHECK);
                let is_crash = restart.session_timeout.is_some();
                outages[restart.broker].push(Outage {
                    from,
                    noticed_at,
                    until,
                    restored_at,
                    is_crash,
                });
                changes.extend([from, noticed_at, until, restored_at]);
            }
        }
        changes.sort_unstable();
        let keeps_leaders = |setup: &Setup| {
            setup.topics.iter().zip(&scenario.setup.topics).all(|(a, b)| a.leaders == b.leaders)
        };
        let keep_leaders = scenario.setups().all(|it| keeps_leaders(it.1));
        let mut brokers = Self {
            logs: Vec::new(),
            present: 0..0,
            states: Vec::new(),
            outages,
            changes,
            are_declared,
            keep_leaders,
        };
        brokers.configure(&scenario.setup, catalog);
        brokers
    }

    pub fn configure(&mut self, setup: &Setup, catalog: &Catalog) {
        let brokers = self.outages.len() as u32;
        let logs = catalog.topic_partitions.iter().map(|place| {
            let topic = &setup.topics[place.topic];
            let count = topic.replicas.count.min(brokers);
            let leader = topic.leaders.get(place.partition as usize).copied().unwrap_or(0);
            (leader, Replicas { count, min_in_sync: topic.replicas.min_in_sync.min(count) })
        });
        (self.logs, self.present) = (logs.collect(), 0..0);
    }

    /// Works out once what every request would ask, until the next change.
    pub fn move_to(&mut self, now: Nanos) {
        if self.ever_restart() && !self.present.contains(&now) && FastPath::KnownLeaders.take() {
            let state = |log| (self.leader(log, now), self.replicated_from(log, now));
            self.states = (0..self.logs.len()).map(state).collect();
            self.present = now..self.next_change(now).unwrap_or(Nanos::MAX);
        }
    }

    /// Whether any broker is ever down.
    #[inline]
    pub fn ever_restart(&self) -> bool {
        !self.changes.is_empty()
    }

    /// A lone replica keeps all that it has written, since no other log can take its place.
    pub fn has_followers(&self, log: usize) -> bool {
        self.logs[log].1.count > 1
    }

    /// The first time after `time` at which a leader may change.
    pub fn next_change(&self, time: Nanos) -> Option<Nanos> {
        self.changes.get(self.changes.partition_point(|&change| change <= time)).copied()
    }

    /// From `time` until then, every broker is up and keeps its partitions.
    pub fn calm_until(&self, time: Nanos) -> Nanos {
        let is_down = |broker| self.is_down(broker, time);
        match self.keep_leaders && !(0..self.outages.len()).any(is_down) {
            true => self.next_change(time).unwrap_or(Nanos::MAX),
            false => time,
        }
    }

    pub fn changes_at(&self, time: Nanos) -> bool {
        self.changes.binary_search(&time).is_ok()
    }

    /// The outage that is under way at `time`, or else the next one.
    #[inline]
    pub fn next_outage(&self, broker: usize, time: Nanos) -> Option<&Outage> {
        let outages = &self.outages[broker];
        outages.get(outages.partition_point(|outage| outage.until <= time))
    }

    pub fn is_down(&self, broker: usize, time: Nanos) -> bool {
        self.next_outage(broker, time).is_some_and(|outage| outage.from <= time)
    }

    /// Whether the broker has restarted, and has yet to get its partitions back.
    fn has_stood_down(&self, broker: usize, time: Nanos) -> bool {
        let outages = &self.outages[broker];
        let over = &outages[..outages.partition_point(|outage| outage.until <= time)];
        over.last().is_some_and(|outage| time < outage.restored_at)
    }

    /// The replicas that the controller counts on at `time`, in order of preference.
    fn in_sync(&self, log: usize, time: Nanos) -> impl Iterator<Item = usize> + Clone {
        let ((preferred, replicas), count) = (self.logs[log], self.outages.len());
        // One broker's partitions have different followers.
        let others = (0..count - 1).map(move |turn| 1 + (log / count + turn) % (count - 1));
        let steps = [0].into_iter().chain(others).take(replicas.count as usize);
        steps.map(move |step| (preferred + step) % count).filter(move |&broker| {
            self.next_outage(broker, time).is_none_or(|outage| time < outage.noticed_at)
        })
    }

    /// The leader that the controller names, which may be down.
    #[inline]
    pub fn leader(&self, log: usize, time: Nanos) -> usize {
        if self.present.contains(&time) { self.states[log].0 } else { self.elect(log, time) }
    }

    fn elect(&self, log: usize, time: Nanos) -> usize {
        let mut replicas = self.in_sync(log, time);
        let settled = replicas.clone().find(|&broker| !self.has_stood_down(broker, time));
        settled.or_else(|| replicas.next()).unwrap_or(self.logs[log].0)
    }

    /// The first time from `time` on at which the log has a leader that is up.
    pub fn served_from(&self, log: usize, time: Nanos) -> Nanos {
        self.first_time(time, |time| !self.is_down(self.leader(log, time), time))
    }

    /// The first time from `time` on at which the log's high watermark can move. It waits for every
    /// replica in sync, even one that has crashed, and for there to be enough of them.
    #[inline]
    pub fn replicated_from(&self, log: usize, time: Nanos) -> Nanos {
        if self.present.contains(&time) {
            return self.states[log].1.max(time);
        }
        self.first_time(time, |time| {
            let mut replicas = self.in_sync(log, time);
            replicas.clone().count() >= self.logs[log].1.min_in_sync as usize
                && !replicas.any(|broker| self.is_down(broker, time))
        })
    }

    /// The first time from `time` on at which `min.insync.replicas` is not what holds the log up.
    pub fn enough_replicas_from(&self, log: usize, time: Nanos) -> Nanos {
        let too_few = 1..self.logs[log].1.min_in_sync as usize;
        self.first_time(time, |time| !too_few.contains(&self.in_sync(log, time).count()))
    }

    /// Whether the leader refuses writes that ask for all replicas.
    #[inline]
    pub fn lacks_replicas(&self, log: usize, time: Nanos) -> bool {
        // The first test is the quicker one, and settles nearly every case.
        self.replicated_from(log, time) > time && self.enough_replicas_from(log, time) > time
    }

    fn first_time(&self, mut time: Nanos, holds: impl Fn(Nanos) -> bool) -> Nanos {
        while !holds(time) {
            time = self.next_change(time).expect("every outage ends");
        }
        time
    }
}
