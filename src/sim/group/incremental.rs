//! The KIP-848 protocol: no barrier; each member moves toward its target at its own heartbeats.

use super::coordinator::{Coordinator, Scene};
use super::fleet::without;
use crate::model::{Commit, Protocol};
use crate::observed::CauseKind;

impl Coordinator {
    pub(super) fn retarget(&mut self, scene: &mut Scene) {
        self.assign(scene.world.catalog);
        self.spread_news(scene);
    }

    pub(super) fn run_incremental(&mut self, scene: &mut Scene) -> bool {
        let (now, mut acted) = (scene.now, false);
        for index in 0..self.members.len() {
            let member = &mut self.members[index];
            if member.gone_since.is_some() || member.hears_at.is_none_or(|at| at > now) {
                continue;
            }
            let surplus = without(&member.owned, &member.target);
            if !surplus.is_empty() {
                // It revokes inside a poll, and gains nothing until it has.
                if !scene.fleet.polls_at(member.consumer, now) {
                    continue;
                }
                member.owned = without(&member.owned, &surplus);
                scene.fleet.commit_on_revoke(member.consumer, now, scene.world);
                scene.fleet.take(
                    member.consumer,
                    &member.owned,
                    CauseKind::Revocation,
                    now,
                    scene.world,
                );
            }
            let (holders, first_lane) = (self.holders(scene.fleet), scene.fleet.lanes.start);
            let member = &mut self.members[index];
            member
                .owned
                .extend(member.target.iter().filter(|&it| holders[it - first_lane].is_none()));
            member.owned.sort_unstable();
            scene.fleet.give(member.consumer, &member.owned, now, scene.world);
            (member.hears_at, member.granted) = (None, false);
            acted = true;
        }
        if acted {
            self.spread_news(scene);
        }
        acted
    }

    /// A Java client that has left over a slow batch still commits it, without a member id.
    pub(super) fn plan_late_commit(&self, consumer: u32, scene: &mut Scene) {
        let rules = &scene.fleet.rules;
        let incremental = matches!(self.config.protocol, Protocol::Consumer(_));
        if incremental && rules.is_java() && rules.commit == Commit::AfterBatch {
            let process = scene.fleet.process(consumer);
            let position = |&lane: &usize| (lane, scene.world.lanes[lane].position);
            process.late_commit = process.consumer.lanes().iter().map(position).collect();
        }
    }

    /// Only an empty group takes a commit from an outsider.
    pub fn hear_late_commit(&self, consumer: u32, scene: &mut Scene) {
        let offsets = std::mem::take(&mut scene.fleet.process(consumer).late_commit);
        for (index, offset) in offsets.into_iter().filter(|_| self.members.is_empty()) {
            let lane = &mut scene.world.lanes[index];
            if lane.owner.is_none() && lane.committed < Some(offset) {
                scene.fleet.process(consumer).consumer.commit_late(
                    (index, offset),
                    scene.now,
                    lane,
                );
            }
        }
    }

    /// Members with something to give up or pick up hear of it at their next heartbeat.
    fn spread_news(&mut self, scene: &mut Scene) {
        let (holders, first_lane) = (self.holders(scene.fleet), scene.fleet.lanes.start);
        for index in 0..self.members.len() {
            let member = &self.members[index];
            let can_gain = member.target.iter().any(|lane| holders[lane - first_lane].is_none());
            if can_gain
                || member.owned.iter().any(|lane| member.target.binary_search(lane).is_err())
            {
                let heartbeat = self.next_heartbeat(member, scene);
                self.members[index].hears_at.get_or_insert(heartbeat);
            }
        }
        if self.members.iter().all(|member| member.owned == member.target) {
            self.complete_rebalance(scene.now);
        }
    }
}
