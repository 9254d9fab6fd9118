//! The polls of a Java consumer that fetches from several brokers, record by record and with no branch.
//!
//! A poll takes the answers that have come, and asks those brokers again. So a record can reach the
//! consumer later than one that another broker had after it.

use std::hint::select_unpredictable;

use super::line_up::{LineUp, MOST_PARTITIONS, RANK_BITS};
use super::polls::Taken;
use crate::sim::turns::Tournament;
use crate::units::Nanos;

/// This stands for the end of a link's arrivals.
const NO_ARRIVAL: u64 = u64::MAX;

pub struct SeveralBrokers<'a> {
    round_trip: Nanos,
    /// What is left of each link's arrivals.
    left: [&'a [u64]; MOST_PARTITIONS],
    /// For each link: when the fetch of its next record is answered, above the link's number.
    answers: &'a mut Tournament<u64>,
    first: u64,
    /// The time of the latest poll, plus one.
    polled_before: Nanos,
}

impl<'a> SeveralBrokers<'a> {
    /// A round trip must take time, or an answer could not be told from the one before.
    pub fn new(line: &'a LineUp, answers: &'a mut Tournament<u64>, round_trip: Nanos) -> Self {
        let mut left = [&[][..]; MOST_PARTITIONS];
        answers.reset(line.by_link.len(), NO_ARRIVAL);
        for (link, part) in line.by_link.iter().enumerate().filter(|it| !it.1.is_empty()) {
            left[link] = &line.arrivals[part.clone()];
            answers.set(link, left[link][0] >> RANK_BITS << RANK_BITS | link as u64);
        }
        Self { round_trip, left, first: answers.lowest(), answers, polled_before: 0 }
    }

    /// Takes the next record, for a worker that is free at `free_at` and can poll at `polls_at`.
    #[inline(always)]
    pub fn take(&mut self, free_at: Nanos, polls_at: Nanos) -> Taken {
        let (answered, link) = (self.first >> RANK_BITS, self.first as usize % MOST_PARTITIONS);
        let arrival = self.left[link].split_off_first().expect("its answer has a record");
        let begins = answered >= self.polled_before;
        let polled = select_unpredictable(
            begins,
            answered.max(polls_at),
            self.polled_before.wrapping_sub(1),
        );
        self.polled_before = polled + 1;
        let next = self.left[link].first().unwrap_or(&NO_ARRIVAL) >> RANK_BITS;
        let next =
            select_unpredictable(next <= answered, answered, next.max(polled + self.round_trip));
        self.first = self.answers.set(link, next << RANK_BITS | link as u64);
        let start = select_unpredictable(begins, polled, free_at);
        Taken { rank: *arrival as usize % MOST_PARTITIONS, begins, start, asked_at: polled }
    }
}
