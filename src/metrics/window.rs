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

    /// The fewest samples of the window that take in the time between `from` and `to`.
    pub fn around(self, from: Nanos, to: Nanos) -> Self {
        let first = self.times.partition_point(|&time| time <= from).saturating_sub(1);
        let last = self.times.partition_point(|&time| time < to);
        let [first, last] = [first, last].map(|sample| sample.clamp(self.first, self.last));
        Self { first, last, ..self }
    }

    /// The window's sample at each of these rising times. A time that no check called for has none,
    /// and gets the sample before it.
    pub fn samples_by(self, times: &[Nanos]) -> Vec<usize> {
        let mut samples: Vec<_> = times.iter().map(|&time| self.around(time, time).first).collect();
        samples.dedup();
        samples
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

    /// How fast a level changed from one end to the other.
    pub fn change(self, level: impl Fn(usize) -> u64) -> f64 {
        self.per_second(level(self.last) as f64 - level(self.first) as f64).unwrap_or(0.0)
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

    /// The least-squares slope, per second, of the line drawn through these times. Integrating over
    /// time keeps a cluster of samples from outweighing the rest.
    pub fn slope(self, times: &[Nanos], level: impl Fn(usize) -> u64) -> Result<f64, Absent> {
        let length = self.length()?;
        let start = level(self.first) as f64;
        let centred = |sample: usize| seconds(self.times[sample] - self.from()) - length / 2.0;
        let (mut t0, mut y0) = (centred(self.first), 0.0);
        let mut moment = 0.0;
        for sample in self.samples_by(times) {
            let (t1, y1) = (centred(sample), level(sample) as f64 - start);
            moment += (t1 - t0) * (t0 * (2.0 * y0 + y1) + t1 * (y0 + 2.0 * y1)) / 6.0;
            (t0, y0) = (t1, y1);
        }
        // Rounding error must not fail a bound that the arithmetic meets exactly, such as `max = 0`.
        Ok((moment * 12.0 / (length * length * length) * 1e7).round() / 1e7 + 0.0)
    }
}
