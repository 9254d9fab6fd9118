//! Runs under a limit on address space, which aborts a process that asks for more.

use crate::sandbox::Sandbox;

const LIMIT: &str = "ulimit -v 300000; export RAYON_NUM_THREADS=2";

/// A million records a second, of which next to none are consumed.
const FLOOD: &str = "
    duration = '100s'
    network = false
    topics.t.partitions = 2
    producers.p.rate = '1M/s'
    groups.g = { consumers = 2, capacity = 1000 }
    checks.kept = { metric = 'lost', max = 0 }";

/// It sheds nothing, but the forecast looks no further than a throttle.
const UNFORESEEN: &str = "events.e={at='1s',until='2s',throttle={limit='10M',excess='drop'}}";

fn flood() -> Sandbox {
    Sandbox::with(&[("flood.toml", FLOOD)])
}

#[test]
fn a_run_stops_before_the_system_refuses_it_memory() {
    for (set, when, advice) in [
        (UNFORESEEN, "after", "shorten `duration`"),
        // 70 million records of 3.5 bytes would fit, but not beside what the process keeps free.
        ("duration=70s", "within", "is free for them"),
        ("duration=1h", "within", "shorten `duration`"),
        ("topics.t.backlog=['40000M',0]", "from the start", "lower the topics' `backlog`"),
        ("topics.t.backlog=['215M',0]", "from the start", "lower the topics' `backlog`"),
        ("producers.p.orders={events=2,lifetime='50s'}", "from the start", "`orders.lifetime`"),
        ("events.e={at='1s',migrate={key='tenant_id',strategy='barrier'}}", "after", "`duration`"),
    ] {
        let ran = flood().run_after(LIMIT, &format!("run flood.toml --json --set {set}")).exits(2);
        // 300,000 KiB.
        let ran = ran
            .tells(&format!("address-space limit of 307 MB {when}"))
            .tells("waiting")
            .tells(advice);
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
    let calm = FLOOD.replace("100s", "20s").replace("1000", "'1M/s'");
    sandbox.write("calm.toml", calm);
    sandbox.write("flood.toml", format!("{FLOOD}\n{UNFORESEEN}"));
    let ran = sandbox.run_after(LIMIT, "test flood.toml calm.toml").exits(2);
    let told = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(told.matches("address-space limit").count(), 1, "{told}");
}

#[test]
fn a_starting_backlog_over_the_scenarios_limit_is_refused_with_its_size() {
    // 1,024 records pack into 10 bits each and 132 bytes besides: 49 billion × 1,412 B ÷ 1,024.
    let line = "run flood.toml --set topics.t.backlog=['49000M'] --set memory_limit=100MB";
    let ran = flood().run(line).exits(2);
    ran.tells("memory limit of 100 MB from the start").tells("67.6 GB or more");
}

#[test]
fn a_file_with_more_keys_than_fit_is_stopped_with_its_line() {
    // These keys take 160 MB, and the table that holds them doubles to 262 MB.
    let rows = String::from_iter((0..40_000).map(|row| format!("{row},{row:04000}\n")));
    let replay = FLOOD.replace("rate = '1M/s'", "trace.file = 'rows.csv'");
    let sandbox = Sandbox::with(&[("replay.toml", &replay)]);
    sandbox.write("rows.csv", format!("time,key\n{rows}"));
    for line in ["run replay.toml", "explain replay.toml"] {
        let ran = sandbox.run_after(LIMIT, line).exits(2).tells("rows.csv:");
        ran.tells("reading this far outgrew the process's address-space limit of 307 MB");
    }
}

#[test]
fn a_comparison_begins_no_run_if_one_cannot_fit() {
    // The calm one would take many minutes, and with one thread it would come first.
    let sandbox = flood();
    sandbox.write("calm.toml", FLOOD.replace("1000", "'1M/s'"));
    let setup = format!("{LIMIT} RAYON_NUM_THREADS=1; ulimit -t 60");
    let ran = sandbox.run_after(&setup, "compare calm.toml flood.toml --set duration=13h").exits(2);
    ran.tells("flood: the run would outgrow");
}

#[test]
fn a_wide_fan_out_stops_before_the_system_refuses_it_memory() {
    let text = "
        duration = '20s'
        topics = { t.partitions = 4, u.partitions = 4 }
        producers.p = { topic = 't', rate = '100k/s' }
        groups.g = { topics = 't', consumers = 4, capacity = '100k/s', emit = { topic = 'u', records = 1000 } }
        groups.h = { topics = 'u', consumers = 4, capacity = '500M/s' }";
    let ran = Sandbox::with(&[("fan.toml", text)]).run_after(LIMIT, "run fan.toml --json");
    ran.exits(2).tells("outgrew the process's address-space limit");
}

/// 100,000/s come in and 16,000/s are handled.
const OVERLOAD: &str = "
    memory_limit = '40MB'
    network = false
    topics.t.partitions = 8
    producers.p = { rate = '100k', key = 'order_id', orders.lifetime = '1s' }
    groups.g = { consumers = 8, capacity = 2000 }";

#[test]
fn a_backlog_somewhat_over_the_limit_is_refused_and_none_that_fits() {
    let sandbox = Sandbox::with(&[("it.toml", OVERLOAD)]);
    for (set, growth) in [
        ("seed=1", 84_000),
        ("network=true", 84_000),
        ("producers.p.arrivals=steady producers.p.orders.events=1", 84_000),
        // On one partition such records pack most tightly, and closest to the forecast.
        ("producers.p.arrivals=steady producers.p.orders.events=1 topics.t.partitions=1", 98_000),
        ("producers.p.orders.events=32 groups.g.ordered_by=none", 84_000),
        // The group has capacity to spare, but one partition takes 65,000/s.
        ("producers.p={rate='100k',weights=[13,1,1,1,1,1,1,1]} groups.g.capacity=15k", 50_000),
    ] {
        let set = set.replace(' ', " --set ");
        let run = |more: &str| sandbox.run(&format!("run it.toml --json --set {set} --set {more}"));
        let is_refused =
            |seconds: &u64| run(&format!("duration={seconds}s")).stderr.contains("would outgrow");
        // Records of 3 bytes would fill the limit by then, and none of these is smaller.
        let longest = 40_000_000 / 3 / growth * 102 / 100;
        assert!(is_refused(&longest), "{set}");
        // The shortest run that is refused, to 2%, must really outgrow the limit.
        let shorter = std::iter::successors(Some(longest), |seconds| Some(seconds * 98 / 100));
        let shortest = shorter.take_while(is_refused).last().unwrap();
        let hidden = format!("duration={shortest}s --set {UNFORESEEN}");
        run(&hidden).exits(2).tells("outgrew its memory limit");
    }
}
