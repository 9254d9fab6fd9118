//! The lead of a verdict: whether lag builds up, where, why, and what becomes of it.

use std::collections::BTreeSet;

use super::{Tone, Verdict, moment};
use crate::explain;
use crate::metrics::selection::{Selection, highest};
use crate::metrics::shed::records_were;
use crate::metrics::{Backlog, Climb, Course, Forecast, RunResult};
use crate::model::Metric;
use crate::units::format::{self, counted, long_duration};
use crate::units::seconds;

impl RunResult {
    pub(super) fn lag_verdict(&self) -> Verdict {
        let stuck = self.stuck_record();
        let mut verdict = match self.worst_backlog() {
            Some(backlog) => self.backlog_verdict(&backlog),
            None => self.calm_verdict(stuck.is_some()),
        };
        stuck.into_iter().for_each(|words| verdict.add(Tone::Strained, words));
        verdict
    }

    fn calm_verdict(&self, has_stuck_record: bool) -> Verdict {
        let (busiest, p99) = (self.overall(Metric::Utilisation), self.overall(Metric::LatencyP99));
        let (lag, given_up) = (self.tally(Metric::Lag), self.tally(Metric::DeadLetters));
        let handled = self.tally(Metric::Processed) > 0;
        let (tone, headline) = if self.observations.lanes.is_empty() {
            (Tone::Healthy, "No group reads the records.".into())
        } else if !handled && given_up > 0 {
            (Tone::Failing, "No record is handled with success.".into())
        } else if p99.get().is_none() {
            (Tone::Healthy, "No record reaches a consumer.".into())
        } else if !handled {
            (Tone::Strained, "No record is handled by the end.".into())
        } else if self.may_be_overloaded() {
            let words = format!(
                "A consumer is always busy, with {} left at the end: too few to tell if it keeps up. Try a longer duration.",
                records(lag),
            );
            (Tone::Strained, words)
        } else {
            let words = format!(
                "{} partition keeps up: the busiest consumer is {} busy, and p99 latency is {}.",
                if has_stuck_record { "Apart from that, every" } else { "Every" },
                busiest.text(),
                p99.text(),
            );
            (Tone::Healthy, words)
        };
        Verdict { tone, headline, details: Vec::new() }
    }

    /// With slow handlers, even double the load leaves too few records to count as a backlog.
    fn may_be_overloaded(&self) -> bool {
        let whole = Selection::whole(self);
        whole.lanes.iter().any(|&lane| {
            let counts = &whole.view.lanes[lane];
            let always_busy = || whole.among(vec![lane]).over(whole.closing()).is_always_busy();
            counts.lag.last() > 1 && counts.lag_age.last() > self.end() / 10 && always_busy()
        })
    }

    fn backlog_verdict(&self, backlog: &Backlog) -> Verdict {
        let place = self.backlog_name(backlog);
        let peaks = format!(
            "Lag on {place} peaks at {} {}",
            records(backlog.peak),
            moment(backlog.peak_at)
        );
        let left = records(self.backlog_left(backlog));
        let (tone, headline) = match backlog.course {
            Course::Drained(time) => {
                (Tone::Strained, format!("{peaks}, and drains in {}.", long_duration(time)))
            }
            Course::Lost(records) => {
                (Tone::Failing, format!("{peaks}, and {} lost from it.", records_were(records)))
            }
            Course::Left(Forecast::After(time)) => (
                Tone::Strained,
                format!(
                    "{peaks}, and still holds {left} at the end. Forecast: it drains {} after the peak.",
                    long_duration(time),
                ),
            ),
            Course::Left(Forecast::Unknown) => (
                Tone::Strained,
                format!(
                    "Lag on {place} is {left} at the end, too soon after it built up to tell if it drains."
                ),
            ),
            Course::Left(Forecast::Never) => {
                let trend = match backlog.climb {
                    Some(climb) if climb.rises() => {
                        let has_fallen = backlog.peak_at < climb.from
                            && self.backlog_left(backlog) * 10 < backlog.peak * 9;
                        let again = if has_fallen { " again" } else { "" };
                        format!("grows{again} by {} to", format::rate(climb.slope))
                    }
                    _ => "stays at".into(),
                };
                let end = moment(self.end());
                (
                    Tone::Failing,
                    format!(
                        "Lag on {place} {trend} {left} {end}, and at these rates never drains."
                    ),
                )
            }
        };
        let mut details = Vec::from_iter(backlog.climb.as_ref().map(flow));
        if backlog.shared.is_some() {
            let (name, peak) = (self.lane_name(backlog.lane), records(backlog.peak));
            details.push(format!("The highest lag among them is on {name}, at {peak}."));
        }
        details.extend(self.heavy_key(backlog));
        details.extend(self.other_partitions(backlog));
        Verdict { tone, headline, details }
    }

