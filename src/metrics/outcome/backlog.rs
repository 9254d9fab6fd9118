//! The story of the backlog that decides a group's outcome.

use super::Course;
use super::ending::Ending;
use crate::metrics::drain::Episode;
use crate::metrics::selection::{Selection, highest};
use crate::metrics::window::Window;
use crate::metrics::{Forecast, RunResult};
use crate::observed::{Peak, schedule};
use crate::units::{Nanos, format, seconds};

/// One partition with this share of a backlog is named in place of them all.
const MOST: f64 = 0.75;

#[derive(Clone, Debug, PartialEq)]
pub struct Backlog {
    pub course: Course,
    /// Where it lies, as rising indices into `Observations::group_partitions`.
    pub group_partitions: Vec<usize>,
    /// The one of them with the highest lag.
    pub group_partition: usize,
    /// When it began.
    pub from: Nanos,
    /// Of those group partitions together. For several that never drain, it is their lag at the end.
    pub peak: Peak,
    /// The records that are on them at the end.
    pub left: u64,
    /// The closing rates if it never drains, or else those of the climb to the peak. `None` if that
    /// fell between two samples, or before the run.
    pub climb: Option<Climb>,
    /// The group's `drain_time`, or its forecast, which may be that of a slower backlog.
    pub longest_drain: Option<f64>,
    pub others: Others,
}

/// The group's other group partitions that had a backlog at some time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Others {
    /// Those that are still in trouble, lost records, or had a tenth of the highest lag.
    pub behind: usize,
    /// How many of those are still in trouble, and how many lost records.
    pub left: usize,
    pub lost: usize,
    /// The highest lag among them.
    pub peak: u64,
    /// The rest.
    pub slight: usize,
}

/// Rates are records a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Climb {
    pub from: Nanos,
    pub to: Nanos,
    pub input_rate: f64,
    /// Dead letters included.
    pub output_rate: f64,
}

impl Climb {
    pub fn slope(&self) -> f64 {
        self.input_rate - self.output_rate
    }
}

impl Backlog {
    /// How many partitions fell behind, other than slightly.
    pub fn partitions_behind(&self) -> usize {
        self.group_partitions.len() + self.others.behind
    }
}

impl RunResult {
    /// Where a backlog lies: `partition 12`, `3 partitions` or `8 partitions of consumer 2`.
    pub(crate) fn backlog_name(&self, backlog: &Backlog) -> String {
        if let [group_partition] = backlog.group_partitions[..] {
            return self.group_partition_name(group_partition);
        }
        let group_partitions = Selection::whole(self).among(backlog.group_partitions.clone());
        let owner =
            group_partitions.one_owner().filter(|_| !matches!(backlog.course, Course::Drained(_)));
        let owner = owner.map(|consumer| format!(" of consumer {consumer}")).unwrap_or_default();
        let group = self
            .scenario
            .setup
            .group_suffix(self.observations.group_partitions[backlog.group_partition].group);
        format!(
            "{}{owner}{group}",
            format::counted(backlog.group_partitions.len() as u64, "partition")
        )
    }
}

impl<'a> Selection<'a> {
    /// The backlog that decides the outcome of these group partitions, which are one whole group's.
    pub(super) fn backlog(&self) -> Option<Backlog> {
        let (last, mut episodes) = (self.window.last, self.episodes());
        let endings = self.result.endings(last).among(self.group_partitions.iter().copied());
        let severity =
            |it: &&Ending| (it.course.outcome(), self.among(it.group_partitions.clone()).lag(last));
        let drain = self.drain_of_one_group(false);
        let mut backlog = match highest(endings, severity) {
            None => {
                let size = |it: &Episode| {
                    it.peak.or(it.highest.map(|(_, peak)| peak)).map(|peak| peak.lag)
                };
                let episode = highest(episodes, size)?;
                let time = episode.to?.saturating_sub(episode.drains_from());
                self.of_episode(&episode, Course::Drained(seconds(time)))
            }
            Some(ending) => match (ending.course, episodes.pop_if(|last| last.to.is_none())) {
                (Course::Draining(_), Some(episode)) => {
                    let gone_by = seconds(self.window.to() - episode.drains_from());
                    let left = drain.err().and_then(Forecast::time).map(|time| time - gone_by);
                    // A backlog that moves among partitions may have left the one where it peaked.
                    Some(self.of_episode(&episode, Course::Draining(left)))
                        .filter(|it| {
                            it.group_partitions
                                .iter()
                                .any(|&group_partition| self.is_behind(group_partition))
                        })
                        .unwrap_or_else(|| self.of_ending(ending))
                }
                _ => self.of_ending(ending),
            },
        };
        backlog.longest_drain = drain.map_or_else(Forecast::time, Some);
        backlog.others = self.others(&backlog);
        Some(backlog)
    }

