//! What a plan found.

use serde_json::{Map, Value, json};

use super::document::{Align, Block, Document, Table};
use super::{checks, json};
use crate::explain::Limit;
use crate::metrics::RunResult;
use crate::search::{Outcome, Plan, Setting, Trial};
use crate::units::format::{self, counted};
use crate::units::seconds;

/// Gives the shell command that runs the scenario with these settings.
pub type Replay<'a> = &'a dyn Fn(&[Setting]) -> String;

/// Shed load is told too, since it may be why a run passes.
pub(super) fn how_it_fares(result: &RunResult) -> Vec<String> {
    let shed = result.shed_load().words().map(|words| words + ".");
    [result.verdict().headline].into_iter().chain(shed).collect()
}

pub fn document(title: &str, plan: &Plan, replay: Replay) -> Document {
    let mut document = Document::default();
    document.push(Block::Title(title.into()));
    let mut notes = Vec::new();
    match &plan.best {
        Some(best) => {
            let found = point_name(plan, plan.trials.len() - 1);
            let outcome = best.result.outcome();
            let but = (!outcome.is_clear())
                .then(|| format!(", but its outcome is \"{}\"", outcome.words()));
            let (conditions, but) = (conditions(plan), but.unwrap_or_default());
            document.push(Block::Lead(format!("{found} is the first to pass{conditions}{but}.")));
            notes.extend(how_it_fares(&best.result));
            let headroom =
                |ratio| format!("That is {} the scenario's own rate.", format::ratio(ratio));
            notes.extend(best.headroom.map(headroom));
        }
        None => {
            document.push(Block::Lead(format!("No value passes{}.", conditions(plan))));
            notes.extend(reasons(plan));
        }
    }
    if plan.by_target {
        notes.push("The scenario has no checks, so the goal is its target_utilisation.".into());
    }
    document.push(Block::List(notes));
    if let Some(best) = &plan.best {
        document.section("Its run", checks::table(&best.result));
    }
    document.section("Values in turn", trials(plan));
    if let Some(best) = &plan.best {
        document.push(Block::Heading("To see its run".into()));
        document.push(Block::Command(replay(&best.all_settings)));
    }
    document
}

pub fn json(plan: &Plan) -> Value {
    let trial = |Trial { point, outcome }: &Trial| trial(outcome, &plan.grid.settings(*point));
    let checks = plan.best.as_ref().map(|best| {
        let checks = best.result.checks.iter();
        Map::from_iter(checks.map(|one| (one.check.name.clone(), json::check(&best.result, one))))
    });
    json::envelope(json!({
        "best": plan.best.as_ref().map(|best| settings(&best.settings)),
        "reason": plan.best.is_none().then(|| reasons(plan).join(" ")),
        "outcome": plan.best.as_ref().map(|best| best.result.outcome()),
        "limit": plan.limit,
        "headroom": plan.best.as_ref().and_then(|best| best.headroom),
        "checks": checks,
        "seeds": plan.options.seeds,
        "consumers_down": plan.options.consumers_down,
        "trials": plan.trials.iter().map(trial).collect::<Value>(),
    }))
}

pub(super) fn trial(outcome: &Outcome, values: &[Setting]) -> Value {
    let mut entry = match outcome {
        Outcome::Passed => json!({ "outcome": "passed" }),
        Outcome::Hopeless { check, .. } => json!({ "outcome": "skipped", "check": check.name }),
        Outcome::Failed { outcome, seed, stopped_at } => json!({
            "outcome": "failed",
            "check": outcome.check.name,
            "value": outcome.measurement.get(),
            "seed": seed,
            "stopped_at_s": stopped_at.map(seconds),
        }),
        Outcome::Behind(outcome) => json!({ "outcome": "failed", "run_outcome": outcome }),
        Outcome::Unsent(records) => json!({ "outcome": "failed", "unsent": records }),
        Outcome::Unrunnable(why) => json!({ "outcome": "not_run", "reason": why }),
    };
    entry["values"] = settings(values);
    entry
}

pub(super) fn settings(settings: &[Setting]) -> Value {
    Map::from_iter(settings.iter().map(|one| (one.path.clone(), json!(one.typed())))).into()
}

