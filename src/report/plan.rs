//! What a plan found, and the standard remedies in rank order.

use serde_json::{Map, Value, json};

use super::document::{Align, Block, Document, Table};
use super::{checks, comparison, json};
use crate::explain::Limit;
use crate::metrics::Column;
use crate::search::{Outcome, Plan, Ranking, Remedy, Setting, Trial};
use crate::units::format::{self, counted};
use crate::units::seconds;

/// Gives the shell command that runs the scenario with these settings.
pub type Replay<'a> = &'a dyn Fn(&[Setting]) -> String;

pub fn document(title: &str, plan: &Plan, replay: Replay) -> Document {
    let mut document = Document::default();
    document.push(Block::Title(title.into()));
    let mut notes = Vec::new();
    match &plan.best {
        Some(best) => {
            let found = point_name(plan, plan.trials.len() - 1);
            document
                .push(Block::Lead(format!("{found} is the first to pass{}.", conditions(plan))));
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
    let trial = |Trial { point, outcome }: &Trial| {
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
            Outcome::Unrunnable(why) => json!({ "outcome": "not_run", "reason": why }),
        };
        entry["values"] = settings(&plan.grid.settings(*point));
        entry
    };
    let checks = plan.best.as_ref().map(|best| {
        let checks = best.result.checks.iter();
        Map::from_iter(checks.map(|one| (one.check.name.clone(), json::check(&best.result, one))))
    });
    json::envelope(json!({
        "best": plan.best.as_ref().map(|best| settings(&best.settings)),
        "reason": plan.best.is_none().then(|| reasons(plan).join(" ")),
        "limit": plan.limit,
        "headroom": plan.best.as_ref().and_then(|best| best.headroom),
        "checks": checks,
        "seeds": plan.options.seeds,
        "consumers_down": plan.options.consumers_down,
        "trials": plan.trials.iter().map(trial).collect::<Value>(),
    }))
}

fn settings(settings: &[Setting]) -> Value {
    Map::from_iter(settings.iter().map(|one| (one.path.clone(), json!(one.typed())))).into()
}

fn conditions(plan: &Plan) -> String {
    let (down, seeds) = (plan.options.consumers_down, plan.options.seeds);
    let mut text = String::new();
    if down > 0 {
        text += &format!(" with {} down", counted(down.into(), "consumer"));
    }
    if seeds > 1 {
        text += &format!("  on each of {seeds} seeds");
    }
    text
}

/// `partitions = 22, workers = 4`.
fn point_name(plan: &Plan, point: usize) -> String {
    let pairs = plan.grid.names().into_iter().zip(plan.grid.values(point));
    pairs.map(|(name, value)| format!("{name} = {value}")).collect::<Vec<_>>().join(", ")
}

fn the_limit(limit: &Limit) -> String {
    format!("The limit: {}.", limit.text)
}

fn reasons(plan: &Plan) -> Vec<String> {
    let was_run = |trial: &&Trial| matches!(trial.outcome, Outcome::Failed { .. });
    let last = plan.trials.iter().rfind(was_run).or(plan.trials.last());
    let failure = last.map(|last| {
        format!("With {}, {}.", point_name(plan, last.point), why(plan, &last.outcome))
    });
    plan.limit.iter().map(the_limit).chain(failure).collect()
}

fn why(plan: &Plan, outcome: &Outcome) -> String {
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
            let seed = (plan.options.seeds > 1).then(|| format!(" with seed {seed}"));
            let circumstances = when.into_iter().chain(seed).collect::<String>();
            format!("{} is {value}{circumstances}, expected {expected}", outcome.check.name)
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
            Outcome::Failed { .. } => "FAIL",
            Outcome::Unrunnable(_) => "not run",
        };
        row.extend([outcome.into(), why(plan, &last.outcome)]);
        table.rows.push(row);
    }
    table
}

const REMEDY_FIGURES: [Column; 7] = [
    Column::PeakLag,
    Column::DrainTime,
    Column::LatencyP99,
    Column::OrderViolations,
    Column::Lost,
    Column::Shed,
    Column::ConsumersUsed,
];

