//! Which charts a run gets, and what their titles claim. The pages are tested in `tests/browser`.

use std::ops::ControlFlow;

use skewsim::report::chart::{Chart, Plot, comparison_charts, run_charts};
use skewsim::{Overrides, Scenario, scenario};

use crate::sandbox::{HOT, Sandbox};

/// 300/s for a minute makes 18,000 records of lag, and 1,100/s less 500/s works it off. The
/// peak is one more, since the last record comes just before a handling ends.
const FASTER: [&str; 2] =
    ["duration=2m", r#"events.faster={ at = "1m", set.groups.billing.capacity = "1100/s" }"#];

fn hot(set: &[&str]) -> Scenario {
    let set = set.iter().map(|set| set.to_string()).collect();
    scenario::parse(HOT, &Overrides { set, seed: None }).unwrap()
}

fn charts(set: &[&str]) -> Vec<Chart> {
    run_charts(&skewsim::run(hot(set)).unwrap())
}

#[track_caller]
fn title<'a>(charts: &'a [Chart], name: &str) -> &'a str {
    &charts.iter().find(|chart| chart.name == name).expect(name).title
}

#[test]
fn titles_state_the_arithmetic() {
    let charts = charts(&[]);
    for (name, finding) in [
        ("lag", "Lag on partition 2 grows by 300/s to 18,000 records, and never drains"),
        ("input", "Input to partition 2 is 500/s, 2.5× its consumer's capacity of 200/s"),
        ("keys", "Key acme puts 500/s on partition 2, 62.5% of its topic's records"),
        ("heat-map", "Of 4 partitions, only partition 2 falls behind"),
        // By 60 s it has handled what came in the first 60 × 200 ÷ 500 = 24 s.
        ("lag-age", "Records on partition 2 wait for up to 36 s"),
    ] {
        assert_eq!(title(&charts, name), finding);
    }
}

#[test]
fn slight_lag_beside_a_real_backlog_is_not_counted_as_falling_behind() {
    // Each consumer is away for 3 s, which is three times what counts as a backlog.
    let restart =
        r#"events.deploy={ at = "5s", rolling_restart = { interval = "10s", downtime = "3s" } }"#;
    let set = [restart, "groups.billing.static_members=true", "groups.billing.capacity=1000"];
    assert_eq!(
        title(&charts(&set[..2]), "heat-map"),
        "Of 4 partitions, only partition 2 falls behind"
    );
    assert_eq!(title(&charts(&set), "heat-map"), "All 4 partitions fall behind");
}

#[test]
fn a_backlog_that_drains_is_told_by_its_climb() {
    let charts = charts(&FASTER);
    // Down to one second of input: (18,000 - 500) ÷ 600 = 29.2 s.
    let drains = "Lag on partition 2 peaks at 18,001 records and drains in 29.2 s";
    assert_eq!(title(&charts, "lag"), drains);
    assert!(title(&charts, "input").ends_with("2.5× its consumer's capacity of 200/s"));
}

#[test]
fn a_starting_backlog_is_told_by_the_time_that_it_takes() {
    let text = r#"
        duration = "90m"
        topics.orders = { partitions = 4, backlog = [1000, 1000, 1000, 1000] }
        producers.shop.rate = "4/s"
        groups.billing = { consumers = 4, handler_time = "700ms", config."max.poll.records" = 100 }
    "#;
    let result = skewsim::run(scenario::parse(text, &Overrides::default()).unwrap()).unwrap();
    // 1,000 records at 1.43/s less 1/s take 39 minutes, give or take a few by chance.
    let subtitle = run_charts(&result).remove(1).subtitle;
    let minutes = subtitle.split_once("from 0 s to ").and_then(|it| it.1.strip_suffix(" min"));
    assert!((33..55).contains(&minutes.unwrap().parse().unwrap()), "{subtitle}");
}

#[test]
fn only_what_happened_gets_a_chart() {
    let has = |set: &[&str], name: &str| charts(set).iter().any(|chart| chart.name == name);
    let fast = "groups.billing.capacity=1000";
    let crash = r#"events.oom={ at = "2s", crash = { owner_of = 0 } }"#;
    let quota =
        r#"events.quota={ at = "0s", throttle = { tenant = "acme", limit = 0, excess = "drop" } }"#;
    for name in ["heat-map", "lag-age", "ownership", "correctness", "shed", "consumers", "merger"] {
        assert!(!has(&[fast], name), "{name}");
    }
    assert!(has(&[fast, crash], "ownership") && has(&[fast, crash], "correctness"));
    assert_eq!(title(&charts(&[quota]), "shed"), "30,000 records are dropped, of 48,000 offered");
}

