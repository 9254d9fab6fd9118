//! A set of offsets that fills up from the front.

use std::collections::VecDeque;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Offsets {
    /// The lowest offset that is not in the set.
    watermark: u64,
    /// One past the highest offset in the set.
    end: u64,
    /// A bit for each offset in the watermark's word of 64, and then in each word after it.
    word: u64,
    later: VecDeque<u64>,
}

/// The bits of `count` offsets from `first`, within one word.
#[inline]
fn bits(first: u64, count: u64) -> u64 {
    u64::MAX.unbounded_shr(64 - count as u32) << (first % 64)
}

impl Offsets {
    /// The set of all offsets below `end`.
    pub fn below(end: u64) -> Self {
        Self { watermark: end, end, word: bits(0, end % 64), later: VecDeque::new() }
    }

    #[inline]
    pub fn watermark(&self) -> u64 {
        self.watermark
    }

    #[inline]
    pub fn end(&self) -> u64 {
        self.end
    }

    /// The word of an offset that is not below the watermark.
    fn word_of(&self, offset: u64) -> u64 {
        match (offset / 64 - self.watermark / 64).checked_sub(1) {
            None => self.word,
            Some(index) => self.later.get(index as usize).copied().unwrap_or(0),
        }
    }

    #[inline(always)]
    fn word_for(&mut self, offset: u64) -> &mut u64 {
        let Some(index) = ((offset / 64 - self.watermark / 64) as usize).checked_sub(1) else {
            return &mut self.word;
        };
        while self.later.len() <= index {
            self.later.push_back(0);
        }
        &mut self.later[index]
    }

    pub fn contains(&self, offset: u64) -> bool {
        offset < self.watermark || self.word_of(offset) & bits(offset, 1) != 0
    }

    pub fn is_superset(&self, other: &Self) -> bool {
        let mut words = (self.watermark..other.end.next_multiple_of(64)).step_by(64);
        other.watermark <= self.watermark
            && words.all(|it| other.word_of(it) & !self.word_of(it) == 0)
    }

    /// Returns whether the offset is new.
    #[inline(always)]
    pub fn insert(&mut self, offset: u64) -> bool {
        if offset < self.watermark {
            return false;
        }
        let word = self.word_for(offset);
        let before = std::mem::replace(word, *word | bits(offset, 1));
        self.end = self.end.max(offset + 1);
        self.raise_watermark();
        before & bits(offset, 1) == 0
    }

    /// Inserts offsets up to the first that is not new, and returns how many it inserted.
    #[inline]
    pub fn insert_while_new(&mut self, offsets: impl Iterator<Item = u64>) -> usize {
        let (first_word, mut end, mut count) = (self.watermark / 64, self.end, 0);
        self.later.push_front(self.word);
        let mut words = self.later.make_contiguous();
        for offset in offsets {
            let Some(index) = (offset / 64).checked_sub(first_word) else { break };
            if words.len() <= index as usize {
                self.later.resize(index as usize + 1, 0);
                words = self.later.make_contiguous();
            }
            let word = &mut words[index as usize];
            if *word & bits(offset, 1) != 0 {
                break;
            }
            (*word, end, count) = (*word | bits(offset, 1), end.max(offset + 1), count + 1);
        }
        (self.word, self.end) = (self.later.pop_front().expect("it was put there"), end);
        self.raise_watermark();
        count
    }

    #[inline]
    pub fn insert_all(&mut self, offsets: Range<u64>) {
        if offsets.start <= self.watermark && offsets.end >= self.end {
            (self.watermark, self.end) = (offsets.end, offsets.end);
            self.word = bits(0, offsets.end % 64);
            self.later.clear();
        } else {
            self.insert_among_holes(offsets.start.max(self.watermark)..offsets.end);
        }
    }

    fn insert_among_holes(&mut self, mut offsets: Range<u64>) {
        while !offsets.is_empty() {
            let count = (offsets.end - offsets.start).min(64 - offsets.start % 64);
            *self.word_for(offsets.start) |= bits(offsets.start, count);
            offsets.start += count;
            self.end = self.end.max(offsets.start);
        }
        self.raise_watermark();
    }

    #[inline(always)]
    fn raise_watermark(&mut self) {
        let mut first = self.watermark / 64 * 64;
        while self.word == u64::MAX {
            (self.word, first) = (self.later.pop_front().unwrap_or(0), first + 64);
        }
        self.watermark = first + u64::from(self.word.trailing_ones());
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
            let rest = self.word_of(offset) >> (offset % 64);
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
            if step % 5 == 0 {
                let new = range.clone().take_while(|it| !plain.contains(it)).count();
                assert_eq!(offsets.insert_while_new(range.clone()), new);
                range.clone().skip(new).for_each(|it| _ = offsets.insert(it));
            } else if range.end == start + 1 {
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
            let mut other = Offsets::below(from);
            assert!(offsets.is_superset(&other) && !other.is_superset(&offsets));
            other.insert(start + 70);
            assert_eq!(offsets.is_superset(&other), plain.contains(&(start + 70)));
        }
    }
}
