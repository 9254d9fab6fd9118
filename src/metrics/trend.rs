//! Where lag is heading as the run ends.

use std::collections::BTreeMap;

use super::drain::Drain;
use super::selection::{Selection, owner};
use super::window::Window;
use super::{Absent, Forecast};
use crate::model::{NO_BACKLOG, least_backlog};
use crate::observed::{IncidentKind, LaneCounts};
use crate::units::{Nanos, seconds};

/// This many stalls in the closing stretch are the way that a group lives, and not an accident.
const HABITUAL_STALLS: usize = 3;

/// A level backlog wobbles by so many records, which must not read as a slow fall.
pub(super) const WOBBLE: f64 = 2.0;

impl<'a> Selection<'a> {
    /// The period with which traffic rises and falls, if it does.
    fn cycle(&self) -> Option<Nanos> {
        self.result.scenario.setup.producers.iter().filter_map(|producer| producer.cycle).max()
    }

    /// The last quarter of the run up to the window's end, rounded up to whole cycles of traffic,
    /// or less if an event falls in it.
    pub(super) fn closing(&self) -> Window<'a> {
        let end = self.window.to();
        let events = self.result.scenario.timeline.iter().map(|step| step.at);
        let length = (end / 4).next_multiple_of(self.cycle().unwrap_or(1));
        let from = events.filter(|&at| at < end).fold(end.saturating_sub(length), Nanos::max);
        let window = Window { first: 0, ..self.window }.since(from);
        Window { first: window.first.min(window.last.saturating_sub(1)), ..window }
    }

    /// The whole cycles of traffic that end the window, if it holds any.
    fn whole_cycles(&self, window: Window<'a>) -> Option<Window<'a>> {
        // The window begins at a sample, which may be just after the cycle does.
        let length = window.to() - window.times[window.first.saturating_sub(1)];
        let whole = length - length % self.cycle()?;
        (whole > 0).then(|| window.since(window.to() - whole))
    }

    /// How fast `level` changes. Over cycles it compares like with like, since a fitted line would
    /// follow the rise or fall that the window happens to end in.
    pub(super) fn trend(
        &self,
        window: Window<'a>,
        level: impl Fn(usize) -> u64,
    ) -> Result<f64, Absent> {
        match self.whole_cycles(window) {
            Some(cycles) => {
                cycles.per_second(level(cycles.last) as f64 - level(cycles.first) as f64)
            }
            None => window.slope(level),
        }
    }

    /// The closing stretch after any one-off stall of these lanes, whose rise is not a trend.
    /// `None` if that leaves too little to go by.
    fn settled(&self) -> Option<Window<'a>> {
        let closing = self.closing();
        let stall_ends = self.lanes.iter().filter_map(|&lane| self.one_off_stall(lane, closing));
        remainder(closing, stall_ends.max())
    }

    /// The stretch that final rates and slopes are taken over. A backlog that has drained is no
    /// longer falling, so the stretch begins after that too.
    pub(super) fn final_stretch(&self) -> Window<'a> {
        let settled = self.settled().unwrap_or_else(|| self.closing());
        let drains = self.lanes.iter().filter_map(|&lane| match self.drain(lane) {
            Drain::At(time) if self.among(vec![lane]).peak_time() <= settled.from() => Some(time),
            _ => None,
        });
        let drained = || remainder(settled, drains.max()).unwrap_or(settled);
        self.whole_cycles(settled).unwrap_or_else(drained)
    }

    /// When the lane's last stall in the window ended, unless more of the same is to be expected.
    fn one_off_stall(&self, lane: usize, window: Window) -> Option<Nanos> {
        let lane = self.lane(lane);
        let recent =
            lane.stalls.iter().filter(|&&(from, to)| to > window.from() && from < window.to());
        let &(began, ended) = recent.clone().next_back()?;
        let group = &self.result.observations.groups[lane.group];
        let membership = &self.result.scenario.setup.groups[lane.group].membership;
        // No rebalance takes longer, so waiting for one will not end it.
        let overdue = ended - began > membership.session_timeout + membership.max_poll_interval;
        let for_good = ended >= window.to() && (overdue || group.members.at(window.last) == 0);
        // A rebalance loop turns once in max.poll.interval.ms, which may be longer than the window.
        let overruns = group.incidents.iter().filter(|incident| {
            let since = 2 * membership.max_poll_interval;
            incident.kind == IncidentKind::PollOverrun
                && (window.to().saturating_sub(since)..=window.to()).contains(&incident.at)
        });
        (recent.count() < HABITUAL_STALLS && overruns.count() < 2 && !for_good).then_some(ended)
    }

    /// The drain time of these lanes, `elapsed` seconds of which lie inside the window.
    pub(super) fn forecast(&self, lanes: &[usize], elapsed: f64) -> Forecast {
        let mut longest = Some(0.0_f64);
        for backlog in self.shared_backlogs(lanes) {
            match backlog.forecast_of_one_owner() {
                Forecast::Never => return Forecast::Never,
                Forecast::After(left) => longest = longest.map(|longest| longest.max(left)),
                Forecast::Unknown => longest = None,
            }
        }
        longest.map_or(Forecast::Unknown, |left| Forecast::After(elapsed + left))
    }

    /// From the end of the window.
    pub(super) fn forecast_of_one_owner(&self) -> Forecast {
        self.settled().map_or(Forecast::Unknown, |window| self.over(window).time_left())
    }

    /// The stretch that a forecast goes by.
    pub(super) fn forecast_stretch(&self) -> Option<Window<'a>> {
        self.settled().map(|window| self.whole_cycles(window).unwrap_or(window))
    }

    /// All the lanes of each consumer that has one `behind`. It serves them in turns, so those
    /// that are behind at any moment are those on the rise. But a backlog that it has cleared must
    /// not hide lanes that plainly grow, and then only these count.
    pub(super) fn shared_backlogs(&self, behind: &[usize]) -> Vec<Self> {
        let shared = self.by_owner().into_iter().filter_map(|owned| {
            let is_behind = |lane: &usize| behind.binary_search(lane).is_ok();
            let part = self.among(owned.iter().copied().filter(is_behind).collect());
            let all = self.among(owned);
            let is_hidden = || {
                part.over(self.closing()).grows_steadily()
                    && all.forecast_of_one_owner() != Forecast::Never
            };
            part.lanes.first()?;
            Some(if part.lanes.len() < all.lanes.len() && is_hidden() { part } else { all })
        });
        shared.collect()
    }

    /// A consumer that clears one backlog turns to its next, so its lanes are forecast together.
    pub(super) fn by_owner(&self) -> Vec<Vec<usize>> {
        let mut by_owner: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for &index in &self.lanes {
            let lane = self.lane(index);
            by_owner.entry((lane.group, owner(lane, self.window.to()))).or_default().push(index);
        }
        by_owner.into_values().collect()
    }

    /// How long the window's trend takes to end the backlog.
    fn time_left(&self) -> Forecast {
        let window = self.window;
        // What retention deletes has not been worked off.
        let lost = |sample| self.counts().map(|counts| counts.lost.at(sample)).sum::<u64>();
        let level = |sample| self.lag(sample) + lost(sample);
        let (Ok(slope), Ok(input)) =
            (self.trend(window, level), window.per_second(self.produced() as f64))
        else {
            return Forecast::Unknown;
        };
        // A queue that was clear a moment ago is in a burst, which says nothing of its future.
        let recent = self.cycle().unwrap_or(0).max((window.to() - window.from()) / 2);
        let late = window.since(window.to().saturating_sub(recent));
        let cleared = |counts: &LaneCounts| {
            late.intervals().any(|sample| counts.drained_at.at(sample) != Nanos::MAX)
        };
        if self.counts().all(cleared) && !self.grows_steadily() {
            return Forecast::Unknown;
        }
        let excess = self.lag(window.last) as f64 - least_backlog(input);
        let ends = self.whole_cycles(window).unwrap_or(window);
        let fall = level(ends.first) as f64 - level(ends.last) as f64;
        let handled = self.over(ends).total(|counts| &counts.processed);
        if -slope * seconds(window.to() - window.from()) > WOBBLE {
            Forecast::After(excess.max(0.0) / -slope)
        } else if fall > WOBBLE || fall > 0.0 && handled < NO_BACKLOG {
            // The fitted line and the window's ends disagree, or there are too few records to tell.
            Forecast::Unknown
        } else {
            Forecast::Never
        }
    }

    /// Whether all of the window's last quarter lies clearly above all of its first, which the
    /// noise of a stable queue does not do.
    pub(super) fn grows_steadily(&self) -> bool {
        let Window { first, last, .. } = self.window;
        let quarter = (last - first) / 4;
        let early = (first..=first + quarter).map(|sample| self.lag(sample)).max();
        let late = (last - quarter..=last).map(|sample| self.lag(sample)).min();
        // A very wide run has few samples. A sum of lanes is smooth enough to go by even so.
        let always_rises = || (first..last).all(|sample| self.lag(sample) < self.lag(sample + 1));
        let is_telling = quarter > 1 || quarter == 1 && self.lanes.len() > 1 && always_rises();
        is_telling && late > early.map(|lag| lag + NO_BACKLOG)
    }
}

/// The part of `window` after `time`, unless that is too little to go by.
fn remainder(window: Window, time: Option<Nanos>) -> Option<Window> {
    let rest = window.since(time.unwrap_or(0));
    (rest.to() - rest.from() > (window.to() - window.from()) / 10).then_some(rest)
}