#[test]
fn a_stall_between_two_samples_is_drawn() {
    let text = r#"
        duration = "7d"
        topics.orders.partitions = 1
        producers.shop = { rate = "1/s", arrivals = "steady" }
        groups.billing = { consumers = 2, capacity = "100/s" }
        events.oom = { at = "3d", crash = { owner_of = 0 } }
    "#;
    let result = skewsim::run(scenario::parse(text, &Overrides::default()).unwrap()).unwrap();
    let Plot::Lines(lag) = &run_charts(&result)[0].plot else { panic!("lag is a line chart") };
    let highest = lag.lines[0].points.iter().map(|point| point.1).fold(0.0, f64::max);
    // 42 to 45 s for the session to time out, and up to 3 s for the other consumer to hear.
    assert!((41.0..=49.0).contains(&highest), "{highest}");
}

#[test]
fn an_unfinished_run_is_drawn_on_the_whole_axis_and_foretells_nothing() {
    let mut backlogs = 0;
    skewsim::run_with(hot(&FASTER), |progress| {
        let charts = progress.result().map(|so_far| run_charts(&so_far)).unwrap_or_default();
        charts.iter().for_each(|chart| assert!(!chart.draw().svg().contains("NaN")));
        if let Some(Chart { title, plot: Plot::Lines(lag), .. }) = charts.first() {
            assert_eq!(lag.x.range, Some((0.0, 120.0)));
            assert!(!title.contains("never"), "{title}");
            backlogs += usize::from(title.starts_with("Lag on partition 2 has reached"));
        }
        ControlFlow::Continue(())
    })
    .unwrap();
    assert!(backlogs > 0);
}

#[test]
fn a_comparison_gives_each_outcome_and_whose_event_is_whose() {
    let sets: [&[&str]; 3] = [&FASTER[..1], &FASTER, &[FASTER[0], "groups.billing.capacity=600"]];
    let results = sets.map(|set| skewsim::run(hot(set)).unwrap());
    let runs: Vec<_> = ["slow", "rescued", "fast"].into_iter().zip(&results).collect();
    let charts = comparison_charts(&runs);
    assert_eq!(charts.iter().map(|chart| &chart.name).collect::<Vec<_>>(), ["lag", "latency"]);
    assert_eq!(title(&charts, "lag"), "fast keeps up; rescued catches up; slow never drains");
    let Plot::Lines(lag) = &charts[0].plot else { panic!("lag is a line chart") };
    let outcomes: Vec<_> = lag.lines.iter().map(|line| &line.detail).collect();
    assert_eq!(outcomes, ["never drains: +300/s", "catches up in 29.2 s", "keeps up"]);
    assert_eq!(lag.markers[0].label, "faster (rescued)");
}

#[test]
fn png_files_come_on_request_and_go_with_the_next_run() {
    let sandbox = Sandbox::with(&[("hot.toml", HOT)]);
    let has = |name: &str| sandbox.path("output/hot").join(name).exists();
    sandbox.run("run hot.toml --png").exits(0);
    assert!(has("lag.png") && has("heat-map.svg") && has("report.html"));
    assert!(sandbox.read("output/hot/report.md").contains("](lag.svg)"));
    sandbox.run("run hot.toml --set groups.billing.capacity=1000").exits(1);
    assert!(has("lag.svg") && !has("lag.png") && !has("heat-map.svg"));
    sandbox.run("run hot.toml --json --png").exits(2).tells("add --out");
}

#[test]
fn the_end_of_a_backlog_that_stays_is_labelled_as_the_title_tells_it() {
    let labels = |set: &[&str]| {
        let chart = charts(set).into_iter().find(|chart| chart.name == "lag").unwrap();
        let Plot::Lines(lines) = chart.plot else { panic!("it is a line chart") };
        Vec::from_iter(lines.notes.into_iter().map(|note| note.text))
    };
    // The peak is one more, since the last record comes just before a handling ends.
    assert_eq!(labels(&[]), ["18,000 at 60 s"]);
    // Half a minute at 900/s takes 12,000 off, and another at 400/s adds 3,000.
    let slower = r#"events.slower={ at = "90s", set.groups.billing.capacity = "400/s" }"#;
    let labels = labels(&[FASTER[0], &FASTER[1].replace("1100", "900"), slower]);
    assert!(labels[0].starts_with("9,00") && labels[1].starts_with("peak of 18,00"), "{labels:?}");
}
