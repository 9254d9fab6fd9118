//! What a scenario rules out before it runs, so that the engine can skip the bookkeeping for it.

use super::chance::Exponential;
use crate::model::{
    Action, Excess, Group, GroupId, Key, KeyPart, OrderedBy, ProducerId, RetryVia, Route, SaltBy,
    Scenario, Service, Setup,
};

fn changes_route(scenario: &Scenario, producer: ProducerId) -> bool {
    scenario.timeline.iter().any(|step| match &step.action {
        Action::Set(setup) => {
            setup.producers[producer].route != scenario.setup.producers[producer].route
        }
        Action::Migrate(migration) => migration.producer == producer,
        Action::Throttle(it) => it.producer == producer && matches!(it.excess, Excess::Divert(_)),
        _ => false,
    })
}

/// Whether records that the group needs in order can be on different partitions. If so, its
/// consumers' work must be merged by time before it is judged.
pub fn order_crosses_partitions(scenario: &Scenario, group: GroupId) -> bool {
    let (setup, by) = (&scenario.setup, scenario.setup.groups[group].ordered_by);
    let scatters = |route: &Route| {
        let salt = route.salt.as_ref().map(|salt| salt.by);
        let by_tenant =
            matches!(&route.key, Key::Template(parts) if !parts.contains(&KeyPart::Order));
        route.key == Key::None
            || salt == Some(SaltBy::Random)
            || by == OrderedBy::Tenant && (salt.is_some() || !by_tenant)
    };
    let crosses = |id: ProducerId| {
        let (producer, topic) = (&setup.producers[id], setup.producers[id].route.topic);
        changes_route(scenario, id)
            || scatters(&producer.route)
            || scenario.final_partitions(topic) > setup.topics[topic].partitions
            || producer.instances.iter().any(|it| it.client != producer.instances[0].client)
    };
    let tenants_are_shared = by == OrderedBy::Tenant && setup.producers.len() > 1;
    by != OrderedBy::None && (tenants_are_shared || (0..setup.producers.len()).any(crosses))
}

/// Whether the group can ever read a record a second time. If not, its logs need keep nothing for
/// it behind its position, and stay small enough for the processor's cache.
pub fn may_replay(scenario: &Scenario, id: GroupId) -> bool {
    let first = &scenario.setup;
    let disturbed = scenario.timeline.iter().any(|step| match &step.action {
        Action::Set(setup) => {
            setup.groups[id].consumers != first.groups[id].consumers || setup.topics != first.topics
        }
        Action::Throttle(_) | Action::Unthrottle | Action::Migrate(_) => false,
        _ => true,
    });
    let group = &first.groups[id];
    let call = group.downstream.map_or(0.0, |downstream| longest_call(scenario, downstream));
    let batches = scenario.setups().map(|(_, setup)| longest_batch(&setup.groups[id], call));
    let longest_batch = batches.fold(0.0, f64::max);
    disturbed
        || longest_batch >= group.membership.max_poll_interval as f64
        || group.pauses.is_some()
        || group.random_crashes.is_some()
        || group.autoscaler.is_some()
        || !first.brokers.is_empty()
}

/// No call to the downstream takes longer, in nanoseconds: at worst every worker is ahead in line.
fn longest_call(scenario: &Scenario, downstream: usize) -> f64 {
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
    // Those who are leaving may still be in line, beside those who have come.
    setups().map(users).sum::<f64>() * (1e9 / slowest + 1.0)
}

/// No poll's records take longer, in nanoseconds.
fn longest_batch(group: &Group, longest_call: f64) -> f64 {
    let handler = &group.handler;
    let tail = match handler.service {
        Service::Fixed => 1.0,
        Service::Exponential => Exponential::LONGEST,
        _ => f64::INFINITY,
    };
    let even = handler.tenant_costs.is_empty() && handler.slow_consumers.is_empty();
    let waits = group.failures.as_ref().is_some_and(|it| it.via == RetryVia::InPlace);
    if !even || handler.stalls.is_some() || waits {
        return f64::INFINITY;
    }
    let records = group.fetch.max_poll_records.max(group.pool.max_in_flight);
    f64::from(records) * longest_call.max(handler.mean_ns * tail + 1.0) + handler.batch_time as f64
}
