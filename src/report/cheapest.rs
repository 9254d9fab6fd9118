//! The one-page plan: the cheapest setting that passes, and what it can take.

use serde_json::{Map, Value, json};

use super::document::Align::{Left, Right};
use super::document::{Block, Document, Table};
use super::plan::{self, Replay, the_limit, why};
use super::{checks, json, outcomes, pods};
use crate::metrics::{Alternative, PodRow, RunResult};
use crate::model::{Metric, Scenario};
use crate::scenario::limits::{spans, traffic};
use crate::search::{Cheapest, Choice, Headroom, Mishap, Outcome};
use crate::units::format::{self, counted, exact_duration, number};
use crate::units::seconds;

/// `images` are (file, description) of charts beside it.
pub fn document(
    title: &str,
    plan: &Cheapest,
    images: &[(String, String)],
    replay: Replay,
) -> Document {
    let mut document = Document::default();
    document.push(Block::Title(title.into()));
    document.push(Block::Lead(headline(plan)));
    let Some(choice) = &plan.choice else {
        document.push(Block::List(reasons(plan)));
        searched(&mut document, plan);
        return document;
    };
    let result = &choice.result;
    document.push(Block::List(super::plan::how_it_fares(result)));
    document.section("The setting", setting(result));
    document.section("Its checks", checks::table(result));
    for (file, description) in images.iter().cloned() {
        document.push(Block::Image { file, description });
    }
    list(&mut document, "As traffic grows", growth(choice.headroom.as_ref()));
    document.section("When something is lost at the peak", mishaps(choice));
    list(&mut document, "What it assumes", assumptions(choice, plan));
    searched(&mut document, plan);
    document.push(Block::Heading("To see its run".into()));
    document.push(Block::Command(replay(&choice.all_settings)));
    document
}

fn list(document: &mut Document, heading: &str, items: Vec<String>) {
    document.blocks.extend([Block::Heading(heading.into()), Block::List(items)]);
}

pub fn headline(plan: &Cheapest) -> String {
    let seeds =
        if plan.seeds > 1 { format!(" on each of {} seeds", plan.seeds) } else { String::new() };
    let Some(Choice { result, .. }) = &plan.choice else {
        return format!("No setting passes every check{seeds}.");
    };
    let rows = result.pod_rows();
    let most = result.overall(Metric::PeakPods).get().unwrap_or(0.0) as u64;
    let up_to = if rows.iter().any(|row| row.least < row.most) { "up to " } else { "" };
    let outcome = result.outcome();
    let but =
        (!outcome.is_clear()).then(|| format!(", but its outcome is \"{}\"", outcome.words()));
    format!(
        "The cheapest setting that passes every check{seeds} has {up_to}{} and costs {} for {}{}.",
        counted(most, "pod"),
        number(result.cost().amount()),
        exact_duration(result.end()),
        but.unwrap_or_default(),
    )
}

fn reasons(plan: &Cheapest) -> Vec<String> {
    let dearest = plan.trials.last().map(|trial| {
        let pairs = plan.grid.names().into_iter().zip(&trial.values);
        let values = Vec::from_iter(pairs.map(|(name, value)| format!("{name} = {value}")));
        format!("With the dearest ({}), {}.", values.join(", "), why(plan.seeds, &trial.outcome))
    });
    plan.limit.iter().map(the_limit).chain(dearest).collect()
}

fn partitions(scenario: &Scenario, row: &PodRow) -> u32 {
    let topics = scenario.setup.groups[row.group].topics.iter();
    topics.map(|&topic| scenario.final_partitions(topic)).sum()
}

fn setting(result: &RunResult) -> Table {
    let mut table = Table::new([
        ("Group", Left),
        ("Partitions", Right),
        ("Pods", Right),
        ("Consumers a pod", Right),
        ("Workers a consumer", Right),
        ("Pod-hours", Right),
        ("Cost", Right),
        ("Autoscaler", Left),
    ]);
    table.rows.extend(result.pod_rows().iter().map(|row| {
        let group = &result.scenario.setup.groups[row.group];
        let least = (row.least < row.most).then(|| format!("{} to ", row.least));
        vec![
            group.name.clone(),
            partitions(&result.scenario, row).to_string(),
            format!("{}{}", least.unwrap_or_default(), row.most),
            group.consumers_per_pod.to_string(),
            group.pool.workers_among(group.consumers).to_string(),
            number(row.hours),
            number(row.cost),
            group.autoscaler.as_ref().map(pods::bounds_and_aim).unwrap_or_default(),
        ]
    }));
    table.drop_if_blank("Autoscaler");
    table
}

