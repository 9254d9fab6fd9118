//! The verdict names a cause where it is at work, and nowhere else.

use crate::sandbox::Sandbox;

/// Whether the verdict has these words, with each set of changes.
#[track_caller]
fn assert_told(scenario: &str, words: &str, cases: &[(&str, bool)]) {
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    for &(set, is_told) in cases {
        let line = format!("run it.toml --json --set {}", set.replace(' ', " --set "));
        let verdict = sandbox.run(&line).exits(0).json()["verdict"].to_string();
        assert_eq!(verdict.contains(words), is_told, "with {set}: {verdict}");
    }
}

#[test]
fn a_hot_key_holds_up_other_keys_only_where_there_are_some() {
    let scenario = r#"
        duration = "1m"
        topics.t.partitions = 1
        producers.p = { rate = 1000, key = "tenant_id", tenants = { count = 1, shares.acme = 0.8 } }
        groups.g = { consumers = 4, capacity = 400, delivery = "key_shared" }"#;
    let alone = "producers.p.tenants.shares.acme=1";
    // Among 16 partitions, the two keys have one each.
    let cases = [("seed=1", true), (alone, false), ("topics.t.partitions=16", false)];
    assert_told(scenario, "other keys there waited", &cases);
    assert_told(&scenario.replace("key_shared", "message_groups"), "whole queue", &cases[..2]);
}

const FETCHES: &str = r#"
    duration = "1m"
    topics.t.partitions = 1
    producers.p = { rate = 100, record_size = "1000B" }
    groups.g = { consumers = 1, capacity = 10_000, config."fetch.min.bytes" = 2_000_000 }"#;

#[test]
fn latency_is_put_down_to_fetch_min_bytes_where_that_makes_it() {
    let words = "at the broker: each fetch waits for fetch.min.bytes";
    let cases = [
        // A record waits for half of 500 ms, or for half of the 200 ms in which 20 kB come.
        ("seed=1", true),
        ("groups.g.config.fetch.min.bytes=20000", true),
        // One record is enough, or one of the producer's batches.
        ("groups.g.config.fetch.min.bytes=500", false),
        ("groups.g.config.fetch.min.bytes=10000 producers.p.config.linger.ms=150", false),
        // A poll takes four times the longest wait.
        ("groups.g.batch_time=2s", false),
    ];
    assert_told(FETCHES, words, &cases);
}

#[test]
fn the_fetch_settings_that_are_named_are_those_that_made_the_wait() {
    // Records wait 250 ms for five sixths of the run, and then 5 ms at most.
    let lowered = r#"
        events.lower = { at = "50s", set.groups.g.config = { "fetch.min.bytes" = 5000, "fetch.max.wait.ms" = 10 } }
        events.roll = { at = "50s", rolling_restart.downtime = "100ms" }"#;
    let scenario = format!("{FETCHES}{lowered}");
    assert_told(&scenario, "fetch.min.bytes (2 MB)", &[("groups.g.static_members=true", true)]);
}

#[test]
fn a_backlog_is_put_down_to_fetch_min_bytes_where_no_fetch_can_fill() {
    // 1 MiB every 500 ms is 2,097 records a second.
    let cases = [
        ("seed=1", true),
        ("groups.g.client=librdkafka", true),
        // The consumer is too slow, and its backlog fills each fetch at once.
        ("groups.g.capacity=3000 groups.g.config.fetch.min.bytes=1000000", false),
        // It takes 10 s over each fetch, beside which the wait is nothing.
        ("groups.g.capacity=100", false),
    ];
    assert_told(&FETCHES.replace("rate = 100", "rate = 5000"), "fetch.min.bytes", &cases);
}

#[test]
fn writes_are_put_down_to_min_insync_replicas_where_too_few_are_left() {
    let scenario = r#"
        duration = "30s"
        brokers = { b1 = {}, b2 = {}, b3 = {} }
        topics.t = { partitions = 1, config = { "replication.factor" = 2, "min.insync.replicas" = 2 } }
        producers.p = { rate = 100, config = { "delivery.timeout.ms" = 5000, "request.timeout.ms" = 2000 } }
        groups.g = { consumers = 1, capacity = 1000 }
        events.down = { at = "5s", broker_restart = { broker = "b1", downtime = "15s", clean = true } }"#;
    let words = "1 partition fell below min.insync.replicas (2) after 5 seconds, which held up every write there for 15 seconds";
    assert_told(scenario, words, &[("seed=1", true)]);
    let cases = [
        // Writes fail here too, but for want of a leader.
        ("topics.t.config.replication.factor=3 events.down.broker_restart.clean=false", false),
        ("topics.t.config.replication.factor=1 topics.t.config.min.insync.replicas=1", false),
        // The partition is on the other two.
        ("events.down.broker_restart.broker=b3", false),
    ];
    assert_told(scenario, "min.insync.replicas", &cases);
}

