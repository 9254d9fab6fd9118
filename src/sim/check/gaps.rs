//! The records that have been jumped and have yet to have their turn, with when that was.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::sim::consume::Handling;
use crate::sim::store::PAGE;
use crate::units::Nanos;

#[derive(Clone)]
pub struct Overtaking {
    pub at: Nanos,
    /// Kept only while it could become evidence.
    pub by: Option<Box<Handling>>,
}

#[derive(Default)]
pub struct Gaps {
    /// Those among a value's first 256 places, one by one. There may be millions, and a small map
    /// for each page of values stays in cache while that page is being read.
    early: Vec<FxHashMap<u32, Overtaking>>,
    /// The others may be very wide, and go by value and the place of the record that jumped them.
    late: BTreeMap<(u64, u64), Gap>,
    count: usize,
    count_after_sweep: usize,
}

struct Gap {
    from: u64,
    missing: u64,
    overtaking: Overtaking,
}

/// The page, and the key within it, of an early place.
fn early_key(value: u64, seq: u64) -> Option<(usize, u32)> {
    (seq < 256).then_some(((value / PAGE) as usize, ((value % PAGE) << 8 | seq) as u32))
}

impl Gaps {
    pub fn open(&mut self, value: u64, mut places: Range<u64>, overtaking: Overtaking) {
        while let Some((page, key)) = early_key(value, places.start).filter(|_| !places.is_empty())
        {
            self.early.resize_with(self.early.len().max(page + 1), FxHashMap::default);
            self.early[page].insert(key, overtaking.clone());
            (places.start, self.count) = (places.start + 1, self.count + 1);
        }
        if !places.is_empty() {
            let gap = Gap { from: places.start, missing: places.end - places.start, overtaking };
            self.late.insert((value, places.end), gap);
            self.count += 1;
        }
    }

    pub fn fill(&mut self, value: u64, seq: u64) -> Option<Overtaking> {
        if let Some((page, key)) = early_key(value, seq) {
            let page = self.early.get_mut(page)?;
            let overtaking = page.remove(&key)?;
            if page.len() < page.capacity() / 8 {
                page.shrink_to_fit();
            }
            self.count -= 1;
            return Some(overtaking);
        }
        let above = self.late.range_mut((value, seq + 1)..).next();
        let (&key, gap) = above.filter(|(key, gap)| key.0 == value && gap.from <= seq)?;
        gap.missing -= 1;
        if gap.missing > 0 {
            return Some(gap.overtaking.clone());
        }
        self.count -= 1;
        self.late.remove(&key).map(|gap| gap.overtaking)
    }

    /// Forgets the gaps that lost records left, given when the oldest waiting record was created.
    pub fn sweep(&mut self, oldest_waiting: Nanos) {
        if self.count > 2 * self.count_after_sweep + 1024 + self.early.len() {
            for page in &mut self.early {
                page.retain(|_, overtaking| overtaking.at >= oldest_waiting);
                page.shrink_to_fit();
            }
            self.late.retain(|_, gap| gap.overtaking.at >= oldest_waiting);
            self.count = self.late.len() + self.early.iter().map(FxHashMap::len).sum::<usize>();
            self.count_after_sweep = self.count;
        }
    }

    pub fn bytes(&self) -> usize {
        self.count * 2 * size_of::<((u64, u64), Gap)>()
    }
}
