//! Things that wait, such as a consumer's partitions for their next record, by when they are due.

use crate::sim::turns::Seats;
use crate::units::Nanos;

const SEAT_BITS: u32 = 24;

/// Each is a time, and a number below 2^40 above its seat. The lower number goes first in a tie.
#[derive(Default)]
pub struct Due(Seats<(Nanos, u64)>);

#[inline(always)]
fn seat_of((_, tag): (Nanos, u64)) -> usize {
    (tag % (1 << SEAT_BITS)) as usize
}

#[inline(always)]
fn number_of((_, tag): (Nanos, u64)) -> usize {
    (tag >> SEAT_BITS) as usize
}

impl Due {
    /// `Nanos::MAX` if there is none.
    #[inline(always)]
    pub fn next_time(&self) -> Nanos {
        self.0.first().0
    }

    #[inline(always)]
    pub fn first(&self) -> usize {
        number_of(self.0.first())
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.0.count()
    }

    /// Each time with its number and its seat, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Nanos, usize, usize)> {
        self.0.iter().map(|(seat, it)| (it.0, number_of(it), seat))
    }

    /// Returns its seat, which is a small number that nothing else has meanwhile.
    #[inline(always)]
    pub fn add(&mut self, time: Nanos, number: u64) -> usize {
        self.0.add(|seat| (time, number << SEAT_BITS | seat))
    }

    #[inline(always)]
    pub fn put_off_first(&mut self, time: Nanos) {
        let first = self.0.first();
        self.0.replace(seat_of(first), (time, first.1));
    }

    /// Returns the seat that it had.
    #[inline(always)]
    pub fn remove_first(&mut self) -> usize {
        let seat = seat_of(self.0.first());
        self.0.vacate(seat);
        seat
    }

    /// Does nothing unless `number` has this seat.
    #[inline]
    pub fn remove(&mut self, seat: usize, number: usize) {
        if number_of(self.0.get(seat)) == number {
            self.0.vacate(seat);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let others: Vec<_> = self.iter().filter(|&(_, number, _)| !keep(number)).collect();
        others.into_iter().for_each(|(.., seat)| self.0.vacate(seat));
    }
}
