//! What the arithmetic does not see in a scenario, so that nobody takes it for the whole story.

use indexmap::IndexSet;

use super::cluster::Bind;
use super::fluid::Fluid;
use super::spread::lasting_orders;
use super::supply::swings;
use super::{cost, senders};
use crate::model::*;
use crate::units::format::{self, rate};
use crate::units::seconds;

const ALWAYS: [&str; 2] = [
    "Queueing: chance bursts and fetches in turn make records wait even on a partition that keeps up.",
    "Order and duplicates: only a run can count them.",
];

pub fn omissions(scenario: &Scenario, fluid: &Fluid) -> Vec<String> {
    let mut omissions = particular(scenario, fluid);
    let last = fluid.forecast();
    let swings = |producer| swings(producer, scenario.duration);
    if last.phase.setup.producers.iter().any(swings)
        && last.lanes.iter().any(|lane| lane.course.peak > 0.0)
    {
        omissions
            .push("Swings after the run: the last rates are the mean of the last cycle.".into());
    }
    omissions.extend(ALWAYS.map(String::from));
    omissions
}

/// What could make a run's lag differ from the arithmetic's by more than chance.
pub fn particular(scenario: &Scenario, fluid: &Fluid) -> Vec<String> {
    let mut found = IndexSet::new();
    let mut add = |text: String| found.extend([text]);
    let mut before = &scenario.setup;
    for step in &scenario.timeline {
        of_action(&step.action, before).into_iter().for_each(|text| add(text.into()));
        if let Action::Set(setup) = &step.action {
            before = setup;
        }
    }
    for (_, setup) in scenario.setups() {
        setup.groups.iter().flat_map(of_group).for_each(&mut add);
        for sender in fluid.senders.iter().filter(|sender| sender.share(setup) > 0.0) {
            of_sender(sender, setup, seconds(scenario.duration)).into_iter().for_each(&mut add);
        }
    }
    for course in fluid.run().iter().flat_map(|stage| &stage.lanes).map(|lane| &lane.course) {
        if let Some(Bind::Serial(_)) = course.bind {
            add("A full pool: records that wait for their turn can hold up the consumer's other partitions.".into());
        }
        if let Some(Bind::Downstream(_) | Bind::Broker(_)) = course.bind {
            add("Who gets what of a full downstream or broker: partitions are taken to share it equally.".into());
        }
        if course.lost.total() > 0.0 {
            add("Where segments and fetches end: that can move a loss, and the lag that it leaves, by a tenth.".into());
        }
    }
    if let Some(span) = fluid.averaged_over {
        add(format!("Swings of the rate within {}, which are averaged.", format::duration(span)));
    }
    found.into_iter().collect()
}

const REBALANCES: &str = "Rebalances: partitions change hands at once here, with no pause and no replay, and a run may give them to other consumers.";

fn of_action(action: &Action, before: &Setup) -> Vec<&'static str> {
    match action {
        Action::Set(setup) => {
            let mut topics = setup.topics.iter().zip(&before.topics);
            let mut groups = setup.groups.iter().zip(&before.groups);
            if topics.any(|(now, before)| now.partitions != before.partitions) {
                vec![
                    REBALANCES,
                    "Metadata refresh: producers and groups use new partitions at once here.",
                ]
            } else if groups.any(|(now, before)| now.consumers != before.consumers) {
                vec![REBALANCES]
            } else {
                Vec::new()
            }
        }
        Action::Crash { .. } | Action::Pause { .. } | Action::Reassign { .. } => vec![REBALANCES],
        Action::RollingRestart { .. } => vec!["The rolling restart, with its rebalances."],
        Action::Throttle(Throttle { excess: Excess::Coalesce, .. }) => {
            vec!["Coalescing is an estimate: each order that waits is taken to end as one record."]
        }
        Action::Migrate(Migration { strategy: Strategy::Barrier, .. }) => {
            vec!["The barrier: the events that it holds back go straight to the new route here."]
        }
        Action::Migrate(Migration {
            strategy: Strategy::NewOrders | Strategy::LocalClock { .. },
            ..
        }) => {
            vec!["The migration's course: the old route's share is taken to fall evenly."]
        }
        Action::Throttle(_) | Action::Unthrottle | Action::Migrate(_) => Vec::new(),
    }
}

/// A setting under which a run can go quite another way than the arithmetic.
#[derive(Clone, Copy)]
pub enum Hazard {
    Overrun,
    Poison,
    Autoscaler,
    Locks,
}

