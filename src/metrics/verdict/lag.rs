//! The lead of a verdict: the outcome in words, with where the backlog lies and what becomes of it.

use super::{Tone, Verdict, moment};
use crate::metrics::{Backlog, Climb, Course, RunResult, Stall};
use crate::model::{Metric, Outcome, RetryVia};
use crate::observed::Peak;
use crate::units::format::{self, counted, long_duration};
use crate::units::{Nanos, SECOND, seconds};

impl RunResult {
    pub(super) fn lag_verdict(&self) -> Verdict {
        let outcome = self.outcome();
        let Some(backlog) = self.worst_backlog() else {
            let (tone, headline) = self.calm_headline();
            return Verdict { outcome, tone, headline, details: Vec::new() };
        };
        let tone = if outcome >= Outcome::FallingBehind { Tone::Failing } else { Tone::Strained };
        // What a broker's restart held up arrives all at once, which no mean rate describes.
        let is_flood = |climb: &Climb| {
            let ends = self.observations.leaderless.iter().map(|gap| gap.to);
            ends.into_iter().any(|at| (climb.from..climb.to).contains(&at)) && outcome.is_clear()
        };
        let compacts = self.compacts(backlog);
        let climb = backlog.climb.filter(|climb| !is_flood(climb));
        let mut details = Vec::from_iter(climb.map(|climb| flow(&climb, backlog.course, compacts)));
        details.extend(self.causes(backlog));
        details.extend(self.earlier_peak(backlog).map(|peak| {
            let place = self.group_partition_name(backlog.group_partition);
            format!(
                "An earlier backlog on {place} was larger, with {} {}.",
                records(peak.lag),
                moment(peak.at)
            )
        }));
        details.extend(slower_backlog(backlog, self.end()));
        details.extend(self.other_partitions(backlog));
        details.extend(self.other_groups(backlog));
        Verdict { outcome, tone, headline: self.headline(backlog), details }
    }

    fn calm_headline(&self) -> (Tone, String) {
        let (load, p99) = (self.overall(Metric::Load), self.overall(Metric::LatencyP99));
        if self.observations.group_partitions.is_empty() {
            (Tone::Healthy, "No group reads the records.".into())
        } else if self.tally(Metric::Processed) == 0 && self.tally(Metric::DeadLetters) > 0 {
            (Tone::Failing, "No record is handled with success.".into())
        } else if p99.get().is_none() {
            (Tone::Healthy, "No record reaches a consumer.".into())
        } else {
            let busy = self.overall(Metric::Utilisation);
            let busiest = match busy.text() == load.text() {
                true => format!("is {} busy", load.text()),
                false if load.get() > busy.get() => {
                    format!("is {} busy or waiting to retry", load.text())
                }
                false => format!("would be {} busy with full polls", load.text()),
            };
            let figures =
                format!("the busiest consumer {busiest}, and p99 latency is {}", p99.text());
            (Tone::Healthy, format!("Every partition keeps up: {figures}."))
        }
    }

