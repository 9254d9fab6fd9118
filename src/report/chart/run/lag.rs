//! How far behind each partition is.

use super::{Run, amount, extent, muted_band, records};
use crate::metrics::{Backlog, Course, Curve};
use crate::model::Unit;
use crate::report::chart::{Axis, Cell, Chart, Colour, Columns, HeatMap, Line, Lines, Note};
use crate::units::{Nanos, SECOND, format, seconds};

/// With more partitions than this, several share a row of the heat map.
const MOST_ROWS: usize = 48;

pub fn per_partition(run: &Run) -> Option<Chart> {
    let (result, highest) = (run.result, *run.peaks.iter().max()?);
    let Some(backlog) = run.backlog else { return Some(keeping_up(run, highest)) };
    let group_partitions = &result.observations.all.group_partitions;
    let level = |group_partition: usize, sample| {
        group_partitions[group_partition].peak_lag.at(sample) as f64
    };
    let mut lines = by_group_partition(
        run,
        Unit::Count,
        |group_partition| result.lag_curve(&[group_partition]),
        level,
    );
    let mut told = 0;
    if backlog.group_partitions.len() > 1 {
        let name = format!("{}, together", result.backlog_name(backlog));
        told = lines.lines.len();
        lines.lines.push(Line::new(
            name,
            Colour::series(told),
            result.lag_curve(&backlog.group_partitions),
        ));
    }
    let (peak_at, peak, colour) =
        (seconds(backlog.peak.at), backlog.peak.lag as f64, Colour::series(told));
    let note = |what: &str, at: f64, lag: f64| Note {
        at: (at, lag),
        text: format!("{what}{} at {}", amount(lag), format::duration(at)),
        colour,
    };
    if run.finished() && !matches!(backlog.course, Course::Drained(_) | Course::Draining(_)) {
        // The title gives the lag at the end, so a peak that is barely higher would seem to contradict it.
        lines.notes.push(note("", seconds(result.end()), backlog.left as f64));
        let stands_out = backlog.left * 10 < backlog.peak.lag * 9;
        lines.notes.extend(stands_out.then(|| note("peak of ", peak_at, peak)));
    } else {
        lines.notes.push(note("", peak_at, peak));
    }
    if let Some(drained_at) = run.drained_at().map(seconds) {
        let later = lines.lines[told].points.iter().find(|point| point.0 >= drained_at);
        let verb = if result.has_lost_records(backlog) { "gone" } else { "drained" };
        let text = format!("{verb} {} later", format::duration(drained_at - peak_at));
        lines.notes.push(Note {
            at: (drained_at, later.map_or(0.0, |point| point.1)),
            text,
            colour,
        });
    }
    let mut subtitle = "Records waiting to be processed, per partition".to_owned();
    if let behind @ 2.. = backlog.partitions_behind() {
        subtitle += &format!("; {} partitions lag at some time", format::count(behind as u64));
    }
    // A backlog that drains because records were turned away must say so.
    if let Some(shed) = result.shed_load().words() {
        subtitle += &format!("; in the same run {shed}");
    }
    Some(Chart::new("lag", backlog_finding(run, backlog), subtitle, lines))
}

/// A short queue comes and goes many times between two samples, so only its peaks mean anything.
fn keeping_up(run: &Run, highest: u64) -> Chart {
    let stretches = run.result.stretches(60, &[]);
    let peak = |group_partition: usize, sample: usize| {
        let stretch = stretches[stretches.partition_point(|stretch| stretch.1 < sample)];
        run.result.peak_lag_in(group_partition, stretch) as f64
    };
    let lines = by_group_partition(
        run,
        Unit::Count,
        |group_partition| run.result.curve(|at| peak(group_partition, at)),
        peak,
    );
    let (most, so_far) = (records(highest as f64), if run.finished() { "" } else { " so far" });
    let title = format!("Every partition keeps up{so_far}, with at most {most} waiting");
    Chart::new("lag", title, "Highest lag in each stretch of time, per partition", lines)
}

