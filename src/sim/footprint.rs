//! The memory that waiting records will take, worked out before a run.

use super::store::{CHUNK, Record, packed_bytes};
use crate::model::{ORDERS_PER_TURN, Scenario};

/// A starting backlog is packed each time that it has grown by this many records.
const PACKED_EVERY: u64 = 4096;

/// What the logs hold at time zero.
pub fn starting_bytes(scenario: &Scenario) -> u64 {
    let (chunk, setup) = (CHUNK as u64, &scenario.setup);
    // Only the orders differ within a chunk. They count up, and jump over the producers' turns.
    let chunk_bytes = |range: u64| packed_bytes(f64::from(range.ilog2() + 1)) as u64;
    let plain = chunk_bytes(chunk - 1);
    let with_jump = chunk_bytes(chunk - 1 + setup.producers.len() as u64 * ORDERS_PER_TURN);
    let (mut records, mut bytes) = (0_u64, 0_u64);
    for &(_, count) in setup.topics.iter().flat_map(|topic| &topic.backlog).filter(|it| it.1 > 0) {
        // The newest chunk's worth stays unpacked, in a buffer that grows by doubling.
        let chunks = (count / PACKED_EVERY * PACKED_EVERY / chunk).saturating_sub(1);
        let tail = count.min(PACKED_EVERY).max(count.saturating_sub(PACKED_EVERY - chunk));
        let tail = tail.min(PACKED_EVERY + chunk).next_power_of_two();
        let jumps = if records % chunk == 0 { 0 } else { chunks / (ORDERS_PER_TURN / chunk) };
        bytes += (chunks - jumps) * plain + jumps * with_jump + tail * size_of::<Record>() as u64;
        records += count;
    }
    bytes
}

/// The least that a waiting record takes, where no more than `rate` records are appended a second
/// and no order has more than `events`.
pub fn least_record_bytes(rate: f64, events: u32) -> f64 {
    let bits = |range: f64| range.log2().max(0.0);
    packed_bytes(bits(1e9 / rate.max(1.0)) + bits(CHUNK as f64 / f64::from(events))) / CHUNK as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::{Overrides, parse};
    use crate::sim::{SimError, simulate};

    /// The engine counts the bytes as it lays a backlog down, and stops at time zero if they are over.
    #[test]
    fn the_starting_bytes_are_those_that_the_engine_counts() {
        for backlog in ["4_096_000", "1, 4_096_000", "700, 3000, 6000, 0, 9000, 4_096_000"] {
            let text = format!(
                "duration = '1s'\ntopics.t = {{ partitions = 6, backlog = [{backlog}] }}
                producers.p.rate = 1\ngroups.g = {{ consumers = 1, capacity = 1 }}"
            );
            let scenario = parse(&text, &Overrides::default()).unwrap();
            let stops_at_once = |memory_limit| {
                let outcome = simulate(&Scenario { memory_limit, ..scenario.clone() });
                matches!(outcome, Err(SimError::OutOfMemory { at: 0, .. }))
            };
            let bytes = starting_bytes(&scenario);
            assert!(stops_at_once(bytes - 1), "{backlog}");
            assert!(!stops_at_once(bytes + bytes / 1000), "{backlog}");
        }
    }
}
