//! Times as `date`, `watch`, loggers, Grafana and spreadsheets write them.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;

use super::text::pattern;
use crate::diagnose::evidence::{Time, Zone};

pub const DAY: f64 = 86_400.0;

/// How to read `03/10/2026`.
#[derive(Clone, Copy)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// The names that stand for one zone only, with its hours east of UTC. `CST`, `IST` and `PST` each
/// stand for several.
const ZONES: [(&str, f64); 18] = [
    ("utc gmt wet", 0.0),
    ("cet west bst wat", 1.0),
    ("cest eet sast cat", 2.0),
    ("eest msk eat idt", 3.0),
    ("pkt", 5.0),
    ("wib", 7.0),
    ("hkt sgt awst", 8.0),
    ("jst kst", 9.0),
    ("acst", 9.5),
    ("aest", 10.0),
    ("acdt", 10.5),
    ("aedt", 11.0),
    ("nzst", 12.0),
    ("nzdt", 13.0),
    ("edt", -4.0),
    ("est", -5.0),
    ("mdt", -6.0),
    ("mst pdt", -7.0),
];

static TIME_OF_DAY: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))?";
    let zone = r"(?:(z|[+-])(?:([0-9]{2}):?([0-9]{2})?)?)?";
    pattern(&format!(r"(?i)^(.*?[0-9]t|.*?\s|){time}\s*([ap]m)?\s*{zone}(\s.*)?$"))
});

/// A line that only tells the time, as a shell loop or `watch` prints it.
pub fn time_line(line: &str) -> Option<Time> {
    let text = match line.strip_prefix("Every ") {
        Some(title) => title.rsplit_once(": ")?.1,
        None => line.trim_matches(|c: char| "#=-*[]\",;".contains(c) || c.is_whitespace()),
    };
    // Rows outnumber times, and are longer.
    if text.len() > 48 {
        return None;
    }
    let [day_first, month_first] =
        [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| parse(text, order));
    match (day_first, month_first) {
        (Some(one), Some(other)) if one != other && text.contains('/') => {
            // Such a time can only be compared with others of the same day.
            let date = text.split_whitespace().find(|word| word.contains('/'))?;
            Some(Time { zone: Zone::Unknown(format!("{} on {date}", one.zone)), ..one })
        }
        (one, other) => one.or(other),
    }
}

/// The seconds of the first time within a line of a log.
pub fn within(line: &str) -> Option<f64> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?")
    });
    Some(parse(TIME.find(line)?.as_str(), DateOrder::DayFirst)?.seconds)
}

/// A time with no date is below [`DAY`].
pub fn parse(text: &str, order: DateOrder) -> Option<Time> {
    if let Ok(number) = text.parse::<f64>() {
        // Seconds, milliseconds or nanoseconds, from 2001 to 2128.
        let mut readings = [1.0, 1e3, 1e9].iter().map(|unit| number / unit);
        return readings.find(|seconds| (1e9..5e9).contains(seconds)).map(Time::utc);
    }
    let found = TIME_OF_DAY.captures(text)?;
    let part = |index| found.get(index).map_or("", |part| part.as_str());
    let number = |index| part(index).replace(',', ".").parse::<f64>().unwrap_or(0.0);
    let hour = match part(5).to_ascii_lowercase().as_str() {
        "am" => number(2) % 12.0,
        "pm" => number(2) % 12.0 + 12.0,
        _ => number(2),
    };
    if hour >= 24.0 || number(3) >= 60.0 || number(4) >= 61.0 {
        return None;
    }
    let date = format!("{} {}", part(1).trim_end_matches(['T', 't']), part(9));
    let days = days(&date.to_ascii_lowercase(), order)?;
    let seconds = days * DAY + hour * 3600.0 + number(3) * 60.0 + number(4);
    let is_name = |word: &&str| {
        (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    let name = part(9).split_whitespace().find(is_name).unwrap_or_default().to_ascii_lowercase();
    let named = ZONES.iter().find(|zone| zone.0.split(' ').any(|known| known == name));
    let east = match part(6) {
        "" => named.map(|zone| zone.1),
        "-" => Some(-number(7) - number(8) / 60.0),
        _ => Some(number(7) + number(8) / 60.0),
    };
    Some(match east {
        _ if days == 0.0 => Time { seconds, zone: Zone::Unknown("a time of day alone".into()) },
        Some(hours) => Time::utc(seconds - (hours * 3600.0).round()),
        None if name.is_empty() => Time { seconds, zone: Zone::Unknown("no zone".into()) },
        None => Time { seconds, zone: Zone::Unknown(name.to_ascii_uppercase()) },
    })
}

/// Days since 1970, from what stands around the time of day.
fn days(text: &str, order: DateOrder) -> Option<f64> {
    let words = || text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    // A weekday may start like a month (`mar.` is Tuesday in French), and comes first.
    let named = words().rev().find_map(|word| MONTHS.iter().position(|m| word.starts_with(m)));
    let numbers: Vec<i16> = words().filter_map(|word| word.parse().ok()).collect();
    let (year, month, day) = match (named, &numbers[..], order) {
        (None, [], _) if words().all(|word| ["utc", "gmt"].contains(&word)) => return Some(0.0),
        (Some(month), &[day, year], _) => (year, month as i16 + 1, day),
        (None, &[year @ 1970..=9999, month, day], _) => (year, month, day),
        (None, &[day, month, year], DateOrder::DayFirst) => (year, month, day),
        (None, &[month, day, year], DateOrder::MonthFirst) => (year, month, day),
        _ => return None,
    };
    let year = if year < 100 { year + 2000 } else { year };
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(Date::constant(1970, 1, 1)).as_secs_f64() / DAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_moment_reads_the_same_however_it_is_printed() {
        // 20,522 days and 14 h 15 min after 1970.
        for text in [
            "1773152100",
            "1773152100000",
            "2026-03-10T14:15:00Z",
            "2026-03-10T15:15:00+01:00",
            "2026-03-10 09:15:00,000-0500",
            "Tue Mar 10 14:15:00 UTC 2026",
            "Tue Mar 10 02:15:00 PM UTC 2026",
            "Tue 10 Mar 2026 03:15:00 PM CET",
            "Tue, 10 Mar 2026 17:15:00 +0300",
            "Tue Mar 10 17:15:00 +03 2026",
            "Tue Mar 10 10:15:00 EDT 2026",
            "Tuesday, March 10, 2026 2:15:00 PM",
            "=== 10.03.2026 14:15 ===",
            "Every 60.0s: kafka-consumer-groups.sh --describe    box: Tue Mar 10 14:15:00 2026",
        ] {
            assert_eq!(time_line(text).unwrap().seconds, 1_773_152_100.0, "{text}");
        }
        assert_eq!(time_line("14:15:00").unwrap().seconds, 51_300.0);
        for text in ["orders:10:15", "t:10:15", "480", "25:00:00", "2026-02-30 10:00", "at 10:15"] {
            assert_eq!(time_line(text), None, "{text}");
        }
    }
}
