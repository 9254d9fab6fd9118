//! The standard remedies, each sized by arithmetic, run, and ranked.

mod catalogue;

use rayon::prelude::*;

use self::catalogue::{Recipe, Rung, recipes};
use super::attempt::first_line;
use super::plan::first_passing;
use super::{Error, Setting, Watch, varied};
use crate::explain::{Limit, explain};
use crate::metrics::{Alternative, Column, Course, Forecast, RunResult};
use crate::model::{Bounds, Check, Metric, Scenario};
use crate::run_in_shares;
use crate::units::seconds;

/// How many sizes of one remedy are run in search of one that meets the goals.
const SIZES_TRIED: usize = 4;

#[derive(Clone, Debug)]
pub struct Ranking {
    /// Best first. One is the scenario as it is, with no settings.
    pub remedies: Vec<Remedy>,
    /// What holds back the scenario as it is.
    pub limit: Option<Limit>,
    /// The names of the checks that count as goals: those that only set an upper bound.
    pub goals: Vec<String>,
    /// (remedy, why it could not be run).
    pub untried: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct Remedy {
    pub settings: Vec<Setting>,
    /// What it takes in life that a run from time zero does not show.
    pub catch: &'static str,
    /// Whether every backlog is gone by the end, or is falling then.
    pub keeps_up: bool,
    /// Labelled with the remedy. Its checks are the goals.
    pub figures: Alternative,
    /// Of the busiest consumer.
    utilisation: Option<f64>,
    /// Whether it needs capacity that may not be there to be had.
    is_wishful: bool,
}

impl Remedy {
    pub fn goals_missed(&self) -> usize {
        self.figures.checks.iter().filter(|(_, passed)| !passed).count()
    }

    /// Whether it keeps up and meets every goal.
    pub fn works(&self) -> bool {
        self.keeps_up && self.goals_missed() == 0
    }

    fn rank(&self, target: f64) -> impl Ord + use<> {
        let figure = |column| self.figures.figure(column).get().unwrap_or(f64::MAX) as u64;
        let harms =
            [Column::Lost, Column::OrderViolations, Column::Shed].map(|harm| figure(harm) > 0);
        let growth = if self.keeps_up { 0 } else { figure(Column::PeakLag).max(1).ilog2() };
        // The others are sized for the target, and are busier only while they work off a backlog.
        let is_tight =
            self.utilisation.is_some_and(|busy| busy > target * 1.05) && self.settings.is_empty();
        (
            !self.keeps_up,
            self.goals_missed(),
            harms,
            growth,
            self.figures.figure(Column::DrainTime).get().is_none(),
            is_tight,
            self.is_wishful,
            figure(Column::ConsumersUsed),
        )
    }
}

impl Ranking {
    pub fn best(&self) -> Option<&Remedy> {
        self.remedies.first().filter(|remedy| remedy.works())
    }
}

/// Tries each standard remedy from time zero, on the group and tenant in most trouble.
pub fn remedies(scenario: &Scenario, watch: Watch) -> Result<Ranking, Error> {
    crate::scenario::check_run_size(scenario)?;
    let explanation = explain(scenario).map_err(Error::Refused)?;
    let recipes = recipes(scenario, &explanation).map_err(Error::Refused)?;
    let watch_one = |share: f64| watch(share / recipes.len() as f64);
    let tried: Vec<_> = recipes
        .par_iter()
        .with_max_len(1)
        .map(|recipe| try_recipe(scenario, recipe, &watch_one))
        .collect();
    let (mut remedies, mut untried) = (Vec::new(), Vec::new());
    for (recipe, tried) in recipes.iter().zip(tried) {
        match tried {
            Ok(remedy) => remedies.push(remedy),
            Err(why) => untried.push((recipe.rungs[0].label.clone(), why)),
        }
    }
    remedies.sort_by_key(|remedy| remedy.rank(scenario.target_utilisation));
    Ok(Ranking {
        remedies,
        limit: explanation.backlog.and_then(|backlog| backlog.limit),
        goals: scenario
            .checks
            .iter()
            .filter(|check| is_goal(check))
            .map(|check| check.name.clone())
            .collect(),
        untried,
    })
}

/// Other checks describe the incident, such as a lag near 27.6M, and a remedy should fail them.
fn is_goal(check: &Check) -> bool {
    matches!(check.bounds, Bounds::Range { min: None, .. })
}

/// Runs the smallest size that the arithmetic keeps within the target and that meets the goals. If
/// none is within the target, it runs the size that comes nearest, or the smallest.
fn try_recipe(base: &Scenario, recipe: &Recipe, watch: Watch) -> Result<Remedy, String> {
    let (mut enough, mut refusal) = (Vec::new(), String::new());
    let mut fallback: Option<(&Rung, Scenario, f64, bool)> = None;
    for rung in &recipe.rungs {
        let mut scenario = match varied(base, &rung.settings) {
            Ok(scenario) => scenario,
            Err(error) => {
                refusal = first_line(&error);
                continue;
            }
        };
        scenario.checks.retain(is_goal);
        let explanation = explain(&scenario)?;
        let is_sound = explanation.backlog.is_none_or(|backlog| backlog.drained_at_s.is_some());
        if is_sound && explanation.peak_load <= scenario.target_utilisation * (1.0 + 1e-6) {
            enough.push((rung, scenario));
        } else if fallback.as_ref().is_none_or(|&(_, _, load, was_sound)| {
            is_sound && (!was_sound || explanation.peak_load < 0.9 * load)
        }) {
            fallback = Some((rung, scenario, explanation.peak_load, is_sound));
        }
        if enough.len() == SIZES_TRIED {
            break;
        }
    }
    let candidate = |index: usize| Ok(Scenario::clone(&enough[index].1));
    let (outcomes, passing) =
        first_passing(enough.len(), usize::MAX, 1, candidate, &|share| watch(share / 2.0));
    watch(if enough.is_empty() { 0.5 } else { 0.0 });
    if let Some(result) = passing {
        watch(0.5);
        return Ok(remedy(recipe, enough[outcomes.len() - 1].0, &result));
    }
    let fallback = fallback.map(|(rung, scenario, ..)| (rung, scenario));
    let (rung, scenario) = enough.into_iter().next().or(fallback).ok_or(refusal)?;
    let result =
        run_in_shares(scenario, |share| watch(share / 2.0)).map_err(|error| first_line(&error))?;
    Ok(remedy(recipe, rung, &result))
}

fn remedy(recipe: &Recipe, rung: &Rung, result: &RunResult) -> Remedy {
    let keeps_up = match result.worst_backlog().map(|backlog| backlog.course) {
        // A pool works around a stuck record, whose offset it can then never commit.
        None | Some(Course::Drained(_)) => {
            result.overall(Metric::LagAge).get() < Some(seconds(result.end()) / 2.0)
        }
        Some(course) => matches!(course, Course::Left(Forecast::After(_))),
    };
    Remedy {
        settings: rung.settings.clone(),
        catch: recipe.catch,
        keeps_up,
        figures: Alternative::new(rung.label.clone(), result),
        utilisation: result.overall(Metric::Utilisation).get(),
        is_wishful: recipe.is_wishful,
    }
}
