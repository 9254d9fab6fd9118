//! Finds the order of times that are spread over a span, such as those of a block.

use crate::units::Nanos;

#[derive(Default)]
pub struct TimeSort {
    /// For each item: the leading bits of its time, above its index.
    keys: Vec<u64>,
    spare: Vec<u64>,
    starts: Vec<u32>,
}

impl TimeSort {
    /// The items in order. Each index is in the low half.
    #[inline]
    pub fn indices(&self) -> &[u64] {
        &self.keys
    }

    /// Two rounds of a radix sort leave few ties. Those go by the `rank` of their indices, which must
    /// begin with the whole time, and then stay in order.
    #[inline]
    pub fn sort<R: Ord>(&mut self, times: impl Iterator<Item = Nanos>, rank: impl Fn(usize) -> R) {
        let Self { keys, spare, starts } = self;
        keys.clear();
        keys.extend(times);
        if keys.is_empty() {
            return;
        }
        let widen = |(first, last): (Nanos, Nanos), &at: &Nanos| (first.min(at), last.max(at));
        let (first, last) = keys.iter().fold((Nanos::MAX, 0), widen);
        let digit_bits = (keys.len().ilog2() / 2 + 3).min(13);
        let shift = (u64::BITS - (last - first).leading_zeros()).saturating_sub(2 * digit_bits);
        keys.iter_mut().zip(0..).for_each(|(key, at)| *key = (*key - first) >> shift << 32 | at);
        spare.resize(keys.len(), 0);
        starts.resize(1 << digit_bits, 0);
        sort_by_digit(keys, spare, starts, 32);
        sort_by_digit(spare, keys, starts, 32 + digit_bits);
        for tied in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|it| it.len() > 1) {
            tied.sort_by_key(|&key| rank(key as u32 as usize));
        }
    }
}

/// `starts` has a place for each value of the digit.
fn sort_by_digit(from: &[u64], to: &mut [u64], starts: &mut [u32], shift: u32) {
    let mask = starts.len() - 1;
    let digit = |key: u64| (key >> shift) as usize & mask;
    starts.fill(0);
    from.iter().for_each(|&key| starts[digit(key)] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &key in from {
        let start = &mut starts[digit(key)];
        to[*start as usize] = key;
        *start += 1;
    }
}
