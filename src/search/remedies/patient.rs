//! The part of a system that remedies are made for.

use indexmap::IndexSet;

use super::trouble::Trouble;
use crate::explain::{self, KeyLoad, PartitionLoad};
use crate::model::*;
use crate::search::Setting;
use crate::trace::moving_keys;

const MOST_QUOTAS: usize = 100;

/// The part of the system that is in most trouble, at its worst.
pub struct Patient<'a> {
    pub scenario: &'a Scenario,
    pub group: &'a Group,
    pub topic: &'a Topic,
    /// The producer that sends most to the topic.
    pub producer: Option<&'a Producer>,
    /// The group that emits to the topic, with its route.
    pub emitter: Option<(&'a Group, &'a Route)>,
    /// The producer's tenant that sends most.
    pub tenant: Option<String>,
    /// The tenants that take turns at being hot, if some do.
    pub in_turns: Vec<String>,
    pub load: Option<PartitionLoad>,
    /// The consumers that evenly spread traffic needs.
    pub needed: u32,
}

impl<'a> Patient<'a> {
    pub fn new(scenario: &'a Scenario, trouble: &Trouble) -> Result<Self, String> {
        let (&Trouble { group, topic, needed, .. }, worst) = (trouble, trouble.worst.end - 1);
        let at_worst = scenario.setup_at(worst);
        let feeding = at_worst.producers.iter().filter(|producer| producer.route.topic == topic);
        let producer = feeding.max_by(|a, b| a.rate_at(worst).total_cmp(&b.rate_at(worst)));
        let loads = match explain::load_during(scenario, trouble.worst.clone()) {
            Ok(mut load) => load.topics.swap_remove(topic),
            Err(_) if scenario.has_trace() => Vec::new(),
            Err(error) => return Err(error.0),
        };
        let extra = |key: &KeyLoad| {
            key.records_per_s
                * (explain::tenant_cost(&at_worst.groups[group], Some(&key.tenant)) - 1.0)
        };
        let work =
            |it: &PartitionLoad| it.records_per_s + it.top_keys.iter().map(extra).sum::<f64>();
        let load = loads.into_iter().max_by(|a, b| work(a).total_cmp(&work(b)));
        let heaviest = load.as_ref().and_then(|load| load.top_keys.first());
        let heaviest = heaviest.map(|key| key.tenant.clone()).filter(|name| !name.is_empty());
        let (tenant, in_turns) = match producer {
            Some(producer) if let Some(trace) = producer.trace() => {
                let spells = explain::hot_keys(scenario, producer);
                let surges = moving_keys(&spells).into_iter().flat_map(|(_, surges)| surges);
                let keys: IndexSet<_> = surges.map(|spell| spell.key.clone()).collect();
                let tenants =
                    keys.into_iter().filter(|it| trace.recording.find_tenant(it).is_some());
                (heaviest, tenants.take(MOST_QUOTAS).collect())
            }
            Some(Producer { rhythm, tenants, .. }) => {
                let sent = |&(index, tenant): &(usize, &NamedTenant)| {
                    let own = rhythm.tenants.iter().find(|own| own.tenant == index);
                    tenant.share * own.map_or(1.0, |own| factor_at(&own.steps, worst))
                };
                let most =
                    tenants.named.iter().enumerate().max_by(|a, b| sent(a).total_cmp(&sent(b)));
                let own = rhythm.tenants.iter().map(|own| tenants.named[own.tenant].name.clone());
                (most.map(|(_, tenant)| tenant.name.clone()), own.collect())
            }
            None => (None, Vec::new()),
        };
        let emitter = scenario.setup.emits().find(|(_, emit)| emit.route.topic == topic);
        let emitter = emitter.map(|(id, emit)| (&scenario.setup.groups[id], &emit.route));
        let (group, topic) = (&scenario.setup.groups[group], &scenario.setup.topics[topic]);
        Ok(Patient { scenario, group, topic, producer, emitter, tenant, in_turns, load, needed })
    }

    /// What a remedy rests on if it handles a partition's orders side by side.
    pub fn assumption(&self) -> Option<String> {
        let Nouns { tenant, order } = &self.scenario.setup.nouns;
        match (&self.route()?.0.key, self.group.ordered_by) {
            (_, OrderedBy::None) => None,
            (Key::Weights(_), _) => Some(format!(
                "The keys are unknown, so this assumes that the busiest partition's records belong to many {order:#} that may be handled side by side. If most have one key that must stay in order, it does not help: give `diagnose` a dump of keys to find out."
            )),
            (Key::Template(parts), OrderedBy::Order) if !parts.contains(&KeyPart::Order) => {
                Some(format!(
                    "This assumes that only the records of one {order} must stay in sequence, as ordered_by says. If all the records of a key must, set ordered_by = \"{}\" and plan again.",
                    tenant.id()
                ))
            }
            _ => None,
        }
    }

    /// The route to the topic, and the path of the table that holds it.
    pub fn route(&self) -> Option<(&Route, Vec<&str>)> {
        let emitted =
            self.emitter.map(|(group, route)| (route, vec!["groups", &group.name, "emit"]));
        emitted.or(self.producer.map(|it| (&it.route, vec!["producers", &it.name])))
    }

    /// All that write to the topic from the start with the key of `producer`, which comes first.
    pub fn producers(&self) -> Vec<&Producer> {
        let Some(first) = self.producer else { return Vec::new() };
        let is_alike = |it: &&Producer| {
            it.name != first.name
                && (it.route.topic, &it.route.key) == (first.route.topic, &first.route.key)
                && it.trace().or(first.trace()).is_none()
        };
        [first].into_iter().chain(self.scenario.setup.producers.iter().filter(is_alike)).collect()
    }

    pub fn of_group(&self, key: &str, value: impl ToString) -> Setting {
        Setting::new(&["groups", &self.group.name, key], value)
    }
}
