//! The metrics of exporters, raw and queried, and librdkafka's statistics.

use serde_json::json;
use skewsim::diagnose::{GroupState, Library, Status};

use super::*;

#[test]
fn two_scrapes_give_rates() {
    let scrapes = ["exporter-t0.txt", "exporter-t1.txt"].map(sample);
    let dated = format!("1773000000\n{}1773000060\n{}", scrapes[0], scrapes[1]);
    let stamp = |scrape: &str, time: &str| {
        let line =
            |line: &str| format!("{line} {}\n", if line.starts_with('#') { "" } else { time });
        scrape.lines().map(line).collect::<String>()
    };
    for found in [
        diagnose(&scrapes, &apart(60.0)),
        diagnose(&[&scrapes[1], &scrapes[0]], &apart(60.0)),
        diagnose(&[scrapes.concat()], &apart(60.0)),
        read(dated),
        read(stamp(&scrapes[0], "1773000000000") + &stamp(&scrapes[1], "1773000060000")),
    ] {
        assert_eq!((inputs(&found), outputs(&found)), (vec![100.0, 900.0], vec![100.0, 300.0]));
        assert!(found.left_out.is_empty(), "{:?}", found.left_out);
    }
    assert!(refusal(scrapes.concat()).contains("--interval"));
}

#[test]
fn kminion_is_read_from_a_query_and_from_its_own_page() {
    let found = read(sample("kminion-range.json"));
    assert_eq!(
        (inputs(&found), outputs(&found)),
        (vec![100.0, 900.0, 100.0], vec![100.0, 300.0, 100.0])
    );

    let scrape = |minute: u64| {
        format!(
            "go_goroutines 31\n\
             own_kafka_consumer_group_info{{coordinator_id=\"1\",group_id=\"g\",protocol=\"range\",state=\"Empty\"}} 0\n\
             own_kafka_consumer_group_members{{group_id=\"g\"}} 0\n\
             own_kafka_consumer_group_topic_lag{{group_id=\"g\",topic_name=\"t\"}} 7\n\
             own_kafka_consumer_group_topic_partition_lag{{group_id=\"g\",partition_id=\"0\",topic_name=\"t\"}} {}\n\
             own_kafka_topic_partition_high_water_mark{{partition_id=\"0\",topic_name=\"t\"}} {}\n",
            6000 * minute,
            50_000 + 6000 * minute
        )
    };
    let found = diagnose(&[scrape(1), scrape(2)], &apart(60.0));
    assert_eq!(
        (inputs(&found), outputs(&found), lags(&found)),
        (vec![100.0], vec![0.0], vec![12_000.0])
    );
    assert_eq!(
        (found.groups[0].state, causes(&found)),
        (Some(GroupState::Empty), vec![Kind::NoMembers])
    );
}

#[test]
fn kafka_lag_exporter_names_the_owners() {
    let labels = |partition: u32| {
        format!(
            "cluster_name=\"c\",group=\"a, \\\"b\\\"\",topic=\"t\",partition=\"{partition}\",\
             consumer_id=\"x-StreamThread-1-consumer-9\","
        )
    };
    let scrape = format!(
        "kafka_consumergroup_group_offset{{{0}}} 1.5E7\nkafka_consumergroup_group_offset{{{1}}} NaN\n\
         kafka_consumergroup_group_lag_seconds{{{0}}} 3.5\nkafka_consumergroup_group_lag{{{0}}} 250.0\n",
        labels(0),
        labels(1)
    );
    let found = read(&scrape);
    let group = &found.groups[0];
    assert_eq!(
        (&group.name[..], group.members, group.library),
        ("a, \"b\"", Some(1), Some(Library::Streams))
    );
    assert_eq!(lags(&found), [250.0, -1.0]);
    assert!(
        refusal(scrape.clone() + &scrape.replace("\"c\"", "\"d\""))
            .starts_with("file:5: the same partition")
    );
    assert!(refusal(&scrape[..60]).starts_with("file:1: expected a metric's name"));
}

#[test]
fn a_query_with_a_shorter_step_than_the_scrapes_keeps_the_truth_in_range() {
    for last in (120..400).step_by(15) {
        let series = |name: &str, start: u64, rate: u64| {
            let point = |time: u64| {
                json!([1_773_000_000 + time, (start + time / 60 * 60 * rate).to_string()])
            };
            let metric =
                json!({ "__name__": name, "consumergroup": "g", "topic": "t", "partition": "0" });
            json!({ "metric": metric, "values": (0..=last).step_by(15).map(point).collect::<Vec<_>>() })
        };
        let result = [
            series("kafka_topic_partition_current_offset", 900_000, 500),
            series("kafka_consumergroup_current_offset", 0, 200),
        ];
        let found = read(json!({ "data": { "result": result } }).to_string());
        assert!(found.groups[0].slope_range.unwrap().contains(300.0), "{last}: {}", report(&found));
        assert!(matches!(found.groups[0].status, Status::Growing | Status::Undecided));
    }
}

