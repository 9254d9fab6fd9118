//! A partition's records: packed chunks, then a plain tail.

use std::collections::VecDeque;
use std::ops::Range;

use super::packed::{CHUNK, Chunk, Times};
use super::{Entry, Extra, LiveOrders, Offsets, Record};
use crate::units::Nanos;

#[derive(Default)]
pub struct Log {
    /// The first offset that retention has not deleted.
    pub start: u64,
    /// Whether retention can delete any of it within the run.
    pub can_expire: bool,
    /// No fetch is answered before this time.
    pub leaderless_until: Nanos,
    /// No record from this offset on is a second copy.
    pub copies_end: u64,
    /// The offsets that compaction has removed. Their records stay for those who have fetched them.
    removed: Offsets,
    /// No group can read an earlier offset.
    needed_from: u64,
    /// The sealed chunks end at `tail_offset`.
    sealed: VecDeque<Chunk>,
    sealed_bytes: usize,
    tail_offset: u64,
    tail: Vec<Record>,
    /// The extras of the first records of `tail`. The later records have none.
    extras: Vec<Extra>,
    /// On Pulsar, the hashes of the keys of the last records.
    pub sticky_hashes: Option<VecDeque<u16>>,
}

/// A reader's unpacked copy of the chunk that it is in.
#[derive(Default)]
pub struct Cursor {
    offset: u64,
    records: Vec<Record>,
    extras: Vec<Extra>,
}

/// Records at consecutive offsets.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub records: &'a [Record],
    /// The extras of the first records. The later records have none.
    pub extras: &'a [Extra],
}

impl<'a> Slice<'a> {
    #[inline]
    pub fn entry(&self, index: usize) -> Entry {
        let extra = self.extras.get(index).copied().unwrap_or_default();
        Entry { record: self.records[index], extra }
    }

    /// Whether any was appended later than it was created.
    #[inline]
    pub fn has_waited(&self) -> bool {
        self.extras.iter().take(self.records.len()).any(|extra| extra.wait > 0)
    }

    /// The records as they would be had none waited. `buffer` holds them if any has.
    #[inline]
    pub fn as_created<'b>(&self, buffer: &'b mut Vec<Record>) -> &'b [Record]
    where
        'a: 'b,
    {
        if !self.has_waited() {
            return self.records;
        }
        buffer.clear();
        buffer.extend(
            self.records.iter().zip(self.extras).map(|(it, extra)| it.at(it.appended - extra.wait)),
        );
        buffer.extend_from_slice(&self.records[buffer.len()..]);
        buffer
    }

    pub fn part(&self, indices: Range<usize>) -> Self {
        let extras = self.extras.get(indices.start..).unwrap_or_default();
        Self { records: &self.records[indices], extras }
    }
}

impl Log {
    #[inline]
    pub fn end(&self) -> u64 {
        self.tail_offset + self.tail.len() as u64
    }

    pub fn needed_from(&self) -> u64 {
        self.needed_from
    }

    pub fn remove(&mut self, offsets: &[u64]) {
        // This keeps the set small, and nobody asks about these.
        self.removed.insert_all(0..self.needed_from);
        offsets.iter().for_each(|&offset| _ = self.removed.insert(offset));
    }

    /// Whether compaction has removed `offset` or any later one.
    #[inline(always)]
    pub fn has_holes_from(&self, offset: u64) -> bool {
        offset < self.removed.end()
    }

    /// The first offset from `offset` on that compaction has not removed.
    #[inline]
    pub fn next_kept(&self, mut offset: u64) -> u64 {
        while self.has_holes_from(offset) && self.removed.contains(offset) {
            offset += 1;
        }
        offset
    }

    /// Takes the first stretch of consecutive records from `offsets`, which end with a record.
    #[inline(always)]
    pub fn take_stretch(&self, offsets: &mut Range<u64>) -> Range<u64> {
        let (mut start, mut end) = (offsets.start, offsets.end);
        if self.has_holes_from(start) {
            start = self.next_kept(start);
            end = (start..end).find(|&offset| self.removed.contains(offset)).unwrap_or(end);
        }
        offsets.start = end;
        start..end
    }

