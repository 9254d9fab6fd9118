//! When there was a backlog, and how long it took to drain.

use std::cmp::Reverse;

use super::outcome::Course;
use super::selection::{Selection, highest};
use super::{Absent, Forecast};
use crate::observed::{Peak, SumOfLags};
use crate::units::{Nanos, seconds};

/// An unbroken stretch of time in which at least one of a group's group partitions had a backlog. A consumer
/// serves its partitions in turns, so it has caught up only when none of them has one.
#[derive(Clone, Debug)]
pub(super) struct Episode {
    pub from: Nanos,
    /// `None` if it is still going on as the window ends.
    pub to: Option<Nanos>,
    /// Rising.
    pub group_partitions: Vec<usize>,
    /// The window's peak of the summed lag, or else of one of its group partitions, if that falls in it.
    pub peak: Option<Peak>,
    /// The group partition with the highest lag in a backlog that has ended, and that lag.
    pub highest: Option<(usize, Peak)>,
}

impl Episode {
    /// The time that its draining counts from.
    pub fn drains_from(&self) -> Nanos {
        let highest = self.highest.filter(|_| self.to.is_some()).map(|(_, peak)| peak);
        self.peak.or(highest).map_or(self.from, |peak| peak.at)
    }
}

impl Selection<'_> {
    /// The longest among the groups in scope. It counts from the window's start if `from_start`, and
    /// otherwise from a peak.
    pub(super) fn drain_time(&self, from_start: bool) -> Result<f64, Absent> {
        self.window.per_second(0.0)?;
        if let lost @ 1.. = self.total(|counts| &counts.lost) {
            return Err(Absent::LostOnTheWay(lost));
        }
        let groups = self.groups().map(|(id, _)| self.of_group(id).drain_of_one_group(from_start));
        let severity = |drain: &Result<f64, Forecast>| match *drain {
            Ok(time) => (0, time),
            Err(Forecast::After(time)) => (1, time),
            Err(Forecast::Unknown) => (2, 0.0),
            Err(Forecast::Never) => (3, 0.0),
        };
        highest(groups, severity).unwrap_or(Ok(0.0)).map_err(Absent::NotDrained)
    }

    pub(super) fn drain_of_one_group(&self, from_start: bool) -> Result<f64, Forecast> {
        let (episodes, end) = (self.episodes(), self.window.to());
        let start = |episode: Option<&Episode>| match episode {
            _ if from_start && episode.is_none_or(|it| it.peak.is_some() || it.to.is_none()) => {
                self.window.from()
            }
            Some(episode) => episode.drains_from().max(self.window.from()),
            None => end,
        };
        let open = episodes.last().filter(|episode| episode.to.is_none());
        let mut left = None;
        for course in self.courses() {
            left = match (course, left) {
                (Course::FallingBehind(_) | Course::Stalled(_), _) => return Err(Forecast::Never),
                (Course::Draining(Some(time)), None) => Some(Some(time)),
                (Course::Draining(Some(time)), Some(Some(other))) => Some(Some(time.max(other))),
                _ => Some(None),
            };
        }
        match (left, open) {
            (Some(Some(left)), _) => Err(Forecast::After(seconds(end - start(open)) + left)),
            (Some(None), _) | (None, Some(_)) => Err(Forecast::Unknown),
            (None, None) => {
                let times =
                    episodes.iter().map(|it| it.to.unwrap_or(end).saturating_sub(start(Some(it))));
                Ok(seconds(times.max().unwrap_or(0)))
            }
        }
    }

    /// The course of each backlog that holds records of this scope as the window ends.
    pub(super) fn courses(&self) -> impl Iterator<Item = Course> {
        let holds_some = |group_partition: &usize| {
            self.scope.tenant.is_none()
                || self.view.group_partitions[*group_partition].lag.at(self.window.last) > 0
        };
        let group_partitions = self.read_at_end().filter(holds_some);
        self.result.endings(self.window.last).among(group_partitions).map(|ending| ending.course)
    }

    /// The window's episodes, in time order. The group partitions are all of one group.
    pub(super) fn episodes(&self) -> Vec<Episode> {
        let mut episodes = self.without_peaks();
        let Some(first) = episodes.first() else { return episodes };
        let wait = |at| {
            self.result
                .scenario
                .setup_before(at)
                .usual_queue(self.group_partition(first.group_partitions[0]).group)
                .wait
        };
        let group_partitions = self.group_partitions.iter().filter(|&&group_partition| {
            !self.view.group_partitions[group_partition].backlogs.is_empty()
        });
        let mut own: Vec<_> = group_partitions
            .map(|&group_partition| {
                (Some(group_partition), self.group_partition_peak(group_partition))
            })
            .collect();
        own.sort_by_key(|&(_, peak)| Reverse(peak.lag));
        // A flood is at its peak at once, and is a backlog only when its records have waited.
        let longest_wait = wait(self.window.from()).max(wait(self.window.to()));
        for (group_partition, peak) in
            self.summed_peak().map(|peak| (None, peak)).into_iter().chain(own)
        {
            let index = episodes.partition_point(|it| it.to.is_some_and(|to| to < peak.at));
            if let Some(episode) = episodes.get_mut(index)
                && episode.from <= peak.at + longest_wait
                && group_partition.is_none_or(|group_partition| {
                    episode.group_partitions.binary_search(&group_partition).is_ok()
                })
            {
                episode.peak.get_or_insert(peak);
            }
        }
        episodes
    }

    fn without_peaks(&self) -> Vec<Episode> {
        let (from, to) = (self.window.from(), self.window.to());
        let mut backlogs: Vec<_> = (self.group_partitions.iter())
            .flat_map(|&group_partition| {
                self.view.group_partitions[group_partition]
                    .backlogs
                    .iter()
                    .map(move |it| (it, group_partition))
            })
            .filter(|(backlog, _)| backlog.start < to && backlog.end > from)
            .collect();
        backlogs.sort_by_key(|(backlog, _)| backlog.start);
        let mut episodes: Vec<Episode> = Vec::new();
        for (backlog, group_partition) in backlogs {
            let end = Some(backlog.end).filter(|&end| end <= to);
            let own = end.map(|_| (group_partition, backlog.peak));
            match episodes.last_mut() {
                Some(last) if last.to.is_none_or(|to| backlog.start <= to) => {
                    last.to = last.to.zip(end).map(|(a, b)| a.max(b));
                    last.group_partitions.push(group_partition);
                    last.highest = highest(last.highest.into_iter().chain(own), |it| it.1.lag);
                }
                _ => episodes.push(Episode {
                    from: backlog.start,
                    to: end,
                    group_partitions: vec![group_partition],
                    peak: None,
                    highest: own,
                }),
            }
        }
        for episode in &mut episodes {
            episode.group_partitions.sort_unstable();
            episode.group_partitions.dedup();
        }
        episodes
    }

    /// Whether the group partition has a backlog as the window ends.
    pub(super) fn is_behind(&self, group_partition: usize) -> bool {
        self.view.group_partitions[group_partition].is_behind(self.window.to())
    }

    /// When the episode began that is going on as the window ends.
    pub(super) fn behind_since(&self) -> Option<Nanos> {
        self.without_peaks().pop().filter(|last| last.to.is_none()).map(|last| last.from)
    }

    /// When an episode last ended.
    pub(super) fn last_cleared(&self) -> Option<Nanos> {
        self.without_peaks().iter().rev().find_map(|episode| episode.to)
    }

    pub(super) fn group_partition_peak(&self, group_partition: usize) -> Peak {
        let counts = &self.view.group_partitions[group_partition];
        let start = Peak { lag: counts.lag.at(self.window.first), at: self.window.from() };
        let peak = |sample| Peak { lag: counts.peak_lag.at(sample), at: counts.peak_at.at(sample) };
        highest([start].into_iter().chain(self.window.intervals().map(peak)), |it| it.lag)
            .unwrap_or(start)
    }

    /// The exact peak of the summed lag, if the engine was asked to follow this sum.
    pub(super) fn summed_peak(&self) -> Option<Peak> {
        if let [group_partition] = self.group_partitions[..] {
            return Some(self.group_partition_peak(group_partition));
        }
        let (from, to) = (self.window.from(), self.window.to());
        let sum = SumOfLags {
            tenant: self.scope.tenant.clone(),
            from,
            to,
            group_partitions: self.group_partitions.clone(),
        };
        self.result.observations.summed_peaks.get(&sum).copied()
    }
}
