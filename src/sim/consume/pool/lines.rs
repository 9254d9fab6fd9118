//! Jobs that must wait for earlier ones of the same order, tenant or partition.

use super::dispatch::Ticket;

/// This stands for no slot.
const NONE: u32 = u32::MAX;
/// The table has at least so many buckets for each line.
const SPREAD: usize = 8;
const FEWEST_BUCKETS: usize = 256;

/// A hash table whose entries are the pool's slots. Most lines have one job and a bucket to
/// themselves, and then cost far less than in a general map.
#[derive(Default)]
pub struct Lines {
    /// The slot of the last job of each bucket's first line.
    buckets: Vec<u32>,
    places: Vec<Place>,
    /// The number of lines.
    count: usize,
}

#[derive(Clone, Copy, Default)]
struct Place {
    value: u64,
    /// The next job in its line. No job has the default ticket.
    behind: Ticket,
    /// If it is the last of its line: the last job of the bucket's next line.
    next: u32,
}

impl Lines {
    #[inline(always)]
    fn bucket(&self, value: u64) -> usize {
        (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (self.buckets.len() - 1)
    }

    /// Takes the line of this value out of its bucket, and returns the slot of its last job.
    #[inline(always)]
    fn unlink(&mut self, value: u64, bucket: usize) -> Option<usize> {
        let (mut before, mut slot) = (None::<usize>, self.buckets[bucket] as usize);
        while self.places.get(slot)?.value != value {
            (before, slot) = (Some(slot), self.places[slot].next as usize);
        }
        let next = self.places[slot].next;
        *before.map_or(&mut self.buckets[bucket], |it| &mut self.places[it].next) = next;
        Some(slot)
    }

    /// Returns whether the job is first in its line.
    #[inline(always)]
    pub fn join(&mut self, job: Ticket, value: u64) -> bool {
        if self.places.len() <= job.slot() {
            self.places.resize(job.slot() + 1, Place::default());
        }
        if SPREAD * self.count >= self.buckets.len() {
            self.fit_buckets();
        }
        let bucket = self.bucket(value);
        let ahead = self.unlink(value, bucket);
        if let Some(ahead) = ahead {
            self.places[ahead].behind = job;
        }
        let next = std::mem::replace(&mut self.buckets[bucket], job.slot() as u32);
        self.places[job.slot()] = Place { value, behind: Ticket::default(), next };
        self.count += usize::from(ahead.is_none());
        ahead.is_none()
    }

    /// Takes out the first job of a line, and returns the next.
    #[inline(always)]
    pub fn leave(&mut self, job: Ticket) -> Option<Ticket> {
        let Place { value, behind, .. } = self.places[job.slot()];
        if behind != Ticket::default() {
            return Some(behind);
        }
        self.unlink(value, self.bucket(value));
        self.count -= 1;
        // A table that is far too large, after a burst, would not stay in the cache.
        if 16 * SPREAD * self.count + 4 * FEWEST_BUCKETS < self.buckets.len() {
            self.fit_buckets();
        }
        None
    }

    #[cold]
    fn fit_buckets(&mut self) {
        let buckets = vec![NONE; (2 * SPREAD * self.count).max(FEWEST_BUCKETS).next_power_of_two()];
        for mut slot in std::mem::replace(&mut self.buckets, buckets) {
            while slot != NONE {
                let bucket = self.bucket(self.places[slot as usize].value);
                let first = std::mem::replace(&mut self.buckets[bucket], slot);
                slot = std::mem::replace(&mut self.places[slot as usize].next, first);
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.buckets.capacity() * size_of::<u32>() + self.places.capacity() * size_of::<Place>()
    }
}
