//! Whether `plan` finds the one change that cures a scenario.

use serde_json::Value;

use crate::advice::remedy;
use crate::sandbox::Sandbox;

fn plan(scenario: &str) -> Value {
    Sandbox::with(&[("it.toml", scenario)]).run("plan it.toml --json").json()
}

/// Whether the remedy of this name works on one consumer of 1 ms with these further `keys`.
fn works(name: &str, rate: u32, keys: &str) -> bool {
    let scenario = format!(
        "duration = '1m'\ntopics.t.partitions = 1\nproducers.p.rate = {rate}\n\
         [groups.g]\nconsumers = 1\nhandler_time = '1ms'\n{keys}"
    );
    let plan = plan(&scenario);
    assert_eq!(remedy(&plan, "As it is")["works"], false);
    remedy(&plan, name)["works"] == true
}

#[test]
fn a_commit_for_each_poll_relieves_a_spring_listener_that_commits_each_record() {
    // 350/s at 70% allows 2 ms a record, of which the handler takes 1.
    // Three records to a commit of 3 ms would be just too few, with the wait for each fetch.
    let keys = "client = 'spring'\nconfig.spring.kafka.listener.ack-mode = 'record'";
    assert!(works("A commit for each poll of 4 records", 350, keys));
}

#[test]
fn fetches_that_can_never_fill_stop_waiting_whatever_the_framework_calls_their_size() {
    // A fetch of 100 records every half second is half of what comes in.
    for (client, name) in [
        ("java", "fetch.min.bytes"),
        ("spring", "spring.kafka.consumer.fetch-min-size"),
        ("sarama", "Consumer.Fetch.Min"),
    ] {
        let sizes = format!("'{name}' = 50000, 'max.partition.fetch.bytes' = 20000");
        let keys = format!("client = '{client}'\nconfig = {{ {sizes} }}");
        assert!(works("Fetches that wait for one byte", 400, &keys), "{client}");
    }
}

#[test]
fn a_session_is_made_to_outlast_the_pauses() {
    for (client, session) in [("java", "session"), ("connect", "consumer.override.session")] {
        let plan = plan(&format!(
            r#"
            duration = "10m"
            topics.orders.partitions = 6
            producers.shop.rate = 300
            [groups.billing]
            client = "{client}"
            consumers = 3
            capacity = 400
            pauses = {{ every = "2m", time = "15s" }}
            config.{session}.timeout.ms = 10000"#
        ));
        // The last heartbeat can be 3 s before the pause.
        assert_eq!(plan["remedies"][0]["name"], "A session timeout of 20 s", "{plan:#}");
        assert_eq!(plan["remedies"][0]["figures"]["duplicates"]["value"], 0);
    }
}

#[test]
fn retention_is_made_to_outlast_an_outage() {
    for limit in ["retention.ms = 60000", "retention.bytes = 200000"] {
        let plan = plan(&format!(
            r#"
            duration = "10m"
            producers.shop.rate = 50
            groups.billing = {{ consumers = 1, capacity = 500 }}
            events.out = {{ at = "1m", until = "6m", set.groups.billing.consumers = 0 }}
            [topics.orders]
            partitions = 1
            config = {{ {limit}, segment.ms = 10000, log.retention.check.interval.ms = 10000 }}"#
        ));
        let best = &plan["remedies"][0];
        assert!(best["name"].as_str().unwrap().starts_with("Retention of"), "{plan:#}");
        assert_eq!(best["figures"]["lost"]["value"], 0);
    }
}

#[test]
fn every_overloaded_group_gets_its_remedy() {
    let plan = plan(
        r#"
        duration = "1m"
        topics.orders.partitions = 6
        producers.shop.rate = 1200
        groups.billing = { consumers = 3, capacity = 300 }
        groups.audit = { consumers = 2, capacity = 500 }"#,
    );
    // At 70%, 1,200/s take 5.7 consumers of the one, and 3.4 of the other, which share 6 evenly.
    assert_eq!(
        remedy(&plan, "6 consumers at billing; 6 consumers at audit")["outcome"],
        "keeps_up"
    );
}

