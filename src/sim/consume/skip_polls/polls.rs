//! Where one worker's fetches begin, worked out record by record and with no branch.
//!
//! A fetch is the records that have arrived a round trip after it was sent, or else the next to
//! arrive. While every fetch fits in one poll, Java sends the next as that poll begins. librdkafka
//! sends it as soon as it has an answer.

use std::hint::select_unpredictable;

use crate::model::Fetch;
use crate::sim::catalog::Catalog;
use crate::sim::consume::Rules;
use crate::units::Nanos;

/// A record as its worker comes to it.
pub struct Taken {
    /// Its partition's place in the order of a poll.
    pub rank: usize,
    /// Whether it is the first of a Java poll, or of one of librdkafka's fetches.
    pub begins: bool,
    pub start: Nanos,
    /// When its broker is asked again.
    pub asked_at: Nanos,
}

pub struct Polls {
    round_trip: Nanos,
    /// The next fetch is answered no sooner than this.
    next_answer: Nanos,
    /// All records of the latest fetch arrived before this time.
    arrived_before: Nanos,
    /// How many it has so far.
    pub size: u32,
}

impl Polls {
    pub fn new(next_answer: Nanos, round_trip: Nanos) -> Self {
        Self { round_trip, next_answer, arrived_before: 0, size: 0 }
    }

    /// The number of records that are sure to fit in one fetch.
    pub fn room_in_fetch(fetch: &Fetch, catalog: &Catalog) -> u32 {
        let fetched = fetch.partition_bytes.min(fetch.total_bytes) / catalog.largest_record;
        fetched.clamp(1, u32::MAX.into()) as u32
    }

    /// The same for one fetch that Java must also hand over in one poll.
    pub fn room(rules: &Rules, catalog: &Catalog) -> u32 {
        let polled =
            if rules.client.queue().is_none() { rules.fetch().max_poll_records } else { u32::MAX };
        Self::room_in_fetch(rules.fetch(), catalog).min(polled)
    }

    /// Takes the next record to arrive, for a worker that is free at `free_at` and can poll at
    /// `polls_at`. Returns whether it begins a fetch, and when it starts.
    #[inline(always)]
    pub fn add<const JAVA: bool>(
        &mut self,
        arrival: Nanos,
        free_at: Nanos,
        polls_at: Nanos,
    ) -> (bool, Nanos) {
        let polled = polls_at.max(arrival).max(self.next_answer);
        let begins = self.add_polled::<JAVA>(arrival, polled);
        (begins, select_unpredictable(begins, polled, free_at))
    }

    /// Takes the next record to arrive, and returns whether it begins a fetch. If it does, that
    /// fetch is polled at the time `polled`.
    #[inline(always)]
    pub fn add_polled<const JAVA: bool>(&mut self, arrival: Nanos, polled: Nanos) -> bool {
        let (begins, answered) = (arrival >= self.arrived_before, self.next_answer.max(arrival));
        let asked_at = if JAVA { polled } else { answered };
        self.arrived_before = select_unpredictable(begins, answered + 1, self.arrived_before);
        self.next_answer =
            select_unpredictable(begins, asked_at + self.round_trip, self.next_answer);
        self.size = select_unpredictable(begins, 0, self.size) + 1;
        begins
    }

    /// When the fetch after that of the latest record was sent.
    #[inline(always)]
    pub fn asked_at(&self) -> Nanos {
        self.next_answer.wrapping_sub(self.round_trip)
    }
}