fn backlog_finding(run: &Run, backlog: &Backlog) -> String {
    let (place, words) = (run.result.backlog_name(backlog), backlog.course.outcome().words());
    let [peak, left] = [backlog.peak.lag, backlog.left].map(|lag| records(lag as f64));
    let group_partitions = run.result.group_partitions_of(run.focus_group());
    let lost: u64 = run.result.observations.all.group_partitions[group_partitions]
        .iter()
        .map(|it| it.lost.last())
        .sum();
    let loss = if lost > 0 { format!("; {} lost", records(lost as f64)) } else { String::new() };
    if let Some(highest) = run.result.peak_of_moving(backlog).filter(|_| run.finished()) {
        let highest = records(highest as f64);
        return format!(
            "Backlogs move from partition to partition, and reach {highest}; the last is still {words}{loss}"
        );
    }
    let finding = match backlog.course {
        _ if !run.finished() => format!("has reached {peak} so far"),
        Course::Drained(_) if lost > 0 => format!("peaks at {peak}"),
        Course::Drained(time) => {
            format!("peaks at {peak} and drains in {}", format::duration(time))
        }
        Course::Draining(_) => {
            format!("{} {peak}, and is still {words} at the end", run.result.peaks_at(backlog))
        }
        Course::Undecided(_) => format!("is {left} at the end: {words} whether it drains"),
        Course::FallingBehind(_) if run.result.compacts(backlog) => {
            format!("is kept down to {left} by compaction, and {words}")
        }
        Course::FallingBehind(0.0) => format!("stays at {left}, and {words}"),
        Course::FallingBehind(slope) => {
            format!("grows by {} to {left}, and {words}", format::rate(slope))
        }
        Course::Stalled(_) => format!("is {left} at the end, and work is {words}"),
    };
    format!("Lag on {place} {finding}{loss}")
}

/// A line for each named group partition, and a band for the others' `level` at each sample.
fn by_group_partition(
    run: &Run,
    unit: Unit,
    curve: impl Fn(usize) -> Curve,
    level: impl Fn(usize, usize) -> f64,
) -> Lines {
    let mut lines = run.over_time(Axis::new(unit));
    lines.shades.push(run.rebalances());
    for (index, &group_partition) in run.named.iter().enumerate() {
        lines.lines.push(Line::new(
            run.result.group_partition_name(group_partition),
            Colour::series(index),
            curve(group_partition),
        ));
    }
    let others: Vec<usize> = (0..run.peaks.len())
        .filter(|group_partition| !run.named.contains(group_partition))
        .collect();
    let points = run.result.observations.times.iter().enumerate().map(|(sample, &time)| {
        let (low, high) =
            extent(others.iter().map(|&group_partition| level(group_partition, sample)));
        (seconds(time), low, high)
    });
    lines.bands.extend(muted_band(others.len(), points.collect()));
    lines.dash_overlaps();
    lines
}

pub fn heat_map(run: &Run) -> Option<Chart> {
    let (result, count) = (run.result, run.peaks.len());
    let backlog = run.backlog.filter(|_| count >= 4)?;
    let stretches = result.stretches(100, &[]);
    let group_partitions = &result.observations.group_partitions;
    let source = |group_partition: &usize| {
        (group_partitions[*group_partition].group, result.place_of(*group_partition).topic)
    };
    let per_row = if count > MOST_ROWS { count.div_ceil(MOST_ROWS / 2) } else { 1 };
    let all = Vec::from_iter(0..count);
    let rows = all.chunk_by(|a, b| source(a) == source(b)).flat_map(|same| same.chunks(per_row));
    let rows = rows.map(|row| {
        let cells = stretches.iter().map(|&stretch| {
            let peak = row
                .iter()
                .map(|&group_partition| result.peak_lag_in(group_partition, stretch))
                .max();
            Cell { value: peak.map(|peak| peak as f64), outlined: false }
        });
        let mut name = run.group_partition_label(row[0]);
        if let [_, .., last] = row {
            name += &format!("–{}", result.place_of(*last).partition);
        }
        (name, cells.collect())
    });
    let ends = stretches.iter().map(|stretch| seconds(result.observations.times[stretch.1]));
    let highest = *run.peaks.iter().max()? as f64;
    let map = HeatMap {
        columns: Columns::Along(run.time_axis(), [0.0].into_iter().chain(ends).collect()),
        row_title: "Partition".into(),
        rows: rows.collect(),
        // The few records that always wait are not worth a colour.
        value: Axis::new(Unit::Count).logarithmic().between(10.0, highest).labelled("Lag"),
        outline_name: String::new(),
        markers: run.markers(),
    };
    let mut subtitle = match per_row {
        1 => "Highest lag in each stretch of time".into(),
        _ => format!("Highest lag in each stretch of time, among each row's {per_row} partitions"),
    };
    if let slight @ 1.. = backlog.others.slight {
        subtitle += &format!("; lag is slight on {} more", format::count(slight as u64));
    }
    Some(Chart::new("heat-map", heat_finding(run, backlog), subtitle, map))
}

