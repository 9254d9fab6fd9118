//! The written scenario runs, and moves as the files did.

use skewsim::model::{Commit, ConsumerClient};
use skewsim::units::SECOND;

use super::incidents::{simulate, snapshots};
use super::*;

/// Runs the scenario for `seconds`, and holds each listed partition to its slope within 2%.
#[track_caller]
fn reproduces(found: &Diagnosis, seconds: f64, slopes: &[(usize, f64)]) -> String {
    let replica = found.replica(None).unwrap();
    let overrides = Overrides { set: vec![format!("duration={seconds}s")], seed: None };
    let rows =
        skewsim::run(scenario::parse(&replica.text, &overrides).unwrap()).unwrap().partition_rows();
    for &(partition, expected) in slopes {
        let slope =
            (rows[partition].lag as f64 - found.partitions[partition].lag.unwrap()) / seconds;
        assert!(
            (slope / expected - 1.0).abs() <= 0.02,
            "p{partition} moves at {slope} in:\n{}",
            replica.text
        );
    }
    assert!(replica.replay.as_ref().unwrap().worst_error <= 0.02, "{replica:?}");
    replica.text
}

#[test]
fn a_hot_partition_by_weights() {
    let found =
        diagnose(&["describe-skew-t0.txt", "describe-skew-t1.txt"].map(sample), &apart(60.0));
    let text = reproduces(&found, 300.0, &[(4, 1450.0)]);
    assert!(text.contains("weights = [230, 414, 71, 233, 2633, 317, 234, 88]"), "{text}");
    let is_value = |line: &&str| {
        line.contains(" = ") && !["#", "title", "topic "].iter().any(|s| line.starts_with(s))
    };
    for line in text.lines().filter(is_value) {
        assert!(line.contains("# measured") || line.contains("# assumed"), "{line}");
    }
}

#[test]
fn a_hot_partition_by_its_real_keys() {
    let files = [
        "describe-skew-t0.txt",
        "describe-skew-t1.txt",
        "keys-uniq-c.txt",
        "java-consumer.properties",
    ];
    let text = reproduces(&diagnose(&files.map(sample), &apart(60.0)), 300.0, &[(4, 1450.0)]);
    assert!(
        text.contains("tenants.shares = { tenant-017 = 0.56872 }")
            && text.contains("tenant-007 = 20\n"),
        "{text}"
    );
}

#[test]
fn slow_consumers() {
    let found =
        diagnose(&["describe-slow-t0.txt", "describe-slow-t1.txt"].map(sample), &apart(120.0));
    let slopes = [150.0, 165.0, 140.0, 155.0, 142.0, 148.0];
    // Long, since the lag at the end is off by up to one fetch.
    reproduces(&found, 3600.0, &slopes.into_iter().enumerate().collect::<Vec<_>>());
}

#[test]
fn a_stuck_partition() {
    reproduces(&read(sample("describe-stuck-loop.txt")), 300.0, &[(4, 118.0)]);
}

#[test]
fn backlogs_that_drain() {
    let rpk = diagnose(
        &["rpk-describe-loop.txt", "librdkafka.properties"].map(sample),
        &Options::default(),
    );
    reproduces(&rpk, 200.0, &[(0, -30.0), (1, -28.0), (2, -32.0), (3, -30.0)]);
    let prometheus = read(sample("prometheus-query-range.json"));
    reproduces(&prometheus, 200.0, &[(0, -60.0), (1, -56.0), (2, -62.0), (3, -58.0)]);
}

#[test]
fn simulated_incidents_come_round_again() {
    for changes in [
        &[
            "producers.p.key=tenant_id",
            "producers.p.tenants.shares.acme=60%",
            "groups.g.assignment=round_robin",
        ][..],
        &["groups.g.consumers=8", "groups.g.slow_consumers={1=6}"],
        &["groups.g.consumers=0"],
    ] {
        let found = read(snapshots(&simulate(changes, 1), [100, 300]));
        let growing =
            found.partitions.iter().enumerate().filter(|(_, row)| row.status.has_backlog());
        let slopes: Vec<_> = growing.map(|(index, row)| (index, row.lag_slope.unwrap())).collect();
        assert!(!slopes.is_empty());
        reproduces(&found, 600.0, &slopes);
    }
}

#[test]
fn odd_names_and_gaps_make_a_valid_scenario() {
    let rows = |n: u64| {
        format!(
            "GROUP|TOPIC|PARTITION|CURRENT-OFFSET|LOG-END-OFFSET|LAG|CONSUMER-ID\n\
             a'b] # c|x.v1|2|{n}|{}|{}|m\na'b] # c|y|0|7|7|0|m\n",
            3 * n,
            2 * n
        )
    };
    let replica = diagnose(&[rows(6000), rows(12_000)], &apart(60.0)).replica(None).unwrap();
    let setup = scenario::parse(&replica.text, &Overrides::default()).unwrap().setup;
    assert_eq!(setup.groups[0].name, "a'b] # c");
    assert_eq!(
        (&setup.topics[0].name[..], &setup.topics[0].backlog[..]),
        ("x.v1", &[(2, 24_000)][..])
    );
    assert!(replica.replay.unwrap().worst_error <= 0.02);
}

fn pricer_with(more: &str) -> Diagnosis {
    diagnose(&[&sample("compose-prefix.txt"), more], &Options::default())
}

