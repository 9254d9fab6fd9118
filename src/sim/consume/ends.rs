//! When an attempt is over: its handler, its call to a downstream and its delivery must all be.

use crate::units::Nanos;

#[derive(Clone, Copy, Default)]
pub struct Ends {
    pub handler: Nanos,
    pub call: Nanos,
    pub delivery: Nanos,
}

impl Ends {
    /// For an attempt that waits for nothing shared.
    #[inline(always)]
    pub fn alone(handler: Nanos) -> Self {
        Self { handler, call: 0, delivery: 0 }
    }

    /// A wait for a broker does not count as work.
    #[inline(always)]
    pub fn busy_until(self) -> Nanos {
        self.handler.max(self.call)
    }

    #[inline(always)]
    pub fn finish(self) -> Nanos {
        self.busy_until().max(self.delivery)
    }

    /// Puts off what is not over at `now`, and returns the work that this adds.
    pub fn delay(&mut self, by: Nanos, now: Nanos) -> Nanos {
        let is_busy = self.busy_until() > now;
        for end in [&mut self.handler, &mut self.call, &mut self.delivery] {
            *end += if *end > now { by } else { 0 };
        }
        if is_busy { by } else { 0 }
    }

    /// Shortens what is left at `now` of its call and of its delivery to these shares, and returns
    /// the work that this saves.
    pub fn hurry(&mut self, now: Nanos, shares: [f64; 2]) -> Nanos {
        let before = self.busy_until();
        for (end, share) in [&mut self.call, &mut self.delivery].into_iter().zip(shares) {
            if *end > now && share < 1.0 {
                *end = now + (((*end - now) as f64 * share) as Nanos).max(1);
            }
        }
        before - self.busy_until()
    }
}
