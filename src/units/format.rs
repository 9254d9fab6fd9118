//! Quantities as people read them. Times given as `f64` are in seconds.

use super::{Nanos, SECOND};

/// An exact count: `27,600,000`.
pub fn count(value: u64) -> String {
    group_thousands(&value.to_string())
}

/// A count with its regular noun: `1 record`, `1,200 records`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

/// Whole from 100 up, and to three digits below: `46,000`, `-9,000`, `12.3`, `0.00125`.
pub fn number(value: f64) -> String {
    if !value.is_finite() {
        return if value.is_nan() {
            "n/a"
        } else if value > 0.0 {
            "∞"
        } else {
            "-∞"
        }
        .into();
    }
    let size = value.abs();
    let decimals = (0..11).find(|&places| size * 10f64.powi(places) >= 100.0).unwrap_or(11);
    let digits = format!("{size:.0$}", decimals as usize);
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let sign = if value < 0.0 && (whole != "0" || !fraction.is_empty()) { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{sign}{}{point}{fraction}", group_thousands(whole))
}

/// To three digits: `27.6M`, `46k`, `950`.
pub fn short(value: f64) -> String {
    scaled(value, &["", "k", "M", "G", "T", "P"])
}

/// `46,000/s`.
pub fn rate(per_second: f64) -> String {
    format!("{}/s", number(per_second))
}

/// `46k/s`.
pub fn short_rate(per_second: f64) -> String {
    format!("{}/s", short(per_second))
}

/// A slope: `+46,000/s`, `-9,000/s`, `0/s`.
pub fn signed_rate(per_second: f64) -> String {
    let text = rate(per_second);
    if per_second > 0.0 && text != "0/s" { format!("+{text}") } else { text }
}

/// In powers of 1000: `200 B`, `5.52 GB`.
pub fn bytes(value: f64) -> String {
    scaled(value, &[" B", " kB", " MB", " GB", " TB", " PB"])
}

/// A share of 1: `45%`, `4.17%`. Only all reads `100%`, and only none `0%`.
pub fn percent(share: f64) -> String {
    match number(share * 100.0) {
        text if text == "100" && share < 1.0 - 1e-9 => "99.9%".into(),
        _ if share > 0.0 && share < 1e-5 => "<0.001%".into(),
        text => format!("{text}%"),
    }
}

/// A multiple: `10.8×`.
pub fn ratio(value: f64) -> String {
    format!("{}×", number(value))
}

/// Rounded for reading: `333 µs`, `4.5 s`, `51 min`, `2 h 30 min`, `7 d`.
pub fn duration(seconds: f64) -> String {
    spell(seconds, |amount, unit| format!("{amount} {}", unit.symbol))
}

/// [`duration`] in words: `51 minutes`, `2 hours 30 minutes`.
pub fn long_duration(seconds: f64) -> String {
    spell(seconds, |amount, unit| {
        format!("{amount} {}{}", unit.word, if amount == "1" { "" } else { "s" })
    })
}

/// The two ends of a span of the run, in as much detail as tells its length.
pub fn span(from: Nanos, to: Nanos) -> [String; 2] {
    let is_brief = to - from < to / 10;
    let step = if to - from >= 5 * SECOND { SECOND } else { SECOND / 1000 };
    [from, to].map(|at| match is_brief {
        true => exact_duration((at + step / 2) / step * step),
        false => duration(super::seconds(at)),
    })
}

/// A time that a user wrote, with nothing rounded away: `10 min`, `1 h 30 min 5.25 s`, `250 ms`.
pub fn exact_duration(time: Nanos) -> String {
    if time < SECOND {
        return match time {
            0 => "0 s".into(),
            _ => format!("{} ms", time as f64 / 1e6),
        };
    }
    let whole = time / SECOND;
    let mut parts: Vec<String> =
        [(whole / 86_400, "d"), (whole / 3600 % 24, "h"), (whole / 60 % 60, "min")]
            .iter()
            .filter(|(amount, _)| *amount > 0)
            .map(|(amount, symbol)| format!("{amount} {symbol}"))
            .collect();
    if !time.is_multiple_of(60 * SECOND) {
        parts.push(format!("{}{} s", whole % 60, fraction_of_second(time, 9)));
    }
    parts.join(" ")
}

/// A moment of the run, to the millisecond: `10:00`, `1:01:06.666`, `2d 03:00:00`.
pub fn clock(time: Nanos) -> String {
    clock_to(time, 3)
}

/// [`clock`] to the nanosecond, for traces, where two moments may be very close.
pub fn exact_clock(time: Nanos) -> String {
    clock_to(time, 9)
}

/// Users' text made safe for one line of a terminal or a label: characters that would break the
/// line, steer the terminal or reverse the text around them are shown as escapes.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}

/// A whole document with the characters that [`one_line`] shows as escapes written as `\u0085`,
/// apart from its line ends. Inside a string of JSON or TOML, that means the same character.
pub fn without_controls(document: &str) -> String {
    let mut text = String::with_capacity(document.len());
    for character in document.chars() {
        if character != '\n' && is_unsafe(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    text
}

fn is_unsafe(character: char) -> bool {
    let steers = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // XML has no way to write these two.
    let not_text = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || steers || not_text
}

fn group_thousands(digits: &str) -> String {
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

fn scaled(mut value: f64, suffixes: &[&str]) -> String {
    let mut index = 0;
    while value.is_finite() && value.abs() >= 999.5 && index + 1 < suffixes.len() {
        value /= 1000.0;
        index += 1;
    }
    format!("{}{}", number(value), suffixes[index])
}

struct TimeUnit {
    symbol: &'static str,
    word: &'static str,
}

fn spell(seconds: f64, name: impl Fn(&str, TimeUnit) -> String) -> String {
    let part = |amount, symbol, word| name(&number(amount), TimeUnit { symbol, word });
    let two_parts = |large: String, rest: f64, symbol, word| match rest {
        0.0 => large,
        _ => format!("{large} {}", part(rest.abs(), symbol, word)),
    };
    let (minutes, hours) = ((seconds / 60.0).round(), (seconds / 3600.0).round());
    match seconds.abs() {
        size if size == 0.0 || !size.is_finite() => part(seconds, "s", "second"),
        ..999.5e-9 => part(seconds * 1e9, "ns", "nanosecond"),
        ..999.5e-6 => part(seconds * 1e6, "µs", "microsecond"),
        ..0.9995 => part(seconds * 1e3, "ms", "millisecond"),
        ..119.5 => part(seconds, "s", "second"),
        ..600.0 => part((seconds / 6.0).round() / 10.0, "min", "minute"),
        _ if minutes.abs() < 120.0 => part(minutes, "min", "minute"),
        _ if minutes.abs() < 48.0 * 60.0 => {
            two_parts(part((minutes / 60.0).trunc(), "h", "hour"), minutes % 60.0, "min", "minute")
        }
        _ => two_parts(part((hours / 24.0).trunc(), "d", "day"), hours % 24.0, "h", "hour"),
    }
}

fn clock_to(time: Nanos, decimals: usize) -> String {
    let whole = time / SECOND;
    let (days, hours, minutes) = (whole / 86_400, whole / 3600 % 24, whole / 60 % 60);
    let seconds = format!("{:02}{}", whole % 60, fraction_of_second(time, decimals));
    match (days, hours) {
        (0, 0) => format!("{minutes}:{seconds}"),
        (0, _) => format!("{hours}:{minutes:02}:{seconds}"),
        _ => format!("{days}d {hours:02}:{minutes:02}:{seconds}"),
    }
}

/// `.25`, or nothing for a whole second.
fn fraction_of_second(time: Nanos, decimals: usize) -> String {
    format!(".{:09}", time % SECOND)[..=decimals].trim_end_matches('0').trim_end_matches('.').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(format: fn(f64) -> String, cases: &[(f64, &str)]) {
        for &(value, text) in cases {
            assert_eq!(format(value), text, "{value}");
        }
    }

    #[test]
    fn numbers_round_without_changing_size() {
        assert_eq!(count(27_600_000), "27,600,000");
        assert_eq!(counted(1, "record"), "1 record");
        check(number, &[(0.0, "0"), (-1e-15, "0"), (-9000.4, "-9,000"), (99.96, "100")]);
        check(short, &[(27.6e6, "27.6M"), (999.0, "999"), (999_600.0, "1M"), (-46e3, "-46k")]);
        check(signed_rate, &[(46e3, "+46,000/s"), (0.0, "0/s"), (-0.125, "-0.125/s")]);
        check(bytes, &[(200.0, "200 B"), (5.52e9, "5.52 GB")]);
        check(percent, &[(0.45, "45%"), (1.0, "100%"), (0.9999, "99.9%"), (1e-8, "<0.001%")]);
    }

    #[test]
    fn durations_take_the_unit_that_people_would_say() {
        check(duration, &[(0.0, "0 s"), (1.0 / 3000.0, "333 µs"), (0.9999, "1 s"), (90.0, "90 s")]);
        check(duration, &[(150.0, "2.5 min"), (3066.7, "51 min"), (7199.0, "2 h")]);
        check(duration, &[(9000.0, "2 h 30 min"), (604_800.0, "7 d"), (-180_000.0, "-2 d 2 h")]);
        check(long_duration, &[(1.0, "1 second"), (3066.7, "51 minutes"), (4740.0, "79 minutes")]);
        assert_eq!(exact_duration(5_405_250_000_000), "1 h 30 min 5.25 s");
        assert_eq!(exact_duration(250_000_000), "250 ms");
    }

    #[test]
    fn clock_times_grow_as_needed() {
        assert_eq!(clock(600 * SECOND), "10:00");
        assert_eq!(clock(3_666_666_666_667), "1:01:06.666");
        assert_eq!(exact_clock(183_600 * SECOND + 10), "2d 03:00:00.00000001");
    }

    #[test]
    fn one_line_keeps_text_and_shows_controls() {
        assert_eq!(one_line("订单 é\n\x1b[2J\u{202e}"), r"订单 é\n\u{1b}[2J\u{202e}");
    }
}
