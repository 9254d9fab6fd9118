//! The fetch that a consumer has in flight to each broker.
//!
//! Times here are the consumer's. A record arrives half a round trip after the broker could send
//! it, and an answer holds the records that have arrived by then. It comes no sooner than a whole
//! round trip after the fetch was sent.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use super::answer::ready_at;
use super::due::Due;
use super::{Cluster, Rules};
use crate::sim::fast_path::FastPath;
use crate::sim::pace::next_tick;
use crate::units::Nanos;

#[derive(Default)]
pub struct Link {
    broker: usize,
    /// The partitions that have a record to fetch, by when it can be fetched.
    pub awaited: Due,
    /// When the fetch that is out was sent, or the next one will be.
    pub asked_at: Nanos,
    /// Its answer comes no sooner than this.
    pub not_before: Nanos,
}

impl Link {
    #[inline(always)]
    pub fn answered_at(&self) -> Nanos {
        self.awaited.next_time().max(self.not_before)
    }

    /// Sends the next fetch. [`Link::wait_for_bytes`] must follow, unless it asks for any byte.
    #[inline(always)]
    pub fn ask(&mut self, at: Nanos, rules: &Rules) {
        (self.asked_at, self.not_before) = (at, at + rules.round_trip);
    }

    /// Puts the answer off until `fetch.min.bytes` are there or `fetch.max.wait.ms` is over. This
    /// must follow any change to the records that the fetch can find.
    #[inline(always)]
    pub fn wait_for_bytes(&mut self, rules: &Rules, cluster: &mut Cluster) {
        if rules.fetch().waits_for_bytes() && self.awaited.next_time() != Nanos::MAX {
            self.not_before = self.filled_at(rules, cluster).max(self.asked_at + rules.round_trip);
        }
    }

    /// Whether the broker answers the fetch as it arrives, so that more records cannot speed it up.
    #[inline(always)]
    pub fn is_answered_at_once(&self, rules: &Rules) -> bool {
        self.awaited.next_time() != Nanos::MAX
            && self.not_before == self.asked_at + rules.round_trip
    }

    #[inline(never)]
    fn filled_at(&self, rules: &Rules, cluster: &mut Cluster) -> Nanos {
        // A fetch that runs out of time with nothing is sent again at once.
        let (fetch, first) = (rules.fetch(), self.awaited.next_time());
        let cycle = fetch.max_wait + rules.round_trip;
        let deadline = next_tick(self.asked_at + cycle, cycle, first.saturating_sub(1));
        let unfetched = self.awaited.iter().map(|(_, index, _)| {
            let partition = &cluster.partitions[index];
            partition.fetchable_end(&cluster.logs[partition.log]) - partition.fetch.offset
        });
        let most = unfetched.sum::<u64>().saturating_mul(cluster.catalog.largest_record);
        if most < fetch.awaited_bytes() && FastPath::KnownFill.take() {
            return deadline;
        }
        let start = |(time, index, _): (Nanos, usize, usize)| {
            Reverse((time, index, cluster.partitions[index].fetch.offset, 0))
        };
        let mut next: BinaryHeap<_> = self.awaited.iter().map(start).collect();
        let mut bytes = 0;
        while let Some(mut first) = next.peek_mut()
            && let Reverse((time, index, offset, own)) = *first
            && time < deadline
        {
            let partition = &mut cluster.partitions[index];
            let log = &cluster.logs[partition.log];
            let record = log.entry(offset, &mut partition.fetch.cursor).record;
            let size = cluster.catalog.bytes_of(record).min(fetch.partition_bytes - own);
            bytes += size;
            if bytes >= fetch.awaited_bytes() {
                return time;
            }
            let following = ready_at(offset + 1, partition, log, rules);
            match following.filter(|_| own + size < fetch.partition_bytes) {
                Some(time) => *first = Reverse((time, index, offset + 1, own + size)),
                None => _ = PeekMut::pop(first),
            }
        }
        deadline
    }
}

/// A consumer's links, numbered from 0. Most have only the first, which is kept out of the list.
#[derive(Default)]
pub struct Links {
    pub first: Link,
    others: Vec<Link>,
}

impl Links {
    #[inline(always)]
    pub fn is_single(&self) -> bool {
        self.others.is_empty()
    }

    #[inline(always)]
    pub fn get(&mut self, number: usize) -> &mut Link {
        if number == 0 { &mut self.first } else { &mut self.others[number - 1] }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Link> {
        [&self.first].into_iter().chain(&self.others)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Link> {
        [&mut self.first].into_iter().chain(&mut self.others)
    }

    /// When the next answer comes.
    #[inline(always)]
    pub fn answered_at(&self) -> Nanos {
        self.others.iter().map(Link::answered_at).fold(self.first.answered_at(), Nanos::min)
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        1 + self.others.len()
    }

    /// The number of the link to `broker`, which is opened if there is none.
    pub fn to(&mut self, broker: usize) -> usize {
        let known = self.iter().position(|link| link.broker == broker);
        known.unwrap_or_else(|| {
            self.others.push(Link { broker, ..Link::default() });
            self.others.len()
        })
    }

    /// A consumer that had no partition keeps only a link to the leader of its first.
    pub fn start_with(&mut self, broker: usize) {
        self.first.broker = broker;
        self.others.clear();
    }
}