    /// Append times must not fall.
    #[inline(always)]
    pub fn push(&mut self, record: Record) {
        self.tail.push(record);
    }

    #[inline(always)]
    pub fn push_entry(&mut self, entry: Entry) {
        if entry.extra.wait | entry.extra.seqs != 0 {
            if self.extras.len() < self.tail.len() {
                self.extras.resize(self.tail.len(), Extra::default());
            }
            self.extras.push(entry.extra);
            if entry.is_copy() {
                self.copies_end = self.end() + 1;
            }
        }
        self.tail.push(entry.record);
    }

    #[inline(always)]
    pub fn sticky_hash(&self, offset: u64) -> u16 {
        let hashes = self.sticky_hashes.as_ref().expect("the topic is on Pulsar");
        hashes[hashes.len() - (self.end() - offset) as usize]
    }

    /// Puts the records from `offset` on in time order, after several writers have appended theirs.
    /// Nobody may have read them yet. At one time the lower `rank` goes first.
    pub fn sort_from(&mut self, offset: u64, rank: impl Fn(Record) -> usize) {
        let order = |a: &Record, b: &Record| {
            a.appended.cmp(&b.appended).then_with(|| rank(*a).cmp(&rank(*b)))
        };
        let slice = self.tail_from(offset).expect("new records are not sealed yet");
        if slice.records.is_sorted_by(|a, b| order(a, b).is_le()) {
            return;
        }
        let mut entries: Vec<_> = (0..slice.records.len()).map(|at| slice.entry(at)).collect();
        if let Some(hashes) = &mut self.sticky_hashes {
            let mut new: Vec<_> =
                hashes.drain(hashes.len() - entries.len()..).zip(&entries).collect();
            new.sort_by(|a, b| order(&a.1.record, &b.1.record));
            hashes.extend(new.into_iter().map(|(hash, _)| hash));
        }
        entries.sort_by(|a, b| order(&a.record, &b.record));
        self.tail.truncate(self.tail.len() - entries.len());
        self.extras.truncate(self.tail.len());
        entries.into_iter().for_each(|entry| self.push_entry(entry));
    }

    /// Appends at `now` records that were sent at the times that they give as their appends.
    #[inline]
    pub fn push_batch(&mut self, batch: Slice, now: Nanos, marks: u64) {
        let first = self.tail.len();
        self.extras.resize(first, Extra::default());
        self.extras
            .extend(batch.records.iter().map(|it| Extra { wait: now - it.appended, seqs: marks }));
        for (extra, own) in self.extras[first..].iter_mut().zip(batch.extras) {
            *extra = Extra { wait: extra.wait + own.wait, seqs: marks | own.seqs };
        }
        self.tail.extend(batch.records.iter().map(|it| it.at(now)));
        if batch.extras.iter().fold(marks, |all, it| all | it.seqs) & Extra::marks(false, true) != 0
        {
            self.copies_end = self.end();
        }
    }

