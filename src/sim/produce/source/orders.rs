//! A producer's open orders, which turn arrivals into records.

use std::hint::{black_box, select_unpredictable};
use std::ops::Range;

use super::OpenOrderSize;
use crate::model;
use crate::sim::chance::Chance;
use crate::sim::produce::OrderIds;
use crate::sim::produce::new_records::{Event, NewRecords};
use crate::sim::store::Record;

/// A table of at most this many slots stays in a core's own cache.
const CACHED_SLOTS: usize = 1 << 16;

/// A stream's part of the slots.
#[derive(Clone, Copy, Default)]
struct Share {
    first: u32,
    used: u32,
    room: u32,
    /// Surplus slots go as their orders finish.
    wanted: u32,
}

impl Share {
    #[inline(always)]
    fn slot_for(self, pick: u64) -> u32 {
        self.first + (((pick & 0xffff_ffff) * u64::from(self.used)) >> 32) as u32
    }

    fn slots(self) -> Range<usize> {
        self.first as usize..(self.first + self.used) as usize
    }
}

pub struct OpenOrders {
    pub ids: OrderIds,
    first_stream: usize,
    shares: Vec<Share>,
    is_shrinking: bool,
    /// Records made so far, by stream.
    pub offered: Vec<u64>,
    /// A slot for each open order.
    slots: Vec<Event>,
    /// The number of events, if every order has the same and an [`Event`] can count them.
    same_few: Option<u8>,
    /// Without `same_few`, this holds each slot's number of events so far and in all.
    counts: Vec<(u32, u32)>,
    shape: model::Orders,
    lengths: Chance,
    /// The slot of each new record's order.
    picked: Vec<u32>,
    /// A bit for each new record whose order has no partition.
    unplaced: Vec<u64>,
}

fn same_few(shape: model::Orders) -> Option<u8> {
    u8::try_from(shape.max_events).ok().filter(|_| shape.min_events == shape.max_events)
}

impl OpenOrders {
    pub fn new(
        shape: model::Orders,
        streams: Range<usize>,
        ids: OrderIds,
        lengths: Chance,
    ) -> Self {
        Self {
            ids,
            first_stream: streams.start,
            shares: vec![Share::default(); streams.len()],
            is_shrinking: false,
            offered: vec![0; streams.len()],
            slots: Vec::new(),
            same_few: same_few(shape),
            counts: Vec::new(),
            shape,
            lengths,
            picked: Vec::new(),
            unplaced: Vec::new(),
        }
    }

    /// Records a second for each stream.
    pub fn set_rates(&mut self, rates: &[f64]) {
        for (share, &rate) in self.shares.iter_mut().zip(rates) {
            share.wanted = self.shape.open_at(rate) as u32;
        }
        if self.shares.iter().any(|share| share.wanted > share.room) {
            self.make_room();
        }
        self.shares.iter_mut().for_each(|share| share.used = share.used.max(share.wanted));
        self.is_shrinking = self.shares.iter().any(|share| share.used > share.wanted);
    }

    /// Slots that are not in use hold a finished order, or look as if they did.
    fn make_room(&mut self) {
        let (mut slots, mut counts) = (Vec::new(), Vec::new());
        for share in &mut self.shares {
            let (old, first) = (share.slots(), slots.len());
            if share.wanted > share.room {
                share.room = share.wanted.max(share.room + share.room / 4);
            }
            share.first = first as u32;
            slots.extend_from_slice(&self.slots[old.clone()]);
            slots.resize(first + share.room as usize, Event(self.same_few.unwrap_or(0).into()));
            if self.same_few.is_none() {
                counts.extend_from_slice(&self.counts[old]);
                counts.resize(slots.len(), (0, 0));
            }
        }
        (self.slots, self.counts) = (slots, counts);
    }

    fn is_open(&self, slot: usize) -> bool {
        match self.same_few {
            Some(events) => self.slots[slot].0 as u8 != events,
            None => self.counts[slot].0 < self.counts[slot].1,
        }
    }

    /// Makes each arrival the next event of the order that it picks, or the first of a new one.
    ///
    /// Which it is cannot be predicted, so the loops select where they might branch, and new
    /// orders get their partitions afterwards.
    pub fn make_records(&mut self, new: &mut NewRecords) {
        let count = new.picks.len();
        (new.first_stream, new.is_placed) = (self.first_stream, false);
        new.events.resize(count, Event::default());
        self.picked.resize(count, 0);
        find_slots(&self.shares, &new.picks, &mut self.picked, &mut self.offered);
        if self.slots.len() > CACHED_SLOTS {
            // A loop this short has many slots on their way from memory at once.
            black_box(self.picked.iter().fold(0, |all, &slot| all ^ self.slots[slot as usize].0));
            let counts = self.picked.iter().filter_map(|&slot| self.counts.get(slot as usize));
            black_box(counts.fold(0, |all, it| all ^ it.0));
        }

        let (Some(events), false) = (self.same_few, self.is_shrinking) else {
            return self.make_any_records(new);
        };
        let (slots, mut done) = (&mut self.slots[..], 0);
        while done < count {
            let end = count.min(done + self.ids.left_in_turn() as usize);
            let mut id = self.ids.next;
            for (event, &slot) in new.events[done..end].iter_mut().zip(&self.picked[done..end]) {
                let slot = &mut slots[slot as usize];
                let open = slot.0 as u8 != events;
                *event = slot.or_new(open, id);
                (slot.0, id) = (event.0 + 1, id + u64::from(!open));
            }
            self.ids.take(id - self.ids.next);
            done = end;
        }
    }

