//! When a backlog drained, or what the closing rates say will become of it.

use std::collections::BTreeMap;

use super::selection::{Selection, highest, owner};
use super::window::Window;
use super::{Absent, Forecast};
use crate::observed::LaneCounts;
use crate::units::{Nanos, seconds};

/// So few waiting records never count as a backlog.
pub(super) const NO_BACKLOG: u64 = 10;

/// This many stalls in the closing stretch are the way the group lives, and not an accident.
const HABITUAL_STALLS: usize = 3;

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
        let mut drains = (peak..=self.window.last).map(|sample| counts.drained_at.at(sample));
        match drains.find(|&time| time != Nanos::MAX) {
            // Otherwise a healthy lane's chance peak, late in the run, would set the drain time.
            Some(time) if time <= counts.peak_at.at(peak) => Drain::Needless,
            Some(time) => Drain::At(time),
            None => Drain::Unfinished,
        }
    }

    /// The last quarter of the run up to the window's end, or less if an event falls in it.
    pub(super) fn closing(&self) -> Window<'a> {
        let end = self.window.to();
        let events = self.result.scenario.timeline.iter().map(|step| step.at);
        let from = events.filter(|&at| at < end).fold(end - end / 4, Nanos::max);
        let window = Window { first: 0, ..self.window }.since(from);
        Window { first: window.first.min(window.last.saturating_sub(1)), ..window }
    }

    /// The closing stretch after any one-off stall of these lanes, whose rise is not a trend.
    pub(super) fn settled(&self) -> Window<'a> {
        let closing = self.closing();
        let stall_ends = self.lanes.iter().filter_map(|&lane| {
            let stalls = self.lane(lane).stalls.iter();
            let recent = stalls.filter(|&&(from, to)| to > closing.from() && from < closing.to());
            let (count, last) = recent.fold((0, 0), |(count, _), &(_, to)| (count + 1, to));
            let group = &self.result.observations.groups[self.lane(lane).group];
            let nobody_left = group.members.at(closing.last) == 0 && last >= closing.to();
            (count < HABITUAL_STALLS && !nobody_left).then_some(last)
        });
        closing.since(stall_ends.max().unwrap_or(0))
    }

    /// A consumer that clears one backlog turns to its next, so lanes are forecast by owner.
    pub(super) fn forecast(&self, lanes: &[usize], elapsed: f64) -> Forecast {
        let mut by_owner: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &lane in lanes {
            by_owner.entry(self.final_owner(lane)).or_default().push(lane);
        }
        let mut longest = Some(0.0_f64);
        for lanes in by_owner.into_values() {
            let backlog = self.among(lanes);
            match backlog.over(backlog.settled()).time_left() {
                Some(f64::INFINITY) => return Forecast::Never,
                left => longest = longest.zip(left).map(|(longest, left)| longest.max(left)),
            }
        }
        longest.map_or(Forecast::Unknown, |left| Forecast::After(elapsed + left))
    }

    /// The group, and its consumer that owns the lane at the end of the window.
    pub(super) fn final_owner(&self, lane: usize) -> (usize, Option<u32>) {
        (self.lane(lane).group, owner(self.lane(lane), self.window.to()))
    }

    /// Seconds until the window's trend ends the backlog; `None` if it shows no trend.
    fn time_left(&self) -> Option<f64> {
        let window = self.window;
        let slope = window.slope(|sample| self.lag(sample)).ok()?;
        // A queue that was clear a moment ago is in a burst, which says nothing of its future.
        let late = window.since(window.from().midpoint(window.to()));
        let cleared = |counts: &LaneCounts| {
            late.intervals().any(|sample| counts.drained_at.at(sample) != Nanos::MAX)
        };
        if self.counts().all(cleared) && !self.grows_steadily() {
            return None;
        }
        let input = window.per_second(self.produced() as f64).ok()?;
        let excess = self.lag(window.last) as f64 - input.max(NO_BACKLOG as f64);
        // A level backlog wobbles by a record or two, which must not read as a slow fall.
        let fall = -slope * seconds(window.to() - window.from());
        Some(if fall > 2.0 { excess.max(0.0) / -slope } else { f64::INFINITY })
    }

    /// Whether all of the window's last quarter lies clearly above all of its first, which the
    /// noise of a stable queue does not do.
    pub(super) fn grows_steadily(&self) -> bool {
        let Window { first, last, .. } = self.window;
        let quarter = (last - first) / 4;
        let early = (first..=first + quarter).map(|sample| self.lag(sample)).max();
        let late = (last - quarter..=last).map(|sample| self.lag(sample)).min();
        quarter > 1 && late > early.map(|lag| lag + NO_BACKLOG)
    }
}
