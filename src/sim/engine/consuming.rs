//! Runs every consumer through a block, and hands their work to the books.

use std::ops::Range;

use super::Engine;
use super::turns::Turns;
use crate::sim::books::{Books, Mixing};
use crate::sim::consume::{Consumer, Rules, World};
use crate::units::Nanos;

impl Engine<'_> {
    pub(super) fn consume(&mut self, until: Nanos) {
        let (mut coupled, mut uncollected) = (Vec::new(), Vec::new());
        for (id, group) in self.groups.iter_mut().enumerate() {
            let (rules, processes) = (&group.fleet.rules, &mut group.fleet.processes);
            let mixes = self.mixing[id] != Mixing::None;
            let overlap = processes
                .iter()
                .map(|process| &process.consumer)
                .any(|consumer| consumer.overlaps() || mixes && consumer.uses_both_loops(rules));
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
                if mixing == Mixing::None {
                    self.spare.trade(consumer.lanes(), &mut self.lanes, &mut self.books.meter);
                }
                consumer.advance(until, until, rules, world!(self));
                self.books.take(&mut self.handlings, &mut self.lanes, &self.logs, mixing);
                if mixing == Mixing::None {
                    self.books.end_lanes(consumer.lanes(), &mut self.lanes, &self.logs);
                    self.spare.trade(consumer.lanes(), &mut self.lanes, &mut self.books.meter);
                }
            }
            if mixing != Mixing::None || rules.coupled {
                uncollected.push((group.fleet.lanes.clone(), mixing));
            }
        }
        take_turns(&mut coupled, self.now..until, world!(self), &mut self.books);
        for (lanes, mixing) in uncollected {
            self.books.collect(lanes, &mut self.lanes, &self.logs, mixing);
        }
        self.books.judge_interleaved(&self.lanes);
        self.books.checker.expire(until, &mut self.books.meter);
    }
}

/// Runs consumers that compete for something, an instant at a time.
fn take_turns(
    consumers: &mut [(&mut Consumer, &Rules, Mixing)],
    block: Range<Nanos>,
    world: &mut World,
    books: &mut Books,
) {
    let next_turn = |consumer: &Consumer, rules| consumer.next_start(rules).min(block.end - 1);
    let mut turns = Turns::new(block.start, consumers.iter().map(|it| next_turn(it.0, it.1)));
    // The books are quicker with many handlings at once, so these wait while they are of one kind.
    let mut waiting = Mixing::None;
    while let Some((time, index)) = turns.next() {
        let (ref mut consumer, rules, mixing) = consumers[index];
        if mixing != waiting || world.handlings.len() >= 4096 {
            books.take(world.handlings, world.lanes, world.logs, waiting);
            waiting = mixing;
        }
        consumer.advance(time + 1, block.end, rules, world);
        turns.set(index, (time + 1 < block.end).then(|| next_turn(consumer, rules)));
    }
    books.take(world.handlings, world.lanes, world.logs, waiting);
}