fn heat_finding(run: &Run, backlog: &Backlog) -> String {
    let (group, behind) = (run.focus_group(), backlog.partitions_behind());
    let count = run.result.group_partitions_of(group).len();
    let total = format::counted(count as u64, "partition") + &run.in_group(group);
    match behind {
        1 => format!(
            "Of {total}, only {} falls behind",
            run.result.group_partition_name(backlog.group_partition)
        ),
        _ if behind == count => format!("All {total} fall behind"),
        _ => format!("{} of {total} fall behind", format::count(behind as u64)),
    }
}

pub fn age(run: &Run) -> Option<Chart> {
    let (result, group_partitions) = (run.result, &run.result.observations.all.group_partitions);
    let age = |group_partition: usize, sample| {
        seconds(group_partitions[group_partition].peak_lag_age.at(sample))
    };
    let samples = 0..result.observations.times.len();
    let all = (0..group_partitions.len())
        .flat_map(|group_partition| samples.clone().map(move |sample| (group_partition, sample)));
    let (group_partition, sample) = all.max_by_key(|&(group_partition, sample)| {
        group_partitions[group_partition].peak_lag_age.at(sample)
    })?;
    // One stuck record is no backlog, and this is the chart that shows it.
    if age(group_partition, sample) < if run.backlog.is_some() { 1.0 } else { 5.0 } {
        return None;
    }
    let place = result.group_partition_name(group_partition);
    let longest = format::duration(age(group_partition, sample));
    // In a chain, a record may have done its waiting at an earlier stage.
    let title = match result.scenario.setup.chain.depths
        [result.observations.group_partitions[group_partition].group]
    {
        0 => format!("Records on {place} wait for up to {longest}"),
        _ => format!("Records that wait on {place} are up to {longest} old"),
    };
    let named = [group_partition]
        .into_iter()
        .filter(|group_partition| !run.named.contains(group_partition));
    let run = Run {
        named: run.named.iter().copied().chain(named).collect(),
        peaks: run.peaks.clone(),
        backlog: None,
        ..*run
    };
    let lines = by_group_partition(
        &run,
        Unit::Seconds,
        |group_partition| result.curve(|at| age(group_partition, at)),
        age,
    );
    let subtitle =
        "Highest age of the oldest waiting record in each stretch of time, per partition";
    Some(Chart::new("lag-age", title, subtitle, lines))
}

/// Only where commits trail the work by far more than a commit interval or a poll.
pub fn committed(run: &Run) -> Option<Chart> {
    const USUAL_TRAIL: Nanos = 20 * SECOND;
    let (result, observations) = (run.result, &run.result.observations);
    let trail = |&(group_partition, sample): &(usize, usize)| {
        let lag = observations.all.group_partitions[group_partition].lag.at(sample);
        observations.group_partitions[group_partition].committed_lag.at(sample).saturating_sub(lag)
    };
    let samples = 0..observations.times.len();
    let all = (0..run.peaks.len())
        .flat_map(|group_partition| samples.clone().map(move |at| (group_partition, at)));
    let worst @ (group_partition, sample) = all.max_by_key(trail)?;
    let (counts, trail) = (&observations.all.group_partitions[group_partition], trail(&worst));
    let since = observations.times[sample].saturating_sub(USUAL_TRAIL);
    let before = observations.times.partition_point(|&time| time <= since) - 1;
    let recent = result.rate_in(&counts.processed, (before, sample)) * seconds(USUAL_TRAIL);
    let batch = result.scenario.setup.groups[observations.group_partitions[group_partition].group]
        .fetch
        .max_poll_records;
    if trail as f64 <= (1.5 * recent).max(batch.max(100).into())
        || trail * 10 < run.peaks[group_partition]
    {
        return None;
    }
    let mut lines = run.over_time(Axis::new(Unit::Count));
    let committed = result
        .curve(|at| observations.group_partitions[group_partition].committed_lag.at(at) as f64);
    lines.lines = vec![
        Line::new("past the committed offset", Colour::PURPLE, committed),
        Line::new(
            "still to be processed",
            Colour::RED,
            result.curve(|at| counts.lag.at(at) as f64),
        ),
    ];
    let name = result.group_partition_name(group_partition);
    let title = format!("Commits on {name} trail the work by up to {}", records(trail as f64));
    let subtitle = "The gap between the lines is what a crash would replay";
    Some(Chart::new("committed-lag", title, subtitle, lines))
}
