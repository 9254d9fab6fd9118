//! The classic protocol, eager and cooperative: every member must rejoin before any is assigned.

use rand::RngExt;

use super::consumers::{Process, without};
use super::coordinator::{Coordinator, Member};
use super::{Consumers, Context};
use crate::model::Protocol;
use crate::observed::IncidentKind;
use crate::sim::consume::{GroupPartition, RejoinSteps, Rejoined};
use crate::sim::fast_path::FastPath;
use crate::units::{MILLISECOND, Nanos};

/// Members get the result of a round at slightly different times, and count heartbeats from then.
const SYNC_SPREAD: Nanos = 10 * MILLISECOND;

/// One wait at the join barrier.
pub struct Round {
    /// Members that have not joined by this time are left out.
    deadline: Nanos,
    /// A group that was empty waits until then for more members, and longer if some came.
    gathering_until: Option<Nanos>,
    gained_members: bool,
}

impl Round {
    pub fn next_deadline(&self) -> Nanos {
        self.gathering_until.map_or(self.deadline, |until| until.min(self.deadline))
    }
}

/// A member's request for its share of a round's result, which Kafka calls SyncGroup.
#[derive(Clone, Copy)]
pub struct Grant {
    pub asked_at: Nanos,
    pub answered_at: Nanos,
}

impl Member {
    fn is_eager(&self) -> bool {
        matches!(self.config.protocol, Protocol::Eager(_))
    }

    /// At its first poll from this time on, it takes its assignment or else rejoins.
    pub(super) fn acts_from(&self) -> Option<Nanos> {
        self.granted.map(|grant| grant.answered_at).or(self.hears_at)
    }

    /// Whether its process already reads just what it has been assigned.
    fn keeps_its_partitions(&self, consumers: &Consumers) -> bool {
        let partitions = consumers.processes[self.consumer as usize].consumer.partitions();
        self.owned == self.target && partitions.len() == self.target.len()
    }

    /// When it finds that the round is over. A cooperative Java member may be busy with a batch.
    fn reads_answer_at(&self, Context { now, consumers, cluster }: &mut Context) -> Nanos {
        let (process, rules) = (&mut consumers.processes[self.consumer as usize], &consumers.rules);
        let works = self.gone_since.is_none() && !process.frozen.contains(now);
        match works && rules.client.joins_in_poll() {
            true => process.consumer.expected_poll(*now, rules, cluster),
            false => *now,
        }
    }

    /// Whether it has let go of its partitions, and at `time` has yet to send its request to join.
    pub(super) fn is_about_to_join(&self, time: Nanos, consumers: &Consumers) -> bool {
        self.joined && self.arrives_at > time + consumers.rules.round_trip / 2
    }

    /// A request that has not been sent by `now` never counts as a join.
    pub(super) fn drop_unsent_join(&mut self, now: Nanos, consumers: &Consumers) {
        self.joined &= !self.is_about_to_join(now, consumers);
    }

    /// What its request to join waits for may have moved.
    pub(super) fn time_join_afresh(&mut self, now: Nanos, consumers: &Consumers) {
        if self.is_about_to_join(now, consumers) {
            let Process { consumer, rules, frozen, .. } =
                &consumers.processes[self.consumer as usize];
            self.arrives_at = consumer.join_arrives_at(frozen.end.max(now), rules);
        }
    }

    fn has_rejoined(
        &mut self,
        Rejoined { at, arrives_at }: Rejoined,
        consumers: &mut Consumers,
        partitions: &mut [GroupPartition],
    ) {
        (self.joined, self.hears_at, self.arrives_at) = (true, None, arrives_at);
        if self.is_eager() {
            self.owned.clear();
            consumers.release(self.consumer, at, partitions);
        }
    }
}

