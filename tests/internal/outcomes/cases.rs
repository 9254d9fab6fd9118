//! Small scenarios that are easily misjudged, each with its answer on paper.

use skewsim::metrics::{Course, Stall, Tone};
use skewsim::model::Outcome;
use skewsim::scenario;

use super::{assert_near, assert_says, chart_title, course, overrides, run, run_text, words};

#[test]
fn an_overload_that_is_spread_thinly_never_drains() {
    // 15/s against 10/s leave two or three records on each of 240 partitions.
    let result = run("thin-overload", &[]);
    assert_eq!((result.outcome(), result.passed()), (Outcome::FallingBehind, false));
    assert_says(&result.verdict().headline, "240 partitions of consumer 0");
}

#[test]
fn a_backlog_that_is_spread_thinly_takes_its_time_to_drain() {
    // 600 records at 20/s less 15/s take 120 s, and the last 15 of them are no backlog.
    let set = [
        "duration=6m",
        "producers.shop.arrivals=steady",
        "events.fix={at='2m',set.groups.billing.capacity=20}",
    ];
    let result = run("thin-overload", &set);
    assert_eq!(result.outcome(), Outcome::Recovered);
    assert_near(result.metric("drain_time").unwrap(), 118.0, 3.0);
    assert_says(&words(&result), "It turns with event fix, at 2 min.");
}

#[test]
fn a_dead_group_is_stalled_however_few_records_wait_and_whatever_drained_before() {
    for case in ["second-backlog", "dead-and-expired", "quiet-dead-group"] {
        let result = run(case, &[]);
        assert_eq!(course(&result), Course::Stalled(Stall::NoConsumer), "{case}");
        assert_eq!((result.verdict().tone, result.passed()), (Tone::Failing, false), "{case}");
    }
}

#[test]
fn a_consumer_that_is_due_back_is_no_stall() {
    let result = run("second-backlog", &["events.dies.crash.restart_after=20m"]);
    assert_eq!((result.outcome(), result.passed()), (Outcome::Undecided, false));
    assert_says(&result.verdict().headline, "A run of 60 minutes should tell");
}

#[test]
fn batches_that_fill_the_idle_time_are_stable() {
    // 39/s a consumer at 20 ms each, and 200 ms for a full poll of 500, are 80%.
    for seed in 349..355 {
        let result = run("stable-batches", &[&format!("seed={seed}")]);
        assert!(result.outcome() <= Outcome::Draining, "{}", words(&result));
    }
    assert_eq!(run("stable-batches", &[]).outcome(), Outcome::KeepsUp);
    // 500/s a consumer at 1 ms each, and 10 ms for a full poll.
    let result = run("batch-writer", &[]);
    assert_near(result.metric("load").unwrap(), 0.51, 0.01);
    assert!(result.metric("utilisation").unwrap() > 0.99);
}

#[test]
fn a_record_that_outlasts_every_poll_interval_is_a_stall() {
    let result = run("endless-redelivery", &[]);
    assert_eq!(course(&result), Course::Stalled(Stall::RedeliveryLoop));
    // Before the loop has turned twice, it is neither healthy nor known to be endless.
    for duration in ["duration=4m", "duration=6m"] {
        assert_eq!(run("endless-redelivery", &[duration]).outcome(), Outcome::Undecided);
    }
}

#[test]
fn a_lower_bound_proves_a_minimum_and_no_maximum() {
    let passes = |bounds: &str| {
        let check = format!("checks.c={{metric='latency_p99',{bounds}}}");
        run("lower-bound", &[&check]).check("c").unwrap().passed
    };
    let bounds = ["max='15s'", "near='12s',within='2s'", "min='10s'"];
    assert_eq!(bounds.map(passes), [false, false, true]);
}

