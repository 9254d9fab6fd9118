//! How much a run holds. It counts the whole process's heap, so it is one test in its own binary.

use peak_alloc::PeakAlloc;
use skewsim::{Cap, Error, Overrides, RunResult, Shortage, scenario};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const STABLE: &str = r#"
    topics.orders.partitions = 4
    producers.shop = { rate = "20k/s", orders.lifetime = "1s" }
    groups.billing = { consumers = 4, capacity = "8000/s", service = "exponential" }
    events.oom = { at = "10s", crash = { consumer = 0, restart_after = "1s" } }
"#;

/// The result, and the most bytes held on the way.
fn run(set: &[&str]) -> (Result<RunResult, Error>, f64) {
    let set = set.iter().map(ToString::to_string).collect();
    let scenario = scenario::parse(STABLE, &Overrides { set, seed: None }).unwrap();
    HEAP.reset_peak_usage();
    let before = HEAP.current_usage();
    (skewsim::run(scenario), (HEAP.peak_usage() - before) as f64)
}

#[test]
fn memory_follows_the_backlog_and_not_the_length() {
    // Both lengths are past the point where blocks and histograms reach their full size.
    let calm = "remove=events.oom";
    let (short, long) = (run(&["duration=45m", calm]).1, run(&["duration=150m", calm]).1);
    // Keeping even a byte for each of its 25 million further orders would be far more.
    assert!(long < short + 1e6, "{short} bytes grew to {long}");
    let (short, long) = (run(&["duration=45m"]).1, run(&["duration=150m"]).1);
    assert!(long < short + 2e6, "with a crash, {short} bytes grew to {long}");

    let overloaded = "groups.billing.capacity=100";
    let (result, peak) = run(&["duration=20m", calm, overloaded]);
    let bytes_per_record = peak / result.unwrap().metric("lag").unwrap();
    assert!(bytes_per_record < 6.0, "{bytes_per_record} bytes for each queued record");

    // The shorter run is too near the limit to be refused before it starts.
    for (duration, most) in [("duration=11m", 1.1 * 64.0 * 1024.0 * 1024.0), ("duration=10h", 1e6)]
    {
        let (result, peak) = run(&[duration, calm, overloaded, "memory_limit=64MiB"]);
        assert!(matches!(result, Err(Error::OutOfMemory(Shortage { cap: Cap::Scenario, .. }))));
        assert!(peak < most, "{peak} bytes under a limit of 64 MiB with {duration}");
    }
}
