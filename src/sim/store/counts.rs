//! A count for each tenant or order, in so little room that more of them stay in the cache.

use super::{LiveOrders, Pages};

#[derive(Default)]
pub struct Counts {
    /// Counts below this are in `small`, and the others in `large`. With few keys it is zero, which
    /// spares a branch that nothing could predict.
    limit: u16,
    small: Pages<u16>,
    large: Pages<u64>,
}

impl Counts {
    /// A table with up to so many keys stays in a core's own cache in any case.
    pub const FEW_KEYS: u64 = 20_000;

    pub fn new(has_few_keys: bool) -> Self {
        Self { limit: if has_few_keys { 0 } else { u16::MAX }, ..Self::default() }
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> u64 {
        match self.small.get(key) {
            count if count < self.limit => count.into(),
            _ => self.large.get(key),
        }
    }

    /// Replaces a count with one that is no lower, and returns what it was.
    #[inline(always)]
    pub fn raise(&mut self, key: u64, to: impl Fn(u64) -> u64) -> u64 {
        if self.limit > 0
            && let small = self.small.at(key)
            && *small < self.limit
        {
            let (before, after) = ((*small).into(), to((*small).into()));
            *small = after.min(self.limit.into()) as u16;
            if *small == self.limit {
                *self.large.at(key) = after;
            }
            return before;
        }
        let large = self.large.at(key);
        std::mem::replace(large, to(*large))
    }

    /// With many keys, reads these counts in a loop so short that the cache misses overlap.
    #[inline(always)]
    pub fn warm_up(&self, keys: impl Iterator<Item = u64>) {
        if self.limit > 0 {
            std::hint::black_box(keys.fold(0, |all, key| all ^ self.small.get(key)));
        }
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        self.small.keep_only(live);
        self.large.keep_only(live);
    }

    pub fn bytes(&self) -> usize {
        self.small.bytes() + self.large.bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_is_exact_on_both_sides_of_two_bytes() {
        for mut counts in [Counts::new(true), Counts::new(false)] {
            for count in 0..70_000 {
                assert_eq!((counts.get(5), counts.raise(5, |it| it + 1)), (count, count));
            }
            assert_eq!(counts.raise(9000, |_| 1 << 36), 0);
            assert_eq!([4, 5, 9000].map(|key| counts.get(key)), [0, 70_000, 1 << 36]);
        }
    }
}
