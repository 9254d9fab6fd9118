//! The engine: a scenario in, observations out. It does no I/O and needs no threads.
//!
//! A record is made in `produce`, waits in `store` and is handled in `consume`. `accounting` takes
//! it through `effects`, and shows it to `check` and `meter`. `group` decides which consumer gets
//! what, and `engine` keeps time.

/// Compiles a loop for several instruction sets and picks one at run time. All give the same bits.
macro_rules! vectorised {
    ($function:item) => {
        #[cfg_attr(
            all(feature = "no-avx512", not(feature = "portable")),
            multiversion::multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt"))
        )]
        #[cfg_attr(
            not(any(feature = "no-avx512", feature = "portable")),
            multiversion::multiversion(targets(
                "x86_64+avx512f+avx512bw+avx512dq+avx512vl+bmi1+bmi2+lzcnt",
                "x86_64+avx2+bmi1+bmi2+lzcnt",
            ))
        )]
        $function
    };
}

mod accounting;
mod brokers;
mod catalog;
mod chance;
mod check;
mod consume;
mod effects;
mod engine;
mod fast_path;
mod follow;
mod group;
mod handling;
mod meter;
mod pace;
mod produce;
mod risks;
mod store;
#[cfg(test)]
pub(crate) mod tests;
mod time_sort;
mod turns;

use std::ops::ControlFlow;

use self::catalog::Catalog;
use self::chance::Chance;
use self::engine::Engine;
pub(crate) use self::follow::follow;
use self::produce::OpenOrderSize;
pub(crate) use self::store::{CHUNK, least_record_bytes};
use crate::model::Scenario;
use crate::observed::Observations;
use crate::units::Nanos;

/// The broker that leads each partition at `time`, if no event has set other leaders by then.
pub(crate) fn leaders_at(scenario: &Scenario, time: Nanos) -> Vec<usize> {
    let catalog = Catalog::new(scenario, Chance::new(scenario.seed));
    let brokers = brokers::Brokers::new(scenario, &catalog);
    (0..catalog.topic_partitions.len()).map(|log| brokers.leader(log, time)).collect()
}

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SimError {
    #[error("the run was cancelled")]
    Cancelled,
    #[error("the backlog outgrew the memory limit")]
    OutOfMemory(Size),
    /// A team's own partitioner or assignor broke its contract.
    #[error("{0}")]
    Plugin(String),
}

/// What the engine holds at a time. At time zero it is the least that it is going to hold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub at: Nanos,
    /// The records that some group has yet to process, and those held back.
    pub backlog: u64,
    pub bytes: u64,
    /// The number of open orders, if they take most of the memory.
    pub open_orders: Option<u64>,
}

impl Size {
    fn of_which(self, open_orders: impl Iterator<Item = OpenOrderSize> + Clone) -> Self {
        let sum = |part: fn(OpenOrderSize) -> u64| {
            open_orders.clone().map(part).fold(0, u64::saturating_add)
        };
        Self {
            open_orders: (sum(|it| it.bytes) > self.bytes / 2).then(|| sum(|it| it.count)),
            ..self
        }
    }

    fn within(self, limit: u64) -> Result<(), SimError> {
        if self.bytes <= limit { Ok(()) } else { Err(SimError::OutOfMemory(self)) }
    }
}

/// What the engine tells its watcher.
pub(crate) enum Report<'a> {
    /// The engine is being built, and is going to grow to this size before it runs.
    Building(Size),
    Running(&'a Progress<'a>),
}

/// Runs a scenario to its end.
pub fn simulate(scenario: &Scenario) -> Result<Observations, SimError> {
    simulate_watched(scenario, &mut |_| ControlFlow::Continue(()))
}

/// Like [`simulate`], and calls `watch` every few milliseconds of work. `Break` cancels the run.
pub(crate) fn simulate_watched(
    scenario: &Scenario,
    watch: &mut dyn FnMut(Report) -> ControlFlow<()>,
) -> Result<Observations, SimError> {
    simulate_in_blocks(scenario, block_records(scenario), watch)
}

fn block_records(scenario: &Scenario) -> u64 {
    // A block stays in the processor's cache while that leaves each partition a run of records.
    // With more partitions it cannot, and long runs are the next best thing.
    let topics = 0..scenario.setup.topics.len();
    match topics.map(|id| u64::from(scenario.final_partitions(id))).sum() {
        0..=256 => 32_768,
        partitions => (512 * partitions).min(1 << 20),
    }
}

/// The number of records in a block changes only the speed.
fn simulate_in_blocks(
    scenario: &Scenario,
    block_records: u64,
    watch: &mut dyn FnMut(Report) -> ControlFlow<()>,
) -> Result<Observations, SimError> {
    let mut tell = |report: Report| watch(report).continue_value().ok_or(SimError::Cancelled);
    let catalog = Catalog::new(scenario, Chance::new(scenario.seed));
    let mut engine = Engine::new(scenario, &catalog, block_records, &mut |size| {
        tell(Report::Building(size))?;
        size.within(scenario.memory_limit)
    })?;
    for block in 0u64.. {
        if engine.now == scenario.duration {
            break;
        }
        engine.advance()?;
        if block % 8 == 0 {
            engine.check_memory()?;
            tell(Report::Running(&Progress { engine: &engine }))?;
        }
    }
    Ok(engine.finish())
}

/// A run under way.
pub struct Progress<'a> {
    engine: &'a Engine<'a>,
}

impl Progress<'_> {
    /// The simulated time reached.
    pub fn now(&self) -> Nanos {
        self.engine.now
    }

    /// The records that some group has yet to process, and those held back.
    pub fn backlog(&self) -> u64 {
        self.size().backlog
    }

    pub(crate) fn size(&self) -> Size {
        self.engine.size()
    }

    /// A copy of the samples so far. Latencies and traces cover finished records only.
    pub fn observations(&self) -> Observations {
        self.engine.snapshot()
    }
}
