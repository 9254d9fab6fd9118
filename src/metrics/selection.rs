//! The partitions, group partitions and consumers that a scope takes in.

use super::window::Window;
use super::{Absent, RunResult};
use crate::model::{GroupId, Query, Scope, TopicPartition, UsualQueue, Which};
use crate::observed::{
    ConsumerHistory, GroupHistory, GroupPartitionCounts, GroupPartitionHistory, Series, View,
};
use crate::units::Nanos;

/// A scope and a window, resolved against a run.
#[derive(Clone)]
pub(super) struct Selection<'a> {
    pub result: &'a RunResult,
    pub scope: Scope,
    pub view: &'a View,
    pub window: Window<'a>,
    /// Indices into `Observations::partitions` and `Observations::group_partitions`, rising.
    pub partitions: Vec<usize>,
    pub group_partitions: Vec<usize>,
}

impl<'a> Selection<'a> {
    /// Everything, over the whole run.
    pub fn whole(result: &'a RunResult) -> Self {
        let observations = &result.observations;
        Self {
            result,
            scope: Scope::default(),
            view: &observations.all,
            window: Window::whole(&observations.times),
            partitions: (0..observations.partitions.len()).collect(),
            group_partitions: (0..observations.group_partitions.len()).collect(),
        }
    }

    /// Leaves the choice of `hottest`, `most_lagged` and `each` to the caller, and `consumer` to
    /// each metric, since partitions change hands.
    pub fn new(result: &'a RunResult, query: &Query) -> Result<Self, Absent> {
        let (observations, scope) = (&result.observations, &query.scope);
        let mut selection = Self::whole(result);
        selection.scope = scope.clone();
        selection.window = Window::new(&observations.times, query.from, query.to)?;
        if let Some(tenant) = &scope.tenant {
            let watched = observations.by_tenant.iter().find(|(name, _)| name == tenant);
            selection.view = &watched.ok_or(Absent::NotWatched)?.1;
        }
        let groups = &result.scenario.setup.groups;
        // A program's query has not been validated, as a check has.
        if scope.group.is_some_and(|group| group >= groups.len()) {
            return Err(Absent::NoPartition);
        }
        let in_scope = |index: usize| {
            let TopicPartition { topic, partition } = observations.partitions[index];
            scope.topic.is_none_or(|wanted| wanted == topic)
                && scope.group.is_none_or(|group| groups[group].topics.contains(&topic))
                && !matches!(scope.partition, Some(Which::Number(wanted)) if wanted != partition)
        };
        selection.partitions.retain(|&partition| in_scope(partition));
        selection.group_partitions.retain(|&group_partition| {
            let group_partition = &observations.group_partitions[group_partition];
            in_scope(group_partition.partition)
                && scope.group.is_none_or(|group| group == group_partition.group)
        });
        Ok(selection)
    }

    /// One selection for each partition that exists by the end of the window and, with `consumer`,
    /// that this consumer owned in it.
    pub fn each_partition(&self) -> Vec<Self> {
        let mut group_partitions = vec![Vec::new(); self.result.observations.partitions.len()];
        self.group_partitions.iter().for_each(|&group_partition| {
            group_partitions[self.group_partition(group_partition).partition].push(group_partition)
        });
        let counts = self.partition_counts();
        let exists = |&&index: &&usize| {
            let partition = self.result.observations.partitions[index];
            partition.partition < counts[partition.topic]
        };
        (self.partitions.iter().filter(exists))
            .map(|&index| self.with(vec![index], std::mem::take(&mut group_partitions[index])))
            .filter(|one| {
                let owned = |consumer| {
                    one.group_partitions
                        .iter()
                        .any(|&group_partition| one.owned(group_partition, consumer))
                };
                self.scope.consumer.is_none_or(owned)
            })
            .collect()
    }

    /// This window and view of some group partitions of one group.
    pub fn among(&self, group_partitions: Vec<usize>) -> Self {
        self.with(
            group_partitions
                .iter()
                .map(|&group_partition| self.group_partition(group_partition).partition)
                .collect(),
            group_partitions,
        )
    }

    /// The group partitions among these that are one group's.
    pub fn of_group(&self, group: GroupId) -> Self {
        let first = |group| {
            self.group_partitions.partition_point(|&group_partition| {
                self.group_partition(group_partition).group < group
            })
        };
        self.among(self.group_partitions[first(group)..first(group + 1)].to_vec())
    }

    /// What may wait on a partition of the group as the window ends, without being a backlog.
    pub fn usual_queue(&self, group: GroupId) -> UsualQueue {
        self.result.scenario.setup_before(self.window.to()).usual_queue(group)
    }

    /// The consumer that owns all of these group partitions as the window ends, if one does.
    pub fn one_owner(&self) -> Option<u32> {
        let mut owners = self
            .group_partitions
            .iter()
            .map(|&group_partition| owner(self.group_partition(group_partition), self.window.to()));
        owners.next()?.filter(|&first| owners.all(|other| other == Some(first)))
    }

