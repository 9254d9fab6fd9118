//! Batches and requests without timers, for as long as nothing can go wrong.
//!
//! While leaders stay and the buffers have room, a record needs only to know which request takes
//! it. So all records wait in one list, and a batch is no more than a tally. A request's times are
//! worked out as it opens, and again if a batch that fills calls for it sooner.

mod appends;
mod limits;
mod requests;
mod resuming;

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use crate::sim::store::Entry;
use crate::sim::time_sort::TimeSort;
use crate::units::Nanos;

/// A higher limit on the requests in flight is never let come into play.
const MOST_IN_FLIGHT: u64 = 64;
/// These bytes mark a batch that takes no more records.
const CLOSED: u64 = u64::MAX / 2;

#[derive(Default)]
pub struct Steady {
    /// With so many records in `held` it must take stock. This is zero while timers are in use.
    most: usize,
    pub is_on: bool,
    /// All that is due before this time counts as done.
    pub until: Nanos,
    /// A request that is sent before this time is answered before any broker stops or takes over.
    safe_until: Nanos,
    /// The records that have yet to be appended. Those for one queue are in the order of sending.
    held: Vec<Held>,
    /// Requests in the order that they were opened. They are numbered from 1.
    requests: Vec<Request>,
    forgotten: u64,
    /// One for each queue, and one for each connection.
    tallies: Vec<Tally>,
    lines: Vec<Line>,
    /// These buffers put the records of several instances in the order of their appends.
    by_append: TimeSort,
    places: Vec<u32>,
    sorted: Vec<(Entry, u32)>,
}

#[derive(Clone, Copy, Default)]
struct Held {
    entry: Entry,
    log: u32,
    /// The low bits of its request's number.
    request: u32,
}

#[derive(Default)]
struct Request {
    connection: usize,
    /// When its first record was sent.
    opened: Nanos,
    sent: Nanos,
    appended: Nanos,
    answered: Nanos,
    /// What has been appended of it, if its answer is still to come.
    records: u64,
    bytes: u64,
}

/// A request's number, and when it is sent.
#[derive(Clone, Copy, Default)]
struct Departure {
    request: u64,
    at: Nanos,
}

/// A queue's latest batch.
#[derive(Default)]
struct Tally {
    connection: usize,
    /// Where batches share requests, its time may be out of date.
    leaves: Departure,
    records: u64,
    bytes: u64,
}

/// The requests of one connection.
#[derive(Default)]
struct Line {
    last: Departure,
    /// Earlier requests that were yet to be sent when the next was opened, and when they have all gone.
    waiting: VecDeque<Departure>,
    waiting_until: Nanos,
    /// The last request is sent no sooner than this, and taken up no sooner than that.
    free_at: Nanos,
    broker_free_at: Nanos,
    answered: Nanos,
    /// A ring of when the latest requests are answered, if their number is limited.
    answers: Vec<Nanos>,
    newest: usize,
    /// Whether the batches of its partitions share requests.
    shares: bool,
    batch_records: u64,
    batch_bytes: u64,
    linger: Nanos,
}

impl Line {
    /// The requests whose batches share them and that are not sent before `until`, in order.
    fn unsent(&mut self, until: Nanos) -> impl Iterator<Item = Departure> + use<'_> {
        while self.waiting.pop_front_if(|it| it.at < until).is_some() {}
        self.waiting.iter().copied().chain((self.last.at >= until).then_some(self.last))
    }

    /// Notes a request that is in flight already. They must come in the order of their answers.
    fn await_answer(&mut self, at: Nanos) {
        self.answered = self.answered.max(at);
        self.turn_ring();
        self.note_answer(at);
    }

    /// Moves on to the place of the oldest answer, and returns that.
    #[inline(always)]
    fn turn_ring(&mut self) -> Nanos {
        self.newest =
            select_unpredictable(self.newest + 1 < self.answers.len(), self.newest + 1, 0);
        self.answers.get(self.newest).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn note_answer(&mut self, at: Nanos) {
        if let Some(answer) = self.answers.get_mut(self.newest) {
            *answer = at;
        }
    }
}

impl Steady {
    #[inline(always)]
    fn index_of(&self, held: &Held) -> usize {
        held.request.wrapping_sub((self.forgotten + 1) as u32) as usize
    }

    /// The number of the request that was opened last.
    #[inline(always)]
    fn newest(&self) -> u64 {
        self.forgotten + self.requests.len() as u64
    }

    /// How many full batches a queue has, and whether one is open after them.
    pub fn batches_of(&mut self, queue: usize) -> (usize, bool) {
        let Tally { connection, leaves, bytes, .. } = self.tallies[queue];
        let line = &mut self.lines[connection];
        let count = match line.shares {
            true => line.unsent(self.until).take_while(|it| it.request <= leaves.request).count(),
            false => usize::from(leaves.request > 0 && leaves.at >= self.until),
        };
        let is_open = count > 0 && bytes != CLOSED;
        (count - usize::from(is_open), is_open)
    }

    pub fn count(&self) -> u64 {
        self.held.len() as u64
    }

    pub fn held(&self) -> impl Iterator<Item = (Entry, usize)> {
        self.held.iter().map(|it| (it.entry, it.log as usize))
    }

    pub fn bytes(&self) -> usize {
        (self.held.capacity() + self.sorted.capacity()) * size_of::<Held>()
            + self.requests.capacity() * size_of::<Request>()
            + self.tallies.capacity() * size_of::<Tally>()
            + self.lines.capacity() * size_of::<Line>()
    }
}
