//! A lag and its exact peak.

use crate::observed::Peak;
use crate::sim::store::Record;
use crate::units::Nanos;

#[derive(Clone, Default)]
pub struct Level {
    pub lag: u64,
    pub peak: Peak,
}

vectorised! {
    pub fn follow_records(level: &mut Level, arrivals: &[Record], settled: &[Nanos]) {
        level.follow(arrivals, |record| record.appended, settled);
    }
}

impl Level {
    pub fn starting_at(lag: u64, now: Nanos) -> Self {
        Self { lag, peak: Peak { lag, at: now } }
    }

    /// Follows one block's arrivals and settlements, both in time order. At one time, settlements
    /// come first.
    ///
    /// The lists are not merged: each step asks only whether it sets a record, and the answer is
    /// nearly always the same as the step before.
    #[inline(always)]
    pub fn follow<T>(&mut self, arrivals: &[T], time: impl Fn(&T) -> Nanos, settled: &[Nanos]) {
        let before = self.lag;
        self.lag = before + arrivals.len() as u64 - settled.len() as u64;
        let Some(last) = arrivals.last().map(&time) else { return };
        // A growing lag peaks near the last arrival, so the search can begin just below that.
        let settled_by_then = settled.partition_point(|&settled| settled <= last);
        let at_last = before + arrivals.len() as u64 - settled_by_then as u64;
        let mut peak = Peak { lag: self.peak.lag.max(before).max(at_last - 1), at: self.peak.at };
        // An arrival sets a record unless the first of these settlements precedes it.
        let mut needed = settled;
        for part in arrivals.get((peak.lag - before) as usize..).unwrap_or_default().chunks(32) {
            let late = |any, (arrival, &settled)| any | (time(arrival) < settled);
            if needed.len() >= part.len() && !part.iter().zip(needed).fold(false, late) {
                needed = &needed[part.len()..];
                continue;
            }
            for arrival in part.iter().map(&time) {
                match needed.split_first() {
                    Some((&settled, rest)) if settled <= arrival => needed = rest,
                    _ => peak = Peak { lag: peak.lag + 1, at: arrival },
                }
            }
        }
        self.peak = peak;
    }
}
