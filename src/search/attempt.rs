//! One run that stops as soon as a check can no longer pass.

use std::ops::ControlFlow;

use super::demand::Demand;
use crate::metrics::{CheckOutcome, Measurement, RunResult};
use crate::model::{self, Bounds, Check, Metric, Query, Scenario, Scope, Which};
use crate::units::Nanos;
use crate::{explain, run_with};

/// The first look at a run comes after this part of it; each further one when it is half as old again.
const FIRST_LOOK: Nanos = 50;

/// What became of one value.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Passed,
    /// The arithmetic shows that the check's metric would be at least this.
    Hopeless {
        check: Check,
        at_least: f64,
    },
    /// A run failed the check, and was stopped at this time if not at its end.
    Failed {
        outcome: CheckOutcome,
        seed: u64,
        stopped_at: Option<Nanos>,
    },
    /// Its checks set only upper bounds and pass, but the run ends like this.
    Behind(model::Outcome),
    /// Its checks set only upper bounds and pass, but producers leave so many records unsent.
    Unsent(u64),
    /// It makes no valid scenario, or its run went beyond a limit.
    Unrunnable(String),
}

/// Other checks describe an incident, such as a lag near 27.6M, and a remedy should fail them.
pub fn is_goal(check: &Check) -> bool {
    matches!(check.bounds, Bounds::Range { min: None, .. })
        && check.query.metric != Metric::AlertTime
}

/// What the arithmetic finds too small, even with all the pods that an autoscaler may start.
pub fn limit_of(scenario: &Scenario) -> Option<explain::Limit> {
    explain::explain(&scenario.scaled_up()).ok()?.backlog?.limit
}

/// The same for the backlog that a run's verdict tells of. Among equals, chance decides which that is.
pub fn limit_in(result: &RunResult) -> Option<explain::Limit> {
    let backlog = result.worst_backlog().filter(|it| result.held_up_by(it).is_none())?;
    Some(result.limit(backlog)?.0)
}

pub fn hopeless(scenario: &Scenario) -> Option<Outcome> {
    let miss = explain::certain_miss(scenario)?;
    Some(Outcome::Hopeless { check: scenario.checks[miss.check].clone(), at_least: miss.at_least })
}

/// A run that did not pass.
pub struct Failure {
    pub outcome: Outcome,
    /// As far as it got.
    pub seen: Option<RunResult>,
}

