//! Where records and facts about them are kept.

mod cleaner;
mod counts;
mod log;
mod offsets;
mod packed;
mod pages;
mod record;
mod retention;
mod sequences;

pub use counts::Counts;
pub use log::{Cursor, Log, Slice};
pub use offsets::Offsets;
pub use packed::{CHUNK, Times, least_record_bytes};
pub use pages::{LiveOrders, Pages};
pub use record::{Entry, Extra, Record};
pub use retention::RetentionCheck;
pub use sequences::{OutOfTurn, Place, Sequences, has_few_orders, has_long_orders};

/// What a hash table needs. One that is nearly full soon has its double beside it.
pub fn table_bytes<T>(length: usize, capacity: usize) -> usize {
    let tables = if length > capacity / 8 * 7 { 3 } else { 1 };
    tables * capacity * 8 / 7 * (size_of::<T>() + 1)
}