#[test]
fn a_broker_or_a_downstream_is_sized_for_all_that_an_autoscaler_starts() {
    let scaled = r#"
        duration = "5m"
        topics.orders.partitions = 12
        producers.shop.rate = 600
        [groups.billing]
        consumers = 2
        capacity = 100
        autoscaler = { min = 2, max = 12, lag_threshold = 100 }"#;
    // 600/s at 70% need 857/s, and the next size is twice today's 500/s.
    for (shared, name) in [
        ("[brokers.b1]\nfetch_limit = '100kB/s'", "Brokers 2× as fast"),
        ("downstream = 'db'\n[downstreams.db]\ncapacity = 500", "db at 1,000/s"),
    ] {
        remedy(&plan(&format!("{scaled}\n{shared}")), name);
    }
}

#[test]
fn the_group_in_trouble_need_not_be_the_busiest() {
    let both = r#"
        duration = "2m"
        topics.orders.partitions = 2
        producers.shop.rate = 40
        checks.quick = { metric = "latency_p50", group = "billing", max = "1s" }
        groups.audit = { consumers = 2, capacity = 40 }
        [groups.billing]
        consumers = 2
        capacity = 100"#;
    for (trouble, cure) in [
        (
            "failures.poison_offsets = [{ partition = 0, offset = 100 }]",
            "Dead letters after 3 retries",
        ),
        (
            "config = { fetch.min.bytes = 100000, fetch.max.wait.ms = 5000 }",
            "Fetches that wait for one byte",
        ),
    ] {
        let plan = plan(&format!("{both}\n{trouble}"));
        assert_eq!(plan["remedies"][0]["name"], format!("{cure} at billing"), "{plan:#}");
    }
}

#[test]
fn a_downstream_and_its_consumers_grow_together_where_both_are_too_small() {
    let plan = plan(
        r#"
        duration = "1m"
        topics.orders.partitions = 8
        downstreams.db.capacity = 250
        producers.shop.rate = 400
        groups.billing = { consumers = 2, capacity = 150, downstream = "db" }"#,
    );
    // At 70%, 400/s need 571/s of the one, and 3.8 of the others.
    assert_eq!(remedy(&plan, "db at 750/s; 4 consumers")["outcome"], "keeps_up");
}

#[test]
fn a_downstream_grows_for_one_of_several_groups_in_trouble() {
    let plan = plan(
        r#"
        duration = "1m"
        topics.orders.partitions = 12
        producers.shop.rate = 1200
        downstreams.db.capacity = 1000
        groups.audit = { consumers = 4, capacity = 200 }
        groups.billing = { consumers = 3, capacity = 300, downstream = "db" }"#,
    );
    let both = "db at 2,000/s; 12 consumers at audit; 6 consumers at billing";
    assert_eq!(remedy(&plan, both)["outcome"], "keeps_up");
}

#[test]
fn every_producer_of_a_hot_key_gets_the_remedy() {
    let plan = plan(
        r#"
        duration = "2m"
        topics.orders.partitions = 6
        producers.web = { rate = 300, key = "tenant_id", tenants.shares.acme = "30%" }
        producers.app = { rate = 300, key = "tenant_id", tenants.shares.acme = "30%" }
        groups.billing = { consumers = 6, capacity = 150 }"#,
    );
    // Spread evenly, 600/s keep six consumers 67% busy.
    assert_eq!(remedy(&plan, "Key by order")["outcome"], "keeps_up");
    for kind in ["salts for acme, by order", "for acme, the rest dropped"] {
        let mut all = plan["remedies"].as_array().unwrap().iter();
        let found = all.find(|it| it["name"].as_str().unwrap().ends_with(kind));
        assert_eq!(found.unwrap()["works"], true, "{kind}");
    }
}

const TWO_TOPICS: &str = r#"
    duration = "1m"
    topics = { a.partitions = 4, b.partitions = 4 }
    producers.a = { topic = "a", rate = 300, key = "tenant_id", tenants.shares.acme = "60%" }
    producers.b = { topic = "b", rate = 300, key = "tenant_id", tenants.shares.beta = "60%" }"#;

