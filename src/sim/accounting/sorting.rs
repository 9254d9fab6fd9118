//! Puts a block's handlings in time order, where several consumers can work on one sequence.

use crate::sim::handling::Handling;
use crate::units::Nanos;

/// How much of a group's work must be sorted by time, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sorting {
    Nothing,
    /// Several consumers share each partition, but no order is on two.
    EachPartition,
    /// The deliveries of the orders that are handled on several partitions in the block.
    CrossingOrders,
    Deliveries,
    /// Two consumers can handle one record, or effects meet after the handlers.
    Everything,
}

#[derive(Clone, Copy)]
pub struct Pending<S = Step> {
    pub handling: Handling,
    pub step: S,
}

/// The next step of a pending handling.
#[derive(Clone, Copy)]
pub enum Step {
    Enter,
    /// The handling is a first one, and has been counted as processed.
    Merge,
    /// The handling has been counted as delivered too.
    Deliver,
}

pub struct TimeOrder<S = Step> {
    added: Vec<Pending<S>>,
    /// What was last handed over, as it was added.
    taken: Vec<Pending<S>>,
    /// For each of those: the leading bits of its time, above its index.
    keys: Vec<u64>,
    spare_keys: Vec<u64>,
}

impl<S> Default for TimeOrder<S> {
    fn default() -> Self {
        let (added, taken, keys, spare_keys) = Default::default();
        Self { added, taken, keys, spare_keys }
    }
}

/// Handlings in time order. They stay where they are, since only their keys are cheap to move.
#[derive(Clone, Copy)]
pub struct Sorted<'a, S> {
    items: &'a [Pending<S>],
    keys: &'a [u64],
}

impl<'a, S: Copy> Sorted<'a, S> {
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = &'a Pending<S>> + Clone {
        self.keys.iter().map(move |&key| &self.items[key as u32 as usize])
    }

    pub fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        self.keys.chunks(size).map(move |keys| Self { keys, ..self })
    }
}

impl<S: Copy> TimeOrder<S> {
    #[inline]
    pub fn add(&mut self, step: S, handlings: impl IntoIterator<Item = Handling>) {
        self.added.extend(handlings.into_iter().map(|handling| Pending { handling, step }));
    }

    pub fn waiting(&self) -> &[Pending<S>] {
        &self.added
    }

    /// Hands over what came before `until`, and keeps the rest.
    pub fn take_before(&mut self, until: Nanos) -> Sorted<'_, S> {
        std::mem::swap(&mut self.added, &mut self.taken);
        self.added.clear();
        self.sort();
        let items = &self.taken[..];
        let due = self.keys.partition_point(|&it| items[it as u32 as usize].handling.at < until);
        self.added.extend(Sorted { items, keys: &self.keys[due..] }.iter());
        Sorted { items, keys: &self.keys[..due] }
    }

    /// Times are spread over the block, so two rounds of a radix sort leave few ties to settle.
    fn sort(&mut self) {
        let Self { taken: items, keys, spare_keys, .. } = self;
        keys.clear();
        keys.extend(items.iter().map(|it| it.handling.at));
        if keys.is_empty() {
            return;
        }
        let widen = |(first, last): (Nanos, Nanos), &at: &Nanos| (first.min(at), last.max(at));
        let (first, last) = keys.iter().fold((Nanos::MAX, 0), widen);
        let digit_bits = (items.len().ilog2() / 2 + 3).min(13);
        let shift = (u64::BITS - (last - first).leading_zeros()).saturating_sub(2 * digit_bits);
        keys.iter_mut().zip(0..).for_each(|(key, at)| *key = (*key - first) >> shift << 32 | at);
        spare_keys.resize(keys.len(), 0);
        sort_by_digit(keys, spare_keys, 32, digit_bits);
        sort_by_digit(spare_keys, keys, 32 + digit_bits, digit_bits);
        let handling = |key: &u64| &items[*key as u32 as usize].handling;
        for tied in keys.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|it| it.len() > 1) {
            tied.sort_by(|a, b| {
                let (a, b) = (handling(a), handling(b));
                a.at.cmp(&b.at).then_with(|| a.rank().cmp(&b.rank()))
            });
        }
    }
}

fn sort_by_digit(from: &[u64], to: &mut [u64], shift: u32, bits: u32) {
    let (mut starts, digit) =
        (vec![0u32; 1 << bits], |key: u64| (key >> shift) as usize % (1 << bits));
    from.iter().for_each(|&key| starts[digit(key)] += 1);
    starts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &key in from {
        let start = &mut starts[digit(key)];
        to[*start as usize] = key;
        *start += 1;
    }
}
