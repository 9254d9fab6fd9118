//! The steps of a classic rebalance that concern one member alone, which it takes within a block.
//!
//! Every member takes them at a time of its own. If each ended a block, a rebalance would cost the
//! square of the group's size.

use super::{Cluster, Consumer, Rules};
use crate::observed::CauseKind;
use crate::units::Nanos;

/// What a consumer does at its next polls in this block, and has done.
#[derive(Clone, Copy, Default)]
pub struct RejoinSteps {
    /// At its first poll from this time on, the consumer accepts an assignment that changes nothing.
    pub accepts_from: Option<Nanos>,
    /// The consumer rejoins at its first poll from this time on.
    pub rejoins_from: Option<Nanos>,
    pub rejoined: Option<Rejoined>,
}

#[derive(Clone, Copy)]
pub struct Rejoined {
    pub at: Nanos,
    /// When its request reaches the coordinator, after its commit and its callback.
    pub arrives_at: Nanos,
}

impl Consumer {
    /// Sets the steps for the block that begins at `now`.
    pub fn set_steps(&mut self, steps: RejoinSteps, now: Nanos) {
        self.steps = steps;
        self.plan_step(now + 1);
    }

    /// Takes back the steps at the end of a block.
    pub fn end_steps(&mut self) -> RejoinSteps {
        self.step_due = Nanos::MAX;
        std::mem::take(&mut self.steps)
    }

    fn plan_step(&mut self, earliest: Nanos) {
        let from = self.steps.accepts_from.or(self.steps.rejoins_from);
        self.step_due = from.map_or(Nanos::MAX, |from| from.max(earliest));
    }

    /// Does at `step_due` just what the coordinator would have it do if a block ended there.
    pub(super) fn take_steps(&mut self, rules: &Rules, cluster: &mut Cluster) {
        let now = self.step_due;
        if self.polls_at(now, rules) {
            if self.steps.accepts_from.take_if(|from| *from <= now).is_some() {
                self.accept_assignment(now, rules);
            }
            if self.steps.rejoins_from.take_if(|from| *from <= now).is_some() {
                self.steps.rejoins_from = self.commit_ahead_of_join(now, rules, cluster);
                if self.steps.rejoins_from.is_none() {
                    self.steps.rejoined = Some(self.rejoin(now, rules, cluster));
                }
            }
        }
        let earliest = self.earliest_poll(now, rules, cluster);
        self.plan_step(earliest);
    }

    /// A cooperative Java member works on while its commit is under way, and joins at the first poll
    /// after the answer. Returns the time of that answer, unless it can join now.
    pub fn commit_ahead_of_join(
        &mut self,
        now: Nanos,
        rules: &Rules,
        cluster: &mut Cluster,
    ) -> Option<Nanos> {
        let time = rules.config.commit_time();
        let works_on = !rules.is_eager() && rules.auto_commits_in_poll() && time > 0;
        (works_on && !self.committer.refused && !self.partitions().is_empty()).then(|| {
            self.committer.commit(now, rules, cluster.partitions);
            self.refuse_commits(true);
            now + time
        })
    }

    /// An eager member stops reading, and its partitions are left for [`Consumer::release`].
    pub fn rejoin(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> Rejoined {
        if rules.is_eager() || rules.client.commits_in_poll() {
            self.commit_on_revoke(now, rules, cluster);
        }
        if rules.is_eager() && !self.partitions().is_empty() {
            self.call_back(now, rules.config.membership.revoke_time);
            self.revoke(
                &self.fetcher.partitions.clone(),
                CauseKind::Revocation,
                now,
                rules,
                cluster,
            );
        }
        self.refuse_commits(true);
        Rejoined { at: now, arrives_at: self.join_arrives_at(now, rules) }
    }

    /// When its request to join reaches the coordinator, if it can run from `now` on.
    pub fn join_arrives_at(&self, now: Nanos, rules: &Rules) -> Nanos {
        self.blocked_until.max(now) + rules.round_trip / 2
    }

    pub fn accept_assignment(&mut self, now: Nanos, rules: &Rules) {
        self.refuse_commits(false);
        self.committed_early.clear();
        if rules.auto_commits_in_poll() {
            self.restart_commit_timer(now, 0.0, rules);
        }
    }
}
