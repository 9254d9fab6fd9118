//! The tables of `kafka-consumer-groups` and `rpk group describe`, read by their column names.

use super::text::{cells, partition_number, whole_number, within_limit};
use crate::diagnose::evidence::{GroupState, Owner, Place, Row};

#[derive(Clone, Debug)]
pub struct Table {
    /// Upper case, with hyphens between words.
    columns: Vec<String>,
    /// `None` for columns lined up with spaces.
    delimiter: Option<u8>,
}

/// What one line of a table says.
pub enum Entry {
    Offsets(Place, Row),
    /// A row with a member and no partition.
    IdleMember,
    /// A row of `--members`, with its number of partitions.
    Member(u32),
    /// A row of `--state`.
    State(Option<GroupState>, u32),
}

/// The layouts of Kafka 2.3, 4.0 with `--verbose` and 1.1, for rows that `grep` left without one.
const USUAL_HEADERS: [&str; 3] = [
    "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST",
    "GROUP TOPIC PARTITION LEADER-EPOCH CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST",
    "TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST",
];

impl Table {
    pub fn from_header(line: &str) -> Option<Self> {
        let line = line.to_ascii_uppercase();
        if !["LAG", "#PARTITIONS", "#MEMBERS"].iter().any(|name| line.contains(name)) {
            return None;
        }
        let delimiter = [b'|', b';', b',', b'\t'].into_iter().find(|d| line.as_bytes().contains(d));
        [delimiter, None].into_iter().find_map(|delimiter| {
            let mut table = Self { columns: Vec::new(), delimiter };
            table.columns = table.split(&line).iter().map(|c| c.replace([' ', '_'], "-")).collect();
            let has = |name| table.column(name).is_some();
            let offsets = ["TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG"];
            let known = offsets.into_iter().all(has) || has("#PARTITIONS") || has("#MEMBERS");
            known.then_some(table)
        })
    }

    /// The usual layout under which the offsets and lag of this row add up.
    pub fn from_row(line: &str) -> Option<Self> {
        USUAL_HEADERS.into_iter().filter_map(Self::from_header).find(|table| {
            let named = table.split(line).len() >= table.columns.len();
            let row = table.entry(line, true);
            named && matches!(row, Ok((_, Entry::Offsets(_, row))) if row.committed.is_some())
        })
    }

    /// Whether `line` is meant as a row, and not a prompt, a rule or a log message.
    pub fn claims(&self, line: &str) -> bool {
        let cells = self.split(line);
        let figures = cells.iter().filter(|cell| whole_number(cell).is_some()).count();
        let blanks = cells.iter().filter(|cell| is_blank(cell)).count();
        let filled = cells.len() >= self.columns.len();
        !line.starts_with('[')
            && match self.column("LAG") {
                Some(_) => figures >= 2 || (blanks >= 3 && cells.iter().any(|c| c.len() > 1)),
                None => figures >= 1 && (filled || line.contains('/')) && !line.contains("--"),
            }
    }

    /// The group that the row names, if any, and what it says. An error is what was expected.
    pub fn entry(&self, line: &str, strict: bool) -> Result<(Option<String>, Entry), String> {
        let mut cells = self.split(line);
        if !strict {
            self.join_group_name(&mut cells);
        }
        let cell = |name| self.column(name).and_then(|index| cells.get(index)).map(String::as_str);
        let count = |text: Option<&str>, name: &str| {
            text.and_then(partition_number).ok_or(format!("expected a number under {name}"))
        };
        let entry = if self.column("#MEMBERS").is_some() {
            // The coordinator takes two words, and the assignor may take none.
            let state = cells.iter().rev().nth(1).and_then(|word| group_state(word));
            Entry::State(state, count(cells.last().map(String::as_str), "#MEMBERS")?)
        } else if let Some(column) = self.column("#PARTITIONS") {
            // An instance id may be blank and a client id may hold spaces, so count from the host.
            let host = cells.iter().rposition(|cell| cell.contains('/')).unwrap_or(column);
            let mut after_client = cells.iter().skip(host + 2).map(String::as_str);
            let figure = after_client.find(|cell| partition_number(cell).is_some());
            Entry::Member(count(figure.or(cell("#PARTITIONS")), "#PARTITIONS")?)
        } else {
            self.offsets(&cells)?
        };
        Ok((cell("GROUP").map(str::to_owned), entry))
    }

