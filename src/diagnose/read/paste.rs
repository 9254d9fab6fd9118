//! A terminal's worth of `kafka-consumer-groups`, `rpk group describe` and `kafka-get-offsets`:
//! any number of runs, with the times, prompts and warnings between them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::clock::{self, DAY};
use super::table::{Entry, Table, group_state};
use super::text::{Lines, within_limit};
use crate::diagnose::Error;
use crate::diagnose::evidence::{Evidence, GroupState, Place, Roster, Row, Snapshot, Subject};

static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    [
        // Old versions print no offset, or several with the latest first.
        r"^([A-Za-z0-9._-]+):([0-9]+):([0-9]*)(?:,[0-9]+)*$",
        r"(?i)consumer group ['`‘](.*)['`’] (has no active members|is rebalancing)",
        r"(?i)^(GROUP|STATE|MEMBERS)(?:\s{2,}|\t)(\S+(?: \S+)*)$|^(GROUP|STATE|MEMBERS) (\S+)$",
        r"(?i)get-?offset.*--time[ =](-2|earliest)|get-?offsets?(?:shell|\.sh|\.bat)? .*--",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// A line without the colours of a terminal, the quotation marks of mail and the spaces around it.
fn plain(line: &str) -> String {
    static COLOURS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    let line = COLOURS.replace_all(line, "");
    line.trim_start_matches(|c: char| c == '>' || c.is_whitespace()).trim_end().to_owned()
}

/// The tool that printed `line`, if it is one of these.
pub fn tool(line: &str) -> Option<&'static str> {
    let [offsets, notice, ..] = &*PATTERNS;
    let line = &plain(line);
    if Table::from_header(line).is_some() {
        let rpk = line.to_ascii_uppercase().contains("MEMBER-ID");
        Some(if rpk { "rpk group describe" } else { "kafka-consumer-groups" })
    } else if offsets.is_match(line) && clock::time_line(line).is_none() {
        Some("kafka-get-offsets")
    } else {
        (notice.is_match(line) || Table::from_row(line).is_some())
            .then_some("kafka-consumer-groups")
    }
}

/// With `earliest`, the offsets of `kafka-get-offsets` are where the logs start.
pub fn read(lines: &mut Lines, earliest: bool, evidence: &mut Evidence) -> Result<(), Error> {
    let mut paste = Paste { earliest, ..Paste::default() };
    let mut line = String::new();
    while lines.take(&mut line)? {
        paste.origin = (lines.file, lines.number);
        paste.line(&plain(&line)).map_err(|expected| lines.error(expected))?;
    }
    paste.flush();
    if paste.snapshots.is_empty() {
        return Err(lines.error("expected rows under the header"));
    }
    evidence.snapshots.append(&mut paste.snapshots);
    Ok(())
}

#[derive(Default)]
struct Paste<'a> {
    origin: (&'a str, usize),
    snapshots: Vec<Snapshot>,
    /// The snapshots of the current run, which later rows join.
    open: BTreeMap<Subject, usize>,
    /// Those from this index on began under the latest header.
    under_header: usize,
    /// Of the current run.
    time: Option<f64>,
    last_time: f64,
    table: Option<Table>,
    /// What was said of a group above its table.
    heading: Option<(String, Roster)>,
    /// rpk names the group once, above the table.
    rpk_group: String,
    /// The members listed under the latest header, by group.
    members: BTreeMap<String, Roster>,
    earliest: bool,
    previous_row: Option<(Subject, Place, Row)>,
}