impl Coordinator {
    pub(super) fn prepare(&mut self, cause: IncidentKind, context: &mut Context) {
        let joining = cause == IncidentKind::Joined;
        if let Some(round) = &mut self.round {
            round.gained_members |= joining;
            return;
        }
        let was_empty = joining && self.members.len() == 1;
        let timeouts = self.members.iter().map(|member| member.config.max_poll_interval);
        self.round = Some(Round {
            deadline: context.now + timeouts.max().unwrap_or(self.config.max_poll_interval),
            gathering_until: was_empty.then(|| context.now + self.config.initial_rebalance_delay),
            gained_members: false,
        });
        let rules = &context.consumers.rules;
        let commits_first = cause == IncidentKind::Revoked && rules.auto_commits_in_poll();
        let commit_time = if commits_first { rules.config.commit_time() } else { 0 };
        let too_late = context.now + commit_time + rules.round_trip;
        for index in 0..self.members.len() {
            let heartbeat = self.next_heartbeat(&self.members[index], context);
            let member = &mut self.members[index];
            // A member that has yet to get its share is refused it. It joins again with all that it
            // has, and still cannot commit.
            if let Some(grant) = member.granted.take_if(|grant| grant.answered_at > too_late) {
                member.hears_at = Some(grant.asked_at.max(context.now) + rules.round_trip);
            }
            member.hears_at.get_or_insert(heartbeat);
        }
    }

    pub(super) fn run_classic(&mut self, context: &mut Context) -> bool {
        let (now, mut acted) = (context.now, false);
        for index in 0..self.members.len() {
            let member = &self.members[index];
            if member.acts_from().is_some_and(|at| at <= now)
                && member.gone_since.is_none()
                && context.consumers.polls_at(member.consumer, now)
            {
                if member.granted.is_some() {
                    self.take_assignment(index, context)
                } else {
                    self.rejoin(index, context)
                }
                acted = true;
            }
        }
        let Some(round) = &mut self.round else { return acted };
        if round.gathering_until.take_if(|until| *until <= now).is_some()
            && std::mem::take(&mut round.gained_members)
        {
            round.gathering_until = Some(now + self.config.initial_rebalance_delay);
            return true;
        }
        let is_in = |member: &Member| member.joined && member.arrives_at <= now;
        let all_in = round.gathering_until.is_none() && self.members.iter().all(is_in);
        if all_in || round.deadline <= now {
            self.complete_round(context);
            return true;
        }
        acted
    }

    fn rejoin(&mut self, index: usize, context: &mut Context) {
        let (member, consumers) = (&mut self.members[index], &mut *context.consumers);
        member.hears_at = None;
        if self.round.is_some() {
            consumers.has_moved |= consumers.holds_deleted(member.consumer, context.cluster);
            let Process { consumer, rules, .. } = consumers.process(member.consumer);
            member.hears_at = consumer.commit_ahead_of_join(context.now, rules, context.cluster);
            if member.hears_at.is_some() {
                return;
            }
            let rejoined = consumer.rejoin(context.now, rules, context.cluster);
            member.has_rejoined(rejoined, consumers, context.cluster.partitions);
        }
    }

    /// What a live member has to do, if it can do all of that without ending a block.
    pub(super) fn steps(&self, member: &Member, context: &Context) -> Option<RejoinSteps> {
        let concerns_others = !self.is_classic()
            || member.granted.is_some() && !member.keeps_its_partitions(context.consumers)
            || member.hears_at.is_some()
                && (self.round.is_none()
                    || context.consumers.holds_deleted(member.consumer, context.cluster));
        let accepts_from = member.granted.map(|grant| grant.answered_at);
        let rejoins_from = member.hears_at.map(|at| at.max(accepts_from.unwrap_or(0)));
        let steps = RejoinSteps { accepts_from, rejoins_from, rejoined: None };
        (!concerns_others && FastPath::RejoinWithinBlock.take()).then_some(steps)
    }

