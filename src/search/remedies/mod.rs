//! The standard remedies, each sized by arithmetic, run, and ranked.

mod capacity;
mod catalogue;
mod columns;
mod keys;
mod patient;
mod scaling;
mod stages;
mod systems;
mod trouble;
mod tuning;
mod writers;

use std::cmp::Ordering;

use rayon::prelude::*;

use self::catalogue::{Recipe, Rung, recipes};
use self::columns::Breakage;
use self::trouble::Trouble;
use super::attempt::{first_line, is_goal, limit_in};
use super::plan::first_passing;
use super::{Error, Setting, Watch, varied};
use crate::explain::{Limit, explain, limiting_stages};
use crate::metrics::{Alternative, Column, Harm, RunResult};
use crate::model::{Delivery, Group, Metric, OrderedBy, Outcome, Scenario};
use crate::run_in_shares;

/// How many sizes of one remedy are run in search of one that meets the goals.
const SIZES_TRIED: usize = 4;
/// A remedy that only shortens the wait is worth its trouble if p99 falls to this share.
const WORTH_WHILE: f64 = 0.8;

#[derive(Clone, Debug)]
pub struct Ranking {
    /// Best first. One is the scenario as it is, with no settings.
    pub remedies: Vec<Remedy>,
    /// The busy share that the remedies are sized for.
    pub target_utilisation: f64,
    /// Whether cost is worth showing.
    pub is_about_pods: bool,
    /// What holds back the scenario as it is.
    pub limit: Option<Limit>,
    /// In a chain: the stage that limits it, and the one that would next.
    pub stages: Option<String>,
    /// The names of the checks that count as goals: those that only set an upper bound.
    pub goals: Vec<String>,
    /// (remedy, why it could not be run).
    pub untried: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct Remedy {
    pub settings: Vec<Setting>,
    /// What it takes in life that a run from time zero does not show.
    pub catch: String,
    /// What must be true of the real system for the run to stand for it, where that is in doubt.
    pub assumption: Option<String>,
    /// What its key does to order, if that is another column of a trace.
    pub breakage: Option<Breakage>,
    pub outcome: Outcome,
    /// The verdict on its run, for the scenario as it is.
    pub headline: String,
    /// What holds back the backlog that the headline names.
    limit: Option<Limit>,
    /// The furthest size that was worked out or run, if there were several and none works.
    pub fails_up_to: Option<String>,
    /// Labelled with the remedy. Its checks are the goals.
    pub figures: Alternative,
    /// The `load` of the busiest consumer.
    pub load: Option<f64>,
    /// Whether it needs faster code or hardware, which may not be there to be had.
    pub is_wishful: bool,
    /// Whether it gives up the consumer group for a share group or another system.
    pub changes_delivery: bool,
    /// Whether it gives up an order that is required. A run may be spared the reordering.
    pub gives_up_order: bool,
    /// Whether it does clearly better than the scenario as it is.
    pub is_better: bool,
}

impl Remedy {
    pub fn goals_missed(&self) -> usize {
        self.figures.checks.iter().filter(|(_, passed)| !passed).count()
    }

    /// Whether any backlog is gone by the end, or is going.
    pub fn copes(&self) -> bool {
        self.outcome <= Outcome::Draining
    }

    /// Whether it copes and meets every goal.
    pub fn works(&self) -> bool {
        self.copes() && self.goals_missed() == 0
    }

    pub fn changes_nothing(&self) -> bool {
        self.settings.is_empty()
    }

    /// What no gain in speed makes up for.
    fn faults(&self) -> impl Ord + use<> {
        let splits = self.gives_up_order.then_some(Harm::Reorders);
        (!self.copes(), self.goals_missed(), self.figures.worst_harm().max(splits))
    }

    /// Notes that, if it does not work, neither does any other of these rising sizes.
    fn among(self, tried: &[&Rung]) -> Self {
        let largest = tried.last().filter(|_| tried.len() > 1 && !self.works());
        Self { fails_up_to: largest.map(|rung| rung.label.clone()), ..self }
    }

