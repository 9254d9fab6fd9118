//! The partitions of a group, gathered by the member that commits them.

use indexmap::IndexMap;

use crate::diagnose::curve::Curve;
use crate::diagnose::evidence::Owner;
use crate::diagnose::history::Lane;

/// One member's partitions, or one partition whose owner is unknown.
pub struct Hand<'a> {
    /// Each with its index among the group's.
    pub lanes: Vec<(usize, &'a Lane)>,
    pub owner: &'a Owner,
    /// Summed over them.
    pub committed: Curve,
    pub lag: Curve,
}

impl<'a> Hand<'a> {
    pub fn all(lanes: impl Iterator<Item = (usize, &'a Lane)>) -> Vec<Self> {
        let mut hands: IndexMap<_, Vec<_>> = IndexMap::new();
        for (index, lane) in lanes {
            let id = if let Owner::Member(id) = &lane.owner { Ok(id) } else { Err(index) };
            hands.entry(id).or_default().push((index, lane));
        }
        let hand = |lanes: Vec<(usize, &'a Lane)>| Self {
            owner: &lanes[0].1.owner,
            committed: Curve::sum(lanes.iter().map(|lane| &lane.1.committed)),
            lag: Curve::sum(lanes.iter().map(|lane| &lane.1.lag)),
            lanes,
        };
        hands.into_values().map(hand).collect()
    }
}
