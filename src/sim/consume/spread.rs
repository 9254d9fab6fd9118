//! How handler times vary around their mean. A draw is a multiple of the mean.

use std::f32::consts::{LN_2, LOG2_E};
use std::hint::select_unpredictable;

use super::GroupPartition;
use crate::model::Service;
use crate::sim::chance::{Chance, exponential_means, standard_normal};
use crate::sim::fast_path::FastPath;

/// At most so many draws are made at a time. With few, each step would wait for the one before.
pub const AHEAD: usize = 64;

#[derive(Clone)]
pub enum Spread {
    None,
    Exponential,
    Lognormal { sigma: f32 },
    Percentiles(Vec<Segment>),
}

/// The straight line from one percentile to the next.
#[derive(Clone, Copy)]
pub struct Segment {
    quantile: f64,
    value: f64,
    slope: f64,
}

/// The draws for a few consecutive offsets of one partition.
#[derive(Default)]
pub struct DrawnAhead {
    /// The offset after the last, which is zero until there are any.
    end: u64,
    draws: Vec<f64>,
}

impl Spread {
    pub fn of(service: &Service) -> Self {
        match service {
            Service::Fixed => Self::None,
            Service::Exponential => Self::Exponential,
            &Service::Lognormal { sigma } => Self::Lognormal { sigma: sigma as f32 },
            Service::Percentiles(points) => {
                let segment = |&[(quantile, value), (to, high)]: &[(f64, f64); 2]| Segment {
                    quantile,
                    value,
                    slope: (high - value) / (to - quantile),
                };
                Self::Percentiles(points.array_windows().map(segment).collect())
            }
        }
    }

    pub fn draw(&self, chance: Chance, offset: u64) -> f64 {
        let mut draw = [0.0];
        self.draw_from::<1>(chance, offset, &mut draw);
        draw[0]
    }

    /// The draw for a first attempt, for a caller that takes the offsets one after another.
    #[inline(always)]
    pub fn draw_next(&self, partition: &mut GroupPartition, offset: u64) -> f64 {
        if matches!(self, Self::None) {
            return 1.0;
        } else if !FastPath::DrawAhead.take() {
            return self.draw(partition.chance, offset);
        }
        let (ahead, place) = (&mut partition.draws, offset as usize % AHEAD);
        let first = offset - place as u64;
        if ahead.end != first + AHEAD as u64 {
            ahead.end = first + AHEAD as u64;
            ahead.draws.resize(AHEAD, 0.0);
            draw_ahead(self, partition.chance, first, &mut ahead.draws);
        }
        ahead.draws[place]
    }

    /// Makes up to `N` draws. Each step is a loop of its own, which becomes vector code.
    #[inline(always)]
    fn draw_from<const N: usize>(&self, chance: Chance, first: u64, draws: &mut [f64]) {
        let count = draws.len();
        match self {
            Self::None => draws.fill(1.0),
            Self::Exponential | Self::Lognormal { .. } => {
                let (mut highs, mut lows, mut values) = ([0; N], [0; N], [0.0; N]);
                let (values, mut bits) = (&mut values[..count], chance.bits_from(first));
                for (high, low) in highs[..count].iter_mut().zip(&mut lows) {
                    let bits = bits();
                    (*high, *low) = ((bits >> 32) as u32, bits as i32);
                }
                if let &Self::Lognormal { sigma } = self {
                    for (place, value) in values.iter_mut().enumerate() {
                        *value = standard_normal(highs[place], lows[place]);
                    }
                    for value in values.iter_mut() {
                        *value = exp(sigma * (*value - sigma / 2.0));
                    }
                } else {
                    for (place, value) in values.iter_mut().enumerate() {
                        *value = exponential_means(highs[place]);
                    }
                }
                for (draw, &value) in draws.iter_mut().zip(&*values) {
                    *draw = value.into();
                }
            }
            Self::Percentiles(segments) => {
                let mut quantiles = [0.0; N];
                for (quantile, offset) in quantiles[..count].iter_mut().zip(first..) {
                    *quantile = chance.unit(offset);
                }
                draws.fill(0.0);
                for &Segment { quantile: from, value: low, slope } in segments {
                    for (draw, &quantile) in draws.iter_mut().zip(&quantiles) {
                        let on_line = low + slope * (quantile - from);
                        *draw = select_unpredictable(quantile >= from, on_line, *draw);
                    }
                }
            }
        }
    }
}

vectorised! {
    pub fn draw_ahead(spread: &Spread, chance: Chance, first: u64, draws: &mut [f64]) {
        spread.draw_from::<AHEAD>(chance, first, draws);
    }
}

/// `e^x` to six digits, for `x` within ±80. Unlike the one in `libm` it has no branch, and so becomes
/// vector code.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this leaves a rounded whole number in the float's low bits.
    const WHOLE: f32 = (3 << 22) as f32;
    let doublings = x * LOG2_E + WHOLE;
    let rest = x - (doublings - WHOLE) * LN_2;
    let power = f32::from_bits(doublings.to_bits().wrapping_add(127) << 23);
    let series = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    power * series.into_iter().fold(1.0 / 720.0, |sum, coefficient| sum * rest + coefficient)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_function_is_right_to_six_digits() {
        for x in (-25_000..25_000).map(|step| step as f32 / 997.0) {
            assert!((f64::from(exp(x)) / libm::exp(x.into()) - 1.0).abs() < 2e-6, "{x}");
        }
    }

    /// The logarithm is normal around `-sigma² / 2`, so these shares are those of the normal curve.
    #[test]
    fn lognormal_draws_have_their_shape_and_a_mean_of_one() {
        const COUNT: u64 = 400_000;
        let spread = Spread::of(&Service::Lognormal { sigma: 0.8 });
        let draws: Vec<f64> =
            (0..COUNT).map(|offset| spread.draw(Chance::new(1), offset)).collect();
        assert!((draws.iter().sum::<f64>() / COUNT as f64 - 1.0).abs() < 0.005);
        for (sigmas, share) in [(-2.0, 0.977_25), (0.0, 0.5), (1.0, 0.158_66), (3.0, 0.001_35_f64)]
        {
            let above = draws.iter().filter(|draw| draw.ln() > 0.8 * sigmas - 0.32).count();
            let error = (share * (1.0 - share) / COUNT as f64).sqrt();
            assert!((above as f64 / COUNT as f64 - share).abs() < 4.0 * error, "{sigmas}: {above}");
        }
    }
}
