//! What a plain poll loop has finished on one lane, until the books take it.

use std::collections::VecDeque;
use std::ops::Range;

use crate::units::Nanos;

#[derive(Default)]
pub struct Finished {
    offsets: VecDeque<Range<u64>>,
    /// When each was finished, after `taken` times that the books have had.
    pub times: Vec<Nanos>,
    taken: usize,
}

impl Finished {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    pub fn offsets(&self) -> impl Iterator<Item = &Range<u64>> {
        self.offsets.iter()
    }

    /// Notes the offsets of the times last added.
    #[inline]
    pub(super) fn add(&mut self, offsets: Range<u64>) {
        match self.offsets.back_mut() {
            Some(before) if before.end == offsets.start => before.end = offsets.end,
            _ => self.offsets.push_back(offsets),
        }
    }

    /// Hands over each stretch of offsets that was finished by `time`, with its times.
    #[inline]
    pub fn take_until(&mut self, time: Nanos, mut take: impl FnMut(Range<u64>, &[Nanos])) {
        while let Some(offsets) = self.offsets.front_mut() {
            let mut times = &self.times[self.taken..][..(offsets.end - offsets.start) as usize];
            if times[times.len() - 1] > time {
                times = &times[..times.partition_point(|&it| it <= time)];
            }
            take(offsets.start..offsets.start + times.len() as u64, times);
            offsets.start += times.len() as u64;
            self.taken += times.len();
            if !offsets.is_empty() {
                return;
            }
            self.offsets.pop_front();
        }
        self.times.clear();
        self.taken = 0;
    }
}
