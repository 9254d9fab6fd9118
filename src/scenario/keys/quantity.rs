//! Numbers with a unit and a range.

use super::Kind;
use crate::scenario::limits;
use crate::units::{MILLISECOND, Nanos, format, parse};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Count,
    Number,
    /// In nanoseconds.
    Time,
    Rate,
    Bytes,
    ByteRate,
    Share,
    /// A relative frequency: a count or a percentage.
    Weight,
}

#[derive(Clone, Copy)]
pub struct Quantity {
    pub measure: Measure,
    pub min: f64,
    pub max: f64,
}

pub const fn quantity(measure: Measure, min: f64, max: f64) -> Kind {
    Kind::Quantity(Quantity { measure, min, max })
}

pub const fn count(min: u64, max: u64) -> Kind {
    quantity(Measure::Count, min as f64, max as f64)
}

pub const fn time_from(min: Nanos) -> Kind {
    quantity(Measure::Time, min as f64, limits::DURATION as f64)
}

pub const TIME: Kind = time_from(0);
pub const SPAN: Kind = time_from(MILLISECOND);
pub const RATE: Kind = quantity(Measure::Rate, 0.0, 1e12);
/// One record takes from a nanosecond to about 12 days.
pub const CAPACITY: Kind = quantity(Measure::Rate, 1e-6, 1e9);
pub const SHARE: Kind = quantity(Measure::Share, 0.0, 1.0);
pub const WEIGHT: Kind = quantity(Measure::Weight, 0.0, 1e18);
pub const RECORDS: Kind = count(1, 1_000_000_000_000);
pub const PARTITION: Kind = count(0, limits::PARTITIONS - 1);
pub const CONSUMER: Kind = count(0, limits::CONSUMERS - 1);

impl Measure {
    pub fn parse(self, text: &str) -> Result<f64, String> {
        match self {
            Measure::Time if text == "0" => Ok(0.0),
            Measure::Time => parse::duration_ns(text),
            Measure::Weight if text.ends_with('%') => parse::share(text),
            Measure::Count | Measure::Weight => parse::number(text),
            Measure::Number => parse::number(text.trim_end_matches(['x', '×'])),
            Measure::Rate => parse::rate(text),
            Measure::Bytes => parse::bytes(text),
            Measure::ByteRate => parse::byte_rate(text),
            Measure::Share => parse::share(text),
        }
    }

    fn format(self, value: f64) -> String {
        match self {
            Measure::Count | Measure::Number | Measure::Weight => format::number(value),
            Measure::Time => format::exact_duration(value as Nanos),
            Measure::Rate => format::rate(value),
            Measure::Bytes => format::bytes(value),
            Measure::ByteRate => format!("{}/s", format::bytes(value)),
            Measure::Share => format::percent(value),
        }
    }
}

impl Quantity {
    pub fn read(self, text: &str) -> Result<f64, String> {
        let Quantity { measure, min, max } = self;
        let value = measure.parse(text)?;
        if value < min {
            Err(format!("must be at least {}", measure.format(min)))
        } else if value > max && measure == Measure::Share && !text.contains('%') {
            Err(format!("a share is at most 1; for {text} percent write \"{text}%\""))
        } else if value > max {
            Err(format!("is over the limit of {}", measure.format(max)))
        } else if measure == Measure::Count && value.fract() != 0.0 {
            Err("must be a whole number".into())
        } else {
            // Adding zero turns -0 into 0.
            Ok(value + 0.0)
        }
    }
}