    /// The records from `offset` to the end, unless some of them are sealed.
    #[inline]
    pub fn tail_from(&self, offset: u64) -> Option<Slice<'_>> {
        let index = offset.checked_sub(self.tail_offset)? as usize;
        Some(Slice {
            records: &self.tail[index..],
            extras: self.extras.get(index..).unwrap_or_default(),
        })
    }

    /// Reads the last records, if they are no older than `since`, in a loop so short that the cache
    /// misses overlap.
    #[inline]
    pub fn warm_up(&self, since: Nanos) {
        let lines = self.tail.iter().rev().take(CHUNK).step_by(4);
        std::hint::black_box(lines.take_while(|record| record.appended >= since).count());
    }

    /// The first records of `offsets`: at least one, if there are any.
    #[inline]
    pub fn read<'a>(&'a self, offsets: Range<u64>, cursor: &'a mut Cursor) -> Slice<'a> {
        let (first, records, extras) = if offsets.start >= self.tail_offset {
            (self.tail_offset, &self.tail, &self.extras)
        } else {
            if offsets.start.wrapping_sub(cursor.offset) >= cursor.records.len() as u64 {
                self.unpack(offsets.start, cursor);
            }
            (cursor.offset, &cursor.records, &cursor.extras)
        };
        let from = (offsets.start - first) as usize;
        let to = records.len().min((offsets.end - first) as usize);
        Slice { records: &records[from..to], extras: extras.get(from..).unwrap_or_default() }
    }

    #[inline(always)]
    pub fn entry(&self, offset: u64, cursor: &mut Cursor) -> Entry {
        match offset.checked_sub(self.tail_offset) {
            Some(index) => {
                Slice { records: &self.tail, extras: &self.extras }.entry(index as usize)
            }
            None => self.read(offset..offset + 1, cursor).entry(0),
        }
    }

    /// Calls `visit` with the first offset and the records of each stretch of `offsets`.
    #[inline]
    pub fn scan(
        &self,
        mut offsets: Range<u64>,
        cursor: &mut Cursor,
        mut visit: impl FnMut(u64, Slice),
    ) {
        while !offsets.is_empty() {
            let slice = self.read(offsets.clone(), cursor);
            visit(offsets.start, slice);
            offsets.start += slice.records.len() as u64;
        }
    }

    /// Calls `visit` with each offset and its record.
    pub fn each(
        &self,
        offsets: Range<u64>,
        cursor: &mut Cursor,
        mut visit: impl FnMut(u64, Entry),
    ) {
        self.scan(offsets, cursor, |first, slice| {
            (0..slice.records.len()).for_each(|at| visit(first + at as u64, slice.entry(at)));
        });
    }

    /// The first of `offsets` that was appended after `time`, or their end.
    #[inline(always)]
    pub fn first_after(&self, time: Nanos, offsets: Range<u64>, cursor: &mut Cursor) -> u64 {
        // A reader that keeps up finds the answer among the first few, and with no branch.
        let near = self.tail_from(offsets.start).and_then(|it| it.records.first_chunk::<4>());
        match near.filter(|near| near[3].appended > time) {
            Some(near) => {
                let count: u64 = near[..3].iter().map(|it| u64::from(it.appended <= time)).sum();
                offsets.end.min(offsets.start + count)
            }
            None => self.search_after(time, offsets, cursor),
        }
    }

    fn search_after(&self, time: Nanos, mut offsets: Range<u64>, cursor: &mut Cursor) -> u64 {
        while offsets.start < offsets.end.min(self.tail_offset) {
            let (first, chunk) = self.chunk_at(offsets.start);
            if chunk.last_append > time {
                break;
            }
            offsets.start = first + CHUNK as u64;
        }
        if offsets.is_empty() {
            return offsets.end;
        }
        let records = self.read(offsets.clone(), cursor).records;
        offsets.start + records.partition_point(|it| it.appended <= time) as u64
    }

    /// The creation times of the [`CHUNK`] records at the front of `offsets`, if they are sealed
    /// together.
    pub fn times_from(&self, offsets: &Range<u64>) -> Option<Times> {
        if offsets.start + CHUNK as u64 > offsets.end.min(self.tail_offset) {
            return None;
        }
        let (first, chunk) = self.chunk_at(offsets.start);
        (first == offsets.start).then_some(chunk.created)
    }

    fn chunk_at(&self, offset: u64) -> (u64, &Chunk) {
        let back = (self.tail_offset - offset).div_ceil(CHUNK as u64);
        (self.tail_offset - back * CHUNK as u64, &self.sealed[self.sealed.len() - back as usize])
    }

    #[cold]
    fn unpack(&self, offset: u64, cursor: &mut Cursor) {
        let (first, chunk) = self.chunk_at(offset);
        cursor.offset = first;
        chunk.unpack(&mut cursor.records, &mut cursor.extras);
    }

    /// Frees what lies before `needed_from`, and packs a tail of more than `tail_limit` records.
    pub fn pack_backlog(&mut self, needed_from: u64, tail_limit: usize) {
        self.needed_from = needed_from;
        let needed = self.end().saturating_sub(needed_from) as usize;
        if let Some(hashes) = &mut self.sticky_hashes {
            hashes.drain(..hashes.len().saturating_sub(needed));
        }
        let needed_chunks = self.tail_offset.saturating_sub(needed_from).div_ceil(CHUNK as u64);
        let spent = self.sealed.len().saturating_sub(needed_chunks as usize);
        self.sealed_bytes -= self.sealed.drain(..spent).map(|chunk| chunk.bytes()).sum::<usize>();

        let spent = needed_from.saturating_sub(self.tail_offset) as usize;
        if spent > 0 && (2 * spent >= self.tail.len() || self.tail.len() > tail_limit) {
            self.shorten_tail(spent);
        }
        if self.tail.len() > tail_limit {
            // The newest records stay unpacked, for readers that keep up.
            let count = self.tail.len().saturating_sub(CHUNK) / CHUNK * CHUNK;
            for (index, records) in self.tail[..count].as_chunks().0.iter().enumerate() {
                let (from, to) = (index * CHUNK, (index + 1) * CHUNK);
                if self.extras.len() > from {
                    self.extras.resize(self.extras.len().max(to), Extra::default());
                }
                let chunk = Chunk::pack(records, self.extras.get(from..to).unwrap_or_default());
                self.sealed_bytes += chunk.bytes();
                self.sealed.push_back(chunk);
            }
            self.shorten_tail(count);
        }
    }

    fn shorten_tail(&mut self, count: usize) {
        self.tail.drain(..count);
        self.extras.drain(..count.min(self.extras.len()));
        self.tail_offset += count as u64;
    }

    pub fn mark_orders(&self, live: &mut LiveOrders) {
        self.sealed.iter().for_each(|chunk| live.mark_all(chunk.orders.clone()));
        self.tail.iter().for_each(|record| live.mark(record.order()));
    }

    /// The least that a record takes in the first few chunks.
    pub fn packed_record_bytes(&self) -> f64 {
        self.sealed.iter().take(3).map(Chunk::bytes).min().unwrap_or(0) as f64 / CHUNK as f64
    }

    pub fn bytes(&self) -> usize {
        self.sealed_bytes
            + self.tail.capacity() * size_of::<Record>()
            + self.extras.capacity() * size_of::<Extra>()
            + self.sticky_hashes.as_ref().map_or(0, |hashes| 2 * hashes.capacity())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sim::chance::Chance;

    #[test]
    fn records_come_back_from_packing_unchanged() {
        let chance = Chance::new(3);
        let (mut log, mut entries, mut time) = (Log::default(), Vec::new(), 0);
        for index in 0..20_000 {
            let bits = chance.bits(index);
            time += bits >> if index < 9000 { 50 } else { 24 };
            let record = Record::new(time, bits >> 24, usize::from(bits as u16), bits as u8);
            let has_extra = (5000..7000).contains(&index) && bits.is_multiple_of(3);
            let extra = if has_extra { Extra { wait: 9, seqs: bits } } else { Extra::default() };
            entries.push(Entry { record, extra });
            log.push_entry(Entry { record, extra });
            if index % 777 == 0 {
                log.pack_backlog(index / 10, 2048);
            }
        }
        let (mut cursor, mut read) = (Cursor::default(), Vec::new());
        log.each(2000..20_000, &mut cursor, |_, entry| read.push(entry));
        assert_eq!(read, entries[2000..]);
        for offset in [2000, 8999, 19_999] {
            let time = entries[offset].record.appended;
            assert_eq!(log.first_after(time, 2000..20_000, &mut cursor), offset as u64 + 1);
        }
    }
}
