//! Simulates within the memory that the process really has, which parallel runs share.

use std::ops::ControlFlow;
use std::sync::RwLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::available_parallelism;

use super::room::{Cap, Gauge, Room};
use super::{Error, Shortage};
use crate::model::Scenario;
use crate::observed::Observations;
use crate::scenario::limits::{OpenOrders, starting_backlog};
use crate::sim::{self, Progress, SimError};

/// Shared by runs that go side by side, and held alone by one that needs all the memory.
static TURN: RwLock<()> = RwLock::new(());
static STARTED: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

/// More than a packed record of a starting backlog takes.
const BACKLOG_RECORD_BYTES: f64 = 4.0;

/// The address space that the allocator reserves for a thread, which may be just starting.
const THREAD_BYTES: u64 = 64 << 20;

type Watch<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// A run that others crowd out starts again alone, so its outcome does not depend on them.
pub fn simulate(scenario: &Scenario, watch: Watch) -> Result<Observations, Error> {
    let mut watched = 0_u64;
    let turn = TURN.read();
    let room = Room::now();
    if !room.is_some_and(|room| starts_large(scenario, room)) {
        let ended_before = ENDED.load(SeqCst);
        STARTED.fetch_add(1, SeqCst);
        let outcome = within(room, scenario, &mut |progress| {
            watched += 1;
            watch(progress)
        });
        let had_company = STARTED.load(SeqCst) - ended_before > 1;
        ENDED.fetch_add(1, SeqCst);
        match outcome {
            Err(Error::OutOfMemory(it)) if had_company && it.cap != Cap::Scenario => {}
            outcome => return outcome,
        }
    }
    drop(turn);
    let _alone = TURN.write();
    // The run repeats itself exactly, and its watcher has seen the first part.
    within(Room::now(), scenario, &mut |progress| match watched.checked_sub(1) {
        Some(rest) => {
            watched = rest;
            ControlFlow::Continue(())
        }
        None => watch(progress),
    })
}

/// Whether what the engine takes in one go, unwatched, might not fit once for each core.
fn starts_large(scenario: &Scenario, room: Room) -> bool {
    let backlog = starting_backlog(scenario) * BACKLOG_RECORD_BYTES;
    let bytes = backlog + OpenOrders::most(scenario, scenario.duration).bytes as f64;
    bytes * available_parallelism().map_or(1, usize::from) as f64 > room.left as f64
}

fn within(room: Option<Room>, scenario: &Scenario, watch: Watch) -> Result<Observations, Error> {
    let shortage = |cap, limit, at, backlog, held: u64| {
        let orders = OpenOrders::most(scenario, at);
        let open_orders = (orders.bytes > held / 2).then_some(orders.count);
        Error::OutOfMemory(Shortage { cap, limit, at, backlog, open_orders })
    };
    let mut lowered = None;
    if let Some(room @ Room { cap, limit, left, .. }) = room {
        let orders = OpenOrders::most(scenario, scenario.duration);
        if orders.bytes > left {
            let open_orders = Some(orders.count);
            return Err(Error::OutOfMemory(Shortage {
                cap,
                limit,
                at: 0,
                backlog: 0,
                open_orders,
            }));
        }
        // While it lays down a starting backlog the engine calls no watcher, and heeds only its
        // own limit. Its estimate can be a tenth short.
        let memory_limit = (left - THREAD_BYTES.min(left / 2)) / 8 * 7;
        if starting_backlog(scenario) * BACKLOG_RECORD_BYTES > memory_limit as f64
            && memory_limit < scenario.memory_limit
        {
            lowered = Some((Scenario { memory_limit, ..scenario.clone() }, room));
        }
    }

    let (mut gauge, mut stopped) = (room.map(Gauge::new), None);
    let outcome = sim::simulate_with(lowered.as_ref().map_or(scenario, |it| &it.0), |progress| {
        if progress.now() < scenario.duration
            && let Some(gauge) = &mut gauge
            && let Some(room) = gauge.shortage(Room::now)
        {
            let (at, backlog) = (progress.now(), progress.backlog());
            stopped = Some(shortage(room.cap, room.limit, at, backlog, gauge.taken(room)));
            return ControlFlow::Break(());
        }
        watch(progress)
    });
    outcome.map_err(|error| match (error, lowered) {
        (SimError::OutOfMemory { at, backlog, limit }, Some((_, room))) => {
            shortage(room.cap, room.limit, at, backlog, limit)
        }
        (SimError::OutOfMemory { at, backlog, limit }, None) => {
            shortage(Cap::Scenario, limit, at, backlog, limit)
        }
        (error, _) => stopped.unwrap_or(Error::Stopped(error)),
    })
}
