//! The headline of each group: how far behind it is, and when that ends.

use super::group_name;
use crate::diagnose::{Basis, Commits, Diagnosis, GroupReading, PartitionReading, Range, Status};
use crate::units::format::{counted, duration, number, rate, signed_rate};

pub fn headline(diagnosis: &Diagnosis, group: &GroupReading) -> Option<String> {
    let rows = diagnosis.partitions_of(group);
    let count =
        |is: fn(&PartitionReading) -> bool| rows.iter().filter(|row| is(row)).count() as u64;
    let past_end = count(|row| row.past_end.is_some());
    let uncommitted = count(|row| {
        row.status == Status::Unknown && row.past_end.is_none() && row.log_end > Some(0.0)
    });
    let unknown = [(past_end, "a commit past the end of the log"), (uncommitted, "no commit")];
    let unknown = unknown.into_iter().filter(|it| it.0 > 0);
    let unknown: Vec<_> =
        unknown.map(|(n, what)| format!("{what} on {}", counted(n, "partition"))).collect();
    let (name, unknown) = (group_name(group), unknown.join(" and "));
    let Some(lag) = group.lag else {
        let is_outdated = unknown.is_empty() && group.missing_partitions > 0 && !rows.is_empty();
        let unknown = if is_outdated { "no current figures" } else { &unknown };
        return (!unknown.is_empty())
            .then(|| format!("{name} has {unknown}, so its lag is unknown."));
    };
    let mut line =
        format!("{name} is {} behind{}", counted(lag as u64, "record"), outlook(group, &rows));
    if !unknown.is_empty() {
        line += &format!(" It also has {unknown}, where the lag is unknown.");
    }
    if group.missing_partitions > 0 {
        let listed = count(|row| row.lag.or(row.log_end).or(row.past_end).is_some());
        let (missing, all) = (group.missing_partitions, group.missing_partitions + listed);
        line += &format!(" The files have no figures for {missing} of the {all} partitions.");
    }
    Some(line)
}

