//! A scenario in, a result out.

use std::ops::ControlFlow;

use crate::metrics::RunResult;
use crate::model::Scenario;
use crate::scenario;
use crate::sim::{self, Progress, SimError};
use crate::units::format;

/// Why there is no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The scenario is too large to run record by record.
    #[error(transparent)]
    Scenario(#[from] scenario::Error),
    /// A partitioner or assignor has no place to go.
    #[error("{0}")]
    Plugin(String),
    #[error("{}", advice(.0))]
    Stopped(SimError),
}

/// Simulates a scenario and judges its checks.
pub fn run(scenario: Scenario) -> Result<RunResult, Error> {
    run_with(scenario, |_| ControlFlow::Continue(()))
}

/// Like [`run`], and calls `watch` every few milliseconds of work; `Break` cancels the run.
pub fn run_with(
    scenario: Scenario,
    watch: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<RunResult, Error> {
    scenario::check_run_size(&scenario)?;
    let observations = sim::simulate_with(&scenario, watch).map_err(Error::Stopped)?;
    Ok(RunResult::new(scenario, observations))
}

/// Like [`run`], and tells `watch` of each further share of the run that is done. The shares add up
/// to 1, also if it stops early.
pub fn run_in_shares(scenario: Scenario, watch: impl Fn(f64)) -> Result<RunResult, Error> {
    let (duration, mut done) = (scenario.duration as f64, 0.0);
    let result = run_with(scenario, |progress| {
        let reached = progress.now() as f64 / duration;
        watch(reached - std::mem::replace(&mut done, reached));
        ControlFlow::Continue(())
    });
    watch(1.0 - done);
    result
}

fn advice(error: &SimError) -> String {
    match *error {
        SimError::OutOfMemory { at, backlog, limit } => format!(
            "the run outgrew its memory limit of {} after {} of simulated time, with {} waiting\n\
             help: shorten `duration`, raise `memory_limit`, or divide rates and capacities by one \
             factor; `skewsim explain` works out any horizon without holding records",
            format::bytes(limit as f64),
            format::duration(crate::units::seconds(at)),
            format::counted(backlog, "record"),
        ),
        _ => error.to_string(),
    }
}
