//! The state of a group's membership as a window ends.

use super::Stall;
use crate::metrics::selection::{Selection, owner};
use crate::model::{Action, Autoscaler, Group, GroupId, Protocol, RandomCrashes, Step};
use crate::observed::{GroupHistory, GroupPartitionCounts, GroupPartitionHistory, IncidentKind};
use crate::units::Nanos;

pub(super) struct Membership<'a> {
    /// The group's group partitions, up to the end of the window.
    pub all: Selection<'a>,
    pub id: GroupId,
    pub group: &'a Group,
    history: &'a GroupHistory,
    end: Nanos,
    /// How often a consumer was lately put out for overrunning its poll interval, and when last.
    overruns: (usize, Nanos),
    /// Whether an event has taken a consumer away that is due back.
    awaits_return: bool,
    /// Whether a change that happens only once is still under way.
    pub is_unsettled: bool,
    pub scaling: Option<Scaling>,
}

/// What a group's autoscaler can still do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::metrics) enum Scaling {
    /// It has just acted, or has yet to notice the lag.
    MayAct,
    /// It runs as many consumers as it may, or as there are partitions.
    AtMost,
    /// It has seen the lag, and stays at fewer than it may run.
    Held,
}

impl<'a> Membership<'a> {
    pub fn new(all: Selection<'a>, id: GroupId) -> Self {
        let (result, end) = (all.result, all.window.to());
        let group = &result.scenario.setup_before(end).groups[id];
        let history = &result.observations.groups[id];
        // One turn of a rebalance loop takes a poll interval, and then the rest of a full poll.
        let full_poll = f64::from(group.fetch.max_poll_records) * group.handler.mean_ns;
        let turn = group.membership.max_poll_interval.saturating_add(full_poll as Nanos);
        let last_event = result.scenario.last_event_before(end).map_or(0, |step| step.at);
        let lately = end.saturating_sub(turn.saturating_mul(3)).max(last_event)..end;
        let overruns = history.incidents.iter().filter(|incident| {
            incident.kind == IncidentKind::PollOverrun && lately.contains(&incident.at)
        });
        let mut membership = Self {
            all,
            id,
            group,
            history,
            end,
            overruns: overruns.fold((0, 0), |(count, _), incident| (count + 1, incident.at)),
            awaits_return: false,
            is_unsettled: false,
            scaling: None,
        };
        let awaits_return = membership.events().any(|step| membership.lasts_until(step) >= end);
        membership.awaits_return = awaits_return;
        membership.is_unsettled = awaits_return || !membership.churns() && membership.is_in_flux();
        membership.scaling = membership.find_scaling();
        membership
    }

    fn events(&self) -> impl Iterator<Item = &Step> {
        self.all.result.scenario.timeline.iter().take_while(|step| step.at < self.end)
    }

    /// When the last consumer that this step takes from the group is back; zero for other steps.
    fn lasts_until(&self, step: &Step) -> Nanos {
        let (group, time) = match step.action {
            Action::Crash { group, restart_after: Some(time), .. }
            | Action::Pause { group, time, .. }
            | Action::Reassign { group, downtime: time, .. } => (group, time),
            Action::RollingRestart { group, interval, downtime, surge } => {
                (group, self.group.last_turn(interval, downtime, surge).saturating_add(downtime))
            }
            _ => return 0,
        };
        if group == self.id { step.at.saturating_add(time) } else { 0 }
    }

    fn is_in_flux(&self) -> bool {
        let mut begun = self.history.rebalances.iter().filter(|it| it.started < self.end);
        let is_rebalancing = begun.any(|it| it.completed.is_none_or(|at| at > self.end));
        let timeout = self.group.crash_outage();
        let has_dead_member = self.history.incidents.iter().any(|incident| {
            incident.kind == IncidentKind::Crashed
                && (self.end.saturating_sub(timeout)..self.end).contains(&incident.at)
        });
        // A recurring pause is a stall too, and one of the group's ordinary ways.
        let waits = |&group_partition: &usize| {
            let is_unowned = owner(self.all.group_partition(group_partition), self.end).is_none();
            self.stalled_since(group_partition).is_some()
                && (is_unowned || self.group.pauses.is_none())
        };
        is_rebalancing || has_dead_member || self.all.group_partitions.iter().any(waits)
    }

