//! How a producer's client batches and retries, and the broker restarts that make it retry.

use super::ProducerClient;
use crate::units::Nanos;

/// The settings that take a record from the application to its leader.
#[derive(Clone, Debug, PartialEq)]
pub struct Sending {
    /// Whose rules apply. [`Instance::client`](super::Instance::client) names only the hash.
    pub library: ProducerClient,
    pub linger: Nanos,
    pub batch_bytes: u64,
    pub batch_records: u64,
    pub acks: Acks,
    pub is_idempotent: bool,
    /// The requests to one broker that may await an answer.
    pub max_in_flight: u64,
    pub retries: u64,
    /// The first wait before a retry. It doubles each time, up to `max_backoff`.
    pub backoff: Nanos,
    pub max_backoff: Nanos,
    /// How long a broker waits for its followers before it answers with an error.
    pub request_timeout: Nanos,
    pub delivery_timeout: Nanos,
    /// The most that may be unacknowledged.
    pub buffer_bytes: u64,
    pub buffer_records: u64,
    /// How long a record waits for room in the buffer.
    pub max_block: Nanos,
}

/// Who must have a write before the producer counts it as done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Acks {
    Nobody,
    Leader,
    AllReplicas,
}

impl Sending {
    /// Whether no batch can reach a partition before an earlier one that has to be retried.
    pub fn keeps_order(&self) -> bool {
        self.is_idempotent || self.max_in_flight == 1
    }
}

/// How many brokers keep each partition of a topic, if there are so many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replicas {
    pub count: u32,
    /// With fewer than this up, no write is replicated.
    pub min_in_sync: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BrokerRestart {
    /// Index into [`Setup::brokers`](super::Setup::brokers), or 0 where none is declared.
    pub broker: usize,
    /// It includes the session timeout, within which a broker that crashed cannot register again.
    pub downtime: Nanos,
    /// For a crash: how long the controller takes to notice it. A clean stop hands over at once.
    pub session_timeout: Option<Nanos>,
}