    /// The engine keeps no counts by key, so the share comes from the scenario's arithmetic.
    fn heavy_key(&self, backlog: &Backlog) -> Option<String> {
        const WORTH_NAMING: f64 = 0.25;
        let (lane, climb) = (backlog.lane, backlog.climb?);
        let partition = self.observations.partitions[self.observations.lanes[lane].partition];
        let load = explain::load(&self.scenario, climb.from.midpoint(climb.to)).ok()?;
        let load = load.partition(partition)?;
        let key = load.top_keys.first()?;
        let share = key.records_per_s / load.records_per_s;
        let input = if backlog.shared.is_some() { "that partition's input" } else { "that input" };
        (share >= WORTH_NAMING).then(|| {
            format!("The key \"{}\" makes up {} of {input}.", key.key, format::percent(share))
        })
    }

    fn other_partitions(&self, backlog: &Backlog) -> Option<String> {
        let others = self.observations.lanes.len() - 1;
        let (behind, left) = (backlog.others, backlog.others_left);
        let count = |lanes: usize| format::count(lanes as u64);
        let fate = match left {
            0 if backlog.others_lost == behind => "and lost records".into(),
            0 if backlog.others_lost > 0 => {
                format!("and {} lost records", count(backlog.others_lost))
            }
            0 => "and caught up".into(),
            _ if left == behind => "and had not caught up by the end".into(),
            _ => format!("and {} had not caught up by the end", count(left)),
        };
        let fell = format!("fell behind too, by up to {}, {fate}", records(backlog.others_peak));
        let read: BTreeSet<usize> =
            self.observations.lanes.iter().map(|lane| lane.partition).collect();
        let noun = if read.len() > others { "partition" } else { "group-partition pair" };
        let all = counted(others as u64, noun);
        Some(match (others, behind) {
            (0, _) => return None,
            (1, 0) => format!("The other {noun} keeps up."),
            (1, _) => format!("The other {noun} {fell}."),
            (_, 0) => format!("The other {all} keep up."),
            _ if behind == others => format!("The other {all} {fell}."),
            _ => format!("{} of the other {all} {fell}.", count(behind)),
        })
    }

    /// One stuck order hardly shows in lag, or in any percentile.
    fn stuck_record(&self) -> Option<String> {
        let whole = Selection::whole(self);
        let ages = whole.lanes.iter().map(|&lane| (lane, whole.view.lanes[lane].lag_age.last()));
        let (lane, age) = highest(ages, |&(_, age)| age)?;
        let usual = self.overall(Metric::LatencyP50).get().unwrap_or(0.0);
        let outlier = age > self.end() / 10 && seconds(age) > 100.0 * usual;
        (outlier && !whole.among(vec![lane]).ends_behind()).then(|| {
            format!(
                "A record on {} is still unfinished at the end, {} after it was created.",
                self.lane_name(lane),
                long_duration(seconds(age)),
            )
        })
    }
}

fn flow(climb: &Climb) -> String {
    let trend = match climb.rises() {
        true => format!("grows by {}", format::rate(climb.slope)),
        false => "stays level".into(),
    };
    format!(
        "From {} to {}, {} come in and {} are handled, so lag {trend}.",
        format::duration(seconds(climb.from)),
        format::duration(seconds(climb.to)),
        format::rate(climb.input_rate),
        format::rate(climb.output_rate),
    )
}

/// Millions are given to four digits, as a person would say them; the tables have the rest.
fn records(exact: u64) -> String {
    let step = if exact < 1_000_000 { 1 } else { 10u64.pow(exact.ilog10() - 3) };
    let rounded = (exact + step / 2) / step * step;
    format!("{}{}", if rounded == exact { "" } else { "about " }, counted(rounded, "record"))
}
