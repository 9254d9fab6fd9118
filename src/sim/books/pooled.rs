//! Enters what pools finished.

use super::sorting::sort_by_lane;
use super::{Books, Mixing};
use crate::sim::consume::{Handling, Lane, Outcome};
use crate::sim::store::{Extra, Log};

impl Books<'_> {
    /// Takes what pools finished, in time order.
    #[inline]
    pub fn take(
        &mut self,
        handlings: &mut Vec<Handling>,
        lanes: &mut [Lane],
        logs: &[Log],
        mixing: Mixing,
    ) {
        if mixing != Mixing::None {
            return self.interleaved.append(handlings);
        }
        // Lanes have nothing to do with each other here, and each is quicker to take on its own.
        let switches = || handlings.array_windows().filter(|[a, b]| a.lane != b.lane).count();
        if handlings.len() >= 1024 && switches() > handlings.len() / 8 {
            sort_by_lane(handlings, &mut self.left);
        }
        let mut rest = &handlings[..];
        while let Some(first) = rest.first() {
            let lane = first.lane as usize;
            let alike = |it: &&Handling| {
                (it.lane, it.consumer, it.outcome, it.entry.extra)
                    == (first.lane, first.consumer, Outcome::Handled, Extra::default())
            };
            // One worker leaves only its failures to its pool, among the runs of its poll loop.
            self.collect_until(first.at, (lane, &mut lanes[lane]), logs, mixing);
            let in_bulk = lanes[lane].finished.is_empty() && !self.meter.needs_each_record();
            let count = if in_bulk { rest.iter().take(1024).take_while(alike).count() } else { 0 };
            let counted = if count < 16 { 0 } else { self.count_pooled(&rest[..count]) };
            let has_no_runs = |it: &&Handling| lanes[it.lane as usize].finished.is_empty();
            let judged = match counted {
                0 => rest.iter().take(16).take_while(has_no_runs).count().max(1),
                _ => counted,
            };
            self.judge(&rest[counted..judged], lanes);
            rest = &rest[judged..];
        }
        handlings.clear();
    }

    /// Takes the first handlings at the front of these, which one consumer did on one lane, in bulk.
    fn count_pooled(&mut self, handlings: &[Handling]) -> usize {
        let (lane, consumer) = (handlings[0].lane as usize, handlings[0].consumer.into());
        let (mut records, mut times) = std::mem::take(&mut self.gathered);
        let count = handlings.iter().take_while(|handling| self.checker.settle(handling)).count();
        records.clear();
        records.extend(handlings[..count].iter().map(|handling| handling.entry.record));
        times.clear();
        times.extend(handlings[..count].iter().map(|handling| handling.at));
        self.meter.processed_and_delivered(lane, consumer, &records, &times);
        self.judge_counted((lane, &records), |at| handlings[at], Mixing::None);
        self.gathered = (records, times);
        count
    }
}