impl Hazard {
    pub fn words(self) -> &'static str {
        match self {
            Hazard::Overrun => {
                "a full poll can outlast max.poll.interval.ms, and in the rebalance loop that follows nothing may get done"
            }
            Hazard::Poison => {
                "poison is retried for ever, so it never finishes and can stop its partition or key for good"
            }
            Hazard::Autoscaler => "an autoscaler changes the number of consumers",
            Hazard::Locks => "workers that wait for a lock are held, so the pool may do far less",
        }
    }
}

/// Every hazard of every group, in words.
pub fn warnings(scenario: &Scenario) -> Vec<String> {
    let groups = scenario.setups().flat_map(|(_, setup)| &setup.groups);
    let warnings = groups.flat_map(|group| hazards(group).map(|it| warning(group, it.words())));
    warnings.collect::<IndexSet<_>>().into_iter().collect()
}

pub fn warning(group: &Group, why: &str) -> String {
    format!("Only a run can tell: in group {}, {why}.", group.name)
}

pub fn hazards(group: &Group) -> impl Iterator<Item = Hazard> {
    let is_pool = cost::workers(group) > 1;
    let overruns = longest_poll_s(group) > seconds(group.membership.max_poll_interval)
        && (!is_pool || group.commit == Commit::AfterBatch);
    let is_stuck = |failures: &Failures| {
        failures.retries.is_none() && (failures.poison > 0.0 || !failures.poison_offsets.is_empty())
    };
    let findings = [
        (overruns, Hazard::Overrun),
        (group.failures.as_ref().is_some_and(is_stuck), Hazard::Poison),
        (group.autoscaler.is_some(), Hazard::Autoscaler),
        (is_pool && group.pool.dispatch == Dispatch::Locked, Hazard::Locks),
    ];
    findings.into_iter().filter_map(|(applies, hazard)| applies.then_some(hazard))
}

/// A full poll of the dearest records on the slowest consumer, with a stall or a pause in it.
pub fn longest_poll_s(group: &Group) -> f64 {
    let poll_s = cost::tenant_seconds(group, None) * f64::from(group.fetch.max_poll_records)
        / f64::from(cost::workers(group));
    let slowest = group.handler.slow_consumers.iter().map(|slow| slow.1).fold(1.0, f64::max);
    let dearest = group.handler.tenant_costs.iter().map(|cost| cost.1).fold(1.0, f64::max);
    let pause_s = group.pauses.map_or(0.0, |pauses| seconds(pauses.time));
    (poll_s * slowest * dearest).max(poll_s + cost::longest_extra(group) + pause_s)
}

fn of_group(group: &Group) -> Vec<String> {
    let findings = [
        (group.random_crashes.is_some(), "Random crashes, with their rebalances"),
        (group.failures.is_some(), "Runs of failures: retries count at their mean cost"),
        (group.pool.max_uncommitted.is_some(), "Pauses at the limit on uncommitted records"),
        (group.merger.is_some(), "Waiting in the merger"),
    ];
    let found = findings.into_iter().filter(|(applies, _)| *applies);
    found.map(|(_, text)| format!("{text} (group {}).", group.name)).collect()
}

fn of_sender(sender: &senders::Sender, setup: &Setup, duration_s: f64) -> Option<String> {
    let producer = &setup.producers[sender.producer];
    let by_order = match &producer.route.key {
        Key::None => {
            return Some("Stickiness: records without a key reach the partitions in bursts, and are even only on average.".into());
        }
        Key::Weights(_) => true,
        Key::Template(parts) => {
            parts.contains(&KeyPart::Order)
                || sender.tenant().is_none()
                || producer.route.salt.as_ref().is_some_and(|salt| salt.by == SaltBy::Order)
        }
    };
    if !by_order {
        return None;
    }
    if lasting_orders(sender, setup, duration_s).is_some() {
        return Some("Where long orders land: that depends on their numbers and tenants, so a run may put them on other partitions.".into());
    }
    let each = producer.rate * sender.share(setup) / sender.open_orders(setup) as f64;
    let lasts_s = producer.orders.mean_events() / each;
    let is_heavy = |group: &Group| each * cost::tenant_seconds(group, sender.tenant()) > 0.1;
    (lasts_s >= 1.0 && setup.groups.iter().any(is_heavy)).then(|| {
        format!(
            "Large orders: one sends {} for {}, all to one partition, but here they spread evenly.",
            rate(each),
            format::duration(lasts_s)
        )
    })
}