fn growth(headroom: Option<&Headroom>) -> Vec<String> {
    let Some(Headroom { passes, fails, limit }) = headroom else {
        return vec!["A trace cannot be scaled; to try it faster, vary its speed.".into()];
    };
    let more = |factor: f64| format!("{} more traffic", format::percent(factor - 1.0));
    let Some((factor, result)) = fails else {
        return vec![match *passes > 1.0 {
            true => format!("It still passes with {}, the most that was run.", more(*passes)),
            false => "A run with more traffic would be beyond the limits.".into(),
        }];
    };
    let mut words = vec![match *passes > 1.0 {
        true => {
            format!("It still passes with {}, and fails with {}.", more(*passes), more(*factor))
        }
        false => format!("It has next to no headroom: it fails with {}.", more(*factor)),
    }];
    let failed = result.checks.iter().filter(|outcome| !outcome.passed).map(|outcome| {
        let (value, expected) =
            (checks::value(&outcome.measurement), checks::expectation(&outcome.check));
        format!("{} is then {value}, expected {expected}.", outcome.check.name)
    });
    words.extend(failed);
    let stages = result.stage_rows().iter().filter(|row| row.rank == 0);
    words.extend(stages.map(|row| {
        let (name, load) =
            (&result.scenario.setup.groups[row.group].name, format::percent(row.load));
        format!("Stage {name} is then the most loaded, at {load} of what it can handle.")
    }));
    words.push(result.verdict().headline);
    words.extend(limit.iter().map(the_limit));
    words
}

fn victim(scenario: &Scenario, mishap: &Mishap) -> String {
    match (mishap.group, &mishap.broker) {
        (Some(id), _) => format!("A pod of {}", scenario.setup.groups[id].name),
        (None, Some(name)) => format!("Broker {name}"),
        (None, None) => "The leader of every partition".into(),
    }
}

fn failed_checks(result: &RunResult) -> Vec<&str> {
    result.checks.iter().filter(|it| !it.passed).map(|it| it.check.name.as_str()).collect()
}

/// The first alert to fire after the loss, and how many seconds later.
fn first_page<'a>(mishap: &Mishap, result: &'a RunResult) -> Option<(&'a str, f64)> {
    let alerts = result.scenario.alerts.iter().zip(result.alerts());
    let firsts = alerts.filter_map(|(alert, history)| {
        Some((history.firings.iter().find(|it| it.from > mishap.at)?.from, alert.name.as_str()))
    });
    firsts.min().map(|(at, name)| (name, seconds(at - mishap.at)))
}

fn mishaps(choice: &Choice) -> Table {
    let scenario = &choice.result.scenario;
    let mut table = Table::new([
        ("Lost", Left),
        ("At", Right),
        ("For", Right),
        ("Outcome", Left),
        ("Peak lag", Right),
        ("p99", Right),
        ("Duplicates", Right),
        ("Checks", Left),
        ("First alert", Left),
    ]);
    for mishap in &choice.mishaps {
        let mut row = vec![
            victim(scenario, mishap),
            format::clock(mishap.at),
            exact_duration(mishap.absence),
        ];
        match &mishap.result {
            Err(why) => row.push(format!("not run: {why}")),
            Ok(result) => {
                row.push(outcomes::cell(&Alternative::new(String::new(), result)));
                let figures = [Metric::PeakLag, Metric::LatencyP99, Metric::Duplicates];
                row.extend(figures.map(|metric| result.overall(metric).text()));
                row.push(match &failed_checks(result)[..] {
                    [] => "pass".into(),
                    failed => format!("{} FAIL", failed.join(", ")),
                });
                let page = first_page(mishap, result)
                    .map(|(name, after)| format!("{name}, after {}", format::duration(after)));
                row.extend((!scenario.alerts.is_empty()).then(|| page.unwrap_or("none".into())));
            }
        }
        row.resize(table.columns.len(), String::new());
        table.rows.push(row);
    }
    table.drop_if_blank("First alert");
    table
}

fn assumptions(choice: &Choice, plan: &Cheapest) -> Vec<String> {
    let (scenario, setup) = (&choice.result.scenario, &choice.result.scenario.setup);
    let producers = setup.producers.iter().enumerate().map(|(id, producer)| {
        let peaks =
            spans(scenario).map(|(setup, from, to)| traffic(&setup.producers[id], from, to).1);
        let peak = format::rate(peaks.fold(0.0, f64::max));
        match producer.trace() {
            Some(trace) => format!("Producer {} replays {}.", producer.name, trace.file),
            None => format!("Producer {} sends up to {peak}.", producer.name),
        }
    });
    let groups = setup.groups.iter().map(|group| {
        let time = format::duration(group.handler.mean_ns / 1e9);
        format!(
            "In group {}, a record takes {time} on average, and a pod costs {} an hour.",
            group.name, group.price
        )
    });
    let mut words: Vec<_> = producers.chain(groups).collect();
    words.push(
        "A pod has the processors for all its workers, and partitions and brokers cost nothing."
            .into(),
    );
    words.extend(choice.repartitioned.iter().map(|&(id, before)| {
        let topic = &setup.topics[id];
        format!(
            "Topic {} has {} from the start, where today it has {before}. That change moves keys, and is not simulated.",
            topic.name,
            counted(topic.partitions.into(), "partition")
        )
    }));
    if !choice.unheld.is_empty() {
        words.push(format!(
            "With more traffic or a loss, the checks that describe this very run are left out: {}.",
            choice.unheld.join(", ")
        ));
    }
    if plan.by_target {
        words.push("The scenario has no checks, so the goal is its target_utilisation.".into());
    }
    let others = if plan.seeds > 1 { "" } else { "; --seeds N holds the choice to more" };
    words.push(format!("The figures are those of seed {}{others}.", scenario.seed));
    words
}

