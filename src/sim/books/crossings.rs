//! Finds the orders that are handled on more than one lane in a block.
//!
//! A lane's own handlings are in time order, so only those orders need theirs sorted by time.

use std::hint::select_unpredictable;

use crate::sim::consume::Lane;
use crate::sim::store::{Cursor, Log, Record};

const UNSEEN: u8 = 0;
/// Shared by the lanes that are too many to have a mark of their own.
const ELSEWHERE: u8 = 254;
const CROSSED: u8 = 255;

#[derive(Default)]
pub struct Crossings {
    /// Where each order was seen, by the low bits of its id. A clash only means needless sorting.
    marks: Vec<u8>,
    /// For each lane. Its own must stay behind, at the block's first record.
    cursors: Vec<Cursor>,
}

impl Crossings {
    /// Looks at what these lanes finished. Each comes with the offset below which it replays.
    pub fn find(
        &mut self,
        busy: impl Iterator<Item = (usize, u64)> + Clone,
        lanes: &[Lane],
        logs: &[Log],
    ) {
        let records: usize = busy.clone().map(|(index, _)| lanes[index].finished.times.len()).sum();
        self.cursors.resize_with(lanes.len(), Cursor::default);
        self.marks.clear();
        self.marks.resize((16 * records).next_power_of_two(), UNSEEN);
        for (turn, (index, fresh)) in busy.enumerate() {
            let (lane, own) = (&lanes[index], (turn + 1).min(ELSEWHERE.into()) as u8);
            for offsets in lane.finished.offsets() {
                let mark = if offsets.start < fresh { CROSSED } else { own };
                logs[lane.partition].scan(offsets.clone(), &mut self.cursors[index], |_, slice| {
                    leave_marks(&mut self.marks, slice.records, mark)
                });
            }
        }
    }

    #[inline]
    pub fn stays_on_its_lane(&self, record: Record) -> bool {
        self.marks[record.order() as usize & (self.marks.len() - 1)] != CROSSED
    }

    /// Makes the order's other handlings wait for the sorting too.
    pub fn cross(&mut self, record: Record) {
        leave_marks(&mut self.marks, &[record], CROSSED);
    }
}

#[inline]
fn leave_marks(marks: &mut [u8], records: &[Record], mark: u8) {
    let (mask, same) = (marks.len() - 1, if mark < ELSEWHERE { mark } else { UNSEEN });
    for record in records {
        let seen = &mut marks[record.order() as usize & mask];
        *seen = select_unpredictable((*seen == UNSEEN) | (*seen == same), mark, CROSSED);
    }
}
