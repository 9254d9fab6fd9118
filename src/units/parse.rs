//! Quantities as people write them. An error says what was expected, in words for the user.

use super::Nanos;

const SECONDS: &[(&[&str], f64)] = &[
    (&["ns"], 1e-9),
    (&["us", "µs", "μs"], 1e-6),
    (&["ms"], 1e-3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["m", "min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hour", "hours"], 3_600.0),
    (&["d", "day", "days"], 86_400.0),
    (&["w", "week", "weeks"], 604_800.0),
];

const MULTIPLES: &[(&[&str], f64)] = &[
    (&[""], 1.0),
    (&["k", "K", "thousand"], 1e3),
    (&["M", "million"], 1e6),
    (&["G", "B", "bn", "billion"], 1e9),
    (&["T", "trillion"], 1e12),
];

// `Mb` is left out: it may mean bits.
const BYTES: &[(&[&str], f64)] = &[
    (&["", "B", "byte", "bytes"], 1.0),
    (&["kB", "KB"], 1e3),
    (&["MB"], 1e6),
    (&["GB"], 1e9),
    (&["TB"], 1e12),
    (&["KiB"], 1_024.0),
    (&["MiB"], 1_048_576.0),
    (&["GiB"], 1_073_741_824.0),
    (&["TiB"], 1_099_511_627_776.0),
];

/// A span such as `250ms` or `1h 30m`, to the nearest nanosecond.
pub fn duration(text: &str) -> Result<Nanos, String> {
    duration_ns(text).map(|nanos| nanos.round() as Nanos)
}

