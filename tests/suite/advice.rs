//! What `plan`, `compare` and the verdict make of the outcome.

use serde_json::Value;

use crate::sandbox::Sandbox;

fn with(case: &str) -> Sandbox {
    let path = format!("{}/tests/internal/outcomes/cases/{case}.toml", env!("CARGO_MANIFEST_DIR"));
    Sandbox::with(&[("it.toml", &std::fs::read_to_string(path).unwrap())])
}

pub fn remedy<'a>(plan: &'a Value, name: &str) -> &'a Value {
    let mut remedies = plan["remedies"].as_array().unwrap().iter();
    remedies.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {plan:#}"))
}

fn figure(remedy: &Value, name: &str) -> f64 {
    remedy["figures"][name]["value"].as_f64().unwrap()
}

#[test]
fn plan_takes_no_lower_bound_for_a_pass() {
    let plan =
        with("lower-bound").run("plan it.toml --vary groups.billing.capacity=700..1200:100 --json");
    assert!(plan.exits(0).json()["best"]["groups.billing.capacity"].as_u64() >= Some(1000));
}

#[test]
fn plan_sizes_a_batching_consumer_by_full_polls() {
    let sandbox = with("batch-writer");
    sandbox.run("plan it.toml --set duration=1m").exits(0).prints("Change nothing: it keeps up.");
    // 2,000/s at 1.02 ms keep 2.04 workers busy, so 3 are at 68%.
    let line = "plan it.toml --set duration=2m --vary groups.ledger.consumers=1..24 --json";
    assert_eq!(sandbox.run(line).exits(0).json()["best"]["groups.ledger.consumers"], 3);
}

#[test]
fn plan_denies_no_remedy_that_its_own_table_shows_to_help() {
    let plan = with("burst").run("plan it.toml --json").exits(0).json();
    let p99 = |name| figure(remedy(&plan, name), "latency_p99");
    assert!(p99("4 consumers") < p99("As it is") / 2.0);
    assert!(!plan.to_string().contains("no number of consumers helps"), "{}", plan["limit"]);
}

#[test]
fn plan_raises_the_minimum_of_an_autoscaler() {
    // 2,000/s over 12 consumers of 250/s are 67%.
    let flaps = with("autoscaler-flaps")
        .run("plan it.toml --set duration=20m --set network=false --json")
        .exits(0)
        .json();
    assert_eq!(flaps["best"]["groups.g.autoscaler.min"], 12, "{flaps:#}");
    assert!(figure(&flaps["remedies"][0], "latency_p99") < 0.05);

    let stuck =
        with("autoscaler-stuck").run("plan it.toml --set duration=30m --json").exits(0).json();
    let freed = remedy(&stuck, "An autoscaler minimum of 24 consumers");
    assert_eq!(figure(freed, "consumers_used"), 24.0);
    assert_eq!(freed["works"], true);
}

#[test]
fn plan_says_what_it_assumes_of_unknown_keys() {
    let text = "duration = '1m'\ntopics.t.partitions = 2\n\
                producers.p = { rate = 300, weights = [1, 9] }\ngroups.g = { consumers = 2, capacity = 200 }";
    Sandbox::with(&[("it.toml", text)]).run("plan it.toml").exits(0).prints("The keys are unknown");
}

#[test]
fn compare_opens_with_each_outcome_and_counts_idle_consumers() {
    let sandbox = with("brief-crash");
    let variant = |keys: &str| format!("extends = 'it.toml'\n{keys}");
    sandbox.write(
        "calm.toml",
        variant("title = 'No crash'\nremove = 'events.c'\ngroups.g.consumers = 5"),
    );
    let slow = "groups.g.capacity = 40\nchecks.grows = { metric = 'lag_slope', min = 1 }";
    sandbox.write("slow.toml", variant(slow));
    let ran = sandbox.run("compare it.toml calm.toml slow.toml --markdown").exits(0);
    assert!(
        ran.stdout.starts_with("**\"No crash\" keeps up; it catches up; slow never drains.**"),
        "{}",
        ran.stdout
    );
    assert!(!ran.prints("| 5 (2 used) |").prints("| as expected |").stdout.contains("pass"));
}

