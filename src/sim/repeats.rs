//! Finds the orders that have more than one record handled in a block.
//!
//! Only those can be overtaken within it, so only their handlings need sorting by time.

use super::store::Record;

/// Counts by the low bits of the order id. A clash only means needless sorting.
#[derive(Default)]
pub struct Repeats(Vec<u8>);

impl Repeats {
    pub fn clear_for(&mut self, records: usize) {
        self.0.clear();
        self.0.resize((16 * records).next_power_of_two(), 0);
    }

    pub fn count(&mut self, records: &[Record]) {
        let mask = self.0.len() - 1;
        for record in records {
            let count = &mut self.0[record.order() as usize & mask];
            *count = count.saturating_add(1);
        }
    }

    #[inline]
    pub fn is_alone(&self, record: Record) -> bool {
        self.0[record.order() as usize & (self.0.len() - 1)] == 1
    }
}
