//! The outcome of a run: the one place that decides what "behind", "keeps up" and "drains" mean.
//!
//! `membership` tells the state that a group ends in, and `trend` how its lag moves. From those and
//! the scenario's arithmetic, `consumer` judges one consumer, and `ending` gathers the judgements.
//! `backlog` finds the story to tell.

mod backlog;
mod consumer;
mod ending;
mod membership;
mod trend;

pub use backlog::{Backlog, Climb};
pub(super) use ending::Endings;
pub(super) use membership::Scaling;

use super::RunResult;
use super::selection::{Selection, highest};
use crate::model::{GroupId, Outcome};
use crate::units::Nanos;

/// How one group fared.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupOutcome {
    pub group: GroupId,
    /// The one that decides the outcome. `None` if the group kept up.
    pub backlog: Option<Backlog>,
}

/// What became of a backlog.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Course {
    /// It was gone this many seconds after its peak.
    Drained(f64),
    /// It will be gone this many seconds after the end, if the run shows a rate to go by.
    Draining(Option<f64>),
    /// A run of this length should tell.
    Undecided(Nanos),
    /// It grows by this many records a second, which may be none.
    FallingBehind(f64),
    Stalled(Stall),
}

/// Why records wait with no progress in sight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stall {
    NoConsumer,
    /// A record fails every time, and is retried for ever.
    StuckRecord,
    /// Consumers overrun `max.poll.interval.ms` before they can commit, again and again.
    RedeliveryLoop,
    /// A merger with no limit waits for a record that will never come.
    Gap,
}

impl Course {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Drained(_) => Outcome::Recovered,
            Self::Draining(_) => Outcome::Draining,
            Self::Undecided(_) => Outcome::Undecided,
            Self::FallingBehind(_) => Outcome::FallingBehind,
            Self::Stalled(_) => Outcome::Stalled,
        }
    }
}

impl GroupOutcome {
    pub fn outcome(&self) -> Outcome {
        self.backlog.as_ref().map_or(Outcome::KeepsUp, |backlog| backlog.course.outcome())
    }
}

impl RunResult {
    /// How each group fared.
    pub(crate) fn outcomes(&self) -> &[GroupOutcome] {
        self.outcomes.get_or_init(|| {
            let whole = Selection::whole(self);
            let outcome = |group| GroupOutcome { group, backlog: whole.of_group(group).backlog() };
            (0..self.observations.groups.len()).map(outcome).collect()
        })
    }

    /// The worst group's outcome.
    pub fn outcome(&self) -> Outcome {
        self.outcomes().iter().map(GroupOutcome::outcome).max().unwrap_or(Outcome::KeepsUp)
    }

    /// Whether the group partition has a backlog at this sample.
    pub(crate) fn is_behind(&self, group_partition: usize, sample: usize) -> bool {
        self.observations.all.group_partitions[group_partition]
            .is_behind(self.observations.times[sample])
    }

    /// The backlog that decides [`outcome`](Self::outcome), or the largest if several groups share it.
    pub(crate) fn worst_backlog(&self) -> Option<&Backlog> {
        let backlogs = self.outcomes().iter().filter_map(|group| group.backlog.as_ref());
        highest(backlogs, |backlog| (backlog.course.outcome(), backlog.peak.lag))
    }
}
