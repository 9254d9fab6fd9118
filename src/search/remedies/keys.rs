//! Remedies for a hot key: another key, a salt or a quota.

use std::iter::repeat;

use super::catalogue::{Recipe, Rung, quoted, recipe, two_digits};
use super::columns::candidates;
use super::patient::Patient;
use crate::explain;
use crate::model::*;
use crate::search::Setting;
use crate::units::format;

const SALT_BUCKETS: [u32; 8] = [4, 8, 16, 32, 64, 128, 256, 512];

impl Patient<'_> {
    pub fn key_by_order(&self) -> Vec<Rung> {
        let has_order = |route: &Route| matches!(&route.key, Key::Template(parts) if parts.contains(&KeyPart::Order));
        let is_traced = self.emitter.is_none() && self.producer.and_then(Producer::trace).is_some();
        // A group with no consumer would owe the gain to those that come with the key.
        let is_empty = self.group.consumers == 0 && self.group.autoscaler.is_none();
        if is_traced || is_empty || self.route().is_some_and(|(route, _)| has_order(route)) {
            return Vec::new();
        }
        let order = &self.scenario.setup.nouns.order;
        self.rekeyed(&order.id(), &order.to_string())
    }

    /// A recipe for each other column of a trace.
    pub fn other_columns(&self, catch: &str) -> Vec<Recipe> {
        let Some(producer) = self.producer.filter(|_| self.emitter.is_none()) else {
            return Vec::new();
        };
        let of_key = |(name, key, breakage): (String, String, _)| Recipe {
            breakage: Some(breakage),
            ..recipe(self.rekeyed(&quoted(&key), &name), catch)
        };
        candidates(self.scenario, producer, self.group).into_iter().map(of_key).collect()
    }

    pub fn rekeyed(&self, key: &str, by: &str) -> Vec<Rung> {
        // An event that sets the key would overrule one that is in place from the start.
        let was_set = self.producer.is_some_and(|now| {
            let mut first = self.scenario.setup.producers.iter();
            first.any(|it| it.name == now.name && it.route.key != now.route.key)
        });
        // The key of a compacted topic decides what the topic keeps.
        let route = self.route().filter(|_| self.topic.compaction.is_none() && !was_set);
        let Some((route, table)) = route else { return Vec::new() };
        let others = self.producers().into_iter().skip(1).filter(|_| self.emitter.is_none());
        let routes = [(route, table)]
            .into_iter()
            .chain(others.map(|it| (&it.route, vec!["producers", &it.name])));
        let rekey =
            Vec::from_iter(routes.flat_map(|(route, table)| self.new_key(key, route, &table)));
        let wider = self
            .counts_above(self.group.consumers.min(self.topic.partitions))
            .into_iter()
            .map(|count| {
                let adds_partitions = count > self.topic.partitions && self.needs_partitions();
                let noun = if adds_partitions { "partitions" } else { "consumers" };
                Rung {
                    label: format!("Key by {by}, {count} {noun}"),
                    settings: [rekey.clone(), self.wider(count)].concat(),
                }
            });
        [Rung { label: format!("Key by {by}"), settings: rekey.clone() }]
            .into_iter()
            .chain(wider)
            .collect()
    }

    /// The settings that give `key` to the route in this `table`.
    fn new_key(&self, key: &str, route: &Route, table: &[&str]) -> Vec<Setting> {
        let path = |keys: &[&'static str]| [table, keys].concat();
        let mut settings = vec![Setting::new(&path(&["key"]), key)];
        for (key, is_on) in [("salt", route.salt.is_some()), ("reserve", !route.reserve.is_empty())]
        {
            settings.extend(is_on.then(|| Setting::new(&path(&[key]), false)));
        }
        // These make a producer ignore any key.
        let section = &self.scenario.input.resolved[table[0]];
        let own = table[1..].iter().try_fold(section, |all, key| all.get(key));
        for name in ["partitioner.ignore.keys", "partitioner.class"] {
            let is_set = own.and_then(|it| it.get("config")?.get(name)).is_some();
            settings.extend(is_set.then(|| Setting::new(&path(&["config", name]), "null")));
        }
        settings
    }

    /// The producers that send for a tenant, each with its share of that tenant's records.
    fn senders_of(&self, tenant: &str) -> Vec<(&Producer, f64)> {
        let rate = |it: &Producer| {
            let own = it.tenants.named.iter().find(|named| named.name == tenant);
            own.map_or(0.0, |own| own.share * it.rate)
        };
        let all = self.producers();
        if rate(all[0]) == 0.0 {
            return vec![(all[0], 1.0)];
        }
        let total: f64 = all.iter().map(|it| rate(it)).sum();
        all.into_iter().map(|it| (it, rate(it) / total)).filter(|it| it.1 > 0.0).collect()
    }

    /// The hot tenant, with the rate of its heaviest key, if it has one on the busiest partition.
    pub fn hot_key(&self) -> Option<(&Producer, &str, f64)> {
        let (producer, tenant) = self.producer.zip(self.tenant.as_deref())?;
        let key = self.load.as_ref()?.top_keys.iter().find(|key| key.tenant == tenant)?;
        Some((producer, tenant, key.records_per_s))
    }

    pub fn salt(&self, by: &str, how: &str) -> Vec<Rung> {
        let Some((_, tenant, _)) = self.hot_key() else { return Vec::new() };
        let senders = self.senders_of(tenant);
        let rung = |buckets: u32| {
            // Which key is hot next is not known in advance.
            let (only, tenant) = match self.in_turns.len() {
                0 | 1 => (format!(",tenants=[{}]", quoted(tenant)), tenant),
                _ => (String::new(), "every key"),
            };
            let salt = format!("{{buckets={buckets},by={}{only}}}", quoted(by));
            let of_producer = |&(producer, _): &(&Producer, f64)| {
                let set =
                    |key, value: &str| Setting::new(&["producers", &producer.name, key], value);
                let reserves = !producer.route.reserve.is_empty();
                [Some(set("salt", &salt)), reserves.then(|| set("reserve", "false"))]
            };
            Rung {
                label: format!("{buckets} salts for {tenant}, {how}"),
                settings: senders.iter().flat_map(of_producer).flatten().collect(),
            }
        };
        SALT_BUCKETS.map(rung).into()
    }

    pub fn quota(&self, excess: &str, fate: &str) -> Vec<Rung> {
        let Some((_, tenant, sent)) = self.hot_key() else { return Vec::new() };
        let capacity = f64::from(self.group.pool.workers) * 1e9 / self.group.handler.mean_ns;
        let others = self.load.as_ref().map_or(0.0, |load| load.records_per_s) - sent;
        let cost = explain::tenant_cost(self.group, Some(tenant));
        let room = (capacity * self.scenario.target_utilisation - others) / cost;
        let rung = |share: f64| {
            let limit = two_digits(room * share);
            let quota = |(index, (tenant, (producer, part))): (usize, (&str, (&Producer, f64)))| {
                let limit = if part < 1.0 { two_digits(limit * part) } else { limit };
                let throttle = format!(
                    "{{producer={},tenant={},limit={limit},excess={}}}",
                    quoted(&producer.name),
                    quoted(tenant),
                    quoted(excess)
                );
                let number = if index == 0 { String::new() } else { format!("-{}", index + 1) };
                // The remedies for several groups are applied together.
                let has_several = self.scenario.setup.groups.len() > 1;
                let whose = if has_several { format!("-{}", producer.name) } else { String::new() };
                let event = format!("planned-quota{whose}{number}");
                Setting::new(&["events", &event], format!("{{at=\"0s\",throttle={throttle}}}"))
            };
            let (tenants, whom) = match self.in_turns.len() {
                0 | 1 => (vec![tenant], tenant.to_owned()),
                count => (
                    self.in_turns.iter().map(String::as_str).collect(),
                    format!("each of {count} hot {:#}", self.scenario.setup.nouns.tenant),
                ),
            };
            Rung {
                label: format!("Quota of {} for {whom}, the rest {fate}", format::rate(limit)),
                settings: (tenants.into_iter().flat_map(|it| repeat(it).zip(self.senders_of(it))))
                    .enumerate()
                    .map(quota)
                    .collect(),
            }
        };
        [1.0, 0.5, 0.25, 0.1].into_iter().filter(|_| room > 0.0 && room < sent).map(rung).collect()
    }
}
