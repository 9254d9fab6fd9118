//! What a scenario rules out before it runs, so that the engine can skip the bookkeeping for it.

use super::chance::Exponential;
use crate::model::{
    Action, Excess, Group, GroupId, Key, KeyPart, OrderedBy, ProducerId, Route, SaltBy, Scenario,
    Service,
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
    let groups = || scenario.setups().map(|(_, setup)| &setup.groups[id]);
    let longest_batch = groups().map(longest_batch).fold(0.0, f64::max);
    let group = &first.groups[id];
    disturbed
        || longest_batch >= group.membership.max_poll_interval as f64
        || group.pauses.is_some()
        || group.random_crashes.is_some()
        || group.autoscaler.is_some()
        || !first.brokers.is_empty()
}

/// No poll's records take longer, in nanoseconds.
fn longest_batch(group: &Group) -> f64 {
    let handler = &group.handler;
    let tail = match handler.service {
        Service::Fixed => 1.0,
        Service::Exponential => Exponential::LONGEST,
        _ => f64::INFINITY,
    };
    let even = handler.tenant_costs.is_empty() && handler.slow_consumers.is_empty();
    if !even || handler.stalls.is_some() || group.failures.is_some() || group.downstream.is_some() {
        return f64::INFINITY;
    }
    let records = group.fetch.max_poll_records.max(group.pool.max_in_flight);
    f64::from(records) * (handler.mean_ns * tail + 1.0) + handler.batch_time as f64
}
