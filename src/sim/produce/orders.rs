//! A producer's open orders, which turn arrivals into records.

use std::hint::{black_box, select_unpredictable};

use super::arrivals::Arrived;
use crate::model;
use crate::sim::chance::Chance;
use crate::sim::store::{PAGE, Record};

/// Hands out order ids. Each producer takes whole pages in turn with the others, so that its ids
/// do not depend on their traffic.
#[derive(Clone, Copy)]
pub struct OrderIds {
    /// Every id given out so far is lower.
    pub next: u64,
    page_end: u64,
    /// How many take turns.
    takers: u64,
}

impl OrderIds {
    pub fn new(turn: usize, takers: usize) -> Self {
        let next = turn as u64 * PAGE;
        Self { next, page_end: next + PAGE, takers: takers as u64 }
    }

    /// The next id, which is used up if `take`.
    #[inline(always)]
    pub fn offer(&mut self, take: bool) -> u64 {
        let id = self.next;
        self.next += u64::from(take);
        if self.next == self.page_end {
            self.page_end += self.takers * PAGE;
            self.next = self.page_end - PAGE;
            assert!(self.next < Record::MAX_ORDERS, "the reader limits the number of records");
        }
        id
    }
}

/// An order's latest event: the order in 40 bits, its partition in 16, and the low 8 bits of the
/// number of events so far. There is one for every open order, so its size decides the speed.
#[derive(Clone, Copy, Default)]
struct Event(u64);

impl Event {
    /// Stands for a partition that is chosen record by record, or is yet to be chosen.
    const UNPLACED: u64 = 0xffff << 8;

    #[inline(always)]
    fn order(self) -> u64 {
        self.0 >> 24
    }

    #[inline(always)]
    fn partition(self) -> Option<usize> {
        (self.0 & Self::UNPLACED != Self::UNPLACED).then_some(usize::from((self.0 >> 8) as u16))
    }

    #[inline(always)]
    fn place(&mut self, partition: usize) {
        self.0 = self.0 & !Self::UNPLACED | ((partition as u64) << 8).min(Self::UNPLACED);
    }
}

/// A few hundred new records, on their way to the logs.
#[derive(Default)]
pub struct Stride {
    pub arrived: Arrived,
    /// Each with the number of its order's earlier events.
    events: Vec<Event>,
    /// That number in full, if orders vary in length or are long.
    seqs: Vec<u32>,
    /// Room for the indices of records whose orders have no partition.
    unplaced: Vec<u32>,
    /// Whether every record has a partition.
    pub is_placed: bool,
    first_stream: usize,
}

impl Stride {
    /// The records from `first` on, each with its partition if it has one.
    #[inline(always)]
    pub fn records(&self, first: usize) -> impl Iterator<Item = (Record, Option<usize>)> {
        let arrivals = self.arrived.times[first..].iter().zip(&self.arrived.picks[first..]);
        arrivals.zip(&self.events[first..]).map(|((&time, &pick), &event)| {
            let stream = self.first_stream + (pick >> 32) as usize;
            (Record::new(time, event.order(), stream, event.0 as u8), event.partition())
        })
    }

    /// A record's place in its order.
    #[inline(always)]
    pub fn seq(&self, index: usize) -> u32 {
        self.seqs.get(index).copied().unwrap_or((self.events[index].0 as u8).into())
    }
}

#[derive(Clone, Default)]
struct Stream {
    /// A slot for each open order.
    slots: Vec<Event>,
    /// Each slot's events so far and in all, unless every order has the same few.
    counts: Vec<(u32, u32)>,
    /// Surplus slots go as their orders finish.
    wanted: usize,
    offered: u64,
}

pub struct OpenOrders {
    pub ids: OrderIds,
    first_stream: usize,
    streams: Vec<Stream>,
    shape: model::Orders,
    /// The number of events, if every order has the same and an [`Event`] can count them.
    same_few: Option<u8>,
    lengths: Chance,
}

