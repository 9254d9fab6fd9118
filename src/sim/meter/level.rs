//! A lag's exact peak between two samples, and how it came down from there.

use crate::model::NO_BACKLOG;
use crate::sim::store::Record;
use crate::units::Nanos;

#[derive(Clone, Default)]
pub struct Level {
    pub lag: u64,
    pub peak: u64,
    peak_at: Nanos,
    low: u64,
    /// Each new low since the peak, up to `ceiling`, and when it was reached.
    lows: Vec<(u64, Nanos)>,
    /// No higher lag can count as drained.
    ceiling: u64,
}

pub struct Interval {
    pub peak: u64,
    pub peak_at: Nanos,
    pub drained_at: Option<Nanos>,
}

vectorised! {
    pub fn follow_records(level: &mut Level, arrivals: &[Record], settled: &[Nanos]) {
        level.follow(arrivals, |record| record.appended, settled);
    }
}

impl Level {
    pub fn starting_at(lag: u64, ceiling: u64) -> Self {
        Self { lag, peak: lag, low: lag, ceiling, ..Self::default() }
    }

    #[inline]
    fn reach(&mut self, low: u64, at: Nanos) {
        self.low = low;
        if low <= self.ceiling {
            self.lows.push((low, at));
        }
    }

    /// Follows one block's arrivals and settlements, both in time order. At one time, settlements
    /// come first.
    ///
    /// The lists are not merged: each step asks only whether it sets a record, and the answer is
    /// nearly always the same as the step before.
    #[inline(always)]
    pub fn follow<T>(&mut self, arrivals: &[T], time: impl Fn(&T) -> Nanos, settled: &[Nanos]) {
        let (before, old_peak) = (self.lag, self.peak);
        self.lag = before + arrivals.len() as u64 - settled.len() as u64;
        let settled_by = |at: Nanos| settled.partition_point(|&settled| settled <= at);
        if let Some(last) = arrivals.last() {
            // A growing lag peaks near the last arrival, so the search can begin just below that.
            let at_last = before + arrivals.len() as u64 - settled_by(time(last)) as u64;
            let (mut peak, mut peak_at) = (old_peak.max(at_last - 1), self.peak_at);
            // An arrival sets a record unless the first of these settlements precedes it.
            let mut needed = settled;
            for part in arrivals.get((peak - before) as usize..).unwrap_or_default().chunks(32) {
                let late = |any, (arrival, &settled)| any | (time(arrival) < settled);
                if needed.len() >= part.len() && !part.iter().zip(needed).fold(false, late) {
                    needed = &needed[part.len()..];
                    continue;
                }
                for arrival in part.iter().map(&time) {
                    match needed.split_first() {
                        Some((&settled, rest)) if settled <= arrival => needed = rest,
                        _ => (peak, peak_at) = (peak + 1, arrival),
                    }
                }
            }
            (self.peak, self.peak_at) = (peak, peak_at);
        }
        let mut first = 0;
        if self.peak > old_peak {
            self.low = self.peak;
            self.lows.clear();
            first = settled_by(self.peak_at);
        }
        for (index, &at) in settled.iter().enumerate().skip(first) {
            if self.low <= NO_BACKLOG {
                break;
            }
            // The arrival that must not precede this settlement if that is to set a record.
            let spoiler = (self.low + index as u64).checked_sub(before);
            if spoiler.is_some_and(|it| arrivals.get(it as usize).is_none_or(|it| time(it) >= at)) {
                self.reach(self.low - 1, at);
            }
        }
    }

    pub fn lose(&mut self, count: u64, now: Nanos) {
        self.lag -= count;
        if self.lag < self.low {
            self.reach(self.lag, now);
        }
    }

    /// Ends the interval. A lag of `drained` or less counts as drained.
    pub fn close(&mut self, now: Nanos, drained: u64) -> Interval {
        let Self { peak, peak_at, .. } = *self;
        let reached = self.lows.get(self.lows.partition_point(|&(low, _)| low > drained));
        let drained_at = if peak <= drained { Some(peak_at) } else { reached.map(|&(_, at)| at) };
        (self.peak, self.low, self.peak_at) = (self.lag, self.lag, now);
        self.lows.clear();
        Interval { peak, peak_at, drained_at }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::chance::Chance;

    #[test]
    fn it_agrees_with_a_step_by_step_count() {
        for seed in 0..300 {
            let chance = Chance::new(seed);
            let (mut lag, mut level) = (40, Level::starting_at(40, 35));
            let (mut peak, mut peak_at, mut drained_at) = (40, 0, None);
            let (mut arrivals, mut settled) = (Vec::new(), Vec::new());
            for time in 1..400 {
                if lag > 0 && chance.unit(time) < 0.5 {
                    settled.push(time);
                    lag -= 1;
                    drained_at = drained_at.or((lag <= 30).then_some(time));
                }
                if time % 37 == 0 || time == 399 {
                    level.follow(&arrivals, |&time| time, &settled);
                    (arrivals, settled) = Default::default();
                }
                if time < 399 && chance.unit(!time) < 0.47 {
                    arrivals.push(time);
                    lag += 1;
                    if lag > peak {
                        (peak, peak_at, drained_at) = (lag, time, None);
                    }
                }
            }
            assert_eq!(level.lag, lag);
            let interval = level.close(400, 30);
            assert_eq!((interval.peak, interval.peak_at), (peak, peak_at));
            assert_eq!(interval.drained_at, drained_at);
        }
    }
}
