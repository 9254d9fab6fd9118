//! Enters the records that are still waiting when the run ends.

use super::Accounting;
use crate::model::GroupId;
use crate::sim::consume::GroupPartition;
use crate::sim::effects::Merger;
use crate::sim::fast_path::FastPath;
use crate::sim::handling::Handling;
use crate::sim::produce::{Emitter, Producer};
use crate::sim::store::{CHUNK, Cursor, Entry, Log};
#[cfg(test)]
use crate::sim::tests::history;
use crate::units::Nanos;

/// Where records would go that have not reached a log by the end.
struct Ahead<'a> {
    partitions: &'a [GroupPartition],
    emitters: &'a mut [Emitter],
    /// The offset that the next such record would get in each log.
    offsets: Vec<u64>,
    end: Nanos,
}

impl Accounting<'_> {
    /// Counts each record that is still waiting at its age, and as overtaken if it was.
    pub fn close(
        &mut self,
        partitions: &[GroupPartition],
        logs: &[Log],
        producers: &mut [Producer],
        emitters: &mut [Emitter],
        end: Nanos,
    ) {
        self.meter.end_run();
        for (index, partition) in partitions.iter().enumerate() {
            let log = &logs[partition.log];
            self.count_ages(index, partition.owner, log, end);
            self.checker.see_end(index, log, self.meter.lag(index), end, &mut self.meter);
        }
        // A record that is held back counts where it would go if it were sent now.
        let offsets = logs.iter().map(Log::end).collect();
        let ahead = &mut Ahead { partitions, emitters, offsets, end };
        for producer in producers {
            for (entry, log) in in_order(producer.sender.each_unsent()) {
                self.count_unsent(entry, log, ahead);
            }
            producer.gates.each_held(|entry| {
                producer.sender.routing.row_key = producer.source.held_key(&entry);
                self.count_unsent(entry, producer.sender.log_for(&entry, self.catalog), ahead)
            });
        }
        let mut merging: Vec<_> =
            self.mergers.iter().flatten().flat_map(Merger::waiting).copied().collect();
        merging.sort_by_key(|it| (it.partition, it.offset));
        for it in merging {
            self.meter.count_age(it.partition as usize, &it.entry, Some(it.consumer.into()), end);
            self.meter.note_merging(it.partition as usize, end - it.entry.created());
            self.count_downstream(&it, ahead);
        }
        for group in 0..self.mergers.len() {
            self.count_waiting_downstream(group, logs, ahead);
        }
    }

    /// Counts a record that is on its way to a log, for the groups that read it and all after them.
    fn count_unsent(&mut self, entry: Entry, log: usize, ahead: &mut Ahead) {
        for &partition in self.catalog.readers_of_log[log].iter().filter(|_| !entry.is_copy()) {
            let held = Handling::new(partition, ahead.offsets[log], entry, 0, ahead.end);
            #[cfg(test)]
            history::note(|history| history.held_back.push(held));
            self.meter.latencies.record(
                partition,
                &entry,
                ahead.partitions[partition].owner,
                ahead.end,
            );
            self.checker.see_unhandled(&held, &mut self.meter);
            self.count_downstream(&held, ahead);
        }
        ahead.offsets[log] += 1;
    }

    /// Counts what a group would emit if it finished this record as the run ends.
    fn count_downstream(&mut self, waiting: &Handling, ahead: &mut Ahead) {
        let (group, finished) =
            (self.catalog.group_of(waiting), Handling { at: ahead.end, ..*waiting });
        for index in 0..ahead.emitters.len() {
            if ahead.emitters[index].group == group {
                for (entry, log) in ahead.emitters[index].foresee(&finished, self.catalog) {
                    self.count_unsent(entry, log, ahead);
                }
            }
        }
    }

    /// Without this, a chain whose first stage is stuck would look fast at its end.
    fn count_waiting_downstream(&mut self, group: GroupId, logs: &[Log], ahead: &mut Ahead) {
        let own = || ahead.emitters.iter().filter(|it| it.group == group);
        let is_read = |it: &Emitter| {
            let first = self.catalog.logs_of(it.sender.routing.newest().topic).start;
            !self.catalog.readers_of_log[first].is_empty()
        };
        if !own().any(is_read) {
            return;
        }
        let held = in_order(own().flat_map(Emitter::held));
        held.into_iter().for_each(|(entry, log)| self.count_unsent(entry, log, ahead));
        let unsent: Vec<_> = self.unsent(group).copied().collect();
        unsent.iter().for_each(|it| self.count_downstream(it, ahead));
        for partition in self.catalog.partitions_of_group[group].clone() {
            let (log, mut cursor) = (&logs[ahead.partitions[partition].log], Cursor::default());
            for hole in self.settled[partition].holes(log.end()) {
                log.each(hole, &mut cursor, |offset, entry| {
                    self.count_downstream(&Handling::new(partition, offset, entry, 0, 0), ahead)
                });
            }
        }
    }

    fn count_ages(&mut self, partition: usize, owner: Option<u32>, log: &Log, end: Nanos) {
        let is_simple = !self.meter.needs_each_record()
            && !self.meter.latencies.needs_each_record()
            && self.meter.stage_latencies.is_none()
            && log.copies_end <= self.settled[partition].watermark();
        let in_bulk = is_simple && FastPath::CloseInBulk.take();
        let (meter, mut cursor, mut ends) = (&mut self.meter, Cursor::default(), Vec::new());
        for mut hole in self.settled[partition].holes(log.end()) {
            while !hole.is_empty() {
                let times = log.times_from(&hole).filter(|_| in_bulk);
                if times.is_some_and(|times| meter.latencies.record_chunk(partition, times, end)) {
                    hole.start += CHUNK as u64;
                    continue;
                }
                let slice = log.read(hole.clone(), &mut cursor);
                if in_bulk {
                    ends.resize(slice.records.len(), end);
                    let records = slice.as_created(&mut self.as_created);
                    meter.latencies.record_all(partition, records, &ends);
                } else {
                    let entries = (0..slice.records.len()).map(|at| slice.entry(at));
                    entries.for_each(|entry| meter.count_age(partition, &entry, owner, end));
                }
                hole.start += slice.records.len() as u64;
            }
        }
    }
}

/// Records on their way to their logs, in the order that they were sent.
fn in_order(records: impl Iterator<Item = (Entry, usize)>) -> Vec<(Entry, usize)> {
    let mut records: Vec<_> = records.collect();
    records.sort_by_key(|&(it, log)| {
        (it.record.appended, it.created(), it.record.order(), it.order_seq(), log)
    });
    records
}