fn conditions(plan: &Plan) -> String {
    let (down, seeds) = (plan.options.consumers_down, plan.options.seeds);
    let mut text = String::new();
    if down > 0 {
        text += &format!(" with {} down", counted(down.into(), "consumer"));
    }
    if seeds > 1 {
        text += &format!(" on each of {seeds} seeds");
    }
    text
}

/// `partitions = 22, workers = 4`.
fn point_name(plan: &Plan, point: usize) -> String {
    let pairs = plan.grid.names().into_iter().zip(plan.grid.values(point));
    pairs.map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}

pub(super) fn the_limit(limit: &Limit) -> String {
    format!("The limit: {}.", limit.text)
}

fn reasons(plan: &Plan) -> Vec<String> {
    let last = plan.trials.iter().rfind(|it| it.outcome.is_failed_run()).or(plan.trials.last());
    let failure = last.map(|last| {
        format!(
            "With {}, {}.",
            point_name(plan, last.point),
            why(plan.options.seeds, &last.outcome)
        )
    });
    plan.limit.iter().map(the_limit).chain(failure).collect()
}

pub(super) fn why(seeds: usize, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Passed => "every check passes".into(),
        Outcome::Hopeless { check, at_least } if at_least.is_finite() => {
            let (least, expected) =
                (check.query.metric.unit().format(*at_least), checks::expectation(check));
            format!("{} would be {least} or more, expected {expected}", check.name)
        }
        Outcome::Hopeless { check, .. } => {
            format!("{} would fail: it does not drain in time", check.name)
        }
        Outcome::Failed { outcome, seed, stopped_at } => {
            let (value, expected) =
                (checks::value(&outcome.measurement), checks::expectation(&outcome.check));
            let when = stopped_at.map(|at| format!(" after {}", format::duration(seconds(at))));
            let seed = (seeds > 1).then(|| format!(" with seed {seed}"));
            let circumstances = when.into_iter().chain(seed).collect::<String>();
            format!("{} is {value}{circumstances}, expected {expected}", outcome.check.name)
        }
        Outcome::Behind(outcome) => {
            format!("the checks pass, but the outcome is \"{}\"", outcome.words())
        }
        Outcome::Unsent(records) => {
            let records = format::counted(*records, "record");
            format!("the checks pass, but a producer leaves {records} unsent")
        }
        Outcome::Unrunnable(why) => why.clone(),
    }
}

/// Neighbours that were skipped for one reason share a row, which tells of the last of them.
fn trials(plan: &Plan) -> Table {
    let names = plan.grid.names();
    let axes = names.iter().map(|name| (name.as_str(), Align::Right));
    let mut table = Table::new(axes.chain([("Outcome", Align::Left), ("Why", Align::Left)]));
    let row_of = |trial: &Trial| trial.point / plan.grid.axes[names.len() - 1].values.len();
    let alike = |a: &Trial, b: &Trial| {
        row_of(a) == row_of(b)
            && match (&a.outcome, &b.outcome) {
                (Outcome::Hopeless { check, .. }, Outcome::Hopeless { check: next, .. }) => {
                    check.name == next.name
                }
                (Outcome::Unrunnable(_), Outcome::Unrunnable(_)) => true,
                _ => false,
            }
    };
    for trials in plan.trials.chunk_by(alike) {
        let (first, last) = (&trials[0], &trials[trials.len() - 1]);
        let ends = plan.grid.values(first.point).into_iter().zip(plan.grid.values(last.point));
        let mut row: Vec<String> = ends
            .map(|(from, to)| if from == to { from.into() } else { format!("{from} to {to}") })
            .collect();
        let outcome = match last.outcome {
            Outcome::Passed => "pass",
            Outcome::Hopeless { .. } => "skipped",
            Outcome::Failed { .. } | Outcome::Behind(_) | Outcome::Unsent(_) => "FAIL",
            Outcome::Unrunnable(_) => "not run",
        };
        row.extend([outcome.into(), why(plan.options.seeds, &last.outcome)]);
        table.rows.push(row);
    }
    table
}
