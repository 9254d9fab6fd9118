//! The broker's view of a group: who is a member, and how members come and go.
//!
//! Heartbeats are not queued. Each member has a phase, from which its next and last are worked out.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::classic::Round;
use super::fleet::{Fleet, Intent};
use crate::kafka;
use crate::model::{Assignor, GroupId, Membership, Protocol, Setup, TopicId, TopicPartition};
use crate::observed::{CauseKind, IncidentKind, Rebalance};
use crate::sim::catalog::Catalog;
use crate::sim::consume::World;
use crate::sim::pace::next_tick;
use crate::units::Nanos;

pub struct Coordinator {
    group: GroupId,
    pub config: Membership,
    /// In the order that they joined; the first leads a classic group.
    pub(super) members: Vec<Member>,
    /// The group's topics by name, each with the partition count that assignments go by.
    topics: Vec<(TopicId, u32)>,
    /// New partition counts, with when the group learns of them.
    news: Vec<(Nanos, TopicId, u32)>,
    /// A classic rebalance that is under way.
    pub(super) round: Option<Round>,
    pub rebalances: Vec<Rebalance>,
    pub(super) random: Xoshiro256PlusPlus,
    /// The first complaint about a team's own assignor.
    pub failure: Option<String>,
}

pub(super) struct Member {
    pub consumer: u32,
    /// Sets the member order.
    id: u64,
    /// Since when its process has been gone, or has stopped its heartbeats.
    pub gone_since: Option<Nanos>,
    /// KIP-848 keeps a crashed static member's instance id from its successor until it expires.
    crashed: bool,
    pub heartbeat_phase: Nanos,
    metadata_phase: Nanos,
    /// The lanes that nobody else may have, and those that it should have. Both sorted.
    pub owned: Vec<usize>,
    pub target: Vec<usize>,
    /// When it learns that it has something to do.
    pub hears_at: Option<Nanos>,
    /// Classic: it is waiting at the barrier.
    pub joined: bool,
    /// Classic: it has yet to act on `target`.
    pub granted: bool,
    /// Classic: its process does what is due within the block under way.
    pub on_duty: bool,
}

/// What every step of the protocols works on.
pub struct Scene<'a, 'w> {
    pub now: Nanos,
    pub fleet: &'a mut Fleet,
    pub world: &'a mut World<'w>,
}

impl Coordinator {
    pub fn new(group: GroupId, setup: &Setup, random: Xoshiro256PlusPlus) -> Self {
        let config = &setup.groups[group];
        let mut topics: Vec<_> =
            config.topics.iter().map(|&topic| (topic, setup.topics[topic].partitions)).collect();
        topics.sort_by_key(|&(topic, _)| &setup.topics[topic].name);
        Self {
            group,
            config: config.membership.clone(),
            members: Vec::new(),
            topics,
            news: Vec::new(),
            round: None,
            rebalances: Vec::new(),
            random,
            failure: None,
        }
    }

    /// The group as it stands at time zero: formed and assigned, its consumers numbered in member
    /// order.
    pub fn form(&mut self, consumers: u32, scene: &mut Scene) {
        if self.assignor().is_none() {
            return (0..consumers).for_each(|consumer| self.join(consumer, scene));
        }
        self.members = (0..consumers).map(|consumer| self.new_member(consumer, 0)).collect();
        let mut ids: Vec<u64> = self.members.iter().map(|member| member.id).collect();
        ids.sort_unstable();
        for (member, id) in self.members.iter_mut().zip(ids) {
            member.id = id;
            member.heartbeat_phase = self.random.random_range(1..=self.config.heartbeat_interval);
        }
        self.assign(scene.world.catalog);
        for member in &mut self.members {
            member.owned.clone_from(&member.target);
            scene.fleet.give(member.consumer, &member.owned, 0, scene.world);
        }
    }

