//! When a pool's attempts and back-offs end.
//!
//! A timer that fits in one word with its seat is quicker to keep in order. That leaves no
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
    narrow: Seats<u64>,
    wide: Due,
    /// The job at each seat of those two.
    narrow_tickets: Vec<Ticket>,
    wide_tickets: Vec<Ticket>,
}

impl Default for Timers {
    fn default() -> Self {
        let (narrow, wide, narrow_tickets, wide_tickets) = Default::default();
        Self { next: Nanos::MAX, narrow, wide, narrow_tickets, wide_tickets }
    }
}

#[inline(always)]
fn note_ticket(tickets: &mut Vec<Ticket>, seat: usize, ticket: Ticket) {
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
        self.narrow.count() + self.wide.count()
    }

    #[inline(always)]
    pub fn push(&mut self, timer @ Timer { time, ticket }: Timer) {
        self.next = self.next.min(time);
        if time < LAST && self.narrow.count() < 1 << SEAT_BITS && FastPath::NarrowTimers.take() {
            let own = self.narrow.add(|seat| time << SEAT_BITS | seat);
            note_ticket(&mut self.narrow_tickets, own, ticket);
        } else {
            self.push_wide(timer);
        }
    }

    #[inline(never)]
    fn push_wide(&mut self, Timer { time, ticket }: Timer) {
        note_ticket(&mut self.wide_tickets, self.wide.add(time, ticket.number()), ticket);
    }

    /// One must be set.
    #[inline(always)]
    pub fn pop(&mut self) -> Timer {
        let time = self.next;
        if time < self.wide.next_time() {
            let timer = self.pop_narrow();
            if self.next > time {
                return timer;
            }
            self.push_wide(timer);
        }
        self.pop_wide(time)
    }

    #[inline(always)]
    fn pop_narrow(&mut self) -> Timer {
        let first = self.narrow.first();
        let own = first as usize % (1 << SEAT_BITS);
        self.narrow.vacate(own);
        self.find_next();
        Timer { time: first >> SEAT_BITS, ticket: self.narrow_tickets[own] }
    }

    #[inline(never)]
    fn pop_wide(&mut self, time: Nanos) -> Timer {
        while self.next_narrow() == time {
            let tied = self.pop_narrow();
            self.push_wide(tied);
        }
        let ticket = self.wide_tickets[self.wide.remove_first()];
        self.find_next();
        Timer { time, ticket }
    }

    #[inline(always)]
    fn next_narrow(&self) -> Nanos {
        let time = self.narrow.first() >> SEAT_BITS;
        if time == LAST { Nanos::MAX } else { time }
    }

    #[inline(always)]
    fn find_next(&mut self) {
        self.next = self.next_narrow().min(self.wide.next_time());
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Timer> {
        let narrow =
            self.narrow.iter().map(|(seat, it)| (it >> SEAT_BITS, self.narrow_tickets[seat]));
        let wide = self.wide.iter().map(|(time, _, seat)| (time, self.wide_tickets[seat]));
        narrow.chain(wide).map(|(time, ticket)| Timer { time, ticket })
    }
}

impl FromIterator<Timer> for Timers {
    fn from_iter<I: IntoIterator<Item = Timer>>(all: I) -> Self {
        let mut timers = Self::default();
        all.into_iter().for_each(|timer| timers.push(timer));
        timers
    }
}
