//! How far each order, or each tenant, has come in its sequence, and the gaps left on the way.

use std::hint::black_box;
use std::ops::Range;

use super::Sample;
use super::gaps::{Gaps, Overtaking};
use crate::model::OrderedBy;
use crate::sim::store::{LiveOrders, Pages, Record};
use crate::units::Nanos;

pub struct Sequences {
    pub by: OrderedBy,
    /// One past the highest place seen.
    next: Next,
    pub gaps: Gaps,
    pub has_had_gaps: bool,
}

enum Next {
    Short(Pages<u8>),
    Long(Pages<u64>),
}

/// The records of a run that were not simply next in their order, by their index in it.
#[derive(Default)]
pub struct Sifted {
    /// Each with the place that was next at its turn.
    pub ahead: Vec<(u32, u8)>,
    pub behind: Vec<(u32, u8)>,
    pub unwanted: Vec<u32>,
}

impl Sequences {
    pub fn new(by: OrderedBy, long_orders: bool) -> Self {
        let short = by == OrderedBy::Order && !long_orders;
        let next = if short { Next::Short(Pages::default()) } else { Next::Long(Pages::default()) };
        Self { by, next, gaps: Gaps::new(by == OrderedBy::Order), has_had_gaps: false }
    }

    #[inline]
    pub fn next(&self, value: u64) -> u64 {
        match &self.next {
            Next::Short(pages) => pages.get(value).into(),
            Next::Long(pages) => pages.get(value),
        }
    }

    /// Notes that a place has been seen, and returns what was next before.
    #[inline]
    pub fn advance(&mut self, value: u64, seq: u64) -> u64 {
        match &mut self.next {
            Next::Short(pages) => {
                let next = pages.at(value);
                std::mem::replace(next, (*next).max(seq as u8 + 1)).into()
            }
            Next::Long(pages) => {
                let next = pages.at(value);
                std::mem::replace(next, (*next).max(seq + 1))
            }
        }
    }

    /// Advances over the first of `records` that are `wanted` and next in their order, and counts them.
    #[inline]
    pub fn advance_in_sequence(
        &mut self,
        records: &[Record],
        wanted: impl Fn(Record) -> bool,
    ) -> usize {
        match (&mut self.next, self.by) {
            (_, OrderedBy::None) => records.len(),
            (Next::Short(pages), _) => pages.update_while(
                records,
                |record| record.order(),
                |record, next| {
                    let fits = *next == record.low_seq() && wanted(*record);
                    if fits {
                        *next += 1;
                    }
                    fits
                },
            ),
            (Next::Long(_), _) => 0,
        }
    }

    /// Advances over the records that are `wanted`, in sequence or not. Which of them are cannot be
    /// predicted, so it sorts them with no branch. If their own bits do not tell, none is wanted.
    #[inline]
    pub fn sift(&mut self, records: &[Record], wanted: impl Fn(Record) -> bool, out: &mut Sifted) {
        let (Sifted { ahead, behind, unwanted }, mut counts) = (out, [0; 3]);
        if let Next::Short(pages) = &mut self.next {
            ahead.resize(records.len(), (0, 0));
            behind.resize(records.len(), (0, 0));
            unwanted.resize(records.len(), 0);
            // Loops this short have many cache misses on their way at once.
            black_box(records.iter().fold(0, |all, record| all ^ pages.get(record.order())));
            let lists = (&mut ahead[..], &mut behind[..], &mut unwanted[..]);
            for (&record, index) in records.iter().zip(0..) {
                let (next, seq, wanted) =
                    (pages.at(record.order()), record.low_seq(), wanted(record));
                let was = *next;
                *next = was.max((seq + 1) * u8::from(wanted));
                (lists.0[counts[0]], lists.1[counts[1]]) = ((index, was), (index, was));
                lists.2[counts[2]] = index;
                counts[0] += usize::from(wanted & (seq > was));
                counts[1] += usize::from(wanted & (seq < was));
                counts[2] += usize::from(!wanted);
            }
        } else {
            unwanted.clear();
            unwanted.extend(0..records.len() as u32);
            counts[2] = records.len();
        }
        ahead.truncate(counts[0]);
        behind.truncate(counts[1]);
        unwanted.truncate(counts[2]);
        let places = ahead.iter().chain(&*behind).map(|&(at, next)| (records[at as usize], next));
        self.gaps.warm_up(places.map(|(it, next)| (it.order(), it.low_seq().min(next).into())));
    }

    /// False where a record's own bits do not tell.
    pub fn none_overtaken(&self, records: &[Record]) -> bool {
        match &self.next {
            Next::Short(pages) => records.iter().all(|it| pages.get(it.order()) <= it.low_seq()),
            Next::Long(_) => self.by == OrderedBy::None,
        }
    }

    #[inline]
    pub fn open_gap(&mut self, value: u64, places: Range<u64>, now: Nanos, how: Overtaking) {
        self.gaps.open(value, places, now, how);
        self.has_had_gaps = true;
    }

    /// How a record that is behind on its first turn was overtaken.
    #[inline]
    pub fn overtaking(&mut self, value: u64, seq: u64, now: Sample) -> Overtaking {
        self.gaps.fill(value, seq).unwrap_or(Overtaking { sample: now, by: None })
    }

    pub fn keep_only(&mut self, live: &LiveOrders) {
        self.gaps.keep_only(live);
        match (&mut self.next, self.by) {
            (_, OrderedBy::Tenant) => {}
            (Next::Short(pages), _) => pages.keep_only(live),
            (Next::Long(pages), _) => pages.keep_only(live),
        }
    }

    pub fn bytes(&self) -> usize {
        self.gaps.bytes()
            + match &self.next {
                Next::Short(pages) => pages.bytes(),
                Next::Long(pages) => pages.bytes(),
            }
    }
}
