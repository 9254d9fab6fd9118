//! Runs consumers that compete for a downstream or a broker through a block, in time order.

use std::ops::Range;

use crate::sim::accounting::{Accounting, Sorting};
use crate::sim::consume::{Cluster, Consumer, Rules};
use crate::sim::group::{Consumers, Queue};
use crate::sim::turns::Turns;
use crate::units::Nanos;

pub enum TurnTaker<'a> {
    Consumer(&'a mut Consumer, &'a Rules),
    Queue(&'a mut Queue, &'a mut Consumers),
}

impl TurnTaker<'_> {
    #[inline(always)]
    fn next_turn(&self) -> Nanos {
        match self {
            Self::Consumer(consumer, rules) => consumer.next_start(rules),
            Self::Queue(queue, _) => queue.next_turn(),
        }
    }
}

/// Each of the `takers` comes with the sorting that its work needs. A turn is one instant.
#[inline(never)]
pub fn take_turns(
    takers: &mut [(TurnTaker, Sorting)],
    Range { start, end }: Range<Nanos>,
    cluster: &mut Cluster,
    accounting: &mut Accounting,
) {
    let mut turns = Turns::new(start, takers.iter().map(|it| it.0.next_turn().min(end - 1)));
    // Handlings are quicker to enter in numbers, so they wait while they need the same sorting.
    let mut waiting = Sorting::Nothing;
    while let Some((time, index)) = turns.next() {
        let (taker, sorting) = &mut takers[index];
        if *sorting != waiting || cluster.handlings.len() >= 4096 {
            accounting.enter_pooled(cluster.handlings, cluster.partitions, cluster.logs, waiting);
            waiting = *sorting;
        }
        match taker {
            TurnTaker::Consumer(consumer, rules) => consumer.advance(time + 1, end, rules, cluster),
            TurnTaker::Queue(queue, consumers) => queue.advance(time + 1, consumers, cluster),
        }
        turns.set(index, (time + 1 < end).then_some(taker.next_turn().min(end - 1)));
    }
    accounting.enter_pooled(cluster.handlings, cluster.partitions, cluster.logs, waiting);
}
