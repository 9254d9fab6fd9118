//! The open orders of one stream.

use crate::model::Orders;
use crate::sim::chance::Chance;
use crate::sim::store::{PAGE, Record};

/// Hands out order ids. Each producer takes whole pages in turn with the others, so that its ids
/// do not depend on their traffic.
pub struct OrderIds {
    next: u64,
    /// How many take turns.
    takers: u64,
}

impl OrderIds {
    pub fn new(turn: usize, takers: usize) -> Self {
        Self { next: turn as u64 * PAGE, takers: takers as u64 }
    }

    /// Every id given out so far is lower.
    pub fn upcoming(&self) -> u64 {
        self.next
    }

    #[inline]
    pub fn take(&mut self) -> u64 {
        let id = self.next;
        self.next += 1;
        if self.next.is_multiple_of(PAGE) {
            self.next += (self.takers - 1) * PAGE;
            assert!(self.next < Record::MAX_ORDERS, "the reader limits the number of records");
        }
        id
    }
}

/// A place for one open order.
#[derive(Clone, Copy)]
pub struct Slot {
    /// The order, above 24 bits that hold its partition if every record of it goes there.
    order_and_partition: u64,
    /// Shed records are taken off `events` instead, and so leave no gap in the sequence.
    pub sent: u32,
    pub events: u32,
}

const UNPLACED: u64 = 0xff_ffff;

impl Slot {
    const VACANT: Self = Self { order_and_partition: UNPLACED, sent: 0, events: 0 };

    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.sent < self.events
    }

    #[inline(always)]
    pub fn order(&self) -> u64 {
        self.order_and_partition >> 24
    }

    #[inline(always)]
    pub fn partition(&self) -> Option<usize> {
        Some(self.order_and_partition & UNPLACED).filter(|&it| it != UNPLACED).map(|it| it as usize)
    }

    #[inline]
    pub fn place(&mut self, partition: Option<usize>) {
        self.order_and_partition = self.order() << 24 | partition.map_or(UNPLACED, |it| it as u64);
    }
}

pub struct OpenOrders {
    pub slots: Vec<Slot>,
    /// Surplus slots go as their orders finish.
    wanted: usize,
    shape: Orders,
    lengths: Chance,
}

impl OpenOrders {
    pub fn new(shape: Orders, lengths: Chance) -> Self {
        Self { slots: Vec::new(), wanted: 0, shape, lengths }
    }

    pub fn set_rate(&mut self, rate: f64) {
        self.wanted = self.shape.open_at(rate) as usize;
        self.slots.resize(self.slots.len().max(self.wanted), Slot::VACANT);
    }

    #[inline(always)]
    pub fn index_for(&self, bits: u32) -> usize {
        ((u64::from(bits) * self.slots.len() as u64) >> 32) as usize
    }

    /// The index of the slot that `bits` picks, with a new order in it if its last has finished.
    #[inline]
    pub fn draw(&mut self, bits: u32, ids: &mut OrderIds) -> usize {
        loop {
            let index = self.index_for(bits);
            if self.slots[index].is_open() {
                return index;
            }
            if self.slots.len() > self.wanted {
                self.slots.swap_remove(index);
                continue;
            }
            let (order, Orders { min_events, max_events, .. }) = (ids.take(), self.shape);
            let mut events = min_events;
            if max_events > min_events {
                events += self.lengths.below(order, u64::from(max_events - min_events) + 1) as u32;
            }
            let order_and_partition = order << 24 | UNPLACED;
            self.slots[index] = Slot { order_and_partition, sent: 0, events };
            return index;
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().filter(|slot| slot.is_open()).map(Slot::order)
    }
}
