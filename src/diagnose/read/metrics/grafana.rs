//! The CSV of a Grafana panel: a column for each series, or before Grafana 7 a row for each point.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::labels::{CLUSTER, GROUP, PARTITION, Series, TOPIC};
use super::next_row;
use crate::diagnose::Error;
use crate::diagnose::evidence::{Time, Zone};
use crate::diagnose::read::clock::{self, DateOrder};
use crate::diagnose::read::lines::Lines;
use crate::diagnose::read::text::{cells, pattern, whole_number};

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let names =
        [&["__name__", "consumer_id", "instance"][..], &TOPIC, &PARTITION, &GROUP, &CLUSTER]
            .concat();
    [
        &format!(r#"(?i)\b({})\s*[=:]\s*"?([^",}})]*[^",}})\s])"#, names.join("|")),
        r"(?i)\b[a-z_]*kafka_[a-z_]+_(?:offset|lag|mark)[a-z_]*|^\s*[a-z_:][a-z0-9_:]*_[a-z0-9_:]+\{",
        r"(?i)^(.*?)(?:^|[-:/ \[_]+)(?:partition[-: ]*|p)?([0-9]+)\]?$",
    ]
    .map(pattern)
});

/// These words of a legend say what is shown, and not whose it is.
const CAPTIONS: [&str; 7] = ["kafka", "consumer", "group", "lag", "offset", "committed", "for"];

const MULTIPLES: [(&str, f64); 6] =
    [("K", 1e3), ("k", 1e3), ("Mil", 1e6), ("M", 1e6), ("Bil", 1e9), ("Tri", 1e12)];

pub fn read(header: &str, lines: &mut Lines, delimiter: u8) -> Result<(Vec<Series>, Zone), Error> {
    let header = cells(header, delimiter);
    let column = |name| header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
    let (time_column, long_form) =
        (column("time").unwrap_or(0), column("series").zip(column("value")));

    // Points name their row until the times are known.
    let mut found: BTreeMap<(usize, String), Series> = BTreeMap::new();
    let mut times = Vec::new();
    while let Some(row) = next_row(lines, &header, delimiter)? {
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err(lines.error(format!("expected {} cells, as in the header", header.len())));
        }
        for (index, cell) in row.iter().enumerate().take(header.len()) {
            let legend = match long_form {
                Some((legend, value)) if index == value => row.get(legend),
                None if index != time_column => header.get(index),
                _ => None,
            };
            let missing = ["", "null", "undefined", "nan", "-", "n/a"];
            let Some(legend) = legend.filter(|legend| !legend.is_empty()) else { continue };
            let series = found
                .entry((index, legend.clone()))
                .or_insert_with(|| Series { labels: labels(legend), ..Series::default() });
            if missing.iter().any(|word| cell.eq_ignore_ascii_case(word))
                || series.label(&PARTITION).is_none()
            {
                continue;
            }
            let (value, rounded) = value(cell, delimiter).ok_or_else(|| {
                lines.error(format!(
                    "expected a number such as 45300 or 45.3 K in column {}; \
                     export again with \"Formatted data\" off",
                    index + 1
                ))
            })?;
            series.points.push((times.len() as f64, value));
            series.rounded |= rounded;
        }
        times.push((lines.number, row.get(time_column).cloned().unwrap_or_default()));
    }

    let (seconds, zone) = seconds(&times).map_err(|line| {
        Error::at(lines.file, line, "expected a time such as 2026-03-10 14:00:00 or 1773151200000")
    })?;
    for series in found.values_mut() {
        let differ = |a: (f64, f64), b: (f64, f64)| {
            seconds[a.0 as usize] == seconds[b.0 as usize] && a.1 != b.1
        };
        if let Some(pair) = series.points.windows(2).find(|pair| differ(pair[0], pair[1])) {
            let message = "expected a time of its own; a spreadsheet may have dropped the seconds";
            return Err(Error::at(lines.file, times[pair[1].0 as usize].0, message));
        }
        series.points.iter_mut().for_each(|point| point.0 = seconds[point.0 as usize]);
    }
    Ok((found.into_values().collect(), zone))
}