    fn of_episode(&self, episode: &Episode, course: Course) -> Backlog {
        // A flood peaks before its records have waited for long enough to be a backlog.
        let wait = self.usual_queue(self.group_partition(episode.group_partitions[0]).group).wait;
        let during = episode.from.saturating_sub(wait)..=episode.to.unwrap_or(Nanos::MAX);
        let peak_of = |&group_partition: &usize| {
            let backlogs = self.view.group_partitions[group_partition].backlogs.iter();
            let peaks =
                backlogs.map(|it| it.peak).chain([self.group_partition_peak(group_partition)]);
            let peak = highest(peaks.filter(|peak| during.contains(&peak.at)), |peak| peak.lag);
            Some((group_partition, peak?))
        };
        let peaks = episode.group_partitions.iter().filter_map(peak_of);
        let (group_partition, own) =
            highest(peaks, |(_, peak)| peak.lag).expect("a backlog peaks within it");
        let is_summed = episode.peak.is_some() && episode.peak == self.summed_peak();
        let mut named = (vec![group_partition], own.lag);
        if let Some(sum) = episode.peak.filter(|_| is_summed && episode.group_partitions.len() > 1)
        {
            // The sum is also that of partitions whose share was gone just too soon to be a backlog.
            let is_part = |it: &usize| {
                episode.group_partitions.binary_search(it).is_ok()
                    || peak_of(it).is_some_and(|(_, peak)| 2 * peak.lag >= own.lag)
            };
            let parts = Vec::from_iter(self.group_partitions.iter().copied().filter(is_part));
            let lag = sum.lag.min(parts.iter().filter_map(peak_of).map(|it| it.1.lag).sum());
            if (own.lag as f64) < MOST * lag as f64 {
                named = (parts, lag);
            }
        }
        let (group_partitions, lag) = named;
        // One that has not ended may count its draining from its start, where no peak is.
        let at = if is_summed || episode.to.is_some() { episode.drains_from() } else { own.at };
        let (peak, there) = (Peak { lag, at }, self.among(group_partitions));
        let climb = there.over(there.climb_to(episode.from, peak.at)).rates();
        // A chance bump on a backlog that was there already is no climb.
        let explains_it = |it: &Climb| it.slope() * seconds(it.to - it.from) > lag as f64 / 10.0;
        there.story(course, group_partition, episode.from, peak, climb.filter(explains_it))
    }

    fn of_ending(&self, ending: &Ending) -> Backlog {
        let (all, last) = (self.among(ending.group_partitions.clone()), self.window.last);
        let group_partition =
            highest(ending.group_partitions.iter().copied(), |&group_partition| {
                self.view.group_partitions[group_partition].lag.at(last)
            });
        let group_partition = group_partition.expect("an ending has a group partition");
        let one = self.among(vec![group_partition]);
        let rates = |of: &Self| {
            let (first, last) = ending.stretch?;
            of.over(Window { first, last, ..self.window }).rates()
        };
        let makes_up_most = |own: f64, all: f64| own >= MOST * all;
        let growth = rates(&one).zip(rates(&all)).filter(|(_, all)| all.slope() > 0.0);
        let is_alone = ending.group_partitions.len() == 1
            || one.lag(last) > 0
                && makes_up_most(one.lag(last) as f64, all.lag(last) as f64)
                && growth.is_none_or(|(own, all)| makes_up_most(own.slope(), all.slope()));
        let (there, peak) = match is_alone {
            true => (&one, self.group_partition_peak(group_partition)),
            false => (&all, Peak { lag: all.lag(last), at: self.window.to() }),
        };
        let climb = rates(there);
        // The slope is that of the group partitions that are named, unless chance has hidden their growth.
        let course = match (ending.course, climb.map(|climb| climb.slope())) {
            (Course::FallingBehind(slope), Some(own)) if own > slope / 2.0 && slope > 0.0 => {
                Course::FallingBehind(own)
            }
            (course, _) => course,
        };
        let climb = climb.filter(|climb| match course {
            Course::FallingBehind(slope) => slope == 0.0 || slope == climb.slope(),
            _ => climb.slope() > 0.0,
        });
        there.story(
            course,
            group_partition,
            there.behind_since().unwrap_or(self.window.to()),
            peak,
            climb,
        )
    }

