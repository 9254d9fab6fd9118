//! A deterministic, record-by-record simulator of Kafka-style partitioned streams.
//!
//! Read a scenario with [`scenario::load`], [`scenario::parse`] or [`scenario::example`], [`run()`]
//! it, and read the [`RunResult`]. A [`Partitioner`] or an [`Assign`] of your own goes in through
//! [`Scenario::with_partitioner`] and [`Scenario::with_assignor`].
//!
//! ```
//! use skewsim::{Overrides, Partitioner, scenario};
//!
//! #[derive(Debug)]
//! struct AllOnOne;
//!
//! impl Partitioner for AllOnOne {
//!     fn partition(&self, _key: &[u8], _partitions: u32) -> Option<u32> {
//!         Some(0)
//!     }
//! }
//!
//! let text = r#"
//!     duration = "1m"
//!     topics.orders.partitions = 4
//!     producers.shop = { rate = "1000/s", arrivals = "steady" }
//!     groups.billing = { consumers = 4, capacity = "400/s" }
//!     checks.keeps_up = { metric = "lag", max = 100 }
//! "#;
//! let hashed = scenario::parse(text, &Overrides::default())?;
//! assert!(skewsim::run(hashed.clone())?.passed());
//!
//! let result = skewsim::run(hashed.with_partitioner("shop", AllOnOne)?)?;
//! assert!(!result.passed());
//! assert_eq!(result.metric("lag_slope")?.round(), 1000.0 - 400.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod diagnose;
pub mod explain;
pub mod kafka;
pub mod metrics;
pub mod model;
pub mod observed;
mod plugin;
pub mod quiz;
pub mod report;
mod run;
pub mod scenario;
pub mod search;
pub mod sim;
pub mod units;

pub use metrics::RunResult;
pub use model::{Assign, Partitioner, Scenario, TopicPartition};
pub use run::{Cap, Error, Shortage, run, run_in_shares, run_with};
pub use scenario::Overrides;
