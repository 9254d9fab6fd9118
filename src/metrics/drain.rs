//! When a backlog drained.

use super::Absent;
use super::selection::{Selection, highest};
use super::window::Window;
use crate::model::{NO_BACKLOG, least_backlog};
use crate::observed::LaneCounts;
use crate::units::{Nanos, SECOND, seconds};

/// What followed a lane's highest lag in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Drain {
    /// Even at its peak the lane had no backlog.
    Needless,
    At(Nanos),
    Unfinished,
}

impl<'a> Selection<'a> {
    /// By default from the peak that the samples show.
    pub(super) fn drain_time(&self, from: Option<Nanos>) -> Result<f64, Absent> {
        self.window.per_second(0.0)?;
        let from = from.unwrap_or_else(|| self.peak_time());
        let (mut end, mut unfinished) = (from, Vec::new());
        for &lane in &self.lanes {
            match self.drain(lane) {
                Drain::Needless => {}
                Drain::At(time) => end = end.max(time),
                Drain::Unfinished => unfinished.push(lane),
            }
        }
        if !unfinished.is_empty() {
            end = self.window.to();
        }
        // The last sample that holds nothing of what happened from `from` on.
        let before = self.window.times.partition_point(|&time| time <= from) - 1;
        let on_the_way = Window { first: before, ..self.window }.until(end);
        match self.over(on_the_way).total(|counts| &counts.lost) {
            0 if unfinished.is_empty() => Ok(seconds(end - from)),
            0 => Err(Absent::NotDrained(self.forecast(&unfinished, seconds(end - from)))),
            lost => Err(Absent::LostOnTheWay(lost)),
        }
    }

    /// When the summed lag peaked: exact for one lane, and within a sample for several.
    pub(super) fn peak_time(&self) -> Nanos {
        // Lanes that share a consumer peak in turns, so only one lane's peak is taken at a time.
        let best_in = |sample: usize| {
            let lower_end =
                |counts: &LaneCounts| counts.lag.at(sample - 1).min(counts.lag.at(sample));
            let rise =
                |counts: &&LaneCounts| counts.peak_lag.at(sample).saturating_sub(lower_end(counts));
            let riser = highest(self.counts(), rise)?;
            let within = self.counts().map(lower_end).sum::<u64>() + rise(&riser);
            Some(match self.lag(sample) {
                at_the_end if at_the_end > within => (at_the_end, self.window.times[sample]),
                _ => (within, riser.peak_at.at(sample).max(self.window.times[sample - 1])),
            })
        };
        let start = (self.lag(self.window.first), self.window.from());
        let candidates = [start].into_iter().chain(self.window.intervals().filter_map(best_in));
        highest(candidates, |&(lag, _)| lag).map_or(start.1, |(_, at)| at)
    }

    pub(super) fn drain(&self, lane: usize) -> Drain {
        let counts = &self.view.lanes[lane];
        let peak = highest(self.window.intervals(), |&sample| counts.peak_lag.at(sample));
        let Some(peak) = peak.filter(|&sample| counts.peak_lag.at(sample) > NO_BACKLOG) else {
            return Drain::Needless;
        };
        let first = peak + usize::from(self.outlasts_its_input(lane, peak));
        let mut drains = (first..=self.window.last).map(|sample| counts.drained_at.at(sample));
        match drains.find(|&time| time != Nanos::MAX) {
            // Otherwise a healthy lane's chance peak, late in the run, would set the drain time.
            Some(time) if time <= counts.peak_at.at(peak) => Drain::Needless,
            Some(time) => Drain::At(time),
            None => Drain::Unfinished,
        }
    }

    /// Whether the lag at `sample` is a backlog by the input that follows. A brief flood is never
    /// more than a second of its own input, however long it takes to work off.
    fn outlasts_its_input(&self, lane: usize, sample: usize) -> bool {
        if sample == self.window.last {
            return false;
        }
        let counts = &self.view.lanes[lane];
        let a_second_on =
            self.window.times.partition_point(|&it| it < self.window.times[sample] + SECOND);
        let next = Window { first: sample, last: a_second_on.min(self.window.last), ..self.window };
        let produced = next.rise(&self.view.produced[self.lane(lane).partition]);
        let input = next.per_second(produced as f64).unwrap_or(0.0);
        counts.lag.at(sample) as f64 > least_backlog(input)
            && counts.drained_at.at(sample + 1) > counts.peak_at.at(sample + 1)
    }
}
