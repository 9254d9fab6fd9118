//! When a producer's records are created, and by which of its streams.

use crate::model::Arrivals as Kind;
use crate::sim::chance::{Chance, Exponential, Weighted};
use crate::sim::pace::{ExactTime, Pace};
use crate::sim::produce::new_records::NewRecords;
use crate::units::Nanos;

/// About as many arrivals are drawn at a time, so that each pass over them stays in cache.
const AT_A_TIME: usize = 512;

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
    next: ExactTime,
    /// The mean gaps that were left until the next arrival when the rate fell to zero.
    left: f64,
}

impl Clock {
    fn stopped(left: f64) -> Self {
        Self { rate: 0.0, next: ExactTime::NEVER, left }
    }

    /// The wait under way shrinks or stretches with the rate.
    fn set_rate(&mut self, now: Nanos, rate: f64) {
        if rate == self.rate {
            return;
        }
        if self.rate > 0.0 {
            self.left = self.next.seconds_after(now) * self.rate;
        }
        self.next =
            if rate > 0.0 { ExactTime::after(now, self.left / rate) } else { ExactTime::NEVER };
        self.rate = rate;
    }
}

impl Arrivals {
    pub fn new(kind: Kind, streams: usize, chance: Chance) -> Self {
        let gaps = chance.named("gaps");
        let clocks = match kind {
            Kind::Poisson => vec![Clock::stopped(-libm::log1p(-gaps.unit(0)))],
            // The clocks are staggered, so that streams of one pace do not arrive in bunches.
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

    /// Sets the times and picks of the next arrivals before `until`, if there are any.
    pub fn next(&mut self, until: Nanos, new: &mut NewRecords) {
        if self.kind == Kind::Steady {
            self.next_steady(until, new);
            split_steady(self.picks, self.count, &mut new.times, &mut new.picks);
        } else {
            self.next_poisson(until, &mut new.times);
            new.picks.resize(new.times.len(), 0);
            draw_picks(self.picks, self.count, &self.shares, &mut new.picks);
        }
        self.count += new.times.len() as u64;
    }

    fn next_poisson(&mut self, until: Nanos, times: &mut Vec<Nanos>) {
        let clock = &mut self.clocks[0];
        let mut next = clock.next.floor();
        if next >= until {
            return times.clear();
        }
        let expected = ((until - next) as f64 * clock.rate / 1e9) as usize;
        times.resize(expected.saturating_add(16).min(AT_A_TIME), 0);
        Exponential::new(1e9 / clock.rate).fill(self.gaps, self.count + 1, 0, times);
        // A sum of many gaps of hours could overflow.
        times.truncate(if clock.rate < 1e-4 { 1 } else { AT_A_TIME });
        times.iter_mut().for_each(|slot| (*slot, next) = (next, next + *slot));
        if next >= until {
            let count = times.partition_point(|&time| time < until);
            next = times.get(count).copied().unwrap_or(next);
            times.truncate(count);
        }
        clock.next = ExactTime::at(next);
    }

    /// Leaves in `picks` each arrival's distance from the first above 16 bits for its stream, and
    /// in `times` the time of the first.
    fn next_steady(&mut self, until: Nanos, new: &mut NewRecords) {
        let first = self.clocks.iter().map(|clock| clock.next.floor()).min().unwrap_or(until);
        let rate: f64 = self.clocks.iter().map(|clock| clock.rate).sum();
        let span = (AT_A_TIME.max(self.clocks.len()) as f64 * 1e9 / rate) as Nanos;
        let end = until.min(first + span.clamp(1, 1 << 48));
        new.picks.clear();
        let mut runs = 0;
        for (stream, clock) in
            self.clocks.iter_mut().enumerate().filter(|it| it.1.next.floor() < end)
        {
            let (pace, from) = (Pace::of_rate(clock.rate), clock.next);
            let count = pace.steps_before(from, end);
            let times = (0..count).map(|step| pace.step_from(from, step).floor());
            new.picks.extend(times.map(|time| (time - first) << 16 | stream as u64));
            (clock.next, runs) = (pace.step_from(from, count), runs + 1);
        }
        if runs > 1 {
            // The sort finds the runs and merges them.
            new.picks.sort();
        }
        new.times.clear();
        new.times.resize(new.picks.len(), first);
    }
}

vectorised! {
    fn split_steady(chance: Chance, first: u64, times: &mut [Nanos], picks: &mut [u64]) {
        for (index, (time, pick)) in times.iter_mut().zip(picks).enumerate() {
            *time += *pick >> 16;
            *pick = (*pick & 0xffff) << 32 | chance.bits(first + index as u64) & 0xffff_ffff;
        }
    }
}

vectorised! {
    fn draw_picks(chance: Chance, first: u64, shares: &Weighted, picks: &mut [u64]) {
        let mut bits = chance.bits_from(first);
        for pick in picks.iter_mut() {
            *pick = bits();
        }
        shares.pick_all(picks, |bits, stream| u64::from(stream) << 32 | bits & 0xffff_ffff);
    }
}