    /// Whether it leaves clearly less waiting, where neither copes.
    fn comes_nearer_than(&self, other: &Self) -> bool {
        !self.copes()
            && !other.copes()
            && self.figure(Column::PeakLag) < 0.9 * other.figure(Column::PeakLag)
    }

    fn figure(&self, column: Column) -> f64 {
        self.figures.figure(column).get().unwrap_or(f64::MAX)
    }

    fn improves_on(&self, as_it_is: &Self) -> bool {
        let [ours, theirs] = [self, as_it_is].map(|it| it.figure(Column::LatencyP99));
        let is_quicker =
            ours < WORTH_WHILE * theirs || self.outcome < as_it_is.outcome && ours <= theirs;
        let [repeats, repeated] = [self, as_it_is].map(|it| it.figure(Column::Duplicates) > 0.0);
        let ends_repeats =
            repeated && !repeats && self.outcome < as_it_is.outcome && !self.changes_delivery;
        match self.faults().cmp(&as_it_is.faults()) {
            Ordering::Less => self.copes(),
            Ordering::Equal => {
                // Records can be left waiting outside any lag, as in a merger.
                let is_healthy = as_it_is.outcome == Outcome::KeepsUp
                    && !as_it_is.figures.figure(Column::LatencyP99).lower_bound;
                (is_quicker || ends_repeats) && self.copes() && !is_healthy
            }
            Ordering::Greater => false,
        }
    }

    fn rank(&self) -> impl Ord + use<> {
        let against_nothing = (!self.is_better, !self.changes_nothing());
        let nanos = (self.figure(Column::LatencyP99) * 1e9) as u64;
        let consumers = self.figures.consumers_running;
        let effort = (self.changes_delivery, self.outcome, self.is_wishful);
        (against_nothing, self.faults(), effort, nanos, consumers)
    }
}

impl Ranking {
    pub fn best(&self) -> Option<&Remedy> {
        self.remedies.first().filter(|remedy| remedy.works())
    }

