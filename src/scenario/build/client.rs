//! What each consumer library or framework does unless it is told otherwise.
//!
//! The figures are those of Kafka 4.4, librdkafka 2, Spring for Apache Kafka 4 and Sarama 1.60.

use crate::model::{CommitMode, ConsumerClient, NEVER, OffsetReset};
use crate::units::{Nanos, SECOND};

pub struct Defaults {
    /// `None` if it hands over a record at a time.
    pub poll_records: Option<u32>,
    pub max_poll_interval: Nanos,
    pub session_timeout: Nanos,
    pub metadata_refresh: Nanos,
    pub offset_reset: OffsetReset,
    /// How it commits with one worker.
    pub commit: CommitMode,
    pub commit_interval: Nanos,
    /// The setting for that interval, if it commits by its own timer whatever the client would do.
    pub own_timer: Option<&'static str>,
    /// Further attempts at a record that fails, and the wait before each, if it has such a policy.
    pub retries: Option<(u32, Nanos)>,
}

const PLAIN: Defaults = Defaults {
    poll_records: Some(500),
    max_poll_interval: 300 * SECOND,
    session_timeout: 45 * SECOND,
    metadata_refresh: 300 * SECOND,
    offset_reset: OffsetReset::Latest,
    commit: CommitMode::Auto,
    commit_interval: 5 * SECOND,
    own_timer: None,
    retries: None,
};

pub fn defaults(client: ConsumerClient) -> Defaults {
    match client {
        ConsumerClient::Java => PLAIN,
        ConsumerClient::Librdkafka => Defaults { poll_records: None, ..PLAIN },
        // The default error handler makes ten attempts, without a wait.
        ConsumerClient::Spring => {
            Defaults { commit: CommitMode::AfterBatch, retries: Some((9, SECOND / 1000)), ..PLAIN }
        }
        // A stream thread looks at its commit timer between records, and not only between polls.
        ConsumerClient::Streams => Defaults {
            poll_records: Some(1000),
            offset_reset: OffsetReset::Earliest,
            commit: CommitMode::Watermark,
            commit_interval: 30 * SECOND,
            own_timer: Some("commit.interval.ms"),
            ..PLAIN
        },
        ConsumerClient::Connect => Defaults {
            offset_reset: OffsetReset::Earliest,
            commit_interval: 60 * SECOND,
            own_timer: Some("offset.flush.interval.ms"),
            ..PLAIN
        },
        // It commits what the application has marked after the work, and has no poll to be late for.
        ConsumerClient::Sarama => Defaults {
            poll_records: None,
            max_poll_interval: NEVER,
            session_timeout: 10 * SECOND,
            metadata_refresh: 600 * SECOND,
            commit: CommitMode::Watermark,
            commit_interval: SECOND,
            ..PLAIN
        },
    }
}
