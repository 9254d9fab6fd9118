//! Where one instance puts records that have no key.

use super::chooser::PartitionChooser;
use super::clients::Clients;
use crate::model::{Sticky, TopicId};
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::store::Entry;
use crate::units::Nanos;

pub struct StickyChoice {
    rule: Sticky,
    instance: usize,
    stuck: Option<Stuck>,
    /// The number of records that it has dealt in turn.
    dealt: u64,
}

struct Stuck {
    topic: TopicId,
    partition: usize,
    since: Nanos,
    bytes: u64,
}

impl StickyChoice {
    pub fn new(rule: Sticky, instance: usize) -> Self {
        Self { rule, instance, stuck: None, dealt: 0 }
    }

    /// The last record's partition, until the client would move on.
    #[inline(always)]
    pub fn choose(
        &mut self,
        entry: &Entry,
        chooser: &PartitionChooser,
        chance: Chance,
        mut clients: Option<&mut Clients>,
        catalog: &Catalog,
    ) -> usize {
        let (topic, now) = (chooser.topic(), entry.record.appended);
        let (rule, instance) = (self.rule, self.instance);
        let mut is_filling =
            |log| clients.as_mut().is_some_and(|it| it.has_open_batch(instance, log));
        self.stuck.take_if(|stuck| {
            stuck.topic != topic
                || match rule {
                    // Java lets the open batch fill or leave first, for up to twice the size.
                    Sticky::Bytes { limit, .. } => {
                        stuck.bytes >= 2 * limit
                            || stuck.bytes >= limit && !is_filling(stuck.partition)
                    }
                    // A record that is still held back as the run ends may be older than the choice.
                    Sticky::Time(limit) => now.saturating_sub(stuck.since) >= limit,
                    Sticky::Never | Sticky::RoundRobin => true,
                }
        });
        let stuck = match self.stuck {
            Some(ref mut stuck) => stuck,
            None => {
                let partition = self.draw(entry, chooser, chance, clients);
                self.stuck.insert(Stuck { topic, partition, since: now, bytes: 0 })
            }
        };
        stuck.bytes += catalog.bytes_of(entry.record);
        stuck.partition
    }

    fn draw(
        &mut self,
        entry: &Entry,
        chooser: &PartitionChooser,
        chance: Chance,
        clients: Option<&mut Clients>,
    ) -> usize {
        if self.rule == Sticky::RoundRobin {
            self.dealt += 1;
            return chooser.in_turn(self.dealt - 1);
        }
        let (mut chance, index) = (chance.numbered(entry.record.order()), entry.order_seq());
        let mut adapts =
            clients.filter(|_| matches!(self.rule, Sticky::Bytes { adapts: true, .. }));
        loop {
            let log = chooser.any(chance, index);
            chance = chance.numbered(index);
            if adapts.as_mut().is_none_or(|it| chance.unit(!index) < it.favour(self.instance, log))
            {
                return log;
            }
        }
    }
}
