//! Other versions and options of each tool, and files that must be refused.

use skewsim::diagnose::Quantity;
use skewsim::kafka::partition_for;
use skewsim::model::ProducerClient;

use super::*;

#[test]
fn old_tables_are_read_by_their_headers() {
    let id = format!("{}-1", "c".repeat(50));
    for (text, members, idle) in [
        (
            "GROUP, TOPIC, PARTITION, CURRENT OFFSET, LOG END OFFSET, LAG, OWNER\n\
             g, t, 0, 10, 17, 7, c-1_/192.0.2.1\ng, t, 1, unknown, 5, unknown, none"
                .to_owned(),
            1,
            None,
        ),
        (
            "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG OWNER\n\
             my group t 0 10 17 7 c-1_/192.0.2.1\nmy group t 1 unknown 5 unknown none"
                .to_owned(),
            1,
            None,
        ),
        (
            format!(
                "TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID\n\
                 t 0 10 17 7 {id}/192.0.2.1 c\nt 1 - 5 - {id}/192.0.2.1 c\n- - - - - idle/192.0.2.2 c"
            ),
            2,
            Some(1),
        ),
        (
            "GROUP        g\nCOORDINATOR  0\nSTATE        Stable\nMEMBERS      3\n\
             TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG MEMBER-ID CLIENT-ID HOST ERROR\n\
             t 0 10 17 7 c-1 c 192.0.2.1\nt 1 - 5 -       NOT_LEADER_FOR_PARTITION: no"
                .to_owned(),
            3,
            Some(2),
        ),
    ] {
        let found = read(&text);
        assert_eq!(lags(&found), [7.0, -1.0], "{text}");
        let [group] = &found.groups[..] else { panic!("{text}") };
        assert_eq!((group.members, group.idle_members), (Some(members), idle), "{text}");
    }
}

#[test]
fn rows_that_grep_left_without_a_header_still_read() {
    for name in ["describe-skew-t0.txt", "describe-slow-t0.txt", "describe-stuck-loop.txt"] {
        let whole = sample(name);
        let rows: Vec<&str> = whole.lines().filter(|line| !line.contains("TOPIC")).collect();
        assert_eq!(report(&read(rows.join("\n"))), report(&read(whole)));
    }
    let last_two =
        sample("describe-skew-t0.txt").lines().skip(2).take(2).collect::<Vec<_>>().join("\n");
    says(&read(last_two), &["no figures for 6 of the 8 partitions"]);
}

#[test]
fn snapshots_need_a_time() {
    let pair = sample("describe-skew-t0.txt") + &sample("describe-skew-t1.txt");
    assert!(refusal(&pair).starts_with("file:3: this snapshot carries no time"));
    assert_eq!(inputs(&diagnose(&[pair], &apart(30.0)))[0], 460.0);
    let over_midnight = "23:59:30\nt:0:100\n00:00:20\nt:0:600,0\nt:1:";
    assert_eq!(inputs(&read(over_midnight)), [10.0, -1.0]);
}

#[test]
fn a_broken_line_is_named_with_what_was_expected() {
    let cut = |name: &str, at: &str| sample(name)[..sample(name).find(at).unwrap()].to_owned();
    let changed = |name: &str, from: &str, to: &str| sample(name).replacen(from, to, 1);
    for (text, message) in [
        (String::new(), "file:1: the file is empty"),
        ("Dear team,\nthe lag is up.".into(), "file:1: expected the output of"),
        (
            "partition,lag\n0,10\n1,20".into(),
            "file:1: no known tool prints a table of PARTITION LAG",
        ),
        ("G\0R\0O\0".into(), "file:1: expected text"),
        (cut("describe-skew-t0.txt", "4300 "), "file:8: expected LAG to be"),
        (cut("describe-skew-t0.txt", "778 "), "file:8: the row ends before its LAG"),
        (
            changed("describe-skew-t0.txt", "46747435", "4.67E+07"),
            "file:3: expected a whole number",
        ),
        (cut("prometheus-query-range.json", "12942670"), "file:1: expected Prometheus JSON"),
        (changed("grafana-lag.csv", "45.3 K", "lots"), "file:8: expected a number"),
        (changed("grafana-lag.csv", "14:02:00", "14:01:00"), "file:4: expected a time of its own"),
        (changed("grafana-lag.csv", "2026-03-10 14:03:00", "noon"), "file:5: expected a time"),
        (changed("kcat-json.jsonl", "52543,", "52543"), "file:3: expected one whole JSON object"),
        (changed("kcat-format.txt", "319322", "x"), "file:3: expected a record"),
        (
            changed("console-consumer.txt", "Offset:9352", "Offset:9352x"),
            "file:3: expected CreateTime",
        ),
        (changed("keys-uniq-c.txt", "3900", "many"), "file:4: expected a count"),
        ("7001 a\n7002 b\n7003 c\n7004 d".into(), "file:1: expected counts of keys"),
        ("group.id=g\nclient.id=\\u12".into(), "file:2: expected name=value"),
    ] {
        assert!(refusal(&text).starts_with(message), "{} is not {message}", refusal(&text));
    }
}

