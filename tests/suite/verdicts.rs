//! Runs whose true story is easily mistold, each worked out on paper.

use skewsim::metrics::{Absent, Course, Forecast, Tone};
use skewsim::model::Metric;
use skewsim::{Overrides, RunResult, scenario};

/// One partition with a steady 100/s, and one consumer. Each argument adds keys.
fn run(duration: &str, producer: &str, group: &str, rest: &str) -> RunResult {
    let text = format!(
        "duration = '{duration}'\ntopics.t.partitions = 1\n{rest}\n\
         [producers.p]\ntopic = 't'\nrate = 100\narrivals = 'steady'\n{producer}\n\
         [groups.g]\ntopics = 't'\nconsumers = 1\n{group}"
    );
    skewsim::run(scenario::parse(&text, &Overrides::default()).unwrap()).unwrap()
}

#[track_caller]
fn says(result: &RunResult, tone: Tone, headline: &str) {
    let verdict = result.verdict();
    assert!(verdict.tone == tone && verdict.headline.contains(headline), "{verdict:?}");
}

#[test]
fn a_wave_that_drains_every_cycle_is_never_called_hopeless() {
    // 100/s on average and 150/s at most, against 125/s, ending at every part of the wave.
    for end in (800..1200).step_by(50) {
        let wave = "daily = { period = '400s', peak_at = '150s' }";
        let result = run(&format!("{end}s"), wave, "capacity = 125", "");
        assert_eq!(result.verdict().tone, Tone::Strained, "{end}: {:?}", result.verdict());
        assert!(result.final_lag_slope().abs() < 0.1, "{end}: {}", result.final_lag_slope());
    }
}

#[test]
fn bursts_that_overload_grow_by_their_mean() {
    // 20 s of 500/s and 40 s of 100/s are 233.3/s, against 200/s.
    for end in ["200s", "220s", "240s"] {
        let bursts = "bursts = { factor = 5, time = '20s', every = '60s' }";
        let result = run(end, bursts, "capacity = 200", "");
        says(&result, Tone::Failing, "grows by 33.3/s");
        assert!((result.final_lag_slope() - 33.3).abs() < 0.1, "{end}");
    }
}

#[test]
fn a_brief_flood_leaves_a_backlog() {
    // Either way 4,000 records are waiting at 50 s, and 39 s take them down to 100.
    let burst = "bursts = { factor = 82, time = '500ms', at = '49.5s' }";
    let release =
        "events.e = { at = '0s', until = '50s', throttle = { limit = 20, excess = 'defer' } }";
    for (producer, event) in [(burst, ""), ("", release)] {
        let drain = run("100s", producer, "capacity = 200", event).metric("drain_time").unwrap();
        assert!((drain - 39.0).abs() < 0.2, "{drain}");
    }
}

#[test]
fn a_poison_record_that_stops_the_only_consumer_never_drains() {
    let poison = "capacity = 200\nfailures.poison_offsets = [{ partition = 0, offset = 104 }]";
    let result = run("20m", "", poison, "");
    assert_eq!(result.overall(Metric::DrainTime).forecast(), Some(Forecast::Never));
}

#[test]
fn a_stuck_record_leads_a_calm_verdict() {
    let poison =
        "capacity = 200\nworkers = 4\nfailures.poison_offsets = [{ partition = 0, offset = 0 }]";
    says(&run("100s", "", poison, ""), Tone::Strained, "is still unfinished");
}

#[test]
fn a_few_slow_records_at_double_the_load_do_not_keep_up() {
    let trickle = "events.e = { at = '0s', set.producers.p.rate = '6/m' }";
    says(&run("60s", "", "handler_time = '20s'", trickle), Tone::Strained, "always busy");
}

#[test]
fn nothing_but_dead_letters_is_a_failure() {
    let failing = "capacity = 200\nfailures = { rate = '100%', retries = 0 }";
    says(&run("10s", "", failing, ""), Tone::Failing, "No record is handled with success");
}

#[test]
fn moving_to_a_topic_that_nobody_reads_is_no_cure() {
    let moved = "topics.u.partitions = 1\n\
                 events.e = { at = '5s', migrate = { strategy = 'immediate', topic = 'u' } }";
    let result = run("10s", "", "capacity = 200", moved);
    says(&result, Tone::Strained, "500 records were sent to topic u, which no group reads");
}

#[test]
fn partitions_that_were_skipped_did_not_catch_up() {
    let added = "events.e = { at = '1s', set.topics.t.partitions = 4 }";
    let result = run("6m", "config.'metadata.max.age.ms' = 1000", "capacity = 200", added);
    assert!(matches!(result.worst_backlog().unwrap().course, Course::Lost(_)));
    let words = result.verdict().details.join("\n");
    assert!(words.contains("and lost records") && !words.contains("caught up"), "{words}");
}

#[test]
fn a_second_group_adds_no_partitions() {
    let second = "groups.h = { consumers = 1, capacity = 200 }";
    let details = run("10s", "", "capacity = 50", second).verdict().details;
    assert!(details.contains(&"The other group-partition pair keeps up.".into()), "{details:?}");
}

#[test]
fn a_crashed_consumer_does_not_pass_a_lag_check() {
    let crash = "events.e = { at = '5s', crash.consumer = 0 }\n\
                 checks.c = { metric = 'lag', consumer = 0, max = 10 }";
    let result = run("10s", "", "capacity = 200", crash);
    assert_eq!(result.checks[0].measurement.value, Err(Absent::OwnsNothing));
}

#[test]
fn an_event_at_the_very_end_gets_a_notice() {
    let result = run("1s", "", "capacity = 200", "events.e = { at = '1s', crash.consumer = 0 }");
    assert_eq!(result.scenario.notices, ["events.e comes as the run ends, and changes nothing"]);
}

#[test]
fn chance_gives_no_forecast_for_what_coalescing_holds() {
    let event = "events.e = { at = '0s', throttle = { limit = 20, excess = 'coalesce' } }";
    for seed in 1..6 {
        let orders = "orders = { events = 10, lifetime = '1s' }";
        let result = run("100s", orders, "capacity = 200", &format!("seed = {seed}\n{event}"));
        assert_eq!(result.shed_load().release.unwrap().forecast, Forecast::Never, "seed {seed}");
    }
}

#[test]
fn what_a_merger_holds_behind_a_dead_letter_is_told() {
    let group = "capacity = 200\nmerger = true\nfailures = { poison = '5%', retries = 0 }";
    let words = run("30s", "", group, "").verdict().details.join("\n");
    assert!(words.contains("still waiting in the merger"), "{words}");
}

#[test]
fn a_very_slow_rise_is_still_a_rise() {
    // One record an hour, and nobody reads for the last 20 days: 480 records.
    let events = "events.slow = { at = 0, set.producers.p.rate = '1/h' }\n\
                  events.stop = { at = '10d', set.groups.g.consumers = 0 }";
    let words = run("30d", "", "capacity = 200", events).verdict().details.join("\n");
    assert!(words.contains("so lag grows by"), "{words}");
}
