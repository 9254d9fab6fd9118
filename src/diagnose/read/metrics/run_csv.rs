//! The `partitions.csv` of `skewsim run`. It counts records handled, so it has no commit noise.

use std::collections::BTreeMap;

use super::next_row;
use crate::diagnose::evidence::{Evidence, Place, Quantity, Subject};
use crate::diagnose::read::lines::Lines;
use crate::diagnose::read::sections::Taken;
use crate::diagnose::read::text::{cells, whole_number, within_limit};

const PLACE: [&str; 4] = ["time_s", "group", "topic", "partition"];
const COUNTS: [(&str, Quantity); 4] = [
    ("produced_records", Quantity::LogEnd),
    ("processed_records", Quantity::Committed),
    ("lag_records", Quantity::Lag),
    ("lost_records", Quantity::Lost),
];

pub fn read(header: &str, lines: &mut Lines, delimiter: u8, evidence: &mut Evidence) -> Taken {
    let header = cells(header, delimiter);
    let names = PLACE.into_iter().chain(COUNTS.map(|count| count.0));
    let column = |name: &str| {
        let found =
            header.iter().position(|cell| cell.replace(' ', "_").eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            lines.error(format!("expected a column {name}, as in a run's partitions.csv"))
        })
    };
    let columns: Vec<usize> = names.map(column).collect::<Result<_, _>>()?;

    let mut points: BTreeMap<_, [Vec<_>; COUNTS.len()]> = BTreeMap::new();
    while let Some(row) = next_row(lines, &header, delimiter)? {
        let cell = |index: usize| row.get(columns[index]).map_or("", String::as_str);
        let expected = |name: &str| lines.error(format!("expected a number under {name}"));
        let time = cell(0).replace(',', ".").parse().ok().filter(|time| (0.0..=1e9).contains(time));
        let time = time.ok_or_else(|| expected("time_s"))?;
        let partition = cell(3).parse().map_err(|_| expected("partition"))?;
        let partition = within_limit(partition).map_err(|over| lines.error(over))?;
        let place = Place { topic: cell(2).to_owned(), partition };
        let curves = points.entry((Subject::Group(cell(1).to_owned()), place)).or_default();
        for (index, (name, _)) in COUNTS.into_iter().enumerate() {
            let count = whole_number(cell(PLACE.len() + index)).ok_or_else(|| expected(name))?;
            curves[index].push((time, count as f64));
        }
    }
    if points.is_empty() {
        return Err(lines.error("expected rows under the header"));
    }
    for ((subject, place), curves) in points {
        for ((_, quantity), points) in COUNTS.into_iter().zip(curves) {
            let curve =
                evidence.series.entry((subject.clone(), place.clone(), quantity)).or_default();
            curve.fill(points);
        }
    }
    Ok(Some("skewsim CSV"))
}
