//! No limit denies a remedy that helps.

use skewsim::explain::LimitKind;

use super::{explained, hot, limited_by, parsed};

/// Each of four partitions takes 250/s for 20 s, and a consumer handles 100/s.
const BURST: &str = r#"
    duration = "5m"
    topics.orders.partitions = 4
    producers.shop = { rate = 100, bursts = { factor = 10, time = "20s", at = "1m" } }
    groups.billing = { consumers = 2, capacity = 100 }"#;

#[test]
fn more_consumers_help_until_a_hot_partition_has_its_own() {
    let four = ["groups.billing.consumers=4"];
    limited_by(&explained(BURST, &[]), LimitKind::Partition, "more consumers help until");
    limited_by(&explained(BURST, &four), LimitKind::Partition, "no number of consumers helps");
    let p99 = |set| skewsim::run(parsed(BURST, set)).unwrap().metric("latency_p99").unwrap();
    assert!(p99(&four) < p99(&[]) / 2.0);
    assert!(p99(&["groups.billing.consumers=8"]) > p99(&four) * 0.99);
}

#[test]
fn more_consumers_help_the_neighbours_of_a_hot_key() {
    limited_by(&hot(&["groups.billing.consumers=2"]), LimitKind::Key, "more consumers help until");
    // Partitions 0 and 1 share a consumer, and acme's has its own.
    limited_by(&hot(&["groups.billing.consumers=3"]), LimitKind::Key, "help only other partitions");
}

#[test]
fn more_workers_help_the_records_beside_those_that_go_one_at_a_time() {
    // acme keeps one worker busy, and the others' 300/s need one and a half more.
    let set = [
        "topics.orders.partitions=1",
        "producers.shop.reserve=false",
        "checks.backlog.partition=0",
        "groups.billing.consumers=1",
    ];
    let with = |more: &[&str]| hot(&[&set, more].concat());
    let by_tenant = "groups.billing.ordered_by=tenant_id";
    let few = with(&[by_tenant, "groups.billing.workers=2"]);
    limited_by(&few, LimitKind::Key, "more workers help only the other records");
    let many = with(&[by_tenant, "groups.billing.workers=8"]);
    limited_by(&many, LimitKind::Key, "no number of workers helps");
    let giant = with(&["producers.shop.orders.events=1M"]);
    limited_by(&giant, LimitKind::Order, "more workers help by taking the other records");
}
