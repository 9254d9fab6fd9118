//! Writes down all that happens in a run of the reference mode, with no judgement of any of it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use crate::sim::catalog::Catalog;
use crate::sim::consume::GroupPartition;
use crate::sim::group::Group;
use crate::sim::handling::Handling;
use crate::sim::store::{Cursor, Entry, Log, Offsets};
use crate::units::Nanos;

thread_local! {
    static HISTORY: RefCell<Option<History>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub struct History {
    pub attempts: Vec<Handling>,
    /// What came out of mergers, each after so many attempts.
    pub releases: Vec<(usize, Handling)>,
    /// The records that a producer still holds at the end, each where it would go.
    pub held_back: Vec<Handling>,
    /// The log of each record that was lost with its leader.
    pub unreplicated: Vec<usize>,
    pub partitions: Vec<PartitionAtEnd>,
    /// The log and offset of each record that compaction removed.
    pub removed: BTreeSet<(usize, u64)>,
    /// Each order's tenant, if it has a known one.
    pub tenants: HashMap<u64, u64>,
    /// The number of blocks that were shorter than a microsecond.
    pub tiny_blocks: u64,
}

pub struct PartitionAtEnd {
    pub group: usize,
    pub log: usize,
    /// The whole log, by offset.
    pub records: Vec<Entry>,
    /// The offsets that the group will not fetch again, if it never handled them.
    pub passed: Offsets,
    /// The offsets that consumers or a retry topic hold.
    pub in_hand: Vec<Range<u64>>,
}

/// Returns what `run` gives, and the history of the run in it.
pub fn of<T>(run: impl FnOnce() -> T) -> (T, History) {
    HISTORY.set(Some(History::default()));
    (run(), HISTORY.take().expect("no other run took it"))
}

#[inline]
pub fn note(change: impl FnOnce(&mut History)) {
    HISTORY.with_borrow_mut(|history| history.as_mut().map(change));
}

impl History {
    pub fn end(
        &mut self,
        catalog: &Catalog,
        logs: &[Log],
        partitions: &[GroupPartition],
        groups: &[Group],
    ) {
        let held = groups.iter().flat_map(|group| group.consumers.held(partitions));
        for ((partition, reader), in_hand) in
            partitions.iter().zip(&catalog.group_partitions).zip(held)
        {
            let (log, mut records) = (&logs[reader.log], Vec::new());
            log.each(0..log.end(), &mut Cursor::default(), |_, entry| records.push(entry));
            // Where the last owner was reset to the end of the log, the next one will be too.
            // An owner that lost the partition at the instant that it got it has skipped nothing.
            let (consumers, index) = (&groups[reader.group].consumers, self.partitions.len());
            let tenures = consumers.history(index, partition, log, Nanos::MAX).0;
            let is_reset = partition.commit.offset.is_none_or(|it| it < log.start)
                && (tenures.is_empty() || tenures.iter().any(|it| it.from < it.to));
            let mut passed = if is_reset { partition.done().clone() } else { Offsets::default() };
            passed.insert_all(0..partition.resumes_at(log));
            self.partitions.push(PartitionAtEnd {
                group: reader.group,
                log: reader.log,
                records,
                passed,
                in_hand,
            });
        }
        let appended = self.partitions.iter().flat_map(|partition| &partition.records);
        for entry in appended.chain(self.held_back.iter().map(|it| &it.entry)) {
            let tenant = catalog.tenant_of(entry.record);
            self.tenants.extend(tenant.map(|tenant| (entry.record.order(), tenant.into())));
        }
    }
}