#[test]
fn a_partition_past_the_limit_names_the_limit() {
    for text in [
        "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG\ng t 100000 1 2 1",
        "t:0:5\nt:100000:5",
        "Time,t-0,t-100000\n1773151200000,1,1",
        r#"{"topic":"t","partition":100000,"offset":1,"key":"a"}"#,
        "Partition:100000\tOffset:1\ta\tb",
        "1773151200000 0 1 a\n1773151200000 100000 1 a",
    ] {
        assert!(refusal(text).contains("limit of 100,000 partitions"), "{}", refusal(text));
    }
}

#[test]
fn grafana_has_many_spellings() {
    for text in [
        "Time,orders-0,orders-1\n1773151200000,100,5\n1773151260000,45300,",
        "sep=;\nTime;orders 0;orders 1\n10.03.2026 14:00;100;5\n10.03.2026 14:01;45,3 K;",
        "Time\tPartition 0\tPartition 1\n2/28/2026 11:59 PM\t100\t5\n3/1/2026 12:00 AM\t45.3 K\t",
        "Time,0,1\n3/4/2026 23:59,100,5\n3/5/2026 0:00,\"45,300\",null",
        "Series;Time;Value\nt-0;2026-03-10T14:00:00+01:00;100\nt-0;2026-03-10T14:01:00+01:00;45300\n\
         t-1;2026-03-10T14:00:00+01:00;5",
    ] {
        let found = read(text);
        assert_eq!(lags(&found), [45_300.0, 5.0], "{text}");
        assert_eq!(column(&found, |row| row.lag_slope)[0], 753.333, "{text}");
    }
    assert!(refusal("Time;t-0\n1773151200000;1.234").starts_with("file:2: expected a number"));
}

#[test]
fn a_series_with_no_name_is_lag_only_if_it_can_be() {
    let rate = "Time,t-0\n1773151200000,10.5\n1773151260000,11.25";
    assert!(refusal(rate).contains("--metric"));
    let ends = Options { metric: Some(Quantity::LogEnd), ..Options::default() };
    assert_eq!(inputs(&diagnose(&["Time,t-0\n1773151200000,0\n1773151260000,600"], &ends)), [10.0]);
    let rounded = try_diagnose(&["Time,t-0\n1773151200000,12.9 Mil"], &ends);
    assert!(rounded.unwrap_err().to_string().contains("Formatted data"));
}

#[test]
fn any_two_prometheus_metrics_give_the_third() {
    let whole: serde_json::Value =
        serde_json::from_str(&sample("prometheus-query-range.json")).unwrap();
    let answer = |metric: usize| {
        let series = &whole["data"]["result"].as_array().unwrap()[metric * 4..][..4];
        // Twice, as two exporters give them.
        serde_json::json!({ "status": "success", "data": { "result": ([series, series].concat()) } }).to_string()
    };
    for pair in [[0, 1], [0, 2], [1, 2]] {
        let found = read(pair.map(answer).join("\n"));
        assert_eq!(
            (inputs(&found), outputs(&found)),
            (vec![100.0, 104.0, 98.0, 102.0], vec![160.0; 4])
        );
        assert_eq!(lags(&found), [18_200.0, 21_800.0, 16_400.0, 20_000.0]);
    }
}

#[test]
fn key_lists_come_from_many_tools() {
    for text in [
        "     30 north east\n     12 17\n      5 ",
        "mysql> select region, count(*) from t group by 1;\n+------------+----+\n| region     | n  |\n\
         +------------+----+\n| north east | 30 |\n| 17         | 12 |\n| NULL       |  5 |\n\
         +------------+----+\n3 rows in set (0.01 sec)",
        "   region   | count\n------------+------\n         17 |    12\n north east |    30\n            |     5\n(3 rows)",
        "key,count\n\"north east\",30\n17,12\n,5",
        "count\tkey\n12\t17\n30\tnorth east\n5\tnull",
    ] {
        let keys = &read(text).keys[0];
        let top: Vec<_> =
            keys.top_keys.iter().map(|key| (&key.key[..], (key.share * 47.0).round())).collect();
        assert_eq!((top, keys.null_keys), (vec![("north east", 30.0), ("17", 12.0)], 5), "{text}");
    }
}

#[test]
fn dumps_come_in_many_layouts() {
    let dump = |line: &str| -> String {
        let record = |n: u32| {
            let key = format!("k{}", n % 20);
            let partition = partition_for(ProducerClient::Sarama, key.as_bytes(), 5).to_string();
            let time = (1_773_000_000_000 + u64::from(n)).to_string();
            line.replace("%T", &time)
                .replace("%p", &partition)
                .replace("%o", &n.to_string())
                .replace("%k", &key)
                + "\n"
        };
        (0..100).map(record).collect()
    };
    let own =
        Options { record_format: Some(r"key=%k p=%p %s\n".parse().unwrap()), ..Options::default() };
    for found in [
        read(dump("LogAppendTime:%T|Partition:%p|Offset:%o|%k|value")),
        read(dump("NO_TIMESTAMP\tPartition:%p\tNO_HEADERS\t%k\tvalue")),
        read(dump("Partition:%p\ta:b,c:d\t%k\tvalue")),
        read(dump("CreateTime:%T\t%k\tvalue\t%p")),
        read(dump("CreateTime:%T        Partition:%p     Offset:%o %k  some value")),
        read(dump("%T %p %o %k")),
        read(dump("%T,%p,%o,%k,value")),
        diagnose(&[dump("key=%k p=%p a value\nof two lines")], &own),
    ] {
        let keys = &found.keys[0];
        assert_eq!((keys.records, keys.distinct_keys, keys.partitions), (100, 20, Some(5)));
        assert_eq!(keys.hashes, ["FNV-1a"]);
    }
}

