//! A stretch of the samples, and the ways to read a series over it.

use std::ops::RangeInclusive;

use super::Absent;
use crate::observed::Series;
use crate::units::{Nanos, seconds};

/// From sample `first` to sample `last`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window<'a> {
    pub times: &'a [Nanos],
    pub first: usize,
    pub last: usize,
}

impl<'a> Window<'a> {
    pub fn whole(times: &'a [Nanos]) -> Self {
        Self { times, first: 0, last: times.len() - 1 }
    }

    /// Refuses a time without a sample, since interpolation would pass a guess off as a count.
    pub fn new(times: &'a [Nanos], from: Option<Nanos>, to: Option<Nanos>) -> Result<Self, Absent> {
        let sample = |time: Nanos| times.binary_search(&time).map_err(|_| Absent::NotSampled(time));
        let first = from.map_or(Ok(0), sample)?;
        let last = to.map_or(Ok(times.len() - 1), sample)?;
        if first <= last { Ok(Self { times, first, last }) } else { Err(Absent::EmptyWindow) }
    }

    /// The part from the first sample at or after `time`.
    pub fn since(self, time: Nanos) -> Self {
        Self { first: self.sample_from(time).clamp(self.first, self.last), ..self }
    }

    /// The part up to the first sample at or after `time`.
    pub fn until(self, time: Nanos) -> Self {
        Self { last: self.sample_from(time).clamp(self.first, self.last), ..self }
    }

    fn sample_from(self, time: Nanos) -> usize {
        self.times.partition_point(|&sampled| sampled < time)
    }

    pub fn from(self) -> Nanos {
        self.times[self.first]
    }

    pub fn to(self) -> Nanos {
        self.times[self.last]
    }

    /// The samples whose "since the sample before" lies inside the window.
    pub fn intervals(self) -> RangeInclusive<usize> {
        self.first + 1..=self.last
    }

    /// How much a cumulative series rose.
    pub fn rise(self, series: &Series) -> u64 {
        series.at(self.last) - if self.first == 0 { 0 } else { series.at(self.first) }
    }

    /// The highest value, given a level and its peaks between samples.
    pub fn peak(self, level: &Series, peaks: &Series) -> u64 {
        self.intervals().map(|sample| peaks.at(sample)).fold(level.at(self.first), u64::max)
    }

    pub fn per_second(self, amount: f64) -> Result<f64, Absent> {
        Ok(amount / self.length()?)
    }

    fn length(self) -> Result<f64, Absent> {
        if self.first == self.last {
            return Err(Absent::EmptyWindow);
        }
        Ok(seconds(self.to() - self.from()))
    }

    /// The least-squares slope, per second, of the line drawn through the samples. Integrating over
    /// time keeps a cluster of samples from outweighing the rest.
    pub fn slope(self, level: impl Fn(usize) -> u64) -> Result<f64, Absent> {
        let length = self.length()?;
        let start = level(self.first) as f64;
        let centred = |sample: usize| seconds(self.times[sample] - self.from()) - length / 2.0;
        let (mut t0, mut y0) = (centred(self.first), 0.0);
        let mut moment = 0.0;
        for sample in self.intervals() {
            let (t1, y1) = (centred(sample), level(sample) as f64 - start);
            moment += (t1 - t0) * (t0 * (2.0 * y0 + y1) + t1 * (y0 + 2.0 * y1)) / 6.0;
            (t0, y0) = (t1, y1);
        }
        // Rounding error must not fail a bound that the arithmetic meets exactly, such as `max = 0`.
        Ok((moment * 12.0 / (length * length * length) * 1e7).round() / 1e7 + 0.0)
    }
}
