//! Consumers that freeze, as for a garbage collection.
//!
//! Every consumer has its regular pauses at times of its own. If each ended a block, they would
//! cost the square of the group's size, so one that nobody else can notice is taken within a block.

use super::{Group, Task};
use crate::sim::consume::Cluster;
use crate::sim::fast_path::FastPath;
use crate::units::Nanos;

impl Group {
    pub(super) fn freeze(&mut self, consumer: u32, now: Nanos, time: Nanos) {
        let process = &mut self.consumers.processes[consumer as usize];
        let before = process.frozen.clone();
        let from = if before.contains(&now) { before.start } else { now };
        process.frozen = from..before.end.max(now + time);
        process.consumer.freeze(now, before.end, process.frozen.end, &self.consumers.rules);
        self.delivery.time_joins_afresh(now, &self.consumers, |it| it == consumer);
        self.plan(now + time, Task::Thaw(consumer));
    }

    /// Has a consumer that runs `freeze` for the time of a regular pause, and plans its next one.
    pub(super) fn pause_regularly(
        &mut self,
        consumer: u32,
        now: Nanos,
        freeze: impl FnOnce(&mut Self, Nanos),
    ) {
        let pauses = self.consumers.rules.config.pauses.expect("planned for these pauses");
        if self.consumers.process(consumer).running {
            freeze(self, pauses.time);
        }
        self.plan(now + pauses.every, Task::RegularPause(consumer));
    }

    /// When the first task is due that must end a block. No consumer pauses twice in one block.
    pub(super) fn next_task(&self) -> Nanos {
        let unnoticed = self.consumers.rules.config.pauses.filter(|pauses| {
            FastPath::PauseWithinBlock.is_on() && self.delivery.overlooks_pauses(pauses.time)
        });
        let mut second_pause = Nanos::MAX;
        for (&(at, _), task) in &self.agenda {
            match (task, unnoticed) {
                (Task::Thaw(_), Some(_)) => {}
                (&Task::RegularPause(consumer), Some(pauses))
                    if self.consumers.processes[consumer as usize].frozen.end < at =>
                {
                    second_pause = second_pause.min(at + pauses.every)
                }
                _ => return at.min(second_pause),
            }
        }
        second_pause
    }

    fn take_tasks_before(&mut self, until: Nanos) -> Vec<(Nanos, Task)> {
        let due = self.agenda.extract_if(..(until, 0), |_, _| true);
        due.map(|((at, _), task)| (at, task)).collect()
    }

    /// Tells consumers of their pauses in the block that ends at `until`, whose records are in the
    /// logs. One that is frozen finishes nothing, so its stall is known before it thaws.
    pub fn begin_pauses(&mut self, until: Nanos, cluster: &mut Cluster) {
        for (at, task) in self.take_tasks_before(until) {
            FastPath::PauseWithinBlock.note_taken();
            match task {
                Task::Thaw(consumer) => self.consumers.thaw(consumer, at, None, cluster),
                Task::RegularPause(consumer) => {
                    self.pause_regularly(consumer, at, |group, time| {
                        let process = group.consumers.process(consumer);
                        process.frozen = at..at + time;
                        process.consumer.plan_pause(process.frozen.clone());
                        group.plan(at + time, Task::Thaw(consumer));
                    })
                }
                _ => unreachable!("any other task ends a block"),
            }
        }
    }

    /// Notes the stalls of the pauses that began and ended in that block.
    pub fn end_pauses(&mut self, until: Nanos, cluster: &mut Cluster) {
        for (at, task) in self.take_tasks_before(until) {
            let Task::Thaw(consumer) = task else { unreachable!("nobody pauses twice") };
            let firsts = std::mem::take(&mut self.consumers.process(consumer).consumer.paused_at);
            self.consumers.thaw(consumer, at, Some(&firsts), cluster);
        }
    }
}
