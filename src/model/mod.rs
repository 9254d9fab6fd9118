//! A scenario after reading, and the questions that can be asked about its run.
//!
//! In a [`Scenario`], defaults are filled in, names are resolved to indices, and every value is
//! valid. It is plain data, which [`crate::scenario`] makes and everything else only reads.

mod alert;
mod backlog;
mod chain;
mod check;
mod choice;
mod compaction;
mod delivery;
mod event;
mod group;
mod input;
mod mechanism;
mod nouns;
mod outcome;
mod pods;
mod producer;
mod sending;
mod trace;
mod unit_format;

use std::sync::Arc;

pub(crate) use alert::*;
pub(crate) use backlog::*;
pub(crate) use chain::*;
pub(crate) use check::*;
pub use check::{Bounds, Check, Metric, Query, Scope, Unit, Which};
pub(crate) use choice::{Choice, choices};
pub(crate) use compaction::Compaction;
pub(crate) use delivery::*;
pub(crate) use event::*;
pub use group::Assign;
pub(crate) use group::*;
pub use input::PluginError;
pub(crate) use input::{Input, Plugin};
pub(crate) use mechanism::{Mechanism, Mechanisms, Polling, Reordering, Workers};
pub(crate) use nouns::{Noun, Nouns};
pub use outcome::Outcome;
pub(crate) use pods::*;
pub use producer::Partitioner;
pub(crate) use producer::*;
pub(crate) use sending::*;
pub(crate) use trace::Trace;

use crate::units::Nanos;

/// A topic's place in [`Scenario::topics`].
pub type TopicId = usize;
/// Index into [`Setup::producers`].
pub(crate) type ProducerId = usize;
/// A group's place in [`Scenario::groups`].
pub type GroupId = usize;

/// One partition of one topic.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[expect(clippy::exhaustive_structs, reason = "assignors make them")]
pub struct TopicPartition {
    /// The topic.
    pub topic: TopicId,
    /// The partition's number within the topic, from 0.
    pub partition: u32,
}

/// Everything that a run depends on. It cannot be changed in place:
/// [`with_overrides`](crate::scenario::with_overrides), [`with_partitioner`](Self::with_partitioner)
/// and [`with_assignor`](Self::with_assignor) each make a new one, which keeps what the others did.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What the other fields were made from. A variant is made from this alone, so it has none of
    /// the changes that a copy was given for one run, such as another seed.
    pub(crate) input: Arc<Input>,
    pub(crate) title: String,
    pub(crate) description: String,
    pub(crate) duration: Nanos,
    pub(crate) seed: u64,
    /// The busy share that `explain` and `plan` size for.
    pub(crate) target_utilisation: f64,
    /// Bytes that a run may hold before it stops with an error.
    pub(crate) memory_limit: u64,
    /// The system at time zero.
    pub(crate) setup: Arc<Setup>,
    /// In the order that they apply. An event with `until` gives two steps.
    pub(crate) timeline: Vec<Step>,
    pub(crate) checks: Vec<Check>,
    pub(crate) alerts: Vec<Alert>,
    /// What a run measures although no check asks for it.
    pub(crate) measured: Vec<Query>,
    /// Remarks for the user, such as a Kafka setting that cannot affect results.
    pub(crate) notices: Vec<String>,
}

impl Scenario {
    /// The title, which is by default the name of the scenario's file.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// The simulated time for which it runs.
    pub fn duration(&self) -> Nanos {
        self.duration
    }

    /// The seed of every random draw.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Remarks for the scenario's author, such as a Kafka setting that cannot affect results.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// The names of the topics, in the order of the file.
    pub fn topics(&self) -> Vec<&str> {
        self.setup.topics.iter().map(|topic| topic.name.as_str()).collect()
    }

    /// The names of the groups, in the order of the file.
    pub fn groups(&self) -> Vec<&str> {
        self.setup.groups.iter().map(|group| group.name.as_str()).collect()
    }

    /// The system at time zero and after each `set`, with the time from which it holds.
    pub(crate) fn setups(&self) -> impl Iterator<Item = (Nanos, &Arc<Setup>)> {
        let changes = self.timeline.iter().filter_map(|step| match &step.action {
            Action::Set(setup) => Some((step.at, setup)),
            _ => None,
        });
        std::iter::once((0, &self.setup)).chain(changes)
    }

    /// All that a run measures beyond its usual figures. The engine never sees a check's bounds.
    pub(crate) fn queries(&self) -> impl Iterator<Item = &Query> {
        let alerts = self.alerts.iter().map(|alert| &alert.query);
        self.checks.iter().map(|check| &check.query).chain(alerts).chain(&self.measured)
    }

    /// The same scenario with the seed `step` after its own.
    pub(crate) fn reseeded(&self, step: usize) -> Self {
        Self { seed: self.seed.wrapping_add(step as u64), ..self.clone() }
    }

    /// The system once the events of `time` have applied.
    pub(crate) fn setup_at(&self, time: Nanos) -> &Setup {
        self.setup_before(time + 1)
    }

    /// The system as a sample at `time` sees it, before that time's events.
    pub(crate) fn setup_before(&self, time: Nanos) -> &Setup {
        let begun = self.setups().take_while(|&(at, _)| at < time);
        begun.last().map_or(&self.setup, |(_, setup)| setup)
    }

    /// The last step of the timeline that a sample at `time` has seen.
    pub(crate) fn last_event_before(&self, time: Nanos) -> Option<&Step> {
        self.timeline.iter().rfind(|step| step.at < time)
    }

