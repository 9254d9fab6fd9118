//! The story of the partition that fell furthest behind.

use std::collections::BTreeMap;
use std::slice;

use super::drain::Drain;
use super::selection::{Selection, highest, owner};
use super::trend::WOBBLE;
use super::window::Window;
use super::{Absent, Forecast, RunResult};
use crate::model::Metric;
use crate::units::{Nanos, SECOND, format, seconds};

/// An ordinary rebalance stalls a partition for a heartbeat or two.
const BRIEF_STALL: Nanos = 10 * SECOND;

/// One lane's backlog. Rates are records a second.
#[derive(Clone, Debug, PartialEq)]
pub struct Backlog {
    /// Index into `Observations::lanes`.
    pub lane: usize,
    pub peak: u64,
    pub peak_at: Nanos,
    /// The stretch that the rates cover: the closing one if lag never drains, or else the climb to
    /// the peak. `None` if the climb fell between two samples or before the run.
    pub climb: Option<Climb>,
    pub course: Course,
    /// Where it is the lag of the lane's whole consumer that never drains. `climb` is then of that.
    pub shared: Option<Shared>,
    /// Whether it came of a brief stall, and drained.
    pub is_brief: bool,
    /// How many other lanes had a backlog, and how many of those still have one at the end.
    pub others: usize,
    pub others_left: usize,
    /// How many of them lost records.
    pub others_lost: usize,
    /// How many of them drained a backlog that came of a brief stall, or was a tenth of this one.
    pub others_brief: usize,
    /// The highest lag among them.
    pub others_peak: u64,
}

/// The backlog of one consumer on several partitions, as the run ends.
#[derive(Clone, Debug, PartialEq)]
pub struct Shared {
    /// `None` if they have no owner.
    pub consumer: Option<u32>,
    pub lanes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Climb {
    pub from: Nanos,
    pub to: Nanos,
    pub input_rate: f64,
    /// Dead letters included.
    pub output_rate: f64,
    /// Input less output, so that a reader can check it.
    pub slope: f64,
}

impl Climb {
    /// The records that lag gains over the stretch.
    pub fn gain(&self) -> f64 {
        self.slope * seconds(self.to - self.from)
    }

    /// Even a very slow slope is a trend once it adds up to more than a wobble.
    pub fn rises(&self) -> bool {
        self.gain().round() > WOBBLE
    }
}

impl Backlog {
    /// How many lanes fell behind, this one included, other than briefly or slightly.
    pub fn lasting(&self) -> usize {
        1 + self.others - self.others_brief
    }
}

/// What became of a backlog.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Course {
    /// Seconds after its peak.
    Drained(f64),
    /// This many records were lost after the peak.
    Lost(u64),
    /// It is there at the end. A forecast counts from the peak.
    Left(Forecast),
}

impl RunResult {
    /// The largest backlog that never drains, or else the largest that there was. `None` if every
    /// partition kept up.
    pub fn worst_backlog(&self) -> Option<Backlog> {
        let whole = Selection::whole(self);
        let left = whole.lanes_left_behind();
        let backlogs = whole.shared_backlogs(&left);
        // Each lane that fell behind and, if it still is, its owner's backlog and forecast.
        let mut behind: BTreeMap<usize, Option<(&Selection, Forecast)>> = BTreeMap::new();
        let drained = whole.lanes.iter().filter(|&&lane| whole.drain(lane) != Drain::Needless);
        behind.extend(drained.map(|&lane| (lane, None)));
        for backlog in &backlogs {
            let outlook = Some((backlog, backlog.forecast_of_one_owner()));
            let lanes = backlog.lanes.iter().filter(|lane| left.binary_search(lane).is_ok());
            behind.extend(lanes.map(|&lane| (lane, outlook)));
        }

        let peak = |lane: usize| whole.among(vec![lane]).peak_lag_between().0;
        let (&lane, &outlook) = highest(&behind, |&(&lane, outlook)| {
            (matches!(outlook, Some((_, Forecast::Never))), peak(lane))
        })?;
        behind.remove(&lane);

        let one = whole.among(vec![lane]);
        let (peak_at, worst) = (one.peak_time(), peak(lane));
        let course = match (one.drain_time(None), outlook.map(|(_, forecast)| forecast)) {
            (Err(Absent::LostOnTheWay(records)), _) => Course::Lost(records),
            (_, Some(Forecast::After(rest))) => {
                Course::Left(Forecast::After(seconds(self.end() - peak_at) + rest))
            }
            (Ok(time), None) => Course::Drained(time),
            (_, forecast) => Course::Left(forecast.unwrap_or(Forecast::Unknown)),
        };
        let (climb, shared) = match (course, outlook) {
            (Course::Left(Forecast::Never), Some((backlog, _))) => backlog.closing_rates(&one),
            _ => (one.over(one.climb_to(peak_at)).rates().ok().filter(Climb::rises), None),
        };
        let has_lost = |lane: usize| whole.view.lanes[lane].lost.last() > 0;
        let brief = behind.iter().filter(|&(&other, outlook)| {
            let is_slight = || peak(other) * 10 < worst || whole.peaks_in_brief_stall(other);
            outlook.is_none() && !has_lost(other) && is_slight()
        });
        Some(Backlog {
            lane,
            peak: worst,
            peak_at,
            climb,
            course,
            shared,
            is_brief: matches!(course, Course::Drained(_)) && whole.peaks_in_brief_stall(lane),
            others: behind.len(),
            others_left: behind.values().flatten().count(),
            others_lost: behind.keys().filter(|&&lane| has_lost(lane)).count(),
            others_brief: brief.count(),
            others_peak: behind.into_keys().map(peak).max().unwrap_or(0),
        })
    }