    /// Takes note of the steps that members did within the block.
    pub fn end_block(&mut self, consumers: &mut Consumers, partitions: &mut [GroupPartition]) {
        for member in &mut self.members {
            if std::mem::take(&mut member.steps_in_block) {
                let steps = consumers.process(member.consumer).consumer.end_steps();
                member.granted = member.granted.filter(|_| steps.accepts_from.is_some());
                member.hears_at = steps.rejoins_from;
                if let Some(rejoined) = steps.rejoined {
                    member.has_rejoined(rejoined, consumers, partitions);
                }
            }
        }
    }

    fn complete_round(&mut self, context: &mut Context) {
        let now = context.now;
        self.round = None;
        for index in (0..self.members.len()).rev() {
            let member = &mut self.members[index];
            member.drop_unsent_join(now, context.consumers);
            if !member.joined && member.gone_since.is_none() {
                let consumer = member.consumer;
                context.consumers.note(now, Some(consumer), IncidentKind::PollOverrun);
                self.evict(consumer, None, context);
            }
            if !self.members[index].joined && !self.config.static_members {
                self.members.remove(index);
            }
        }
        for member in &mut self.members {
            if member.is_eager() {
                member.owned.clear()
            } else {
                member.target.clone_from(&member.owned)
            }
        }
        self.assign(context);
        let (holders, first_partition) =
            (self.holders(context.consumers), context.consumers.partitions.start);
        let (network, mut published_at) = (context.consumers.rules.config.network, None);
        for (index, member) in self.members.iter_mut().enumerate() {
            // A partition that passes between two members goes to nobody in the first round.
            member.target.retain(|partition| {
                holders[partition - first_partition].is_none_or(|it| it == index)
            });
            let mut grant = Grant { asked_at: now, answered_at: now };
            if let Some(network) = network.filter(|_| member.joined) {
                // The first member leads, and nobody is answered before its assignment is stored.
                grant.asked_at = member.reads_answer_at(context) + network.round_trip / 2;
                let published = *published_at.get_or_insert(grant.asked_at + network.replication);
                grant.answered_at = grant.asked_at.max(published) + network.round_trip;
            } else if member.gone_since.is_none() {
                context.consumers.process(member.consumer).consumer.refuse_commits(false);
            }
            (member.granted, member.hears_at) = (Some(grant), None);
            if std::mem::take(&mut member.joined) {
                let spread = self.random.random_range(0..SYNC_SPREAD);
                member.heartbeat_phase = grant.asked_at + spread + member.config.heartbeat_interval;
            }
        }
        context.consumers.has_moved = true;
        context.consumers.complete_rebalance(self.members.len(), now);
    }

    fn take_assignment(&mut self, index: usize, context: &mut Context) {
        let (now, member) = (context.now, &mut self.members[index]);
        let consumer = member.consumer;
        let revokes = !without(&member.owned, &member.target).is_empty();
        let changes = !member.keeps_its_partitions(context.consumers);
        if changes && !std::mem::replace(&mut member.in_callbacks, true) {
            context.consumers.process(consumer).consumer.refuse_commits(false);
            // Java's auto-commit ran before the join, and does not run again here.
            let rules = &context.consumers.rules;
            if revokes
                && (!rules.auto_commits_in_poll()
                    || rules.config.client.commits_in_revoke_callback())
            {
                context.consumers.commit_on_revoke(consumer, now, context.cluster);
            }
            context.consumers.revoke(consumer, &member.target, now, context.cluster);
            context.consumers.prepare_for(consumer, &member.target, now, context.cluster);
            if !context.consumers.polls_at(consumer, now) {
                return;
            }
        }
        context.consumers.give(consumer, &member.target, now, context.cluster);
        let Consumers { processes, rules, .. } = context.consumers;
        processes[consumer as usize].consumer.accept_assignment(now, rules);
        member.owned.clone_from(&member.target);
        (member.granted, member.in_callbacks) = (None, false);
        if revokes {
            member.hears_at = Some(now);
            context.consumers.note(now, Some(consumer), IncidentKind::Revoked);
            self.rebalance(IncidentKind::Revoked, context);
        }
    }
}
