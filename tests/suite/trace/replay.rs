//! Holds a trace's figures to a replay that shares no code with the engine.

use std::collections::HashMap;

use skewsim::model::Which;
use skewsim::{Metric, Overrides, Query, RunResult, scenario};

use super::{PARTITIONS, Row, partition, rows, sandbox};
use crate::sandbox::Sandbox;

const HANDLER_MICROS: u64 = 10_000;

fn run(set: &[&str]) -> RunResult {
    let overrides = Overrides { set: set.iter().map(ToString::to_string).collect(), seed: None };
    skewsim::run(scenario::load(&sandbox().path("s.toml"), &overrides).unwrap()).unwrap()
}

fn produced(result: &RunResult) -> Vec<f64> {
    let of_partition = |number| {
        let mut query = Query::from(Metric::Produced);
        query.scope.partition = Some(Which::Number(number));
        result.measure(&query).get().unwrap()
    };
    (0..PARTITIONS as u32).map(of_partition).collect()
}

fn counts(places: impl Iterator<Item = usize>) -> Vec<f64> {
    let mut counts = vec![0.0; PARTITIONS];
    places.for_each(|place| counts[place] += 1.0);
    counts
}

/// Each partition is one queue with one server. Returns the number of rows that were overtaken.
#[track_caller]
fn assert_replays(result: &RunResult, rows: &[Row], key: impl Fn(&Row) -> String) -> usize {
    let mut free = [0; PARTITIONS];
    let finish = |row: &Row| {
        let free = &mut free[partition(&key(row))];
        *free = row.micros.max(*free) + HANDLER_MICROS;
        *free
    };
    let finishes: Vec<u64> = rows.iter().map(finish).collect();
    let mut waits: Vec<_> = rows.iter().zip(&finishes).map(|(row, at)| at - row.micros).collect();
    waits.sort_unstable();
    let mut first_of_the_later = HashMap::new();
    let overtaken = rows.iter().zip(&finishes).rev().filter(|&(row, &at)| {
        let later = first_of_the_later.entry(&row.order).or_insert(u64::MAX);
        std::mem::replace(later, at.min(*later)) < at
    });
    let overtaken = overtaken.count();

    let mean = waits.iter().sum::<u64>() as f64 / waits.len() as f64;
    let expected = [
        ("processed", rows.len() as f64, 0.0),
        ("order_violations", overtaken as f64, 0.0),
        ("latency_mean", mean / 1e6, 1e-6),
        ("latency_max", waits[waits.len() - 1] as f64 / 1e6, 0.01),
        ("latency_p50", waits[waits.len() / 2] as f64 / 1e6, 0.01),
        ("latency_p99", waits[waits.len() * 99 / 100] as f64 / 1e6, 0.01),
    ];
    for (metric, expected, within) in expected {
        let found = result.metric(metric).unwrap();
        assert!((found - expected).abs() <= within * expected, "{metric}: {found}, not {expected}");
    }
    assert_eq!(produced(result), counts(rows.iter().map(|row| partition(&key(row)))));
    overtaken
}

#[test]
fn each_key_gives_the_figures_of_a_plain_queue() {
    let rows = rows();
    let by_account = run(&[]);
    assert!(by_account.metric("latency_p99").unwrap() > 2.0);
    assert_eq!(assert_replays(&by_account, &rows, |row| row.account.clone()), 0);
    let by_order = run(&["producers.real.key=order_no"]);
    assert_eq!(assert_replays(&by_order, &rows, |row| row.order.clone()), 0);
    let by_both = run(&["producers.real.key='{{{depot}}}:{account}'"]);
    assert!(assert_replays(&by_both, &rows, |it| format!("{{{}}}:{}", it.depot, it.account)) > 10);
}

#[test]
fn speed_divides_every_time() {
    let halved = rows().into_iter().map(|row| Row { micros: row.micros * 2, ..row });
    let result = run(&["producers.real.trace.speed=0.5", "duration=3m"]);
    assert_replays(&result, &Vec::from_iter(halved), |row| row.account.clone());
}

#[test]
fn a_repeat_sends_every_row_again_in_fresh_orders() {
    let set = ["producers.real.trace.repeat=true", "producers.real.key=order_no", "duration=180s"];
    let (result, once) = (run(&set), rows().len() as f64);
    assert!((result.metric("produced").unwrap() - 3.0 * once).abs() < 10.0);
    assert_eq!(result.metric("order_violations").unwrap(), 0.0);
}

