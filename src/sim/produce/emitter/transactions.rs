//! What a `read_committed` reader sees of a transactional group's records, and when.
//!
//! Such a reader stops at a partition's last stable offset, which is the first record of its oldest
//! open transaction, and passes over aborted records. So a record reaches the log here only once it
//! has committed and every record before it on its partition has committed or aborted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::ops::Range;

use crate::sim::handling::Handling;
use crate::sim::store::Entry;
use crate::units::{Nanos, SECOND};

/// The broker's `transaction.abort.timed.out.transaction.cleanup.interval.ms`.
const TIMEOUT_CHECK: Nanos = 10 * SECOND;

/// Something that ends transactions. At one instant they apply in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    /// The group commits this offset, with what it emitted for the offsets before it.
    Commit { partition: usize, offset: u64 },
    /// The consumer dies, and leaves its transaction open.
    Crash(u32),
    /// The consumer closes, and aborts what it has not committed.
    Close(u32),
    /// The consumer starts again under its old `transactional.id`, which aborts what it left open.
    Start(u32),
    /// The broker gives up on the transactions of dead consumers that are overdue.
    Timeout,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    Committed,
    Aborted,
}

/// One partition's records from its last stable offset on.
#[derive(Default)]
struct Unstable {
    first: u64,
    records: VecDeque<(Entry, State)>,
}

/// A record in an open transaction.
#[derive(Clone, Copy)]
struct Written {
    /// The handling that it came of.
    offset: u64,
    consumer: u32,
    at: Nanos,
    log: usize,
    /// Its place in the log's [`Unstable`].
    place: u64,
}

impl Written {
    fn record(&self, logs: &[Unstable]) -> (Entry, usize) {
        let unstable = &logs[self.log];
        (unstable.records[(self.place - unstable.first) as usize].0, self.log)
    }
}

pub struct Transactions {
    timeout: Nanos,
    first_partition: usize,
    /// For each partition that the group reads: its committed offset, and what is written since.
    inputs: Vec<(u64, Vec<Written>)>,
    /// For each log up to the last that it has written to.
    unstable: Vec<Unstable>,
    /// The transactions of dead consumers, each with its consumer and the time of its timeout.
    dead: Vec<(u32, Nanos, Vec<Written>)>,
    /// The records that can only abort, until a replay commits them, by partition and offset read.
    owed: BTreeMap<(usize, u64), Vec<(Entry, usize)>>,
    /// A turn may be here twice, and then does nothing the second time.
    agenda: BinaryHeap<Reverse<(Nanos, Turn)>>,
    /// The logs on which a record has committed or aborted, and when.
    changed: (Vec<usize>, Nanos),
    longest_wait: Nanos,
}

impl Transactions {
    pub fn new(partitions: Range<usize>, timeout: Nanos) -> Self {
        Self {
            timeout,
            first_partition: partitions.start,
            inputs: vec![(0, Vec::new()); partitions.len()],
            unstable: Vec::new(),
            dead: Vec::new(),
            owed: BTreeMap::new(),
            agenda: BinaryHeap::new(),
            changed: (Vec::new(), 0),
            longest_wait: 0,
        }
    }

    pub fn expect(&mut self, turns: &[(Nanos, Turn)]) {
        self.agenda.extend(turns.iter().copied().map(Reverse));
    }

    /// Writes `entry` to each of `logs`, in the transaction of this handling's consumer.
    pub fn write(&mut self, handling: &Handling, is_replay: bool, entry: Entry, logs: &[usize]) {
        let &Handling { offset, consumer, at, .. } = handling;
        let input = handling.partition as usize - self.first_partition;
        let (committed, written) = &mut self.inputs[input];
        // Behind the committed offset come a retry topic's records, and the work of zombies.
        let is_late = offset < *committed;
        if is_late && self.owed.remove(&(input, offset)).is_none() && is_replay {
            return;
        }
        for &log in logs {
            self.unstable.resize_with(self.unstable.len().max(log + 1), Unstable::default);
            let unstable = &mut self.unstable[log];
            let place = unstable.first + unstable.records.len() as u64;
            unstable
                .records
                .push_back((entry, if is_late { State::Committed } else { State::Open }));
            if is_late {
                self.changed.0.push(log);
                self.changed.1 = at;
            } else {
                written.push(Written { offset, consumer: consumer.into(), at, log, place });
            }
        }
    }

    /// Takes the turns that come before `until`, and hands on each record that becomes readable.
    pub fn advance(&mut self, until: Nanos, mut readable: impl FnMut(Entry, usize)) {
        self.release(&mut readable);
        while let Some(&Reverse((at, turn))) = self.agenda.peek().filter(|due| due.0.0 < until) {
            self.agenda.pop();
            self.changed.1 = at;
            match turn {
                Turn::Commit { partition, offset } => self.commit(partition, offset),
                Turn::Crash(consumer) => self.abandon(consumer, at),
                Turn::Close(consumer) => {
                    self.abandon(consumer, at);
                    self.abort(|dead, _| dead == consumer);
                }
                Turn::Start(consumer) => self.abort(|dead, _| dead == consumer),
                Turn::Timeout => self.abort(|_, timeout| timeout <= at),
            }
            self.release(&mut readable);
        }
    }

