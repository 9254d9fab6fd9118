//! A fixed set of orders that never end, to which several producers may write.

use std::hint::black_box;

use crate::model::{Pick, ProducerId, Setup};
use crate::sim::produce::OrderIds;
use crate::sim::produce::new_records::{Event, NewRecords};
use crate::sim::store::{Pages, Record};

pub struct FixedSet {
    /// Those of the producer that owns the set.
    ids: OrderIds,
    /// The orders of each of the owner's streams.
    count: u64,
    total: u64,
    pick: Pick,
    first_stream: usize,
    /// For each stream, where its tenant's orders start in the set.
    starts: Vec<u64>,
    /// The partition that each order has kept, plus one.
    pub places: Pages<u16>,
}

impl FixedSet {
    pub fn new(setup: &Setup, id: ProducerId, first_stream: usize) -> Option<Self> {
        let fixed = setup.producers[id].orders.fixed?;
        let [own, owners] = [id, fixed.owner].map(|id| &setup.producers[id].tenants.named);
        let place = |name: &str| owners.iter().position(|tenant| tenant.name == name);
        let places = own.iter().filter_map(|tenant| place(&tenant.name)).chain([owners.len()]);
        let count = u64::from(fixed.count);
        Some(Self {
            ids: OrderIds::of(setup, fixed.owner),
            count,
            total: fixed.total(&setup.producers[fixed.owner]),
            pick: fixed.pick,
            first_stream,
            starts: places.map(|place| place as u64 * count).collect(),
            places: Pages::default(),
        })
    }

    /// Gives each arrival its order. Its place in that order is known only when it is sent, since
    /// another producer's record may come first.
    pub fn make_records(&self, new: &mut NewRecords, offered: &mut [u64]) {
        (new.first_stream, new.is_placed) = (self.first_stream, false);
        new.events.clear();
        new.events.extend(new.picks.iter().map(|&pick| {
            let stream = (pick >> 32) as usize;
            let index = match self.pick {
                Pick::Random => ((pick & 0xffff_ffff) * self.count) >> 32,
                Pick::InTurn => offered[stream] % self.count,
            };
            offered[stream] += 1;
            Event::of(self.ids.nth(self.starts[stream] + index), 0)
        }));
    }

    #[inline(always)]
    pub fn place(
        &mut self,
        new: &mut NewRecords,
        mut choose: impl FnMut(Record) -> Option<(usize, bool)>,
    ) {
        // A loop this short has many cache misses on their way at once.
        black_box(new.events.iter().fold(0, |all, it| all ^ self.places.get(it.order())));
        new.place_each(|record| {
            let kept = self.places.get(record.order()).checked_sub(1);
            kept.map(usize::from).or_else(|| {
                let (partition, lasting) = choose(record)?;
                if lasting {
                    *self.places.at(record.order()) = u16::try_from(partition + 1).unwrap_or(0);
                }
                Some(partition)
            })
        });
    }

    pub fn next_order(&self) -> u64 {
        self.ids.nth(self.total)
    }

    pub fn orders(&self) -> impl Iterator<Item = u64> {
        (0..self.total).map(|index| self.ids.nth(index))
    }
}
