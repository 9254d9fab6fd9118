//! Planted incidents are simulated, exported as an operator would see them, and diagnosed.

use std::fmt::Write;

use skewsim::RunResult;
use skewsim::kafka::partition_for;
use skewsim::model::ProducerClient;
use skewsim::units::{SECOND, seconds};

use super::*;

/// 100/s on each partition, and 300/s of capacity for each two.
const HEALTHY: &str = r#"
duration = "5m"
topics.t.partitions = 8
producers.p = { rate = "800/s", record_size = "5kB" }
groups.g = { consumers = 4, capacity = "300/s" }
"#;

pub fn simulate(changes: &[&str], seed: u64) -> RunResult {
    let overrides =
        Overrides { set: changes.iter().map(|&change| change.into()).collect(), seed: Some(seed) };
    skewsim::run(scenario::parse(HEALTHY, &overrides).unwrap()).unwrap()
}

/// What `kafka-consumer-groups` would print at about these seconds.
pub fn snapshots(result: &RunResult, times: impl IntoIterator<Item = u64>) -> String {
    let run = &result.observations;
    let snapshot = |time: u64| {
        let sample = run.times.partition_point(|&at| at < time * SECOND);
        let now = run.times[sample];
        let owners: Vec<String> = (run.group_partitions.iter())
            .map(|group_partition| {
                let tenure = group_partition
                    .tenures
                    .iter()
                    .find(|tenure| (tenure.from..=tenure.to).contains(&now));
                // A member that is put out comes back under a new id.
                let joins = run.groups[0].incidents.iter().filter(|incident| {
                    incident.at <= now
                        && incident.kind == skewsim::observed::IncidentKind::PollOverrun
                });
                tenure
                    .map_or("-".into(), |tenure| format!("c{}-{}", tenure.consumer, joins.count()))
            })
            .collect();
        let rows = run.group_partitions.iter().zip(&owners).map(|(group_partition, owner)| {
            let end = run.all.produced[group_partition.partition].at(sample);
            (end - group_partition.committed_lag.at(sample), end, &owner[..])
        });
        describe(seconds(now).round() as u64, &rows.collect::<Vec<_>>())
    };
    times.into_iter().map(snapshot).collect()
}

fn run_csv(result: &RunResult) -> Vec<u8> {
    skewsim::report::csv::files(result)
        .into_iter()
        .find(|file| file.0 == "partitions.csv")
        .unwrap()
        .1
}

/// Two snapshots and a loop of them must both give `expected`. Two in which every member is behind
/// may need the commit interval for that.
#[track_caller]
fn planted(changes: &[&str], expected: &[Kind]) {
    for seed in 1..=3 {
        let result = simulate(changes, seed);
        // Out of step with the commits, as real snapshots are.
        let pair = snapshots(&result, [171 + seed, 293 - seed]).into_bytes();
        let series = snapshots(&result, (seed..300).step_by(17)).into_bytes();
        let mut of_pair = read(&pair);
        if expected == [Kind::SlowConsumers] && causes(&of_pair) == [Kind::Undecided] {
            says(&of_pair, &["as by default, the lag grows"]);
            of_pair =
                diagnose(&[pair], &Options { commit_interval: Some(5.0), ..Options::default() });
        }
        for found in [of_pair, read(series)] {
            assert_eq!(causes(&found), expected, "seed {seed}:\n{}", report(&found));
        }
    }
}

#[test]
fn a_healthy_group_has_no_finding() {
    planted(&[], &[]);
    planted(&["groups.g.capacity=220/s", "groups.g.service=exponential"], &[]);
    planted(&["producers.p.rate=4/s"], &[]);
}

#[test]
fn key_skew() {
    planted(
        &["producers.p.key=tenant_id", "producers.p.tenants.shares.acme=45%"],
        &[Kind::KeySkew],
    );
}

