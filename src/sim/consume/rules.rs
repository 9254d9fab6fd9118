//! A group's settings in the form that its consumers act on.

use super::client::Client;
use super::spread::Spread;
use crate::model::{
    Commit, Dispatch, Fetch, Group, Mechanism, Mechanisms, Polling, Protocol, System,
};
use crate::units::Nanos;

pub struct Rules {
    pub config: Group,
    pub client: Client,
    pub spread: Spread,
    pub commit: Commit,
    pub dispatch: Dispatch,
    /// Whether polling waits for handling.
    pub lockstep: bool,
    /// Whether one worker handles each poll's records one after another.
    pub serial: bool,
    pub polling: Polling,
    /// Whether it has a pool that starts each record as it arrives, while there is room.
    pub starts_on_arrival: bool,
    /// The most records that one poll takes.
    pub poll_records: u64,
    pub round_trip: Nanos,
    /// From a record's append until it can be in the consumer's hands.
    pub delay: Nanos,
    /// From a record's append until a broker can hand it out.
    pub readable_after: Nanos,
    /// What a poll waits for its commit, before its records are handled and after.
    pub wait_before: Nanos,
    pub wait_after: Nanos,
}

impl Rules {
    /// `shared` holds the scenario's shared mechanisms. `ever_pooled` says whether the group has
    /// several workers at any time.
    pub fn new(config: &Group, shared: Mechanisms, ever_pooled: bool) -> Self {
        let serial = config.pool.workers == 1;
        let room = if serial { u32::MAX } else { config.pool.max_in_flight };
        let wait_if = |commit| if config.commit == commit { config.commit_wait() } else { 0 };
        // Only Kafka's producers are followed request by request. The others append at once.
        let is_kafka = config.delivery.kind().system() == System::Kafka;
        let write_time = if is_kafka { 0 } else { config.commit_time() - config.round_trip() / 2 };
        Self {
            config: config.clone(),
            client: Client::of(config),
            spread: Spread::of(&config.handler.service),
            commit: match config.sink.is_transactional() && config.emits.is_empty() {
                true => Commit::Watermark { interval: 0 },
                false => config.commit,
            },
            // One worker takes records in order whatever the mode.
            dispatch: if ever_pooled { config.pool.dispatch } else { Dispatch::Unordered },
            lockstep: serial || config.commit == Commit::AfterBatch,
            serial,
            polling: (shared | config.mechanisms()).polling(),
            // A call to a downstream takes its turn whether or not a poll came before it.
            starts_on_arrival: !serial
                && (shared | config.mechanisms()).iter().all(|it| {
                    it == Mechanism::Downstream || it.consequences().polling == Polling::Skippable
                }),
            poll_records: config.fetch.max_poll_records.min(room).into(),
            round_trip: config.round_trip(),
            delay: config.fetch.delivery_delay + config.round_trip() / 2,
            readable_after: config.fetch.delivery_delay + write_time,
            wait_before: wait_if(Commit::BeforeBatch),
            wait_after: wait_if(Commit::AfterBatch),
        }
    }

    #[inline(always)]
    pub fn fetch(&self) -> &Fetch {
        &self.config.fetch
    }

    /// The part of a poll's `cost` that full polls would not have taken for these `records`.
    #[inline(always)]
    pub fn spared_by_full_polls(&self, cost: Nanos, records: u64) -> i64 {
        // Every worker waits for a poll's cost, which is counted as busy for only one.
        let share = (records * u64::from(self.config.pool.workers)) as i64 as f64
            / self.poll_records as f64;
        (cost as f64 * (1.0 - share)) as i64
    }

    /// Whether the group's consumers compete for something, and so must act in time order.
    pub fn takes_turns(&self) -> bool {
        self.polling == Polling::InTurns
    }

    /// Whether the client commits by itself on a timer, but only inside `poll()`.
    pub fn auto_commits_in_poll(&self) -> bool {
        self.client.commits_in_poll() && matches!(self.commit, Commit::Auto { .. })
    }

    /// Whether a member gives up all its partitions when it rejoins.
    pub fn is_eager(&self) -> bool {
        matches!(self.config.membership.protocol, Protocol::Eager(_))
    }
}
