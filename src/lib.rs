//! A deterministic simulator of partitioned streams.

pub mod diagnose;
pub mod explain;
pub mod kafka;
pub mod metrics;
pub mod model;
pub mod observed;
pub mod quiz;
pub mod report;
pub mod scenario;
pub mod search;
pub mod sim;
pub mod units;

mod run;

pub use metrics::RunResult;
pub use run::{Error, run, run_with};
