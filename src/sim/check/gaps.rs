//! The records that have been jumped and have yet to have their turn, with when that was.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::ops::Range;

use crate::sim::handling::{Handling, Sample};
use crate::sim::store::{LiveOrders, Pages, Place};
use crate::units::Nanos;

/// The first so many places of an order are kept in two bytes each.
const EARLY: u64 = 16;

#[derive(Clone)]
pub struct Overtaking {
    pub sample: Sample,
    /// The overtaking handling is kept only while it could become evidence.
    pub by: Option<Box<Handling>>,
}

pub struct Gaps {
    /// For each of the first places: by which sample each order's record there was jumped, or
    /// zero. A random salt leaves millions.
    early: Vec<Pages<Sample>>,
    /// The others may be very wide, and go by value and the place of the record that jumped them.
    listed: BTreeMap<(u64, u64), Gap>,
    listed_after_sweep: usize,
}

struct Gap {
    from: u64,
    missing: u64,
    opened: Nanos,
    overtaking: Overtaking,
}

impl Gaps {
    pub fn new(of_orders: bool) -> Self {
        let early = (0..if of_orders { EARLY } else { 0 }).map(|_| Pages::default()).collect();
        Self { early, listed: BTreeMap::new(), listed_after_sweep: 0 }
    }

    #[inline(always)]
    fn early(&self, value: u64, seq: u64) -> Sample {
        self.early.get(seq as usize).map_or(0, |place| place.get(value))
    }

    /// Brings these values' places into the cache.
    #[inline]
    pub fn warm_up(&self, places: impl Iterator<Item = Place>) {
        black_box(places.fold(0, |all, Place { value, seq }| all ^ self.early(value, seq)));
    }

    #[inline]
    pub fn open(&mut self, value: u64, places: Range<u64>, now: Nanos, overtaking: Overtaking) {
        match self.early.get_mut(places.start as usize..places.end as usize) {
            Some(early) if overtaking.by.is_none() => {
                early.iter_mut().for_each(|place| *place.at(value) = overtaking.sample)
            }
            _ => {
                let (from, missing) = (places.start, places.end - places.start);
                let gap = Gap { from, missing, opened: now, overtaking };
                self.listed.insert((value, places.end), gap);
            }
        }
    }

    #[inline]
    pub fn fill(&mut self, value: u64, seq: u64) -> Option<Overtaking> {
        match self.early(value, seq) {
            0 => self.fill_listed(value, seq),
            sample => Some(Overtaking { sample, by: None }),
        }
    }

    fn fill_listed(&mut self, value: u64, seq: u64) -> Option<Overtaking> {
        let above = self.listed.range_mut((value, seq + 1)..).next();
        let (&key, gap) = above.filter(|(key, gap)| key.0 == value && gap.from <= seq)?;
        gap.missing -= 1;
        if gap.missing > 0 {
            return Some(gap.overtaking.clone());
        }
        self.listed.remove(&key).map(|gap| gap.overtaking)
    }

    pub fn is_worth_a_sweep(&self) -> bool {
        self.listed.len() > 2 * self.listed_after_sweep + 1024
    }

    pub fn sweep(&mut self, oldest_waiting: Nanos) {
        self.listed.retain(|_, gap| gap.opened >= oldest_waiting);
        self.listed_after_sweep = self.listed.len();
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        self.early.iter_mut().for_each(|place| place.keep_only(live));
    }

    pub fn bytes(&self) -> usize {
        let early: usize = self.early.iter().map(Pages::bytes).sum();
        early + self.listed.len() * 2 * size_of::<((u64, u64), Gap)>()
    }
}
