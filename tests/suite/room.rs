//! Runs under a limit on address space, which aborts a process that asks for more.

use crate::sandbox::Sandbox;

const LIMIT: &str = "ulimit -v 300000; export RAYON_NUM_THREADS=2";

/// A million records a second, of which next to none are consumed.
const FLOOD: &str = "
    duration = '1h'
    topics.t.partitions = 2
    producers.p.rate = '1M/s'
    groups.g = { consumers = 2, capacity = 1000 }
    checks.kept = { metric = 'lost', max = 0 }";

fn flood() -> Sandbox {
    Sandbox::with(&[("flood.toml", FLOOD)])
}

#[test]
fn a_run_stops_before_the_system_refuses_it_memory() {
    for (set, advice) in [
        ("seed=1", "shorten `duration`"),
        ("topics.t.backlog=['40000M',0]", "lower the topics' `backlog`"),
        ("producers.p.orders={events=2,lifetime='50s'}", "shorten `orders.lifetime`"),
        ("events.e={at='1s',migrate={key='tenant_id',strategy='barrier'}}", "shorten `duration`"),
    ] {
        let ran = flood().run_after(LIMIT, &format!("run flood.toml --json --set {set}")).exits(2);
        // 300,000 KiB.
        let ran = ran.tells("address-space limit of 307 MB after").tells("waiting").tells(advice);
        assert!(!ran.stderr.contains("memory_limit"), "{}", ran.stderr);
    }
}

#[test]
fn a_run_that_fits_gives_the_same_bytes() {
    let line = "run flood.toml --json --set duration=5s";
    assert!(flood().run_after(LIMIT, line).exits(0).stdout == flood().run(line).stdout);
}

#[test]
fn a_run_that_fits_is_not_failed_by_one_beside_it() {
    let sandbox = flood();
    let calm = FLOOD.replace("1h", "20s").replace("1000", "'1M/s'");
    sandbox.write("calm.toml", calm);
    let ran = sandbox.run_after(LIMIT, "test flood.toml calm.toml").exits(2);
    let told = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(told.matches("address-space limit").count(), 1, "{told}");
}
