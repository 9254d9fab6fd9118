//! Groups whose consumers pause regularly, so that a run may end in the middle of a pause.

use skewsim::RunResult;
use skewsim::metrics::Course;
use skewsim::model::Outcome;

use super::{assert_near, assert_says, course, run, run_text, words};

#[test]
fn pauses_that_recur_count_against_the_capacity() {
    // 950/s against 50 s of 1,000/s in every minute, wherever in that minute the run ends.
    for seconds in (280..340).step_by(7) {
        let set = [&format!("duration={seconds}s"), "producers.shop.arrivals=steady"];
        let Course::FallingBehind(slope) = course(&run("recurring-pauses", &set)) else {
            panic!("{seconds} s");
        };
        assert_near(slope, 950.0 - 1000.0 * 50.0 / 60.0, 0.1);
    }
    assert_eq!(run("recurring-pauses", &[]).outcome(), Outcome::FallingBehind);
}

#[test]
fn a_run_shorter_than_the_period_of_its_pauses_has_the_slope_of_the_long_run() {
    // 995/s against 580 s of 1,000/s in every ten minutes, whether or not the run has the pause.
    let rare = ["producers.shop.rate=995", "groups.billing.pauses={every='10m',time='20s'}"];
    let runs = with_seeds("recurring-pauses", &rare).map(|result| course(&result));
    let slopes = runs
        .filter_map(|it| if let Course::FallingBehind(slope) = it { Some(slope) } else { None });
    let slopes = Vec::from_iter(slopes);
    assert!(slopes.len() >= 3, "{slopes:?}");
    slopes.into_iter().for_each(|slope| assert_near(slope, 995.0 - 1000.0 * 580.0 / 600.0, 0.1));
}

fn with_seeds(case: &str, set: &[&str]) -> impl Iterator<Item = RunResult> {
    (1..=8).map(move |seed| run(case, &[set, &[&format!("seed={seed}")]].concat()))
}

#[test]
fn a_group_with_room_keeps_up_whoever_is_in_a_pause_at_the_end() {
    for partitions in ["topics.orders.partitions=24", "topics.orders.partitions=96"] {
        for result in with_seeds("routine-pauses", &[partitions]) {
            assert_eq!(result.outcome(), Outcome::KeepsUp, "{}", words(&result));
            assert!(result.passed());
            assert_says(&words(&result), "pauses for 3 s in every 20 s");
        }
    }
}

#[test]
fn pauses_hide_neither_an_outage_nor_a_forecast() {
    let outage = "events.out={at='30s',until='1m',set.groups.billing.consumers=0}";
    for result in with_seeds("routine-pauses", &[outage]) {
        assert_eq!(result.outcome(), Outcome::Recovered);
        assert_says(&result.verdict().headline, "Lag on 24 partitions peaks");
        assert_says(&words(&result), "It begins with event out");
    }
    // 85% of 100/s less 50/s work off 100,000 records in 2,857 s, of which the run has 180.
    for result in with_seeds("routine-pauses", &["topics.orders.backlog=[100000]"]) {
        let Course::Draining(Some(left)) = course(&result) else { panic!("{}", words(&result)) };
        assert_near(left, 2677.0, 400.0);
    }
}

#[test]
fn an_incident_that_is_shorter_than_a_pause_is_still_a_backlog() {
    let rare = ["producers.shop.rate=300", "groups.billing.pauses={every='24h',time='30s'}"];
    for incident in [
        "events.out={at='1m',until='80s',set.groups.billing.consumers=0}",
        "producers.shop.bursts={factor=10,at='1m',time='5s'}",
    ] {
        let drain = |set: &[&str]| {
            run("recurring-pauses", &[set, &[incident]].concat()).metric("drain_time")
        };
        assert!(drain(&rare).unwrap() > 5.0);
        assert_eq!(drain(&rare), drain(&[rare[0], "groups.billing.pauses=false"]));
    }
}

