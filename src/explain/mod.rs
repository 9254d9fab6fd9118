//! The arithmetic of a scenario: records as a fluid, with real hash placement, for any horizon.

mod load;
mod phases;
mod senders;
mod spread;
mod supply;

pub use load::{KeyLoad, Load, PartitionLoad, load};