    /// Where a backlog lies: `partition 12`, or `8 partitions of consumer 2`.
    pub fn backlog_name(&self, backlog: &Backlog) -> String {
        let Some(Shared { consumer, lanes }) = &backlog.shared else {
            return self.lane_name(backlog.lane);
        };
        let owner = consumer.map_or("with no owner".into(), |it| format!("of consumer {it}"));
        let group = self.scenario.setup.group_suffix(self.observations.lanes[backlog.lane].group);
        format!("{} {owner}{group}", format::counted(lanes.len() as u64, "partition"))
    }

    /// The records that are left there at the end.
    pub fn backlog_left(&self, backlog: &Backlog) -> u64 {
        let lanes = backlog.shared.as_ref().map_or(slice::from_ref(&backlog.lane), |it| &it.lanes);
        lanes.iter().map(|&lane| self.observations.all.lanes[lane].lag.last()).sum()
    }
}

impl<'a> Selection<'a> {
    /// Also true of a slight overload, whose backlog is still under a second of input.
    pub(super) fn ends_behind(&self) -> bool {
        let closing = self.over(self.closing());
        closing.drain(self.lanes[0]) == Drain::Unfinished || closing.grows_steadily()
    }

    /// In rising order. A consumer can be overloaded and have no backlog on any one of its many.
    fn lanes_left_behind(&self) -> Vec<usize> {
        let mut left = Vec::new();
        for lanes in self.by_owner() {
            let before = left.len();
            left.extend(lanes.iter().filter(|&&lane| self.among(vec![lane]).ends_behind()));
            if left.len() == before && lanes.len() > 1 {
                let closing = self.among(lanes).over(self.closing());
                if closing.grows_steadily() && closing.is_always_busy() {
                    left.extend(closing.lanes);
                }
            }
        }
        left.sort_unstable();
        left
    }

    /// Whether an owner of these lanes works throughout the window.
    pub(super) fn is_always_busy(&self) -> bool {
        let mut owners = self.clone();
        owners.scope.topic = Some(self.result.observations.partitions[self.partitions[0]].topic);
        owners.measure(&Metric::Utilisation.into()).get() > Some(0.99)
    }

    fn peaks_in_brief_stall(&self, lane: usize) -> bool {
        let peak_at = self.among(vec![lane]).peak_time();
        self.lane(lane).stalls.iter().any(|&(from, to)| {
            to - from <= BRIEF_STALL && (from..=to + BRIEF_STALL / 10).contains(&peak_at)
        })
    }

    /// The rates by which these lanes of one owner never drain: those of `one`, if it accounts for
    /// most of their growth, and else those of them all.
    fn closing_rates(&self, one: &Self) -> (Option<Climb>, Option<Shared>) {
        let rates = |of: &Self| of.over(self.forecast_stretch()?).rates().ok();
        let (own, all, end) = (rates(one), rates(self), self.window.last);
        let accounts_for_most = own.zip(all).is_some_and(|(own, all)| match all.rises() {
            true => own.slope > 0.75 * all.slope,
            false => own.gain().abs().round() <= WOBBLE && one.lag(end) * 2 > self.lag(end),
        });
        if self.lanes.len() == 1 || accounts_for_most {
            return (own, None);
        }
        let consumer = owner(self.lane(one.lanes[0]), self.window.to());
        (all, Some(Shared { consumer, lanes: self.lanes.clone() }))
    }

    /// The samples from the last event or last empty queue before the peak, up to the peak.
    fn climb_to(&self, peak_at: Nanos) -> Window<'a> {
        let last = self.window.times.partition_point(|&time| time <= peak_at) - 1;
        let foot = self.lag(last) / 100;
        let low = (0..last).rfind(|&sample| self.lag(sample) <= foot).unwrap_or(0);
        let first =
            (1..=low).rfind(|&sample| self.lag(sample - 1) >= self.lag(sample)).unwrap_or(0);
        let climb = Window { first, last, ..self.window };
        // A remedy takes a moment to bite, and the climb worth telling is the one before it.
        let middle = climb.from().midpoint(climb.to());
        let events = || self.result.scenario.timeline.iter().map(|step| step.at);
        let climb = climb.since(events().filter(|&at| at <= middle).max().unwrap_or(0));
        climb.until(events().filter(|&at| at > middle).min().unwrap_or(Nanos::MAX))
    }

    fn rates(&self) -> Result<Climb, Absent> {
        let window = self.window;
        let (produced, processed) = (self.produced() as f64, self.total(|of| &of.processed) as f64);
        let given_up = self.total(|counts| &counts.dead_letters) as f64;
        Ok(Climb {
            from: window.from(),
            to: window.to(),
            input_rate: window.per_second(produced)?,
            output_rate: window.per_second(processed + given_up)?,
            slope: window.per_second(produced - processed - given_up)?,
        })
    }
}