#[test]
fn a_baseline_tells_a_slower_handler_from_other_luck() {
    let system = |group: &str, handler: &str| {
        format!(
            "duration = '1m'\ntopics.t.partitions = 4\nproducers.p.rate = 300\n\
             groups.{group} = {{ consumers = 4, handler_time = '{handler}', service = 'exponential' }}"
        )
    };
    let sandbox = Sandbox::with(&[("base.toml", &system("g", "10ms"))]);
    sandbox.write("saved.json", sandbox.run("run base.toml --json").stdout);
    let mut looked_worse = 0;
    for group in ["a", "b", "c", "d", "e", "f", "g"] {
        sandbox.write("renamed.toml", system(group, "10ms"));
        let ran = sandbox.run("compare --baseline saved.json renamed.toml --markdown").exits(0);
        looked_worse += usize::from(ran.stdout.contains("within chance"));
        sandbox.write("slower.toml", system(group, "11.5ms"));
        sandbox
            .run("compare --baseline saved.json slower.toml --markdown")
            .exits(1)
            .prints("latency");
    }
    assert!(looked_worse > 0, "no rename made a figure look worse, so nothing was put to the test");
}

#[test]
fn plan_passes_no_value_that_never_drains() {
    // 5 ms of work and 20 ms of back-off for each record are 39/s, and 50/s come in.
    let set = "--set duration=5m --set checks.safe={metric=\"lost\",max=0}";
    let ran = with("backoff").run(&format!("plan it.toml {set} --vary groups.g.consumers=1..2"));
    ran.exits(1).prints("the checks pass, but the outcome is \"never drains\"");
}

#[test]
fn one_seed_without_a_figure_hides_no_regression() {
    let sandbox = with("baseline-crashes");
    sandbox.write("saved.json", sandbox.run("run it.toml --json").stdout);
    let line =
        "compare --baseline saved.json it.toml --set groups.g.handler_time=11.5ms --markdown";
    sandbox.run(line).exits(1).prints("drain");
}

#[test]
fn a_backlog_with_no_overload_is_put_down_to_the_groups_own_stops() {
    let scenario = r#"
        duration = "2m"
        topics.orders.partitions = 1
        producers.shop = { rate = 100, arrivals = "steady" }
        groups.billing = { consumers = 1, capacity = 200, stalls = { chance = "0.05%", time = "5s" } }"#;
    let ran = Sandbox::with(&[("it.toml", scenario)]).run("run it.toml");
    ran.exits(0).prints("such as the handler's stalls");
}

const EVEN: &str = r#"
    duration = "1m"
    topics.orders.partitions = 3
    producers.shop = { rate = 300, arrivals = "steady", weights = [1, 1, 1], orders.events = 1 }
    groups.billing = { consumers = 3, capacity = 200 }"#;

