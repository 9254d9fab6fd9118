//! The broker's view of a group: who is a member, and how members come and go.
//!
//! Heartbeats are not queued. Each member has a phase, from which its next and last are worked out.

use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::classic::{Grant, Round};
use super::{Consumers, Context, Intent};
use crate::kafka;
use crate::model::{Membership, Protocol};
use crate::observed::{CauseKind, IncidentKind};
use crate::sim::pace::next_tick;
use crate::units::Nanos;

pub struct Coordinator {
    /// The settings of the members whose protocol and assignor are in force.
    pub(super) config: Membership,
    /// Whether some members may have other settings.
    pub(super) is_mixed: bool,
    /// In the order that they joined. The first leads a classic group.
    pub(super) members: Vec<Member>,
    /// A classic rebalance that is under way.
    pub(super) round: Option<Round>,
    /// KIP-848: when the targets were last worked out, and when that is next due.
    pub(super) assigned_at: Option<Nanos>,
    pub(super) assigns_at: Option<Nanos>,
    pub(super) random: Xoshiro256PlusPlus,
}

pub(super) struct Member {
    pub consumer: u32,
    pub config: Membership,
    /// Assignors take the members in the order of their ids.
    id: u64,
    /// When its process went away or stopped its heartbeats.
    pub gone_since: Option<Nanos>,
    /// KIP-848 keeps a crashed static member's instance id from its successor until it expires.
    crashed: bool,
    pub heartbeat_phase: Nanos,
    metadata_phase: Nanos,
    /// The partitions that nobody else may have, and those that it should have. Both sorted.
    pub owned: Vec<usize>,
    pub target: Vec<usize>,
    /// When it learns that it has something to do.
    pub hears_at: Option<Nanos>,
    /// Classic: it is waiting at the barrier.
    pub joined: bool,
    /// Classic: when its latest request to join reaches the coordinator.
    pub arrives_at: Nanos,
    /// Classic: it has yet to act on `target`.
    pub granted: Option<Grant>,
    /// The latest poll that it overran, and when its client notices that.
    pub overrun: Option<(Nanos, Nanos)>,
    /// It has begun the callbacks for its new assignment.
    pub in_callbacks: bool,
    /// Classic: its process does what is due within the block under way.
    pub steps_in_block: bool,
}

impl Coordinator {
    pub fn new(config: &Membership, random: Xoshiro256PlusPlus) -> Self {
        Self {
            config: config.clone(),
            is_mixed: false,
            members: Vec::new(),
            round: None,
            assigned_at: None,
            assigns_at: None,
            random,
        }
    }

    /// Numbers the first consumers in member order.
    pub fn form(&mut self, count: u32, context: &mut Context) {
        let config = self.config.clone();
        self.members =
            (0..count).map(|consumer| self.new_member(consumer, config.clone(), 0)).collect();
        let mut ids: Vec<u64> = self.members.iter().map(|member| member.id).collect();
        ids.sort_unstable();
        for (member, id) in self.members.iter_mut().zip(ids) {
            member.id = id;
            member.heartbeat_phase = self.random.random_range(1..=self.config.heartbeat_interval);
        }
        self.assign(context);
        for member in &mut self.members {
            member.owned.clone_from(&member.target);
            context.consumers.give(member.consumer, &member.owned, 0, context.cluster);
        }
    }

    fn new_member(&mut self, consumer: u32, config: Membership, now: Nanos) -> Member {
        Member {
            consumer,
            id: if config.static_members { consumer.into() } else { self.random.random() },
            gone_since: None,
            crashed: false,
            heartbeat_phase: now + config.heartbeat_interval,
            metadata_phase: match now {
                0 => self.random.random_range(1..=config.metadata_refresh.max(1)),
                _ => now + config.metadata_refresh,
            },
            owned: Vec::new(),
            target: Vec::new(),
            hears_at: None,
            joined: false,
            arrives_at: 0,
            granted: None,
            overrun: None,
            in_callbacks: false,
            steps_in_block: false,
            config,
        }
    }

    pub(super) fn is_classic(&self) -> bool {
        matches!(self.config.protocol, Protocol::Eager(_) | Protocol::Cooperative(_))
    }