#[test]
fn a_repeat_keeps_the_pace_of_the_rows() {
    let scenario = r#"
        duration = "100s"
        topics.orders.partitions = 1
        producers.real.trace = { file = "two.csv", repeat = true }
        groups.billing = { consumers = 1, capacity = 10 }
        checks.one_in_ten_seconds = { metric = "produced", near = 10, within = 0 }"#;
    let files = [("two.toml", scenario), ("two.csv", "time,key\n0,a\n10,b\n")];
    crate::sandbox::Sandbox::with(&files).run("test two.toml").exits(0);
}

#[test]
fn each_record_has_its_rows_size() {
    let result = run(&["producers.real.key=order_no", "duration=60s"]);
    let bytes: u32 = rows().iter().map(|row| row.bytes).sum();
    assert!((result.metric("input_bytes").unwrap() * 60.0 - f64::from(bytes)).abs() < 1.0);
}

#[test]
fn a_deferred_record_keeps_its_key() {
    let result = run(&[
        "producers.real.key=depot",
        "events.q={at='0s',throttle={tenant='acct-7',limit=20,excess='defer'}}",
        "checks.held={metric='deferred',tenant='acct-7',at='20s',min=800}",
    ]);
    assert!(result.passed());
    assert_eq!(produced(&result), counts(rows().iter().map(|row| partition(&row.depot))));
}

#[test]
fn a_salt_can_name_any_tenant() {
    let result = run(&["producers.real.salt={buckets=1,tenants=['acct-7','acct-299']}"]);
    let is_salted = |row: &Row| ["acct-7", "acct-299"].contains(&row.account.as_str());
    assert_replays(&result, &rows(), |it| {
        it.account.clone() + if is_salted(it) { ":0" } else { "" }
    });
}

#[test]
fn a_migration_moves_rows_or_only_new_orders() {
    let (rows, switch) = (rows(), 15_000_000);
    let migrate = |how| format!("events.m={{at='15s',migrate={{key='depot',strategy='{how}'}}}}");
    let key = |row: &Row, is_new| if is_new { row.depot.clone() } else { row.account.clone() };
    let at_once = run(&[&migrate("immediate")]);
    assert_replays(&at_once, &rows, |row| key(row, row.micros >= switch));

    let began: HashMap<_, _> = rows.iter().rev().map(|row| (&row.order, row.micros)).collect();
    let gradual = run(&[&migrate("new_orders")]);
    assert_replays(&gradual, &rows, |row| key(row, began[&row.order] >= switch));
}

#[test]
fn a_record_that_is_held_to_the_end_waits_for_its_own_partition() {
    let rows = rows();
    let result =
        run(&["producers.real.key=depot", "events.q={at='0s',throttle={limit=0,excess='defer'}}"]);
    for number in 0..PARTITIONS {
        let first = rows.iter().find(|row| partition(&row.depot) == number).unwrap();
        let mut query = Query::from(Metric::LatencyMax);
        query.scope.partition = Some(Which::Number(number as u32));
        let (found, expected) = (result.measure(&query).get(), 120.0 - first.micros as f64 / 1e6);
        assert!(found.is_some_and(|it| (it / expected - 1.0).abs() < 0.01), "{number}: {found:?}");
    }
}

#[test]
fn a_backlog_that_every_repeat_clears_is_draining() {
    // Each minute has 5 rows a second, and from 20 to 30 s another 20, for a worker of 15.
    let times = (0..300).map(|it| it * 200).chain((0..200).map(|it| 20_000 + it * 50));
    let rows = String::from_iter(times.map(|ms| format!("{},k\n", f64::from(ms) / 1000.0)));
    let scenario = r#"
        duration = "10m 29s"
        topics.orders.partitions = 1
        producers.real.trace = { file = "rows.csv", repeat = true, time_unit = "s" }
        groups.billing = { consumers = 1, capacity = 15 }"#;
    let files = [("it.toml", scenario), ("rows.csv", &format!("time,key\n{rows}"))];
    let result = Sandbox::with(&files).run("run it.toml --json").json();
    assert_eq!(result["verdict"]["outcome"], "draining");
}
