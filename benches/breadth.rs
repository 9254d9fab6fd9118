//! Times every case in `benches/cases` at its usual size, ten times as long and ten times as wide.
//! Prints a table of `docs/performance.md`. An argument selects the cases whose file name has it.

use std::path::Path;
use std::time::Instant;

use skewsim::model::Rest;
use skewsim::units::SECOND;
use skewsim::{Overrides, Scenario, scenario};

const ROUNDS: usize = 3;

fn load(path: &Path) -> Scenario {
    scenario::load(path, &Overrides::default()).unwrap()
}

fn with(usual: &Scenario, set: Vec<String>) -> Scenario {
    scenario::with_overrides(usual, &Overrides { set, seed: None }).unwrap()
}

fn longer(usual: &Scenario) -> Scenario {
    with(usual, vec![format!("duration={}s", 10 * usual.duration / SECOND)])
}

/// Ten times the traffic, and so the open orders, and ten times all that serves it.
fn wider(usual: &Scenario) -> Scenario {
    let (setup, mut set) = (&usual.setup, Vec::new());
    for producer in &setup.producers {
        set.push(format!("producers.{}.rate={}", producer.name, 10.0 * producer.rate));
        if let Rest::Numbered { count, .. } = producer.tenants.rest {
            // The named tenants count towards the limit.
            let count = 10 * count - producer.tenants.named.len() as u32;
            set.push(format!("producers.{}.tenants.count={count}", producer.name));
        }
    }
    for topic in &setup.topics {
        set.push(format!("topics.{}.partitions={}", topic.name, 10 * topic.partitions));
    }
    for group in &setup.groups {
        set.push(format!("groups.{}.consumers={}", group.name, 10 * group.consumers));
    }
    for downstream in &setup.downstreams {
        set.push(format!(
            "downstreams.{}.capacity={}",
            downstream.name,
            10.0 * downstream.capacity
        ));
    }
    with(usual, set)
}

/// Nanoseconds for each record that a group reads.
fn time(scenario: &Scenario) -> f64 {
    let start = Instant::now();
    let observed = skewsim::run(scenario.clone()).unwrap().observations;
    let records = observed.all.offered.last() * observed.groups.len() as u64;
    start.elapsed().as_nanos() as f64 / records as f64
}

fn main() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cases");
    let wanted = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    let mut files: Vec<_> = cases.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.retain(|file| file.file_name().unwrap().to_str().unwrap().contains(&wanted));
    files.sort();
    let w1 = load(&cases.join("w1-a.toml"));
    println!("| Case | ns a record | × W1 | Longer: × W1 | Time | Wider: × W1 | Time |");
    println!("| --- | --: | --: | --: | --: | --: | --: |");
    for usual in files.iter().map(|file| load(file)) {
        let runs = [&w1, &usual, &longer(&usual), &wider(&usual)];
        // A shared machine only ever slows a run down, so the quickest of a few in turns counts.
        let mut best = [f64::INFINITY; 4];
        for _ in 0..ROUNDS {
            best.iter_mut().zip(runs).for_each(|(best, run)| *best = best.min(time(run)));
        }
        let [w1, base, long, wide] = best;
        let tenfold = |ns: f64| format!("{:.1} | {:.0}×", ns / w1, 10.0 * ns / base);
        let (title, ratio) = (&usual.title, base / w1);
        println!("| {title} | {base:.0} | {ratio:.1} | {} | {} |", tenfold(long), tenfold(wide));
    }
}
