//! Runs every consumer through a block, and has their work entered.

use super::Engine;
use super::taking_turns::{TurnTaker, take_turns};
use crate::model::GroupId;
use crate::sim::accounting::Sorting;
use crate::sim::consume::Cluster;
use crate::sim::group::{Context, Delivery, Group};
use crate::units::Nanos;

impl Engine<'_> {
    /// Runs the groups at this depth of their chain. Those before them have run already.
    pub(super) fn consume(&mut self, depth: usize, until: Nanos) {
        let is_in_stage = |group: GroupId| self.scenario.setup.chain.depths[group] == depth;
        self.accounting.begin_stage(is_in_stage);
        let (mut turn_takers, mut entered_last) = (Vec::new(), Vec::new());
        for (id, group) in self.groups.iter_mut().enumerate().filter(|it| is_in_stage(it.0)) {
            group.begin_pauses(until, cluster!(self));
            let Group { consumers, delivery, .. } = group;
            let (rules, usual) = (&consumers.rules, self.risks[id].sorting);
            let overlap = delivery.queue().is_none()
                && consumers.processes.iter().map(|process| &process.consumer).any(|it| {
                    it.overlaps() || usual != Sorting::Nothing && it.uses_both_loops(rules)
                });
            // Only the way of one handling knows a record that was written twice.
            let has_copies = (self.brokers.ever_restart() || !self.emitters.is_empty())
                && consumers.partitions.clone().any(|index| {
                    self.logs[self.partitions[index].log].copies_end
                        > self.accounting.settled[index].watermark()
                });
            let sorting = if overlap || has_copies { Sorting::Everything } else { usual };
            let running = consumers.processes.iter().filter(|process| process.running).count();
            let workers = rules.config.pool.workers_among(running as u32);
            let on_offer = u128::from(until - self.now) * u128::from(workers);
            for process in consumers.processes.iter_mut().filter(|process| process.running) {
                process.available += on_offer;
            }
            if let Delivery::Queue(queue) = delivery {
                queue.begin_block(
                    until,
                    &mut Context { now: self.now, consumers, cluster: cluster!(self) },
                );
                if consumers.rules.takes_turns() {
                    turn_takers.push((TurnTaker::Queue(queue, consumers), sorting));
                } else {
                    queue.advance(until, consumers, cluster!(self));
                    self.accounting.enter_pooled(
                        &mut self.handlings,
                        &mut self.partitions,
                        &self.logs,
                        sorting,
                    );
                }
                continue;
            }
            for process in &mut consumers.processes {
                let (consumer, rules) = (&mut process.consumer, &*process.rules);
                consumer.begin_block(self.now, rules, cluster!(self));
                if rules.takes_turns() {
                    turn_takers.push((TurnTaker::Consumer(consumer, rules), sorting));
                    continue;
                }
                // Work that needs no sorting is entered while it is still in the cache.
                let own = if sorting == Sorting::Nothing { consumer.partitions().len() } else { 0 };
                self.shared_buffers.trade(
                    &consumer.partitions()[..own],
                    &mut self.partitions,
                    &mut self.accounting.meter,
                );
                consumer.advance(until, until, rules, cluster!(self));
                self.accounting.enter_pooled(
                    &mut self.handlings,
                    &mut self.partitions,
                    &self.logs,
                    sorting,
                );
                self.accounting.end_partitions(
                    &consumer.partitions()[..own],
                    &mut self.partitions,
                    &self.logs,
                );
                self.shared_buffers.trade(
                    &consumer.partitions()[..own],
                    &mut self.partitions,
                    &mut self.accounting.meter,
                );
            }
            if sorting != Sorting::Nothing || rules.takes_turns() {
                entered_last.push((consumers.partitions.clone(), sorting));
            }
        }
        take_turns(&mut turn_takers, self.now..until, cluster!(self), &mut self.accounting);
        for (partitions, sorting) in entered_last {
            self.accounting.enter_runs(partitions, &mut self.partitions, &self.logs, sorting);
        }
        self.accounting.enter_handed_out(&mut self.partitions, &self.logs);
        self.accounting.end_block(&self.partitions, until);
    }
}
