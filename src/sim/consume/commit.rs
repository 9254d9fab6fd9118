//! Which offsets a consumer commits, and when.

use super::{Lane, Rules};
use crate::model::Commit;
use crate::sim::pace::next_tick;
use crate::units::Nanos;

pub struct Committer {
    /// Lanes that had records polled or unfinished at the last commit.
    lanes: Vec<usize>,
    /// When the timer next fires.
    pub due: Nanos,
    /// Java commits only inside `poll()`: the timer has fired, and the batch is not finished.
    pub awaits_poll: bool,
    /// While the member waits for a rebalance to complete.
    pub refused: bool,
}

impl Committer {
    pub fn stopped() -> Self {
        Self { lanes: Vec::new(), due: Nanos::MAX, awaits_poll: false, refused: false }
    }

    /// The time between commits, if they are on a timer.
    pub fn interval(rules: &Rules) -> Option<Nanos> {
        match rules.commit {
            Commit::Auto { interval }
            | Commit::Watermark { interval }
            | Commit::HighestDone { interval } => Some(interval).filter(|&it| it > 0),
            Commit::AfterBatch | Commit::BeforeBatch => None,
        }
    }

    pub fn restart_timer(&mut self, now: Nanos, rules: &Rules) {
        self.due = Self::interval(rules).map_or(Nanos::MAX, |interval| now + interval);
        self.awaits_poll = false;
    }

    /// The timer has fired. Its ticks up to `idle_until` would find nothing to commit.
    pub fn tick(&mut self, idle_until: Nanos, rules: &Rules, lanes: &mut [Lane]) {
        self.commit(self.due, rules, lanes);
        let interval = Self::interval(rules).expect("the timer is running");
        self.due = next_tick(self.due, interval, idle_until.max(self.due));
    }

    #[inline]
    pub fn watch(&mut self, index: usize, lane: &mut Lane) {
        if !lane.uncommitted {
            lane.uncommitted = true;
            self.lanes.push(index);
        }
    }

    pub fn keep_own(&mut self, consumer: u32, lanes: &[Lane]) {
        self.lanes.retain(|&lane| lanes[lane].owner == Some(consumer));
    }

    /// Whether it commits at each completion. Nobody sees that within a block, so it is done once,
    /// at the block's end.
    pub fn is_continuous(rules: &Rules) -> bool {
        use Commit::{HighestDone, Watermark};
        matches!(rules.commit, Watermark { interval: 0 } | HighestDone { interval: 0 })
    }

    #[inline]
    pub fn commit(&mut self, now: Nanos, rules: &Rules, lanes: &mut [Lane]) {
        if self.refused {
            return;
        }
        self.lanes.retain(|&index| {
            let lane = &mut lanes[index];
            let offset = match rules.commit {
                Commit::Watermark { .. } => lane.done.watermark(),
                Commit::HighestDone { .. } => lane.done.end(),
                Commit::Auto { .. } | Commit::AfterBatch | Commit::BeforeBatch => lane.position,
            };
            if Self::is_continuous(rules) {
                lane.committed_at = lane.last_finish;
            } else if lane.committed != Some(offset) {
                lane.committed_at = now;
            }
            lane.committed = Some(offset);
            lane.uncommitted = lane.done.watermark() < lane.position;
            lane.uncommitted
        });
    }
}
