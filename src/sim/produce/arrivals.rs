//! When a producer's records are created, and by which of its streams.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::model::Arrivals as Kind;
use crate::sim::chance::{Chance, Exponential, Weighted};
use crate::sim::pace::{Fine, Pace};
use crate::units::Nanos;

/// The arrivals of one block, in time order.
#[derive(Default)]
pub struct Block {
    pub times: Vec<Nanos>,
    /// A stream in the high half, and in the low half random bits that pick one of its orders.
    pub picks: Vec<u64>,
}

pub struct Arrivals {
    kind: Kind,
    /// One for all streams if arrivals are Poisson, and one for each if they are steady.
    clocks: Vec<Clock>,
    shares: Weighted,
    gaps: Chance,
    picks: Chance,
    count: u64,
}

struct Clock {
    rate: f64,
    next: Fine,
    /// While the rate is zero: what was left until the next arrival, in mean gaps.
    left: f64,
}

impl Clock {
    fn stopped(left: f64) -> Self {
        Self { rate: 0.0, next: Fine::NEVER, left }
    }

    /// The wait under way shrinks or stretches with the rate.
    fn set_rate(&mut self, now: Nanos, rate: f64) {
        if rate == self.rate {
            return;
        }
        if self.rate > 0.0 {
            self.left = self.next.seconds_after(now) * self.rate;
        }
        self.next = if rate > 0.0 { Fine::after(now, self.left / rate) } else { Fine::NEVER };
        self.rate = rate;
    }
}

impl Arrivals {
    pub fn new(kind: Kind, streams: usize, chance: Chance) -> Self {
        let gaps = chance.named("gaps");
        let clocks = match kind {
            Kind::Poisson => vec![Clock::stopped(-libm::log1p(-gaps.unit(0)))],
            // Staggered, so that streams of one pace do not arrive in bunches.
            Kind::Steady => {
                (0..streams).map(|stream| Clock::stopped(stream as f64 / streams as f64)).collect()
            }
        };
        let picks = chance.named("picks");
        Self { kind, clocks, shares: Weighted::default(), gaps, picks, count: 0 }
    }

    /// Records a second for each stream.
    pub fn set_rates(&mut self, now: Nanos, rates: &[f64]) {
        if self.kind == Kind::Steady {
            self.clocks.iter_mut().zip(rates).for_each(|(clock, &rate)| clock.set_rate(now, rate));
        } else {
            self.clocks[0].set_rate(now, rates.iter().sum());
            self.shares = Weighted::new(rates.iter().copied());
        }
    }

    /// Replaces `block` with the arrivals before `until`.
    pub fn fill(&mut self, until: Nanos, block: &mut Block) {
        block.times.clear();
        block.picks.clear();
        if self.kind == Kind::Steady {
            self.fill_steady(until, block);
        } else {
            self.fill_poisson(until, &mut block.times);
            block.picks.resize(block.times.len(), 0);
            draw_picks(self.picks, self.count, &self.shares, &mut block.picks);
        }
        self.count += block.times.len() as u64;
    }

    fn fill_poisson(&mut self, until: Nanos, times: &mut Vec<Nanos>) {
        let clock = &mut self.clocks[0];
        let gaps = Exponential::new(1e9 / clock.rate);
        let mut next = clock.next.floor();
        while next < until {
            let first = times.len();
            let expected = ((until - next) as f64 * clock.rate / 1e9) as usize;
            times.resize(first + expected.clamp(8, 1024), 0);
            gaps.fill(self.gaps, self.count + first as u64 + 1, &mut times[first..]);
            let mut kept = first;
            for slot in &mut times[first..] {
                if next >= until {
                    break;
                }
                (*slot, next) = (next, next + *slot);
                kept += 1;
            }
            times.truncate(kept);
            clock.next = Fine::at(next);
        }
    }

    fn fill_steady(&mut self, until: Nanos, block: &mut Block) {
        let due = self.clocks.iter().enumerate().map(|(stream, it)| (it.next.floor(), stream));
        let mut due: BinaryHeap<_> = due.filter(|&(time, _)| time < until).map(Reverse).collect();
        let paces: Vec<Pace> = self.clocks.iter().map(|clock| Pace::of_rate(clock.rate)).collect();
        while let Some(mut first) = due.peek_mut().filter(|first| first.0.0 < until) {
            let (time, stream) = first.0;
            let index = self.count + block.times.len() as u64;
            block.times.push(time);
            block.picks.push((stream as u64) << 32 | self.picks.bits(index) & 0xffff_ffff);
            let next = &mut self.clocks[stream].next;
            *next = *next + paces[stream];
            first.0.0 = next.floor();
        }
    }
}

vectorised! {
    fn draw_picks(chance: Chance, first: u64, shares: &Weighted, picks: &mut [u64]) {
        for (index, pick) in picks.iter_mut().enumerate() {
            *pick = chance.bits(first + index as u64);
        }
        for pick in picks {
            *pick = u64::from(shares.pick(*pick)) << 32 | *pick & 0xffff_ffff;
        }
    }
}
