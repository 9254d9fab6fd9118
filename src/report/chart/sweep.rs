//! A sweep's figures against what was varied: lines for one axis of numbers, else heat maps.

use super::{Axis, Band, Cell, Chart, Colour, Columns, HeatMap, Line, Lines, Shade, Stroke};
use crate::model::{Metric, Unit};
use crate::report::sweep::{Figure, figures, finding};
use crate::search::{Sweep, SweepRun};
use crate::units::parse;

const MOST_CHARTS: usize = 12;
/// Values that span this ratio get a logarithmic axis.
const WIDE: f64 = 300.0;
const PASSING: &str = "passes every check";

/// A chart for each figure that varies. A shard has none.
pub fn sweep_charts(sweep: &Sweep) -> Vec<Chart> {
    let points: Vec<&[SweepRun]> = sweep.points().map(|(_, runs)| runs).collect();
    let mut figures = figures(sweep);
    figures.retain(|figure| {
        sweep.shard.is_none() && points.iter().any(|runs| figure.spread(runs).is_some())
    });
    let varies =
        |figure: &Figure| points.iter().any(|runs| figure.spread(runs) != figure.spread(points[0]));
    if figures.iter().any(varies) {
        figures.retain(varies);
    }
    let chart = |(index, figure): (usize, &Figure)| {
        let what = match sweep.checks.get(figure.name).filter(|_| figure.is_check) {
            Some(check) => format!("Check {} ({})", figure.name, check.metric),
            None => figure.heading.into(),
        };
        let mean = if sweep.seeds > 1 {
            format!(", mean of {} seeds", sweep.seeds)
        } else {
            String::new()
        };
        let subtitle = format!("{what} by {}{mean}", sweep.grid.names().join(" and "));
        // A check's name is the user's, and may not be fit for a file.
        let kind = sweep
            .checks
            .get(figure.name)
            .filter(|_| figure.is_check)
            .map(|check| check.known_metric().map_or("check", Metric::name));
        let name = format!("sweep-{}-{}", index + 1, kind.unwrap_or(figure.name).replace('_', "-"));
        let title = finding(sweep).trim_end_matches('.').to_owned();
        match numbers(sweep) {
            Some((unit, xs)) => {
                Chart::new(name, title, subtitle, lines(sweep, figure, &points, unit, &xs))
            }
            None => Chart::new(name, title, subtitle, heat_map(sweep, figure, &points)),
        }
    };
    figures.iter().enumerate().take(MOST_CHARTS).map(chart).collect()
}

/// The values of a single axis, if there are several and all are quantities of one kind.
fn numbers(sweep: &Sweep) -> Option<(Unit, Vec<f64>)> {
    type Reader = fn(&str) -> Result<f64, String>;
    let [axis] = &sweep.grid.axes[..] else { return None };
    let readers: [(Unit, Reader); 5] = [
        (Unit::Count, parse::number),
        (Unit::PerSecond, parse::rate),
        (Unit::Seconds, |text| Ok(parse::duration_ns(text)? / 1e9)),
        (Unit::Share, parse::share),
        (Unit::BytesPerSecond, parse::byte_rate),
    ];
    readers.into_iter().filter(|_| axis.values.len() > 1).find_map(|(unit, read)| {
        Some((unit, axis.values.iter().map(|value| read(value).ok()).collect::<Option<_>>()?))
    })
}

fn passes(sweep: &Sweep, runs: &[SweepRun]) -> bool {
    !sweep.checks.is_empty() && runs.iter().all(|run| run.passed)
}

fn value_axis(figure: &Figure, points: &[&[SweepRun]]) -> Axis {
    let means = || points.iter().filter_map(|runs| figure.spread(runs)).map(|spread| spread.mean);
    let least = means().filter(|&mean| mean > 0.0).fold(f64::INFINITY, f64::min);
    let is_wide = means().all(|mean| mean >= 0.0) && means().fold(0.0, f64::max) > WIDE * least;
    let is_rate = figure.unit == Unit::PerSecond;
    Axis { logarithmic: is_wide && !is_rate, ..Axis::new(figure.unit) }
}

