//! The arithmetic of a scenario: records as a fluid, with real hash placement, for any horizon.
//!
//! `phases` cuts the run where settings change. `senders`, `supply` and `spread` give each
//! partition's input (`load`). `fluid` follows the backlogs, a `cluster` at a time, by `cost` and
//! fair `share`. `working`, `sheet`, `limit`, `sizing`, `outlook` and `omissions` put that in
//! words, and `bound` tells which checks cannot pass.

mod bound;
mod closing;
mod cluster;
mod cost;
mod fluid;
mod limit;
mod load;
mod omissions;
mod outlook;
mod phases;
mod queue;
mod senders;
mod share;
mod sheet;
mod sizing;
mod spread;
mod supply;
mod working;

use serde::Serialize;

pub use bound::{Miss, certain_miss};
pub(crate) use closing::{Expected, expected_after, limit_at};
pub use limit::{Limit, LimitKind};
pub use load::{KeyLoad, Load, PartitionLoad, load};
pub use outlook::{Backlog, Expiry};

use crate::model::{Bounds, Check, Query, Scenario, Unit};

/// The worked arithmetic. Its text holds users' names as they are; times are seconds of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    pub title: String,
    /// The finding, in a few sentences.
    pub answer: Vec<String>,
    /// The backlog that never drains, or else the largest. `None` if every partition keeps up.
    pub backlog: Option<Backlog>,
    /// The highest input that any consumer gets, over what it can handle. Above 1 it falls behind.
    pub peak_load: f64,
    pub phases: Vec<Phase>,
    /// What each group needs to stay at the target utilisation.
    pub sizing: Vec<Section>,
    /// For each topic whose retention would overtake a group.
    pub retention: Vec<Expiry>,
    /// What the arithmetic does not see in this scenario.
    pub left_out: Vec<String>,
}

/// A stretch of the run in which no setting changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Phase {
    pub heading: String,
    pub from_s: f64,
    /// `None` for the forecast beyond the end of the run.
    pub to_s: Option<f64>,
    pub events: Vec<String>,
    /// What the throttles do.
    pub throttles: Vec<Step>,
    /// Each group's most troubled partition.
    pub groups: Vec<Section>,
}

/// The steps for one group.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Section {
    pub group: String,
    pub steps: Vec<Step>,
    /// Why a backlog grows.
    pub limit: Option<Limit>,
}

/// One line of arithmetic.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Step {
    /// What the value is, for programs: `input_rate`, `lag_slope`, `lag`, `drain_time`, ...
    pub name: &'static str,
    /// `Lag grows by`.
    pub label: String,
    /// `54,000/s − 8,000/s = 46,000/s`.
    pub working: String,
    pub value: f64,
    #[serde(skip)]
    pub unit: Unit,
    /// The same figure as a question about a run.
    #[serde(skip)]
    pub query: Option<Query>,
    /// The answer to `query`, once [`Explanation::set_beside`] has asked a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub simulated: Option<f64>,
}

/// Works out a scenario. Fails if a custom partitioner or assignor breaks its contract.
pub fn explain(scenario: &Scenario) -> Result<Explanation, String> {
    let fluid = fluid::Fluid::new(scenario, &[])?;
    let backlog = outlook::worst_backlog(&fluid);
    let retention = outlook::expiries(&fluid);
    let answer =
        outlook::answer(&fluid, omissions::warnings(scenario), backlog.as_ref(), &retention);
    Ok(Explanation {
        title: scenario.title.clone(),
        answer,
        backlog,
        peak_load: sizing::peak_load(&fluid),
        phases: working::phases(&fluid),
        sizing: sizing::sizing(&fluid, scenario.target_utilisation),
        retention,
        left_out: omissions::omissions(scenario, &fluid),
    })
}

impl Explanation {
    /// Every step of every phase.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flat_map(|phase| {
            phase.throttles.iter().chain(phase.groups.iter().flat_map(|group| &group.steps))
        })
    }

    /// The scenario with a check for each step in place of its own, so that a run measures them.
    pub fn watching(&self, scenario: &Scenario) -> Scenario {
        let bounds = Bounds::Range { min: None, max: None };
        let check = |step: &Step| {
            Some(Check { name: step.label.clone(), query: step.query.clone()?, bounds })
        };
        Scenario { checks: self.steps().filter_map(check).collect(), ..scenario.clone() }
    }

    /// Sets a run's figures beside the arithmetic's.
    pub fn set_beside(&mut self, measure: impl Fn(&Query) -> Option<f64>) {
        for Phase { throttles, groups, .. } in &mut self.phases {
            for step in throttles.iter_mut().chain(groups.iter_mut().flat_map(|one| &mut one.steps))
            {
                step.simulated = step.query.as_ref().and_then(&measure);
            }
        }
    }
}

impl Step {
    fn new(
        name: &'static str,
        unit: Unit,
        label: impl Into<String>,
        working: String,
        value: f64,
    ) -> Step {
        Step { name, label: label.into(), working, value, unit, query: None, simulated: None }
    }
}