    fn with(&self, partitions: Vec<usize>, group_partitions: Vec<usize>) -> Self {
        Self { partitions, group_partitions, scope: self.scope.clone(), ..*self }
    }

    pub fn over(&self, window: Window<'a>) -> Self {
        Self { window, ..self.clone() }
    }

    /// Each topic's partitions at the end of the window, whose sample precedes that time's events.
    pub fn partition_counts(&self) -> Vec<u32> {
        let setup = self.result.scenario.setup_before(self.window.to());
        setup.topics.iter().map(|topic| topic.partitions).collect()
    }

    pub fn group_partition(&self, group_partition: usize) -> &'a GroupPartitionHistory {
        &self.result.observations.group_partitions[group_partition]
    }

    pub fn counts(&self) -> impl Iterator<Item = &'a GroupPartitionCounts> {
        self.group_partitions
            .iter()
            .map(|&group_partition| &self.view.group_partitions[group_partition])
    }

    /// Lag summed over the group partitions.
    pub fn lag(&self, sample: usize) -> u64 {
        self.counts().map(|counts| counts.lag.at(sample)).sum()
    }

    /// The rise of a cumulative count, summed over the group partitions.
    pub fn total(&self, count: fn(&GroupPartitionCounts) -> &Series) -> u64 {
        self.counts().map(|counts| self.window.rise(count(counts))).sum()
    }

    pub fn produced(&self) -> u64 {
        self.partitions.iter().map(|&index| self.window.rise(&self.view.produced[index])).sum()
    }

    /// With `consumer`, only the group partitions that it owns at the end of the window.
    pub fn held(&self) -> Self {
        let mut held = self.clone();
        if let Some(consumer) = self.scope.consumer {
            held.group_partitions.retain(|&group_partition| {
                owner(self.group_partition(group_partition), self.window.to()) == Some(consumer)
            });
        }
        held
    }

    /// Whether `consumer` owned the group partition at some time in the window.
    pub fn owned(&self, group_partition: usize, consumer: u32) -> bool {
        self.owners(group_partition).any(|owner| owner == consumer)
    }

    /// The group partitions, without those that another consumer than the scope's has as it ends.
    pub fn read_at_end(&self) -> impl Iterator<Item = usize> {
        self.group_partitions.iter().copied().filter(|&group_partition| {
            let owner = owner(self.group_partition(group_partition), self.window.to());
            owner.zip(self.scope.consumer).is_none_or(|(owner, wanted)| owner == wanted)
        })
    }

    pub fn owners(&self, group_partition: usize) -> impl Iterator<Item = u32> {
        let (from, to) = (self.window.from(), self.window.to());
        let tenures = self.group_partition(group_partition).tenures.iter();
        tenures
            .filter(move |held| held.from < to.max(1) && held.to > from)
            .map(|held| held.consumer)
    }

    pub fn groups(&self) -> impl Iterator<Item = (usize, &'a GroupHistory)> {
        let groups = self.result.observations.groups.iter().enumerate();
        groups.filter(|&(id, _)| self.scope.group.is_none_or(|wanted| wanted == id))
    }

    /// With `topic` or `partition`, only those that owned one of the group partitions in the window.
    pub fn consumers(&self) -> Vec<&'a ConsumerHistory> {
        let wanted = |consumer: u32| self.scope.consumer.is_none_or(|only| only == consumer);
        if !self.narrowed_by_partition() {
            let numbered = self.groups().flat_map(|(_, group)| (0..).zip(&group.consumers));
            return numbered.filter(|&(number, _)| wanted(number)).map(|(_, one)| one).collect();
        }
        let owners: std::collections::BTreeSet<(usize, u32)> = (self.group_partitions.iter())
            .flat_map(|&group_partition| {
                self.owners(group_partition)
                    .map(move |owner| (self.group_partition(group_partition).group, owner))
            })
            .filter(|&(_, owner)| wanted(owner))
            .collect();
        let groups = &self.result.observations.groups;
        owners.into_iter().map(|(group, owner)| &groups[group].consumers[owner as usize]).collect()
    }

    pub fn narrowed_by_partition(&self) -> bool {
        self.scope.topic.is_some() || self.scope.partition.is_some()
    }
}

/// The owner that a sample at `time` sees, before that time's events.
pub(super) fn owner(group_partition: &GroupPartitionHistory, time: Nanos) -> Option<u32> {
    let holds =
        group_partition.tenures.iter().find(|held| held.from < time.max(1) && time <= held.to);
    holds.map(|held| held.consumer)
}

/// The first of the items with the highest key.
pub(super) fn highest<T, K: PartialOrd>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Option<T> {
    let keyed = items.into_iter().map(|item| (key(&item), item));
    keyed.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, item)| item)
}
