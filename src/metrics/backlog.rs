//! The story of the partition that fell furthest behind.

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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Climb {
    pub from: Nanos,
    pub to: Nanos,
    pub input_rate: f64,
    pub output_rate: f64,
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
    /// The largest backlog that is left at the end, or else the largest that there was. `None` if
    /// every partition kept up.
    pub fn worst_backlog(&self) -> Option<Backlog> {
        let whole = Selection::whole(self);
        let behind: Vec<(Selection, bool)> = (whole.lanes.iter())
            .filter_map(|&lane| {
                let one = whole.among(vec![lane]);
                let left = one.ends_behind();
                (left || whole.drain(lane) != Drain::Needless).then_some((one, left))
            })
            .collect();
        let (one, left) = highest(&behind, |(one, left)| (*left, one.peak_lag_between().0))?;
        let peak_at = one.peak_time();
        let course = match one.drain_time(false) {
            Err(Absent::LostOnTheWay(records)) => Course::Lost(records),
            Ok(time) if !left => Course::Drained(time),
            _ => {
                let left = behind.iter().filter(|(_, left)| *left).map(|(one, _)| one.lanes[0]);
                let owner = whole.final_owner(one.lanes[0]);
                let lanes: Vec<_> = left.filter(|&lane| whole.final_owner(lane) == owner).collect();
                Course::Left(whole.forecast(&lanes, seconds(self.end() - peak_at)))
            }
        };
        let stretch = match course {
            Course::Left(Forecast::Never) => one.settled(),
            _ => one.climb_to(peak_at),
        };
        Some(Backlog {
            lane: one.lanes[0],
            peak: one.peak_lag_between().0,
            peak_at,
            climb: one.over(stretch).rates().ok(),
            course,
            others: behind.len() - 1,
            others_left: behind.iter().filter(|(_, left)| *left).count() - usize::from(*left),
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
        let first = (0..last).rfind(|&sample| self.lag(sample) <= foot).unwrap_or(0);
        let climb = Window { first, last, ..self.window };
        // A remedy takes a moment to bite, and the climb worth telling is the one before it.
        let middle = climb.from().midpoint(climb.to());
        let events = || self.result.scenario.timeline.iter().map(|step| step.at);
        let climb = climb.since(events().filter(|&at| at <= middle).max().unwrap_or(0));
        climb.until(events().filter(|&at| at > middle).min().unwrap_or(Nanos::MAX))
    }

    fn rates(&self) -> Result<Climb, Absent> {
        let window = self.window;
        Ok(Climb {
            from: window.from(),
            to: window.to(),
            input_rate: window.per_second(self.produced() as f64)?,
            output_rate: window.per_second(self.total(|counts| &counts.processed) as f64)?,
            slope: window.slope(|sample| self.lag(sample))?,
        })
    }
}
