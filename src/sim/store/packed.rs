//! A sealed stretch of a log, column by column, in as many bits as each column needs.

use std::ops::RangeInclusive;

use bitpacking::{BitPacker, BitPacker4x};

use super::{Extra, Record};
use crate::units::Nanos;

/// Records in a chunk.
pub const CHUNK: usize = 1024;
const BLOCK: usize = BitPacker4x::BLOCK_LEN;
/// The bytes of a column's least value and width.
const HEADER: usize = 9;

/// A gap between creations can be negative, so this is added to each.
const NO_GAP: u64 = 1 << 62;

/// The earliest, the latest and the sum of the times at which a chunk's records were created.
#[derive(Clone, Copy)]
pub struct Times {
    pub first: Nanos,
    pub last: Nanos,
    pub sum: u128,
}

pub struct Chunk {
    pub created: Times,
    first_append: Nanos,
    pub last_append: Nanos,
    pub orders: RangeInclusive<u64>,
    /// Time gaps, orders, streams and sequence numbers, then the two extras if there are any, and
    /// then the times of a producer's batches if those are few.
    columns: Box<[u8]>,
}

impl Chunk {
    /// `extras` is empty or as long as `records`.
    pub fn pack(records: &[Record; CHUNK], extras: &[Extra]) -> Self {
        let mut columns = Vec::with_capacity(8 * CHUNK);
        let (orders, sum) = pack_columns(records, extras, &mut columns);
        let (first_append, last_append) = (records[0].appended, records[CHUNK - 1].appended);
        let created = match extras {
            [] => Times { first: first_append, last: last_append, sum },
            _ => creation_times(records, extras),
        };
        // A copy of the right size, since shrinking in place would leave holes in the heap.
        Self { created, first_append, last_append, orders, columns: columns.as_slice().into() }
    }

    pub fn unpack(&self, records: &mut Vec<Record>, extras: &mut Vec<Extra>) {
        unpack_columns(&self.columns, self.first_append, records, extras);
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.columns.len()
    }
}

/// The least that a waiting record takes, where no more than `rate` records are appended a second
/// and no order has more than `events`.
pub fn least_record_bytes(rate: f64, events: u32) -> f64 {
    let ranges = [1e9 / rate.max(1.0), CHUNK as f64 / f64::from(events)];
    let bits: f64 = ranges.iter().map(|range| range.log2().max(0.0)).sum();
    (size_of::<Chunk>() + 4 * HEADER) as f64 / CHUNK as f64 + bits / 8.0
}

/// The first record's wait, and then the index and the gap of each later batch. `None` if there are
/// so many batches that a column of gaps is smaller.
fn batch_times(gaps: &[u64; CHUNK], first_wait: Nanos) -> Option<Vec<u8>> {
    (gaps.iter().filter(|&&gap| gap > 0).count() <= CHUNK / 3).then_some(())?;
    let mut bytes = Vec::from(first_wait.to_le_bytes());
    for (index, &gap) in (0_u16..).zip(gaps).filter(|(_, gap)| **gap > 0) {
        bytes.extend(index.to_le_bytes());
        bytes.extend(u32::try_from(gap).ok()?.to_le_bytes());
    }
    Some(bytes)
}

/// Fills in the times of a chunk that has [`batch_times`]. `waits` holds the gaps between creations.
fn restore_batches(bytes: &[u8], records: &mut [Record], waits: &mut [u64; CHUNK]) {
    let (first_wait, batches) = bytes.split_first_chunk().expect("the first wait comes first");
    let mut batches = batches.as_chunks::<6>().0.iter().peekable();
    let mut appended = records[0].appended;
    let mut created = appended - u64::from_le_bytes(*first_wait);
    for ((index, record), wait) in (0_u16..).zip(records).zip(waits) {
        if let Some(&[_, _, gap @ ..]) = batches.next_if(|it| it[..2] == index.to_le_bytes()) {
            appended += u64::from(u32::from_le_bytes(gap));
        }
        created = created + *wait - NO_GAP;
        (record.appended, *wait) = (appended, appended - created);
    }
}

vectorised! {
    /// Returns the range of the orders and the sum of the times.
    fn pack_columns(
        records: &[Record; CHUNK],
        extras: &[Extra],
        out: &mut Vec<u8>,
    ) -> (RangeInclusive<u64>, u128) {
        let mut column = [0; CHUNK];
        for index in 1..CHUNK {
            column[index] = records[index].appended - records[index - 1].appended;
        }
        let batches = if extras.is_empty() { None } else { batch_times(&column, extras[0].wait) };
        put(if batches.is_some() { &[0; CHUNK] } else { &column }, out);
        let orders = put(fill(&mut column, records, |record| record.order()), out);
        put(fill(&mut column, records, |record| record.stream() as u64), out);
        put(fill(&mut column, records, |record| record.low_seq().into()), out);
        if !extras.is_empty() {
            fill(&mut column, extras, |extra| extra.wait);
            if batches.is_some() {
                // Records of a batch were created much closer together than the batch waited.
                let mut before = records[0].appended - column[0];
                for (value, record) in column.iter_mut().zip(records) {
                    let created = record.appended - *value;
                    *value = NO_GAP + created - std::mem::replace(&mut before, created);
                }
            }
            put(&column, out);
            put(fill(&mut column, extras, |extra| extra.seqs), out);
            out.extend(batches.into_iter().flatten());
        }
        let sum_of = |part: &[Record]| part.iter().map(|record| record.appended).sum::<u64>();
        (orders, records.chunks(256).map(|part| u128::from(sum_of(part))).sum())
    }
}

