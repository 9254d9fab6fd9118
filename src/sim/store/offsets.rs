//! A set of offsets that fills up from the front.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Offsets {
    /// The lowest offset that is not in the set.
    watermark: u64,
    /// One past the highest that is.
    end: u64,
    /// A bit for each offset from the watermark's word on. Empty while the set has no hole.
    words: VecDeque<u64>,
}

impl Offsets {
    /// The set of all offsets below `end`.
    pub fn below(end: u64) -> Self {
        Self { watermark: end, end, words: VecDeque::new() }
    }

    #[inline]
    pub fn watermark(&self) -> u64 {
        self.watermark
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.end
    }

    #[inline]
    fn word_index(&self, offset: u64) -> usize {
        (offset / 64 - self.watermark / 64) as usize
    }

    #[inline]
    pub fn contains(&self, offset: u64) -> bool {
        offset < self.watermark
            || offset < self.end && self.words[self.word_index(offset)] >> (offset % 64) & 1 == 1
    }

    /// Returns whether the offset is new.
    #[inline]
    pub fn insert(&mut self, offset: u64) -> bool {
        if offset == self.watermark && offset == self.end {
            (self.watermark, self.end) = (offset + 1, offset + 1);
            return true;
        }
        if offset < self.watermark {
            return false;
        }
        self.reach(offset + 1);
        let (index, bit) = (self.word_index(offset), 1 << (offset % 64));
        let new = self.words[index] & bit == 0;
        self.words[index] |= bit;
        self.raise_watermark();
        new
    }

    #[inline]
    pub fn insert_all(&mut self, offsets: Range<u64>) {
        if offsets.start <= self.watermark && offsets.end >= self.end {
            (self.watermark, self.end) = (offsets.end, offsets.end);
            self.words.clear();
        } else {
            self.insert_among_holes(offsets.start.max(self.watermark)..offsets.end);
        }
    }

    fn insert_among_holes(&mut self, mut offsets: Range<u64>) {
        if offsets.is_empty() {
            return;
        }
        self.reach(offsets.end);
        while !offsets.is_empty() {
            let (index, bit) = (self.word_index(offsets.start), offsets.start % 64);
            let count = (offsets.end - offsets.start).min(64 - bit);
            self.words[index] |= u64::MAX >> (64 - count) << bit;
            offsets.start += count;
        }
        self.raise_watermark();
    }

    #[inline]
    fn reach(&mut self, end: u64) {
        self.end = self.end.max(end);
        while self.words.len() <= self.word_index(self.end) {
            self.words.push_back(0);
        }
    }

    #[inline]
    fn raise_watermark(&mut self) {
        loop {
            let bit = self.watermark % 64;
            let filled = u64::from((self.words[0] >> bit).trailing_ones());
            self.watermark += filled;
            if bit + filled < 64 {
                break;
            }
            self.words.pop_front();
        }
        if self.watermark == self.end {
            self.words.clear();
        }
    }

    /// The stretches below `end` that are not in the set.
    pub fn holes(&self, end: u64) -> Vec<Range<u64>> {
        let mut holes: Vec<Range<u64>> = Vec::new();
        let mut add = |hole: Range<u64>| match holes.last_mut() {
            Some(last) if last.end == hole.start => last.end = hole.end,
            _ => holes.push(hole),
        };
        let mut offset = self.watermark;
        while offset < end.min(self.end) {
            let rest = self.words[self.word_index(offset)] >> (offset % 64);
            if rest & 1 == 0 {
                add(offset..offset + 1);
            }
            offset += u64::from(rest.trailing_ones().max(1));
        }
        if self.end < end {
            add(self.end..end);
        }
        holes
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::sim::chance::Chance;

    #[test]
    fn it_agrees_with_a_plain_set() {
        let chance = Chance::new(5);
        let (mut offsets, mut plain) = (Offsets::default(), BTreeSet::new());
        for step in 0..3000 {
            let start = (offsets.watermark() + chance.below(step, 150)).saturating_sub(20);
            let range = start..start + 1 + chance.below(!step, 90) * u64::from(step % 9 == 0);
            if range.end == start + 1 {
                assert_eq!(offsets.insert(start), !plain.contains(&start));
            } else {
                offsets.insert_all(range.clone());
            }
            plain.extend(range);
            let top = offsets.end() + 3;
            let from = offsets.watermark().saturating_sub(70);
            let missing: Vec<u64> = (from..top).filter(|it| !plain.contains(it)).collect();
            assert_eq!(offsets.watermark(), missing[0]);
            assert_eq!(offsets.holes(top).into_iter().flatten().collect::<Vec<_>>(), missing);
            assert!((from..top).all(|it| offsets.contains(it) == plain.contains(&it)));
        }
    }
}
