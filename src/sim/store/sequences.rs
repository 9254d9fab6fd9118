//! How far each order, or each tenant, has come in its sequence.
//!
//! Mergers, sinks and the checker each keep such a table of their own.

use std::hint::black_box;

use super::{Counts, Entry, LiveOrders, Pages, Record};
use crate::model::{OrderedBy, Producer, Setup};
use crate::sim::catalog::Catalog;

/// A record's place in the sequence of its order or its tenant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The order or the tenant.
    pub value: u64,
    /// The first record has place 0.
    pub seq: u64,
}

/// This stands for the place of a record that is in no sequence.
const NOWHERE: Place = Place { value: u64::MAX, seq: 0 };

/// A table of at most so many bytes stays in a core's own cache.
const CACHED: usize = 1 << 18;

pub struct Sequences {
    pub by: OrderedBy,
    /// For each value, one past the highest place seen.
    next: Next,
}

enum Next {
    /// A [`Record`]'s own bits hold its whole place.
    Short(Pages<u8>),
    Long(Counts),
}

/// The records of a list that were not simply next in their sequence.
#[derive(Default)]
pub struct OutOfTurn {
    pub ahead: Vec<Turn>,
    pub behind: Vec<Turn>,
    /// A buffer for the records' places.
    places: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
pub struct Turn {
    /// The record's index in the list.
    pub index: usize,
    /// The place that was next when it came.
    pub next: u64,
}

/// Whether an order can have more events than a record's own sequence bits count.
pub fn has_long_orders(setup: &Setup) -> bool {
    setup.producers.iter().any(|producer| producer.orders.max_events > u8::MAX.into())
}

/// Whether all orders are of fixed sets, and so few that their counts stay in a core's own cache.
pub fn has_few_orders(setup: &Setup) -> bool {
    let orders = |it: &Producer| it.orders.fixed.map(|set| set.total(&setup.producers[set.owner]));
    let total: Option<u64> = setup.producers.iter().map(orders).sum();
    total.is_some_and(|total| total <= Counts::FEW_KEYS)
}

impl Sequences {
    pub fn new(by: OrderedBy, setup: &Setup, catalog: &Catalog) -> Self {
        let short = by == OrderedBy::Order && !has_long_orders(setup);
        let is_few =
            if by == OrderedBy::Tenant { catalog.has_few_tenants() } else { has_few_orders(setup) };
        let next =
            if short { Next::Short(Pages::default()) } else { Next::Long(Counts::new(is_few)) };
        Self { by, next }
    }

    #[inline]
    pub fn next(&self, value: u64) -> u64 {
        match &self.next {
            Next::Short(pages) => pages.get(value).into(),
            Next::Long(counts) => counts.get(value),
        }
    }

    /// Notes that a place has been seen, and returns what was next before.
    #[inline]
    pub fn advance(&mut self, Place { value, seq }: Place) -> u64 {
        match &mut self.next {
            Next::Short(pages) => {
                let next = pages.at(value);
                std::mem::replace(next, (*next).max(seq as u8 + 1)).into()
            }
            Next::Long(counts) => counts.raise(value, |next| next.max(seq + 1)),
        }
    }

    /// Advances over some of the first `records`, each of which is `wanted` and next in its order.
    /// Returns their number.
    #[inline]
    pub fn advance_in_turn(
        &mut self,
        records: &[Record],
        wanted: impl Fn(Record) -> bool,
    ) -> usize {
        match (&mut self.next, self.by) {
            (_, OrderedBy::None) => records.len(),
            (Next::Short(pages), _) => pages.update_while(records, |record, next| {
                let fits = *next == record.low_seq() && wanted(record);
                if fits {
                    *next += 1;
                }
                fits
            }),
            (Next::Long(_), _) => 0,
        }
    }

    /// Advances over all `records`, and lists those that came out of turn. `place` gives the place
    /// of the record at an index, for sequences that are too long for a record's own bits.
    #[inline]
    pub fn advance_all(
        &mut self,
        records: &[Record],
        place: impl Fn(usize) -> Option<Place>,
        OutOfTurn { ahead, behind, places }: &mut OutOfTurn,
    ) {
        let first = match &mut self.next {
            Next::Long(counts) if self.by != OrderedBy::None && counts.bytes() <= CACHED => {
                let advances = |&index: &usize| {
                    place(index).is_some_and(|Place { value, seq }| {
                        counts.raise(value, |next| next + u64::from(next == seq)) == seq
                    })
                };
                (0..records.len()).take_while(advances).count()
            }
            _ => self.advance_in_turn(records, |_| true),
        };
        ahead.resize(records.len() - first, Turn::default());
        behind.resize(records.len() - first, Turn::default());
        let (lists, mut lengths) = ([&mut ahead[..], &mut behind[..]], [0; 2]);
        // No branch could predict which list a record belongs to, so it is written to both.
        let mut list = |index, seq: u64, next| {
            (lists[0][lengths[0]], lists[1][lengths[1]]) =
                (Turn { index, next }, Turn { index, next });
            lengths = [lengths[0] + usize::from(seq > next), lengths[1] + usize::from(seq < next)];
        };
        match &mut self.next {
            Next::Short(pages) => {
                // A loop this short has many cache misses on their way at once.
                black_box(records[first..].iter().fold(0, |all, it| all ^ pages.get(it.order())));
                for (record, index) in records[first..].iter().zip(first..) {
                    let (next, seq) = (pages.at(record.order()), record.low_seq());
                    list(index, seq.into(), std::mem::replace(next, (*next).max(seq + 1)).into());
                }
            }
            Next::Long(counts) => {
                places.clear();
                places.extend((first..records.len()).map(|it| place(it).unwrap_or(NOWHERE)));
                counts.warm_up(places.iter().map(|it| it.value));
                for (&Place { value, seq }, index) in places.iter().zip(first..) {
                    if value != NOWHERE.value {
                        list(index, seq, counts.raise(value, |next| next.max(seq + 1)));
                    }
                }
            }
        }
        ahead.truncate(lengths[0]);
        behind.truncate(lengths[1]);
    }

    /// Reads these records' places in a loop so short that the cache misses overlap.
    #[inline]
    pub fn warm_up<'e>(&self, entries: impl Iterator<Item = &'e Entry>) {
        let next = |it: &Entry| match self.by {
            OrderedBy::Order => self.next(it.record.order()),
            _ => it.tenant().map_or(0, |tenant| self.next(tenant.into())),
        };
        if self.by != OrderedBy::None {
            black_box(entries.fold(0, |all, it| all ^ next(it)));
        }
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        match (&mut self.next, self.by) {
            (_, OrderedBy::Tenant) => {}
            (Next::Short(pages), _) => pages.keep_only(live),
            (Next::Long(counts), _) => counts.keep_only(live),
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.next {
            Next::Short(pages) => pages.bytes(),
            Next::Long(counts) => counts.bytes(),
        }
    }
}
