//! The forms that a trace's file can have, and what is said about a bad one.

use std::io::Write;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};

const SCENARIO: &str = r#"
duration = "10s"
network = false
topics.orders.partitions = 4
producers.real.trace.file = "rows"
groups.billing = { consumers = 4, handler_time = "1s" }
"#;

fn run(rows: impl AsRef<[u8]>, options: &str) -> Ran {
    let sandbox = Sandbox::with(&[("s.toml", SCENARIO)]);
    sandbox.write("rows", rows);
    sandbox.run(&format!("run s.toml --json {options}"))
}

/// Key `a` comes at 0 s and 0.25 s, and so takes 1 s and 1.75 s. Key `us` takes 1 s on its own.
#[track_caller]
fn assert_reads(rows: impl AsRef<[u8]>, options: &str) {
    let summary: Value = run(rows, options).exits(0).json()["summary"].take();
    assert_eq!(summary["processed"], 3.0);
    assert!((summary["latency_mean"].as_f64().unwrap() - 1.25).abs() < 1e-9, "{summary}");
}

#[test]
fn every_format_gives_the_same_rows() {
    let plain = "time,key\n0,a\n1.5,us\n0.25,a\n";
    let texts = [
        plain,
        "\u{feff}Export of 1 March\r\n\r\nKey;Timestamp;\r\na;0,0;\r\n;;\r\n\"us\";1,5;\r\na ;0,25;",
        "time\tkey\r1773154080\ta\r1773154081.5\tus\rtime\tkey\r1773154080.25\ta\r",
        "time,note,key\n1773154080000,\"x,\n\n\"\"y\",a\n1773154081500,5\",us\n1773154080250,,a\n",
        "time,key\n2026-03-01T14:04:59.9Z,a\n2026-03-01T15:05:01.4+01:00,us\n2026-03-01T14:05:00.15Z,a",
        "time,key\n2026/03/01 14:05:00,a\n2026/03/01 14:05:01.5,us\n2026/03/01 14:05:00.250,a\n",
        "{\"time\":0,\"key\":\"a\"}\n\n{\"key\":\"\\u0075s\",\"time\":\"1.5\"}\n{\"time\":0.25,\"key\":\"a\"}",
        "1773154080000\t0\t7\ta\n1773154080250\t0\t8\ta\n% Reached end\n1773154081500\t1\t3\tus\n",
        "$ kafka-console-consumer\nCreateTime:1773154080000\tPartition:0\ta\t{}\n\
         CreateTime:1773154080250\tPartition:0\ta\t{}\nCreateTime:1773154081500\tPartition:1\tus\t{}\n",
    ];
    texts.iter().for_each(|text| assert_reads(text, ""));
    assert_reads("t_ms,key\n0,a\n250,a\n1500,us\n", "--set producers.real.trace.time=t_ms");
    assert_reads("time,key\n0,a\n250,a\n1500,us\n", "--set producers.real.trace.time_unit=ms");
    let own = "a@1773154080000\nus@1773154081500\na@1773154080250\n";
    assert_reads(own, "--set producers.real.trace.record_format=%k@%T");

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(plain.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    assert_reads(&packed, "");
    run(&packed[..packed.len() - 6], "").exits(2).tells("cut short");
}

#[test]
fn a_key_can_be_a_field_of_a_dumped_payload() {
    let line = |(offset, (ts, shop))| {
        format!(
            r#"{{"topic":"t","partition":0,"offset":{offset},"tstype":"create","ts":177315408{ts},"key":"k","payload":"{{\"shop\":\"{shop}\"}}"}}"#
        ) + "\n"
    };
    let rows = [("0000", "a"), ("0250", "a"), ("0500", "us")].into_iter().enumerate().map(line);
    assert_reads(String::from_iter(rows), "--set producers.real.key=payload.shop");
}

#[test]
fn a_bad_row_is_an_error_with_its_line() {
    let cases: [(&[u8], &str); 13] = [
        (b"{\"time\":NaN}\n{\"time\":1,\"key\":\"a\"}\n", "rows:1: expected one whole JSON object"),
        (b"time,key\r\n0,a\r\n\r\nsoon,b\r\n", "rows:4: cannot read the time \"soon\""),
        (b"time,key\n0,a\n,b\n", "rows:3: this row has no time"),
        (b"time,key,x\n0,a,1\n1,b", "rows:3: the header has 3 columns, and this row 2"),
        (b"time,key\n0,a,b\n", "rows:2: the header has 2 columns, and this row 3"),
        (b"time,key\n0,a\n1,\"b\n2,c\n", "rows:3: a quote in this row is never closed"),
        (b"time,key\n1773154080000,a\n1773154081,b\n", "rows:3: the time 1773154081 is not in"),
        (b"time,key\n1.77315E+12,a\n", "rows:2: a spreadsheet has rounded the time"),
        (b"time,key\n01/02/2026 10:00:00,a\n", "rows:2: cannot read the time"),
        (b"time,key\n46082.5,a\n", "rows:2: the time 46082.5 looks like a spreadsheet's"),
        (b"time,key,size\n0,a,big\n", "rows:2: expected a size in bytes"),
        (b"time,key\n0,caf\xe9\n", "rows:2: a key is not UTF-8 text"),
        (b"{\"time\":0,\"key\":\"a\"}\n{\"time\":1,\n", "rows:2: expected one whole JSON object"),
    ];
    for (rows, message) in cases {
        run(rows, "").exits(2).tells(message);
    }
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let rows = "key\tnote\ttime\na\t\"big\t0\na\tx\t0.25\nus\t5\"\t1.5\n";
    for rows in [rows, &rows.replace('\t', ","), &rows.replace("a\tx\t0.25\n", "")] {
        run(rows, "").exits(2).tells("rows:2: a quote in this row is never closed, or takes in");
    }
    assert_reads("time,note,key\n0,\"To:\n10 Main St, Ely\",a\n0.25,,a\n1.5,,us\n", "");
}

/// A dump that ends at one time. Each partition has its records, and the milliseconds between them.
fn dump(partitions: &[(u64, u64)]) -> String {
    let lines = partitions.iter().enumerate().flat_map(|(partition, &(records, gap))| {
        (1..=records).map(move |n| {
            format!("{}\t{partition}\t{n}\tk\n", 1_773_154_080_000 - (records - n) * gap)
        })
    });
    lines.collect()
}

#[test]
fn the_last_records_of_each_partition_are_no_trace() {
    for cut in [
        &[(777, 1), (777, 10), (777, 10)][..],
        // More records arrive while the dump is taken.
        &[(1012, 1), (1001, 10), (1003, 10)],
        // The others hold fewer than were asked for.
        &[(1000, 1), (300, 100), (200, 100)],
        &[(1000, 1), (1000, 1), (3, 60_000)],
    ] {
        run(dump(cut), "").exits(2).tells("partition 0 covers only");
    }
    for whole in [&[(1000, 5), (1000, 5), (3, 1), (1, 1)][..], &[(1000, 5), (50, 100), (400, 1)]] {
        let rows: u64 = whole.iter().map(|partition| partition.0).sum();
        assert_eq!(run(dump(whole), "").exits(0).json()["summary"]["offered"], rows as f64);
    }
}

#[test]
fn a_burst_or_a_moving_key_is_no_count_of_records() {
    let rows = |partition: u64, from: u64, gap: u64| {
        (0..1000)
            .map(move |n| format!("{}\t{partition}\t{n}\tk\n", 1_773_154_080_000 + from + n * gap))
    };
    for [(from, gap), (other_from, other_gap)] in [[(0, 10), (4000, 1)], [(0, 5), (5000, 5)]] {
        let dump: String = rows(0, from, gap).chain(rows(1, other_from, other_gap)).collect();
        assert_eq!(run(dump, "").exits(0).json()["summary"]["offered"], 2000.0);
    }
}

#[test]
fn what_is_missing_is_named() {
    let rows = "time,key,region\n0,a,eu\n";
    run("", "").exits(2).tells("the file is empty");
    run("time,key\n", "").exits(2).tells("the file has no rows");
    run("ts,key\n0,a\n", "")
        .exits(2)
        .tells("set trace.time to the one with the times, from ts, key");
    run("time,who\n0,a\n", "").exits(2).tells("no column called \"key\"");
    run(rows, "--set producers.real.key=regoin").exits(2).tells("did you mean \"region\"");
    run(rows, "--set producers.real.rate=5").exits(2).tells("contradicts producers.real.trace");
    run(rows, "--set producers.real.reserve.b=1").exits(2).tells("the trace has no tenant \"b\"");
}

#[test]
fn a_run_that_is_shorter_than_its_trace_says_so() {
    run("time,key\n0,a\n20,a\n", "").exits(0).tells("the run leaves out its last 30");
}

#[test]
fn a_row_without_a_key_is_placed_by_the_client() {
    let rows = format!("time,key,size\n{}", "0,,20000\n".repeat(400));
    let result = run(rows, "").exits(0).json();
    assert_eq!(result["summary"]["processed"], 40.0);
}
