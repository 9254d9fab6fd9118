//! What comes in, which keys bring it, and whether a consumer can take it.

use super::{Run, extent, muted_band};
use crate::explain::{self, PartitionLoad};
use crate::metrics::{Curve, Stretch};
use crate::model::{TopicPartition, Unit};
use crate::report::chart::{Axis, Bar, Bars, Chart, Colour, Line, Marker, Stroke};
use crate::units::{format, seconds};

pub fn against_capacity(run: &Run) -> Option<Chart> {
    let (result, observations) = (run.result, &run.result.observations);
    let produced = |lane: usize| &observations.all.produced[observations.lanes[lane].partition];
    // Enough records in each stretch that chance does not drown the rate.
    let stretches = result.stretches((produced(run.focus).last() / 1000).clamp(30, 150));
    let input = |lane, stretch| result.rate_in(produced(lane), stretch);
    let others: Vec<usize> = (0..observations.lanes.len())
        .filter(|&lane| lane != run.focus && observations.lanes[lane].group == run.focus_group())
        .collect();
    let beside = |stretch| -> f64 {
        let Some(owner) = result.owner_in(run.focus, stretch) else { return 0.0 };
        let same_owner =
            others.iter().filter(|&&lane| result.owner_in(lane, stretch) == Some(owner));
        same_owner.map(|&lane| input(lane, stretch)).sum()
    };
    let ends = |&(first, last): &Stretch| [first, last].map(|at| seconds(observations.times[at]));
    let steps = |rate: &dyn Fn(Stretch) -> f64| -> Curve {
        let steps = stretches.iter().map(|&stretch| (ends(&stretch), rate(stretch)));
        steps.flat_map(|(ends, rate)| ends.map(|at| (at, rate))).collect()
    };

    let name = result.lane_name(run.focus);
    let capacity = steps(&|stretch| result.capacity_in(run.focus, stretch));
    let processed = &observations.all.lanes[run.focus].processed;
    let mut lines = run.over_time(Axis::new(Unit::PerSecond));
    lines.lines = vec![
        Line::new(format!("input of {name}"), Colour::RED, steps(&|at| input(run.focus, at))),
        Line::new("capacity of its consumer", Colour::INK, capacity).stroke(Stroke::Dashed),
    ];
    if run.backlog.is_some() {
        let output = steps(&|stretch| result.rate_in(processed, stretch));
        lines.lines.push(Line::new("its output", Colour::SKY, output));
    }
    if stretches.iter().any(|&stretch| beside(stretch) > 0.0) {
        let all = steps(&|stretch| input(run.focus, stretch) + beside(stretch));
        lines.lines.push(Line::new("all input of its consumer", Colour::PURPLE, all));
    }
    let band = stretches.iter().flat_map(|&stretch| {
        let (low, high) = extent(others.iter().map(|&lane| input(lane, stretch)));
        ends(&stretch).map(|at| (at, low, high))
    });
    lines.bands.extend(muted_band(others.len(), band.collect()));

    let telling = telling_stretch(run);
    let (own, beside) = (input(run.focus, telling), beside(telling));
    let capacity = result.capacity_in(run.focus, telling);
    let output = result.rate_in(processed, telling);
    let load = match (own + beside) / capacity {
        share if share > 1.5 => format::ratio(share),
        share => format!("{} of", format::percent(share)),
    };
    let [own_rate, all_rate, capacity_rate] = [own, own + beside, capacity].map(format::rate);
    let title = if run.backlog.is_some() && own + beside <= capacity && output < own * 0.95 {
        let output = format::rate(output);
        format!("While lag builds, {name} takes {own_rate} and only {output} are processed")
    } else if beside > 0.0 {
        format!("The consumer of {name} takes {all_rate}, {load} its capacity of {capacity_rate}")
    } else {
        format!("Input to {name} is {own_rate}, {load} its consumer's capacity of {capacity_rate}")
    };
    let [from, to] = ends(&telling).map(format::duration);
    let subtitle = format!("Records a second; the title's figures are from {from} to {to}");
    Some(Chart::new("input", title, subtitle, lines))
}

