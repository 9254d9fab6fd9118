//! Key frequencies: `uniq -c`, the tables of psql and mysql, or two columns of CSV.

use crate::diagnose::Error;
use crate::diagnose::evidence::{Dump, Record, RecordKey};
use crate::diagnose::read::clock;
use crate::diagnose::read::lines::Lines;
use crate::diagnose::read::text::{cells, whole_number};

/// Titles, prompts, rules and a header.
const MAX_LINES_ABOVE: usize = 12;
/// A higher count is a time in milliseconds.
const MAX_COUNT: u64 = 1_000_000_000_000;

#[derive(Clone, Copy)]
pub enum Layout {
    Uniq,
    Columns { delimiter: u8, count_first: bool },
}

impl Layout {
    /// The layout of the list that starts within the next few lines, and the lines above its rows.
    pub fn find(lines: &mut Lines) -> Result<Option<(Self, usize)>, Error> {
        let mut header = String::new();
        for above in 0..MAX_LINES_ABOVE {
            let Some(line) = lines.peek(above)?.map(str::to_owned) else { break };
            if is_filler(&line) || clock::time_line(&line).is_some() || is_title(lines, above)? {
                continue;
            }
            let next = lines.peek(above + 1)?.unwrap_or_default();
            let columns = |delimiter| {
                let first = cells(header.trim().trim_matches('|'), delimiter).swap_remove(0);
                let counts =
                    ["count", "records", "events", "total"].iter().any(|n| first.contains(n));
                let counts = counts && !first.contains("account") && !first.contains("country");
                [counts, !counts].map(|count_first| Self::Columns { delimiter, count_first })
            };
            let boxed = columns(b'|').into_iter().filter(|_| line.contains(" | "));
            let tabbed = columns(b'\t').into_iter();
            let others = [b'|', b';', b','].into_iter().flat_map(columns);
            let fits = |layout: &Self| {
                layout.row(&line).is_some() && (is_filler(next) || layout.row(next).is_some())
            };
            if let Some(layout) = boxed.chain(tabbed).chain([Self::Uniq]).chain(others).find(fits) {
                // Figures by partition, or a lone line in some other text, are no list of keys.
                let words = || header.split(|c: char| !c.is_alphanumeric() && c != '_');
                let foreign = matches!(layout, Self::Columns { .. })
                    && words().any(|word| ["partition", "lag", "offset"].contains(&word));
                let lone = matches!(layout, Self::Uniq) && above > 0 && is_filler(next);
                if !lone {
                    return Ok((!foreign).then_some((layout, above)));
                }
            }
            header = line.to_lowercase();
        }
        Ok(None)
    }

    fn row(self, line: &str) -> Option<(String, u64)> {
        let (key, count) = match self {
            Self::Uniq => {
                let line = line.trim();
                let (count, key) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
                (key.to_owned(), count.parse().ok().filter(|&count| count > 0)?)
            }
            Self::Columns { delimiter, count_first } => {
                let boxed = line.trim().strip_prefix('|').and_then(|line| line.strip_suffix('|'));
                let mut cells = cells(boxed.unwrap_or(line), delimiter);
                while cells.len() > 2 && cells.last().is_some_and(String::is_empty) {
                    cells.pop();
                }
                let [first, second] = <[String; 2]>::try_from(cells).ok()?;
                let (key, count) = if count_first { (second, first) } else { (first, second) };
                (key, whole_number(&count)?)
            }
        };
        (count < MAX_COUNT).then_some((key, count))
    }
}

/// A line set off above a block is a title, even if it starts with a number.
fn is_title(lines: &mut Lines, at: usize) -> Result<bool, Error> {
    let mut filled = |distance| {
        Ok::<_, Error>(lines.peek(at + distance)?.is_some_and(|line| !line.trim().is_empty()))
    };
    Ok(!filled(1)? && filled(2)? && filled(3)?)
}

/// Blank lines, rules, and the footers of psql and mysql.
fn is_filler(line: &str) -> bool {
    let line = line.trim();
    let words: Vec<&str> = line.trim_matches(['(', ')']).splitn(4, ' ').collect();
    line.chars().all(|c| "-+|=:`,;\" \t".contains(c))
        || (line.starts_with('(') && matches!(words[..], [_, "row" | "rows"]))
        || matches!(words[..], [_, "row" | "rows", "in", _])
}

pub fn read(lines: &mut Lines, layout: Layout, list: &mut Dump) -> Result<(), Error> {
    let expected = match layout {
        Layout::Uniq => "expected a count, a space and a key, as uniq -c prints",
        Layout::Columns { .. } => "expected a key and its count, as in the rows above",
    };
    let first_line = lines.number + 1;
    let (mut line, mut stray) = (String::new(), None);
    let (mut rows, mut counting_up, mut previous) = (0, 0, 0);
    while lines.take(&mut line)? {
        if is_filler(&line) {
            continue;
        }
        // A line that fits nothing is a prompt if it comes last, and else a fault.
        let Some((key, count)) = layout.row(&line).filter(|_| stray.is_none()) else {
            match stray.replace(lines.error(expected)) {
                Some(error) => return Err(error),
                None => continue,
            }
        };
        if list.records > u64::MAX / 2 {
            return Err(lines.error("the counts add up to more than a topic can hold"));
        }
        rows += 1;
        counting_up += u64::from(count == previous + 1);
        previous = count;
        list.add(Record { key: RecordKey::printed(&key), ..Record::default() }, count);
    }
    if counting_up >= 2 && counting_up * 4 >= rows * 3 - 3 {
        let message = "expected counts of keys, but these numbers run on like offsets; \
                       pass the format string of kcat -f with --record-format";
        return Err(Error::at(lines.file, first_line, message));
    }
    match list.records {
        0 => Err(Error::at(lines.file, first_line, "expected a count above zero")),
        _ => Ok(()),
    }
}