    /// Sets every member's `target`. A sticky assignor starts from the last one.
    pub(super) fn assign(&mut self, Context { consumers, cluster, .. }: &mut Context) {
        let (Protocol::Eager(assignor)
        | Protocol::Cooperative(assignor)
        | Protocol::Consumer(assignor)) = &self.config.protocol
        else {
            unreachable!("a manual assignment has no coordinator")
        };
        if self.members.is_empty() {
            return;
        }
        let (catalog, all): (_, Vec<_>) =
            (cluster.catalog, consumers.metadata.partitions().collect());
        let mut order: Vec<usize> = (0..self.members.len()).collect();
        order.sort_by_key(|&index| self.members[index].id);
        let had = |&index: &usize| {
            self.members[index].target.iter().map(|&it| catalog.topic_partition(it))
        };
        let owned: Vec<Vec<_>> = order.iter().map(|index| had(index).collect()).collect();
        match kafka::assign(assignor, &all, &owned) {
            Ok(shares) => {
                for (index, share) in order.into_iter().zip(shares) {
                    self.members[index].target = consumers.partitions_for(&share, catalog);
                }
            }
            Err(failure) => _ = consumers.failure.get_or_insert(failure),
        }
    }

    // ---- Coming and going

    pub fn refuses(&self, consumer: u32) -> bool {
        let blocks = |member: &Member| member.consumer == consumer && member.crashed;
        self.config.static_members && !self.is_classic() && self.members.iter().any(blocks)
    }

