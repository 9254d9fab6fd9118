//! A group's settings in the form that its consumers act on.

use crate::model::{Commit, ConsumerClient, Dispatch, Group, GroupId, Protocol, Scenario, Sink};

pub struct Rules {
    pub config: Group,
    pub commit: Commit,
    pub dispatch: Dispatch,
    /// Whether polling waits for handling.
    pub lockstep: bool,
    /// Whether one worker handles each poll's records one after another.
    pub serial: bool,
    /// Whether its consumers compete for a downstream or a broker.
    pub coupled: bool,
    /// Whether one worker's polls change nothing but the order of its records.
    pub sprints: bool,
    /// Whether a pool with room starts a record as it arrives, whatever else goes on.
    pub cruises: bool,
    /// The most records that one poll takes.
    pub poll_records: u64,
}

impl Rules {
    pub fn new(scenario: &Scenario, id: GroupId, config: &Group) -> Self {
        let mut setups = scenario.setups().map(|(_, setup)| setup);
        let never_pooled = setups.all(|setup| setup.groups[id].pool.workers == 1);
        let mut brokers = scenario.setups().flat_map(|(_, setup)| &setup.brokers);
        let coupled = config.downstream.is_some() || brokers.any(|it| it.fetch_limit.is_some());
        let serial = config.pool.workers == 1;
        let room = if serial { u32::MAX } else { config.pool.max_in_flight };
        let commit = match config.sink {
            Sink::Transactional => Commit::Watermark { interval: 0 },
            _ => config.commit,
        };
        let polls_matter = config.handler.batch_time > 0 || commit == Commit::BeforeBatch;
        Self {
            config: config.clone(),
            commit,
            // One worker takes records in order whatever the mode.
            dispatch: if never_pooled { Dispatch::Unordered } else { config.pool.dispatch },
            lockstep: serial || config.commit == Commit::AfterBatch,
            serial,
            sprints: serial && !(coupled || polls_matter),
            coupled,
            cruises: !(serial || coupled)
                && config.pool.max_uncommitted.is_none()
                && !matches!(
                    config.commit,
                    Commit::AfterBatch | Commit::BeforeBatch | Commit::Auto { interval: 0 }
                ),
            poll_records: config.fetch.max_poll_records.min(room).into(),
        }
    }

    pub fn is_java(&self) -> bool {
        self.config.client == ConsumerClient::Java
    }

    /// Whether commits are made inside `poll()`, on a timer.
    pub fn is_java_auto(&self) -> bool {
        self.is_java() && matches!(self.commit, Commit::Auto { .. })
    }

    /// Whether a member gives up all its partitions when it rejoins.
    pub fn is_eager(&self) -> bool {
        matches!(self.config.membership.protocol, Protocol::Eager(_))
    }
}
