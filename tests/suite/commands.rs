//! `run`, `test`, `example`, `locate`, `schema` and `completions`, as a user meets them.

use serde_json::json;

use crate::sandbox::{HOT, Sandbox};

fn hot() -> Sandbox {
    Sandbox::with(&[("hot.toml", HOT)])
}

#[test]
fn the_textbook_incident_runs_from_an_empty_folder() {
    let sandbox = Sandbox::with(&[]);
    let ran = sandbox.run("run --example textbook").exits(0);
    ran.prints("Lag on partition 12 peaks at about 27,600,000 records after 10 minutes")
        .prints("drains in 51 minutes")
        .prints("54,000/s come in and 8,000/s are handled, so lag grows by 46,000/s")
        .prints("records were dropped");
    assert!(sandbox.list("output/textbook").contains(&"summary.json".into()));
}

#[test]
fn the_verdict_names_the_partition_the_key_and_the_slope() {
    hot()
        .run("run hot.toml")
        .exits(0)
        .prints("Lag on partition 2 grows by 300/s to 18,000 records")
        .prints("never drains")
        .prints("acme alone sends 500/s and one worker handles 200/s")
        .prints("The other 3 partitions keep up.");
}

#[test]
fn a_failed_check_exits_1_and_says_by_how_much() {
    let ran = hot().run("run hot.toml --set groups.billing.capacity=100").exits(1);
    ran.prints("FAIL").prints("backlog: 5,998 too high.");
}

#[test]
fn a_drain_time_never_stands_without_what_was_shed() {
    // 400/s are held back for 30 s; the limit of 100/s would take 120 s to release them.
    let quota = "extends = 'hot.toml'
        events.quota = { at = '30s', throttle = { tenant = 'acme', limit = 100, excess = 'defer' } }
        checks.backlog = { metric = 'drain_time', max = '1h' }";
    let sandbox = Sandbox::with(&[("hot.toml", HOT), ("quota.toml", quota)]);
    let ran = sandbox.run("run quota.toml").exits(1).prints("would take 2 minutes to release");
    ran.prints("the forecast is 89")
        .prints("in the same run 1")
        .prints("still deferred at the end");
}

#[test]
fn a_trace_tells_the_commit_and_the_crash_behind_a_duplicate() {
    let ran = Sandbox::with(&[]).run("run --example crash").exits(0).prints("The first duplicate");
    let place = |words: &str| ran.stdout.rfind(words).unwrap_or_else(|| panic!("{words}: {ran:?}"));
    assert!(place("is committed") < place("crashes; reading resumes"));
    assert!(place("crashes; reading resumes") < place(" again"));
}

#[test]
fn json_is_repeatable_and_writes_no_file() {
    let sandbox = hot();
    let ran = sandbox.run("run hot.toml --json --seed 7").exits(0);
    assert_eq!(ran.stdout, sandbox.run("run hot.toml --json --seed 7").stdout);
    assert_eq!(sandbox.list("."), ["hot.toml"]);
    let result = ran.json();
    assert_eq!((&result["format"], &result["seed"]), (&json!(1), &json!(7)));
    assert_eq!(result["scenario"]["topics"]["orders"]["partitions"], 4);
    assert_eq!(result["summary"]["produced"], 800 * 60);
    assert_eq!(result["summary"]["drain_time"], json!(null));
    assert_eq!(result["forecasts"]["drain_time"], "never");
    assert_eq!(result["checks"]["backlog"]["passed"], true);
    assert!(result["lower_bounds"].as_array().unwrap().contains(&json!("latency_p99")));
}

#[test]
fn a_bare_name_is_a_built_in_scenario() {
    let sandbox = Sandbox::with(&[("textbook.toml", HOT), ("mine", HOT)]);
    sandbox.run("explain textbook").exits(0).prints("27,600,000").tells("yours is textbook.toml");
    sandbox.run("explain mine").exits(0).prints("A hot key");
    sandbox.run("run texbook").exits(2).tells("did you mean \"textbook\"");
}

#[test]
fn bad_input_exits_2_and_writes_nothing() {
    let sandbox = Sandbox::with(&[("bad.toml", &HOT.replace("consumers", "consumres"))]);
    sandbox.run("run bad.toml").exits(2).tells("bad.toml:14").tells("consumers");
    sandbox.run("run missing.toml").exits(2).tells("missing.toml");
    sandbox.run("run --example texbook").exits(2).tells("textbook");
    assert_eq!(sandbox.list("."), ["bad.toml"]);
}

#[test]
fn a_backlog_past_the_memory_limit_says_how_far_it_got() {
    let ran = hot().run("run hot.toml --set producers.shop.rate=2M --set memory_limit=64MB");
    ran.exits(2).tells("of simulated time").tells("raise `memory_limit`");
}

