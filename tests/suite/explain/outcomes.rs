//! The typed outcome, and the answer that is worded from it.

use skewsim::explain::Explanation;
use skewsim::model::Outcome::{self, *};

use super::{explained, near, says};
use crate::sandbox::Sandbox;

/// Half of what the consumer can handle, for ten minutes.
const CALM: &str = r#"
    duration = "10m"
    topics.orders.partitions = 1
    producers.shop.rate = 500
    groups.billing = { consumers = 1, capacity = 1000 }"#;

const DIES: &str = r#"events.dies={at="5m",crash={consumer=0}}"#;
const AUTOSCALER: &str = "groups.billing.autoscaler={min=1,max=4,lag_threshold=100}";

#[track_caller]
fn fares(set: &[&str], outcome: Outcome, words: &str) -> Explanation {
    let explanation = explained(CALM, set);
    assert!(
        explanation.outcome == outcome && says(&explanation, words),
        "{:?}: {:?}",
        explanation.outcome,
        explanation.answer
    );
    explanation
}

/// It neither promises nor rules out a drain.
#[track_caller]
fn only_a_run_can_tell(set: &[&str], words: &str) {
    let explanation = fares(set, Undecided, words);
    assert!(explanation.answer[0].starts_with("Only a run can tell"));
    let claims = ["drains", "Every partition", "every partition keeps", "No backlog", "no backlog"];
    assert!(!claims.iter().any(|claim| says(&explanation, claim)), "{:?}", explanation.answer);
    assert!(explanation.phases.iter().all(|phase| phase.to_s.is_some()));
}

#[test]
fn each_outcome_has_its_words() {
    fares(&[], KeepsUp, "Every partition keeps up.");
    fares(&["topics.orders.backlog=[30000]"], Recovered, "it drains 60 seconds later.");
    fares(&["topics.orders.backlog=[600000]"], Draining, "20 minutes later, if the last rates");
    fares(&["producers.shop.rate=1100"], FallingBehind, "60,000 records waiting; at the last");
    fares(&[DIES], Stalled, "150,000 records waiting; with no consumer at work");
    let sandbox = Sandbox::with(&[("calm.toml", CALM)]);
    assert_eq!(sandbox.run("explain calm.toml --json").json()["outcome"], "keeps_up");
}

#[test]
fn fetches_that_never_fill_promise_nothing() {
    // One partition gives a fetch 1 MiB at most, which every 500 ms is less than these 5 MB/s.
    let large = "producers.shop.record_size=10000B";
    only_a_run_can_tell(
        &[large, "groups.billing.config.fetch.min.bytes=5000000"],
        "fetch.min.bytes",
    );
    fares(&[large, "groups.billing.config.fetch.min.bytes=500000"], KeepsUp, "keeps up.");
}

#[test]
fn the_worst_group_gives_the_outcome() {
    let audit = "groups.audit={consumers=1,capacity=400}";
    fares(&[audit, "topics.orders.backlog=[200000]"], FallingBehind, "(group audit) has 260,000");
}

#[test]
fn pauses_count_against_the_consumer() {
    let pauses = r#"groups.billing.pauses={every="1m",time="10s"}"#;
    // 950/s against 833/s.
    fares(&[pauses, "producers.shop.rate=950"], FallingBehind, "70,000 records");
    fares(&[pauses], KeepsUp, "how many records wait during pauses");
    // At 97% a pause takes 33 times its length to work off.
    let slow = ["groups.billing.pauses={every='10m',time='5s'}", "producers.shop.rate=970"];
    fares(&[&slow[..], &["duration=1h"]].concat(), Recovered, "during pauses");
}

#[test]
fn what_consumers_share_can_stand_idle_while_they_pause() {
    // The one consumer can use 800/s of either in the long run.
    let paused = ["groups.billing.capacity=5000", "groups.billing.pauses={every='10s',time='2s'}"];
    let database = ["downstreams.db={capacity=1000}", "groups.billing.downstream=db"];
    for shared in [&database[..], &["brokers.b1={fetch_limit='200kB/s'}"]] {
        let at = |rate| [&paused[..], shared, &[rate]].concat();
        only_a_run_can_tell(&at("producers.shop.rate=900"), "stand idle");
        fares(&at("producers.shop.rate=700"), KeepsUp, "keeps up");
    }
}

