//! Hands what one stage of a chain has finished to its emitters, before the next stage runs.

use super::Engine;
use crate::model::GroupId;
use crate::observed::IncidentKind;
use crate::sim::follow::Follower;
use crate::sim::meter::Splits;
use crate::sim::produce::{Output, Turn};
use crate::units::Nanos;

impl Engine<'_> {
    /// Shows `follower` the handlings of every group. This must come before the first block.
    pub fn follow(&mut self, follower: Follower) {
        self.follower = Some(follower);
        self.accounting.outboxes.iter_mut().for_each(|outbox| _ = outbox.get_or_insert_default());
    }

    /// Emits for the groups at this depth. `block_starts` holds each log's end before the block.
    pub(super) fn emit(&mut self, depth: usize, until: Nanos, block_starts: &[u64]) {
        let depths = &self.scenario.setup.chain.depths;
        for group in (0..depths.len()).filter(|&group| depths[group] == depth) {
            let turns = self.turns_of_transactions(group);
            let Some(outbox) = &mut self.accounting.outboxes[group] else { continue };
            // What ends with the block is emitted in the next, as any append at that time is.
            let finished = outbox.take_before(until);
            if let Some(follower) = &mut self.follower {
                finished.iter().for_each(|it| follower.see(&it.handling, it.step, self.catalog));
            }
            for emitter in self.emitters.iter_mut().filter(|it| it.group == group) {
                let logs = self.catalog.logs_of(emitter.sender.routing.newest().topic);
                let is_shared = logs.clone().any(|log| self.logs[log].end() > block_starts[log]);
                let out = &mut Output {
                    catalog: self.catalog,
                    brokers: &self.brokers,
                    logs: &mut self.logs,
                    shedding: &mut self.shedding,
                    tenant_counts: None,
                    order_counts: &mut self.order_counts,
                    splits: &mut Splits::default(),
                };
                emitter.emit(finished.iter().map(|it| (it.handling, it.step)), &turns, until, out);
                logs.filter(|_| is_shared)
                    .for_each(|log| self.logs[log].sort_from(block_starts[log], |_| 0));
            }
        }
    }

    /// The group's commits, crashes and starts since the last call, if any reader waits for them.
    fn turns_of_transactions(&mut self, group: GroupId) -> Vec<(Nanos, Turn)> {
        let mut turns = Vec::new();
        if !self.emitters.iter().any(|it| it.group == group && it.waits_for_commits()) {
            return turns;
        }
        let consumers = &self.groups[group].consumers;
        for partition in consumers.partitions.clone() {
            let commits = self.partitions[partition].commit.history.iter_mut();
            let commits = commits.flat_map(|history| history.drain(..));
            turns.extend(commits.map(|(at, offset)| (at, Turn::Commit { partition, offset })));
        }
        let told = std::mem::replace(&mut self.incidents_told[group], consumers.incidents.len());
        turns.extend(consumers.incidents[told..].iter().filter_map(|incident| {
            let turn = match incident.kind {
                IncidentKind::Crashed => Turn::Crash,
                IncidentKind::Closed => Turn::Close,
                IncidentKind::Joined => Turn::Start,
                _ => return None,
            };
            Some((incident.at, turn(incident.consumer?)))
        }));
        turns
    }

    /// When the oldest record was created that has yet to reach each group from the producers and
    /// the stages before it, or waits there. `oldest` holds that time for each group's own partitions.
    pub(super) fn oldest_on_the_way(&self, mut oldest: Vec<Nanos>) -> Vec<Nanos> {
        let chain = &self.scenario.setup.chain;
        let deferred = self.producers.iter().filter_map(|it| it.gates.oldest_deferred());
        let unsent = self.producers.iter().filter_map(|it| it.sender.oldest_created());
        let with_producers = deferred.chain(unsent).fold(self.now, Nanos::min);
        for group in chain.in_order() {
            oldest[group] = oldest[group].min(with_producers);
            for &before in &chain.upstream[group] {
                oldest[group] = oldest[group].min(oldest[before]);
            }
            let emitters = self.emitters.iter().filter(|it| it.group == group);
            let held = emitters.flat_map(|it| it.held()).map(|(entry, _)| entry);
            let unsent = self.accounting.unsent(group).map(|it| it.entry);
            oldest[group] = held.chain(unsent).fold(oldest[group], |at, it| at.min(it.created()));
        }
        oldest
    }
}