/// The result, if every check passes and no backlog stays that the checks did not expect. `watch`
/// hears of each further share of the run that is done, and can cancel it. A run that has failed
/// goes on for one more look unless it `tells_enough`.
pub fn attempt(
    scenario: &Scenario,
    tells_enough: impl Fn(&RunResult) -> bool,
    mut watch: impl FnMut(f64) -> ControlFlow<()>,
) -> Result<RunResult, Box<Failure>> {
    let failed = |outcome, stopped_at| Outcome::Failed { outcome, seed: scenario.seed, stopped_at };
    let (mut reached, mut next_look) = (0, scenario.duration / FIRST_LOOK);
    let (mut failure, mut has_failed) = (None, false);
    let result = run_with(scenario.clone(), |progress| {
        let now = progress.now();
        watch((now - reached) as f64 / scenario.duration as f64)?;
        reached = now;
        if now >= next_look && now < scenario.duration {
            next_look = now + now / 2;
            if let Some(so_far) = progress.result()
                && let Some(lost) = scenario.checks.iter().find_map(|it| lost_cause(&so_far, it))
                && (std::mem::replace(&mut has_failed, true) || tells_enough(&so_far))
            {
                failure = Some((failed(lost, Some(so_far.end())), Some(so_far)));
            }
        }
        if failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let (outcome, seen) = match (failure, result) {
        (Some(failure), _) => failure,
        (_, Err(error)) => (Outcome::Unrunnable(first_line(&error)), None),
        (_, Ok(result)) => match result.checks.iter().find(|outcome| !outcome.passed) {
            Some(outcome) => (failed(outcome.clone(), None), Some(result)),
            None => match shortfall(&result) {
                Some(outcome) => (outcome, Some(result)),
                None => return Ok(result),
            },
        },
    };
    Err(Box::new(Failure { outcome, seen }))
}

/// What fails a run although its checks pass. Records that never arrive trouble no consumer.
pub fn shortfall(result: &RunResult) -> Option<Outcome> {
    if is_behind(&result.scenario, result.outcome()) {
        return Some(Outcome::Behind(result.outcome()));
    }
    let checks = &result.scenario.checks;
    if !checks.iter().all(is_goal) {
        return None;
    }
    let allows_failures = checks.iter().any(|it| it.query.metric == Metric::SendFailures);
    let failures = result.overall(Metric::SendFailures).get().filter(|_| !allows_failures);
    if let unsent @ 1.. = result.left_unsent() + failures.unwrap_or(0.0) as u64 {
        return Some(Outcome::Unsent(unsent));
    }
    let is_flattered = checks.iter().any(|check| passes_by_backlog(result, check));
    is_flattered.then(|| Outcome::Behind(result.outcome()))
}

/// Whether a check on how busy consumers are passes only because they have left work undone.
fn passes_by_backlog(result: &RunResult, check: &Check) -> bool {
    let Query { metric, ref scope, from, to } = check.query;
    let is_of_groups = *scope == Scope { group: scope.group, ..Scope::default() };
    if !matches!(metric, Metric::Load | Metric::Utilisation) || !is_of_groups || to.is_some() {
        return false;
    }
    let behind = result.outcomes().iter().filter(|it| !it.outcome().is_clear());
    behind.filter(|it| scope.group.is_none_or(|id| id == it.group)).any(|it| {
        let figure = |metric, from| {
            let scope = Scope { group: Some(it.group), ..Scope::default() };
            result.measure(&Query { metric, scope, from, to }).get().unwrap_or(0.0)
        };
        let undone = figure(Metric::Lag, None) / figure(Metric::Processed, from).max(1.0);
        check.bounds.most().is_some_and(|most| figure(metric, from) * (1.0 + undone) > most)
    })
}

impl Outcome {
    pub fn is_failed_run(&self) -> bool {
        matches!(self, Self::Failed { .. } | Self::Behind(_) | Self::Unsent(_))
    }
}

/// Whether a backlog stays that the checks did not expect.
pub fn is_behind(scenario: &Scenario, outcome: model::Outcome) -> bool {
    outcome >= model::Outcome::FallingBehind && scenario.checks.iter().all(is_goal)
}

/// An error without its advice.
pub fn first_line(error: &impl ToString) -> String {
    let text = error.to_string();
    text.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
}

/// The check's outcome so far, if the rest of the run cannot make it pass.
pub fn lost_cause(so_far: &RunResult, check: &Check) -> Option<CheckOutcome> {
    use Metric::*;
    let query = &check.query;
    let is_over = query.to.is_some_and(|to| to < so_far.end());
    let beyond = |measurement: Measurement| {
        let is_above = measurement.get()? > check.bounds.most()?;
        is_above.then(|| CheckOutcome { check: check.clone(), measurement, passed: false })
    };
    match query.metric {
        metric if metric.is_latency() => {
            let slow = Demand::if_known(&so_far.scenario)?.slow_records(query, None)?;
            let least =
                Measurement::new(metric.unit(), Ok(so_far.latency_of_slowest(query, slow)?));
            beyond(Measurement { lower_bound: true, ..least })
        }
        Produced | Processed | Lag | CommittedLag | LagSlope | LagAge | InputRate | InputBytes
        | OutputRate | Skew | Utilisation | Load | Consumers | IdleConsumers | Deferred | Pods
        | AlertTime
            if is_over =>
        {
            Some(so_far.judge(check)).filter(|outcome| !outcome.passed)
        }
        // These only rise, unless a later look picks another partition.
        Produced | Processed | PeakLag | PeakLagAge | Expired | Skipped | PeakInFlight
        | OrderViolations | Duplicates | DuplicateEffects | StaleEffects | RefusedEffects
        | Lost | Compacted | Unreplicated | SendFailures | Retries | DeadLetters | Dropped
        | Coalesced | Diverted | Rebalances | SplitOrders | PeakMergeBuffer | MergeGaps
        | PeakPods | PodHours | Cost | AlertsFired
            if !matches!(query.scope.partition, Some(Which::Hottest | Which::MostLagged)) =>
        {
            let query = Query { to: query.to.filter(|_| is_over), ..query.clone() };
            let measurement = so_far.judge(&Check { query, ..check.clone() }).measurement;
            beyond(Measurement { lower_bound: !is_over, ..measurement })
        }
        _ => None,
    }
}
