//! Alternatives in one table.

use serde_json::{Map, Value, json};

use super::document::{Align, Block, Document, Table};
use super::{json, tables};
use crate::metrics::{Alternative, Column, Comparison};
use crate::units::format;

/// `images` are (file, description) of charts beside it.
pub fn document(comparison: &Comparison, images: &[(String, String)]) -> Document {
    let mut document = Document::default();
    document.push(Block::Table(table(comparison)));
    document.push(Block::List(notes(comparison)));
    if let Some(tolerance) = comparison.tolerance {
        let (regressions, tolerance) = (regressions(comparison), format::percent(tolerance));
        document.push(Block::Lead(match regressions.len() as u64 {
            0 => format!("Nothing is more than {tolerance} worse than the baseline."),
            found => format!("{} beyond {tolerance}:", format::counted(found, "regression")),
        }));
        document.push(Block::List(regressions));
    }
    for (file, description) in images.iter().cloned() {
        document.push(Block::Image { file, description });
    }
    document
}

pub fn table(comparison: &Comparison) -> Table {
    let figures = Column::ALL.map(|column| (column.heading(), Align::Right));
    let columns = [("Scenario", Align::Left)].into_iter().chain(figures);
    let mut table = Table::new(columns.chain([("Checks", Align::Left)]));
    for alternative in &comparison.alternatives {
        let mut row = vec![alternative.label.clone()];
        row.extend(Column::ALL.map(|column| figure(alternative, column)));
        row.push(match failed_checks(alternative).len() {
            _ if alternative.checks.is_empty() => String::new(),
            0 => "pass".into(),
            failed => format!("{failed} FAIL"),
        });
        table.rows.push(row);
    }
    table.drop_if_blank("Checks");
    table
}

/// Warnings, failed checks, and what the table's marks mean.
pub fn notes(comparison: &Comparison) -> Vec<String> {
    let warnings = comparison.warnings().into_iter();
    let mut notes: Vec<String> = warnings.map(|warning| format!("Warning: {warning}.")).collect();
    for alternative in &comparison.alternatives {
        let failed = failed_checks(alternative);
        if !failed.is_empty() {
            notes.push(format!("{} fails its checks: {}.", alternative.label, failed.join(", ")));
        }
    }
    let is_bounded = |one| Column::ALL.iter().any(|&column| figure(one, column).starts_with('≥'));
    if comparison.alternatives.iter().any(is_bounded) {
        notes.push("≥ marks a lower bound, as when records were still waiting at the end.".into());
    }
    notes
}

pub fn json(comparison: &Comparison) -> Value {
    let alternatives = comparison.alternatives.iter().map(|alternative| {
        let figures = Column::ALL
            .map(|column| (column.name().into(), json::measurement(alternative.figure(column))));
        let checks = alternative.checks.iter();
        let checks = checks.map(|(name, passed)| (name.clone(), json!({ "passed": passed })));
        json!({
            "name": alternative.label,
            "title": alternative.title,
            "figures": Map::from_iter(figures),
            "checks": Map::from_iter(checks),
        })
    });
    let regressions = comparison.regressions().into_iter().map(|regression| {
        let name = &comparison.alternatives[regression.alternative].label;
        json!({ "name": name, "figure": regression.column.name() })
    });
    json::envelope(json!({
        "passed": comparison.passed(),
        "alternatives": alternatives.collect::<Value>(),
        "tolerance": comparison.tolerance,
        "regressions": regressions.collect::<Value>(),
        "warnings": comparison.warnings(),
    }))
}

fn regressions(comparison: &Comparison) -> Vec<String> {
    let lines = comparison.regressions().into_iter().map(|regression| {
        let (column, worse) = (regression.column, &comparison.alternatives[regression.alternative]);
        let (before, now) = (figure(&comparison.alternatives[0], column), figure(worse, column));
        format!("{}: {} went from {before} to {now}.", worse.label, column.name())
    });
    lines.collect()
}

pub fn figure(alternative: &Alternative, column: Column) -> String {
    let figure = alternative.figure(column);
    match (column, figure.get()) {
        (_, Some(value)) if figure.lower_bound => {
            let drain_time = alternative.figure(Column::DrainTime).get();
            bound_mark(column.name(), drain_time).to_owned() + &column.unit().format(value)
        }
        (Column::FinalLagSlope, Some(slope)) => tables::slope(slope),
        (Column::DrainTime, Some(0.0)) => "no backlog".into(),
        _ => figure.text(),
    }
}

/// What goes before a lower bound. Short queues peak between samples, but with no backlog to drain
/// that is nothing to beware of.
pub(super) fn bound_mark(figure: &str, drain_time: Option<f64>) -> &'static str {
    if figure == Column::PeakLag.name() && drain_time == Some(0.0) { "~" } else { "≥ " }
}

pub fn failed_checks(alternative: &Alternative) -> Vec<&str> {
    alternative.checks.iter().filter(|(_, passed)| !passed).map(|(name, _)| name.as_str()).collect()
}
