//! What each command makes of a trace.

use serde_json::Value;

use super::{Row, partition, rows, sandbox};
use crate::sandbox::Sandbox;

#[test]
fn the_verdict_and_explain_name_the_moving_key_and_no_backlog_is_worked_out() {
    let (sandbox, moves) = (sandbox(), "The hot key moves: 6 keys take turns");
    sandbox.run("run s.toml").exits(0).prints(moves);
    let explained = sandbox.run("explain s.toml --json").exits(0).prints(moves).json();
    assert_eq!(explained["outcome"], "undecided");
    assert!(explained["backlog"].is_null() && explained["peak_load"].is_null());
}

#[test]
fn a_backlog_that_ends_with_the_trace_is_not_passed_off_as_mastered() {
    let slow = "--set groups.billing.handler_time=30ms --set producers.real.key=order_no";
    sandbox().run(&format!("run s.toml {slow}")).exits(0).prints("only because the trace ends");
}

#[test]
fn a_sweep_tries_any_columns_on_the_same_rows() {
    let swept = sandbox().run("sweep s.toml --vary producers.real.key=account,depot --json");
    let runs = swept.exits(0).json()["runs"].take();
    let reorders = |run: usize| runs[run]["figures"]["order_violations"]["value"] != 0.0;
    assert!(runs[0]["outcome"] == "recovered" && !reorders(0), "{runs}");
    assert!(runs[1]["outcome"] == "keeps_up" && reorders(1), "{runs}");
}

#[test]
fn plan_tries_the_other_columns_and_tells_what_order_each_breaks() {
    let plan = sandbox().run("plan s.toml --set duration=60s --json").exits(0).json();
    let remedies = plan["remedies"].as_array().unwrap();
    let place = |name| remedies.iter().position(|it| it["name"] == name).expect(name);
    let [by_order, as_it_is, by_depot] = ["Key by order_no", "As it is", "Key by depot"].map(place);
    assert!(by_order < as_it_is && as_it_is < by_depot);
    assert_eq!(remedies[by_order]["order"]["breaks"], false);

    let mut depots = std::collections::BTreeMap::<_, std::collections::BTreeSet<_>>::new();
    rows().into_iter().for_each(|row| _ = depots.entry(row.order).or_default().insert(row.depot));
    let split = depots.values().filter(|depots| depots.len() > 1).count();
    let text = remedies[by_depot]["order"]["text"].as_str().unwrap().replace(',', "");
    assert!(text.contains(&format!("splits {split} of {} orders", depots.len())), "{text}");
}

#[test]
fn a_result_holds_the_digest_and_a_baseline_needs_the_same_rows() {
    let sandbox = sandbox();
    let saved = sandbox.run("run s.toml --json").exits(0);
    let trace = &saved.json()["scenario"]["producers"]["real"]["trace"];
    assert!(trace["file"] == "rows.csv" && trace["digest"].is_string());
    sandbox.write("saved.json", &saved.stdout);
    sandbox.run("compare s.toml --baseline saved.json").exits(0);
    sandbox.write("rows.csv", sandbox.read("rows.csv").replacen("acct-7,", "acct-8,", 1));
    sandbox.run("compare s.toml --baseline saved.json").exits(2).tells("has other contents now");
}

fn dump(rows: &[Row]) -> Sandbox {
    let mut offsets = [0; super::PARTITIONS];
    let line = |row: &Row| {
        let place = partition(&row.account);
        offsets[place] += 1;
        let time = 1_773_154_080_000 + row.micros / 1000;
        format!("{time}\t{place}\t{}\t{}\n", offsets[place], row.account)
    };
    Sandbox::with(&[("dump.txt", &String::from_iter(rows.iter().map(line)))])
}

fn kinds(diagnosis: &Value) -> Vec<&str> {
    let findings = diagnosis["findings"].as_array().unwrap();
    findings.iter().map(|finding| finding["kind"].as_str().unwrap()).collect()
}

#[test]
fn diagnose_finds_a_hot_key_that_moves_and_replays_the_dump() {
    let sandbox = dump(&rows());
    let found = sandbox.run("diagnose dump.txt --json --scenario today.toml").exits(0);
    assert_eq!(kinds(&found.prints("6 keys take turns").json()), ["moving_key"]);
    let replayed = sandbox.run("run today.toml --json --set duration=60s").exits(0).json();
    assert_eq!(replayed["summary"]["offered"], rows().len() as f64);
}

#[test]
fn two_keys_that_are_always_hot_do_not_move() {
    let mut rows = rows();
    for (index, row) in rows.iter_mut().enumerate() {
        row.account = match row.micros % 10 {
            0..=2 => "ann".into(),
            3..=5 => "bob".into(),
            _ => format!("acct-{}", index % 300),
        };
    }
    let found = dump(&rows).run("diagnose dump.txt --json").exits(0).json();
    assert!(!kinds(&found).is_empty() && !kinds(&found).contains(&"moving_key"), "{found}");
}

#[test]
fn explain_works_out_tenants_that_take_turns() {
    let scenario = include_str!("../../mechanisms/traffic/hot-in-turn.toml");
    let explained = Sandbox::with(&[("s.toml", scenario)]).run("explain s.toml --json").exits(0);
    let backlog = explained.prints("alone sends 600/s").json()["backlog"].take();
    assert!((backlog["peak_lag"].as_f64().unwrap() - 2000.0).abs() < 1.0, "{backlog}");
}

#[test]
fn a_replayed_dump_delivers_a_burst_that_one_default_producer_could_not() {
    // A key sends 1,000/s for 10 s, and then so many more within 100 ms.
    let replay = |burst: u64| {
        let times = (0..10_000).map(|row| row * 1000);
        let times = times.chain((0..burst).map(|row| 10_000_000 + row * 100_000 / burst));
        let mut rows = rows();
        rows.extend(
            times
                .map(|micros| Row { micros, account: "acct-0".into(), ..rows[0].clone() })
                .collect::<Vec<_>>(),
        );
        rows.sort_by_key(|row| row.micros);
        let sandbox = dump(&rows);
        sandbox.run("diagnose dump.txt --scenario today.toml").exits(0);
        sandbox
    };
    assert!(!replay(100).read("today.toml").contains("network"));
    // 400,000/s of 200 bytes are 80 MB/s. A consumer of 1M/s has no queue, so no record should wait.
    let line = "run today.toml --json --set groups.group.capacity=1M --set duration=20s";
    let p99 = replay(40_000).run(line).exits(0).json()["summary"]["latency_p99"].as_f64();
    assert!(p99.unwrap() < 0.005, "{p99:?}");
}