#[test]
fn each_group_gets_the_quota_that_its_row_names() {
    let groups = "groups.a = { topics = 'a', consumers = 4, capacity = 150 }\n\
                  groups.b = { topics = 'b', consumers = 4, capacity = 150 }";
    let plan = plan(&format!("{TWO_TOPICS}\n{groups}"));
    // The other tenants bring a partition 30/s, of the 105/s that are 70%.
    let both = "Quota of 75/s for acme, the rest dropped at a; Quota of 75/s for beta, the rest dropped at b";
    assert_eq!(remedy(&plan, both)["outcome"], "keeps_up");
}

#[test]
fn two_downstreams_grow_together() {
    let groups = "downstreams = { x.capacity = 100, y.capacity = 250 }\n\
                  groups.a = { topics = 'a', consumers = 4, capacity = 1000, downstream = 'x' }\n\
                  groups.b = { topics = 'b', consumers = 4, capacity = 1000, downstream = 'y' }";
    // At 70% each must take 429/s.
    let plan = plan(&format!("{TWO_TOPICS}\n{groups}"));
    assert_eq!(remedy(&plan, "x at 600/s; y at 500/s")["outcome"], "keeps_up");
}

const BROKERS: &str = "duration = '20s'\nbrokers = { b1 = {}, b2 = {}, b3 = {} }\n";

#[test]
fn a_producer_that_cannot_send_its_records_passes_no_search() {
    // A batch holds three records, and a partition takes one every 2 ms: 1,500/s an instance.
    let scenario = format!(
        "{BROKERS}topics.t.partitions = 1\nproducers.p = {{ rate = 2500, record_size = '5KB' }}\n\
         groups.g = {{ consumers = 1, handler_time = '0.1ms' }}"
    );
    let sandbox = Sandbox::with(&[("it.toml", &scenario)]);
    let plan = sandbox.run("plan it.toml --json --vary producers.p.instances=1..4").json();
    assert_eq!(plan["trials"][0]["outcome"], "failed");
    assert_eq!(plan["best"]["producers.p.instances"], 2);
}

#[test]
fn a_stage_that_cannot_send_what_it_emits_gets_larger_batches() {
    // One record to a batch makes 500/s, and three make 1,500/s.
    let scenario = format!(
        "{BROKERS}topics = {{ a.partitions = 1, b.partitions = 1 }}\n\
         producers.p = {{ topic = 'a', rate = 1000 }}\n\
         groups.two = {{ topics = 'b', consumers = 1, handler_time = '0.1ms' }}\n\
         [groups.one]\ntopics = 'a'\nconsumers = 1\nhandler_time = '0.1ms'\n\
         emit = {{ topic = 'b', record_size = '10KB' }}"
    );
    assert_eq!(plan(&scenario)["remedies"][0]["name"], "Batches of 32.8 kB");
    let explained = Sandbox::with(&[("it.toml", &scenario)]).run("explain it.toml --json").json();
    assert_eq!(explained["outcome"], "undecided");
}

#[test]
fn sarama_gets_retries_that_outlast_a_killed_broker() {
    let plan = plan(&format!(
        "{BROKERS}topics.t.partitions = 1\nproducers.p = {{ rate = 100, client = 'sarama' }}\n\
         groups.g = {{ consumers = 1, handler_time = '0.1ms' }}\n\
         events.kill = {{ at = '2s', broker_restart = {{ broker = 'b1', downtime = '10s', clean = false }} }}\n\
         checks.sent = {{ metric = 'send_failures', max = 0 }}"
    ));
    assert_eq!(remedy(&plan, "As it is")["works"], false);
    // Twice the downtime, at 100 ms each.
    let longer = remedy(&plan, "Producers that keep trying for 20 s");
    assert_eq!(longer["set"]["producers.p.config.retries"], 200);
    assert_eq!(longer["works"], true);
}

#[test]
fn readers_that_wait_for_long_transactions_get_shorter_ones() {
    let plan = plan(
        r#"duration = "30s"
        topics = { a.partitions = 1, b.partitions = 1 }
        producers.p = { topic = "a", rate = 100 }
        groups.one = { topics = "a", consumers = 1, capacity = 1000, emit.topic = "b", sink = "transactional", commit_interval = "5s" }
        groups.two = { topics = "b", consumers = 1, capacity = 1000, config."isolation.level" = "read_committed" }
        checks.quick = { metric = "latency_p99", max = "500ms" }"#,
    );
    assert_eq!(remedy(&plan, "As it is")["works"], false);
    assert_eq!(remedy(&plan, "Transactions of 100 ms")["works"], true);
}

