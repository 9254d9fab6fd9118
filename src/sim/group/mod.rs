//! A consumer group's control plane: processes start, close, crash and freeze, and its delivery
//! decides which records each of them gets.

mod autoscale;
mod classic;
mod consumers;
mod coordinator;
mod delivery;
mod expiry;
mod incremental;
mod metadata;
mod migration;
mod overrun;
mod pauses;
mod pods;
mod queue;

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use self::autoscale::Autoscaling;
pub use self::consumers::Consumers;
use self::consumers::Intent;
use self::coordinator::Coordinator;
pub use self::delivery::Delivery;
use self::metadata::PartitionCount;
use self::pods::{Pods, Replacement};
pub use self::queue::Queue;
use super::chance::{Chance, Exponential};
use super::consume::{Cluster, Rules};
use crate::kafka::Scaler;
use crate::model::{
    Action, GroupId, Mechanisms, Protocol, Scenario, Setup, TopicPartition, Victim,
};
use crate::observed::{CauseKind, IncidentKind};
use crate::units::Nanos;

/// What every step of a delivery works on.
pub struct Context<'a, 'w> {
    pub now: Nanos,
    pub consumers: &'a mut Consumers,
    pub cluster: &'a mut Cluster<'w>,
}

pub struct Group {
    pub consumers: Consumers,
    pub delivery: Delivery,
    /// The scenario's shared mechanisms.
    shared: Mechanisms,
    ever_pooled: bool,
    pub pods: Pods,
    /// The consumers in the places below this should be running.
    wanted: u32,
    /// Tasks go by time, and then in the order in which they were planned.
    agenda: BTreeMap<(Nanos, u64), Task>,
    planned: u64,
    /// A manual assignment that waits for the group to stop, and the downtime after that.
    reassignment: Option<(Vec<Vec<TopicPartition>>, Nanos)>,
    /// While the group is empty: when its offsets expire, or `Nanos::MAX` once they have.
    offsets_expire_at: Option<Nanos>,
    autoscaling: Autoscaling,
    crashes: Xoshiro256PlusPlus,
    phases: Xoshiro256PlusPlus,
}

enum Task {
    Start(u32),
    Restart { place: u32, downtime: Nanos },
    Replace(Replacement),
    Retire(u32),
    RegularPause(u32),
    Thaw(u32),
    RandomCrash,
    Autoscale,
    Resume(Vec<Vec<TopicPartition>>),
}

impl Group {
    pub fn new(
        scenario: &Scenario,
        id: GroupId,
        shared: Mechanisms,
        chance: Chance,
        cluster: &mut Cluster,
    ) -> Self {
        let config = &scenario.setup.groups[id];
        let chance = chance.named("groups").named(&config.name);
        let ever_pooled = scenario.setups().any(|(_, setup)| setup.groups[id].pool.workers > 1);
        let rules = Rules::new(config, shared, ever_pooled);
        let consumers = Consumers::new(id, rules, &scenario.setup, cluster.catalog);
        let delivery = match &config.membership.protocol {
            _ if !config.delivery.has_owners() => {
                Delivery::Queue(Box::new(Queue::new(&consumers, chance)))
            }
            Protocol::Eager(_) | Protocol::Cooperative(_) | Protocol::Consumer(_) => {
                let random = chance.named("members").generator();
                Delivery::Subscribed(Box::new(Coordinator::new(&config.membership, random)))
            }
            Protocol::Manual(shares) => Delivery::Assigned(shares.clone()),
        };
        let mut group = Self {
            consumers,
            delivery,
            shared,
            ever_pooled,
            pods: Pods::new(config.consumers_per_pod),
            wanted: config.consumers,
            agenda: BTreeMap::new(),
            planned: 0,
            reassignment: None,
            offsets_expire_at: None,
            autoscaling: Autoscaling::default(),
            crashes: chance.named("crashes").generator(),
            phases: chance.named("phases").generator(),
        };
        for partition in &mut cluster.partitions[group.consumers.partitions.clone()] {
            partition.may_expire = config.offset_expiry.is_some();
        }
        group.make_room(group.wanted, 0, cluster);
        for consumer in 0..group.wanted {
            group.consumers.process(consumer).running = true;
            // The group has been running for a while, so its timers are out of step.
            group.consumers.restart_commit_timer(consumer, 0, group.phases.random());
        }
        group
            .delivery
            .form(group.wanted, &mut Context { now: 0, consumers: &mut group.consumers, cluster });
        if let Some(crashes) = config.random_crashes {
            group.plan_random_crash(crashes.from);
        }
        if let Some(rules) = &config.autoscaler {
            group.plan(Scaler::next_look(rules, 0), Task::Autoscale);
        }
        group
    }

