//! A consumer group's control plane: processes start, close, crash and freeze, and the coordinator
//! moves partitions among them.

mod classic;
mod coordinator;
mod fleet;
mod incremental;

use std::collections::BTreeMap;

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use self::coordinator::{Coordinator, Scene};
pub use self::fleet::Fleet;
use self::fleet::Intent;
use super::chance::{Chance, Exponential};
use super::consume::{Lane, Rules, World};
use crate::kafka::Scaler;
use crate::model::{Action, GroupId, OffsetReset, Scenario, Setup, TopicPartition, Victim};
use crate::observed::{CauseKind, IncidentKind};
use crate::units::Nanos;

pub struct Group {
    id: GroupId,
    pub fleet: Fleet,
    pub coordinator: Coordinator,
    /// Consumers numbered below this should be running.
    wanted: u32,
    /// By time, then in the order planned.
    agenda: BTreeMap<(Nanos, u64), Task>,
    planned: u64,
    /// A manual assignment that waits for the group to stop, and the downtime after that.
    reassignment: Option<(Vec<Vec<TopicPartition>>, Nanos)>,
    scaler: Option<Scaler>,
    crashes: Xoshiro256PlusPlus,
    phases: Xoshiro256PlusPlus,
}

enum Task {
    Start(u32),
    Restart { consumer: u32, downtime: Nanos },
    RegularPause(u32),
    Thaw(u32),
    RandomCrash,
    Autoscale,
    Resume(Vec<Vec<TopicPartition>>),
}

impl Group {
    pub fn new(scenario: &Scenario, id: GroupId, chance: Chance, world: &mut World) -> Self {
        let config = &scenario.setup.groups[id];
        let chance = chance.named("groups").named(&config.name);
        let lanes = world.catalog.lanes_of_group[id].clone();
        let mut group = Self {
            id,
            fleet: Fleet::new(Rules::new(scenario, id, config), lanes),
            coordinator: Coordinator::new(id, &scenario.setup, chance.named("members").generator()),
            wanted: config.consumers,
            agenda: BTreeMap::new(),
            planned: 0,
            reassignment: None,
            scaler: config.autoscaler.as_ref().map(Scaler::new),
            crashes: chance.named("crashes").generator(),
            phases: chance.named("phases").generator(),
        };
        group.make_room(0, world);
        for consumer in 0..group.wanted {
            group.fleet.process(consumer).running = true;
            // The group has been running for a while, so its timers are out of step.
            group.fleet.restart_commit_timer(consumer, 0, group.phases.random());
        }
        group.coordinator.form(group.wanted, &mut Scene { now: 0, fleet: &mut group.fleet, world });
        if let Some(crashes) = config.random_crashes {
            group.plan_random_crash(crashes.from);
        }
        if group.scaler.is_some() {
            group.plan(Scaler::PERIOD, Task::Autoscale);
        }
        group
    }

    fn plan(&mut self, at: Nanos, task: Task) {
        self.planned += 1;
        self.agenda.insert((at, self.planned), task);
    }

    /// Adds a process for each wanted number that has none yet.
    fn make_room(&mut self, now: Nanos, world: &World) {
        let first = self.fleet.processes.len() as u32;
        self.fleet.grow_to(self.wanted, world.catalog);
        if let Some(pauses) = self.fleet.rules.config.pauses {
            for consumer in first..self.wanted {
                let at = now + self.phases.random_range(1..=pauses.every);
                self.plan(at, Task::RegularPause(consumer));
            }
        }
    }

    // ---- The scenario's events

    pub fn reconfigure(
        &mut self,
        scenario: &Scenario,
        [old, new]: [&Setup; 2],
        now: Nanos,
        world: &mut World,
    ) {
        let (config, Fleet { processes, rules, .. }) = (&new.groups[self.id], &mut self.fleet);
        if rules.coupled {
            processes
                .iter_mut()
                .for_each(|process| process.consumer.follow_pacers(now, rules, world));
        }
        if *config != old.groups[self.id] {
            let rules = Rules::new(scenario, self.id, config);
            for process in &mut self.fleet.processes {
                process.consumer.reconfigure(now, &self.fleet.rules, &rules, world);
            }
            self.fleet.rules = rules;
        }
        if config.consumers != old.groups[self.id].consumers {
            self.scale(config.consumers, now, 0, world);
        }
        for &topic in &config.topics {
            let partitions = new.topics[topic].partitions;
            if partitions > old.topics[topic].partitions {
                let scene = &mut Scene { now, fleet: &mut self.fleet, world };
                self.coordinator.partitions_added(topic, partitions, scene);
            }
        }
    }