    fn story(
        &self,
        course: Course,
        group_partition: usize,
        from: Nanos,
        peak: Peak,
        climb: Option<Climb>,
    ) -> Backlog {
        let (group_partitions, left) = (self.group_partitions.clone(), self.lag(self.window.last));
        Backlog {
            course,
            group_partitions,
            group_partition,
            from,
            peak,
            left,
            climb,
            longest_drain: None,
            others: Others::default(),
        }
    }

    fn others(&self, backlog: &Backlog) -> Others {
        let (endings, worst) = (
            self.result.endings(self.window.last),
            self.group_partition_peak(backlog.group_partition).lag,
        );
        let mut others = Others::default();
        for &group_partition in self.group_partitions.iter().filter(|group_partition| {
            backlog.group_partitions.binary_search(group_partition).is_err()
        }) {
            let (counts, is_left) = (
                &self.view.group_partitions[group_partition],
                endings.of(group_partition).is_some(),
            );
            let (has_lost, peak) =
                (counts.lost.last() > 0, self.group_partition_peak(group_partition).lag);
            if counts.backlogs.is_empty() && (!is_left || peak * 10 < worst) {
                continue;
            }
            if is_left || has_lost || peak * 10 >= worst {
                others.behind += 1;
                others.left += usize::from(is_left);
                others.lost += usize::from(has_lost);
                others.peak = others.peak.max(peak);
            } else {
                others.slight += 1;
            }
        }
        others
    }

    /// The run's own samples between the start of a backlog and its peak. Where events or jumps in
    /// the traffic divide that time, those of the part in which lag gains most.
    fn climb_to(&self, from: Nanos, peak_at: Nanos) -> Window<'a> {
        let (scenario, group) =
            (&self.result.scenario, self.group_partition(self.group_partitions[0]).group);
        // Lag rises for a little while before it is a backlog, and for a moment after a remedy.
        let from = from.saturating_sub(3 * self.usual_queue(group).wait);
        let to = peak_at + peak_at.saturating_sub(from) / 100;
        let mut ends: Vec<_> =
            schedule::breaks(scenario).filter(|at| (from..to).contains(at)).collect();
        ends.extend([from, to]);
        ends.sort_unstable();
        let own = schedule::own_times(scenario);
        let parts = ends.array_windows().filter_map(|&[from, to]| {
            let within =
                &own[own.partition_point(|&at| at < from)..own.partition_point(|&at| at <= to)];
            let samples = self.window.samples_by(&[*within.first()?, *within.last()?]);
            Some(Window { first: samples[0], last: *samples.last()?, ..self.window })
        });
        let gain = |part: &Window| self.lag(part.last) as f64 - self.lag(part.first) as f64;
        highest(parts, gain).unwrap_or(Window { last: 0, ..self.window })
    }

    fn rates(&self) -> Option<Climb> {
        let finished = self.total(|it| &it.processed) + self.total(|it| &it.dead_letters);
        Some(Climb {
            from: self.window.from(),
            to: self.window.to(),
            input_rate: self.window.per_second(self.produced() as f64).ok()?,
            output_rate: self.window.per_second(finished as f64).ok()?,
        })
    }
}
