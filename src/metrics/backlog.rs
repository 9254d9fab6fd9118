//! The story of the partition that fell furthest behind.

use std::collections::BTreeMap;

use super::drain::Drain;
use super::selection::{Selection, highest};
use super::window::Window;
use super::{Absent, Forecast, RunResult};
use crate::units::{Nanos, seconds};

/// One lane's backlog. Rates are records a second.
#[derive(Clone, Debug, PartialEq)]
pub struct Backlog {
    /// Index into `Observations::lanes`.
    pub lane: usize,
    pub peak: u64,
    pub peak_at: Nanos,
    /// The stretch that the rates cover: the closing one while lag still grows, or else the climb
    /// to the peak. `None` if the climb fell between two samples or before the run.
    pub climb: Option<Climb>,
    pub course: Course,
    /// How many other lanes had a backlog, and how many of those still have one at the end.
    pub others: usize,
    pub others_left: usize,
    /// How many of them lost records.
    pub others_lost: usize,
    /// The highest lag among them.
    pub others_peak: u64,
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
        let (left, cleared): (Vec<usize>, Vec<usize>) =
            whole.lanes.iter().partition(|&&lane| whole.among(vec![lane]).ends_behind());
        // Each lane that fell behind, with its forecast from the end if it still is.
        let mut behind: BTreeMap<usize, Option<Forecast>> = BTreeMap::new();
        for lanes in whole.by_owner(&left) {
            let forecast = whole.forecast(&lanes, 0.0);
            behind.extend(lanes.into_iter().map(|lane| (lane, Some(forecast))));
        }
        let drained = cleared.into_iter().filter(|&lane| whole.drain(lane) != Drain::Needless);
        behind.extend(drained.map(|lane| (lane, None)));

        let peak = |lane: usize| whole.among(vec![lane]).peak_lag_between().0;
        let rank = |&(&lane, &forecast): &_| (forecast == Some(Forecast::Never), peak(lane));
        let (&lane, &forecast) = highest(&behind, rank)?;
        behind.remove(&lane);

        let one = whole.among(vec![lane]);
        let peak_at = one.peak_time();
        let course = match (one.drain_time(false), forecast) {
            (Err(Absent::LostOnTheWay(records)), _) => Course::Lost(records),
            (_, Some(Forecast::After(rest))) => {
                Course::Left(Forecast::After(seconds(self.end() - peak_at) + rest))
            }
            (Ok(time), None) => Course::Drained(time),
            (_, forecast) => Course::Left(forecast.unwrap_or(Forecast::Unknown)),
        };
        let stretch = match course {
            Course::Left(Forecast::Never) => one.final_stretch(),
            _ => one.climb_to(peak_at),
        };
        Some(Backlog {
            lane,
            peak: peak(lane),
            peak_at,
            climb: one.over(stretch).rates().ok(),
            course,
            others: behind.len(),
            others_left: behind.values().flatten().count(),
            others_lost: behind
                .keys()
                .filter(|&&lane| whole.view.lanes[lane].lost.last() > 0)
                .count(),
            others_peak: behind.into_keys().map(peak).max().unwrap_or(0),
        })
    }
}

impl<'a> Selection<'a> {
    /// Also true of a slight overload, whose backlog is still under a second of input.
    pub(super) fn ends_behind(&self) -> bool {
        let closing = self.over(self.closing());
        closing.drain(self.lanes[0]) == Drain::Unfinished || closing.grows_steadily()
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