    /// Carries out an action that names this group.
    pub fn act(&mut self, action: &Action, now: Nanos, world: &mut World) {
        match *action {
            Action::Crash { victim, restart_after, .. } => {
                if let Some(consumer) = self.find(victim, now, world) {
                    self.crash(consumer, restart_after, now, world);
                }
            }
            Action::Pause { victim, time, .. } => {
                if let Some(consumer) = self.find(victim, now, world) {
                    self.fleet.note(now, Some(consumer), IncidentKind::Paused);
                    self.freeze(consumer, now, time);
                }
            }
            Action::RollingRestart { interval, downtime, .. } => {
                for consumer in 0..self.wanted {
                    let at = now.saturating_add(interval.saturating_mul(consumer.into()));
                    self.plan(at, Task::Restart { consumer, downtime });
                }
            }
            Action::Reassign { ref assignment, downtime, .. } => {
                self.scale(0, now, 0, world);
                self.reassignment = Some((assignment.clone(), downtime));
            }
            _ => unreachable!("not an action on a group"),
        }
    }

    fn find(&mut self, victim: Victim, now: Nanos, world: &World) -> Option<u32> {
        let found = match victim {
            Victim::Consumer(number) => self.fleet.running().find(|&it| it == number),
            Victim::OwnerOf(place) => {
                world.catalog.lane_of(self.id, place).and_then(|lane| world.lanes[lane].owner)
            }
        };
        if found.is_none() {
            self.fleet.note(now, None, IncidentKind::Missed);
        }
        found
    }

    // ---- Processes

    fn scale(&mut self, wanted: u32, now: Nanos, startup_time: Nanos, world: &World) {
        let before = std::mem::replace(&mut self.wanted, wanted);
        self.make_room(now, world);
        (before..wanted).for_each(|consumer| self.plan(now + startup_time, Task::Start(consumer)));
        (wanted..before).for_each(|consumer| self.ask_to_close(consumer, None));
    }

    fn start(&mut self, consumer: u32, now: Nanos) {
        if consumer >= self.wanted {
            return;
        }
        let process = self.fleet.process(consumer);
        if !process.running {
            (process.running, process.intent) = (true, Some(Intent::Join));
            self.fleet.restart_commit_timer(consumer, now, 0.0);
        } else if let Some(Intent::Close { restart_after }) = &mut process.intent {
            restart_after.get_or_insert(0);
        }
    }

    fn ask_to_close(&mut self, consumer: u32, restart_after: Option<Nanos>) {
        let process = self.fleet.process(consumer);
        if process.running {
            process.intent = Some(Intent::Close { restart_after });
        }
    }

    fn crash(
        &mut self,
        consumer: u32,
        restart_after: Option<Nanos>,
        now: Nanos,
        world: &mut World,
    ) {
        self.fleet.note(now, Some(consumer), IncidentKind::Crashed);
        let scene = &mut Scene { now, fleet: &mut self.fleet, world };
        self.coordinator.depart(consumer, CauseKind::Crash, None, scene);
        self.stopped(consumer, restart_after, now);
    }

    fn close(
        &mut self,
        consumer: u32,
        restart_after: Option<Nanos>,
        now: Nanos,
        world: &mut World,
    ) {
        self.fleet.note(now, Some(consumer), IncidentKind::Closed);
        self.fleet.commit_on_revoke(consumer, now, world);
        let scene = &mut Scene { now, fleet: &mut self.fleet, world };
        self.coordinator.depart(consumer, CauseKind::Revocation, Some(IncidentKind::Closed), scene);
        self.stopped(consumer, restart_after, now);
    }

    fn stopped(&mut self, consumer: u32, restart_after: Option<Nanos>, now: Nanos) {
        let process = self.fleet.process(consumer);
        let planned = match process.intent.take() {
            Some(Intent::Close { restart_after }) => restart_after,
            _ => None,
        };
        (process.running, process.frozen) = (false, 0..0);
        process.late_commit.clear();
        if let Some(wait) = restart_after.or(planned) {
            self.plan(now + wait, Task::Start(consumer));
        }
    }

    fn freeze(&mut self, consumer: u32, now: Nanos, time: Nanos) {
        let process = &mut self.fleet.processes[consumer as usize];
        let from = if process.frozen.contains(&now) { process.frozen.start } else { now };
        process.frozen = from..process.frozen.end.max(now + time);
        process.consumer.freeze(now, process.frozen.end, &self.fleet.rules);
        self.plan(now + time, Task::Thaw(consumer));
    }

    // ---- Time

    /// What a process will do at its next poll.
    fn intent_of(&self, consumer: u32) -> Option<Intent> {
        let intent = self.fleet.processes[consumer as usize].intent;
        intent.filter(|&intent| intent != Intent::Join || !self.coordinator.refuses(consumer))
    }