#[test]
fn the_oldest_record_is_seen_at_its_oldest_between_two_samples() {
    // With nothing held back or left over, the highest age is the longest wait.
    let result = run("age-between-samples", &["duration=13h"]);
    let longest = result.metric("latency_max").unwrap();
    assert_eq!(result.metric("peak_lag_age").unwrap(), longest);
    assert_says(&chart_title(&result, "lag-age"), &skewsim::units::format::duration(longest));
    // The midday burst is 4 × 600/s over 6 consumers of 160/s.
    let title = chart_title(&result, "input");
    let factor = title.split_once("/s, ").and_then(|it| it.1.split_once('×')).expect(&title).0;
    assert_near(factor.parse().unwrap(), 2.5, 0.1);
}

#[test]
fn the_oldest_record_is_found_behind_younger_ones() {
    // Half of 100/s is held to 10/s, so at 50 s a record from 10 s is let through. The consumer takes
    // 30/s of the 60/s: its next record was appended at 25 s, and beside it is one from 5 s.
    let text = "duration = '50s'\ntopics.t.partitions = 1\n\
        producers.p = { rate = 100, arrivals = 'steady', key = 'tenant_id', tenants.shares.acme = '50%' }\n\
        groups.g = { consumers = 1, capacity = 30 }\n\
        events.quota = { at = 0, throttle = { tenant = 'acme', limit = 10, excess = 'defer' } }";
    for end in 500..510 {
        let scenario = scenario::parse(text, &overrides(&[&format!("duration={end}00ms")]));
        let age = skewsim::run(scenario.unwrap()).unwrap().metric("lag_age").unwrap();
        assert_near(age, 0.9 * f64::from(end) / 10.0, 0.5);
    }
}

#[test]
fn loss_leads_the_verdict_as_one_figure() {
    // Two of the seven days have expired, but for the hour of each partition's oldest segment.
    let earliest = run("expired-backlog", &[]);
    let [lost, expired, skipped] =
        ["lost", "expired", "skipped"].map(|it| earliest.metric(it).unwrap());
    assert_near(lost, 2.0 * 86_400.0 - 1800.0, 2100.0);
    assert_eq!((expired, skipped), (lost, 0.0));
    let figure = skewsim::units::format::number(lost);
    assert!(earliest.verdict().headline.starts_with(&figure), "{}", words(&earliest));
    assert_says(&chart_title(&earliest, "lag"), "lost");

    // A reset to the end passes over the five days that are still there.
    let latest = run("expired-backlog", &["groups.g.config.'auto.offset.reset'=latest"]);
    assert_near(latest.metric("lost").unwrap(), 7.0 * 86_400.0, 10.0);
    assert_eq!(latest.metric("expired").unwrap(), expired);
    assert_says(&latest.verdict().headline, "skipped by the group");
}

#[test]
fn the_verdict_names_the_autoscaler() {
    let flaps = run("autoscaler-flaps", &[]);
    assert_says(&words(&flaps), "swings between 4 and 24 consumers");
    assert_says(&words(&flaps), "Lag on 24 partitions");
    assert_eq!(chart_title(&flaps, "heat-map"), "All 24 partitions fall behind");

    // Two consumers have two partitions each: 41.7/s against 35/s. 24 ÷ 22 is within 10% of 1.
    let stuck = run("autoscaler-stuck", &[]);
    assert_eq!(stuck.outcome(), Outcome::FallingBehind);
    assert_says(&words(&stuck), "held at 22 consumers for 24 partitions");
}

#[test]
fn the_verdict_names_the_broker_and_its_partition() {
    let words = words(&run("stalled-broker", &[]));
    for part in [
        "Lag on partition 1 peaks",
        "From 15 min to 15 min 15 s",
        "broker b2",
        "end of event restart",
    ] {
        assert_says(&words, part);
    }
}

#[test]
fn a_pool_that_long_waits_fill_never_drains() {
    // 6 an hour fill 50 workers in 8.3 hours, and 1/s waits for the other 15.7.
    let result = run("held-workers", &[]);
    assert_eq!(result.outcome(), Outcome::FallingBehind);
    assert_near(result.worst_backlog().unwrap().left as f64, 56_400.0, 1000.0);
}

