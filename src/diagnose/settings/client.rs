//! What a client's settings mean for lag, order and loss.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Library;
use crate::diagnose::hash_fit::hash_name;
use crate::model::ProducerClient;
use crate::units::format::{counted, duration};

/// The settings of one client. Of their text, only the name of its group is ever shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ClientSettings {
    pub file: String,
    /// Its group, where a file can hold several clients.
    pub name: Option<String>,
    /// `None` where every setting is one that both Java and librdkafka have.
    pub library: Option<Library>,
    pub consumes: bool,
    pub produces: bool,
    /// By their Kafka names.
    pub numbers: BTreeMap<&'static str, u32>,
    pub auto_commit: bool,
    pub offset_reset: &'static str,
    /// In order of preference; empty for the client's default.
    pub assignors: Vec<&'static str>,
    pub consumer_protocol: bool,
    pub static_member: bool,
    pub ignores_keys: bool,
    /// Settings whose value was cut off or not understood. Their defaults do not hold.
    pub unreadable: BTreeSet<&'static str>,
    #[serde(skip)]
    pub(in crate::diagnose) remote_assignor: Option<&'static str>,
    #[serde(skip)]
    pub(in crate::diagnose) auto_store: bool,
    #[serde(skip)]
    pub(in crate::diagnose) ack_mode: AckMode,
    #[serde(skip)]
    pub(in crate::diagnose) group: Option<String>,
    #[serde(skip)]
    pub(in crate::diagnose) partitioner: Option<Placement>,
}

/// When Spring's listener container commits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AckMode {
    EachPoll,
    Time,
    Application,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    /// By the hash that is this client's default.
    Hash(ProducerClient),
    IgnoresKeys,
    Unknown,
}

impl ClientSettings {
    pub(in crate::diagnose) fn new(file: &str, library: Option<Library>) -> Self {
        let from_the_start = matches!(library, Some(Library::Streams | Library::Connect));
        Self {
            file: file.to_owned(),
            name: None,
            library,
            consumes: true,
            produces: false,
            numbers: BTreeMap::new(),
            auto_commit: library < Some(Library::Spring),
            offset_reset: if from_the_start { "earliest" } else { "latest" },
            assignors: Vec::new(),
            consumer_protocol: false,
            static_member: false,
            ignores_keys: false,
            unreadable: BTreeSet::new(),
            remote_assignor: None,
            auto_store: true,
            ack_mode: AckMode::EachPoll,
            group: None,
            partitioner: None,
        }
    }

    /// Whether these can be the settings of `group`, whose members show `library`.
    pub(in crate::diagnose) fn configures(&self, group: &str, library: Option<Library>) -> bool {
        self.consumes
            && match &self.group {
                _ if group.is_empty() && library.is_none() => true,
                Some(own) => group.is_empty() || own == group,
                None => !self.is_of_framework() || library == self.library,
            }
    }

    /// Whether they are of Streams or Connect, which commit by a timer of their own.
    pub(in crate::diagnose) fn is_of_framework(&self) -> bool {
        self.commit_setting().is_some()
    }

    /// All that `clients` say of a group, of which the later has the last word.
    pub(in crate::diagnose) fn of_group(
        clients: &[Self],
        group: &str,
        library: Option<Library>,
    ) -> Option<Self> {
        let mut own: Vec<_> = clients.iter().filter(|it| it.configures(group, library)).collect();
        // A group with no name could be any of several.
        let groups: BTreeSet<_> = own.iter().filter_map(|it| it.group.as_ref()).collect();
        own.retain(|it| groups.len() < 2 || it.group.is_none());
        let mut merged = own.pop()?.clone();
        own.into_iter().rev().for_each(|earlier| merged.fill_from(earlier));
        if merged.library.is_none() || library.and_then(Library::own_commit_seconds).is_some() {
            merged.library = library;
        }
        Some(merged)
    }

    /// Takes over what `earlier` settings of the same program say and these do not.
    pub(in crate::diagnose) fn fill_from(&mut self, earlier: &Self) {
        self.library = self.library.max(earlier.library);
        self.unreadable.extend(&earlier.unreadable);
        for (&name, &value) in &earlier.numbers {
            self.numbers.entry(name).or_insert(value);
        }
    }

