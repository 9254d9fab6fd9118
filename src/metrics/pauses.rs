//! Records that only wait out a consumer's regular pause are no backlog.
//!
//! In a large group somebody is nearly always in a pause or just out of one. As backlogs, those waits
//! would run together, and the last of them would decide the outcome.

use super::selection::owner;
use crate::model::{GroupId, Scenario, jumps};
use crate::observed::{Behind, GroupHistory, Observations, Peak};
use crate::units::Nanos;

pub fn forget_their_backlogs(scenario: &Scenario, observations: &mut Observations) {
    let Observations { all, by_tenant, groups, group_partitions, times, .. } = observations;
    let end = times.last().copied().unwrap_or(0);
    for (id, history) in groups.iter().enumerate() {
        let Some(pauses) = scenario.setup.groups[id].routine_pauses() else { continue };
        let has_owners = scenario.setup.groups[id].delivery.has_owners();
        let wait_at = |time| scenario.setup_before(time).usual_queue(id).wait;
        let disturbances = disturbances(scenario, id, history);
        for (index, partition) in group_partitions.iter().enumerate().filter(|it| it.1.group == id)
        {
            // The time by which lag should have peaked, if it follows a pause and nothing else.
            let last_peak = |Behind { start, end: gone, .. }: Behind| {
                let wait = wait_at(start);
                let readers = match owner(partition, start) {
                    Some(owner) => &history.consumers[owner as usize..][..1],
                    None if has_owners => &[],
                    None => &history.consumers[..],
                };
                let halts = readers.iter().map(|reader| &reader.halts);
                let begun =
                    halts.filter_map(|all| all[..all.partition_point(|it| it.0 <= start)].last());
                let from = begun.map(|halt| halt.0).max()?;
                let next = disturbances.get(disturbances.partition_point(|&at| at + wait < from));
                let gone_by = (from + pauses.longest_wait()).min(*next.unwrap_or(&Nanos::MAX));
                // A partition may also wait while its consumer works off the others.
                (gone.min(end) <= gone_by).then_some(from + 2 * pauses.time + wait)
            };
            for view in by_tenant.iter_mut().map(|it| &mut it.1).chain([&mut *all]) {
                let (mut highest, mut other_until) = (0, 0);
                view.group_partitions[index].backlogs.retain(|&backlog| {
                    let Peak { lag, at } = backlog.peak;
                    let is_routine = backlog.start >= other_until
                        && last_peak(backlog).is_some_and(|last| at <= last || lag <= highest);
                    match is_routine {
                        true => highest = highest.max(lag),
                        // Lag that hovers at the mark comes as several backlogs, of one cause.
                        false => {
                            other_until = backlog.end.saturating_add(2 * wait_at(backlog.start))
                        }
                    }
                    !is_routine
                });
            }
        }
    }
}

/// When anything else may have begun to hold the group up, in order.
fn disturbances(scenario: &Scenario, id: GroupId, history: &GroupHistory) -> Vec<Nanos> {
    let rebalances =
        history.rebalances.iter().flat_map(|it| it.completed.into_iter().chain([it.started]));
    let incidents = history.incidents.iter().map(|it| it.at);
    let events = scenario.events_of(id).into_iter().map(|it| it.at);
    let topics = &scenario.setup.groups[id].topics;
    let feeding = scenario.setup.producers.iter().filter(|it| topics.contains(&it.route.topic));
    let mut all = Vec::from_iter(events.chain(rebalances).chain(incidents));
    for producer in feeding {
        let tenants = producer.rhythm.tenants.iter().map(|own| &own.steps[..]);
        all.extend(tenants.chain([&producer.profile[..]]).flat_map(jumps).map(|(at, _)| at));
    }
    all.sort_unstable();
    all
}
