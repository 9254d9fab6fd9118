//! Who reads records, how they share partitions, and what handling one costs.

use std::fmt::Debug;
use std::sync::Arc;

use super::{Autoscaler, Delivery, Emit, Network, TopicId, TopicPartition, choices};
use crate::units::{Nanos, seconds};

/// The interval of a timer that is switched off. It is far beyond any run, and sums of a few such
/// times do not overflow.
pub const NEVER: Nanos = 1_000_000_000_000_000_000;

/// A `set` may change `consumers`, `handler` (but not its `service`), `pool.workers`,
/// `pool.max_in_flight`, `commit`, `failures`, `price` and `autoscaler` at once, and most of
/// `membership` and `fetch` for the consumers that start from then on.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub topics: Vec<TopicId>,
    /// Numbered from 0. May be zero: a stopped group.
    pub consumers: u32,
    /// Consumers with neighbouring numbers share a pod, and the last pod may have fewer.
    pub consumers_per_pod: u32,
    /// Of one pod for an hour.
    pub price: f64,
    pub delivery: Delivery,
    pub client: ConsumerClient,
    pub membership: Membership,
    pub fetch: Fetch,
    pub handler: Handler,
    pub pool: Pool,
    pub commit: Commit,
    /// `None` if the group is never without members for long enough.
    pub offset_expiry: Option<OffsetExpiry>,
    pub ordered_by: OrderedBy,
    pub sink: Sink,
    pub emits: Vec<Emit>,
    /// Groups with the same name write to one place, and have the same `ordered_by` and `sink`.
    pub effects: Option<String>,
    /// Index into `Setup::downstreams`.
    pub downstream: Option<usize>,
    pub failures: Option<Failures>,
    /// Puts effects back in sequence after the handlers. A `merge` migration sets it too.
    pub merger: Option<Merger>,
    pub pauses: Option<Pauses>,
    pub random_crashes: Option<RandomCrashes>,
    pub autoscaler: Option<Autoscaler>,
    /// As in the `Setup`.
    pub(crate) network: Option<Network>,
}

impl Group {
    /// What a fetch, or a request to the coordinator, takes.
    pub fn round_trip(&self) -> Nanos {
        self.network.map_or(0, |network| network.round_trip)
    }

    /// Whether what it emits and the offsets that it has handled are committed together.
    pub fn emits_in_transactions(&self) -> bool {
        self.sink.is_transactional() && !self.emits.is_empty()
    }

    /// How long the records of a consumer that has crashed can wait before others get them.
    pub fn crash_outage(&self) -> Nanos {
        match self.delivery {
            Delivery::Partitions | Delivery::Share(_) => self.membership.session_timeout,
            Delivery::KeyShared(_) => 0,
            Delivery::MessageGroups(rules) => rules.invisible_time,
        }
    }

    /// What a commit takes.
    pub fn commit_time(&self) -> Nanos {
        self.network.map_or(0, |network| network.round_trip + network.replication)
    }

    /// The time for which each poll waits for its commit. A commit on a timer is not awaited, and a
    /// transaction's is part of the handler time unless the group emits.
    pub fn commit_wait(&self) -> Nanos {
        let by_batch = matches!(self.commit, Commit::AfterBatch | Commit::BeforeBatch);
        // A transaction waits for its records, for its offsets and then for its end.
        let requests =
            if self.emits_in_transactions() { 3 } else { u64::from(!self.sink.is_transactional()) };
        if by_batch { requests * self.commit_time() } else { 0 }
    }

    /// What each poll costs the workers, however few records it has.
    pub fn poll_cost(&self) -> Nanos {
        let holds_workers = self.pool.workers == 1 || self.commit == Commit::AfterBatch;
        self.handler.batch_time + if holds_workers { self.commit_wait() } else { 0 }
    }
}

impl Group {
    /// These settings as they apply to a consumer that was started with those of `earlier`.
    pub fn started_like(&self, earlier: &Group) -> Group {
        let mut fetch = earlier.fetch.clone();
        // A stream thread fits its polls to the time that records take now.
        if self.client == ConsumerClient::Streams {
            fetch.max_poll_records = self.fetch.max_poll_records;
        }
        Group { membership: earlier.membership.clone(), fetch, ..self.clone() }
    }
}

choices! {
    pub enum ConsumerClient {
        Java = "java",
        Librdkafka = "librdkafka",
        Spring = "spring",
        Streams = "streams",
        Connect = "connect",
        Sarama = "sarama",
    }
}

impl ConsumerClient {
    /// Whether it tells the coordinator when it closes. Kafka Streams expects to be back soon.
    pub fn leaves_as_it_closes(self) -> bool {
        self != Self::Streams
    }

    /// Whether it lets its workers finish the records in hand before it gives up partitions.
    pub fn waits_for_handlers(self) -> bool {
        self == Self::Sarama
    }