#[test]
fn settings_that_a_run_would_refuse_become_comments() {
    for settings in
        ["heartbeat.interval.ms=60000", "queued.min.messages=9\nmax.poll.interval.ms=30000"]
    {
        let found = pricer_with(&format!("group.id=pricer\n{settings}"));
        let text = reproduces(&found, 300.0, &[(1, 600.0)]);
        assert!(text.contains("would refuse it:\n# config."), "{text}");
        assert!(
            diagnosis::replica(&found.replica(None).unwrap(), "f").contains("leaves out 1 setting")
        );
    }
}

#[test]
fn members_that_were_not_evicted_are_not_evicted_in_the_scenario() {
    // A full poll would take 5,000 / 300 = 17 s.
    let found = pricer_with("group.id=pricer\nmax.poll.records=5000\nmax.poll.interval.ms=10000");
    let text = reproduces(&found, 300.0, &[(1, 600.0)]);
    assert!(text.contains("# assumed: the settings allow 5000"), "{text}");
}

#[test]
fn retention_that_the_scenario_runs_into_is_a_finding_too() {
    let topic = |time| sample("topics-describe.txt").replace("3600000,", time);
    // The oldest record is 236,000 / 900 = 262 s old, and ages by two thirds of a second a second.
    says(&pricer_with(&topic("3600000,")), &["unread ones can go in about 83 min"]);
    let short = pricer_with(&topic("60000,segment.ms=1000,"));
    says(&short, &["unread ones can go at any time"]);
    assert!(short.replica(None).unwrap().replay.unwrap().worst_error <= 0.02);
}

#[test]
fn a_framework_is_the_client_of_its_scenario() {
    let cases = [
        ("streams.txt", ConsumerClient::Streams, Commit::Watermark { interval: 30 * SECOND }),
        ("connect.txt", ConsumerClient::Connect, Commit::Auto { interval: 60 * SECOND }),
    ];
    for (file, client, commit) in cases {
        let found = diagnose(&[sample(file)], &Options::default());
        let text = found.replica(None).unwrap().text;
        let scenario = scenario::parse(&text, &Overrides::default()).unwrap();
        let group = &scenario.setup.groups[0];
        assert_eq!((group.client, group.commit), (client, commit), "{text}");
    }
}

#[test]
fn input_beyond_one_default_producer_still_reaches_the_log() {
    // At 200 bytes a record, one Java producer sends a partition about 135,000 a second.
    let table = |seconds: u64| {
        let (commit, end) = (150_000 * seconds, 100_000 + 200_000 * seconds);
        format!(
            "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n\
             g t 0 {commit} {end} {} member /host client\n\n",
            end - commit
        )
    };
    let found = diagnose(&[table(60) + &table(120)], &apart(60.0));
    let overrides = Overrides { set: vec!["duration=5s".into()], seed: None };
    let scenario = scenario::parse(&found.replica(None).unwrap().text, &overrides).unwrap();
    let rows = skewsim::run(scenario).unwrap().partition_rows();
    assert!((rows[0].input_rate / 200_000.0 - 1.0).abs() < 0.01, "{rows:?}");
}

#[test]
fn an_autoscaler_of_pods_does_not_cut_the_members() {
    let ids: Vec<String> = (0..12).map(|number| format!("m{number}")).collect();
    let at = |time: u64| {
        let rows = ids.iter().map(|id| (100 * time, 50_000 + 150 * time, &id[..]));
        describe(time, &rows.collect::<Vec<_>>())
    };
    let keda = sample("scaledobject.yaml").replace("resizer", "g").replace("t: 10\n", "t: 8\n");
    let with = |settings: &[&str]| {
        diagnose(&[&[&(at(0) + &at(300))[..], &keda], settings].concat(), &Options::default())
    };
    for settings in [
        "spring.kafka.consumer.group-id=g\nspring.kafka.listener.concurrency=3",
        "spring.kafka.listener.concurrency=2\nspring.cloud.stream.bindings.in.group=g\n\
         spring.cloud.stream.bindings.in.consumer.concurrency=3",
        "application.id=g\nnum.stream.threads=3",
    ] {
        let group = &replica_setup(&with(&[settings])).groups[0];
        let pods = group.autoscaler.as_ref().unwrap().max;
        assert_eq!((group.consumers, group.consumers_per_pod, pods), (12, 3, 8), "{settings}");
    }
    let unknown = with(&[]);
    assert!(replica_setup(&unknown).groups[0].autoscaler.is_none());
    let told = diagnosis::replica(&unknown.replica(None).unwrap(), "f");
    assert!(told.contains("leaves out the autoscaler"), "{told}");
}

#[test]
fn the_observed_slope_is_that_of_the_whole_group() {
    // One backlog grows by 500/s, and the other by 10/s, which is too little to be sure of.
    let at = |time: u64| {
        let commit = 1000 * time;
        describe(time, &[(commit, 90_000 + 1500 * time, "a"), (commit, 90_000 + 1010 * time, "b")])
    };
    let replay = read(at(0) + &at(120)).replica(None).unwrap().replay.unwrap();
    assert_eq!(replay.observed_slope, 510.0);
    assert!((replay.simulated_slope - 510.0).abs() < 3.0, "{replay:?}");
}
