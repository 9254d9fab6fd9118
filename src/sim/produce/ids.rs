//! Numbers for new orders.

use crate::model::ORDERS_PER_TURN;
use crate::sim::store::Record;

/// Hands out order ids. Each producer takes a few thousand in turn with the others, so that its ids
/// do not depend on their traffic.
#[derive(Clone, Copy)]
pub struct OrderIds {
    /// Every id given out so far is lower.
    pub next: u64,
    turn_end: u64,
    /// How many take turns.
    takers: u64,
}

impl OrderIds {
    pub fn new(turn: usize, takers: usize) -> Self {
        let next = turn as u64 * ORDERS_PER_TURN;
        Self { next, turn_end: next + ORDERS_PER_TURN, takers: takers as u64 }
    }

    /// The next id, which is used up if `take`.
    #[inline(always)]
    pub fn offer(&mut self, take: bool) -> u64 {
        let id = self.next;
        self.next += u64::from(take);
        if self.next == self.turn_end {
            self.turn_end += self.takers * ORDERS_PER_TURN;
            self.next = self.turn_end - ORDERS_PER_TURN;
            assert!(self.next < Record::MAX_ORDERS, "the reader limits the number of records");
        }
        id
    }
}
