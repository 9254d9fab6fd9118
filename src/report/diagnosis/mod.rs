//! A diagnosis: each group's outlook, the findings, and then the figures behind them.

mod outlook;
mod settings;

use std::cmp::Reverse;

use super::document::Align::{Left, Right};
use super::document::{Block, Document, Table};
use super::tables::slope;
use crate::diagnose::{
    Basis, Diagnosis, Finding, GroupReading, KeyReading, LeftOut, PartitionReading, Replica,
    Status, moment,
};
use crate::units::format;

/// Of a longer table only the partitions with the most lag or input are shown.
const MOST_PARTITIONS: usize = 32;
const MOST_PHASES: usize = 6;
const MOST_KEYS: usize = 5;

pub fn document(diagnosis: &Diagnosis) -> Document {
    let mut document = Document::default();
    let several = diagnosis.groups.len() > 1;
    let mut worst_first: Vec<&GroupReading> = diagnosis.groups.iter().collect();
    worst_first.sort_by_key(|group| Reverse((group.status, group.lag.map(|lag| lag as u64))));
    for line in worst_first.into_iter().filter_map(|group| outlook::headline(diagnosis, group)) {
        document.push(Block::Lead(line));
    }
    if !diagnosis.left_out.is_empty() {
        let part = |it: &LeftOut| format!("{}:{}: {}.", it.file, it.line, it.reason);
        document.push(Block::Heading("Left out".into()));
        document.push(Block::List(diagnosis.left_out.iter().map(part).collect()));
    }
    for finding in &diagnosis.findings {
        add_finding(&mut document, finding, several);
    }
    for group in &diagnosis.groups {
        let mut facts = vec![group_name(group)];
        facts.extend(group.members.map(|members| format::counted(members.into(), "member")));
        facts.extend(
            group.window.map(|window| format!("rates over the last {}", format::duration(window))),
        );
        add_partitions(&mut document, &facts.join(", "), diagnosis.partitions_of(group));
        document.push(Block::List(accuracy(group).into_iter().collect()));
        if group.phases.len() > 1 {
            document.section("Over time", phases(group));
        }
    }
    let logs: Vec<_> = diagnosis.partitions.iter().filter(|row| row.group.is_none()).collect();
    add_partitions(&mut document, "Input, with nothing known of consumers", logs);
    diagnosis.keys.iter().for_each(|keys| add_keys(&mut document, keys));
    settings::add(&mut document, diagnosis);
    let mut files: indexmap::IndexMap<&str, Vec<&str>> = indexmap::IndexMap::new();
    diagnosis.sources.iter().for_each(|it| files.entry(it.format).or_default().push(&it.file));
    let sources = files.into_iter().map(|(format, files)| match files[..] {
        [first, _, _, .., last] => format!("{} files, {first} to {last}, as {format}", files.len()),
        _ => format!("{} as {format}", files.join(", ")),
    });
    let read = format!("Read {}.", sources.collect::<Vec<_>>().join("; "));
    document.push(Block::Heading("Notes".into()));
    document.push(Block::List([read].into_iter().chain(diagnosis.notes.iter().cloned()).collect()));
    document
}

/// Where the scenario went, and how well it matches.
pub fn replica(replica: &Replica, file: &str) -> String {
    let of =
        if replica.group.is_empty() { String::new() } else { format!(" of {}", replica.group) };
    let refused = match replica.refused_settings {
        0 => String::new(),
        some => {
            format!(" It leaves out {} that a run would refuse.", format::counted(some, "setting"))
        }
    };
    let mut wrote = format!("Wrote a scenario{of} to {file}.{refused}");
    if replica.omits_autoscaler {
        wrote += " It leaves out the autoscaler, which allows too few pods for its consumers; \
                  correct consumers or consumers_per_pod.";
    }
    if replica.replays_dump {
        return format!("{wrote} It replays the dump, so keep that file where it is.");
    }
    let Some(replay) = &replica.replay else { return wrote };
    let error = format::percent((replay.worst_error * 1e3).ceil() / 1e3);
    let cause = match replay.worst_error > 0.02 {
        true if replay.adds_owner => " That is because it gives every partition an owner.",
        true => " The difference lies in how a member shares its time among its partitions.",
        false => "",
    };
    format!(
        "{wrote} Its backlog moves at {} against {} observed, with each partition that surely \
         grows or drains within {error}.{cause}",
        slope(replay.simulated_slope),
        slope(replay.observed_slope),
    )
}

