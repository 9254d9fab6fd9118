//! A buffer after the handlers that puts each value's records back in sequence.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::model;
use crate::sim::consume::Handling;
use crate::sim::store::table_bytes;
use crate::units::Nanos;

pub struct Merger {
    limits: model::Merger,
    /// By value and place.
    waiting: FxHashMap<(u64, u64), Handling>,
    /// Oldest first, if there is a limit. Some have left already.
    arrivals: VecDeque<(Nanos, (u64, u64))>,
    /// One past the highest value that it has ever held.
    pub values_end: u64,
    pub peak: u64,
    /// Gaps given up on.
    pub gaps: u64,
}

impl Merger {
    pub fn new(limits: model::Merger) -> Self {
        Self {
            limits,
            waiting: FxHashMap::default(),
            arrivals: VecDeque::new(),
            values_end: 0,
            peak: 0,
            gaps: 0,
        }
    }

    pub fn hold(&mut self, place: (u64, u64), handling: &Handling) {
        self.waiting.insert(place, *handling);
        self.values_end = self.values_end.max(place.0 + 1);
        if self.limits.buffer.is_some() || self.limits.timeout.is_some() {
            self.arrivals.push_back((handling.at, place));
        }
        self.peak = self.peak.max(self.held().min(self.limits.buffer.unwrap_or(u64::MAX)));
    }

    /// The record that can wait no longer at `now`, and since when that is so.
    pub fn overdue(&mut self, now: Nanos) -> Option<(Nanos, (u64, u64))> {
        while self.arrivals.pop_front_if(|(_, place)| !self.waiting.contains_key(place)).is_some() {
        }
        let &(since, place) = self.arrivals.front()?;
        if self.limits.buffer.is_some_and(|limit| self.held() > limit) {
            return Some((now, place));
        }
        Some((since + self.limits.timeout?, place)).filter(|&(at, _)| at <= now)
    }

    /// Takes the value's first waiting record among `places`.
    #[inline]
    pub fn take(&mut self, value: u64, mut places: RangeInclusive<u64>) -> Option<(u64, Handling)> {
        places.find_map(|place| Some((place, self.waiting.remove(&(value, place))?)))
    }

    pub fn held(&self) -> u64 {
        self.waiting.len() as u64
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Handling> {
        self.waiting.values()
    }

    pub fn bytes(&self) -> usize {
        table_bytes::<((u64, u64), Handling)>(self.waiting.len(), self.waiting.capacity())
            + self.arrivals.capacity() * 24
    }
}