#[test]
fn no_autoscaler_gets_past_a_downstream_or_a_broker() {
    // One consumer is too few at first, and four would be more than enough.
    let scaled = [AUTOSCALER, "topics.orders.partitions=4", "producers.shop.rate=1800"];
    let database = ["downstreams.db={capacity=1500}", "groups.billing.downstream=db"];
    for shared in [&database[..], &["brokers.b1={fetch_limit='300kB/s'}"]] {
        fares(&[&scaled[..], shared].concat(), FallingBehind, "cannot raise that");
    }
    fares(&scaled, Undecided, "more consumers help");
}

#[test]
fn a_backlog_that_lasts_is_told_as_it_is_at_the_end() {
    // The first backlog of 200,000 drains in 400 s, and the consumer is dead for the last minute.
    let set = ["topics.orders.backlog=[200000]", r#"events.dies={at="9m",crash={consumer=0}}"#];
    fares(&set, Stalled, "After 10 minutes, partition 0 has 30,000 records waiting");
}

#[test]
fn a_second_backlog_that_is_still_draining_is_told_too() {
    // The first drains in 200 s. The second is 50 s of 1,000/s too many, less 40 s of 500/s.
    let burst = r#"producers.shop.rate_curve=[["0s",500],["510s",2000],["560s",500]]"#;
    let set = ["topics.orders.backlog=[100000]", burst];
    fares(&set, Draining, "has 30,000 records waiting; it drains 60 seconds later, if");
}

#[test]
fn a_dead_group_is_stalled_however_quiet_its_partitions() {
    let set = [DIES, "topics.orders.partitions=240", r#"producers.shop.rate="10/m""#];
    fares(&set, Stalled, "group billing has 50 records waiting on 240 partitions");
}

#[test]
fn batches_that_fit_keep_up() {
    // A full poll takes 10.2 s, so 49/s.
    let set =
        ["producers.shop.rate=39", "groups.billing.capacity=50", "groups.billing.batch_time=200ms"];
    fares(&set, KeepsUp, "Every partition keeps up.");
}

#[test]
fn what_the_arithmetic_cannot_follow_is_undecided() {
    let redelivery = [
        "producers.shop.rate=0",
        "topics.orders.backlog=[1]",
        "groups.billing.handler_time=7m",
        "groups.billing.config.max.poll.records=1",
    ];
    only_a_run_can_tell(&redelivery, "max.poll.interval.ms");
    only_a_run_can_tell(&[AUTOSCALER], "autoscaler");
    only_a_run_can_tell(
        &[AUTOSCALER, "topics.orders.partitions=4", "producers.shop.rate=1500"],
        "autoscaler",
    );
    only_a_run_can_tell(&[r#"groups.billing.random_crashes={every="1m"}"#], "crash at random");
    only_a_run_can_tell(&[r#"groups.billing.pauses={every="5m",time="1m"}"#], "session timeout");
    only_a_run_can_tell(&["producers.shop.rate=1000"], "100% of what it can handle");
    only_a_run_can_tell(&[r#"events.deploy={at="590s",rolling_restart={}}"#], "rolling restart");
    // The queue holds about 670 records, and the handler takes 1,000 in a back-off.
    let large = ["groups.billing.client=librdkafka", "producers.shop.record_size=100kB"];
    only_a_run_can_tell(&[large[0], large[1], "topics.orders.backlog=[30000]"], "client's queue");
    let late = r#"events.dies={at="9m",crash={consumer=0,restart_after="1h"}}"#;
    only_a_run_can_tell(&[late], "ends before every partition has a working consumer");
}

#[test]
fn an_overload_that_nothing_unseen_can_mend_never_drains() {
    for set in [
        &[AUTOSCALER, "producers.shop.rate=1500"][..],
        &[AUTOSCALER, "topics.orders.partitions=8", "producers.shop.rate=5000"],
        // 0.1/s too many leave 60 records, where chance moves 600,000 by about 800.
        &["producers.shop.rate=1000.1"],
    ] {
        let explanation = fares(set, FallingBehind, "Only a run can tell how far");
        assert!(explanation.steps().all(|step| !step.name.contains("lag")));
    }
}

#[test]
fn a_slow_handler_whose_polls_stay_small_keeps_up() {
    // A full poll would take 500 s, but at half load no more than a few records wait.
    let slow = ["groups.billing.capacity=1", "producers.shop.rate=0.5"];
    fares(&slow, KeepsUp, "Every partition keeps up.");
    only_a_run_can_tell(&[slow[0], slow[1], "topics.orders.backlog=[400]"], "max.poll.interval.ms");
}

#[test]
fn workers_that_long_records_hold_give_no_number() {
    // The pool is full only after 8.3 hours, where flows would have it full from the start.
    let text = r#"
        duration = "24h"
        topics = { quick.partitions = 1, delayed.partitions = 1 }
        producers.quick = { topic = "quick", rate = 1, orders.events = 1 }
        [producers.delayed]
        topic = "delayed"
        rate = "6/h"
        key = "order_id"
        orders.events = 1
        tenants.shares.waiter = "100%"
        [groups.billing]
        consumers = 1
        workers = 50
        dispatch = "unordered"
        ordered_by = "none"
        handler_time = "1s"
        tenant_costs.waiter = 172800"#;
    let sandbox = Sandbox::with(&[("held.toml", text)]);
    let json = sandbox.run("explain held.toml --json").json();
    assert!(json["outcome"] == "undecided" && json["backlog"]["final_lag"].is_null(), "{json}");
    assert!(json["answer"][0].as_str().unwrap().contains("hold a worker for 2 days"), "{json}");
    assert!(!json["phases"].to_string().contains("lag\""), "{json}");

    let stalls = r#"groups.billing.stalls={chance="0.2%",time="2d"}"#;
    let stalled = explained(text, &["groups.billing.tenant_costs.waiter=1", stalls]);
    assert!(says(&stalled, "hold a worker for 2 days"), "{:?}", stalled.answer);
    // Records of a second beside a day leave the arithmetic its number: 60/s against 50/s.
    let plain =
        explained(text, &["groups.billing.tenant_costs.waiter=1", "producers.quick.rate=60"]);
    near(plain.backlog.filter(|backlog| backlog.is_known).unwrap().final_lag, 864_000.0, 0.001);
}

#[test]
fn a_pool_that_one_partition_fills_gives_no_number() {
    // Four workers could drain it, but a fetch of one partition leaves three of them idle.
    let set = [
        "topics.orders.partitions=4",
        "topics.orders.backlog=[9000,9000,9000,9000]",
        "groups.billing={consumers=1,capacity=250,workers=4,dispatch=\"partition\"}",
    ];
    only_a_run_can_tell(&set, "workers stand idle");
}

#[test]
fn a_new_assignor_takes_over_when_the_last_consumer_is_back() {
    // Until 100 s one consumer has both busy partitions, and falls behind by 50 records a second.
    let explanation = explained(include_str!("../../mechanisms/restarts/assignor.toml"), &[]);
    assert!(says(&explanation, "After 100 seconds, consumer 0 has 5,000 records waiting"));
}

#[test]
fn a_broker_restart_or_a_slow_producer_needs_a_run() {
    only_a_run_can_tell(
        &[r#"events.kill={at="5m",broker_restart.clean=false}"#],
        "a broker restarts",
    );
    // Five requests of one record each are answered in 11 ms, which is 455 records a second.
    let slow = ["producers.shop.config.batch.size=200", "network.replication=10ms"];
    only_a_run_can_tell(&slow, "may not be able to send as fast");
    fares(&[slow[0], slow[1], "producers.shop.instances=2"], KeepsUp, "Every partition keeps up.");
}