    /// Whether partitions keep changing hands, so that only the group as a whole has a trend.
    pub fn churns(&self) -> bool {
        self.random_crashes().is_some() || self.is_looping() || self.group.pauses_can_evict()
    }

    /// Consumers that share a downstream or a broker gain what one of them no longer needs.
    pub fn is_coupled(&self) -> bool {
        let brokers = &self.all.result.scenario.setup_before(self.end).brokers;
        self.group.downstream.is_some() || brokers.iter().any(|it| it.fetch_limit.is_some())
    }

    pub fn random_crashes(&self) -> Option<RandomCrashes> {
        let is_due = |it: &RandomCrashes| {
            it.from < self.end && self.end <= it.until.saturating_add(it.restart_after)
        };
        self.group.random_crashes.filter(is_due)
    }

    pub fn is_looping(&self) -> bool {
        self.overruns.0 >= 2
    }

    /// Whether a consumer has lately been put out, and nothing has been committed on the group partition since
    /// the sample `since`, which came before that.
    pub fn has_lost_its_commits(&self, group_partition: usize, since: usize) -> bool {
        let (all, last) = (&self.all, self.all.window.last);
        let (history, produced) = (
            all.group_partition(group_partition),
            &all.view.produced[all.group_partition(group_partition).partition],
        );
        let committed = |sample| produced.at(sample).wrapping_sub(history.committed_lag.at(sample));
        self.overruns.1 > all.window.times[since]
            && history.committed_lag.at(since) > 0
            && committed(since) == committed(last)
    }

    /// Why the group partition's records wait for good, if they do. `since` begins the closing stretch.
    pub fn stall(&self, group_partition: usize, since: usize) -> Option<Stall> {
        let last = self.all.window.last;
        if self.stalled_since(group_partition).is_some_and(|began| self.is_abandoned(began)) {
            // The consumer that a stuck record holds is put out of its group, and never comes back.
            let is_held =
                self.members() > 0 && self.all.group_partition(group_partition).stuck.at(last) > 0;
            Some(if is_held { Stall::StuckRecord } else { Stall::NoConsumer })
        } else if self.all.group_partition(group_partition).stuck.at(last) > 0 {
            Some(Stall::StuckRecord)
        } else if self.is_looping() && self.has_lost_its_commits(group_partition, since) {
            Some(Stall::RedeliveryLoop)
        } else {
            self.has_lasting_gap(group_partition).then_some(Stall::Gap)
        }
    }

    /// A merger waits for an older record than its own. If nothing that old is left anywhere, that
    /// one was lost or set aside.
    fn has_lasting_gap(&self, group_partition: usize) -> bool {
        let (result, age) = (self.all.result, self.all.group_partition(group_partition).merge_age);
        let seen = &result.observations;
        let is_older = |(history, counts): (&GroupPartitionHistory, &GroupPartitionCounts)| {
            let is_earlier = result.scenario.setup.chain.upstream[self.id].contains(&history.group);
            (history.group == self.id || is_earlier) && counts.lag_age.last() >= age
                || is_earlier
                    && (history.merge_age >= age || seen.groups[history.group].has_dead_transaction)
        };
        self.end == result.end()
            && seen.all.deferred.last() == 0
            && self.group.merger.is_some_and(|it| !it.can_give_up())
            && age > seen.unsent_age.max(self.all.usual_queue(self.id).wait)
            && !seen.group_partitions.iter().zip(&seen.all.group_partitions).any(is_older)
    }

    fn stalled_since(&self, group_partition: usize) -> Option<Nanos> {
        let last = self
            .all
            .group_partition(group_partition)
            .stalls
            .iter()
            .rfind(|&&(from, _)| from < self.end);
        let waits =
            self.all.view.group_partitions[group_partition].lag.at(self.all.window.last) > 0;
        last.filter(|&&(_, to)| waits && to >= self.end).map(|&(from, _)| from)
    }

