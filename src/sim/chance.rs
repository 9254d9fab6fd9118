//! Random draws that depend only on the seed, a source's name and a counter.
//!
//! With no generator state, a draw is the same whenever and however often it is made. That is why
//! block size cannot change a result, and why two remedies meet the same traffic.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, PI};

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use crate::kafka::{advance_split_mix, split_mix};
use crate::units::Nanos;

#[derive(Clone, Copy, Debug, Default)]
pub struct Chance(u64);

impl Chance {
    pub fn new(seed: u64) -> Self {
        Self(0).numbered(seed)
    }

    pub fn named(self, name: &str) -> Self {
        name.bytes().fold(self.numbered(name.len() as u64), |key, byte| key.numbered(byte.into()))
    }

    #[inline]
    pub fn numbered(self, number: u64) -> Self {
        Self(self.bits(!number))
    }

    /// The SplitMix64 sequence that starts at this key.
    #[inline(always)]
    pub fn bits(self, index: u64) -> u64 {
        split_mix(self.0, index)
    }

    /// Gives [`Chance::bits`] for `first` and each index after it, with a multiplication less.
    #[inline(always)]
    pub fn bits_from(self, first: u64) -> impl FnMut() -> u64 {
        let mut start = advance_split_mix(self.0, first.wrapping_sub(1));
        #[inline(always)]
        move || {
            start = advance_split_mix(start, 1);
            split_mix(start, 0)
        }
    }

    /// A uniform draw that is at least 0 and below 1.
    #[inline]
    pub fn unit(self, index: u64) -> f64 {
        (self.bits(index) >> 11) as f64 / (1u64 << 53) as f64
    }

    #[inline]
    pub fn below(self, index: u64, count: u64) -> u64 {
        ((u128::from(self.bits(index)) * u128::from(count)) >> 64) as u64
    }

    /// An ordinary generator, for the control plane.
    pub fn generator(self) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(self.0)
    }
}

/// Exponential spans. Only plain arithmetic is used, so that a loop of draws becomes vector code
/// and gives the same bits on every machine.
#[derive(Clone, Copy, Debug)]
pub struct Exponential {
    mean: f64,
    /// Very long means are drawn in coarser units, to stay within a float's whole numbers.
    shift: u32,
}

impl Exponential {
    /// No draw is more than this many times the mean.
    pub const LONGEST: f64 = 23.0;

    pub fn new(mean_ns: f64) -> Self {
        // Rounding to whole nanoseconds would shorten a very short mean.
        let unrounded = || 0.5 / libm::asinh(0.5 / mean_ns);
        let mean_ns = if mean_ns < 1000.0 { unrounded() } else { mean_ns.min(2f64.powi(57)) };
        let shift = (mean_ns as u64 | 1).ilog2().saturating_sub(44);
        Self { mean: mean_ns / f64::from(1 << shift), shift }
    }

    #[inline(always)]
    pub fn span(self, bits: u64) -> Nanos {
        self.scale(exponential_means((bits >> 32) as u32).into())
    }

    /// The span of so many means.
    #[inline(always)]
    pub fn scale(self, means: f64) -> Nanos {
        // Adding 2^52 leaves the rounded value in the float's low bits.
        const WHOLE: f64 = (1u64 << 52) as f64;
        let span = means * self.mean;
        ((span + WHOLE).to_bits() - WHOLE.to_bits()) << self.shift
    }

    /// Fills `spans` with the draws from `first` on, raised to `least` where they are shorter.
    pub fn fill(self, chance: Chance, first: u64, least: Nanos, spans: &mut [Nanos]) {
        fill_exponential(self, chance, first, least, spans);
    }
}

vectorised! {
    fn fill_exponential(shape: Exponential, chance: Chance, first: u64, least: Nanos, spans: &mut [Nanos]) {
        // The processor overlaps three short loops far better than one long one.
        let mut draws = [0.0; 128];
        for (spans, first) in spans.chunks_mut(128).zip((first..).step_by(128)) {
            let draws = &mut draws[..spans.len().next_multiple_of(16)];
            let mut bits = chance.bits_from(first);
            for draw in draws.iter_mut() {
                *draw = top_bits(bits());
            }
            for draws in draws.as_chunks_mut::<16>().0 {
                for draw in draws {
                    *draw = minus_ln(*draw);
                }
            }
            for (span, &draw) in spans.iter_mut().zip(&*draws) {
                // AVX2 compares only signed numbers.
                *span = (shape.scale(draw.into()) as i64).max(least as i64) as Nanos;
            }
        }
    }
}

/// An exponential draw from the high half of some bits, in units of its mean.
#[inline(always)]
pub fn exponential_means(high: u32) -> f32 {
    minus_ln(top_bits(u64::from(high) << 32))
}

/// A normal draw from the two halves of some bits, by the method of Box and Muller. None is more
/// than 6.7 from the mean of 0.
#[inline(always)]
pub fn standard_normal(high: u32, low: i32) -> f32 {
    let series = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    // The sines of half a turn are spread as those of a whole one.
    let angle = low as f32 * (PI / (1u64 << 32) as f32);
    let sine = series.iter().fold(-1.0 / 39_916_800.0, |sum, it| sum * (angle * angle) + it);
    (2.0 * exponential_means(high)).sqrt() * angle * sine
}