#[test]
fn slow_consumers_and_a_slow_downstream() {
    planted(&["groups.g.capacity=120/s"], &[Kind::SlowConsumers]);
    planted(&["downstreams.db={capacity=500}", "groups.g.downstream=db"], &[Kind::SlowConsumers]);
    planted(&["events.e={at='60s',set.groups.g.capacity=120}"], &[Kind::SlowConsumers]);
}

#[test]
fn one_slow_member() {
    planted(&["groups.g.slow_consumers={1=4}"], &[Kind::SlowMember]);
}

#[test]
fn a_bad_assignment() {
    planted(&["producers.p.weights=[200,200,60,60,70,70,70,70]"], &[Kind::BadAssignment]);
}

#[test]
fn a_stuck_partition() {
    let poison = "groups.g.failures.poison_offsets=[{topic='t',partition=5,offset=3000}]";
    planted(
        &[poison, "groups.g.assignment=[[0,1],[2,3],[4],[5],[6,7]]", "groups.g.consumers=5"],
        &[Kind::StuckPartition],
    );
}

#[test]
fn a_stopped_group() {
    planted(&["events.e={at='60s',set.groups.g.consumers=0}"], &[Kind::NoMembers]);
}

#[test]
fn a_rebalance_loop() {
    let result =
        simulate(&["groups.g.capacity=20/s", "groups.g.config.\"max.poll.interval.ms\"=10000"], 1);
    let found = read(snapshots(&result, (100..300).step_by(13)));
    assert!(causes(&found).contains(&Kind::RebalanceLoop), "{}", report(&found));
}

#[test]
fn only_a_history_tells_a_surge_from_a_slowdown() {
    let result = simulate(&["events.e={at='100s',set.producers.p.rate=1600}"], 1);
    for file in [snapshots(&result, (0..300).step_by(20)).into_bytes(), run_csv(&result)] {
        assert_eq!(causes(&read(file)), [Kind::InputSurge]);
    }
    // Under a minute of input waits, which a group that commits seldom would show as well.
    let options = Options { commit_interval: Some(5.0), ..Options::default() };
    assert_eq!(
        causes(&diagnose(&[snapshots(&result, [180, 300])], &options)),
        [Kind::SlowConsumers]
    );
}

#[test]
fn retention_loss() {
    let topic = "topics.t.config={'retention.ms'=60000,'segment.ms'=10000,'log.retention.check.interval.ms'=10000}";
    let result =
        simulate(&[topic, "groups.g.capacity=10/s", "groups.g.config.\"max.poll.records\"=10"], 1);
    assert_eq!(causes(&read(run_csv(&result)))[0], Kind::RetentionLoss);
    let found = read(snapshots(&result, (0..300).step_by(10)));
    assert_eq!(causes(&found)[0], Kind::RetentionLoss, "{}", report(&found));
}

#[test]
fn a_runs_own_csv_gives_back_its_rates() {
    let changes = [
        "producers.p.arrivals=steady",
        "producers.p.key=tenant_id",
        "producers.p.tenants.shares.acme=50%",
        "producers.p.reserve.acme=3",
        "groups.g.consumers=8",
    ];
    let found = read(run_csv(&simulate(&changes, 1)));
    assert_eq!(causes(&found), [Kind::KeySkew]);
    assert_eq!((inputs(&found)[3].round(), outputs(&found)[3].round()), (400.0, 300.0));
    assert!((lags(&found)[3] - 30_000.0).abs() <= 2.0);
}

// The simulator has no reset by hand and prints no dump, so these are planted by arithmetic.

#[test]
fn a_rewind_gives_no_negative_rate() {
    let before = describe(0, &[(90_000, 90_010, "a"), (500, 510, "b")]);
    let after = describe(60, &[(20_000, 96_010, "a"), (6500, 6510, "b")]);
    let found = read(before.clone() + &after);
    assert_eq!((causes(&found), outputs(&found)), (vec![Kind::Rewind], vec![-1.0, 100.0]));
    let later =
        read(before + &after + &describe(120, &[(50_000, 102_010, "a"), (12_500, 12_510, "b")]));
    assert_eq!(outputs(&later), [500.0, 100.0]);
    assert_eq!(later.groups[0].drain_time, Some(52_010.0 / 400.0));
}

