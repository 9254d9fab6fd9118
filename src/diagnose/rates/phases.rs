//! The stretches in which input and output ran straight.

use super::commits::DEFAULT_SECONDS;
use super::flow::{self, Timing};
use super::{BACKLOG_RECORDS, NOISE_RECORDS};
use crate::diagnose::curve::Curve;
use crate::diagnose::history::GroupPartitionCurves;
use crate::diagnose::reading::Phase;

/// A shorter stretch would mostly measure when the commits happened to fall.
pub const MIN_SECONDS: f64 = 30.0;

/// `stops` are the times at which partitions got stuck.
pub fn find(
    group_partitions: &[&GroupPartitionCurves],
    timing: Timing,
    stops: Vec<f64>,
) -> Vec<Phase> {
    let Timing { commits, members, clock, .. } = timing;
    let total = |curve: fn(&GroupPartitionCurves) -> &Curve| {
        Curve::sum(group_partitions.iter().map(|&group_partition| curve(group_partition)))
    };
    let (input, output, lag) = (total(|l| &l.log_end), total(|l| &l.committed), total(|l| &l.lag));
    let mut bends = input_bends(
        &group_partitions
            .iter()
            .map(|group_partition| &group_partition.log_end)
            .collect::<Vec<_>>(),
        clock,
    );
    bends.extend(stops);
    // Output by partition is too uneven to judge: a consumer serves its partitions in turns.
    let step_seconds = commits.longest.max(DEFAULT_SECONDS) + DEFAULT_SECONDS + clock;
    let polls = commits.poll_records * members as f64;
    bends.extend(output.bends(|change, seconds| {
        step_seconds * change / seconds + polls + 2.0 * change.sqrt() + NOISE_RECORDS
    }));
    for group_partition in group_partitions
        .iter()
        .filter(|group_partition| group_partition.committed.points().is_empty())
    {
        bends.extend(group_partition.lag.bends(|change, _| 0.02 * change + BACKLOG_RECORDS));
    }
    let whole = [&lag, &input].into_iter().find(|curve| curve.span() > 0.0).unwrap_or(&output);
    // An offset that was reset has moved by more or less than was written or handled.
    let drops = |curve: fn(&GroupPartitionCurves) -> &Curve| -> Vec<(f64, f64)> {
        let steps = group_partitions.iter().flat_map(|&it| curve(it).points().windows(2));
        steps.filter(|step| step[1].1 < step[0].1).map(|step| (step[0].0, step[1].0)).collect()
    };
    let (cuts, mut resets) = (drops(|it| &it.log_end), drops(|it| &it.committed));
    resets.extend(group_partitions.iter().filter_map(|it| {
        let (time, _) = it.last_skip()?;
        Some((it.committed.points().iter().rfind(|point| point.0 < time)?.0, time))
    }));
    let phase = |times: &[f64]| {
        let (from, to) = (times[0], times[1]);
        let rate = |curve: &Curve| Some((curve.at(to)? - curve.at(from)?) / (to - from));
        let unbroken = |curve, breaks: &[(f64, f64)]| {
            rate(curve).filter(|_| !breaks.iter().any(|step| step.0 < to && from < step.1))
        };
        let (input_rate, output_rate) = (unbroken(&input, &cuts), unbroken(&output, &resets));
        Phase { from, to, input_rate, output_rate, lag_slope: rate(&lag), lag: lag.at(to) }
    };
    boundaries(bends, whole).windows(2).map(phase).collect()
}

/// When the latest stretch of even input began.
pub fn input_steady_since(ends: &[&Curve]) -> Option<f64> {
    let input = Curve::sum(ends.iter().copied());
    boundaries(input_bends(ends, flow::clock(&input)), &input).into_iter().rev().nth(1)
}

/// When the input of any partition changed by more than chance and bursts explain.
fn input_bends(ends: &[&Curve], clock: f64) -> Vec<f64> {
    let mean = ends.iter().filter_map(|end| end.rate()).sum::<f64>() / ends.len() as f64;
    let slack = |change: f64, seconds: f64| {
        (6.0 + 2.0 * clock) * (change / seconds).max(mean) + 4.0 * change.sqrt() + NOISE_RECORDS
    };
    ends.iter().flat_map(|end| end.bends(slack)).collect()
}

/// The ends of `whole`, and between them the bends that leave no stretch too short.
fn boundaries(mut bends: Vec<f64>, whole: &Curve) -> Vec<f64> {
    let [(start, _), .., (end, _)] = *whole.points() else { return Vec::new() };
    bends.sort_by(|a, b| b.total_cmp(a));
    let mut times = vec![end];
    for bend in bends {
        // A change too recent to measure alone still ends the stretch before it.
        let bend = bend.min(end - MIN_SECONDS);
        if bend > start && times[times.len() - 1] - bend >= MIN_SECONDS {
            times.push(bend);
        }
    }
    times.push(start);
    times.reverse();
    times
}
