//! Kafka's rules that need no clock or state of the run: where a key lands, who reads which
//! partition, and how many consumers an autoscaler asks for.

mod assignor;
mod key;
mod placement;
mod scaler;

pub use assignor::assign;
pub use key::{salt_bucket, write_key};
pub use placement::{Placement, partition_for};
pub use scaler::Scaler;