fn statistics(client: u64, time: u64, partition: u64, [commit, next, end]: [u64; 3]) -> String {
    let figures = |partition: i64, state: &str, commit: i64, lag: i64| {
        json!({
            "partition": partition, "leader": 2, "fetch_state": state, "next_offset": next, "committed_offset": commit,
            "lo_offset": 0, "hi_offset": end, "ls_offset": end, "consumer_lag": lag, "consumer_lag_stored": 0,
        })
    };
    let partitions = json!({
        partition.to_string(): figures(partition as i64, "active", commit as i64, (end - commit) as i64),
        (1 - partition).to_string(): figures(1 - partition as i64, "none", 5, -1),
        "-1": figures(-1, "none", -1001, -1),
    });
    let statistics = json!({
        "name": "rdkafka#consumer-1", "type": "consumer", "ts": client + time, "age": time,
        "time": 1_773_000_000 + time, "replyq": 0, "topics": { "t": { "partitions": partitions } },
    });
    format!("{statistics}\n")
}

#[test]
fn librdkafkas_statistics_give_each_clients_own_partitions() {
    let at = |client: u64, time: u64| {
        statistics(client, time, client, [300 * time, 400 * time, 90_000 + 500 * time])
    };
    let lines = [at(0, 10), at(1, 13), at(0, 130), at(1, 133)];
    let logged = lines.iter().map(|line| format!("2026-03-10 09:15:00 INFO stats: {line}"));
    for text in [lines.concat(), logged.collect()] {
        let found = read(text);
        assert_eq!((inputs(&found), outputs(&found)), (vec![500.0; 2], vec![300.0; 2]));
        assert_eq!((found.groups[0].members, causes(&found)), (Some(2), vec![Kind::SlowConsumers]));
        assert!(found.replica(None).unwrap().text.contains("client = \"librdkafka\""));
    }
    assert!(refusal(at(0, 10).replace("92000", "9200")).contains("expected consumer_lag"));
    assert!(refusal(at(0, 10) + &statistics(1, 10, 0, [1, 2, 3])).contains("two groups"));
}

#[test]
fn a_log_end_that_librdkafka_has_not_fetched_again_gives_no_input() {
    let at = |time: u64| statistics(0, time, 0, [10 * time, 100_000, 500_000]);
    let found = read(at(10) + &at(130));
    assert_eq!((inputs(&found), found.groups[0].drain_time), (vec![-1.0], None));
    says(&found, &["out of date"]);
}

#[test]
fn the_other_topics_of_a_scrape_explain_no_backlog() {
    let scrape = |minute: u64| {
        let end = |topic: &str, partition: u64| {
            let offset = 600 * minute * if partition == 0 { 100 } else { 1 };
            format!(
                "kafka_topic_partition_current_offset{{partition=\"{partition}\",topic=\"{topic}\"}} {offset}\n"
            )
        };
        let others: String =
            (0..4).map(|it| end("__consumer_offsets", it) + &end("audit", it)).collect();
        sample(&format!("exporter-t{minute}.txt")) + &others
    };
    let found = diagnose(&[scrape(0), scrape(1)], &apart(60.0));
    let skews: Vec<_> =
        found.findings.iter().map(|it| (it.topic.as_deref().unwrap(), it.cause)).collect();
    assert_eq!(skews, [("quotes", true), ("audit", false)]);
}

#[test]
fn lag_that_the_offsets_beside_it_contradict_is_noted() {
    assert!(read(sample("exporter-t0.txt")).notes.is_empty());
    says(
        &read(sample("exporter-t0.txt").replace("} 200000", "} 20")),
        &["differs from the log end"],
    );
}

/// A range query for the lag of one partition, as each exporter with these labels saw it.
fn lag_by(exporters: &[(&str, &str, u64)]) -> String {
    let series = |&(label, value, lag): &(&str, &str, u64)| {
        let values: Vec<_> =
            (0..20).map(|n| (1_773_000_000 + 15 * n, (lag + 3000 * n).to_string())).collect();
        let name = "kafka_consumergroup_lag";
        let metric = serde_json::json!({ "__name__": name, "partition": "0", label: value });
        serde_json::json!({ "metric": metric, "values": values })
    };
    serde_json::json!({ "data": { "result": exporters.iter().map(series).collect::<Vec<_>>() } })
        .to_string()
}

#[test]
fn series_that_disagree_are_of_two_clusters_whatever_their_labels() {
    let replicas = lag_by(&[("instance", "a", 500_000), ("instance", "b", 502_000)]);
    assert_eq!(read(replicas).groups[0].lag_slope, Some(200.0));
    let (staging, live) = (("namespace", "staging", 0), ("namespace", "live", 500_000));
    assert!(refusal(lag_by(&[staging, live])).contains("by its namespace label"));
    assert!(refusal(lag_by(&[staging]) + &lag_by(&[live])).contains("give the files of one"));

    let scrape = |name: &str, job| sample(name).replace('{', &format!("{{job=\"{job}\","));
    let both = scrape("exporter-t0.txt", "a") + &scrape("exporter-t1.txt", "b");
    assert!(try_diagnose(&[both], &apart(60.0)).unwrap_err().to_string().contains("its job label"));
}

