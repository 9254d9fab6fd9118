//! What happened, in plain words.

use std::collections::BTreeSet;

use super::selection::{Selection, highest};
use super::shed::records_were;
use super::{Backlog, Climb, Course, Forecast, RunResult};
use crate::explain;
use crate::model::Metric;
use crate::observed::IncidentKind;
use crate::units::format::{self, counted, long_duration};
use crate::units::{Nanos, seconds};

/// Sentences that hold users' names as they are: each output escapes them in its own way.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    pub tone: Tone,
    pub headline: String,
    pub details: Vec<String>,
}

/// How the system fared, whatever the checks expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// It kept up, and nothing was reordered, repeated, lost or shed.
    Healthy,
    /// It fell behind and recovered, or repeated or shed records.
    Strained,
    /// It does not recover, or it lost or reordered records.
    Failing,
}

impl Verdict {
    /// Harm that a calmer headline would hide is moved up into it.
    fn add(&mut self, tone: Tone, words: String) {
        if tone > self.tone {
            self.details.insert(0, std::mem::replace(&mut self.headline, words));
            self.tone = tone;
        } else {
            self.details.push(words);
        }
    }
}

impl RunResult {
    pub fn verdict(&self) -> Verdict {
        let mut verdict = match self.worst_backlog() {
            Some(backlog) => self.backlog_verdict(&backlog),
            None => self.calm_verdict(),
        };
        self.add_stuck_record(&mut verdict);
        self.add_unread_topics(&mut verdict);
        self.add_shed_load(&mut verdict);
        self.add_group_life(&mut verdict.details);
        self.add_migrations(&mut verdict.details);
        self.add_correctness(&mut verdict);
        verdict
    }

    fn tally(&self, metric: Metric) -> u64 {
        self.overall(metric).get().unwrap_or(0.0) as u64
    }