    fn plan(&mut self, at: Nanos, task: Task) {
        self.planned += 1;
        self.agenda.insert((at, self.planned), task);
    }

    /// Adds a process for each number below `count` that has none yet.
    fn make_room(&mut self, count: u32, now: Nanos, cluster: &Cluster) {
        let first = self.consumers.processes.len() as u32;
        self.consumers.grow_to(count, cluster.catalog);
        if let Some(pauses) = self.consumers.rules.config.pauses {
            for consumer in first..count {
                let at = now + self.phases.random_range(1..=pauses.every);
                self.plan(at, Task::RegularPause(consumer));
            }
        }
    }

    // ---- The scenario's events

    pub fn reconfigure(&mut self, old: &Setup, new: &Setup, now: Nanos, cluster: &mut Cluster) {
        let Consumers { group, ref mut processes, ref rules, .. } = self.consumers;
        let (before, config) = (&old.groups[group], &new.groups[group]);
        if rules.takes_turns() || new.network.is_some() {
            processes
                .iter_mut()
                .for_each(|process| process.consumer.follow_limits(now, &process.rules, cluster));
            self.delivery.time_joins_afresh(now, &self.consumers, |_| true);
        }
        if config != before {
            let rules_for = |config| Arc::new(Rules::new(&config, self.shared, self.ever_pooled));
            let rules = rules_for(config.clone());
            // Processes that shared their rules go on sharing them.
            let mut changes: Vec<(Arc<Rules>, Arc<Rules>)> = Vec::new();
            for process in &mut self.consumers.processes {
                let old = process.rules.clone();
                let known =
                    changes.iter().find(|it| Arc::ptr_eq(&it.0, &old)).map(|it| it.1.clone());
                process.rules = known.unwrap_or_else(|| {
                    let new = rules_for(config.started_like(&old.config));
                    changes.push((old.clone(), new.clone()));
                    new
                });
                process.consumer.reconfigure(now, &old, &process.rules, cluster);
            }
            self.consumers.rules = rules;
        }
        if config.consumers != before.consumers {
            self.scale(config.consumers, now, 0, cluster);
        }
        for &topic in &config.topics {
            let partitions = new.topics[topic].partitions;
            if partitions > old.topics[topic].partitions {
                let context = &mut Context { now, consumers: &mut self.consumers, cluster };
                let noticed = self.delivery.notices_partitions_at(context);
                self.consumers.metadata.news.push((noticed, PartitionCount { topic, partitions }));
            }
        }
    }

    /// Carries out an action that names this group.
    pub fn act(&mut self, action: &Action, now: Nanos, cluster: &mut Cluster) {
        match *action {
            Action::Crash { victim, restart_after, .. } => {
                if let Some(consumer) = self.find(victim, now, cluster) {
                    self.crash_pod(consumer, restart_after, now, cluster);
                }
            }
            Action::Pause { victim, time, .. } => {
                if let Some(consumer) = self.find(victim, now, cluster) {
                    self.consumers.note(now, Some(consumer), IncidentKind::Paused);
                    self.freeze(consumer, now, time);
                }
            }
            Action::RollingRestart { interval, downtime, surge, .. } => {
                self.roll(now, interval, downtime, surge)
            }
            Action::Reassign { ref assignment, downtime, .. } => {
                self.scale(0, now, 0, cluster);
                self.reassignment = Some((assignment.clone(), downtime));
            }
            Action::Set(_)
            | Action::Throttle(_)
            | Action::Unthrottle
            | Action::Migrate(_)
            | Action::BrokerRestart(_) => {
                unreachable!("not an action on a group")
            }
        }
    }

    fn find(&mut self, victim: Victim, now: Nanos, cluster: &Cluster) -> Option<u32> {
        let found = match victim {
            Victim::Consumer(place) => {
                self.consumers.running().find(|&it| it == self.pods.consumer_in(place))
            }
            Victim::OwnerOf(place) => cluster
                .catalog
                .group_partition(self.consumers.group, place)
                .and_then(|partition| cluster.partitions[partition].owner),
        };
        if found.is_none() {
            self.consumers.note(now, None, IncidentKind::Missed);
        }
        found
    }