    fn headline(&self, backlog: &Backlog) -> String {
        let (place, left) = (self.backlog_name(backlog), records(backlog.left));
        let peak = backlog.peak;
        let peaks = format!(
            "Lag on {place} {} {} {}",
            self.peaks_at(backlog),
            records(peak.lag),
            moment(peak.at)
        );
        match backlog.course {
            Course::Drained(time) if self.has_lost_records(backlog) => {
                format!("{peaks}, and is gone {} later.", long_duration(time))
            }
            Course::Drained(time) => format!("{peaks}, and drains in {}.", long_duration(time)),
            Course::Draining(Some(time)) => format!(
                "{peaks}, and is still draining at the end, with {left} left. Forecast: it is gone {} after the peak.",
                long_duration(seconds(self.end() - peak.at) + time),
            ),
            Course::Draining(None) if let Some(highest) = self.peak_of_moving(backlog) => {
                let why = if self.scenario.has_trace() {
                    "the others did"
                } else {
                    "its mean input leaves room to work it off"
                };
                format!(
                    "Backlogs move from partition to partition, and reach {}. The last, on {place}, has {left} at the end, and counts as draining because {why}.",
                    records(highest),
                )
            }
            Course::Draining(None) if backlog.left * 10 > peak.lag * 9 => format!(
                "Lag on {place} is {left} at the end, and counts as draining: over time, the closing rates leave room to work it off."
            ),
            Course::Draining(None) => {
                format!("{peaks}, and is still draining at the end, with {left} left.")
            }
            Course::Undecided(needed) => format!(
                "The run is too short to tell whether lag on {place}, {left} at the end, keeps growing. A run of {} should tell.",
                long_duration(seconds(needed)),
            ),
            Course::FallingBehind(_) if self.compacts(backlog) => format!(
                "Lag on {place} is {left} {}, and at these rates never drains: only compaction keeps it down.",
                moment(self.end())
            ),
            Course::FallingBehind(slope) => {
                let is_past = backlog.climb.is_some_and(|climb| peak.at < climb.from);
                let again = if is_past && backlog.left * 10 < peak.lag * 9 { " again" } else { "" };
                let trend = match slope {
                    0.0 => "stays at".into(),
                    _ => format!("grows{again} by {} to", format::rate(slope)),
                };
                let end = moment(self.end());
                format!("Lag on {place} {trend} {left} {end}, and at these rates never drains.")
            }
            Course::Stalled(Stall::StuckRecord) if self.lets_records_pass(backlog) => format!(
                "Work on {place} is never finished: each record that always fails is retried for ever, while later ones pass it."
            ),
            Course::Stalled(stall) => {
                let why = match stall {
                    Stall::NoConsumer => format!("no consumer is there for {left}"),
                    Stall::StuckRecord => format!(
                        "a record fails every time and is retried for ever, with {left} waiting"
                    ),
                    Stall::RedeliveryLoop => {
                        "no commit succeeds, so the same records are delivered again and again"
                            .into()
                    }
                    Stall::Gap => "the merger waits for a record that will never come".into(),
                };
                format!("Work on {place} is stalled at the end: {why}.")
            }
        }
    }

    /// Whether compaction has removed records of the backlog, so that it gains less than its slope.
    pub(crate) fn compacts(&self, backlog: &Backlog) -> bool {
        let counts = &self.observations.all.group_partitions;
        backlog.group_partitions.iter().any(|&it| counts[it].compacted.last() > 0)
    }

    /// The peak of a larger backlog that the partition had before the one that is draining.
    fn earlier_peak(&self, backlog: &Backlog) -> Option<Peak> {
        let own = &self.observations.all.group_partitions[backlog.group_partition].backlogs;
        let earlier = own.iter().filter(|it| it.end <= backlog.from).map(|it| it.peak);
        let is_last =
            matches!(backlog.course, Course::Draining(_)) && self.peak_of_moving(backlog).is_none();
        earlier.max_by_key(|it| it.lag).filter(|it| is_last && it.lag > 2 * backlog.peak.lag)
    }

