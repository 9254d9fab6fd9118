//! W1 as a plain event loop over a `BinaryHeap`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::workload::{Consumers, Key, Workload};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrival,
    Done(u8),
    Sample,
}

/// Returns the number of records.
pub fn run(key: Key, seconds: u32) -> u64 {
    let mut workload = Workload::new(key);
    let mut consumers = Consumers::default();

    // Non-negative floats order like their bit patterns.
    let at = |time: f64, event| Reverse((time.to_bits(), event));
    let mut heap = BinaryHeap::from([at(workload.gap(), Event::Arrival), at(1.0, Event::Sample)]);

    while let Some(Reverse((time, event))) = heap.pop() {
        let now = f64::from_bits(time);
        match event {
            Event::Arrival => {
                let record = workload.record(now);
                if let Some(service) = consumers.append(record) {
                    heap.push(at(now + service, Event::Done(record.partition)));
                }
                heap.push(at(now + workload.gap(), Event::Arrival));
            }
            Event::Done(partition) => {
                if let Some(service) = consumers.complete(partition, now) {
                    heap.push(at(now + service, Event::Done(partition)));
                }
            }
            Event::Sample => {
                consumers.sample_lag();
                if now >= f64::from(seconds) {
                    break;
                }
                heap.push(at(now + 1.0, Event::Sample));
            }
        }
    }
    consumers.records()
}