    /// Whether it commits in a callback of its own before it gives up partitions.
    pub fn commits_in_revoke_callback(self) -> bool {
        matches!(self, Self::Streams | Self::Connect)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    pub protocol: Protocol,
    pub static_members: bool,
    pub session_timeout: Nanos,
    pub heartbeat_interval: Nanos,
    pub max_poll_interval: Nanos,
    /// How long an empty classic group waits for more members.
    pub initial_rebalance_delay: Nanos,
    /// How often a classic member looks for new partitions.
    pub metadata_refresh: Nanos,
    /// The least time between two assignments under KIP-848.
    pub assignment_interval: Nanos,
    /// What the application's callbacks take when a member gives up partitions, and gains some.
    pub revoke_time: Nanos,
    pub assign_time: Nanos,
}

impl Membership {
    /// Whether a consumer that starts so long after a crash may find its instance id still in use.
    pub fn may_refuse_successor(&self, after: Nanos) -> bool {
        self.static_members
            && matches!(self.protocol, Protocol::Consumer(_))
            && after < self.session_timeout
    }

    /// Whether a member that is frozen for this `time` is sure to keep its session.
    pub fn session_outlasts(&self, time: Nanos) -> bool {
        time + self.heartbeat_interval <= self.session_timeout
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Protocol {
    Eager(Assignor),
    Cooperative(Assignor),
    /// KIP-848.
    Consumer(Assignor),
    /// No coordinator: each consumer's partitions, covering every partition once.
    Manual(Vec<Vec<TopicPartition>>),
}

impl Group {
    /// Range deals each topic from the same first consumer, so further ones can stay idle.
    pub(crate) fn deals_topics_apart(&self) -> bool {
        use Protocol::{Consumer, Eager};
        self.delivery.has_owners()
            && self.topics.len() > 1
            && matches!(
                self.membership.protocol,
                Eager(Assignor::Range) | Consumer(Assignor::Range)
            )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Assignor {
    Range,
    RoundRobin,
    /// Kafka's CooperativeStickyAssignor aims at the same assignment.
    Sticky,
    Uniform,
    Custom(CustomAssignor),
}

/// A team's own rule for sharing partitions among members.
pub trait Assign: Debug + Send + Sync {
    /// `owned` holds what each member has now, in member order. Returns what each should have,
    /// with every one of `partitions` given to exactly one member.
    fn assign(
        &self,
        partitions: &[TopicPartition],
        owned: &[Vec<TopicPartition>],
    ) -> Vec<Vec<TopicPartition>>;
}

/// A shared [`Assign`], equal only to its own clones.
#[derive(Clone, Debug)]
pub struct CustomAssignor(pub Arc<dyn Assign>);

impl PartialEq for CustomAssignor {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    /// 1 for librdkafka and Sarama, which hand over a record at a time.
    pub max_poll_records: u32,
    pub partition_bytes: u64,
    pub total_bytes: u64,
    /// librdkafka's background queue; `None` for the others.
    pub prefetch: Option<Prefetch>,
    pub offset_reset: OffsetReset,
    /// Whether its `isolation.level` is `read_committed`.
    pub reads_committed: bool,
    /// From a record's append until a consumer can fetch it.
    pub delivery_delay: Nanos,
    /// A broker answers once it has so many bytes, or has waited for `max_wait`.
    pub min_bytes: u64,
    pub max_wait: Nanos,
}

impl Fetch {
    /// Whether a broker may hold back records that it has.
    #[inline(always)]
    pub fn waits_for_bytes(&self) -> bool {
        self.min_bytes > 1 && self.max_wait > 0
    }

    /// The bytes for which a broker holds a fetch back, which are no more than its answer can carry.
    #[inline]
    pub(crate) fn awaited_bytes(&self) -> u64 {
        self.min_bytes.min(self.total_bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefetch {
    pub records: u64,
    pub bytes: u64,
    pub backoff: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetReset {
    Earliest,
    Latest,
}

/// At every check, the coordinator deletes the offsets of a group that has been empty for so long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OffsetExpiry {
    pub retention: Nanos,
    pub check_interval: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Handler {
    /// Mean time per record, at least 1 ns.
    pub mean_ns: f64,
    pub service: Service,
    /// Paid once per poll. Zero unless polling waits for handling: one worker, or `after_batch`.
    pub batch_time: Nanos,
    /// (tenant, factor on its records' handler time).
    pub tenant_costs: Vec<(String, f64)>,
    /// (consumer, factor on its handler time).
    pub slow_consumers: Vec<(u32, f64)>,
    pub stalls: Option<Stalls>,
}

/// The shape of handler times, scaled to a mean of 1.
#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    Fixed,
    Exponential,
    Lognormal {
        sigma: f64,
    },
    /// Points (quantile, multiple of the mean) from quantile 0 to 1, joined by straight lines.
    Percentiles(Vec<(f64, f64)>),
}

impl Service {
    /// At least the variance of a handler time with a mean of 1.
    pub fn variance(&self) -> f64 {
        match self {
            Self::Fixed => 0.0,
            Self::Exponential => 1.0,
            Self::Lognormal { sigma } => libm::exp(sigma * sigma),
            Self::Percentiles(points) => points.last().map_or(1.0, |&(_, longest)| longest),
        }
    }
}

/// A rare extra wait inside the handler, on top of `mean_ns`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stalls {
    pub chance: f64,
    pub time: Nanos,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pool {
    pub workers: u32,
    pub max_in_flight: u32,
    /// A partition pauses this many offsets past its lowest unfinished one.
    pub max_uncommitted: Option<u64>,
    pub dispatch: Dispatch,
    pub dispatch_by: OrderedBy,
    /// Whether there is a worker for each partition of the group, which only its owner can use.
    pub is_per_partition: bool,
}

impl Pool {
    /// The workers that one consumer can use, when so many share the partitions evenly.
    pub fn workers_among(&self, consumers: u32) -> u32 {
        self.workers.div_ceil(if self.is_per_partition { consumers.max(1) } else { 1 })
    }
}

choices! {
    pub enum Dispatch {
        Ordered = "ordered",
        Partition = "partition",
        Locked = "locked",
        Unordered = "unordered",
    }
}

choices! {
    pub enum OrderedBy {
        Order = "order_id",
        Tenant = "tenant_id",
        None = "none",
    }
}

/// Which offset is committed, and when. An interval of zero means at every chance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    Auto { interval: Nanos },
    AfterBatch,
    BeforeBatch,
    Watermark { interval: Nanos },
    HighestDone { interval: Nanos },
}

choices! {
    pub enum CommitMode {
        Auto = "auto",
        AfterBatch = "after_batch",
        BeforeBatch = "before_batch",
        Watermark = "watermark",
        HighestDone = "highest_done",
    }
}

impl Commit {
    pub fn mode(self) -> CommitMode {
        match self {
            Self::Auto { .. } => CommitMode::Auto,
            Self::AfterBatch => CommitMode::AfterBatch,
            Self::BeforeBatch => CommitMode::BeforeBatch,
            Self::Watermark { .. } => CommitMode::Watermark,
            Self::HighestDone { .. } => CommitMode::HighestDone,
        }
    }
}

choices! {
    pub enum Sink {
        Plain = "plain",
        Idempotent = "idempotent",
        Versioned = "versioned",
        Transactional = "transactional",
    }
}

impl Sink {
    /// Whether a record's effect and its offset are committed together.
    pub fn is_transactional(self) -> bool {
        match self {
            Self::Transactional => true,
            Self::Plain | Self::Idempotent | Self::Versioned => false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failures {
    /// Chance that an attempt fails.
    pub rate: f64,
    /// Share of the records that fail every time.
    pub poison: f64,
    /// Offsets that fail every time.
    pub poison_offsets: Vec<(TopicPartition, u64)>,
    /// Further attempts before a record becomes a dead letter; `None` never gives up.
    pub retries: Option<u32>,
    /// Wait before the first retry, at least 1 ms; each further one waits `backoff_factor` times
    /// as long, up to `max_backoff`.
    pub backoff: Nanos,
    pub backoff_factor: f64,
    pub max_backoff: Nanos,
    pub via: RetryVia,
}

impl Failures {
    /// A record's mean number of attempts, and its mean seconds of back-off. Poison that is retried
    /// for ever has no mean and is left out.
    pub fn mean_retries(&self) -> (f64, f64) {
        const FOLLOWED: u32 = 1000;
        let poison = if self.retries.is_some() { self.poison } else { 0.0 };
        let limit = self.retries.unwrap_or(FOLLOWED);
        let (mut attempts, mut waits) = (1.0, 0.0);
        let (mut unlucky, mut wait) = (1.0 - poison, seconds(self.backoff));
        for _ in 0..limit.min(FOLLOWED) {
            unlucky *= self.rate;
            attempts += unlucky + poison;
            waits += (unlucky + poison) * wait;
            wait = (wait * self.backoff_factor).min(seconds(self.max_backoff));
        }
        let later = (unlucky + poison) * f64::from(limit.saturating_sub(FOLLOWED));
        (attempts + later, waits + later * wait)
    }
}

choices! {
    /// A retry topic has one partition for each source partition, and the same owner reads both.
    pub enum RetryVia {
        InPlace = "in_place",
        Topic = "topic",
        Redelivery = "redelivery",
    }
}

/// Releases each `ordered_by` value's records in sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Merger {
    /// When more records than this wait, the one that has waited longest goes, past its gap.
    pub buffer: Option<u64>,
    /// How long a record waits for a gap to fill.
    pub timeout: Option<Nanos>,
}

impl Merger {
    pub fn can_give_up(self) -> bool {
        self.buffer.or(self.timeout).is_some()
    }
}

/// Each consumer freezes whole, heartbeats included, for `time` in every `every`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pauses {
    pub every: Nanos,
    pub time: Nanos,
}

/// A running consumer, drawn at random, crashes on average once in `every`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RandomCrashes {
    pub every: Nanos,
    pub restart_after: Nanos,
    pub from: Nanos,
    pub until: Nanos,
}
