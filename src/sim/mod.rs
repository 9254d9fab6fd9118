//! The engine: a scenario in, observations out. It does no I/O and needs no threads.

use std::ops::ControlFlow;

use crate::model::Scenario;
use crate::observed::Observations;
use crate::units::Nanos;

/// Why a run ended early.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SimError {
    #[error("the run was cancelled")]
    Cancelled,
    #[error("the backlog outgrew the memory limit")]
    OutOfMemory { at: Nanos, backlog: u64, limit: u64 },
    /// A team's own partitioner or assignor broke its contract.
    #[error("{0}")]
    Plugin(String),
}

/// Runs a scenario to its end.
pub fn simulate(scenario: &Scenario) -> Result<Observations, SimError> {
    simulate_with(scenario, |_| ControlFlow::Continue(()))
}

/// Like [`simulate`], and calls `watch` every few milliseconds of work; `Break` cancels the run.
pub fn simulate_with(
    _scenario: &Scenario,
    _watch: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<Observations, SimError> {
    Err(SimError::Plugin("the engine is not built yet".into()))
}

/// A run under way.
pub struct Progress {
    now: Nanos,
}

impl Progress {
    /// The simulated time reached.
    pub fn now(&self) -> Nanos {
        self.now
    }

    /// A copy of the samples so far. Latencies, traces and probes cover finished records only.
    pub fn observations(&self) -> Observations {
        Observations::default()
    }
}
