//! The two-column CSV files that a scenario can name.

use std::sync::Arc;

use super::{Place, Source};
use crate::scenario::error::Problem;
use crate::scenario::limits;
use crate::units::format;

/// A column, with the words by which a header may call it. The first is its own name.
pub type Column = &'static [&'static str];

pub struct Sheet {
    /// What the header calls the two columns, in lower case; empty without a header.
    pub names: [String; 2],
    /// At least one.
    pub rows: Vec<Row>,
}

/// A label, such as a key or a time, and its figure.
pub struct Row {
    pub label: String,
    pub figure: String,
    pub place: Place,
}

/// The rows below any title and header. Without a header, the label comes first.
pub fn read(source: Source, columns: [Column; 2]) -> Result<Sheet, Problem> {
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
    // The inner `None` is a header that cannot be understood.
    let mut layout: Option<Option<Layout>> = None;
    let mut names = Default::default();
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
        let is_text =
            rows.is_empty() && !has_figure && (filled == 1 || !starts_as_number(&record[0]));
        if filled == 0 || (is_text && filled == 1 && layout.is_none()) {
            continue;
        }
        // A title may have commas in it, so a later row that names a column is the header.
        if is_text && (layout.is_none() || record.iter().any(|cell| says(cell, columns[1]))) {
            let header = read_header(&record, columns);
            names = header.map_or_else(Default::default, |h| {
                [h.label, h.figure].map(|at| record[at].to_lowercase())
            });
            layout = Some(header);
            continue;
        }
        let Some(Layout { label, figure, width }) =
            *layout.get_or_insert(Some(Layout { label: 0, figure: 1, width: 2 }))
        else {
            let message =
                format!("the header of {} does not say which two columns to read", source.name);
            return Err(Problem::new(message)
                .help(format!("call them {} and {}", columns[0][0], columns[1][0])));
        };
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
        // Semicolons come from places that write decimals with a comma.
        let has_decimal_comma = separator == b';' && figure.matches(['.', ',']).eq([","]);
        let figure = if has_decimal_comma { figure.replace(',', ".") } else { figure.into() };
        rows.push(Row { label: label.into(), figure, place });
    }
    if rows.is_empty() {
        return Err(
            Problem::new(format!("{} has no rows of two columns", source.name)).help(expected)
        );
    }
    Ok(Sheet { names, rows })
}

#[derive(Clone, Copy)]
struct Layout {
    label: usize,
    figure: usize,
    width: usize,
}

/// Whether a column's name has one of `words` in it.
pub fn says(name: &str, words: &[&str]) -> bool {
    name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

fn read_header(header: &csv::StringRecord, columns: [Column; 2]) -> Option<Layout> {
    let filled: Vec<usize> = (0..header.len()).filter(|&at| !header[at].is_empty()).collect();
    let [label, figure] = columns.map(|words| {
        let found: Vec<usize> =
            filled.iter().copied().filter(|&at| says(&header[at], words)).collect();
        if let [only] = found[..] { Some(only) } else { None }
    });
    let (label, figure) = match (label, figure, &filled[..]) {
        (Some(label), Some(figure), _) if label != figure => (label, figure),
        (Some(label), None, &[first, second]) if label == second => (second, first),
        (None, Some(figure), &[first, second]) if figure == first => (second, first),
        (_, _, &[first, second]) => (first, second),
        _ => return None,
    };
    Some(Layout { label, figure, width: header.len() })
}

/// Spreadsheets write tabs or semicolons as well as commas; most rows then have one.
fn separator(text: &str) -> u8 {
    let rows_with =
        |mark: u8| text.lines().filter(|row| row.trim().contains(char::from(mark))).count();
    [b',', b';', b'\t']
        .into_iter()
        .max_by_key(|&mark| (rows_with(mark), mark != b','))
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
