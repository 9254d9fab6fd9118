//! The least memory that a waiting record takes.
//!
//! A log packs each chunk column by column, in as many bits as the range of the column needs. These
//! are ranges that nearly every chunk reaches.

use crate::model::{Arrivals, GroupId, Producer, Scenario};
use crate::scenario::limits::spans;
use crate::sim::{CHUNK, least_record_bytes};
use crate::units::{Nanos, seconds};

/// Longer orders are so few in a chunk that their places, ages and partitions do not even out.
const MOST_EVENTS: u32 = 32;
/// Of a chunk's random gaps, the longest is this many times their mean in 999 chunks of 1,000.
const LONGEST_GAP: f64 = 5.0;

/// What the producers of a group's topics send up to some time.
pub struct Footprint<'a> {
    /// Each with its lowest rate.
    producers: Vec<(&'a Producer, f64)>,
    /// The most records a second of all together.
    top_rate: f64,
    until: Nanos,
}

impl<'a> Footprint<'a> {
    pub fn new(scenario: &'a Scenario, group: GroupId, until: Nanos) -> Self {
        let (first, mut producers, mut top_rate) = (&scenario.setup, Vec::new(), 0.0);
        let feeds = |it: &(_, &Producer)| first.groups[group].topics.contains(&it.1.route.topic);
        for (id, producer) in first.producers.iter().enumerate().filter(feeds) {
            let (mut lowest, mut highest) = (f64::INFINITY, 0.0_f64);
            for (setup, from, to) in spans(scenario).take_while(|it| it.1 < until) {
                let changes = producer.profile.iter().map(|it| it.0);
                for at in changes.filter(|at| (from..to.min(until)).contains(at)).chain([from]) {
                    let rate = setup.producers[id].rate_at(at);
                    (lowest, highest) = (lowest.min(rate), highest.max(rate));
                }
            }
            producers.extend((highest > 0.0).then_some((producer, lowest)));
            top_rate += highest;
        }
        Self { producers, top_rate, until }
    }

    /// On a partition that never takes more than `input` records a second.
    pub fn record_bytes(&self, input: f64) -> f64 {
        let events = self.producers.iter().map(|it| it.0.orders.max_events).max().unwrap_or(1);
        let of_any_traffic = least_record_bytes(self.top_rate, events);
        let gap = 1.0 / input.min(self.top_rate);
        let bits = self.producers.iter().map(|&(it, rate)| self.bits(it, rate, gap));
        let Some(bits) = bits.min().filter(|_| events <= MOST_EVENTS) else {
            return of_any_traffic;
        };
        // Records that are all alike take only their share of the chunk's header.
        let header = least_record_bytes(f64::INFINITY, u32::MAX);
        of_any_traffic.max(header + f64::from(bits) / 8.0)
    }

    /// For the time, the order and the place in it of records that come `gap` seconds apart.
    fn bits(&self, Producer { arrivals, orders, .. }: &Producer, rate: f64, gap: f64) -> u32 {
        let longest_gap = if *arrivals == Arrivals::Poisson { LONGEST_GAP * gap } else { gap };
        // Some order in a chunk is two deviations older than the mean lifetime, once the run is.
        let deviation = (orders.mean_events() - 1.0).sqrt().recip();
        let oldest = match orders.max_events {
            1 => 0.0,
            _ => {
                (seconds(orders.lifetime) * (1.0 + 2.0 * deviation)).min(seconds(self.until) / 10.0)
            }
        };
        let begun = 0.9 * oldest.max(CHUNK as f64 * gap) * rate / orders.mean_events();
        let ranges = [longest_gap * 1e9, begun, f64::from(orders.max_events - 1)];
        ranges.iter().map(|&range| u64::BITS - (range as u64).leading_zeros()).sum()
    }
}
