//! A consumer that stands still for a while.

use std::ops::Range;

use super::{Cluster, Consumer, Rules};
use crate::units::Nanos;

impl Consumer {
    /// Stops everything until `thaw`. An earlier freeze may last until `earlier_thaw`.
    pub fn freeze(&mut self, now: Nanos, earlier_thaw: Nanos, thaw: Nanos, rules: &Rules) {
        if self.polls_at(now, rules) {
            self.last_poll = now;
        }
        // Handlers and callbacks stand still. The answer to a commit comes all the same.
        let from = earlier_thaw.max(now);
        let callback = self.halts.last().filter(|halt| halt.1 > from).map(|halt| halt.0.max(from));
        if let Some(stopped) = (self.wound_down_at() > from).then_some(from).or(callback) {
            self.move_wait(from, |time| time + thaw.saturating_sub(stopped));
        }
        let later = self.halts.pop_if(|halt| halt.0 > thaw);
        self.note_halt(now, thaw);
        self.halts.extend(later);
        let added = thaw.saturating_sub(self.clock.max(now));
        self.busy += u128::from(self.batch.ends.delay(added, now));
        self.busy += u128::from(self.inbox.ends.delay(added, now));
        self.busy += self.pool.delay(added, now);
        self.clock = self.clock.max(thaw);
        self.committer.due = self.committer.due.max(thaw);
    }

    /// Has it freeze within the next block, in which it has no rebalance step to take.
    pub fn plan_pause(&mut self, time: Range<Nanos>) {
        (self.step_due, self.pauses_until) = (time.start, Some(time.end));
    }

    /// Begins that pause, at `step_due`.
    #[inline(never)]
    pub(super) fn pause(&mut self, thaw: Nanos, rules: &Rules, cluster: &Cluster) {
        let now = std::mem::replace(&mut self.step_due, Nanos::MAX);
        self.freeze(now, 0, thaw, rules);
        let partitions = self.partitions().iter().map(|&index| &cluster.partitions[index]);
        self.paused_at = partitions.map(|partition| partition.first_unfinished()).collect();
    }
}
