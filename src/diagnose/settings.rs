//! What a client's properties mean for lag, order and loss.

use std::collections::BTreeMap;

use serde::Serialize;

use super::hash_fit::hash_name;
use crate::model::ProducerClient;
use crate::units::format::{counted, duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Library {
    Java,
    Librdkafka,
}

/// The settings of one file. Nothing that is shown or written holds text from it.
#[derive(Clone, Debug, Serialize)]
pub struct ClientSettings {
    pub file: String,
    pub library: Library,
    /// By their Kafka names.
    pub numbers: BTreeMap<&'static str, u32>,
    pub auto_commit: bool,
    pub offset_reset: &'static str,
    /// In order of preference; empty for the client's default.
    pub assignors: Vec<&'static str>,
    pub consumer_protocol: bool,
    pub static_member: bool,
    #[serde(skip)]
    pub(super) auto_store: bool,
    /// Only to match the file with a group.
    #[serde(skip)]
    pub(super) group: Option<String>,
    /// The assignors are spelt as librdkafka spells them.
    #[serde(skip)]
    pub(super) assignor_words: bool,
    /// It has a setting that only producers have.
    #[serde(skip)]
    pub(super) produces: bool,
    /// If one is set: the client whose default it equals, if any.
    #[serde(skip)]
    pub(super) partitioner: Option<Option<ProducerClient>>,
}

/// Of both clients.
pub const DEFAULT_COMMIT_SECONDS: f64 = 5.0;

impl ClientSettings {
    pub(super) fn new(file: &str) -> Self {
        Self {
            file: file.to_owned(),
            library: Library::Java,
            numbers: BTreeMap::new(),
            auto_commit: true,
            offset_reset: "latest",
            assignors: Vec::new(),
            consumer_protocol: false,
            static_member: false,
            auto_store: true,
            group: None,
            assignor_words: false,
            produces: false,
            partitioner: None,
        }
    }

    fn consumes(&self) -> bool {
        self.group.is_some() || !self.produces
    }

    pub(super) fn configures(&self, group: &str) -> bool {
        self.consumes()
            && (group.is_empty() || self.group.as_deref().is_none_or(|own| own == group))
    }

    fn seconds(&self, name: &str, default: f64) -> f64 {
        self.numbers.get(name).map_or(default, |&milliseconds| f64::from(milliseconds) / 1e3)
    }

    pub(super) fn commit_seconds(&self) -> f64 {
        self.seconds("auto.commit.interval.ms", DEFAULT_COMMIT_SECONDS)
    }

    fn poll_records(&self) -> u32 {
        match self.library {
            Library::Java => self.numbers.get("max.poll.records").map_or(500, |&set| set.max(1)),
            Library::Librdkafka => 1,
        }
    }

    /// The mean time per record above which a full poll outlasts `max.poll.interval.ms`.
    pub fn eviction_seconds(&self) -> f64 {
        self.seconds("max.poll.interval.ms", 300.0) / f64::from(self.poll_records())
    }

    /// Whether records are committed when handed to the application, and not when handled.
    pub fn commits_unhandled_records(&self) -> bool {
        self.consumes()
            && self.library == Library::Librdkafka
            && self.auto_commit
            && self.auto_store
    }

    /// The client whose hash places keys, if this is a producer with a known partitioner.
    pub fn hash(&self) -> Option<ProducerClient> {
        let default = match self.library {
            Library::Java => ProducerClient::Java,
            Library::Librdkafka => ProducerClient::Librdkafka,
        };
        self.partitioner.unwrap_or(Some(default)).filter(|_| self.produces)
    }

    /// What follows from the settings, a sentence each.
    pub fn consequences(&self) -> Vec<String> {
        let mut said = Vec::new();
        if self.consumes() {
            said.push(match self.auto_commit {
                true => format!("Commits automatically every {}.", duration(self.commit_seconds())),
                false => "The application commits.".into(),
            });
            said.push(format!("With no valid commit it resets to {}.", self.offset_reset));
            let (records, limit) = (self.poll_records(), duration(self.eviction_seconds()));
            said.push(match records {
                1 => format!("A member is evicted if a record takes over {limit}."),
                _ => format!(
                    "A poll takes up to {} and may last {}, so a member is evicted above {limit} \
                     a record.",
                    counted(records.into(), "record"),
                    duration(self.seconds("max.poll.interval.ms", 300.0)),
                ),
            });
            let first = self.assignors.first().unwrap_or(&"range");
            let cooperative =
                self.assignors.iter().all(|name| name == first) && first.starts_with("coop");
            said.push(match (self.consumer_protocol, cooperative) {
                (true, _) => "The broker assigns, and a rebalance stops only what moves.".into(),
                (_, true) => format!("Assigns by {first}: a rebalance stops only what moves."),
                _ => format!("Assigns by {first}: rebalances are eager, and stop every partition."),
            });
            let member = if self.static_member { "static member" } else { "member" };
            let timeout = duration(self.seconds("session.timeout.ms", 45.0));
            said.push(format!("A {member} that dies holds its partitions for {timeout}."));
        }
        if self.produces {
            said.push(match self.hash() {
                Some(client) => format!("Places keys by {}.", hash_name(client)),
                None => "Places keys with a partitioner that skewsim does not know.".into(),
            });
            let refresh = match self.library {
                Library::Java => "metadata.max.age.ms",
                Library::Librdkafka => "topic.metadata.refresh.interval.ms",
            };
            let refresh = duration(self.seconds(refresh, 300.0));
            said.push(format!("Notices new partitions within {refresh}."));
            if self.numbers.contains_key("linger.ms") {
                said.push(format!(
                    "Waits {} to fill a batch.",
                    duration(self.seconds("linger.ms", 0.0))
                ));
            }
        }
        said
    }
}