#[test]
fn a_reset_is_no_change_of_output() {
    // Each member gets 150/s and handles 100/s throughout, and the first is set back at 600 s.
    for (back, last) in [(5000, 630), (5000, 1200), (9000, 1200), (50_000, 1200)] {
        let at = |time: u64| {
            let (commit, end) = (100_000 + 100 * time, 200_000 + 150 * time);
            let reset = commit - if time >= 600 { back } else { 0 };
            describe(time, &[(reset, end, "a"), (commit, end, "b")])
        };
        let found = read((0..=last).step_by(30).map(at).collect::<String>());
        finding(&found, Kind::Rewind);
        let mut outputs = found.groups[0].phases.iter().filter_map(|phase| phase.output_rate);
        assert!(outputs.all(|output| output == 200.0), "{}", report(&found));
    }
    // The output of the partition that was reset is unknown, so its input is set against none.
    let before = describe(0, &[(90_000, 200_000, "a"), (90_000, 200_000, "b")]);
    let after = describe(300, &[(0, 245_000, "a"), (120_000, 245_000, "b")]);
    says(&read(before + &after), &["150/s come in and 100/s go out"]);
}

#[test]
fn a_commit_below_the_start_of_the_log_is_loss() {
    let found = read(
        sample("rpk-describe-loop.txt")
            .replace("121311", "950000")
            .replace("924588", "954588")
            .replace("26460", "56460")
            .replace("926928", "956928")
            .replace("25200", "55200"),
    );
    assert_eq!(finding(&found, Kind::RetentionLoss).partitions, [1]);
    says(&found, &["51,872 records below"]);

    let earliest = "$ kafka-get-offsets.sh --topic t --time -2\nt:0:700\nt:1:0\n";
    let found = read(describe(0, &[(500, 5000, "a"), (500, 510, "b")]) + earliest);
    says(&found, &["p0 had its commit 200 records below"]);
}

#[test]
fn a_group_that_commits_nothing_is_not_many_stuck_partitions() {
    let at = |time: u64, rate: u64| {
        describe(time, &[(10, 5000 + rate * time, "a"), (10, 5000 + rate * time, "b")])
    };
    let stalled = |time, rate| causes(&read(at(0, rate) + &at(time, rate))) == [Kind::StalledGroup];
    // A commit every 60 s comes a little later than that.
    assert!(stalled(80, 100) && !stalled(60, 100));
    // Two seconds may well pass with no commit.
    assert!(!stalled(2, 100));
    // A handler that is fit for 1/s can take minutes over one poll, but never more than five.
    assert!(!stalled(60, 1) && stalled(300, 1));
}

#[test]
fn misplaced_keys_are_traced_to_their_cause() {
    use ProducerClient::*;
    let cause = |place: &dyn Fn(u32, &[u8]) -> u32| {
        let mut dump = String::new();
        for n in 0..1200 {
            let key = format!("key-{}", n / 2 % 300);
            let partition = place(n, key.as_bytes());
            writeln!(dump, r#"{{"partition":{partition},"offset":{n},"key":"{key}"}}"#).unwrap();
        }
        let found = read(dump);
        (causes(&found).first().copied(), report(&found))
    };
    assert_eq!(cause(&|_, key| partition_for(Java, key, 12)).0, None);
    let mixed = cause(&|n, key| partition_for([Java, Sarama][n as usize % 2], key, 12));
    assert!(mixed.0 == Some(Kind::HashMismatch) && mixed.1.contains("murmur2 or FNV-1a"));
    let grown = cause(&|n, key| partition_for(Librdkafka, key, if n < 600 { 9 } else { 12 }));
    assert!(grown.0 == Some(Kind::SplitKeys) && grown.1.contains("over 9 or over 12"));
    let dealt = cause(&|n, _| n % 12);
    assert!(dealt.0 == Some(Kind::SplitKeys) && dealt.1.contains("No client's hash"));
}