#[test]
fn a_later_and_lower_backlog_that_is_still_draining_has_its_own_peak() {
    // 100/s wait from 10 s to 40 s and from 100 s to 120 s, and each time leave at 100/s.
    let text = "duration = '130s'\nnetwork = false\ntopics.t.partitions = 1\n\
        producers.p = { rate = 100, arrivals = 'steady' }\n\
        groups.g = { consumers = 1, capacity = 200 }\n\
        events.first = { at = '10s', pause = { consumer = 0, time = '30s' } }\n\
        events.second = { at = '100s', pause = { consumer = 0, time = '20s' } }";
    let result = skewsim::run(scenario::parse(text, &overrides(&[])).unwrap()).unwrap();
    let peak = result.worst_backlog().unwrap().peak;
    assert_near(peak.lag as f64, 2000.0, 2.0);
    assert_near(peak.at as f64 / 1e9, 120.0, 0.1);
}

#[test]
fn the_limit_of_a_group_that_has_scaled_up_is_that_of_its_full_size() {
    let scaled = r#"
        duration = "10m"
        topics.orders.partitions = 12
        groups.billing = { consumers = 2, capacity = 100, autoscaler = { min = 2, lag_threshold = 100 } }"#;
    for (rest, limit) in [
        ("producers.shop.rate = 600\nbrokers.b1.fetch_limit = '100kB/s'", "it serves 100 kB/s"),
        (
            "producers.shop = { rate = 500, key = 'tenant_id', tenants.shares.acme = '30%' }",
            "acme alone sends 150/s and one worker handles 100/s; no number of consumers helps",
        ),
    ] {
        assert_says(&words(&run_text(&format!("{scaled}\n{rest}"))), limit);
    }
    let asleep = scaled.replace("lag_threshold = 100", "lag_threshold = 1000000");
    assert_says(
        &words(&run_text(&format!("{asleep}\nproducers.shop.rate = 600"))),
        "6 partitions take 300/s",
    );
}

#[test]
fn an_overload_is_named_although_the_run_ends_at_the_bottom_of_a_wave() {
    let result = run_text(
        r#"
        duration = "70m"
        topics.orders.partitions = 1
        producers.shop = { rate = 20, daily = { period = "1h", peak_at = "30m" } }
        groups.billing = { consumers = 1, capacity = 21, pauses = { every = "10m", time = "1m" } }"#,
    );
    assert_says(&words(&result), "one worker handles 18.9/s");
}

#[test]
fn lag_that_compaction_keeps_down_is_not_said_to_grow() {
    let result = run_text(
        r#"
        duration = "20m"
        topics.orders = { partitions = 1, config = { cleanup.policy = "compact", segment.ms = 60000 } }
        producers.shop = { rate = 250, orders.count = 500 }
        groups.billing = { consumers = 1, capacity = 100 }"#,
    );
    // Without compaction 180,000 would wait.
    assert!(result.metric("lag").unwrap() < 40_000.0);
    for text in [result.verdict().headline, chart_title(&result, "lag")] {
        assert!(text.contains("compaction") && !text.contains("grows"), "{text}");
    }
}

#[test]
fn a_small_backlog_at_the_end_does_not_pass_for_the_peak_of_the_run() {
    // The outage leaves 6,300 records, and the burst 500.
    let result = run_text(
        r#"
        duration = "302s"
        topics.orders.partitions = 1
        producers.shop = { rate = 100, arrivals = "steady", bursts = { factor = 3, at = "295s", time = "5s" } }
        groups.billing = { consumers = 1, capacity = 200 }
        events.out = { at = "30s", until = "90s", set.groups.billing.consumers = 0 }"#,
    );
    assert_says(&chart_title(&result, "lag"), "last peaks at 50");
    assert_says(&words(&result), "An earlier backlog on partition 0 was larger, with 6,3");
}