#[test]
fn partitions_that_get_their_replicas_back_sooner_are_not_counted_with_the_rest() {
    let scenario = r#"
        duration = "40s"
        brokers = { b1 = {}, b2 = {}, b3 = {}, b4 = {}, b5 = {}, b6 = {} }
        topics.t = { partitions = 6, config = { "replication.factor" = 2, "min.insync.replicas" = 2 } }
        producers.p.rate = 100
        groups.g = { consumers = 4, capacity = 1000 }
        events.short = { at = "5s", broker_restart = { broker = "b1", downtime = "2s" } }
        events.long = { at = "5s", broker_restart = { broker = "b4", downtime = "25s" } }"#;
    // Each broker leads one partition and follows one.
    let words = "2 partitions fell below min.insync.replicas (2) after 5 seconds, which held up every write there for 25 seconds";
    assert_told(scenario, words, &[("seed=1", true)]);
}

const OUTAGE: &str = r#"
    duration = "1m"
    brokers = { b1 = {}, b2 = {}, b3 = {} }
    topics.t = { partitions = 6, config."replication.factor" = 1 }
    producers.p.rate = 1200
    groups.g = { consumers = 6, handler_time = "0.2ms" }
    events.down = { at = "5s", broker_restart = { broker = "b2", downtime = "40s" } }"#;

#[test]
fn a_flood_is_put_down_to_an_outage_that_outlasts_the_delivery_timeout() {
    let impatient = "producers.p.config.delivery.timeout.ms=20000 \
                     producers.p.config.request.timeout.ms=1000 groups.g.handler_time=1ms";
    assert_told(OUTAGE, "the records that event down held up", &[(impatient, true)]);
}

#[test]
fn the_lag_in_a_headline_is_that_of_the_partitions_that_it_counts() {
    // Each partition gets 25 s of its input at once. Only some take over a second to work that off.
    let changes = "topics.t.config.replication.factor=3 topics.t.config.min.insync.replicas=3 \
                   events.down.broker_restart.downtime=24800ms producers.p.config.acks=1";
    let sandbox = Sandbox::with(&[("it.toml", OUTAGE)]);
    let line = format!("run it.toml --json --set {}", changes.replace(' ', " --set "));
    let headline = sandbox.run(&line).json()["verdict"]["headline"].to_string();
    assert!(headline.contains("Lag on 6 partitions peaks at 29,"), "{headline}");
}

#[test]
fn records_behind_a_gap_that_never_fills_lead_the_verdict_and_pass_no_bound() {
    let scenario = r#"
        duration = "1m"
        topics.t.partitions = 1
        producers.p.rate = 500
        groups.g = { consumers = 1, capacity = 1000, merger = true, failures = { poison = "1%", retries = 0 } }
        checks.worst = { metric = "latency_max", max = "2m" }"#;
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    let headline = sandbox.run("run it.toml --json").json()["verdict"]["headline"].to_string();
    assert!(headline.contains("the merger waits for a record that will never come"), "{headline}");
    sandbox.run("test it.toml").exits(1);
    sandbox.run("test it.toml --set groups.g.merger=false").exits(0);
}

#[test]
fn a_handful_of_waiting_records_cannot_raise_the_p99_of_a_long_run() {
    // With this seed the run ends just as a consumer that is 83% busy has a few too many waiting.
    let scenario = r#"
        duration = "20m"
        topics.orders.partitions = 12
        producers.shop.rate = "100/s"
        groups.billing = { consumers = 3, capacity = "40/s" }
        checks.quick = { metric = "latency_p99", max = "1s" }"#;
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    assert_eq!(sandbox.run("run it.toml --json").json()["verdict"]["outcome"], "draining");
    sandbox.run("test it.toml").exits(0);
}

#[test]
fn a_drain_at_the_mean_rate_of_bursts_is_not_given_as_the_drain_time() {
    // The 46,200 records are gone after 12 minutes, before the next burst.
    let scenario = r#"
        duration = "10m"
        topics.t.partitions = 1
        producers.p = { rate = 50, bursts = { factor = 10, time = "2m", at = "1m", every = "15m" } }
        groups.g = { consumers = 1, capacity = 115 }"#;
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    let answer = |more| sandbox.run(&format!("explain it.toml --json{more}")).json().to_string();
    assert!(answer("").contains("a lull can end it much sooner"));
    assert!(answer(" --set duration=930s").contains("it drains 12 minutes later"));
}

#[test]
fn a_flood_that_has_not_waited_long_by_the_end_is_no_sign_of_keeping_up() {
    // 2,000 records are over half an hour of work.
    let rows: String = (0..2000).map(|row| format!("{},a\n", f64::from(row) / 400.0)).collect();
    let scenario = r#"
        duration = "10s"
        topics.t.partitions = 1
        producers.p.trace.file = "rows.csv"
        groups.g = { consumers = 1, handler_time = "1s" }"#;
    let sandbox =
        Sandbox::with(&[("it.toml", scenario), ("rows.csv", &format!("time,key\n{rows}"))]);
    assert_eq!(sandbox.run("run it.toml --json").json()["verdict"]["outcome"], "undecided");
}