/// While the worst backlog built up, or else since the last event.
fn telling_stretch(run: &Run) -> Stretch {
    let (result, times) = (run.result, &run.result.observations.times);
    let (from, to) = match run.backlog.as_ref().and_then(|backlog| backlog.climb) {
        Some(climb) => (climb.from, climb.to),
        None => {
            let events = result.scenario.timeline.iter().map(|step| step.at);
            (events.filter(|&at| at < result.end()).max().unwrap_or(0), result.end())
        }
    };
    let last = times.partition_point(|&time| time < to).clamp(1, times.len() - 1);
    (times.partition_point(|&time| time < from).min(last - 1), last)
}

/// Only where one key is a good part of an ordinary partition's input.
pub fn top_keys(run: &Run) -> Option<Chart> {
    const MOST_BARS: usize = 12;
    let (result, telling) = (run.result, telling_stretch(run));
    let at = result.observations.times[telling.0].midpoint(result.observations.times[telling.1]);
    let load = explain::load(&result.scenario, at).ok()?;
    let key = *load.top_keys(1).first()?;
    let partitions = &load.topics[key.at.topic];
    let total: f64 = partitions.iter().map(|partition| partition.records_per_s).sum();
    if key.records_per_s * (partitions.len() as f64) < total / 4.0 {
        return None;
    }

    let mut busiest: Vec<(u32, &PartitionLoad)> = (0..).zip(partitions).collect();
    busiest.sort_by(|a, b| b.1.records_per_s.total_cmp(&a.1.records_per_s));
    busiest.truncate(MOST_BARS);
    let name = |partition| result.partition_name(TopicPartition { partition, ..key.at });
    let focus = result.observations.partitions[result.observations.lanes[run.focus].partition];
    let capacity = result.capacity_in(run.focus, telling);
    let label = format!("a consumer's capacity, {}", format::rate(capacity));
    // A capacity far beyond every bar would only shrink them.
    let in_sight = focus.topic == key.at.topic && capacity < 4.0 * busiest[0].1.records_per_s;
    let parts = [
        ("heaviest key", Colour::RED),
        ("second", Colour::BLUE),
        ("third", Colour::ORANGE),
        ("other keys", Colour::MUTED),
    ];
    let bars = Bars {
        axis: Axis::new(Unit::PerSecond),
        parts: parts.map(|(name, colour)| (name.into(), colour)).into(),
        bars: busiest.iter().map(|&(partition, load)| key_bar(name(partition), load)).collect(),
        markers: in_sight.then_some(Marker { at: capacity, label }).into_iter().collect(),
    };
    let title = format!(
        "Key {} puts {} on {}, {} of all records",
        key.key,
        format::rate(key.records_per_s),
        result.partition_name(key.at),
        format::percent(key.records_per_s / total),
    );
    let which = match partitions.len() {
        ..=MOST_BARS => "each partition".into(),
        count => format!("the {MOST_BARS} busiest of {} partitions", format::count(count as u64)),
    };
    let subtitle =
        format!("Expected input of {which} at {}, by key", format::duration(seconds(at)));
    Some(Chart::new("keys", title, subtitle, bars))
}

fn key_bar(name: String, load: &PartitionLoad) -> Bar {
    let heavy = load.top_keys.iter().filter(|key| key.records_per_s > load.records_per_s / 20.0);
    let (mut names, mut values): (Vec<String>, Vec<f64>) =
        heavy.take(3).map(|key| (key.key.clone(), key.records_per_s)).unzip();
    let rest = load.records_per_s - values.iter().sum::<f64>();
    let rest = if rest > load.records_per_s * 1e-9 { rest } else { 0.0 };
    values.resize(3, 0.0);
    values.push(rest);
    if rest > 0.0 {
        let noun = if names.is_empty() { "key" } else { "other key" };
        let others = load.keys.map(|keys| format::counted(keys - names.len() as u64, noun));
        names.push(others.unwrap_or_else(|| format!("{noun}s")));
    }
    let text = if names.is_empty() { "no keys".into() } else { names.join(" + ") };
    Bar { name, values, text }
}
