//! The time for which back-offs keep a consumer's workers from other records.

use crate::units::Nanos;

#[derive(Default)]
pub struct BackOffs {
    /// Each counts in full when it begins.
    total: u128,
    /// When those that may be under way end.
    ends: Vec<Nanos>,
}

impl BackOffs {
    #[inline(never)]
    pub fn add(&mut self, now: Nanos, end: Nanos) {
        self.ends.retain(|&other| other > now);
        self.ends.push(end);
        self.total += u128::from(end - now);
    }

    pub fn until(&self, now: Nanos) -> u128 {
        self.total - self.ends.iter().map(|end| u128::from(end.saturating_sub(now))).sum::<u128>()
    }

    /// What is left if the process dies at `now`.
    pub fn cut_off(&self, now: Nanos) -> Self {
        Self { total: self.until(now), ends: Vec::new() }
    }
}