    /// Whether nobody will come for records that have had no working owner since `began`.
    fn is_abandoned(&self, began: Nanos) -> bool {
        let Group { membership: rules, autoscaler, pauses, .. } = self.group;
        if self.awaits_return || self.random_crashes().is_some() {
            return false;
        }
        if let Some(rules) = autoscaler {
            // An autoscaler counts a crashed consumer as running, and replaces none.
            let has_waited =
                self.end - began > rules.reaction_time() && !self.has_just_scaled(rules);
            return self.members() == 0 && has_waited && self.asked_for() >= self.most();
        }
        let is_reassigned =
            |step: &Step| matches!(step.action, Action::Reassign { group, .. } if group == self.id);
        let is_manual =
            matches!(rules.protocol, Protocol::Manual(_)) || self.events().any(is_reassigned);
        // No rebalance takes longer, and without a coordinator there is none to wait for.
        let joins = if self.group.delivery.has_owners() {
            rules.max_poll_interval
        } else {
            rules.heartbeat_interval
        };
        let rebalance = self.group.crash_outage() + joins + rules.metadata_refresh;
        let patience = pauses.map_or(0, |it| it.time) + if is_manual { 0 } else { rebalance };
        self.members() == 0 || !self.is_looping() && self.end - began > patience
    }

    pub fn members(&self) -> u64 {
        self.history.members.at(self.all.window.last)
    }

    /// When the autoscaler asked for how many consumers.
    fn requests(&self) -> impl DoubleEndedIterator<Item = (Nanos, u32)> {
        self.history.incidents.iter().filter_map(|incident| match incident.kind {
            IncidentKind::Scaled(count) if incident.at < self.end => Some((incident.at, count)),
            _ => None,
        })
    }

    fn asked_for(&self) -> u64 {
        self.requests().next_back().map_or(self.group.consumers, |(_, count)| count).into()
    }

    fn has_just_scaled(&self, rules: &Autoscaler) -> bool {
        self.requests().next_back().is_some_and(|(at, _)| self.end - at <= rules.reaction_time())
    }

    /// The most consumers that the autoscaler can put to work.
    fn most(&self) -> u64 {
        let is_capped = self.group.delivery.has_owners()
            || self.group.autoscaler.as_ref().is_some_and(|it| !it.allow_idle_consumers);
        let cap = if is_capped { self.all.group_partitions.len() as u64 } else { u64::MAX };
        u64::from(self.group.most_scaled()).min(cap)
    }

    fn find_scaling(&self) -> Option<Scaling> {
        let (rules, last) = (self.group.autoscaler.as_ref()?, self.all.window.last);
        let lags = self.all.group_partitions.iter().map(|&group_partition| {
            self.all.group_partition(group_partition).committed_lag.at(last)
        });
        let most = self.most();
        let has_seen_enough = (rules.target_utilisation.is_some()
            || lags.sum::<u64>() > rules.lag_threshold.saturating_mul(2 * most))
            && self
                .all
                .behind_since()
                .is_some_and(|since| self.end - since > rules.reaction_time());
        Some(match self.members() {
            _ if self.is_unsettled => Scaling::MayAct,
            members if members >= most => Scaling::AtMost,
            _ if self.has_just_scaled(rules) => Scaling::MayAct,
            _ if self.asked_for() >= most => Scaling::AtMost,
            _ if has_seen_enough => Scaling::Held,
            _ => Scaling::MayAct,
        })
    }

    /// When these group partitions last changed hands or came out of a stall that will not recur.
    pub fn settled_since(&self, group_partitions: &[usize]) -> Nanos {
        if self.is_unsettled {
            return self.end;
        }
        let changes = group_partitions
            .iter()
            .map(|&group_partition| self.all.group_partition(group_partition))
            .flat_map(|group_partition| {
                let stalls = group_partition.stalls.iter().filter(|_| self.group.pauses.is_none());
                group_partition.tenures.iter().map(|it| it.from).chain(stalls.map(|&(_, to)| to))
            });
        changes.filter(|&at| at < self.end && !self.churns()).max().unwrap_or(0)
    }
}
