//! One partition's log as segments, since retention deletes only whole ones.

use std::collections::VecDeque;

use crate::model::Retention;
use crate::units::seconds;

/// Chance moves a count of n records by up to this many times √n: two standard deviations, where an
/// order's records come together.
const DEVIATIONS: f64 = 4.0;
/// However small the segments, it may move the group's own place by this share of what is kept.
const LEAST_SHIFT: f64 = 0.1;

/// Which way to take what chance and fetching decide. A loss is known only if all ways agree.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Luck {
    /// Segments are due early, and consumers have fetched nothing ahead.
    Bad,
    #[default]
    Even,
    Good,
}

impl Luck {
    /// From 0 for the worst to 1 for the best.
    pub fn share(self) -> f64 {
        match self {
            Luck::Bad => 0.0,
            Luck::Even => 0.5,
            Luck::Good => 1.0,
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Segments {
    /// The first offset that retention has not deleted.
    start: f64,
    end: Mark,
    /// Where the segment that is being written begins, with the time of its first record.
    active: Option<Mark>,
    /// Oldest first.
    closed: VecDeque<Rolls>,
}

/// A point in the log: what was appended up to it, and when the last of that came.
#[derive(Clone, Copy, Default, PartialEq)]
struct Mark {
    records: f64,
    bytes: f64,
    time: f64,
}

/// The ends of segments that are all alike. A month can roll millions of them.
#[derive(Clone, Copy, PartialEq)]
struct Rolls {
    first: Mark,
    step: Mark,
    count: f64,
}

impl Mark {
    fn plus(self, times: f64, step: Mark) -> Mark {
        Mark {
            records: self.records + times * step.records,
            bytes: self.bytes + times * step.bytes,
            time: self.time + times * step.time,
        }
    }
}

impl Rolls {
    fn at(&self, index: f64) -> Mark {
        self.first.plus(index, self.step)
    }

    /// How many of them end at or before `most` in this one of a mark's measures.
    fn up_to(&self, most: f64, measure: impl Fn(&Mark) -> f64) -> f64 {
        match (most - measure(&self.first), measure(&self.step)) {
            (..0.0, _) => 0.0,
            (_, 0.0) => self.count,
            (room, step) => ((room / step).floor() + 1.0).min(self.count),
        }
    }
}

impl Segments {
    /// Appends records of one size that came evenly between two times.
    pub fn append(&mut self, records: f64, bytes: f64, (from, to): (f64, f64), rules: &Retention) {
        if records <= 0.0 {
            return;
        }
        let record = Mark { records: 1.0, bytes, time: (to - from) / records };
        let most_records = (rules.segment_bytes as f64 / bytes).floor().max(1.0);
        // The first record that comes too late for a segment begins the next.
        let room = |active: Mark, at: Mark| {
            let time_left = active.time + seconds(rules.segment_time) + record.time - at.time;
            let by_time = if time_left > 0.0 { time_left / record.time } else { 0.0 };
            by_time.min(most_records - (at.bytes - active.bytes) / bytes.max(1.0))
        };
        let begin = Mark { time: from, ..self.end };
        if self.active.is_some_and(|active| room(active, begin) <= 0.0) {
            self.close_active();
        }
        let (room, full) = (room(*self.active.get_or_insert(begin), begin), room(begin, begin));
        if room < records {
            let count = ((records - room) / full).ceil();
            let step = Mark::default().plus(full, record);
            let next = begin.plus(room, record);
            let first = Mark { time: next.time - record.time, ..next };
            self.closed.push_back(Rolls { first, step, count });
            self.active = Some(next.plus(count - 1.0, step));
        }
        self.end = Mark { time: to, ..begin.plus(records, record) };
    }

    /// For when every record has been read, so that no closed segment can cost anything.
    pub fn forget_closed(&mut self) {
        self.closed = VecDeque::new();
    }

    fn close_active(&mut self) {
        if self.active.take().is_some() {
            self.closed.push_back(Rolls { first: self.end, step: Mark::default(), count: 1.0 });
        }
    }

    /// The broker's periodic check. Returns the records that are left in the log.
    pub fn clean(&mut self, now: f64, rules: &Retention, luck: Luck) -> f64 {
        let (time, bytes) = self.limits(rules, luck);
        if now - self.end.time >= time {
            self.close_active();
        }
        while let Some(rolls) = self.closed.front_mut() {
            let too_old = rolls.up_to(now - time, |mark| mark.time);
            let due = too_old.max(rolls.up_to(self.end.bytes - bytes, |mark| mark.bytes));
            if due > 0.0 {
                self.start = rolls.at(due - 1.0).records;
            }
            if due < rolls.count {
                (rolls.first, rolls.count) = (rolls.at(due), rolls.count - due);
                break;
            }
            self.closed.pop_front();
        }
        self.end.records - self.start
    }

    /// A time before which none of the last `unread` records can be deleted, at these bytes a second.
    pub fn safe_until(&self, unread: f64, byte_rate: f64, rules: &Retention, luck: Luck) -> f64 {
        let read = self.end.records - unread;
        let is_read = |rolls: &Rolls| rolls.at(rolls.count - 1.0).records <= read;
        let first_unread = self.closed.get(self.closed.partition_point(is_read));
        let end = first_unread.map_or(self.end, |it| it.at(it.up_to(read, |mark| mark.records)));
        let (time, bytes) = self.limits(rules, luck);
        let room = end.bytes + bytes - self.end.bytes;
        (end.time + time).min(self.end.time + if room > 0.0 { room / byte_rate } else { 0.0 })
    }

    /// The seconds and the bytes that are kept, give or take chance.
    fn limits(&self, rules: &Retention, luck: Luck) -> (f64, f64) {
        let Mark { records, bytes, time } = self.end;
        // Both are shares of the log so far. Chance moves a segment's end by a segment at most.
        let chance = DEVIATIONS / records.max(1.0).sqrt();
        let segment = (seconds(rules.segment_time) / time).min(rules.segment_bytes as f64 / bytes);
        let moved = |limit: f64, so_far: f64| {
            let shift = (chance * so_far).min((segment * so_far).max(LEAST_SHIFT * limit));
            (limit + (2.0 * luck.share() - 1.0) * shift).max(limit / 2.0)
        };
        (
            rules.time.map_or(f64::INFINITY, |limit| moved(seconds(limit), time)),
            rules.bytes.map_or(f64::INFINITY, |limit| moved(limit as f64, bytes)),
        )
    }
}