#[test]
fn open_orders_past_the_memory_limit_are_named() {
    // 800/s × 10,000 s, at 8 bytes each, is 64 MB.
    let orders = "producers.shop.orders={events=2,lifetime='10000s'}";
    let ran = hot().run(&format!("run hot.toml --set {orders} --set memory_limit=32MB"));
    ran.exits(2).tells("8,000,000 open orders").tells("shorten `orders.lifetime`");
}

#[test]
fn test_runs_folders_and_reports_every_kind_of_outcome() {
    let failing = "extends = '../hot.toml'\nchecks.'<calm>' = { metric = 'lag', max = 10 }";
    let sandbox = Sandbox::with(&[("s/hot.toml", HOT), ("s/deep/my fix.TOML", failing)]);
    sandbox.run("test s/hot.toml s/hot.toml").exits(0).prints("1 scenario: the 1 check passes.");
    let ran = sandbox.run("test s --junit out/junit.xml").exits(1).prints("1 of 3 checks fails");
    ran.prints("replay: skewsim run 's/deep/my fix.TOML' --seed 1");
    let xml = sandbox.read("out/junit.xml");
    assert!(xml.contains(r#"tests="3""#) && xml.contains(r#"failures="1""#), "{xml}");
    assert!(xml.contains("&lt;calm&gt;") && !xml.contains("<calm>"), "{xml}");

    sandbox.write("s/broken.toml", "duration = 5");
    sandbox.run("test s --junit out/junit.xml").exits(2).prints("pass   s/hot.toml");
    assert!(sandbox.read("out/junit.xml").contains(r#"errors="1""#));
}

#[test]
fn nothing_to_test_is_never_a_pass() {
    let unchecked = HOT.split("[checks]").next().unwrap();
    let sandbox = Sandbox::with(&[("s/base.toml", unchecked), ("empty/notes.txt", "")]);
    sandbox.run("test empty").exits(2).tells("there is no scenario");
    sandbox.run("test nowhere").exits(2).tells("nowhere");
    sandbox.run("test s").exits(2).tells("has no checks");

    sandbox.write("s/real.toml", "extends = 'base.toml'\nchecks.c = { metric = 'lost', max = 0 }");
    sandbox.run("test s").exits(0).prints("base   s/base.toml");
}

#[test]
fn seeds_name_a_failing_seed_whose_replay_fails_too() {
    // A Poisson count with a mean of 1,000 exceeds it about half the time.
    let coin = "duration = '10s'\ntopics.t.partitions = 1\nproducers.p.rate = 100
        groups.g = { consumers = 1, capacity = 1000 }
        checks.few = { metric = 'produced', max = 1000 }";
    let sandbox = Sandbox::with(&[("coin.toml", coin)]);
    let report = sandbox.run("test coin.toml --seeds 24 --json").exits(1).json();
    let check = &report["scenarios"][0]["checks"]["few"];
    let failed = check["failed_seeds"].as_array().unwrap();
    assert!((3..=21).contains(&failed.len()), "{check}");
    assert_eq!(check["replay"], format!("skewsim run coin.toml --seed {}", failed[0]));
    let replay = sandbox.run(&format!("run coin.toml --seed {} --json", failed[0])).exits(1);
    assert_eq!(replay.json()["checks"]["few"]["value"], check["value"]);
}

#[test]
fn a_printed_example_runs_as_a_file() {
    let sandbox = Sandbox::with(&[]);
    sandbox.run("example").exits(0).prints("textbook");
    sandbox.write("mine.toml", sandbox.run("example crash").exits(0).stdout);
    sandbox.run("test mine.toml").exits(0);
}

#[test]
fn locate_gives_the_partitions_of_both_incidents() {
    let sandbox = Sandbox::with(&[]);
    let placed = |line| sandbox.run(line).exits(0).json();
    assert_eq!(
        placed("locate acme --partitions 24 --json"),
        json!({ "placements": { "acme": 12 } })
    );
    assert_eq!(placed("locate buyer-30 --partitions 16 --json")["placements"]["buyer-30"], 7);
    // CRC-32's check value is 0xCBF43926, or 3,421,780,262.
    let crc = placed("locate 123456789 --partitions 1000 --client librdkafka --json");
    assert_eq!(crc["placements"]["123456789"], 262);
    sandbox.run("locate acme --partitions 0").exits(2);
}

#[test]
fn editors_and_shells_get_their_descriptions() {
    let sandbox = Sandbox::with(&[]);
    assert!(sandbox.run("schema").exits(0).json()["properties"]["duration"].is_object());
    sandbox.run("completions bash").exits(0).prints("--junit");
}
