//! Whose turn is next among consumers that compete for something.

use std::hint::select_unpredictable;

use crate::units::Nanos;

/// A knock-out tournament, in which a new time meets one rival in each round. Unlike a heap it has
/// no branch to mispredict, and there is a turn for every record.
pub struct Turns {
    /// The winner at 1, the two that met for place `n` at `2n` and `2n + 1`, and the players in the
    /// second half. Each is a time above a player's number, so the lower number wins a tie.
    places: Vec<u128>,
}

impl Turns {
    pub fn new(times: impl ExactSizeIterator<Item = Nanos>) -> Self {
        let mut turns = Self { places: vec![u128::MAX; 2 * times.len().next_power_of_two()] };
        times.enumerate().for_each(|(player, time)| turns.set(player, time));
        turns
    }

    /// The earliest time and its player, unless all are `Nanos::MAX`.
    #[inline]
    pub fn next(&self) -> Option<(Nanos, usize)> {
        let (time, player) = ((self.places[1] >> 64) as Nanos, self.places[1] as u64 as usize);
        (time < Nanos::MAX).then_some((time, player))
    }

    #[inline]
    pub fn set(&mut self, player: usize, time: Nanos) {
        let mut place = self.places.len() / 2 + player;
        let mut winner = u128::from(time) << 64 | player as u128;
        while place > 1 {
            self.places[place] = winner;
            let rival = self.places[place ^ 1];
            (winner, place) = (select_unpredictable(rival < winner, rival, winner), place / 2);
        }
        self.places[1] = winner;
    }
}