    pub fn as_it_is(&self) -> Option<&Remedy> {
        self.remedies.iter().find(|remedy| remedy.changes_nothing())
    }
}

/// Tries each standard remedy from time zero, on the group and tenant in most trouble.
pub fn remedies(scenario: &Scenario, watch: Watch) -> Result<Ranking, Error> {
    crate::scenario::check_run_size(scenario)?;
    // Arithmetic knows nothing of a trace, nor which of several groups stalls or misses a goal.
    let has_several = scenario.setup.groups.len() > 1;
    let run = (scenario.has_trace() || has_several).then(|| {
        let mut as_it_is = scenario.clone();
        as_it_is.checks.retain(is_goal);
        run_in_shares(as_it_is, |_| ())
    });
    let mut misses_a_goal = false;
    let (recipes, limit) = if let Some(run) = run.as_ref().filter(|_| scenario.has_trace()) {
        let result = run.as_ref().map_err(|it| Error::Refused(it.to_string()))?;
        misses_a_goal = !result.passed();
        (recipes(scenario, &Trouble::in_run(result)), None)
    } else {
        let explanation = explain(scenario).map_err(|error| Error::Refused(error.0))?;
        let troubled =
            run.and_then(Result::ok).map(|it| trouble::groups_in(&it)).unwrap_or_default();
        let recipes = stages::recipes(scenario, &explanation, &troubled);
        let mut sections = explanation.phases.iter().flat_map(|phase| &phase.groups);
        let ceiling = sections.find_map(|it| it.limit.clone().filter(|_| it.has_ceiling()));
        (recipes, super::attempt::limit_of(scenario).or(ceiling))
    };
    let mut recipes = recipes.map_err(Error::Refused)?;
    recipes.retain(|recipe| !recipe.rungs.is_empty());
    let watch_one = |share: f64| watch(share / recipes.len() as f64);
    let tried: Vec<_> = recipes
        .par_iter()
        .with_max_len(1)
        .map(|recipe| match scenario.has_trace() || recipe.is_sized_by_runs {
            true => try_by_runs(scenario, recipe, misses_a_goal, &watch_one),
            false => try_recipe(scenario, recipe, &watch_one),
        })
        .collect();
    let (mut remedies, mut untried) = (Vec::new(), Vec::new());
    for (recipe, tried) in recipes.iter().zip(tried) {
        match tried {
            Ok(remedy) => remedies.push(remedy),
            Err(why) => untried.push((recipe.rungs[0].label.clone(), why)),
        }
    }
    let as_it_is = remedies.iter().find(|remedy| remedy.changes_nothing()).cloned();
    for remedy in &mut remedies {
        remedy.is_better = as_it_is.as_ref().is_none_or(|other| remedy.improves_on(other));
    }
    remedies.sort_by_key(Remedy::rank);
    Ok(Ranking {
        remedies,
        target_utilisation: scenario.target_utilisation,
        is_about_pods: scenario.is_about_pods(),
        stages: limiting_stages(scenario),
        limit: limit.and_then(|own| match as_it_is {
            // The arithmetic's limit may be that of another group than the headline's.
            Some(it) if has_several && it.outcome != Outcome::KeepsUp => it.limit,
            _ => as_it_is.and_then(|it| it.limit).or(Some(own)),
        }),
        goals: scenario
            .checks
            .iter()
            .filter(|check| is_goal(check))
            .map(|check| check.name.clone())
            .collect(),
        untried,
    })
}

/// Runs the smallest size that the arithmetic keeps within the target and that meets the goals. If
/// none is within the target, it runs the smallest of those that come nearest.
fn try_recipe(base: &Scenario, recipe: &Recipe, watch: Watch) -> Result<Remedy, String> {
    let (mut enough, mut refusal) = (Vec::new(), String::new());
    let mut fallback: Option<(&Rung, Scenario, f64, bool)> = None;
    let (mut tried, mut all_fall_behind) = (Vec::new(), true);
    for rung in &recipe.rungs {
        let mut scenario = match varied(base, &rung.settings) {
            Ok(scenario) => scenario,
            Err(error) => {
                refusal = first_line(&error);
                continue;
            }
        };
        scenario.checks.retain(is_goal);
        // Beside an autoscaler's first few consumers, no size would look enough.
        let sized = if recipe.is_of_shared_limit { &scenario.scaled_up() } else { &scenario };
        let explanation = explain(sized).map_err(|error| error.0)?;
        tried.push(rung);
        all_fall_behind &= explanation.outcome >= Outcome::FallingBehind;
        let is_sound = explanation.outcome < Outcome::FallingBehind
            && explanation.backlog.is_none_or(|backlog| backlog.drained_at_s.is_some());
        let shared_load = if recipe.is_of_shared_limit { explanation.shared_load } else { 0.0 };
        let peak_load = explanation.peak_load.max(shared_load);
        if is_sound && peak_load <= scenario.target_utilisation * (1.0 + 1e-6) {
            enough.push((rung, scenario));
        } else if fallback.as_ref().is_none_or(|&(_, _, load, was_sound)| {
            if is_sound == was_sound { peak_load < 0.9 * load } else { is_sound }
        }) {
            fallback = Some((rung, scenario, peak_load, is_sound));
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
    // Of sizes that cope but are above the target, only one is run, so nothing is known of the rest.
    if !all_fall_behind {
        tried = enough.iter().map(|it| it.0).collect();
    }
    let fallback = fallback.map(|(rung, scenario, ..)| (rung, scenario));
    let (rung, scenario) = enough.into_iter().next().or(fallback).ok_or(refusal)?;
    let result =
        run_in_shares(scenario, |share| watch(share / 2.0)).map_err(|error| first_line(&error))?;
    Ok(remedy(recipe, rung, &result).among(&tried))
}

/// Arithmetic cannot size a remedy for a trace or an autoscaler, so runs search for the smallest size
/// that is enough: one that meets the goals, and also keeps up unless the scenario is known to miss
/// them as it is. If none is, a larger size must do clearly better to be chosen.
fn try_by_runs(
    base: &Scenario,
    recipe: &Recipe,
    misses_a_goal: bool,
    watch: Watch,
) -> Result<Remedy, String> {
    let run = |index: usize| -> Result<Remedy, String> {
        let rung = &recipe.rungs[index];
        let mut scenario = varied(base, &rung.settings).map_err(|error| first_line(&error))?;
        scenario.checks.retain(is_goal);
        let result = run_in_shares(scenario, |_| ()).map_err(|error| first_line(&error))?;
        Ok(remedy(recipe, rung, &result))
    };
    let is_enough = |it: &Remedy| it.works() && (misses_a_goal || it.outcome == Outcome::KeepsUp);
    let (mut best, mut too_small, mut index) = (run(0), 0, 0);
    let mut tried = Vec::from_iter(best.is_ok().then(|| &recipe.rungs[0]));
    while !best.as_ref().is_ok_and(is_enough) && index + 1 < recipe.rungs.len() {
        (too_small, index) = (index, (2 * index + 1).min(recipe.rungs.len() - 1));
        let Ok(larger) = run(index) else { break };
        tried.push(&recipe.rungs[index]);
        let is_nearer = |best| larger.improves_on(best) || larger.comes_nearer_than(best);
        if is_enough(&larger) || best.as_ref().map_or(true, is_nearer) {
            best = Ok(larger);
        }
    }
    while best.as_ref().is_ok_and(is_enough) && index > too_small + 1 {
        let middle = too_small.midpoint(index);
        match run(middle).ok().filter(is_enough) {
            Some(smaller) => (best, index) = (Ok(smaller), middle),
            None => too_small = middle,
        }
    }
    watch(1.0);
    Ok(best?.among(&tried))
}

fn remedy(recipe: &Recipe, rung: &Rung, result: &RunResult) -> Remedy {
    let keeps_no_order =
        |it: &Group| matches!(it.delivery, Delivery::Share(_)) && it.ordered_by != OrderedBy::None;
    Remedy {
        gives_up_order: recipe.breakage.as_ref().is_some_and(|it| it.matters)
            || recipe.changes_delivery && result.scenario.setup.groups.iter().any(keeps_no_order),
        settings: rung.settings.clone(),
        catch: recipe.catch.clone(),
        assumption: recipe.assumption.clone(),
        breakage: recipe.breakage.clone(),
        outcome: result.outcome(),
        headline: if rung.settings.is_empty() { result.verdict().headline } else { String::new() },
        limit: rung.settings.is_empty().then(|| limit_in(result)).flatten(),
        fails_up_to: None,
        is_better: false,
        figures: Alternative::new(rung.label.clone(), result),
        load: result.overall(Metric::Load).get(),
        is_wishful: recipe.is_wishful,
        changes_delivery: recipe.changes_delivery,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Overrides, parse};
    use crate::sim::tests::generate;

    /// One that some other key overrules would be reported as tried, and as no help.
    #[test]
    fn every_remedy_that_the_reader_accepts_changes_the_system() {
        let inert = |seed| {
            let scenario = parse(&generate::case(seed).text, &Overrides::default()).ok()?;
            let recipes = stages::recipes(&scenario, &explain(&scenario).ok()?, &[]).ok()?;
            let rungs = recipes[1..].iter().filter_map(|recipe| recipe.rungs.first());
            let is_inert = |rung: &&Rung| {
                varied(&scenario, &rung.settings).is_ok_and(|it| {
                    (&it.setup, &it.timeline) == (&scenario.setup, &scenario.timeline)
                })
            };
            Some(Vec::from_iter(rungs.filter(is_inert).map(|rung| (seed, rung.label.clone()))))
        };
        let found: Vec<_> = (0..300).into_par_iter().filter_map(inert).collect();
        assert!(found.len() > 150);
        assert_eq!(found.concat(), []);
    }
}
