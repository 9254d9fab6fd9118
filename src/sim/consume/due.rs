//! Things that wait, such as a consumer's partitions for their next record, by when they are due.

use crate::sim::turns::{Player, Tournament};
use crate::units::Nanos;

const SEAT_BITS: u32 = 24;
const NONE: (Nanos, u64) = (Nanos::MAX, u64::MAX);

/// Each thing is a number below 2^40, and the lower goes first in a tie.
pub struct Due {
    /// Each is a time, and a number above its seat in the tournament.
    first: (Nanos, u64),
    all: Tournament<(Nanos, u64)>,
    vacant: Vec<u32>,
}

impl Default for Due {
    fn default() -> Self {
        Self { first: NONE, all: Tournament::default(), vacant: Vec::new() }
    }
}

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
        self.first.0
    }

    #[inline(always)]
    pub fn first(&self) -> usize {
        number_of(self.first)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.all.players().len() - self.vacant.len()
    }

    /// Each time with its number and its seat, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Nanos, usize, usize)> {
        let taken = self.all.players().iter().filter(|&&it| it != NONE);
        taken.map(|&it| (it.0, number_of(it), seat_of(it)))
    }

    /// Returns its seat, which is a small number that nothing else has meanwhile.
    #[inline(always)]
    pub fn add(&mut self, time: Nanos, number: u64) -> usize {
        let seat = self.vacant.pop().unwrap_or_else(|| self.grow());
        let new = (time, number << SEAT_BITS | u64::from(seat));
        // The caller's next step then need not wait for the rounds to be played.
        self.first = self.first.lower(new);
        self.all.set(seat as usize, new);
        seat as usize
    }

    #[inline(always)]
    pub fn put_off_first(&mut self, time: Nanos) {
        self.first = self.all.set(seat_of(self.first), (time, self.first.1));
    }

    /// Returns the seat that it had.
    #[inline(always)]
    pub fn remove_first(&mut self) -> usize {
        let seat = seat_of(self.first);
        self.vacate(seat);
        seat
    }

    /// Does nothing unless `number` has this seat.
    #[inline]
    pub fn remove(&mut self, seat: usize, number: usize) {
        if self.all.players().get(seat).is_some_and(|&it| number_of(it) == number) {
            self.vacate(seat);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        for seat in 0..self.all.players().len() {
            let it = self.all.players()[seat];
            if it != NONE && !keep(number_of(it)) {
                self.vacate(seat);
            }
        }
    }

    #[inline(always)]
    fn vacate(&mut self, seat: usize) {
        self.vacant.push(seat as u32);
        self.first = self.all.set(seat, NONE);
    }

    /// Doubles the number of seats, and returns one of the new ones.
    #[cold]
    fn grow(&mut self) -> u32 {
        let count = self.all.players().len();
        let mut all = Tournament::new(2 * count, NONE);
        self.all.players().iter().enumerate().for_each(|(seat, &it)| _ = all.set(seat, it));
        self.vacant.extend(count as u32 + 1..all.players().len() as u32);
        self.all = all;
        count as u32
    }
}