    fn new_member(&mut self, consumer: u32, now: Nanos) -> Member {
        Member {
            consumer,
            id: if self.config.static_members { consumer.into() } else { self.random.random() },
            gone_since: None,
            crashed: false,
            heartbeat_phase: now + self.config.heartbeat_interval,
            metadata_phase: match now {
                0 => self.random.random_range(1..=self.config.metadata_refresh.max(1)),
                _ => now + self.config.metadata_refresh,
            },
            owned: Vec::new(),
            target: Vec::new(),
            hears_at: None,
            joined: false,
            granted: false,
            on_duty: false,
        }
    }

    fn assignor(&self) -> Option<&Assignor> {
        match &self.config.protocol {
            Protocol::Eager(it) | Protocol::Cooperative(it) | Protocol::Consumer(it) => Some(it),
            Protocol::Manual(_) => None,
        }
    }

    pub(super) fn is_classic(&self) -> bool {
        matches!(self.config.protocol, Protocol::Eager(_) | Protocol::Cooperative(_))
    }

    /// Sets every member's `target`, going by its last.
    pub(super) fn assign(&mut self, catalog: &Catalog) {
        let Some(assignor) = self.assignor().filter(|_| !self.members.is_empty()) else { return };
        let places =
            |&(topic, all)| (0..all).map(move |partition| TopicPartition { topic, partition });
        let partitions: Vec<_> = self.topics.iter().flat_map(places).collect();
        let mut order: Vec<usize> = (0..self.members.len()).collect();
        order.sort_by_key(|&index| self.members[index].id);
        let had =
            |&index: &usize| self.members[index].target.iter().map(|&it| catalog.place_of(it));
        let owned: Vec<Vec<_>> = order.iter().map(|index| had(index).collect()).collect();
        match kafka::assign(assignor, &partitions, &owned) {
            Ok(shares) => {
                for (index, share) in order.into_iter().zip(shares) {
                    self.members[index].target = self.lanes_of(&share, catalog);
                }
            }
            Err(failure) => _ = self.failure.get_or_insert(failure),
        }
    }

    fn lanes_of(&self, places: &[TopicPartition], catalog: &Catalog) -> Vec<usize> {
        let mut lanes: Vec<_> =
            places.iter().flat_map(|&it| catalog.lane_of(self.group, it)).collect();
        lanes.sort_unstable();
        lanes
    }

    // ---- Coming and going

    /// Whether a process must wait before it can join.
    pub fn refuses(&self, consumer: u32) -> bool {
        let blocks = |member: &Member| member.consumer == consumer && member.crashed;
        self.config.static_members && !self.is_classic() && self.members.iter().any(blocks)
    }

    /// A process that is new, or was put out, asks to join.
    pub fn join(&mut self, consumer: u32, scene: &mut Scene) {
        let now = scene.now;
        if let Protocol::Manual(shares) = &self.config.protocol {
            let share = shares.get(consumer as usize).map_or(&[][..], Vec::as_slice);
            let lanes = self.lanes_of(share, scene.world.catalog);
            return scene.fleet.give(consumer, &lanes, now, scene.world);
        }
        let returning = self.config.static_members;
        match self.members.iter_mut().find(|it| returning && it.consumer == consumer) {
            Some(member) => {
                member.gone_since = None;
                member.heartbeat_phase = now + self.config.heartbeat_interval;
                (member.joined, member.granted) = (false, self.round.is_none());
                member.hears_at = Some(now);
            }
            None => {
                let member = Member { hears_at: Some(now), ..self.new_member(consumer, now) };
                self.members.push(member);
                self.rebalance(IncidentKind::Joined, scene);
            }
        }
    }

