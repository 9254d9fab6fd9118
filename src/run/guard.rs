//! Simulates within the memory that the process really has, which parallel runs share.

use std::ops::ControlFlow;
use std::sync::RwLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::available_parallelism;

use super::{Error, Shortage, overload};
use crate::free_memory::{Cap, FreeMemory, MemoryWatch};
use crate::model::{PluginError, Scenario};
use crate::observed::Observations;
use crate::sim::{self, Progress, Report, SimError, Size};

/// Runs that go side by side share this lock, and one that needs all the memory holds it alone.
static TURN: RwLock<()> = RwLock::new(());
static STARTED: AtomicU64 = AtomicU64::new(0);
static ENDED: AtomicU64 = AtomicU64::new(0);

type Watch<'a> = &'a mut dyn FnMut(&Progress) -> ControlFlow<()>;

/// A run that others crowd out starts again alone, so its outcome does not depend on them.
pub fn simulate(scenario: &Scenario, watch: Watch) -> Result<Observations, Error> {
    let mut watched = 0_u64;
    let turn = TURN.read();
    let ended_before = ENDED.load(SeqCst);
    STARTED.fetch_add(1, SeqCst);
    // The engine takes some of its memory in one step, which every core may be taking at once.
    let cores = available_parallelism().map_or(1, usize::from) as u64;
    let outcome = within(scenario, cores, &mut |progress| {
        watched += 1;
        watch(progress)
    });
    let had_company = STARTED.load(SeqCst) - ended_before > 1;
    ENDED.fetch_add(1, SeqCst);
    match outcome {
        Err(Error::OutOfMemory(it)) if (had_company || it.at == 0) && it.cap != Cap::Scenario => {}
        outcome => return outcome,
    }
    drop(turn);
    let _alone = TURN.write();
    // The run repeats itself exactly, and its watcher has seen the first part.
    within(scenario, 1, &mut |progress| match watched.checked_sub(1) {
        Some(rest) => {
            watched = rest;
            ControlFlow::Continue(())
        }
        None => watch(progress),
    })
}

/// Simulates a run that may start with one of so many `shares` of the free memory.
fn within(scenario: &Scenario, shares: u64, watch: Watch) -> Result<Observations, Error> {
    let (free, own_limit) = (FreeMemory::now(), scenario.memory_limit);
    // A backlog is held to more than a share, since other runs may end before it has grown.
    let lower =
        free.map(|it| (it.cap, it.limit, it.most_for_a_run())).filter(|it| it.2 < own_limit);
    let (cap, limit, room) = lower.unwrap_or((Cap::Scenario, own_limit, own_limit));
    // This is told once the engine is built, because a start that does not fit is the earlier fault.
    let outgrowing = overload::outgrowing(scenario, room);
    let shortage = |cap, limit, Size { at, backlog, bytes, open_orders }, is_foreseen: bool| {
        let open = scenario.setup.nouns.order.with("open");
        let open_orders = open_orders.map(|count| open.counted(count));
        let foreseen = is_foreseen.then_some(bytes);
        let room = Some(room).filter(|&room| is_foreseen && at > 0 && room < limit);
        Error::OutOfMemory(Shortage { cap, limit, at, backlog, open_orders, foreseen, room })
    };
    let (mut memory, mut stopped) = (free.map(MemoryWatch::new), None);
    let mut running_out = || memory.as_mut()?.shortage(FreeMemory::now);
    let outcome = sim::simulate_watched(scenario, &mut |report| {
        stopped = match report {
            Report::Building(size) => free
                .filter(|free| free.left / shares < size.bytes.min(own_limit))
                .or_else(|| (size.backlog > 0).then(&mut running_out)?)
                .map(|free| shortage(free.cap, free.limit, size, true)),
            Report::Running(_) if let Some(size) = outgrowing => {
                Some(shortage(cap, limit, size, true))
            }
            Report::Running(progress) => {
                match (progress.now() < scenario.duration).then(&mut running_out).flatten() {
                    Some(free) => Some(shortage(free.cap, free.limit, progress.size(), false)),
                    None => return watch(progress),
                }
            }
        };
        if stopped.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    outcome.map_err(|error| match error {
        SimError::OutOfMemory(size) => shortage(Cap::Scenario, own_limit, size, size.at == 0),
        SimError::Cancelled => stopped.unwrap_or(Error::Cancelled),
        SimError::Plugin(message) => PluginError(message).into(),
    })
}
