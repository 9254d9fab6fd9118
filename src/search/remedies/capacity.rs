//! Remedies that add consumers, partitions, workers or speed.

use super::catalogue::{FACTORS, Rung, multiples};
use super::patient::Patient;
use crate::explain::LimitKind;
use crate::model::*;
use crate::search::Setting;
use crate::units::format::{self, counted};

impl Patient<'_> {
    /// The counts above `count` that are worth trying, with the arithmetic's own among them.
    pub fn counts_above(&self, count: u32) -> Vec<u32> {
        let mut counts = multiples(count);
        counts.truncate(7);
        counts.extend(Some(self.needed).filter(|&needed| needed > count));
        counts.sort();
        counts.dedup();
        counts
    }

    /// Whole pods of more consumers than these. Only a change in the most partitions that
    /// one consumer has can help, and consumers beyond the partitions would be idle.
    pub fn better_counts(&self, consumers: u32) -> Vec<u32> {
        if !self.group.delivery.has_owners() {
            let size = self.group.consumers_per_pod;
            return self
                .counts_above(consumers)
                .iter()
                .map(|it| it.next_multiple_of(size))
                .collect();
        }
        let topics = self.group.topics.iter().map(|&it| self.scenario.setup.topics[it].partitions);
        let partitions =
            if self.group.deals_topics_apart() { self.topic.partitions } else { topics.sum() };
        self.counts_for(partitions, consumers)
    }

    fn counts_for(&self, partitions: u32, consumers: u32) -> Vec<u32> {
        let each = (1..=partitions.div_ceil(consumers.max(1)).min(64)).rev();
        let mut counts: Vec<u32> = each.map(|each| partitions.div_ceil(each)).collect();
        counts.retain(|&count| count > consumers);
        counts.iter_mut().for_each(|it| *it = it.next_multiple_of(self.group.consumers_per_pod));
        counts.dedup();
        counts
    }

    pub fn consumers(&self) -> Vec<Rung> {
        let size = self.group.consumers_per_pod;
        let scaled_to = self.group.autoscaler.as_ref().map(|autoscaler| autoscaler.min * size);
        let rung = |count: u32| {
            let (mut label, mut settings) =
                (counted(count.into(), "consumer"), self.members(count));
            if size > 1 {
                label += &format!(" in {}", counted((count / size).into(), "pod"));
            }
            if scaled_to.is_some() {
                label = format!("An autoscaler minimum of {label}");
                settings.push(self.of_autoscaler("min", count / size));
            }
            Rung { label, settings }
        };
        self.better_counts(scaled_to.unwrap_or(self.group.consumers))
            .into_iter()
            .map(rung)
            .collect()
    }

    /// An assignor that deals all topics together, with these consumers or with more.
    pub fn other_assignor(&self) -> Vec<Rung> {
        let (group, topics) = (self.group, &self.scenario.setup.topics);
        if !group.deals_topics_apart() || group.autoscaler.is_some() {
            return Vec::new();
        }
        let is_classic = matches!(group.membership.protocol, Protocol::Eager(_));
        let name = if is_classic { "round_robin" } else { "uniform" };
        let rung = |count: u32| Rung {
            label: format!("{} with the {name} assignor", counted(count.into(), "consumer")),
            settings: [self.members(count), vec![self.of_group("assignment", name)]].concat(),
        };
        let partitions = group.topics.iter().map(|&it| topics[it].partitions).sum();
        let more = self.counts_for(partitions, group.consumers);
        [group.consumers].into_iter().chain(more).map(rung).collect()
    }

    pub fn of_autoscaler(&self, key: &str, value: impl ToString) -> Setting {
        Setting::new(&["groups", &self.group.name, "autoscaler", key], value)
    }

    /// Key_Shared spreads a partition's keys over any number of consumers.
    pub fn needs_partitions(&self) -> bool {
        !matches!(self.group.delivery, Delivery::KeyShared(_))
    }

    pub fn wider(&self, count: u32) -> Vec<Setting> {
        let mut settings = Vec::new();
        if count > self.topic.partitions && self.needs_partitions() {
            settings.push(Setting::new(&["topics", &self.topic.name, "partitions"], count));
        }
        settings.extend(self.members(count.max(self.group.consumers)));
        settings
    }

    /// An explicit assignment fits one number of consumers and partitions, so it gives way to an assignor.
    pub fn members(&self, count: u32) -> Vec<Setting> {
        let is_manual = matches!(self.group.membership.protocol, Protocol::Manual(_));
        let is_capped = self.group.autoscaler.is_some() && self.group.most_scaled() < count;
        let consumers = (count != self.group.consumers).then(|| self.of_group("consumers", count));
        let assignor = if self.group.topics.len() > 1 { "round_robin" } else { "range" };
        consumers
            .into_iter()
            .chain(is_capped.then(|| self.of_autoscaler("max", self.group.pods_for(count))))
            .chain(is_manual.then(|| self.of_group("assignment", assignor)))
            .collect()
    }

    pub fn partitions(&self) -> Vec<Rung> {
        let rung = |count: u32| Rung {
            label: match self.group.autoscaler {
                Some(_) => {
                    format!("{} and up to as many consumers", counted(count.into(), "partition"))
                }
                None => format!("{} and consumers", counted(count.into(), "partition")),
            },
            settings: self.wider(count),
        };
        // Weights say nothing of where keys would land on other partitions.
        let keys_are_known =
            self.route().is_some_and(|(route, _)| !matches!(route.key, Key::Weights(_)));
        self.counts_above(self.topic.partitions)
            .into_iter()
            .filter(|_| keys_are_known && self.needs_partitions())
            .map(rung)
            .collect()
    }

    pub fn pool(&self) -> Vec<Rung> {
        let (group, pool) = (self.group, &self.group.pool);
        let mut rules = Vec::new();
        if pool.dispatch != Dispatch::Ordered {
            rules.push(self.of_group("dispatch", "ordered"));
        }
        if pool.workers == 1 {
            let commit = if group.handler.batch_time > 0 { "after_batch" } else { "watermark" };
            rules.push(self.of_group("commit", commit));
        }
        let instead =
            if pool.dispatch == Dispatch::Partition { ", several to a partition" } else { "" };
        let rung = |workers: u32| Rung {
            label: format!("{workers} ordered workers a consumer{instead}"),
            settings: [vec![self.of_group("workers", workers)], rules.clone()].concat(),
        };
        let workers = pool.workers_among(group.consumers);
        let mut counts = multiples(workers);
        counts.extend(workers + 1..=16);
        counts.sort();
        counts.dedup();
        counts.into_iter().filter(|_| group.delivery.has_owners()).map(rung).collect()
    }

    pub fn faster_handler(&self) -> Vec<Rung> {
        let capacity = 1e9 / self.group.handler.mean_ns;
        let rung = |factor: f64| Rung {
            label: format!("Handler {} as fast", format::ratio(factor)),
            settings: vec![self.of_group("capacity", (capacity * factor * 1e3).round() / 1e3)],
        };
        FACTORS.map(rung).into()
    }

    pub fn downstream(&self) -> Vec<Rung> {
        let Some(downstream) = self.group.downstream.map(|id| &self.scenario.setup.downstreams[id])
        else {
            return Vec::new();
        };
        let rung = |factor: f64| Rung {
            label: format!("{} at {}", downstream.name, format::rate(downstream.capacity * factor)),
            settings: vec![Setting::new(
                &["downstreams", &downstream.name, "capacity"],
                downstream.capacity * factor,
            )],
        };
        FACTORS.map(rung).into()
    }

    pub fn brokers(&self, limit: Option<LimitKind>) -> Vec<Rung> {
        let rung = |factor: f64| {
            let raise = |broker: &Broker| {
                Some(Setting::new(
                    &["brokers", &broker.name, "fetch_limit"],
                    broker.fetch_limit? * factor,
                ))
            };
            let settings = self.scenario.setup.brokers.iter().filter_map(raise).collect();
            Rung { label: format!("Brokers {} as fast", format::ratio(factor)), settings }
        };
        FACTORS.into_iter().filter(|_| limit == Some(LimitKind::Broker)).map(rung).collect()
    }
}