    fn commit(&mut self, partition: usize, offset: u64) {
        let input = partition - self.first_partition;
        let (committed, written) = &mut self.inputs[input];
        *committed = offset.max(*committed);
        let mut ended: Vec<_> = written.extract_if(.., |it| it.offset < offset).collect();
        // Of several handlings of one offset, the earlier ones lost the partition and abort.
        ended.sort_by_key(|it| it.offset);
        for alike in ended.chunk_by(|a, b| a.offset == b.offset) {
            let last = alike[alike.len() - 1];
            self.owed.remove(&(input, last.offset));
            for it in alike {
                let is_last = (it.at, it.consumer) == (last.at, last.consumer);
                self.end(it, if is_last { State::Committed } else { State::Aborted });
            }
        }
    }

    /// The consumer's open transaction can no longer commit.
    fn abandon(&mut self, consumer: u32, now: Nanos) {
        let mut left = Vec::new();
        for (input, (_, written)) in self.inputs.iter_mut().enumerate() {
            let own: Vec<_> = written.extract_if(.., |it| it.consumer == consumer).collect();
            for handled in own.chunk_by(|a, b| (a.offset, a.at) == (b.offset, b.at)) {
                let record = |it: &Written| it.record(&self.unstable);
                self.owed.insert((input, handled[0].offset), handled.iter().map(record).collect());
            }
            left.extend(own);
        }
        if let Some(began) = left.iter().map(|it| it.at).min() {
            let timeout = (began + self.timeout).max(now).next_multiple_of(TIMEOUT_CHECK);
            self.agenda.push(Reverse((timeout, Turn::Timeout)));
            self.dead.push((consumer, timeout, left));
        }
    }

    fn abort(&mut self, is_over: impl Fn(u32, Nanos) -> bool) {
        let over: Vec<_> = self.dead.extract_if(.., |it| is_over(it.0, it.1)).collect();
        over.iter().flat_map(|it| &it.2).for_each(|it| self.end(it, State::Aborted));
    }

    fn end(&mut self, written: &Written, state: State) {
        let unstable = &mut self.unstable[written.log];
        unstable.records[(written.place - unstable.first) as usize].1 = state;
        if written.place == unstable.first {
            self.changed.0.push(written.log);
        }
    }

    fn release(&mut self, readable: &mut impl FnMut(Entry, usize)) {
        for log in self.changed.0.drain(..) {
            let unstable = &mut self.unstable[log];
            while let Some((entry, state)) = unstable.records.pop_front_if(|it| it.1 != State::Open)
            {
                unstable.first += 1;
                if state == State::Committed {
                    self.longest_wait =
                        self.longest_wait.max(self.changed.1 - entry.record.appended);
                    readable(entry.released_at(self.changed.1), log);
                }
            }
        }
    }

    /// Each record that has been emitted and is not readable yet, once however often it was written.
    pub fn held(&self) -> Vec<(Entry, usize)> {
        let mut uncommitted = self.owed.clone();
        for (input, (_, written)) in self.inputs.iter().enumerate() {
            let mut written = written.clone();
            written.sort_by_key(|it| (it.offset, it.at, it.consumer));
            let handling = |it: &Written| (it.offset, it.at, it.consumer);
            for handled in written.chunk_by(|a, b| handling(a) == handling(b)) {
                let record = |it: &Written| it.record(&self.unstable);
                uncommitted
                    .insert((input, handled[0].offset), handled.iter().map(record).collect());
            }
        }
        let behind = self.unstable.iter().enumerate().flat_map(|(log, unstable)| {
            let committed = unstable.records.iter().filter(|it| it.1 == State::Committed);
            committed.map(move |it| (it.0, log))
        });
        behind.chain(uncommitted.into_values().flatten()).collect()
    }

    /// The longest that a record has been written and not readable.
    pub fn longest_wait(&self, now: Nanos) -> Nanos {
        // No reader waits for a dead consumer's own records, which can only abort.
        let counts = |it: &&(Entry, State)| it.1 == State::Committed || !self.has_dead();
        let oldest = self.unstable.iter().filter_map(|it| it.records.iter().find(counts));
        oldest.map(|it| now - it.0.record.appended).fold(self.longest_wait, Nanos::max)
    }

    /// The committed records that a dead consumer's transaction hides from readers, with their logs.
    pub fn hidden(&self) -> impl Iterator<Item = (Entry, usize)> {
        let logs: BTreeSet<_> = self.dead.iter().flat_map(|it| &it.2).map(|it| it.log).collect();
        logs.into_iter().flat_map(|log| {
            let records = self.unstable[log].records.iter();
            records.filter(|it| it.1 == State::Committed).map(move |it| (it.0, log))
        })
    }

    pub fn has_dead(&self) -> bool {
        !self.dead.is_empty()
    }

    pub fn bytes(&self) -> usize {
        let records: usize = self.unstable.iter().map(|it| it.records.capacity()).sum();
        let written: usize = self.inputs.iter().map(|it| it.1.capacity()).sum();
        (records + 2 * self.owed.len()) * size_of::<(Entry, State)>()
            + written * size_of::<Written>()
            + self.unstable.capacity() * size_of::<Unstable>()
    }
}