fn group_name(group: &GroupReading) -> String {
    if group.name.is_empty() { "The group".into() } else { format!("Group {}", group.name) }
}

/// What the group's output is known to, and why.
fn accuracy(group: &GroupReading) -> Option<String> {
    let range = group.output_range.filter(|_| group.status.has_backlog())?;
    let polls = match group.commits.poll_records as u64 {
        _ if group.commits.basis == Basis::Simulated => return None,
        ..=1 => String::new(),
        records => {
            format!(" A poll of up to {} can delay a commit.", format::counted(records, "record"))
        }
    };
    Some(format!("Its output is {}. {}.{polls}", outlook::rates(range), outlook::commits(group)))
}

fn add_finding(document: &mut Document, finding: &Finding, name_group: bool) {
    let label = if finding.cause { "Finding" } else { "Remark" };
    let group = finding.group.as_ref().filter(|_| name_group).map(|name| format!(" ({name})"));
    document.push(Block::Heading(format!(
        "{label}{}: {}",
        group.unwrap_or_default(),
        finding.title
    )));
    let doubt = finding.open_question.iter().map(|question| {
        format!(
            "The files cannot tell: {}{}",
            question.doubt[..1].to_lowercase(),
            &question.doubt[1..]
        )
    });
    let lines = finding.evidence.iter().chain(&finding.advice).cloned().chain(doubt);
    document.push(Block::List(lines.collect()));
    if let Some(question) = &finding.open_question {
        document.push(Block::Command(format!("  {}", question.command)));
    }
}

/// Leaves out the columns that are unknown throughout.
fn known_columns(mut table: Table) -> Table {
    for (heading, _) in table.columns.clone().into_iter().skip(1) {
        let column = table.columns.iter().position(|column| column.0 == heading).unwrap_or(0);
        if table.rows.iter().all(|row| row[column] == UNKNOWN) {
            table.drop_if_uniform(&heading);
        }
    }
    table
}

const UNKNOWN: &str = "?";

fn cell(value: Option<f64>, format: fn(f64) -> String) -> String {
    value.map_or(UNKNOWN.into(), format)
}