#[test]
fn one_consumers_latency_is_known_although_another_is_behind() {
    for seed in 1..=10 {
        let result = run_text(&format!(
            r#"
            seed = {seed}
            duration = "1m"
            topics.orders.partitions = 2
            producers.shop = {{ rate = 200, weights = [1, 3] }}
            groups.billing = {{ consumers = 2, capacity = 100 }}
            checks.max = {{ metric = "latency_max", consumer = 0, max = "1s" }}
            checks.p99 = {{ metric = "latency_p99", consumer = 0, max = "1s" }}
            checks.other = {{ metric = "latency_p99", consumer = 1, max = "1h" }}"#
        ));
        assert_eq!(Vec::from_iter(result.checks.iter().map(|it| it.passed)), [true, true, false]);
    }
}

#[test]
fn a_group_with_many_workers_keeps_its_share_of_a_full_downstream() {
    // Eight workers get up to 112/s each, which is enough for the six that need 100/s.
    let result = run_text(
        r#"
        duration = "2m"
        topics = { a.partitions = 6, b.partitions = 6 }
        producers = { a = { rate = 600, topic = "a" }, b = { rate = 600, topic = "b" } }
        downstreams.db.capacity = 900
        groups.many = { topics = "a", consumers = 6, capacity = 400, downstream = "db" }
        groups.few = { topics = "b", consumers = 2, capacity = 200, downstream = "db" }"#,
    );
    assert_says(&words(&result), "many (keeps up)");
    assert_says(&words(&result), "more consumers or workers cannot raise that");
    let backlog = skewsim::explain::explain(&result.scenario).unwrap().backlog.unwrap();
    assert_eq!(backlog.group, "few");
    assert_near(backlog.final_lag, 300.0 * 120.0, 1.0);
}

#[test]
fn records_in_a_long_back_off_let_no_latency_pass() {
    // More than one record in a hundred waits for two minutes, and most of those are still waiting.
    let result = run_text(
        r#"
        duration = "3m"
        topics.orders.partitions = 1
        producers.shop.rate = 200
        checks.p50 = { metric = "latency_p50", max = "1s" }
        checks.p99 = { metric = "latency_p99", max = "100s" }
        checks.mean = { metric = "latency_mean", max = "1.6s" }
        [groups.billing]
        consumers = 1
        handler_time = "1ms"
        failures = { rate = "1.5%", via = "topic", backoff = "2m", retries = 1 }"#,
    );
    assert_eq!(Vec::from_iter(result.checks.iter().map(|it| it.passed)), [true, false, false]);
}

const CHAIN: &str = r#"
    topics = { a.partitions = 2, b.partitions = 2 }
    producers.shop = { topic = "a", rate = 200 }
    groups.second = { topics = "b", consumers = 2, capacity = 200, config.isolation.level = "read_committed" }
    checks.own = { metric = "stage_latency_max", group = "second", max = "30s" }"#;

#[test]
fn a_stage_is_not_blamed_for_the_waiting_before_it() {
    for seed in 1..=5 {
        let first =
            "groups.first = { topics = 'a', consumers = 2, capacity = 80, emit.topic = 'b' }";
        let result = run_text(&format!("seed = {seed}\nduration = '1m'\n{first}{CHAIN}"));
        assert!(result.passed());
        assert!(!chart_title(&result, "lag-age").contains("second) wait"));
    }
}

#[test]
fn a_reader_that_waits_for_each_commit_keeps_up_wherever_the_run_ends() {
    let first = "groups.first = { topics = 'a', consumers = 2, capacity = 400, emit.topic = 'b', \
                 sink = 'transactional', commit_interval = '10s' }";
    for seconds in [122, 125, 128] {
        let result = run_text(&format!("duration = '{seconds}s'\n{first}{CHAIN}"));
        assert_eq!(result.outcome(), Outcome::KeepsUp, "{}", words(&result));
    }
}
