//! From values to pixels, with ticks at the numbers that people would choose.

use crate::model::Unit;
use crate::report::chart::Axis;
use crate::units::format;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const DAY: f64 = 86_400.0;

#[derive(Clone, Debug)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub ticks: Vec<(f64, String)>,
    logarithmic: bool,
    /// Where `low` and `high` lie.
    pixels: (f64, f64),
}

impl Scale {
    /// A scale from 0 to 1 with about `steps` steps between ticks.
    pub fn new(axis: &Axis, values: impl Iterator<Item = f64>, steps: f64) -> Self {
        let usable = |value: &f64| value.is_finite() && (!axis.logarithmic || *value > 0.0);
        let range = axis.range.filter(|(low, high)| usable(low) && usable(high) && low < high);
        let extent = range.or_else(|| {
            values.filter(usable).map(|v| (v, v)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        });
        let (low, high) = extent.unwrap_or((1.0, 1.0));
        let mut ticks = if axis.logarithmic {
            logarithmic_ticks(axis.unit, low, high, steps)
        } else if range.is_some() {
            linear_ticks(axis.unit, low, high, steps)
        } else {
            let (low, high) = (low.min(0.0), high.max(0.0));
            linear_ticks(axis.unit, low, if low == high { 1.0 } else { high }, steps)
        };
        let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
        let (low, high) = match range {
            Some(range) => range,
            // The next tick may be ten times further out, which would leave much of the plot empty.
            None if axis.logarithmic && ticks.len() > 3 => {
                (first.max(low / 3.0), last.min(high * 3.0))
            }
            None => (first, last),
        };
        let leeway = if axis.logarithmic { low } else { high - low } * 1e-9;
        ticks.retain(|tick| (low - leeway..=high + leeway).contains(tick));
        let ticks = ticks.iter().map(|&tick| (tick, tick_text(axis, tick, high))).collect();
        Self { low, high, ticks, logarithmic: axis.logarithmic, pixels: (0.0, 1.0) }
    }

    pub fn across(self, low: f64, high: f64) -> Self {
        Self { pixels: (low, high), ..self }
    }

    /// A value beyond the scale lies at its end.
    pub fn place(&self, value: f64) -> f64 {
        let value = value.max(self.low).min(self.high);
        let share = if self.logarithmic {
            libm::log(value / self.low) / libm::log(self.high / self.low)
        } else {
            (value - self.low) / (self.high - self.low)
        };
        self.pixels.0 + share * (self.pixels.1 - self.pixels.0)
    }
}

/// A value in full, for hovering.
pub fn exact(unit: Unit, value: f64) -> String {
    if value.is_finite() { unit.format(value) } else { String::new() }
}

/// A place on the x axis in full.
pub fn position(axis: &Axis, value: f64) -> String {
    let text = match axis.unit {
        Unit::Seconds if !axis.logarithmic && value >= 0.0 => time_text(value),
        unit => exact(unit, value),
    };
    if axis.label.is_empty() { text } else { format!("{}: {text}", axis.label) }
}

pub fn time_text(seconds: f64) -> String {
    let resolution = if seconds < 1.0 { 1e3 } else { 1e6 };
    format::exact_duration(((seconds * 1e9 / resolution).round() * resolution) as u64)
}

fn tick_text(axis: &Axis, tick: f64, high: f64) -> String {
    match axis.unit {
        _ if tick == 0.0 => "0".into(),
        Unit::Seconds if axis.logarithmic && tick == MINUTE => "1 min".into(),
        Unit::Seconds if axis.logarithmic && tick == HOUR => "1 h".into(),
        Unit::Seconds if axis.logarithmic && tick == DAY => "1 d".into(),
        Unit::Seconds if axis.logarithmic || tick < 0.0 || high < 1.0 => format::duration(tick),
        // One unit along the whole axis, as long as the numbers stay small.
        Unit::Seconds if high <= 2.0 * MINUTE => format!("{} s", format::number(tick)),
        Unit::Seconds if high <= 2.0 * HOUR && tick % MINUTE == 0.0 => {
            format!("{} min", tick / MINUTE)
        }
        Unit::Seconds if high <= 2.0 * DAY && tick % HOUR == 0.0 => format!("{} h", tick / HOUR),
        Unit::Seconds => time_text(tick),
        unit => unit.format_short(tick),
    }
}

/// From at or below `low` to at or above `high`.
fn linear_ticks(unit: Unit, low: f64, high: f64, steps: f64) -> Vec<f64> {
    let least = (high - low) / steps;
    let decimal = |least: f64| {
        let power = libm::pow(10.0, libm::log10(least).floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
        steps.find(|step| *step >= least * 0.999).unwrap_or(10.0 * power)
    };
    // With room for a few whole minutes, hours or days, mixed units would only be harder to read.
    let whole = [DAY, HOUR, MINUTE].into_iter().find(|whole| high - low >= 4.0 * whole);
    let least = least.max(whole.filter(|_| unit == Unit::Seconds).unwrap_or(0.0));
    let step = match unit {
        Unit::Seconds if least > DAY => decimal(least / DAY) * DAY,
        Unit::Seconds if least > 10.0 => {
            let sixtieths = [1.0, 2.0, 5.0, 10.0, 15.0, 20.0, 30.0];
            (sixtieths.into_iter())
                .chain(sixtieths.map(|minutes| minutes * MINUTE))
                .chain([1.0, 2.0, 3.0, 6.0, 12.0].map(|hours| hours * HOUR))
                .find(|step| *step >= least)
                .unwrap_or(DAY)
        }
        Unit::Count if high - low >= 1.0 => decimal(least).max(1.0),
        _ => decimal(least),
    };
    // A hair over a round number is not worth a whole step more.
    let (first, last) = ((low / step + 0.01).floor() as i64, (high / step - 0.01).ceil() as i64);
    (first..=last.max(first + 1)).map(|index| index as f64 * step).collect()
}

fn logarithmic_ticks(unit: Unit, low: f64, high: f64, steps: f64) -> Vec<f64> {
    let power = |exponent: i32| libm::pow(10.0, exponent.into());
    let rungs: Vec<f64> = match unit {
        Unit::Seconds => ((-9..=1).map(power))
            .chain([MINUTE, 10.0 * MINUTE, HOUR, 6.0 * HOUR])
            .chain((0..=6).map(|exponent| DAY * power(exponent)))
            .collect(),
        _ => (-9..=20).map(power).collect(),
    };
    let first = rungs.partition_point(|rung| *rung <= low).clamp(1, rungs.len() - 1) - 1;
    let last = rungs.partition_point(|rung| *rung < high).clamp(first + 1, rungs.len() - 1);
    let stride = ((last - first) as f64 / (steps * 1.5)).ceil() as usize;
    let mut ticks: Vec<f64> = rungs[first..last].iter().copied().step_by(stride).collect();
    ticks.push(rungs[last]);
    ticks
}
