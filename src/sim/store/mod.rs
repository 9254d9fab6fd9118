//! Where records and facts about them are kept.

mod log;
mod offsets;
mod packed;
mod pages;
mod record;
mod retention;

pub use log::{Cursor, Log, Slice};
pub use offsets::Offsets;
pub use packed::{CHUNK, Times};
pub use pages::{LiveOrders, Pages};
pub use record::{Entry, Extra, Record};
pub use retention::Cleaner;
