//! Whether a partition's lag is a backlog, or only records that were handled since the last commit.

use super::NOISE_RECORDS;
use super::commits::{Commits, DEFAULT_SECONDS};
use super::flow::Stretch;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Backlog {
    None,
    /// A group that commits seldom would show the same lag.
    Perhaps,
    Certain,
}

/// The most lag of a consumer that keeps up: an interval's input, a few seconds more, and chance.
pub fn explained_lag(input: f64, interval: f64) -> f64 {
    let records = input.max(0.0) * (interval.max(DEFAULT_SECONDS) + DEFAULT_SECONDS);
    records + 3.0 * records.sqrt() + NOISE_RECORDS
}

pub fn at_end(stretch: &Stretch, lag: f64, input: f64, commits: Commits) -> Backlog {
    if lag <= explained_lag(input, 0.0) {
        Backlog::None
    } else if last_commit_fell_short(stretch, input) {
        Backlog::Certain
    } else if lag <= explained_lag(input, commits.bound) {
        Backlog::None
    } else if lag > explained_lag(input, commits.longest) {
        Backlog::Certain
    } else if came_back_from(stretch, lag, input) {
        Backlog::None
    } else {
        Backlog::Perhaps
    }
}

/// However seldom it commits, a consumer that keeps up commits all that it had at the snapshot
/// before.
fn last_commit_fell_short(stretch: &Stretch, input: f64) -> bool {
    let points = stretch.committed.points();
    stretch.committed.rises().last().is_some_and(|&index| {
        let end_before = stretch.log_end.at(points[index - 1].0);
        end_before.is_some_and(|end| end - points[index].1 > explained_lag(input, 0.0))
    })
}

/// Whether lag was about as high before, and has lately been down to nothing.
fn came_back_from(stretch: &Stretch, lag: f64, input: f64) -> bool {
    let Some((from, to)) = stretch.committed.ends() else { return false };
    let history = stretch.lag.between(from, to);
    let is_low = |point: &(f64, f64)| point.1 <= explained_lag(input, 0.0);
    history.points().iter().rposition(is_low).is_some_and(|index| {
        let (before, low) = (&history.points()[..index], history.points()[index]);
        low.0 >= (from + to) / 2.0 && before.iter().any(|point| point.1 >= 0.9 * lag)
    })
}