    /// This loop serves orders that vary in length or are long, and gives up surplus slots.
    fn make_any_records(&mut self, new: &mut NewRecords) {
        new.seqs.resize(if self.same_few.is_some() { 0 } else { new.events.len() }, 0);
        let spread = u64::from(self.shape.max_events - self.shape.min_events) + 1;
        for (index, &pick) in new.picks.iter().enumerate() {
            if self.is_shrinking {
                self.picked[index] = self.shrink_at(pick);
            }
            let slot = self.picked[index] as usize;
            let open = self.is_open(slot);
            let event = self.slots[slot].or_new(open, self.ids.take((!open).into()));
            new.events[index] = event;
            self.slots[slot].0 = event.0 & !0xff | u64::from((event.0 as u8).wrapping_add(1));
            if self.same_few.is_none() {
                let length =
                    self.shape.min_events + self.lengths.below(event.order(), spread) as u32;
                let (seq, events) = select_unpredictable(open, self.counts[slot], (0, length));
                (new.seqs[index], self.counts[slot]) = (seq, (seq + 1, events));
            }
        }
        if self.is_shrinking && new.events.len() >= self.shares.len() {
            self.is_shrinking = self.shares.iter().any(|share| share.used > share.wanted);
        }
    }

    /// The slot for `pick`, after giving up any surplus ones that it finds finished.
    fn shrink_at(&mut self, pick: u64) -> u32 {
        let stream = (pick >> 32) as usize;
        loop {
            let share = self.shares[stream];
            let (slot, last) = (share.slot_for(pick) as usize, share.slots().end - 1);
            if share.used <= share.wanted || self.is_open(slot) {
                return slot as u32;
            }
            self.slots.swap(slot, last);
            if self.same_few.is_none() {
                self.counts.swap(slot, last);
            }
            self.shares[stream].used -= 1;
        }
    }

    #[inline(always)]
    pub fn place(
        &mut self,
        new: &mut NewRecords,
        mut choose: impl FnMut(Record) -> Option<(usize, bool)>,
    ) {
        let (count, first_stream, mut is_placed) = (new.events.len(), self.first_stream, true);
        let (events, slots) = (&mut new.events[..], &mut self.slots[..]);
        let (times, picks) = (&new.times[..count], &new.picks[..count]);
        find_unplaced(events, &mut self.unplaced);
        for (&word, first) in self.unplaced.iter().zip((0..).step_by(64)) {
            let mut left = word;
            while left != 0 {
                let index = first + left.trailing_zeros() as usize;
                left &= left - 1;
                let (event, stream) =
                    (&mut events[index], first_stream + (picks[index] >> 32) as usize);
                if let Some((partition, lasting)) =
                    choose(Record::new(times[index], event.order(), stream, 0))
                {
                    let slot = &mut slots[self.picked[index] as usize];
                    if lasting && slot.order() == event.order() {
                        slot.place(partition);
                    }
                    event.place(partition);
                }
                is_placed &= event.partition().is_some();
            }
        }
        new.is_placed = is_placed;
    }

    pub fn forget_places(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.0 |= Event::UNPLACED);
    }

    pub fn open(&self) -> impl Iterator<Item = u64> {
        (0..self.slots.len())
            .filter(|&slot| self.is_open(slot))
            .map(|slot| self.slots[slot].order())
    }

    pub fn size(&self) -> OpenOrderSize {
        Self::size_of(self.shape, self.slots.len() as u64)
    }

    pub fn size_of(shape: model::Orders, count: u64) -> OpenOrderSize {
        let counts = if same_few(shape).is_some() { 0 } else { size_of::<(u32, u32)>() };
        OpenOrderSize { count, bytes: count.saturating_mul((size_of::<Event>() + counts) as u64) }
    }
}

vectorised! {
    /// Also counts the arrivals by stream.
    fn find_slots(shares: &[Share], picks: &[u64], slots: &mut [u32], offered: &mut [u64]) {
        // With so few streams no look-up is needed, and the loop becomes vector code.
        if let [first] | [first, _] = *shares {
            let (last, mut of_last) = (shares[shares.len() - 1], 0);
            for (slot, &pick) in slots.iter_mut().zip(picks) {
                *slot = if pick >> 32 == 0 { first.slot_for(pick) } else { last.slot_for(pick) };
                of_last += pick >> 32;
            }
            offered[0] += picks.len() as u64 - of_last;
            offered[shares.len() - 1] += of_last;
        } else {
            for (slot, &pick) in slots.iter_mut().zip(picks) {
                *slot = shares[(pick >> 32) as usize].slot_for(pick);
                offered[(pick >> 32) as usize] += 1;
            }
        }
    }
}

vectorised! {
    /// Sets a bit for each event that has no partition.
    fn find_unplaced(events: &[Event], words: &mut Vec<u64>) {
        words.clear();
        for events in events.chunks(64) {
            let mut word = 0;
            for (bit, event) in events.iter().enumerate() {
                word |= u64::from(event.partition().is_none()) << bit;
            }
            words.push(word);
        }
    }
}