    pub fn join(&mut self, consumer: u32, context: &mut Context) {
        let now = context.now;
        let (returning, is_classic) = (self.config.static_members, self.is_classic());
        let config = context.consumers.process(consumer).rules.config.membership.clone();
        self.is_mixed |= config != self.config;
        match self.members.iter_mut().find(|it| returning && it.consumer == consumer) {
            Some(member) => {
                member.gone_since = None;
                (member.heartbeat_phase, member.config) = (now + config.heartbeat_interval, config);
                let round_trip = context.consumers.rules.round_trip;
                let grant = Grant { asked_at: now + round_trip, answered_at: now + 2 * round_trip };
                member.granted = (is_classic && self.round.is_none()).then_some(grant);
                (member.joined, member.in_callbacks) = (false, false);
                member.hears_at = Some(now);
                if self.follow_members(context) {
                    self.rebalance(IncidentKind::Joined, context);
                }
            }
            None => {
                let member =
                    Member { hears_at: Some(now), ..self.new_member(consumer, config, now) };
                self.members.push(member);
                self.rebalance(IncidentKind::Joined, context);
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
        context: &mut Context,
    ) {
        context.consumers.take_all(consumer, why, context.now, context.cluster);
        let process = context.consumers.process(consumer);
        let present = |member: &Member| member.consumer == consumer && member.gone_since.is_none();
        let Some(index) = self.members.iter().position(present) else { return };
        match leaves.filter(|_| !self.config.static_members) {
            Some(cause) => {
                self.members.remove(index);
                self.rebalance(cause, context);
            }
            None => {
                let (member, frozen) = (&mut self.members[index], &process.frozen);
                member.crashed = why == CauseKind::Crash;
                member.gone_since =
                    Some(if frozen.contains(&context.now) { frozen.start } else { context.now });
                member.drop_unsent_join(context.now, context.consumers);
            }
        }
    }

    /// Puts a live process out. It works on as a zombie, and joins afresh at its next poll.
    pub(super) fn evict(
        &mut self,
        consumer: u32,
        leaves: Option<IncidentKind>,
        context: &mut Context,
    ) {
        self.depart(consumer, CauseKind::Eviction, leaves, context);
        context.consumers.process(consumer).intent.get_or_insert(Intent::Join);
    }

    pub fn notices_partitions_at(&self, context: &Context) -> Nanos {
        let now = context.now;
        let refresh = |member: &Member| {
            next_tick(member.metadata_phase, member.config.metadata_refresh.max(1), now)
        };
        let mut live = self.members.iter().filter(|member| member.gone_since.is_none());
        let noticed = if !self.is_classic() {
            live.map(|member| self.next_heartbeat(member, context)).min()
        } else if context.consumers.rules.client.only_leader_watches_topics() {
            live.next().map(refresh)
        } else {
            live.map(refresh).min()
        };
        noticed.unwrap_or(now)
    }

    // ---- Time

    pub(super) fn next_heartbeat(&self, member: &Member, context: &Context) -> Nanos {
        let due = next_tick(member.heartbeat_phase, member.config.heartbeat_interval, context.now);
        due.max(context.consumers.processes[member.consumer as usize].frozen.end)
    }

    fn session_ends(&self, member: &Member, consumers: &Consumers) -> Option<Nanos> {
        let frozen = &consumers.processes[member.consumer as usize].frozen;
        // The coordinator expects no heartbeat while it holds a member's request to join.
        let stops_first =
            member.gone_since.is_none() && member.is_about_to_join(frozen.start, consumers);
        if member.joined && !stops_first || member.gone_since.is_none() && frozen.is_empty() {
            return None;
        }
        let (interval, silent) =
            (member.config.heartbeat_interval, member.gone_since.unwrap_or(frozen.start));
        let missed = next_tick(member.heartbeat_phase, interval, silent);
        let end = missed + member.config.session_timeout - interval;
        (member.gone_since.is_some() || end < frozen.end).then_some(end)
    }

    /// Whether no member takes a step of a rebalance within a block, or can lose its session in `time`.
    pub fn overlooks_pauses(&self, time: Nanos) -> bool {
        let is_at_ease = |it: &Member| it.granted.is_none() && it.config.session_outlasts(time);
        self.round.is_none() && self.members.iter().all(is_at_ease)
    }

    pub fn control(&mut self, context: &mut Context) -> bool {
        let now = context.now;
        let mut acted = false;
        let mut index = 0;
        while let Some(member) = self.members.get(index) {
            let consumer = member.consumer;
            if self.session_ends(member, context.consumers).is_some_and(|end| end <= now) {
                context.consumers.note(now, Some(consumer), IncidentKind::SessionExpired);
                self.remove(index, context);
                self.rebalance(IncidentKind::SessionExpired, context);
            } else if self.notices_overrun(index, context) {
                context.consumers.note(now, Some(consumer), IncidentKind::PollOverrun);
                self.plan_late_commit(consumer, context);
                self.evict(consumer, Some(IncidentKind::PollOverrun), context);
            } else {
                index += 1;
                continue;
            }
            acted = true;
        }
        acted
            | if self.is_classic() {
                self.run_classic(context)
            } else {
                self.run_incremental(context)
            }
    }

    pub(super) fn remove(&mut self, index: usize, context: &mut Context) {
        if self.members[index].gone_since.is_none() {
            self.evict(self.members[index].consumer, None, context);
        }
        self.members.remove(index);
    }

    /// Nothing is due before this time but the steps that members are told to take in the block.
    pub fn next_deadline(&mut self, context: &mut Context) -> Nanos {
        let now = context.now;
        let round = self.round.as_ref().map_or(Nanos::MAX, Round::next_deadline);
        // A batch that is polled from now on cannot overrun any sooner.
        let overruns = self.members.iter().map(|member| now + member.config.max_poll_interval);
        let mut next = overruns.fold(round, Nanos::min);
        next = next.min(self.assigns_at.unwrap_or(Nanos::MAX));
        let arrivals = self.members.iter().filter(|it| it.joined).map(|it| it.arrives_at);
        let mut last_rejoin = arrivals.max().filter(|&at| at > now);
        for index in 0..self.members.len() {
            let member = &self.members[index];
            let timeouts = [
                self.session_ends(member, context.consumers),
                self.poll_overdue(member, now, context.consumers),
            ];
            next = timeouts.into_iter().flatten().fold(next, Nanos::min);
            if member.gone_since.is_some() || member.granted.is_none() && member.hears_at.is_none()
            {
                continue;
            }
            let steps = self.steps(member, context);
            let mut poll_from = |at: Nanos| match at > now {
                true => at,
                false => context.consumers.earliest_poll(member.consumer, now, context.cluster),
            };
            let Some(steps) = steps else {
                next = next.min(poll_from(member.acts_from().unwrap_or(now)));
                continue;
            };
            last_rejoin = last_rejoin.max(steps.rejoins_from.map(poll_from));
            context.consumers.process(member.consumer).consumer.set_steps(steps, now);
            self.members[index].steps_in_block = true;
        }
        // The last member to rejoin completes the round.
        next.min(last_rejoin.unwrap_or(Nanos::MAX))
    }

    // ---- Rebalances

    pub(super) fn rebalance(&mut self, cause: IncidentKind, context: &mut Context) {
        context.consumers.begin_rebalance(cause, context.now);
        self.follow_members(context);
        if self.is_classic() { self.prepare(cause, context) } else { self.retarget(cause, context) }
    }

    /// For each of the group's partitions, the index of the member that owns it.
    pub(super) fn holders(&self, consumers: &Consumers) -> Vec<Option<usize>> {
        let mut holders = vec![None; consumers.partitions.len()];
        for (index, member) in self.members.iter().enumerate() {
            member.owned.iter().for_each(|partition| {
                holders[partition - consumers.partitions.start] = Some(index)
            });
        }
        holders
    }
}