/// The rest of the sentence that gives the lag.
fn outlook(group: &GroupReading, rows: &[&PartitionReading]) -> String {
    let trend = match group.lag_slope.zip(group.slope_range) {
        Some((slope, range)) if range.low > 0.0 => {
            format!(", growing by {} ({})", rate(slope), rates(range))
        }
        Some((slope, Range { low, high })) if high < 0.0 && group.status == Status::Draining => {
            format!(", falling by {} ({})", rate(-slope), rates(Range { low: -high, high: -low }))
        }
        _ => String::new(),
    };
    let having = |status| {
        let mut rows = rows.iter().filter(|row| row.status == status);
        let first = rows.next().map_or(0, |row| row.partition);
        match rows.count() as u64 {
            0 => format!("p{first}"),
            more => format!("p{first} and {}", counted(more, "other")),
        }
    };
    let watch = duration(group.watch_time);
    let is_still = group.output_rate == Some(0.0);
    let has_left = group.members == Some(0) && group.output_rate.is_none_or(|rate| rate == 0.0);
    match (group.status, group.drain_time.zip(group.drain_range)) {
        (Status::Draining, Some((time, range))) => {
            let provided = match rows.iter().any(|row| row.waits_its_turn()) {
                true => ", if the partitions that stand still are only waiting for their turn",
                false => "",
            };
            let (time, range) = (duration(time), times(range));
            format!("{trend}. At these rates it drains in {time} ({range}){provided}.")
        }
        (Status::Behind | Status::Undecided | Status::Stuck, _) if has_left => {
            format!("{trend}, and has no members.")
        }
        (Status::Stuck, _) => {
            let never = match group.commits.basis {
                _ if group.lag_slope.is_none() => "",
                // A checkpoint, or a sink that fills a file first, can be minutes away.
                Basis::Assumed | Basis::Framework if is_still => {
                    " Unless it commits more rarely than it was watched, it never drains."
                }
                _ => " At these rates it never drains.",
            };
            format!("{trend}, and its commits have stopped on {}.{never}", having(Status::Stuck))
        }
        (Status::Growing, _) if trend.is_empty() => {
            let growing = having(Status::Growing);
            format!(", and the lag grows on {growing}. At these rates it never drains.")
        }
        (Status::Growing, _) => format!("{trend}. At these rates it never drains."),
        (Status::Undecided, _) if let Some(window) = group.window.filter(|_| is_still) => format!(
            ", and no commit moved in {}. That is too short to call it stuck, so watch it for \
             {watch}.",
            duration(window)
        ),
        (Status::Undecided, _) if let Some(slope) = group.slope_by_default => {
            let moves = if slope > 0.0 { "grows" } else { "falls" };
            format!(
                ". The files cannot tell whether that grows or drains, since they do not show how \
                 often it commits. If that is every 5 s, as by default, the lag {moves} by about \
                 {}. Pass --commit-interval, or watch it for {watch}.",
                rate(slope.abs())
            )
        }
        (Status::Undecided, _) => {
            let slope = group.slope_range.map(|it| format!(": its slope is {}", slopes(it)));
            let slope = slope.filter(|_| group.slope_range.is_some_and(|it| it.contains(0.0)));
            let what = match slope {
                Some(slope) => format!("that grows or drains{slope}"),
                None => format!("it drains on {}", having(Status::Undecided)),
            };
            format!(". The files cannot tell whether {what}. Watch it for {watch}.")
        }
        (Status::Steady, _) => {
            ", and that stands level. The files cannot tell whether it ever drains.".into()
        }
        _ if group.lag_slope.is_none() && group.window.is_none() => {
            ". One snapshot cannot tell whether that grows.".into()
        }
        (status, _) if group.lag_slope.is_none() || status == Status::Behind => {
            ". The files cannot tell whether that grows.".into()
        }
        _ if group.commits.interval > 5.0 => {
            format!(". {}, which explains that much, so no backlog shows.", commits(group))
        }
        _ => ", which is no backlog.".into(),
    }
}

/// How often the group commits and how that is known, as a sentence with no full stop.
pub fn commits(group: &GroupReading) -> String {
    let Commits { interval, basis, .. } = group.commits;
    let every = match interval {
        0.0 => "after each poll".into(),
        seconds => format!("every {}", duration(seconds)),
    };
    match (basis, group.library) {
        (Basis::Framework, Some(library)) => {
            format!("{} commits {every} by default", library.name())
        }
        (Basis::Given, _) => format!("By --commit-interval it commits {every}"),
        (Basis::Settings | Basis::Framework, _) => format!("By its settings it commits {every}"),
        (Basis::Steps, _) => format!("Its commits were seen to move about {every}"),
        (Basis::Confirmed, _) => {
            format!("It is taken to commit {every}, which the snapshots bear out")
        }
        (Basis::Assumed, _) => "That allows for the usual commit intervals up to 60 s; pass \
                                --commit-interval to narrow it"
            .into(),
        (Basis::Simulated, _) => "A run counts each record as it is handled".into(),
    }
}

/// `1,370 to 1,640/s`.
pub fn rates(range: Range) -> String {
    format!("{} to {}", number(outwards(range).low), rate(outwards(range).high))
}

/// `-15/s to +4.3/s`.
pub fn slopes(range: Range) -> String {
    format!("{} to {}", signed_rate(outwards(range).low), signed_rate(outwards(range).high))
}

pub fn times(range: Range) -> String {
    format!("{} to {}", duration(range.low), duration(range.high))
}

/// To three digits, and never narrower.
fn outwards(range: Range) -> Range {
    let unit = |value: f64| 10f64.powf(value.abs().max(1.0).log10().floor() - 2.0);
    let (low, high) = (unit(range.low), unit(range.high));
    Range { low: (range.low / low).floor() * low, high: (range.high / high).ceil() * high }
}
