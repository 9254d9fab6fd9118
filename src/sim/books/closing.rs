//! Enters the records that are still waiting when the run ends.

use super::Books;
use crate::sim::consume::{Handling, Lane};
use crate::sim::produce::Source;
use crate::sim::store::{CHUNK, Cursor, Entry, Log};
use crate::units::Nanos;

impl Books<'_> {
    /// Counts each record that is still waiting at its age, and as overtaken if it was.
    pub fn close(&mut self, lanes: &[Lane], logs: &[Log], sources: &mut [Source], end: Nanos) {
        self.meter.latencies.end_run();
        let mut ends = Vec::new();
        for (index, lane) in lanes.iter().enumerate() {
            let log = &logs[lane.partition];
            let holes = self.checker.settled[index].holes(log.end());
            let waiting: u64 = holes.iter().map(|hole| hole.end - hole.start).sum();
            assert_eq!(waiting, self.meter.lag(index), "the checker and the meter agree on lag");
            let mut cursor = Cursor::default();
            let (in_bulk, in_order) =
                (!self.meter.needs_each_record(), self.checker.is_in_order(index));
            for mut hole in holes {
                while !hole.is_empty() {
                    if let Some(times) = log.times_from(&hole).filter(|_| in_bulk && in_order)
                        && self.meter.latencies.record_chunk(index, times, end)
                    {
                        hole.start += CHUNK as u64;
                        continue;
                    }
                    let slice = log.read(hole.clone(), &mut cursor);
                    if in_bulk
                        && !slice.has_waited()
                        && (in_order || self.checker.none_overtaken(index, slice.records))
                    {
                        ends.resize(slice.records.len(), end);
                        self.meter.latencies.record_all(index, slice.records, &ends);
                    } else {
                        for at in 0..slice.records.len() {
                            self.unfinished(
                                index,
                                hole.start + at as u64,
                                slice.entry(at),
                                lane.owner,
                                end,
                            );
                        }
                    }
                    hole.start += slice.records.len() as u64;
                }
            }
        }
        // A record that is held back counts where it would go if it were sent now.
        let (catalog, mut ends): (_, Vec<u64>) =
            (self.catalog, logs.iter().map(Log::end).collect());
        for source in sources {
            source.gates.each_held(|entry| {
                let partition = source.routing.place(&entry, None, catalog).partition;
                for &lane in &catalog.lanes_of_partition[partition] {
                    self.unfinished(lane, ends[partition], entry, lanes[lane].owner, end);
                }
                ends[partition] += 1;
            });
        }
        for it in self.checker.waiting_to_merge() {
            self.meter.latencies.record(it.lane as usize, &it.entry, Some(it.consumer.into()), end);
        }
    }

    #[inline]
    fn unfinished(
        &mut self,
        lane: usize,
        offset: u64,
        entry: Entry,
        owner: Option<u32>,
        end: Nanos,
    ) {
        self.meter.latencies.record(lane, &entry, owner, end);
        self.checker.judge_unhandled(&Handling::new(lane, offset, entry, 0, end), &mut self.meter);
    }
}