    fn offsets(&self, cells: &[String]) -> Result<Entry, String> {
        let cell = |name| self.column(name).and_then(|index| cells.get(index)).map(String::as_str);
        let offset = |name| match cell(name) {
            None if self.column(name).is_none() => Ok(None),
            None => Err(format!("the row ends before its {name} column; paste whole lines")),
            Some(text) if is_blank(text) || text == "-1" => Ok(None),
            Some(text) => match whole_number(text) {
                Some(number) => Ok(Some(number as f64)),
                None => Err(format!("expected a whole number or - under {name}")),
            },
        };
        let owner = self.owner(cells);
        if cell("PARTITION").is_some_and(is_blank) && cell("TOPIC").is_some_and(is_blank) {
            return Ok(Entry::IdleMember);
        }
        let partition = cell("PARTITION").and_then(|text| text.parse().ok());
        let partition =
            within_limit(partition.ok_or("expected a partition number under PARTITION")?)?;
        let (committed, log_end) = (offset("CURRENT-OFFSET")?, offset("LOG-END-OFFSET")?);
        cell("LAG").ok_or("the row ends before its LAG column; paste whole lines")?;
        // A commit read after the log end may be past it, and tools print that lag differently.
        if let Some(lag) = log_end.zip(committed).map(|(end, committed)| end - committed)
            && lag > 0.0
            && offset("LAG")?.is_some_and(|printed| printed != lag)
        {
            return Err("expected LAG to be LOG-END-OFFSET less CURRENT-OFFSET; \
                        is the line cut short or wrapped?"
                .into());
        }
        let topic = cell("TOPIC").unwrap_or_default().to_owned();
        let row = Row { log_start: offset("LOG-START-OFFSET")?, log_end, committed, owner };
        Ok(Entry::Offsets(Place { topic, partition }, row))
    }

    fn owner(&self, cells: &[String]) -> Owner {
        let names = ["CONSUMER-ID", "MEMBER-ID", "OWNER"];
        let Some(column) = names.into_iter().find_map(|name| self.column(name)) else {
            return Owner::Unknown;
        };
        let rest = cells.get(column..).unwrap_or_default();
        let first = rest.first().map(String::as_str);
        if self.columns[column] == "MEMBER-ID" {
            // rpk leaves an absent owner blank, so what follows may be the code of an error.
            let id = first.filter(|id| id.contains(|c: char| c.is_lowercase() || c.is_numeric()));
            return id.map_or(Owner::Nobody, |id| Owner::Member(id.into()));
        }
        match first {
            Some(id) if is_blank(id) => Owner::Nobody,
            Some(id) if self.column("HOST").is_none() || self.delimiter.is_some() => {
                Owner::Member(id.into())
            }
            // The host may touch a long id. Without a host the line was cut, and so may the id be.
            _ => match rest.join(" ").rsplit_once('/') {
                Some((id, _)) => Owner::Member(id.trim().into()),
                None => Owner::Unknown,
            },
        }
    }

    /// A group's name may hold spaces, which push the other columns to the right.
    fn join_group_name(&self, cells: &mut Vec<String>) {
        let (Some(0), Some(column), None) =
            (self.column("GROUP"), self.column("PARTITION"), self.delimiter)
        else {
            return;
        };
        let figure = |cell: &String| is_blank(cell) || whole_number(cell).is_some();
        let mut runs = cells.get(column..).unwrap_or_default().windows(4);
        if let Some(extra) = runs.position(|run| run.iter().all(figure)) {
            let name = cells[..=extra].join(" ");
            cells.splice(..=extra, [name]);
        }
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column == name)
    }

    fn split(&self, line: &str) -> Vec<String> {
        match self.delimiter {
            Some(b'|') => cells(line.trim_matches('|'), b'|'),
            Some(delimiter) => cells(line, delimiter),
            None => line.split_whitespace().map(str::to_owned).collect(),
        }
    }
}

pub fn group_state(word: &str) -> Option<GroupState> {
    match word.to_ascii_lowercase().as_str() {
        "stable" => Some(GroupState::Stable),
        "empty" | "dead" => Some(GroupState::Empty),
        "preparingrebalance" | "completingrebalance" | "assigning" | "reconciling" => {
            Some(GroupState::Rebalancing)
        }
        _ => None,
    }
}

fn is_blank(cell: &str) -> bool {
    ["", "-", "–", "—", "unknown", "none"].iter().any(|blank| cell.eq_ignore_ascii_case(blank))
}
