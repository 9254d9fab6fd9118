//! Finds the waiting record that was created first.
//!
//! That is the one at the lowest offset, unless a later one was held back before its append.

use std::collections::VecDeque;

use crate::sim::store::{Cursor, Entry, Extra, Log, Offsets, Record, Slice};
use crate::units::Nanos;

/// The offsets that share one note.
const PAGE: u64 = 1024;

#[derive(Clone, Default)]
pub struct Oldest {
    /// No record that counts is waiting below this offset.
    pub first: u64,
    /// For each page with records that were held back: its number, and their earliest creation.
    held_back: VecDeque<(u64, Nanos)>,
    /// No record was held back for longer.
    longest_wait: Nanos,
}

impl Oldest {
    pub fn note(&mut self, offset: u64, entry: &Entry) {
        if entry.extra.wait > 0 {
            self.note_held_back(offset, entry.created(), entry.extra.wait);
        }
    }

    fn note_held_back(&mut self, offset: u64, created: Nanos, wait: Nanos) {
        self.longest_wait = self.longest_wait.max(wait);
        match self.held_back.back_mut() {
            Some((page, earliest)) if *page == offset / PAGE => *earliest = created.min(*earliest),
            _ => self.held_back.push_back((offset / PAGE, created)),
        }
    }

    /// Notes every record of `slice`, which begins at `offset`.
    pub fn note_all(&mut self, mut offset: u64, mut slice: Slice) {
        while !slice.records.is_empty() && !slice.extras.is_empty() {
            let count = slice.records.len().min((PAGE - offset % PAGE) as usize);
            let (created, wait) = first_created(&slice.records[..count], slice.extras);
            self.note_held_back(offset, created, wait);
            (offset, slice) = (offset + count as u64, slice.part(count..slice.records.len()));
        }
    }

    pub fn nothing_waits(&mut self, log: &Log) {
        self.first = log.end();
        self.held_back.clear();
    }

    /// When the oldest of the waiting records that count was created.
    pub fn created(
        &mut self,
        log: &Log,
        settled: &Offsets,
        counts: impl Fn(&Entry) -> bool,
    ) -> Option<Nanos> {
        let mut cursor = Cursor::default();
        let mut waiting = |offset: u64| {
            let entry = (!settled.contains(offset)).then(|| log.entry(offset, &mut cursor));
            entry.filter(&counts)
        };
        let mut offsets = self.first.max(settled.watermark())..log.end();
        let (first, mut oldest) = offsets.find_map(|it| Some((it, waiting(it)?.created())))?;
        self.first = first;
        while self.held_back.pop_front_if(|(page, _)| *page < first / PAGE).is_some() {}
        for &(page, earliest) in &self.held_back {
            let offsets = (page * PAGE).max(first)..((page + 1) * PAGE).min(log.end());
            if page * PAGE >= settled.end() {
                oldest = oldest.min(earliest);
            } else if earliest < oldest {
                let last_append = oldest + self.longest_wait;
                let entries = offsets.filter_map(&mut waiting);
                let early = entries.take_while(|entry| entry.record.appended < last_append);
                oldest = early.map(|entry| entry.created()).fold(oldest, Nanos::min);
            }
        }
        Some(oldest)
    }
}

vectorised! {
    /// Also returns a time that is no shorter than any wait: all their bits together, which is quicker
    /// to find than the longest.
    fn first_created(records: &[Record], extras: &[Extra]) -> (Nanos, Nanos) {
        let each = records.iter().zip(extras).map(|(it, extra)| (it.appended - extra.wait, extra.wait));
        each.fold((Nanos::MAX, 0), |all, own| (all.0.min(own.0), all.1 | own.1))
    }
}
