//! What the files said, before any arithmetic.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::curve::Curve;
use super::key_history::KeyHistory;
use super::settings::{Autoscaler, ClientSettings, Library, TopicSettings};
pub use crate::trace::dump::{Record, RecordKey, Span, is_word};

/// A later time is damage.
const LATEST_MILLISECOND: u64 = 1 << 43;

/// Everything read so far. Add files with [`Evidence::read`], then call [`Evidence::diagnose`].
#[derive(Debug, Default)]
pub struct Evidence {
    pub(super) sources: Vec<Source>,
    pub(super) snapshots: Vec<Snapshot>,
    pub(super) series: BTreeMap<(Subject, Place, Quantity), Curve>,
    /// What series say of a group as a whole, by its name. The later has the last word.
    pub(super) rosters: Vec<(String, Roster)>,
    /// By topic; `""` where the file names none.
    pub(super) dumps: BTreeMap<String, Dump>,
    /// Frequency lists, added together.
    pub(super) key_list: Option<Dump>,
    pub(super) clients: Vec<ClientSettings>,
    pub(super) topics: BTreeMap<String, TopicSettings>,
    pub(super) autoscalers: Vec<Autoscaler>,
    /// By group.
    pub(super) member_logs: BTreeMap<String, MemberLogs>,
    /// What the times of `series` are in.
    pub(super) series_zone: Option<Zone>,
    /// The seconds by which the figures of an exporter may be older than their time.
    pub(super) staleness: f64,
    /// Groups that only the command above a table names.
    pub(super) asked_for: BTreeSet<String>,
    /// By client and partition: the log end and next offset in librdkafka's latest statistics.
    pub(super) last_fetches: BTreeMap<(Arc<str>, Place), (i64, i64)>,
    pub(super) left_out: Vec<LeftOut>,
    /// The number of files of which nothing was read.
    pub(super) files_unread: usize,
    pub(super) notes: IndexSet<String>,
}

/// A file, and what it was taken for. A file of several formats has one for each.
#[derive(Clone, Debug, Serialize)]
pub struct Source {
    pub file: String,
    pub format: &'static str,
}

/// A file, or a part of one, that was not read.
#[derive(Clone, Debug, Serialize)]
pub struct LeftOut {
    pub file: String,
    /// Where the part starts.
    pub line: usize,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Time {
    /// Since 1970 by the clock of `zone`.
    pub seconds: f64,
    pub zone: Zone,
}

/// Times can be compared only if this is the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Zone {
    /// Also any zone whose distance from UTC is known, since the time is then converted.
    Utc,
    /// With what the file says instead.
    Unknown(String),
}

impl Time {
    pub fn utc(seconds: f64) -> Self {
        Self { seconds, zone: Zone::Utc }
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Utc => to.write_str("a known zone"),
            Self::Unknown(said) => to.write_str(said),
        }
    }
}

/// By file, container and client id: each event, with its time in seconds if the line has one.
pub type MemberLogs = BTreeMap<(String, Option<Arc<str>>, String), Vec<(Option<f64>, MemberEvent)>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberEvent {
    Assigned,
    PollTimeout,
    /// It found that the group had gone on without it.
    Dropped,
    Closed,
}

/// A partition of a topic. The topic is `""` where the file names none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub topic: String,
    pub partition: u32,
}

/// Whose figures these are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// `""` where the file names none.
    Group(String),
    /// A topic's log, whoever reads it.
    Log(String),
    /// The first offsets that a topic's log still holds.
    LogStart(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    LogEnd,
    LogStart,
    Committed,
    Lag,
    /// Only a simulation counts these.
    Lost,
}

/// One run of a command-line tool, as far as it concerns one subject.
#[derive(Debug)]
pub struct Snapshot {
    /// The file and line, for messages.
    pub origin: (String, usize),
    pub subject: Subject,
    pub time: Option<Time>,
    /// The unread files and failed runs before it. Each may have been meant as a snapshot too.
    pub gaps: usize,
    pub rows: BTreeMap<Place, Row>,
    pub roster: Roster,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub log_start: Option<f64>,
    pub log_end: Option<f64>,
    pub committed: Option<f64>,
    /// Only where the offsets do not give it.
    pub lag: Option<f64>,
    pub owner: Owner,
    /// Burrow has found that the commit no longer moves.
    pub stopped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    #[default]
    Unknown,
    Nobody,
    Member(Arc<str>),
}