fn searched(document: &mut Document, plan: &Cheapest) {
    let was_run = |outcome: &Outcome| matches!(outcome, Outcome::Passed) || outcome.is_failed_run();
    let run = plan.trials.iter().filter(|trial| was_run(&trial.outcome));
    let runs = std::collections::BTreeSet::from_iter(run.map(|trial| &trial.values)).len() as u64;
    let settings = counted(plan.grid.points() as u64, "setting");
    let rest = if plan.choice.is_some() { "cost at least as much, or are" } else { "are" };
    let mut words = vec![format!(
        "It ran {} of {settings}. The others {rest} ruled out by arithmetic or by a stage that has failed.",
        format::count(runs)
    )];
    words.extend(
        (!plan.ranges.is_empty())
            .then(|| "As no --vary was given, it chose the values below.".into()),
    );
    list(document, "What was searched", words);
    let mut ranges = Table::new([("As --vary takes them", Left)]);
    ranges.rows.extend(plan.ranges.iter().map(|range| vec![range.clone()]));
    document.push(Block::Table(ranges));
}

pub fn json(plan: &Cheapest) -> Value {
    let trials = plan.trials.iter().map(|trial| {
        let mut entry = plan::trial(&trial.outcome, &trial.settings);
        entry["least_cost"] = trial.least_cost.into();
        entry["cost"] = trial.figures.as_ref().map(|it| it.cost).into();
        entry
    });
    let mut document = json::envelope(json!({
        "headline": headline(plan),
        "best": plan.choice.as_ref().map(|choice| plan::settings(&plan.trials[choice.trial].settings)),
        "reason": plan.choice.is_none().then(|| reasons(plan).join(" ")),
        "limit": plan.limit,
        "vary": plan.grid,
        "seeds": plan.seeds,
    }));
    json::extend(&mut document, plan.choice.as_ref().map_or(Value::Null, choice));
    document["trials"] = trials.collect();
    document
}

fn choice(choice: &Choice) -> Value {
    let (result, scenario) = (&choice.result, &choice.result.scenario);
    let checks = result.checks.iter().map(|one| (one.check.name.clone(), json::check(result, one)));
    let groups = result.pod_rows().into_iter().map(|row| {
        let entry = json!({
            "partitions": partitions(scenario, &row),
            "least_pods": row.least,
            "peak_pods": row.most,
            "pod_hours": row.hours,
            "cost": row.cost,
        });
        (scenario.setup.groups[row.group].name.clone(), entry)
    });
    let mishaps = choice.mishaps.iter().map(|mishap| {
        let mut entry = json!({
            "lost": victim(scenario, mishap),
            "set": plan::settings(std::slice::from_ref(&mishap.event)),
        });
        let more = mishap.result.as_ref().map(|result| json!({
            "outcome": result.outcome(),
            "failed_checks": failed_checks(result),
            "peak_lag": json::measurement(&result.overall(Metric::PeakLag)),
            "latency_p99": json::measurement(&result.overall(Metric::LatencyP99)),
            "first_alert": first_page(mishap, result).map(|(name, after)| json!({ "name": name, "after": after })),
        }));
        json::extend(&mut entry, more.unwrap_or_else(|why| json!({ "reason": why })));
        entry
    });
    let headroom = choice.headroom.as_ref();
    json!({
        "cost": result.cost().amount(),
        "pod_hours": result.overall(Metric::PodHours).get(),
        "outcome": result.outcome(),
        "groups": groups.collect::<Map<_, _>>(),
        "checks": checks.collect::<Map<_, _>>(),
        "headroom": headroom.map(|it| it.passes),
        "gives_way": headroom.and_then(|it| {
            let (factor, result) = it.fails.as_ref()?;
            Some(json!({ "traffic": factor, "failed_checks": failed_checks(result), "limit": it.limit }))
        }),
        "mishaps": mishaps.collect::<Value>(),
    })
}
