//! Sarama lets its handlers finish the records in hand before it commits and gives partitions up.
//!
//! That commit is entered at once, and the consumer stays away from the coordinator until the last
//! of them is done. A crash or an eviction in between takes it back.

use super::{Cluster, Consumer, RecordId, Rules};
use crate::model::{Commit, Sink};
use crate::units::Nanos;

impl Consumer {
    /// Makes the next commit cover the records in hand, and returns how long they will take.
    pub(super) fn wind_down(&mut self, now: Nanos, rules: &Rules, cluster: &mut Cluster) -> Nanos {
        let config = &rules.config;
        let will_succeed = config.failures.is_none() && config.sink != Sink::Transactional;
        let marks = matches!(rules.commit, Commit::Watermark { .. }) && !self.committer.refused;
        if !(config.client.waits_for_handlers() && will_succeed && marks) {
            return 0;
        }
        let mut until = now;
        self.committed_early.retain(|&id| self.pool.holds(id));
        for (id, finish) in self.pool.running() {
            cluster.partitions[id.partition].commit.done.insert(id.offset);
            self.committed_early.push(id);
            until = until.max(finish);
        }
        until - now
    }

    /// When the last of the records that it waits for will be done. It is 0 if there is none.
    pub(super) fn wound_down_at(&self) -> Nanos {
        let finishes = self.committed_early.iter().filter_map(|&id| self.pool.finish_of(id));
        finishes.filter(|&finish| finish <= self.blocked_until).max().unwrap_or(0)
    }

    /// The records whose commit a crash or an eviction would take back.
    pub fn committed_early(&self) -> impl Iterator<Item = RecordId> {
        self.committed_early.iter().copied().filter(|&id| self.pool.holds(id))
    }

    /// The consumer has crashed or been evicted, so it never committed what it was still handling.
    pub(super) fn take_back_commits(&mut self, cluster: &mut Cluster) {
        for id in self.committed_early.drain(..).filter(|&id| self.pool.holds(id)) {
            let RecordId { partition, offset } = id;
            let partition = &mut cluster.partitions[partition];
            if partition.owner.is_none_or(|owner| owner == self.number) {
                partition.commit.offset = partition.commit.offset.min(Some(offset));
            }
        }
    }
}