/// A span in nanoseconds, with any fraction of one.
pub fn duration_ns(text: &str) -> Result<f64, String> {
    const EXPECTED: &str = r#"write a duration such as "250ms", "90s" or "1h 30m""#;
    let mut rest = text.trim();
    let mut nanos = 0.0;
    loop {
        let (amount, after) = leading_number(rest, EXPECTED)?;
        let (unit, after) =
            after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        if unit.is_empty() && after.is_empty() {
            return Err(format!(r#"a duration needs a unit, as in "{amount}s" or "{amount}ms""#));
        }
        if amount.is_sign_negative() {
            return Err("a duration cannot be negative".into());
        }
        nanos += amount * (factor(SECONDS, unit).ok_or(EXPECTED)? * 1e9).round();
        rest = after.trim_start();
        if rest.is_empty() {
            // Leaves room to add a few spans together without overflow.
            return if nanos <= 1e18 {
                Ok(nanos)
            } else {
                Err("a duration can be 31 years at most".into())
            };
        }
    }
}

/// A number such as `-2.5`, `120,000` or `27.6M`.
pub fn number(text: &str) -> Result<f64, String> {
    scaled(text, MULTIPLES, r#"write a number such as 500, "120,000", "120k" or "27.6M""#)
}

/// Records a second, from `120k/s`, `5M/h`, `100/10ms` or a bare number.
pub fn rate(text: &str) -> Result<f64, String> {
    per_second(text, MULTIPLES, r#"write a rate such as "120k/s", "5M/h" or 8000"#)
}

/// Bytes, from `200B`, `1KiB`, `1.5MB` or a bare number.
pub fn bytes(text: &str) -> Result<f64, String> {
    scaled(text, BYTES, r#"write a size such as "200B", "1KiB" or "1.5MB""#)
}

/// Bytes a second, from `50MiB/s` or a bare number.
pub fn byte_rate(text: &str) -> Result<f64, String> {
    per_second(text, BYTES, r#"write a byte rate such as "50MB/s" or "1GiB/min""#)
}

/// A fraction, from `45%` or `0.45`.
pub fn share(text: &str) -> Result<f64, String> {
    const EXPECTED: &str = r#"write a share such as "45%" or 0.45"#;
    match leading_number(text.trim(), EXPECTED)? {
        (percent, "%") => Ok(percent / 100.0),
        (fraction, "") => Ok(fraction),
        _ => Err(EXPECTED.into()),
    }
}

fn factor(units: &[(&[&str], f64)], unit: &str) -> Option<f64> {
    units.iter().find(|(names, _)| names.contains(&unit)).map(|&(_, factor)| factor)
}

fn finite(value: f64) -> Result<f64, String> {
    if value.is_finite() { Ok(value) } else { Err("the number is too large".into()) }
}

fn scaled(text: &str, units: &[(&[&str], f64)], expected: &str) -> Result<f64, String> {
    let (amount, unit) = leading_number(text.trim(), expected)?;
    let value = finite(amount * factor(units, unit).ok_or(expected)?)?;
    // 8.2 × 1e6 is a hair under 8,200,000 in binary.
    let whole = value.round();
    Ok(if (value - whole).abs() <= whole.abs() * 2.0 * f64::EPSILON { whole } else { value })
}

fn per_second(text: &str, units: &[(&[&str], f64)], expected: &str) -> Result<f64, String> {
    let (amount, period) = text.split_once('/').unwrap_or((text, "s"));
    let seconds = factor(SECONDS, period.trim())
        .or_else(|| duration_ns(period).ok().map(|nanos| nanos / 1e9))
        .filter(|&seconds| seconds > 0.0)
        .ok_or(expected)?;
    finite(scaled(amount, units, expected)? / seconds)
}

/// The number that `text` starts with, and what follows it.
fn leading_number<'a>(text: &'a str, expected: &str) -> Result<(f64, &'a str), String> {
    let bytes = text.as_bytes();
    let in_number = |at: usize| match bytes[at] {
        b'0'..=b'9' | b'.' | b',' | b'_' => true,
        b'+' | b'-' => at == 0 || matches!(bytes[at - 1], b'e' | b'E'),
        b'e' | b'E' => matches!(bytes.get(at + 1), Some(b'0'..=b'9' | b'+' | b'-')),
        _ => false,
    };
    let (digits, rest) =
        text.split_at((0..bytes.len()).find(|&at| !in_number(at)).unwrap_or(bytes.len()));
    if digits.contains(',') && !groups_thousands(digits) {
        return Err("a comma separates thousands; write decimals with a point, as in 1.5".into());
    }
    let amount = digits.replace([',', '_'], "").parse().map_err(|_| expected)?;
    Ok((finite(amount)?, rest.trim_start()))
}

/// Tells `1,500` from the decimal commas of `1,5` and `0,500`.
fn groups_thousands(digits: &str) -> bool {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut groups = whole.trim_start_matches(['+', '-']).split(',');
    groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3)
        && !fraction.contains(',')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::SECOND;

    #[test]
    fn quantities_read_as_people_say_them() {
        assert_eq!(duration("250ms"), Ok(250_000_000));
        assert_eq!(duration("1h 30m"), Ok(5_400 * SECOND));
        assert_eq!(duration("1h30m"), Ok(5_400 * SECOND));
        assert_eq!(duration(" 1.5 days "), Ok(129_600 * SECOND));
        assert_eq!(duration("3,067s"), Ok(3_067 * SECOND));
        assert_eq!(duration("333µs"), Ok(333_000));
        for text in ["120k/s", "120,000/s", "120_000", "7.2M/min", "1.2e5 / s", "1200/10ms"] {
            assert_eq!(rate(text), Ok(120_000.0), "{text}");
        }
        assert_eq!(number("27.6M"), Ok(27_600_000.0));
        assert_eq!(number("8.2M"), Ok(8_200_000.0));
        assert_eq!(number("-5k"), Ok(-5_000.0));
        assert_eq!(share("45%"), Ok(0.45));
        assert_eq!(share("0.45"), Ok(0.45));
        assert_eq!(bytes("1KiB"), Ok(1_024.0));
        assert_eq!(byte_rate("60 MB/min"), Ok(1e6));
    }

    #[test]
    fn doubtful_quantities_are_refused() {
        for text in
            ["", "500", "5M", "1h 30", "-1s", "1,5s", "nan s", "1e400s", "99999999d", "1:30"]
        {
            assert!(duration(text).is_err(), "{text}");
        }
        for text in ["5m", "5m/s", "0,500", "1.234,5", "12,34", "inf", "5/0s", "5/", "1 000"] {
            assert!(rate(text).is_err(), "{text}");
        }
        assert!(bytes("1Mb").is_err());
        assert!(share("45 percent").is_err());
    }
}
