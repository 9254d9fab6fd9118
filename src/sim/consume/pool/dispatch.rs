//! Which of a pool's records a free worker takes next.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use super::lines::Lines;
use crate::model::{Dispatch, OrderedBy};
use crate::sim::catalog::Catalog;
use crate::sim::chance::Chance;
use crate::sim::consume::Rules;
use crate::sim::store;

/// A job's place in the order of polling, above the 24 bits of its slot in the pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

impl Ticket {
    #[inline]
    pub fn new(number: u64, slot: usize) -> Self {
        Self(number << 24 | slot as u64)
    }

    #[inline]
    pub fn number(self) -> u64 {
        self.0 >> 24
    }

    #[inline]
    pub fn slot(self) -> usize {
        (self.0 & 0xff_ffff) as usize
    }
}

/// What keeps a job apart from others.
#[derive(Clone, Copy, Debug, Default)]
pub enum Exclusion {
    #[default]
    None,
    /// The job waits in line behind earlier jobs of this value, without a worker.
    Line(u64),
    /// The job's worker waits for the lock on this value.
    Lock(u64),
}

impl Exclusion {
    #[inline(always)]
    pub fn of(partition: usize, entry: &store::Entry, rules: &Rules, catalog: &Catalog) -> Self {
        let by = rules.config.pool.dispatch_by;
        // Records of no known tenant are kept in order by partition.
        let value = || catalog.sequence_of(entry, by).map_or(!(partition as u64), |it| it.value);
        match rules.dispatch {
            Dispatch::Partition => Self::Line(partition as u64),
            Dispatch::Ordered if by != OrderedBy::None => Self::Line(value()),
            Dispatch::Locked if by != OrderedBy::None => Self::Lock(value()),
            Dispatch::Ordered | Dispatch::Locked | Dispatch::Unordered => Self::None,
        }
    }
}

#[derive(Default)]
pub struct Dispatcher {
    /// Jobs that were ready when they were polled, and those that became so later.
    fresh: VecDeque<Ticket>,
    unblocked: BinaryHeap<Reverse<Ticket>>,
    lines: Lines,
    /// The jobs that wait for each lock that is held.
    locks: FxHashMap<u64, Vec<Ticket>>,
}

impl Dispatcher {
    #[inline]
    pub fn add(&mut self, job: Ticket, exclusion: Exclusion) {
        if self.join_line(job, exclusion) {
            self.fresh.push_back(job);
        }
    }

    /// Registers a job that is already under way.
    pub fn add_started(&mut self, job: Ticket, exclusion: Exclusion) {
        self.join_line(job, exclusion);
        self.try_lock(job, exclusion);
    }

    /// Returns whether the job is first in its line.
    #[inline(always)]
    pub fn join_line(&mut self, job: Ticket, exclusion: Exclusion) -> bool {
        let Exclusion::Line(value) = exclusion else { return true };
        self.lines.join(job, value)
    }

    /// Makes a job that has kept its place in line ready again.
    pub fn again(&mut self, job: Ticket) {
        self.unblocked.push(Reverse(job));
    }

    #[inline]
    pub fn has_ready(&self) -> bool {
        !self.fresh.is_empty() || !self.unblocked.is_empty()
    }

    /// The oldest job that is ready.
    #[inline]
    pub fn next(&mut self) -> Option<Ticket> {
        match self.unblocked.peek() {
            Some(Reverse(job)) if self.fresh.front().is_none_or(|fresh| job < fresh) => {
                self.unblocked.pop().map(|Reverse(job)| job)
            }
            _ => self.fresh.pop_front(),
        }
    }

    /// The oldest job that is ready or waits for a lock. One in a line has an older one ahead of it.
    pub fn oldest(&self) -> Option<Ticket> {
        let ready = self.fresh.front().into_iter().chain(self.unblocked.peek().map(|it| &it.0));
        ready.chain(self.locks.values().flatten()).min().copied()
    }

    /// Returns whether the job may run; if not, it waits for the lock.
    #[inline(always)]
    pub fn try_lock(&mut self, job: Ticket, exclusion: Exclusion) -> bool {
        let Exclusion::Lock(value) = exclusion else { return true };
        self.ask_for_lock(job, value)
    }

    fn ask_for_lock(&mut self, job: Ticket, value: u64) -> bool {
        match self.locks.entry(value) {
            Entry::Occupied(mut waiting) => {
                waiting.get_mut().push(job);
                false
            }
            Entry::Vacant(lock) => {
                lock.insert(Vec::new());
                true
            }
        }
    }

    /// Returns the waiting job that gets the finished one's lock, if any.
    #[inline(always)]
    pub fn finish(&mut self, job: Ticket, exclusion: Exclusion, chance: Chance) -> Option<Ticket> {
        match exclusion {
            Exclusion::None => {}
            Exclusion::Line(_) => {
                if let Some(next) = self.lines.leave(job) {
                    self.again(next);
                }
            }
            Exclusion::Lock(value) => {
                let waiting = self.locks.get_mut(&value).expect("the job held the lock");
                if !waiting.is_empty() {
                    let winner = chance.numbered(1).below(job.number(), waiting.len() as u64);
                    return Some(waiting.swap_remove(winner as usize));
                }
                self.locks.remove(&value);
            }
        }
        None
    }

    pub fn bytes(&self) -> usize {
        self.lines.bytes()
    }
}
