//! How every group stands as a window ends: which partitions are stalled, and which are judged
//! together as one consumer's.

use std::collections::BTreeMap;

use super::consumer::Consumer;
use super::membership::{Membership, Scaling};
use super::{Course, Stall};
use crate::explain::{self, Expected};
use crate::metrics::RunResult;
use crate::metrics::selection::{Selection, owner};
use crate::metrics::window::Window;
use crate::model::GroupId;

/// Group partitions that do not end clear, for one reason.
#[derive(Clone, Debug)]
pub(in crate::metrics) struct Ending {
    pub course: Course,
    /// The group partitions that are in trouble, rising.
    pub group_partitions: Vec<usize>,
    /// The samples between which their trend was taken, if it was.
    pub stretch: Option<(usize, usize)>,
}

/// How every group stands at one sample.
#[derive(Clone, Debug, Default)]
pub(in crate::metrics) struct Endings {
    all: Vec<Ending>,
    /// For each group partition in trouble, the index of its ending.
    by_group_partition: BTreeMap<usize, usize>,
    /// By group.
    pub scaling: Vec<Option<Scaling>>,
}

impl Endings {
    pub fn at(result: &RunResult, sample: usize) -> Self {
        if sample == 0 {
            return Self::default();
        }
        let whole = Selection::whole(result);
        let so_far = whole.over(Window { last: sample, ..whole.window });
        let groups: Vec<_> =
            so_far.groups().map(|(id, _)| Membership::new(so_far.of_group(id), id)).collect();
        let expected = expected(&so_far, &groups);
        let all: Vec<_> = groups.iter().flat_map(|group| of_group(group, &expected)).collect();
        let group_partitions = all.iter().enumerate().flat_map(|(index, ending)| {
            ending.group_partitions.iter().map(move |&group_partition| (group_partition, index))
        });
        Self {
            by_group_partition: group_partitions.collect(),
            scaling: groups.iter().map(|it| it.scaling).collect(),
            all,
        }
    }

    pub fn of(&self, group_partition: usize) -> Option<&Ending> {
        self.by_group_partition.get(&group_partition).map(|&index| &self.all[index])
    }

    /// The endings that take in any of these group partitions.
    pub fn among(
        &self,
        group_partitions: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = &Ending> {
        let mut indices: Vec<usize> = group_partitions
            .flat_map(|group_partition| self.by_group_partition.get(&group_partition))
            .copied()
            .collect();
        indices.sort_unstable();
        indices.dedup();
        indices.into_iter().map(|index| &self.all[index])
    }
}

/// What arithmetic expects of each group partition. A group that is at rest has the owners of the run, and one
/// that may still be scaled has the best that could come: a new consumer for each partition.
fn expected(so_far: &Selection, groups: &[Membership]) -> Vec<Option<Expected>> {
    let end = so_far.window.to();
    let place = |it: usize| (so_far.group_partition(it).group, so_far.result.place_of(it));
    let at_rest =
        groups.iter().filter(|it| it.scaling.is_some() || !it.is_unsettled && !it.churns());
    let mut owners: BTreeMap<_, _> = (at_rest.flat_map(|group| &group.all.group_partitions))
        .filter_map(|&group_partition| {
            Some((place(group_partition), owner(so_far.group_partition(group_partition), end)?))
        })
        .collect();
    let scaled = groups.iter().filter(|group| group.scaling == Some(Scaling::MayAct));
    owners.extend(
        scaled
            .flat_map(|it| &it.all.group_partitions)
            .map(|&group_partition| (place(group_partition), u32::MAX - group_partition as u32)),
    );
    let owner = |group, at| owners.get(&(group, at)).copied();
    let expected = explain::expected_after(&so_far.result.scenario, end, owner).unwrap_or_default();
    // Arithmetic gives each stage all the traffic, of which less may get through the earlier ones.
    let holds_up = |&group: &GroupId| {
        let is_short = |group_partition| {
            expected.get(&place(group_partition)).is_none_or(|it| it.excess > 0.0)
        };
        so_far
            .result
            .group_partitions_of(group)
            .any(|group_partition| so_far.is_behind(group_partition) || is_short(group_partition))
    };
    let upstream = so_far.result.scenario.setup.chain.upstream.iter();
    let gets_less: Vec<bool> = upstream.map(|groups| groups.iter().any(holds_up)).collect();
    let holds = |group_partition: usize, it: &Expected| {
        !(it.is_full && gets_less[so_far.group_partition(group_partition).group])
    };
    so_far
        .group_partitions
        .iter()
        .map(|&group_partition| {
            expected.get(&place(group_partition)).copied().filter(|it| holds(group_partition, it))
        })
        .collect()
}

fn of_group(group: &Membership, expected: &[Option<Expected>]) -> Vec<Ending> {
    let (all, end) = (&group.all, group.all.window.to());
    let closing = all.closing_samples(0);
    let is_one = group.is_coupled()
        || !group.group.delivery.has_owners()
        || group.is_unsettled
        || group.churns();

    let mut stalled: BTreeMap<Stall, Vec<usize>> = BTreeMap::new();
    let (mut unowned, is_dead) = (Vec::new(), group.members() == 0);
    let mut by_owner: BTreeMap<Option<u32>, Vec<usize>> = BTreeMap::new();
    for &group_partition in &all.group_partitions {
        let (history, has_records) = (
            all.group_partition(group_partition),
            all.view.group_partitions[group_partition].lag.at(all.window.last) > 0,
        );
        match (group.stall(group_partition, closing[0]), owner(history, end)) {
            (Some(stall), _) => stalled.entry(stall).or_default().push(group_partition),
            (None, None) if !has_records && (!is_one || is_dead) => unowned.push(group_partition),
            (None, owner) => {
                by_owner.entry(owner.filter(|_| !is_one)).or_default().push(group_partition)
            }
        }
    }
    // A partition of a dead group is no better off for having had no record yet.
    if let Some(group_partitions) = stalled.get_mut(&Stall::NoConsumer).filter(|_| is_dead) {
        group_partitions.extend(unowned.into_iter().filter(|&group_partition| {
            !group.group.delivery.has_owners()
                || all.group_partition(group_partition).tenures.iter().any(|it| it.from < end)
        }));
        group_partitions.sort_unstable();
    }
    let stretch = Some((closing[0], all.window.last)).filter(|(first, last)| first < last);
    let stalled = stalled.into_iter().map(|(stall, group_partitions)| Ending {
        course: Course::Stalled(stall),
        group_partitions,
        stretch,
    });
    let working = by_owner.into_values().filter_map(|group_partitions| {
        Consumer::new(group, all.among(group_partitions), expected).ending(closing[0])
    });
    stalled.chain(working).collect()
}
