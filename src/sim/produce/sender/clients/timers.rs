//! What a producer's instances have to do, and when.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};

use super::batch::Batch;
use crate::units::Nanos;

pub enum Task {
    /// A bundle has a batch that is ready.
    Send(usize),
    /// The replicas have these batches, so consumers can fetch them.
    Append(Vec<Batch>),
    /// This batch is gone, although its producer counts it as delivered.
    Lose(Box<Batch>),
    Answer(Answer),
    /// An instance asks who leads its partitions.
    Refresh(usize),
    /// An instance gives up on what has waited too long.
    Expire(usize),
}

/// The end of a request, as its producer sees it.
#[derive(Default)]
pub struct Answer {
    pub connection: usize,
    /// What leaves the buffer.
    pub bytes: u64,
    pub records: u64,
    pub failed: Vec<Batch>,
}

struct Timer {
    /// The time above the task's rank among those of that time.
    key: u128,
    task: Task,
}

/// The tasks of requests that cannot fail have lower ranks than this, and all others higher ones.
const OTHERS: u64 = 2 << 62;

/// The place of the heap among the queues.
const HEAP: usize = 3;

/// Sends, appends and answers each come a nearly fixed time after they are set, so a plain queue
/// keeps most of them in order. The heap takes the rest.
pub struct Timers {
    queues: [VecDeque<Timer>; HEAP],
    heap: BinaryHeap<Timer>,
    /// The key of the first timer in each of those, and the lowest of these.
    firsts: [u128; HEAP + 1],
    first: u128,
    count: u64,
}

impl Default for Timers {
    fn default() -> Self {
        let (queues, heap) = Default::default();
        Self { queues, heap, firsts: [u128::MAX; _], first: u128::MAX, count: 0 }
    }
}

impl Timers {
    #[inline(always)]
    pub fn next(&self) -> Nanos {
        (self.first >> 64) as Nanos
    }

    /// Tasks of one time are done in the order that they were set, with timeouts after the others.
    #[inline(always)]
    pub fn set(&mut self, at: Nanos, task: Task) {
        self.count += 1;
        let rank = match task {
            Task::Expire(instance) => 3 << 62 | instance as u64,
            _ => OTHERS | self.count,
        };
        self.insert(at, rank, task);
    }

    /// Sets the append or the answer of a request that cannot fail. These come before other tasks of
    /// their time, in the order of each request's `oldest` batch, which needs no timer to be known.
    #[inline(always)]
    pub fn set_for_request(&mut self, at: Nanos, oldest: u64, task: Task) {
        self.insert(at, 2 * oldest + u64::from(matches!(task, Task::Answer(_))), task);
    }

    #[inline(always)]
    fn insert(&mut self, at: Nanos, rank: u64, task: Task) {
        let key = u128::from(at) << 64 | u128::from(rank);
        let mut place = match task {
            Task::Send(_) => 0,
            Task::Append(_) => 1,
            Task::Answer(_) => 2,
            Task::Lose(_) | Task::Refresh(_) | Task::Expire(_) => HEAP,
        };
        match self.queues.get_mut(place).filter(|it| it.back().is_none_or(|last| last.key < key)) {
            Some(queue) => queue.push_back(Timer { key, task }),
            None => {
                self.heap.push(Timer { key, task });
                place = HEAP;
            }
        }
        (self.firsts[place], self.first) = (self.firsts[place].min(key), self.first.min(key));
    }

    #[inline(always)]
    pub fn take_before(&mut self, until: Nanos) -> Option<(Nanos, Task)> {
        let at = Some(self.next()).filter(|&at| at < until)?;
        let place: usize =
            (0..=HEAP).map(|it| it * usize::from(self.firsts[it] == self.first)).sum();
        let (timer, next) = match self.queues.get_mut(place) {
            Some(queue) => (queue.pop_front(), queue.front()),
            None => (self.heap.pop(), self.heap.peek()),
        };
        self.firsts[place] = next.map_or(u128::MAX, |it| it.key);
        self.first = self.firsts.into_iter().fold(u128::MAX, u128::min);
        Some((at, timer?.task))
    }

    /// Takes the next task of a request that cannot fail, with its oldest batch and its time, and
    /// drops those before it.
    pub fn take_of_request(&mut self) -> Option<(u64, Nanos, Task)> {
        loop {
            let rank = self.first as u64;
            let (at, task) = self.take_before(Nanos::MAX)?;
            if rank < OTHERS {
                return Some((rank / 2, at, task));
            }
        }
    }

    /// Whether it has only tasks of requests that cannot fail, and of batches that wait.
    pub fn are_all_safe(&self) -> bool {
        let waits = |task: &Task| matches!(task, Task::Send(_) | Task::Expire(_));
        self.all().all(|timer| (timer.key as u64) < OTHERS || waits(&timer.task))
    }

    pub fn len(&self) -> usize {
        self.queues.iter().map(VecDeque::len).sum::<usize>() + self.heap.len()
    }

    fn all(&self) -> impl Iterator<Item = &Timer> {
        self.queues.iter().flatten().chain(&self.heap)
    }

    /// The batches that are on their way, in no particular order.
    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.all().flat_map(|timer| match &timer.task {
            Task::Append(batches) => &batches[..],
            Task::Lose(batch) => std::slice::from_ref(&**batch),
            Task::Answer(answer) => &answer.failed,
            Task::Send(_) | Task::Refresh(_) | Task::Expire(_) => &[],
        })
    }
}

impl Ord for Timer {
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key)
    }
}

impl PartialOrd for Timer {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Timer {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Timer {}