/// What was said about a group as a whole.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// With Kafka's name for it, where the tool prints that.
    pub state: Option<(GroupState, Option<&'static str>)>,
    pub assignor: Option<&'static str>,
    /// What the ids of its members show.
    pub library: Option<Library>,
    /// Who owns what, where that is listed apart from the offsets.
    pub owners: BTreeMap<Place, Owner>,
    /// The owners go by client id and host, which two members can share.
    pub by_client: bool,
    pub members: Option<u32>,
    /// How many it reads, where a tool says so and may list fewer.
    pub partitions: Option<u64>,
    /// The number of partitions of each member, idle ones included, where a table listed them.
    pub loads: Vec<u32>,
    /// Members that the offsets table showed without a partition.
    pub idle_rows: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupState {
    Stable,
    Empty,
    Rebalancing,
}

/// Counts of records. It grows with the distinct keys, and holds no payload.
#[derive(Debug, Default)]
pub struct Dump {
    pub records: u64,
    pub null_keys: u64,
    /// Keys that are not text, which the tools do not print faithfully.
    pub binary_keys: u64,
    pub tombstones: u64,
    pub spans: BTreeMap<u32, Span>,
    pub keys: FxHashMap<Box<str>, Sightings>,
    pub history: KeyHistory,
    /// Headers that name a producer, such as `source=web`.
    pub senders: Vec<String>,
    /// The field taken for the key is unlabelled, and might be a payload.
    pub keys_guessed: bool,
}

/// Where one key was seen. Nearly always that is one place, which takes no allocation.
#[derive(Debug)]
pub struct Sightings {
    pub first: Sighting,
    pub others: Vec<Sighting>,
}

#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub partition: Option<u32>,
    /// Index into [`Dump::senders`].
    pub sender: Option<u8>,
    pub records: u64,
}

impl Sightings {
    pub fn iter(&self) -> impl Iterator<Item = &Sighting> + Clone {
        std::iter::once(&self.first).chain(&self.others)
    }

    /// Whether the key was seen on more than one partition.
    pub fn is_split(&self) -> bool {
        self.others.iter().any(|other| other.partition != self.first.partition)
    }
}

impl Dump {
    /// More values than this are ids of records, not names of producers.
    const MAX_SENDERS: usize = 16;

    /// Counts `record`, `count` times.
    pub fn add(&mut self, record: Record, count: u64) {
        let nulls = if matches!(record.key, RecordKey::Null) { count } else { 0 };
        self.records += count;
        self.null_keys += nulls;
        self.tombstones += u64::from(record.tombstone);
        if let Some(partition) = record.partition {
            self.spans.entry(partition).or_default().absorb(Span {
                records: count,
                null_keys: nulls,
                offsets: record.offset.map(|offset| (offset, offset)),
                milliseconds: record.milliseconds.map(|time| (time, time)),
            });
        }
        let key = if let RecordKey::Text(key) = record.key { Some(key) } else { None };
        if let Some(time) = record.milliseconds.filter(|&time| time < LATEST_MILLISECOND) {
            self.history.add(time, key);
        }
        let Some(key) = key else { return };
        if key.contains([char::REPLACEMENT_CHARACTER, '\0']) {
            self.binary_keys += count;
            return;
        }
        let sender = record.sender.and_then(|name| self.sender_index(name));
        self.see(key, Sighting { partition: record.partition, sender, records: count });
    }

    /// Adds the counts of a dump that has no senders.
    pub fn absorb(&mut self, other: Dump) {
        if self.records == 0 {
            *self = other;
            return;
        }
        self.records += other.records;
        self.null_keys += other.null_keys;
        self.binary_keys += other.binary_keys;
        self.tombstones += other.tombstones;
        self.keys_guessed |= other.keys_guessed;
        self.history.absorb(other.history);
        for (partition, more) in other.spans {
            self.spans.entry(partition).or_default().absorb(more);
        }
        for (key, sightings) in other.keys {
            sightings.iter().for_each(|&sighting| self.see(&key, sighting));
        }
    }

    fn see(&mut self, key: &str, new: Sighting) {
        let Some(seen) = self.keys.get_mut(key) else {
            self.keys.insert(key.into(), Sightings { first: new, others: Vec::new() });
            return;
        };
        let place = |sighting: &Sighting| (sighting.partition, sighting.sender);
        if place(&seen.first) == place(&new) {
            seen.first.records += new.records;
            return;
        }
        match seen.others.binary_search_by_key(&place(&new), place) {
            Ok(index) => seen.others[index].records += new.records,
            Err(index) => seen.others.insert(index, new),
        }
    }

    fn sender_index(&mut self, name: String) -> Option<u8> {
        let known = self.senders.iter().position(|sender| *sender == name);
        if known.is_none() && self.senders.len() < Self::MAX_SENDERS {
            self.senders.push(name);
            return Some(self.senders.len() as u8 - 1);
        }
        known.map(|index| index as u8)
    }
}

impl Evidence {
    /// Of a reason that comes again in a file, only the first place is kept.
    pub(super) fn leave_out(&mut self, file: &str, line: usize, reason: impl Into<String>) {
        let reason = reason.into();
        let mut of_file = self.left_out.iter().rev().take_while(|part| part.file == file);
        if !of_file.any(|part| part.reason == reason) {
            self.left_out.push(LeftOut { file: file.to_owned(), line, reason });
        }
    }

    pub(super) fn note(&mut self, note: String) {
        self.notes.insert(note);
    }

    pub(super) fn may_be_stale(&mut self, seconds: f64) {
        self.staleness = self.staleness.max(seconds);
    }

    pub(super) fn topic(&mut self, name: &str) -> &mut TopicSettings {
        let new = || TopicSettings { name: name.to_owned(), ..TopicSettings::default() };
        self.topics.entry(name.to_owned()).or_insert_with(new)
    }

    pub(super) fn dump(&mut self, topic: &str) -> &mut Dump {
        self.dumps.entry(topic.to_owned()).or_default()
    }
}
