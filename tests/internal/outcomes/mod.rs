//! The outcome of a run, and everything that words it.

mod cases;
mod fates;
mod lasting;
mod one_story;
mod pauses;
mod windows;

use std::path::{Path, PathBuf};

use skewsim::metrics::Course;
use skewsim::report::chart::run_charts;
use skewsim::{Overrides, RunResult, Scenario, scenario};

fn path(case: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/internal/outcomes/cases/{case}.toml"))
}

fn overrides(set: &[&str]) -> Overrides {
    Overrides { set: set.iter().map(|it| it.to_string()).collect(), seed: None }
}

fn load(case: &str, set: &[&str]) -> Scenario {
    scenario::load(&path(case), &overrides(set)).unwrap()
}

fn run(case: &str, set: &[&str]) -> RunResult {
    skewsim::run(load(case, set)).unwrap()
}

fn run_text(text: &str) -> RunResult {
    skewsim::run(scenario::parse(text, &overrides(&[])).unwrap()).unwrap()
}

fn course(result: &RunResult) -> Course {
    result.worst_backlog().unwrap().course
}

fn chart_title(result: &RunResult, name: &str) -> String {
    run_charts(result).into_iter().find(|chart| chart.name == name).unwrap().title
}

/// The headline and the details as one text.
fn words(result: &RunResult) -> String {
    let verdict = result.verdict();
    [vec![verdict.headline], verdict.details].concat().join("\n")
}

#[track_caller]
fn assert_near(value: f64, expected: f64, within: f64) {
    assert!((value - expected).abs() <= within, "{value} is not {expected} ± {within}");
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
