//! Runs every consumer through a block, and hands their work to the books.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::Engine;
use crate::sim::books::Mixing;
use crate::sim::consume::World;
use crate::units::Nanos;

impl Engine<'_> {
    pub(super) fn consume(&mut self, until: Nanos) {
        let (mut coupled, mut uncollected) = (Vec::new(), Vec::new());
        for (id, group) in self.groups.iter_mut().enumerate() {
            let (rules, processes) = (&group.fleet.rules, &mut group.fleet.processes);
            let overlap = processes.iter().any(|process| process.consumer.overlaps(rules));
            let mixing = if overlap { Mixing::All } else { self.mixing[id] };
            let on_offer = u128::from(until - self.now) * u128::from(rules.config.pool.workers);
            for process in processes {
                process.available += if process.running { on_offer } else { 0 };
                let consumer = &mut process.consumer;
                consumer.begin_block(self.now, rules, world!(self));
                if rules.coupled {
                    coupled.push((consumer, rules, mixing));
                    continue;
                }
                consumer.advance(until, until, rules, world!(self));
                self.books.take(&mut self.handlings, &mut self.lanes, &self.logs, mixing);
                if mixing == Mixing::None {
                    self.books.collect(
                        consumer.lanes().iter().copied(),
                        &mut self.lanes,
                        &self.logs,
                        mixing,
                    );
                }
            }
            if mixing != Mixing::None || rules.coupled {
                uncollected.push((group.fleet.lanes.clone(), mixing));
            }
        }
        // Consumers that compete for something take turns, an instant at a time.
        let turn_of = |time: Nanos, index: usize| Reverse(u128::from(time) << 64 | index as u128);
        let first_turns =
            coupled.iter().enumerate().map(|(index, it)| turn_of(it.0.next_start(it.1), index));
        let mut turns: BinaryHeap<_> = first_turns.collect();
        while let Some(mut turn) = turns.peek_mut() {
            let (time, index) = ((turn.0 >> 64) as Nanos, turn.0 as u64 as usize);
            let (stop, (consumer, rules, mixing)) =
                (until.min(time.saturating_add(1)), &mut coupled[index]);
            consumer.advance(stop, until, rules, world!(self));
            if !self.handlings.is_empty() {
                self.books.take(&mut self.handlings, &mut self.lanes, &self.logs, *mixing);
            }
            if stop == until {
                PeekMut::pop(turn);
            } else {
                *turn = turn_of(consumer.next_start(rules), index);
            }
        }
        for (lanes, mixing) in uncollected {
            self.books.collect(lanes, &mut self.lanes, &self.logs, mixing);
        }
        self.books.judge_interleaved(&self.lanes);
        self.books.checker.expire(until, &mut self.books.meter);
    }
}