/// The times of the rows, or the line of one that has none. Where dates read both day first and
/// month first, the reading that keeps them closest together is the one that a panel shows.
fn seconds(times: &[(usize, String)]) -> Result<(Vec<f64>, Zone), usize> {
    let read = |order| -> Result<(Vec<f64>, Zone), usize> {
        let mut zone = None;
        let mut dated = |text| {
            let fits = |time: &Time| *zone.get_or_insert(time.zone.clone()) == time.zone;
            clock::parse(text, order).filter(|time| time.seconds >= clock::DAY).filter(fits)
        };
        let seconds = times.iter().map(|(line, text)| Ok(dated(text).ok_or(*line)?.seconds));
        Ok((seconds.collect::<Result<_, usize>>()?, zone.unwrap_or(Zone::Utc)))
    };
    let travel = |times: &[f64]| times.windows(2).map(|two| (two[1] - two[0]).abs()).sum::<f64>();
    match (read(DateOrder::DayFirst), read(DateOrder::MonthFirst)) {
        (Ok(one), Ok(other)) => Ok(if travel(&one.0) <= travel(&other.0) { one } else { other }),
        (Err(one), Err(other)) => Err(one.max(other)),
        (one, other) => one.or(other),
    }
}

/// The labels in a legend: a label set, or words that end in the partition, as `orders-3` does.
fn labels(legend: &str) -> BTreeMap<String, String> {
    let [label, metric, short] = &*PATTERNS;
    let mut labels: BTreeMap<String, String> = label
        .captures_iter(legend)
        .map(|found| (found[1].to_ascii_lowercase(), found[2].to_owned()))
        .collect();
    if let Some(name) = metric.find(legend) {
        let name = name.as_str().trim_matches(['{', ' ']).to_ascii_lowercase();
        labels.entry("__name__".into()).or_insert(name);
    }
    // A word before the labels is the group, as it is before `orders-3`.
    let before = label.find(legend).map_or("", |first| &legend[..first.start()]);
    let mut words =
        before.split(|c: char| c.is_whitespace() || "([,:/|".contains(c)).filter(|word| {
            word.contains(char::is_alphanumeric) && !CAPTIONS.contains(&&*word.to_lowercase())
        });
    if let (Some(word), None) = (words.next(), words.next())
        && !word.contains(['=', '{'])
        && !GROUP.iter().chain(&["__name__"]).any(|name| labels.contains_key(*name))
    {
        labels.insert("group".into(), word.to_owned());
    }
    if let Some(found) = short.captures(legend).filter(|_| labels.is_empty()) {
        let mut words = found[1].rsplit([' ', '/', ':']).filter(|word| !["", "-"].contains(word));
        labels.extend(words.next().map(|topic| ("topic".into(), topic.to_owned())));
        let group = words.find(|word| !CAPTIONS.contains(&&*word.to_lowercase()));
        labels.extend(group.map(|group| ("group".into(), group.to_owned())));
        labels.insert("partition".into(), found[2].to_owned());
    }
    labels
}

/// The value of a cell, and whether it was rounded for display.
fn value(cell: &str, delimiter: u8) -> Option<(f64, bool)> {
    if let Some((digits, multiple)) =
        MULTIPLES.iter().find_map(|(unit, multiple)| Some((cell.strip_suffix(unit)?, multiple)))
    {
        let amount: f64 = digits.trim().replace(',', ".").parse().ok()?;
        return Some(((amount * multiple).round(), true));
    }
    // Between commas, 1.234 is a fraction. Between semicolons it may as well be a thousand.
    let grouped = whole_number(cell).map(|number| number as f64);
    let plain = cell.replace(',', ".").parse::<f64>().ok();
    let value = match (grouped, plain) {
        (Some(a), Some(b)) if a != b && delimiter == b',' => {
            Some(if cell.contains(',') { a } else { b })
        }
        (Some(a), Some(b)) if a != b => None,
        _ => grouped.or(plain),
    };
    Some((value?, cell.contains(['e', 'E'])))
}
