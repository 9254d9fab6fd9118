//! Whose turn is next among consumers that compete for something.

use std::hint::select_unpredictable;

use crate::units::Nanos;

/// These bits can number the most groups that the reader allows, each with the most consumers.
const CONSUMER_BITS: u32 = 22;

/// A knock-out tournament, in which a new value meets one rival in each round. Unlike a heap it has
/// no branch to mispredict, and there is a change for every record.
#[derive(Default)]
pub struct Tournament<T> {
    /// The winner at 1, the two that met for place `n` at `2n` and `2n + 1`, and the players in the
    /// second half.
    places: Vec<T>,
}

/// A value in a [`Tournament`].
pub trait Player: Copy + PartialEq {
    /// The highest value, which stands for none.
    const NONE: Self;

    /// Chooses without a branch.
    fn lower(self, other: Self) -> Self;
}

impl Player for u64 {
    const NONE: Self = u64::MAX;

    #[inline(always)]
    fn lower(self, other: Self) -> Self {
        select_unpredictable(other < self, other, self)
    }
}

/// A time, and a number that breaks ties.
impl Player for (Nanos, u64) {
    const NONE: Self = (Nanos::MAX, u64::MAX);

    #[inline(always)]
    fn lower(self, other: Self) -> Self {
        // A comparison of both numbers at once would become a branch.
        let is_other = other.0.borrowing_sub(self.0, other.1 < self.1).1;
        (
            select_unpredictable(is_other, other.0, self.0),
            select_unpredictable(is_other, other.1, self.1),
        )
    }
}

impl<T: Player> Tournament<T> {
    /// It has at least `count` players, who all start with `value`.
    pub fn new(count: usize, value: T) -> Self {
        Self { places: vec![value; 2 * count.next_power_of_two()] }
    }

    /// The same in the memory that it has.
    pub fn reset(&mut self, count: usize, value: T) {
        self.places.clear();
        self.places.resize(2 * count.next_power_of_two(), value);
    }

    pub fn players(&self) -> &[T] {
        &self.places[self.places.len() / 2..]
    }

    #[inline(always)]
    pub fn lowest(&self) -> T {
        self.places[1]
    }

    /// Returns the lowest value.
    #[inline(always)]
    pub fn set(&mut self, player: usize, value: T) -> T {
        // With a length that is known in advance, the rounds need neither a loop nor checks.
        macro_rules! play_with_lengths {
            ($($length:literal)*) => {
                match self.places.len().trailing_zeros() {
                    $($length => play(&mut self.places[..1 << $length], player, value),)*
                    _ => play(&mut self.places, player, value),
                }
            };
        }
        play_with_lengths!(1 2 3 4 5 6 7 8 9)
    }
}

#[inline(always)]
fn play<T: Player>(places: &mut [T], player: usize, mut winner: T) -> T {
    let count = places.len() / 2;
    let place = count + (player & (count - 1));
    for round in 0..count.trailing_zeros() {
        let rival = places[place >> round ^ 1];
        places[place >> round] = winner;
        winner = winner.lower(rival);
    }
    places[1] = winner;
    winner
}

/// A tournament whose players come and go.
pub struct Seats<T> {
    first: T,
    all: Tournament<T>,
    vacant: Vec<u32>,
}

impl<T: Player> Default for Seats<T> {
    fn default() -> Self {
        Self { first: T::NONE, all: Tournament { places: Vec::new() }, vacant: Vec::new() }
    }
}

impl<T: Player> Seats<T> {
    #[inline(always)]
    pub fn first(&self) -> T {
        self.first
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.all.players().len() - self.vacant.len()
    }

    #[inline(always)]
    pub fn get(&self, seat: usize) -> T {
        self.all.players().get(seat).copied().unwrap_or(T::NONE)
    }

    /// Each player with its seat.
    pub fn iter(&self) -> impl Iterator<Item = (usize, T)> {
        self.all.players().iter().copied().enumerate().filter(|it| it.1 != T::NONE)
    }

    /// Seats the player that `at` makes of a vacant seat, and returns that seat.
    #[inline(always)]
    pub fn add(&mut self, at: impl FnOnce(u64) -> T) -> usize {
        let seat = self.vacant.pop().unwrap_or_else(|| self.grow());
        let new = at(seat.into());
        // The caller's next step then need not wait for the rounds to be played.
        self.first = self.first.lower(new);
        self.all.set(seat as usize, new);
        seat as usize
    }

    #[inline(always)]
    pub fn replace(&mut self, seat: usize, player: T) {
        self.first = self.all.set(seat, player);
    }

    #[inline(always)]
    pub fn vacate(&mut self, seat: usize) {
        self.vacant.push(seat as u32);
        self.replace(seat, T::NONE);
    }

    /// Doubles the number of seats, and returns one of the new ones.
    #[cold]
    fn grow(&mut self) -> u32 {
        let count = self.all.players().len();
        let mut all = Tournament::new(2 * count, T::NONE);
        self.iter().for_each(|(seat, player)| _ = all.set(seat, player));
        self.vacant.extend(count as u32 + 1..all.players().len() as u32);
        self.all = all;
        count as u32
    }
}

#[derive(Default)]
pub struct Turns {
    /// Each is a time since `from` above a consumer's number, so the lower wins a tie.
    times: Tournament<u64>,
    from: Nanos,
}

impl Turns {
    /// No block may be longer. Turns can then count half nanoseconds too.
    pub const LONGEST: Nanos = 1 << (62 - CONSUMER_BITS);

    pub fn unset(from: Nanos, count: usize) -> Self {
        Self { times: Tournament::new(count, u64::MAX), from }
    }

    pub fn new(from: Nanos, times: impl ExactSizeIterator<Item = Nanos>) -> Self {
        let mut turns = Self::unset(from, times.len());
        times.enumerate().for_each(|(consumer, time)| turns.set(consumer, Some(time)));
        turns
    }

    /// The earliest time, and its consumer.
    #[inline]
    pub fn next(&self) -> Option<(Nanos, usize)> {
        let winner = Some(self.times.lowest()).filter(|&it| it != u64::MAX)?;
        Some((self.from + (winner >> CONSUMER_BITS), winner as usize % (1 << CONSUMER_BITS)))
    }

    /// A consumer with no time has no further turn.
    #[inline]
    pub fn set(&mut self, consumer: usize, time: Option<Nanos>) {
        let key = time.map_or(u64::MAX, |it| (it - self.from) << CONSUMER_BITS | consumer as u64);
        self.times.set(consumer, key);
    }
}
