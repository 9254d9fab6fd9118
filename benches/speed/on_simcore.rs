//! W1 on simcore, in its fastest form: callbacks rather than async mode, one
//! component (so no producer-to-consumer message), and `emit_ordered_self` for
//! the arrivals, which keeps them out of the heap.

use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;
use simcore::{Event, EventHandler, Simulation, SimulationContext, cast};

use crate::workload::{Consumers, Key, Workload};

#[derive(Clone, Serialize)]
struct Arrival {}

#[derive(Clone, Serialize)]
struct Done {
    partition: u8,
}

struct Topic {
    workload: Workload,
    consumers: Consumers,
    ctx: SimulationContext,
}

impl EventHandler for Topic {
    fn on(&mut self, event: Event) {
        let now = event.time;
        cast!(match event.data {
            Arrival {} => {
                let record = self.workload.record(now);
                if let Some(service) = self.consumers.append(record) {
                    self.ctx.emit_self(Done { partition: record.partition }, service);
                }
                self.ctx.emit_ordered_self(Arrival {}, self.workload.gap());
            }
            Done { partition } => {
                if let Some(service) = self.consumers.complete(partition, now) {
                    self.ctx.emit_self(Done { partition }, service);
                }
            }
        })
    }
}

/// Returns the number of records.
pub fn run(key: Key, seconds: u32) -> u64 {
    let mut sim = Simulation::new(1);
    let ctx = sim.create_context("topic");
    let mut workload = Workload::new(key);
    ctx.emit_ordered_self(Arrival {}, workload.gap());
    let topic = Rc::new(RefCell::new(Topic { workload, consumers: Consumers::default(), ctx }));
    sim.add_handler("topic", topic.clone());

    for second in 1..=seconds {
        sim.step_until_time(f64::from(second));
        topic.borrow_mut().consumers.sample_lag();
    }
    topic.borrow().consumers.records()
}