pub fn ranking_document(title: &str, ranking: &Ranking, replay: Replay) -> Document {
    let mut document = Document::default();
    document.push(Block::Title(title.into()));
    let best = ranking.best();
    document.push(Block::Lead(match best {
        None => NO_REMEDY.into(),
        Some(best) if best.settings.is_empty() => "It needs no remedy.".into(),
        Some(best) => format!("Best: {}.", best.figures.label),
    }));
    let catch = best.map(|best| best.catch.to_owned()).filter(|catch| !catch.is_empty());
    let limit = ranking.limit.iter().map(|limit| format!("As it is, {}.", limit.text));
    document.push(Block::List(catch.into_iter().chain(limit).collect()));

    let columns = [("", Align::Right), ("Remedy", Align::Left), ("Outcome", Align::Left)];
    let figures = REMEDY_FIGURES.map(|column| (column.heading(), Align::Right));
    let mut table = Table::new(columns.into_iter().chain(figures));
    for (rank, remedy) in (1..).zip(&ranking.remedies) {
        let mut row = vec![format::count(rank), remedy.figures.label.clone(), outcome(remedy)];
        row.extend(REMEDY_FIGURES.map(|column| comparison::figure(&remedy.figures, column)));
        table.rows.push(row);
    }
    table.drop_if_blank(Column::Lost.heading());
    document.section("Each remedy, in place from the start", table);

    let working = (1..)
        .zip(&ranking.remedies)
        .filter(|(_, remedy)| remedy.works() && !remedy.settings.is_empty());
    for (rank, remedy) in working.take(3) {
        document.push(Block::Heading(format!("{rank}. {}", remedy.figures.label)));
        document.push(Block::List(vec![remedy.catch.into()]));
        document.push(Block::Command(replay(&remedy.settings)));
    }
    let untried: Vec<_> =
        ranking.untried.iter().map(|(name, why)| format!("{name}: {why}.")).collect();
    if !untried.is_empty() {
        document.blocks.extend([Block::Heading("Not tried".into()), Block::List(untried)]);
    }
    document
}

const NO_REMEDY: &str = "No standard remedy keeps up and passes the checks.";

pub fn ranking_json(ranking: &Ranking) -> Value {
    let remedy = |remedy: &Remedy| {
        let figures = Column::ALL
            .map(|column| (column.name().into(), json::measurement(remedy.figures.figure(column))));
        json!({
            "name": remedy.figures.label,
            "set": settings(&remedy.settings),
            "works": remedy.works(),
            "keeps_up": remedy.keeps_up,
            "failed_checks": comparison::failed_checks(&remedy.figures),
            "figures": Map::from_iter(figures),
            "catch": remedy.catch,
        })
    };
    let reason = [NO_REMEDY.into()].into_iter().chain(ranking.limit.iter().map(the_limit));
    let untried = ranking.untried.iter().map(|(name, why)| json!({ "name": name, "reason": why }));
    json::envelope(json!({
        "best": ranking.best().map(|best| settings(&best.settings)),
        "reason": ranking.best().is_none().then(|| reason.collect::<Vec<_>>().join(" ")),
        "limit": ranking.limit,
        "goals": ranking.goals,
        "remedies": ranking.remedies.iter().map(remedy).collect::<Value>(),
        "untried": untried.collect::<Value>(),
    }))
}

fn outcome(remedy: &Remedy) -> String {
    match comparison::failed_checks(&remedy.figures) {
        _ if !remedy.keeps_up => "stays behind".into(),
        failed if failed.is_empty() => {
            let harms = [
                (Column::Lost, "loses"),
                (Column::OrderViolations, "reorders"),
                (Column::Shed, "sheds"),
            ];
            let harm =
                harms.iter().find(|(column, _)| remedy.figures.figure(*column).get() > Some(0.0));
            let works = if remedy.figures.figure(Column::DrainTime).get().is_some() {
                "keeps up"
            } else {
                "catches up"
            };
            harm.map_or(works.into(), |(_, verb)| format!("{works}, but {verb}"))
        }
        failed => format!("fails {}", failed.join(", ")),
    }
}