    /// Does all that is due at `now`. It changes nothing at any other time.
    pub fn control(&mut self, now: Nanos, setup: &Setup, world: &mut World) {
        loop {
            while let Some(due) = self.agenda.first_entry().filter(|due| due.key().0 <= now) {
                let task = due.remove();
                self.carry_out(task, now, setup, world);
            }
            let mut acted = false;
            for consumer in 0..self.fleet.processes.len() as u32 {
                let Some(intent) = self.intent_of(consumer) else { continue };
                if !self.fleet.polls_at(consumer, now) {
                    continue;
                }
                acted = true;
                let scene = &mut Scene { now, fleet: &mut self.fleet, world };
                self.coordinator.hear_late_commit(consumer, scene);
                if let Intent::Close { restart_after } = intent {
                    self.close(consumer, restart_after, now, world);
                } else {
                    self.fleet.process(consumer).intent = None;
                    self.fleet.note(now, Some(consumer), IncidentKind::Joined);
                    self.coordinator
                        .join(consumer, &mut Scene { now, fleet: &mut self.fleet, world });
                }
            }
            let stopped = |_: &mut _| self.fleet.running().next().is_none();
            if let Some((shares, downtime)) = self.reassignment.take_if(stopped) {
                self.plan(now + downtime, Task::Resume(shares));
                acted = true;
            }
            if !(self.coordinator.control(&mut Scene { now, fleet: &mut self.fleet, world })
                || acted)
            {
                return;
            }
        }
    }

    fn carry_out(&mut self, task: Task, now: Nanos, setup: &Setup, world: &mut World) {
        let config = &self.fleet.rules.config;
        match task {
            Task::Start(consumer) => self.start(consumer, now),
            Task::Restart { consumer, downtime } => self.ask_to_close(consumer, Some(downtime)),
            Task::RegularPause(consumer) => {
                let pauses = config.pauses.expect("planned for these pauses");
                if self.fleet.process(consumer).running {
                    self.freeze(consumer, now, pauses.time);
                }
                self.plan(now + pauses.every, task);
            }
            Task::Thaw(consumer) => self.fleet.thaw(consumer, now, world),
            Task::RandomCrash => {
                let restart_after = config.random_crashes.map(|crashes| crashes.restart_after);
                let running: Vec<u32> = self.fleet.running().collect();
                let pick = (self.crashes.random::<f64>() * running.len() as f64) as usize;
                if let Some(&consumer) = running.get(pick) {
                    self.crash(consumer, restart_after, now, world);
                }
                self.plan_random_crash(now);
            }
            Task::Autoscale => {
                self.autoscale(now, setup, world);
                self.plan(now + Scaler::PERIOD, task);
            }
            Task::Resume(shares) => {
                let consumers = shares.len() as u32;
                for consumer in self.fleet.running().collect::<Vec<_>>() {
                    self.fleet.take(consumer, &[], CauseKind::Revocation, now, world);
                    self.fleet.process(consumer).intent.get_or_insert(Intent::Join);
                }
                self.coordinator.go_manual(shares, now);
                self.scale(consumers, now, 0, world);
            }
        }
    }

    fn plan_random_crash(&mut self, after: Nanos) {
        let crashes = self.fleet.rules.config.random_crashes.expect("planned for these crashes");
        let at = after + Exponential::new(crashes.every as f64).span(self.crashes.random()).max(1);
        if at < crashes.until {
            self.plan(at, Task::RandomCrash);
        }
    }

    fn autoscale(&mut self, now: Nanos, setup: &Setup, world: &World) {
        let config = &self.fleet.rules.config;
        let exists = |&lane: &usize| {
            let place = world.catalog.place_of(lane);
            place.partition < setup.topics[place.topic].partitions
        };
        let reading = |lane: usize| {
            let end = world.logs[world.lanes[lane].partition].end();
            match (world.lanes[lane].committed, config.fetch.offset_reset) {
                (Some(committed), _) => (end - committed, committed),
                (None, OffsetReset::Latest) => (1, 0),
                (None, OffsetReset::Earliest) => (end, 0),
            }
        };
        let readings: Vec<_> = self.fleet.lanes.clone().filter(exists).map(reading).collect();
        let (Some(scaler), Some(rules)) = (&mut self.scaler, &config.autoscaler) else { return };
        let (wanted, startup_time) =
            (scaler.decide(now, self.wanted, &readings), rules.startup_time);
        if wanted != self.wanted {
            self.fleet.note(now, None, IncidentKind::Scaled(wanted));
            self.scale(wanted, now, startup_time, world);
        }
    }

    /// To be called once the books have taken a block's work.
    pub fn end_block(&mut self, lanes: &mut [Lane]) {
        self.coordinator.end_block(&mut self.fleet, lanes);
    }

    /// A time after `now` before which nothing is due.
    pub fn next_deadline(&mut self, now: Nanos, world: &mut World) -> Nanos {
        let mut next = self.agenda.keys().next().map_or(Nanos::MAX, |&(at, _)| at);
        for consumer in 0..self.fleet.processes.len() as u32 {
            if self.intent_of(consumer).is_some() {
                next = next.min(self.fleet.earliest_poll(consumer, now, world));
            }
        }
        next.min(self.coordinator.next_deadline(&mut Scene { now, fleet: &mut self.fleet, world }))
    }
}