    // ---- Processes

    fn scale(&mut self, wanted: u32, now: Nanos, startup_time: Nanos, cluster: &Cluster) {
        let before = std::mem::replace(&mut self.wanted, wanted);
        self.make_room(wanted, now, cluster);
        for place in before..wanted {
            self.plan(now + startup_time, Task::Start(self.pods.consumer_in(place)));
        }
        (wanted..before).for_each(|place| self.ask_to_close(self.pods.consumer_in(place), None));
    }

    fn start(&mut self, consumer: u32, now: Nanos) {
        if self.pods.place_of(consumer) >= self.wanted {
            return;
        }
        let process = &mut self.consumers.processes[consumer as usize];
        if !process.running {
            process.rules = self.consumers.rules.clone();
            (process.running, process.intent) = (true, Some(Intent::Join));
            self.consumers.restart_commit_timer(consumer, now, 0.0);
        } else if let Some(Intent::Close { restart_after }) = &mut process.intent {
            restart_after.get_or_insert(0);
        }
    }

    fn ask_to_close(&mut self, consumer: u32, restart_after: Option<Nanos>) {
        let process = self.consumers.process(consumer);
        if process.running {
            process.intent = Some(Intent::Close { restart_after });
        }
    }

    fn crash(
        &mut self,
        consumer: u32,
        restart_after: Option<Nanos>,
        now: Nanos,
        cluster: &mut Cluster,
    ) {
        self.consumers.note(now, Some(consumer), IncidentKind::Crashed);
        let context = &mut Context { now, consumers: &mut self.consumers, cluster };
        self.delivery.depart(consumer, CauseKind::Crash, None, context);
        self.stopped(consumer, restart_after, now);
    }

    fn close(
        &mut self,
        consumer: u32,
        restart_after: Option<Nanos>,
        now: Nanos,
        cluster: &mut Cluster,
    ) {
        if !std::mem::replace(&mut self.consumers.process(consumer).is_closing, true) {
            self.consumers.note(now, Some(consumer), IncidentKind::Closed);
            self.consumers.commit_on_revoke(consumer, now, cluster);
            self.consumers.revoke(consumer, &[], now, cluster);
            // It says goodbye only after its commit and its callback.
            if !self.consumers.polls_at(consumer, now) {
                return;
            }
        }
        let leaves = self.consumers.rules.config.client.leaves_as_it_closes();
        let context = &mut Context { now, consumers: &mut self.consumers, cluster };
        self.delivery.depart(
            consumer,
            CauseKind::Revocation,
            leaves.then_some(IncidentKind::Closed),
            context,
        );
        self.stopped(consumer, restart_after, now);
    }

    fn stopped(&mut self, consumer: u32, restart_after: Option<Nanos>, now: Nanos) {
        let process = self.consumers.process(consumer);
        let planned = match process.intent.take() {
            Some(Intent::Close { restart_after }) => restart_after,
            _ => None,
        };
        (process.running, process.is_closing, process.frozen) = (false, false, 0..0);
        process.late_commit.clear();
        if let Some(wait) = restart_after.or(planned) {
            self.plan(now + wait, Task::Start(consumer));
        }
    }

    // ---- Time

