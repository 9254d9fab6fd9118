//! Tells consumers of partitions that have lost their leader, or have a new one.

use std::collections::BTreeMap;

use super::Engine;
use crate::observed::{Leaderless, TooFewReplicas};
use crate::sim::consume::Cluster;

impl Engine<'_> {
    pub(super) fn follow_leaders(&mut self) {
        let now = self.now;
        let mut gap = Leaderless { from: now, to: now, partitions: 0 };
        for (index, log) in self.logs.iter_mut().enumerate() {
            let (place, until) =
                (self.catalog.topic_partitions[index], self.brokers.served_from(index, now));
            let exists = place.partition < self.setup.topics[place.topic].partitions;
            if exists && log.leaderless_until <= now && until > now {
                gap = Leaderless { to: gap.to.max(until), partitions: gap.partitions + 1, ..gap };
            }
            log.leaderless_until = until;
        }
        // Partitions that are added while their leader is down belong to the same spell.
        match self.leaderless.last_mut() {
            Some(spell) if spell.to == gap.to => spell.partitions += gap.partitions,
            _ => self.leaderless.extend((gap.partitions > 0).then_some(gap)),
        }
        self.note_too_few_replicas();
        self.limits.move_leaders(|log| self.brokers.leader(log, now));
        for group in &mut self.groups {
            let consumers = &mut group.consumers;
            for process in &mut consumers.processes {
                process.consumer.follow_elections(now, &consumers.rules, cluster!(self));
            }
        }
    }

    fn note_too_few_replicas(&mut self) {
        let now = self.now;
        let mut by_end = BTreeMap::<_, Vec<_>>::new();
        let known = self.too_few_replicas.iter().filter(|it| it.to > now);
        let known = Vec::from_iter(known.map(|it| &it.partitions));
        for log in 0..self.logs.len() {
            let until = self.brokers.enough_replicas_from(log, now);
            if until > now && known.iter().all(|logs| logs.binary_search(&log).is_err()) {
                by_end.entry(until).or_default().push(log);
            }
        }
        let spell = |(to, partitions)| TooFewReplicas { from: now, to, partitions };
        self.too_few_replicas.extend(by_end.into_iter().map(spell));
    }
}
