//! When a pool's attempts and back-offs end.

use super::dispatch::Ticket;
use crate::sim::consume::due::Due;
use crate::units::Nanos;

#[derive(Clone, Copy)]
pub struct Timer {
    pub time: Nanos,
    pub ticket: Ticket,
}

/// A job has at most one timer.
#[derive(Default)]
pub struct Timers {
    due: Due,
    /// The job at each seat of `due`.
    tickets: Vec<Ticket>,
}

impl Timers {
    /// `Nanos::MAX` if none is set.
    #[inline(always)]
    pub fn next(&self) -> Nanos {
        self.due.next_time()
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.due.count()
    }

    #[inline(always)]
    pub fn push(&mut self, Timer { time, ticket }: Timer) {
        let seat = self.due.add(time, ticket.number());
        if self.tickets.len() <= seat {
            self.tickets.resize(seat + 1, ticket);
        }
        self.tickets[seat] = ticket;
    }

    /// One must be set.
    #[inline(always)]
    pub fn pop(&mut self) -> Timer {
        Timer { time: self.next(), ticket: self.tickets[self.due.remove_first()] }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Timer> {
        self.due.iter().map(|(time, _, seat)| Timer { time, ticket: self.tickets[seat] })
    }
}

impl FromIterator<Timer> for Timers {
    fn from_iter<I: IntoIterator<Item = Timer>>(all: I) -> Self {
        let mut timers = Self::default();
        all.into_iter().for_each(|timer| timers.push(timer));
        timers
    }
}
