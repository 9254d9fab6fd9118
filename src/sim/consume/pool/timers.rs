//! When a pool's attempts and back-offs end.
//!
//! A timer that fits in one word with its seat is twice as quick to keep in order. That leaves no
//! room for its ticket, so timers that tie move to a second list, as do those that find no seat.

use super::dispatch::Ticket;
use crate::scenario::limits;
use crate::sim::consume::due::Due;
use crate::sim::fast_path::FastPath;
use crate::sim::turns::Seats;
use crate::units::Nanos;

const SEAT_BITS: u32 = 9;
/// No run lasts until this time, which is the last that fits above a seat.
const LAST: Nanos = u64::MAX >> SEAT_BITS;
const _: () = assert!(limits::DURATION < LAST);

#[derive(Clone, Copy)]
pub struct Timer {
    pub time: Nanos,
    pub ticket: Ticket,
}

/// A job has at most one timer. Of those for one time, the lowest ticket comes first.
pub struct Timers {
    next: Nanos,
    /// Each is a time above its seat.
    short: Seats<u64>,
    long: Due,
    /// The job at each seat of those two.
    tickets: [Vec<Ticket>; 2],
}

impl Default for Timers {
    fn default() -> Self {
        let (short, long, tickets) = Default::default();
        Self { next: Nanos::MAX, short, long, tickets }
    }
}

#[inline(always)]
fn seat(tickets: &mut Vec<Ticket>, seat: usize, ticket: Ticket) {
    if tickets.len() <= seat {
        tickets.resize(seat + 1, ticket);
    }
    tickets[seat] = ticket;
}

impl Timers {
    /// `Nanos::MAX` if none is set.
    #[inline(always)]
    pub fn next(&self) -> Nanos {
        self.next
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.short.count() + self.long.count()
    }

    #[inline(always)]
    pub fn push(&mut self, timer @ Timer { time, ticket }: Timer) {
        self.next = self.next.min(time);
        if time < LAST && self.short.count() < 1 << SEAT_BITS && FastPath::ShortTimers.take() {
            let own = self.short.add(|seat| time << SEAT_BITS | seat);
            seat(&mut self.tickets[0], own, ticket);
        } else {
            self.push_long(timer);
        }
    }

    #[inline(never)]
    fn push_long(&mut self, Timer { time, ticket }: Timer) {
        seat(&mut self.tickets[1], self.long.add(time, ticket.number()), ticket);
    }

    /// One must be set.
    #[inline(always)]
    pub fn pop(&mut self) -> Timer {
        let time = self.next;
        if time < self.long.next_time() {
            let timer = self.pop_short();
            if self.next > time {
                return timer;
            }
            self.push_long(timer);
        }
        self.pop_long(time)
    }

    #[inline(always)]
    fn pop_short(&mut self) -> Timer {
        let first = self.short.first();
        let own = first as usize % (1 << SEAT_BITS);
        self.short.vacate(own);
        self.find_next();
        Timer { time: first >> SEAT_BITS, ticket: self.tickets[0][own] }
    }

    #[inline(never)]
    fn pop_long(&mut self, time: Nanos) -> Timer {
        while self.next_short() == time {
            let tied = self.pop_short();
            self.push_long(tied);
        }
        let ticket = self.tickets[1][self.long.remove_first()];
        self.find_next();
        Timer { time, ticket }
    }

    #[inline(always)]
    fn next_short(&self) -> Nanos {
        let time = self.short.first() >> SEAT_BITS;
        if time == LAST { Nanos::MAX } else { time }
    }

    #[inline(always)]
    fn find_next(&mut self) {
        self.next = self.next_short().min(self.long.next_time());
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Timer> {
        let short = self.short.iter().map(|(seat, it)| (it >> SEAT_BITS, self.tickets[0][seat]));
        let long = self.long.iter().map(|(time, _, seat)| (time, self.tickets[1][seat]));
        short.chain(long).map(|(time, ticket)| Timer { time, ticket })
    }
}

impl FromIterator<Timer> for Timers {
    fn from_iter<I: IntoIterator<Item = Timer>>(all: I) -> Self {
        let mut timers = Self::default();
        all.into_iter().for_each(|timer| timers.push(timer));
        timers
    }
}
