//! When samples are taken.

use crate::model::{Metric, Scenario};
use crate::sim::check::Sample;
use crate::units::{Nanos, SECOND};

/// Enough for a least-squares slope.
const SAMPLES_IN_WINDOW: u64 = 32;

/// More sharp falls in a rate than this are a pattern, and too many to sample.
const MAX_FALLS: usize = 100;

/// The times of events and of the ends of bursts, in order. Lag tends to turn there.
pub fn breaks(scenario: &Scenario) -> Vec<Nanos> {
    // No event changes a producer's profile.
    let steps =
        scenario.setup.producers.iter().flat_map(|producer| producer.profile.array_windows());
    let falls = steps.filter(|[before, after]| after.1 < 0.9 * before.1).map(|[_, after]| after.0);
    let mut times: Vec<Nanos> = falls.filter(|&time| time < scenario.duration).collect();
    if times.len() > MAX_FALLS {
        times.clear();
    }
    times.extend(scenario.timeline.iter().map(|event| event.at));
    times.sort_unstable();
    times
}

/// From zero to the end: an even grid, and the breaks, and each time that a check names.
pub fn sample_times(scenario: &Scenario, series: usize) -> Vec<Nanos> {
    let end = scenario.duration;
    let step = round_step(end, (200_000 / series.max(1) as u64).clamp(20, 600));
    let mut times: Vec<Nanos> = (0..end.div_ceil(step)).map(|index| index * step).collect();
    times.push(end);
    for time in breaks(scenario) {
        times.push(time);
        if step > SECOND {
            times.push(time + SECOND);
        }
    }
    for query in scenario.checks.iter().map(|check| &check.query) {
        let (from, to) = (query.from.unwrap_or(0), query.to.unwrap_or(end));
        times.extend([from, to]);
        let fine = to.saturating_sub(from) / SAMPLES_IN_WINDOW;
        if query.metric == Metric::LagSlope && fine < step {
            times.extend((1..SAMPLES_IN_WINDOW).map(|index| from + index * fine));
        }
    }
    times.retain(|&time| time <= end);
    times.sort_unstable();
    times.dedup();
    assert!(times.len() <= Sample::MAX.into(), "the reader limits events and checks");
    times
}

/// The least round span that divides `duration` into at most `parts`.
pub fn round_step(duration: Nanos, parts: u64) -> Nanos {
    let fractions = (0..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let minutes = [1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 360, 720, 1440].map(|count| count * 60);
    let seconds = [1, 2, 5, 10, 15, 30].into_iter().chain(minutes).map(|count| count * SECOND);
    let least = duration.div_ceil(parts);
    fractions.chain(seconds).find(|&step| step >= least).unwrap_or(least)
}
