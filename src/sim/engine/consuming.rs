//! Runs every consumer through a block, and has their work entered.

use super::Engine;
use crate::model::GroupId;
use crate::sim::accounting::Sorting;
use crate::sim::consume::Cluster;
use crate::sim::group::{Context, Delivery, Group};
use crate::sim::turns::Turns;
use crate::units::Nanos;

/// A consumer, or a whole queue, that competes with others for something.
#[derive(Clone, Copy)]
struct TurnTaker {
    group: GroupId,
    number: usize,
    sorting: Sorting,
}

impl Engine<'_> {
    /// Runs the groups at this depth of their chain. Those before them have run already.
    pub(super) fn consume(&mut self, depth: usize, until: Nanos) {
        let is_in_stage = |group: GroupId| self.scenario.setup.chain.depths[group] == depth;
        self.accounting.begin_stage(is_in_stage);
        let (mut turn_takers, mut entered_last) = (Vec::new(), Vec::new());
        for (group, Group { consumers, delivery, .. }) in self.groups.iter_mut().enumerate() {
            if !is_in_stage(group) {
                continue;
            }
            let (rules, usual) = (&consumers.rules, self.risks[group].sorting);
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
                    turn_takers.push(TurnTaker { group, number: 0, sorting });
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
            for (number, process) in consumers.processes.iter_mut().enumerate() {
                let (consumer, rules) = (&mut process.consumer, &*process.rules);
                consumer.begin_block(self.now, rules, cluster!(self));
                if rules.takes_turns() {
                    turn_takers.push(TurnTaker { group, number, sorting });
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
        self.take_turns(&turn_takers, until);
        for (partitions, sorting) in entered_last {
            self.accounting.enter_runs(partitions, &mut self.partitions, &self.logs, sorting);
        }
        self.accounting.enter_handed_out(&mut self.partitions, &self.logs);
        self.accounting.end_block(&self.partitions, until);
    }

    /// Runs these consumers to the end of the block, an instant at a time.
    fn take_turns(&mut self, takers: &[TurnTaker], end: Nanos) {
        let first_turn = |it: &TurnTaker| {
            let Group { consumers, delivery, .. } = &self.groups[it.group];
            let own = || {
                let process = &consumers.processes[it.number];
                process.consumer.next_start(&process.rules)
            };
            delivery.queue().map_or_else(own, |queue| queue.next_turn()).min(end - 1)
        };
        let (mut turns, cluster) =
            (Turns::new(self.now, takers.iter().map(first_turn)), cluster!(self));
        // Handlings are quicker to enter in numbers, so they wait while they need the same sorting.
        let mut waiting = Sorting::Nothing;
        while let Some((time, index)) = turns.next() {
            let TurnTaker { group, number, sorting } = takers[index];
            if sorting != waiting || cluster.handlings.len() >= 4096 {
                self.accounting.enter_pooled(
                    cluster.handlings,
                    cluster.partitions,
                    cluster.logs,
                    waiting,
                );
                waiting = sorting;
            }
            let Group { consumers, delivery, .. } = &mut self.groups[group];
            let next = if let Delivery::Queue(queue) = delivery {
                queue.advance(time + 1, consumers, cluster);
                queue.next_turn()
            } else {
                let process = &mut consumers.processes[number];
                process.consumer.advance(time + 1, end, &process.rules, cluster);
                process.consumer.next_start(&process.rules)
            };
            turns.set(index, (time + 1 < end).then_some(next.min(end - 1)));
        }
        self.accounting.enter_pooled(cluster.handlings, cluster.partitions, cluster.logs, waiting);
    }
}