/// The remedies of a plan, best first.
fn remedies(scenario: &str, options: &str) -> Vec<String> {
    let plan =
        Sandbox::with(&[("it.toml", scenario)]).run(&format!("plan it.toml --json {options}"));
    let names = plan.json()["remedies"].as_array().unwrap().clone();
    names.iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn more_consumers_come_with_another_assignor_where_range_would_idle_them() {
    let scenario = r#"
        duration = "1m"
        topics = { a.partitions = 2, b.partitions = 2 }
        producers.a = { topic = "a", rate = 200, weights = [1, 1], orders.events = 1 }
        producers.b = { topic = "b", rate = 200, weights = [1, 1], orders.events = 1 }
        groups.billing = { consumers = 2, capacity = 150 }"#;
    let ran = Sandbox::with(&[("it.toml", scenario)]).run("explain it.toml");
    ran.exits(0).prints("more consumers help only with another assignor");
    // Each of the four partitions takes 100/s, so a consumer can have only one.
    assert!(remedies(scenario, "").contains(&"4 consumers with the round_robin assignor".into()));
}

#[test]
fn a_downstream_is_sized_for_the_target_utilisation() {
    let set = "--set downstreams.db={capacity=241} --set groups.billing.downstream=db";
    // 300/s at 70% needs 429/s, and the sizes on offer are 301/s, 362/s and 482/s.
    assert!(remedies(EVEN, set).contains(&"db at 482/s".into()));
}

#[test]
fn a_group_with_no_consumer_is_given_consumers_and_no_other_key() {
    let all = remedies(EVEN, "--set groups.billing.consumers=0");
    assert!(all[0] == "3 consumers" && !all.iter().any(|it| it.starts_with("Key by")), "{all:?}");
}

#[test]
fn a_quota_allows_for_what_the_tenants_records_cost() {
    let scenario = r#"
        duration = "1m"
        topics.orders.partitions = 2
        producers.shop = { rate = 100, key = "tenant_id", tenants.shares.acme = "30%", reserve.acme = 1 }
        groups.billing = { consumers = 2, capacity = 200, tenant_costs.acme = 8 }"#;
    // A worker handles 25/s of acme's, and 70% of that is 17.5/s.
    assert!(remedies(scenario, "").contains(&"Quota of 17/s for acme, the rest dropped".into()));
}

#[test]
fn larger_polls_spread_a_cost_per_batch() {
    let set = "--set groups.billing.batch_time=1s --set groups.billing.config.max.poll.records=50";
    // 100/s at 70% allows 7 ms a record, of which the handler takes 5.
    assert!(remedies(EVEN, set).contains(&"Polls of 600 records".into()));
}

#[test]
fn readers_do_not_wait_for_a_dead_consumers_own_records() {
    let scenario = r#"
        duration = "89s"
        topics = { a.partitions = 2, b.partitions = 2 }
        producers.shop = { topic = "a", rate = 100 }
        groups.one = { topics = "a", consumers = 2, handler_time = "2ms", sink = "transactional", commit_interval = "5s", emit.topic = "b" }
        groups.two = { topics = "b", consumers = 2, handler_time = "1ms", config.isolation.level = "read_committed" }
        events.oom = { at = "33s", crash = { group = "one", consumer = 0 } }"#;
    let words = Sandbox::with(&[("it.toml", scenario)]).run("run it.toml").stdout;
    let wait = words.split_once("wait up to ").unwrap().1.split_once(" seconds").unwrap().0;
    // The other consumer takes over, and writes behind the open transaction, after the session of
    // 45 s, which began up to 3 s before the crash.
    assert!((8.0..=14.0).contains(&wait.parse::<f64>().unwrap()), "{wait}");
}

#[test]
fn plan_says_when_no_size_of_a_remedy_works() {
    let scenario = r#"
        duration = "20s"
        topics.orders.partitions = 4
        producers.shop = { rate = 1000, key = "tenant_id", tenants.shares.acme = "60%" }
        groups.billing = { consumers = 2, capacity = 200 }"#;
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    sandbox.run("plan it.toml").prints("never drains; no size tried works").prints("- 512 salts");
    let plan = sandbox.run("plan it.toml --json").json();
    let mut remedies = plan["remedies"].as_array().unwrap().iter();
    assert!(remedies.clone().all(|it| it["works"] == false || it["fails_up_to"].is_null()));
    // No partitions split acme's 600/s, but with 5 its consumer has 680/s, and with 32 about 610/s.
    let wider = remedies.find(|it| it["fails_up_to"] == "32 partitions and consumers").unwrap();
    assert_ne!(wider["name"], "5 partitions and consumers");
}

#[test]
fn among_equal_partitions_plan_names_one_throughout() {
    let scenario = r#"
        duration = "30s"
        topics.orders.partitions = 4
        producers.shop = { rate = 1000, weights = [1, 1, 1, 1] }
        groups.billing = { consumers = 4, capacity = 200 }"#;
    for seed in 1..=4 {
        let plan =
            Sandbox::with(&[("it.toml", scenario)]).run(&format!("plan it.toml --set seed={seed}"));
        let (_, verdict) = plan.stdout.split_once("As it is: Lag on partition ").unwrap();
        let limit = format!("The limit: partition {} takes 250/s", &verdict[..1]);
        plan.prints(&limit);
    }
}