#[test]
fn an_exporter_that_refreshes_seldom_gives_rough_rates() {
    // In 900/s and out 300/s, refreshed every 30 s, so that scrapes 40 s apart differ by 60 s.
    let scrape = |time: u64| {
        let (labels, refreshed) = (r#"{group="g",topic="t",partition="0"}"#, time / 30 * 30);
        format!(
            "{}\nkafka_consumergroup_group_offset{labels} {}\nkafka_partition_latest_offset{labels} {}\n",
            1_773_000_000 + time,
            300 * refreshed,
            900_000 + 900 * refreshed
        )
    };
    let given = Options { commit_interval: Some(5.0), ..Options::default() };
    let found = diagnose(&[scrape(25) + &scrape(65)], &given);
    assert!(found.groups[0].slope_range.unwrap().contains(600.0), "{}", report(&found));
    says(&found, &["growing", "30 s older than their times"]);
    let text = found.replica(None).unwrap().text;
    assert!(text.lines().any(|it| it.starts_with("rate") && it.contains("# assumed")), "{text}");
}

#[test]
fn one_members_statistics_are_not_the_whole_group() {
    let statistics = |time: u64| {
        let offset = 1000 * time;
        let own = serde_json::json!({ "partition": 0, "fetch_state": "active", "committed_offset": offset, "hi_offset": offset });
        let other = serde_json::json!({ "partition": 1, "fetch_state": "none", "committed_offset": -1001, "hi_offset": -1001 });
        let topics = serde_json::json!({ "t": { "partitions": { "0": own, "1": other } } });
        serde_json::json!({ "name": "c", "type": "consumer", "time": 1_773_000_000 + time, "topics": topics }).to_string()
    };
    let found = read(statistics(10) + "\n" + &statistics(70));
    says(&found, &["no figures for 1 of the 2 partitions"]);
    assert_eq!(replica_setup(&found).topics[0].partitions, 2);
}

/// A metric, its partition, its last second, and its value at each second.
type Series<'a> = (&'a str, u32, u64, &'a dyn Fn(u64) -> u64);

/// A range query at a step of 15 s.
fn range_query(all: &[Series]) -> String {
    let series = all.iter().map(|(name, partition, last, value)| {
        let point = |time: u64| json!([1_773_000_000 + time, value(time).to_string()]);
        let partition = partition.to_string();
        json!({
            "metric": { "__name__": name, "consumergroup": "g", "topic": "t", "partition": partition },
            "values": (0..=*last).step_by(15).map(point).collect::<Vec<_>>(),
        })
    });
    json!({ "data": { "result": series.collect::<Vec<_>>() } }).to_string()
}

const END: &str = "kafka_topic_partition_current_offset";
const COMMIT: &str = "kafka_consumergroup_current_offset";

#[test]
fn the_time_between_scrapes_is_no_commit_interval() {
    for scrape in [20, 60] {
        // The group stays 20 s of input behind.
        let commit = |time: u64| 1000 * (time / scrape * scrape);
        let end = |time: u64| 20_000 + commit(time);
        let files = [range_query(&[(END, 0, 1800, &end), (COMMIT, 0, 1800, &commit)])];
        let given = Options { commit_interval: Some(5.0), ..Options::default() };
        for options in [Options::default(), given] {
            let found = diagnose(&files, &options);
            assert_eq!(found.groups[0].commits.interval, 5.0, "{}", report(&found));
            assert!(scrape == 20 || found.groups[0].status.has_backlog(), "{}", report(&found));
        }
    }
    let (end, commit) = (|time| 500 + 1000 * (time / 60 * 60), |time| 1000 * (time / 120 * 120));
    let found = read(range_query(&[(END, 0, 1800, &end), (COMMIT, 0, 1800, &commit)]));
    assert_eq!(found.groups[0].commits.interval, 120.0);
}

#[test]
fn a_series_that_stopped_early_gives_no_current_lag() {
    let (end, commit) = (|time| 50 + 100 * time, |time| 100 * time);
    let stopped = range_query(&[(END, 0, 3600, &end), (COMMIT, 0, 1800, &commit)]);
    let found = read(&stopped);
    assert_eq!((found.groups[0].lag, found.groups[0].status), (None, Status::Unknown));
    says(&found, &["its lag is unknown", "stop 30 min before"]);

    let going = range_query(&[(END, 1, 3600, &end), (COMMIT, 1, 3600, &commit)]);
    let found = diagnose(&[stopped, going], &Options::default());
    assert_eq!(lags(&found)[..2], [-1.0, 50.0]);
    assert!(found.groups[0].phases.iter().all(|phase| phase.output_rate == Some(100.0)));
    says(&found, &["no figures for 1 of the 2 partitions"]);

    let lag = "kafka_consumergroup_lag";
    let found = read(range_query(&[(lag, 0, 1800, &|_| 50), (lag, 1, 3600, &|_| 50)]));
    assert_eq!(lags(&found), [-1.0, 50.0]);
}
