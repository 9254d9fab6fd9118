//! Batches and requests without timers, for as long as nothing can go wrong.
//!
//! While leaders stay and the buffers have room, a record needs only to know which request takes
//! it. So all records wait in one list, and a batch is no more than a tally. A request is sent once
//! a later record, or the end of a block, shows that its time has passed.

mod limits;
mod requests;

use std::hint::select_unpredictable;
use std::mem::replace;

use crate::sim::fast_path::FastPath;
use crate::sim::store::Entry;
use crate::units::Nanos;

/// A higher limit on the requests in flight is never let come into play.
const MOST_IN_FLIGHT: u64 = 64;
/// This stands for no request. It is above every number, so all others count as sent.
const NONE: u64 = u64::MAX;
const CLOSED: u64 = u64::MAX / 2;

#[derive(Default)]
pub struct Steady {
    /// With so many records in `held` it must take stock. This is zero once timers are in use.
    most: usize,
    pub is_on: bool,
    /// All that is due before this time counts as done.
    pub until: Nanos,
    /// The records that have yet to be appended, in the order that they were sent.
    held: Vec<Held>,
    /// Requests in the order that they were opened. They are numbered from 1.
    requests: Vec<Request>,
    forgotten: u64,
    /// One for each queue, and one for each connection.
    tallies: Vec<Tally>,
    lines: Vec<Line>,
    /// These buffers put the requests of several instances in time order.
    due: Vec<(Nanos, usize)>,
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

struct Request {
    connection: usize,
    /// The request that follows on its connection.
    next: u64,
    /// When its first record was sent.
    opened: Nanos,
    /// When a batch calls for it.
    ready: Nanos,
    /// Both are `Nanos::MAX` until it is sent.
    appended: Nanos,
    answered: Nanos,
    /// What has been appended of it, if its answer is still to come.
    records: u64,
    bytes: u64,
}

/// A queue's latest batch.
struct Tally {
    connection: usize,
    request: u64,
    records: u64,
    /// This is [`CLOSED`] if the batch takes no more.
    bytes: u64,
}

/// The requests of one connection that are yet to be sent.
struct Line {
    first: u64,
    last: u64,
    /// When the first is sent.
    sends_at: Nanos,
    /// No request is sent before this time.
    free_at: Nanos,
    /// A ring of when the latest requests are answered, if their number is limited.
    answers: Vec<Nanos>,
    oldest: usize,
    /// Whether the batches of its partitions share requests.
    shares: bool,
    batch_records: u64,
    batch_bytes: u64,
    linger: Nanos,
}

impl Tally {
    /// Counts a record into the open batch, or into a new one of the line's first request, unless it
    /// would fill that.
    #[inline(always)]
    fn join(&mut self, line: &Line, size: u64) -> bool {
        let is_new = self.request < line.first;
        let records = select_unpredictable(is_new, 0, self.records) + 1;
        let bytes = select_unpredictable(is_new, 0, self.bytes) + size;
        let fits = bytes < line.batch_bytes && records < line.batch_records;
        if fits {
            (self.records, self.bytes) = (records, bytes);
            let joined = if line.shares { line.first } else { NONE };
            self.request = select_unpredictable(is_new, joined, self.request);
        }
        fits
    }
}

impl Steady {
    pub fn new(is_possible: bool) -> Self {
        Self { is_on: is_possible && FastPath::SteadyProducer.is_on(), ..Self::default() }
    }

    #[inline(always)]
    fn request(&mut self, number: u64) -> &mut Request {
        &mut self.requests[(number - self.forgotten - 1) as usize]
    }

    #[inline(always)]
    fn index_of(&self, held: &Held) -> usize {
        held.request.wrapping_sub((self.forgotten + 1) as u32) as usize
    }

    /// Adds a request to the end of a line, and returns its number.
    #[inline(always)]
    fn open(&mut self, connection: usize, now: Nanos) -> u64 {
        let (line, number) =
            (&mut self.lines[connection], self.forgotten + self.requests.len() as u64 + 1);
        let (ready, last) = (now + line.linger, replace(&mut line.last, number));
        if line.first == NONE {
            (line.first, line.sends_at) = (number, ready.max(line.free_at));
        } else {
            self.request(last).next = number;
        }
        let (appended, answered) = (Nanos::MAX, Nanos::MAX);
        let (next, records, bytes) = (NONE, 0, 0);
        self.requests.push(Request {
            connection,
            next,
            opened: now,
            ready,
            appended,
            answered,
            records,
            bytes,
        });
        number
    }

    /// Closes a queue's batch, which calls for its request at once.
    fn close(&mut self, queue: usize, now: Nanos) {
        let Tally { connection, request: number, .. } = self.tallies[queue];
        self.tallies[queue].bytes = CLOSED;
        let request = self.request(number);
        request.ready = request.ready.min(now);
        let line = &mut self.lines[connection];
        if line.first == number {
            line.sends_at = line.sends_at.min(now.max(line.free_at));
        }
    }

    /// Counts a record into a batch that it fills, or that follows one that it does not fit in.
    #[inline(never)]
    fn fill(&mut self, queue: usize, size: u64, now: Nanos) {
        let Tally { connection, mut request, mut records, mut bytes } = self.tallies[queue];
        let Line { first, batch_records, batch_bytes, .. } = self.lines[connection];
        if request < first {
            (request, records, bytes) = (first, 0, 0);
        } else if bytes + size > batch_bytes {
            self.close(queue, now);
            (request, records, bytes) = (self.request(request).next, 0, 0);
        }
        if request == NONE {
            request = self.open(connection, now);
        }
        (records, bytes) = (records + 1, bytes + size);
        self.tallies[queue] = Tally { connection, request, records, bytes };
        if bytes >= batch_bytes || records >= batch_records {
            self.close(queue, now);
        }
    }

    /// Gives each request that is appended before `until` its first place in `sorted`.
    fn make_places(&mut self, held: &[Held], until: Nanos) {
        self.due.clear();
        self.due
            .extend(self.requests.iter().map(|it| it.appended).zip(0..).filter(|it| it.0 < until));
        self.due.sort_unstable();
        let mut places = std::mem::take(&mut self.places);
        places.clear();
        places.resize(self.requests.len(), 0);
        held.iter().for_each(|it| places[self.index_of(it)] += 1);
        let take_places =
            |first, &(_, index): &(_, usize)| first + replace(&mut places[index], first);
        self.sorted.resize(self.due.iter().fold(0, take_places) as usize, Default::default());
        self.places = places;
    }

    pub fn count(&self) -> u64 {
        self.held.len() as u64
    }

    pub fn held(&self) -> impl Iterator<Item = (Entry, usize)> {
        self.held.iter().map(|it| (it.entry, it.log as usize))
    }

    pub fn bytes(&self) -> usize {
        self.held.capacity() * size_of::<Held>()
            + self.requests.capacity() * size_of::<Request>()
            + self.tallies.capacity() * size_of::<Tally>()
            + self.lines.capacity() * size_of::<Line>()
    }
}
