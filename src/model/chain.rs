//! Groups that write what other groups read, and the stages that this puts them in.

use std::collections::BTreeSet;

use super::{GroupId, Instance, Merger, Route, Setup, TopicId};
use crate::units::Nanos;

/// What a group writes for each record that it handles. A `set` may change `route`, but not its
/// topic.
#[derive(Clone, Debug, PartialEq)]
pub struct Emit {
    pub route: Route,
    /// The mean number of new records for each handled one.
    pub records: f64,
    /// `None` keeps the size of the record that caused it.
    pub record_bytes: Option<u32>,
    /// The producer that each of the group's consumers has.
    pub instance: Instance,
    /// How long the broker leaves a dead consumer's transaction open.
    pub transaction_timeout: Nanos,
}

/// Which groups come before which.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chain {
    /// For each group: the most groups that a record can pass before it.
    pub depths: Vec<usize>,
    /// For each group: all the groups whose records reach it, directly or not.
    pub upstream: Vec<BTreeSet<GroupId>>,
    /// For each group: by how many ways one record of a producer can reach it, at most.
    pub ways: Vec<f64>,
}

impl Chain {
    /// Fails with a group that is on a cycle.
    pub fn of(setup: &Setup) -> Result<Self, GroupId> {
        let count = setup.groups.len();
        let feeders: Vec<Vec<GroupId>> = (0..count).map(|id| setup.feeders(id).collect()).collect();
        let mut chain = Self {
            depths: vec![0; count],
            upstream: vec![BTreeSet::new(); count],
            ways: vec![1.0; count],
        };
        let mut left: BTreeSet<GroupId> = (0..count).collect();
        while let Some(&first) = left.first() {
            let waits_for = |id: GroupId| feeders[id].iter().copied().find(|it| left.contains(it));
            let Some(&id) = left.iter().find(|&&id| waits_for(id).is_none()) else {
                // So many steps back along waiting groups must have entered the cycle.
                return Err((0..count).fold(first, |id, _| waits_for(id).unwrap_or(id)));
            };
            left.remove(&id);
            let topics = &setup.groups[id].topics;
            let is_read_first = topics.iter().any(|&topic| !setup.is_emitted_to(topic))
                || setup.producers.iter().any(|it| topics.contains(&it.route.topic));
            chain.ways[id] = f64::from(is_read_first);
            for &feeder in &feeders[id] {
                chain.depths[id] = chain.depths[id].max(chain.depths[feeder] + 1);
                chain.ways[id] += chain.ways[feeder];
                let further = chain.upstream[feeder].clone();
                chain.upstream[id].extend(further.into_iter().chain([feeder]));
            }
        }
        Ok(chain)
    }

    /// Whether no group reads what another writes.
    pub fn is_empty(&self) -> bool {
        self.depths.iter().all(|&depth| depth == 0)
    }

    /// Every group, each after all that feed it.
    pub fn in_order(&self) -> Vec<GroupId> {
        let mut groups: Vec<_> = (0..self.depths.len()).collect();
        groups.sort_by_key(|&id| self.depths[id]);
        groups
    }

    /// Whether another group reads what this one writes.
    pub fn feeds_another(&self, group: GroupId) -> bool {
        self.upstream.iter().any(|before| before.contains(&group))
    }

    /// The groups that feed another or are fed by one, each after all that feed it.
    pub fn stages(&self) -> Vec<GroupId> {
        let is_stage = |&id: &GroupId| self.depths[id] > 0 || self.feeds_another(id);
        self.in_order().into_iter().filter(is_stage).collect()
    }
}

impl Setup {
    /// The group's merger, if a record that it waits for can become a dead letter, there or earlier.
    pub fn merger_with_gaps(&self, id: GroupId) -> Option<Merger> {
        let gives_up = |&it: &GroupId| {
            self.groups[it].failures.as_ref().is_some_and(|it| it.retries.is_some())
        };
        self.groups[id].merger.filter(|_| self.chain.upstream[id].iter().chain([&id]).any(gives_up))
    }

    /// Every emit, with its group.
    pub fn emits(&self) -> impl Iterator<Item = (GroupId, &Emit)> {
        let groups = self.groups.iter().enumerate();
        groups.flat_map(|(id, group)| group.emits.iter().map(move |emit| (id, emit)))
    }

    /// The groups that write to a topic of this one, once for each such emit.
    pub fn feeders(&self, group: GroupId) -> impl Iterator<Item = GroupId> {
        let topics = &self.groups[group].topics;
        self.emits().filter(|(_, emit)| topics.contains(&emit.route.topic)).map(|(id, _)| id)
    }

    pub fn is_emitted_to(&self, topic: TopicId) -> bool {
        self.emits().any(|(_, emit)| emit.route.topic == topic)
    }

    pub fn readers(&self, topic: TopicId) -> impl Iterator<Item = GroupId> {
        (0..self.groups.len()).filter(move |&id| self.groups[id].topics.contains(&topic))
    }

    /// Whether the readers of an emit see its records only once their transaction has committed.
    pub fn is_read_committed(&self, group: GroupId, emit: &Emit) -> bool {
        self.groups[group].sink.is_transactional()
            && self.readers(emit.route.topic).any(|id| self.groups[id].fetch.reads_committed)
    }

    /// Whether a group can get none, or several, of the records at one place in an order.
    pub fn has_uneven_input(&self, group: GroupId) -> bool {
        let reaches =
            |emit: &Emit, id: &GroupId| self.groups[*id].topics.contains(&emit.route.topic);
        let mut passed = self.chain.upstream[group].iter().chain([&group]);
        self.chain.ways[group] > 1.0
            || passed.any(|id| self.emits().any(|(_, it)| it.records != 1.0 && reaches(it, id)))
    }

    /// For each group, the records that reach it if each producer sends so many and none waits.
    pub fn flows(&self, sent: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut by_topic = vec![0.0; self.topics.len()];
        for (id, producer) in self.producers.iter().enumerate() {
            by_topic[producer.route.topic] += sent(id);
        }
        let mut flows = vec![0.0; self.groups.len()];
        for id in self.chain.in_order() {
            flows[id] = self.groups[id].topics.iter().map(|&topic| by_topic[topic]).sum();
            for emit in &self.groups[id].emits {
                by_topic[emit.route.topic] += flows[id] * emit.records;
            }
        }
        flows
    }
}