    /// The process gives up or loses all its partitions. It says goodbye only if `leaves` names a
    /// cause and it is not static; otherwise its place is kept until the session times out.
    pub fn depart(
        &mut self,
        consumer: u32,
        why: CauseKind,
        leaves: Option<IncidentKind>,
        scene: &mut Scene,
    ) {
        scene.fleet.take(consumer, &[], why, scene.now, scene.world);
        let process = scene.fleet.process(consumer);
        process.consumer.refuse_commits(false);
        let present = |member: &Member| member.consumer == consumer && member.gone_since.is_none();
        let Some(index) = self.members.iter().position(present) else { return };
        match leaves.filter(|_| !self.config.static_members) {
            Some(cause) => {
                self.members.remove(index);
                self.rebalance(cause, scene);
            }
            None => {
                self.members[index].crashed = why == CauseKind::Crash;
                let frozen = process.frozen.contains(&scene.now);
                self.members[index].gone_since =
                    Some(if frozen { process.frozen.start } else { scene.now });
            }
        }
    }

    /// Puts a live process out. It works on as a zombie, and joins afresh at its next poll.
    pub(super) fn evict(&mut self, consumer: u32, leaves: Option<IncidentKind>, scene: &mut Scene) {
        self.depart(consumer, CauseKind::Eviction, leaves, scene);
        scene.fleet.process(consumer).intent.get_or_insert(Intent::Join);
    }

    /// From now on each consumer number has these partitions, and there is no group.
    pub fn go_manual(&mut self, shares: Vec<Vec<TopicPartition>>, now: Nanos) {
        self.members.clear();
        self.round = None;
        self.complete_rebalance(now);
        self.config.protocol = Protocol::Manual(shares);
    }

    pub fn partitions_added(&mut self, topic: TopicId, partitions: u32, scene: &mut Scene) {
        let (now, every) = (scene.now, self.config.metadata_refresh.max(1));
        let refresh = |member: &Member| next_tick(member.metadata_phase, every, now);
        let mut live = self.members.iter().filter(|member| member.gone_since.is_none());
        let noticed = if !self.is_classic() {
            live.map(|member| self.next_heartbeat(member, scene)).min()
        } else if scene.fleet.rules.is_java() {
            live.next().map(refresh)
        } else {
            live.map(refresh).min()
        };
        self.news.push((noticed.unwrap_or(now), topic, partitions));
    }

    // ---- Time

    pub(super) fn next_heartbeat(&self, member: &Member, scene: &Scene) -> Nanos {
        let due = next_tick(member.heartbeat_phase, self.config.heartbeat_interval, scene.now);
        due.max(scene.fleet.processes[member.consumer as usize].frozen.end)
    }

    fn session_ends(&self, member: &Member, fleet: &Fleet) -> Option<Nanos> {
        let frozen = &fleet.processes[member.consumer as usize].frozen;
        if member.joined || member.gone_since.is_none() && frozen.is_empty() {
            return None;
        }
        let (interval, silent) =
            (self.config.heartbeat_interval, member.gone_since.unwrap_or(frozen.start));
        let missed = next_tick(member.heartbeat_phase, interval, silent);
        let end = missed + self.config.session_timeout - interval;
        (member.gone_since.is_some() || end < frozen.end).then_some(end)
    }

    fn poll_overdue(&self, member: &Member, now: Nanos, fleet: &Fleet) -> Option<Nanos> {
        let process = &fleet.processes[member.consumer as usize];
        let since = process.consumer.silent_since(now, &fleet.rules);
        let overdue =
            since.filter(|_| member.gone_since.is_none())? + self.config.max_poll_interval;
        // It is the client's own heartbeat thread that leaves, and that freezes too.
        Some(overdue.max(process.frozen.end))
    }