vectorised! {
    fn creation_times(records: &[Record], extras: &[Extra]) -> Times {
        let mut times = Times { first: Nanos::MAX, last: 0, sum: 0 };
        for (records, extras) in records.chunks(256).zip(extras.chunks(256)) {
            let mut sum = 0;
            for (record, extra) in records.iter().zip(extras) {
                let created = record.appended - extra.wait;
                (times.first, times.last) = (times.first.min(created), times.last.max(created));
                sum += created;
            }
            times.sum += u128::from(sum);
        }
        times
    }
}

vectorised! {
    fn unpack_columns(
        mut bytes: &[u8],
        first_time: Nanos,
        records: &mut Vec<Record>,
        extras: &mut Vec<Extra>,
    ) {
        let mut columns = [[0; CHUNK]; 4];
        for column in &mut columns {
            take(&mut bytes, column);
        }
        let [times, orders, streams, seqs] = &mut columns;
        let mut time = first_time;
        for gap in times.iter_mut() {
            time += *gap;
            *gap = time;
        }
        records.resize(CHUNK, Record::default());
        for (at, record) in records[..CHUNK].iter_mut().enumerate() {
            *record = Record::new(times[at], orders[at], streams[at] as usize, seqs[at] as u8);
        }
        extras.clear();
        if !bytes.is_empty() {
            take(&mut bytes, times);
            take(&mut bytes, seqs);
            if !bytes.is_empty() {
                restore_batches(bytes, records, times);
            }
            extras.extend(times.iter().zip(seqs).map(|(&wait, &mut seqs)| Extra { wait, seqs }));
        }
    }
}

#[inline(always)]
fn fill<'a, T>(
    column: &'a mut [u64; CHUNK],
    items: &[T],
    field: impl Fn(&T) -> u64,
) -> &'a [u64; CHUNK] {
    for (value, item) in column.iter_mut().zip(items) {
        *value = field(item);
    }
    column
}

/// The shift and width of each 32-bit half of values `width` bits wide.
fn halves(width: u8) -> impl Iterator<Item = (u8, u8)> {
    (0..width).step_by(32).map(move |shift| (shift, (width - shift).min(32)))
}

/// Writes the least value and each value's distance from it. Returns the range of the values.
#[inline(always)]
fn put(values: &[u64; CHUNK], out: &mut Vec<u8>) -> RangeInclusive<u64> {
    let (least, most) =
        values.iter().fold((u64::MAX, 0), |all, &it| (all.0.min(it), all.1.max(it)));
    let width = (u64::BITS - (most - least).leading_zeros()) as u8;
    out.extend(least.to_le_bytes());
    out.push(width);
    let (packer, mut half) = (BitPacker4x::new(), [0; CHUNK]);
    for (shift, width) in halves(width) {
        half.iter_mut().zip(values).for_each(|(half, it)| *half = ((it - least) >> shift) as u32);
        let mut at = out.len();
        out.resize(at + CHUNK / 8 * usize::from(width), 0);
        for block in half.as_chunks::<BLOCK>().0 {
            at += packer.compress(block, &mut out[at..], width);
        }
    }
    least..=most
}

#[inline(always)]
fn take(bytes: &mut &[u8], values: &mut [u64; CHUNK]) {
    let (&[least @ .., width], rest) =
        bytes.split_first_chunk::<HEADER>().expect("a column header");
    *bytes = rest;
    values.fill(u64::from_le_bytes(least));
    let (packer, mut half) = (BitPacker4x::new(), [0; BLOCK]);
    for (shift, width) in halves(width) {
        for block in values.as_chunks_mut::<BLOCK>().0 {
            *bytes = &bytes[packer.decompress(bytes, &mut half, width)..];
            for (value, &half) in block.iter_mut().zip(&half) {
                *value += u64::from(half) << shift;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_come_back_as_they_were_and_take_less_room() {
        let size = |in_a_batch: u64, between: Nanos| {
            let appended = |index: u64| 9_000_000 + (index / in_a_batch + 1) * between;
            let records = std::array::from_fn(|it| Record::new(appended(it as u64), 7, 0, 0));
            // Every other record was created before the one ahead of it.
            let created = |index: u64| index * between / in_a_batch + index % 2 * 300_000;
            let extra = |index| Extra { wait: appended(index) - created(index), seqs: 0 };
            let extras: Vec<_> = (0..CHUNK as u64).map(extra).collect();
            let (chunk, mut back) = (Chunk::pack(&records, &extras), (Vec::new(), Vec::new()));
            chunk.unpack(&mut back.0, &mut back.1);
            assert!(back == (records.to_vec(), extras), "{in_a_batch} in {between} ns");
            chunk.bytes()
        };
        // A gap of 5 ms and a wait of as much take 23 bits each, and one between creations 20.
        assert!(size(25, 5_000_000) < CHUNK * 24 / 8);
        assert!(size(2, 5_000_000) > CHUNK * 40 / 8);
        size(25, 5_000_000_000);
    }
}