impl Paste<'_> {
    fn line(&mut self, line: &str) -> Result<(), String> {
        let [offsets, notice, summary, offsets_command] = &*PATTERNS;
        if let Some(mut time) = clock::time_line(line) {
            // A time of day alone starts again at midnight.
            while time < self.last_time && self.last_time < 1e8 {
                time += DAY;
            }
            self.flush();
            self.open.clear();
            (self.time, self.last_time, self.previous_row) = (Some(time), time, None);
        } else if let Some(table) = Table::from_header(line) {
            self.flush_members();
            self.table = Some(table);
            (self.under_header, self.previous_row) = (self.snapshots.len(), None);
        } else if let Some(found) = offsets.captures(line) {
            let partition =
                within_limit(found[2].parse().or(Err("expected TOPIC:PARTITION:OFFSET"))?)?;
            let (topic, offset) = (found[1].to_owned(), found[3].parse().ok());
            let (subject, row) = match self.earliest {
                true => {
                    (Subject::LogStart(topic.clone()), Row { log_start: offset, ..Row::default() })
                }
                false => (Subject::Log(topic.clone()), Row { log_end: offset, ..Row::default() }),
            };
            self.add_row(subject, Place { topic, partition }, row);
        } else if let Some(found) = offsets_command.captures(line) {
            self.earliest = found.get(1).is_some();
        } else if let Some(found) = notice.captures(line) {
            self.flush();
            let empty = found[2].to_ascii_lowercase().starts_with("has");
            let state = Some(if empty { GroupState::Empty } else { GroupState::Rebalancing });
            self.heading = Some((found[1].to_owned(), Roster { state, ..Roster::default() }));
        } else if let Some(found) = summary.captures(line) {
            let (_, [name, value]) = found.extract();
            self.rpk_summary(&name.to_ascii_uppercase(), value);
        } else {
            self.table = self.table.take().or_else(|| Table::from_row(line));
            if let Some(table) = self.table.as_ref().filter(|table| table.claims(line)) {
                let (group, entry) = table.entry(line, false)?;
                self.add(group.unwrap_or_else(|| self.rpk_group.clone()), entry);
            }
        }
        Ok(())
    }

    fn rpk_summary(&mut self, name: &str, value: &str) {
        match (name, &mut self.heading) {
            ("GROUP", _) => {
                self.flush();
                self.rpk_group = value.to_owned();
                self.heading = Some((value.to_owned(), Roster::default()));
            }
            ("STATE", Some((_, roster))) => roster.state = group_state(value),
            ("MEMBERS", Some((_, roster))) => roster.members = value.parse().ok(),
            _ => {}
        }
    }

    fn add(&mut self, group: String, entry: Entry) {
        match entry {
            Entry::Offsets(place, row) => self.add_row(Subject::Group(group), place, row),
            Entry::IdleMember => self.snapshot(Subject::Group(group), None).roster.idle_rows += 1,
            Entry::Member(load) => self.members.entry(group).or_default().loads.push(load),
            Entry::State(state, members) => {
                self.add_roster(
                    group,
                    Roster { state, members: Some(members), ..Roster::default() },
                );
            }
        }
    }

    fn add_row(&mut self, subject: Subject, place: Place, row: Row) {
        // A line pasted twice is not another run.
        let this = Some((subject.clone(), place.clone(), row.clone()));
        if std::mem::replace(&mut self.previous_row, this.clone()) != this {
            self.snapshot(subject, Some(&place)).rows.insert(place, row);
        }
    }

    /// The snapshot that a row belongs to. A subject that comes round again starts another run.
    fn snapshot(&mut self, subject: Subject, place: Option<&Place>) -> &mut Snapshot {
        let is_group = matches!(subject, Subject::Group(_));
        if let Some(&index) = self.open.get(&subject) {
            let repeats = place.is_some_and(|place| self.snapshots[index].rows.contains_key(place));
            if !repeats && (index >= self.under_header || !is_group) {
                return &mut self.snapshots[index];
            }
            self.open.clear();
            self.time = None;
        }
        // Before Kafka 2.3 the table names no group, so a heading is for the table that follows.
        let heads = |heading: &mut (String, Roster)| match &subject {
            Subject::Group(name) => name.is_empty() || *name == heading.0,
            _ => false,
        };
        let roster = self.heading.take_if(heads).unwrap_or_default().1;
        self.open.insert(subject.clone(), self.snapshots.len());
        self.push(subject, roster)
    }

    fn push(&mut self, subject: Subject, roster: Roster) -> &mut Snapshot {
        let origin = (self.origin.0.to_owned(), self.origin.1);
        let rows = BTreeMap::new();
        self.snapshots.push_mut(Snapshot { origin, subject, time: self.time, rows, roster })
    }

    fn add_roster(&mut self, group: String, roster: Roster) {
        self.push(Subject::Group(group), roster);
    }

    /// Keeps what was said of groups whose offsets did not follow.
    fn flush(&mut self) {
        self.flush_members();
        if let Some((group, roster)) = self.heading.take() {
            self.add_roster(group, roster);
        }
    }

    fn flush_members(&mut self) {
        for (group, roster) in std::mem::take(&mut self.members) {
            self.add_roster(group, roster);
        }
    }
}