fn add_partitions(document: &mut Document, heading: &str, mut rows: Vec<&PartitionReading>) {
    let all = rows.len();
    // Ids are long and alike, so members go by number.
    let owners: indexmap::IndexSet<&String> =
        rows.iter().filter_map(|row| row.owner.as_ref()).collect();
    if all > MOST_PARTITIONS {
        let weight = |row: &PartitionReading| row.lag.or(row.input_rate).unwrap_or(0.0);
        rows.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        rows.truncate(MOST_PARTITIONS);
        rows.sort_by_key(|row| (&row.topic, row.partition));
    }
    let mut table = Table::new([
        ("Topic", Left),
        ("Partition", Right),
        ("Member", Right),
        ("Log end", Right),
        ("In", Right),
        ("Out", Right),
        ("Out, range", Right),
        ("Lag", Right),
        ("Slope", Right),
        ("Drains", Left),
    ]);
    table.rows.extend(rows.iter().map(|row| {
        let owner = row.owner.as_ref().and_then(|id| owners.get_index_of(id));
        let drains = match row.status {
            _ if row.past_end.is_some() => "commit past the end".into(),
            Status::Unknown | Status::Behind => UNKNOWN.into(),
            Status::Unread => "not read".into(),
            Status::NoBacklog if row.lag_slope.is_none() => UNKNOWN.into(),
            Status::NoBacklog => "no backlog".into(),
            Status::Draining => {
                row.drain_range.map_or(UNKNOWN.into(), |it| format!("in {}", outlook::times(it)))
            }
            Status::Steady | Status::Undecided => "cannot tell".into(),
            Status::Growing => "never".into(),
            Status::Stuck => "never: stuck".into(),
        };
        // A single figure would suggest an answer where the range gives none.
        let is_open = matches!(row.status, Status::Undecided | Status::Steady);
        let output_range = match row.output_range {
            Some(_) if !row.status.has_backlog() => String::new(),
            range => range.map_or(UNKNOWN.into(), outlook::rates),
        };
        vec![
            row.topic.clone(),
            row.partition.to_string(),
            owner.map_or(UNKNOWN.into(), |number| number.to_string()),
            cell(row.log_end, format::number),
            cell(row.input_rate, format::rate),
            cell(row.output_rate.filter(|_| !is_open), format::rate),
            output_range,
            cell(row.lag, format::number),
            row.slope_range.filter(|_| is_open).map_or(cell(row.lag_slope, slope), outlook::slopes),
            drains,
        ]
    }));
    if rows.iter().any(|row| row.input_rate.or(row.lag).is_some()) {
        table.rows.iter_mut().for_each(|row| row[3] = UNKNOWN.into());
    }
    let mut table = known_columns(table);
    table.drop_if_blank("Topic");
    table.drop_if_blank("Out, range");
    document.section(heading, table);
    if all > rows.len() {
        let rest = format::counted((all - rows.len()) as u64, "lesser partition");
        document.push(Block::List(vec![format!("{rest} not shown; --json has them all.")]));
    }
}

fn phases(group: &GroupReading) -> Table {
    let mut table =
        Table::new(["From", "To", "In", "Out", "Slope", "Lag by then"].map(|name| (name, Right)));
    let latest = &group.phases[group.phases.len().saturating_sub(MOST_PHASES)..];
    table.rows.extend(latest.iter().map(|phase| {
        vec![
            moment(phase.from),
            moment(phase.to),
            cell(phase.input_rate, format::rate),
            cell(phase.output_rate, format::rate),
            cell(phase.lag_slope, slope),
            cell(phase.lag, format::number),
        ]
    }));
    known_columns(table)
}

fn add_keys(document: &mut Document, keys: &KeyReading) {
    let mut facts = vec![format::counted(keys.records, "record")];
    let counts =
        [(keys.distinct_keys, "key"), (keys.null_keys, "null key"), (keys.tombstones, "tombstone")];
    facts.extend(
        counts
            .iter()
            .filter(|count| count.0 > 0)
            .map(|&(count, noun)| format::counted(count, noun)),
    );
    let of = if keys.topic.is_empty() { String::new() } else { format!(" of {}", keys.topic) };
    document.push(Block::Heading(format!("Keys{of}: {}", facts.join(", "))));

    let mut table = Table::new([("Key", Left), ("Share", Right), ("Partition", Right)]);
    table.rows.extend(keys.top_keys.iter().take(MOST_KEYS).map(|key| {
        let places: Vec<String> =
            key.partitions.iter().take(MOST_KEYS).map(u32::to_string).collect();
        let places = if places.is_empty() { UNKNOWN.into() } else { places.join(", ") };
        vec![key.key.clone(), format::percent(key.share), places]
    }));
    document.push(Block::Table(known_columns(table)));

    let mut lines = Vec::new();
    if let Some(partitions) = keys.partitions.filter(|_| !keys.hashes.is_empty()) {
        let verb = if keys.hash_confirmed { "They fit" } else { "Assuming" };
        let partitions = format::counted(partitions.into(), "partition");
        lines.push(format!("{verb} {} over {partitions}.", keys.hashes.join(" and ")));
    }
    if (1..=MOST_PARTITIONS).contains(&keys.partition_shares.len()) {
        let shares: Vec<String> =
            keys.partition_shares.iter().map(|&share| format::percent(share)).collect();
        lines.push(format!("Input by partition, from p0: {}.", shares.join(", ")));
    }
    document.push(Block::List(lines));
}