    fn calm_verdict(&self) -> Verdict {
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
                "Every partition keeps up: the busiest consumer is {} busy, and p99 latency is {}.",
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
            let always_busy = || {
                let mut one = whole.among(vec![lane]).over(whole.closing());
                one.scope.topic = Some(self.observations.partitions[one.partitions[0]].topic);
                one.measure(&Metric::Utilisation.into()).get() > Some(0.99)
            };
            counts.lag.last() > 1 && counts.lag_age.last() > self.end() / 10 && always_busy()
        })
    }

    fn backlog_verdict(&self, backlog: &Backlog) -> Verdict {
        let place = self.lane_name(backlog.lane);
        let peaks = format!(
            "Lag on {place} peaks at {} {}",
            records(backlog.peak),
            moment(backlog.peak_at)
        );
        let left = records(self.observations.all.lanes[backlog.lane].lag.last());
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
                    Some(climb) if climb.slope > 0.0 && !is_level(&climb) => {
                        format!("grows by {} to", format::rate(climb.slope))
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
        let mut details = Vec::new();
        if let Some(climb) = &backlog.climb {
            details.push(flow(climb));
            details.extend(self.heavy_key(backlog.lane, climb));
        }
        details.extend(self.other_partitions(backlog));
        Verdict { tone, headline, details }
    }

    /// The engine keeps no counts by key, so the share comes from the scenario's arithmetic.
    fn heavy_key(&self, lane: usize, climb: &Climb) -> Option<String> {
        const WORTH_NAMING: f64 = 0.25;
        let partition = self.observations.partitions[self.observations.lanes[lane].partition];
        let load = explain::load(&self.scenario, climb.from.midpoint(climb.to)).ok()?;
        let load = load.partition(partition)?;
        let key = load.top_keys.first()?;
        let share = key.records_per_s / load.records_per_s;
        (share >= WORTH_NAMING).then(|| {
            format!("The key \"{}\" makes up {} of that input.", key.key, format::percent(share))
        })
    }

    fn other_partitions(&self, backlog: &Backlog) -> Option<String> {
        let others = self.observations.lanes.len() - 1;
        let (behind, left) = (backlog.others, backlog.others_left);
        let fate = match left {
            0 if backlog.others_lost == behind => "and lost records".into(),
            0 if backlog.others_lost > 0 => format!("and {} lost records", backlog.others_lost),
            0 => "and caught up".into(),
            _ if left == behind => "and had not caught up by the end".into(),
            _ => format!("and {left} had not caught up by the end"),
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
            _ => format!("{behind} of the other {all} {fell}."),
        })
    }

    /// One stuck order hardly shows in lag, or in any percentile.
    fn add_stuck_record(&self, verdict: &mut Verdict) {
        let whole = Selection::whole(self);
        let ages = whole.lanes.iter().map(|&lane| (lane, whole.view.lanes[lane].lag_age.last()));
        let Some((lane, age)) = highest(ages, |&(_, age)| age) else { return };
        let usual = self.overall(Metric::LatencyP50).get().unwrap_or(0.0);
        let outlier = age > self.end() / 10 && seconds(age) > 100.0 * usual;
        if outlier && !whole.among(vec![lane]).ends_behind() {
            let words = format!(
                "A record on {} is still unfinished at the end, {} after it was created.",
                self.lane_name(lane),
                long_duration(seconds(age)),
            );
            verdict.add(Tone::Strained, words);
        }
    }

    /// Such records count in no lag, so sending them there looks like a cure.
    fn add_unread_topics(&self, verdict: &mut Verdict) {
        let (setup, observations) = (&self.scenario.setup, &self.observations);
        let mut produced = vec![0; setup.topics.len()];
        for (partition, series) in observations.partitions.iter().zip(&observations.all.produced) {
            produced[partition.topic] += series.last();
        }
        for (id, topic) in setup.topics.iter().enumerate() {
            let is_read = setup.groups.iter().any(|group| group.topics.contains(&id));
            if produced[id] > 0 && !is_read && !setup.groups.is_empty() {
                let sent = records_were(produced[id]);
                let words = format!("{sent} sent to topic {}, which no group reads.", topic.name);
                verdict.add(Tone::Strained, words);
            }
        }
    }

    fn add_shed_load(&self, verdict: &mut Verdict) {
        let shed = self.shed_load();
        let Some(words) = shed.words() else { return };
        let offered = self.observations.all.offered.last().max(1);
        let share = format::percent(self.shed() as f64 / offered as f64);
        verdict.tone = verdict.tone.max(Tone::Strained);
        verdict.details.push(format!("{words}: {share} of all that was offered."));
        let Some(release) = shed.release else { return };
        verdict.details.extend(match (release.forecast, release.without_traffic) {
            (Forecast::After(time), _) => Some(format!(
                "Forecast: releasing the deferred records takes another {}.",
                long_duration(time),
            )),
            (Forecast::Never, Some(time)) => Some(format!(
                "At these rates the throttle never catches up; what it holds would take {} to release if the traffic stopped.",
                long_duration(time),
            )),
            (Forecast::Never, None) => Some("The throttle releases none of what it holds.".into()),
            (Forecast::Unknown, _) => None,
        });
    }

    fn add_group_life(&self, details: &mut Vec<String>) {
        let (rebalances, stall) = (self.tally(Metric::Rebalances), self.overall(Metric::StallTime));
        let stall = stall.get().filter(|&time| time > 0.0).map(long_duration);
        let rebalanced = format!("{} completed", counted(rebalances, "rebalance"));
        details.extend(match (rebalances, stall) {
            (0, None) => None,
            (0, Some(stall)) => {
                Some(format!("Records waited up to {stall} with no working owner."))
            }
            (_, None) => Some(format!("{rebalanced}.")),
            (_, Some(stall)) => Some(format!(
                "{rebalanced}, and records waited up to {stall} with no working owner."
            )),
        });
        let incidents = |kind: IncidentKind| {
            let all = self.observations.groups.iter().flat_map(|group| &group.incidents);
            Some(all.filter(|one| one.kind == kind).count() as u64).filter(|&times| times > 0)
        };
        details.extend(incidents(IncidentKind::PollOverrun).map(|times| {
            let times = counted(times, "time");
            format!("A consumer overran max.poll.interval.ms and was put out of its group {times}.")
        }));
        details.extend(incidents(IncidentKind::Missed).map(|times| {
            format!("A crash or pause found no running consumer to hit {}.", counted(times, "time"))
        }));
        let (idle, all) = (self.tally(Metric::IdleConsumers), self.tally(Metric::Consumers));
        if idle > 0 {
            let verb = if idle == 1 { "has" } else { "have" };
            details.push(format!(
                "{idle} of {} {verb} no partition at the end.",
                counted(all, "consumer")
            ));
        }
    }

    fn add_migrations(&self, details: &mut Vec<String>) {
        if let split @ 1.. = self.tally(Metric::SplitOrders) {
            details.push(format!(
                "{} had records waiting on two routes at once.",
                counted(split, "order")
            ));
        }
        if let waiting @ 1.. = self.tally(Metric::MergeBuffer) {
            details
                .push(format!("{} still waiting in the merger at the end.", records_were(waiting)));
        }
        details.extend(self.observations.retirements.iter().map(
            |(event, retired)| match retired {
                Some(at) => {
                    format!("The topic that {event} leaves can be retired {}.", moment(*at))
                }
                None => format!("The topic that {event} leaves is still in use at the end."),
            },
        ));
    }

    fn add_correctness(&self, verdict: &mut Verdict) {
        let harms = [
            (Metric::Lost, Tone::Failing, "lost and will never be handled"),
            (
                Metric::OrderViolations,
                Tone::Failing,
                "overtaken by a later record, against the required order",
            ),
            (
                Metric::RefusedEffects,
                Tone::Failing,
                "refused by the versioned sink and never applied",
            ),
            (Metric::StaleEffects, Tone::Strained, "applied on top of a later record's effect"),
        ];
        let mut found: Vec<(Tone, String)> = Vec::new();
        for (metric, tone, fate) in harms {
            if let records @ 1.. = self.tally(metric) {
                found.push((tone, format!("{} {fate}.", records_were(records))));
            }
        }
        found.extend(self.repeats().map(|words| (Tone::Strained, words)));
        if let gaps @ 1.. = self.tally(Metric::MergeGaps) {
            found
                .push((Tone::Strained, format!("The merger gave up on {}.", counted(gaps, "gap"))));
        }
        if found.is_empty() {
            verdict.details.push("Nothing was reordered, repeated or lost.".into());
        }
        found.into_iter().for_each(|(tone, words)| verdict.add(tone, words));
    }

    fn repeats(&self) -> Option<String> {
        let (handlings, effects) =
            (self.tally(Metric::Duplicates), self.tally(Metric::DuplicateEffects));
        let replayed = format!("{} handled again", records_were(handlings));
        Some(match (handlings, effects) {
            (0, 0) => return None,
            (0, _) => format!(
                "The sink applied {} from groups that share it.",
                counted(effects, "repeated effect")
            ),
            (_, 0) => format!("{replayed}, and the sink applied none of them twice."),
            _ => {
                format!("{replayed}, and the sink applied {}.", counted(effects, "repeated effect"))
            }
        })
    }
}

/// Even a very slow slope is a trend once it adds up to a backlog.
fn is_level(climb: &Climb) -> bool {
    let change = climb.slope.abs() * seconds(climb.to - climb.from);
    climb.slope.abs() < 0.01 && change <= crate::model::NO_BACKLOG as f64
}

fn flow(climb: &Climb) -> String {
    let trend = match climb.slope {
        _ if is_level(climb) => "stays level".into(),
        0.0.. => format!("grows by {}", format::rate(climb.slope)),
        _ => format!("falls by {}", format::rate(-climb.slope)),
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

fn moment(time: Nanos) -> String {
    match time {
        0 => "at the start".into(),
        _ => format!("after {}", long_duration(seconds(time))),
    }
}