const LONG_OUTAGE: &str = r#"
    duration = "5m"
    brokers = { b1 = {}, b2 = {}, b3 = {} }
    topics.t = { partitions = 6, config = { "replication.factor" = 2, "min.insync.replicas" = 2 } }
    producers.p.rate = 90
    groups.g = { consumers = 6, capacity = 100 }
    events.patch = { at = "30s", broker_restart = { broker = "b2", downtime = "3m" } }"#;

#[test]
fn an_outage_beyond_the_delivery_timeout_fails_a_value_and_has_a_remedy() {
    assert_eq!(plan(LONG_OUTAGE)["remedies"][0]["name"], "Producers that keep trying for 6 min");
    let sandbox = Sandbox::with(&[("it.toml", LONG_OUTAGE)]);
    let line = "plan it.toml --json --vary topics.t.config.replication.factor=2,3";
    assert_eq!(sandbox.run(line).json()["trials"][0]["outcome"], "failed");
    let allowed = format!("{line} --set checks.sent={{metric='send_failures',max=9000}}");
    assert_eq!(sandbox.run(&allowed).json()["trials"][0]["outcome"], "passed");
}

#[test]
fn work_that_is_left_undone_does_not_bring_a_consumer_within_the_target() {
    // One consumer has 90% of what it can handle, but the pause leaves it time for little over half.
    let scenario = r#"
        duration = "5m"
        topics.t.partitions = 2
        producers.p = { rate = 90, key = "order_id" }
        groups.g = { consumers = 1, capacity = 100 }
        events.down = { at = "30s", crash = { consumer = 0, restart_after = "2m" } }"#;
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    sandbox.run("plan it.toml --vary groups.g.consumers=1").exits(1);
    let outage =
        "--set producers.p.config.delivery.timeout.ms=600000 --vary groups.g.consumers=1,2";
    let plan =
        Sandbox::with(&[("it.toml", LONG_OUTAGE)]).run(&format!("plan it.toml --json {outage}"));
    assert_eq!(plan.json()["best"]["groups.g.consumers"], 2);
}

#[test]
fn one_partition_of_large_records_or_one_instance_of_a_hot_tenant_gets_larger_batches() {
    // Each has 600 records of 20 kB a second for one batch every 2 ms.
    let producers = [
        "rate = 6000, tenants = { shares.acme = '10%', sizes.acme = '20KB' }",
        "rate = 1000, record_size = '20KB', instances = 4, tenants.shares.acme = '60%'",
    ];
    for producer in producers {
        let scenario = format!(
            "{BROKERS}topics.t.partitions = 12\nproducers.p = {{ key = 'tenant_id', {producer} }}\n\
             groups.g = {{ consumers = 12, capacity = 5000, ordered_by = 'tenant_id' }}"
        );
        let explained =
            Sandbox::with(&[("it.toml", &scenario)]).run("explain it.toml --json").json();
        assert_eq!(explained["outcome"], "undecided");
        assert_eq!(remedy(&plan(&scenario), "Batches of 65.5 kB")["figures"]["shed"]["value"], 0);
    }
}

#[test]
fn batches_grow_in_a_list_of_instances_or_emits_too() {
    let reader = "groups.two = { topics = 'b', consumers = 1, handler_time = '0.1ms' }";
    let writers = [
        "producers.p = { topic = 'b', rate = 1000, record_size = '10KB', instances = [{ config.batch.size = 9 }] }",
        "producers.p = { topic = 'a', rate = 1000 }\n\
         groups.one = { topics = 'a', consumers = 1, capacity = 9000, emit = [{ topic = 'b', record_size = '10KB' }] }",
    ];
    for writer in writers {
        let topics = "topics = { a.partitions = 1, b.partitions = 1 }";
        let plan = plan(&format!("{BROKERS}{topics}\n{reader}\n{writer}"));
        assert_eq!(plan["remedies"][0]["name"], "Batches of 32.8 kB");
    }
}