fn lines(sweep: &Sweep, figure: &Figure, points: &[&[SweepRun]], unit: Unit, xs: &[f64]) -> Lines {
    let mut sorted: Vec<(f64, &[SweepRun])> =
        xs.iter().copied().zip(points.iter().copied()).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (first, last) = (sorted[0].0, sorted[sorted.len() - 1].0);
    let margin = (last - first) / 50.0;
    let (left, right) = (first - margin, last + margin);
    let x = Axis::new(unit).between(left, right).labelled(sweep.grid.names().concat());
    let mut lines = Lines::new(x, value_axis(figure, points));

    let means = sorted
        .iter()
        .map(|&(x, runs)| (x, figure.spread(runs).map_or(f64::NAN, |spread| spread.mean)));
    lines
        .lines
        .push(Line::new(figure.heading, Colour::BLUE, means.collect()).stroke(Stroke::Dotted));
    if sweep.seeds > 1 {
        let spreads = sorted
            .iter()
            .filter_map(|&(x, runs)| figure.spread(runs).map(|over| (x, over.low, over.high)));
        lines.bands.push(Band {
            name: "range over the seeds".into(),
            colour: Colour::BLUE,
            points: spreads.collect(),
        });
    }
    if let Some(check) = sweep.checks.get(figure.name).filter(|_| figure.is_check) {
        for (word, bound) in [("at most", check.max), ("at least", check.min)] {
            let Some(bound) = bound else { continue };
            let name = format!("{word} {}", figure.unit.format_short(bound));
            lines.lines.push(
                Line::new(name, Colour::RED, vec![(left, bound), (right, bound)])
                    .stroke(Stroke::Dashed),
            );
        }
    }
    // Results jump between values, so the tint covers only those that were run.
    let are_whole = xs.iter().all(|x| x.fract() == 0.0);
    let reach = if are_whole { (margin / 2.0).max(0.5) } else { margin / 2.0 };
    let mut spans: Vec<(f64, f64)> = Vec::new();
    for (index, &(x, _)) in sorted.iter().enumerate().filter(|(_, (_, runs))| passes(sweep, runs)) {
        let before = index.checked_sub(1).map_or(left, |before| x.midpoint(sorted[before].0));
        let after = sorted.get(index + 1).map_or(right, |next| x.midpoint(next.0));
        let (from, to) = (before.max(x - reach), after.min(x + reach));
        match spans.last_mut() {
            Some(span) if span.1 >= from => span.1 = to,
            _ => spans.push((from, to)),
        }
    }
    lines.shades.extend((!spans.is_empty()).then(|| Shade {
        name: PASSING.into(),
        colour: Colour::GREEN,
        spans,
    }));
    lines
}

/// The last axis goes across, and every combination of the others down.
fn heat_map(sweep: &Sweep, figure: &Figure, points: &[&[SweepRun]]) -> HeatMap {
    let mut names = sweep.grid.names();
    let title = names.pop().unwrap_or_default();
    let across = &sweep.grid.axes[names.len()].values;
    let cell = |runs: &&[SweepRun]| Cell {
        value: figure.spread(runs).map(|spread| spread.mean),
        outlined: passes(sweep, runs),
    };
    let row = |(row, cells): (usize, &[&[SweepRun]])| {
        (
            sweep.grid.values(row * across.len())[..names.len()].join(", "),
            cells.iter().map(cell).collect(),
        )
    };
    HeatMap {
        columns: Columns::Named { title, names: across.clone() },
        row_title: names.join(", "),
        rows: points.chunks(across.len()).enumerate().map(row).collect(),
        value: value_axis(figure, points).labelled(figure.heading),
        outline_name: PASSING.into(),
        markers: Vec::new(),
    }
}
