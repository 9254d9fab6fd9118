//! Puts a block's handlings in time order, where several consumers can work on one sequence.

use crate::sim::handling::Handling;
use crate::sim::time_sort::TimeSort;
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
    order: TimeSort,
}

impl<S> Default for TimeOrder<S> {
    fn default() -> Self {
        Self { added: Vec::new(), taken: Vec::new(), order: TimeSort::default() }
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
        let items = &self.taken[..];
        let rank = |index: usize| (items[index].handling.at, items[index].handling.rank());
        self.order.sort(items.iter().map(|it| it.handling.at), rank);
        let keys = self.order.indices();
        let due = keys.partition_point(|&it| items[it as u32 as usize].handling.at < until);
        self.added.extend(Sorted { items, keys: &keys[due..] }.iter());
        Sorted { items, keys: &keys[..due] }
    }
}
