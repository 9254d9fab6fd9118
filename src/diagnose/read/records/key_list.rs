//! Key frequencies: `uniq -c`, the tables of psql and mysql, or two columns of CSV.

use std::sync::LazyLock;

use regex::Regex;

use crate::diagnose::Error;
use crate::diagnose::evidence::{Dump, Record, RecordKey, is_word};
use crate::diagnose::read::clock;
use crate::diagnose::read::lines::Lines;
use crate::diagnose::read::text::{cells, is_log_line, pattern, whole_number};

/// Titles, prompts, rules and a header.
const MAX_LINES_ABOVE: usize = 12;
/// Within so many rows, a key that is no number shows which column holds the keys.
const SAMPLED_ROWS: usize = 1000;
const UNCLEAR: &str = "both columns hold numbers, and nothing says which column is the count; \
                       save the list as CSV under the header key,count or count,key";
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
            let boxed = Self::both_ways(b'|').into_iter().filter(|_| line.contains(" | "));
            let tabbed = Self::both_ways(b'\t').into_iter();
            let others = [b'|', b';', b','].into_iter().flat_map(Self::both_ways);
            let fits = |layout: &Self| {
                layout.row(&line).is_some() && (is_filler(next) || layout.row(next).is_some())
            };
            if let Some(layout) = boxed.chain(tabbed).chain([Self::Uniq]).chain(others).find(fits) {
                let foreign = matches!(layout, Self::Columns { .. }) && is_foreign(&header);
                // A lone line in some other text is no list of keys.
                let lone = matches!(layout, Self::Uniq) && above > 0 && is_filler(next);
                if foreign {
                    return Ok(None);
                } else if !lone {
                    return Ok(Some((layout.oriented(&header, lines, above)?, above)));
                }
            }
            header = line;
        }
        Ok(None)
    }

    /// The layout with the key first, and then that with the count first.
    fn both_ways(delimiter: u8) -> [Self; 2] {
        [false, true].map(|count_first| Self::Columns { delimiter, count_first })
    }

    /// Numeric keys look like counts, so then only the headings can tell the columns apart.
    fn oriented(self, header: &str, lines: &mut Lines, above: usize) -> Result<Self, Error> {
        let unclear = Error::at(lines.file, lines.number + above + 1, UNCLEAR);
        let Self::Columns { delimiter, .. } = self else {
            let headings: Vec<_> = header.split_whitespace().map(count_rank).collect();
            let row = lines.peek(above)?.filter(|row| !is_uniq_row(row));
            let is_numeric = row.and_then(|row| whole_number(self.row(row)?.0.trim())).is_some();
            let is_swapped =
                is_numeric && matches!(headings[..], [first, second] if first < second);
            return if is_swapped { Err(unclear) } else { Ok(self) };
        };
        let both = Self::both_ways(delimiter);
        let mut only_fit = None;
        for at in above..above + SAMPLED_ROWS {
            let Some(line) = lines.peek(at)?.filter(|_| only_fit.is_none()) else { break };
            let fits = both.map(|layout| layout.row(line).is_some());
            only_fit = (fits[0] != fits[1]).then_some(both[usize::from(fits[1])]);
        }
        // A later row that contradicts the headings is a fault, which reading will name.
        let fits_first = |layout: &Self| {
            lines.peek(above).is_ok_and(|it| layout.row(it.unwrap_or_default()).is_some())
        };
        Self::by_headings(header, delimiter).filter(fits_first).or(only_fit).ok_or(unclear)
    }

    fn by_headings(header: &str, delimiter: u8) -> Option<Self> {
        let headings = cells(header.trim().trim_matches('|'), delimiter);
        let [first, second] = [count_rank(headings.first()?), count_rank(headings.get(1)?)];
        (first != second).then_some(Self::Columns { delimiter, count_first: first > second })
    }

    /// The layout of a list whose first line this is, among other sections. There it must be
    /// unmistakable: two rows of `uniq -c`, or a count by key from a database.
    pub fn starting(line: &str, lines: &mut Lines) -> Result<Option<Self>, Error> {
        if is_uniq_row(line) {
            return Ok(lines.peek(0)?.is_some_and(is_uniq_row).then_some(Self::Uniq));
        }
        let Some(layout) = Self::under_header(line) else { return Ok(None) };
        let is_ruled = lines.peek(0)?.is_some_and(|next| next.contains("-+-"));
        Ok((is_ruled && lines.peek(1)?.is_some_and(|row| layout.row(row).is_some()))
            .then_some(layout))
    }

    /// Of the table that `line` heads, if that is a count by key as psql or mysql prints it.
    fn under_header(line: &str) -> Option<Self> {
        let header = line.contains(" | ").then(|| line.trim().trim_matches('|'))?;
        let headings = <[String; 2]>::try_from(cells(header, b'|')).ok()?;
        let is_list = headings.iter().any(|heading| count_rank(heading) > 0)
            && headings.iter().all(|heading| is_word(heading))
            && !is_foreign(header);
        Self::by_headings(header, b'|').filter(|_| is_list)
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

/// Whether `line` may start a list among other sections.
pub fn may_start(line: &str) -> bool {
    is_uniq_row(line) || Layout::under_header(line).is_some()
}

/// Whether `line` is a count in the seven columns of `uniq -c`, and then a word.
fn is_uniq_row(line: &str) -> bool {
    line.get(6..8).is_some_and(|it| it.ends_with(' ') && !it.starts_with(' '))
        && Layout::Uniq.row(line).is_some_and(|(key, _)| is_word(&key))
}

/// How surely `heading` names a count, going by whole words. It is below zero for a key.
fn count_rank(heading: &str) -> i8 {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z]?[a-z]+|[A-Z]+"));
    let words: Vec<_> = WORD.find_iter(heading).map(|it| it.as_str().to_lowercase()).collect();
    let has = |known: &[&str]| words.iter().any(|word| known.contains(&&word[..]));
    match words.last().map(String::as_str) {
        // `count(order_id)` and a pivot table's `Count of id` are counts of those.
        Some("id" | "key") if words[0] != "count" => -1,
        _ if has(&["count", "counts", "cnt", "freq", "frequency"]) => 2,
        _ => has(&["n", "records", "events", "messages", "total"]).into(),
    }
}

/// Whether `header` is that of figures by partition, which are no list of keys.
fn is_foreign(header: &str) -> bool {
    let header = header.to_lowercase();
    let mut words = header.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.any(|word| ["partition", "lag", "offset"].contains(&word))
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

/// A list that is `alone` in its file goes on to the end or to another list. Any other ends with
/// its rows.
pub fn read(lines: &mut Lines, layout: Layout, alone: bool, list: &mut Dump) -> Result<(), Error> {
    let expected = match layout {
        Layout::Uniq => "expected a count, a space and a key, as uniq -c prints",
        Layout::Columns { .. } => "expected a key and its count, as in the rows above",
    };
    let first_line = lines.number + 1;
    let (mut line, mut stray) = (String::new(), None);
    let (mut rows, mut counting_up, mut previous) = (0, 0, 0);
    while lines.take(&mut line)? {
        let is_row = || {
            layout.row(&line).is_some() && clock::time_line(&line).is_none() && !is_log_line(&line)
        };
        let ends = match alone {
            true => layout.row(&line).is_none() && may_start(&line),
            false => line.trim().is_empty() || !(is_filler(&line) || is_row()),
        };
        if ends {
            lines.give_back(line);
            break;
        }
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
