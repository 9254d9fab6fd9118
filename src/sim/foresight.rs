//! What a scenario rules out before it runs, so that the engine can skip the bookkeeping for it.

use crate::model::{
    Action, Excess, GroupId, Key, KeyPart, OrderedBy, ProducerId, Route, SaltBy, Scenario,
};

/// Whether one order's records can take two routes.
pub fn routes_change(scenario: &Scenario) -> bool {
    (0..scenario.setup.producers.len()).any(|producer| changes_route(scenario, producer))
}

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