    pub(crate) fn peaks_at(&self, backlog: &Backlog) -> &'static str {
        if self.earlier_peak(backlog).is_some() { "last peaks at" } else { "peaks at" }
    }

    /// The highest lag of any partition, if this backlog is only the last of several that a moving
    /// hot key has left.
    pub(crate) fn peak_of_moving(&self, backlog: &Backlog) -> Option<u64> {
        let can_move = self.scenario.has_trace() || self.has_tenants_in_turns(backlog);
        (backlog.course == Course::Draining(None) && can_move && backlog.others.behind > 0)
            .then(|| backlog.peak.lag.max(backlog.others.peak))
    }

    /// Whether a record that fails waits somewhere else than in front of the later ones.
    fn lets_records_pass(&self, backlog: &Backlog) -> bool {
        let group = self.observations.group_partitions[backlog.group_partition].group;
        let failures = &self.scenario.setup_before(self.end()).groups[group].failures;
        failures.as_ref().is_some_and(|it| it.via != RetryVia::InPlace)
    }

    fn other_partitions(&self, backlog: &Backlog) -> Option<String> {
        let group = self.observations.group_partitions[backlog.group_partition].group;
        let (rest, others) = (
            self.group_partitions_of(group).len() - backlog.group_partitions.len(),
            backlog.others,
        );
        let count = |group_partitions: usize| format::count(group_partitions as u64);
        let fate = match (others.left, others.lost) {
            (0, 0) => "caught up".into(),
            (0, lost) if lost == others.behind => "lost records".into(),
            (0, lost) => format!("{} lost records", count(lost)),
            (left, _) if left == others.behind => "had not caught up by the end".into(),
            (left, _) => format!("{} had not caught up by the end", count(left)),
        };
        let fell = format!("fell behind too, by up to {}, and {fate}", records(others.peak));
        let all = if rest == 1 { "partition".into() } else { counted(rest as u64, "partition") };
        Some(match (rest, others.behind, others.slight) {
            (0, ..) => return None,
            (1, 0, 0) => "The other partition keeps up.".into(),
            (_, 0, 0) => format!("The other {all} keep up."),
            (_, 0, _) => format!("The other {all} had at most a tenth as much lag, and caught up."),
            (_, behind, _) if behind == rest => format!("The other {all} {fell}."),
            (_, behind, _) => format!("{} of the other {all} {fell}.", count(behind)),
        })
    }

    fn other_groups(&self, backlog: &Backlog) -> Option<String> {
        const NAMED: usize = 6;
        let told = self.observations.group_partitions[backlog.group_partition].group;
        let mut others: Vec<_> = self.outcomes().iter().filter(|it| it.group != told).collect();
        others.sort_by_key(|it| std::cmp::Reverse(it.outcome()));
        let name = |group: usize| &self.scenario.setup.groups[group].name;
        let mut words: Vec<_> = (others.iter().take(NAMED))
            .map(|it| format!("{} ({})", name(it.group), it.outcome().words()))
            .collect();
        words.extend((others.len() > NAMED).then(|| "and more that do no worse".into()));
        let noun = if others.len() == 1 { "group" } else { "groups" };
        (!words.is_empty()).then(|| format!("The other {noun}: {}.", words.join(", ")))
    }
}

fn flow(climb: &Climb, course: Course, compacts: bool) -> String {
    let trend = match course {
        _ if compacts => {
            format!("gains {}, less what compaction removes", format::rate(climb.slope()))
        }
        Course::FallingBehind(0.0) => "stays level".into(),
        _ => format!("grows by {}", format::rate(climb.slope())),
    };
    let [from, to] = format::span(climb.from, climb.to);
    let [input, output] = [climb.input_rate, climb.output_rate].map(format::rate);
    format!("From {from} to {to}, {input} come in and {output} are handled, so lag {trend}.")
}

/// The group's `drain_time` is that of its slowest backlog, which need not be the highest.
fn slower_backlog(backlog: &Backlog, end: Nanos) -> Option<String> {
    let Course::Drained(own) = backlog.course else { return None };
    let longest =
        backlog.longest_drain.filter(|&time| time > own + seconds(SECOND.min(end / 100)))?;
    Some(format!("A smaller backlog takes longer to drain: {}.", long_duration(longest)))
}

/// Millions are given to four digits, as a person would say them; the tables have the rest.
fn records(exact: u64) -> String {
    let step = if exact < 1_000_000 { 1 } else { 10u64.pow(exact.ilog10() - 3) };
    let rounded = (exact + step / 2) / step * step;
    format!("{}{}", if rounded == exact { "" } else { "about " }, counted(rounded, "record"))
}