    /// Does all that is due at `now`. It changes nothing at any other time.
    pub fn control(&mut self, now: Nanos, setup: &Setup, cluster: &mut Cluster) {
        loop {
            while let Some(due) = self.agenda.first_entry().filter(|due| due.key().0 <= now) {
                let task = due.remove();
                self.carry_out(task, now, setup, cluster);
            }
            let mut acted = false;
            for consumer in 0..self.consumers.processes.len() as u32 {
                let Some(intent) = self.consumers.process(consumer).intent else { continue };
                if !self.consumers.polls_at(consumer, now) {
                    continue;
                }
                acted = true;
                self.hear_late_commit(consumer, now, cluster);
                if let Intent::Close { restart_after } = intent {
                    self.close(consumer, restart_after, now, cluster);
                } else if self.delivery.refuses(consumer) {
                    self.consumers.note(now, Some(consumer), IncidentKind::Refused);
                    self.stopped(consumer, None, now);
                } else {
                    self.consumers.process(consumer).intent = None;
                    self.consumers.note(now, Some(consumer), IncidentKind::Joined);
                    self.delivery.join(
                        consumer,
                        &mut Context { now, consumers: &mut self.consumers, cluster },
                    );
                }
            }
            acted |= self.replace_a_pod(now, cluster);
            let stopped = |_: &mut _| self.consumers.running().next().is_none();
            if let Some((shares, downtime)) = self.reassignment.take_if(stopped) {
                self.plan(now + downtime, Task::Resume(shares));
                acted = true;
            }
            let context = &mut Context { now, consumers: &mut self.consumers, cluster };
            while context.consumers.metadata.learn(now) {
                context.consumers.note(now, None, IncidentKind::PartitionsAdded);
                self.delivery.partitions_added(context);
            }
            if !(self.delivery.control(context) || acted) {
                self.count_pods(now);
                return self.expire_offsets(now, cluster);
            }
        }
    }

    fn hear_late_commit(&mut self, consumer: u32, now: Nanos, cluster: &mut Cluster) {
        let process = self.consumers.process(consumer);
        for next in process.late_commit.drain(..).filter(|_| self.delivery.takes_outside_commits())
        {
            let partition = &mut cluster.partitions[next.partition];
            if partition.owner.is_none() && partition.commit.offset < Some(next.offset) {
                process.consumer.commit_late(next, now, partition);
            }
        }
    }

    fn carry_out(&mut self, task: Task, now: Nanos, setup: &Setup, cluster: &mut Cluster) {
        let config = &self.consumers.rules.config;
        match task {
            Task::Start(consumer) => self.start(consumer, now),
            Task::Restart { place, downtime } => {
                self.ask_to_close(self.pods.consumer_in(place), Some(downtime))
            }
            Task::Replace(replacement) => self.pods.replacements.push_back(replacement),
            // It starts again if the group has grown into its place meanwhile.
            Task::Retire(consumer) => self.ask_to_close(consumer, Some(0)),
            Task::RegularPause(consumer) => {
                self.pause_regularly(consumer, now, |group, time| group.freeze(consumer, now, time))
            }
            Task::Thaw(consumer) => self.consumers.thaw(consumer, now, None, cluster),
            Task::RandomCrash => {
                let restart_after = config.random_crashes.map(|crashes| crashes.restart_after);
                let running: Vec<u32> = self.consumers.running().collect();
                let pick = (self.crashes.random::<f64>() * running.len() as f64) as usize;
                if let Some(&consumer) = running.get(pick) {
                    self.crash_pod(consumer, restart_after, now, cluster);
                }
                self.plan_random_crash(now);
            }
            Task::Autoscale => self.autoscale(now, setup, cluster),
            Task::Resume(shares) => {
                let count = shares.len() as u32;
                for consumer in self.consumers.running().collect::<Vec<_>>() {
                    self.consumers.take(consumer, &[], CauseKind::Revocation, now, cluster);
                    self.consumers.process(consumer).intent.get_or_insert(Intent::Join);
                }
                self.consumers.complete_rebalance(0, now);
                self.delivery = Delivery::Assigned(shares);
                self.scale(count, now, 0, cluster);
            }
        }
    }

    fn plan_random_crash(&mut self, after: Nanos) {
        let crashes =
            self.consumers.rules.config.random_crashes.expect("planned for these crashes");
        let at = after + Exponential::new(crashes.every as f64).span(self.crashes.random()).max(1);
        if at < crashes.until {
            self.plan(at, Task::RandomCrash);
        }
    }

    /// A time after `now` before which nothing is due.
    pub fn next_deadline(&mut self, now: Nanos, cluster: &mut Cluster) -> Nanos {
        let mut next = self.next_task().min(self.offsets_expire_at.unwrap_or(Nanos::MAX));
        next = self.consumers.metadata.news.iter().fold(next, |next, news| next.min(news.0));
        for consumer in 0..self.consumers.processes.len() as u32 {
            if self.consumers.process(consumer).intent.is_some() {
                next = next.min(self.consumers.earliest_poll(consumer, now, cluster));
            }
        }
        next.min(self.delivery.next_deadline(&mut Context {
            now,
            consumers: &mut self.consumers,
            cluster,
        }))
    }
}
