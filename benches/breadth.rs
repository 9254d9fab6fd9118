//! Times every case in `benches/cases`, and every command, at a usual size and at ten times that.
//! Prints the tables of `docs/performance.md`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use skewsim::units::SECOND;
use skewsim::{Overrides, scenario};

fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cases")
}

fn seconds_for(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The case's title, and nanoseconds for each record that a group reads, at `scale` times its length.
fn time_case(path: &Path, scale: u64) -> (String, f64) {
    let usual = scenario::load(path, &Overrides::default()).unwrap();
    let set = vec![format!("duration={}s", scale * usual.duration / SECOND)];
    let scenario = scenario::with_overrides(&usual, &Overrides { set, seed: None }).unwrap();
    let mut records = 0;
    let seconds = seconds_for(|| {
        let observed = skewsim::run(scenario).unwrap().observations;
        records = observed.all.offered.last() * observed.groups.len() as u64;
    });
    (usual.title, 1e9 * seconds / records as f64)
}

fn engine() {
    println!("| Case | ns a record | × W1 | Tenfold: ns a record | × W1 | Tenfold time |");
    println!("| --- | --: | --: | --: | --: | --: |");
    let mut files: Vec<_> = cases().read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    for file in files {
        // W1 is timed beside each case, since a shared machine's speed drifts.
        let (_, w1) = time_case(&cases().join("w1-a.toml"), 2);
        let ((title, usual), (_, large)) = (time_case(&file, 1), time_case(&file, 10));
        let (ratios, growth) = ([usual / w1, large / w1], 10.0 * large / usual);
        let [usual_ratio, large_ratio] = ratios;
        println!(
            "| {title} | {usual:.0} | {usual_ratio:.1} | {large:.0} | {large_ratio:.1} | {growth:.1}× |"
        );
    }
}

/// Each line's `SIZE` is its usual size, and then ten times that.
const COMMANDS: [(&str, &str, u64); 8] = [
    ("`run --json`, 1 min of W1", "run CASES/w1-a.toml --json --set duration=SIZEs", 60),
    ("`run` with all files, the same", "run CASES/w1-a.toml --set duration=SIZEs", 60),
    ("`run` with all files, 180,000 records", "run --example crash --set duration=SIZEm", 5),
    (
        "`test`, 50 seeds of those",
        "test CASES/../../scenarios/failures/crash.toml --seeds SIZE",
        50,
    ),
    (
        "`compare` of two, 1 min of W1",
        "compare CASES/w1-a.toml CASES/w1-b.toml --set duration=SIZEs",
        60,
    ),
    ("`sweep` of 20 values", "sweep --example crash --vary seed=1..SIZE", 20),
    (
        "`plan` over 1..64, 1 min of W1",
        "plan CASES/w1-b.toml --set duration=SIZEs --vary topics.orders.partitions,groups.fulfilment.consumers=1..64",
        60,
    ),
    (
        "`explain`, 30 days at 10M/s",
        "explain CASES/w1-a.toml --set producers.checkout.rate=10M/s --set duration=SIZEd",
        30,
    ),
];

fn commands() {
    println!("\n| Command | Seconds | Tenfold |\n| --- | --: | --: |");
    let folder = tempfile::tempdir().unwrap();
    for (name, line, size) in COMMANDS {
        let [usual, large] = [size, 10 * size].map(|size| {
            let fill = |word: &str| {
                word.replace("SIZE", &size.to_string()).replace("CASES", cases().to_str().unwrap())
            };
            let mut command = Command::new(env!("CARGO_BIN_EXE_skewsim"));
            command.args(line.split(' ').map(fill)).current_dir(&folder);
            command.stdout(Stdio::null()).stderr(Stdio::null());
            seconds_for(|| {
                assert!(matches!(command.status().unwrap().code(), Some(0 | 1)), "{line}")
            })
        });
        println!("| {name} | {usual:.3} | {large:.3} |");
    }
}

fn main() {
    engine();
    commands();
}
