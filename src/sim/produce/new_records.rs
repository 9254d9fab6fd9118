//! New records between their arrival and their logs.

use std::hint::select_unpredictable;

use crate::sim::catalog::TenantId;
use crate::sim::store::Record;
use crate::units::Nanos;

/// An order's latest event: the order in 40 bits, its partition in 16, and the low 8 bits of the
/// number of events so far. There is one for every open order, so its size decides the speed.
#[derive(Clone, Copy, Default)]
pub struct Event(pub u64);

impl Event {
    /// This stands for a partition that is chosen record by record, or is yet to be chosen.
    pub const UNPLACED: u64 = 0xffff << 8;

    /// The event at place `seq` of an order that has no partition.
    #[inline(always)]
    pub fn of(order: u64, seq: u32) -> Self {
        Self(order << 24 | Self::UNPLACED | u64::from(seq as u8))
    }

    /// Returns this event if its order is still `open`, or else the first event of a `new` order.
    #[inline(always)]
    pub fn or_new(self, open: bool, new: u64) -> Self {
        Self(select_unpredictable(open, self.0, Self::of(new, 0).0))
    }

    #[inline(always)]
    pub fn order(self) -> u64 {
        self.0 >> 24
    }

    #[inline(always)]
    pub fn partition(self) -> Option<usize> {
        (self.0 & Self::UNPLACED != Self::UNPLACED).then_some(self.known_partition())
    }

    #[inline(always)]
    pub fn known_partition(self) -> usize {
        usize::from((self.0 >> 8) as u16)
    }

    #[inline(always)]
    pub fn place(&mut self, partition: usize) {
        self.0 = self.0 & !Self::UNPLACED | ((partition as u64) << 8).min(Self::UNPLACED);
    }
}

/// A few hundred new records, on their way to the logs.
#[derive(Default)]
pub struct NewRecords {
    /// When each was created, in rising order.
    pub times: Vec<Nanos>,
    /// The high half is a stream, counted from `first_stream`. The source may use the low half.
    pub picks: Vec<u64>,
    /// Each event holds the low bits of its place in its order.
    pub events: Vec<Event>,
    /// The places in full, if orders vary in length or are long.
    pub seqs: Vec<u32>,
    /// Each record's tenant, if some group needs order per tenant.
    pub tenants: Vec<TenantId>,
    /// Whether every record has a partition.
    pub is_placed: bool,
    pub first_stream: usize,
}

impl NewRecords {
    pub fn clear(&mut self, first_stream: usize) {
        (self.first_stream, self.is_placed) = (first_stream, false);
        self.times.clear();
        self.picks.clear();
        self.events.clear();
        self.seqs.clear();
        self.tenants.clear();
    }

    #[inline(always)]
    pub fn push(&mut self, time: Nanos, pick: u64, event: Event, seq: u32) {
        self.times.push(time);
        self.picks.push(pick);
        self.events.push(event);
        self.seqs.push(seq);
    }

    /// The records from `first` on, each with its partition if it has one.
    #[inline(always)]
    pub fn records(&self, first: usize) -> impl ExactSizeIterator<Item = (Record, Option<usize>)> {
        let arrivals = self.times[first..].iter().zip(&self.picks[first..]);
        arrivals.zip(&self.events[first..]).map(|((&time, &pick), &event)| {
            let stream = self.first_stream + (pick >> 32) as usize;
            (Record::new(time, event.order(), stream, event.0 as u8), event.partition())
        })
    }

    /// The same, where each has a partition.
    #[inline(always)]
    pub fn placed(&self, first: usize) -> impl ExactSizeIterator<Item = (Record, usize)> {
        let records = self.records(first).zip(&self.events[first..]);
        records.map(|((record, _), event)| (record, event.known_partition()))
    }

    /// `all` has an item for each record. This keeps those of the records that have no partition,
    /// with no branch, since which they are cannot be predicted.
    pub fn unplaced<T: Copy + Default>(&self, all: impl Iterator<Item = T>) -> Vec<T> {
        let (mut kept, mut count) = (vec![T::default(); self.times.len()], 0);
        for (item, event) in all.zip(&self.events) {
            (kept[count], count) = (item, count + usize::from(event.partition().is_none()));
        }
        kept.truncate(count);
        kept
    }

    /// Asks `choose` for the partition of every record.
    #[inline(always)]
    pub fn place_each(&mut self, mut choose: impl FnMut(Record) -> Option<usize>) {
        for ((event, &time), &pick) in self.events.iter_mut().zip(&self.times).zip(&self.picks) {
            let stream = self.first_stream + (pick >> 32) as usize;
            if let Some(partition) = choose(Record::new(time, event.order(), stream, 0)) {
                event.place(partition);
            }
        }
    }

    pub fn oldest_order(&self) -> u64 {
        self.events.iter().map(|event| event.order()).fold(u64::MAX, u64::min)
    }

    /// A record's place in its order.
    #[inline(always)]
    pub fn seq(&self, index: usize) -> u32 {
        self.seqs.get(index).copied().unwrap_or((self.events[index].0 as u8).into())
    }
}
