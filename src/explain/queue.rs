//! One partition's backlog for one group, oldest first.

use std::collections::VecDeque;
use std::rc::Rc;

use super::cost::Mix;
use super::segments::Segments;
use crate::model::Retention;
use crate::units::seconds;

/// So few records are rounding error.
const NOTHING: f64 = 1e-6;
/// Ages are kept to one part in this many of the retention time.
const AGE_STEPS: f64 = 200.0;

#[derive(Clone, Default, PartialEq)]
pub struct Queue {
    records: f64,
    /// Stretches of one make-up, with their records.
    runs: VecDeque<(Rc<Mix>, f64)>,
    /// Kept only where retention goes by time.
    cohorts: VecDeque<Cohort>,
    /// The whole log, which ends with these records.
    pub segments: Segments,
    /// Whether retention has deleted the group's next record, and no consumer has found out yet.
    pub is_overtaken: bool,
}

/// Records that came evenly between two times.
#[derive(Clone, Copy, PartialEq)]
struct Cohort {
    records: f64,
    from: f64,
    to: f64,
}

impl Queue {
    pub fn records(&self) -> f64 {
        self.records
    }

    pub fn bytes(&self) -> f64 {
        self.runs.iter().map(|(mix, records)| mix.record_bytes * records).sum()
    }

    /// When the oldest record came, if retention goes by time.
    pub fn oldest_at(&self) -> Option<f64> {
        self.cohorts.front().map(|cohort| cohort.from)
    }

    /// The make-up of the oldest records, and how many of them there are.
    pub fn head(&self) -> Option<(&Rc<Mix>, f64)> {
        self.runs.front().map(|(mix, records)| (mix, *records))
    }

    /// Appends records that came between two times.
    pub fn push(&mut self, mix: &Rc<Mix>, records: f64, (from, to): (f64, f64), rules: &Retention) {
        if records <= 0.0 {
            return;
        }
        let retention = rules.time.map_or(f64::INFINITY, seconds);
        self.segments.append(records, mix.record_bytes, (from, to), rules);
        self.records += records;
        match self.runs.back_mut() {
            Some((last, count)) if Rc::ptr_eq(last, mix) => *count += records,
            _ => self.runs.push_back((mix.clone(), records)),
        }
        match self.cohorts.back_mut() {
            Some(last) if to - last.from < retention / AGE_STEPS => {
                *last = Cohort { records: last.records + records, to, ..*last };
            }
            _ if retention.is_finite() => self.cohorts.push_back(Cohort { records, from, to }),
            _ => {}
        }
    }

    /// Hands out the oldest records at `rate` between two times. Returns the first time at which
    /// the oldest one left was older than `retention`.
    pub fn serve(&mut self, rate: f64, (from, to): (f64, f64), retention: f64) -> Option<f64> {
        let served = rate * (to - from);
        let expiry = self.age(rate, (from, to), retention);
        if self.records - served < NOTHING.max(self.records * 1e-12) {
            self.records = 0.0;
            self.runs.clear();
            self.cohorts.clear();
            self.segments.forget_closed();
            return expiry;
        }
        self.records -= served;
        let mut left = served;
        while self.runs.len() > 1 && self.runs[0].1 - left < NOTHING.max(left * 1e-12) {
            left -= self.runs[0].1;
            self.runs.pop_front();
        }
        self.runs[0].1 -= left;
        expiry
    }

    /// Drops the oldest records.
    pub fn discard(&mut self, records: f64) {
        self.serve(records, (0.0, 1.0), f64::INFINITY);
    }

    fn age(&mut self, rate: f64, (mut now, to): (f64, f64), retention: f64) -> Option<f64> {
        let mut expiry = None;
        while let Some(head) = self.cohorts.front_mut().filter(|_| now < to) {
            let is_done = head.records <= rate * (to - now);
            let (time, taken) = match is_done {
                true => (head.records / rate, head.records),
                false => (to - now, rate * (to - now)),
            };
            let age_before = now - head.from;
            head.from += (head.to - head.from) * taken / head.records;
            head.records -= taken;
            let age_after = now + time - head.from;
            if expiry.is_none() && age_after > retention {
                let part =
                    (retention - age_before).max(0.0) / (age_after - age_before).abs().max(NOTHING);
                expiry = Some(now + time * part);
            }
            if !is_done {
                break;
            }
            now += time;
            self.cohorts.pop_front();
        }
        expiry
    }
}