    /// Does what is due, and says whether anything was.
    pub fn control(&mut self, scene: &mut Scene) -> bool {
        let now = scene.now;
        let mut acted = false;
        for (_, topic, count) in self.news.extract_if(.., |news| news.0 <= now).collect::<Vec<_>>()
        {
            if let Some(known) = self.topics.iter_mut().find(|it| it.0 == topic && it.1 < count) {
                known.1 = count;
                scene.fleet.note(now, None, IncidentKind::PartitionsAdded);
                self.rebalance(IncidentKind::PartitionsAdded, scene);
            }
        }
        let mut index = 0;
        while let Some(member) = self.members.get(index) {
            let consumer = member.consumer;
            if self.session_ends(member, scene.fleet).is_some_and(|end| end <= now) {
                scene.fleet.note(now, Some(consumer), IncidentKind::SessionExpired);
                self.remove(index, scene);
                self.rebalance(IncidentKind::SessionExpired, scene);
            } else if self.poll_overdue(member, now, scene.fleet).is_some_and(|end| end <= now) {
                scene.fleet.note(now, Some(consumer), IncidentKind::PollOverrun);
                self.plan_late_commit(consumer, scene);
                self.evict(consumer, Some(IncidentKind::PollOverrun), scene);
            } else {
                index += 1;
                continue;
            }
            acted = true;
        }
        acted
            | if self.is_classic() { self.run_classic(scene) } else { self.run_incremental(scene) }
    }

    pub(super) fn remove(&mut self, index: usize, scene: &mut Scene) {
        if self.members[index].gone_since.is_none() {
            self.evict(self.members[index].consumer, None, scene);
        }
        self.members.remove(index);
    }

    /// Nothing is due before it but the duties that this hands to members.
    pub fn next_deadline(&mut self, scene: &mut Scene) -> Nanos {
        let now = scene.now;
        let mut next = self.round.as_ref().map_or(Nanos::MAX, Round::next_deadline);
        next = self.news.iter().fold(next, |next, news| next.min(news.0));
        if self.assignor().is_some() {
            // A batch that is polled from now on cannot overrun any sooner.
            next = next.min(now + self.config.max_poll_interval);
        }
        let mut last_rejoin = None;
        for index in 0..self.members.len() {
            let member = &self.members[index];
            let timeouts = [
                self.session_ends(member, scene.fleet),
                self.poll_overdue(member, now, scene.fleet),
            ];
            next = timeouts.into_iter().flatten().fold(next, Nanos::min);
            if member.gone_since.is_some() || !member.granted && member.hears_at.is_none() {
                continue;
            }
            let duties = self.duties(member, scene);
            let mut poll_from = |at: Nanos| match at > now {
                true => at,
                false => scene.fleet.earliest_poll(member.consumer, now, scene.world),
            };
            let Some(duties) = duties else {
                let from = member.hears_at.filter(|_| !member.granted);
                next = next.min(poll_from(from.unwrap_or(now)));
                continue;
            };
            last_rejoin = last_rejoin.max(member.hears_at.map(poll_from));
            scene.fleet.process(member.consumer).consumer.set_duties(duties, now);
            self.members[index].on_duty = true;
        }
        // The last member to rejoin completes the round.
        next.min(last_rejoin.unwrap_or(Nanos::MAX))
    }

    // ---- Rebalances

    pub(super) fn rebalance(&mut self, cause: IncidentKind, scene: &mut Scene) {
        if self.assignor().is_none() {
            return;
        }
        if self.rebalances.last().is_none_or(|last| last.completed.is_some()) {
            self.rebalances.push(Rebalance {
                started: scene.now,
                completed: None,
                cause,
                members: 0,
            });
        }
        if self.is_classic() { self.prepare(cause, scene) } else { self.retarget(scene) }
    }

    pub(super) fn complete_rebalance(&mut self, now: Nanos) {
        if let Some(open) = self.rebalances.last_mut().filter(|last| last.completed.is_none()) {
            (open.completed, open.members) = (Some(now), self.members.len() as u32);
        }
    }

    /// For each of the group's lanes, the index of the member that owns it.
    pub(super) fn holders(&self, fleet: &Fleet) -> Vec<Option<usize>> {
        let mut holders = vec![None; fleet.lanes.len()];
        for (index, member) in self.members.iter().enumerate() {
            member.owned.iter().for_each(|lane| holders[lane - fleet.lanes.start] = Some(index));
        }
        holders
    }
}