#[test]
fn a_queue_that_cannot_hold_what_lingers_is_enlarged() {
    // 1,500 records linger, and the queue holds 1,000.
    let scenario = r#"
        duration = "20s"
        topics.t.partitions = 6
        groups.g = { consumers = 6, capacity = 2000 }
        [producers.p]
        rate = 3000
        client = "librdkafka"
        config = { "linger.ms" = 500, "queue.buffering.max.messages" = 1000 }"#;
    assert_eq!(plan(scenario)["remedies"][0]["name"], "Producers' buffers 2 times as large");
    let verdict = Sandbox::with(&[("it.toml", scenario)]).run("run it.toml --json").json();
    assert!(verdict["verdict"].to_string().contains("enlarge its buffer"));
}

#[test]
fn a_merger_that_waits_for_a_dead_letter_is_stalled_until_it_has_a_timeout() {
    let system = r#"
        duration = "1m"
        topics = { t.partitions = 4, new.partitions = 4 }
        producers.p = { topic = "t", rate = 400, tenants.count = 20 }
        [groups.g]
        topics = ["t", "new"]
        consumers = 4
        capacity = 400
        ordered_by = "tenant_id"
        failures = { poison = "0.1%", retries = 0 }
    "#;
    let migration = "[events.move]\nat = '5s'\nmigrate = { topic = 'new', strategy = 'merge' }";
    for merger in ["merger = true", migration] {
        let scenario = format!("{system}{merger}");
        let plan = plan(&scenario);
        assert_eq!(remedy(&plan, "As it is")["outcome"], "stalled");
        assert_eq!(plan["remedies"][0]["name"], "A merger that gives up after 1 s");
        let explained =
            Sandbox::with(&[("it.toml", &scenario)]).run("explain it.toml --json").json();
        assert_eq!(explained["outcome"], "undecided");
    }
}

#[test]
fn a_merger_that_waits_for_a_backlog_is_not_stalled() {
    let scenario = r#"
        duration = "20s"
        topics.t.partitions = 2
        producers.p = { rate = 100, key = "order_id", tenants.count = 1 }
        groups.g = { consumers = 2, capacity = 70, merger = true, ordered_by = "tenant_id" }
        events.gc = { at = "5s", pause = { consumer = 0, time = "10s" } }"#;
    let result = Sandbox::with(&[("it.toml", scenario)]).run("run it.toml --json").json();
    assert_eq!(result["verdict"]["outcome"], "draining");
}

#[test]
fn a_merger_that_waits_for_deferred_records_is_not_stalled_and_a_plan_tells_of_them() {
    let scenario = r#"
        duration = "1m"
        topics.t.partitions = 4
        producers.p = { rate = 200, bursts = { factor = 3, at = "20s", time = "30s" } }
        groups.g = { consumers = 4, capacity = 500, merger = true }
        events.quota = { at = "0s", throttle = { limit = 200, excess = "defer", share = "50%" } }"#;
    let sandbox = Sandbox::with(&[("it.toml", scenario)]);
    for search in ["--vary", "--cheapest --vary"] {
        let line = format!("plan it.toml {search} groups.g.consumers=4");
        sandbox.run(&line).exits(0).prints("still deferred at the end");
    }
}

#[test]
fn a_merger_gets_a_timeout_beside_its_buffer_and_for_dead_letters_upstream() {
    let system = r#"
        duration = "1m"
        topics = { a.partitions = 4, b.partitions = 4 }
        producers.p = { topic = "a", rate = 200 }
        groups.up = { topics = "a", consumers = 4, capacity = 500, emit.topic = "b", failures = { poison = "2%", retries = 0 } }
        [groups.down]
        topics = "b"
        consumers = 4
        capacity = 900
    "#;
    for merger in ["merger = true", "merger.buffer = 10_000"] {
        let plan = plan(&format!("{system}{merger}"));
        assert_eq!(plan["remedies"][0]["name"], "A merger that gives up after 1 s", "{merger}");
    }
}