impl Stream {
    #[inline(always)]
    fn slot_for(&self, pick: u64) -> usize {
        (((pick & 0xffff_ffff) * self.slots.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn is_open(&self, slot: usize, same_few: Option<u8>) -> bool {
        match same_few {
            Some(events) => self.slots[slot].0 as u8 != events,
            None => self.counts[slot].0 < self.counts[slot].1,
        }
    }

    #[inline]
    fn shrink(&mut self, pick: u64, same_few: Option<u8>) {
        while self.slots.len() > self.wanted && !self.is_open(self.slot_for(pick), same_few) {
            if same_few.is_none() {
                self.counts.swap_remove(self.slot_for(pick));
            }
            self.slots.swap_remove(self.slot_for(pick));
        }
    }
}

impl OpenOrders {
    pub fn new(
        shape: model::Orders,
        streams: std::ops::Range<usize>,
        ids: OrderIds,
        lengths: Chance,
    ) -> Self {
        let (first_stream, streams) = (streams.start, vec![Stream::default(); streams.len()]);
        let same_few =
            u8::try_from(shape.max_events).ok().filter(|_| shape.min_events == shape.max_events);
        Self { ids, first_stream, streams, shape, same_few, lengths }
    }

    /// Records a second for each stream.
    pub fn set_rates(&mut self, rates: &[f64]) {
        for (stream, &rate) in self.streams.iter_mut().zip(rates) {
            stream.wanted = self.shape.open_at(rate) as usize;
            let slots = stream.slots.len().max(stream.wanted);
            stream.slots.resize(slots, Event(self.same_few.unwrap_or(0).into()));
            stream.counts.resize(if self.same_few.is_some() { 0 } else { slots }, (0, 0));
        }
    }

    /// Makes each arrival the next event of the order that it picks, or the first of a new one.
    pub fn make_records(&mut self, stride: &mut Stride) {
        // A loop this short has many slots on their way from memory at once.
        let mut touched = 0;
        for &pick in &stride.arrived.picks {
            let stream = &mut self.streams[(pick >> 32) as usize];
            stream.offered += 1;
            touched ^= stream.slots[stream.slot_for(pick)].0;
        }
        black_box(touched);

        let count = stride.arrived.picks.len();
        (stride.first_stream, stride.is_placed) = (self.first_stream, false);
        stride.events.resize(count, Event::default());
        stride.seqs.resize(if self.same_few.is_some() { 0 } else { count }, 0);
        let shrinking =
            count < self.streams.len() || self.streams.iter().any(|it| it.slots.len() > it.wanted);
        match (self.same_few, shrinking) {
            (Some(events), false) => self.advance(Some(events), false, stride),
            (same_few, _) => self.advance(same_few, true, stride),
        }
    }

    /// Whether an order is new cannot be predicted, so the loop selects where it might branch, and
    /// new orders get their partitions afterwards.
    #[inline(always)]
    fn advance(&mut self, same_few: Option<u8>, shrinking: bool, stride: &mut Stride) {
        let (streams, mut ids) = (&mut self.streams[..], self.ids);
        for (index, (event, &pick)) in
            stride.events.iter_mut().zip(&stride.arrived.picks).enumerate()
        {
            let stream = &mut streams[(pick >> 32) as usize];
            if shrinking {
                stream.shrink(pick, same_few);
            }
            let slot = stream.slot_for(pick);
            let open = stream.is_open(slot, same_few);
            let id = ids.offer(!open);
            event.0 = select_unpredictable(open, stream.slots[slot].0, id << 24 | Event::UNPLACED);
            if same_few.is_some() {
                stream.slots[slot].0 = event.0 + 1;
            } else {
                let spread = u64::from(self.shape.max_events - self.shape.min_events) + 1;
                let fresh = (0, self.shape.min_events + self.lengths.below(id, spread) as u32);
                let (seq, events) = select_unpredictable(open, stream.counts[slot], fresh);
                (stride.seqs[index], stream.counts[slot]) = (seq, (seq + 1, events));
                stream.slots[slot].0 = event.0 & !0xff | u64::from((seq + 1) as u8);
            }
        }
        self.ids = ids;
    }

    /// Asks `choose` for the partition of each record whose order has none, and whether the order
    /// can keep it.
    #[inline]
    pub fn place(
        &mut self,
        stride: &mut Stride,
        mut choose: impl FnMut(Record) -> Option<(usize, bool)>,
    ) {
        stride.unplaced.resize(stride.events.len(), 0);
        let (events, unplaced) = (&mut stride.events[..], &mut stride.unplaced[..]);
        let mut listed = 0;
        for (index, event) in events.iter().enumerate() {
            unplaced[listed] = index as u32;
            listed += usize::from(event.partition().is_none());
        }
        stride.is_placed = true;
        for &index in &unplaced[..listed] {
            let (pick, event) = (stride.arrived.picks[index as usize], &mut events[index as usize]);
            let number = (pick >> 32) as usize;
            let time = stride.arrived.times[index as usize];
            if let Some((partition, lasting)) =
                choose(Record::new(time, event.order(), self.first_stream + number, 0))
            {
                let stream = &mut self.streams[number];
                let slot = stream.slot_for(pick);
                if lasting && stream.slots[slot].order() == event.order() {
                    stream.slots[slot].place(partition);
                }
                event.place(partition);
            }
            stride.is_placed &= event.partition().is_some();
        }
    }

    pub fn forget_places(&mut self) {
        let slots = self.streams.iter_mut().flat_map(|stream| &mut stream.slots);
        slots.for_each(|slot| slot.0 |= Event::UNPLACED);
    }

    pub fn open(&self) -> impl Iterator<Item = u64> {
        self.streams.iter().flat_map(|stream| {
            let open = (0..stream.slots.len()).filter(|&slot| stream.is_open(slot, self.same_few));
            open.map(|slot| stream.slots[slot].order())
        })
    }

    /// Records made so far, by stream.
    pub fn offered(&self) -> impl Iterator<Item = u64> {
        self.streams.iter().map(|stream| stream.offered)
    }

    pub fn bytes(&self) -> usize {
        self.streams.iter().map(|it| size_of_val(&it.slots[..]) + size_of_val(&it.counts[..])).sum()
    }
}