#[test]
fn a_damaged_line_of_a_dump_is_left_out_and_named() {
    let console = "CreateTime:%T\tPartition:0\tOffset:%o\tk\tvalue";
    let json = r#"{"partition":0,"offset":%o,"ts":%T,"key":"k"}"#;
    for (layout, damaged) in [
        (console, "ime:1773000000500\tPartition:0\tOffset:9005\tk\tvalue"),
        (console, "CreateTime:17730"),
        (console, "CreateTime:1773000000500\tPartition:0\tOffset:90"),
        ("%T\t0\t%o\tk", "1773000000500\t0\t90"),
        (json, r#""key":"k"}"#),
    ] {
        // A record every 100 ms.
        let record = |n: u64| {
            let time = (1_773_000_000_000 + 100 * n).to_string();
            layout.replace("%T", &time).replace("%o", &(9000 + n).to_string())
        };
        let mut lines: Vec<String> = (0..11).map(record).collect();
        lines.push("$ ".into());
        assert!(!report(&read(lines.join("\n"))).contains("damaged"));
        lines[5] = damaged.into();
        let found = read(lines.join("\n"));
        assert_eq!((inputs(&found), found.keys[0].records), (vec![10.0], 10), "{damaged}");
        says(&found, &["left out 1 line, starting at line 6"]);
    }
}

#[test]
fn a_list_that_does_not_give_the_measured_input_is_not_used() {
    let files = ["describe-skew-t0.txt", "describe-skew-t1.txt", "keys-psql.txt"].map(sample);
    let found = diagnose(&files, &apart(60.0));
    assert_eq!(causes(&found), [Kind::KeySkew]);
    assert!(!found.keys[0].hash_confirmed && found.findings[0].open_question.is_some());
    says(&found, &["do not give the measured input"]);
}

#[test]
fn headings_tell_numeric_keys_from_their_counts() {
    let top = |text: &str| {
        let key = read(text).keys[0].top_keys[0].clone();
        (key.key, (key.share * 100.0).round())
    };
    let expected = ("17".to_owned(), 90.0);
    for header in ["discount_id,count", "county,n", "eventsId,orders", "total_key,COUNT(*)"] {
        assert_eq!(top(&format!("{header}\n17,900\n4000,100\n")), expected, "{header}");
    }
    for header in ["customer,count(order_id)", "shop_id,Count of id"] {
        assert_eq!(top(&format!("{header}\n17,900\n4000,100\n")), expected, "{header}");
    }
    for header in ["cnt,customer_id", "orders,account_id", "recordCount,shop"] {
        assert_eq!(top(&format!("{header}\n900,17\n100,4000\n")), expected, "{header}");
    }
    assert_eq!(top(" discount_id | count\n-----+-----\n 17 | 900\n 4000 | 100\n"), expected);
    assert_eq!(top("900,17\n60,4000\n40,north\n"), expected);
    for header in ["shop,orders\n", "records,events\n", ""] {
        let refused = refusal(format!("{header}17,900\n4000,100\n"));
        assert!(refused.contains("which column is the count"), "{header}{refused}");
    }
    assert!(refusal("shop_id count\n17 900\n4000 100\n").contains("which column is the count"));
}

#[test]
fn legends_that_differ_outside_their_labels_are_not_one_series() {
    let panel = |one: &str, other: &str| {
        format!("Time;{one}\t;{other}\n1773151200000;100;700\n1773151260000;100;700\n")
    };
    let labels = "topic: orders, partition: 0";
    let found = read(panel(&format!("billing ({labels})"), &format!("audit lag ({labels})")));
    let groups: Vec<_> = found.groups.iter().map(|it| (&it.name[..], it.lag)).collect();
    assert_eq!(groups, [("audit", Some(700.0)), ("billing", Some(100.0))]);
    for (one, other) in [("cg=billing, ", "cg=audit, "), ("", "")] {
        let refused = refusal(panel(&format!("{one}{labels}"), &format!("{other}{labels}")));
        assert!(refused.contains("name no group"), "{refused}");
    }
    let found = read(panel("billing lag orders-0", "audit lag orders-0"));
    assert_eq!(Vec::from_iter(found.groups.iter().map(|it| &it.name[..])), ["audit", "billing"]);
    let exporters = panel(&format!("instance=a, {labels}"), &format!("instance=b, {labels}"));
    assert_eq!(read(exporters).groups.len(), 1);
}
