//! A partition's current input, by which a lag counts as drained.
//!
//! It is measured over a span of time and not since the last sample, which a check can put a
//! millisecond before.

use super::sample::seconds_in_transit;
use super::schedule::breaks;
use crate::model::{NO_BACKLOG, Scenario};
use crate::observed::Series;
use crate::units::{Nanos, SECOND, seconds};

/// So many random arrivals give their rate to within 5%.
const ENOUGH: u64 = 400;

#[derive(Default)]
pub struct Input {
    /// Times at which the traffic may have become another. Each has a sample.
    breaks: Vec<Nanos>,
    /// With too few records in this time, the input is below what always counts as drained.
    longest: Nanos,
    /// What the producers are set to offer.
    offered: f64,
    /// The sample since which that has been within a tenth of this rate.
    steady: (usize, f64),
    /// The samples from which it is measured at most, and at least.
    furthest: usize,
    nearest: usize,
}

impl Input {
    pub fn new(scenario: &Scenario) -> Self {
        let groups = scenario.setups().flat_map(|(_, setup)| &setup.groups);
        let allowed = 1.0 + groups.map(seconds_in_transit).fold(0.0, f64::max);
        let longest = (allowed * (ENOUGH / NO_BACKLOG * SECOND) as f64) as Nanos;
        Self { breaks: breaks(scenario), longest, ..Self::default() }
    }

    /// For the last of `times`, just before which the producers offered this rate.
    pub fn move_to(&mut self, times: &[Nanos], offered: f64) {
        let (index, now) = (times.len() - 1, times[times.len() - 1]);
        if (offered - self.steady.1).abs() > 0.1 * offered {
            self.steady = (index.saturating_sub(1), offered);
        }
        let sample_by = |time: Nanos| times.partition_point(|&it| it <= time) - 1;
        let earlier = &self.breaks[..self.breaks.partition_point(|&it| it < now)];
        let last_break = earlier.last().copied().unwrap_or(0);
        let [nearest, furthest] =
            [SECOND, self.longest].map(|span| sample_by(now.saturating_sub(span).max(last_break)));
        (self.nearest, self.furthest) = (nearest, furthest.max(self.steady.0).min(nearest));
        self.offered = offered;
    }

    /// Records a second. Less than a second after a break, it is only those that have come since.
    pub fn of(&self, produced: &Series, times: &[Nanos]) -> f64 {
        let since = |sample: usize| produced.last() - produced.at(sample);
        let (mut from, mut too_late) = (self.furthest, self.nearest + 1);
        while from + 1 < too_late {
            let middle = from.midpoint(too_late);
            *if since(middle) >= ENOUGH { &mut from } else { &mut too_late } = middle;
        }
        let span = (times[times.len() - 1] - times[from]).max(SECOND);
        // Held records that are let go all at once are no measure of it.
        (since(from) as f64 / seconds(span)).min(self.offered)
    }
}