#[test]
fn what_else_happens_during_a_pause_is_a_backlog() {
    // One consumer is in a pause or works one off for 43 s of every minute.
    let long = ["producers.shop.rate=300", "groups.billing.pauses={every='1m',time='30s'}"];
    assert!(with_seeds("recurring-pauses", &long).all(|it| it.outcome() == Outcome::KeepsUp));
    for incident in [
        "events.out={at='2m',until='130s',set.groups.billing.consumers=0}",
        "producers.shop.bursts={factor=10,at='2m',time='10s'}",
    ] {
        let set = [&long[..], &[incident]].concat();
        assert!(with_seeds("recurring-pauses", &set).all(|it| it.outcome() > Outcome::KeepsUp));
    }
    // This burst is worked off long before the next pause.
    let burst = "producers.shop.bursts={factor=10,at='4m',time='10s'}";
    let set = [long[0], "groups.billing.pauses={every='5m',time='30s'}", burst];
    assert!(with_seeds("recurring-pauses", &set).all(|it| it.outcome() > Outcome::KeepsUp));
}

#[test]
fn a_burst_shows_whole_wherever_a_pause_falls_in_it() {
    for at in 200..260 {
        let burst = format!("producers.shop.bursts={{factor=5,at='{at}s',time='8s'}}");
        let result = run("recurring-pauses", &["duration=6m", "producers.shop.rate=500", &burst]);
        let told = result.worst_backlog().unwrap().peak.lag as f64;
        assert_eq!(Ok(told), result.metric("peak_lag"), "{}", words(&result));
    }
}

#[test]
fn a_stall_that_outdoes_the_pause_before_it_is_a_backlog() {
    let set =
        ["duration=30m", "producers.shop.rate=100", "groups.billing.pauses={every='2m',time='6s'}"];
    let stalls = ["groups.billing.stalls={chance='0.003%',time='25s'}"];
    let set = [&set[..], &stalls].concat();
    let stalled =
        with_seeds("recurring-pauses", &set).filter(|it| it.metric("peak_lag").unwrap() > 2000.0);
    let outcomes = Vec::from_iter(stalled.map(|it| it.outcome()));
    assert!(outcomes.len() > 4 && outcomes.iter().all(|&it| it > Outcome::KeepsUp), "{outcomes:?}");
}

#[test]
fn the_longest_latency_is_not_known_while_the_first_pause_lasts() {
    // No pause can be over by the end, and one that has begun holds records for longer than this allows.
    let long = ["duration=40s", "groups.billing.pauses={every='20m',time='41s'}"];
    let check = ["checks.max={metric='latency_max',max='40s'}"];
    let set = [&long[..], &check].concat();
    let runs = with_seeds("routine-pauses", &set);
    let paused = Vec::from_iter(runs.filter(|it| it.metric("lag_age").unwrap() > 2.0));
    assert!(!paused.is_empty());
    assert!(paused.iter().all(|it| it.verdict().outcome.is_clear() && !it.passed()));
}

#[test]
fn a_pause_that_costs_the_session_is_named() {
    let result = run("routine-pauses", &["groups.billing.pauses={every='2m',time='50s'}"]);
    assert_says(&words(&result), "outlast its session timeout of 45 s");
}

#[test]
fn a_pause_at_the_end_of_a_wave_is_no_growth() {
    // The pool is 70% busy, and its pauses drift against the wave.
    let text = r#"
        duration = "3290.92s"
        seed = 8430
        topics.t.partitions = 3
        producers.p = { rate = 4.48, arrivals = "steady", daily.period = "318.3044s" }
        groups.g = { consumers = 1, handler_time = "0.5s", workers = 4, pauses = { every = "2m", time = "24s" } }"#;
    assert!(run_text(text).outcome() < Outcome::FallingBehind);
}

#[test]
fn rare_pauses_do_not_bring_back_a_limit_that_an_event_has_lifted() {
    let result = run_text(
        r#"
        duration = "10m"
        topics.a.partitions = 4
        downstreams.db.capacity = 50
        producers.p = { rate = 100, key = "tenant_id", tenants.shares.acme = "60%" }
        groups.g = { consumers = 4, capacity = 100, downstream = "db", pauses = { every = "1h", time = "10ms" } }
        events.mended = { at = "2m", set.downstreams.db.capacity = 5000 }
        events.doubled = { at = "7m", set.producers.p.rate = 200 }"#,
    );
    assert_says(&words(&result), "acme alone sends 120/s");
}
