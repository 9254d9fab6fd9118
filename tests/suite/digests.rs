//! Pins the figures of some runs, so that a build, an instruction set or a thread count that
//! changes a bit is caught. A deliberate change to the model changes these; the other tests say
//! whether it is right.

use std::path::Path;

use rayon::prelude::*;
use serde_json::Value;
use skewsim::report::csv;
use skewsim::{Overrides, RunResult, scenario};

use crate::sandbox::Sandbox;

/// Between them they reach every fast path, and every loop that has a vector form.
const PINNED: [(&str, u32); 16] = [
    ("w1-a", 0x1584_4eb6),
    ("w1-b", 0x8bfc_c544),
    ("throttle", 0xb590_8522),
    ("random-salt", 0xda3d_fc49),
    ("pool-ordered", 0x3efb_0b21),
    ("rebalance-storm", 0xd343_19f1),
    ("few-consumers", 0x77b1_700b),
    ("librdkafka", 0xf2e1_098f),
    ("downstream", 0x4755_2510),
    ("retry-topic", 0xc73c_4c3f),
    ("pool-locked", 0x25e1_54fc),
    ("pool-on-four-partitions", 0xb4f9_0f72),
    ("migrate-barrier", 0xf765_46fa),
    ("migrate-merge", 0xcc61_bb54),
    ("migrate-local-clock", 0x8441_c741),
    ("many-tenants", 0x08ad_8a4e),
];

const PINNED_WITH_NETWORK: [(&str, u32); 10] = [
    ("w1-a", 0x825f_a480),
    ("w1-b", 0xf92f_fd5f),
    ("few-consumers", 0xf475_420e),
    ("librdkafka", 0xac22_2fbc),
    ("pool-ordered", 0x050e_c5f6),
    ("downstream", 0xe5b1_4ff0),
    ("rebalance-storm", 0x4189_7d6c),
    ("share", 0xe0f4_7561),
    ("key-shared", 0xfceb_c2f6),
    ("message-groups", 0x352f_f4f5),
];

/// Metrics that are younger than the digests of the system on paper, which must never change.
const UNPINNED: &[&str] = &[
    "pause_time",
    "compacted",
    "unreplicated",
    "send_failures",
    "pods",
    "peak_pods",
    "pod_hours",
    "cost",
];

fn cases() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cases"))
}

fn overrides(set: &[&str]) -> Overrides {
    Overrides { set: set.iter().map(|&it| it.into()).collect(), seed: None }
}

/// Of every number in the result and in its time series. No name or sentence goes into it.
fn digest(result: &RunResult) -> u32 {
    fn add(value: &Value, hasher: &mut crc32fast::Hasher) {
        match value {
            Value::Number(number) => hasher.update(&number.as_f64().unwrap().to_le_bytes()),
            Value::Array(items) => items.iter().for_each(|item| add(item, hasher)),
            Value::Object(fields) => {
                let pinned = fields.iter().filter(|(key, _)| !UNPINNED.contains(&key.as_str()));
                pinned.for_each(|(_, field)| add(field, hasher));
            }
            Value::Null | Value::Bool(_) | Value::String(_) => {}
        }
    }
    let (mut hasher, saved) = (crc32fast::Hasher::new(), serde_json::to_value(result).unwrap());
    for key in ["summary", "partitions", "consumers", "tenants", "rebalances", "traces"] {
        add(&saved[key], &mut hasher);
    }
    for (_, rows) in csv::files(result) {
        rows.split(|&byte| byte == b'\n').skip(1).for_each(|row| hasher.update(row));
    }
    hasher.finalize()
}

fn assert_pinned(pinned: &[(&str, u32)], set: &[&str]) {
    let digests: Vec<_> = (pinned.par_iter())
        .map(|&(name, _)| {
            let scenario = scenario::load(&cases().join(format!("{name}.toml")), &overrides(set));
            (name, digest(&skewsim::run(scenario.unwrap()).unwrap()))
        })
        .collect();
    assert!(digests == pinned, "the digests are now {digests:#x?}");
}

#[test]
fn figures_on_paper_match_their_pinned_digests() {
    assert_pinned(&PINNED, &["duration=8s", "network=false"]);
}

#[test]
fn figures_with_the_network_match_their_pinned_digests() {
    assert_pinned(&PINNED_WITH_NETWORK, &["duration=8s"]);
}

#[test]
fn the_scenario_with_every_key_matches_its_digest() {
    let overrides = overrides(&["duration=13m", "network=false"]);
    let scenario =
        scenario::parse(include_str!("../internal/scenario/everything.toml"), &overrides);
    assert_eq!(digest(&skewsim::run(scenario.unwrap()).unwrap()), 0x527a_32f5);
}

#[test]
fn the_number_of_threads_changes_no_byte() {
    let [one, four] = ["1", "4"].map(|threads| {
        let sandbox = Sandbox::with(&[]);
        let line = "sweep --example crash --vary groups.fulfilment.consumers=3..6 --seeds 3 --json";
        sandbox.command(line).env("RAYON_NUM_THREADS", threads).output().unwrap().stdout
    });
    assert!(one.len() > 1000 && one == four);
}

/// Nothing else would notice a benchmark that the reader has come to refuse.
#[test]
fn every_benchmark_loads() {
    for folder in [cases(), &cases().with_file_name("everyday")] {
        for file in folder.read_dir().unwrap() {
            if let Err(error) = scenario::load(&file.unwrap().path(), &Overrides::default()) {
                panic!("{error}");
            }
        }
    }
}