    /// The periods of the waves, repeated bursts and pauses that have begun before `time`.
    pub(crate) fn periods(&self, time: Nanos) -> impl Iterator<Item = Nanos> {
        let cycles = self.setup.producers.iter().flat_map(move |it| it.rhythm.cycles_before(time));
        let pauses = self.setup.groups.iter().filter_map(|group| group.pauses);
        cycles.map(|cycle| cycle.period).chain(pauses.map(|pauses| pauses.every))
    }

    pub(crate) fn edit_setups(&mut self, edit: impl Fn(&mut Setup)) {
        edit(Arc::make_mut(&mut self.setup));
        for step in &mut self.timeline {
            if let Action::Set(setup) = &mut step.action {
                edit(Arc::make_mut(setup));
            }
        }
    }

    /// The scenario with all the pods that its autoscalers may start.
    pub(crate) fn scaled_up(&self) -> Self {
        let mut scaled_up = self.clone();
        scaled_up.edit_setups(|setup| {
            setup.groups.iter_mut().for_each(|group| group.consumers = group.most_consumers());
        });
        scaled_up
    }

    /// The most consumers that a group can have at any time.
    pub(crate) fn most_consumers(&self, group: GroupId) -> u32 {
        let reassigned = self.timeline.iter().filter_map(|step| match &step.action {
            Action::Reassign { group: id, assignment, .. } if *id == group => {
                Some(assignment.len())
            }
            _ => None,
        });
        let set = self.setups().map(|(_, setup)| setup.groups[group].most_consumers());
        set.chain(reassigned.map(|count| count as u32)).max().unwrap_or(0) + self.surge_room(group)
    }

    /// The number of partitions that a topic has by the end.
    pub(crate) fn final_partitions(&self, topic: TopicId) -> u32 {
        self.setups().map(|(_, setup)| setup.topics[topic].partitions).max().unwrap_or(0)
    }
}

/// The system at one time. Every setup of a scenario lists the same things in the same order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Setup {
    pub nouns: Nouns,
    pub topics: Vec<Topic>,
    pub producers: Vec<Producer>,
    pub groups: Vec<Group>,
    /// What follows from the groups' emits. No `set` changes it.
    pub chain: Chain,
    pub downstreams: Vec<Downstream>,
    pub brokers: Vec<Broker>,
    /// `None` is the system on paper, where no request takes time and no producer lingers.
    pub network: Option<Network>,
}

/// The time that requests to brokers take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Network {
    /// A request and its answer.
    pub round_trip: Nanos,
    /// What a commit, or a write that waits for all replicas, takes besides.
    pub replication: Nanos,
}

impl Setup {
    /// Whether some group needs each tenant's records in sequence.
    pub fn orders_tenants(&self) -> bool {
        self.groups.iter().any(|group| group.ordered_by == OrderedBy::Tenant)
    }

    /// A tenant or an order as messages show it. Ids that the scenario gives stay as they are.
    pub fn shown(&self, id: &str) -> String {
        let is_given = |Producer { tenants, .. }: &Producer| {
            tenants.named.iter().any(|tenant| tenant.name == id)
                || matches!(&tenants.rest, Rest::Traced(_))
                || matches!(&tenants.rest, Rest::Listed(keys) if keys.iter().any(|key| key.0 == id))
        };
        let worded = self.nouns.made_up(id);
        if worded != id && self.producers.iter().any(is_given) { id.to_owned() } else { worded }
    }

    /// The longest that any producer waits for a batch to fill.
    pub fn longest_linger(&self) -> Nanos {
        let instances = self.producers.iter().flat_map(|producer| &producer.instances);
        let instances = instances.chain(self.emits().map(|(_, emit)| &emit.instance));
        self.network.and(instances.map(|instance| instance.sending.linger).max()).unwrap_or(0)
    }

    /// `partition 12`, or `orders partition 12` where there are several topics.
    pub fn partition_name(&self, at: TopicPartition) -> String {
        match self.topics.as_slice() {
            [_] => format!("partition {}", at.partition),
            topics => format!("{} partition {}", topics[at.topic].name, at.partition),
        }
    }

    /// A partition, with the group that reads it where there are several.
    pub fn group_partition_name(&self, group: GroupId, at: TopicPartition) -> String {
        self.partition_name(at) + &self.group_suffix(group)
    }

    /// ` (group billing)`, or nothing where there is only one.
    pub fn group_suffix(&self, group: GroupId) -> String {
        match self.groups.as_slice() {
            [_] => String::new(),
            groups => format!(" (group {})", groups[group].name),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Topic {
    pub name: String,
    /// That of the groups that read it.
    pub system: System,
    /// A `set` may raise it.
    pub partitions: u32,
    /// Each partition's index into [`Setup::brokers`]; empty without brokers. A `set` may change it.
    pub leaders: Vec<usize>,
    pub replicas: Replicas,
    /// Records waiting at time zero, as (partition, count).
    pub backlog: Vec<(u32, u64)>,
    pub retention: Retention,
    pub compaction: Option<Compaction>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Retention {
    pub time: Option<Nanos>,
    /// Per partition.
    pub bytes: Option<u64>,
    pub segment_time: Nanos,
    pub segment_bytes: u64,
    pub check_interval: Nanos,
}

/// A database or service that handlers share.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Downstream {
    pub name: String,
    /// Records a second, above zero. A `set` may change it.
    pub capacity: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Broker {
    pub name: String,
    /// Bytes a second that it can serve to all consumers together. A `set` may change it.
    pub fetch_limit: Option<f64>,
}
