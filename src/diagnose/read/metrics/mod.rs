//! Figures over time, and the metrics of exporters.

pub mod exposition;
pub mod grafana;
pub mod labels;
pub mod prometheus;
pub mod run_csv;
pub mod statistics;

use super::json;
use super::lines::Lines;
use super::sections::starts_another;
use super::text::{cells, is_filler, is_log_line};
use crate::diagnose::Error;

/// The next row of a CSV file, until a line starts something else.
fn next_row(
    lines: &mut Lines,
    header: &[String],
    delimiter: u8,
) -> Result<Option<Vec<String>>, Error> {
    let mut line = String::new();
    while lines.take(&mut line)? {
        let row = cells(&line, delimiter);
        if row == header || is_filler(&line) {
            continue;
        }
        if !line.starts_with(char::is_numeric) && starts_another(&mut line, lines)? {
            break;
        }
        let is_header = row.iter().any(|cell| cell.eq_ignore_ascii_case("time"));
        if row.len() > 1 && !is_header && !is_log_line(&line) && json::start(&line).is_none() {
            return Ok(Some(row));
        }
        lines.give_back(line);
        break;
    }
    Ok(None)
}
