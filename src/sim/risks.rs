//! What can happen to a group in a run. The engine skips the bookkeeping for all that cannot.

use super::accounting::Sorting;
use super::chance::Exponential;
use super::fast_path::FastPath;
use crate::model::{Group, GroupId, Mechanisms, OrderedBy, Reordering, Scenario, Service, Setup};

#[derive(Clone, Copy)]
pub struct Risks {
    /// How much of its consumers' work must be sorted by time before it is entered.
    pub sorting: Sorting,
    /// Whether the group can read a record twice. If not, logs free the records that it has read.
    pub replay: bool,
    /// Whether an effect can follow that of a later record. If not, the sink keeps no versions.
    pub late_effects: bool,
}

impl Risks {
    /// `shared` holds the scenario's shared mechanisms.
    pub fn new(scenario: &Scenario, id: GroupId, shared: Mechanisms) -> Self {
        let (mechanisms, group) =
            (shared | scenario.group_mechanisms(id), &scenario.setup.groups[id]);
        let disorder =
            mechanisms.consequences().filter_map(|it| sorting(it.reordering, group.ordered_by));
        let disorder = disorder.max();
        let replay = mechanisms.may_replay() || may_overrun(scenario, id);
        let sorting = disorder.unwrap_or(Sorting::Nothing);
        let path = match sorting {
            Sorting::Nothing => Some(FastPath::NoSorting),
            Sorting::EachPartition | Sorting::CrossingOrders | Sorting::Deliveries => {
                Some(FastPath::PartialSorting)
            }
            Sorting::Everything => None,
        };
        Self {
            sorting: if path.is_some_and(FastPath::take) { sorting } else { Sorting::Everything },
            replay: replay || !FastPath::NoReplay.take(),
            late_effects: replay
                || disorder.is_some()
                || scenario.setup.chain.upstream[id].iter().any(|&it| may_emit_late(scenario, it))
                || !FastPath::NoVersions.take(),
        }
    }
}

/// The sorting that a reordering calls for, or `None` if it leaves this kind of order alone.
fn sorting(reordering: Reordering, by: OrderedBy) -> Option<Sorting> {
    use Reordering::*;
    match (reordering, by) {
        (HandedOut, _) => Some(Sorting::EachPartition),
        (SharedEffects, _) | (Merged, OrderedBy::Tenant | OrderedBy::None) => {
            Some(Sorting::Everything)
        }
        (Kept, _) | (_, OrderedBy::None) | (SplitsTenants, OrderedBy::Order) => None,
        (Swapped, _) => Some(Sorting::Nothing),
        (SplitsOrders | Merged, OrderedBy::Order) => Some(Sorting::CrossingOrders),
        (SplitsOrders | SplitsTenants, OrderedBy::Tenant) => Some(Sorting::Deliveries),
    }
}

/// Whether a group can emit for a record after it has for a later one.
fn may_emit_late(scenario: &Scenario, id: GroupId) -> bool {
    let mechanisms = scenario.group_mechanisms(id);
    mechanisms.may_replay()
        || mechanisms.consequences().any(|it| it.reordering != Reordering::Kept)
        || scenario.setups().any(|(_, setup)| setup.groups[id].pool.workers > 1)
        || may_overrun(scenario, id)
}

/// Whether a poll can outlast `max.poll.interval.ms` although no mechanism lengthens it.
fn may_overrun(scenario: &Scenario, id: GroupId) -> bool {
    let downstream = scenario.setup.groups[id].downstream;
    let call_ns = downstream.map_or(0.0, |downstream| longest_call_ns(scenario, downstream));
    scenario.setups().map(|(_, setup)| &setup.groups[id]).any(|group| {
        let tail = if group.handler.service == Service::Fixed { 1.0 } else { Exponential::LONGEST };
        let records = f64::from(group.fetch.max_poll_records.max(group.pool.max_in_flight));
        let work_ns = records * call_ns.max(group.handler.mean_ns * tail + 1.0);
        work_ns + group.poll_cost() as f64 >= group.membership.max_poll_interval as f64
    })
}

/// At worst a call to a downstream finds every other worker ahead of it in line.
fn longest_call_ns(scenario: &Scenario, downstream: usize) -> f64 {
    let workers = |group: &Group| match group.random_crashes.is_some() || group.autoscaler.is_some()
    {
        true => f64::INFINITY,
        false => f64::from(group.consumers) * f64::from(group.pool.workers),
    };
    let users = |setup: &Setup| -> f64 {
        setup.groups.iter().filter(|it| it.downstream == Some(downstream)).map(workers).sum()
    };
    let setups = || scenario.setups().map(|(_, setup)| &**setup);
    let slowest = setups().map(|it| it.downstreams[downstream].capacity).fold(f64::MAX, f64::min);
    // The workers of one setup may still be in line beside those of the next.
    setups().map(users).sum::<f64>() * (1e9 / slowest + 1.0)
}