    /// `None` if the setting is there and could not be read.
    fn number(&self, name: &str, default: f64) -> Option<f64> {
        let set = self.numbers.get(name).map(|&number| f64::from(number));
        set.or((!self.unreadable.contains(name)).then_some(default))
    }

    fn seconds(&self, name: &str, default: f64) -> Option<f64> {
        Some(self.number(name, default * 1e3)? / 1e3)
    }

    fn knows(&self, name: &str) -> bool {
        !self.unreadable.contains(name)
    }

    /// The setting that times a framework's commits.
    pub(in crate::diagnose) fn commit_setting(&self) -> Option<&'static str> {
        match self.library? {
            Library::Streams => Some("commit.interval.ms"),
            Library::Connect => Some("offset.flush.interval.ms"),
            Library::Java | Library::Librdkafka | Library::Sarama | Library::Spring => None,
        }
    }

    /// Whether the framework's default interval holds only because no other was seen.
    pub(in crate::diagnose) fn leaves_commits_to_framework(&self) -> bool {
        self.commit_setting().is_some_and(|name| !self.numbers.contains_key(name))
    }

    /// The time between commits, which is zero for every poll. `None` if the application decides.
    pub(in crate::diagnose) fn commit_seconds(&self) -> Option<f64> {
        let own_timer = self.library.and_then(Library::own_commit_seconds);
        if let Some((name, default)) = self.commit_setting().zip(own_timer) {
            return self.seconds(name, default);
        }
        match (self.auto_commit, self.library, self.ack_mode) {
            _ if !self.knows("enable.auto.commit") || !self.knows("ack.mode") => None,
            // To librdkafka, zero means never.
            (true, Some(Library::Librdkafka), _) => {
                self.seconds("auto.commit.interval.ms", 5.0).filter(|&seconds| seconds > 0.0)
            }
            (true, ..) => self.seconds("auto.commit.interval.ms", 5.0),
            (false, Some(Library::Spring), AckMode::EachPoll) => Some(0.0),
            (false, Some(Library::Spring), AckMode::Time) => self.seconds("ack.time.ms", 5.0),
            (false, ..) => None,
        }
    }

    pub(in crate::diagnose) fn poll_records(&self) -> Option<f64> {
        match self.library.unwrap_or(Library::Java).poll_records() {
            1 => Some(1.0),
            default => Some(self.number("max.poll.records", default.into())?.max(1.0)),
        }
    }

    /// The consumers that one process runs, where a framework's settings say so.
    pub(in crate::diagnose) fn consumers_per_pod(&self) -> Option<u32> {
        let name = match self.library? {
            Library::Spring => "concurrency",
            Library::Streams => "num.stream.threads",
            _ => return None,
        };
        self.numbers.get(name).copied().filter(|&count| count > 0)
    }

    pub(in crate::diagnose) fn poll_seconds(&self) -> Option<f64> {
        self.seconds("max.poll.interval.ms", 300.0)
    }

    /// The mean time per record above which a full poll outlasts `max.poll.interval.ms`.
    pub fn eviction_seconds(&self) -> Option<f64> {
        Some(self.poll_seconds()? / self.poll_records()?)
    }

    /// Whether records are committed when handed to the application, and not when handled.
    pub fn commits_unhandled_records(&self) -> bool {
        self.consumes
            && self.library == Some(Library::Librdkafka)
            && self.auto_commit
            && self.auto_store
            && self.knows("enable.auto.commit")
            && self.knows("enable.auto.offset.store")
    }

    /// `None` where it is the default of a client that the settings do not show.
    fn placement(&self) -> Option<Placement> {
        self.partitioner.or(match self.library? {
            _ if !self.knows("partitioner.ignore.keys") || !self.knows("partitioner.class") => {
                Some(Placement::Unknown)
            }
            _ if self.ignores_keys => Some(Placement::IgnoresKeys),
            Library::Librdkafka => Some(Placement::Hash(ProducerClient::Librdkafka)),
            Library::Sarama => Some(Placement::Hash(ProducerClient::Sarama)),
            Library::Java | Library::Spring | Library::Streams | Library::Connect => {
                Some(Placement::Hash(ProducerClient::Java))
            }
        })
    }

    /// The client whose hash places keys, if this is a producer with a known partitioner.
    pub fn hash(&self) -> Option<ProducerClient> {
        match self.placement() {
            Some(Placement::Hash(client)) if self.produces => Some(client),
            _ => None,
        }
    }

    /// The assignor that it asks for.
    pub(in crate::diagnose) fn assignor(&self) -> Option<&'static str> {
        match self.library {
            Some(Library::Streams) => Some("stream"),
            _ if !self.knows("group.protocol") => None,
            _ if self.consumer_protocol => self.remote_assignor.or(Some("uniform")),
            _ if !self.knows("partition.assignment.strategy") => None,
            _ => self.assignors.first().copied().or(Some("range")),
        }
    }

    /// What follows from the settings, a sentence each.
    pub fn consequences(&self) -> Vec<String> {
        let consuming = self.consumes.then(|| self.consuming());
        let producing = self.produces.then(|| self.producing());
        consuming.into_iter().chain(producing).flatten().flatten().collect()
    }

    fn consuming(&self) -> Vec<Option<String>> {
        let commits = match self.commit_seconds() {
            Some(0.0) => Some("Commits after each poll.".into()),
            Some(every) if self.auto_commit => {
                Some(format!("Commits automatically every {}.", duration(every)))
            }
            Some(every) if self.leaves_commits_to_framework() => {
                Some(format!("Commits every {} by default.", duration(every)))
            }
            Some(every) => Some(format!("Commits every {}.", duration(every))),
            None => (!self.auto_commit && !self.is_of_framework())
                .then(|| "The application commits.".into()),
        };
        let resets = (self.knows("auto.offset.reset"))
            .then(|| format!("With no valid commit it resets to {}.", self.offset_reset));
        let polls = self.poll_records().zip(self.poll_seconds()).map(|(records, seconds)| {
            let limit = duration(seconds / records);
            match records as u64 {
                1 => format!("A member is evicted if a record takes over {limit}."),
                records => format!(
                    "A poll takes up to {} and may last {}, so a member is evicted above {limit} \
                     a record.",
                    counted(records, "record"),
                    duration(seconds),
                ),
            }
        });
        let assigns = self.assignor().map(|first| {
            let cooperative = first.starts_with("coop") && self.assignors.len() == 1;
            match first {
                "stream" => "Assigns tasks itself: a rebalance stops only what moves.".into(),
                _ if self.consumer_protocol => {
                    format!("The broker assigns by {first}, and a rebalance stops only what moves.")
                }
                _ if cooperative => {
                    format!("Assigns by {first}: a rebalance stops only what moves.")
                }
                _ => format!("Assigns by {first}: rebalances are eager, and stop every partition."),
            }
        });
        let member = if self.static_member { "static member" } else { "member" };
        let session = self.seconds("session.timeout.ms", 45.0).map(duration);
        let dies =
            session.map(|time| format!("A {member} that dies holds its partitions for {time}."));
        vec![commits, resets, polls, assigns, dies]
    }

    fn producing(&self) -> Vec<Option<String>> {
        let places = match self.placement() {
            Some(Placement::Hash(client)) => format!("Places keys by {}.", hash_name(client)),
            Some(Placement::IgnoresKeys) => {
                "Ignores keys, so the records of one key have no order.".into()
            }
            Some(Placement::Unknown) => {
                "Its partitioner is unknown, and so is where keys land.".into()
            }
            None => "Java and librdkafka both take these settings and hash keys differently, so \
                     the file cannot tell where keys land."
                .into(),
        };
        let refresh = match self.library {
            Some(Library::Librdkafka) => "topic.metadata.refresh.interval.ms",
            _ => "metadata.max.age.ms",
        };
        let refresh = self.seconds(refresh, 300.0).map(duration);
        let linger = self.numbers.get("linger.ms").map(|&time| duration(f64::from(time) / 1e3));
        vec![
            Some(places),
            refresh.map(|time| format!("Notices new partitions within {time}.")),
            linger.map(|time| format!("Waits {time} to fill a batch.")),
        ]
    }
}
