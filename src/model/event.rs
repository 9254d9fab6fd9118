//! What happens to the system, and when.

use std::sync::Arc;

use super::{BrokerRestart, GroupId, ProducerId, Route, Setup, TopicId, TopicPartition};
use super::{Group, Producer, Scenario};
use crate::units::Nanos;

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub at: Nanos,
    /// The event's name, which labels the charts.
    pub name: String,
    /// Whether this is the event's `until`.
    pub undoes: bool,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The whole system after a `set`. Only what differs from the setup before it is applied.
    Set(Arc<Setup>),
    /// Replaces any throttle on the same producer and tenant.
    Throttle(Throttle),
    /// Ends the throttle that the event of this step's name began.
    Unthrottle,
    /// The victim's whole pod dies.
    Crash {
        group: GroupId,
        victim: Victim,
        restart_after: Option<Nanos>,
    },
    /// One consumer freezes whole, heartbeats included.
    Pause {
        group: GroupId,
        victim: Victim,
        time: Nanos,
    },
    /// Every `interval` the next pod closes cleanly, and is back `downtime` after it closed. With a
    /// `surge`, so many new pods start instead, and as many old ones close `downtime` later.
    RollingRestart {
        group: GroupId,
        interval: Nanos,
        downtime: Nanos,
        surge: u32,
    },
    /// The group closes, and `downtime` after its last consumer starts again with these partitions
    /// for each consumer.
    Reassign {
        group: GroupId,
        assignment: Vec<Vec<TopicPartition>>,
        downtime: Nanos,
    },
    Migrate(Migration),
    BrokerRestart(BrokerRestart),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Victim {
    Consumer(u32),
    OwnerOf(TopicPartition),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Throttle {
    pub producer: ProducerId,
    /// `None` limits the whole producer.
    pub tenant: Option<String>,
    /// Records a second. May be zero.
    pub limit: f64,
    pub excess: Excess,
    /// The part of the records that it applies to; the others pass freely.
    pub share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Defer,
    Drop,
    Coalesce,
    /// Keyed and salted as before, with no reserved partitions.
    Divert(TopicId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Migration {
    pub producer: ProducerId,
    pub to: Route,
    pub strategy: Strategy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    NewOrders,
    Barrier,
    /// Switches at once; the groups that read the new topic have a `merger`.
    Merge,
    /// The instances switch one by one, evenly spread from `at` to `at + skew`.
    LocalClock {
        skew: Nanos,
    },
    Immediate,
}

impl Scenario {
    /// The steps of the timeline that bear on a group's input, its consumers or what they wait for.
    pub(crate) fn events_of(&self, id: GroupId) -> Vec<&Step> {
        let mut before = &self.setup;
        let (own, mut steps) = (&before.groups[id], Vec::new());
        let feeds = |producer: &Producer| own.topics.contains(&producer.route.topic);
        let shares = |other: &Group| own.downstream.is_some() && other.downstream == own.downstream;
        for step in &self.timeline {
            let bears = match &step.action {
                Action::Set(after) => {
                    let before = std::mem::replace(&mut before, after);
                    let mut groups = before.groups.iter().zip(&after.groups).enumerate();
                    let mut producers = before.producers.iter().zip(&after.producers);
                    groups.any(|(index, (old, new))| old != new && (index == id || shares(old)))
                        || producers.any(|(old, new)| old != new && (feeds(old) || feeds(new)))
                        || own.topics.iter().any(|&it| before.topics[it] != after.topics[it])
                        || own
                            .downstream
                            .is_some_and(|it| before.downstreams[it] != after.downstreams[it])
                        || before.brokers != after.brokers
                }
                Action::Throttle(throttle) => feeds(&before.producers[throttle.producer]),
                Action::Unthrottle => steps.iter().any(|begun: &&Step| begun.name == step.name),
                Action::Migrate(migration) => {
                    feeds(&before.producers[migration.producer])
                        || own.topics.contains(&migration.to.topic)
                }
                Action::BrokerRestart(_) => true,
                Action::Crash { group, .. }
                | Action::Pause { group, .. }
                | Action::RollingRestart { group, .. }
                | Action::Reassign { group, .. } => *group == id,
            };
            steps.extend(bears.then_some(step));
        }
        steps
    }
}
