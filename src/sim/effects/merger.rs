//! A buffer after the handlers that puts each order's or tenant's records back in sequence.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::model::{self, Setup};
use crate::sim::catalog::Catalog;
use crate::sim::handling::Handling;
use crate::sim::store::{LiveOrders, Place, Record, Sequences, table_bytes};
use crate::units::Nanos;

pub struct Merger {
    limits: model::Merger,
    released: Sequences,
    waiting: FxHashMap<Place, Handling>,
    /// When each record came, if there is a limit. Some of these records have left already.
    arrivals: VecDeque<(Nanos, Place)>,
    /// No record of this value or a higher one has ever waited here.
    values_end: u64,
    /// The most that waited since the meter last took this.
    pub peak: u64,
    /// The number of gaps that it gave up on.
    pub gaps: u64,
}

impl Merger {
    pub fn new(group: &model::Group, setup: &Setup, catalog: &Catalog) -> Option<Self> {
        let (limits, released) = (group.merger?, Sequences::new(group.ordered_by, setup, catalog));
        let (waiting, arrivals) = Default::default();
        Some(Self { limits, released, waiting, arrivals, values_end: 0, peak: 0, gaps: 0 })
    }

    pub fn can_give_up(&self) -> bool {
        self.limits.can_give_up()
    }

    /// Takes a record's first handling, and adds whatever may now go on to `out`.
    pub fn accept(&mut self, handling: &Handling, catalog: &Catalog, out: &mut Vec<Handling>) {
        let Some(place) = catalog.sequence_of(&handling.entry, self.released.by) else {
            return out.push(*handling);
        };
        if place.seq <= self.released.next(place.value) {
            self.released.advance(place);
            out.push(*handling);
            return self.release(place, handling.at, out);
        }
        self.waiting.insert(place, *handling);
        self.values_end = self.values_end.max(place.value + 1);
        if self.can_give_up() {
            self.arrivals.push_back((handling.at, place));
        }
        self.peak = self.peak.max(self.held().min(self.limits.buffer.unwrap_or(u64::MAX)));
    }

    /// Lets some of the first `records` through, each of which is `wanted`, is next in its order
    /// and frees no other. Returns their number.
    #[inline]
    pub fn bypass(&mut self, records: &[Record], wanted: impl Fn(Record) -> bool) -> usize {
        self.released.advance_in_turn(records, |it| it.order() >= self.values_end && wanted(it))
    }

    /// The record that can wait no longer at `now`, after the time from which that is so.
    pub fn overdue(&mut self, now: Nanos) -> Option<(Nanos, Place)> {
        while self.arrivals.pop_front_if(|it| !self.waiting.contains_key(&it.1)).is_some() {}
        let &(since, place) = self.arrivals.front()?;
        if self.limits.buffer.is_some_and(|limit| self.held() > limit) {
            return Some((now, place));
        }
        Some((since + self.limits.timeout?, place)).filter(|&(at, _)| at <= now)
    }

    /// Adds to `out` the value's waiting records up to `last`, and those that follow without a gap.
    pub fn release(&mut self, last: Place, at: Nanos, out: &mut Vec<Handling>) {
        while last.value < self.values_end
            && let next = self.released.next(last.value)
            && let mut places = (next..=last.seq.max(next)).map(|seq| Place { seq, ..last })
            && let Some((place, handling)) = places.find_map(|it| self.waiting.remove_entry(&it))
        {
            self.gaps += u64::from(place.seq > next);
            self.released.advance(place);
            out.push(Handling { at, ..handling });
        }
    }

    pub fn held(&self) -> u64 {
        self.waiting.len() as u64
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Handling> {
        self.waiting.values()
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        self.released.keep_only(live);
    }

    pub fn bytes(&self) -> usize {
        table_bytes::<(Place, Handling)>(self.waiting.len(), self.waiting.capacity())
            + self.arrivals.capacity() * size_of::<(Nanos, Place)>()
            + self.released.bytes()
    }
}
