//! A scenario in, a result out.

mod footprint;
mod guard;
mod overload;
mod progress;
mod shortage;

use std::ops::ControlFlow;

pub use self::progress::Progress;
pub use self::shortage::Shortage;
use crate::metrics::RunResult;
use crate::model::{PluginError, Scenario};
use crate::scenario;

/// Why there is no result.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The scenario is invalid, or too large to run record by record.
    #[error(transparent)]
    Scenario(#[from] scenario::Error),
    /// A partitioner or assignor has no place to go, or broke its contract.
    #[error(transparent)]
    Plugin(#[from] PluginError),
    /// The run needs more memory than it can have.
    #[error("{0}")]
    OutOfMemory(Shortage),
    /// The watcher of [`run_with`] ended the run.
    #[error("the run was cancelled")]
    Cancelled,
}

/// Simulates a scenario and judges its checks.
pub fn run(scenario: Scenario) -> Result<RunResult, Error> {
    run_with(scenario, |_| ControlFlow::Continue(()))
}

/// Like [`run`], and calls `watch` every few milliseconds of work; `Break` cancels the run.
/// `watch` must not start another run, which may have to wait for this one's memory.
pub fn run_with(
    scenario: Scenario,
    mut watch: impl FnMut(&Progress) -> ControlFlow<()>,
) -> Result<RunResult, Error> {
    scenario::check_run_size(&scenario)?;
    let observations =
        guard::simulate(&scenario, &mut |engine| watch(&Progress { scenario: &scenario, engine }))?;
    Ok(RunResult::new(scenario, observations))
}

/// Refuses what [`run`] would refuse at its start, so that it need not wait for other runs.
pub fn check_start(scenario: &Scenario) -> Result<(), Error> {
    match run_with(scenario.clone(), |_| ControlFlow::Break(())) {
        Ok(_) | Err(Error::Cancelled) => Ok(()),
        Err(error) => Err(error),
    }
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
