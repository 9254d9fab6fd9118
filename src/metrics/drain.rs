//! When a backlog drained.

use super::Absent;
use super::selection::{Selection, highest};
use super::window::Window;
use crate::model::{NO_BACKLOG, least_backlog};
use crate::units::{Nanos, seconds};

/// What followed a lane's highest lag in a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Drain {
    /// Even at its peak the lane had no backlog.
    Needless,
    At(Nanos),
    Unfinished,
}

impl<'a> Selection<'a> {
    pub(super) fn drain_time(&self, has_from: bool) -> Result<f64, Absent> {
        self.window.per_second(0.0)?;
        let from = if has_from { self.window.from() } else { self.peak_time() };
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
        let summed = |&sample: &usize| -> u64 {
            self.counts().map(|counts| counts.peak_lag.at(sample)).sum()
        };
        let peak = highest(self.window.intervals(), summed).and_then(|sample| {
            let largest = highest(self.counts(), |counts| counts.peak_lag.at(sample))?;
            Some(largest.peak_at.at(sample).max(self.window.times[sample - 1]))
        });
        peak.unwrap_or(self.window.from())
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
        let next = Window { first: sample, last: sample + 1, ..self.window };
        let produced = next.rise(&self.view.produced[self.lane(lane).partition]);
        let input = next.per_second(produced as f64).unwrap_or(0.0);
        counts.lag.at(sample) as f64 > least_backlog(input)
            && counts.drained_at.at(next.last) > counts.peak_at.at(next.last)
    }
}
