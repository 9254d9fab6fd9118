//! How much more memory the system will give this process, and when a run or a reader must stop asking.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// This much is left for the work between two looks, and for saying why the run stopped.
const RESERVE: u64 = 96 << 20;

/// About the most that the engine takes between two calls of its watcher, unless a table doubles.
const BYTES_PER_CALL: u64 = 128 << 20;

/// Other programs take memory too, so even ample memory is looked at again.
const MOST_CALLS_UNSEEN: u64 = 32;

/// What sets a limit on memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cap {
    /// The scenario's `memory_limit`.
    Scenario,
    /// `ulimit -v`.
    AddressSpace,
    /// A container's limit.
    Cgroup,
    /// What is free of the machine's memory and swap.
    Machine,
}

impl Cap {
    /// What it is, and how to raise it.
    pub(crate) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Scenario => ("its memory limit", "raise `memory_limit`"),
            Self::AddressSpace => ("the process's address-space limit", "raise `ulimit -v`"),
            Self::Cgroup => ("the container's memory limit", "give the container more memory"),
            Self::Machine => ("what is free of this machine's memory", "free some memory"),
        }
    }
}

/// The memory that is free under the cap that leaves the process least, in bytes.
#[derive(Clone, Copy, Debug)]
pub struct FreeMemory {
    pub cap: Cap,
    pub limit: u64,
    pub left: u64,
    resident: u64,
}

impl FreeMemory {
    /// `None` on a system that does not tell.
    pub fn now() -> Option<Self> {
        let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, memory);
        system.refresh_memory_specifics(MemoryRefreshKind::everything());
        let process = system.process(id)?;
        let under = |cap, limit: u64, used| {
            let left = limit.saturating_sub(used);
            (limit > 0).then_some(Self { cap, limit, left, resident: process.memory() })
        };
        let machine = system.total_memory() + system.total_swap();
        let unused = system.available_memory() + system.free_swap();
        let caps = [
            under(Cap::Machine, machine, machine.saturating_sub(unused)),
            // The group's own figure for free memory leaves out cached files, which give way.
            process.cgroup_limits().and_then(|it| under(Cap::Cgroup, it.total_memory, it.rss)),
            address_space().and_then(|it| under(Cap::AddressSpace, it, process.virtual_memory())),
        ];
        caps.into_iter().flatten().min_by_key(|free| free.left)
    }

    /// The most that a run can take before a [`MemoryWatch`] stops it. Other programs may give back
    /// memory meanwhile, but they hold none of this process's address space.
    pub fn most_for_a_run(self) -> u64 {
        let below_reserve = self.limit.saturating_sub(RESERVE).max(self.limit / 3);
        if self.cap == Cap::AddressSpace { below_reserve.min(self.left) } else { below_reserve }
    }
}

#[cfg(target_os = "linux")]
fn address_space() -> Option<u64> {
    use nix::sys::resource::{Resource, getrlimit};
    getrlimit(Resource::RLIMIT_AS).ok().map(|(soft, _)| soft as _)
}

#[cfg(not(target_os = "linux"))]
fn address_space() -> Option<u64> {
    None
}

/// Follows the free memory through one run, or the reading of one file.
pub struct MemoryWatch {
    resident_at_start: u64,
    /// `None` before the first look. What the engine took until then is a step that does not recur.
    last_left: Option<u64>,
    largest_step: u64,
    calls_to_skip: u64,
}

impl MemoryWatch {
    pub fn new(start: FreeMemory) -> Self {
        Self {
            resident_at_start: start.resident,
            last_left: None,
            largest_step: 0,
            calls_to_skip: 0,
        }
    }

    /// Returns the free memory if it is too little to go on.
    /// The more there is, the more rarely this calls `look`.
    pub fn shortage(&mut self, look: impl FnOnce() -> Option<FreeMemory>) -> Option<FreeMemory> {
        if self.calls_to_skip > 0 {
            self.calls_to_skip -= 1;
            return None;
        }
        let free = look()?;
        let step = self.last_left.replace(free.left).unwrap_or(0).saturating_sub(free.left);
        self.largest_step = self.largest_step.max(step);
        // A table that last grew by one step next needs four, while it moves. But none is larger
        // than the run, and a step may be another program's or a thread's reserved address space.
        let headroom = (4 * self.largest_step + RESERVE).min(2 * self.taken(free));
        let Some(spare) = free.left.checked_sub(headroom) else { return Some(free) };
        self.calls_to_skip = (spare / BYTES_PER_CALL).min(MOST_CALLS_UNSEEN);
        None
    }

    /// What the process has grown by since the run began.
    fn taken(&self, free: FreeMemory) -> u64 {
        free.resident.saturating_sub(self.resident_at_start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The MiB held when a run that holds these at each call is stopped, with 2 GiB for it and
    /// `others`.
    fn stopped_at(others: u64, mut held: impl Iterator<Item = u64>) -> Option<u64> {
        let free = |held: u64| FreeMemory {
            cap: Cap::Cgroup,
            limit: 2048 * MIB,
            left: 2048_u64.checked_sub(others + held).expect("it was killed") * MIB,
            resident: held * MIB,
        };
        let mut memory = MemoryWatch::new(free(0));
        held.find(|&held| memory.shortage(|| Some(free(held))).is_some())
    }

    #[test]
    fn even_growth_may_use_nearly_all() {
        // At most 2 GiB / 128 MiB = 16 calls go unseen, so a step is at most 17 MiB.
        assert!(stopped_at(0, 0..).unwrap() >= 2048 - 4 * 17 - RESERVE / MIB);
    }

    #[test]
    fn a_table_is_stopped_before_the_move_that_does_not_fit() {
        // 384 and 768 MiB fit side by side; 768 and 1,536 do not.
        assert_eq!(stopped_at(0, (0..).flat_map(|doublings| [3 << doublings; 40])), Some(768));
    }

    #[test]
    fn a_run_that_does_not_grow_goes_on_with_little_to_spare() {
        assert_eq!(stopped_at(2030, [4; 100].into_iter()), None);
        assert_eq!(stopped_at(0, [1900; 100].into_iter()), None);
    }
}
