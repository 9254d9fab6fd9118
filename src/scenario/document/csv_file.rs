//! The two-column CSV files that a scenario can name.

use std::sync::Arc;

use super::{Place, Source};
use crate::scenario::error::Problem;
use crate::scenario::limits;
use crate::units::format;

/// A column, with the words by which a header may call it. The first is its own name.
pub type Column = &'static [&'static str];

/// A label, such as a key or a time, and its figure.
pub struct Row {
    pub label: String,
    pub figure: String,
    pub place: Place,
}

/// The rows below any title and header. Without a header, the label comes first.
pub fn rows(source: Source, columns: [Column; 2]) -> Result<Vec<Row>, Problem> {
    let source = Arc::new(source);
    let separator = separator(&source.text);
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .trim(csv::Trim::All)
        .from_reader(source.text.as_bytes());
    let expected = format!("each row is {},{}", columns[0][0], columns[1][0]);
    let (mut rows, mut record) = (Vec::new(), csv::StringRecord::new());
    let mut layout = None;
    loop {
        let start = reader.position().byte() as usize;
        if !reader.read_record(&mut record).map_err(|error| Problem::new(error.to_string()))? {
            break;
        }
        let end = reader.position().byte() as usize;
        let start = end - source.text[start..end].trim_start_matches(['\r', '\n']).len();
        let place = Place { source: source.clone(), span: start..end };
        let refuse = |message: &str| Problem::new(message).help(&expected).at(Some(&place));

        let filled = record.iter().filter(|cell| !cell.is_empty()).count();
        let has_figure = record.iter().skip(1).any(starts_as_number);
        if filled == 0 || (layout.is_none() && filled == 1 && !has_figure) {
            continue;
        }
        if layout.is_none() && !has_figure && !starts_as_number(&record[0]) {
            layout = Some(
                read_header(&record, columns)
                    .ok_or_else(|| refuse("the header does not say which two columns to read"))?,
            );
            continue;
        }
        let Layout { label, figure, width } =
            *layout.get_or_insert(Layout { label: 0, figure: 1, width: 2 });
        if record.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(refuse("this row has too many columns; quote a value that holds a comma"));
        }
        let (label, figure) = (record.get(label).unwrap_or(""), record.get(figure).unwrap_or(""));
        if label.is_empty() || figure.is_empty() {
            return Err(refuse(&format!(
                "this row has no {}",
                columns[usize::from(figure.is_empty())][0]
            )));
        }
        if separator != b',' && is_ambiguous(figure) {
            return Err(refuse(&format!(
                "{figure} may hold decimals or thousands; write it without a thousands separator, \
                 or save the file with commas between the columns"
            )));
        }
        if rows.len() == limits::CSV_ROWS {
            let limit = format::count(limits::CSV_ROWS as u64);
            return Err(refuse(&format!("the file has more than the limit of {limit} rows")));
        }
        rows.push(Row { label: label.into(), figure: figure.into(), place });
    }
    if rows.is_empty() {
        return Err(
            Problem::new(format!("{} has no rows of two columns", source.name)).help(expected)
        );
    }
    Ok(rows)
}

#[derive(Clone, Copy)]
struct Layout {
    label: usize,
    figure: usize,
    width: usize,
}

fn read_header(header: &csv::StringRecord, columns: [Column; 2]) -> Option<Layout> {
    let names: Vec<String> = header.iter().map(str::to_lowercase).collect();
    let filled: Vec<usize> = (0..names.len()).filter(|&at| !names[at].is_empty()).collect();
    let [label, figure] = columns.map(|words| {
        let says = |at: &usize| {
            names[*at].split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
        };
        let found: Vec<usize> = filled.iter().copied().filter(says).collect();
        if let [only] = found[..] { Some(only) } else { None }
    });
    let (label, figure) = match (label, figure, &filled[..]) {
        (Some(label), Some(figure), _) if label != figure => (label, figure),
        (Some(label), None, &[first, second]) if label == second => (second, first),
        (None, Some(figure), &[first, second]) if figure == first => (second, first),
        (_, _, &[first, second]) => (first, second),
        _ => return None,
    };
    Some(Layout { label, figure, width: names.len() })
}

/// Spreadsheets write tabs or semicolons as well as commas; every row then has one.
fn separator(text: &str) -> u8 {
    let last_rows =
        || text.lines().rev().filter(|line| line.contains(char::is_alphanumeric)).take(2);
    [b'\t', b';', b'|']
        .into_iter()
        .find(|&mark| last_rows().all(|row| row.trim().contains(char::from(mark))))
        .unwrap_or(b',')
}

fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '.']).starts_with(|first: char| first.is_ascii_digit())
}

/// `1.500` and `1,500` mean different things in different countries.
fn is_ambiguous(figure: &str) -> bool {
    figure.split_once(['.', ',']).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && whole != "0"
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}
