//! Kafka's rules that need no clock or state of the run: where a key lands, who reads which
//! partition, and how many consumers an autoscaler asks for. Pulsar's and RocketMQ's hashes are here too.

mod assignor;
mod key;
mod mix;
mod other_systems;
mod placement;
mod poll_order;
mod scaler;
mod share_assignor;

pub use assignor::assign;
pub use key::{salt_bucket, write_key, write_row_key};
pub use mix::{advance_split_mix, split_mix};
pub use other_systems::{HashRing, sticky_hash};
pub use placement::{Placement, partition_for};
pub use poll_order::{java_map_bucket, java_map_hash, sort_as_java_map};
pub use scaler::{Scaler, Sight};
pub use share_assignor::share_out;