/// The top bits of a draw, as a number between 0 and 2^31.
#[inline(always)]
fn top_bits(bits: u64) -> f32 {
    (bits >> 33) as i32 as f32 + 0.5
}

/// `-ln(scaled / 2^31)`, to six digits.
#[inline(always)]
fn minus_ln(scaled: f32) -> f32 {
    // Split into a power of two and a factor near 1, whose logarithm is a short atanh series.
    let origin = FRAC_1_SQRT_2.to_bits() as i32;
    let from_origin = scaled.to_bits() as i32 - origin;
    let factor = f32::from_bits(((from_origin & 0x7f_ffff) + origin) as u32);
    let ratio = (factor - 1.0) / (factor + 1.0);
    let square = ratio * ratio;
    let ln_factor = ratio * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0))));
    ((31 - (from_origin >> 23)) as f32 * LN_2 - ln_factor).abs()
}

/// A weighted choice in constant time, by Walker's alias method.
#[derive(Clone, Debug, Default)]
pub struct Weighted {
    /// For each column: the part of it that is its own, out of 2^32, and who has the remainder.
    columns: Vec<(u32, u32)>,
}

impl Weighted {
    pub fn new(weights: impl Iterator<Item = f64>) -> Self {
        let mut heights: Vec<f64> = weights.collect();
        let scale = heights.len() as f64 / heights.iter().sum::<f64>();
        heights.iter_mut().for_each(|height| *height *= scale);
        let indices = 0..heights.len() as u32;
        let mut columns: Vec<_> = indices.clone().map(|index| (u32::MAX, index)).collect();
        let (mut short, mut tall): (Vec<_>, Vec<_>) =
            indices.partition(|&index| heights[index as usize] < 1.0);
        while let (Some(low), Some(&high)) = (short.pop(), tall.last()) {
            let height = heights[low as usize];
            columns[low as usize] = ((height * 2f64.powi(32)) as u32, high);
            heights[high as usize] -= 1.0 - height;
            if heights[high as usize] < 1.0 {
                short.extend(tall.pop());
            }
        }
        Self { columns }
    }

    pub fn choices(&self) -> u32 {
        self.columns.len() as u32
    }

    /// Reads what [`Weighted::pick`] would for these draws.
    #[inline(always)]
    pub fn warm_up(&self, draws: &[u64]) {
        let own = |bits: u64| self.columns[(self.spot(bits) >> 64) as usize].0;
        std::hint::black_box(draws.iter().fold(0, |all, &it| all ^ own(it)));
    }

    /// A column, above a place within it.
    #[inline(always)]
    fn spot(&self, bits: u64) -> u128 {
        u128::from(bits) * self.columns.len() as u128
    }

    #[inline(always)]
    pub fn pick(&self, bits: u64) -> u32 {
        let spot = self.spot(bits);
        let column = (spot >> 64) as u32;
        let (own, other) = self.columns[column as usize];
        std::hint::select_unpredictable(((spot >> 32) as u32) < own, column, other)
    }

    /// Replaces each of `bits` with `join` of it and its [`Weighted::pick`].
    #[inline(always)]
    pub fn pick_all(&self, bits: &mut [u64], join: impl Fn(u64, u32) -> u64) {
        // With so few columns no look-up is needed, and the loop becomes vector code.
        if let [low] | [low, _] = self.columns[..] {
            let (count, high) = (self.columns.len() as u32, self.columns[self.columns.len() - 1]);
            for bits in bits {
                let column = (*bits >> 63) as u32 & (count - 1);
                let (own, other) = if column == 0 { low } else { high };
                *bits = join(*bits, if ((*bits >> 31) as u32) < own { column } else { other });
            }
        } else {
            bits.iter_mut().for_each(|bits| *bits = join(*bits, self.pick(*bits)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_right_to_six_digits() {
        for bits in (0..100_000).map(|index| Chance::new(1).bits(index) >> (index % 31)) {
            let exact = -(((bits >> 33) as f64 + 0.5) / 2f64.powi(31)).ln();
            let error = (f64::from(minus_ln(top_bits(bits))) - exact).abs();
            assert!(error < 1e-6 * exact.max(1.0), "{bits}: {error}");
        }
    }

    #[test]
    fn vector_and_single_draws_are_the_same() {
        for mean in [0.5, 3.0, 125_000.0, 8e15] {
            let (shape, chance) = (Exponential::new(mean), Chance::new(7));
            let mut spans = vec![0; 10_001];
            shape.fill(chance, 5, 0, &mut spans);
            assert!(spans.iter().zip(5..).all(|(&span, at)| span == shape.span(chance.bits(at))));
            let measured = spans.iter().map(|&span| span as f64).sum::<f64>() / 10_001.0;
            assert!((measured / mean - 1.0).abs() < 0.04, "{measured} for {mean}");
        }
    }

    #[test]
    fn weighted_choices_follow_their_weights() {
        let weights = [0.45, 0.0, 0.05, 0.5];
        let table = Weighted::new(weights.into_iter());
        let mut counts = [0.0f64; 4];
        for step in 0..10_000 {
            counts[table.pick(step * (u64::MAX / 10_000)) as usize] += 1e-4;
        }
        assert_eq!(counts[1], 0.0);
        assert!(counts.iter().zip(weights).all(|(count, weight)| (count - weight).abs() < 1e-3));
    }
}
