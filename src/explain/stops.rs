//! Short stops of a consumer, which the fluid spreads over time or leaves out.

use super::cost;
use super::fluid::{Fluid, GroupPartitionFlow, Stage};
use super::holder::{Holder, holders};
use crate::model::*;
use crate::units::{Nanos, seconds};

const PAUSES: &str = "pauses";

/// One kind of stop, at its longest.
pub struct Stop {
    /// As in "during pauses".
    pub name: &'static str,
    pub seconds: f64,
    /// What reaches the busiest consumer in that time.
    pub records: f64,
    /// When the last one is over, if the scenario says so.
    pub over_at_s: Option<f64>,
    /// Routine pauses that are soon worked off make no backlog.
    pub is_routine: bool,
}

/// The stops that hold up more than the usual queue.
pub fn stops(scenario: &Scenario, fluid: &Fluid, id: GroupId) -> Vec<Stop> {
    let group = &scenario.setup.groups[id];
    let rebalance = cost::rebalance_time(group);
    let mut kinds: Vec<(&'static str, Nanos, Option<Nanos>)> = Vec::new();
    kinds.extend(group.pauses.map(|pauses| (PAUSES, pauses.time, None)));
    let mut before = &scenario.setup;
    for Step { at, action, .. } in &scenario.timeline {
        match action {
            &Action::RollingRestart { group: restarted, interval, downtime, surge }
                if restarted == id =>
            {
                let rules = &group.membership;
                let turns = before.groups[id].last_turn(interval, downtime, surge);
                let unannounced =
                    if group.client.leaves_as_it_closes() { 0 } else { rules.session_timeout };
                let extra = 2 * (rules.revoke_time + rules.assign_time) + unannounced;
                let over_at = at + turns + downtime + rebalance + extra;
                // Static members' partitions wait for them, and each restart stops the others twice.
                let time = if surge > 0 { 0 } else { downtime } + 2 * rebalance + extra;
                // Stops that last until the next restart add up to one long one.
                let time = if extra > 0 && time > interval { time + turns } else { time };
                kinds.push(("the rolling restart", time, Some(over_at)));
            }
            Action::Set(setup) => {
                let grew =
                    |&id: &TopicId| setup.topics[id].partitions > before.topics[id].partitions;
                if group.topics.iter().any(grew) {
                    let time = group.membership.metadata_refresh + rebalance;
                    kinds.push(("the wait for new partitions", time, Some(at + time)));
                } else if setup.groups[id].consumers != before.groups[id].consumers {
                    kinds.push(("rebalances", rebalance, Some(at + rebalance)));
                }
                before = setup;
            }
            _ => {}
        }
    }

    let most = |figure: fn(&GroupPartitionFlow) -> f64| {
        let of_stage = |stage: &Stage| {
            let own = |holder: Holder| holder.sum(stage, figure);
            holders(fluid, stage, id).into_iter().map(own).fold(0.0, f64::max)
        };
        fluid.run().iter().map(of_stage).fold(0.0, f64::max)
    };
    let input = most(|it| it.peak_input);
    let spare = 1.0 - most(|it| it.peak_input * it.record_s) / f64::from(cost::workers(group));
    let is_soon_over = |it: Pauses| seconds(it.time) <= spare * seconds(it.longest_wait());
    let stop = |name, seconds: f64, over_at_s| {
        let is_routine = name == PAUSES && group.routine_pauses().is_some_and(is_soon_over);
        Stop { name, seconds, records: input * seconds, over_at_s, is_routine }
    };
    let mut stops: Vec<Stop> = Vec::new();
    for (name, time, over_at) in kinds {
        stops.retain(|stop| stop.name != name);
        stops.push(stop(name, seconds(time), over_at.map(seconds)));
    }
    let alone = scenario.setups().map(|(_, setup)| &setup.groups[id]);
    let alone = alone.filter(|group| cost::workers(group) == 1 || cost::waits_for_slowest(group));
    let longest_s = alone.map(cost::longest_extra).fold(0.0, f64::max);
    stops.push(stop("slow records", longest_s, None));
    stops.retain(|stop| stop.records > scenario.setup.usual_queue(id).most_at(input));
    stops
}
