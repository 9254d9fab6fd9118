//! How long records wait.

use super::{Run, extent};
use crate::model::{Metric, Query, Unit};
use crate::report::chart::{Axis, Chart, Colour, Line};

/// Unless every record takes the same time.
pub fn percentiles(run: &Run) -> Option<Chart> {
    let (result, group) = (run.result, run.focus_group());
    let percentiles =
        [("p99", 0.99, Colour::RED), ("p95", 0.95, Colour::ORANGE), ("p50", 0.5, Colour::BLUE)];
    let curves = percentiles
        .map(|(name, share, colour)| Line::new(name, colour, result.latency_curve(group, share)));
    let (low, high) = extent(curves.iter().flat_map(|line| &line.points).map(|point| point.1));
    if high.is_nan() || high < low * 1.05 {
        return None;
    }
    let mut lines =
        run.over_time(Axis { logarithmic: high > 30.0 * low, ..Axis::new(Unit::Seconds) });
    lines.lines = curves.into();

    let [median, tail] = [Metric::LatencyP50, Metric::LatencyP99].map(|metric| {
        let mut query = Query::from(metric);
        query.scope.group = Some(group);
        result.measure(&query)
    });
    let (in_group, median_text, tail_text) = (run.in_group(group), median.text(), tail.text());
    let title = format!("Latency{in_group} is {median_text} at the median and {tail_text} at p99");
    let mut subtitle = "From creation to handling, by when the record was created".to_owned();
    if !run.finished() {
        subtitle += "; records still waiting are not counted yet";
    } else if tail.lower_bound || median.lower_bound {
        subtitle += "; records still waiting at the end count at their age then, so a late fall is \
                     no recovery";
    }
    Some(Chart::new("latency", title, subtitle, lines))
}
