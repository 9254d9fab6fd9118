//! The arithmetic of a scenario: records as a fluid, with real hash placement, for any horizon.

// `phases` cuts the run where settings change. `senders`, `supply` and `spread` give each
// partition's input (`load`). `fluid` follows the `course` of each backlog, a `cluster` at a time,
// by `cost` and fair `share`, while the `cleaner` deletes `segments`. `outlook` gives each group's
// outcome, from each `holder`'s `backlog`, its `loss`, its `stops` and its `doubts`. `answer`,
// `working`, `sheet`, `limit`, `sizing` and `omissions` put that in words, and `bound` tells which
// checks cannot pass. `chain` passes one group's input on to the next. Of a trace, `traced` only
// counts the rows, and of a group without owners the `ceiling` is all that is told.

mod answer;
mod backlog;
mod bound;
mod ceiling;
mod chain;
mod cleaner;
mod closing;
mod cluster;
mod cost;
mod course;
mod doubts;
mod fluid;
mod holder;
mod limit;
mod load;
mod loss;
mod omissions;
mod outlook;
mod phases;
mod pods;
mod queue;
mod segments;
mod senders;
mod sending;
mod share;
mod sheet;
mod sizing;
mod spread;
mod stops;
mod supply;
mod traced;
mod working;

use serde::Serialize;

pub use backlog::Backlog;
pub(crate) use bound::{certain_miss, certain_peak};
pub(crate) use chain::{limit_in_words, limiting_stages, stage_loads};
pub(crate) use closing::{Expected, expected_after, limit_during};
pub(crate) use cost::{commit_share, costly_batches, factor as tenant_cost, request_share};
pub use limit::{Limit, LimitKind};
pub(crate) use load::load_during;
pub use load::{KeyLoad, Load, PartitionLoad, load};
pub use loss::{Expiry, Loss, LossCause};
pub(crate) use sending::{Shortage, Writer, slow_writers};
pub(crate) use traced::hot_keys;

use self::fluid::Fluid;
use self::loss::Lucks;
use self::outlook::Outlook;
use self::segments::Luck;
use crate::model::{Outcome, PluginError, Query, Scenario, Unit};

/// The worked arithmetic. Its text holds users' names as they are; times are seconds of the run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The scenario's.
    pub title: String,
    /// The worst group's. `Undecided` where only a run can tell.
    pub outcome: Outcome,
    /// The finding, in a few sentences.
    pub answer: Vec<String>,
    /// The records that groups never handle.
    pub loss: Vec<Loss>,
    /// The backlog that never drains, or else the largest. `None` if the arithmetic sees none.
    pub backlog: Option<Backlog>,
    /// The highest input that any consumer gets, over what it can handle. Above 1 it falls behind.
    /// With a trace it is NaN, since only a run can tell.
    pub peak_load: f64,
    /// The same for downstreams and limited brokers.
    #[serde(skip)]
    pub(crate) shared_load: f64,
    /// The working, stretch by stretch.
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
#[non_exhaustive]
pub struct Phase {
    /// Its times and events, in words.
    pub heading: String,
    /// When it begins.
    pub from_s: f64,
    /// `None` for the forecast beyond the end of the run.
    pub to_s: Option<f64>,
    /// The events with which it begins.
    pub events: Vec<String>,
    /// What the throttles do.
    pub throttles: Vec<Step>,
    /// Each group's largest backlog, or else its busiest consumer.
    pub groups: Vec<Section>,
}

/// The steps for one group.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Section {
    /// The group's name.
    pub group: String,
    /// The arithmetic, in the order in which it is done.
    pub steps: Vec<Step>,
    /// Why a backlog grows.
    pub limit: Option<Limit>,
}

/// One line of arithmetic.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// What the value is, for programs: `input_rate`, `lag_slope`, `lag`, `drain_time`, ...
    pub name: &'static str,
    /// `Lag grows by`.
    pub label: String,
    /// `54,000/s − 8,000/s = 46,000/s`.
    pub working: String,
    /// The result.
    pub value: f64,
    /// What the value counts.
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
pub fn explain(scenario: &Scenario) -> Result<Explanation, PluginError> {
    let mut explanation = match scenario.has_trace() {
        true => traced::explain(scenario).map_err(PluginError)?,
        false => work_out(scenario)?,
    };
    explanation.answer.extend(pods::answer(scenario));
    Ok(explanation)
}

fn work_out(scenario: &Scenario) -> Result<Explanation, PluginError> {
    let mut fluids = vec![Fluid::new(scenario, &[]).map_err(PluginError)?];
    if fluids[0].nears_retention() {
        for luck in [Luck::Bad, Luck::Good] {
            fluids.push(Fluid::with_luck(scenario, &[], luck).map_err(PluginError)?);
        }
    }
    let (fluid, mut outlooks) = (&fluids[0], Vec::new());
    for id in scenario.setup.chain.in_order() {
        let wave = chain::wave(fluid, id, &outlooks);
        outlooks.push(Outlook::new(scenario, &Lucks(&fluids), id, wave));
    }
    name_limits_at_full_scale(scenario, &mut outlooks)?;
    let told = outlook::worst(&outlooks);
    Ok(Explanation {
        title: scenario.title.clone(),
        outcome: outlooks.iter().map(|one| one.outcome).fold(Outcome::KeepsUp, Outcome::max),
        answer: answer::answer(fluid, &outlooks, told),
        loss: outlooks.iter().flat_map(|outlook| outlook.losses.clone()).collect(),
        backlog: told.and_then(|outlook| outlook.backlog.clone()),
        peak_load: sizing::peak_load(fluid),
        shared_load: sizing::shared_load(fluid),
        phases: working::phases(fluid, &outlooks),
        sizing: sizing::sizing(fluid, scenario.target_utilisation),
        retention: loss::expiries(fluid),
        left_out: omissions::omissions(scenario, fluid),
    })
}

/// More consumers are no advice where an autoscaler starts them, and something else is short then.
fn name_limits_at_full_scale(
    scenario: &Scenario,
    outlooks: &mut [Outlook],
) -> Result<(), PluginError> {
    let scaled_up = scenario.scaled_up();
    if scaled_up.setup != scenario.setup {
        let fluid = Fluid::new(&scaled_up, &[]).map_err(PluginError)?;
        outlooks.iter_mut().for_each(|outlook| outlook.take_limit_from(&fluid));
    }
    Ok(())
}

impl Explanation {
    /// Every step of every phase.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flat_map(|phase| {
            phase.throttles.iter().chain(phase.groups.iter().flat_map(|group| &group.steps))
        })
    }

    /// The scenario without its checks, and with a run that measures the figure of each step.
    pub(crate) fn watching(&self, scenario: &Scenario) -> Scenario {
        let measured = self.steps().filter_map(|step| step.query.clone()).collect();
        Scenario { checks: Vec::new(), alerts: Vec::new(), measured, ..scenario.clone() }
    }

    /// Sets a run's figures beside the arithmetic's: `set_beside(|it| result.measure(it).get())`.
    pub fn set_beside(&mut self, measure: impl Fn(&Query) -> Option<f64>) {
        for Phase { throttles, groups, .. } in &mut self.phases {
            for step in throttles.iter_mut().chain(groups.iter_mut().flat_map(|one| &mut one.steps))
            {
                step.simulated = step.query.as_ref().and_then(&measure);
            }
        }
    }
}

impl Section {
    /// Whether it is that of a group without owners.
    pub(crate) fn has_ceiling(&self) -> bool {
        self.steps.iter().any(|step| step.name == "ceiling")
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
