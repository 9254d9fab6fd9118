//! Whose a backlog is.

use super::{check, explained, hot, near, says};
use crate::sandbox::Sandbox;

/// 1,526.4/s against 1,440/s for 40 s, with one tenant that makes partition 3 the busiest.
const SHARED: &str = r#"
    duration = "40s"
    topics.orders.partitions = 13
    producers.shop.rate = 703.6
    producers.app = { rate = 822.8, key = "tenant_id", tenants.shares.bolt = "19%" }
    groups.billing = { consumers = 1, capacity = 1440 }"#;

#[test]
fn a_consumers_backlog_is_told_as_the_consumers() {
    let sandbox = Sandbox::with(&[("shared.toml", SHARED)]);
    sandbox
        .run("explain shared.toml")
        .prints("consumer 0 has 3,456 records waiting on its 13 partitions")
        .prints("1,526/s − 1,440/s = 86.4/s")
        .prints("Lag on consumer 0 at 40 s");
    let json = sandbox.run("explain shared.toml --json").json();
    let backlog = &json["backlog"];
    assert!(backlog["partition"].is_null(), "{backlog}");
    assert!(backlog["consumer"] == 0 && backlog["partitions"] == 13, "{backlog}");
    near(backlog["final_lag"].as_f64().unwrap(), 86.4 * 40.0, 1e-6);
}

#[test]
fn a_run_is_asked_for_the_same_sum() {
    // Seven of thirteen partitions go to the first of two consumers.
    for set in ["", "--set groups.billing.consumers=2 --set groups.billing.capacity=600"] {
        let sandbox = Sandbox::with(&[("shared.toml", SHARED)]);
        let json = sandbox.run(&format!("explain shared.toml --simulate --json {set}")).json();
        let steps = json["phases"][0]["groups"][0]["steps"].as_array().unwrap();
        let lag = steps.iter().find(|step| step["name"] == "lag").unwrap();
        near(lag["simulated"].as_f64().unwrap(), lag["value"].as_f64().unwrap(), 0.15);
    }
}

#[test]
fn a_backlog_spread_thin_is_summed() {
    let text = r#"
        duration = "2m"
        topics.orders.partitions = 2400
        producers.shop = { rate = 15, orders.events = 1 }
        groups.billing = { consumers = 1, capacity = 10 }"#;
    assert!(says(&explained(text, &[]), "consumer 0 has 600 records waiting on its 2,400"));
}

#[test]
fn a_sum_peaks_when_the_consumer_stops_falling_behind() {
    // Until 10 s the consumer is 100/s short. From then on it has 20/s to spare, although the
    // first topic's backlog goes on growing while the second's drains.
    let text = r#"
        duration = "2m"
        topics = { first.partitions = 1, second.partitions = 1 }
        producers.steady = { topic = "first", rate = 80 }
        producers.early = { topic = "second", rate_curve = [["0s", 120], ["10s", 0]] }
        groups.billing = { consumers = 1, capacity = 100 }"#;
    let backlog = explained(text, &[]).backlog.unwrap();
    let figures = [backlog.peak_lag, backlog.peak_at_s, backlog.drained_at_s.unwrap()];
    assert_eq!(figures.map(f64::round), [1_000.0, 10.0, 60.0]);
}

#[test]
fn consumers_that_share_a_full_downstream_have_one_backlog() {
    let explanation = hot(&[
        "producers.shop.key=order_id",
        "producers.shop.reserve=false",
        "groups.billing.consumers=2",
        "groups.billing.capacity=1000",
        "downstreams.db={capacity=600}",
        "groups.billing.downstream=db",
    ]);
    assert!(says(&explanation, "group billing has 12,000 records"), "{:?}", explanation.answer);
    check(&explanation, "lag_slope", &[200.0]);
}

#[test]
fn a_full_broker_holds_up_only_its_own_partition() {
    let text = r#"
        duration = "1m"
        brokers = { b1 = {}, b2.fetch_limit = "10kB/s" }
        topics.orders.partitions = 2
        producers.shop.rate = 200
        groups.billing = { consumers = 1, capacity = 1000 }"#;
    // 100/s of 200 bytes, against 50/s.
    assert!(says(&explained(text, &[]), "partition 1 has 3,000 records waiting;"));
}

#[test]
fn a_backlog_that_is_divided_among_consumers_is_left_to_a_run() {
    // One consumer has 100/s and 40/s against 80/s, until each partition has its own.
    let text = r#"
        duration = "10m"
        topics.orders.partitions = 2
        producers.shop = { rate = 140, weights = [100, 40] }
        groups.billing = { consumers = 1, capacity = 80 }
        events.more = { at = "2m", set.groups.billing = { consumers = 2, capacity = 110 } }"#;
    let explanation = explained(text, &[]);
    assert!(says(&explanation, "7,200 records waiting on partitions 0 and 1, and only a run"));
    check(&explanation, "lag", &[7_200.0]);
}
